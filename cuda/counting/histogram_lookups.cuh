/* The lookups of core/counting/histogram.h, as a block sees them.
 *
 * A lookup opens a *tile* of keys, which gives the entries that the tile may touch and the steps that
 * it takes. In each step, every thread then loads a batch of items and finds their entries.
 */
#pragma once

#include "counting/histogram_kinds.cuh"

namespace gk::counting::histograms {

/* So that positions in a tile, and counts in shared memory, fit 32 bits. */
constexpr int MAX_TILE = 1 << 30;

/* How a launch divides its work and its shared memory. */
struct Layout {
    int64_t tiles;
    int tile_keys;
    int tile_columns; /* For rows of values. */
    int table_bytes;  /* The axes' tables come first, or this is 0 if they stay in global memory. */
    int words;        /* Then come the slots. */
};

struct Tile {
    int64_t first_entry, end_entry;
    int64_t items;
    int steps;
};

/* Loads elements of any size. `index(i)` is negative for an item that does not exist. */
template <int N, class Index>
__device__ __forceinline__ void load_elements(const void *data, int size, int64_t start, Index index,
                                              uint64_t (&loaded)[N]) {
    auto load_all = [&](auto element) {
        const auto *elements = static_cast<const decltype(element) *>(data) + start;
#pragma unroll
        for (int i = 0; i < N; i++)
            loaded[i] = index(i) < 0 ? 0 : elements[index(i)];
    };
    if (size == 4)
        load_all(uint32_t{});
    else if (size == 8)
        load_all(uint64_t{});
    else if (size == 2)
        load_all(uint16_t{});
    else
        load_all(uint8_t{});
}

/* A tile of consecutive keys with one value each, which the threads take in turn. */
template <int N> struct StripedTile {
    int64_t start;
    int count;

    __device__ Tile open(const Pass &pass, const Layout &layout, int64_t index) {
        start = index * layout.tile_keys;
        count = int(gk_min(layout.tile_keys, pass.keys.count - start));
        return {.first_entry = 0,
                .end_entry = pass.entries,
                .items = count,
                .steps = (count + N * THREADS - 1) / (N * THREADS)};
    }
    __device__ static int position(int step, int item) {
        return (step * N + item) * THREADS + int(threadIdx.x);
    }
    __device__ bool exists(int step, int item) const {
        return item * THREADS < count - position(step, 0);
    }
    __device__ __forceinline__ void load(const void *data, int size, int step, uint64_t (&loaded)[N],
                                         int stride = 1) const {
        int64_t first = (start + position(step, 0)) * stride;
        load_elements(data, size, first, [&](int i) { return exists(step, i) ? i * THREADS * stride : -1; }, loaded);
    }
};

/* Finds keys' bins, and remembers one key that has none. */
struct KeyBins {
    gk_counting_stray stray = {};

    __device__ __forceinline__ uint64_t bin_of(const Pass &pass, uint64_t key, bool exists) {
        uint64_t bin = gk_counting_bin_of_key(&pass.keys, key);
        if (exists && bin > pass.keys.max_bin)
            stray = {.key = key, .is_found = true};
        return exists && bin <= pass.keys.max_bin ? bin : ~uint64_t{0};
    }
    __device__ void close(const Pass &pass) const {
        if (stray.is_found && pass.stray)
            *pass.stray = stray;
    }
};

template <class Kind> struct ByKey : KeyBins {
    static constexpr int N = Kind::ITEMS;
    using Items = Batch<uint64_t, N>;

    StripedTile<N> keys;
    /* Key i is in the tile's row (phase + i) / period. The period is the length of a row, capped so
     * that the division takes 32 bits. A tile crosses at most one end of a longer row, and `phase`
     * puts the end of the capped row there too. It is 0 if the tile has just one row. */
    uint32_t period, phase;
    int64_t first_entry;

    __device__ ByKey(const Pass &, const Layout &) {}

    __device__ Tile open(const Pass &pass, const Layout &layout, int64_t index) {
        Tile tile = keys.open(pass, layout, index);
        int64_t bins = gk_counting_bins(&pass.keys), position = pass.chunk_start + keys.start;
        int64_t row = position / pass.keys.row_length;
        period = uint32_t(gk_min(pass.keys.row_length, MAX_TILE));
        phase = period - uint32_t(gk_min((row + 1) * pass.keys.row_length - position, period));
        uint32_t rows = (phase + keys.count - 1) / period + 1;
        period = rows == 1 ? 0 : period;
        tile.first_entry = first_entry = row * bins;
        tile.end_entry = first_entry + rows * bins;
        return tile;
    }

    __device__ __forceinline__ void load(const Pass &pass, int step, Items &batch) {
        uint64_t loaded[N];
        keys.load(pass.keys.data, pass.keys.key_size, step, loaded);
        if constexpr (Kind::KIND != GK_COUNTING_COUNTS)
            keys.load(pass.values, pass.value_dtype.size, step, batch.values);
#pragma unroll
        for (int i = 0; i < N; i++) {
            batch.entries[i] = bin_of(pass, loaded[i], keys.exists(step, i));
            batch.keys[i] = keys.start + keys.position(step, i);
        }
        if (period == 0 && first_entry == 0)
            return;
#pragma unroll
        for (int i = 0; i < N; i++) {
            uint32_t row = period ? (phase + keys.position(step, i)) / period : 0;
            if (batch.entries[i] != Items::NONE)
                batch.entries[i] += first_entry + row * gk_counting_bins(&pass.keys);
        }
    }
};

/* By key, for rows of values. A thread keeps to one column, and the threads that cover the tile's
 * columns make a *walker*. Walkers take the keys in turn; or, in sorted order, a run of them each. */
template <class Kind> struct ByKeyOfRow : KeyBins {
    static constexpr int N = Kind::ITEMS;
    using Items = Batch<uint64_t, N>;

    int64_t start, column;
    int first, stride, end; /* This thread's keys, from the tile's start. */

    __device__ ByKeyOfRow(const Pass &, const Layout &) {}

    __device__ Tile open(const Pass &pass, const Layout &layout, int64_t index) {
        int64_t strips = gk_ceil_div(pass.width, layout.tile_columns);
        int walkers = THREADS / layout.tile_columns, walker = int(threadIdx.x) / layout.tile_columns;
        start = index / strips * layout.tile_keys;
        column = index % strips * layout.tile_columns + int(threadIdx.x) % layout.tile_columns;
        int count = int(gk_min(layout.tile_keys, pass.keys.count - start));
        int each = (count + walkers - 1) / walkers;
        first = pass.order ? walker * each : walker;
        stride = pass.order ? 1 : walkers;
        end = walker >= walkers || column >= pass.width ? 0
              : pass.order                              ? min(first + each, count)
                                                        : count;
        return {.first_entry = 0,
                .end_entry = pass.entries,
                .items = pass.order ? 0 : int64_t{count} * layout.tile_columns,
                .steps = (each + N - 1) / N};
    }

    __device__ __forceinline__ void load(const Pass &pass, int step, Items &batch) {
#pragma unroll
        for (int i = 0; i < N; i++) {
            int position = first + (step * N + i) * stride;
            batch.keys[i] = position >= end ? -1 : pass.order ? pass.order[start + position] : start + position;
        }
#pragma unroll
        for (int i = 0; i < N; i++) /* The order is a permutation only if no key is a stray. */
            batch.keys[i] = gk_min(batch.keys[i], pass.keys.count - 1);
        uint64_t loaded[N];
        load_elements(pass.keys.data, pass.keys.key_size, 0, [&](int i) { return batch.keys[i]; }, loaded);
        load_elements(pass.values, pass.value_dtype.size, column,
                      [&](int i) { return batch.keys[i] * pass.width; }, batch.values);
#pragma unroll
        for (int i = 0; i < N; i++) {
            uint64_t bin = bin_of(pass, loaded[i], batch.keys[i] >= 0);
            batch.entries[i] = bin == Items::NONE ? bin : bin * pass.width + column;
        }
    }
};

template <class Kind> struct ByEdges {
    static constexpr int N = Kind::ITEMS;
    using Items = Batch<uint32_t, N>;

    StripedTile<N> points;
    const char *tables;

    /* A barrier must follow. */
    __device__ ByEdges(const Pass &pass, const Layout &layout)
        : tables(layout.table_bytes ? shared_memory<char>() : pass.tables) {
        for (int i = threadIdx.x; i < layout.table_bytes / int(sizeof(uint4)); i += THREADS)
            shared_memory<uint4>()[i] = reinterpret_cast<const uint4 *>(pass.tables)[i];
    }

    __device__ Tile open(const Pass &pass, const Layout &layout, int64_t index) {
        return points.open(pass, layout, index);
    }

    __device__ __forceinline__ void load(const Pass &pass, int step, Items &batch) {
        if constexpr (Kind::KIND != GK_COUNTING_COUNTS)
            points.load(pass.values, pass.value_dtype.size, step, batch.values);
        int32_t flat[N];
#pragma unroll
        for (int i = 0; i < N; i++)
            flat[i] = points.exists(step, i) ? 0 : -1;
        for (int a = 0; a < pass.axis_count; a++) {
            const gk_counting_axis &axis = pass.axes[a];
            uint64_t loaded[N];
            int32_t bins[N];
            points.load(axis.coordinates, axis.dtype.size, step, loaded, axis.stride);
            if (axis.comparison == GK_COUNTING_AS_FLOAT32)
                find_bins<uint32_t>(GK_COUNTING_AS_FLOAT32, axis, loaded, bins);
            else if (axis.comparison == GK_COUNTING_AS_FLOAT64)
                find_bins<uint64_t>(GK_COUNTING_AS_FLOAT64, axis, loaded, bins);
            else
                find_bins<uint64_t>(GK_COUNTING_AS_ORDERED_INTEGER, axis, loaded, bins);
#pragma unroll
            for (int i = 0; i < N; i++)
                flat[i] = (flat[i] | bins[i]) < 0 ? -1 : flat[i] * axis.bins + bins[i];
        }
#pragma unroll
        for (int i = 0; i < N; i++)
            batch.entries[i] = uint32_t(flat[i]);
    }

    __device__ void close(const Pass &) const {}

  private:
    template <class Bits>
    __device__ __forceinline__ void find_bins(gk_counting_comparison comparison,
                                              const gk_counting_axis &axis,
                                              const uint64_t (&loaded)[N], int32_t (&bins)[N]) const {
        Bits x[N];
#pragma unroll
        for (int i = 0; i < N; i++)
            x[i] = Bits(loaded[i]);
        if (!gk_counting_is_comparable(&axis)) {
#pragma unroll
            for (Bits &own : x)
                own = Bits(gk_counting_comparable(comparison, axis.dtype, own));
        }
        gk_counting_find_bins(comparison, tables + axis.table_offset, axis.bins, x, N, bins);
    }
};

template <class Key> struct ByPrefix {
    static constexpr int N = Counts::ITEMS;
    using Items = Batch<uint32_t, N>;

    StripedTile<N> keys;

    __device__ ByPrefix(const Pass &, const Layout &) {}

    __device__ Tile open(const Pass &pass, const Layout &layout, int64_t index) {
        return keys.open(pass, layout, index);
    }

    /* The search is that of gk_counting_find_prefix, for all the items in step. */
    __device__ __forceinline__ void load(const Pass &pass, int step, Items &batch) {
        using Bin = RegisterOf<Key>;
        uint64_t loaded[N];
        keys.load(pass.keys.data, sizeof(Key), step, loaded);
        BinMap<Key> map(pass.keys);
        Bin bins[N];
        uint32_t found[N] = {};
#pragma unroll
        for (int i = 0; i < N; i++)
            bins[i] = map.bin(Bin(loaded[i]));
        for (int left = pass.prefix_count; left > 1; left -= left / 2) {
#pragma unroll
            for (int i = 0; i < N; i++)
                if (Bin(pass.prefixes[found[i] + left / 2]) <= bins[i] >> pass.digit_bits)
                    found[i] += left / 2;
        }
#pragma unroll
        for (int i = 0; i < N; i++) {
            bool matches = Bin(pass.prefixes[found[i]]) == bins[i] >> pass.digit_bits;
            uint32_t digit = uint32_t(bins[i]) & ((1u << pass.digit_bits) - 1);
            batch.entries[i] = matches && keys.exists(step, i) ? found[i] << pass.digit_bits | digit : Items::NONE;
        }
    }

    __device__ void close(const Pass &) const {}
};

} // namespace gk::counting::histograms

/* The lookups of core/counting/histogram.h, as a block sees them.
 *
 * A lookup opens a *tile* of keys, which gives the entries that the tile may touch and the steps
 * that it takes. In each step, every thread then loads a batch of items and finds their entries.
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

template <class Function>
__device__ __forceinline__ void with_element(int size, Function function) {
    if (size == 4)
        function(uint32_t{});
    else if (size == 8)
        function(uint64_t{});
    else if (size == 2)
        function(uint16_t{});
    else
        function(uint8_t{});
}

template <int N, class Index>
__device__ __forceinline__ void gather(const void *data, int size, Index index,
                                       uint64_t (&loaded)[N]) {
    with_element(size, [&](auto element) {
#pragma unroll
        for (int i = 0; i < N; i++)
            loaded[i] = static_cast<const decltype(element) *>(data)[index(i)];
    });
}

/* A tile of consecutive keys with one value each, which the threads take in turn. */
template <int N> struct StripedTile {
    static constexpr int STEP = N * THREADS;

    int64_t start;
    int count;

    __device__ Tile open(const Pass &pass, const Layout &layout, int64_t index) {
        start = index * layout.tile_keys;
        count = int(gk_min(layout.tile_keys, pass.keys.count - start));
        return {.first_entry = 0,
                .end_entry = pass.entries,
                .items = count,
                .steps = (count + STEP - 1) / STEP};
    }
    __device__ bool is_full(int step) const { return (step + 1) * STEP <= count; }
    /* An item past the tile's end repeats its last. */
    __device__ int position(int step, int item) const {
        return min(step * STEP + item * THREADS + int(threadIdx.x), count - 1);
    }

    /* The loads of a full step share one address. */
    __device__ __forceinline__ void load(const void *data, int size, int step,
                                         uint64_t (&loaded)[N], int stride = 1) const {
        if (!is_full(step) || stride > 1)
            return gather(
                data, size, [&](int i) { return (start + position(step, i)) * stride; }, loaded);
        with_element(size, [&](auto element) {
            const auto *first = static_cast<const decltype(element) *>(data) + start + step * STEP;
#pragma unroll
            for (int i = 0; i < N; i++)
                loaded[i] = (first + threadIdx.x)[i * THREADS];
        });
    }

    __device__ __forceinline__ void drop_repeats(int step, Batch<N> &batch) const {
        if (is_full(step))
            return;
#pragma unroll
        for (int i = 0; i < N; i++)
            if (step * STEP + i * THREADS + int(threadIdx.x) >= count)
                batch.entries[i] = DROPPED;
    }
};

/* Finds keys' entries, and reports one key that has no bin. */
struct KeyEntries {
    bool has_reported = false;

    /* The entry is bin * scale + offset. */
    __device__ __forceinline__ uint32_t entry_of(const Pass &pass, Span span, uint64_t key,
                                                 int64_t scale, int64_t offset) {
        uint64_t bin = gk_counting_bin_of_key(&pass.keys, key);
        if (bin > pass.keys.max_bin) {
            if (pass.stray && !has_reported)
                *pass.stray = {.key = key, .is_found = true};
            has_reported = true;
            return DROPPED;
        }
        uint64_t entry = bin * scale + (offset - span.first);
        return entry < span.count ? uint32_t(entry) : DROPPED;
    }
};

template <class Kind> struct ByKey : KeyEntries {
    static constexpr int N = Kind::ITEMS;

    StripedTile<N> keys;
    /* Key i is in the tile's row (phase + i) / period. The period is the length of a row, capped so
     * that the division takes 32 bits. A tile crosses at most one end of a longer row, and `phase`
     * puts the end of the capped row there too. */
    uint32_t period, phase;
    int64_t first_entry;
    bool has_one_row;

    __device__ ByKey(const Pass &, const Layout &) {}

    __device__ Tile open(const Pass &pass, const Layout &layout, int64_t index) {
        Tile tile = keys.open(pass, layout, index);
        int64_t bins = gk_counting_bins(&pass.keys), position = pass.chunk_start + keys.start;
        int64_t row = position / pass.keys.row_length;
        period = uint32_t(gk_min(pass.keys.row_length, MAX_TILE));
        phase = period - uint32_t(gk_min((row + 1) * pass.keys.row_length - position, period));
        uint32_t rows = (phase + keys.count - 1) / period + 1;
        has_one_row = rows == 1;
        tile.first_entry = first_entry = row * bins;
        tile.end_entry = first_entry + rows * bins;
        return tile;
    }

    __device__ __forceinline__ void load(const Pass &pass, Span span, int step, Batch<N> &batch) {
        uint64_t loaded[N];
        keys.load(pass.keys.data, pass.keys.key_size, step, loaded);
        if constexpr (Kind::KIND != GK_COUNTING_COUNTS)
            keys.load(pass.values, pass.value_dtype.size, step, batch.values);
        if (!find_plain(pass, span, step, loaded, batch)) {
#pragma unroll
            for (int i = 0; i < N; i++) {
                uint32_t row = has_one_row ? 0 : (phase + keys.position(step, i)) / period;
                batch.entries[i] = entry_of(pass, span, loaded[i], 1,
                                            first_entry + row * gk_counting_bins(&pass.keys));
            }
        }
#pragma unroll
        for (int i = 0; i < N; i++)
            batch.keys[i] = keys.start + keys.position(step, i);
        keys.drop_repeats(step, batch);
    }

  private:
    /* The usual case: integers that all have bins, in a span of whole rows. */
    __device__ __forceinline__ bool find_plain(const Pass &pass, Span span, int step,
                                               const uint64_t (&loaded)[N], Batch<N> &batch) const {
        const gk_counting_keys &map = pass.keys;
        if (map.fraction_mask || map.shift || span.first != first_entry ||
            map.max_bin >= span.count)
            return false;
        bool has_stray = false;
#pragma unroll
        for (int i = 0; i < N; i++) {
            uint64_t bin = (loaded[i] ^ map.flip_mask) - map.min_code;
            has_stray |= bin > map.max_bin;
            batch.entries[i] = uint32_t(bin);
        }
        if (has_one_row)
            return !has_stray;
        uint64_t last_row = (phase + keys.count - 1) / period;
#pragma unroll
        for (int i = 0; i < N; i++)
            batch.entries[i] +=
                (phase + keys.position(step, i)) / period * (uint32_t(map.max_bin) + 1);
        return !has_stray && (last_row + 1) * (map.max_bin + 1) <= span.count;
    }
};

/* By key, for rows of values. A thread keeps to one column, and the threads that cover the tile's
 * columns make a *walker*. Walkers take the keys in turn. */
template <class Kind> struct ByKeyOfRow : KeyEntries {
    static constexpr int N = Kind::ITEMS;

    int64_t start, column;
    int walkers, walker, count;

    __device__ ByKeyOfRow(const Pass &, const Layout &) {}

    __device__ Tile open(const Pass &pass, const Layout &layout, int64_t index) {
        int64_t strips = gk_ceil_div(pass.width, layout.tile_columns);
        start = index / strips * layout.tile_keys;
        count = int(gk_min(layout.tile_keys, pass.keys.count - start));
        column = index % strips * layout.tile_columns + int(threadIdx.x) % layout.tile_columns;
        walkers = THREADS / layout.tile_columns;
        walker = int(threadIdx.x) / layout.tile_columns;
        walker = walker < walkers && column < pass.width ? walker : count; /* Then it is idle. */
        column = gk_min(column, pass.width - 1);
        return {.first_entry = 0,
                .end_entry = pass.entries,
                .items = int64_t{count} * layout.tile_columns,
                .steps = (count + N * walkers - 1) / (N * walkers)};
    }

    __device__ __forceinline__ void load(const Pass &pass, Span span, int step, Batch<N> &batch) {
        auto position = [&](int i) { return uint32_t(walker) + (step * N + i) * walkers; };
        auto exists = [&](int i) { return position(i) < uint32_t(count); };
#pragma unroll
        for (int i = 0; i < N; i++)
            batch.keys[i] = start + (exists(i) ? position(i) : 0);
        uint64_t loaded[N];
        gather(pass.keys.data, pass.keys.key_size, [&](int i) { return batch.keys[i]; }, loaded);
        gather(
            pass.values, pass.value_dtype.size,
            [&](int i) { return batch.keys[i] * pass.width + column; }, batch.values);
#pragma unroll
        for (int i = 0; i < N; i++)
            batch.entries[i] =
                exists(i) ? entry_of(pass, span, loaded[i], pass.width, column) : DROPPED;
    }
};

/* With `ONE_AXIS`, no entries are held while bins are found, which spares registers. */
template <class Kind, bool ONE_AXIS> struct ByEdges {
    static constexpr int N = Kind::ITEMS;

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

    /* A dropped point's entry has its top bit set. */
    __device__ __forceinline__ void load(const Pass &pass, Span span, int step, Batch<N> &batch) {
        if constexpr (Kind::KIND != GK_COUNTING_COUNTS)
            points.load(pass.values, pass.value_dtype.size, step, batch.values);
#pragma unroll
        for (uint32_t &entry : batch.entries)
            entry = 0;
        for (int a = 0; a < (ONE_AXIS ? 1 : pass.axis_count); a++) {
            const gk_counting_axis &axis = pass.axes[a];
            uint64_t loaded[N];
            int32_t bins[N];
            points.load(axis.coordinates, axis.dtype.size, step, loaded,
                        ONE_AXIS ? 1 : axis.stride);
            if (axis.comparison == GK_COUNTING_AS_FLOAT32)
                find_bins<uint32_t>(GK_COUNTING_AS_FLOAT32, axis, loaded, bins);
            else if (axis.comparison == GK_COUNTING_AS_FLOAT64)
                find_bins<uint64_t>(GK_COUNTING_AS_FLOAT64, axis, loaded, bins);
            else
                find_bins<uint64_t>(GK_COUNTING_AS_ORDERED_INTEGER, axis, loaded, bins);
#pragma unroll
            for (int i = 0; i < N; i++)
                batch.entries[i] = (batch.entries[i] * axis.bins + bins[i]) |
                                   ((batch.entries[i] | bins[i]) & 1u << 31);
        }
        if (Kind::KIND == GK_COUNTING_SUMS) { /* Only their span may start elsewhere than at 0. */
#pragma unroll
            for (uint32_t &entry : batch.entries)
                entry -= uint32_t(span.first);
        }
        points.drop_repeats(step, batch);
    }

  private:
    template <class Bits>
    __device__ __forceinline__ void
    find_bins(gk_counting_comparison comparison, const gk_counting_axis &axis,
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

    StripedTile<N> keys;

    __device__ ByPrefix(const Pass &, const Layout &) {}

    __device__ Tile open(const Pass &pass, const Layout &layout, int64_t index) {
        return keys.open(pass, layout, index);
    }

    /* The search is that of gk_counting_find_prefix, for all the items in step. */
    __device__ __forceinline__ void load(const Pass &pass, Span, int step, Batch<N> &batch) {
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
            batch.entries[i] = matches ? found[i] << pass.digit_bits | digit : DROPPED;
        }
        keys.drop_repeats(step, batch);
    }
};

} // namespace gk::counting::histograms

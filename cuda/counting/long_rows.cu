/* The radix sort of rows longer than a tile, from the lowest digit up.
 *
 * A pass counts the digits in each tile, scans the counts in the order (row, digit, tile), and
 * moves the keys. A block first orders its tile in shared memory, so that it writes whole runs.
 * For argsort each key carries its index in the row, in 32 bits if the row allows: the first pass
 * makes it and the last widens it.
 */
#include "counting/rank.cuh"

namespace gk {
namespace {

GK_DIAL(counting_narrow_index_limit, int64_t{1} << 32)

struct NoIndex {};

struct Pass {
    gk_keys keys;
    Digit digit;
    int tile_keys;
    uint32_t row_tiles;
    int64_t *offsets;
    void *sorted;        /* Or null. */
    const void *indices; /* Null in the first pass. */
    void *moved_indices;
    bool is_last;
};

struct Tile {
    int64_t first, first_in_row;
    int count;
    int64_t *offsets; /* Digit d's is at d * row_tiles. */

    __device__ explicit Tile(const Pass &pass) {
        int64_t row = blockIdx.x / pass.row_tiles;
        int64_t tile = blockIdx.x % pass.row_tiles;
        first_in_row = tile * pass.tile_keys;
        first = row * pass.keys.length + first_in_row;
        count = int(gk_min(pass.tile_keys, pass.keys.length - first_in_row));
        offsets = pass.offsets + (row * pass.row_tiles << pass.digit.bits) + tile;
    }
};

template <class Key> __global__ void count_digits(const __grid_constant__ Pass pass) {
    static_assert(BLOCK_THREADS == DIGITS);
    __shared__ uint32_t counts[DIGITS];
    counts[threadIdx.x] = 0;
    __syncthreads();
    Tile tile(pass);
    Coder<Key> coder(pass.keys);
    const Key *keys = static_cast<const Key *>(pass.keys.data) + tile.first;
    constexpr int LOADS = 8;
    for (int first = threadIdx.x; first < tile.count; first += LOADS * BLOCK_THREADS) {
        WordOf<Key> loaded[LOADS];
#pragma unroll
        for (int load = 0; load < LOADS; load++)
            if (int at = first + load * BLOCK_THREADS; at < tile.count)
                loaded[load] = keys[at];
#pragma unroll
        for (int load = 0; load < LOADS; load++)
            if (first + load * BLOCK_THREADS < tile.count)
                atomicAdd(&counts[pass.digit.of(coder.bin(loaded[load]))], 1u);
    }
    __syncthreads();
    if (threadIdx.x >> pass.digit.bits == 0)
        tile.offsets[int64_t{threadIdx.x} * pass.row_tiles] = counts[threadIdx.x];
}

#ifndef MI
#define MI 16
#endif
#ifndef MB
#define MB 2
#endif
template <class Key, class Index> struct Staging {
    static constexpr bool INDEXED = !std::is_empty_v<Index>;
    static constexpr int ITEM_BYTES = sizeof(Key) + (INDEXED ? sizeof(Index) : 0);
    /* As many as fit in 48 KiB, and in the registers of two blocks. */
    static constexpr int ITEMS = ITEM_BYTES <= 4 ? MI : ITEM_BYTES <= 8 ? 12 : 96 / ITEM_BYTES;
    static constexpr int TILE = ITEMS * RANK_THREADS;

    Ranker ranker;
    int64_t targets[DIGITS]; /* Where each digit goes, less where it starts in the tile. */
    Key keys[TILE];
    Index indices[INDEXED ? TILE : 1];
};

template <class Key, class Index, bool FULL>
__device__ __forceinline__ void move_tile(const Pass &pass, const Tile &tile) {
    using Shared = Staging<Key, Index>;
    constexpr int ITEMS = Shared::ITEMS;
    Shared &shared = *shared_memory<Shared>();
    Coder<Key> coder(pass.keys);
    int count = FULL ? Shared::TILE : tile.count;
    Items items(count);
    auto is_key = [&](int item) {
        return FULL || (item < items.each && items.place(item) < count);
    };

    WordOf<Key> keys[ITEMS] = {};
    [[maybe_unused]] Index indices[ITEMS] = {};
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        if (!is_key(item))
            continue;
        int64_t at = tile.first + items.place(item);
        keys[item] = static_cast<const Key *>(pass.keys.data)[at];
        if constexpr (Shared::INDEXED)
            indices[item] = pass.indices ? static_cast<const Index *>(pass.indices)[at]
                                         : Index(tile.first_in_row + items.place(item));
    }
    bool owns_digit = threadIdx.x >> pass.digit.bits == 0;
    int64_t target = owns_digit ? tile.offsets[int64_t{threadIdx.x} * pass.row_tiles] : 0;

    uint32_t places[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++)
        places[item] = is_key(item) ? pass.digit.of(coder.bin(keys[item])) : DIGITS - 1;
    int start = shared.ranker.rank(items, places);
    if (owns_digit)
        shared.targets[threadIdx.x] = target - start;
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        if (!is_key(item))
            continue;
        shared.keys[places[item]] = Key(keys[item]);
        if constexpr (Shared::INDEXED)
            shared.indices[places[item]] = indices[item];
    }
    __syncthreads();

#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        int at = item * RANK_THREADS + int(threadIdx.x);
        if (!FULL && at >= count)
            break;
        Key key = shared.keys[at];
        int64_t place = shared.targets[pass.digit.of(coder.bin(key))] + at;
        if (!Shared::INDEXED || pass.sorted)
            static_cast<Key *>(pass.sorted)[place] = key;
        if constexpr (Shared::INDEXED) {
            if (pass.is_last)
                static_cast<int64_t *>(pass.moved_indices)[place] = shared.indices[at];
            else
                static_cast<Index *>(pass.moved_indices)[place] = shared.indices[at];
        }
    }
}

template <class Key, class Index>
__global__ void __launch_bounds__(RANK_THREADS, MB) move_keys(const __grid_constant__ Pass pass) {
    Tile tile(pass);
    if (tile.count == Staging<Key, Index>::TILE)
        move_tile<Key, Index, true>(pass, tile);
    else
        move_tile<Key, Index, false>(pass, tile);
}

/* Passes write to two buffers in turn, so that the last writes to `buffers[0]`. */
gk_status fill_buffers(gk_context *context, int passes, size_t bytes, void *(&buffers)[2]) {
    if (passes > 1)
        GK_TRY(gk_scratch(context, &backend, bytes, &buffers[1]));
    if (passes > 2 && !buffers[0])
        GK_TRY(gk_scratch(context, &backend, bytes, &buffers[0]));
    return GK_OK;
}

template <class Key, class Index>
gk_status sort_as(gk_context *context, const gk_keys &keys, void *sorted, int64_t *order) {
    using Shared = Staging<Key, Index>;
    Digits digits(keys);
    Pass pass = {};
    pass.keys = keys;
    pass.tile_keys = Shared::TILE;
    pass.row_tiles = uint32_t(gk_ceil_div(keys.length, Shared::TILE));
    int64_t tiles = keys.count / keys.length * pass.row_tiles;

    const gk_scratch_block *mark = context->scratch;
    void *key_buffers[2] = {sorted}, *index_buffers[2] = {order};
    GK_TRY(fill_buffers(context, digits.count, keys.count * sizeof(Key), key_buffers));
    if (Shared::INDEXED)
        GK_TRY(fill_buffers(context, digits.count, keys.count * sizeof(Index), index_buffers));
    GK_TRY(gk_scratch(context, &backend, (tiles * DIGITS + 1) * sizeof(int64_t),
                      (void **)&pass.offsets));

    for (int number = 0; number < digits.count; number++) {
        int passes_left = digits.count - 1 - number;
        pass.digit = digits[number];
        pass.is_last = passes_left == 0;
        pass.sorted = pass.is_last ? sorted : key_buffers[passes_left % 2];
        pass.moved_indices = index_buffers[passes_left % 2];
        GK_TRY(launch(context, count_digits<Key>, Grid{tiles}, pass));
        GK_TRY(scan(context, pass.offsets, tiles << pass.digit.bits));
        GK_TRY(launch(context, move_keys<Key, Index>, Grid{tiles, RANK_THREADS, sizeof(Shared)},
                      pass));
        pass.keys.data = pass.sorted;
        pass.indices = pass.moved_indices;
    }
    gk_rewind_scratch(context, mark);
    return GK_OK;
}

} // namespace

gk_status sort_long_rows(gk_context *context, const gk_keys *keys, void *sorted, int64_t *order) {
    return with_unsigned(keys->size, [&](auto key) {
        using Key = decltype(key);
        if (!order)
            return sort_as<Key, NoIndex>(context, *keys, sorted, order);
        if (keys->length <= gk_read(&counting_narrow_index_limit))
            return sort_as<Key, uint32_t>(context, *keys, sorted, order);
        return sort_as<Key, uint64_t>(context, *keys, sorted, order);
    });
}

} // namespace gk

/* LSD radix sort in global memory, for rows longer than a block's tile.
 *
 * Each radix pass is a stable counting sort by one digit of up to 8 bits. It is a reduce-then-scan,
 * so it reads the keys twice and no block waits for another:
 *
 *   1. count_digits_kernel (upsweep) makes the digit histogram of each *group* of tiles.
 *   2. An exclusive prefix sum in the order (row, digit, group) turns those into offsets.
 *   3. scatter_kernel (downsweep) ranks a tile in shared memory, so that the keys of each digit are
 *      written contiguously.
 *
 * For argsort each key carries its index in the row, in 32 bits if the row allows: the first pass
 * makes it and the last widens it. If only the order is wanted, keys are *narrowed*: a pass hands
 * on just the bits that are yet to be sorted, in the smallest type that holds them.
 */
#include <algorithm>

#include "counting/radix_scatter.cuh"

namespace gk::counting {
namespace {

/* The longest row whose indices travel in 32 bits. */
GK_TUNABLE(counting_max_index32_length, int64_t{1} << 32)

/* The scanned table is [row][digit][group], so a block's accesses to it are strided, and slow. So
 * it has entries only for groups of tiles, and a tile keeps 32-bit offsets from its group's. */
constexpr int MAX_GROUP_TILES = 8;

struct RadixPass : Scatter {
    int tile_keys;
    uint32_t tiles_per_row, tiles_per_group, groups_per_row;
    int64_t *group_offsets; /* [row][digit][group]: counts at first, and offsets after step 2. */
    uint32_t *tile_offsets; /* [row][tile][RADIX]: the counts of the group's earlier tiles. */
};

struct Tile {
    int64_t start, start_in_row;
    int count;
    int64_t *group_offset; /* These two are for this thread's digit. */
    uint32_t *tile_offset;

    __device__ Tile(const RadixPass &pass, int64_t row, uint32_t index) {
        start_in_row = int64_t{index} * pass.tile_keys;
        start = row * pass.keys.row_length + start_in_row;
        count = int(gk_min(pass.tile_keys, pass.keys.row_length - start_in_row));
        int64_t row_digit = (row << pass.digit_bits) + threadIdx.x;
        group_offset =
            pass.group_offsets + row_digit * pass.groups_per_row + index / pass.tiles_per_group;
        tile_offset = pass.tile_offsets + (row * pass.tiles_per_row + index) * RADIX + threadIdx.x;
    }
};

/* ---- Upsweep: the digit histograms ---- */

/* A block counts one group. Its counts so far are each tile's offsets within the group. */
template <class Key> __global__ void count_digits_kernel(const __grid_constant__ RadixPass pass) {
    static_assert(BLOCK_THREADS == RADIX);
    __shared__ uint32_t counts[RADIX];
    counts[threadIdx.x] = 0;
    int64_t row = blockIdx.x / pass.groups_per_row;
    uint32_t first_tile = blockIdx.x % pass.groups_per_row * pass.tiles_per_group;
    uint32_t end_tile = uint32_t(gk_min(first_tile + pass.tiles_per_group, pass.tiles_per_row));
    for (uint32_t index = first_tile; index < end_tile; index++) {
        Tile tile(pass, row, index);
        if (pass.thread_has_digit())
            *tile.tile_offset = counts[threadIdx.x];
        __syncthreads();
        count_digits<BLOCK_THREADS, Key>(pass, tile.start, tile.count, counts);
        __syncthreads();
        if (pass.thread_has_digit() && index == end_tile - 1)
            *tile.group_offset = counts[threadIdx.x];
    }
}

/* ---- Downsweep: the scatter ---- */

/* Each digit's keys start and end in a partly written sector, so longer runs write faster. So a
 * tile is as large as 64 KiB of shared memory and the registers of two blocks allow. */
constexpr int SHARED_BYTES_PER_THREAD = 104;
template <class Key, class Index>
constexpr int TILE_ITEMS =
    std::is_empty_v<Index>
        ? std::min<int>(SHARED_BYTES_PER_THREAD / sizeof(Key), 24)
        : std::min<int>(SHARED_BYTES_PER_THREAD / (sizeof(Key) + sizeof(Index)), 14);

template <class Key, class Index>
using SharedTile = ScatterTile<Key, Index, TILE_ITEMS<Key, Index>>;

template <class Key, class Index>
__device__ __forceinline__ void scatter_tile(const RadixPass &pass, const Tile &tile,
                                             WarpStriped layout) {
    auto &shared = *shared_memory<SharedTile<Key, Index>>();
    int64_t digit_offset = pass.thread_has_digit() ? *tile.group_offset + *tile.tile_offset : 0;
    shared.template scatter<true>(pass, tile.start, tile.start_in_row, layout,
                                  [=] { return digit_offset; });
}

template <class Key, class Index>
__global__ void __launch_bounds__(RANK_THREADS, 2)
    scatter_kernel(const __grid_constant__ RadixPass pass) {
    constexpr int TILE = SharedTile<Key, Index>::TILE;
    Tile tile(pass, blockIdx.x / pass.tiles_per_row, blockIdx.x % pass.tiles_per_row);
    if (tile.count == TILE) /* A copy of the code without bounds checks. */
        scatter_tile<Key, Index>(pass, tile, WarpStriped(TILE));
    else
        scatter_tile<Key, Index>(pass, tile, WarpStriped(tile.count));
}

/* ---- The passes ---- */

template <class Key, class Index>
gk_status radix_pass(gk_context *context, RadixPass pass, int64_t *scan_scratch) {
    using Shared = SharedTile<Key, Index>;
    pass.tile_keys = Shared::TILE;
    pass.tiles_per_row = uint32_t(gk_ceil_div(pass.keys.row_length, Shared::TILE));
    pass.groups_per_row = uint32_t(gk_ceil_div(pass.tiles_per_row, pass.tiles_per_group));
    int64_t rows = pass.keys.count / pass.keys.row_length, groups = rows * pass.groups_per_row;
    GK_TRY(launch(context, count_digits_kernel<Key>, Grid{.blocks = groups}, pass));
    GK_TRY(exclusive_scan_with_scratch(context, pass.group_offsets, groups << pass.digit_bits,
                                       scan_scratch));
    Grid tiles = {.blocks = rows * pass.tiles_per_row,
                  .threads = RANK_THREADS,
                  .shared_bytes = sizeof(Shared)};
    return launch(context, scatter_kernel<Key, Index>, tiles, pass);
}

/* A null result gets scratch too, if an earlier pass than the last writes there. */
gk_status allocate_buffers(gk_context *context, int passes, size_t bytes, DoubleBuffer &buffers) {
    if (passes > 1 && !buffers.spare)
        GK_TRY(gk_scratch(context, &backend, bytes, &buffers.spare));
    if (passes > 2 && !buffers.result)
        GK_TRY(gk_scratch(context, &backend, bytes, &buffers.result));
    return GK_OK;
}

int key_size_for(int bits) { return bits > 32 ? 8 : bits > 16 ? 4 : bits > 8 ? 2 : 1; }

template <class Index> int tile_keys_for(int key_size) {
    return key_size == 8   ? SharedTile<uint64_t, Index>::TILE
           : key_size == 4 ? SharedTile<uint32_t, Index>::TILE
           : key_size == 2 ? SharedTile<uint16_t, Index>::TILE
                           : SharedTile<uint8_t, Index>::TILE;
}

/* Chooses the size of a group, and allocates for the first pass. Tiles only grow as keys narrow, so
 * no later pass has more. */
gk_status allocate_offsets(gk_context *context, int tile_keys, RadixPass &pass,
                           int64_t *&scan_scratch) {
    int64_t rows = pass.keys.count / pass.keys.row_length;
    int64_t tiles_per_row = gk_ceil_div(pass.keys.row_length, tile_keys);
    int64_t waves = rows * tiles_per_row * BLOCK_THREADS / hardware(context).resident_threads;
    pass.tiles_per_group = uint32_t(gk_clamp(waves / 2, 1, MAX_GROUP_TILES));
    int64_t groups = rows * gk_ceil_div(tiles_per_row, pass.tiles_per_group);
    GK_TRY(GK_SCRATCH(context, &backend, MAX_SCAN_BLOCKS + groups * RADIX + 1, scan_scratch));
    pass.group_offsets = scan_scratch + MAX_SCAN_BLOCKS;
    return GK_SCRATCH(context, &backend, rows * tiles_per_row * RADIX, pass.tile_offsets);
}

template <class Index>
gk_status lsd_radix_sort(gk_context *context, const gk_counting_keys &keys, void *sorted,
                         int64_t *order, void *spare = nullptr) {
    Digits digits(gk_bit_length(keys.max_bin));
    auto narrowed_size = [&](Digit done) {
        return key_size_for(digits.bits - done.shift - done.bits);
    };
    const gk_scratch_block *mark = context->scratch;
    DoubleBuffer key_buffers = {.result = sorted, .spare = spare};
    DoubleBuffer index_buffers = {.result = order, .spare = nullptr};
    int buffered_size = sorted ? keys.key_size : narrowed_size(digits[0]);
    GK_TRY(allocate_buffers(context, digits.count, keys.count * buffered_size, key_buffers));
    if (order)
        GK_TRY(allocate_buffers(context, digits.count, keys.count * sizeof(Index), index_buffers));
    RadixPass pass = {};
    pass.keys = keys;
    int64_t *scan_scratch;
    GK_TRY(allocate_offsets(context, tile_keys_for<Index>(keys.key_size), pass, scan_scratch));

    for (int i = 0; i < digits.count; i++) {
        int passes_left = digits.count - 1 - i;
        pass.digit_bits = digits[i].bits;
        pass.is_last = passes_left == 0;
        pass.keys_out = pass.is_last ? sorted : key_buffers.target(passes_left);
        pass.narrowed_size = sorted || pass.is_last ? 0 : narrowed_size(digits[i]);
        pass.indices_out = index_buffers.target(passes_left);
        GK_TRY(with_unsigned(pass.keys.key_size, [&](auto key) {
            return radix_pass<decltype(key), Index>(context, pass, scan_scratch);
        }));

        /* The next pass reads this one's output. A narrowed key is its own bin. */
        pass.keys.data = pass.keys_out;
        pass.keys.shift += pass.digit_bits;
        if (pass.narrowed_size > 0)
            pass.keys = {.data = pass.keys_out,
                         .key_size = pass.narrowed_size,
                         .count = keys.count,
                         .row_length = keys.row_length,
                         .fraction_mask = 0,
                         .flip_mask = 0,
                         .min_code = 0,
                         .shift = 0,
                         .max_bin = 0}; /* No pass reads it. */
        pass.indices_in = pass.indices_out;
    }
    gk_rewind_scratch(context, mark);
    return GK_OK;
}

} // namespace

gk_status device_radix_sort(gk_context *context, const gk_counting_keys *keys, void *sorted,
                            int64_t *order) {
    if (!order)
        return lsd_radix_sort<NoIndex>(context, *keys, sorted, order);
    if (keys->row_length <= gk_tunable_get(&counting_max_index32_length))
        return lsd_radix_sort<uint32_t>(context, *keys, sorted, order);
    return lsd_radix_sort<uint64_t>(context, *keys, sorted, order);
}

gk_status device_radix_sort_with_spare(gk_context *context, const gk_counting_keys *keys,
                                       void *sorted, void *spare) {
    return lsd_radix_sort<NoIndex>(context, *keys, sorted, nullptr, spare);
}

} // namespace gk::counting

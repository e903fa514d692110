/* The whole sort of one row as one cooperative kernel, which chooses its method itself, so that the
 * host need not wait for the range.
 *
 *   1. The blocks find the range, and fill a small cyclic histogram, as the range pass does.
 *   2. If that holds every key, and no order is wanted, this is a counting sort. Each block scans
 *      the histogram in its own shared memory, and expands its part of the result.
 *   3. Otherwise it is an LSD radix sort over the bits that vary, in which each block has one
 *      *segment* of the keys. In a pass, blocks publish their digit counts, meet at a barrier, sum
 *      the counts that come before their own, and scatter.
 *
 * A short row goes to enumeration_sort.cu instead.
 */
#include "cooperative.cuh"
#include "counting/key_range.cuh"
#include "counting/radix_scatter.cuh"
#include "counting/run_decoder.cuh"

namespace gk::counting {
namespace {

constexpr int THREADS = RANK_THREADS;
constexpr int ITEMS = 8; /* For each thread in a tile. */
constexpr int CYCLIC_BINS = ITEMS * THREADS;
/* Digit counts are also summed for each group of blocks, so a block need not read every other's. */
constexpr int GROUP_BLOCKS = 16, MAX_GROUPS = 18;

/* Smaller segments are ranked sooner, but their barriers have more blocks to wait for. */
GK_TUNABLE(counting_min_segment_keys, 1024)
/* Comparing every pair of this many keys takes less time than a few barriers. Twice as many
 * 64-bit keys do, since they may need twice the passes. */
GK_TUNABLE(counting_max_enumeration_keys, 6144)

GK_COUNTER(counting_enumeration_sorts)

/* In global memory, and cleared before the launch. */
struct Totals {
    gk_counting_range range;
    uint32_t cyclic_counts[CYCLIC_BINS];
};

struct FusedSort {
    gk_counting_keys keys; /* Without their range. */
    int segment_keys;
    DoubleBuffer key_buffers, index_buffers;
    bool wants_sorted;
    gk_counting_range *report;
    Totals *totals;
    uint32_t *group_counts; /* [pass][group][RADIX], also cleared. */
    uint32_t *block_counts; /* [block][RADIX] */
};

template <class Key, class Index> union Shared {
    uint32_t cyclic_counts[CYCLIC_BINS];
    int64_t offsets[CYCLIC_BINS];
    struct {
        ScatterTile<Key, Index, ITEMS> tile;
        uint32_t later_counts[RADIX]; /* Of the segment's tiles after the first. */
    } radix;
};

template <class T> __device__ T block_exclusive_sum(T value) {
    T in_warp = warp_inclusive_sum(value);
    return sum_of_earlier_warps<THREADS>(in_warp) + in_warp - value;
}

/* ---- Step 1 ---- */

template <class Key, bool COUNTS>
__device__ __forceinline__ void find_range(const FusedSort &sort, uint32_t *counts) {
    using Code = RegisterOf<Key>;
    if (COUNTS) {
        for (int bin = threadIdx.x; bin < CYCLIC_BINS; bin += THREADS)
            counts[bin] = 0;
        __syncthreads();
    }
    BinMap<Key> map(sort.keys);
    Range<THREADS, Code> range;
    for_each_key<THREADS, Key>(sort.keys, blockIdx.x, gridDim.x, [&](Code key) {
        Code code = map.code(key);
        range.add(code);
        if (COUNTS)
            atomicAdd(&counts[swizzle(uint32_t(code)) % CYCLIC_BINS], 1u);
    });
    range.reduce();
    if (threadIdx.x == 0)
        range.merge_into(&sort.totals->range);
    if (COUNTS && range.max - range.min < CYCLIC_BINS)
        for (int bin = threadIdx.x; bin < CYCLIC_BINS; bin += THREADS)
            if (uint32_t count = counts[swizzle(bin)])
                atomicAdd(&sort.totals->cyclic_counts[bin], count);
}

/* ---- Step 2 ---- */

template <class Key>
__device__ __forceinline__ void counting_sort(const FusedSort &sort, const gk_counting_keys &keys,
                                              int64_t *offsets) {
    int bins = int(gk_counting_bins(&keys));
    int first_bin = threadIdx.x * ITEMS;
    uint32_t counts[ITEMS] = {}, thread_sum = 0;
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        if (first_bin + i < bins)
            counts[i] = sort.totals->cyclic_counts[(keys.min_code + first_bin + i) % CYCLIC_BINS];
        thread_sum += counts[i];
    }
    uint32_t offset = block_exclusive_sum(thread_sum);
#pragma unroll
    for (int i = 0; i < ITEMS; offset += counts[i++])
        if (first_bin + i < bins)
            offsets[first_bin + i] = offset;
    __syncthreads();

    /* Segments are moved back to 16-byte boundaries, and the last makes up for that. */
    constexpr int KEYS = Vector<Key>::KEYS;
    auto *sorted = static_cast<Key *>(sort.key_buffers.result);
    int64_t start = int64_t{blockIdx.x} * sort.segment_keys -
                    int(reinterpret_cast<uintptr_t>(sorted) % 16 / sizeof(Key));
    int64_t end = blockIdx.x == gridDim.x - 1 ? keys.count : start + sort.segment_keys;
    int64_t position = start + threadIdx.x * KEYS;
    RunDecoder<Key> decoder(keys, offsets, bins, gk_max(position, 0));
    for (; position < end; position += THREADS * KEYS)
        store_vector(decoder.vector_at(position, end), position, end, sorted);
}

/* ---- Step 3 ---- */

/* Thread d gives the segment's count of digit d, and gets back where those keys go. */
__device__ __forceinline__ uint32_t scan_across_grid(const FusedSort &sort, const Scatter &pass,
                                                     int pass_index, uint32_t count) {
    int groups = (gridDim.x + GROUP_BLOCKS - 1) / GROUP_BLOCKS;
    int own_group = blockIdx.x / GROUP_BLOCKS, place = blockIdx.x % GROUP_BLOCKS;
    uint32_t *of_group = sort.group_counts + pass_index * groups * RADIX + threadIdx.x;
    uint32_t *of_block = sort.block_counts + own_group * GROUP_BLOCKS * RADIX + threadIdx.x;
    if (pass.thread_has_digit()) {
        of_block[place * RADIX] = count;
        atomicAdd(&of_group[own_group * RADIX], count);
    }
    grid_barrier();
    uint32_t total = 0, earlier = 0;
    if (pass.thread_has_digit()) {
#pragma unroll
        for (int group = 0; group < MAX_GROUPS; group++) {
            uint32_t in_group = group < groups ? of_group[group * RADIX] : 0;
            total += in_group;
            earlier += group < own_group ? in_group : 0;
        }
#pragma unroll
        for (int block = 0; block < GROUP_BLOCKS - 1; block++)
            earlier += block < place ? of_block[block * RADIX] : 0;
    }
    return block_exclusive_sum(total) + earlier;
}

/* Ranking the first tile counts its digits too, so a segment of one tile is read only once. */
template <class Key, class Index>
__device__ __forceinline__ void radix_pass(const FusedSort &sort, const Scatter &pass,
                                           int pass_index) {
    auto &[tile, later_counts] = shared_memory<Shared<Key, Index>>()->radix;
    constexpr int TILE = ITEMS * THREADS;
    int64_t start = int64_t{blockIdx.x} * sort.segment_keys;
    int count = int(gk_min(sort.segment_keys, sort.keys.count - start));
    if (pass.thread_has_digit())
        later_counts[threadIdx.x] = 0;
    if (count > TILE) {
        __syncthreads();
        count_digits<THREADS, Key>(pass, start + TILE, count - TILE, later_counts);
    }
    uint32_t next_offset = 0;
    for (int done = 0; done < count; done += TILE) {
        WarpStriped layout(min(TILE, count - done));
        tile.template scatter<false>(pass, start + done, start + done, layout, [&] {
            uint32_t in_tile = 0, in_segment = 0;
            if (pass.thread_has_digit()) {
                in_tile = tile.ranker.count_of(threadIdx.x, pass.digit(), layout);
                in_segment = in_tile + later_counts[threadIdx.x];
            }
            uint32_t offset =
                done ? next_offset : scan_across_grid(sort, pass, pass_index, in_segment);
            next_offset = offset + in_tile;
            return offset;
        });
    }
}

template <class Key, class Index>
__device__ __forceinline__ void lsd_radix_sort(const FusedSort &sort,
                                               const gk_counting_keys &keys) {
    Digits digits(gk_bit_length(keys.max_bin));
    Scatter pass = {};
    pass.keys = keys;
    for (int i = 0; i < digits.count; i++) {
        int passes_left = digits.count - 1 - i;
        pass.digit_bits = digits[i].bits;
        pass.is_last = passes_left == 0;
        pass.keys_out =
            pass.is_last && !sort.wants_sorted ? nullptr : sort.key_buffers.target(passes_left);
        pass.indices_out = sort.index_buffers.target(passes_left);
        radix_pass<Key, Index>(sort, pass, i);
        if (!pass.is_last)
            grid_barrier();
        pass.keys.data = pass.keys_out;
        pass.keys.shift += pass.digit_bits;
        pass.indices_in = pass.indices_out;
    }
}

template <class Key, class Index>
__global__ void __launch_bounds__(THREADS, 2)
    fused_sort_kernel(const __grid_constant__ FusedSort sort) {
    constexpr bool MAY_COUNT = std::is_empty_v<Index>;
    auto &shared = *shared_memory<Shared<Key, Index>>();
    find_range<Key, MAY_COUNT>(sort, shared.cyclic_counts);
    grid_barrier();
    gk_counting_range range = sort.totals->range;
    if (sort.report && blockIdx.x == 0 && threadIdx.x == 0)
        *sort.report = range;
    gk_counting_keys keys = sort.keys;
    gk_counting_apply_range(&keys, &range);
    if (MAY_COUNT && keys.max_bin < CYCLIC_BINS)
        return counting_sort<Key>(sort, keys, shared.offsets);
    keys.shift = gk_counting_common_low_bits(&range);
    keys.max_bin >>= keys.shift;
    lsd_radix_sort<Key, Index>(sort, keys);
}

template <class Key, class Index>
gk_status launch_fused_sort(gk_context *context, const gk_counting_keys &keys, void *sorted,
                            int64_t *order, gk_counting_range *report) {
    constexpr int MAX_PASSES = 8 * sizeof(Key) / DIGIT_BITS;
    auto kernel = fused_sort_kernel<Key, Index>;
    Grid grid = {.blocks = 0,
                 .threads = THREADS,
                 .shared_bytes = sizeof(Shared<Key, Index>),
                 .cooperative = true};
    int resident;
    GK_TRY(resident_blocks(context, kernel, grid, &resident));
    int64_t segment_keys = gk_ceil_div(keys.count, gk_min(resident, MAX_GROUPS * GROUP_BLOCKS));
    segment_keys = gk_max(segment_keys, gk_tunable_get(&counting_min_segment_keys));
    segment_keys = gk_round_up(segment_keys, THREADS);
    grid.blocks = gk_ceil_div(keys.count, segment_keys);

    /* One allocation holds the counts and the buffers, since each costs a microsecond. */
    size_t group_entries = MAX_PASSES * gk_ceil_div(grid.blocks, GROUP_BLOCKS) * RADIX;
    size_t cleared_bytes = sizeof(Totals) + group_entries * sizeof(uint32_t);
    size_t counts_bytes = gk_round_up(cleared_bytes + grid.blocks * RADIX * sizeof(uint32_t), 256);
    size_t length = MAX_PASSES > 1 ? gk_round_up(keys.count, 256) : 0;
    size_t key_bytes = length * sizeof(Key), index_bytes = order ? length * sizeof(Index) : 0;
    char *scratch;
    GK_TRY(GK_SCRATCH(context, &backend, counts_bytes + index_bytes + (sorted ? 1 : 2) * key_bytes,
                      scratch));
    char *spare_indices = scratch + counts_bytes, *spare_keys = spare_indices + index_bytes;
    auto *group_counts = reinterpret_cast<uint32_t *>(scratch + sizeof(Totals));
    FusedSort sort = {
        .keys = keys,
        .segment_keys = int(segment_keys),
        .key_buffers = {.result = sorted ? sorted : spare_keys + key_bytes, .spare = spare_keys},
        .index_buffers = {.result = order, .spare = spare_indices},
        .wants_sorted = sorted != nullptr,
        .report = report,
        .totals = reinterpret_cast<Totals *>(scratch),
        .group_counts = group_counts,
        .block_counts = group_counts + group_entries};
    GK_TRY(clear(context, scratch, cleared_bytes));
    return launch(context, kernel, grid, sort);
}

} // namespace

gk_status fused_sort(gk_context *context, const gk_counting_keys *keys, void *sorted,
                     int64_t *order, gk_counting_range *report) {
    int64_t max_enumerated =
        gk_tunable_get(&counting_max_enumeration_keys) * (keys->key_size == 8 ? 2 : 1);
    if (keys->count <= max_enumerated) {
        gk_counter_add(&counting_enumeration_sorts, 1);
        return enumeration_sort(context, keys, sorted, order, report);
    }
    return with_unsigned(keys->key_size, [&](auto key) {
        using Key = decltype(key);
        return order ? launch_fused_sort<Key, uint32_t>(context, *keys, sorted, order, report)
                     : launch_fused_sort<Key, NoIndex>(context, *keys, sorted, order, report);
    });
}

} // namespace gk::counting

/* The range pass of core/counting/range_pass.h: a min/max reduction, fused with a cyclic histogram
 * that is privatised in shared memory.
 *
 * A block holds one *slice* of the histogram, in 32-bit counts. For more bins than a slice has,
 * blocks form *teams*: each member counts one slice of the same keys, which all but the first find
 * in the L2 cache. Every block sizes the teams from the same small sample of the keys. A sample
 * that misleads only leaves the counts incomplete, and the range is always right. For a sort, a
 * sample that is as wide as the dtype makes the pass needless.
 */
#include "counting/key_range.cuh"

namespace gk::counting {
namespace {

/* One block may fill a multiprocessor's shared memory, so it must keep many loads in flight. */
constexpr int THREADS = 1024;
constexpr int MAX_TEAM_SIZE = 8;
/* Fewer keys than this, or than a slice has bins, do not repay another block. */
GK_TUNABLE(counting_min_range_block_keys, 4096)

struct Config {
    int blocks;
    uint32_t slice_bins;
    int max_team_size; /* 0 if nothing is to be counted. */
    uint32_t cyclic_bins;
    bool skips_wide;
};

template <class Key> using RangeOf = Range<THREADS, RegisterOf<Key>>;

template <class Key> __device__ RangeOf<Key> take_sample(const gk_counting_keys &keys) {
    RangeOf<Key> sample;
    int64_t i = (keys.count - 1) * threadIdx.x / (THREADS - 1);
    sample.add(BinMap<Key>(keys).code(static_cast<const Key *>(keys.data)[i]));
    sample.reduce();
    return sample;
}

/* Whether a radix sort would have to cover all but a bit or two of the dtype. */
template <class Key> __device__ bool is_wide(RangeOf<Key> sample) {
    return gk_bit_length(sample.max - sample.min) > 8 * int(sizeof(Key)) - 3 &&
           (sample.any & ~sample.all & 1);
}

/* The least power of two of slices that covers the range of a sample, or 0 if that is too many. */
template <class Key> __device__ int choose_team_size(RangeOf<Key> sample, Config config) {
    if (config.max_team_size <= 1)
        return config.max_team_size;
    int size = 1;
    while (size <= config.max_team_size && sample.max - sample.min >= size * config.slice_bins)
        size *= 2;
    return size <= config.max_team_size ? size : 0;
}

/* For one thread of each block, once it has merged its range. The last to come tells the host. */
__device__ void report_if_last(gk_counting_range *range, gk_counting_range *report) {
    __threadfence();
    if (atomic_add(&range->finished_blocks, 1) != gridDim.x - 1)
        return;
    __threadfence();
    range->finished_blocks = 0;
    *report = *range;
}

template <class Key>
__global__ void __launch_bounds__(THREADS, 1)
    range_pass_kernel(gk_counting_keys keys, Config config, gk_counting_range *global_range,
                      gk_counting_range *report, int64_t *cyclic_counts) {
    using Code = RegisterOf<Key>;

    /* 1. Clear the slice, and form the teams. */
    uint32_t *slice = shared_memory<uint32_t>();
    for (uint32_t bin = threadIdx.x; bin <= config.slice_bins; bin += THREADS)
        slice[bin] = 0;
    RangeOf<Key> sample;
    if (config.max_team_size > 1 || config.skips_wide)
        sample = take_sample<Key>(keys);
    int slices = choose_team_size<Key>(sample, config); /* 0 if no key will be counted. */
    int team_size = slices ? slices : 1;
    int team = static_cast<int>(blockIdx.x) / team_size, teams = config.blocks / team_size;
    __syncthreads();

    /* 2. Reduce and count. Keys of other slices go to one spare count past the slice's end, which
     * is cheaper than a branch. */
    uint32_t mask = team_size * config.slice_bins - 1;
    uint32_t slice_start = slices ? blockIdx.x % team_size * config.slice_bins : ~mask;
    BinMap<Key> map(keys);
    Range<THREADS, Code> range;
    if (config.skips_wide && is_wide<Key>(sample)) {
        range.add(0);
        range.add(Key(~Key{0}));
    } else if (team < teams) {
        for_each_key<THREADS, Key>(keys, team, teams, [&](Code key) {
            Code code = map.code(key);
            range.add(code);
            uint32_t slot = (swizzle(uint32_t(code)) & mask) ^ slice_start;
            atomicAdd(&slice[slot < config.slice_bins ? slot : config.slice_bins], 1u);
        });
    }

    /* 3. Merge the range. The counts are of no use if two codes may have shared a bin. */
    range.reduce();
    bool has_keys = range.min <= range.max;
    bool has_counts = has_keys && slices && range.max - range.min <= mask;
    if (threadIdx.x == 0) {
        range.merge_into(global_range);
        if (has_keys && !has_counts)
            atomicOr(reinterpret_cast<Atomic64 *>(&global_range->counts_incomplete), Atomic64{1});
        report_if_last(global_range, report);
    }
    if (!has_counts)
        return;

    /* 4. Flush the slice. Just one code in the block's range has each bin's low bits. */
    for (uint32_t bin = threadIdx.x; bin < config.slice_bins; bin += THREADS) {
        uint32_t code = uint32_t(range.min) + ((slice_start + bin - uint32_t(range.min)) & mask);
        if (uint32_t count = slice[swizzle(bin)])
            atomic_add(&cyclic_counts[code & (config.cyclic_bins - 1)], count);
    }
}

} // namespace

gk_status range_pass(gk_context *context, const gk_counting_keys *keys, gk_counting_range *range,
                     gk_counting_range *report, int64_t *cyclic_counts, int64_t cyclic_bins,
                     bool exact) {
    const Hardware &gpu = hardware(context);
    /* The greatest power of two that leaves room for the block's other shared data. */
    int64_t max_slice_bins = 1 << (gk_bit_length(gpu.shared_bytes / sizeof(uint32_t) - 1024) - 1);
    int64_t slice_bins = gk_clamp(cyclic_bins, MIN_SWIZZLED_BINS, max_slice_bins);
    int64_t slices = gk_ceil_div(cyclic_bins, slice_bins);
    int64_t block_keys = gk_max(gk_tunable_get(&counting_min_range_block_keys), slice_bins);
    int blocks = int(gk_min(gpu.multiprocessors, gk_ceil_div(keys->count, block_keys)));
    Config config = {.blocks = blocks,
                     .slice_bins = uint32_t(slice_bins),
                     .max_team_size = int(gk_min(gk_min(blocks, MAX_TEAM_SIZE), slices)),
                     .cyclic_bins = uint32_t(cyclic_bins),
                     .skips_wide = !exact && keys->key_size >= 4};
    Grid grid = {
        .blocks = blocks, .threads = THREADS, .shared_bytes = slice_bins * sizeof(uint32_t) + 16};
    return with_unsigned(keys->key_size, [&](auto key) {
        return launch(context, range_pass_kernel<decltype(key)>, grid, *keys, config, range, report,
                      cyclic_counts);
    });
}

} // namespace gk::counting

/* A whole weighted histogram as one cooperative kernel: the three steps of
 * core/counting/fixed_point.h, with a barrier after each of the first two. The first also finds the
 * range of the keys. */
#include "cooperative.cuh"
#include "counting/histogram_tile.cuh"
#include "counting/key_range.cuh"

namespace gk::counting {
namespace {

using namespace histogram_tile;

struct FusedSums {
    Pass exponent_pass, sum_pass;
    int tile_keys;
    int64_t tiles, entries;
    gk_counting_range *range, *report;
    double *sums;
};

template <class Kind, class Key, class Observe>
__device__ __forceinline__ void add_tiles(const FusedSums &job, const Pass &pass, Observe observe) {
    for (int64_t index = blockIdx.x; index < job.tiles; index += gridDim.x) {
        add_tile<Kind>(pass, Tile<Key>(pass, index, job.tile_keys), observe);
        __syncthreads();
    }
}

template <class Key>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR)
    fused_sums_kernel(const __grid_constant__ FusedSums job) {
    using Code = RegisterOf<Key>;
    Range<THREADS, Code> range;
    add_tiles<MaxExponents, Key>(job, job.exponent_pass, [&](Code key) {
        range.add(key ^ Code(job.exponent_pass.keys.flip_mask));
    });
    range.reduce(shared_memory<Code>());
    if (threadIdx.x == 0)
        range.merge_into(job.range);
    grid_barrier();

    if (job.report && blockIdx.x == 0 && threadIdx.x == 0)
        *job.report = *job.range;
    add_tiles<Sums, Key>(job, job.sum_pass, [](Key) {});
    grid_barrier();

    auto *accumulators = static_cast<const gk_counting_accumulator *>(job.sum_pass.histogram);
    for (int64_t entry = blockIdx.x * THREADS + threadIdx.x; entry < job.entries;
         entry += gridDim.x * THREADS)
        job.sums[entry] =
            gk_counting_from_fixed_point(accumulators[entry], job.sum_pass.max_exponents[entry]);
}

} // namespace

gk_status fused_sums(gk_context *context, const gk_counting_histogram_pass *pass, double *sums,
                     gk_counting_range *report) {
    FusedSums job = {};
    job.tile_keys = choose_tile_keys<Sums>(context, pass->keys);
    job.tiles = gk_ceil_div(pass->keys.count, job.tile_keys);
    job.entries = gk_counting_entries(&pass->keys);
    job.report = report;
    job.sums = sums;

    /* The accumulators, the range and the largest exponents, cleared together. */
    size_t bytes = job.entries * (sizeof(gk_counting_accumulator) + sizeof(uint32_t)) +
                   sizeof(gk_counting_range);
    gk_counting_accumulator *accumulators;
    GK_TRY(gk_scratch(context, &backend, bytes, reinterpret_cast<void **>(&accumulators)));
    GK_TRY(clear(context, accumulators, bytes));
    job.range = reinterpret_cast<gk_counting_range *>(accumulators + job.entries);
    job.exponent_pass = job.sum_pass = *pass;
    job.exponent_pass.histogram = job.range + 1;
    job.sum_pass.max_exponents = reinterpret_cast<uint32_t *>(job.range + 1);
    job.sum_pass.histogram = accumulators;

    return with_unsigned(pass->keys.key_size, [&](auto key) {
        auto kernel = fused_sums_kernel<decltype(key)>;
        Grid grid = {
            .blocks = 0, .threads = THREADS, .shared_bytes = SHARED_BYTES, .cooperative = true};
        int resident;
        GK_TRY(resident_blocks(context, kernel, grid, &resident));
        grid.blocks = gk_min(resident, gk_max(job.tiles, gk_ceil_div(job.entries, THREADS)));
        return launch(context, kernel, grid, job);
    });
}

} // namespace gk::counting

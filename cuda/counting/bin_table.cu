/* The tables of core/counting/binning.h, with a block for each axis. */
#include "counting/counting.cuh"

#define GK_TEAM_BARRIER() __syncthreads()
#include "core/counting/bin_table.inc"

namespace gk::counting {
namespace {

constexpr int THREADS = 1024, MAX_COPIED_BYTES = 128 << 10;

__global__ void __launch_bounds__(THREADS)
    make_tables_kernel(const __grid_constant__ gk_counting_table_plans plans) {
    /* A small table is copied whole into shared memory, with its padding and any unused guide. */
    const gk_counting_axis &axis = plans.plans[blockIdx.x].axis;
    int64_t bytes = gk_min(gk_counting_table_bytes(axis.comparison, axis.bins), MAX_COPIED_BYTES);
    for (int64_t i = threadIdx.x; i < bytes / int64_t{sizeof(uint4)}; i += THREADS)
        reinterpret_cast<uint4 *>(plans.tables + axis.table_offset)[i] = {};
    __syncthreads();
    gk_counting_make_table(&plans, int(blockIdx.x), int(threadIdx.x), THREADS);
}

} // namespace

gk_status make_tables(gk_context *context, const gk_counting_table_plans *plans) {
    return launch(context, make_tables_kernel, Grid{.blocks = plans->count, .threads = THREADS},
                  *plans);
}

} // namespace gk::counting

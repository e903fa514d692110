/* The tables of core/counting/binning.h, with a block for each axis. */
#include "counting/counting.cuh"

#define GK_TEAM_BARRIER() __syncthreads()
#include "core/counting/bin_table.inc"

namespace gk::counting {
namespace {

constexpr int THREADS = 1024;

__global__ void __launch_bounds__(THREADS)
    make_tables_kernel(const __grid_constant__ gk_counting_table_plans plans) {
    gk_counting_make_table(&plans, int(blockIdx.x), int(threadIdx.x), THREADS);
}

} // namespace

gk_status make_tables(gk_context *context, const gk_counting_table_plans *plans) {
    return launch(context, make_tables_kernel, Grid{.blocks = plans->count, .threads = THREADS},
                  *plans);
}

} // namespace gk::counting

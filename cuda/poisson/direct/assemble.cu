/* Turns one of the user's arrays into a float64 vector, and adds what flows in through the sides.
 */
#include "poisson/poisson.cuh"

namespace gk::poisson {
namespace {

constexpr int RUNS = 4; /* Of a block, whose loads overlap. */

__device__ double inflow_at(const gk_direct_assemble_args &args, int64_t system, int64_t index) {
    gk_point point = gk_point_at_index(&args.grid.box, system, index);
    double inflow = 0;
    GK_EACH_AXIS (axis, args.grid.first_axis) {
        GK_EACH_END (end) {
            if (gk_poisson_meets_side(&args.grid, &point, axis, end))
                inflow += gk_poisson_side_inflow(&args.grid, args.grid.is_general, &args.boundary,
                                                 &point, axis, end);
        }
    }
    return inflow;
}

/* A block takes a few runs of neighbouring points of one system. */
__global__ void assemble_points(const __grid_constant__ gk_direct_assemble_args args,
                                unsigned system_blocks) {
    const gk_poisson_grid &grid = args.grid;
    unsigned system = blockIdx.x / system_blocks;
    int64_t first = int64_t{blockIdx.x % system_blocks} * RUNS * BLOCK_THREADS + threadIdx.x;
    double values[RUNS];
#pragma unroll
    for (int run = 0; run < RUNS; run++)
        values[run] = gk_poisson_field_at(&args.field, system,
                                          gk_min(first + run * BLOCK_THREADS, grid.box.points - 1));
#pragma unroll
    for (int run = 0; run < RUNS; run++)
        if (int64_t index = first + run * BLOCK_THREADS; index < grid.box.points)
            args.vector[system * grid.box.points + index] =
                args.has_inflow ? values[run] + inflow_at(args, system, index) : values[run];
}

} // namespace

gk_status assemble_direct(gk_context *context, const gk_direct_assemble_args *args) {
    int64_t blocks = gk_ceil_div(args->grid.box.points, RUNS * BLOCK_THREADS);
    return launch(context, assemble_points, Grid{args->systems * blocks}, *args, unsigned(blocks));
}

} // namespace gk::poisson

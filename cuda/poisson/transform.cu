/* Transforms of lines. A block takes a few neighbouring pairs of lines, and keeps their cells
 * interleaved in shared memory from the first stage to the last; or, if one pair is too long for
 * that, in a buffer of its own that mostly stays in L2.
 */
#include "poisson/poisson.cuh"

using gk_lanes = double;
using gk_cell = gk_complex;

struct gk_bank {
    gk_cell *cells;
    int lane, lane_bits;
    bool shuffles;
};

/* Shared memory serves eight cells at a time. Mixing higher bits into the lowest three spreads any
 * power-of-two stride over all eight. */
constexpr int BANK_CELLS = 8;

GK_TEAM gk_cell *gk_cell_at(gk_bank bank, int position) {
    unsigned at = position << bank.lane_bits | bank.lane;
    unsigned mixed = at ^ at >> 6;
    return bank.cells + (bank.shuffles ? at ^ ((mixed >> 3 ^ mixed >> 6) & 7) : at);
}

#include "core/poisson/butterfly.h"

namespace gk {
namespace {

/* Blocks of this size are small enough for one to compute while another waits for memory. */
GK_DIAL(poisson_bank_bytes, 56 << 10)
GK_DIAL(poisson_shared_bytes, INT64_MAX)
GK_DIAL(poisson_cells_per_thread, 32)

constexpr int MOST_THREADS = 512, LEAST_THREADS = 64, MOST_LANE_BITS = 6;
constexpr int LOADS = 8; /* In flight, for each line of a thread. */

struct Shape {
    int lane_bits, threads;
    int64_t cells, member_bundles, blocks;
    bool is_shared;
};

Shape choose_shape(const gk_context *context, const gk_transform &plan, const gk_lines &lines) {
    Shape shape = {};
    int64_t room = gk_min(hardware(context).shared_bytes, gk_read(&poisson_shared_bytes));
    int64_t pair_bytes = gk_round_up(plan.size, BANK_CELLS) * sizeof(gk_cell);
    int64_t pairs = gk_ceil_div(lines.count, 2);
    while (shape.lane_bits < MOST_LANE_BITS && 1 << shape.lane_bits < pairs &&
           pair_bytes << (shape.lane_bits + 1) <= gk_min(room, gk_read(&poisson_bank_bytes)))
        shape.lane_bits++;
    shape.cells = gk_round_up(int64_t{plan.size} << shape.lane_bits, BANK_CELLS);
    int64_t wanted = gk_ceil_div(shape.cells, gk_read(&poisson_cells_per_thread));
    shape.threads = static_cast<int>(gk_min(gk_round_up(wanted, LEAST_THREADS), MOST_THREADS));
    shape.member_bundles = gk_ceil_div(pairs, 1 << shape.lane_bits);
    shape.is_shared = pair_bytes <= room;
    shape.blocks = gk_min(lines.members * shape.member_bundles,
                          shape.is_shared ? INT32_MAX : hardware(context).multiprocessors);
    return shape;
}

template <bool IS_SHARED>
__global__ __launch_bounds__(MOST_THREADS) void transform_bundles(
    const __grid_constant__ gk_transform plan, gk_lines lines, Shape shape, gk_cell *buffers) {
    gk_bank bank = {IS_SHARED ? shared_memory<gk_cell>() : buffers + blockIdx.x * shape.cells,
                    static_cast<int>(threadIdx.x & ((1 << shape.lane_bits) - 1)), shape.lane_bits,
                    IS_SHARED};
    int start = threadIdx.x >> shape.lane_bits, step = shape.threads >> shape.lane_bits;
    for (int64_t bundle = blockIdx.x; bundle < lines.members * shape.member_bundles;
         bundle += shape.blocks) {
        int64_t line = 2 * (bundle % shape.member_bundles << shape.lane_bits | bank.lane);
        bool has_real = line < lines.count, has_imaginary = line + 1 < lines.count;
        line += bundle / shape.member_bundles * lines.count;
        int64_t real = gk_line_start(&lines, line), imaginary = gk_line_start(&lines, line + 1);

        for (int first = start; first < plan.length; first += LOADS * step) {
            gk_cell given[LOADS];
#pragma unroll
            for (int load = 0; load < LOADS; load++) {
                int j = min(first + load * step, plan.length - 1);
                given[load] = {has_real ? lines.source[real + j * lines.stride] : 0,
                               has_imaginary ? lines.source[imaginary + j * lines.stride] : 0};
            }
#pragma unroll
            for (int load = 0; load < LOADS; load++)
                if (int j = first + load * step; j < plan.length)
                    *gk_cell_at(bank, j) = gk_times(given[load], plan.before[j]);
        }
        for (int j = plan.length + start; j < plan.size; j += step)
            *gk_cell_at(bank, j) = {0, 0};
        __syncthreads();
        for (int pass = 0; pass < gk_pass_count(&plan); pass++) {
            gk_run_pass(&plan, bank, pass, start, step);
            __syncthreads();
        }
#pragma unroll 4
        for (int k = start; k < plan.length; k += step) {
            gk_cell result = gk_result_at(&plan, bank, k);
            if (has_real)
                lines.target[real + k * lines.stride] = result.real;
            if (has_imaginary)
                lines.target[imaginary + k * lines.stride] = result.imaginary;
        }
        __syncthreads();
    }
}

} // namespace

size_t transform_bytes(const gk_context *context, const gk_transform *transform,
                       const gk_lines *lines) {
    Shape shape = choose_shape(context, *transform, *lines);
    return shape.is_shared ? 0 : shape.blocks * shape.cells * sizeof(gk_cell);
}

gk_status transform_lines(gk_context *context, const gk_transform *transform, const gk_lines *lines,
                          void *buffers, size_t) {
    Shape shape = choose_shape(context, *transform, *lines);
    Grid grid = {shape.blocks, shape.threads};
    if (shape.is_shared) {
        grid.shared_bytes = shape.cells * sizeof(gk_cell);
        grid.most_shared_bytes = hardware(context).shared_bytes;
    }
    return launch(context, shape.is_shared ? transform_bundles<true> : transform_bundles<false>,
                  grid, *transform, *lines, shape, static_cast<gk_cell *>(buffers));
}

} // namespace gk

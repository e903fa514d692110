/* FFTs of lines. A block takes a group of neighbouring pairs of lines, one pair for each lane, and
 * keeps their values interleaved in shared memory from the first pass to the last. If one pair is
 * too long for that, the block has a buffer in global memory, which mostly stays in L2.
 */
#include "poisson/poisson.cuh"

namespace gk::poisson {
namespace {

using lanes = double;
#define LANE(vector, i) (vector)
using complex_lanes = gk_fft_complex;

struct fft_buffer {
    complex_lanes *values;
    int lane, lane_bits;
    bool swizzles;
};

/* Shared memory serves eight complex values at a time. Swizzling mixes higher bits of an index into
 * the lowest three, so that no power-of-two stride meets bank conflicts. */
constexpr int SWIZZLE_WIDTH = 8;

GK_DEVICE complex_lanes *buffer_at(fft_buffer buffer, int position) {
    unsigned i = position << buffer.lane_bits | buffer.lane;
    unsigned mixed = i ^ i >> 6;
    return buffer.values + (buffer.swizzles ? i ^ ((mixed >> 3 ^ mixed >> 6) & 7) : i);
}

#include "core/poisson/direct/fft.inc"

/* Blocks of this size are small enough for one to compute while another waits for memory. */
constexpr int64_t BLOCK_BUFFER_BYTES = 56 << 10;
GK_TUNABLE(poisson_fft_shared_bytes, INT64_MAX)

/* A multiprocessor has registers for this many threads, which its blocks share out. */
constexpr int MAX_THREADS = 512;
constexpr int MIN_THREADS = 64, MAX_LANE_BITS = 6;
constexpr int LOADS = 8; /* In flight, for each line of a thread. */

struct LaunchShape {
    int lane_bits, threads;
    int64_t values;
    unsigned system_groups, blocks;
    bool is_shared;
};

LaunchShape choose_shape(const gk_context *context, const gk_fft_plan &plan,
                         const gk_poisson_lines &lines) {
    LaunchShape shape = {};
    int64_t room =
        gk_min(hardware(context).shared_bytes, gk_tunable_get(&poisson_fft_shared_bytes));
    int64_t pair_bytes = gk_round_up(plan.size, SWIZZLE_WIDTH) * sizeof(complex_lanes);
    int64_t pairs = gk_ceil_div(lines.count, 2);
    while (shape.lane_bits < MAX_LANE_BITS && 1 << shape.lane_bits < pairs &&
           pair_bytes << (shape.lane_bits + 1) <= gk_min(room, BLOCK_BUFFER_BYTES))
        shape.lane_bits++;
    shape.values = gk_round_up(int64_t{plan.size} << shape.lane_bits, SWIZZLE_WIDTH);
    int64_t resident = gk_max(room / (shape.values * sizeof(complex_lanes)), 1);
    shape.threads =
        static_cast<int>(gk_max(MAX_THREADS >> (gk_bit_length(resident) - 1), MIN_THREADS));
    shape.system_groups = gk_ceil_div(pairs, 1 << shape.lane_bits);
    shape.is_shared = pair_bytes <= room;
    shape.blocks = gk_min(lines.systems * shape.system_groups,
                          shape.is_shared ? INT32_MAX : hardware(context).multiprocessors);
    return shape;
}

/* Where a thread's two lines start, or -1 for one that is absent. */
struct Pair {
    int64_t real, imaginary;
};

__device__ __forceinline__ Pair find_pair(const gk_poisson_lines &lines, const LaunchShape &shape,
                                          unsigned group, int lane, int length) {
    int64_t line = 2 * (int64_t{group % shape.system_groups} << shape.lane_bits | lane);
    int64_t first = group / shape.system_groups * lines.count + line;
    return {line < lines.count ? gk_poisson_line_start(&lines, first, length) : -1,
            line + 1 < lines.count ? gk_poisson_line_start(&lines, first + 1, length) : -1};
}

__device__ __forceinline__ void transform_group(const gk_fft_plan &plan,
                                                const gk_poisson_lines &lines,
                                                const LaunchShape &shape, unsigned group,
                                                complex_lanes *values, bool swizzles) {
    int lane = threadIdx.x & ((1 << shape.lane_bits) - 1);
    int start = threadIdx.x >> shape.lane_bits, step = shape.threads >> shape.lane_bits;
    fft_buffer buffer = {values, lane, shape.lane_bits, swizzles};
    int length = int(lines.input_length);
    Pair pair = find_pair(lines, shape, group, lane, length);

    /* Load, with the pre-twiddles, and pad with zeros. */
    for (int first = start; first < length; first += LOADS * step) {
        complex_lanes x[LOADS];
#pragma unroll
        for (int load = 0; load < LOADS; load++) {
            int j = min(first + load * step, length - 1);
            const double *input = lines.input + j * lines.stride;
            x[load] = multiply({pair.real < 0 ? 0 : input[pair.real],
                                pair.imaginary < 0 ? 0 : input[pair.imaginary]},
                               plan.pre_twiddles[j]);
        }
#pragma unroll
        for (int load = 0; load < LOADS; load++)
            if (int j = first + load * step; j < length)
                *buffer_at(buffer, j) = x[load];
    }
    for (int j = length + start; j < plan.size; j += step)
        *buffer_at(buffer, j) = {0, 0};

    for (int pass = 0; pass < plan.pass_count; pass++) {
        __syncthreads();
        run_fft_pass(&plan, buffer, plan.passes[pass], start, step);
    }
    __syncthreads();

    /* Gather the results, and store them. */
    if (length != lines.output_length) {
        length = int(lines.output_length);
        pair = find_pair(lines, shape, group, lane, length);
    }
    for (int first = start; first < length; first += LOADS * step) {
        complex_lanes results[LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; i++)
            results[i] = gather_result(&plan, buffer, min(first + i * step, length - 1));
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            int k = first + i * step;
            if (k < length && pair.real >= 0)
                lines.output[pair.real + k * lines.stride] = results[i].real;
            if (k < length && pair.imaginary >= 0)
                lines.output[pair.imaginary + k * lines.stride] = results[i].imaginary;
        }
    }
}

template <bool SWIZZLES>
__global__ __launch_bounds__(MAX_THREADS) void fft_in_shared_memory(
    const __grid_constant__ gk_fft_plan plan, gk_poisson_lines lines, LaunchShape shape) {
    if (!gk_poisson_lines_are_skipped(&lines))
        transform_group(plan, lines, shape, blockIdx.x, shared_memory<complex_lanes>(), SWIZZLES);
}

__global__
__launch_bounds__(MAX_THREADS) void fft_in_global_memory(const __grid_constant__ gk_fft_plan plan,
                                                         gk_poisson_lines lines, LaunchShape shape,
                                                         complex_lanes *workspace) {
    if (gk_poisson_lines_are_skipped(&lines))
        return;
    for (unsigned group = blockIdx.x; group < lines.systems * shape.system_groups;
         group += shape.blocks) {
        transform_group(plan, lines, shape, group, workspace + blockIdx.x * shape.values, false);
        __syncthreads();
    }
}

} // namespace

size_t fft_workspace_bytes(const gk_context *context, const gk_fft_plan *plan,
                           const gk_poisson_lines *lines) {
    LaunchShape shape = choose_shape(context, *plan, *lines);
    return shape.is_shared ? 0 : shape.blocks * shape.values * sizeof(complex_lanes);
}

gk_status fft(gk_context *context, const gk_fft_plan *plan, const gk_poisson_lines *lines,
              void *workspace, size_t) {
    LaunchShape shape = choose_shape(context, *plan, *lines);
    Grid grid = {shape.blocks, shape.threads};
    if (!shape.is_shared)
        return launch(context, fft_in_global_memory, grid, *plan, *lines, shape,
                      static_cast<complex_lanes *>(workspace));
    grid.shared_bytes = shape.values * sizeof(complex_lanes);
    bool has_even_strides = plan->passes[0].stride % 2 == 0 || plan->pass_count == 1;
    return launch(context,
                  has_even_strides ? fft_in_shared_memory<true> : fft_in_shared_memory<false>, grid,
                  *plan, *lines, shape);
}

} // namespace gk::poisson

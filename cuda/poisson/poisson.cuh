/* What the Poisson kernels share. */
#pragma once

#include "block.cuh"
#include "common.cuh"
#include "core/poisson/lines.h"
#include "core/poisson/step.h"
#include "core/poisson/sweeps.h"

namespace gk {

constexpr int FUSED_STAGES = 6;

struct Sum {
    __device__ double operator()(double a, double b) const { return a + b; }
};

/* Of `count` values, in an order that depends on `count` alone. The whole block must call. */
__device__ inline double sum_of_parts(const double *values, int count) {
    double sum = 0;
#pragma unroll 8
    for (int at = threadIdx.x; at < count; at += BLOCK_THREADS)
        sum += values[at];
    return block_reduce<BLOCK_THREADS>(sum, Sum());
}

gk_status run_step(gk_context *context, const gk_step *step, const gk_batch *batch);
gk_status run_cycle(gk_context *context, const gk_step *steps, const gk_step *resident, int count,
                    const gk_batch *batch);
gk_status sweep_fused(gk_context *context, const gk_sweeps *sweeps);
gk_status sweep_tiles(gk_context *context, const gk_sweeps *sweeps);
size_t transform_bytes(const gk_context *context, const gk_transform *transform,
                       const gk_lines *lines);
gk_status transform_lines(gk_context *context, const gk_transform *transform, const gk_lines *lines,
                          void *buffers, size_t bytes);
gk_status run_chains(gk_context *context, const gk_chains *chains);

} // namespace gk

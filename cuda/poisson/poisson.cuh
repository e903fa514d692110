/* The GPU's Poisson operations, by the file that defines them, and what their kernels share. */
#pragma once

#include "block.cuh"
#include "common.cuh"
#include "core/poisson/multigrid/ops.h"
#include "core/poisson/ops.h"

namespace gk::poisson {

struct Sum {
    __device__ double operator()(double a, double b) const { return a + b; }
};

/* Of `count` values, in an order that depends on `count` alone. The whole block must call. */
template <class Join = Sum>
__device__ double sum_of_parts(const double *values, int count, Join join = {}) {
    double sum = 0;
#pragma unroll 8
    for (int i = threadIdx.x; i < count; i += BLOCK_THREADS)
        sum = join(sum, values[i]);
    return block_reduce<BLOCK_THREADS>(sum, join);
}

/* ---- loop.cu ---- */

#define GK_CUDA_POISSON_DECLARE(name, ...)                                                         \
    gk_status name##_on_gpu(gk_context *context, const gk_poisson_loop *loop,                      \
                            const name##_args *args);
GK_POISSON_KERNELS(GK_CUDA_POISSON_DECLARE, GK_CUDA_POISSON_DECLARE)

gk_status sum_components(gk_context *context, const gk_poisson_loop *loop,
                         const gk_poisson_sum_components_args *args);

/* ---- multigrid/ ---- */

extern const gk_mg_ops multigrid_ops;
gk_status launch_general_round(gk_context *context, const gk_poisson_loop *loop,
                               const gk_mg_step *steps, int step_count, const gk_cg_round *round,
                               int tiled_points);

/* ---- aggregation/ ---- */

extern const gk_agg_ops aggregation_ops;

/* ---- classic/sweeps.cu ---- */

constexpr int MAX_FUSED_SWEEPS = 6;

gk_status fused_sweeps(gk_context *context, const gk_poisson_sweeps *sweeps);
gk_status block_jacobi(gk_context *context, const gk_poisson_sweeps *sweeps);

/* ---- direct/ ---- */

size_t fft_workspace_bytes(const gk_context *context, const gk_fft_plan *plan,
                           const gk_poisson_lines *lines);
gk_status fft(gk_context *context, const gk_fft_plan *plan, const gk_poisson_lines *lines,
              void *workspace, size_t bytes);
gk_status tridiagonal_pass(gk_context *context, const gk_tridiag_pass *pass);

int64_t real_fft_buffer_values(const gk_context *context);
gk_status real_fft(gk_context *context, const gk_real_fft_plan *plan, const gk_real_fft_args *args);
gk_status assemble_direct(gk_context *context, const gk_direct_assemble_args *args);
gk_status check_direct(gk_context *context, const gk_direct_check_args *args);

} // namespace gk::poisson

#include "poisson/poisson.cuh"

#define KERNEL_SLOT(name, ...) .name = poisson::name##_on_gpu,

static const gk_direct_ops direct_ops = {
    .real_fft_buffer_values = gk::poisson::real_fft_buffer_values,
    .real_fft = gk::poisson::real_fft,
    .assemble = gk::poisson::assemble_direct,
    .check = gk::poisson::check_direct,
};

// clang-format off
const gk_poisson_ops gk::poisson_ops = {
    GK_POISSON_KERNELS(KERNEL_SLOT, KERNEL_SLOT)
    .sum_components = poisson::sum_components,
    .multigrid = &poisson::multigrid_ops,
    .aggregation = &poisson::aggregation_ops,
    .gauss_seidel = nullptr,
    .block_jacobi = poisson::block_jacobi,
    .fused_sweeps = poisson::fused_sweeps,
    .max_fused_sweeps = poisson::MAX_FUSED_SWEEPS,
    .fft_workspace_bytes = poisson::fft_workspace_bytes,
    .fft = poisson::fft,
    .tridiagonal_pass = poisson::tridiagonal_pass,
    .direct = &direct_ops,
    .chunk_points = 1 << 24, /* Kernels this large take far longer than their launches. */
};
// clang-format on

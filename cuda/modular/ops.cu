/* The GPU's table of modular operations, and its costs for the planner. */
#include "modular/blas.cuh"
#include "modular/modular.cuh"

namespace gk::modular {
namespace {

/* The unit is one multiply-add of an int8 GEMM, of which an H100 does 700 in a picosecond. */
gk_modular_costs costs() {
    return {.gemm_term = 1,
            .classical_term = 300,
            .classical_read = 3000,
            .classical_latency = 1.3e8,
            .skinny_term = 180,
            .split_byte = 700,
            .recombine_sum = 1900,
            .fused_term = 3.3,
            .fused_latency = 2e5,
            .two_limb_term = 6,
            .two_limb_latency = 4.5e6,
            .launch = 4e9};
}

} // namespace
} // namespace gk::modular

const gk_modular_ops gk::modular_ops = {
    .find_inexact = modular::find_inexact,
    .mul_classical = modular::mul_classical,
    .mul_skinny = modular::mul_skinny,
    .split = modular::split,
    .gemm_int8 = modular::gemm_int8,
    .recombine = modular::recombine,
    .gemm_fused = modular::gemm_fused,
    .max_fused_sums = modular::max_fused_sums,
    .gemm_two_limbs = modular::gemm_two_limbs,
    .is_zero = modular::is_zero,
    .find_pivots = modular::find_pivots,
    .swap_rows = modular::swap_rows,
    .costs = modular::costs,
    .max_dot_terms = GK_MOD_MAX_OUTPUTS,
    .max_scratch_bytes = int64_t{3} << 30,
    .max_sum_bytes = int64_t{3} << 30,
    .max_gemm_outputs = 1 << 26, /* With more, cuBLASLt's choice runs at little over half speed. */
};

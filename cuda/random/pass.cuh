/* What the kernels of a single pass share: jump-ahead from a fixed table, and the head.
 *
 * With multiplier a, the state n steps after s is s + g(n) * d, where d is the change in s over one
 * step and g(n) = 1 + a + ... + a**(n - 1). That is the state after n steps of the stream that has
 * increment 1 and starts from 0. So one table of that stream's jumps serves every seed.
 */
#pragma once

#include "random/random.cuh"

namespace gk::random {

constexpr int JUMP_DIGITS = 4, JUMP_BASE = 256;

/* Entry [i][k] jumps k * JUMP_BASE**i steps, with increment 1. */
struct JumpTable {
    gk_pcg64_jump jumps[JUMP_DIGITS][JUMP_BASE];
};

constexpr JumpTable tabulate_unit_jumps() {
    JumpTable table = {};
    gk_pcg64_jump unit = {GK_PCG64_MULTIPLIER, 1};
    for (auto &row : table.jumps) {
        gk_pcg64_jump multiple = {1, 0};
        for (gk_pcg64_jump &entry : row) {
            entry = multiple;
            multiple = {multiple.multiplier * unit.multiplier,
                        multiple.increment * unit.multiplier + unit.increment};
        }
        unit = multiple;
    }
    return table;
}

static __device__ const JumpTable unit_jumps = tabulate_unit_jumps();

/* The state `steps` after `state`. */
__device__ __forceinline__ gk_u128 state_after(gk_u128 state, gk_u128 increment, uint32_t steps) {
    gk_u128 series = unit_jumps.jumps[0][steps % JUMP_BASE].increment;
#pragma unroll
    for (int digit = 1; digit < JUMP_DIGITS; digit++)
        series = gk_pcg64_apply(unit_jumps.jumps[digit][(steps /= JUMP_BASE) % JUMP_BASE], series);
    gk_u128 change = gk_pcg64_apply({GK_PCG64_MULTIPLIER - 1, increment}, state);
    return gk_pcg64_apply({change, state}, series);
}

__device__ __forceinline__ void store_head(const gk_random_pass &pass) {
    if (int i = static_cast<int>(threadIdx.x); blockIdx.x == 0 && i < pass.head_bytes)
        static_cast<uint8_t *>(pass.values)[i - pass.head_bytes] =
            reinterpret_cast<const uint8_t *>(pass.head)[i];
}

} // namespace gk::random

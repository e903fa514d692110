/* The single pass (core/random/pass.h) of a sampler that rejects nothing. A warp generates its
 * draws in rows of 32 words, and the lanes leapfrog: each jumps 32 steps to its next word. */
#include "core/random/transform.h"
#include "random/pass.cuh"
#include "random/staging.cuh"

namespace gk::random {
namespace {

/* A small result is spread over this many warps on each multiprocessor. */
GK_TUNABLE(random_transform_warps, 32)
GK_TUNABLE(random_warp_draws, 8192) /* The most for one warp. They share its jump-ahead. */

template <gk_random_variant VARIANT>
constexpr int FLUSH_DRAWS = FLUSH_BYTES / GK_RANDOM_VALUE_BYTES(VARIANT);

template <gk_random_variant VARIANT>
__global__ void __launch_bounds__(BLOCK_THREADS)
    transform_kernel(const __grid_constant__ gk_random_pass pass, gk_pcg64_jump next_row,
                     int warp_draws) {
    using Value = ValueOf<VARIANT>;
    constexpr int PER_WORD = GK_RANDOM_DRAWS_PER_WORD(VARIANT);
    __shared__ uint4 staging[BLOCK_WARPS][STAGING_VECTORS];
    store_head(pass);
    int64_t first = thread_index() / WARP * warp_draws;
    int remaining = static_cast<int>(gk_min(pass.draws - first, warp_draws));
    if (remaining <= 0)
        return;
    gk_u128 state =
        state_after(pass.state, pass.increment, uint32_t(first) / PER_WORD + lane_index() + 1);
    StagingBuffer<Value> buffer(staging[warp_index()], static_cast<Value *>(pass.values) + first);
    for (; remaining > 0; remaining -= FLUSH_DRAWS<VARIANT>) {
        Value *staged = buffer.values() + buffer.end + lane_index() * PER_WORD;
#pragma unroll
        for (int row = 0; row < FLUSH_ROWS<VARIANT>; row++) {
            uint64_t word = gk_pcg64_output(state);
#pragma unroll
            for (int i = 0; i < PER_WORD; i++) {
                uint64_t draw = gk_pcg64_extract_draw(word, GK_RANDOM_DRAW_BITS(VARIANT), i);
                staged[row * WARP * PER_WORD + i] =
                    Value(gk_random_transform(VARIANT, &pass.sampler, draw, 0));
            }
            state = gk_pcg64_apply(next_row, state);
        }
        buffer.end += min(remaining, FLUSH_DRAWS<VARIANT>);
        buffer.flush();
    }
    buffer.write_partial_line(buffer.end);
}

template <gk_random_variant VARIANT>
gk_status launch_transform(gk_context *context, const gk_random_pass &pass) {
    int64_t draws = gk_max(pass.draws, 1);
    int64_t warps = hardware(context).multiprocessors * gk_tunable_get(&random_transform_warps);
    int64_t share = gk_min(gk_ceil_div(draws, warps), gk_tunable_get(&random_warp_draws));
    int warp_draws = static_cast<int>(gk_round_up(share, FLUSH_DRAWS<VARIANT>));
    return launch(context, transform_kernel<VARIANT>, gk_ceil_div(draws, warp_draws) * WARP, pass,
                  gk_pcg64_power(gk_pcg64_one_step(pass.increment), WARP), warp_draws);
}

} // namespace

gk_status transform_draws(gk_context *context, const gk_random_pass *pass) {
#define TRANSFORM(variant)                                                                         \
    case variant: return launch_transform<variant>(context, *pass);
    switch (pass->sampler.variant) {
        GK_RANDOM_NEVER_REJECTING_GPU_VARIANTS(TRANSFORM)
        GK_RANDOM_LEMIRE_VARIANTS(TRANSFORM)
    default: __builtin_unreachable();
    }
}

} // namespace gk::random

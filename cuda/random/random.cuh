/* What the random kernels share, and their launchers, which core/random/ops.h documents. */
#pragma once

#include <type_traits>

#include "block.cuh"
#include "common.cuh"
#include "core/random/ops.h"

namespace gk::random {

constexpr int BLOCK_WARPS = BLOCK_THREADS / WARP;
static_assert(GK_RANDOM_TILE_SUBTILES == WARP, "a tile has a subtile for each lane of a warp");

template <int BYTES>
using Unsigned = std::conditional_t<
    BYTES == 8, uint64_t,
    std::conditional_t<BYTES == 4, uint32_t, std::conditional_t<BYTES == 2, uint16_t, uint8_t>>>;

/* The bits of one value. */
template <gk_random_variant VARIANT> using ValueOf = Unsigned<GK_RANDOM_VALUE_BYTES(VARIANT)>;

/* ---- transform.cu ---- */

gk_status transform_draws(gk_context *context, const gk_random_pass *pass);

/* ---- compact.cu ---- */

gk_status compact_draws(gk_context *context, const gk_random_pass *pass);
gk_status patch_speculations(gk_context *context, const gk_random_pass *pass, int count);

/* ---- count_pass.cu ---- */

gk_status count_values(gk_context *context, const gk_random_round *round);
gk_status check_boundaries(gk_context *context, const gk_random_round *round);

/* ---- write_pass.cu ---- */

gk_status write_values(gk_context *context, const gk_random_round *round, void *values);
gk_status patch_fallbacks(gk_context *context, const gk_random_round *round,
                          const gk_random_fallback *resolved, int64_t count, void *values);

/* ---- laws.cu ---- */

gk_status check_parameters(gk_context *context, const gk_random_stretch *stretch);
gk_status rescale(gk_context *context, const gk_random_stretch *stretch);
gk_status sample(gk_context *context, const gk_random_stretch *stretch,
                 const gk_random_counter *counter);

/* ---- selection.cu ---- */

gk_status search(gk_context *context, const gk_random_search *search);
gk_status gather(gk_context *context, const gk_random_gather *gather);

/* ---- permutation.cu ---- */

gk_status scan_draws(gk_context *context, const gk_random_binade *binade,
                     gk_random_binade_pass pass);
gk_status resolve_swaps(gk_context *context, const gk_random_swaps *swaps);

/* ---- xorwow.cu ---- */

gk_status xorwow_jump(gk_context *context, const gk_xorwow_jump *jump);
int64_t xorwow_choose_segments(const gk_context *context, int64_t rows, int64_t streams);
gk_status xorwow_fill(gk_context *context, const gk_xorwow_table *table);

} // namespace gk::random

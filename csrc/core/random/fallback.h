/* The ziggurat's host fallback, for attempts that depend on the last bit of exp or log1p: tails,
 * and near-ties in a wedge (ziggurat.h). They are fewer than 1 in 2,000.
 *
 *   1. Request  The count pass speculates on the attempt's outcome, carries on as if that were
 *               right, and records a request: gk_random_request_fallback.
 *   2. Resolve  While a GPU runs the write pass, the host repeats each requested attempt with its
 *               own maths library: gk_random_resolve_fallbacks, in fallback_batch.c. An outcome
 *               other than the speculated one invalidates the attempt's tile.
 *   3. Patch    The host's values replace those of the write pass: gk_random_patch_fallback.
 *
 * The write pass stores the fast path's candidate even for a tail, so every tail needs its patch,
 * and the CPU back end takes the same steps.
 *
 * This file has the back ends' steps, 1 and 3. `write_with_fallbacks` in fill.c runs 2 and 3.
 */
#ifndef GK_CORE_RANDOM_FALLBACK_H
#define GK_CORE_RANDOM_FALLBACK_H

#include "core/random/round.h"
#include "core/random/ziggurat.h"

/* If the list of requests is full, this invalidates the attempt's tile instead. */
GK_INLINE void gk_random_request_fallback(const gk_random_round *round, int64_t position,
                                          gk_random_attempt attempt) {
    uint32_t slot = gk_atomic_increment(&round->pass_result->fallbacks);
    gk_random_fallback fallback = {.request = {.position = (uint32_t)position,
                                               .speculated_outcome = gk_random_outcome(attempt)}};
    if (slot < round->fallback_capacity)
        round->fallbacks[slot] = fallback;
    else
        gk_random_invalidate(round, position / GK_RANDOM_TILE_DRAWS);
}

/* Stores the host's value for request number `index`, if its draw is accepted and in the round. */
GK_INLINE void gk_random_patch_fallback(const gk_random_round *round,
                                        const gk_random_fallback *resolved, int64_t index,
                                        void *values) {
    uint32_t position = round->fallbacks[index].request.position;
    int64_t tile = position / GK_RANDOM_TILE_DRAWS, subtile = position / GK_RANDOM_SUBTILE_DRAWS;
    int bit = (int)(position % GK_RANDOM_SUBTILE_DRAWS);
    if (tile >= round->tiles || !(round->accept_masks[subtile] >> bit & 1))
        return;
    /* The tile's offset, plus the accepted draws before this one in the tile. */
    int64_t offset =
        round->offsets[tile] + gk_count_bits(round->accept_masks[subtile] & gk_low_bits(bit));
    for (int64_t earlier = tile * GK_RANDOM_TILE_SUBTILES; earlier < subtile; earlier++)
        offset += gk_count_bits(round->accept_masks[earlier]);
    gk_store(values, GK_RANDOM_VALUE_BYTES(round->sampler.variant), offset, resolved[index].value);
}

#endif

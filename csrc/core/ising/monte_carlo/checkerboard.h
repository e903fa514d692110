/* The multi-spin update of the heat bath and Metropolis: 32 spins of one colour at once.
 *
 * Sites of one colour of the checkerboard are never neighbours, so all can be updated together.
 * A sweep updates colour 0, then colour 1. For each word, a back end
 *
 * 1. counts each site's down neighbours: gk_mc_count_neighbours, in multispin_lattice.h;
 * 2. draws the top eight bits of each site's random number: gk_mc_draw_bit_planes, in trials.h;
 * 3. compares them with the acceptance thresholds for those counts: gk_mc_multispin_update;
 * 4. decides the few sites that tied, one by one: gk_mc_break_tie, in trials.h.
 */
#ifndef GK_CORE_ISING_MONTE_CARLO_CHECKERBOARD_H
#define GK_CORE_ISING_MONTE_CARLO_CHECKERBOARD_H

#include "core/ising/monte_carlo/observables.h"
#include "core/ising/monte_carlo/system.h"

GK_INLINE uint32_t gk_mc_metropolis_mask(const gk_mc_system *system) {
    return system->algorithm == GK_MC_METROPOLIS ? ~0U : 0;
}

/* Each mask is 0 or ~0, so bits * (m0 - m1) + m0 is the selection too: 0, ~0, bits or ~bits. A GPU
 * runs that multiply-add beside its logic instructions. */
GK_INLINE uint32_t gk_mc_select_mask(uint32_t bits, const uint32_t masks[2]) {
    return GK_HOST_OR_GPU(gk_mc_select(bits, masks[0], masks[1]),
                          bits * (masks[0] - masks[1]) + masks[0]);
}

/* A bit-sliced table look-up: bit i of the result is that of masks[the count of site i]. */
GK_INLINE uint32_t gk_mc_multiplex(const uint32_t masks[GK_MC_CASES], int dimensions,
                                   gk_mc_neighbour_count count) {
    uint32_t below_four = gk_mc_select(count.twos, gk_mc_select_mask(count.ones, masks),
                                       gk_mc_select_mask(count.ones, masks + 2));
    uint32_t from_four =
        dimensions == 2
            ? masks[4]
            : gk_mc_select(count.twos, gk_mc_select_mask(count.ones, masks + 4), masks[6]);
    return gk_mc_select(count.fours, below_four, from_four);
}

/* New spins, of which those that are `tied` must still flip if gk_mc_break_tie says so. */
typedef struct gk_mc_updated_word {
    uint32_t spins, tied;
} gk_mc_updated_word;

/* Each spin takes its default value, unless its trial succeeds: see acceptance.h. `metropolis` is
 * gk_mc_metropolis_mask, and bit plane p of the random numbers is random[p * random_stride]. */
GK_INLINE gk_mc_updated_word gk_mc_multispin_update(const gk_mc_acceptance_masks *masks,
                                                    int dimensions, uint32_t metropolis,
                                                    gk_mc_neighbour_count count, uint32_t spins,
                                                    uint32_t site_mask, const uint32_t *random,
                                                    int64_t random_stride) {
    uint32_t defaults = gk_mc_multiplex(masks->default_down, dimensions, count);

    /* In Metropolis a spin that differs from its default flips with no trial, as that lowers the
     * energy. The exception is a weak local field, whose threshold is at least 1/2, and so has its
     * top bit. */
    const int top = GK_MC_BIT_PLANES - 1;
    uint32_t top_bits = gk_mc_multiplex(masks->bit_planes[top], dimensions, count);
    uint32_t has_trial = ~(metropolis & (spins ^ defaults) & ~top_bits);

    /* Compare each site's random number with its threshold, from the lowest bit plane up. */
    gk_mc_comparison comparison = {.below = 0, .tied = has_trial & site_mask};
    GK_UNROLL
    for (int plane = 0; plane < top; plane++)
        gk_mc_compare_bit_plane(&comparison, random[plane * random_stride],
                                gk_mc_multiplex(masks->bit_planes[plane], dimensions, count));
    gk_mc_compare_bit_plane(&comparison, random[top * random_stride], top_bits);
    gk_mc_updated_word updated = {.spins = (defaults ^ (comparison.below & has_trial)) & site_mask,
                                  .tied = comparison.tied};
    return updated;
}

/* ---- Measuring a word of one colour, whose neighbours are `count`, and its opposite word ---- */

GK_INLINE int gk_mc_sum_counts(gk_mc_neighbour_count count, uint32_t sites) {
    return gk_count_bits(sites & count.ones) + 2 * gk_count_bits(sites & count.twos) +
           4 * gk_count_bits(sites & count.fours);
}

/* With no signs, it counts the B bonds between two down spins. If D of N spins are down in d
 * dimensions, sum(s_i s_j) = d (N - 4 D) + 4 B. */
GK_INLINE void gk_mc_measure_word(gk_mc_observables *sum, uint32_t spins, uint32_t opposite,
                                  gk_mc_neighbour_count count) {
    sum->down_spins += gk_count_bits((uint64_t)spins << 32 | opposite);
    sum->bonds += gk_mc_sum_counts(count, spins);
}

/* With signs, it counts the B unsatisfied bonds, and sum(+-s_i s_j) = d N - 2 B. */
GK_INLINE void gk_mc_measure_signed_word(gk_mc_observables *sum, int dimensions, uint32_t spins,
                                         uint32_t opposite, uint32_t site_mask,
                                         gk_mc_neighbour_count count) {
    sum->down_spins += gk_count_bits((uint64_t)spins << 32 | opposite);
    sum->bonds += gk_mc_sum_counts(count, site_mask & ~spins) +
                  2 * dimensions * gk_count_bits(spins) - gk_mc_sum_counts(count, spins);
}

#endif

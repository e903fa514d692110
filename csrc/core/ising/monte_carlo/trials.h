/* Bernoulli trials for the 32 sites of a word at once.
 *
 * A site's trial succeeds if its own 64-bit uniform number is below an acceptance threshold,
 * which is the probability times 2**64. The top eight bits of all 32 numbers are the eight words
 * of two Philox blocks, and a bit-sliced comparator takes them a bit plane at a time. The one
 * site in 256 that ties there gets its other 56 bits from a block of its own.
 *
 * Philox's position is the word's index. Its time is sweep << 9 | purpose << 6 | block, where
 * blocks 0 and 1 are the bit planes, and block 2 + i breaks the tie of bit i.
 */
#ifndef GK_CORE_ISING_MONTE_CARLO_TRIALS_H
#define GK_CORE_ISING_MONTE_CARLO_TRIALS_H

#include "core/ising/monte_carlo/batch.h"
#include "core/ising/monte_carlo/multispin_lattice.h"

enum {
    GK_MC_BIT_PLANES = 8,
    GK_MC_CASES = 8, /* From 0 to 6 neighbours are down. The last case is padding. */
};

/* Bits of the acceptance table, each widened to 0 or all ones for bit-sliced code. */
typedef struct __attribute__((aligned(16))) gk_mc_acceptance_masks {
    uint32_t bit_planes[GK_MC_BIT_PLANES]
                       [GK_MC_CASES];   /* The thresholds' top bits, lowest first. */
    uint32_t default_down[GK_MC_CASES]; /* The spin that a case takes if its trial fails. */
} gk_mc_acceptance_masks;

/* The acceptance thresholds of one lattice. acceptance.h says what the cases are, and fills it. */
typedef struct gk_mc_acceptance {
    gk_mc_acceptance_masks masks;
    uint64_t thresholds[GK_MC_CASES];
} gk_mc_acceptance;

GK_INLINE void gk_mc_draw_bit_planes(const gk_philox_key *key, uint64_t position, uint64_t time,
                                     uint32_t random[GK_MC_BIT_PLANES]) {
    gk_philox_generate(key, position, time, random);
    gk_philox_generate(key, position, time | 1, random + 4);
}

/* The sites whose random bits so far are below, and equal to, those of their thresholds. */
typedef struct gk_mc_comparison {
    uint32_t below, tied;
} gk_mc_comparison;

#define GK_MC_BELOW(so_far, random, threshold)                                                     \
    GK_MC_SELECT((random) ^ (threshold), so_far, threshold)
#define GK_MC_TIED(so_far, random, threshold) ((so_far) & ~((random) ^ (threshold)))

/* Extends the comparison by the next higher bit plane. */
GK_INLINE void gk_mc_compare_bit_plane(gk_mc_comparison *comparison, uint32_t random,
                                       uint32_t threshold) {
    comparison->below = GK_GATE(GK_MC_BELOW, comparison->below, random, threshold);
    comparison->tied = GK_GATE(GK_MC_TIED, comparison->tied, random, threshold);
}

/* Whether the trial of a tied site succeeds, by its low 56 bits. */
GK_INLINE bool gk_mc_break_tie(const gk_philox_key *key, uint64_t position, uint64_t time, int bit,
                               uint64_t threshold) {
    uint32_t random[4];
    gk_philox_generate(key, position, time | (uint32_t)(2 + bit), random);
    return ((uint64_t)random[1] << 32 | random[0]) < threshold << GK_MC_BIT_PLANES;
}

/* Which of `sites` succeed in a trial, all with the threshold of one case. */
GK_INLINE uint32_t gk_mc_successful_trials(const gk_philox_key *key, uint64_t position,
                                           uint64_t time, const gk_mc_acceptance *acceptance,
                                           int case_index, uint32_t sites) {
    uint32_t random[GK_MC_BIT_PLANES];
    gk_mc_draw_bit_planes(key, position, time, random);
    gk_mc_comparison comparison = {.below = 0, .tied = sites};
    GK_UNROLL
    for (int plane = 0; plane < GK_MC_BIT_PLANES; plane++)
        gk_mc_compare_bit_plane(&comparison, random[plane],
                                acceptance->masks.bit_planes[plane][case_index]);
    for (; comparison.tied; comparison.tied &= comparison.tied - 1) {
        int bit = gk_lowest_bit(comparison.tied);
        comparison.below |=
            (uint32_t)gk_mc_break_tie(key, position, time, bit, acceptance->thresholds[case_index])
            << bit;
    }
    return comparison.below & sites;
}

#endif

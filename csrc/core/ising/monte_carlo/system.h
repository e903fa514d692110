/* A batch of multi-spin coded lattices, as the back ends see it. Its energy is
 * -coupling * sum(+-s_i s_j) - field * sum(s_i), where each bond may have its own sign. */
#ifndef GK_CORE_ISING_MONTE_CARLO_SYSTEM_H
#define GK_CORE_ISING_MONTE_CARLO_SYSTEM_H

#include "core/ising/monte_carlo/packed_words.h"
#include "core/ising/monte_carlo/trials.h"

typedef struct gk_mc_system {
    gk_mc_batch batch;
    gk_mc_layout layout;
    gk_philox_key key;
    /* The Philox positions of lattice 0, which are not 0 in a slice of a larger batch. */
    uint64_t first_word, first_packed_word;
    gk_mc_algorithm algorithm;
    double coupling, field;
    uint32_t *spins;       /* Multi-spin coded. */
    const uint32_t *signs; /* [sample][neighbour], coded as lattices are; or null for all +. */
    gk_mc_acceptance *acceptance; /* For each lattice. */
} gk_mc_system;

/* The signs of a lattice's bonds to its first neighbour, if it has any. */
GK_INLINE const uint32_t *gk_mc_signs_of(const gk_mc_system *system, int64_t lattice) {
    const gk_mc_layout *layout = &system->layout;
    return system->signs + gk_mc_sample_of(&system->batch, lattice) * 2 * layout->dimensions * 2 *
                               layout->colour_words;
}

GK_INLINE uint64_t gk_mc_philox_position(const gk_mc_system *system, gk_mc_packed_word word) {
    return system->first_packed_word + (uint64_t)word.index;
}

#endif

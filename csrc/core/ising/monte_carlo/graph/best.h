/* What annealing keeps of the best state that each slot has had after a sweep. */
#ifndef GK_CORE_ISING_MONTE_CARLO_GRAPH_BEST_H
#define GK_CORE_ISING_MONTE_CARLO_GRAPH_BEST_H

#include "core/ising/monte_carlo/graph/graph.h"

typedef struct gk_mc_best {
    uint8_t *spins;      /* As the system's. */
    int64_t *above_best; /* [group][slot]: the sum of the costs of its flips since then. */
} gk_mc_best;

/* These two take one group's `above_best`. */
GK_INLINE uint32_t gk_mc_improved_slots(const int64_t *above_best) {
    uint32_t slots = 0;
    GK_MC_EACH_SLOT (slot) {
        slots |= (uint32_t)(above_best[slot] < 0) << slot;
    }
    return slots;
}

GK_INLINE void gk_mc_reset_above_best(int64_t *above_best, uint32_t slots) {
    for (; slots; slots &= slots - 1)
        above_best[gk_lowest_bit(slots)] = 0;
}

/* For up to four sites. */
GK_INLINE uint32_t gk_mc_take_slots(uint32_t kept, uint32_t latest, uint32_t slots) {
    return kept ^ ((kept ^ latest) & slots * GK_MC_FIRST_SLOTS);
}

#endif

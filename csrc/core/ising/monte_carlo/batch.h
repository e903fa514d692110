/* A batch of Ising systems, whichever engine holds their spins. Each is called a lattice, even on a
 * general graph. The lattices of one sample of the disorder are successive, and share its
 * couplings. */
#ifndef GK_CORE_ISING_MONTE_CARLO_BATCH_H
#define GK_CORE_ISING_MONTE_CARLO_BATCH_H

#include "core/philox.h"

typedef enum gk_mc_algorithm {
    GK_MC_HEAT_BATH,
    GK_MC_METROPOLIS,
    GK_MC_SWENDSEN_WANG,
} gk_mc_algorithm;

/* It may be a slice of a larger batch, whose random numbers it then draws. */
typedef struct gk_mc_batch {
    int64_t lattices, sites;
    int64_t first_lattice, sample_lattices; /* In the whole batch. */
} gk_mc_batch;

/* Counts from the batch's own first sample. */
GK_INLINE int64_t gk_mc_sample_of(const gk_mc_batch *batch, int64_t lattice) {
    return (batch->first_lattice % batch->sample_lattices + lattice) / batch->sample_lattices;
}

GK_INLINE int64_t gk_mc_sample_count(const gk_mc_batch *batch) {
    return gk_mc_sample_of(batch, batch->lattices - 1) + 1;
}

/* ---- Random numbers ---- */

/* What they are drawn for. For the bonds of a multi-spin lattice, the axis is added. */
enum {
    GK_MC_FOR_SPINS = 0,
    GK_MC_FOR_BONDS = 1,
    GK_MC_FOR_GHOST_BONDS = 4,
    GK_MC_FOR_CLUSTER_FLIPS = 5,
    GK_MC_FOR_EXCHANGES = 6,
};

/* Philox's time for the first of 64 blocks. Sweeps count from 1, and a random start is sweep 0. */
GK_INLINE uint64_t gk_mc_philox_time(int64_t sweep, int purpose) {
    return (uint64_t)sweep << 9 | (uint64_t)purpose << 6;
}

/* ---- Passes over the words of each lattice ---- */

enum { GK_MC_PART_WORDS = 16 };

GK_INLINE int64_t gk_mc_parts_of(int64_t words) { return gk_ceil_div(words, GK_MC_PART_WORDS); }

/* An item's share of one lattice's words. */
typedef struct gk_mc_part {
    int64_t lattice, first, end, step;
} gk_mc_part;

/* On a CPU one item has successive words, and on a GPU successive items have. */
GK_INLINE gk_mc_part gk_mc_part_at(int64_t words, int64_t item) {
    int64_t parts = gk_mc_parts_of(words), index = item % parts;
    gk_mc_part part = {item / parts, GK_HOST_OR_GPU(index * GK_MC_PART_WORDS, index),
                       GK_HOST_OR_GPU(gk_min((index + 1) * GK_MC_PART_WORDS, words), words),
                       GK_HOST_OR_GPU(1, parts)};
    return part;
}

GK_INLINE void gk_mc_atomic_xor(uint32_t *word, uint32_t bits) {
    if (bits)
        GK_HOST_OR_GPU(__atomic_fetch_xor(word, bits, __ATOMIC_RELAXED), atomicXor(word, bits));
}

#endif

/* The passes over multi-spin lattices whose items can be done in any order. A back end wraps
 * gk_mc_apply_to_item in its own loop. */
#ifndef GK_CORE_ISING_MONTE_CARLO_PASSES_H
#define GK_CORE_ISING_MONTE_CARLO_PASSES_H

#include "core/ising/monte_carlo/acceptance.h"
#include "core/ising/monte_carlo/observables.h"
#include "core/ising/monte_carlo/swendsen_wang.h"

/* Beside each kind are the fields of gk_mc_pass that it uses, apart from the system. */
typedef enum gk_mc_pass_kind {
    /* Over packed words. The three starts expect all spins to be up. */
    GK_MC_START_PATTERN, /* pattern */
    GK_MC_START_RANDOM,
    GK_MC_START_PACKED,   /* packed */
    GK_MC_READ_PACKED,    /* packed, first_packed_word */
    GK_MC_MERGE_CLUSTERS, /* clusters */
    GK_MC_FLIP_CLUSTERS,  /* clusters */
    /* Over the parts of each lattice's words. */
    GK_MC_SWAP_LATTICES, /* swaps */
    GK_MC_COUNT_ORDER,   /* replicas, order_counts */
    /* Over lattices. */
    GK_MC_SET_ACCEPTANCE, /* temperatures */
    GK_MC_PASS_KINDS,
} gk_mc_pass_kind;

typedef struct gk_mc_pass {
    gk_mc_system system;
    uint32_t pattern; /* The first packed word. Every other row has it moved by a column. */
    uint32_t *packed; /* The packed words from `first_packed_word` on. */
    int64_t first_packed_word;
    const double *temperatures; /* For each lattice. */
    gk_mc_clusters clusters;
    const bool *swaps; /* For each lattice: whether with the next. */
    gk_mc_replicas replicas;
    gk_mc_order_counts *order_counts;
} gk_mc_pass;

GK_INLINE uint32_t gk_mc_initial_spins(gk_mc_pass_kind kind, const gk_mc_pass *pass,
                                       gk_mc_packed_word word) {
    if (kind == GK_MC_START_PATTERN)
        return gk_mc_rotate_right(pass->pattern, (int)((word.layer + word.row) & 1));
    if (kind == GK_MC_START_PACKED)
        return pass->packed[word.index];
    uint32_t random[4];
    gk_philox_generate(&pass->system.key, gk_mc_philox_position(&pass->system, word),
                       gk_mc_philox_time(0, GK_MC_FOR_SPINS), random);
    return random[0];
}

GK_INLINE void gk_mc_swap_lattices(const gk_mc_pass *pass, int64_t item) {
    int64_t words = 2 * pass->system.layout.colour_words;
    gk_mc_part part = gk_mc_part_at(words, item);
    if (!pass->swaps[part.lattice])
        return;
    uint32_t *spins = pass->system.spins + part.lattice * words;
    for (int64_t word = part.first; word < part.end; word += part.step) {
        uint32_t first = spins[word];
        spins[word] = spins[words + word];
        spins[words + word] = first;
    }
}

GK_INLINE void gk_mc_count_order(const gk_mc_pass *pass, int64_t item) {
    const gk_mc_system *system = &pass->system;
    int64_t words = 2 * system->layout.colour_words;
    gk_mc_part part = gk_mc_part_at(words, item);
    int64_t lattice = part.lattice;
    const uint32_t *own = system->spins + lattice * words;
    const uint32_t *partner =
        system->spins + gk_mc_partner(pass->replicas, system->batch.first_lattice, lattice) * words;
    gk_mc_order_counts counts = {0, 0, part.first == 0 ? system->batch.sites : 0};
    for (int64_t word = part.first; word < part.end; word += part.step) {
        int down = gk_count_bits(own[word]);
        counts.staggered_down += 2 * word < words ? down : -down;
        counts.differing += gk_count_bits(own[word] ^ partner[word]);
        counts.field_sum -= 2 * (int64_t)down;
    }
    gk_mc_add_order_counts(&pass->order_counts[lattice], counts);
}

GK_INLINE void gk_mc_apply_to_item(gk_mc_pass_kind kind, const gk_mc_pass *pass, int64_t item) {
    const gk_mc_system *system = &pass->system;
    const gk_mc_layout *layout = &system->layout;
    gk_mc_packed_word word = gk_mc_packed_word_at(layout, pass->first_packed_word + item);
    switch (kind) {
    case GK_MC_READ_PACKED:
        pass->packed[item] = gk_mc_read_packed_word(layout, system->spins, word);
        break;
    case GK_MC_MERGE_CLUSTERS: gk_mc_merge_clusters(layout, &pass->clusters, word); break;
    case GK_MC_FLIP_CLUSTERS: gk_mc_flip_clusters(system, &pass->clusters, word); break;
    case GK_MC_SWAP_LATTICES: gk_mc_swap_lattices(pass, item); break;
    case GK_MC_COUNT_ORDER: gk_mc_count_order(pass, item); break;
    case GK_MC_SET_ACCEPTANCE: gk_mc_set_acceptance(system, item, pass->temperatures[item]); break;
    default: /* One of the starts. */
        gk_mc_flip_packed_word(layout, system->spins, word, gk_mc_initial_spins(kind, pass, word));
    }
}

#endif

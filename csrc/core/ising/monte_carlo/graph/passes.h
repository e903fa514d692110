/* The general engine's passes whose items can be done in any order. A back end wraps
 * gk_mc_apply_to_graph in its own loop. */
#ifndef GK_CORE_ISING_MONTE_CARLO_GRAPH_PASSES_H
#define GK_CORE_ISING_MONTE_CARLO_GRAPH_PASSES_H

#include "core/ising/monte_carlo/graph/energy.h"
#include "core/ising/monte_carlo/graph/swendsen_wang.h"
#include "core/ising/monte_carlo/observables.h"

/* Beside each kind are the fields of gk_mc_graph_pass that it uses, apart from the system. */
typedef enum gk_mc_graph_pass_kind {
    /* Over each site of each group. */
    GK_MC_GRAPH_START, /* given, which may be null */
    GK_MC_GRAPH_READ,  /* result */
    GK_MC_GRAPH_LOCAL_FIELDS,
    GK_MC_GRAPH_GHOST_BONDS,   /* clusters */
    GK_MC_GRAPH_BONDS,         /* clusters */
    GK_MC_GRAPH_FLIP_CLUSTERS, /* clusters */
    /* Over the parts of each lattice's words. */
    GK_MC_GRAPH_SWAP,        /* swaps */
    GK_MC_GRAPH_COUNT_ORDER, /* replicas, order_counts */
    /* These use only `energy`. */
    GK_MC_GRAPH_ENERGY_PARTS,
    GK_MC_GRAPH_ENERGY,
    GK_MC_GRAPH_PASS_KINDS,
} gk_mc_graph_pass_kind;

typedef struct gk_mc_graph_pass {
    gk_mc_graph_system system;
    const int8_t *given; /* [lattice][the user's site], as is the next. */
    int8_t *result;
    gk_mc_graph_clusters clusters;
    const bool *swaps; /* For each lattice: whether with the next. */
    gk_mc_replicas replicas;
    gk_mc_order_counts *order_counts;
    gk_mc_energy_sums energy;
} gk_mc_graph_pass;

/* ---- Spins in and out ---- */

GK_INLINE void gk_mc_start_site(const gk_mc_graph_pass *pass, int64_t item) {
    const gk_mc_graph_system *system = &pass->system;
    int64_t sites = system->graph.sites, site = item % sites;
    gk_mc_group group = gk_mc_group_at(&system->batch, item / sites);
    int32_t place = system->graph.places[site];
    uint32_t down[4] = {0};
    if (!pass->given)
        gk_philox_generate(&system->key, group.position + (uint32_t)place,
                           gk_mc_philox_time(0, GK_MC_FOR_SPINS), down);
    for (int slot = group.first_slot; pass->given && slot < group.end_slot; slot++)
        down[0] |= (uint32_t)(pass->given[(group.first_lattice + slot) * sites + site] < 0) << slot;
    gk_mc_spins_of(system, item / sites)[place] = (uint8_t)down[0];
}

GK_INLINE void gk_mc_read_site(const gk_mc_graph_pass *pass, int64_t item) {
    const gk_mc_graph_system *system = &pass->system;
    int64_t sites = system->graph.sites, site = item % sites;
    gk_mc_group group = gk_mc_group_at(&system->batch, item / sites);
    uint32_t spins = gk_mc_spins_of(system, item / sites)[system->graph.places[site]];
    for (int slot = group.first_slot; slot < group.end_slot; slot++)
        pass->result[(group.first_lattice + slot) * sites + site] =
            (int8_t)gk_mc_times_spin(1, spins, slot);
}

/* The matrix is symmetric, so a CPU reads a row, and the threads of a GPU their columns. */
GK_INLINE void gk_mc_store_local_fields(const gk_mc_graph_system *system, int64_t item) {
    const gk_mc_graph *graph = &system->graph;
    int64_t group = item / graph->sites, site = item % graph->sites,
            pitch = gk_mc_padded_sites(graph);
    int64_t sample = gk_mc_group_at(&system->batch, group).sample;
    const int32_t *matrix = gk_mc_matrix_of(graph, sample);
    const uint8_t *spins = gk_mc_spins_of(system, group);
    int32_t all_up = gk_mc_sample_at(graph, sample).all_up_fields[site], down[GK_MC_SLOTS] = {0};
    for (int64_t other = 0; other < graph->sites; other++) {
        int32_t coupling = matrix[GK_HOST_OR_GPU(site * pitch + other, other * pitch + site)];
        GK_UNROLL
        for (int slot = 0; slot < GK_MC_SLOTS; slot++)
            down[slot] += coupling & -(spins[other] >> slot & 1);
    }
    GK_MC_EACH_SLOT (slot) {
        gk_mc_local_fields_of(system, group, slot)[site] = gk_mc_local_field(all_up, down[slot]);
    }
}

/* ---- Between lattices, four sites at a time ---- */

typedef struct gk_mc_slot_words {
    uint32_t *words;
    int slot;
} gk_mc_slot_words;

GK_INLINE gk_mc_slot_words gk_mc_words_of(const gk_mc_graph_system *system, int64_t lattice) {
    int64_t slot = gk_mc_slot_of(&system->batch, lattice);
    gk_mc_slot_words found = {(uint32_t *)gk_mc_spins_of(system, slot / GK_MC_SLOTS),
                              (int)(slot % GK_MC_SLOTS)};
    return found;
}

/* Other items may be changing the word's other slots. */
GK_INLINE uint32_t gk_mc_down_bits(gk_mc_slot_words lattice, int64_t word) {
    uint32_t all = GK_HOST_OR_GPU(__atomic_load_n(&lattice.words[word], __ATOMIC_RELAXED),
                                  lattice.words[word]);
    return all >> lattice.slot & GK_MC_FIRST_SLOTS;
}

/* Of one word's sites, between a lattice and the next. */
GK_INLINE void gk_mc_swap_local_fields(const gk_mc_graph_system *system, int64_t lattice,
                                       int64_t word) {
    int64_t pitch = gk_mc_padded_sites(&system->graph);
    int32_t *own = system->local_fields + gk_mc_slot_of(&system->batch, lattice) * pitch;
    int32_t *next = system->local_fields + gk_mc_slot_of(&system->batch, lattice + 1) * pitch;
    for (int64_t site = 4 * word; site < gk_min(4 * word + 4, system->graph.sites); site++) {
        int32_t field = own[site];
        own[site] = next[site];
        next[site] = field;
    }
}

GK_INLINE void gk_mc_swap_slots(const gk_mc_graph_pass *pass, int64_t item) {
    int64_t words = gk_mc_padded_sites(&pass->system.graph) / 4;
    gk_mc_part part = gk_mc_part_at(words, item);
    if (!pass->swaps[part.lattice])
        return;
    gk_mc_slot_words own = gk_mc_words_of(&pass->system, part.lattice);
    gk_mc_slot_words next = gk_mc_words_of(&pass->system, part.lattice + 1);
    for (int64_t word = part.first; word < part.end; word += part.step) {
        uint32_t differing = gk_mc_down_bits(own, word) ^ gk_mc_down_bits(next, word);
        gk_mc_atomic_xor(&own.words[word], differing << own.slot);
        gk_mc_atomic_xor(&next.words[word], differing << next.slot);
        if (pass->system.local_fields)
            gk_mc_swap_local_fields(&pass->system, part.lattice, word);
    }
}

GK_INLINE void gk_mc_count_slot_order(const gk_mc_graph_pass *pass, int64_t item) {
    const gk_mc_graph_system *system = &pass->system;
    const uint32_t *parities = (const uint32_t *)system->graph.parities;
    int64_t words = gk_mc_padded_sites(&system->graph) / 4;
    gk_mc_part part = gk_mc_part_at(words, item);
    int64_t lattice = part.lattice;
    gk_mc_slot_words own = gk_mc_words_of(system, lattice);
    gk_mc_slot_words partner =
        gk_mc_words_of(system, gk_mc_partner(pass->replicas, system->batch.first_lattice, lattice));
    const int32_t *fields =
        gk_mc_sample_at(&system->graph, gk_mc_sample_of(&system->batch, lattice)).fields;
    gk_mc_order_counts counts = {0, 0, 0};
    for (int64_t word = part.first; word < part.end; word += part.step) {
        uint32_t down = gk_mc_down_bits(own, word);
        counts.staggered_down += gk_count_bits(down) - 2 * gk_count_bits(down & parities[word]);
        counts.differing += gk_count_bits(down ^ gk_mc_down_bits(partner, word));
        for (int i = 0; i < 4 && 4 * word + i < system->graph.sites; i++)
            counts.field_sum += gk_mc_times_spin(fields[4 * word + i], down >> 8 * i, 0);
    }
    gk_mc_add_order_counts(&pass->order_counts[lattice], counts);
}

GK_INLINE void gk_mc_apply_to_graph(gk_mc_graph_pass_kind kind, const gk_mc_graph_pass *pass,
                                    int64_t item) {
    const gk_mc_graph_system *system = &pass->system;
    const gk_mc_graph_clusters *clusters = &pass->clusters;
    switch (kind) {
    case GK_MC_GRAPH_START: gk_mc_start_site(pass, item); break;
    case GK_MC_GRAPH_READ: gk_mc_read_site(pass, item); break;
    case GK_MC_GRAPH_LOCAL_FIELDS: gk_mc_store_local_fields(system, item); break;
    case GK_MC_GRAPH_GHOST_BONDS:
        gk_mc_bond_to_ghost(gk_mc_cluster_site_at(system, clusters, item, GK_MC_FOR_GHOST_BONDS));
        break;
    case GK_MC_GRAPH_BONDS:
        gk_mc_bond_to_neighbours(gk_mc_cluster_site_at(system, clusters, item, GK_MC_FOR_BONDS));
        break;
    case GK_MC_GRAPH_FLIP_CLUSTERS:
        gk_mc_flip_with_cluster(
            gk_mc_cluster_site_at(system, clusters, item, GK_MC_FOR_CLUSTER_FLIPS));
        break;
    case GK_MC_GRAPH_SWAP: gk_mc_swap_slots(pass, item); break;
    case GK_MC_GRAPH_COUNT_ORDER: gk_mc_count_slot_order(pass, item); break;
    case GK_MC_GRAPH_ENERGY_PARTS: gk_mc_sum_energy_part(&pass->energy, item); break;
    default: gk_mc_sum_energy(&pass->energy, item);
    }
}

#endif

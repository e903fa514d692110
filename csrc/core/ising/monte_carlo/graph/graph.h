/* The general engine's model and spins: any graph, with couplings and fields in whole units.
 *
 * Sites are numbered by colour class. No two of a class are neighbours, so to update a class at
 * once is the same as to update its sites in turn. A byte holds one site of a group of eight
 * lattices, its slots, with a bit set where the spin is down. They are of one sample, so an edge is
 * loaded once for all eight. Local fields are integer sums, whose order does not matter.
 *
 * Random numbers are addressed by group, site and slot, so this layout is part of what a seed
 * means.
 */
#ifndef GK_CORE_ISING_MONTE_CARLO_GRAPH_GRAPH_H
#define GK_CORE_ISING_MONTE_CARLO_GRAPH_GRAPH_H

#include "core/ising/monte_carlo/batch.h"

enum { GK_MC_SLOTS = 8 };

/* Slot 0 of the four sites in a word. */
#define GK_MC_FIRST_SLOTS 0x01010101U

/* A loop over the slots that a GPU unrolls, and a CPU vectorises. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument. */
#ifdef __cplusplus
#define GK_MC_EACH_SLOT(slot) GK_UNROLL for (int slot = 0; slot < GK_MC_SLOTS; slot++)
#else
#define GK_MC_EACH_SLOT(slot) _Pragma("GCC unroll 1") for (int slot = 0; slot < GK_MC_SLOTS; slot++)
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct __attribute__((aligned(8))) gk_mc_edge {
    int32_t site, coupling;
} gk_mc_edge;

typedef struct __attribute__((aligned(8))) gk_mc_colour {
    int32_t end;    /* Of the class's sites. */
    int32_t degree; /* The largest in the class. It is under 64, or at most 4 times the least. */
} gk_mc_colour;

/* Compressed sparse rows, with each bond in both of its rows. The sizes of a site's field and
 * couplings add up to less than 2**31. */
typedef struct gk_mc_graph {
    int32_t sites, edge_count, colour_count, largest_class;
    int32_t serial_edges; /* The sum of the classes' degrees. */
    const gk_mc_colour *colours;
    const int32_t *edge_starts;
    const gk_mc_edge *edges;      /* [sample][edge] */
    const int32_t *fields;        /* [sample][site], as is the next: */
    const int32_t *all_up_fields; /* the local field if every spin is up. */
    const double *units;          /* [sample] */
    double constant;              /* Of the energy. */
    const int32_t *places;        /* The number here of each of the user's sites. */
    const uint8_t *parities;      /* For a lattice, 1 at each odd site. Padded as spins are. */
    /* Only if it is dense, the couplings again, as [sample][site][padded site]. */
    const int32_t *matrix;
} gk_mc_graph;

/* Whole 32-bit words hold the bytes of each group. */
GK_INLINE int64_t gk_mc_padded_sites(const gk_mc_graph *graph) {
    return gk_round_up(graph->sites, 4);
}

typedef struct gk_mc_graph_system {
    gk_mc_batch batch;
    gk_mc_graph graph;
    gk_philox_key key;
    gk_mc_algorithm algorithm;
    int64_t groups;
    uint8_t *spins; /* [group][padded site] */
    /* [group][slot][padded site], or null. With a matrix, it is cheaper to add a row to these at
     * each flip than to add up a row for each trial. */
    int32_t *local_fields;
    bool anneals;
    const double *temperatures; /* For each lattice, or if it anneals, for each sweep. */
} gk_mc_graph_system;

/* ---- Groups. Each sample starts a new one, and a slice may begin or end inside one. ---- */

/* Counts the slots of the whole batch, with those that no lattice has. */
GK_INLINE int64_t gk_mc_whole_slot(const gk_mc_batch *batch, int64_t lattice) {
    int64_t whole = batch->first_lattice + lattice, each = batch->sample_lattices;
    return whole / each * gk_round_up(each, GK_MC_SLOTS) + whole % each;
}

/* Counts from the batch's own first group. */
GK_INLINE int64_t gk_mc_slot_of(const gk_mc_batch *batch, int64_t lattice) {
    return gk_mc_whole_slot(batch, lattice) -
           gk_mc_whole_slot(batch, 0) / GK_MC_SLOTS * GK_MC_SLOTS;
}

GK_INLINE int64_t gk_mc_group_count(const gk_mc_batch *batch) {
    return gk_mc_slot_of(batch, batch->lattices - 1) / GK_MC_SLOTS + 1;
}

typedef struct gk_mc_group {
    uint64_t position; /* Philox's, to which a site or an edge is added. */
    int64_t sample;
    int64_t first_lattice;    /* That slot 0 stands for. */
    int first_slot, end_slot; /* Those that have lattices. The others are swept, but never read. */
} gk_mc_group;

GK_INLINE gk_mc_group gk_mc_group_at(const gk_mc_batch *batch, int64_t index) {
    int64_t whole = gk_mc_whole_slot(batch, 0) / GK_MC_SLOTS + index, each = batch->sample_lattices;
    int64_t sample = whole / gk_ceil_div(each, GK_MC_SLOTS);
    int64_t in_sample = whole % gk_ceil_div(each, GK_MC_SLOTS) * GK_MC_SLOTS;
    int64_t first = sample * each + in_sample - batch->first_lattice;
    gk_mc_group group = {
        .position = (uint64_t)whole << 32,
        .sample = sample - batch->first_lattice / each,
        .first_lattice = first,
        .first_slot = (int)gk_max(-first, 0),
        .end_slot = (int)gk_min(gk_min(each - in_sample, batch->lattices - first), GK_MC_SLOTS)};
    return group;
}

GK_INLINE bool gk_mc_has_lattice(const gk_mc_group *group, int slot) {
    return slot >= group->first_slot && slot < group->end_slot;
}

GK_INLINE uint8_t *gk_mc_spins_of(const gk_mc_graph_system *system, int64_t group) {
    return system->spins + group * gk_mc_padded_sites(&system->graph);
}

/* One sample's part of the graph's arrays. */
typedef struct gk_mc_sample {
    const gk_mc_edge *edges;
    const int32_t *fields, *all_up_fields;
} gk_mc_sample;

GK_INLINE gk_mc_sample gk_mc_sample_at(const gk_mc_graph *graph, int64_t index) {
    gk_mc_sample sample = {graph->edges + index * graph->edge_count,
                           graph->fields + index * graph->sites,
                           graph->all_up_fields + index * graph->sites};
    return sample;
}

GK_INLINE const int32_t *gk_mc_matrix_of(const gk_mc_graph *graph, int64_t sample) {
    return graph->matrix + sample * graph->sites * gk_mc_padded_sites(graph);
}

GK_INLINE int32_t *gk_mc_local_fields_of(const gk_mc_graph_system *system, int64_t group,
                                         int slot) {
    return system->local_fields + (group * GK_MC_SLOTS + slot) * gk_mc_padded_sites(&system->graph);
}

/* A value times the spin of one slot. */
GK_INLINE int32_t gk_mc_times_spin(int32_t value, uint32_t spins, int slot) {
    return spins >> slot & 1 ? -value : value;
}

/* From the sum of the couplings to neighbours that are down. Only the result need fit an int32. */
GK_INLINE int32_t gk_mc_local_field(int32_t all_up_field, int32_t down_couplings) {
    return (int32_t)((uint32_t)all_up_field - 2 * (uint32_t)down_couplings);
}

/* A site's term of a gk_mc_observables' `bonds`, which add up to -2 H / unit. */
GK_INLINE int64_t gk_mc_site_bonds(int32_t local_field, int32_t field, uint32_t spins, int slot) {
    return (int64_t)gk_mc_times_spin(local_field, spins, slot) +
           gk_mc_times_spin(field, spins, slot);
}

#endif

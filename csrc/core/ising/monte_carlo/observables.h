/* What is measured of a lattice, as exact integer counts, and when. */
#ifndef GK_CORE_ISING_MONTE_CARLO_OBSERVABLES_H
#define GK_CORE_ISING_MONTE_CARLO_OBSERVABLES_H

#include <stddef.h>

#include "core/union_find.h"

/* The energy is linear in these two. Each engine counts its bonds in its own way, and gives the
 * coefficients in a gk_mc_energy_scale. */
typedef struct gk_mc_observables {
    int64_t down_spins, bonds;
} gk_mc_observables;

/* H = constant - coupling * (all_up + per_down_spin * down_spins + per_bond * bonds) - field *
 * sum(s_i) */
typedef struct gk_mc_energy_scale {
    int64_t all_up, per_down_spin, per_bond;
    double coupling, field, constant;
    const double *units; /* If it is not null, each sample's factor on `coupling`. */
} gk_mc_energy_scale;

/* What gives the staggered magnetization, the overlap with another replica, and the fields' energy.
 */
typedef struct gk_mc_order_counts {
    int64_t staggered_down; /* The down spins on even sites, less those on odd ones. */
    int64_t differing;
    int64_t field_sum; /* sum(h_i s_i), in the sample's units, or else in those of the one field. */
} gk_mc_order_counts;

/* Replicas 2 i and 2 i + 1 are a pair, whose overlap is measured. A batch's lattices are ordered
 * as [any][replica][ladder], where a ladder is the temperatures that exchange, or just one. */
typedef struct gk_mc_replicas {
    int64_t count, ladder;
} gk_mc_replicas;

/* The other lattice of the pair that this is the first of, or else itself. `first_lattice` is the
 * batch's. */
GK_INLINE int64_t gk_mc_partner(gk_mc_replicas replicas, int64_t first_lattice, int64_t lattice) {
    int64_t replica = (first_lattice + lattice) / replicas.ladder % replicas.count;
    return replica % 2 == 0 && replica + 1 < replicas.count ? lattice + replicas.ladder : lattice;
}

GK_INLINE void gk_mc_add_observables(gk_mc_observables *total, gk_mc_observables part) {
    gk_atomic_add(&total->down_spins, part.down_spins);
    gk_atomic_add(&total->bonds, part.bonds);
}

GK_INLINE void gk_mc_add_order_counts(gk_mc_order_counts *total, gk_mc_order_counts part) {
    gk_atomic_add(&total->staggered_down, part.staggered_down);
    gk_atomic_add(&total->differing, part.differing);
    gk_atomic_add(&total->field_sum, part.field_sum);
}

/* ---- When to measure ---- */

/* The sweeps from `first` to `last`. After sweep `next_measured`, and then after every
 * `measure_every` more, the lattices are measured into the next row of `observables`. */
typedef struct gk_mc_sweep_range {
    int64_t first, last;
    int64_t next_measured, measure_every;
    gk_mc_observables *observables; /* [measurement][lattice], zeroed. */
} gk_mc_sweep_range;

/* If the sweep just done is to be measured, gives its row and moves on to the next. Else null. */
GK_INLINE gk_mc_observables *gk_mc_claim_measurement(gk_mc_sweep_range *range, int64_t sweep,
                                                     int64_t lattices) {
    if (sweep != range->next_measured)
        return NULL;
    range->next_measured += range->measure_every;
    range->observables += lattices;
    return range->observables - lattices;
}

#endif

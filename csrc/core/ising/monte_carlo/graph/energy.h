/* A model's energy in float64, from the user's own couplings. Its terms are added in parts, in an
 * order that depends on the model alone, so every back end gives the same bits. */
#ifndef GK_CORE_ISING_MONTE_CARLO_GRAPH_ENERGY_H
#define GK_CORE_ISING_MONTE_CARLO_GRAPH_ENERGY_H

#include "core/inline.h"

/* H = constant - sum(couplings s_i s_j) - sum(fields s_i) */
typedef struct gk_mc_terms {
    int64_t samples, sites, bonds;
    const int32_t *ends;     /* [bond][2] */
    const double *couplings; /* [sample][bond] */
    const double *fields;    /* [sample][site] */
    double constant;
} gk_mc_terms;

typedef struct gk_mc_energy_sums {
    gk_mc_terms terms;
    int64_t lattices;    /* Of all samples. */
    const int8_t *spins; /* [lattice][site] */
    double *parts;       /* [lattice][part] */
    double *totals;
} gk_mc_energy_sums;

/* So the parts take about half the memory of the spins. */
GK_INLINE int64_t gk_mc_energy_parts(const gk_mc_terms *terms) {
    return gk_min(gk_ceil_div(terms->sites, 16), 16384);
}

/* Successive items take one part of successive lattices, and so share its terms. */
GK_INLINE void gk_mc_sum_energy_part(const gk_mc_energy_sums *sums, int64_t item) {
    const gk_mc_terms *terms = &sums->terms;
    int64_t lattice = item % sums->lattices, part = item / sums->lattices;
    int64_t sample = lattice / (sums->lattices / terms->samples), parts = gk_mc_energy_parts(terms);
    const int8_t *spins = sums->spins + lattice * terms->sites;
    const double *couplings = terms->couplings + sample * terms->bonds;
    const double *fields = terms->fields + sample * terms->sites;
    double sum = 0;
    for (int64_t i = terms->bonds * part / parts, end = terms->bonds * (part + 1) / parts; i < end;
         i++)
        sum += couplings[i] * (spins[terms->ends[2 * i]] * spins[terms->ends[2 * i + 1]]);
    for (int64_t i = terms->sites * part / parts, end = terms->sites * (part + 1) / parts; i < end;
         i++)
        sum += fields[i] * spins[i];
    sums->parts[lattice * parts + part] = sum;
}

GK_INLINE void gk_mc_sum_energy(const gk_mc_energy_sums *sums, int64_t lattice) {
    int64_t parts = gk_mc_energy_parts(&sums->terms);
    double sum = 0;
    for (int64_t part = 0; part < parts; part++)
        sum += sums->parts[lattice * parts + part];
    sums->totals[lattice] = sums->terms.constant - sum;
}

#endif

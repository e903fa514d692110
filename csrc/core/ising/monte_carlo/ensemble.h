/* The passes that need only a batch's observables, and so serve both engines: recording a series,
 * adding up moments, and deciding the exchanges of parallel tempering. */
#ifndef GK_CORE_ISING_MONTE_CARLO_ENSEMBLE_H
#define GK_CORE_ISING_MONTE_CARLO_ENSEMBLE_H

#include "core/ising/monte_carlo/batch.h"
#include "core/ising/monte_carlo/boltzmann.h"
#include "core/ising/monte_carlo/observables.h"

/* Sums over a lattice's measurements. The energy and |m| are shifted by their first values, or
 * their variances would cancel. */
#define GK_MC_MOMENTS(X)                                                                           \
    X(count)                                                                                       \
    X(first_energy)                                                                                \
    X(energy)                                                                                      \
    X(energy_squared)                                                                              \
    X(first_abs_m)                                                                                 \
    X(abs_m)                                                                                       \
    X(abs_m_squared)                                                                               \
    X(m_fourth)                                                                                    \
    X(order_count)                                                                                 \
    X(reversal_excess) X(staggered) X(staggered_squared) X(q_squared) X(q_fourth) X(exchanges)

typedef struct gk_mc_moments {
#define GK_MC_DECLARE(name) double name;
    GK_MC_MOMENTS(GK_MC_DECLARE)
#undef GK_MC_DECLARE
} gk_mc_moments;

typedef enum gk_mc_ensemble_pass_kind {
    GK_MC_RECORD_SERIES, /* Over all rows of observables. The others are over lattices. */
    GK_MC_ACCUMULATE_MOMENTS,
    GK_MC_ACCUMULATE_ORDER,
    GK_MC_DECIDE_EXCHANGES,
    GK_MC_ENSEMBLE_PASS_KINDS,
} gk_mc_ensemble_pass_kind;

typedef struct gk_mc_ensemble {
    gk_mc_batch batch;
    gk_philox_key key;
    gk_mc_energy_scale scale;
    const double *temperatures; /* For each lattice. */

    /* The observables of one round, and what they become: a series, or terms of `moments`. */
    gk_mc_observables *observables; /* [rows][lattice], as are the two series. */
    int64_t rows;
    double *energy, *magnetization;
    gk_mc_moments *moments; /* For each lattice, or null. */
    gk_mc_order_counts *order_counts;

    struct {
        int64_t ladder, sweep, parity;
        gk_mc_observables *observables; /* They change places as the spins will. */
        bool *swaps;                    /* For each lattice: whether with the next. */
    } exchange;
} gk_mc_ensemble;

/* ---- Energy and magnetization, per spin ---- */

GK_INLINE double gk_mc_magnetization(const gk_mc_ensemble *ensemble, int64_t down_spins) {
    return (double)(ensemble->batch.sites - 2 * down_spins) / (double)ensemble->batch.sites;
}

/* Without the constant. */
GK_INLINE double gk_mc_energy(const gk_mc_ensemble *ensemble, int64_t lattice,
                              gk_mc_observables counts) {
    const gk_mc_energy_scale *scale = &ensemble->scale;
    double unit = scale->units ? scale->units[gk_mc_sample_of(&ensemble->batch, lattice)] : 1;
    int64_t sum =
        scale->all_up + scale->per_down_spin * counts.down_spins + scale->per_bond * counts.bonds;
    return 0 - scale->coupling * unit * ((double)sum / (double)ensemble->batch.sites) -
           scale->field * gk_mc_magnetization(ensemble, counts.down_spins);
}

GK_INLINE double gk_mc_constant_energy(const gk_mc_ensemble *ensemble) {
    return ensemble->scale.constant / (double)ensemble->batch.sites;
}

GK_INLINE void gk_mc_record_series(const gk_mc_ensemble *ensemble, int64_t item) {
    gk_mc_observables counts = ensemble->observables[item];
    ensemble->energy[item] = gk_mc_energy(ensemble, item % ensemble->batch.lattices, counts) +
                             gk_mc_constant_energy(ensemble);
    ensemble->magnetization[item] = gk_mc_magnetization(ensemble, counts.down_spins);
}

/* ---- Moments ---- */

/* A test of equilibrium. Reversing all spins changes only the sign of the fields' energy, so given
 * its size, the probability of each sign is known. This is that energy per spin, less its
 * expectation given its size. Its mean is 0 in equilibrium. */
GK_INLINE double gk_mc_reversal_excess(const gk_mc_ensemble *ensemble, int64_t lattice) {
    const gk_mc_energy_scale *scale = &ensemble->scale;
    double unit =
        scale->units ? scale->units[gk_mc_sample_of(&ensemble->batch, lattice)] : scale->field;
    double sum = unit * (double)ensemble->order_counts[lattice].field_sum;
    double w = gk_mc_boltzmann_factor(sum, ensemble->temperatures[lattice]);
    return -2 * sum / (double)ensemble->batch.sites * (sum < 0 ? 1 : w) / (1 + w);
}

/* They leave the constant out of the energy. */
GK_INLINE void gk_mc_accumulate_moments(const gk_mc_ensemble *ensemble, int64_t lattice) {
    gk_mc_moments sums = ensemble->moments[lattice];
    for (int64_t row = 0; row < ensemble->rows; row++) {
        gk_mc_observables counts = ensemble->observables[row * ensemble->batch.lattices + lattice];
        double energy = gk_mc_energy(ensemble, lattice, counts);
        double m = gk_mc_magnetization(ensemble, counts.down_spins);
        double abs_m = m < 0 ? -m : m;
        if (sums.count++ == 0) {
            sums.first_energy = energy;
            sums.first_abs_m = abs_m;
        }
        sums.m_fourth += abs_m * abs_m * (abs_m * abs_m);
        energy -= sums.first_energy;
        abs_m -= sums.first_abs_m;
        sums.energy += energy;
        sums.energy_squared += energy * energy;
        sums.abs_m += abs_m;
        sums.abs_m_squared += abs_m * abs_m;
    }
    ensemble->moments[lattice] = sums;
}

/* Zeroes the counts for the next time. An odd number of sites has one more that is even. */
GK_INLINE void gk_mc_accumulate_order(const gk_mc_ensemble *ensemble, int64_t lattice) {
    gk_mc_moments *sums = &ensemble->moments[lattice];
    gk_mc_order_counts *counts = &ensemble->order_counts[lattice];
    int64_t sites = ensemble->batch.sites;
    double staggered = (double)(sites % 2 - 2 * counts->staggered_down) / (double)sites;
    double q = gk_mc_magnetization(ensemble, counts->differing);
    sums->order_count++;
    sums->staggered += staggered < 0 ? -staggered : staggered;
    sums->staggered_squared += staggered * staggered;
    sums->q_squared += q * q;
    sums->q_fourth += q * q * (q * q);
    sums->reversal_excess += gk_mc_reversal_excess(ensemble, lattice);
    counts->staggered_down = counts->differing = counts->field_sum = 0;
}

/* ---- Parallel tempering ----
 *
 * Two neighbours in a ladder swap with the probability min(1, exp((1/T - 1/T') (H - H'))). The even
 * pairs and the odd ones try in turn, which carries a configuration along the ladder faster than a
 * random choice would.
 */

GK_INLINE bool gk_mc_accepts_exchange(const gk_mc_ensemble *ensemble, int64_t lattice) {
    const gk_mc_observables *counts = ensemble->exchange.observables + lattice;
    const double *temperatures = ensemble->temperatures + lattice;
    double rise =
        gk_mc_energy(ensemble, lattice, counts[1]) - gk_mc_energy(ensemble, lattice, counts[0]);
    double cost =
        (1 / temperatures[0] - 1 / temperatures[1]) * (rise * (double)ensemble->batch.sites);
    if (!(cost > 0)) /* It is NaN for equal energies or temperatures, beside T = 0. */
        return true;
    uint32_t random[4];
    gk_philox_generate(&ensemble->key, (uint64_t)(ensemble->batch.first_lattice + lattice),
                       gk_mc_philox_time(ensemble->exchange.sweep, GK_MC_FOR_EXCHANGES), random);
    return ((uint64_t)random[1] << 32 | random[0]) < gk_mc_threshold(gk_mc_exp_minus(cost));
}

GK_INLINE void gk_mc_decide_exchange(const gk_mc_ensemble *ensemble, int64_t lattice) {
    int64_t ladder = ensemble->exchange.ladder, rung = lattice % ladder;
    bool swaps = rung % 2 == ensemble->exchange.parity && rung + 1 < ladder &&
                 gk_mc_accepts_exchange(ensemble, lattice);
    ensemble->exchange.swaps[lattice] = swaps;
    if (!swaps)
        return;
    gk_mc_observables *counts = ensemble->exchange.observables + lattice, first = counts[0];
    counts[0] = counts[1];
    counts[1] = first;
    if (ensemble->moments)
        ensemble->moments[lattice].exchanges++;
}

GK_INLINE void gk_mc_apply_to_ensemble(gk_mc_ensemble_pass_kind kind,
                                       const gk_mc_ensemble *ensemble, int64_t item) {
    switch (kind) {
    case GK_MC_RECORD_SERIES: gk_mc_record_series(ensemble, item); break;
    case GK_MC_ACCUMULATE_MOMENTS: gk_mc_accumulate_moments(ensemble, item); break;
    case GK_MC_ACCUMULATE_ORDER: gk_mc_accumulate_order(ensemble, item); break;
    default: gk_mc_decide_exchange(ensemble, item);
    }
}

#endif

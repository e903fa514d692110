/* The acceptance thresholds of each algorithm, from Boltzmann factors.
 *
 * On the checkerboard, a spin's case is the number n of its neighbours that are down. In d
 * dimensions its local field is h = coupling * 2 (d - n) + field, and a spin against h has the
 * relative weight w = exp(-2 |h| / T). A spin takes its default value unless its trial succeeds:
 *
 *                               default value  probability of the trial
 *   heat bath                   along h        w / (1 + w)
 *   Metropolis                  along h        w, and no trial for a spin that is against h
 *   Metropolis, 2|h| <= 0.7 T   against h      1 / (1 + w), which is the heat bath again
 */
#ifndef GK_CORE_ISING_MONTE_CARLO_ACCEPTANCE_H
#define GK_CORE_ISING_MONTE_CARLO_ACCEPTANCE_H

#include "core/ising/monte_carlo/boltzmann.h"
#include "core/ising/monte_carlo/system.h"

/* The cases of Swendsen-Wang, whose h are the coupling and the field in turn. A successful trial,
 * which has the probability w, leaves a satisfied bond inactive. */
enum { GK_MC_CASE_BOND, GK_MC_CASE_GHOST_BOND };

/* A weak field's trial has a probability of at least 1/2, and that of any other case at most
 * exp(-0.7), which is less. gk_mc_multispin_update therefore tells them apart by the threshold's
 * top bit. */
GK_INLINE bool gk_mc_is_weak_field(double h, double temperature) {
    return 2 * (h < 0 ? -h : h) <= GK_MC_WEAK_ENERGY * temperature;
}

GK_INLINE void gk_mc_set_threshold(gk_mc_acceptance *acceptance, int case_index, bool default_down,
                                   double probability) {
    uint64_t threshold = gk_mc_threshold(probability);
    acceptance->thresholds[case_index] = threshold;
    acceptance->masks.default_down[case_index] = default_down ? ~0U : 0;
    for (int plane = 0; plane < GK_MC_BIT_PLANES; plane++)
        acceptance->masks.bit_planes[plane][case_index] =
            threshold >> (64 - GK_MC_BIT_PLANES + plane) & 1 ? ~0U : 0;
}

GK_INLINE void gk_mc_set_acceptance(const gk_mc_system *system, int64_t lattice,
                                    double temperature) {
    gk_mc_acceptance *acceptance = &system->acceptance[lattice];
    for (int n = 0; n < GK_MC_CASES; n++) {
        double h = system->coupling * (2 * (system->layout.dimensions - n)) + system->field;
        if (system->algorithm == GK_MC_SWENDSEN_WANG)
            h = n == GK_MC_CASE_BOND ? system->coupling : system->field;
        double w = gk_mc_boltzmann_factor(h, temperature);
        if (system->algorithm == GK_MC_HEAT_BATH)
            gk_mc_set_threshold(acceptance, n, h < 0, w / (1 + w));
        else if (system->algorithm == GK_MC_METROPOLIS && gk_mc_is_weak_field(h, temperature))
            gk_mc_set_threshold(acceptance, n, h >= 0, 1 / (1 + w));
        else
            gk_mc_set_threshold(acceptance, n, h < 0, w);
    }
}

#endif

/* Boltzmann factors that are the same on every back end, and the trials that they decide. */
#ifndef GK_CORE_ISING_MONTE_CARLO_BOLTZMANN_H
#define GK_CORE_ISING_MONTE_CARLO_BOLTZMANN_H

#include "core/element.h"

/* exp(-x), in operations that round alike everywhere, as maths libraries do not. */
GK_INLINE double gk_mc_exp_minus(double x) {
    const double ln2_high = 0x1.62e42feep-1, ln2_low = 0x1.a39ef35793c76p-33;
    if (!(x >= 0 && x < 64))
        return 0;
    int halvings = (int)(x / ln2_high);
    double reduced = x - halvings * ln2_high - halvings * ln2_low, taylor_sum = 1;
    for (int term = 18; term > 0; term--)
        taylor_sum = 1 + taylor_sum * reduced / term;
    return gk_double_of_bits((uint64_t)(1023 - halvings) << 52) / taylor_sum;
}

/* w: the weight of a spin against the local field h, relative to one along it. */
GK_INLINE double gk_mc_boltzmann_factor(double h, double temperature) {
    return h == 0 ? 1 : gk_mc_exp_minus(2 * (h < 0 ? -h : h) / temperature);
}

/* Metropolis would nearly always accept a flip that costs next to nothing, and sweeps in a fixed
 * order then run in cycles. So a flip that changes the energy by at most this times T is decided by
 * the heat bath. That makes the chain irreducible on any graph: see Brugge, Fischer and Igel, "On
 * the convergence of the Metropolis algorithm with fixed-order updates". */
#define GK_MC_WEAK_ENERGY 0.7

/* A trial succeeds if a 64-bit uniform number is below this. */
GK_INLINE uint64_t gk_mc_threshold(double probability) {
    return probability < 1 ? (uint64_t)(probability * 0x1p64) : UINT64_MAX;
}

#endif

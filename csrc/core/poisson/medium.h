/* The kernels with which choose_cycle.c finds how hard a medium is. */
#ifndef GK_CORE_POISSON_MEDIUM_H
#define GK_CORE_POISSON_MEDIUM_H

#include "core/poisson/kernel.h"

/* ---- Kernel: the coefficient's extremes and roughness, over the free points ---- */

#define GK_POISSON_JUMP_RATIO 4 /* Of two neighbours' coefficients. */

typedef struct gk_poisson_medium {
    double corners; /* Points with a jump, or an insulator, beside them on more than one axis. */
    double largest_coefficient, largest_resistivity;
} gk_poisson_medium;

typedef struct gk_poisson_measure_medium_args {
    const double *resistivity;
    gk_poisson_medium *medium;
} gk_poisson_measure_medium_args;

GK_INLINE gk_poisson_medium gk_poisson_measure_medium(const gk_poisson_measure_medium_args *args,
                                                      const gk_poisson_site *site) {
    double own = args->resistivity[site->point.index];
    bool is_free = gk_poisson_is_free(own);
    gk_poisson_medium terms = {.corners = 0,
                               .largest_coefficient = is_free ? 1 / own : 0,
                               .largest_resistivity = is_free ? own : 0};
    int axes = 0;
    GK_EACH_AXIS (axis, site->first_axis) {
        double beyond = gk_poisson_resistivity_beyond(site->grid, args->resistivity, &site->point,
                                                      axis, GK_HIGH);
        bool jumps =
            (own > GK_POISSON_JUMP_RATIO * beyond) | (beyond > GK_POISSON_JUMP_RATIO * own);
        axes += (beyond > 0) & jumps;
    }
    terms.corners = is_free & (axes > 1);
    return terms;
}

GK_INLINE void gk_poisson_measure_medium_finish(const gk_poisson_measure_medium_args *args,
                                                gk_poisson_medium sums, gk_poisson_state *state,
                                                int64_t system) {
    (void)state;
    args->medium[system] = sums;
}

GK_INLINE double gk_poisson_contrast(const gk_poisson_medium *medium) {
    return medium->largest_coefficient * medium->largest_resistivity;
}

/* Up to about 100, an error that the geometric cycle cannot see is within the promise. */
GK_INLINE bool gk_poisson_has_high_contrast(const gk_poisson_medium *medium) {
    return gk_poisson_contrast(medium) > 101;
}

/* ---- Kernel: noise with features of every size, which excites every kind of error ---- */

typedef struct gk_poisson_fill_with_noise_args {
    const double *resistivity;
    double *u;
} gk_poisson_fill_with_noise_args;

GK_INLINE uint32_t gk_poisson_hash(uint32_t a, uint32_t b) {
    uint32_t bits = a * 0x9E3779B1U + b;
    bits = (bits ^ bits >> 15) * 0x2C1B3C6DU;
    bits = (bits ^ bits >> 13) * 0x297A2D39U;
    return bits ^ bits >> 16;
}

/* The sum of a random value for each cube around the point, with sides of 1, 8, 64 and 512. */
GK_INLINE void gk_poisson_fill_with_noise(const gk_poisson_fill_with_noise_args *args,
                                          const gk_poisson_site *site) {
    const gk_index *coord = site->point.coord;
    double sum = 0;
    for (uint32_t shift = 0; shift < 12; shift += 3) {
        uint32_t row = gk_poisson_hash((uint32_t)(coord[0] >> shift) + (shift << 24) + 1,
                                       (uint32_t)(coord[1] >> shift));
        sum += gk_poisson_hash(row, (uint32_t)(coord[2] >> shift)) * 0x1p-32 - 0.5;
    }
    args->u[site->point.index] = gk_poisson_is_free(args->resistivity[site->point.index]) ? sum : 0;
}

#endif

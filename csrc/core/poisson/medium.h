/* The kernels with which choose_cycle.c finds how hard a medium is. */
#ifndef GK_CORE_POISSON_MEDIUM_H
#define GK_CORE_POISSON_MEDIUM_H

#include "core/poisson/matrix.h"

/* ---- Kernel: the coefficient's extremes and roughness, over the free points ---- */

#define GK_POISSON_JUMP_RATIO 4 /* Of two neighbours' coefficients. */

typedef struct gk_poisson_medium {
    double corners; /* Points with a jump, or an insulator, beside them on more than one axis. */
    double largest_coefficient, largest_resistivity;
} gk_poisson_medium;

typedef struct gk_poisson_measure_medium_args {
    gk_poisson_medium *medium;
} gk_poisson_measure_medium_args;

GK_INLINE bool gk_poisson_jumps(double own, double beyond) {
    return (beyond > 0) &
           ((own > GK_POISSON_JUMP_RATIO * beyond) | (beyond > GK_POISSON_JUMP_RATIO * own));
}

/* The coefficient that would conduct as well as a point's share of an array of shifts. */
GK_INLINE double gk_poisson_shift_as_coefficient(const gk_poisson_site *site) {
    double conductance = 0;
    GK_EACH_AXIS (axis, site->first_axis) {
        conductance += site->grid->conductance[axis];
    }
    return site->grid->shifts ? site->grid->shifts[site->point.index] / conductance : 0;
}

/* For a free point. Each axis counts against its own constant, so that anisotropy which is the same
 * everywhere is no contrast. A large shift, or the film of a side through the point, may be one. */
GK_INLINE gk_poisson_medium gk_poisson_measure_general_medium(const gk_poisson_site *site) {
    const gk_poisson_grid *grid = site->grid;
    const gk_point *point = &site->point;
    double shift = gk_poisson_shift_as_coefficient(site), largest = shift, least = INFINITY;
    int axes = 0;
    GK_EACH_AXIS (axis, site->first_axis) {
        double unit = 1 / grid->coefficient[axis], k[2];
        GK_EACH_END (end) {
            int64_t index = point->index + (end == GK_LOW ? 0 : point->offset[axis][GK_HIGH]);
            if (gk_poisson_is_given_on_faces(grid, axis))
                k[end] = unit * gk_poisson_given_face(grid, point, axis, end);
            else if (end == GK_HIGH && gk_poisson_resistivity_beyond(grid, point, axis, end) == 0)
                k[end] = k[GK_LOW];
            else
                k[end] = (grid->coefficients[axis] ? unit * grid->coefficients[axis][index] : 1) /
                         grid->resistivity[index];
            largest = k[end] > largest ? k[end] : largest;
            least = k[end] > 0 && k[end] < least ? k[end] : least;
            if (point->outermost[axis][end] && grid->sides[axis][end].distance == 0)
                largest = fmax(largest, unit * grid->spacing[axis] *
                                            gk_poisson_transfer_at(grid, point, axis, end));
        }
        axes += gk_poisson_jumps(k[GK_LOW], k[GK_HIGH]) | gk_poisson_jumps(k[GK_HIGH], k[GK_LOW]);
    }
    gk_poisson_medium terms = {.corners = (double)(axes > 1),
                               .largest_coefficient = largest,
                               .largest_resistivity = 1 / (least > shift ? least : shift)};
    return terms;
}

GK_INLINE gk_poisson_medium gk_poisson_measure_medium(const gk_poisson_measure_medium_args *args,
                                                      const gk_poisson_site *site) {
    (void)args;
    double own = site->grid->resistivity[site->point.index];
    bool is_free = gk_poisson_is_free(own);
    if (site->is_general && is_free)
        return gk_poisson_measure_general_medium(site);
    gk_poisson_medium terms = {.corners = 0,
                               .largest_coefficient = is_free ? 1 / own : 0,
                               .largest_resistivity = is_free ? own : 0};
    int axes = 0;
    GK_EACH_AXIS (axis, site->first_axis) {
        axes += gk_poisson_jumps(
            own, gk_poisson_resistivity_beyond(site->grid, &site->point, axis, GK_HIGH));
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

/* Of the widths along one axis. */
GK_INLINE double gk_poisson_stretch(const gk_poisson_grid *grid) {
    return 1 / fmin(grid->least_width[0], fmin(grid->least_width[1], grid->least_width[2]));
}

/* Thin cells conduct well too, but conditional coarsening follows the first tenfold of that. */
GK_INLINE double gk_poisson_effective_contrast(const gk_poisson_grid *grid,
                                               const gk_poisson_medium *medium) {
    return gk_poisson_contrast(medium) * fmax(gk_poisson_stretch(grid) / 10, 1.0);
}

/* ---- Kernel: all that anchors u, as the sum of the row sums ---- */

typedef struct gk_poisson_sum_anchors_args {
    double *sum;
} gk_poisson_sum_anchors_args;

GK_INLINE double gk_poisson_sum_anchors(const gk_poisson_sum_anchors_args *args,
                                        const gk_poisson_site *site) {
    (void)args;
    return gk_poisson_row_sum(site);
}

GK_INLINE void gk_poisson_sum_anchors_finish(const gk_poisson_sum_anchors_args *args, double sum,
                                             gk_poisson_state *state, int64_t system) {
    (void)state;
    args->sum[system] = sum;
}

/* ---- Kernel: noise with features of every size, which excites every kind of error ---- */

typedef struct gk_poisson_fill_with_noise_args {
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
    args->u[site->point.index] =
        gk_poisson_is_free(site->grid->resistivity[site->point.index]) ? sum : 0;
}

#endif

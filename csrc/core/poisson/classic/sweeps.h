/* The sweeps of the classic iterations: u += omega (b - A u) / diagonal, at the free points.
 *
 * The coefficient is 1, the sides are Dirichlet, and there is one system. A sweep is one iteration,
 * except in red-black ordering, where each colour is a sweep. The squared norm of the residual
 * before each iteration is a by-product, and is recorded.
 */
#ifndef GK_CORE_POISSON_CLASSIC_SWEEPS_H
#define GK_CORE_POISSON_CLASSIC_SWEEPS_H

#include "core/poisson/residual.h"

/* ---- Kernel: one Jacobi or red-black sweep ---- */

typedef struct gk_poisson_relax_args {
    const double *b, *u;
    double *next_u;
    double even_factor, odd_factor; /* omega / diagonal, or 0, by the parity of i + j + k. */
    const double *mask;             /* A point is free where this is above `mask_threshold`. */
    double mask_threshold;
    double *squared_norm; /* May be null. */
} gk_poisson_relax_args;

GK_INLINE double gk_poisson_relax(const gk_poisson_relax_args *args, const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    gk_poisson_row row =
        gk_poisson_evaluate_row(site, false, args->b, gk_poisson_plain_iterate(args->u));
    double residual = row.residual * (args->mask[point->index] > args->mask_threshold ? 1.0 : 0.0);
    int parity =
        (int)(((unsigned)(point->coord[0] + point->coord[1]) + (unsigned)point->coord[2]) & 1);
    double factor = args->even_factor + parity * (args->odd_factor - args->even_factor);
    args->next_u[point->batch_index] = row.u + factor * residual;
    return gk_poisson_scaled_square(site, residual);
}

GK_INLINE void gk_poisson_relax_finish(const gk_poisson_relax_args *args, double sum,
                                       gk_poisson_state *state, int64_t system) {
    (void)state, (void)system;
    if (args->squared_norm)
        *args->squared_norm = sum;
}

/* ---- Sweeps that each back end runs in a way of its own ---- */

/* An iteration of block Jacobi is so many Jacobi sweeps inside each square tile. */
enum { GK_POISSON_BLOCK_JACOBI_TILE = 16, GK_POISSON_BLOCK_JACOBI_SWEEPS = 16 };

typedef struct gk_poisson_sweeps {
    gk_poisson_grid grid;
    const double *b, *u;
    double *next_u;
    double diagonal;
    double factor;     /* omega / diagonal */
    double norm_scale; /* As in gk_poisson_state. */
    bool red_black;
    int count;
    double *squared_norms; /* One for each iteration. */
    double *partial_sums;
} gk_poisson_sweeps;

/* From the sums of the two neighbours along each axis. */
GK_INLINE double gk_poisson_residual_2d(const gk_poisson_sweeps *sweeps, double b, double u,
                                        double above_and_below, double left_and_right) {
    double residual = GK_MULTIPLY_ADD(-sweeps->diagonal, u, b);
    residual = GK_MULTIPLY_ADD(sweeps->grid.conductance[1], above_and_below, residual);
    return GK_MULTIPLY_ADD(sweeps->grid.conductance[2], left_and_right, residual);
}

GK_INLINE bool gk_poisson_is_inside_2d(const gk_poisson_sweeps *sweeps, int64_t row,
                                       int64_t column) {
    const int64_t *shape = sweeps->grid.box.shape;
    return row >= 0 && row < shape[1] && column >= 0 && column < shape[2];
}

#endif

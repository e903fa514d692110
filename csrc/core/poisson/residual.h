/* The residual b - A u, in float64, and its norms.
 *
 * During a solve, u and b are 0 wherever a point is not free. A is applied to differences of
 * neighbouring values, so a large constant in u costs no accuracy.
 */
#ifndef GK_CORE_POISSON_RESIDUAL_H
#define GK_CORE_POISSON_RESIDUAL_H

#include <stddef.h>

#include "core/poisson/kernel.h"

/* The vector u, or if `p` is used, u + alpha p. */
typedef struct gk_poisson_iterate {
    const double *u;
    const float *p;
    double alpha;
    bool uses_p;
} gk_poisson_iterate;

GK_INLINE gk_poisson_iterate gk_poisson_plain_iterate(const double *u) {
    gk_poisson_iterate iterate = {.u = u, .p = NULL, .alpha = 0, .uses_p = false};
    return iterate;
}

GK_INLINE double gk_poisson_iterate_at(gk_poisson_iterate iterate, gk_index batch_index) {
    if (iterate.uses_p)
        return GK_MULTIPLY_ADD(iterate.alpha, (double)iterate.p[batch_index],
                               iterate.u[batch_index]);
    return iterate.u[batch_index];
}

/* One row of the system, evaluated. */
typedef struct gk_poisson_row {
    double u;
    double residual;       /* b - A u */
    double backward_scale; /* |A| |u| + |b| */
} gk_poisson_row;

/* Of a plain grid. A point that is not free is given faces that conduct nothing. Loads are never
 * conditional, or the CPU's loops would not be vectorised: so `varies` says whether there is a
 * `resistivity`. */
GK_INLINE gk_poisson_row gk_poisson_evaluate_row(const gk_poisson_site *site, bool varies,
                                                 const double *b, gk_poisson_iterate iterate) {
    const gk_point *point = &site->point;
    const double *resistivity = site->grid->resistivity;
    double u = gk_poisson_iterate_at(iterate, point->batch_index), rhs = b[point->batch_index];
    double Au = site->grid->shift * u, backward_scale = fabs(Au) + fabs(rhs);
    double own = varies ? resistivity[point->index] : 1;
    own = own > 0 ? own : INFINITY;
    GK_EACH_AXIS (axis, site->first_axis) {
        GK_EACH_END (end) {
            gk_poisson_face face = site->stencil.faces[axis][end];
            double conductance = face.conductance;
            if (varies)
                conductance *=
                    gk_poisson_face_coefficient(own, resistivity[point->index + face.offset]);
            double beyond = gk_poisson_iterate_at(iterate, point->batch_index + face.offset) *
                            face.has_neighbour;
            Au = GK_MULTIPLY_ADD(conductance, u - beyond, Au);
            backward_scale = GK_MULTIPLY_ADD(conductance, fabs(u) + fabs(beyond), backward_scale);
        }
    }
    gk_poisson_row row = {.u = u, .residual = rhs - Au, .backward_scale = backward_scale};
    return row;
}

GK_INLINE gk_poisson_row gk_poisson_evaluate_general_row(const gk_poisson_site *site,
                                                         const double *b, const double *u) {
    const gk_point *point = &site->point;
    u += point->batch_index;
    double rhs = b[point->batch_index], Au = gk_poisson_shift_at(site->grid, point->index) * *u;
    double backward_scale = fabs(Au) + fabs(rhs);
    bool is_free = gk_poisson_is_free(gk_poisson_resistivity_at(site->grid, point->index));
    GK_EACH_AXIS (axis, is_free ? site->first_axis : GK_AXES) {
        GK_EACH_END (end) {
            gk_poisson_face face = site->stencil.faces[axis][end];
            double conductance = gk_poisson_general_conductance(site->grid, point, axis, end);
            double beyond = u[face.offset] * face.has_neighbour;
            Au = GK_MULTIPLY_ADD(conductance, *u - beyond, Au);
            backward_scale = GK_MULTIPLY_ADD(conductance, fabs(*u) + fabs(beyond), backward_scale);
        }
    }
    gk_poisson_row row = {.u = *u, .residual = rhs - Au, .backward_scale = backward_scale};
    return row;
}

/* ---- Norms ---- */

GK_INLINE double gk_poisson_scaled_square(const gk_poisson_site *site, double value) {
    return (value * site->state->norm_scale) * (value * site->state->norm_scale);
}

typedef struct gk_poisson_row_squares {
    double residual, backward_scale;
} gk_poisson_row_squares;

GK_INLINE gk_poisson_row_squares gk_poisson_square_row(const gk_poisson_site *site,
                                                       gk_poisson_row row) {
    gk_poisson_row_squares squares = {.residual = gk_poisson_scaled_square(site, row.residual),
                                      .backward_scale =
                                          gk_poisson_scaled_square(site, row.backward_scale)};
    return squares;
}

GK_INLINE void gk_poisson_store_norms(gk_poisson_state *state, gk_poisson_row_squares sums) {
    state->residual_norm = sqrt(sums.residual) / state->norm_scale;
    state->backward_scale = sqrt(sums.backward_scale) / state->norm_scale;
    state->inverse_residual = 1 / fmax(state->residual_norm, 0x1p-1000);
}

/* ---- Kernel: the residual's norms ---- */

typedef struct gk_poisson_residual_args {
    const double *b, *u;
    double *residual; /* Null if only the norms are wanted. */
} gk_poisson_residual_args;

GK_INLINE gk_poisson_row_squares gk_poisson_residual(const gk_poisson_residual_args *args,
                                                     const gk_poisson_site *site) {
    gk_poisson_row row = site->is_general
                             ? gk_poisson_evaluate_general_row(site, args->b, args->u)
                             : gk_poisson_evaluate_row(site, site->grid->resistivity != NULL,
                                                       args->b, gk_poisson_plain_iterate(args->u));
    if (args->residual)
        args->residual[site->point.batch_index] = row.residual;
    return gk_poisson_square_row(site, row);
}

GK_INLINE void gk_poisson_residual_finish(const gk_poisson_residual_args *args,
                                          gk_poisson_row_squares sums, gk_poisson_state *state,
                                          int64_t system) {
    (void)args, (void)system;
    gk_poisson_store_norms(state, sums);
}

/* ---- Kernel: the same for a plain grid with no resistivity, which is faster ---- */

typedef struct gk_poisson_uniform_residual_args {
    const double *b, *u;
} gk_poisson_uniform_residual_args;

GK_INLINE gk_poisson_row_squares gk_poisson_uniform_residual(
    const gk_poisson_uniform_residual_args *args, const gk_poisson_site *site) {
    return gk_poisson_square_row(
        site, gk_poisson_evaluate_row(site, false, args->b, gk_poisson_plain_iterate(args->u)));
}

GK_INLINE void gk_poisson_uniform_residual_finish(const gk_poisson_uniform_residual_args *args,
                                                  gk_poisson_row_squares sums,
                                                  gk_poisson_state *state, int64_t system) {
    (void)args, (void)system;
    gk_poisson_store_norms(state, sums);
}

/* ---- Kernel: u += correction, in the systems that have not finished ---- */

typedef struct gk_poisson_add_correction_args {
    const double *correction;
    double *u;
} gk_poisson_add_correction_args;

GK_INLINE void gk_poisson_add_correction(const gk_poisson_add_correction_args *args,
                                         const gk_poisson_site *site) {
    if (!site->state->finished)
        args->u[site->point.batch_index] += args->correction[site->point.batch_index];
}

#endif

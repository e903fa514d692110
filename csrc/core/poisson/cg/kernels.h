/* The kernels of conjugate gradients. cg.c has the loop, and explains the symbols. */
#ifndef GK_CORE_POISSON_CG_KERNELS_H
#define GK_CORE_POISSON_CG_KERNELS_H

#include "core/poisson/accuracy.h"
#include "core/poisson/matrix.h"

/* ---- beta = -z.Ap / pAp, for the last direction p ----
 *
 * To save a pass over z, the preconditioner computes beta. Its kernel that writes the final z
 * returns gk_cg_beta_term at each point, and that kernel's _finish calls gk_cg_store_beta.
 */

GK_INLINE float gk_cg_beta_term(const gk_poisson_matrix *A, const float *p, float z,
                                const gk_poisson_site *site) {
    return z * gk_poisson_matrix_times(A, p, site);
}

GK_INLINE void gk_cg_store_beta(gk_poisson_state *state, double zAp) {
    state->cg.beta = state->cg.pAp > 0 ? -zAp / state->cg.pAp : 0;
}

/* ---- Kernel: the search direction p = z + beta p, and then alpha = p.r / pAp ---- */

typedef struct gk_cg_update_direction_args {
    gk_poisson_matrix A;
    double unit; /* Of A. */
    const float *r, *z, *p;
    float *next_p;
} gk_cg_update_direction_args;

typedef struct gk_cg_dot_products {
    double pAp, pr;
    double largest_p;
} gk_cg_dot_products;

GK_INLINE float gk_cg_next_p(const gk_cg_update_direction_args *args, const gk_poisson_site *site,
                             gk_index batch_index) {
    return GK_MULTIPLY_ADD((float)site->state->cg.beta, args->p[batch_index], args->z[batch_index]);
}

/* pAp is summed as squares, face by face, so it cannot come out negative. */
GK_INLINE gk_cg_dot_products gk_cg_update_direction(const gk_cg_update_direction_args *args,
                                                    const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    float p = gk_cg_next_p(args, site, point->batch_index);
    float pAp = args->A.row_sum[point->index] * p * p;
    GK_EACH_AXIS (axis, site->first_axis) {
        float drop =
            p - gk_cg_next_p(args, site, point->batch_index + point->offset[axis][GK_HIGH]);
        pAp += gk_poisson_matrix_conductance(&args->A, point, axis, GK_HIGH) * drop * drop;
    }
    args->next_p[point->batch_index] = p;
    gk_cg_dot_products terms = {
        .pAp = pAp, .pr = p * args->r[point->batch_index], .largest_p = fabsf(p)};
    return terms;
}

GK_INLINE void gk_cg_update_direction_finish(const gk_cg_update_direction_args *args,
                                             gk_cg_dot_products sums, gk_poisson_state *state,
                                             int64_t system) {
    (void)system;
    state->cg.pAp = sums.pAp;
    if (sums.pAp > 0 && !state->finished) /* Otherwise alpha stays 0. */
        state->cg.alpha = sums.pr / sums.pAp / state->cg.r_scale / args->unit;
    if (!state->finished)
        gk_poisson_note_error(state, fabs(state->cg.alpha) * sums.largest_p);
}

/* ---- Kernel: u += alpha p, and then r = b - A u with its norms ---- */

typedef struct gk_cg_update_solution_args {
    gk_poisson_wide_matrix wide_A; /* Only for a general grid. */
    const double *b, *u;
    const float *p;
    double *next_u;
    float *r;
} gk_cg_update_solution_args;

typedef struct gk_cg_solution_sums {
    gk_poisson_row_squares squares;
    double spread;
} gk_cg_solution_sums;

GK_INLINE gk_poisson_row gk_cg_evaluate_wide_row(const gk_cg_update_solution_args *args,
                                                 const gk_poisson_site *site,
                                                 gk_poisson_iterate iterate) {
    const gk_point *point = &site->point;
    double u = gk_poisson_iterate_at(iterate, point->batch_index), b = args->b[point->batch_index];
    double Au = args->wide_A.row_sum[point->index] * u, abs_Au = fabs(Au);
    GK_EACH_AXIS (axis, site->first_axis) {
        GK_EACH_END (end) {
            gk_index offset = point->offset[axis][end];
            double conductance =
                args->wide_A.conductance[axis][point->index + (end == GK_LOW ? offset : 0)];
            double beyond = gk_poisson_iterate_at(iterate, point->batch_index + offset);
            Au = GK_MULTIPLY_ADD(conductance, u - beyond, Au);
            abs_Au = GK_MULTIPLY_ADD(conductance, fabs(u) + fabs(beyond), abs_Au);
        }
    }
    double inverse_volume = gk_poisson_two_over(2 * gk_poisson_site_volume(site));
    gk_poisson_row row = {.u = u,
                          .residual = b - Au * inverse_volume,
                          .backward_scale = fabs(b) + abs_Au * inverse_volume};
    return row;
}

/* r is weighted by volume, and divided by the last residual's norm to fit a float. A system that
 * has finished gets r = 0, on which the preconditioner cannot overflow. */
GK_INLINE gk_cg_solution_sums gk_cg_update_solution(const gk_cg_update_solution_args *args,
                                                    const gk_poisson_site *site) {
    const gk_poisson_state *state = site->state;
    gk_poisson_iterate next = {
        .u = args->u, .p = args->p, .alpha = state->cg.alpha, .uses_p = true};
    gk_poisson_row row = site->is_general ? gk_cg_evaluate_wide_row(args, site, next)
                                          : gk_poisson_evaluate_row(site, true, args->b, next);
    double scale = state->inverse_residual * gk_poisson_site_volume(site) * !state->finished;
    args->next_u[site->point.batch_index] = row.u;
    args->r[site->point.batch_index] = (float)(scale * row.residual);
    gk_cg_solution_sums terms = {gk_poisson_square_row(site, row),
                                 gk_poisson_deviation(state, row.u)};
    return terms;
}

GK_INLINE void gk_cg_update_solution_finish(const gk_cg_update_solution_args *args,
                                            gk_cg_solution_sums sums, gk_poisson_state *state,
                                            int64_t system) {
    (void)args, (void)system;
    state->cg.r_scale = state->inverse_residual; /* As r was just written, before it is replaced. */
    state->cg.alpha = 0; /* u stays, unless the next direction gets an alpha. */
    state->accuracy.spread = sums.spread;
    gk_poisson_store_norms(state, sums.squares);
}

#endif

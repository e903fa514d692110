/* The kernels on one level of multigrid, which approximate the solution z of A z = r.
 *
 * The smoother is a Chebyshev polynomial of degree two, applied as two damped Jacobi sweeps,
 * z += omega (r - A z) / diagonal, with a different omega in each.
 */
#ifndef GK_CORE_POISSON_MULTIGRID_SMOOTHER_H
#define GK_CORE_POISSON_MULTIGRID_SMOOTHER_H

#include "core/poisson/cg/kernels.h"

/* A point with a smaller diagonal would overflow a float, and takes no part: its z is 0. */
#define GK_MG_MIN_DIAGONAL 1e-30f

GK_INLINE float gk_mg_divide(float value, float diagonal) {
    return GK_HOST_OR_GPU(value / diagonal, __fdividef(value, diagonal));
}

/* ---- Kernel: 1 / diagonal, or 0 at a point that takes no part ---- */

typedef struct gk_mg_invert_diagonal_args {
    gk_poisson_matrix A;
    float *inverse_diagonal;
} gk_mg_invert_diagonal_args;

GK_INLINE float gk_mg_inverse(float diagonal) {
    return diagonal > GK_MG_MIN_DIAGONAL ? gk_mg_divide(1.0F, diagonal) : 0;
}

GK_INLINE void gk_mg_invert_diagonal(const gk_mg_invert_diagonal_args *args,
                                     const gk_poisson_site *site) {
    args->inverse_diagonal[site->point.index] =
        gk_mg_inverse(gk_poisson_matrix_diagonal(&args->A, site));
}

/* ---- Kernel: presmoothing ----
 *
 * From z = 0, both sweeps are one pass. With the diagonal D, and N = D - A,
 *
 *     z = ((omega0 + omega1 - omega0 omega1) r + omega0 omega1 N (r / D)) / D.
 */

typedef struct gk_mg_presmooth_args {
    gk_poisson_matrix A;
    const float *inverse_diagonal, *r;
    float *z;
    float omega[2];
} gk_mg_presmooth_args;

/* `beyond` has the neighbours' r / D. */
GK_INLINE float gk_mg_presmoothed(const gk_poisson_matrix_row *row, float inverse_diagonal, float r,
                                  const gk_poisson_per_face *beyond, const float omega[2]) {
    float inflow = 0;
    GK_EACH_AXIS (axis, row->first_axis) {
        GK_EACH_END (end) {
            inflow = GK_MULTIPLY_ADD(row->conductance.at[axis][end], beyond->at[axis][end], inflow);
        }
    }
    float product = omega[0] * omega[1], own = omega[0] + omega[1] - product;
    return inverse_diagonal * (own * r + product * inflow);
}

GK_INLINE void gk_mg_presmooth(const gk_mg_presmooth_args *args, const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    gk_poisson_matrix_row row = gk_poisson_matrix_row_at(&args->A, point, site->first_axis);
    gk_poisson_per_face beyond = gk_poisson_beyond_faces(args->r, point, site->first_axis);
    GK_EACH_AXIS (axis, site->first_axis) {
        GK_EACH_END (end) {
            beyond.at[axis][end] *= args->inverse_diagonal[point->index + point->offset[axis][end]];
        }
    }
    args->z[point->batch_index] =
        gk_mg_presmoothed(&row, args->inverse_diagonal[point->index], args->r[point->batch_index],
                          &beyond, args->omega);
}

/* ---- Kernel: the residual r - A z ---- */

typedef struct gk_mg_residual_args {
    gk_poisson_matrix A;
    const float *r, *z;
    float *residual;
} gk_mg_residual_args;

GK_INLINE void gk_mg_residual(const gk_mg_residual_args *args, const gk_poisson_site *site) {
    gk_index i = site->point.batch_index;
    args->residual[i] = args->r[i] - gk_poisson_matrix_times(&args->A, args->z, site);
}

/* ---- Kernel: one sweep of postsmoothing ---- */

typedef struct gk_mg_postsmooth_args {
    gk_poisson_matrix A;
    const float *r, *z;
    float *next_z;
    float omega;
} gk_mg_postsmooth_args;

/* Adding up the diagonal again is faster than reading its inverse. */
GK_INLINE float gk_mg_postsmoothed(const gk_poisson_matrix_row *row, float r, const float *z,
                                   const gk_point *point, float omega) {
    float diagonal = gk_poisson_row_diagonal(row);
    float correction = gk_mg_divide(r - gk_poisson_row_times(row, z, point), diagonal);
    float next_z = GK_MULTIPLY_ADD(omega, correction, z[point->batch_index]);
    return diagonal > GK_MG_MIN_DIAGONAL ? next_z : 0;
}

GK_INLINE float gk_mg_jacobi_value(const gk_mg_postsmooth_args *args, const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    gk_poisson_matrix_row row = gk_poisson_matrix_row_at(&args->A, point, site->first_axis);
    return gk_mg_postsmoothed(&row, args->r[point->batch_index], args->z, point, args->omega);
}

GK_INLINE void gk_mg_postsmooth(const gk_mg_postsmooth_args *args, const gk_poisson_site *site) {
    args->next_z[site->point.batch_index] = gk_mg_jacobi_value(args, site);
}

/* ---- Kernel: the V-cycle's last sweep, which also gives conjugate gradients their beta ---- */

typedef struct gk_mg_postsmooth_with_beta_args {
    gk_mg_postsmooth_args sweep;
    const float *p;
} gk_mg_postsmooth_with_beta_args;

GK_INLINE double gk_mg_postsmooth_with_beta(const gk_mg_postsmooth_with_beta_args *args,
                                            const gk_poisson_site *site) {
    float z = gk_mg_jacobi_value(&args->sweep, site);
    float zAp = gk_cg_beta_term(&args->sweep.A, args->p, z, site);
    args->sweep.next_z[site->point.batch_index] = z;
    return zAp;
}

GK_INLINE void gk_mg_postsmooth_with_beta_finish(const gk_mg_postsmooth_with_beta_args *args,
                                                 double zAp, gk_poisson_state *state,
                                                 gk_index system) {
    (void)args, (void)system;
    gk_cg_store_beta(state, zAp);
}

#endif

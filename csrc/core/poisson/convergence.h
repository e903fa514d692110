/* The test of convergence, which the host makes, or a kernel that iterates without the host.
 *
 * A system has converged if its residual meets `atol`; or if u is accurate, and its residual is
 * below a limit. The classic iterations ask only for the second. Multigrid estimates the largest
 * error in u, by its last step or by its preconditioned residual, and holds that to a fifth or less
 * of what the manual promises.
 */
#ifndef GK_CORE_POISSON_CONVERGENCE_H
#define GK_CORE_POISSON_CONVERGENCE_H

#include <float.h>

#include "core/poisson/kernel.h"

/* Rounding leaves a residual of about this times the norm of |A| |u| + |b|. */
#define GK_POISSON_ROUNDING_FLOOR (4 * DBL_EPSILON)

/* In units of rtol: the error against the spread of u, and against its change from a guess. */
#define GK_POISSON_SPREAD_SHARE 20
#define GK_POISSON_CHANGE_SHARE 1e4

/* The same for the residual against the fluxes. In a good conductor they can be wrong though u is
 * right, so a high contrast needs more. */
GK_INLINE double gk_poisson_flux_share(bool has_high_contrast) {
    return has_high_contrast ? 300 : 3000;
}

/* The record of one system. */
typedef struct gk_poisson_convergence {
    double rtol, atol;
    double flux_rtol;
    double tolerance; /* max(rtol * |b|, atol), with b projected, or more for uneven cells. */
    double b_norm;    /* Before b was projected. */
    int64_t iterations;
    bool has_guess, estimates_error;
    bool is_accurate; /* If there are no estimates, the method sets this. */
    bool converged;
} gk_poisson_convergence;

/* What the residual norm must reach. Projecting b leaves rounding errors in proportion to its norm
 * before that, which no u can remove. */
GK_INLINE double gk_poisson_residual_limit(const gk_poisson_convergence *convergence,
                                           const gk_poisson_state *state) {
    double scale = fmax(state->backward_scale, convergence->b_norm);
    double for_fluxes = convergence->flux_rtol * state->accuracy.flux_norm;
    return fmax(fmin(convergence->tolerance, for_fluxes),
                scale < INFINITY ? GK_POISSON_ROUNDING_FLOOR * scale : 0);
}

/* What the estimate of the error must reach. Rounding stops it at a few units in the last place of
 * u, or if the problem is ill-conditioned, somewhat above: then it no longer falls. */
GK_INLINE double gk_poisson_error_limit(const gk_poisson_convergence *convergence,
                                        const gk_poisson_state *state) {
    double spread = state->accuracy.spread, scale = GK_POISSON_SPREAD_SHARE * spread;
    if (convergence->has_guess)
        scale = fmin(scale, GK_POISSON_CHANGE_SHARE * state->accuracy.first_error);
    double rounding = GK_POISSON_ROUNDING_FLOOR * (fabs(state->accuracy.centre) + spread);
    bool has_stalled = state->accuracy.error > 0.8 * state->accuracy.last_error;
    return fmax(convergence->rtol * scale, has_stalled ? 16 * rounding + 1e-10 * spread : rounding);
}

GK_INLINE bool gk_poisson_has_overflowed(double residual_norm) {
    return !(residual_norm < INFINITY);
}

GK_INLINE bool gk_poisson_has_finished(const gk_poisson_convergence *convergence,
                                       double residual_norm, int64_t maxiter) {
    return convergence->converged || gk_poisson_has_overflowed(residual_norm) ||
           convergence->iterations >= maxiter;
}

/* Sets `converged` and `finished`, by what the state holds. */
GK_INLINE void gk_poisson_test_convergence(gk_poisson_convergence *convergence,
                                           gk_poisson_state *state, int64_t maxiter) {
    double residual = state->residual_norm;
    if (convergence->estimates_error)
        convergence->is_accurate =
            state->accuracy.error < INFINITY &&
            state->accuracy.error <= gk_poisson_error_limit(convergence, state);
    convergence->converged = residual <= convergence->atol ||
                             (convergence->is_accurate && !gk_poisson_has_overflowed(residual) &&
                              residual <= gk_poisson_residual_limit(convergence, state));
    state->finished = gk_poisson_has_finished(convergence, residual, maxiter);
}

#endif

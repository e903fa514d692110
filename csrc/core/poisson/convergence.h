/* The test of convergence, which the host makes, or a kernel that iterates without the host. */
#ifndef GK_CORE_POISSON_CONVERGENCE_H
#define GK_CORE_POISSON_CONVERGENCE_H

#include <float.h>

#include "core/poisson/kernel.h"

/* Rounding leaves a residual of about this times the norm of |A| |u| + |b|. */
#define GK_POISSON_ROUNDING_FLOOR (4 * DBL_EPSILON)

/* The record of one system. */
typedef struct gk_poisson_convergence {
    double tolerance; /* max(rtol * |b|, atol), with b projected. */
    double b_norm;    /* Before b was projected. */
    int64_t iterations;
    bool converged;
} gk_poisson_convergence;

/* What the residual norm must reach. Projecting b leaves rounding errors in proportion to its norm
 * before that, which no u can remove. */
GK_INLINE double gk_poisson_residual_limit(const gk_poisson_convergence *convergence,
                                           const gk_poisson_state *state) {
    double scale = fmax(state->backward_scale, convergence->b_norm);
    return fmax(convergence->tolerance, scale < INFINITY ? GK_POISSON_ROUNDING_FLOOR * scale : 0);
}

GK_INLINE bool gk_poisson_has_overflowed(double residual_norm) {
    return !(residual_norm < INFINITY);
}

GK_INLINE bool gk_poisson_has_finished(const gk_poisson_convergence *convergence,
                                       double residual_norm, int64_t maxiter) {
    return convergence->converged || gk_poisson_has_overflowed(residual_norm) ||
           convergence->iterations >= maxiter;
}

/* Sets `converged` and `finished`, by the norms in the state. */
GK_INLINE void gk_poisson_test_convergence(gk_poisson_convergence *convergence,
                                           gk_poisson_state *state, int64_t maxiter) {
    convergence->converged = !gk_poisson_has_overflowed(state->residual_norm) &&
                             state->residual_norm <= gk_poisson_residual_limit(convergence, state);
    state->finished = gk_poisson_has_finished(convergence, state->residual_norm, maxiter);
}

#endif

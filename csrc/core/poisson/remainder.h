/* The remainder of u: what the exact solution adds to the float64 one.
 *
 * A face's flux is its conductance times a difference of u. At a high contrast, rounding u can
 * spoil that inside a good conductor, and more so the larger the offset of u. One step of iterative
 * refinement mends it: the residual is formed from the fluxes themselves, and its correction is
 * kept apart from u, where it would be rounded away. postprocess.h adds it to each difference.
 */
#ifndef GK_CORE_POISSON_REMAINDER_H
#define GK_CORE_POISSON_REMAINDER_H

#include "core/poisson/solver.h"
#include "core/poisson/staging.h"

typedef struct gk_poisson_remainder {
    const gk_array *result; /* For the whole batch. */
    double *values;         /* Its place on the back end. Null until a system needs it. */
} gk_poisson_remainder;

/* For a chunk that starts at system `first`, and whose result is stored and reported. Spoils the
 * chunk's b, states and records. */
gk_status gk_poisson_solve_remainder(gk_poisson_solver *solver, const gk_poisson_iteration *solved,
                                     const gk_poisson_arrays *arrays, int64_t first,
                                     gk_poisson_remainder *remainder, bool *converged);

#endif

/* The inside of a solver, which solver.c makes and solve.c uses. */
#ifndef GK_CORE_POISSON_SOLVER_H
#define GK_CORE_POISSON_SOLVER_H

#include "core/poisson/method.h"

struct gk_poisson_solver {
    gk_poisson_problem problem;
    gk_poisson_null_space null_space;
    gk_poisson_buffer u; /* For a result that is not float64, and so cannot hold u itself. */

    gk_poisson_buffer workspace;
    int64_t capacity; /* The systems that it has room for. These three are in it: */
    gk_poisson_state *states;
    double *partial_sums;
    double *b;

    const gk_poisson_method_ops *method;
    max_align_t method_data[];
};

/* Makes the workspace large enough for a chunk of this many systems, and orders the call after
 * the solver's earlier solves. */
gk_status gk_poisson_allocate_workspace(gk_context *context, gk_poisson_solver *solver,
                                        int64_t systems);

#endif

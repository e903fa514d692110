/* The inside of a solver, which set_up.c makes and solve.c uses. */
#ifndef GK_CORE_POISSON_SOLVER_H
#define GK_CORE_POISSON_SOLVER_H

#include "core/poisson/method.h"

struct gk_poisson_solver {
    gk_poisson_problem problem;
    gk_poisson_null_space null_space;

    gk_poisson_buffer workspace;
    int64_t capacity; /* The systems that it has room for. These three are in it: */
    gk_poisson_state *states;
    double *partial_sums;
    double *b;

    const gk_poisson_method_ops *method;
    void *method_data;
};

/* Puts a method in the place of any that the solver has, and sets it up. */
gk_status gk_poisson_set_up_method(gk_context *context, gk_poisson_solver *solver,
                                   const gk_poisson_method_ops *method);
/* choose_cycle.c: that for whichever kind of multigrid suits the medium. */
gk_status gk_poisson_set_up_multigrid(gk_context *context, gk_poisson_solver *solver);

/* Points `it`, whose context is set, to a workspace for a chunk of this many systems, and orders
 * the call after the solver's earlier solves. */
gk_status gk_poisson_begin_iteration(gk_poisson_solver *solver, int64_t systems,
                                     gk_poisson_iteration *it);

#endif

/* A round: many iterations of conjugate gradients that a device runs and tests without the host. */
#ifndef GK_CORE_POISSON_CG_ROUND_H
#define GK_CORE_POISSON_CG_ROUND_H

#include "core/poisson/cg/kernels.h"
#include "core/poisson/convergence.h"

/* The kernels that follow the preconditioner in one iteration. */
typedef struct gk_cg_updates {
    gk_cg_update_direction_args direction;
    gk_cg_update_solution_args solution;
} gk_cg_updates;

typedef struct gk_cg_round {
    /* For even and odd iterations, since u and p alternate between two vectors each. */
    gk_cg_updates updates[2];
    bool starts; /* If so, the solution's update of an odd iteration comes first, to compute r. */
    int length;  /* It ends sooner if every system has finished. */
    int64_t maxiter;

    /* On the device. */
    gk_poisson_convergence *convergence;
    double *residual_norms; /* As [iteration][system], for the systems that had not finished. */
    int *last_wanted;       /* The last iteration that some system asked for. It starts at 0. */
} gk_cg_round;

#endif

/* What a back end may offer multigrid beyond the pointwise kernels. */
#ifndef GK_CORE_POISSON_MULTIGRID_OPS_H
#define GK_CORE_POISSON_MULTIGRID_OPS_H

#include "backend.h"
#include "core/poisson/cg/round.h"
#include "core/poisson/multigrid/step.h"

typedef struct gk_mg_ops {
    /* A round of conjugate gradients in one launch. The V-cycle's steps are in device memory. */
    gk_status (*run_round)(gk_context *context, const gk_poisson_loop *loop,
                           const gk_mg_step *steps, int step_count, const gk_cg_round *round);
    int64_t max_points, max_steps; /* Of a grid that it takes, and of its cycle. */
} gk_mg_ops;

#endif

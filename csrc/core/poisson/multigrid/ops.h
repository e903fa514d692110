/* What a back end may offer multigrid beyond the pointwise kernels. */
#ifndef GK_CORE_POISSON_MULTIGRID_OPS_H
#define GK_CORE_POISSON_MULTIGRID_OPS_H

#include "backend.h"
#include "core/poisson/multigrid/step.h"

typedef struct gk_mg_ops {
    /* Runs steps of a V-cycle in one launch. They are in device memory, and none has more than
     * `fused_points` points. */
    gk_status (*fused_steps)(gk_context *context, const gk_mg_step *steps, int count,
                             int64_t systems);
    int64_t fused_points;
} gk_mg_ops;

#endif

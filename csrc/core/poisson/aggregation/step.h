/* The K-cycle as data: a list of steps, each one kernel on one level. It visits its small levels so
 * often that a GPU runs their steps inside one kernel. */
#ifndef GK_CORE_POISSON_AGGREGATION_STEP_H
#define GK_CORE_POISSON_AGGREGATION_STEP_H

#include "backend.h"
#include "core/poisson/aggregation/cycle.h"

/* X(kernel, its member of a step), for the steps that are not reductions. */
#define GK_AGG_MAP_STEPS(X)                                                                        \
    X(gk_agg_presmooth, presmooth)                                                                 \
    X(gk_agg_residual, residual)                                                                   \
    X(gk_agg_restrict, restriction)                                                                \
    X(gk_agg_prolong, prolongation)                                                                \
    X(gk_agg_postsmooth, postsmooth)                                                               \
    X(gk_agg_solve_dense, dense)                                                                   \
    X(gk_agg_update, update)
#define GK_AGG_STEPS(X) GK_AGG_MAP_STEPS(X) X(gk_agg_search, search)

#define GK_AGG_STEP_KIND(kernel, member) kernel##_kind,
#define GK_AGG_STEP_MEMBER(kernel, member) kernel##_args member;

typedef enum gk_agg_step_kind { GK_AGG_STEPS(GK_AGG_STEP_KIND) } gk_agg_step_kind;

typedef struct gk_agg_step {
    gk_agg_step_kind kind;
    int32_t nodes;
    union {
        GK_AGG_STEPS(GK_AGG_STEP_MEMBER)
    };
} gk_agg_step;

/* What a back end may offer beyond the pointwise kernels. */
typedef struct gk_agg_ops {
    /* Runs steps that are in device memory, in one launch. The loop's box is the largest's. */
    gk_status (*run_steps)(gk_context *context, const gk_poisson_loop *loop,
                           const gk_agg_step *steps, int count);
    int max_steps;
    int slice_rows; /* See graph.h. */
} gk_agg_ops;

#endif

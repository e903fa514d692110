/* Notay and Vassilevski's K-cycle: a V-cycle in which each coarse level is solved by two iterations
 * of flexible conjugate gradients, with the cycle from that level as their preconditioner. That
 * makes up for the plain interpolation of aggregates, so iterations do not grow with the levels.
 */
#ifndef GK_CORE_POISSON_AGGREGATION_K_CYCLE_H
#define GK_CORE_POISSON_AGGREGATION_K_CYCLE_H

#include "core/poisson/aggregation/hierarchy.h"
#include "core/poisson/aggregation/step.h"

/* All zeros is an empty one. */
typedef struct gk_agg_cycle {
    gk_agg_hierarchy hierarchy;
    gk_agg_vectors vectors[GK_AGG_MAX_LEVELS];
    int64_t step_count;
    gk_agg_step *steps, *device_steps;
} gk_agg_cycle;

/* These three are as in method.h. The hierarchy must have been built. */
void gk_agg_cycle_lay_out(gk_agg_cycle *cycle, gk_poisson_bump *workspace, int64_t systems);
gk_status gk_agg_cycle_bind_workspace(gk_context *context, gk_agg_cycle *cycle);
void gk_agg_cycle_free(gk_agg_cycle *cycle);

/* Both approximate the solution z of A z = r on the finest level, and leave r as it is. */
gk_status gk_agg_precondition(gk_context *context, const gk_agg_cycle *cycle,
                              const gk_poisson_loop *loop);

/* A rough z, with no smoothing, in which every value is a mean of what anchors it. So a good
 * conductor that touches a side takes that side's value. From a plain constant, the error inside it
 * would drive fluxes larger than the true ones by the contrast, and outlast the error in u. */
gk_status gk_agg_cold_start(gk_context *context, const gk_agg_cycle *cycle,
                            const gk_poisson_loop *loop);

#endif

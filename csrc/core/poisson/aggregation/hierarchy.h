/* The levels of aggregation multigrid. Each has about a fifth of the nodes of the one before. */
#ifndef GK_CORE_POISSON_AGGREGATION_HIERARCHY_H
#define GK_CORE_POISSON_AGGREGATION_HIERARCHY_H

#include "core/poisson/aggregation/fine_level.h"
#include "core/poisson/memory.h"

enum { GK_AGG_MAX_LEVELS = 32 };

typedef struct gk_agg_level {
    gk_agg_graph graph;
    int64_t edge_count, edge_room;
    gk_agg_aggregates aggregates; /* Of the level before, which make this one's nodes. */
    gk_poisson_buffer memory;
} gk_agg_level;

/* Level 0 is the finest. The last is solved by its dense inverse, and may have no node at all. */
typedef struct gk_agg_hierarchy {
    const gk_poisson_grid *grid;
    double unit; /* The conductance that the graphs hold as 1. */
    gk_agg_points points;
    int count;
    gk_agg_level levels[GK_AGG_MAX_LEVELS];
    gk_poisson_buffer inverse;
    /* During set-up, passes write their edges to these in turn. Unlike scratch, the older can be
     * freed first. That happens only after a wait, when no kernel is using it. */
    gk_poisson_buffer pass_edges[2];
} gk_agg_hierarchy;

/* `hierarchy` starts as zeros, but for its grid and unit. Free it even if this fails. */
gk_status gk_agg_hierarchy_build(gk_context *context, gk_agg_hierarchy *hierarchy);
void gk_agg_hierarchy_free(gk_agg_hierarchy *hierarchy);

/* The same loop, over `nodes` nodes. */
static inline gk_poisson_loop gk_agg_over_nodes(gk_poisson_loop loop, int64_t nodes) {
    loop.box = gk_box_of(1, 1, nodes);
    return loop;
}

/* dense_inverse.c: fills `inverse`, on the back end, with two square factors. */
gk_status gk_agg_invert(gk_context *context, const gk_agg_level *level, double *inverse);

#endif

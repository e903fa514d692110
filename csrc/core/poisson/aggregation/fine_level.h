/* Kernels between the grid and the finest graph, which has a node for each free point alone.
 *
 * As in cg/cg.c, the graph's rows are the equations times their volumes, over a `unit`.
 */
#ifndef GK_CORE_POISSON_AGGREGATION_FINE_LEVEL_H
#define GK_CORE_POISSON_AGGREGATION_FINE_LEVEL_H

#include "core/poisson/aggregation/graph.h"
#include "core/poisson/matrix.h"

/* Where each node is on the grid. */
typedef struct gk_agg_points {
    int64_t grid_points;
    int64_t *indices;
    float *inverse_volumes; /* Null if all are 1. They are exact on a plain grid. */
} gk_agg_points;

GK_INLINE float gk_agg_inverse_volume(const float *inverse_volumes, int64_t node) {
    return inverse_volumes ? inverse_volumes[node] : 1;
}

/* ---- Kernel: each point's nodes and edges, whose prefix sums place them in the graph ---- */

typedef struct gk_agg_count_faces_args {
    int64_t *nodes, *edges;
} gk_agg_count_faces_args;

GK_INLINE void gk_agg_count_faces(const gk_agg_count_faces_args *args,
                                  const gk_poisson_site *site) {
    bool is_free = gk_poisson_is_free(site->grid->resistivity[site->point.index]);
    int edges = 0;
    GK_EACH_AXIS (axis, site->first_axis) {
        GK_EACH_END (end) {
            edges += gk_poisson_is_edge(site, axis, end);
        }
    }
    args->nodes[site->point.index] = is_free;
    args->edges[site->point.index] = edges;
}

/* ---- Kernel: the graph. It runs over the grid. ---- */

typedef struct gk_agg_assemble_graph_args {
    const int64_t *nodes_before, *edges_before;
    double unit;
    gk_agg_graph graph;
    gk_agg_points points;
} gk_agg_assemble_graph_args;

GK_INLINE void gk_agg_assemble_graph(const gk_agg_assemble_graph_args *args,
                                     const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    if (!gk_poisson_is_free(site->grid->resistivity[point->index]))
        return;
    int64_t node = args->nodes_before[point->index], at = args->edges_before[point->index];
    GK_EACH_AXIS (axis, site->first_axis) {
        GK_EACH_END (end) {
            if (!gk_poisson_is_edge(site, axis, end))
                continue;
            double conductance = gk_poisson_edge_conductance(site, axis, end);
            gk_agg_edge edge = {
                .node = (int32_t)args->nodes_before[point->index + point->offset[axis][end]],
                .conductance = (float)(conductance / args->unit)};
            args->graph.edges[at++] = edge;
        }
    }
    if (node == 0)
        args->graph.starts[0] = 0;
    args->graph.ends[node] = at;
    args->graph.row_sum[node] = gk_poisson_row_sum(site) / args->unit;
    args->points.indices[node] = point->index;
    if (args->points.inverse_volumes)
        args->points.inverse_volumes[node] = (float)(1 / gk_poisson_site_volume(site));
}

/* ---- Kernels over the nodes: the residual comes in with a norm of 1, and x goes out ---- */

GK_INLINE int64_t gk_agg_grid_index(const gk_agg_points *points, const gk_point *node) {
    return node->system * points->grid_points + points->indices[node->index];
}

/* The change in u that x stands for. */
GK_INLINE double gk_agg_to_grid(const gk_poisson_state *state, double unit, double x) {
    return x / unit / state->inverse_residual;
}

typedef struct gk_agg_gather_args {
    gk_agg_points points;
    const double *residual;
    double *r;
} gk_agg_gather_args;

GK_INLINE void gk_agg_gather(const gk_agg_gather_args *args, const gk_poisson_site *site) {
    const gk_point *node = &site->point;
    double volume = site->is_general
                        ? gk_poisson_volume_at(site->grid, args->points.indices[node->index])
                        : 1 / gk_agg_inverse_volume(args->points.inverse_volumes, node->index);
    args->r[node->batch_index] = args->residual[gk_agg_grid_index(&args->points, node)] *
                                 site->state->inverse_residual * volume;
}

typedef struct gk_agg_scatter_args {
    gk_agg_points points;
    double unit;
    bool is_cold_start; /* Then only the systems that start cold change. */
    const double *x;
    double *u;
} gk_agg_scatter_args;

/* u += x, in the systems that have not finished. */
GK_INLINE void gk_agg_scatter(const gk_agg_scatter_args *args, const gk_poisson_site *site) {
    const gk_point *node = &site->point;
    if (!site->state->finished && (site->state->starts_cold || !args->is_cold_start))
        args->u[gk_agg_grid_index(&args->points, node)] +=
            gk_agg_to_grid(site->state, args->unit, args->x[node->batch_index]);
}

#endif

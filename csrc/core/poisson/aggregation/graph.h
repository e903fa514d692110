/* A level of aggregation multigrid: a graph whose edges have conductances, with
 *
 *     (A x)[i] = row_sum[i] x[i] + sum over the edges of i of conductance * (x[i] - x[neighbour]).
 *
 * Summing the rows and columns of an aggregate keeps this form, and subtracts nothing, so a weak
 * edge is never lost beside a strong one. Conductances are float32, but vectors are float64: at a
 * contrast of 1e12, float32 could not hold the differences inside a good conductor.
 *
 * Kernels over a graph are those of kernel.h, on a box of one row with a point for each node.
 */
#ifndef GK_CORE_POISSON_AGGREGATION_GRAPH_H
#define GK_CORE_POISSON_AGGREGATION_GRAPH_H

#include "core/poisson/kernel.h"

typedef struct __attribute__((aligned(8))) gk_agg_edge {
    int32_t node;
    float conductance;
} gk_agg_edge;

/* Compressed sparse rows, perhaps with gaps between them. On a GPU's coarse levels, each slice of
 * 32 rows is interleaved, as in the sliced ELLPACK format, so that a warp's loads are contiguous.
 */
typedef struct gk_agg_graph {
    int64_t nodes;
    int64_t *starts, *ends; /* Of each node's edges. */
    int64_t stride;         /* From one of them to the next: the rows in a slice. */
    gk_agg_edge *edges;
    double *row_sum;
    double *inverse_diagonal; /* 0 for a node that is a whole floating component. */
} gk_agg_graph;

/* The parent of a node that is in no aggregate, since the smoother alone deals with it. */
enum { GK_AGG_EXCLUDED = -1 };

/* Which nodes of one graph make up each node of the next. */
typedef struct gk_agg_aggregates {
    int32_t *parents;
    int64_t *child_starts;
    int32_t *children; /* In rising order for each parent. */
} gk_agg_aggregates;

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare their arguments. */
#define GK_AGG_EACH_EDGE(edge, graph, node)                                                        \
    for (const gk_agg_edge *edge = (graph)->edges + (graph)->starts[node],                         \
                           *edge##_end = (graph)->edges + (graph)->ends[node];                     \
         edge < edge##_end; edge += (graph)->stride)

/* A GPU must have several loads in flight at once, so in the cycle it takes indices in batches. The
 * last batch runs past `end`. */
#ifndef GK_AGG_BATCH
#define GK_AGG_BATCH GK_HOST_OR_GPU(1, 6)
#endif
#define GK_AGG_IN_BATCHES(i, start, end, stride)                                                   \
    for (int64_t batch = (start); batch < (end); batch += GK_AGG_BATCH * (stride))                 \
    GK_UNROLL for (int64_t i = batch, taken = 0; taken < GK_AGG_BATCH; taken++, i += (stride))
/* NOLINTEND(bugprone-macro-parentheses) */

/* nvcc overlaps those loads only if it knows that they are from global memory. */
#define GK_AGG_ASSUME_GLOBAL(pointer) GK_HOST_OR_GPU((void)0, __builtin_assume(__isGlobal(pointer)))

/* Past the end, it is an edge from the node to itself that conducts nothing. */
GK_INLINE gk_agg_edge gk_agg_edge_at(const gk_agg_graph *graph, int64_t i, int64_t end,
                                     int64_t node) {
    GK_AGG_ASSUME_GLOBAL(graph->edges);
    gk_agg_edge none = {(int32_t)node, 0};
    return i < end ? graph->edges[i] : none;
}

/* One system's part of a vector of the batch. */
GK_INLINE const double *gk_agg_vector_of(const double *x, const gk_point *point) {
    GK_AGG_ASSUME_GLOBAL(x);
    return x + (point->batch_index - point->index);
}

GK_INLINE double gk_agg_row_times(const gk_agg_graph *graph, const double *x,
                                  const gk_point *point) {
    x = gk_agg_vector_of(x, point);
    double own = x[point->index], Ax = graph->row_sum[point->index] * own;
    int64_t end = graph->ends[point->index];
    GK_AGG_IN_BATCHES (i, graph->starts[point->index], end, graph->stride) {
        gk_agg_edge edge = gk_agg_edge_at(graph, i, end, point->index);
        Ax = GK_MULTIPLY_ADD((double)edge.conductance, own - x[edge.node], Ax);
    }
    return Ax;
}

/* ---- Kernel: 1 / diagonal ---- */

typedef struct gk_agg_invert_diagonal_args {
    gk_agg_graph graph;
} gk_agg_invert_diagonal_args;

GK_INLINE void gk_agg_invert_diagonal(const gk_agg_invert_diagonal_args *args,
                                      const gk_poisson_site *site) {
    int64_t node = site->point.index;
    double diagonal = args->graph.row_sum[node];
    GK_AGG_EACH_EDGE (edge, &args->graph, node) {
        diagonal += edge->conductance;
    }
    args->graph.inverse_diagonal[node] = diagonal > 0 ? 1 / diagonal : 0;
}

#endif

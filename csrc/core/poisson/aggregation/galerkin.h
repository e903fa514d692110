/* The kernels that make a coarse graph, transpose(P) A P, where P copies each aggregate's value to
 * its nodes. Edges between two aggregates add up, and those to an excluded node join the row sum.
 */
#ifndef GK_CORE_POISSON_AGGREGATION_GALERKIN_H
#define GK_CORE_POISSON_AGGREGATION_GALERKIN_H

#include "core/poisson/aggregation/graph.h"
#include "core/union_find.h"

/* ---- Kernels that list the children, by a counting sort. The last runs over the parents. ---- */

typedef struct {
    gk_agg_aggregates aggregates; /* `child_starts` begins as zeros, for the counts. */
    int32_t *ranks;               /* Of each child among its parent's, as the threads came. */
} gk_agg_count_children_args, gk_agg_list_children_args;

GK_INLINE void gk_agg_count_children(const gk_agg_count_children_args *args,
                                     const gk_poisson_site *site) {
    int32_t parent = args->aggregates.parents[site->point.index];
    if (parent >= 0)
        args->ranks[site->point.index] =
            (int32_t)gk_atomic_add(&args->aggregates.child_starts[parent], 1);
}

GK_INLINE void gk_agg_list_children(const gk_agg_list_children_args *args,
                                    const gk_poisson_site *site) {
    int64_t node = site->point.index, parent = args->aggregates.parents[node];
    if (parent >= 0)
        args->aggregates.children[args->aggregates.child_starts[parent] + args->ranks[node]] =
            (int32_t)node;
}

typedef struct gk_agg_sort_children_args {
    gk_agg_graph fine;
    gk_agg_aggregates aggregates;
    int64_t *edge_counts; /* Of each parent's children together. */
} gk_agg_sort_children_args;

GK_INLINE void gk_agg_sort_children(const gk_agg_sort_children_args *args,
                                    const gk_poisson_site *site) {
    const int64_t *bounds = args->aggregates.child_starts + site->point.index;
    int32_t *children = args->aggregates.children;
    int64_t edges = 0;
    for (int64_t i = bounds[0]; i < bounds[1]; i++) {
        int32_t child = children[i];
        edges += args->fine.ends[child] - args->fine.starts[child];
        int64_t at = i;
        for (; at > bounds[0] && children[at - 1] > child; at--)
            children[at] = children[at - 1];
        children[at] = child;
    }
    args->edge_counts[site->point.index] = edges / args->fine.stride;
}

/* ---- Kernel: each coarse row, in room for all the edges of its children ---- */

typedef struct gk_agg_merge_rows_args {
    gk_agg_graph fine;
    gk_agg_aggregates aggregates;
    gk_agg_graph coarse;
    int64_t *edge_counts;
} gk_agg_merge_rows_args;

GK_INLINE void gk_agg_insert_edge(gk_agg_edge *row, int64_t count, gk_agg_edge edge) {
    for (; count > 0 && row[count - 1].node > edge.node; count--)
        row[count] = row[count - 1];
    row[count] = edge;
}

/* The two ends of an edge add its parts in different orders. In float64 that is exact unless they
 * differ by about 1e8, and even then both sums almost always round to the same float32. */
GK_INLINE int64_t gk_agg_merge_equal_edges(const gk_agg_edge *row, int64_t count,
                                           gk_agg_edge *result) {
    int64_t merged = 0;
    for (int64_t i = 0; i < count;) {
        int32_t node = row[i].node;
        double conductance = 0;
        for (; i < count && row[i].node == node; i++)
            conductance += row[i].conductance;
        gk_agg_edge edge = {node, (float)conductance};
        result[merged++] = edge;
    }
    return merged;
}

/* Up to this many edges are sorted in a local array, where a warp's accesses are contiguous. */
enum { GK_AGG_LOCAL_EDGES = 48 };

/* The coarse diagonal is the children's sum, as matching.h needs. */
GK_INLINE void gk_agg_merge_rows(const gk_agg_merge_rows_args *args, const gk_poisson_site *site) {
    const gk_agg_graph *fine = &args->fine, *coarse = &args->coarse;
    int64_t node = site->point.index, count = 0;
    const int64_t *bounds = args->aggregates.child_starts + node;
    gk_agg_edge local[GK_AGG_LOCAL_EDGES], *result = coarse->edges + coarse->starts[node];
    gk_agg_edge *row =
        coarse->starts[node + 1] - coarse->starts[node] <= GK_AGG_LOCAL_EDGES ? local : result;
    double row_sum = 0, diagonal = 0;
    for (int64_t i = bounds[0]; i < bounds[1]; i++) {
        int32_t child = args->aggregates.children[i];
        row_sum += fine->row_sum[child];
        diagonal += 1 / fine->inverse_diagonal[child];
        GK_AGG_EACH_EDGE (edge, fine, child) {
            gk_agg_edge to_parent = {args->aggregates.parents[edge->node], edge->conductance};
            if (to_parent.node == GK_AGG_EXCLUDED)
                row_sum += edge->conductance;
            else if (to_parent.node != node)
                gk_agg_insert_edge(row, count++, to_parent);
        }
    }
    count = gk_agg_merge_equal_edges(row, count, result);
    args->edge_counts[node] = count;
    coarse->ends[node] = coarse->starts[node] + count;
    coarse->row_sum[node] = row_sum;
    coarse->inverse_diagonal[node] = 1 / diagonal;
}

/* ---- Kernels that copy those rows into slices. The first runs over the slices. ---- */

typedef struct {
    gk_agg_graph source, target;
    int64_t *slices; /* The room that each needs, and then the prefix sum of that. */
} gk_agg_size_slices_args, gk_agg_fill_slices_args;

GK_INLINE void gk_agg_size_slices(const gk_agg_size_slices_args *args,
                                  const gk_poisson_site *site) {
    const gk_agg_graph *source = &args->source;
    int64_t rows = args->target.stride, first = site->point.index * rows, longest = 0;
    for (int64_t node = first; node < gk_min(first + rows, source->nodes); node++)
        longest = gk_max(longest, source->ends[node] - source->starts[node]);
    args->slices[site->point.index] = rows * longest;
}

GK_INLINE void gk_agg_fill_slices(const gk_agg_fill_slices_args *args,
                                  const gk_poisson_site *site) {
    const gk_agg_graph *target = &args->target;
    int64_t node = site->point.index;
    int64_t at = target->starts[node] = args->slices[node / target->stride] + node % target->stride;
    GK_AGG_EACH_EDGE (edge, &args->source, node) {
        target->edges[at] = *edge;
        at += target->stride;
    }
    target->ends[node] = at;
    target->row_sum[node] = args->source.row_sum[node];
}

#endif

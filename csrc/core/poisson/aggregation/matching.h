/* Pairwise aggregation by handshake matching, with the quality measure of Napov and Notay.
 *
 * In a round, each free node proposes to its best neighbour, and two that propose to each other
 * become a pair. A node that is left over then joins a pair next to it. Nothing depends on the
 * order in which nodes are taken.
 *
 * The strength of a pair, with diagonals d, row sums g and a conductance w between them, is
 *
 *     (w + 1 / (1 / g_i + 1 / g_j)) (1 / d_i + 1 / d_j).
 *
 * Its reciprocal bounds the condition number of the two-level method. It is small for two good
 * conductors that a poor one joins, so those stay apart. When pairs are paired again, d is the sum
 * of their nodes' own diagonals, since those are what the smoother uses.
 */
#ifndef GK_CORE_POISSON_AGGREGATION_MATCHING_H
#define GK_CORE_POISSON_AGGREGATION_MATCHING_H

#include "core/poisson/aggregation/graph.h"
#include "core/poisson/medium.h"

enum { GK_AGG_UNMATCHED = GK_AGG_EXCLUDED - 1 };

/* The smoother alone deals with a node whose row sum is this share of its diagonal. */
#define GK_AGG_DOMINANT_SHARE (1 / 3.0)

typedef struct gk_agg_matching {
    gk_agg_graph graph;
    bool may_exclude;
    double min_strength;
    int32_t *mates;     /* Or one of the two constants. */
    int32_t *proposals; /* Afterwards the roots: the first node of the pair that each is with. */
    int64_t *numbers;   /* 1 at a root, and then the prefix sum of that. */
    int32_t *parents;
} gk_agg_exclude_args, gk_agg_propose_args, gk_agg_accept_args, gk_agg_find_roots_args,
    gk_agg_number_parents_args, gk_agg_matching;

/* ---- Kernels, in the order in which they run ---- */

GK_INLINE void gk_agg_exclude(const gk_agg_matching *args, const gk_poisson_site *site) {
    int64_t node = site->point.index;
    double inverse_diagonal = args->graph.inverse_diagonal[node];
    bool is_dominant = inverse_diagonal == 0 ||
                       args->graph.row_sum[node] * inverse_diagonal >= GK_AGG_DOMINANT_SHARE;
    int32_t excluded = GK_AGG_EXCLUDED, unmatched = GK_AGG_UNMATCHED; /* C++ will not mix enums. */
    args->mates[node] = args->may_exclude && is_dominant ? excluded : unmatched;
}

/* Where strengths are equal or vary smoothly, proposals would form long chains with few handshakes.
 * So each edge has a small random bonus, which is the same from both its ends. */
GK_INLINE double gk_agg_tie_break(int64_t a, int64_t b) {
    return 1 + 0x1p-36 * gk_poisson_hash((uint32_t)gk_min(a, b), (uint32_t)gk_max(a, b));
}

GK_INLINE void gk_agg_propose(const gk_agg_matching *args, const gk_poisson_site *site) {
    const gk_agg_graph *graph = &args->graph;
    int64_t node = site->point.index;
    if (args->mates[node] != GK_AGG_UNMATCHED)
        return;
    double row_sum = graph->row_sum[node], best = args->min_strength;
    int32_t chosen = GK_AGG_UNMATCHED;
    GK_AGG_EACH_EDGE (edge, graph, node) {
        if (args->mates[edge->node] != GK_AGG_UNMATCHED)
            continue;
        double conductance = edge->conductance;
        if (row_sum > 0)
            conductance += 1 / (1 / row_sum + 1 / graph->row_sum[edge->node]);
        double strength = conductance * gk_agg_tie_break(node, edge->node) *
                          (graph->inverse_diagonal[node] + graph->inverse_diagonal[edge->node]);
        chosen = strength > best ? edge->node : chosen;
        best = strength > best ? strength : best;
    }
    args->proposals[node] = chosen;
}

GK_INLINE void gk_agg_accept(const gk_agg_matching *args, const gk_poisson_site *site) {
    int64_t node = site->point.index;
    if (args->mates[node] != GK_AGG_UNMATCHED)
        return;
    int32_t chosen = args->proposals[node];
    if (chosen >= 0 && args->proposals[chosen] == node)
        args->mates[node] = chosen;
}

/* A node joins a pair only by an edge that is strong for its own diagonal. By the strength above,
 * two good conductors could both join one pair of poor ones. */
GK_INLINE void gk_agg_find_roots(const gk_agg_matching *args, const gk_poisson_site *site) {
    int64_t node = site->point.index, mate = args->mates[node];
    int64_t root = mate == GK_AGG_UNMATCHED ? node : gk_min(node, mate);
    if (mate == GK_AGG_UNMATCHED) {
        double best = args->min_strength;
        GK_AGG_EACH_EDGE (edge, &args->graph, node) {
            double strength = edge->conductance * args->graph.inverse_diagonal[node];
            if (strength > best && args->mates[edge->node] >= 0) {
                best = strength;
                root = gk_min(edge->node, args->mates[edge->node]);
            }
        }
    }
    args->proposals[node] = (int32_t)root;
    args->numbers[node] = root == node;
}

GK_INLINE void gk_agg_number_parents(const gk_agg_matching *args, const gk_poisson_site *site) {
    int32_t root = args->proposals[site->point.index];
    args->parents[site->point.index] = root < 0 ? root : (int32_t)args->numbers[root];
}

/* ---- Kernel: parents = the parents of the parents ---- */

typedef struct gk_agg_compose_parents_args {
    const int32_t *next_parents;
    int32_t *parents;
} gk_agg_compose_parents_args;

GK_INLINE void gk_agg_compose_parents(const gk_agg_compose_parents_args *args,
                                      const gk_poisson_site *site) {
    int32_t *parent = &args->parents[site->point.index];
    *parent = *parent < 0 ? *parent : args->next_parents[*parent];
}

#endif

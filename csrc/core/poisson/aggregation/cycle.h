/* The kernels of the K-cycle: k_cycle.c has their order. The smoother is that of
 * multigrid/smoother.h, on a graph. */
#ifndef GK_CORE_POISSON_AGGREGATION_CYCLE_H
#define GK_CORE_POISSON_AGGREGATION_CYCLE_H

#include "core/poisson/accuracy.h"
#include "core/poisson/aggregation/fine_level.h"

/* The reciprocals of the roots of the degree-2 Chebyshev polynomial on [0.4, 2]. */
#define GK_AGG_FIRST_OMEGA 0.5663
#define GK_AGG_SECOND_OMEGA 1.5766

/* ---- Kernel: two sweeps from z = 0 ---- */

typedef struct gk_agg_presmooth_args {
    gk_agg_graph graph;
    const double *r;
    double *z;
} gk_agg_presmooth_args;

GK_INLINE void gk_agg_presmooth(const gk_agg_presmooth_args *args, const gk_poisson_site *site) {
    const gk_agg_graph *graph = &args->graph;
    const double *r = gk_agg_vector_of(args->r, &site->point);
    int64_t node = site->point.index;
    double inflow = 0, product = GK_AGG_FIRST_OMEGA * GK_AGG_SECOND_OMEGA;
    GK_AGG_ASSUME_GLOBAL(graph->inverse_diagonal);
    int64_t end = graph->ends[node];
    GK_AGG_IN_BATCHES (i, graph->starts[node], end, graph->stride) {
        gk_agg_edge edge = gk_agg_edge_at(graph, i, end, node);
        inflow = GK_MULTIPLY_ADD((double)edge.conductance,
                                 r[edge.node] * graph->inverse_diagonal[edge.node], inflow);
    }
    args->z[site->point.batch_index] =
        graph->inverse_diagonal[node] *
        ((GK_AGG_FIRST_OMEGA + GK_AGG_SECOND_OMEGA - product) * r[node] + product * inflow);
}

/* ---- Kernels: the residual r - A z, and one sweep ---- */

typedef struct {
    gk_agg_graph graph;
    const double *r, *z;
    double *result;
    double omega; /* Of a sweep. */
} gk_agg_residual_args, gk_agg_postsmooth_args;

GK_INLINE double gk_agg_row_residual(const gk_agg_residual_args *args, const gk_point *point) {
    return args->r[point->batch_index] - gk_agg_row_times(&args->graph, args->z, point);
}

GK_INLINE void gk_agg_residual(const gk_agg_residual_args *args, const gk_poisson_site *site) {
    args->result[site->point.batch_index] = gk_agg_row_residual(args, &site->point);
}

GK_INLINE void gk_agg_postsmooth(const gk_agg_postsmooth_args *args, const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    double damping = args->omega * args->graph.inverse_diagonal[point->index];
    args->result[point->batch_index] =
        args->z[point->batch_index] + damping * gk_agg_row_residual(args, point);
}

/* ---- Kernels between two levels. Each runs over the nodes that it writes. ---- */

typedef struct {
    gk_agg_aggregates aggregates;
    int64_t source_nodes;
    const double *source;
    double *target;
} gk_agg_restrict_args, gk_agg_prolong_args;

/* target = transpose(P) source */
GK_INLINE void gk_agg_restrict(const gk_agg_restrict_args *args, const gk_poisson_site *site) {
    const double *fine = args->source + site->point.system * args->source_nodes;
    const int64_t *bounds = args->aggregates.child_starts + site->point.index;
    double sum = 0;
    GK_AGG_ASSUME_GLOBAL(fine), GK_AGG_ASSUME_GLOBAL(args->aggregates.children);
    int64_t end = bounds[1];
    GK_AGG_IN_BATCHES (i, bounds[0], end, (int64_t)1) {
        double value = fine[args->aggregates.children[gk_min(i, end - 1)]];
        sum += i < end ? value : 0;
    }
    args->target[site->point.batch_index] = sum;
}

/* target += P source */
GK_INLINE void gk_agg_prolong(const gk_agg_prolong_args *args, const gk_poisson_site *site) {
    int32_t parent = args->aggregates.parents[site->point.index];
    if (parent >= 0)
        args->target[site->point.batch_index] +=
            args->source[site->point.system * args->source_nodes + parent];
}

/* ---- Kernel: z = transpose(factor) r, for a factor of the coarsest level's inverse ---- */

typedef struct gk_agg_solve_dense_args {
    int64_t nodes;
    const double *factor, *r;
    double *z;
} gk_agg_solve_dense_args;

/* A GPU reads columns faster than rows. */
GK_INLINE void gk_agg_solve_dense(const gk_agg_solve_dense_args *args,
                                  const gk_poisson_site *site) {
    const double *r = gk_agg_vector_of(args->r, &site->point);
    const double *column = args->factor + site->point.index;
    GK_AGG_ASSUME_GLOBAL(column);
    double sum = 0;
    GK_AGG_IN_BATCHES (i, 0, args->nodes, (int64_t)1) {
        int64_t at = gk_min(i, args->nodes - 1);
        double term = column[at * args->nodes] * r[at];
        sum += i < args->nodes ? term : 0;
    }
    args->z[site->point.batch_index] = sum;
}

/* ---- An iteration of flexible conjugate gradients, after z = M r, in two kernels:
 *
 *     beta = -z.Ap / pAp     p = z + beta p     Ap = Az + beta Ap     pAp = z.Az - beta**2 pAp
 *     alpha = z.r / pAp      x = x + alpha p    r = r - alpha Ap
 */

typedef struct gk_agg_scalars {
    double alpha, beta, pAp;
} gk_agg_scalars;

typedef struct gk_agg_vectors {
    double *r, *z, *Az, *p, *Ap, *x;
    gk_agg_scalars *scalars; /* [system] */
} gk_agg_vectors;

typedef struct gk_agg_dot_products {
    double zAz, zAp, zr;
} gk_agg_dot_products;

typedef struct gk_agg_search_args {
    gk_agg_graph graph;
    gk_agg_vectors vectors;
    bool is_first; /* Then p, Ap and x are not read, and stand for 0. */
} gk_agg_search_args;

/* z.Az is summed as squares, so it cannot come out negative. */
GK_INLINE gk_agg_dot_products gk_agg_search(const gk_agg_search_args *args,
                                            const gk_poisson_site *site) {
    const gk_agg_vectors *v = &args->vectors;
    const double *z = gk_agg_vector_of(v->z, &site->point);
    int64_t node = site->point.index, i = site->point.batch_index;
    double own = z[node], Az = args->graph.row_sum[node] * own, zAz = Az * own;
    int64_t end = args->graph.ends[node];
    GK_AGG_IN_BATCHES (at, args->graph.starts[node], end, args->graph.stride) {
        gk_agg_edge edge = gk_agg_edge_at(&args->graph, at, end, node);
        double drop = own - z[edge.node], flux = edge.conductance * drop;
        Az += flux;
        zAz = GK_MULTIPLY_ADD(flux, drop / 2, zAz);
    }
    gk_agg_dot_products terms = {zAz, args->is_first ? 0 : own * v->Ap[i], own * v->r[i]};
    v->Az[i] = Az;
    return terms;
}

/* If z adds nothing to p but rounding, there is no step to take. */
GK_INLINE void gk_agg_search_finish(const gk_agg_search_args *args, gk_agg_dot_products sums,
                                    gk_poisson_state *state, int64_t system) {
    (void)state;
    gk_agg_scalars *scalars = &args->vectors.scalars[system];
    scalars->beta = !args->is_first && scalars->pAp > 0 ? -sums.zAp / scalars->pAp : 0;
    double pAp = sums.zAz + scalars->beta * sums.zAp;
    scalars->pAp = pAp > 0x1p-40 * sums.zAz ? pAp : 0;
    scalars->alpha = scalars->pAp > 0 ? sums.zr / pAp : 0;
}

typedef struct gk_agg_update_args {
    gk_agg_vectors vectors;
    bool is_first;
} gk_agg_update_args;

/* Returns alpha p. */
GK_INLINE double gk_agg_take_step(const gk_agg_update_args *args, const gk_point *point) {
    const gk_agg_vectors *v = &args->vectors;
    gk_agg_scalars scalars = v->scalars[point->system];
    int64_t i = point->batch_index;
    double p = v->z[i], Ap = v->Az[i], r = v->r[i], x = 0;
    if (!args->is_first) {
        p += scalars.beta * v->p[i];
        Ap += scalars.beta * v->Ap[i];
        x = v->x[i];
    }
    v->p[i] = p;
    v->Ap[i] = Ap;
    v->x[i] = x + scalars.alpha * p;
    v->r[i] = r - scalars.alpha * Ap;
    return scalars.alpha * p;
}

GK_INLINE void gk_agg_update(const gk_agg_update_args *args, const gk_poisson_site *site) {
    gk_agg_take_step(args, &site->point);
}

/* ---- Kernels that only the finest level has. They store what they find in the grid's units. */

typedef struct gk_agg_update_sums {
    double r_square, largest_step;
} gk_agg_update_sums;

typedef struct gk_agg_update_with_norms_args {
    gk_agg_update_args update;
    const float *inverse_volumes;
    double unit;
} gk_agg_update_with_norms_args;

GK_INLINE gk_agg_update_sums gk_agg_update_with_norms(const gk_agg_update_with_norms_args *args,
                                                      const gk_poisson_site *site) {
    gk_agg_update_sums terms = {0, 0};
    if (site->state->finished || site->state->refinement.is_done) {
        args->update.vectors.Ap[site->point.batch_index] = 0; /* The next search still reads it. */
        return terms;
    }
    terms.largest_step = fabs(gk_agg_take_step(&args->update, &site->point));
    double r = args->update.vectors.r[site->point.batch_index] *
               gk_agg_inverse_volume(args->inverse_volumes, site->point.index);
    terms.r_square = r * r;
    return terms;
}

GK_INLINE void gk_agg_update_with_norms_finish(const gk_agg_update_with_norms_args *args,
                                               gk_agg_update_sums sums, gk_poisson_state *state,
                                               int64_t system) {
    (void)system;
    state->residual_norm = sqrt(sums.r_square) / state->inverse_residual;
    state->refinement.step = gk_agg_to_grid(state, args->unit, sums.largest_step);
}

/* The largest entry of z = M r estimates the largest error. */
typedef struct gk_agg_estimate_error_args {
    const double *z;
    double unit;
} gk_agg_estimate_error_args;

GK_INLINE double gk_agg_estimate_error(const gk_agg_estimate_error_args *args,
                                       const gk_poisson_site *site) {
    double z = args->z[site->point.batch_index];
    return isnan(z) ? INFINITY : fabs(z);
}

GK_INLINE void gk_agg_estimate_error_finish(const gk_agg_estimate_error_args *args, double largest,
                                            gk_poisson_state *state, int64_t system) {
    (void)system;
    state->refinement.is_done = false;
    gk_poisson_note_error(state, gk_agg_to_grid(state, args->unit, largest));
}

/* ---- Kernel: z = r / row_sum at an excluded node, and otherwise 0, for the cold start ---- */

typedef struct gk_agg_settle_excluded_args {
    const int32_t *parents;
    const double *row_sum, *r;
    double *z;
} gk_agg_settle_excluded_args;

GK_INLINE void gk_agg_settle_excluded(const gk_agg_settle_excluded_args *args,
                                      const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    double row_sum = args->row_sum[point->index];
    bool is_settled = args->parents[point->index] == GK_AGG_EXCLUDED && row_sum > 0;
    args->z[point->batch_index] = is_settled ? args->r[point->batch_index] / row_sum : 0;
}

#endif

/* The cycle is the same in every iteration, so it is recorded as a list of steps, once for each
 * workspace, and then replayed. */
#include "core/poisson/aggregation/k_cycle.h"

#include <stdlib.h>

#include "core/context.h"
#include "core/poisson/ops.h"
#include "core/tunable.h"

/* Steps over more nodes are each a launch, which hides the latency of memory better. */
GK_TUNABLE(poisson_fused_nodes, 1 << 19)

static int64_t nodes_of(const gk_agg_cycle *cycle, int depth) {
    return cycle->hierarchy.levels[depth].graph.nodes;
}

static bool is_dense(const gk_agg_cycle *cycle, int depth) {
    return depth + 1 == cycle->hierarchy.count;
}

/* ---- The arguments of steps ---- */

/* The inverse has two factors, and Az holds what the first gives. */
static gk_agg_solve_dense_args dense_solve(const gk_agg_cycle *cycle, int factor) {
    int depth = cycle->hierarchy.count - 1;
    const gk_agg_vectors *v = &cycle->vectors[depth];
    const double *factors = cycle->hierarchy.inverse.memory;
    int64_t nodes = nodes_of(cycle, depth);
    return (gk_agg_solve_dense_args){.nodes = nodes,
                                     .factor = factors + factor * nodes * nodes,
                                     .r = factor == 0 ? v->r : v->Az,
                                     .z = factor == 0 ? v->Az : v->z};
}

/* Az is free during the cycle, and holds the residual or a sweep's result. */
static gk_agg_residual_args residual_on(const gk_agg_cycle *cycle, int depth) {
    const gk_agg_vectors *v = &cycle->vectors[depth];
    return (gk_agg_residual_args){
        .graph = cycle->hierarchy.levels[depth].graph, .r = v->r, .z = v->z, .result = v->Az};
}

static gk_agg_restrict_args restriction_from(const gk_agg_cycle *cycle, int depth) {
    return (gk_agg_restrict_args){.aggregates = cycle->hierarchy.levels[depth + 1].aggregates,
                                  .source_nodes = nodes_of(cycle, depth),
                                  .source = cycle->vectors[depth].Az,
                                  .target = cycle->vectors[depth + 1].r};
}

static gk_agg_prolong_args prolongation_to(const gk_agg_cycle *cycle, int depth,
                                           const double *correction) {
    return (gk_agg_prolong_args){.aggregates = cycle->hierarchy.levels[depth + 1].aggregates,
                                 .source_nodes = nodes_of(cycle, depth + 1),
                                 .source = correction,
                                 .target = cycle->vectors[depth].z};
}

/* ---- Recording the cycle. With no room for steps, this only counts them. ---- */

static void record(gk_agg_cycle *cycle, int depth, gk_agg_step step) {
    step.nodes = (int32_t)nodes_of(cycle, depth);
    if (cycle->steps)
        cycle->steps[cycle->step_count] = step;
    cycle->step_count++;
}

#define RECORD(depth, kernel, ...)                                                                 \
    record(cycle, depth, (gk_agg_step){.kind = kernel##_kind, __VA_ARGS__})

static void record_cycle(gk_agg_cycle *cycle, int depth);

/* A level that is not much smaller gets only one iteration, so that the work stays in proportion to
 * the finest level's. Each second iteration doubles the visits to all deeper levels, whose cost on
 * a GPU is latency. So below the second, only every other level has one, which costs the finest
 * about one iteration at most. Just above the dense level, it would save none. */
static int coarse_iterations(const gk_agg_cycle *cycle, int depth) {
    bool is_much_smaller = 5 * nodes_of(cycle, depth) <= 2 * nodes_of(cycle, depth - 1);
    bool has_turn = depth <= 2 || (depth % 2 == 0 && !is_dense(cycle, depth + 1));
    return is_much_smaller && has_turn ? 2 : 1;
}

/* Returns where the solution is. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each level. */
static const double *record_coarse_solve(gk_agg_cycle *cycle, int depth) {
    const gk_agg_vectors *v = &cycle->vectors[depth];
    if (is_dense(cycle, depth)) {
        record_cycle(cycle, depth);
        return v->z;
    }
    for (int i = 0; i < coarse_iterations(cycle, depth); i++) {
        record_cycle(cycle, depth);
        RECORD(depth, gk_agg_search, .search = {cycle->hierarchy.levels[depth].graph, *v, i == 0});
        RECORD(depth, gk_agg_update, .update = {*v, i == 0});
    }
    return v->x;
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each level. */
static void record_cycle(gk_agg_cycle *cycle, int depth) {
    if (is_dense(cycle, depth)) {
        for (int factor = 0; factor < 2; factor++)
            RECORD(depth, gk_agg_solve_dense, .dense = dense_solve(cycle, factor));
        return;
    }
    gk_agg_graph graph = cycle->hierarchy.levels[depth].graph;
    const gk_agg_vectors *v = &cycle->vectors[depth];
    RECORD(depth, gk_agg_presmooth, .presmooth = {graph, v->r, v->z});
    if (nodes_of(cycle, depth + 1) > 0) {
        RECORD(depth, gk_agg_residual, .residual = residual_on(cycle, depth));
        RECORD(depth + 1, gk_agg_restrict, .restriction = restriction_from(cycle, depth));
        const double *correction = record_coarse_solve(cycle, depth + 1);
        RECORD(depth, gk_agg_prolong, .prolongation = prolongation_to(cycle, depth, correction));
    }
    RECORD(depth, gk_agg_postsmooth, .postsmooth = {graph, v->r, v->z, v->Az, GK_AGG_FIRST_OMEGA});
    RECORD(depth, gk_agg_postsmooth, .postsmooth = {graph, v->r, v->Az, v->z, GK_AGG_SECOND_OMEGA});
}

static void record_all(gk_agg_cycle *cycle) {
    cycle->step_count = 0;
    record_cycle(cycle, 0);
}

/* ---- The workspace ---- */

void gk_agg_cycle_lay_out(gk_agg_cycle *cycle, gk_poisson_bump *workspace, int64_t systems) {
    for (int depth = 0; depth < cycle->hierarchy.count; depth++) {
        gk_agg_vectors *v = &cycle->vectors[depth];
        double **vectors[] = {&v->r, &v->z, &v->Az, &v->p, &v->Ap, &v->x};
        for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++)
            *vectors[i] = gk_poisson_bump_allocate(workspace, systems * nodes_of(cycle, depth),
                                                   sizeof(double));
        v->scalars = gk_poisson_bump_allocate(workspace, systems, sizeof *v->scalars);
    }
    record_all(cycle);
    cycle->device_steps =
        gk_poisson_bump_allocate(workspace, cycle->step_count, sizeof *cycle->steps);
}

gk_status gk_agg_cycle_bind_workspace(gk_context *context, gk_agg_cycle *cycle) {
    size_t bytes = (size_t)cycle->step_count * sizeof *cycle->steps;
    if (!cycle->steps)
        GK_TRY(gk_malloc(context, bytes, (void **)&cycle->steps));
    record_all(cycle);
    return context->backend->upload(context, cycle->device_steps, cycle->steps, bytes);
}

void gk_agg_cycle_free(gk_agg_cycle *cycle) {
    free(cycle->steps);
    gk_agg_hierarchy_free(&cycle->hierarchy);
}

/* ---- Replaying the cycle ---- */

static gk_status run_step(gk_context *context, const gk_poisson_loop *all,
                          const gk_agg_step *step) {
    gk_poisson_loop loop = gk_agg_over_nodes(*all, step->nodes);
    switch (step->kind) {
#define RUN(kernel, member)                                                                        \
    case kernel##_kind: return context->backend->poisson->kernel(context, &loop, &step->member);
        GK_AGG_STEPS(RUN)
    }
    return GK_OK;
}

/* How many steps from `first` on the back end can run in one launch, and the most nodes in them. */
static int count_fused(const gk_agg_ops *ops, const gk_agg_cycle *cycle, int64_t first,
                       int64_t *nodes) {
    int count = 0, limit = ops ? (int)gk_min(ops->max_steps, cycle->step_count - first) : 0;
    const gk_agg_step *steps = cycle->steps + first;
    for (*nodes = 0; count < limit && steps[count].nodes <= gk_tunable_get(&poisson_fused_nodes);)
        *nodes = gk_max(*nodes, steps[count++].nodes);
    return count;
}

gk_status gk_agg_precondition(gk_context *context, const gk_agg_cycle *cycle,
                              const gk_poisson_loop *loop) {
    const gk_agg_ops *ops = context->backend->poisson->aggregation;
    gk_poisson_loop all = *loop;
    for (int64_t i = 0, nodes; i < cycle->step_count; all.runs_backwards = !all.runs_backwards) {
        int count = count_fused(ops, cycle, i, &nodes);
        gk_poisson_loop largest = gk_agg_over_nodes(*loop, nodes);
        GK_TRY(count > 0 ? ops->run_steps(context, &largest, cycle->device_steps + i, count)
                         : run_step(context, &all, &cycle->steps[i]));
        i += gk_max(count, 1);
    }
    return GK_OK;
}

gk_status gk_agg_cold_start(gk_context *context, const gk_agg_cycle *cycle,
                            const gk_poisson_loop *loop) {
    const gk_poisson_ops *ops = context->backend->poisson;
    int depth = 0;
    for (; !is_dense(cycle, depth); depth++) {
        const gk_agg_level *level = &cycle->hierarchy.levels[depth];
        gk_poisson_loop fine = gk_agg_over_nodes(*loop, level->graph.nodes);
        GK_TRY(GK_POISSON_RUN(context, &fine, gk_agg_settle_excluded,
                              .parents = level[1].aggregates.parents,
                              .row_sum = level->graph.row_sum, .r = cycle->vectors[depth].r,
                              .z = cycle->vectors[depth].z));
        if (nodes_of(cycle, depth + 1) == 0)
            break;
        gk_poisson_loop coarse = gk_agg_over_nodes(*loop, nodes_of(cycle, depth + 1));
        gk_agg_residual_args residual = residual_on(cycle, depth);
        gk_agg_restrict_args restriction = restriction_from(cycle, depth);
        GK_TRY(ops->gk_agg_residual(context, &fine, &residual));
        GK_TRY(ops->gk_agg_restrict(context, &coarse, &restriction));
    }
    if (is_dense(cycle, depth)) {
        gk_poisson_loop coarsest = gk_agg_over_nodes(*loop, nodes_of(cycle, depth));
        for (int factor = 0; factor < 2; factor++) {
            gk_agg_solve_dense_args solve = dense_solve(cycle, factor);
            GK_TRY(ops->gk_agg_solve_dense(context, &coarsest, &solve));
        }
    }
    while (depth-- > 0) {
        gk_poisson_loop fine = gk_agg_over_nodes(*loop, nodes_of(cycle, depth));
        gk_agg_prolong_args prolongation =
            prolongation_to(cycle, depth, cycle->vectors[depth + 1].z);
        GK_TRY(ops->gk_agg_prolong(context, &fine, &prolongation));
    }
    return GK_OK;
}

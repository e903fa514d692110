/* The set-up of aggregation multigrid, on the back end. A level comes from the one before by
 * passes of pairwise aggregation: each matches nodes (matching.h), and merges them (galerkin.h).
 */
#include "core/poisson/aggregation/hierarchy.h"

#include "core/counting/ops.h"
#include "core/poisson/aggregation/step.h"
#include "core/poisson/ops.h"
#include "core/poisson/staging.h"
#include "core/tunable.h"

enum { HANDSHAKE_ROUNDS = 4, MAX_PASSES = 8 };

/* Bounds the condition number of two levels by 8. It halves in each pass after the usual ones. */
#define MIN_STRENGTH (1 / 8.0)
/* Passes go on until a level is this much smaller, since the K-cycle visits it twice as often. */
#define MIN_COARSENING 3

GK_TUNABLE(poisson_dense_nodes, 160)

static gk_poisson_loop over(const gk_agg_hierarchy *hierarchy, int64_t nodes) {
    return gk_agg_over_nodes(gk_poisson_loop_over(hierarchy->grid, 1), nodes);
}

/* `values` has room for one more, which becomes their total. */
static gk_status prefix_sum(gk_context *context, int64_t *values, int64_t count, int64_t *total) {
    GK_TRY(context->backend->counting->exclusive_scan(context, values, count));
    return total ? context->backend->download(context, total, values + count, sizeof *total)
                 : GK_OK;
}

/* ---- Memory ---- */

static gk_agg_level *coarsest(gk_agg_hierarchy *hierarchy) {
    return &hierarchy->levels[hierarchy->count - 1];
}

#define ALLOCATE(pointer, count)                                                                   \
    (pointer) = gk_poisson_bump_allocate(bump, count, sizeof *(pointer))

static void lay_out_level(void *owner, gk_poisson_bump *bump) {
    gk_agg_hierarchy *hierarchy = owner;
    gk_agg_level *level = coarsest(hierarchy);
    int64_t nodes = level->graph.nodes;
    ALLOCATE(level->graph.starts, nodes + 1);
    ALLOCATE(level->graph.edges, level->edge_room);
    ALLOCATE(level->graph.row_sum, nodes);
    ALLOCATE(level->graph.inverse_diagonal, nodes);
    if (hierarchy->count == 1) {
        level->graph.ends = bump->block ? level->graph.starts + 1 : NULL;
        ALLOCATE(hierarchy->points.indices, nodes);
        if (!gk_poisson_has_equal_volumes(hierarchy->grid))
            ALLOCATE(hierarchy->points.inverse_volumes, nodes);
    } else {
        ALLOCATE(level->graph.ends, nodes);
        ALLOCATE(level->aggregates.parents, level[-1].graph.nodes);
        ALLOCATE(level->aggregates.children, level[-1].graph.nodes);
        ALLOCATE(level->aggregates.child_starts, nodes + 1);
    }
}

/* `level` has its sizes, and gets its arrays. */
static gk_status append_level(gk_context *context, gk_agg_hierarchy *hierarchy,
                              gk_agg_level level) {
    hierarchy->levels[hierarchy->count++] = level;
    return gk_poisson_lay_out_in_buffer(context, &coarsest(hierarchy)->memory, lay_out_level,
                                        hierarchy);
}

static void free_pass_edges(gk_agg_hierarchy *hierarchy, const gk_agg_edge *kept) {
    for (int turn = 0; turn < 2; turn++)
        if (hierarchy->pass_edges[turn].memory != kept)
            gk_poisson_buffer_free(&hierarchy->pass_edges[turn]);
}

void gk_agg_hierarchy_free(gk_agg_hierarchy *hierarchy) {
    free_pass_edges(hierarchy, NULL);
    for (int level = 0; level < hierarchy->count; level++)
        gk_poisson_buffer_free(&hierarchy->levels[level].memory);
    gk_poisson_buffer_free(&hierarchy->inverse);
}

/* ---- One pass ---- */

/* Sets `matching.parents`, and counts them. */
static gk_status match(gk_context *context, const gk_agg_hierarchy *hierarchy,
                       gk_agg_matching matching, int64_t *parent_count) {
    const gk_poisson_ops *ops = context->backend->poisson;
    const struct gk_scratch_block *mark = context->scratch;
    int64_t nodes = matching.graph.nodes;
    gk_poisson_loop loop = over(hierarchy, nodes);
    GK_TRY(GK_SCRATCH(context, context->backend, nodes, matching.mates));
    GK_TRY(GK_SCRATCH(context, context->backend, nodes, matching.proposals));
    GK_TRY(GK_SCRATCH(context, context->backend, nodes + 1, matching.numbers));
    GK_TRY(ops->gk_agg_exclude(context, &loop, &matching));
    for (int round = 0; round < HANDSHAKE_ROUNDS; round++) {
        GK_TRY(ops->gk_agg_propose(context, &loop, &matching));
        GK_TRY(ops->gk_agg_accept(context, &loop, &matching));
    }
    GK_TRY(ops->gk_agg_find_roots(context, &loop, &matching));
    GK_TRY(prefix_sum(context, matching.numbers, nodes, parent_count));
    GK_TRY(ops->gk_agg_number_parents(context, &loop, &matching));
    gk_rewind_scratch(context, mark);
    return GK_OK;
}

/* Fills in the aggregates from their parents, and counts the edges of each one's children. */
static gk_status list_children(gk_context *context, const gk_agg_hierarchy *hierarchy,
                               const gk_agg_sort_children_args *args, int64_t parent_count) {
    const gk_poisson_ops *ops = context->backend->poisson;
    const struct gk_scratch_block *mark = context->scratch;
    gk_poisson_loop fine = over(hierarchy, args->fine.nodes),
                    coarse = over(hierarchy, parent_count);
    gk_agg_count_children_args sort = {.aggregates = args->aggregates};
    int64_t *starts = sort.aggregates.child_starts;
    GK_TRY(GK_SCRATCH(context, context->backend, args->fine.nodes, sort.ranks));
    GK_TRY(context->backend->clear(context, starts, (size_t)parent_count * sizeof *starts));
    GK_TRY(ops->gk_agg_count_children(context, &fine, &sort));
    GK_TRY(prefix_sum(context, starts, parent_count, NULL));
    GK_TRY(ops->gk_agg_list_children(context, &fine, &sort));
    gk_rewind_scratch(context, mark);
    return ops->gk_agg_sort_children(context, &coarse, args);
}

/* Makes `args->coarse`, with gaps, and its `edge_counts`. Its `nodes` are set. */
static gk_status merge(gk_context *context, const gk_agg_hierarchy *hierarchy,
                       gk_poisson_buffer *edges, gk_agg_merge_rows_args *args) {
    const gk_backend *backend = context->backend;
    gk_agg_graph *coarse = &args->coarse;
    int64_t nodes = coarse->nodes, room;
    GK_TRY(GK_SCRATCH(context, backend, args->fine.nodes, args->aggregates.children));
    GK_TRY(GK_SCRATCH(context, backend, nodes + 1, args->aggregates.child_starts));
    GK_TRY(GK_SCRATCH(context, backend, nodes + 1, coarse->starts));
    gk_agg_sort_children_args sort = {args->fine, args->aggregates, coarse->starts};
    GK_TRY(list_children(context, hierarchy, &sort, nodes));
    GK_TRY(prefix_sum(context, coarse->starts, nodes, &room));

    GK_TRY(gk_poisson_buffer_reserve(context, edges, (size_t)(room + 1) * sizeof(gk_agg_edge)));
    coarse->edges = edges->memory;
    GK_TRY(GK_SCRATCH(context, backend, nodes, coarse->ends));
    GK_TRY(GK_SCRATCH(context, backend, nodes, coarse->row_sum));
    GK_TRY(GK_SCRATCH(context, backend, nodes, coarse->inverse_diagonal));
    GK_TRY(GK_SCRATCH(context, backend, nodes + 1, args->edge_counts));
    gk_poisson_loop loop = over(hierarchy, nodes);
    return backend->poisson->gk_agg_merge_rows(context, &loop, args);
}

/* ---- One level ---- */

/* What the passes so far have made of the coarsest level. */
typedef struct {
    gk_agg_graph graph;
    int64_t *edge_counts;
    int32_t *parents; /* Of the level's own nodes. */
} coarsening;

/* A third pass saves levels, whose many visits hold up a GPU. But it would cost iterations on the
 * finest level, and on a graph that is mostly chains, where aggregates grow long. */
static int usual_passes(gk_agg_hierarchy *hierarchy) {
    const gk_agg_level *level = coarsest(hierarchy);
    return hierarchy->count > 1 && level->edge_count > 3 * level->graph.nodes ? 3 : 2;
}

static gk_status run_pass(gk_context *context, gk_agg_hierarchy *hierarchy, int pass,
                          coarsening *made) {
    gk_agg_matching matching = {
        .graph = made->graph,
        .may_exclude = pass == 0,
        .min_strength = ldexp(MIN_STRENGTH, -(int)gk_max(pass + 1 - usual_passes(hierarchy), 0))};
    GK_TRY(GK_SCRATCH(context, context->backend, made->graph.nodes, matching.parents));
    gk_agg_merge_rows_args merged = {
        .fine = made->graph, .coarse.stride = 1, .aggregates.parents = matching.parents};
    GK_TRY(match(context, hierarchy, matching, &merged.coarse.nodes));
    if (merged.coarse.nodes > 0)
        GK_TRY(merge(context, hierarchy, &hierarchy->pass_edges[pass % 2], &merged));
    made->graph = merged.coarse;
    made->edge_counts = merged.edge_counts;
    if (pass == 0) {
        made->parents = matching.parents;
        return GK_OK;
    }
    gk_poisson_loop loop = over(hierarchy, coarsest(hierarchy)->graph.nodes);
    return GK_POISSON_RUN(context, &loop, gk_agg_compose_parents, .next_parents = matching.parents,
                          .parents = made->parents);
}

static gk_status keep_graph(gk_context *context, gk_agg_hierarchy *hierarchy,
                            const coarsening *made) {
    const gk_poisson_ops *ops = context->backend->poisson;
    int64_t nodes = made->graph.nodes, rows = ops->aggregation ? ops->aggregation->slice_rows : 1;
    gk_agg_level level = {.graph = {.nodes = nodes, .stride = rows}};
    if (nodes == 0)
        return append_level(context, hierarchy, level);

    gk_agg_fill_slices_args copy = {.source = made->graph, .target = level.graph};
    gk_poisson_loop slices = over(hierarchy, gk_ceil_div(nodes, rows)),
                    loop = over(hierarchy, nodes);
    GK_TRY(GK_SCRATCH(context, context->backend, slices.box.points + 1, copy.slices));
    GK_TRY(ops->gk_agg_size_slices(context, &slices, &copy));
    GK_TRY(prefix_sum(context, copy.slices, slices.box.points, &level.edge_room));
    GK_TRY(prefix_sum(context, made->edge_counts, nodes, &level.edge_count));
    free_pass_edges(hierarchy, made->graph.edges);
    GK_TRY(append_level(context, hierarchy, level));
    copy.target = coarsest(hierarchy)->graph;
    if (nodes <= gk_tunable_get(&poisson_dense_nodes)) /* It is downloaded, gaps and all. */
        GK_TRY(context->backend->clear(context, copy.target.edges,
                                       (size_t)level.edge_room * sizeof(gk_agg_edge)));
    return ops->gk_agg_fill_slices(context, &loop, &copy);
}

static gk_status keep_aggregates(gk_context *context, gk_agg_hierarchy *hierarchy,
                                 const coarsening *made) {
    const gk_agg_level *level = coarsest(hierarchy);
    gk_agg_sort_children_args sort = {level[-1].graph, level->aggregates, made->edge_counts};
    GK_TRY(context->backend->copy(context, level->aggregates.parents, made->parents,
                                  (size_t)sort.fine.nodes * sizeof *made->parents));
    return made->graph.nodes > 0 ? list_children(context, hierarchy, &sort, made->graph.nodes)
                                 : GK_OK;
}

static gk_status add_coarse_level(gk_context *context, gk_agg_hierarchy *hierarchy) {
    coarsening made = {.graph = coarsest(hierarchy)->graph};
    int64_t enough = made.graph.nodes / MIN_COARSENING;
    int usual = usual_passes(hierarchy);
    for (int pass = 0; pass < MAX_PASSES && made.graph.nodes > (pass < usual ? 0 : enough); pass++)
        GK_TRY(run_pass(context, hierarchy, pass, &made));
    GK_TRY(keep_graph(context, hierarchy, &made));
    return keep_aggregates(context, hierarchy, &made);
}

static gk_status add_finest_level(gk_context *context, gk_agg_hierarchy *hierarchy) {
    gk_poisson_loop loop = gk_poisson_loop_over(hierarchy->grid, 1);
    int64_t points = hierarchy->points.grid_points = loop.box.points;
    int64_t *nodes_before, *edges_before, nodes, edges;
    GK_TRY(GK_SCRATCH(context, context->backend, points + 1, nodes_before));
    GK_TRY(GK_SCRATCH(context, context->backend, points + 1, edges_before));
    GK_TRY(GK_POISSON_RUN(context, &loop, gk_agg_count_faces, .nodes = nodes_before,
                          .edges = edges_before));
    GK_TRY(prefix_sum(context, nodes_before, points, &nodes));
    GK_TRY(prefix_sum(context, edges_before, points, &edges));
    if (nodes > INT32_MAX)
        return gk_fail(context, GK_VALUE_ERROR,
                       "a medium this hard can have at most 2**31 - 1 free points, not %lld: "
                       "use a coarser grid",
                       (long long)nodes);
    GK_TRY(append_level(context, hierarchy,
                        (gk_agg_level){.graph = {.nodes = nodes, .stride = 1},
                                       .edge_count = edges,
                                       .edge_room = edges}));
    return GK_POISSON_RUN(context, &loop, gk_agg_assemble_graph, .nodes_before = nodes_before,
                          .edges_before = edges_before, .unit = hierarchy->unit,
                          .graph = coarsest(hierarchy)->graph, .points = hierarchy->points);
}

gk_status gk_agg_hierarchy_build(gk_context *context, gk_agg_hierarchy *hierarchy) {
    const struct gk_scratch_block *mark = context->scratch;
    GK_TRY(add_finest_level(context, hierarchy));
    while (coarsest(hierarchy)->graph.nodes > gk_tunable_get(&poisson_dense_nodes)) {
        gk_rewind_scratch(context, mark);
        if (hierarchy->count == GK_AGG_MAX_LEVELS)
            return gk_fail(context, GK_BACKEND_ERROR, "internal error: aggregation has stalled");
        gk_agg_graph graph = coarsest(hierarchy)->graph;
        gk_poisson_loop loop = over(hierarchy, graph.nodes);
        GK_TRY(GK_POISSON_RUN(context, &loop, gk_agg_invert_diagonal, .graph = graph));
        GK_TRY(add_coarse_level(context, hierarchy));
        GK_TRY(gk_poll(context));
    }
    GK_TRY(context->backend->wait(context));
    free_pass_edges(hierarchy, NULL);
    int64_t nodes = coarsest(hierarchy)->graph.nodes;
    if (nodes > 0) {
        GK_TRY(gk_poisson_buffer_reserve(context, &hierarchy->inverse,
                                         (size_t)(2 * nodes * nodes) * sizeof(double)));
        GK_TRY(gk_agg_invert(context, coarsest(hierarchy), hierarchy->inverse.memory));
    }
    gk_rewind_scratch(context, mark);
    return GK_OK;
}

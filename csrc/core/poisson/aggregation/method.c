/* Aggregation multigrid, for the media that defeat the geometric cycle: flexible conjugate
 * gradients on the graph of the free points, preconditioned by a K-cycle, inside iterative
 * refinement.
 *
 *     repeat:  r = b - A u, on the grid
 *              z = M r, whose largest entry estimates the error;  stop if u is right
 *              solve A x = r on the graph, by conjugate gradients that start from that z
 *              u = u + x
 *
 * The inner residual follows the usual recurrence. One computed from u would be dominated by the
 * rounding of u inside good conductors. One refinement is nearly always enough, and the verdict
 * rests on the true residual after it.
 */
#include "core/poisson/method.h"

#include "core/poisson/aggregation/k_cycle.h"
#include "core/poisson/ops.h"

/* The graph's float32 conductances limit what one refinement can gain. */
#define MAX_REDUCTION 1e-8
/* The inner residual aims this far below its limit, which rests on the fluxes of a rougher u. */
#define MARGIN 0.25

typedef struct {
    gk_agg_cycle cycle;
    double weakest; /* The diagonal that the poorest conductor has. */
    double *residual;
} agg_solver;

/* ---- Set-up ---- */

static gk_status set_up(gk_context *context, void *self, const gk_poisson_problem *problem) {
    agg_solver *solver = self;
    const gk_poisson_grid *grid = &problem->grid;
    double conductance = 0;
    for (int axis = grid->first_axis; axis < GK_AXES; axis++)
        conductance += grid->conductance[axis];
    solver->weakest = grid->shift + conductance / problem->medium.largest_resistivity;
    /* The largest go near the top of float32's range, which leaves room for their sums. */
    solver->cycle.hierarchy = (gk_agg_hierarchy){
        .grid = grid,
        .unit = 0x1p-80 * (grid->shift + conductance * problem->medium.largest_coefficient)};
    return gk_agg_hierarchy_build(context, &solver->cycle.hierarchy);
}

static void lay_out(void *self, gk_poisson_bump *workspace, int64_t systems) {
    agg_solver *solver = self;
    solver->residual = gk_poisson_bump_allocate(
        workspace, systems * solver->cycle.hierarchy.points.grid_points, sizeof(double));
    gk_agg_cycle_lay_out(&solver->cycle, workspace, systems);
}

static gk_status bind_workspace(gk_context *context, void *self) {
    return gk_agg_cycle_bind_workspace(context, &((agg_solver *)self)->cycle);
}

static void destroy(void *self) { gk_agg_cycle_free(&((agg_solver *)self)->cycle); }

/* ---- Between the grid and the graph ---- */

static gk_poisson_loop over_nodes(const agg_solver *solver, const gk_poisson_iteration *it) {
    return gk_agg_over_nodes(it->loop, solver->cycle.hierarchy.levels[0].graph.nodes);
}

/* Leaves the residual's norms in the states. Conjugate gradients would diverge on the part of it
 * that rounding puts in the null space. */
static gk_status gather_residual(agg_solver *solver, gk_poisson_iteration *it, bool projects) {
    gk_context *context = it->context;
    gk_poisson_loop nodes = over_nodes(solver, it);
    GK_TRY(GK_POISSON_RUN(context, &it->loop, gk_poisson_residual, .b = it->b, .u = it->u,
                          .residual = solver->residual));
    if (projects) {
        GK_TRY(gk_poisson_download_states(it));
        GK_TRY(gk_poisson_project_residual(context, it->null_space, &it->loop, solver->residual));
        GK_TRY(gk_poisson_upload_states(it));
    }
    return GK_POISSON_RUN(context, &nodes, gk_agg_gather, .points = solver->cycle.hierarchy.points,
                          .residual = solver->residual, .r = solver->cycle.vectors[0].r);
}

static gk_status add_to_u(agg_solver *solver, gk_poisson_iteration *it, const double *x,
                          bool is_cold_start) {
    const gk_agg_hierarchy *hierarchy = &solver->cycle.hierarchy;
    gk_poisson_loop nodes = over_nodes(solver, it);
    return GK_POISSON_RUN(it->context, &nodes, gk_agg_scatter, .points = hierarchy->points,
                          .unit = hierarchy->unit, .is_cold_start = is_cold_start, .x = x,
                          .u = it->u);
}

/* Leaves r and z = M r on the graph, and all that the verdict needs in the host's states. */
static gk_status estimate_error(agg_solver *solver, gk_poisson_iteration *it) {
    gk_poisson_loop nodes = over_nodes(solver, it);
    bool is_singular = gk_poisson_is_singular(it->null_space);
    if (is_singular)
        GK_TRY(gk_poisson_project_u(it->context, it->null_space, &it->loop, it->u));
    GK_TRY(gather_residual(solver, it, is_singular));
    GK_TRY(gk_agg_precondition(it->context, &solver->cycle, &it->loop));
    GK_TRY(GK_POISSON_RUN(it->context, &nodes, gk_agg_estimate_error,
                          .z = solver->cycle.vectors[0].z, .unit = solver->cycle.hierarchy.unit));
    GK_TRY(gk_poisson_measure(it));
    return gk_poisson_download_states(it);
}

/* ---- The start ---- */

/* A guess is worse than none if it is no nearer than the centre; or if its error is roughness
 * inside good conductors, whose fluxes would take more iterations to fade than a whole solve. */
static bool is_poor_guess(const agg_solver *solver, const gk_poisson_state *state) {
    double error = state->accuracy.error, spread = state->accuracy.spread;
    double nodes = (double)solver->cycle.hierarchy.levels[0].graph.nodes;
    return !(error < 0.5 * spread) ||
           (error > 1e-5 * spread &&
            state->residual_norm > 1e3 * error * solver->weakest * sqrt(nodes));
}

/* Returns whether there are any. */
static bool drop_poor_guesses(const agg_solver *solver, gk_poisson_iteration *it) {
    bool any = false;
    for (int64_t system = 0; system < it->loop.systems; system++) {
        gk_poisson_state *state = &it->host_states[system];
        any |= state->starts_cold = !state->finished && is_poor_guess(solver, state);
    }
    return any;
}

/* Ends as `estimate_error` does. The history keeps the residual that the user's start had. */
static gk_status start(agg_solver *solver, gk_poisson_iteration *it) {
    GK_TRY(gk_poisson_centre(it));
    if (it->has_guess) {
        GK_TRY(estimate_error(solver, it));
        if (!drop_poor_guesses(solver, it))
            return GK_OK;
        GK_TRY(gk_poisson_upload_states(it));
    }
    GK_TRY(gk_poisson_start_cold(it));
    GK_TRY(gather_residual(solver, it, false));
    GK_TRY(gk_agg_cold_start(it->context, &solver->cycle, &it->loop));
    GK_TRY(add_to_u(solver, it, solver->cycle.vectors[0].z, true));
    return estimate_error(solver, it);
}

/* ---- One refinement ---- */

/* A step is a few times the error that it leaves, and u changes by about the error at the start. */
static bool is_refined(const gk_poisson_convergence *convergence, gk_poisson_state state) {
    state.accuracy.spread = fmax(state.accuracy.spread, state.accuracy.error);
    return !(state.refinement.step > MAX_REDUCTION * state.accuracy.error) ||
           state.residual_norm <= 0.99 * convergence->atol ||
           (state.refinement.step <= 2 * gk_poisson_error_limit(convergence, &state) &&
            state.residual_norm <= MARGIN * gk_poisson_residual_limit(convergence, &state));
}

/* Records an iteration of each system that is still refined, and counts those that go on. */
static gk_status count_iteration(gk_poisson_iteration *it, int64_t *refining) {
    int64_t before = *refining;
    GK_TRY(gk_poisson_download_states(it));
    for (int64_t system = 0; system < it->loop.systems; system++) {
        gk_poisson_state *state = &it->host_states[system];
        gk_poisson_convergence *convergence = &it->convergence[system];
        if (state->finished || state->refinement.is_done)
            continue;
        convergence->iterations++;
        GK_TRY(gk_poisson_record_residual(it, system, state->residual_norm));
        state->refinement.is_done =
            convergence->iterations >= it->limits->maxiter || is_refined(convergence, *state);
        *refining -= state->refinement.is_done;
    }
    if (*refining > 0 && *refining < before)
        GK_TRY(gk_poisson_upload_states(it));
    it->context->progress++;
    return gk_poll(it->context);
}

static gk_status refine(agg_solver *solver, gk_poisson_iteration *it) {
    gk_context *context = it->context;
    const gk_agg_cycle *cycle = &solver->cycle;
    const gk_agg_hierarchy *hierarchy = &cycle->hierarchy;
    gk_poisson_loop nodes = over_nodes(solver, it), backwards = nodes;
    backwards.runs_backwards = true;
    bool is_first = true;
    for (int64_t refining = it->unfinished; refining > 0; is_first = false) {
        if (!is_first)
            GK_TRY(gk_agg_precondition(context, cycle, &it->loop));
        GK_TRY(GK_POISSON_RUN(context, &nodes, gk_agg_search, .graph = hierarchy->levels[0].graph,
                              .vectors = cycle->vectors[0], .is_first = is_first));
        GK_TRY(GK_POISSON_RUN(
            context, &backwards, gk_agg_update_with_norms, .update = {cycle->vectors[0], is_first},
            .inverse_volumes = hierarchy->points.inverse_volumes, .unit = hierarchy->unit));
        GK_TRY(count_iteration(it, &refining));
    }
    return GK_OK;
}

static gk_status iterate(void *self, gk_poisson_iteration *it) {
    agg_solver *solver = self;
    if (it->unfinished == 0)
        return gk_poisson_zero_u_unless_guessed(it);
    /* To reduce a smooth source's residual by rtol would take many iterations more than u needs. */
    for (int64_t system = 0; system < it->loop.systems; system++)
        it->convergence[system].tolerance = INFINITY;
    GK_TRY(start(solver, it));
    while (it->unfinished > 0) {
        GK_TRY(refine(solver, it));
        GK_TRY(add_to_u(solver, it, solver->cycle.vectors[0].x, false));
        GK_TRY(estimate_error(solver, it));
        GK_TRY(gk_poisson_mark_finished(it, GK_POISSON_RECHECK));
    }
    return GK_OK;
}

const gk_poisson_method_ops gk_poisson_aggregation_method = {
    .size = sizeof(agg_solver),
    .set_up = set_up,
    .lay_out = lay_out,
    .bind_workspace = bind_workspace,
    .iterate = iterate,
    .destroy = destroy,
};

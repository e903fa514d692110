/* Chooses between the two kinds of multigrid, from the medium alone, so that every solve with it
 * takes the same path.
 *
 * The geometric cycle (cg/ and multigrid/) is the faster where it works. But it cannot represent a
 * conductor that lies between its coarse points, and then neither it nor the residual shows the
 * error there. So unless the medium is plainly mild or hard, it must pass a trial whose error is
 * known: it solves A u = 0, from noise. If the error does not fall quickly and steadily,
 * aggregation takes its place.
 */
#include <stdlib.h>

#include "core/poisson/multigrid/stretching.h"
#include "core/poisson/norm_scale.h"
#include "core/poisson/ops.h"
#include "core/poisson/solver.h"
#include "core/poisson/staging.h"
#include "core/tunable.h"

/* Shares of the free points that are corners. Flat layers have none, and a few inclusions few. */
#define SMOOTH_CORNERS 0.005
#define ROUGH_CORNERS 0.025
/* A contrast along the axes may turn the strongest one from place to place, which slows the cycle.
 */
#define MILD_ANISOTROPY 10
/* Beyond these, the geometric cycle's float32 vectors are too coarse. */
#define MAX_GEOMETRIC_CONTRAST 1e7
#define MAX_GEOMETRIC_STRETCH 1.01e4
/* The same for a weak anchor, such as a shift: its mean share of the diagonal, by sqrt(points). */
#define MIN_GEOMETRIC_ANCHOR 1e-7
/* Grids of points in the levels that even out the cells, in 3D and in 2D. Beyond these, they take
 * far more memory than aggregation, which matters unless their points are few. */
static const double MAX_STRETCHING_COSTS[] = {4, 8};
#define FEW_POINTS 0x1p22
/* Beyond this, aggregation's float32 conductances would underflow. */
#define MAX_CONTRAST 1e50

/* The trial restarts after each few iterations, so that conjugate gradients cannot find and remove
 * a slow error that a real solve might miss. The noise is about 1 in size. The cycle fails as soon
 * as the error is over its limit, and passes as soon as it is under the last one. */
enum { TRIAL_ITERATIONS = 3, TRIAL_ROUNDS = 5 };
static const double TRIAL_LIMITS[TRIAL_ROUNDS] = {0.25, 0.05, 4e-3, 3e-4, 2e-5};

GK_TUNABLE(poisson_always_geometric, 0)
GK_TUNABLE(poisson_always_aggregates, 0)
GK_COUNTER(poisson_trials)
GK_COUNTER(poisson_aggregations)

typedef struct {
    gk_poisson_medium medium;
    double anchors; /* The sum of the row sums, or infinity with Dirichlet sides or fixed points. */
} findings;

static gk_status measure_medium(gk_context *context, gk_poisson_problem *problem, double *anchors) {
    const gk_poisson_grid *grid = &problem->grid;
    gk_poisson_loop loop = gk_poisson_loop_over(grid, 1);
    bool is_held = problem->statistics.fixed_points > 0;
    for (int axis = 0; axis < GK_AXES; axis++)
        for (int end = GK_LOW; end <= GK_HIGH; end++)
            is_held |= grid->sides[axis][end].condition == GK_POISSON_DIRICHLET;
    bool sums_anchors = grid->is_general && !is_held;
    findings *on_device,
        found = {.anchors = is_held ? INFINITY : grid->shift * (double)grid->box.points};
    GK_TRY(GK_SCRATCH(context, context->backend, 1, on_device));
    GK_TRY(gk_poisson_allocate_partial_sums(context, &loop));
    GK_TRY(GK_POISSON_RUN(context, &loop, gk_poisson_measure_medium, .medium = &on_device->medium));
    if (sums_anchors)
        GK_TRY(GK_POISSON_RUN(context, &loop, gk_poisson_sum_anchors, .sum = &on_device->anchors));
    GK_TRY(context->backend->download(context, &found, on_device,
                                      sums_anchors ? sizeof found : sizeof found.medium));
    problem->medium = found.medium;
    *anchors = found.anchors;
    double contrast = gk_poisson_contrast(&problem->medium);
    if (contrast > MAX_CONTRAST)
        return gk_fail(
            context, GK_VALUE_ERROR,
            "the positive coefficients%s differ by a factor of %.3g, but the limit is %g: "
            "model an insulator by 0, and metal as fixed or by a factor of 1e12",
            grid->is_general ? ", with any shifts and transfers," : "", contrast, MAX_CONTRAST);
    return GK_OK;
}

/* The cycle divides the rounding errors of a residual's sum by the anchors. */
static bool is_nearly_singular(const gk_poisson_problem *problem, double anchors) {
    const gk_poisson_grid *grid = &problem->grid;
    double conductance = 0;
    for (int axis = grid->first_axis; axis < GK_AXES; axis++)
        conductance += grid->conductance[axis] / grid->least_width[axis];
    return anchors > 0 &&
           anchors / sqrt((double)grid->box.points) <
               MIN_GEOMETRIC_ANCHOR * conductance * problem->medium.largest_coefficient;
}

typedef enum { MILD, DOUBTFUL, HARD } difficulty;

static difficulty difficulty_of(const gk_poisson_problem *problem, double anchors,
                                double stretching_cost) {
    if (stretching_cost > fmax(MAX_STRETCHING_COSTS[problem->grid.first_axis],
                               FEW_POINTS / (double)problem->grid.box.points))
        return HARD;
    const gk_poisson_statistics *statistics = &problem->statistics;
    int64_t free_points =
        problem->grid.box.points - statistics->insulators - statistics->fixed_points;
    if (free_points == 0 || gk_tunable_get(&poisson_always_geometric))
        return MILD;
    if (gk_tunable_get(&poisson_always_aggregates))
        return HARD;
    double contrast = gk_poisson_effective_contrast(&problem->grid, &problem->medium);
    double corners = problem->medium.corners / (double)free_points;
    if (contrast > MAX_GEOMETRIC_CONTRAST ||
        gk_poisson_stretch(&problem->grid) > MAX_GEOMETRIC_STRETCH ||
        is_nearly_singular(problem, anchors))
        return HARD;
    const double *const *along_axes = problem->grid.coefficients;
    bool may_turn = (along_axes[0] || along_axes[1] || along_axes[2]) && contrast > MILD_ANISOTROPY;
    if (statistics->insulators == 0 && !statistics->has_closed_faces && !may_turn &&
        !gk_poisson_has_high_contrast(problem))
        return corners <= SMOOTH_CORNERS ? MILD : DOUBTFUL;
    return corners <= ROUGH_CORNERS ? DOUBTFUL : HARD;
}

/* ---- The trial ---- */

static gk_status start_from_noise(const gk_poisson_problem *problem, gk_poisson_iteration *it) {
    gk_context *context = it->context;
    const gk_poisson_grid *grid = &problem->grid;
    double conductance = fmax(grid->conductance[1], grid->conductance[2]);
    it->host_states[0] = gk_poisson_first_state(it);
    it->host_states[0].norm_scale =
        gk_poisson_norm_scale(grid->shift + conductance * problem->medium.largest_coefficient);
    it->convergence[0] = (gk_poisson_convergence){0};
    GK_TRY(gk_poisson_upload_states(it));
    GK_TRY(context->backend->clear(context, it->b, (size_t)grid->box.points * sizeof *it->b));
    return GK_POISSON_RUN(context, &it->loop, gk_poisson_fill_with_noise, .u = it->u);
}

/* With b = 0 the centre is 0, so the spread of u is its largest error. */
static gk_status iterate_and_measure(gk_poisson_solver *solver, gk_poisson_iteration *it,
                                     double *error) {
    double *u = it->u;
    GK_TRY(gk_poisson_residual_norms(it, u));
    GK_TRY(gk_poisson_check_convergence(it, GK_POISSON_RECHECK));
    GK_TRY(solver->method->iterate(solver->method_data, it));
    if (it->u != u) /* It is in the method's own vector, which the next restart would overwrite. */
        GK_TRY(it->context->backend->copy(it->context, u, it->u,
                                          (size_t)it->loop.box.points * sizeof *u));
    it->u = u;
    GK_TRY(gk_poisson_measure(it));
    GK_TRY(gk_poisson_download_states(it));
    const gk_poisson_state *state = &it->host_states[0];
    *error = gk_poisson_has_overflowed(state->residual_norm) ? INFINITY : state->accuracy.spread;
    return GK_OK;
}

/* `passes` starts false. */
static gk_status run_trial(gk_context *context, gk_poisson_solver *solver, bool *passes) {
    const struct gk_scratch_block *mark = context->scratch;
    int64_t progress = context->progress;
    gk_poisson_limits limits = {0};
    gk_poisson_iteration it = {.context = context, .limits = &limits, .has_guess = true};
    gk_counter_add(&poisson_trials, 1);
    GK_TRY(gk_poisson_begin_iteration(solver, 1, &it));
    GK_TRY(GK_SCRATCH(context, context->backend, it.loop.box.points, it.u));
    gk_status status = start_from_noise(&solver->problem, &it);
    for (int round = 0; status == GK_OK && !*passes; round++) {
        double error = INFINITY;
        limits.maxiter += TRIAL_ITERATIONS;
        status = iterate_and_measure(solver, &it, &error);
        if (!(error <= TRIAL_LIMITS[round]))
            break;
        *passes = error <= TRIAL_LIMITS[TRIAL_ROUNDS - 1];
    }
    free(it.history);
    context->progress = progress;
    gk_rewind_scratch(context, mark);
    return status;
}

gk_status gk_poisson_set_up_multigrid(gk_context *context, gk_poisson_solver *solver) {
    double anchors, stretching_cost;
    GK_TRY(measure_medium(context, &solver->problem, &anchors));
    GK_TRY(gk_mg_stretching_cost(context, &solver->problem.grid, &stretching_cost));
    difficulty medium = difficulty_of(&solver->problem, anchors, stretching_cost);
    bool is_geometric = medium == MILD;
    if (medium != HARD)
        GK_TRY(gk_poisson_set_up_method(context, solver, &gk_poisson_cg_method));
    if (medium == DOUBTFUL)
        GK_TRY(run_trial(context, solver, &is_geometric));
    if (is_geometric)
        return GK_OK;
    gk_counter_add(&poisson_aggregations, 1);
    return gk_poisson_set_up_method(context, solver, &gk_poisson_aggregation_method);
}

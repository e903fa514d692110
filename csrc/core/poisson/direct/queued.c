/* A direct solve that is queued whole, so that it never waits and can be captured in a graph.
 *
 * A step is an inversion of A and a check, which gives the verdict on the device. Step 1 solves for
 * b, and later ones refine. The host queues as many as the condition number or accuracy.h could ask
 * for, and the device skips those that are not. A check of step 0 comes first only if there is a
 * guess to measure, or if b must lose its mean for tridiagonal solves.
 *
 * All that is written is scratch or the result, so any number of solves and graphs may share a
 * solver.
 */
#include <float.h>

#include "core/poisson/direct/accuracy.h"
#include "core/poisson/direct/direct.h"
#include "core/poisson/direct/late_report.h"
#include "core/poisson/method.h"
#include "core/poisson/ops.h"
#include "core/tunable.h"

/* An inversion leaves a residual below this times |A| |x|, by a factor of 4 or more. */
#define BACKWARD_ERROR (16 * DBL_EPSILON)

/* Tens of milliseconds. */
GK_TUNABLE(poisson_points_between_polls, 1 << 28)

typedef struct {
    gk_direct_solver *solver;
    gk_direct_check_args check; /* With what all steps and chunks share. */
    bool has_guess, has_estimate, assembles_b;
    double *b; /* Scratch, where rhs cannot serve. */
} queued_solve;

/* Each step multiplies the error by `gain` at most. Once that is small, one refinement leaves only
 * the rounding of u itself, which is below the floor. */
static int steps_for(const gk_direct_solver *solver, double side_error,
                     const gk_poisson_limits *limits) {
    double gain = BACKWARD_ERROR * solver->condition_number;
    bool needs_one = side_error == 0 && gain <= fmin(limits->rtol, 0.01);
    int steps = needs_one ? 1 : gain <= 0.01 ? 2 : GK_DIRECT_MAX_STEPS;
    return (int)gk_min(steps, limits->maxiter);
}

static bool is_zero(gk_poisson_field field) { return !field.data && field.constant == 0; }

static bool has_inflow(const gk_poisson_boundary *boundary) {
    bool found = false;
    for (int axis = 0; axis < GK_AXES; axis++)
        for (int end = GK_LOW; end <= GK_HIGH; end++)
            found |= !is_zero(boundary->sides[axis][end]);
    return found;
}

/* Steps cost launches even when they are skipped. With no guess and 0 on the sides that anchor u,
 * there is no offset, so the error matters only to a very small rtol. */
static double side_error_to_check(const gk_direct_solver *solver, const gk_poisson_arrays *arrays,
                                  double rtol) {
    bool matters = !is_zero(arrays->guess) || solver->side_error > GK_DIRECT_RANGE_ALLOWANCE * rtol;
    for (int axis = 0; axis < GK_AXES; axis++)
        for (int end = GK_LOW; end <= GK_HIGH; end++)
            matters |= gk_poisson_side_anchors(&solver->grid->sides[axis][end]) &&
                       !is_zero(arrays->boundary.sides[axis][end]);
    return matters ? solver->side_error : 0;
}

static bool is_float64(gk_dtype dtype) {
    return dtype.kind == GK_FLOAT && dtype.size == sizeof(double);
}

static void lay_out_scratch(void *owner, gk_poisson_bump *bump) {
    queued_solve *solve = owner;
    gk_direct_check_args *check = &solve->check;
    const gk_box *box = &check->grid.box;
    int64_t systems = check->systems, length = systems * box->points;
    check->flags = gk_poisson_bump_allocate(bump, GK_DIRECT_MAX_STEPS + 1, sizeof *check->flags);
    check->states = gk_poisson_bump_allocate(bump, systems, sizeof *check->states);
    check->partial_sums = gk_poisson_bump_allocate(
        bump, systems * GK_DIRECT_SUMS * gk_direct_max_parts(box), sizeof(double));
    if (check->is_singular && check->first_step > 0)
        check->b_sums = gk_poisson_bump_allocate(bump, systems, sizeof(double));
    if (solve->assembles_b)
        solve->b = gk_poisson_bump_allocate(bump, length, sizeof(double));
    if (solve->has_guess || check->last_step > 1)
        check->correction = gk_poisson_bump_allocate(bump, length, sizeof(double));
    gk_poisson_direct_method.lay_out(solve->solver, bump, systems);
}

static gk_status assemble(gk_context *context, const gk_direct_check_args *check,
                          gk_poisson_field field, gk_poisson_boundary boundary, double *vector) {
    return context->backend->poisson->direct->assemble(
        context, &(gk_direct_assemble_args){check->grid, check->systems, field, boundary,
                                            has_inflow(&boundary), vector});
}

/* A guess is kept if it meets atol, and is otherwise of no use to a direct method. */
static gk_direct_update update_at(const queued_solve *solve, int step) {
    if (step == 0)
        return solve->has_guess ? GK_DIRECT_KEEP_U : GK_DIRECT_NO_U;
    if (step == 1)
        return solve->has_guess ? GK_DIRECT_REPLACE_U : GK_DIRECT_KEEP_U;
    return GK_DIRECT_CORRECT_U;
}

static double *inverted_at(const queued_solve *solve, int step) {
    return update_at(solve, step) == GK_DIRECT_KEEP_U ? solve->check.u : solve->check.correction;
}

static gk_status queue_step(gk_context *context, queued_solve *solve, int step) {
    gk_direct_check_args *check = &solve->check;
    double *x = inverted_at(solve, step);
    if (step > check->first_step)
        GK_TRY(gk_direct_invert(
            context, solve->solver,
            (gk_direct_inversion){.systems = check->systems,
                                  .rhs = x,
                                  .x = x,
                                  .is_needed = &check->flags[step - 1].any_unfinished}));
    else if (step > 0 && !solve->has_estimate)
        GK_TRY(gk_direct_invert(
            context, solve->solver,
            (gk_direct_inversion){
                .systems = check->systems, .rhs = check->b, .x = x, .rhs_sums = check->b_sums}));
    check->step = step;
    check->update = update_at(solve, step);
    check->next_rhs = inverted_at(solve, step + 1);
    /* A spectral solution has no constant mode. */
    check->centres_u = check->is_singular && check->update != GK_DIRECT_NO_U &&
                       (step == 0 || !solve->solver->is_spectral);
    return context->backend->poisson->direct->check(context, check);
}

static gk_status queue_chunk(gk_context *context, queued_solve *solve,
                             const gk_poisson_arrays *arrays) {
    gk_direct_check_args *check = &solve->check;
    check->b = solve->assembles_b ? solve->b : (const double *)arrays->rhs.data;
    check->u = arrays->result;
    if (solve->assembles_b)
        GK_TRY(assemble(context, check, arrays->rhs, arrays->boundary, solve->b));
    if (solve->has_guess)
        GK_TRY(assemble(context, check, arrays->guess, (gk_poisson_boundary){0}, check->u));
    for (int step = check->first_step; step <= check->last_step; step++)
        GK_TRY(queue_step(context, solve, step));
    return GK_OK;
}

static gk_status queue_chunks(gk_context *context, queued_solve *solve,
                              const gk_poisson_arrays *arrays, int64_t systems) {
    gk_direct_check_args *check = &solve->check;
    int64_t points = check->grid.box.points, unpolled = 0;
    for (int64_t first = 0; first < systems; first += check->systems) {
        if (unpolled >= gk_tunable_get(&poisson_points_between_polls)) {
            GK_TRY(gk_pace(context));
            unpolled = 0;
        }
        check->systems = gk_min(check->systems, systems - first);
        check->merges_outcome = first > 0;
        gk_poisson_arrays chunk = gk_poisson_arrays_from(arrays, points, first);
        GK_TRY(queue_chunk(context, solve, &chunk));
        unpolled += check->systems * gk_max(points, GK_DIRECT_MIN_PART_POINTS);
    }
    return GK_OK;
}

gk_status gk_direct_queue_solve(gk_context *context, gk_direct_solver *solver, bool is_singular,
                                const gk_poisson_arrays *arrays, int64_t systems,
                                const gk_poisson_limits *limits, gk_poisson_report *report) {
    double side_error = side_error_to_check(solver, arrays, limits->rtol);
    queued_solve solve = {
        .solver = solver,
        .check = {.grid = *solver->grid,
                  .cells = solver->cells,
                  .general_axis = solver->solved_axis,
                  .volume = solver->volume,
                  .systems = gk_poisson_chunk_systems(context, solver->grid->box.points, systems),
                  .last_step = steps_for(solver, side_error, limits),
                  .is_singular = is_singular,
                  .sets_mean = gk_direct_sets_mean(solver, limits->rtol),
                  .rtol = limits->rtol,
                  .atol = limits->atol,
                  .side_error = side_error,
                  .rounding = gk_poisson_rounding_of(solver->grid, arrays->rhs.dtype)},
        .has_estimate = arrays->has_estimate,
        .has_guess = !is_zero(arrays->guess),
        .assembles_b = !is_float64(arrays->rhs.dtype) || has_inflow(&arrays->boundary)};
    if (arrays->is_adjoint) /* Its source need not balance. */
        solve.check.rounding.relative = INFINITY;
    bool checks_first =
        solve.has_guess || (is_singular && !solver->is_spectral) || solve.check.last_step == 0;
    solve.check.first_step = checks_first ? 0 : 1;

    gk_poisson_bump scratch;
    GK_TRY(gk_poisson_buffer_use(context, &solver->tables, false));
    GK_TRY(gk_poisson_lay_out_in_scratch(context, context->backend, lay_out_scratch, &solve,
                                         &scratch));
    GK_TRY(gk_direct_open_report(context, report, &solve.check.outcome));
    return gk_direct_close_report(context, report->late,
                                  queue_chunks(context, &solve, arrays, systems));
}

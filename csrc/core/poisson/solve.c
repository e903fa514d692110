/* One solve, by any method: the source, the test of convergence, the result and the report. */
#include <float.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/context.h"
#include "core/poisson/pieces.h"
#include "core/poisson/solver.h"

/* A source within this factor of 1 has squares that are safe without scaling. */
#define UNSCALED_RANGE 0x1p100
#define FLOOR_ROUNDINGS 4

/* ---- For the methods ---- */

gk_status gk_run_on_u(gk_solve *solve, gk_step_kind kind, const double *u, double *target) {
    solve->step.on_grid.u = u;
    solve->step.on_grid.target = target;
    return gk_run_step(solve->context, &solve->step, kind, &solve->batch);
}

gk_status gk_measure_u(gk_solve *solve, const double *u) {
    return gk_run_on_u(solve, solve->step.on_grid.medium ? GK_MEASURE : GK_MEASURE_BOX, u, NULL);
}

size_t gk_grid_bytes(const gk_solve *solve) {
    return (size_t)(solve->batch.members * solve->step.box.points) * sizeof(double);
}

gk_status gk_spare_grid(gk_solve *solve, int store, double **grid) {
    GK_TRY(gk_reserve(solve->context, solve->solver, store, gk_grid_bytes(solve)));
    *grid = (double *)solve->solver->stores[store].memory;
    return GK_OK;
}

static size_t state_bytes(const gk_solve *solve) {
    return (size_t)solve->batch.members * sizeof(gk_member);
}

gk_status gk_look(gk_solve *solve) {
    return solve->context->backend->download(solve->context, solve->states, solve->batch.states,
                                             state_bytes(solve));
}

static gk_status tell(gk_solve *solve) {
    return solve->context->backend->upload(solve->context, solve->batch.states, solve->states,
                                           state_bytes(solve));
}

/* Balancing a source leaves rounding errors of its size before that, which no u can remove. */
double gk_threshold(const gk_solve *solve, int64_t member) {
    const gk_course *course = &solve->courses[member];
    double bound = fmax(solve->states[member].bound, course->source_norm);
    return fmax(course->target, isfinite(bound) ? FLOOR_ROUNDINGS * DBL_EPSILON * bound : 0);
}

gk_status gk_record(gk_solve *solve, int64_t member, double residual) {
    int64_t place = solve->courses[member].iterations * solve->batch.members + member;
    if (place >= solve->history_length) {
        int64_t length = 2 * place + 16;
        double *longer = realloc(solve->history, (size_t)length * sizeof *longer);
        if (!longer)
            return gk_fail(solve->context, GK_MEMORY_ERROR,
                           "cannot allocate %zu bytes for the history: lower maxiter",
                           (size_t)length * sizeof *longer);
        solve->history = longer;
        solve->history_length = length;
    }
    solve->history[place] = residual;
    return GK_OK;
}

static gk_status decide(gk_solve *solve, int64_t iterations) {
    bool changed = false;
    solve->unfinished = 0;
    for (int64_t member = 0; member < solve->batch.members; member++) {
        gk_member *state = &solve->states[member];
        gk_course *course = &solve->courses[member];
        if (state->finished && iterations > 0)
            continue;
        course->iterations += iterations;
        GK_TRY(gk_record(solve, member, state->residual));
        bool overflowed = !isfinite(state->residual);
        course->converged = !overflowed && state->residual <= gk_threshold(solve, member);
        bool finished =
            course->converged || overflowed || course->iterations >= solve->limits->maxiter;
        changed |= finished != state->finished;
        state->finished = finished;
        solve->unfinished += !finished;
    }
    if (changed && (solve->unfinished > 0 || solve->solver->pieces.count > 0))
        GK_TRY(tell(solve));
    solve->context->progress += iterations;
    return gk_poll(solve->context);
}

gk_status gk_judge(gk_solve *solve, int64_t iterations) {
    GK_TRY(gk_look(solve));
    return decide(solve, iterations);
}

gk_status gk_judge_centred(gk_solve *solve, int64_t iterations) {
    GK_TRY(gk_centre_u(solve));
    GK_TRY(gk_measure_u(solve, solve->u));
    return gk_judge(solve, iterations);
}

/* ---- One group ---- */

/* A NaN or an infinity that the last step read shows in this sum. */
static gk_status check_input(gk_solve *solve, int sum) {
    GK_TRY(gk_look(solve));
    for (int64_t member = 0; member < solve->batch.members; member++)
        if (!isfinite(solve->states[member].sums[sum]))
            return gk_fail(solve->context, GK_VALUE_ERROR,
                           "rhs and the boundary values add up to more than float64 holds: "
                           "choose units that make them smaller");
    return GK_OK;
}

static gk_status assemble_source(gk_solve *solve) {
    GK_TRY(tell(solve));
    GK_TRY(gk_run_on_u(solve, GK_ASSEMBLE, NULL, solve->solver->source));
    return check_input(solve, 1);
}

static gk_status prepare_source(gk_solve *solve) {
    int64_t members = solve->batch.members;
    for (int64_t member = 0; member < members; member++)
        solve->states[member] = (gk_member){.scale = 1};
    GK_TRY(assemble_source(solve));
    bool rescaled = false;
    for (gk_member *state = solve->states; state < solve->states + members; state++) {
        double magnitude = state->sums[1];
        if (magnitude > UNSCALED_RANGE || (magnitude > 0 && magnitude < 1 / UNSCALED_RANGE)) {
            state->scale = ldexp(1, -ilogb(fmax(magnitude, DBL_MIN)));
            rescaled = true;
        }
    }
    if (rescaled)
        GK_TRY(assemble_source(solve));
    for (int64_t member = 0; member < members; member++)
        solve->courses[member] = (gk_course){.source_norm = solve->states[member].residual};
    GK_TRY(gk_balance_source(solve));
    for (int64_t member = 0; member < members; member++)
        solve->courses[member].target =
            fmax(solve->limits->rtol * solve->states[member].residual, solve->limits->atol);
    return GK_OK;
}

static gk_status solve_group(gk_solve *solve, gk_field guess) {
    gk_on_grid *on = &solve->step.on_grid;
    solve->u = on->output;
    if (on->output_size != sizeof(double))
        GK_TRY(gk_spare_grid(solve, GK_FIRST_GRID, &solve->u));
    GK_TRY(prepare_source(solve));
    if (solve->has_guess) {
        on->input = guess;
        GK_TRY(gk_run_on_u(solve, GK_READ_GUESS, NULL, solve->u));
        GK_TRY(check_input(solve, 0));
    }
    GK_TRY(solve->has_guess ? gk_judge_centred(solve, 0) : decide(solve, 0));
    GK_TRY(solve->solver->method->iterate(solve));
    if (solve->u == on->output && !on->medium)
        return GK_OK;
    return gk_run_on_u(solve, GK_WRITE_RESULT, solve->u, NULL);
}

/* A member that has finished keeps its last residual. */
static gk_status report_worst(const gk_solve *solve, gk_poisson_report *report) {
    int64_t members = solve->batch.members, longest = report->iterations;
    for (int64_t member = 0; member < members; member++) {
        longest = gk_max(longest, solve->courses[member].iterations);
        report->converged &= solve->courses[member].converged;
    }
    double *history;
    GK_TRY(gk_malloc(solve->context, (size_t)(longest + 1) * sizeof *history, (void **)&history));
    for (int64_t at = 0; at <= longest; at++) {
        history[at] = report->history ? report->history[gk_min(at, report->iterations)] : 0;
        for (int64_t member = 0; member < members; member++) {
            int64_t last = solve->courses[member].iterations;
            double residual = solve->history[gk_min(at, last) * members + member];
            history[at] = fmax(history[at], isnan(residual) ? INFINITY : residual);
        }
    }
    free(report->history);
    report->history = history;
    report->iterations = longest;
    return GK_OK;
}

/* ---- The batch ---- */

static gk_status solve_groups(gk_solve *solve, const gk_step *whole, gk_field guess,
                              int64_t members, gk_poisson_report *report) {
    int64_t group = solve->batch.members;
    for (int64_t first = 0; first < members; first += group) {
        solve->batch.members = gk_min(group, members - first);
        solve->step = gk_step_from(whole, first);
        GK_TRY(solve_group(solve, gk_field_from(guess, first)));
        GK_TRY(report_worst(solve, report));
    }
    return GK_OK;
}

gk_status gk_poisson_solve(gk_context *context, gk_poisson *solver, const gk_poisson_arrays *arrays,
                           const gk_given *guess, const gk_poisson_limits *limits,
                           const gk_array *result, gk_poisson_report *report) {
    const gk_backend *backend = context->backend;
    report->converged = true;
    if (gk_array_size(result) == 0)
        return GK_OK;
    int64_t points = solver->grid.box.points, members = gk_array_size(result) / points;
    int64_t group =
        solver->method == &gk_classic_method ? 1 : gk_group_size(context, points, members);
    GK_TRY(gk_make_room(context, solver, group));

    gk_step step;
    gk_field first_guess;
    GK_TRY(gk_step_on(context, &solver->grid, arrays, &step));
    GK_TRY(gk_stage_field(context, guess, points, &first_guess));
    GK_TRY(gk_stage_output(context, backend, result, &step.on_grid.output));
    step.on_grid.output_size = result->dtype.size;
    step.on_grid.source = solver->source;
    step.on_grid.pieces = solver->pieces;
    step.on_grid.solves_at_once = solver->method != &gk_classic_method;

    gk_solve solve = {.context = context, .solver = solver, .limits = limits};
    solve.batch = solver->batch;
    solve.batch.members = group;
    solve.has_guess = guess->is_array || guess->constant != 0;
    GK_TRY(gk_scratch(context, &gk_cpu_backend, state_bytes(&solve), (void **)&solve.states));
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, group, solve.courses));
    int64_t imbalance = 0;
    if (solver->pieces.count > 0)
        GK_TRY(backend->clear(context, solver->pieces.counter, sizeof imbalance));
    gk_status status = solve_groups(&solve, &step, first_guess, members, report);
    free(solve.history);
    GK_TRY(status);
    if (solver->pieces.count > 0)
        GK_TRY(backend->download(context, &imbalance, solver->pieces.counter, sizeof imbalance));
    report->imbalance = gk_decode_imbalance(imbalance);
    return gk_deliver_output(context, backend, result, step.on_grid.output);
}

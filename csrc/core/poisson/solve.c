/* One solve, by any method. For each chunk of the batch it assembles b, loads the first guess, lets
 * the method iterate, and stores the result. On a GPU, the direct method does all that itself.
 */
#include <stdlib.h>

#include "core/array.h"
#include "core/poisson/adjoint/source.h"
#include "core/poisson/direct/direct.h"
#include "core/poisson/norm_scale.h"
#include "core/poisson/ops.h"
#include "core/poisson/remainder.h"

/* ---- One chunk ---- */

/* The Python package then looks for a NaN or an infinity in the inputs, and names it instead. */
static gk_status download_and_check_finite(gk_poisson_iteration *it) {
    GK_TRY(gk_poisson_download_states(it));
    for (int64_t system = 0; system < it->loop.systems; system++)
        if (!isfinite(it->host_states[system].abs_sum) || it->host_states[system].has_bad_guess)
            return gk_fail(it->context, GK_VALUE_ERROR,
                           "rhs and the boundary values add up to more than float64 holds: "
                           "choose units that make them smaller");
    return GK_OK;
}

static gk_status assemble_b(gk_poisson_iteration *it, const gk_poisson_arrays *arrays) {
    GK_TRY(gk_poisson_upload_states(it));
    GK_TRY(GK_POISSON_RUN(it->context, &it->loop, gk_poisson_assemble_b, .rhs = arrays->rhs,
                          .fixed_values = arrays->fixed_values, .boundary = arrays->boundary,
                          .b = it->b));
    return download_and_check_finite(it);
}

/* Returns whether any system needs its norms scaled. */
static bool choose_norm_scales(gk_poisson_iteration *it) {
    bool any = false;
    for (int64_t system = 0; system < it->loop.systems; system++) {
        gk_poisson_state *state = &it->host_states[system];
        state->norm_scale = gk_poisson_norm_scale(state->abs_sum);
        any |= state->norm_scale != 1;
    }
    return any;
}

/* The states hold the norms of b, which is not yet projected. */
static gk_poisson_convergence first_record(const gk_poisson_solver *solver,
                                           const gk_poisson_iteration *it, int64_t system) {
    const gk_poisson_limits *limits = it->limits;
    bool has_high_contrast = gk_poisson_has_high_contrast(&solver->problem);
    return (gk_poisson_convergence){
        .rtol = limits->rtol,
        .atol = limits->atol,
        .flux_rtol = limits->rtol * gk_poisson_flux_share(has_high_contrast),
        .b_norm = it->host_states[system].residual_norm,
        .has_guess = it->has_guess,
        .estimates_error = solver->problem.method == GK_POISSON_MULTIGRID,
        .is_accurate = !it->has_guess || solver->method->is_classic};
}

/* The same error leaves a thin cell a residual that is larger by the square of the stretch. Only a
 * part of that is allowed for, so that the residual still guards multigrid's estimate of the error.
 */
static double residual_allowance(const gk_poisson_problem *problem) {
    double stretch =
        problem->method == GK_POISSON_MULTIGRID ? gk_poisson_stretch(&problem->grid) : 1;
    return fmin(stretch * stretch, 100);
}

/* Leaves b ready, and the states and tolerances as for u = 0. */
static gk_status prepare_b(const gk_poisson_solver *solver, gk_poisson_iteration *it,
                           const gk_poisson_arrays *arrays) {
    int64_t systems = it->loop.systems;
    for (int64_t system = 0; system < systems; system++)
        it->host_states[system] = gk_poisson_first_state(it);
    GK_TRY(assemble_b(it, arrays));
    if (choose_norm_scales(it))
        GK_TRY(assemble_b(it, arrays));
    for (int64_t system = 0; system < systems; system++)
        it->convergence[system] = first_record(solver, it, system);
    if (gk_poisson_is_singular(it->null_space)) {
        GK_TRY(
            gk_poisson_project_b(it->context, it->null_space, &it->loop, it->b, arrays->rhs.dtype));
        GK_TRY(gk_poisson_download_states(it));
    }
    for (int64_t system = 0; system < systems; system++) {
        gk_poisson_convergence *convergence = &it->convergence[system];
        double norm = it->host_states[system].residual_norm;
        /* If projection left only rounding, u = 0 is the solution. */
        if (norm <= GK_POISSON_ROUNDING_FLOOR * convergence->b_norm && norm < INFINITY)
            convergence->atol = fmax(convergence->atol, norm);
        convergence->tolerance = fmax(
            convergence->rtol * norm * residual_allowance(&solver->problem), convergence->atol);
    }
    return GK_OK;
}

static gk_status solve_chunk(gk_poisson_solver *solver, gk_poisson_iteration *it,
                             const gk_poisson_arrays *arrays) {
    it->u = arrays->result;
    GK_TRY(prepare_b(solver, it, arrays));

    if (it->has_guess) {
        GK_TRY(GK_POISSON_RUN(it->context, &it->loop, gk_poisson_load_guess, .guess = arrays->guess,
                              .drop_if_b_is_zero = !solver->method->is_classic, .u = it->u));
        GK_TRY(download_and_check_finite(it));
        GK_TRY(gk_poisson_project_and_check(it, GK_POISSON_RECHECK));
    } else {
        GK_TRY(gk_poisson_mark_finished(it, GK_POISSON_RECHECK));
    }

    GK_TRY(solver->method->iterate(solver->method_data, it));

    if (it->u == arrays->result && !it->loop.grid.resistivity)
        return GK_OK;
    return GK_POISSON_RUN(it->context, &it->loop, gk_poisson_store_result, .rhs = arrays->rhs,
                          .fixed_values = arrays->fixed_values, .u = it->u,
                          .result = arrays->result);
}

/* ---- The batch ---- */

static gk_status solve_chunks(gk_poisson_solver *solver, gk_poisson_iteration *it,
                              const gk_poisson_arrays *arrays, int64_t systems,
                              gk_poisson_remainder *remainder, gk_poisson_report *report) {
    bool is_singular = gk_poisson_is_singular(it->null_space);
    if (is_singular)
        GK_TRY(gk_poisson_reset_imbalance(it->context, it->null_space));
    for (int64_t first = 0; first < systems; first += it->loop.systems) {
        it->loop.systems = gk_min(it->loop.systems, systems - first);
        gk_poisson_arrays chunk = gk_poisson_arrays_from(arrays, it->loop.box.points, first);
        GK_TRY(solve_chunk(solver, it, &chunk));
        GK_TRY(gk_poisson_report_worst(it, report));
        if (remainder->result)
            GK_TRY(gk_poisson_solve_remainder(solver, it, &chunk, first, remainder,
                                              &report->converged));
    }
    return is_singular && !arrays->is_adjoint
               ? gk_poisson_download_imbalance(it->context, it->null_space, &report->imbalance)
               : GK_OK;
}

static gk_status iterate_batch(gk_context *context, gk_poisson_solver *solver,
                               const gk_poisson_solve_inputs *inputs,
                               const gk_poisson_arrays *arrays, int64_t systems,
                               const gk_poisson_limits *limits, gk_poisson_remainder *remainder,
                               gk_poisson_report *report) {
    const gk_poisson_grid *grid = &solver->problem.grid;
    int64_t chunk = solver->method->is_classic
                        ? 1
                        : gk_poisson_chunk_systems(context, grid->box.points, systems);
    gk_poisson_iteration it = {.context = context,
                               .limits = limits,
                               .has_estimate = arrays->has_estimate,
                               .has_guess = inputs->guess.is_array || inputs->guess.constant != 0};
    GK_TRY(gk_poisson_begin_iteration(solver, chunk, &it));

    gk_status status = solve_chunks(solver, &it, arrays, systems, remainder, report);
    free(it.history);
    return status;
}

bool gk_poisson_never_waits(const gk_context *context, const gk_poisson_solver *solver) {
    return solver->problem.method == GK_POISSON_DIRECT && context->backend->poisson->direct;
}

bool gk_poisson_may_have_remainder(const gk_poisson_solver *solver) {
    return gk_poisson_has_high_contrast(&solver->problem);
}

gk_status gk_poisson_solve(gk_context *context, gk_poisson_solver *solver,
                           const gk_poisson_solve_inputs *inputs, const gk_poisson_limits *limits,
                           const gk_poisson_outputs *outputs, gk_poisson_report *report) {
    const gk_poisson_grid *grid = &solver->problem.grid;
    const gk_array *result = outputs->u;
    gk_poisson_remainder remainder = {.result = outputs->remainder};
    *report = (gk_poisson_report){.converged = true,
                                  .maxiter = limits->maxiter,
                                  .weights_by_volume = !gk_poisson_has_equal_volumes(grid),
                                  .is_new = true};
    if (gk_array_size(result) == 0)
        return GK_OK;
    int64_t systems = gk_array_size(result) / grid->box.points;
    gk_poisson_arrays arrays;
    GK_TRY(gk_poisson_stage_properties(context, &inputs->properties, &solver->problem.grid));
    GK_TRY(gk_poisson_stage_arrays(context, grid, inputs, result, &arrays));
    if (arrays.is_adjoint)
        GK_TRY(gk_poisson_make_adjoint_source(context, solver, systems, &arrays.rhs));
    if (gk_poisson_never_waits(context, solver))
        GK_TRY(gk_direct_queue_solve(context, solver->method_data,
                                     gk_poisson_is_singular(&solver->null_space), &arrays, systems,
                                     limits, report));
    else
        GK_TRY(
            iterate_batch(context, solver, inputs, &arrays, systems, limits, &remainder, report));
    if (arrays.is_adjoint)
        GK_TRY(gk_poisson_centre_adjoint(context, solver, systems, arrays.result));
    report->has_remainder = remainder.values != NULL;
    if (report->has_remainder)
        GK_TRY(gk_deliver_output(context, context->backend, remainder.result, remainder.values));
    if (outputs->narrowed)
        GK_TRY(gk_poisson_round_to_float32(context, grid, arrays.result, outputs->narrowed));
    return gk_deliver_output(context, context->backend, result, arrays.result);
}

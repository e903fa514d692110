#include "core/poisson/remainder.h"

#include <stdlib.h>

#include "core/array.h"
#include "core/poisson/ops.h"

/* The remainder is near the rounding of u, so more of its digits would serve nothing. */
#define REMAINDER_RTOL 1e-8

/* What the fluxes need of the residual's norm, or infinity if rounding cannot have kept it above
 * that. */
static double flux_limit(const gk_poisson_iteration *solved, int64_t system) {
    const gk_poisson_convergence *convergence = &solved->convergence[system];
    const gk_poisson_state *state = &solved->host_states[system];
    double limit = fmax(convergence->flux_rtol * state->accuracy.flux_norm, solved->limits->atol);
    bool is_in_doubt = GK_POISSON_ROUNDING_FLOOR * state->backward_scale > limit;
    return convergence->converged && is_in_doubt ? limit : INFINITY;
}

/* Returns whether any system is in doubt. The others will end at once, with a remainder of 0. */
static bool reset_records(gk_poisson_iteration *it) {
    bool any = false;
    for (int64_t system = 0; system < it->loop.systems; system++) {
        double limit = flux_limit(it, system), norm_scale = it->host_states[system].norm_scale;
        any |= limit < INFINITY;
        it->convergence[system] = (gk_poisson_convergence){.rtol = REMAINDER_RTOL,
                                                           .atol = limit,
                                                           .flux_rtol = REMAINDER_RTOL,
                                                           .tolerance = limit,
                                                           .estimates_error = true};
        it->host_states[system] = gk_poisson_first_state(it);
        it->host_states[system].norm_scale = norm_scale;
    }
    return any;
}

static gk_status assemble_residual(gk_poisson_iteration *it, const gk_poisson_arrays *arrays) {
    gk_poisson_field u = {.data = (const char *)arrays->result,
                          .dtype = GK_FLOAT64,
                          .system_stride = it->loop.box.points};
    GK_TRY(gk_poisson_upload_states(it));
    GK_TRY(GK_POISSON_RUN(it->context, &it->loop, gk_poisson_balance_fluxes, .solution = {.u = u},
                          .boundary = arrays->boundary, .rhs = arrays->rhs, .residual = it->b));
    if (gk_poisson_is_singular(it->null_space))
        GK_TRY(gk_poisson_project_residual(it->context, it->null_space, &it->loop, it->b));
    return gk_poisson_check_convergence(it, GK_POISSON_RECHECK);
}

static gk_status solve(gk_poisson_solver *solver, gk_poisson_iteration *it, int64_t first,
                       gk_poisson_remainder *remainder) {
    gk_context *context = it->context;
    const gk_backend *backend = context->backend;
    if (!remainder->values) {
        GK_TRY(gk_stage_output(context, backend, remainder->result, (void **)&remainder->values));
        GK_TRY(backend->clear(context, remainder->values, gk_array_bytes(remainder->result)));
    }
    double *values = it->u = remainder->values + first * it->loop.box.points;
    GK_TRY(solver->method->iterate(solver->method_data, it));
    if (it->u == values)
        return GK_OK;
    return backend->copy(context, values, it->u,
                         (size_t)gk_poisson_vector_length(it) * sizeof *values);
}

gk_status gk_poisson_solve_remainder(gk_poisson_solver *solver, const gk_poisson_iteration *solved,
                                     const gk_poisson_arrays *arrays, int64_t first,
                                     gk_poisson_remainder *remainder, bool *converged) {
    gk_poisson_iteration it = *solved;
    it.has_guess = false;
    it.history = NULL;
    it.history_capacity = 0;
    if (!reset_records(&it))
        return GK_OK;
    int64_t progress = it.context->progress;
    gk_status status = assemble_residual(&it, arrays);
    if (status == GK_OK && it.unfinished > 0)
        status = solve(solver, &it, first, remainder);
    for (int64_t system = 0; system < it.loop.systems; system++)
        *converged &= it.convergence[system].converged;
    it.context->progress = progress;
    free(it.history);
    return status;
}

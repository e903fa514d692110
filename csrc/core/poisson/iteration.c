#include "core/poisson/iteration.h"

#include <stdlib.h>

#include "core/context.h"
#include "core/poisson/ops.h"

/* ---- Vectors of the chunk ---- */

int64_t gk_poisson_vector_length(const gk_poisson_iteration *it) {
    return it->loop.systems * it->loop.box.points;
}

static size_t vector_bytes(const gk_poisson_iteration *it) {
    return (size_t)gk_poisson_vector_length(it) * sizeof(double);
}

gk_status gk_poisson_reserve_vector(gk_poisson_iteration *it, gk_poisson_buffer *buffer,
                                    double **vector) {
    GK_TRY(gk_poisson_buffer_reserve(it->context, buffer, vector_bytes(it)));
    *vector = buffer->memory;
    return GK_OK;
}

gk_status gk_poisson_zero_u_unless_guessed(gk_poisson_iteration *it) {
    return it->has_guess ? GK_OK
                         : it->context->backend->clear(it->context, it->u, vector_bytes(it));
}

gk_status gk_poisson_residual_norms(gk_poisson_iteration *it, const double *u) {
    if (!it->loop.grid.resistivity && !it->loop.grid.is_general)
        return GK_POISSON_RUN(it->context, &it->loop, gk_poisson_uniform_residual, .b = it->b,
                              .u = u);
    return GK_POISSON_RUN(it->context, &it->loop, gk_poisson_residual, .b = it->b, .u = u);
}

gk_status gk_poisson_centre(gk_poisson_iteration *it) {
    return GK_POISSON_RUN(it->context, &it->loop, gk_poisson_find_centre, .b = it->b,
                          .components = it->null_space->components);
}

gk_status gk_poisson_start_cold(gk_poisson_iteration *it) {
    return GK_POISSON_RUN(it->context, &it->loop, gk_poisson_start_at_centre,
                          .components = it->null_space->components, .u = it->u);
}

gk_status gk_poisson_measure(gk_poisson_iteration *it) {
    return GK_POISSON_RUN(it->context, &it->loop, gk_poisson_measure_u, .u = it->u);
}

/* ---- Convergence ---- */

gk_poisson_state gk_poisson_first_state(const gk_poisson_iteration *it) {
    return (gk_poisson_state){.norm_scale = 1,
                              .accuracy = {.flux_norm = INFINITY, .error = INFINITY},
                              .starts_cold = !it->has_guess};
}

static size_t state_bytes(const gk_poisson_iteration *it) {
    return (size_t)it->loop.systems * sizeof(gk_poisson_state);
}

gk_status gk_poisson_download_states(gk_poisson_iteration *it) {
    return it->context->backend->download(it->context, it->host_states, it->loop.states,
                                          state_bytes(it));
}

gk_status gk_poisson_upload_states(gk_poisson_iteration *it) {
    return it->context->backend->upload(it->context, it->loop.states, it->host_states,
                                        state_bytes(it));
}

double gk_poisson_threshold(const gk_poisson_iteration *it, int64_t system) {
    return gk_poisson_residual_limit(&it->convergence[system], &it->host_states[system]);
}

gk_status gk_poisson_record_residual(gk_poisson_iteration *it, int64_t system, double norm) {
    int64_t index = it->convergence[system].iterations * it->loop.systems + system;
    if (index >= it->history_capacity) {
        int64_t capacity = 2 * index + 16;
        double *longer = realloc(it->history, (size_t)capacity * sizeof *longer);
        if (!longer)
            return gk_fail(it->context, GK_MEMORY_ERROR,
                           "cannot allocate %zu bytes for the history: lower maxiter",
                           (size_t)capacity * sizeof *longer);
        it->history = longer;
        it->history_capacity = capacity;
    }
    it->history[index] = norm;
    return GK_OK;
}

gk_status gk_poisson_mark_finished(gk_poisson_iteration *it, gk_poisson_check check) {
    bool iterated = check == GK_POISSON_AFTER_ITERATION, changed = false;
    it->unfinished = 0;
    for (int64_t system = 0; system < it->loop.systems; system++) {
        gk_poisson_state *state = &it->host_states[system];
        gk_poisson_convergence *convergence = &it->convergence[system];
        if (state->finished && iterated)
            continue;
        convergence->iterations += iterated;
        GK_TRY(gk_poisson_record_residual(it, system, state->residual_norm));
        bool had_finished = state->finished;
        gk_poisson_test_convergence(convergence, state, it->limits->maxiter);
        changed |= state->finished != had_finished;
        it->unfinished += !state->finished;
    }
    /* The device needs the marks only if more work follows: iterations, or a check after
     * projecting. */
    if (changed && (it->unfinished > 0 || gk_poisson_is_singular(it->null_space)))
        GK_TRY(gk_poisson_upload_states(it));
    it->context->progress += iterated;
    return gk_poll(it->context);
}

gk_status gk_poisson_check_convergence(gk_poisson_iteration *it, gk_poisson_check check) {
    GK_TRY(gk_poisson_download_states(it));
    return gk_poisson_mark_finished(it, check);
}

gk_status gk_poisson_project_and_check(gk_poisson_iteration *it, gk_poisson_check check) {
    if (gk_poisson_is_singular(it->null_space))
        GK_TRY(gk_poisson_project_u(it->context, it->null_space, &it->loop, it->u));
    GK_TRY(gk_poisson_residual_norms(it, it->u));
    return gk_poisson_check_convergence(it, check);
}

gk_status gk_poisson_catch_up(gk_poisson_iteration *it, const gk_poisson_convergence *latest,
                              const double *norms, int64_t *count) {
    int64_t systems = it->loop.systems;
    *count = it->unfinished = 0;
    for (int64_t system = 0; system < systems; system++) {
        gk_poisson_convergence *convergence = &it->convergence[system];
        int64_t ran = latest[system].iterations - convergence->iterations;
        for (int64_t i = 0; i < ran; i++) {
            convergence->iterations++;
            GK_TRY(gk_poisson_record_residual(it, system, norms[i * systems + system]));
        }
        convergence->converged = latest[system].converged;
        double norm = it->history[convergence->iterations * systems + system];
        it->unfinished += !gk_poisson_has_finished(convergence, norm, it->limits->maxiter);
        *count = gk_max(*count, ran);
    }
    it->context->progress += *count;
    return gk_poll(it->context);
}

/* A system that has finished keeps its last residual for all later iterations. */
gk_status gk_poisson_report_worst(const gk_poisson_iteration *it, gk_poisson_report *report) {
    int64_t systems = it->loop.systems, iterations = report->iterations;
    for (int64_t system = 0; system < systems; system++) {
        iterations = gk_max(iterations, it->convergence[system].iterations);
        report->converged &= it->convergence[system].converged;
    }
    double *worst;
    GK_TRY(gk_malloc(it->context, (size_t)(iterations + 1) * sizeof *worst, (void **)&worst));
    for (int64_t i = 0; i <= iterations; i++) {
        worst[i] = report->history ? report->history[gk_min(i, report->iterations)] : 0;
        for (int64_t system = 0; system < systems; system++) {
            int64_t last = it->convergence[system].iterations;
            double norm = it->history[gk_min(i, last) * systems + system];
            worst[i] = fmax(worst[i], isnan(norm) ? INFINITY : norm);
        }
    }
    free(report->history);
    report->history = worst;
    report->iterations = iterations;
    return GK_OK;
}

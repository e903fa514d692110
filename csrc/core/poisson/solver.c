/* A solver's method, and the workspace that it keeps from one solve to the next. */
#include "core/poisson/solver.h"

#include <stdlib.h>

#include "core/context.h"
#include "core/poisson/staging.h"

static void destroy_method(gk_poisson_solver *solver) {
    /* A hierarchy has more buffers than a call can declare. Each solve that reads them declares the
     * workspace, so that goes first, and the rest are queued behind it. */
    gk_poisson_buffer_free(&solver->workspace);
    solver->capacity = 0;
    if (solver->method_data)
        solver->method->destroy(solver->method_data);
    free(solver->method_data);
    solver->method_data = NULL;
}

gk_status gk_poisson_set_up_method(gk_context *context, gk_poisson_solver *solver,
                                   const gk_poisson_method_ops *method) {
    destroy_method(solver);
    solver->method = method;
    GK_TRY(gk_malloc(context, method->size, &solver->method_data));
    memset(solver->method_data, 0, method->size);
    return method->set_up(context, solver->method_data, &solver->problem);
}

void gk_poisson_destroy(gk_poisson_solver *solver) {
    if (!solver)
        return;
    destroy_method(solver);
    gk_poisson_null_space_free(&solver->null_space);
    free(solver);
}

static void lay_out_workspace(void *owner, gk_poisson_bump *bump) {
    gk_poisson_solver *solver = owner;
    const gk_box *box = &solver->problem.grid.box;
    int64_t systems = solver->capacity;
    solver->states = gk_poisson_bump_allocate(bump, systems, sizeof(gk_poisson_state));
    solver->partial_sums =
        gk_poisson_bump_allocate(bump, gk_poisson_partial_sum_count(box, systems), sizeof(double));
    gk_poisson_null_space_lay_out(&solver->null_space, bump, systems);
    solver->b = gk_poisson_bump_allocate(bump, systems * box->points, sizeof(double));
    solver->method->lay_out(solver->method_data, bump, systems);
}

static gk_status allocate_workspace(gk_context *context, gk_poisson_solver *solver,
                                    int64_t systems) {
    GK_TRY(gk_poisson_buffer_use(context, &solver->workspace, true));
    if (solver->capacity >= systems)
        return GK_OK;
    solver->capacity = systems;
    gk_status status =
        gk_poisson_lay_out_in_buffer(context, &solver->workspace, lay_out_workspace, solver);
    if (status == GK_OK && solver->method->bind_workspace)
        status = solver->method->bind_workspace(context, solver->method_data);
    if (status != GK_OK)
        solver->capacity = 0;
    return status;
}

gk_status gk_poisson_begin_iteration(gk_poisson_solver *solver, int64_t systems,
                                     gk_poisson_iteration *it) {
    GK_TRY(allocate_workspace(it->context, solver, systems));
    it->loop = gk_poisson_loop_over(&solver->problem.grid, systems);
    it->loop.states = solver->states;
    it->loop.partial_sums = solver->partial_sums;
    it->null_space = &solver->null_space;
    it->b = solver->b;
    GK_TRY(GK_SCRATCH(it->context, &gk_cpu_backend, systems, it->host_states));
    return GK_SCRATCH(it->context, &gk_cpu_backend, systems, it->convergence);
}

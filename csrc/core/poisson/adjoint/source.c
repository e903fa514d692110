#include "core/poisson/adjoint/source.h"

#include "core/array.h"
#include "core/poisson/ops.h"
#include "core/poisson/staging.h"

/* In scratch, since a solve that never waits has no workspace. */
static gk_status subtract_means(gk_context *context, const gk_poisson_solver *solver,
                                int64_t systems, double *x, bool by_volume) {
    const gk_backend *backend = context->backend;
    const gk_poisson_grid *grid = &solver->problem.grid;
    gk_poisson_null_space space = solver->null_space;
    gk_poisson_loop loop =
        gk_poisson_loop_over(grid, gk_poisson_chunk_systems(context, grid->box.points, systems));
    GK_TRY(gk_poisson_allocate_partial_sums(context, &loop));
    GK_TRY(GK_SCRATCH(context, backend, loop.systems * space.components.count,
                      space.components.totals));
    GK_TRY(GK_SCRATCH(context, backend, loop.systems, loop.states));
    GK_TRY(backend->clear(context, loop.states, (size_t)loop.systems * sizeof *loop.states));
    for (int64_t first = 0; first < systems; first += loop.systems) {
        loop.systems = gk_min(loop.systems, systems - first);
        GK_TRY((by_volume ? gk_poisson_project_residual : gk_poisson_project_u)(
            context, &space, &loop, x + first * grid->box.points));
    }
    return GK_OK;
}

static gk_status load(gk_context *context, const gk_poisson_grid *grid, int64_t systems,
                      gk_poisson_field *g, double *source, bool divides_by_volume) {
    gk_poisson_loop loop = gk_poisson_loop_over(grid, 0);
    int64_t points = grid->box.points;
    for (int64_t first = 0; first < systems; first += loop.systems) {
        loop.systems = gk_poisson_chunk_systems(context, points, systems - first);
        GK_TRY(GK_POISSON_RUN(
            context, &loop, gk_poisson_load_cotangent, .g = gk_poisson_field_from(*g, first),
            .divides_by_volume = divides_by_volume, .source = source + first * points));
    }
    *g = (gk_poisson_field){.data = (char *)source, .dtype = GK_FLOAT64, .system_stride = points};
    return GK_OK;
}

gk_status gk_poisson_make_adjoint_source(gk_context *context, const gk_poisson_solver *solver,
                                         int64_t systems, gk_poisson_field *g) {
    const gk_poisson_grid *grid = &solver->problem.grid;
    if (gk_poisson_has_equal_volumes(grid))
        return GK_OK;
    double *source;
    GK_TRY(GK_SCRATCH(context, context->backend, systems * grid->box.points, source));
    if (gk_poisson_is_singular(&solver->null_space)) {
        GK_TRY(load(context, grid, systems, g, source, false));
        GK_TRY(subtract_means(context, solver, systems, source, false));
    }
    return load(context, grid, systems, g, source, true);
}

gk_status gk_poisson_centre_adjoint(gk_context *context, const gk_poisson_solver *solver,
                                    int64_t systems, double *z) {
    if (gk_poisson_has_equal_volumes(&solver->problem.grid) ||
        !gk_poisson_is_singular(&solver->null_space))
        return GK_OK;
    return subtract_means(context, solver, systems, z, true);
}

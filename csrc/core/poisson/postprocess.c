/* Runs the kernels of postprocess.h over a batch. None of this needs a solver. */
#include "core/array.h"
#include "core/poisson/ops.h"
#include "core/poisson/staging.h"

/* ---- u in float32 ---- */

static gk_status check_overflow(gk_context *context, const void *overflowed) {
    if (!*(const bool *)overflowed)
        return GK_OK;
    return gk_fail(context, GK_VALUE_ERROR,
                   "u is float32, since rhs is no wider, but has values beyond float32's 3.4e38: "
                   "pass rhs as float64, or choose units that make u smaller");
}

gk_status gk_poisson_round_to_float32(gk_context *context, const gk_poisson_grid *grid,
                                      const double *u, const gk_array *result) {
    gk_poisson_narrow_args args = {.u = u};
    GK_TRY(gk_stage_output(context, context->backend, result, (void **)&args.narrowed));
    GK_TRY(gk_check_later(context, check_overflow, sizeof(bool), (void **)&args.overflowed));
    gk_poisson_loop loop = gk_poisson_loop_over(grid, 1);
    loop.box = gk_box_of(1, 1, gk_array_size(result));
    GK_TRY(context->backend->poisson->gk_poisson_narrow(context, &loop, &args));
    return gk_deliver_output(context, context->backend, result, args.narrowed);
}

/* ---- Staging a solution ---- */

/* `points` is the size of one system's u. */
static gk_status stage_solution(gk_context *context, const gk_poisson_solution_input *input,
                                int64_t points, gk_poisson_solution *solution) {
    GK_TRY(gk_poisson_stage_field(context, &input->u, points, &solution->u));
    GK_TRY(gk_poisson_stage_field(context, &input->unrounded, points, &solution->unrounded));
    return gk_poisson_stage_field(context, &input->remainder, points, &solution->remainder);
}

static void keep_outermost_plane(gk_poisson_input *input, int axis, int end) {
    if (!input->is_array)
        return;
    gk_array *array = &input->array;
    int along = array->ndim - GK_AXES + axis;
    if (end == GK_HIGH)
        array->data += (array->shape[along] - 1) * array->strides[along];
    array->shape[along] = 1;
}

/* Only that plane of u is copied, whatever the layout. */
static gk_status stage_outermost_plane(gk_context *context, const gk_poisson_solution_input *input,
                                       int axis, int end, int64_t points,
                                       gk_poisson_solution *solution) {
    gk_poisson_solution_input plane = *input;
    keep_outermost_plane(&plane.u, axis, end);
    keep_outermost_plane(&plane.unrounded, axis, end);
    keep_outermost_plane(&plane.remainder, axis, end);
    return stage_solution(context, &plane, points, solution);
}

static gk_poisson_solution solution_from(gk_poisson_solution solution, int64_t system) {
    solution.u = gk_poisson_field_from(solution.u, system);
    solution.unrounded = gk_poisson_field_from(solution.unrounded, system);
    solution.remainder = gk_poisson_field_from(solution.remainder, system);
    return solution;
}

/* ---- Arrays along one axis ---- */

gk_status gk_poisson_gradient(gk_context *context, const gk_poisson_grid *grid,
                              const gk_poisson_solution_input *input, int axis,
                              const gk_array *result) {
    if (gk_array_size(result) == 0)
        return GK_OK;
    int64_t points = grid->box.points;
    gk_poisson_solution solution;
    gk_poisson_output derivative;
    GK_TRY(stage_solution(context, input, points, &solution));
    GK_TRY(gk_poisson_stage_output(context, result, &derivative));

    gk_poisson_loop loop = gk_poisson_loop_over(grid, 0);
    GK_TRY(gk_poisson_stage_properties(context, &input->properties, &loop.grid));
    for (int64_t first = 0; first < input->systems; first += loop.systems) {
        loop.systems = gk_poisson_chunk_systems(context, points, input->systems - first);
        GK_TRY(GK_POISSON_RUN(context, &loop, gk_poisson_differentiate,
                              .solution = solution_from(solution, first), .axis = axis,
                              .derivative = gk_poisson_output_from(derivative, points, first)));
    }
    return gk_deliver_output(context, context->backend, result, derivative.data);
}

gk_status gk_poisson_face_fluxes(gk_context *context, const gk_poisson_grid *grid,
                                 const gk_poisson_solution_input *input,
                                 const gk_poisson_boundary_input *sides, int axis,
                                 const gk_array *result) {
    if (gk_array_size(result) == 0)
        return GK_OK;
    double *fluxes;
    GK_TRY(gk_stage_output(context, context->backend, result, (void **)&fluxes));
    int64_t points = grid->box.points, faces = gk_array_size(result) / input->systems;
    if (points == 0) { /* An empty axis still has one face. */
        GK_TRY(context->backend->clear(context, fluxes, gk_array_bytes(result)));
        return gk_deliver_output(context, context->backend, result, fluxes);
    }
    gk_poisson_solution solution;
    gk_poisson_boundary boundary;
    GK_TRY(stage_solution(context, input, points, &solution));
    GK_TRY(gk_poisson_stage_boundary(context, grid, sides, &boundary));

    gk_poisson_loop loop = gk_poisson_loop_over(grid, 0);
    GK_TRY(gk_poisson_stage_properties(context, &input->properties, &loop.grid));
    for (int64_t first = 0; first < input->systems; first += loop.systems) {
        loop.systems = gk_poisson_chunk_systems(context, points, input->systems - first);
        GK_TRY(GK_POISSON_RUN(context, &loop, gk_poisson_store_face_fluxes,
                              .solution = solution_from(solution, first),
                              .boundary = gk_poisson_boundary_from(boundary, first), .axis = axis,
                              .fluxes = fluxes + first * faces));
    }
    return gk_deliver_output(context, context->backend, result, fluxes);
}

/* ---- A sum for each system ---- */

/* Readies a loop for its first chunk, and allocates the sums of all chunks. */
static gk_status allocate_sums(gk_context *context, gk_poisson_loop *loop, int64_t systems,
                               double **sums) {
    loop->systems = gk_poisson_chunk_systems(context, loop->box.points, systems);
    GK_TRY(gk_poisson_allocate_partial_sums(context, loop));
    return GK_SCRATCH(context, context->backend, systems, *sums);
}

gk_status gk_poisson_flux(gk_context *context, const gk_poisson_grid *grid,
                          const gk_poisson_solution_input *input,
                          const gk_poisson_boundary_input *sides, const gk_poisson_input *region,
                          double *fluxes) {
    int64_t points = grid->box.points, systems = input->systems;
    memset(fluxes, 0, (size_t)systems * sizeof *fluxes);
    if (systems == 0 || points == 0)
        return GK_OK;
    gk_poisson_loop loop = gk_poisson_loop_over(grid, 0);
    GK_TRY(gk_poisson_stage_properties(context, &input->properties, &loop.grid));
    gk_poisson_sum_flux_args all;
    GK_TRY(stage_solution(context, input, points, &all.solution));
    GK_TRY(gk_poisson_stage_boundary(context, grid, sides, &all.boundary));
    GK_TRY(gk_poisson_stage_field(context, region, points, &all.region));
    GK_TRY(allocate_sums(context, &loop, systems, &all.fluxes));

    for (int64_t first = 0; first < systems; first += loop.systems) {
        loop.systems = gk_min(loop.systems, systems - first);
        GK_TRY(GK_POISSON_RUN(context, &loop, gk_poisson_sum_flux,
                              .solution = solution_from(all.solution, first),
                              .boundary = gk_poisson_boundary_from(all.boundary, first),
                              .region = all.region, .fluxes = all.fluxes + first));
    }
    return context->backend->download(context, fluxes, all.fluxes,
                                      (size_t)systems * sizeof *fluxes);
}

gk_status gk_poisson_side_flux(gk_context *context, const gk_poisson_grid *grid,
                               const gk_poisson_solution_input *input,
                               const gk_poisson_boundary_input *sides, int axis, int end,
                               double *fluxes) {
    int64_t systems = input->systems;
    memset(fluxes, 0, (size_t)systems * sizeof *fluxes);
    if (systems == 0 || grid->box.points == 0)
        return GK_OK;
    gk_poisson_loop loop = gk_poisson_loop_over(grid, 0);
    GK_TRY(gk_poisson_stage_properties(context, &input->properties, &loop.grid));
    loop.box = gk_side_box(&grid->box, axis);
    int64_t points = loop.box.points;
    gk_poisson_sum_side_flux_args all = {0};
    GK_TRY(stage_outermost_plane(context, input, axis, end, points, &all.own));
    if (grid->sides[axis][end].condition == GK_POISSON_PERIODIC)
        GK_TRY(stage_outermost_plane(context, input, axis, !end, points, &all.beyond));
    GK_TRY(gk_poisson_stage_field(context, &sides->sides[axis][end], points,
                                  &all.boundary.sides[axis][end]));
    GK_TRY(allocate_sums(context, &loop, systems, &all.fluxes));

    for (int64_t first = 0; first < systems; first += loop.systems) {
        loop.systems = gk_min(loop.systems, systems - first);
        GK_TRY(GK_POISSON_RUN(context, &loop, gk_poisson_sum_side_flux,
                              .own = solution_from(all.own, first),
                              .beyond = solution_from(all.beyond, first),
                              .boundary = gk_poisson_boundary_from(all.boundary, first),
                              .axis = axis, .end = end, .fluxes = all.fluxes + first));
    }
    return context->backend->download(context, fluxes, all.fluxes,
                                      (size_t)systems * sizeof *fluxes);
}

#include "core/poisson/staging.h"

#include "core/array.h"
#include "core/poisson/ops.h"
#include "core/tunable.h"

/* Chunks bound the workspace. This lowers the back end's own limit. */
GK_TUNABLE(poisson_chunk_points, INT64_MAX)

gk_status gk_poisson_stage_field(gk_context *context, const gk_poisson_input *input, int64_t points,
                                 gk_poisson_field *field) {
    *field = (gk_poisson_field){.constant = input->constant};
    if (!input->is_array)
        return GK_OK;
    field->dtype = input->array.dtype;
    field->system_stride = gk_array_size(&input->array) == points ? 0 : points;
    return gk_stage_input(context, context->backend, &input->array, (const void **)&field->data);
}

gk_status gk_poisson_stage_boundary(gk_context *context, const gk_poisson_grid *grid,
                                    const gk_poisson_boundary_input *input,
                                    gk_poisson_boundary *boundary) {
    *boundary = (gk_poisson_boundary){0};
    for (int axis = grid->first_axis; axis < GK_AXES; axis++)
        for (int end = GK_LOW; end <= GK_HIGH; end++)
            GK_TRY(gk_poisson_stage_field(context, &input->sides[axis][end],
                                          grid->box.points / grid->box.shape[axis],
                                          &boundary->sides[axis][end]));
    return GK_OK;
}

static gk_status stage_property(gk_context *context, const gk_poisson_input *input,
                                const double **values) {
    *values = NULL;
    return input->is_array
               ? gk_stage_input(context, context->backend, &input->array, (const void **)values)
               : GK_OK;
}

gk_status gk_poisson_stage_properties(gk_context *context, const gk_poisson_properties *properties,
                                      gk_poisson_grid *grid) {
    GK_TRY(stage_property(context, &properties->resistivity, &grid->resistivity));
    if (!grid->is_general)
        return GK_OK;
    for (int axis = grid->first_axis; axis < GK_AXES; axis++) {
        GK_TRY(stage_property(context, &properties->widths[axis], &grid->widths[axis]));
        GK_TRY(stage_property(context, &properties->coefficients[axis], &grid->coefficients[axis]));
        for (int end = GK_LOW; end <= GK_HIGH; end++)
            GK_TRY(stage_property(context, &properties->transfers.sides[axis][end],
                                  &grid->sides[axis][end].transfers));
    }
    return stage_property(context, &properties->shifts, &grid->shifts);
}

gk_status gk_poisson_stage_output(gk_context *context, const gk_array *result,
                                  gk_poisson_output *output) {
    output->item_size = result->dtype.size;
    return gk_stage_output(context, context->backend, result, &output->data);
}

gk_status gk_poisson_stage_arrays(gk_context *context, const gk_poisson_grid *grid,
                                  const gk_poisson_solve_inputs *inputs, const gk_array *result,
                                  gk_poisson_arrays *arrays) {
    int64_t points = grid->box.points;
    GK_TRY(gk_poisson_stage_field(context, &inputs->rhs, points, &arrays->rhs));
    GK_TRY(gk_poisson_stage_field(context, &inputs->fixed_values, points, &arrays->fixed_values));
    GK_TRY(gk_poisson_stage_boundary(context, grid, &inputs->boundary, &arrays->boundary));
    GK_TRY(gk_poisson_stage_field(context, &inputs->guess, points, &arrays->guess));
    GK_TRY(gk_stage_output(context, context->backend, result, (void **)&arrays->result));
    arrays->is_adjoint = inputs->is_adjoint;
    arrays->has_estimate =
        inputs->estimate.is_array && !arrays->guess.data && arrays->guess.constant == 0;
    if (!arrays->has_estimate)
        return GK_OK;
    gk_array staged;
    gk_array_like(result, arrays->result,
                  context->backend == &gk_cpu_backend ? GK_NO_GPU : context->gpu, &staged);
    return gk_copy(context, &staged, &inputs->estimate.array);
}

int64_t gk_poisson_chunk_systems(const gk_context *context, int64_t points, int64_t systems) {
    int64_t limit =
        gk_min(context->backend->poisson->chunk_points, gk_tunable_get(&poisson_chunk_points));
    return gk_clamp(limit / gk_max(points, GK_POISSON_MIN_PART_POINTS), 1, systems);
}

gk_poisson_field gk_poisson_field_from(gk_poisson_field field, int64_t system) {
    if (field.data)
        field.data += system * field.system_stride * field.dtype.size;
    return field;
}

gk_poisson_boundary gk_poisson_boundary_from(gk_poisson_boundary boundary, int64_t system) {
    for (int axis = 0; axis < GK_AXES; axis++)
        for (int end = GK_LOW; end <= GK_HIGH; end++)
            boundary.sides[axis][end] = gk_poisson_field_from(boundary.sides[axis][end], system);
    return boundary;
}

gk_poisson_output gk_poisson_output_from(gk_poisson_output output, int64_t points, int64_t system) {
    output.data = (char *)output.data + system * points * output.item_size;
    return output;
}

gk_poisson_arrays gk_poisson_arrays_from(const gk_poisson_arrays *all, int64_t points,
                                         int64_t system) {
    gk_poisson_arrays later = *all;
    later.rhs = gk_poisson_field_from(all->rhs, system);
    later.fixed_values = gk_poisson_field_from(all->fixed_values, system);
    later.guess = gk_poisson_field_from(all->guess, system);
    later.boundary = gk_poisson_boundary_from(all->boundary, system);
    later.result += system * points;
    return later;
}

gk_poisson_loop gk_poisson_loop_over(const gk_poisson_grid *grid, int64_t systems) {
    return (gk_poisson_loop){.grid = *grid, .box = grid->box, .systems = systems};
}

gk_status gk_poisson_allocate_partial_sums(gk_context *context, gk_poisson_loop *loop) {
    return GK_SCRATCH(context, context->backend,
                      gk_poisson_partial_sum_count(&loop->box, loop->systems), loop->partial_sums);
}

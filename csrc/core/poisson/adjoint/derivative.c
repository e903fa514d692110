/* Runs the kernels that give one parameter's derivatives. This needs no solver, and never waits. */
#include "core/array.h"
#include "core/poisson/ops.h"
#include "core/poisson/staging.h"

static gk_status stage_fields(gk_context *context, const gk_poisson_grid *grid,
                              const gk_poisson_adjoint_input *input,
                              gk_poisson_adjoint_fields *fields) {
    GK_TRY(gk_poisson_stage_field(context, &input->u, grid->box.points, &fields->u));
    GK_TRY(gk_poisson_stage_field(context, &input->g, grid->box.points, &fields->g));
    GK_TRY(gk_poisson_stage_field(context, &input->z, grid->box.points, &fields->z));
    return gk_poisson_stage_boundary(context, grid, &input->boundary, &fields->boundary);
}

static gk_poisson_adjoint_fields fields_from(const gk_poisson_adjoint_fields *all, int64_t system) {
    return (gk_poisson_adjoint_fields){.u = gk_poisson_field_from(all->u, system),
                                       .g = gk_poisson_field_from(all->g, system),
                                       .z = gk_poisson_field_from(all->z, system),
                                       .boundary = gk_poisson_boundary_from(all->boundary, system)};
}

static bool lies_on_side(gk_poisson_parameter parameter) {
    return parameter.kind == GK_POISSON_OF_SIDE_VALUE || parameter.kind == GK_POISSON_OF_TRANSFER;
}

int64_t gk_poisson_parameter_size(const gk_poisson_grid *grid, gk_poisson_parameter parameter) {
    int64_t side = gk_side_box(&grid->box, parameter.axis).points;
    if (lies_on_side(parameter))
        return side;
    return grid->box.points + (parameter.kind == GK_POISSON_OF_FACES ? side : 0);
}

static gk_status run_chunk(gk_context *context, const gk_poisson_loop *loop,
                           const gk_poisson_differentiate_at_points_args *args) {
    const gk_poisson_ops *ops = context->backend->poisson;
    if (lies_on_side(args->parameter))
        return ops->gk_poisson_differentiate_at_side(context, loop, args);
    if (args->parameter.kind == GK_POISSON_OF_FACES)
        return ops->gk_poisson_differentiate_at_faces(context, loop, args);
    return ops->gk_poisson_differentiate_at_points(context, loop, args);
}

gk_status gk_poisson_derivative(gk_context *context, const gk_poisson_grid *grid,
                                const gk_poisson_adjoint_input *input,
                                gk_poisson_parameter parameter, const gk_array *result) {
    if (gk_array_size(result) == 0)
        return GK_OK;
    gk_poisson_output output;
    GK_TRY(gk_poisson_stage_output(context, result, &output));
    if (grid->box.points == 0 || input->systems == 0) {
        GK_TRY(context->backend->clear(context, output.data, gk_array_bytes(result)));
        return gk_deliver_output(context, context->backend, result, output.data);
    }
    int64_t size = gk_poisson_parameter_size(grid, parameter);
    int64_t results = gk_max(gk_array_size(result) / size, 1);
    gk_poisson_loop loop =
        gk_poisson_loop_over(grid, gk_poisson_chunk_systems(context, size, results));
    if (lies_on_side(parameter))
        loop.box = gk_side_box(&grid->box, parameter.axis);
    gk_poisson_adjoint_fields fields;
    GK_TRY(gk_poisson_stage_properties(context, &input->properties, &loop.grid));
    GK_TRY(stage_fields(context, grid, input, &fields));
    GK_TRY(gk_poisson_allocate_partial_sums(context, &loop));
    for (int64_t first = 0; first < results; first += loop.systems) {
        loop.systems = gk_min(loop.systems, results - first);
        GK_TRY(run_chunk(context, &loop,
                         &(gk_poisson_differentiate_at_points_args){
                             .fields = fields_from(&fields, first),
                             .parameter = parameter,
                             .shared_by = input->systems / results,
                             .is_total = result->ndim == 0,
                             .result = gk_poisson_output_from(output, size, first)}));
    }
    return gk_deliver_output(context, context->backend, result, output.data);
}

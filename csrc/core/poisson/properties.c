/* Runs the kernels of properties.h. */
#include "core/array.h"
#include "core/poisson/ops.h"
#include "core/poisson/staging.h"

gk_status gk_poisson_copy_property(gk_context *context, const gk_poisson_input *given,
                                   const gk_array *copy, double *least, double *largest) {
    const gk_backend *backend = context->backend;
    gk_poisson_loop loop = {.box = gk_box_of(1, 1, gk_array_size(copy)), .systems = 1};
    *least = *largest = 0;
    if (loop.box.points == 0)
        return GK_OK;
    gk_poisson_load_property_args args;
    GK_TRY(gk_poisson_stage_field(context, given, loop.box.points, &args.given));
    GK_TRY(gk_stage_output(context, backend, copy, (void **)&args.values));
    GK_TRY(GK_SCRATCH(context, backend, 1, args.extremes));
    GK_TRY(gk_poisson_allocate_partial_sums(context, &loop));
    GK_TRY(backend->poisson->gk_poisson_load_property(context, &loop, &args));

    gk_poisson_extremes extremes;
    GK_TRY(backend->download(context, &extremes, args.extremes, sizeof extremes));
    *least = 1 / extremes.largest_inverse;
    *largest = extremes.largest;
    return gk_deliver_output(context, backend, copy, args.values);
}

gk_status gk_poisson_make_resistivity(gk_context *context, const gk_poisson_grid *grid,
                                      const gk_poisson_properties *properties,
                                      const gk_poisson_input *coefficient,
                                      const gk_poisson_input *fixed, const gk_array *resistivity,
                                      gk_poisson_statistics *statistics) {
    const gk_backend *backend = context->backend;
    int64_t points = grid->box.points;
    *statistics = (gk_poisson_statistics){.mean_coefficient = 1};
    if (points == 0)
        return GK_OK;

    gk_poisson_loop loop = gk_poisson_loop_over(grid, 1);
    gk_poisson_invert_coefficient_args args;
    GK_TRY(gk_poisson_stage_properties(context, properties, &loop.grid));
    GK_TRY(gk_poisson_stage_field(context, coefficient, points, &args.coefficient));
    GK_TRY(gk_poisson_stage_field(context, fixed, points, &args.fixed));
    GK_TRY(gk_stage_output(context, backend, resistivity, (void **)&args.resistivity));
    GK_TRY(GK_SCRATCH(context, backend, 1, args.sums));
    GK_TRY(gk_poisson_allocate_partial_sums(context, &loop));
    GK_TRY(backend->poisson->gk_poisson_invert_coefficient(context, &loop, &args));

    gk_poisson_coefficient_sums sums;
    GK_TRY(backend->download(context, &sums, args.sums, sizeof sums));
    if (isnan(sums.coefficient))
        return gk_fail(context, GK_VALUE_ERROR, "coefficient must be from 0 to %g everywhere",
                       GK_POISSON_MAX_COEFFICIENT);
    statistics->insulators = (int64_t)sums.insulators;
    statistics->fixed_points = (int64_t)sums.fixed_points;
    int64_t free_points = points - statistics->insulators - statistics->fixed_points;
    if (free_points > 0)
        statistics->mean_coefficient = sums.coefficient / (double)free_points;
    return gk_deliver_output(context, backend, resistivity, args.resistivity);
}

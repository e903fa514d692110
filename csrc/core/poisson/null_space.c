#include "core/poisson/null_space.h"

#include "core/poisson/ops.h"
#include "core/poisson/staging.h"

/* A right-hand side that was balanced in its own dtype is off by the rounding of what it was made
 * from, which may have been larger. So only this share of the dtype's digits is trusted. */
#define TRUSTED_DIGITS 0.75

static int mantissa_bits(gk_dtype dtype) {
    if (dtype.kind == GK_BFLOAT)
        return 7;
    return dtype.kind != GK_FLOAT || dtype.size == 8 ? 52 : dtype.size == 4 ? 23 : 10;
}

gk_poisson_rounding gk_poisson_rounding_of(const gk_poisson_grid *grid, gk_dtype dtype) {
    double relative = exp2(-TRUSTED_DIGITS * mantissa_bits(dtype)), spacing = INFINITY;
    for (int axis = grid->first_axis; axis < GK_AXES; axis++)
        spacing = fmin(spacing, grid->spacing[axis]);
    return (gk_poisson_rounding){.relative = relative,
                                 .absolute = relative / spacing,
                                 .inverse_points = 1 / (double)grid->box.points};
}

bool gk_poisson_has_anchoring_side(const gk_poisson_grid *grid) {
    for (int axis = 0; axis < GK_AXES; axis++)
        for (int end = GK_LOW; end <= GK_HIGH; end++)
            if (gk_poisson_side_anchors(&grid->sides[axis][end]))
                return true;
    return false;
}

gk_status gk_poisson_null_space_find(gk_context *context, gk_poisson_null_space *space,
                                     const gk_poisson_problem *problem) {
    const gk_poisson_grid *grid = &problem->grid;
    if (grid->shift > 0)
        return GK_OK;
    if (problem->statistics.insulators == 0 && !problem->statistics.has_closed_faces) {
        /* Then a component is either the whole grid, or meets a fixed point. */
        space->components.count = problem->statistics.fixed_points == 0 &&
                                  grid->largest_shift == 0 && !gk_poisson_has_anchoring_side(grid);
        return GK_OK;
    }

    GK_TRY(gk_poisson_buffer_reserve(context, &space->labels,
                                     (size_t)(grid->box.points + 1) * sizeof(int64_t)));
    int64_t *labels = space->components.labels = space->labels.memory;
    int64_t *count = labels + grid->box.points;
    GK_TRY(context->backend->clear(context, count, sizeof *count));
    gk_poisson_loop loop = gk_poisson_loop_over(grid, 1);
    GK_TRY(GK_POISSON_RUN(context, &loop, gk_poisson_init_labels, .labels = labels));
    GK_TRY(GK_POISSON_RUN(context, &loop, gk_poisson_join_labels, .labels = labels));
    GK_TRY(GK_POISSON_RUN(context, &loop, gk_poisson_flatten_labels, .labels = labels));
    GK_TRY(
        GK_POISSON_RUN(context, &loop, gk_poisson_number_roots, .labels = labels, .count = count));
    return context->backend->download(context, &space->components.count, count, sizeof *count);
}

void gk_poisson_null_space_lay_out(gk_poisson_null_space *space, gk_poisson_bump *workspace,
                                   int64_t systems) {
    space->components.totals = gk_poisson_bump_allocate(
        workspace, systems * space->components.count, sizeof(gk_poisson_component));
    space->imbalance_key = gk_poisson_bump_allocate(workspace, 1, sizeof(int64_t));
}

void gk_poisson_null_space_free(gk_poisson_null_space *space) {
    gk_poisson_buffer_free(&space->labels);
}

/* ---- Projection ---- */

typedef struct {
    bool weights_by_volume;
    int64_t *imbalance_key; /* May be null. */
    gk_poisson_rounding rounding;
} projection;

/* The states must hold the 1-norm of x. */
static gk_status subtract_means(gk_context *context, gk_poisson_components components,
                                const gk_poisson_loop *loop, double *x, projection how) {
    const gk_backend *backend = context->backend;
    GK_TRY(backend->clear(context, components.totals,
                          (size_t)(loop->systems * components.count) * sizeof *components.totals));
    gk_poisson_sum_components_args sums = {
        .components = components, .x = x, .weights_by_volume = how.weights_by_volume};
    GK_TRY(backend->poisson->sum_components(context, loop, &sums));

    gk_poisson_loop over_components = *loop;
    over_components.box = gk_box_of(1, 1, components.count);
    GK_TRY(GK_POISSON_RUN(context, &over_components, gk_poisson_average_components,
                          .totals = components.totals, .largest_mean_key = how.imbalance_key,
                          .rounding = how.rounding));
    return GK_POISSON_RUN(context, loop, gk_poisson_subtract_means, .components = components,
                          .x = x);
}

/* A is symmetric only with its rows weighted by volume, so b must balance by volume. */
gk_status gk_poisson_project_b(gk_context *context, const gk_poisson_null_space *space,
                               const gk_poisson_loop *loop, double *b, gk_dtype dtype) {
    projection how = {.weights_by_volume = true,
                      .imbalance_key = space->imbalance_key,
                      .rounding = gk_poisson_rounding_of(&loop->grid, dtype)};
    return subtract_means(context, space->components, loop, b, how);
}

gk_status gk_poisson_project_residual(gk_context *context, const gk_poisson_null_space *space,
                                      const gk_poisson_loop *loop, double *residual) {
    GK_TRY(GK_POISSON_RUN(context, loop, gk_poisson_abs_sum, .x = residual));
    return subtract_means(context, space->components, loop, residual,
                          (projection){.weights_by_volume = true});
}

gk_status gk_poisson_project_u(gk_context *context, const gk_poisson_null_space *space,
                               const gk_poisson_loop *loop, double *u) {
    GK_TRY(GK_POISSON_RUN(context, loop, gk_poisson_abs_sum, .x = u));
    return subtract_means(context, space->components, loop, u, (projection){0});
}

gk_status gk_poisson_reset_imbalance(gk_context *context, const gk_poisson_null_space *space) {
    return context->backend->clear(context, space->imbalance_key, sizeof(int64_t));
}

gk_status gk_poisson_download_imbalance(gk_context *context, const gk_poisson_null_space *space,
                                        double *imbalance) {
    int64_t key;
    GK_TRY(context->backend->download(context, &key, space->imbalance_key, sizeof key));
    *imbalance = gk_poisson_mean_of_key(key);
    return GK_OK;
}

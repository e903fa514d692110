#include "core/poisson/multigrid/hierarchy.h"

#include "core/poisson/cg/preconditioner.h"
#include "core/poisson/multigrid/stretching.h"
#include "core/poisson/ops.h"
#include "core/poisson/staging.h"

/* An axis is halved if it is at least about half as strongly connected as the strongest. This is
 * the square of that ratio. */
#define STRENGTH_THRESHOLD 0.24

static gk_mg_level *coarsest(gk_mg_hierarchy *hierarchy) {
    return &hierarchy->levels[hierarchy->count - 1];
}

static gk_poisson_loop loop_over_coarsest(gk_mg_hierarchy *hierarchy) {
    gk_poisson_loop loop = gk_poisson_loop_over(hierarchy->grid, 1);
    loop.box = coarsest(hierarchy)->A.box;
    loop.coarsened_axis = coarsest(hierarchy)->coarsened_axis;
    return loop;
}

static bool is_periodic(const gk_mg_hierarchy *hierarchy, int axis) {
    return hierarchy->grid->sides[axis][GK_LOW].condition == GK_POISSON_PERIODIC;
}

/* ---- Memory ---- */

static int64_t map_length(const gk_mg_level *level) {
    return level->P.fine_box.shape[level->coarsened_axis] +
           level->A.box.shape[level->coarsened_axis];
}

static void lay_out_operator(void *owner, gk_poisson_bump *bump) {
    gk_mg_hierarchy *hierarchy = owner;
    gk_cg_allocate_matrix(&coarsest(hierarchy)->A, hierarchy->grid->first_axis, bump);
}

/* What the cycle needs. Level 0's operator is that of conjugate gradients. */
static void lay_out_level(void *owner, gk_poisson_bump *bump) {
    gk_mg_hierarchy *hierarchy = owner;
    gk_mg_level *level = coarsest(hierarchy);
    int64_t points = level->A.box.points;
    bool is_coarse = hierarchy->count > 1;
    if (level->is_smoothed && is_coarse)
        lay_out_operator(hierarchy, bump);
    if (level->is_smoothed)
        level->inverse_diagonal = gk_poisson_bump_allocate(bump, points, sizeof(float));
    if (is_coarse) {
        level->P.own_weight = gk_poisson_bump_allocate(bump, points, sizeof(float));
        level->P.next_weight = gk_poisson_bump_allocate(bump, points, sizeof(float));
    }
    if (level->P.has_map)
        level->P.map = gk_poisson_bump_allocate(bump, map_length(level), sizeof *level->P.map);
}

static gk_status append_level(gk_context *context, gk_mg_hierarchy *hierarchy, gk_mg_level level) {
    hierarchy->levels[hierarchy->count++] = level;
    if (!level.is_smoothed)
        GK_TRY(gk_poisson_lay_out_in_scratch(context, context->backend, lay_out_operator, hierarchy,
                                             &(gk_poisson_bump){0}));
    return gk_poisson_lay_out_in_buffer(context, &coarsest(hierarchy)->memory, lay_out_level,
                                        hierarchy);
}

void gk_mg_hierarchy_free(gk_mg_hierarchy *hierarchy) {
    for (int level = 0; level < hierarchy->count; level++)
        gk_poisson_buffer_free(&hierarchy->levels[level].memory);
}

/* ---- Coarsening ---- */

/* Gives a bit for each axis of the coarsest level that is strongly connected. */
static gk_status find_strong_axes(gk_context *context, gk_mg_hierarchy *hierarchy, unsigned *axes) {
    const gk_mg_level *level = coarsest(hierarchy);
    gk_poisson_loop loop = loop_over_coarsest(hierarchy);
    gk_mg_strengths *on_device, sums;
    GK_TRY(GK_SCRATCH(context, context->backend, 1, on_device));
    GK_TRY(gk_poisson_allocate_partial_sums(context, &loop));
    GK_TRY(GK_POISSON_RUN(context, &loop, gk_mg_strength, .A = level->A,
                          .inverse_diagonal = level->inverse_diagonal, .sums = on_device));
    GK_TRY(context->backend->download(context, &sums, on_device, sizeof sums));

    /* A line that is not periodic has one face fewer than points, which would bias short axes. */
    double strengths[GK_AXES], strongest = 0;
    for (int axis = 0; axis < GK_AXES; axis++) {
        int64_t length = loop.box.shape[axis], faces = length - !is_periodic(hierarchy, axis);
        strengths[axis] = length > 1 ? sums.squared[axis] * (double)length / (double)faces : 0;
        strongest = fmax(strongest, strengths[axis]);
    }
    *axes = 0;
    for (int axis = 0; axis < GK_AXES; axis++)
        if (loop.box.shape[axis] > 1 && !(strengths[axis] < STRENGTH_THRESHOLD * strongest))
            *axes |= 1U << axis;
    return GK_OK;
}

/* Around a periodic axis of odd length, two fine neighbours both become coarse points. If those
 * were the same two on every level, their face would grow too strong to smooth; so the ends take
 * turns. */
static int end_without_odd_child(const gk_mg_hierarchy *hierarchy, int axis) {
    int halvings = 0;
    for (int level = 1; level < hierarchy->count; level++)
        halvings += hierarchy->levels[level].coarsened_axis == axis;
    return is_periodic(hierarchy, axis) && halvings % 2 ? GK_LOW : GK_HIGH;
}

/* How each axis of a smoothed level is coarsened. */
typedef struct {
    int64_t lengths[GK_AXES];
    int32_t *maps[GK_AXES]; /* On the host. Null where an axis is halved, or stays. */
} coarsening;

static gk_status plan_coarsening(gk_context *context, gk_mg_hierarchy *hierarchy,
                                 gk_mg_stretching *stretching, coarsening *plan) {
    const int64_t *shape = coarsest(hierarchy)->A.box.shape;
    double spacing = gk_mg_spacing_to_drop(stretching);
    unsigned strong_axes = 0;
    if (spacing == 0)
        GK_TRY(find_strong_axes(context, hierarchy, &strong_axes));
    for (int axis = 0; axis < GK_AXES; axis++) {
        plan->lengths[axis] = strong_axes >> axis & 1 ? gk_ceil_div(shape[axis], 2) : shape[axis];
        plan->maps[axis] = NULL;
        if (spacing == 0 || shape[axis] == 1)
            continue;
        GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, 2 * shape[axis], plan->maps[axis]));
        gk_mg_drop_points(stretching, axis, spacing, plan->maps[axis]);
        plan->lengths[axis] = stretching->lengths[axis];
        if (2 * plan->lengths[axis] == shape[axis])
            plan->maps[axis] = NULL;
    }
    return GK_OK;
}

static gk_status coarsen_axis(gk_context *context, gk_mg_hierarchy *hierarchy,
                              const coarsening *plan, int axis) {
    gk_poisson_matrix fine = coarsest(hierarchy)->A;
    gk_box box = fine.box;
    box.shape[axis] = plan->lengths[axis];
    gk_mg_level added = {.is_smoothed = memcmp(box.shape, plan->lengths, sizeof box.shape) == 0,
                         .A.box = gk_box_of(box.shape[0], box.shape[1], box.shape[2]),
                         .coarsened_axis = axis,
                         .P.has_map = plan->maps[axis] != NULL,
                         .P.fine_box = fine.box};
    added.P.lacks_odd_child[end_without_odd_child(hierarchy, axis)] = fine.box.shape[axis] % 2;
    GK_TRY(append_level(context, hierarchy, added));

    const gk_mg_level *level = coarsest(hierarchy);
    if (level->P.has_map)
        GK_TRY(context->backend->upload(context, level->P.map, plan->maps[axis],
                                        (size_t)map_length(level) * sizeof *level->P.map));
    gk_poisson_loop loop = loop_over_coarsest(hierarchy);
    GK_TRY(
        GK_POISSON_RUN(context, &loop, gk_mg_interpolation_weights, .fine = fine, .P = level->P));
    return GK_POISSON_RUN(context, &loop, gk_mg_coarse_operator, .fine = fine, .P = level->P,
                          .coarse = level->A);
}

gk_status gk_mg_hierarchy_build(gk_context *context, gk_mg_hierarchy *hierarchy,
                                const gk_poisson_grid *grid, const gk_poisson_matrix *A) {
    hierarchy->grid = grid;
    GK_TRY(append_level(context, hierarchy, (gk_mg_level){.is_smoothed = true, .A = *A}));
    gk_mg_stretching stretching;
    GK_TRY(gk_mg_read_stretching(context, grid, &stretching));
    const struct gk_scratch_block *mark = context->scratch;
    for (;;) {
        const gk_mg_level *level = coarsest(hierarchy);
        gk_poisson_loop loop = loop_over_coarsest(hierarchy);
        GK_TRY(GK_POISSON_RUN(context, &loop, gk_mg_invert_diagonal, .A = level->A,
                              .inverse_diagonal = level->inverse_diagonal));
        if (level->A.box.points == 1)
            return GK_OK;
        coarsening plan;
        GK_TRY(plan_coarsening(context, hierarchy, &stretching, &plan));
        for (int axis = 0; axis < GK_AXES; axis++)
            if (plan.lengths[axis] < level->A.box.shape[axis])
                GK_TRY(coarsen_axis(context, hierarchy, &plan, axis));
        gk_rewind_scratch(context, mark);
    }
}

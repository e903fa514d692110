/* One V-cycle of multigrid in float32, as the preconditioner of conjugate gradients.
 *
 * It has two sweeps of smoothing before and after each coarse-grid correction. The coarsest level
 * has one point, which a single undamped sweep solves.
 *
 * The cycle is the same in every iteration, so it is recorded as a list of steps, once for each
 * workspace, and then replayed.
 */
#include <stdlib.h>

#include "core/context.h"
#include "core/poisson/cg/preconditioner.h"
#include "core/poisson/multigrid/hierarchy.h"
#include "core/poisson/multigrid/ops.h"
#include "core/poisson/ops.h"
#include "core/tunable.h"

enum { SMOOTHING_STEPS = 4, TRANSFER_STEPS = 2 }; /* The most that a level has. */

#define MIN_UNEVEN_SHARE 0.6 /* Of the least eigenvalue that the smoother aims at. */

/* Lowers the back end's `max_points`. */
GK_TUNABLE(poisson_fused_points, INT64_MAX)

/* A level approximates the solution of A z = r. If it is not smoothed, all three are one vector. */
typedef struct {
    float *r, *z, *spare;
} level_vectors;

typedef struct {
    gk_mg_hierarchy hierarchy;
    level_vectors vectors[GK_MG_MAX_LEVELS];
    float omega[2]; /* Of the smoother's two sweeps. */
    int step_count;
    gk_mg_step *steps, *device_steps;
} multigrid;

/* ---- Recording the cycle ---- */

static int64_t max_steps(const multigrid *mg) {
    int64_t count = 0;
    for (int depth = 0; depth < mg->hierarchy.count; depth++)
        count += TRANSFER_STEPS + (mg->hierarchy.levels[depth].is_smoothed ? SMOOTHING_STEPS : 0);
    return count;
}

/* Appends a step over the points of `level`, and returns it for its arguments to be set. */
static gk_mg_step *record(multigrid *mg, gk_mg_step_kind kind, const gk_mg_level *level) {
    gk_mg_step *step = &mg->steps[mg->step_count++];
    *step = (gk_mg_step){.kind = kind,
                         .first_axis = mg->hierarchy.grid->first_axis,
                         .coarsened_axis = level->coarsened_axis,
                         .box = level->A.box};
    return step;
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each level. */
static void record_v_cycle(multigrid *mg, int depth) {
    const gk_mg_level *level = &mg->hierarchy.levels[depth];
    gk_poisson_matrix A = level->A;
    float *r = mg->vectors[depth].r, *z = mg->vectors[depth].z, *spare = mg->vectors[depth].spare;

    /* Even on a grid of one point, the cycle must end with postsmoothing. */
    bool is_solved = depth > 0 && depth + 1 == mg->hierarchy.count;
    if (level->is_smoothed)
        record(mg, GK_MG_PRESMOOTH, level)->presmooth = (gk_mg_presmooth_args){
            .A = A,
            .inverse_diagonal = level->inverse_diagonal,
            .r = r,
            .z = z,
            .omega = {is_solved ? 1 : mg->omega[0], is_solved ? 0 : mg->omega[1]}};

    /* The coarse-grid correction: z += P (the next level's solution for the restricted residual).
     */
    if (depth + 1 < mg->hierarchy.count) {
        const gk_mg_level *coarse = level + 1;
        if (level->is_smoothed)
            record(mg, GK_MG_RESIDUAL, level)->residual =
                (gk_mg_residual_args){.A = A, .r = r, .z = z, .residual = spare};
        record(mg, GK_MG_RESTRICT, coarse)->restriction = (gk_mg_restrict_args){
            .P = coarse->P, .fine = spare, .coarse = mg->vectors[depth + 1].r};
        record_v_cycle(mg, depth + 1);
        record(mg, GK_MG_PROLONG, coarse)->prolongation =
            (gk_mg_prolong_args){.P = coarse->P,
                                 .coarse = mg->vectors[depth + 1].z,
                                 .fine = z,
                                 .keep = level->is_smoothed};
    }

    if (level->is_smoothed && !is_solved) {
        record(mg, GK_MG_POSTSMOOTH, level)->postsmooth =
            (gk_mg_postsmooth_args){.A = A, .r = r, .z = z, .next_z = spare, .omega = mg->omega[0]};
        record(mg, GK_MG_POSTSMOOTH, level)->postsmooth =
            (gk_mg_postsmooth_args){.A = A, .r = r, .z = spare, .next_z = z, .omega = mg->omega[1]};
    }
}

/* ---- Replaying it ---- */

static gk_status run_step(gk_context *context, gk_poisson_loop loop, const gk_mg_step *step) {
    const gk_poisson_ops *ops = context->backend->poisson;
    loop.box = step->box;
    loop.coarsened_axis = step->coarsened_axis;
    switch (step->kind) {
    case GK_MG_PRESMOOTH: return ops->gk_mg_presmooth(context, &loop, &step->presmooth);
    case GK_MG_RESIDUAL: return ops->gk_mg_residual(context, &loop, &step->residual);
    case GK_MG_RESTRICT:
        return (step->restriction.P.has_map ? ops->gk_mg_restrict_by_map : ops->gk_mg_restrict)(
            context, &loop, &step->restriction);
    case GK_MG_PROLONG:
        return (step->prolongation.P.has_map ? ops->gk_mg_prolong_by_map : ops->gk_mg_prolong)(
            context, &loop, &step->prolongation);
    default: return ops->gk_mg_postsmooth(context, &loop, &step->postsmooth);
    }
}

/* Level 0 is smoothed, so the last step is a sweep of postsmoothing. It also sums beta. */
static gk_status apply(gk_context *context, void *self, const gk_poisson_loop *loop,
                       const float *p) {
    const multigrid *mg = self;
    int last = mg->step_count - 1;
    for (int i = 0; i < last; i++)
        GK_TRY(run_step(context, *loop, &mg->steps[i]));
    return GK_POISSON_RUN(context, loop, gk_mg_postsmooth_with_beta,
                          .sweep = mg->steps[last].postsmooth, .p = p);
}

static bool has_rounds(const gk_context *context, const void *self) {
    const multigrid *mg = self;
    const gk_mg_ops *ops = context->backend->poisson->multigrid;
    return ops && max_steps(mg) <= ops->max_steps &&
           mg->hierarchy.grid->box.points <=
               gk_min(ops->max_points, gk_tunable_get(&poisson_fused_points));
}

static gk_status run_round(gk_context *context, void *self, const gk_poisson_loop *loop,
                           const gk_cg_round *round) {
    const multigrid *mg = self;
    return context->backend->poisson->multigrid->run_round(context, loop, mg->device_steps,
                                                           mg->step_count, round);
}

/* ---- Set-up ---- */

/* The reciprocals of the roots of the degree-2 Chebyshev polynomial on [1 / dimensions, 2]. That
 * range holds the eigenvalues of A / diagonal for the high frequencies, which the next level cannot
 * correct. Uneven cells leave each level somewhat anisotropic, which lowers them. */
static void choose_omegas(const gk_poisson_grid *grid, float omega[2]) {
    double lowest =
        fmax(1 / gk_poisson_stretch(grid), MIN_UNEVEN_SHARE) / (GK_AXES - grid->first_axis);
    for (int i = 0; i < 2; i++)
        omega[i] = (float)(2 / (2 + lowest + (i ? -M_SQRT1_2 : M_SQRT1_2) * (2 - lowest)));
}

static gk_status set_up(gk_context *context, void *self, const gk_poisson_grid *grid,
                        const gk_poisson_matrix *A) {
    multigrid *mg = self;
    choose_omegas(grid, mg->omega);
    GK_TRY(gk_mg_hierarchy_build(context, &mg->hierarchy, grid, A));
    return gk_malloc(context, (size_t)max_steps(mg) * sizeof *mg->steps, (void **)&mg->steps);
}

static void lay_out(void *self, gk_poisson_bump *workspace, int64_t systems, float *r, float *z) {
    multigrid *mg = self;
    for (int depth = 0; depth < mg->hierarchy.count; depth++) {
        const gk_mg_level *level = &mg->hierarchy.levels[depth];
        level_vectors *vectors = &mg->vectors[depth];
        int64_t length = systems * level->A.box.points;
        vectors->r = depth == 0 ? r : gk_poisson_bump_allocate(workspace, length, sizeof(float));
        vectors->z = vectors->spare = vectors->r;
        if (level->is_smoothed) {
            vectors->z =
                depth == 0 ? z : gk_poisson_bump_allocate(workspace, length, sizeof(float));
            vectors->spare = gk_poisson_bump_allocate(workspace, length, sizeof(float));
        }
    }
    mg->device_steps = gk_poisson_bump_allocate(workspace, max_steps(mg), sizeof *mg->steps);
}

static gk_status bind_workspace(gk_context *context, void *self) {
    multigrid *mg = self;
    mg->step_count = 0;
    record_v_cycle(mg, 0);
    return context->backend->upload(context, mg->device_steps, mg->steps,
                                    (size_t)mg->step_count * sizeof *mg->steps);
}

static void destroy(void *self) {
    multigrid *mg = self;
    free(mg->steps);
    gk_mg_hierarchy_free(&mg->hierarchy);
}

const gk_cg_preconditioner gk_mg_preconditioner = {
    .size = sizeof(multigrid),
    .set_up = set_up,
    .lay_out = lay_out,
    .bind_workspace = bind_workspace,
    .apply = apply,
    .has_rounds = has_rounds,
    .run_round = run_round,
    .destroy = destroy,
};

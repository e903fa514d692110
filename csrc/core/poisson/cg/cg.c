/* Preconditioned conjugate gradients (PCG), in the flexible form and in mixed precision:
 *
 *     r = b - A u
 *     repeat:  solve M z = r
 *              beta = -z.A p_old / p_old.A p_old      p = z + beta p_old
 *              alpha = p.r / p.A p                    u = u + alpha p
 *              r = b - A u
 *
 * This beta makes p conjugate to p_old, and this alpha minimises the energy along p, even if M is
 * inexact. So r, z, p and M can be float32: they only choose a direction. u is float64, and r is
 * computed from u itself, not by the usual recurrence, so it cannot drift.
 *
 * CG needs a symmetric matrix, so it runs on V A u = V b, where the diagonal V holds the points'
 * volumes. To fit float32, its arrays are scaled too:
 *
 *     cg->A = V A / unit        cg->r = r_scale V (b - A u)
 *
 * alpha divides out both scales, and that of z does not matter.
 *
 * The scalars stay on the device, in each system's state. kernels.h has the arithmetic. The host
 * queues each kernel and tests each iteration, unless the preconditioner can run rounds (round.h).
 */
#include <stdlib.h>

#include "core/context.h"
#include "core/poisson/cg/preconditioner.h"
#include "core/poisson/method.h"
#include "core/poisson/ops.h"
#include "core/poisson/staging.h"
#include "core/tunable.h"

enum { MAX_ROUND = 32 }; /* Iterations. */

/* Lowers that. */
GK_TUNABLE(poisson_round_iterations, MAX_ROUND)
GK_COUNTER(poisson_rounds)

/* Iterations times points. Ctrl-C waits for a round, and this is a few hundredths of a second. */
#define MAX_ROUND_UPDATES ((int64_t)1 << 26)

/* What crosses the link for a round, in one piece. The residual norms follow the records. */
typedef struct {
    int last_wanted;
    gk_poisson_convergence convergence[];
} round_log;

/* Kernels read their neighbours' u and p while they write the next, so each has two vectors. */
typedef struct {
    const gk_poisson_grid *grid;
    gk_poisson_matrix A; /* For beta, alpha and the preconditioner. */
    gk_poisson_wide_matrix wide_A;
    double unit; /* A typical conductance. */
    gk_poisson_buffer matrix_memory, u_memory;
    double *spare_u; /* Only during a solve. */
    float *r, *z, *p, *spare_p;

    const gk_cg_preconditioner *preconditioner;
    void *preconditioner_data;

    bool has_high_contrast;
    bool has_rounds;
    round_log *log; /* On the device. */
} cg_solver;

/* ---- Set-up ---- */

static const gk_cg_preconditioner *const PRECONDITIONERS[] = {
    [GK_POISSON_MULTIGRID] = &gk_mg_preconditioner,
};

static void lay_out_matrix(void *owner, gk_poisson_bump *bump) {
    cg_solver *cg = owner;
    gk_cg_allocate_matrix(&cg->A, cg->grid->first_axis, bump);
    if (!cg->grid->is_general)
        return;
    int64_t points = cg->A.box.points;
    for (int axis = cg->grid->first_axis; axis < GK_AXES; axis++)
        cg->wide_A.conductance[axis] = gk_poisson_bump_allocate(bump, points, sizeof(double));
    cg->wide_A.row_sum = gk_poisson_bump_allocate(bump, points, sizeof(double));
}

static gk_status assemble_matrix(gk_context *context, cg_solver *cg, double mean_coefficient) {
    const gk_poisson_grid *grid = cg->grid;
    cg->unit = grid->shift;
    for (int axis = grid->first_axis; axis < GK_AXES; axis++)
        cg->unit += mean_coefficient * grid->conductance[axis];
    cg->A.box = grid->box;
    GK_TRY(gk_poisson_lay_out_in_buffer(context, &cg->matrix_memory, lay_out_matrix, cg));
    gk_poisson_loop loop = gk_poisson_loop_over(grid, 1);
    return GK_POISSON_RUN(context, &loop, gk_poisson_assemble_matrix, .unit = cg->unit, .A = cg->A,
                          .wide_A = cg->wide_A);
}

static gk_status set_up(gk_context *context, void *self, const gk_poisson_problem *problem) {
    cg_solver *cg = self;
    cg->grid = &problem->grid;
    cg->has_high_contrast = gk_poisson_has_high_contrast(problem);
    GK_TRY(assemble_matrix(context, cg, problem->statistics.mean_coefficient));

    cg->preconditioner = PRECONDITIONERS[problem->method];
    GK_TRY(gk_malloc(context, cg->preconditioner->size, &cg->preconditioner_data));
    memset(cg->preconditioner_data, 0, cg->preconditioner->size);
    GK_TRY(cg->preconditioner->set_up(context, cg->preconditioner_data, cg->grid, &cg->A));
    cg->has_rounds = cg->preconditioner->has_rounds &&
                     cg->preconditioner->has_rounds(context, cg->preconditioner_data);
    return GK_OK;
}

static size_t log_bytes(int64_t systems, int iterations) {
    return sizeof(round_log) +
           (size_t)systems * (sizeof(gk_poisson_convergence) + (size_t)iterations * sizeof(double));
}

static void lay_out(void *self, gk_poisson_bump *workspace, int64_t systems) {
    cg_solver *cg = self;
    int64_t length = systems * cg->A.box.points;
    cg->r = gk_poisson_bump_allocate(workspace, length, sizeof(float));
    cg->z = gk_poisson_bump_allocate(workspace, length, sizeof(float));
    cg->preconditioner->lay_out(cg->preconditioner_data, workspace, systems, cg->r, cg->z);
    cg->p = gk_poisson_bump_allocate(workspace, length, sizeof(float));
    cg->spare_p = gk_poisson_bump_allocate(workspace, length, sizeof(float));
    if (cg->has_rounds)
        cg->log = gk_poisson_bump_allocate(workspace, 1, log_bytes(systems, MAX_ROUND));
}

static gk_status bind_workspace(gk_context *context, void *self) {
    cg_solver *cg = self;
    if (!cg->preconditioner->bind_workspace)
        return GK_OK;
    return cg->preconditioner->bind_workspace(context, cg->preconditioner_data);
}

static void destroy(void *self) {
    cg_solver *cg = self;
    if (cg->preconditioner_data)
        cg->preconditioner->destroy(cg->preconditioner_data);
    free(cg->preconditioner_data);
    gk_poisson_buffer_free(&cg->matrix_memory);
    gk_poisson_buffer_free(&cg->u_memory);
}

/* ---- The iteration ---- */

/* The next iteration's kernels, after which u and p have changed places with their spares. */
static gk_cg_updates next_updates(const cg_solver *cg, const gk_poisson_iteration *it) {
    return (gk_cg_updates){.direction = {.A = cg->A,
                                         .unit = cg->unit,
                                         .r = cg->r,
                                         .z = cg->z,
                                         .p = cg->p,
                                         .next_p = cg->spare_p},
                           .solution = {.wide_A = cg->wide_A,
                                        .b = it->b,
                                        .u = it->u,
                                        .p = cg->spare_p,
                                        .next_u = cg->spare_u,
                                        .r = cg->r}};
}

static void swap_vectors(cg_solver *cg, gk_poisson_iteration *it) {
    float *p = cg->p;
    cg->p = cg->spare_p;
    cg->spare_p = p;
    double *u = it->u;
    it->u = cg->spare_u;
    cg->spare_u = u;
}

static gk_status iterate_by_kernels(cg_solver *cg, gk_poisson_iteration *it) {
    gk_context *context = it->context;
    const gk_poisson_ops *ops = context->backend->poisson;
    gk_cg_updates updates = next_updates(cg, it);
    GK_TRY(ops->gk_cg_update_solution(context, &it->loop, &updates.solution));
    swap_vectors(cg, it);
    while (it->unfinished > 0) {
        GK_TRY(cg->preconditioner->apply(context, cg->preconditioner_data, &it->loop, cg->p));
        updates = next_updates(cg, it);
        GK_TRY(ops->gk_cg_update_direction(context, &it->loop, &updates.direction));
        GK_TRY(ops->gk_cg_update_solution(context, &it->loop, &updates.solution));
        swap_vectors(cg, it);
        GK_TRY(gk_poisson_check_convergence(it, GK_POISSON_AFTER_ITERATION));
    }
    return GK_OK;
}

static double *norms_in(round_log *log, int64_t systems) {
    return (double *)(log->convergence + systems);
}

static gk_status run_round(cg_solver *cg, gk_poisson_iteration *it, round_log *host_log, int length,
                           bool starts) {
    gk_context *context = it->context;
    int64_t systems = it->loop.systems, ran;
    host_log->last_wanted = 0;
    memcpy(host_log->convergence, it->convergence, (size_t)systems * sizeof *it->convergence);
    GK_TRY(context->backend->upload(context, cg->log, host_log, log_bytes(systems, 0)));

    gk_cg_round round = {.starts = starts,
                         .length = length,
                         .maxiter = it->limits->maxiter,
                         .convergence = cg->log->convergence,
                         .residual_norms = norms_in(cg->log, systems),
                         .last_wanted = &cg->log->last_wanted};
    if (starts)
        swap_vectors(cg, it);
    for (int parity = 0; parity < 2; parity++) {
        round.updates[parity] = next_updates(cg, it);
        swap_vectors(cg, it);
    }
    gk_counter_add(&poisson_rounds, 1);
    GK_TRY(cg->preconditioner->run_round(context, cg->preconditioner_data, &it->loop, &round));

    GK_TRY(context->backend->download(context, host_log, cg->log, log_bytes(systems, length)));
    GK_TRY(gk_poisson_catch_up(it, host_log->convergence, norms_in(host_log, systems), &ran));
    if (ran % 2)
        swap_vectors(cg, it);
    return GK_OK;
}

static gk_status iterate_by_rounds(cg_solver *cg, gk_poisson_iteration *it) {
    int length = (int)gk_clamp(MAX_ROUND_UPDATES / gk_poisson_vector_length(it), 1,
                               gk_min(MAX_ROUND, gk_tunable_get(&poisson_round_iterations)));
    size_t bytes = log_bytes(it->loop.systems, length);
    /* It is downloaded whole, though a round may end before it has filled it. */
    GK_TRY(it->context->backend->clear(it->context, cg->log, bytes));
    round_log *host_log;
    GK_TRY(gk_malloc(it->context, bytes, (void **)&host_log));
    gk_status status = GK_OK;
    for (bool starts = true; status == GK_OK && it->unfinished > 0; starts = false)
        status = run_round(cg, it, host_log, length, starts);
    free(host_log);
    return status;
}

/* It starts with an update of the solution by p = 0, which only computes r. The first beta is 0. */
static gk_status conjugate_gradients(cg_solver *cg, gk_poisson_iteration *it) {
    GK_TRY(it->context->backend->clear(it->context, cg->spare_p,
                                       (size_t)gk_poisson_vector_length(it) * sizeof *cg->spare_p));
    return cg->has_rounds ? iterate_by_rounds(cg, it) : iterate_by_kernels(cg, it);
}

/* Two things are checked only afterwards, and may need CG restarted. Removing u's part in the null
 * space shrinks |A| |u|, and so the residual that rounding excuses. And at a high contrast, the
 * residual must be small beside the fluxes. */
static gk_status iterate(void *self, gk_poisson_iteration *it) {
    cg_solver *cg = self;
    if (it->unfinished == 0)
        return gk_poisson_zero_u_unless_guessed(it);
    GK_TRY(gk_poisson_reserve_vector(it, &cg->u_memory, &cg->spare_u));
    GK_TRY(gk_poisson_centre(it));
    if (!it->has_guess)
        GK_TRY(gk_poisson_start_cold(it));
    while (it->unfinished > 0) {
        GK_TRY(conjugate_gradients(cg, it));
        if (cg->has_high_contrast)
            GK_TRY(gk_poisson_measure(it));
        if (cg->has_high_contrast || gk_poisson_is_singular(it->null_space))
            GK_TRY(gk_poisson_project_and_check(it, GK_POISSON_RECHECK));
    }
    return GK_OK;
}

const gk_poisson_method_ops gk_poisson_cg_method = {
    .size = sizeof(cg_solver),
    .set_up = set_up,
    .lay_out = lay_out,
    .bind_workspace = bind_workspace,
    .iterate = iterate,
    .destroy = destroy,
};

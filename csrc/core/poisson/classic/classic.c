/* The classic stationary iterations: Jacobi, Gauss-Seidel, red-black SOR and block Jacobi.
 *
 * Checking convergence waits for the back end, so many iterations are queued at once, as a round. A
 * round records each iteration's residual norm, and keeps the u that it began with. If an iteration
 * inside it had converged, it is replayed up to that one, so the count of iterations is exact.
 */
#include "core/poisson/method.h"
#include "core/poisson/ops.h"

/* Rounds grow with the iterations so far, so what is run in vain stays a fraction of the whole.
 * Any length is right, but multiples of the GPU's fused sweeps waste none of its passes. */
enum { ROUND_MULTIPLE = 6, MIN_ROUND = 4 * ROUND_MULTIPLE, MAX_ROUND = 256 * ROUND_MULTIPLE };
#define MAX_ROUND_UPDATES ((int64_t)1 << 33) /* A small fraction of a second on a GPU. */
enum { TILE_SIDE = 64 }; /* A thin grid costs a GPU as much as one about this much wider. */

typedef struct {
    const gk_poisson_problem *problem;
    double *squared_norms; /* On the device: of the residual before each iteration of a round. */
    gk_poisson_buffer spare_u[2];
} classic_solver;

static gk_status set_up(gk_context *context, void *self, const gk_poisson_problem *problem) {
    (void)context;
    ((classic_solver *)self)->problem = problem;
    return GK_OK;
}

static void lay_out(void *self, gk_poisson_bump *workspace, int64_t systems) {
    (void)systems;
    ((classic_solver *)self)->squared_norms =
        gk_poisson_bump_allocate(workspace, MAX_ROUND, sizeof(double));
}

static void destroy(void *self) {
    classic_solver *solver = self;
    gk_poisson_buffer_free(&solver->spare_u[0]);
    gk_poisson_buffer_free(&solver->spare_u[1]);
}

/* ---- Sweeps ---- */

static gk_poisson_sweeps describe_sweeps(const gk_poisson_problem *problem,
                                         const gk_poisson_iteration *it) {
    gk_poisson_sweeps sweeps = {.grid = problem->grid,
                                .b = it->b,
                                .norm_scale = it->host_states->norm_scale,
                                .red_black = problem->method == GK_POISSON_RED_BLACK,
                                .partial_sums = it->loop.partial_sums};
    for (int axis = problem->grid.first_axis; axis < GK_AXES; axis++)
        sweeps.diagonal += 2 * problem->grid.conductance[axis];
    sweeps.factor = problem->omega / sweeps.diagonal;
    return sweeps;
}

/* Red points have an even sum of indices, and come first. */
static gk_status relax(gk_poisson_iteration *it, const gk_poisson_sweeps *sweeps, bool is_black) {
    const double *resistivity = sweeps->grid.resistivity;
    /* With no fixed points any array will do as the mask: a load is faster than a branch. */
    return GK_POISSON_RUN(it->context, &it->loop, gk_poisson_relax, .b = sweeps->b, .u = sweeps->u,
                          .next_u = sweeps->next_u, .even_factor = is_black ? 0 : sweeps->factor,
                          .odd_factor = is_black || !sweeps->red_black ? sweeps->factor : 0,
                          .mask = resistivity ? resistivity : it->b,
                          .mask_threshold = resistivity ? 0 : -INFINITY,
                          .squared_norm = is_black ? NULL : sweeps->squared_norms);
}

/* One pass over memory, after `done` sweeps. Lowers `sweeps->count` to those that it ran. */
static gk_status run_pass(gk_poisson_iteration *it, gk_poisson_method method,
                          gk_poisson_sweeps *sweeps, int64_t done) {
    const gk_poisson_ops *ops = it->context->backend->poisson;
    bool can_fuse =
        ops->fused_sweeps && sweeps->grid.first_axis == 1 && method != GK_POISSON_BLOCK_JACOBI;
    sweeps->count = (int)gk_min(sweeps->count, can_fuse ? ops->max_fused_sweeps : 1);
    if (method == GK_POISSON_GAUSS_SEIDEL)
        return ops->gauss_seidel(it->context, sweeps);
    if (method == GK_POISSON_BLOCK_JACOBI)
        return ops->block_jacobi(it->context, sweeps);
    if (can_fuse)
        return ops->fused_sweeps(it->context, sweeps);
    return relax(it, sweeps, sweeps->red_black && done % 2 == 1);
}

/* ---- Rounds ---- */

/* Iterates from it->u, which it keeps, back and forth between the two spare vectors. `last` says
 * which of them holds the result, whose residual norms are left in the state. */
static gk_status run_round(const classic_solver *solver, gk_poisson_iteration *it,
                           double *const spare[2], int64_t iterations, int *last) {
    gk_poisson_sweeps sweeps = describe_sweeps(solver->problem, it);
    int per_iteration = sweeps.red_black ? 2 : 1;
    sweeps.u = it->u;
    *last = 1;
    for (int64_t done = 0; done < iterations * per_iteration; done += sweeps.count) {
        *last ^= 1;
        sweeps.next_u = spare[*last];
        sweeps.count = (int)(iterations * per_iteration - done);
        sweeps.squared_norms = solver->squared_norms + done / per_iteration;
        GK_TRY(run_pass(it, solver->problem->method, &sweeps, done));
        sweeps.u = sweeps.next_u;
    }
    return gk_poisson_residual_norms(it, sweeps.u);
}

static int64_t round_length(const classic_solver *solver, const gk_poisson_iteration *it) {
    int64_t done = it->convergence->iterations;
    const int64_t *shape = it->loop.box.shape;
    int64_t updates = shape[0] * (shape[1] + TILE_SIDE) * (shape[2] + TILE_SIDE);
    updates *=
        solver->problem->method == GK_POISSON_BLOCK_JACOBI ? GK_POISSON_BLOCK_JACOBI_SWEEPS : 1;
    int64_t longest = gk_clamp(MAX_ROUND_UPDATES / updates, 1, MAX_ROUND);
    int64_t length = gk_round_up(gk_min(gk_max(done / 2, MIN_ROUND), longest), ROUND_MULTIPLE);
    return gk_min(length, it->limits->maxiter - done);
}

/* `needed` becomes the number of the round's first iteration that converged, or `length`. All
 * iterations before that one are counted and recorded. */
static gk_status find_first_converged(const classic_solver *solver, gk_poisson_iteration *it,
                                      int64_t length, int64_t *needed) {
    double squares[MAX_ROUND];
    GK_TRY(it->context->backend->download(it->context, squares, solver->squared_norms,
                                          (size_t)length * sizeof *squares));
    GK_TRY(gk_poisson_download_states(it));
    double threshold = gk_poisson_threshold(it, 0);
    for (*needed = 1; *needed < length; ++*needed) {
        double norm = sqrt(squares[*needed]) / it->host_states->norm_scale;
        if (norm <= threshold)
            break;
        it->convergence->iterations++;
        it->context->progress++;
        GK_TRY(gk_poisson_record_residual(it, 0, norm));
    }
    return GK_OK;
}

static gk_status iterate(void *self, gk_poisson_iteration *it) {
    classic_solver *solver = self;
    double *spare[2];
    GK_TRY(gk_poisson_reserve_vector(it, &solver->spare_u[0], &spare[0]));
    GK_TRY(gk_poisson_reserve_vector(it, &solver->spare_u[1], &spare[1]));
    GK_TRY(gk_poisson_zero_u_unless_guessed(it));
    while (it->unfinished > 0) {
        int64_t length = round_length(solver, it), needed;
        int last;
        GK_TRY(run_round(solver, it, spare, length, &last));
        GK_TRY(find_first_converged(solver, it, length, &needed));
        if (needed < length)
            GK_TRY(run_round(solver, it, spare, needed, &last));
        double *start = it->u;
        it->u = spare[last];
        spare[last] = start;
        GK_TRY(gk_poisson_check_convergence(it, GK_POISSON_AFTER_ITERATION));
    }
    return GK_OK;
}

const gk_poisson_method_ops gk_poisson_classic_method = {
    .size = sizeof(classic_solver),
    .is_classic = true,
    .set_up = set_up,
    .lay_out = lay_out,
    .iterate = iterate,
    .destroy = destroy,
};

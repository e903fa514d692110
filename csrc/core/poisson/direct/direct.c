/* The fast Poisson solver, by Fourier analysis and tridiagonal solves.
 *
 * With a constant coefficient, a sine, cosine or Hartley transform diagonalises A along an axis.
 * All axes but one are transformed, which leaves an independent tridiagonal system on each line
 * along that one. Those are solved, and the transforms undone. If a GPU has the short transforms of
 * real_fft.h for every axis, it solves the lines by one of those too, in a single pass over memory.
 *
 * A guess is kept only if it meets atol, and is otherwise of no use. If rounding leaves too large a
 * residual, or may leave too large an error, iterative refinement follows: here for the CPU, and in
 * queued.c for a GPU.
 */
#include "core/poisson/direct/direct.h"

#include "core/poisson/direct/accuracy.h"
#include "core/poisson/direct/mean.h"
#include "core/poisson/method.h"
#include "core/poisson/ops.h"
#include "core/tunable.h"

/* Rounding hardly ever makes refinement necessary, so a test spoils the inversion by this much. */
GK_TUNABLE(poisson_direct_error_ppb, 0)

/* Along the last axis, tridiagonal solves cannot read their lines side by side. */
#define LAST_AXIS_PENALTY 4.0
/* Longer FFTs leave the cache, are too few to share out, and need long tables. */
#define CACHED_FFT_SIZE 16384.0
/* Beside the general FFT. */
#define REAL_FFT_COST 0.3
/* As a share of the range of u. It is not worth more passes, even to an rtol of 0. */
#define NEGLIGIBLE_ERROR 1e-13

static bool has_eigenvalues(const gk_direct_solver *solver, int axis) {
    return axis != solver->solved_axis || solver->is_spectral;
}

/* ---- Set-up ---- */

/* The axis that would cost most to transform. No memory holds two that are too long for an FFT. */
static int choose_tridiagonal_axis(const gk_direct_solver *solver) {
    const gk_poisson_grid *grid = solver->grid;
    int chosen = GK_AXES - 1;
    double highest = 0;
    for (int axis = 0; axis < GK_AXES; axis++) {
        int64_t length = grid->box.shape[axis];
        if (length > GK_FFT_MAX_LENGTH)
            return axis;
        if (length == 1)
            continue;
        gk_fft_plan plan;
        double cost = gk_fft_choose_passes(gk_fft_basis_of(grid, axis), &plan) / (double)length;
        cost *= (1 + plan.size / CACHED_FFT_SIZE) / (axis == GK_AXES - 1 ? LAST_AXIS_PENALTY : 1);
        cost *= gk_fft_is_real(&solver->transforms[axis]) ? REAL_FFT_COST : 1;
        if (cost > highest) {
            highest = cost;
            chosen = axis;
        }
    }
    return chosen;
}

static void choose_transforms(const gk_context *context, gk_direct_solver *solver) {
    const gk_poisson_grid *grid = solver->grid;
    int general_axis = gk_direct_general_axis(grid);
    solver->is_spectral = grid->box.points > 1 && !grid->is_general;
    for (int axis = GK_AXES - 1; axis >= 0; axis--) {
        int64_t length = grid->box.shape[axis];
        if (length == 1 || axis == general_axis)
            continue;
        if (length <= GK_FFT_MAX_LENGTH)
            gk_fft_choose_transform(context, gk_fft_basis_of(grid, axis), grid->box.points,
                                    &solver->transforms[axis]);
        solver->is_spectral &= gk_fft_is_real(&solver->transforms[axis]);
        solver->solved_axis = axis;
    }
    if (solver->is_spectral)
        return;
    solver->solved_axis = grid->is_general ? general_axis : choose_tridiagonal_axis(solver);
    solver->transforms[solver->solved_axis] = (gk_fft_transform){0};
}

static void lay_out_tables(void *owner, gk_poisson_bump *bump) {
    gk_direct_solver *solver = owner;
    const gk_poisson_grid *grid = solver->grid;
    if (grid->is_general)
        solver->cells = gk_poisson_bump_allocate(bump, grid->box.shape[solver->solved_axis],
                                                 sizeof *solver->cells);
    for (int axis = 0; axis < GK_AXES; axis++) {
        if (has_eigenvalues(solver, axis))
            solver->eigenvalues[axis] =
                gk_poisson_bump_allocate(bump, grid->box.shape[axis], sizeof(double));
        gk_fft_allocate_transform(&solver->transforms[axis], bump);
    }
}

/* Of the second difference along an axis, with a spacing of 1. */
static double eigenvalue(const gk_poisson_grid *grid, int axis, int64_t k) {
    if (grid->box.shape[axis] > 1)
        return gk_fft_eigenvalue(gk_fft_basis_of(grid, axis), k);
    const gk_poisson_side *sides = grid->sides[axis];
    bool is_half_cell = sides[GK_LOW].distance == 0 || sides[GK_HIGH].distance == 0;
    return (sides[GK_LOW].conductance + sides[GK_HIGH].conductance) * (is_half_cell ? 2 : 1);
}

/* Mode 0 has an axis's least eigenvalue, mode 1 the next, and none is above 4. */
static gk_direct_spectrum spectrum_of(const gk_direct_solver *solver, int axis) {
    const gk_poisson_grid *grid = solver->grid;
    if (grid->is_general && axis == solver->solved_axis)
        return gk_direct_bound_spectrum(grid, axis, solver->cells);
    const gk_poisson_side *sides = grid->sides[axis];
    int64_t length = grid->box.shape[axis];
    int half_cells = (sides[GK_LOW].distance == 0) + (sides[GK_HIGH].distance == 0);
    double conductance = grid->conductance[axis], least = conductance * eigenvalue(grid, axis, 0);
    return (gk_direct_spectrum){.least = least,
                                .next =
                                    length > 1 ? conductance * eigenvalue(grid, axis, 1) : INFINITY,
                                .largest = length > 1 ? 4 * conductance : least,
                                /* A lone point between two Neumann sides is still half a cell. */
                                .volume = fmax((double)length - 0.5 * half_cells, 0.5)};
}

/* Finds the condition number and the volume, while the tables are on the host. */
static void measure_grid(gk_direct_solver *solver) {
    double largest = solver->grid->shift, least = largest, next = INFINITY;
    solver->volume = 1;
    for (int axis = 0; axis < GK_AXES; axis++) {
        gk_direct_spectrum spectrum = spectrum_of(solver, axis);
        least += spectrum.least;
        largest += spectrum.largest;
        next = fmin(next, spectrum.next);
        solver->volume *= spectrum.volume;
    }
    solver->condition_number = largest / (least > 0 ? least : next);
}

/* An error of eps in each of n modes, over a least eigenvalue of 1 / n**2, adds up to eps n**1.5.
 */
static double side_error(const gk_direct_solver *solver) {
    if (!gk_poisson_has_anchoring_side(solver->grid))
        return 0;
    if (solver->grid->is_general)
        return 4 * DBL_EPSILON * solver->condition_number;
    const int64_t *shape = solver->grid->box.shape;
    double longest = (double)gk_max(shape[0], gk_max(shape[1], shape[2]));
    return 4 * DBL_EPSILON * fmin(solver->condition_number, longest * sqrt(longest));
}

/* Fills an axis's transform and eigenvalues, and divides `rhs_scale` by the transform's gain. */
static gk_status fill_axis(gk_context *context, gk_direct_solver *solver, int axis) {
    gk_fft_transform *transform = &solver->transforms[axis];
    if (!gk_fft_has_transform(transform)) {
        solver->eigenvalues[axis][0] = eigenvalue(solver->grid, axis, 0);
        return GK_OK;
    }
    int32_t *modes;
    GK_TRY(gk_fft_fill_transform(context, transform, &modes));
    for (int64_t i = 0; i < transform->basis.length; i++)
        solver->eigenvalues[axis][i] = eigenvalue(solver->grid, axis, modes[i]);
    solver->rhs_scale /= gk_fft_gain(transform);
    return GK_OK;
}

/* The conductance along the solved axis counts as 1. The shift is added to the first eigenvalues.
 */
static gk_status fill_tables(gk_context *context, gk_direct_solver *solver) {
    const gk_poisson_grid *grid = solver->grid;
    double unit = grid->conductance[solver->solved_axis], shift = grid->shift;
    solver->rhs_scale = (1 + 1e-9 * (double)gk_tunable_get(&poisson_direct_error_ppb)) / unit;
    for (int axis = 0; axis < GK_AXES; axis++) {
        if (!has_eigenvalues(solver, axis))
            continue;
        GK_TRY(fill_axis(context, solver, axis));
        double *eigenvalues = solver->eigenvalues[axis];
        for (int64_t k = 0; k < grid->box.shape[axis]; k++)
            eigenvalues[k] = (eigenvalues[k] * grid->conductance[axis] + shift) / unit;
        shift = 0;
    }
    return grid->is_general
               ? gk_direct_tabulate_axis(context, grid, solver->solved_axis, solver->cells)
               : GK_OK;
}

/* Tables take long for a grid that is absurdly large, so it is refused first. */
static gk_status check_grid_fits(gk_context *context, const gk_box *box) {
    const struct gk_scratch_block *mark = context->scratch;
    double *vector;
    GK_TRY(GK_SCRATCH(context, context->backend, box->points, vector));
    gk_rewind_scratch(context, mark);
    return GK_OK;
}

static gk_status set_up(gk_context *context, void *self, const gk_poisson_problem *problem) {
    gk_direct_solver *solver = self;
    const gk_poisson_grid *grid = solver->grid = &problem->grid;
    GK_TRY(check_grid_fits(context, &grid->box));
    choose_transforms(context, solver);

    /* The tables are filled on the host, and then laid out alike on the back end. */
    gk_poisson_bump host;
    GK_TRY(gk_poisson_lay_out_in_scratch(context, &gk_cpu_backend, lay_out_tables, solver, &host));
    GK_TRY(fill_tables(context, solver));
    measure_grid(solver);
    solver->side_error = side_error(solver);
    GK_TRY(gk_poisson_lay_out_in_buffer(context, &solver->tables, lay_out_tables, solver));
    return context->backend->upload(context, solver->tables.memory, host.block, host.used);
}

/* Every line of two points or more is reduced at least once, down to one element. */
static void lay_out_reduction_levels(void *self, gk_poisson_bump *workspace, int64_t systems) {
    gk_direct_solver *solver = self;
    if (solver->is_spectral)
        return;
    const gk_box *box = &solver->grid->box;
    int64_t length = box->shape[solver->solved_axis], elements = length - 1;
    int64_t lines = gk_round_up(systems * (box->points / length), GK_TRIDIAG_LINE_PADDING);
    solver->padded_lines = lines;
    solver->levels[0] = (gk_tridiag_level){.element_count = elements};
    for (solver->level_count = 1; elements > (solver->level_count == 1 ? 0 : 1);
         solver->level_count++) {
        elements = gk_ceil_div(elements, GK_TRIDIAG_SEGMENT);
        gk_tridiag_level *level = &solver->levels[solver->level_count];
        level->element_count = elements;
        level->elements = gk_poisson_bump_allocate(
            workspace, elements * GK_TRIDIAG_ELEMENT_VALUES * lines, sizeof(double));
        level->solution =
            gk_poisson_bump_allocate(workspace, (elements + 1) * lines, sizeof(double));
    }
}

static void destroy(void *self) {
    gk_direct_solver *solver = self;
    gk_poisson_buffer_free(&solver->tables);
    gk_poisson_buffer_free(&solver->fft_workspace);
    gk_poisson_buffer_free(&solver->correction);
}

/* ---- Solving ---- */

/* `all` gives the vectors and the systems. */
static gk_poisson_lines lines_along(const gk_direct_solver *solver, int axis,
                                    gk_poisson_lines all) {
    const gk_box *box = &solver->grid->box;
    all.length = box->shape[axis]; /* NOLINT(clang-analyzer-security.ArrayBound): a chosen axis. */
    all.input_length = all.output_length = all.length;
    all.count = box->points / all.length;
    all.stride = gk_box_stride(box, axis);
    return all;
}

static int outer_axis(const gk_direct_solver *solver) { return solver->solved_axis == 0 ? 1 : 0; }

static int inner_axis(const gk_direct_solver *solver) { return solver->solved_axis == 2 ? 1 : 2; }

static gk_status transform(gk_context *context, gk_direct_solver *solver, int axis,
                           gk_fft_direction direction, gk_poisson_lines all) {
    gk_poisson_lines lines = lines_along(solver, axis, all);
    return gk_fft_run_transform(context, &solver->transforms[axis], direction, &lines,
                                &solver->fft_workspace);
}

static gk_status solve_spectrally(gk_context *context, const gk_direct_solver *solver,
                                  gk_poisson_lines lines, double *sums) {
    gk_real_fft_args args = {.action = GK_REAL_FFT_SOLVE,
                             .lines = lines,
                             .eigenvalues = solver->eigenvalues[solver->solved_axis],
                             .outer_eigenvalues = solver->eigenvalues[outer_axis(solver)],
                             .inner_eigenvalues = solver->eigenvalues[inner_axis(solver)],
                             .inner_count = solver->grid->box.shape[inner_axis(solver)],
                             .scale = solver->rhs_scale,
                             .sums = sums};
    return context->backend->poisson->direct->real_fft(
        context, &solver->transforms[solver->solved_axis].real_plan, &args);
}

static gk_status run_tridiagonal_pass(gk_context *context, const gk_direct_solver *solver,
                                      gk_tridiag_pass *pass, gk_tridiag_phase phase, int level) {
    pass->phase = phase;
    pass->level = solver->levels[level];
    pass->reduced = solver->levels[gk_min(level + 1, solver->level_count - 1)];
    return context->backend->poisson->tridiagonal_pass(context, pass);
}

static gk_status solve_tridiagonal(gk_context *context, const gk_direct_solver *solver,
                                   gk_poisson_lines lines) {
    const gk_poisson_grid *grid = solver->grid;
    int axis = solver->solved_axis, outer = outer_axis(solver), inner = inner_axis(solver);
    gk_tridiag_pass pass = {.lines = lines,
                            .padded_lines = solver->padded_lines,
                            .sides = {grid->sides[axis][GK_LOW], grid->sides[axis][GK_HIGH]},
                            .cells = solver->cells,
                            .cell_scale = 1 / grid->conductance[axis],
                            .outer_eigenvalues = solver->eigenvalues[outer],
                            .inner_eigenvalues = solver->eigenvalues[inner],
                            .inner_count = grid->box.shape[inner],
                            .rhs_scale = solver->rhs_scale};
    int last = solver->level_count - 1;
    for (int level = 0; level < last; level++)
        GK_TRY(run_tridiagonal_pass(context, solver, &pass, GK_TRIDIAG_REDUCE, level));
    GK_TRY(run_tridiagonal_pass(context, solver, &pass, GK_TRIDIAG_SOLVE_ENDS, last));
    for (int level = last - 1; level >= 0; level--)
        GK_TRY(run_tridiagonal_pass(context, solver, &pass, GK_TRIDIAG_BACK_SUBSTITUTE, level));
    return GK_OK;
}

static bool is_transformed(const gk_direct_solver *solver, int axis) {
    return axis != solver->solved_axis && solver->grid->box.shape[axis] > 1;
}

gk_status gk_direct_invert(gk_context *context, gk_direct_solver *solver, gk_direct_inversion job) {
    gk_poisson_lines all = {
        .input = job.rhs, .output = job.x, .systems = job.systems, .is_needed = job.is_needed};
    for (int axis = GK_AXES - 1; axis >= 0; axis--) {
        if (is_transformed(solver, axis)) {
            GK_TRY(transform(context, solver, axis, GK_FFT_FORWARD, all));
            all.input = job.x;
        }
    }
    gk_poisson_lines lines = lines_along(solver, solver->solved_axis, all);
    GK_TRY(solver->is_spectral ? solve_spectrally(context, solver, lines, job.rhs_sums)
                               : solve_tridiagonal(context, solver, lines));
    all.input = job.x;
    for (int axis = 0; axis < GK_AXES; axis++)
        if (is_transformed(solver, axis))
            GK_TRY(transform(context, solver, axis, GK_FFT_INVERSE, all));
    return GK_OK;
}

/* The mean's error is below eps times the condition number, as a share of the range of u. */
bool gk_direct_sets_mean(const gk_direct_solver *solver, double rtol) {
    double allowed = fmax(GK_DIRECT_RANGE_ALLOWANCE * rtol, NEGLIGIBLE_ERROR);
    return solver->grid->shift > 0 && !gk_poisson_has_anchoring_side(solver->grid) &&
           DBL_EPSILON * solver->condition_number > allowed;
}

/* ---- On the CPU ---- */

static void set_mean(const gk_direct_solver *solver, const double *b, double *u) {
    const gk_poisson_grid *grid = solver->grid;
    int64_t points = grid->box.points;
    double volume = solver->volume, norm = 0, sums[2] = {0, 0}, excess = 0;
    bool is_uniform = gk_poisson_has_equal_volumes(grid);
    for (int64_t i = 0; i < points; i++)
        norm += fabs(b[i]);
    for (int64_t i = 0; i < points; i++)
        gk_direct_add_split(sums, (is_uniform ? 1 : gk_poisson_volume_at(grid, i)) * b[i], norm);
    double mean = (sums[0] + sums[1]) / volume / grid->shift;
    for (int64_t i = 0; i < points; i++)
        excess += (is_uniform ? 1 : gk_poisson_volume_at(grid, i)) * (u[i] - mean);
    excess /= volume;
    for (int64_t i = 0; i < points; i++)
        u[i] -= excess;
}

/* Gives a new u its mean where the sides do not, and downloads the norms of its residual. */
static gk_status centre_and_measure(const gk_direct_solver *solver, gk_poisson_iteration *it) {
    int64_t points = it->loop.box.points;
    if (gk_poisson_is_singular(it->null_space))
        GK_TRY(gk_poisson_project_u(it->context, it->null_space, &it->loop, it->u));
    if (gk_direct_sets_mean(solver, it->limits->rtol))
        for (int64_t system = 0; system < it->loop.systems; system++)
            if (!it->host_states[system].finished)
                set_mean(solver, it->b + system * points, it->u + system * points);
    GK_TRY(gk_poisson_residual_norms(it, it->u));
    return gk_poisson_download_states(it);
}

/* Solves for b in each run of systems that have not finished. */
static gk_status invert_unfinished(gk_direct_solver *solver, gk_poisson_iteration *it) {
    for (int64_t first = 0, end; first < it->loop.systems; first = end + 1) {
        end = first;
        while (end < it->loop.systems && !it->host_states[end].finished)
            end++;
        int64_t start = first * it->loop.box.points;
        gk_direct_inversion job = {
            .systems = end - first, .rhs = it->b + start, .x = it->u + start};
        if (job.systems > 0)
            GK_TRY(gk_direct_invert(it->context, solver, job));
    }
    return GK_OK;
}

/* After the first inversion, with the norms of its residual in the states. */
static bool is_accurate(const gk_direct_solver *solver, const gk_poisson_iteration *it,
                        int64_t system) {
    double error = solver->side_error, rtol = it->limits->rtol;
    int64_t points = it->loop.box.points;
    return error == 0 ||
           (gk_direct_resolves_range(error, rtol, it->u + system * points, points) &&
            (!it->has_guess || gk_direct_resolves_change(error, rtol, it->history[system],
                                                         it->host_states[system].backward_scale)));
}

static gk_status solve_for_b(gk_direct_solver *solver, gk_poisson_iteration *it) {
    if (!it->has_estimate)
        GK_TRY(invert_unfinished(solver, it));
    GK_TRY(centre_and_measure(solver, it));
    for (int64_t system = 0; system < it->loop.systems; system++)
        it->convergence[system].is_accurate = is_accurate(solver, it, system);
    return gk_poisson_mark_finished(it, GK_POISSON_AFTER_ITERATION);
}

/* One step of iterative refinement: solves for the residual, and adds that to u. The residual must
 * balance, since a tridiagonal solve puts all that is left over at one point. */
static gk_status refine(gk_direct_solver *solver, gk_poisson_iteration *it) {
    double *correction;
    GK_TRY(gk_poisson_reserve_vector(it, &solver->correction, &correction));
    GK_TRY(GK_POISSON_RUN(it->context, &it->loop, gk_poisson_residual, .b = it->b, .u = it->u,
                          .residual = correction));
    if (gk_poisson_is_singular(it->null_space))
        GK_TRY(gk_poisson_project_residual(it->context, it->null_space, &it->loop, correction));
    gk_direct_inversion job = {.systems = it->loop.systems, .rhs = correction, .x = correction};
    GK_TRY(gk_direct_invert(it->context, solver, job));
    GK_TRY(GK_POISSON_RUN(it->context, &it->loop, gk_poisson_add_correction,
                          .correction = correction, .u = it->u));
    GK_TRY(centre_and_measure(solver, it));
    for (int64_t system = 0; system < it->loop.systems; system++)
        it->convergence[system].is_accurate = true;
    return gk_poisson_mark_finished(it, GK_POISSON_AFTER_ITERATION);
}

static gk_status iterate(void *self, gk_poisson_iteration *it) {
    int64_t points = it->loop.box.points;
    for (int64_t system = 0; system < it->loop.systems; system++)
        if (it->host_states[system].finished && !it->has_guess)
            GK_TRY(it->context->backend->clear(it->context, it->u + system * points,
                                               (size_t)points * sizeof *it->u));
    if (it->unfinished > 0)
        GK_TRY(solve_for_b(self, it));
    while (it->unfinished > 0)
        GK_TRY(refine(self, it));
    return GK_OK;
}

const gk_poisson_method_ops gk_poisson_direct_method = {
    .size = sizeof(gk_direct_solver),
    .set_up = set_up,
    .lay_out = lay_out_reduction_levels,
    .iterate = iterate,
    .destroy = destroy,
};

/* Runs pointwise kernels on the thread pool.
 *
 * Rows are cut into strips, and each system's strips into parts. A part is one thread's work, and
 * the parts' sums are added in order afterwards, so a sum does not depend on the number of threads.
 */
#include "cpu/poisson/poisson.h"
#include "cpu/poisson/row_kernel.h"

/* About what a kernel moves for each point. */
enum { POINT_BYTES = 32 };

double gk_cpu_poisson_sum(const double *terms, int count) {
    return GK_SIMD_SELECT(gk_poisson_simd_kernels)->sum(terms, count);
}

gk_status gk_cpu_poisson_parallel(gk_context *context, int64_t items, int64_t item_bytes,
                                  int max_workers, gk_range_task task, void *job) {
    int64_t step = gk_ceil_div(gk_cpu_task_bytes(), item_bytes);
    int workers = gk_workers_for(gk_min(gk_ceil_div(items, step), max_workers));
    return gk_parallel_ranges(context, items, step, workers, task, job);
}

typedef struct {
    const gk_poisson_loop *loop;
    const void *args;
    gk_poisson_row_kernel row_kernel;
    int sum_count, first_maximum;
    const gk_poisson_simd_kernels *simd;
    int64_t strips_per_row, strips, strips_per_part, parts; /* In each system. */
} loop_job;

static gk_poisson_state *state_of(const gk_poisson_loop *loop, int64_t system) {
    return loop->states ? &loop->states[system] : NULL;
}

static double join(const loop_job *job, int64_t sum, double a, double b) {
    return sum < job->first_maximum ? a + b : fmax(a, b);
}

static void run_part(const loop_job *job, int64_t system, int64_t part) {
    const gk_box *box = &job->loop->box;
    int64_t start = part * job->strips_per_part,
            count = gk_min(job->strips_per_part, job->strips - start);
    int64_t rows = start / job->strips_per_row,
            column = start % job->strips_per_row * GK_POISSON_STRIP_POINTS;
    int64_t plane = rows / box->shape[1], row = rows % box->shape[1];
    const gk_poisson_state *state = state_of(job->loop, system);
    gk_poisson_strip_terms terms;
    double sums[GK_POISSON_MAX_SUMS] = {0};
    for (int64_t strip = 0; strip < count; strip++) {
        gk_point first = gk_point_at(box, system, plane, row, column);
        int points = (int)gk_min(GK_POISSON_STRIP_POINTS, box->shape[2] - column);
        job->row_kernel(job->loop, job->args, state, &first, points, terms);
        for (int i = 0; i < job->sum_count; i++)
            sums[i] = join(
                job, i, sums[i],
                (i < job->first_maximum ? job->simd->sum : job->simd->maximum)(terms[i], points));
        column = column + points < box->shape[2] ? column + points : 0;
        row = column ? row : row + 1 < box->shape[1] ? row + 1 : 0;
        plane += column == 0 && row == 0;
    }
    if (job->sum_count > 0)
        memcpy(job->loop->partial_sums + (system * job->parts + part) * GK_POISSON_MAX_SUMS, sums,
               sizeof sums);
}

static void run_parts(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const loop_job *job = argument;
    for (int64_t index = start; index < end; index++)
        run_part(job, index / job->parts, index % job->parts);
}

/* The job has its first five fields set. */
static gk_status run_loop(gk_context *context, loop_job *job) {
    const gk_box *box = &job->loop->box;
    job->simd = GK_SIMD_SELECT(gk_poisson_simd_kernels);
    job->strips_per_row = gk_ceil_div(box->shape[2], GK_POISSON_STRIP_POINTS);
    job->strips = box->shape[0] * box->shape[1] * job->strips_per_row;
    int64_t task_points = gk_ceil_div(gk_cpu_task_bytes(), POINT_BYTES);
    int64_t wanted_parts = gk_min(gk_ceil_div(box->points, task_points), gk_poisson_max_parts(box));
    job->strips_per_part = gk_ceil_div(job->strips, wanted_parts);
    job->parts = gk_ceil_div(job->strips, job->strips_per_part);

    int64_t parts = job->loop->systems * job->parts,
            task_parts = gk_max(task_points / box->points, 1);
    return gk_parallel_ranges(context, parts, task_parts,
                              gk_workers_for(gk_ceil_div(parts, task_parts)), run_parts, job);
}

/* `result` is the reduction's struct of sums. */
static void add_parts(const loop_job *job, int64_t system, void *result) {
    const double *partial_sums =
        job->loop->partial_sums + system * job->parts * GK_POISSON_MAX_SUMS;
    double sums[GK_POISSON_MAX_SUMS] = {0};
    for (int64_t part = 0; part < job->parts; part++)
        for (int i = 0; i < job->sum_count; i++)
            sums[i] = join(job, i, sums[i], partial_sums[part * GK_POISSON_MAX_SUMS + i]);
    memcpy(result, sums, (size_t)job->sum_count * sizeof *sums);
}

/* ---- `name`_on_cpu, for each entry of kernel_list.h ---- */

GK_POISSON_OTHER_KERNELS(GK_POISSON_DEFINE_MAP_ROW, GK_POISSON_DEFINE_REDUCE_ROW)

/* NOLINTBEGIN(bugprone-macro-parentheses): these paste names and take types. */
#define DEFINE_MAP(name, ...)                                                                      \
    gk_status name##_on_cpu(gk_context *context, const gk_poisson_loop *loop,                      \
                            const name##_args *args) {                                             \
        return run_loop(context,                                                                   \
                        &(loop_job){.loop = loop, .args = args, .row_kernel = ROW_KERNEL(name)});  \
    }

#define DEFINE_REDUCE(name, VARIANTS, Sums, maxima)                                                \
    gk_status name##_on_cpu(gk_context *context, const gk_poisson_loop *loop,                      \
                            const name##_args *args) {                                             \
        _Static_assert(sizeof(Sums) <= GK_POISSON_MAX_SUMS * sizeof(double), "too many sums");     \
        loop_job job = {.loop = loop,                                                              \
                        .args = args,                                                              \
                        .row_kernel = ROW_KERNEL(name),                                            \
                        .sum_count = GK_POISSON_SUM_COUNT(Sums),                                   \
                        .first_maximum = GK_POISSON_SUM_COUNT(Sums) - (maxima)};                   \
        GK_TRY(run_loop(context, &job));                                                           \
        for (int64_t system = 0; system < loop->systems; system++) {                               \
            Sums sums;                                                                             \
            add_parts(&job, system, &sums);                                                        \
            name##_finish(args, sums, state_of(loop, system), system);                             \
        }                                                                                          \
        return GK_OK;                                                                              \
    }

#define ROW_KERNEL(name) GK_SIMD_SELECT(gk_poisson_simd_kernels)->name
GK_POISSON_ITERATION_KERNELS(DEFINE_MAP, DEFINE_REDUCE)
#undef ROW_KERNEL
#define ROW_KERNEL(name) name##_row
GK_POISSON_OTHER_KERNELS(DEFINE_MAP, DEFINE_REDUCE)
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- The sums over connected components ---- */

typedef struct {
    const gk_poisson_loop *loop;
    const gk_poisson_sum_components_args *args;
} component_job;

static void sum_components_in_range(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const component_job *job = argument;
    int64_t points = job->loop->box.points;
    for (int64_t system = start / points; system * points < end; system++) {
        gk_poisson_subtotal last = gk_poisson_sum_components(
            job->args, job->loop, system, gk_max(start - system * points, 0),
            gk_min(end - system * points, points), 1);
        gk_poisson_add_subtotal(&last);
    }
}

gk_status gk_cpu_poisson_sum_components(gk_context *context, const gk_poisson_loop *loop,
                                        const gk_poisson_sum_components_args *args) {
    return gk_cpu_poisson_parallel(context, loop->systems * loop->box.points, 2 * sizeof(double),
                                   GK_MAX_THREADS, sum_components_in_range,
                                   &(component_job){loop, args});
}

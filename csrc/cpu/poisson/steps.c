/* Runs a step. A member's runs are cut into parts, whose sums are added in order afterwards. */
#include "cpu/cpu.h"
#include "cpu/poisson/visit.h"

/* About what a step moves for each point. */
enum { POINT_BYTES = 32 };

GK_OTHER_STEPS(GK_DEFINE_VISITOR)

static gk_visitor find_visitor(const gk_step *step, int *term_count) {
    GK_OTHER_STEPS(GK_FIND_VISITOR)
    return GK_SIMD_SELECT(gk_step_kernels)->find_visitor(step, term_count);
}

typedef struct {
    const gk_step *step;
    const gk_batch *batch;
    gk_visitor visit;
    double (*sum)(const double *terms, int count);
    int term_count;
    int64_t row_runs, runs, part_runs, parts;
} step_job;

static void visit_part(const step_job *job, int64_t member, int64_t part) {
    const gk_box *box = &job->step->box;
    const gk_member *state = job->batch->states ? &job->batch->states[member] : NULL;
    int64_t start = part * job->part_runs, count = gk_min(job->part_runs, job->runs - start);
    int64_t rows = start / job->row_runs, column = start % job->row_runs * GK_RUN_POINTS;
    int64_t plane = rows / box->shape[1], row = rows % box->shape[1];
    gk_run_terms terms;
    double sums[GK_TERMS] = {0};
    for (int64_t run = 0; run < count; run++) {
        gk_point first = gk_point_at(box, member, plane, row, column);
        int points = (int)gk_min(GK_RUN_POINTS, box->shape[2] - column);
        job->visit(job->step, state, &first, points, terms);
        for (int term = 0; term < job->term_count; term++)
            sums[term] += job->sum(terms[term], points);
        column = column + points < box->shape[2] ? column + points : 0;
        row = column ? row : row + 1 < box->shape[1] ? row + 1 : 0;
        plane += column == 0 && row == 0;
    }
    if (job->term_count > 0)
        memcpy(job->batch->partial_sums + (member * job->parts + part) * GK_TERMS, sums,
               sizeof sums);
}

static void visit_parts(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const step_job *job = argument;
    for (int64_t index = start; index < end; index++)
        visit_part(job, index / job->parts, index % job->parts);
}

static void conclude(const step_job *job, int64_t member) {
    const double *partial_sums = job->batch->partial_sums + member * job->parts * GK_TERMS;
    double sums[GK_TERMS] = {0};
    for (int64_t at = 0; at < job->parts * GK_TERMS; at++)
        sums[at % GK_TERMS] += partial_sums[at];
    gk_conclude(job->step, sums, &job->batch->states[member]);
}

gk_status gk_cpu_run_step(gk_context *context, const gk_step *step, const gk_batch *batch) {
    const gk_box *box = &step->box;
    step_job job = {.step = step, .batch = batch, .sum = GK_SIMD_SELECT(gk_step_kernels)->sum};
    job.visit = find_visitor(step, &job.term_count);
    job.row_runs = gk_ceil_div(box->shape[2], GK_RUN_POINTS);
    job.runs = box->shape[0] * box->shape[1] * job.row_runs;
    int64_t task_points = gk_ceil_div(gk_cpu_task_bytes(), POINT_BYTES);
    int64_t wanted = gk_min(gk_ceil_div(box->points, task_points), gk_most_parts(box));
    job.part_runs = gk_ceil_div(job.runs, wanted);
    job.parts = gk_ceil_div(job.runs, job.part_runs);

    int64_t parts = batch->members * job.parts, task_parts = gk_max(task_points / box->points, 1);
    GK_TRY(gk_parallel_ranges(context, parts, task_parts,
                              gk_workers_for(gk_ceil_div(parts, task_parts)), visit_parts, &job));
    for (int64_t member = 0; job.term_count > 0 && member < batch->members; member++)
        conclude(&job, member);
    return GK_OK;
}

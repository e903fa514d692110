/* A parallel histogram without atomics. Workers are kept off each other's entries in one of three
 * ways:
 *
 *   by rows     With many rows, each task takes whole rows.
 *   privatised  With many keys for each entry, each worker fills a private histogram, and those are
 *               merged afterwards.
 *   by slices   Otherwise each worker owns a slice of the entries. It reads all the keys, and skips
 *               those of other slices.
 *
 * histogram.simd.c has the kernel that all three run.
 */
#include "cpu/counting/kernels.h"

typedef struct {
    const gk_counting_histogram_pass *pass;
    int64_t first_column;      /* Of the chunk's first key, in its row. */
    gk_counting_target target; /* The part of the pass's slice that the chunk's rows have. */

    int private_count; /* One for each worker but worker 0, which uses the target. */
    char *private_histograms;
    int64_t private_bytes; /* Of each, with padding against false sharing. */

    int64_t keys_start, keys_end; /* By slices: the keys that every worker reads now. */
} histogram_job;

static int64_t entry_bytes(const gk_counting_histogram_pass *pass) {
    return gk_counting_element_bytes(pass->kind) * pass->slice.window.accumulators;
}

/* The part of `whole` from entry `start` up to `end`. */
static gk_counting_target narrow(const gk_counting_histogram_pass *pass, gk_counting_target whole,
                                 int64_t start, int64_t end) {
    gk_counting_target part = whole;
    part.slice.start = gk_clamp(start, whole.slice.start, whole.slice.end);
    part.slice.end = gk_clamp(end, part.slice.start, whole.slice.end);
    part.histogram += (part.slice.start - whole.slice.start) * entry_bytes(pass);
    return part;
}

/* `start` and `end` count from the start of the first row, so that tasks can end where rows do. */
static void histogram_task(void *argument, int64_t start, int64_t end, int worker) {
    const histogram_job *job = argument;
    gk_counting_target target = job->target;
    if (job->private_count && worker)
        target.histogram = job->private_histograms + (worker - 1) * job->private_bytes;
    GK_SIMD_SELECT(gk_counting_histogram_simd)
        ->histogram(job->pass, gk_max(start - job->first_column, 0), end - job->first_column,
                    &target);
}

/* ---- Privatised ---- */

static void merge_elements(gk_counting_histogram_kind kind, void *target, const void *source,
                           int64_t start, int64_t end) {
    for (int64_t i = start; i < end; i++) {
        if (kind == GK_COUNTING_COUNTS) {
            ((int64_t *)target)[i] += ((const int64_t *)source)[i];
        } else if (kind == GK_COUNTING_SUMS) {
            gk_counting_accumulator *sums = target;
            sums[i] = gk_counting_add(sums[i], ((const gk_counting_accumulator *)source)[i]);
        } else if (((const uint64_t *)source)[i] > ((uint64_t *)target)[i]) {
            ((uint64_t *)target)[i] = ((const uint64_t *)source)[i];
        }
    }
}

static void merge_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const histogram_job *job = argument;
    for (int i = 0; i < job->private_count; i++)
        merge_elements(job->pass->kind, job->target.histogram,
                       job->private_histograms + i * job->private_bytes, start, end);
}

static gk_status histogram_privatised(gk_context *context, histogram_job *job, int64_t elements,
                                      int64_t task_keys, int workers) {
    job->private_count = workers - 1;
    job->private_bytes =
        gk_round_up(elements * gk_counting_element_bytes(job->pass->kind), GK_CACHE_LINE) +
        GK_CACHE_LINE;
    size_t bytes = (size_t)(job->private_count * job->private_bytes);
    const struct gk_scratch_block *mark = context->scratch;
    GK_TRY(gk_scratch(context, &gk_cpu_backend, bytes, (void **)&job->private_histograms));
    GK_TRY(gk_cpu_clear(context, job->private_histograms, bytes));
    GK_TRY(gk_parallel_ranges(context, job->first_column + job->pass->keys.count, task_keys,
                              workers, histogram_task, job));
    int64_t task_elements = gk_ceil_div(task_keys * job->pass->width, workers);
    GK_TRY(gk_parallel_ranges(context, elements, task_elements, workers, merge_task, job));
    gk_rewind_scratch(context, mark);
    return GK_OK;
}

/* ---- By slices ---- */

static void slice_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const histogram_job *job = argument;
    int64_t first = job->target.slice.start;
    gk_counting_target part = narrow(job->pass, job->target, first + start, first + end);
    GK_SIMD_SELECT(gk_counting_histogram_simd)
        ->histogram(job->pass, job->keys_start, job->keys_end, &part);
}

static gk_status histogram_by_slices(gk_context *context, histogram_job *job, int64_t entries,
                                     int workers) {
    int64_t count = job->pass->keys.count;
    /* Every worker reads every key, at about the cost of a byte in a memory-bound task. */
    int64_t keys_per_task = gk_ceil_div(gk_cpu_task_bytes(), job->pass->width);
    for (; job->keys_start < count; job->keys_start = job->keys_end) {
        job->keys_end = gk_min(job->keys_start + keys_per_task, count);
        GK_TRY(gk_parallel_ranges(context, entries, gk_ceil_div(entries, workers), workers,
                                  slice_task, job));
    }
    return GK_OK;
}

/* ---- The choice ---- */

enum {
    MAX_VALUE_BYTES = 8,
    MIN_ROWS_PER_WORKER = 4,     /* With fewer, whole rows would not balance. */
    MIN_VALUES_PER_ELEMENT = 4,  /* For a private histogram to repay its clearing and merging. */
    MAX_COPIED_BYTES = 12 << 20, /* A few copies of more would crowd each other out of the cache. */
    ENOUGH_COPIES = 4, /* Workers with private histograms, to beat all workers on slices. */
};

gk_status gk_counting_cpu_histogram(gk_context *context, const gk_counting_histogram_pass *pass) {
    const gk_counting_keys *keys = &pass->keys;
    histogram_job job = {.pass = pass,
                         .target = {.histogram = pass->histogram, .slice = pass->slice}};
    int64_t rows = 1;
    if (pass->lookup == GK_COUNTING_BY_KEY) {
        int64_t row_entries = gk_counting_bins(keys) * pass->width;
        int64_t first_row = pass->chunk_start / keys->row_length;
        job.first_column = pass->chunk_start % keys->row_length;
        rows = gk_ceil_div(job.first_column + keys->count, keys->row_length);
        job.target =
            narrow(pass, job.target, first_row * row_entries, (first_row + rows) * row_entries);
    }
    int64_t entries = job.target.slice.end - job.target.slice.start;
    if (entries == 0)
        return GK_OK;
    int64_t task_keys = gk_ceil_div(gk_cpu_task_bytes(), MAX_VALUE_BYTES * pass->width);
    int workers = gk_workers_for(keys->count / task_keys);
    if (rows >= MIN_ROWS_PER_WORKER * (int64_t)workers) /* By rows. */
        return gk_parallel_ranges(context, job.first_column + keys->count,
                                  gk_round_up(task_keys, keys->row_length), workers, histogram_task,
                                  &job);

    int64_t elements = entries * pass->slice.window.accumulators;
    int64_t worthwhile = keys->count * pass->width / (MIN_VALUES_PER_ELEMENT * elements);
    if (elements * gk_counting_element_bytes(pass->kind) > MAX_COPIED_BYTES &&
        workers < ENOUGH_COPIES)
        worthwhile = 0;
    if (workers > 1 && worthwhile < gk_min(workers, ENOUGH_COPIES))
        return histogram_by_slices(context, &job, entries, workers);
    return histogram_privatised(context, &job, elements, task_keys,
                                (int)gk_clamp(worthwhile, 1, workers));
}

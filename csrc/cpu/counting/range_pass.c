/* The range pass of core/counting/range_pass.h, with a privatised cyclic histogram: each worker
 * counts in 32-bit replicas of its own, which are merged if the range turns out to fit. A chunk has
 * too few keys to overflow them. */
#include "cpu/counting/kernels.h"

typedef struct {
    const gk_counting_keys *keys;
    int workers;
    gk_counting_worker_range *worker_ranges; /* Their replicas lie one after another. */
    uint64_t min_code;
    int64_t *cyclic_counts;
} range_job;

static int64_t replica_stride(int64_t bins) { return bins + GK_COUNTING_REPLICA_PADDING; }

static void range_task(void *argument, int64_t start, int64_t end, int worker) {
    const range_job *job = argument;
    GK_SIMD_SELECT(gk_counting_range_simd)
        ->range_pass(job->keys, start, end, &job->worker_ranges[worker]);
}

/* Adds up all replicas' counts of the codes from min_code + start up to min_code + end. */
static void merge_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const range_job *job = argument;
    int64_t bins = job->worker_ranges->bins;
    uint64_t mask = (uint64_t)bins - 1;
    uint64_t flip_mask = job->keys->flip_mask;
    uint64_t first_code = job->min_code + (uint64_t)start;
    for (int replica = 0; replica < job->workers * GK_COUNTING_REPLICAS; replica++) {
        const uint32_t *counts = job->worker_ranges->counts + replica * replica_stride(bins);
        for (uint64_t i = 0; i < (uint64_t)(end - start); i++)
            job->cyclic_counts[(first_code + i) & mask] +=
                counts[((first_code + i) ^ flip_mask) & mask];
    }
}

gk_status gk_counting_cpu_range_pass(gk_context *context, const gk_counting_keys *keys,
                                     gk_counting_range *range, gk_counting_range *report,
                                     int64_t *cyclic_counts, int64_t cyclic_bins, bool exact) {
    (void)exact;
    int64_t bins = range->counts_incomplete ? 0 : cyclic_bins;
    int64_t task_keys = gk_ceil_div(gk_cpu_task_bytes(), 4);
    int workers = gk_workers_for(keys->count / task_keys);
    range_job job = {.keys = keys, .workers = workers, .cyclic_counts = cyclic_counts};

    /* 1. Give each worker the range of the earlier chunks, and cleared replicas. */
    int64_t worker_stride = GK_COUNTING_REPLICAS * replica_stride(bins);
    size_t bytes = (size_t)(workers * worker_stride) * sizeof(uint32_t);
    const struct gk_scratch_block *mark = context->scratch;
    uint32_t *replicas;
    GK_TRY(gk_scratch(context, &gk_cpu_backend, bytes, (void **)&replicas));
    GK_TRY(gk_cpu_clear(context, replicas, bytes));
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, workers, job.worker_ranges));
    for (int worker = 0; worker < workers; worker++)
        job.worker_ranges[worker] = (gk_counting_worker_range){
            .range = *range, .counts = replicas + worker * worker_stride, .bins = bins};

    /* 2. Read the keys. */
    GK_TRY(gk_parallel_ranges(context, keys->count, task_keys, workers, range_task, &job));

    /* 3. Merge the workers' ranges, and their counts if no two codes share a bin. */
    for (int worker = 0; worker < workers; worker++)
        gk_counting_merge_range(range, &job.worker_ranges[worker].range);
    job.min_code = ~range->not_min_code;
    uint64_t max_bin = range->max_code - job.min_code;
    if (max_bin >= (uint64_t)bins)
        range->counts_incomplete = true;
    else
        GK_TRY(gk_parallel_ranges(context, (int64_t)max_bin + 1,
                                  gk_ceil_div(task_keys, 4 * (int64_t)workers), workers, merge_task,
                                  &job));
    *report = *range;
    gk_rewind_scratch(context, mark);
    return GK_OK;
}

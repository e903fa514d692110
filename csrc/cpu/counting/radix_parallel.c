/* The parallel levels of the MSD radix sort. All workers share the radix pass over a large bucket,
 * with private digit counts for each chunk of it. Smaller buckets and rows are tasks, which
 * radix_serial.c sorts. */
#include "cpu/counting/radix_sort.h"

static gk_status parallel_msd_radix_sort(const gk_counting_sorter *sorter,
                                         gk_counting_bucket bucket);

/* ---- Sorting many buckets ---- */

typedef struct {
    const gk_counting_sorter *sorter;
    gk_counting_bucket parent;
    const int64_t *ends; /* Of the buckets in the parent; null if they are its rows. */
} buckets_job;

static int64_t bucket_start(const buckets_job *job, int64_t index) {
    if (!job->ends)
        return index * job->sorter->keys->row_length;
    return index ? job->ends[index - 1] : 0;
}

static gk_counting_bucket get_bucket(const buckets_job *job, int64_t index) {
    gk_counting_bucket bucket = gk_counting_sub_bucket(
        job->sorter, &job->parent, bucket_start(job, index), bucket_start(job, index + 1));
    bucket.source.first_index = 0; /* Only rows still have implicit indices. */
    return bucket;
}

static void small_buckets_task(void *argument, int64_t start, int64_t end, int worker) {
    const buckets_job *job = argument;
    const gk_counting_sorter *sorter = job->sorter;
    if (!job->ends && sorter->keys->row_length <= GK_COUNTING_MAX_ENUMERATION_ITEMS) {
        gk_counting_bucket row = get_bucket(job, start);
        sorter->enumeration->enumeration_sort(sorter->keys, row.source, end - start, row.count,
                                              row.bits, row.result);
        return;
    }
    for (int64_t i = start; i < end; i++) {
        gk_counting_bucket bucket = get_bucket(job, i);
        if (bucket.count <= sorter->max_serial_items)
            gk_counting_sort_serial(sorter, &bucket, worker);
    }
}

/* The small buckets side by side, and then the large ones in turn. */
/* NOLINTNEXTLINE(misc-no-recursion): each level uses up some of at most 64 bits. */
static gk_status sort_buckets(buckets_job *job, int64_t buckets) {
    const gk_counting_sorter *sorter = job->sorter;
    int64_t row_length = sorter->keys->row_length;
    int64_t task_buckets = job->ends ? 1 : gk_ceil_div(sorter->min_task_items, row_length);
    GK_TRY(gk_parallel_ranges(sorter->context, buckets, task_buckets, sorter->workers,
                              small_buckets_task, job));
    bool may_be_large = job->ends || row_length > sorter->max_serial_items;
    for (int64_t i = 0; may_be_large && i < buckets; i++)
        if (bucket_start(job, i + 1) - bucket_start(job, i) > sorter->max_serial_items)
            GK_TRY(parallel_msd_radix_sort(sorter, get_bucket(job, i)));
    return GK_OK;
}

gk_status gk_counting_sort_parallel(const gk_counting_sorter *sorter,
                                    const gk_counting_bucket *rows) {
    buckets_job job = {.sorter = sorter, .parent = *rows};
    return sort_buckets(&job, rows->count / sorter->keys->row_length);
}

/* ---- A radix pass over one large bucket ---- */

typedef struct {
    const gk_counting_sorter *sorter;
    gk_counting_bucket bucket;
    gk_counting_digit_field digit;
    int64_t chunk_items;
    int64_t *counts; /* [chunk][digit] */
    _Atomic uint64_t varying_bits;
    gk_counting_items target;
} radix_pass_job;

/* The counts of the chunk that holds `position`. */
static int64_t *chunk_counts(const radix_pass_job *job, int64_t position) {
    return job->counts + (position / job->chunk_items << job->digit.bits);
}

static void count_digits_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    radix_pass_job *job = argument;
    const gk_counting_sorter *sorter = job->sorter;
    gk_counting_items source = job->bucket.source;
    job->varying_bits |= sorter->pass_kernels->count_digits(
        sorter->keys, gk_counting_items_from(sorter, source, start).keys, end - start, source.keys,
        job->digit, chunk_counts(job, start));
}

/* Faults in the target's huge pages. The first chunk to be scattered would otherwise wait for all
 * of them, and so would Ctrl-C. */
static void prefault_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const radix_pass_job *job = argument;
    for (int64_t i = start; i < end; i += GK_HUGE_PAGE / sizeof(int64_t)) {
        gk_counting_items item = gk_counting_items_from(job->sorter, job->target, i);
        if (item.keys)
            *item.keys = 0;
        if (item.indices)
            *item.indices = 0;
    }
}

static void scatter_task(void *argument, int64_t start, int64_t end, int worker) {
    const radix_pass_job *job = argument;
    const gk_counting_sorter *sorter = job->sorter;
    sorter->pass_kernels->scatter(sorter->keys,
                                  gk_counting_items_from(sorter, job->bucket.source, start),
                                  end - start, job->digit, chunk_counts(job, start), job->target,
                                  job->bucket.count, gk_counting_worker_buffers(sorter, worker));
}

static void copy_to_result_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const radix_pass_job *job = argument;
    gk_counting_bucket chunk = gk_counting_sub_bucket(job->sorter, &job->bucket, start, end);
    gk_counting_copy_to_result(job->sorter, &chunk);
}

static gk_status for_all_chunks(radix_pass_job *job, gk_range_task task) {
    return gk_parallel_ranges(job->sorter->context, job->bucket.count, job->chunk_items,
                              job->sorter->workers, task, job);
}

/* NOLINTNEXTLINE(misc-no-recursion): each level uses up some of at most 64 bits. */
static gk_status parallel_msd_radix_sort(const gk_counting_sorter *sorter,
                                         gk_counting_bucket bucket) {
    int64_t chunk_items = gk_ceil_div(bucket.count, gk_counting_max_chunks(sorter));
    radix_pass_job job = {.sorter = sorter,
                          .bucket = bucket,
                          .digit = gk_counting_msd_digit(sorter, &bucket),
                          .chunk_items = gk_max(chunk_items, sorter->min_task_items),
                          .counts = sorter->parallel_counts};
    if (bucket.bits == 0)
        return for_all_chunks(&job, copy_to_result_task);

    /* 1. Count the top digit. If all keys share it, retry from the highest bit that varies. */
    GK_TRY(for_all_chunks(&job, count_digits_task));
    uint64_t varying_bits = job.varying_bits;
    if (varying_bits >> job.digit.shift == 0) {
        bucket.bits = gk_bit_length(varying_bits);
        return parallel_msd_radix_sort(sorter, bucket);
    }

    /* 2. Scan, and 3. scatter. */
    gk_counting_scan_digit_counts(job.counts, job.digit,
                                  gk_ceil_div(bucket.count, job.chunk_items));
    job.target = gk_counting_scatter_target(sorter, &bucket, job.digit.shift == 0);
    GK_TRY(for_all_chunks(&job, prefault_task));
    GK_TRY(for_all_chunks(&job, scatter_task));
    bucket.source = job.target;
    bucket.bits = job.digit.shift;
    if (bucket.bits == 0)
        return parallel_msd_radix_sort(sorter, bucket);

    /* 4. Sort each digit's bucket. The last chunk's offsets have reached the buckets' ends, which
     * stay on the stack of counts while deeper passes count above them. */
    int64_t radix = (int64_t)1 << job.digit.bits;
    int64_t *ends = memmove(job.counts, chunk_counts(&job, bucket.count - 1), sizeof *ends * radix);
    gk_counting_clamp_bucket_ends(ends, radix, bucket.count);
    gk_counting_sorter deeper = *sorter;
    deeper.parallel_counts += radix;
    return sort_buckets(&(buckets_job){.sorter = &deeper, .parent = bucket, .ends = ends}, radix);
}

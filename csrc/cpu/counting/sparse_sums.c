/* Sums for more bins than there are keys, where a histogram's memory would cost more than a sort.
 *
 * The keys are radix sorted with their values. Each run of equal keys then takes a long accumulator
 * of its own, but most runs have only one or two values.
 */
#include "cpu/counting/counting.h"

/* For float64, and ranges of at least this width. */
enum { MIN_RANGE_WIDTH = 24, MAX_ACCUMULATORS = 2047 / MIN_RANGE_WIDTH + 2 };

typedef struct {
    gk_counting_keys keys; /* Sorted. */
    const uint64_t *values;
    gk_dtype dtype;
    double *sums;
} run_job;

static const gk_dtype FLOAT64 = {GK_FLOAT, 8};

static uint64_t sum_long_run(gk_dtype dtype, const uint64_t *values, int64_t count) {
    gk_counting_exponents exponents = {0};
    for (int64_t i = 0; i < count; i++)
        gk_counting_note_exponent(&exponents, dtype, values[i]);
    int width = gk_counting_range_width(dtype, count);
    gk_counting_window window = gk_is_float(dtype) ? gk_counting_fit_window(exponents, width)
                                                   : gk_counting_make_window(0, 1, 1, false);
    gk_counting_accumulator accumulators[MAX_ACCUMULATORS];
    for (int i = 0; i < window.accumulators; i++)
        accumulators[i] = (gk_counting_accumulator){0};
    for (int64_t i = 0; i < count; i++)
        gk_counting_accumulate(accumulators, window, dtype, values[i]);
    return gk_counting_round_sum(accumulators, window, dtype, 1, FLOAT64);
}

/* One addition of floats is correctly rounded already. */
GK_INLINE uint64_t sum_run(gk_dtype dtype, const uint64_t *values, int64_t count) {
    if (count > 1 + gk_is_float(dtype))
        return sum_long_run(dtype, values, count);
    uint64_t second = values[count - 1] & -(uint64_t)(count - 1);
    double sum = gk_to_double(dtype, *values) + gk_to_double(dtype, second) + 0.0; /* Never -0.0. */
    return sum == sum ? gk_bits_of_double(sum) : gk_from_double(FLOAT64, sum);
}

/* A task takes the runs that start in its range. */
GK_INLINE void sum_runs(int size, const run_job *job, int64_t start, int64_t end) {
    const void *keys = job->keys.data;
    while (start > 0 && start < end && gk_load(keys, size, start) == gk_load(keys, size, start - 1))
        start++;
    gk_counting_keys map = job->keys;
    int64_t last = map.count - 1;
    for (int64_t next; start < end; start = next) {
        uint64_t key = gk_load(keys, size, start);
        next = start + 1;
        next += (next <= last) & (gk_load(keys, size, gk_min(next, last)) == key); /* No branch. */
        while (next <= last && gk_load(keys, size, next) == key)
            next++;
        gk_store(job->sums, sizeof *job->sums, gk_counting_clamped_bin(&map, key),
                 sum_run(job->dtype, job->values + start, next - start));
    }
}

static void sum_runs_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const run_job *job = argument;
    GK_COUNTING_WITH_SIZE(job->keys.key_size, sum_runs, job, start, end);
}

static gk_status allocate_pairs(gk_context *context, const gk_counting_keys *keys, void **data,
                                int64_t **values) {
    GK_TRY(gk_scratch(context, &gk_cpu_backend, (size_t)(keys->count * keys->key_size), data));
    return GK_SCRATCH(context, &gk_cpu_backend, keys->count, *values);
}

/* Replaces the pairs by a copy of those outside `skipped`, with values of 8 bytes. */
static gk_status keep_outliers(gk_context *context, gk_counting_pairs *pairs,
                               const gk_counting_keys *skipped) {
    gk_counting_pairs given = *pairs;
    given.keys.min_code = skipped ? skipped->min_code : given.keys.min_code + given.keys.max_bin + 1;
    given.keys.max_bin = skipped ? skipped->max_bin : 0;
    void *keys;
    int64_t *values;
    GK_TRY(allocate_pairs(context, &pairs->keys, &keys, &values));
    GK_TRY(gk_counting_cpu_compact_outliers(context, &given, keys, values, &pairs->keys.count));
    pairs->keys.row_length = pairs->keys.count;
    pairs->keys.data = keys;
    pairs->values = values;
    return GK_OK;
}

gk_status gk_counting_cpu_sparse_sums(gk_context *context, const gk_counting_pairs *given,
                                      const gk_counting_keys *skipped, double *sums) {
    gk_counting_pairs pairs = *given;
    if (skipped || pairs.value_dtype.size < (int)sizeof(int64_t))
        GK_TRY(keep_outliers(context, &pairs, skipped));
    if (pairs.keys.count == 0)
        return GK_OK;
    void *keys;
    int64_t *values;
    GK_TRY(allocate_pairs(context, &pairs.keys, &keys, &values));
    GK_TRY(gk_counting_cpu_sort_pairs(context, &pairs.keys, pairs.values, keys, values));
    run_job job = {
        .keys = pairs.keys, .values = (uint64_t *)values, .dtype = pairs.value_dtype, .sums = sums};
    job.keys.data = keys;
    /* A key may fault in a page of the sums. */
    int64_t cost = gk_clamp(gk_counting_bins(&job.keys) / job.keys.count * 8, 32, 4096);
    return gk_counting_parallel_loop(context, job.keys.count, cost, sum_runs_task, &job);
}

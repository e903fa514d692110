/* The radix sort of one bucket on one worker: MSD passes until the buckets fit the cache, and then
 * an LSD radix sort or an enumeration sort of each. */
#include "cpu/counting/radix_sort.h"

/* An MSD pass is faster than more LSD passes than this. */
enum { MAX_LSD_PASSES = 4 };

/* The digits have about equal widths. */
static void lsd_radix_sort(const gk_counting_sorter *sorter, gk_counting_bucket bucket, int passes,
                           int64_t *counts) {
    for (int pass = 0; pass < passes; pass++) {
        gk_counting_digit_field digit = {.shift = bucket.bits * pass / passes};
        digit.bits = bucket.bits * (pass + 1) / passes - digit.shift;
        sorter->pass_kernels->count_digits(sorter->keys, bucket.source.keys, bucket.count,
                                           bucket.source.keys, digit, counts);
        gk_counting_scan_digit_counts(counts, digit, 1);
        gk_counting_items target = gk_counting_scatter_target(sorter, &bucket, pass == passes - 1);
        sorter->pass_kernels->scatter(sorter->keys, bucket.source, bucket.count, digit, counts,
                                      target, bucket.count, NULL);
        bucket.source = target;
    }
    gk_counting_copy_to_result(sorter, &bucket);
}

/* NOLINTNEXTLINE(misc-no-recursion): each level uses up some of at most 64 bits. */
static void msd_radix_sort(const gk_counting_sorter *sorter, gk_counting_bucket bucket, int worker,
                           int64_t *counts, bool in_cache) {
    /* The base cases. */
    if (bucket.bits < 1 || bucket.count < 2) {
        gk_counting_copy_to_result(sorter, &bucket);
        return;
    }
    if (bucket.count <= GK_COUNTING_MAX_ENUMERATION_ITEMS) {
        sorter->enumeration->enumeration_sort(sorter->keys, bucket.source, 1, bucket.count,
                                              bucket.bits,
                                              gk_counting_wanted_result(sorter, &bucket));
        return;
    }
    if (!in_cache && bucket.count <= sorter->max_cached_items) {
        in_cache = true;
        for (int side = 0; side < 2; side++)
            bucket.ping_pong[side] = gk_counting_items_from(
                sorter, sorter->cache_buffers, (2 * worker + side) * sorter->max_cached_items);
    }
    int lsd_passes = (int)gk_ceil_div(bucket.bits, gk_counting_max_digit_bits(bucket.count));
    if (in_cache && lsd_passes <= MAX_LSD_PASSES) {
        lsd_radix_sort(sorter, bucket, lsd_passes, counts);
        return;
    }

    /* 1. Count the top digit. If all keys share it, retry from the highest bit that varies. */
    gk_counting_digit_field digit = gk_counting_msd_digit(sorter, &bucket);
    uint64_t varying_bits = sorter->pass_kernels->count_digits(
        sorter->keys, bucket.source.keys, bucket.count, bucket.source.keys, digit, counts);
    if (varying_bits >> digit.shift == 0) {
        bucket.bits = gk_bit_length(varying_bits);
        msd_radix_sort(sorter, bucket, worker, counts, in_cache);
        return;
    }

    /* 2. Scan, and 3. scatter. */
    gk_counting_scan_digit_counts(counts, digit, 1);
    gk_counting_items target = gk_counting_scatter_target(sorter, &bucket, digit.shift == 0);
    sorter->pass_kernels->scatter(sorter->keys, bucket.source, bucket.count, digit, counts, target,
                                  bucket.count,
                                  in_cache ? NULL : gk_counting_worker_buffers(sorter, worker));
    bucket.source = target;
    bucket.bits = digit.shift;

    /* 4. Sort each digit's bucket. */
    int64_t radix = (int64_t)1 << digit.bits;
    int64_t *ends = counts;
    gk_counting_clamp_bucket_ends(ends, radix, bucket.count);
    for (int64_t i = 0, start = 0; i < radix; start = ends[i++])
        if (ends[i] > start)
            msd_radix_sort(sorter, gk_counting_sub_bucket(sorter, &bucket, start, ends[i]), worker,
                           counts + radix, in_cache);
}

void gk_counting_sort_serial(const gk_counting_sorter *sorter, const gk_counting_bucket *bucket,
                             int worker) {
    int64_t *counts = sorter->serial_counts + worker * sorter->counts_per_worker;
    msd_radix_sort(sorter, *bucket, worker, counts, false);
}

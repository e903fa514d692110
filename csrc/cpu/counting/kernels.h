/* The SIMD kernels of the range pass, the histogram and the counting sort. Each runs on one worker,
 * over the keys from index `start` up to `end`. */
#ifndef GK_CPU_COUNTING_KERNELS_H
#define GK_CPU_COUNTING_KERNELS_H

#include "cpu/counting/counting.h"
#include "cpu/simd.h"

/* ---- range_pass.simd.c ---- */

/* An increment waits for the previous one of the same count, so neighbouring keys use different
 * replicas of a histogram. The padding keeps a bin's replicas in different sets of the cache. */
enum { GK_COUNTING_REPLICAS = 2, GK_COUNTING_REPLICA_PADDING = 80 };

/* One worker's private results. */
typedef struct gk_counting_worker_range {
    gk_counting_range range;
    uint32_t *counts; /* Its replicas of the cyclic histogram, by key % bins and not by code. */
    int64_t bins;
} gk_counting_worker_range;

typedef struct gk_counting_range_kernels {
    void (*range_pass)(const gk_counting_keys *keys, int64_t start, int64_t end,
                       gk_counting_worker_range *worker);
} gk_counting_range_kernels;

GK_SIMD_DECLARE(gk_counting_range_kernels, gk_counting_range_simd);

/* ---- histogram.simd.c ---- */

/* The entries that one worker updates: those of `slice`, whose first is at `histogram`. */
typedef struct gk_counting_target {
    char *histogram;
    gk_counting_slice slice;
} gk_counting_target;

typedef struct gk_counting_histogram_kernels {
    void (*histogram)(const gk_counting_histogram_pass *pass, int64_t start, int64_t end,
                      const gk_counting_target *target);
} gk_counting_histogram_kernels;

GK_SIMD_DECLARE(gk_counting_histogram_kernels, gk_counting_histogram_simd);

/* ---- lookup.simd.c ---- */

enum { GK_COUNTING_BLOCK = 128 }; /* Keys or values, which stay in the L1 cache. */

typedef struct gk_counting_lookup_kernels {
    /* The entries of up to a block of keys, as if each had one value. A dropped key gets -1. */
    void (*find_entries)(const gk_counting_histogram_pass *pass, int64_t start, int count,
                         int64_t *entries);
    /* Lists those of up to a block of keys that are outside the bins, and returns their number. */
    int (*find_outliers)(const gk_counting_keys *keys, int64_t start, int count, int64_t *indices);
} gk_counting_lookup_kernels;

GK_SIMD_DECLARE(gk_counting_lookup_kernels, gk_counting_lookup_simd);

/* Into the L2 cache, which can wait for more lines at once than L1 can. */
GK_INLINE void gk_counting_prefetch(const void *address) { __builtin_prefetch(address, 0, 2); }

/* Fetches a block that is needed soon, since the short loops leave memory idle. */
GK_INLINE void gk_counting_prefetch_block(const void *data, int64_t size, int64_t start) {
    enum { DISTANCE = 4 * GK_COUNTING_BLOCK };
    for (int64_t byte = 0; byte < GK_COUNTING_BLOCK * size; byte += GK_CACHE_LINE)
        gk_counting_prefetch((const char *)data + (start + DISTANCE) * size + byte);
}

/* ---- expand_histogram.simd.c ---- */

typedef struct gk_counting_expand_kernels {
    void (*expand_histogram)(const gk_counting_keys *keys, const int64_t *offsets, int64_t start,
                             int64_t end, void *sorted);
} gk_counting_expand_kernels;

GK_SIMD_DECLARE(gk_counting_expand_kernels, gk_counting_expand_simd);

#endif

/* The CPU's counting operations (see core/counting/ops.h), and what their files share. */
#ifndef GK_CPU_COUNTING_COUNTING_H
#define GK_CPU_COUNTING_COUNTING_H

#include "core/counting/ops.h"
#include "cpu/cpu.h"

gk_status gk_counting_cpu_range_pass(gk_context *context, const gk_counting_keys *keys,
                                     gk_counting_range *range, gk_counting_range *report,
                                     int64_t *cyclic_counts, int64_t cyclic_bins, bool exact);
gk_status gk_counting_cpu_histogram(gk_context *context, const gk_counting_histogram_pass *pass);
gk_status gk_counting_cpu_copy_outliers(gk_context *context, const gk_counting_keys *keys,
                                        void *outliers, int64_t count);
gk_status gk_counting_cpu_sparse_sums(gk_context *context, const gk_counting_pairs *pairs,
                                      const gk_counting_keys *skipped, double *sums);
gk_status gk_counting_cpu_exclusive_scan(gk_context *context, int64_t *values, int64_t count);
gk_status gk_counting_cpu_expand_histogram(gk_context *context, const gk_counting_keys *keys,
                                           const int64_t *offsets, void *sorted);
gk_status gk_counting_cpu_radix_sort(gk_context *context, const gk_counting_keys *keys,
                                     void *sorted, int64_t *order);
gk_status gk_counting_cpu_count_runs(gk_context *context, const gk_counting_rle *rle);
gk_status gk_counting_cpu_encode_runs(gk_context *context, const gk_counting_rle *rle);
gk_status gk_counting_cpu_gather(gk_context *context, const gk_counting_keys *keys,
                                 const int64_t *table, int64_t *gathered);

#define GK_COUNTING_DECLARE(name, Arguments)                                                       \
    gk_status gk_counting_cpu_##name(gk_context *context, const Arguments *arguments,              \
                                     int64_t count);
GK_COUNTING_POINTWISE(GK_COUNTING_DECLARE)
#undef GK_COUNTING_DECLARE

/* Calls an inline function with an element's size as its first argument, and as a constant, so
 * that the compiler specialises the function for each size. */
#define GK_COUNTING_WITH_SIZE(size, function, ...)                                                 \
    ((size) == 1   ? function(1, __VA_ARGS__)                                                      \
     : (size) == 2 ? function(2, __VA_ARGS__)                                                      \
     : (size) == 4 ? function(4, __VA_ARGS__)                                                      \
                   : function(8, __VA_ARGS__))

/* A memory-bound parallel loop over `count` elements, the largest of which have `size` bytes. */
static inline gk_status gk_counting_parallel_loop(gk_context *context, int64_t count, int64_t size,
                                                  gk_range_task task, void *job) {
    return gk_parallel_chunks(context, count, gk_ceil_div(gk_cpu_task_bytes(), size), task, job);
}

#endif

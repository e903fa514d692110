/* The CPU's table of counting operations. */
#include "cpu/counting/counting.h"
#include "cpu/counting/radix_kernels.h"
#include "cpu/counting/term_table.h"

#define GK_TEAM_BARRIER() ((void)0) /* The team is one thread. */
#include "core/counting/bin_table.inc"

static gk_status make_tables(gk_context *context, const gk_counting_table_plans *plans) {
    (void)context;
    for (int axis = 0; axis < plans->count; axis++)
        gk_counting_make_table(plans, axis, 0, 1);
    return GK_OK;
}

const gk_counting_ops gk_cpu_counting_ops = {
    .range_pass = gk_counting_cpu_range_pass,
    .histogram = gk_counting_cpu_histogram,
    .make_tables = make_tables,
    .exclusive_scan = gk_counting_cpu_exclusive_scan,
    .expand_histogram = gk_counting_cpu_expand_histogram,
    .radix_sort = gk_counting_cpu_radix_sort,
    .count_runs = gk_counting_cpu_count_runs,
    .encode_runs = gk_counting_cpu_encode_runs,
    .gather = gk_counting_cpu_gather,
    .canonical_copy = gk_counting_cpu_canonical_copy,
    .finish = gk_counting_cpu_finish,
    .normalise = gk_counting_cpu_normalise,
    .select_digit = gk_counting_cpu_select_digit,
    .interpolate = gk_counting_cpu_interpolate,
    .copy_outliers = gk_counting_cpu_copy_outliers,
    .sparse_sums = gk_counting_cpu_sparse_sums,

    .max_range_pass_bins = 1 << 16, /* A worker's counts then fit in its L2 cache. */
    .max_histogram_bins = 1 << 20,  /* And these in its share of the L3. */
    .max_chunk_keys = 1 << 26,
    .max_range_width = GK_COUNTING_MAX_CPU_RANGE_WIDTH,
    .max_uninterruptible_keys = 1 << 22,
    .max_comparison_sort_length = GK_COUNTING_MAX_ENUMERATION_ITEMS,
};

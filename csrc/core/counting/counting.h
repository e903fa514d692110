/* The entry points of the counting job. Arrays have real dtypes, and keys that number bins or
 * groups are integers or bools. Most make their own results, whose names are given in quotes. */
#ifndef GK_CORE_COUNTING_COUNTING_H
#define GK_CORE_COUNTING_COUNTING_H

#include "core/counting/pointwise.h"

enum {
    GK_COUNTING_FLATTEN = -1,      /* For `axis`: all the keys, in C order, as one row. */
    GK_COUNTING_INFER_GROUPS = -1, /* For `num_groups`: the greatest key plus 1. */
};

/* The dtype and shape of the sorted keys. */
void gk_counting_sorted_model(const gk_array *keys, int axis, gk_array *model);

/* The `never_waits` of sort and argsort. Unless captured, they clear it if there are many keys. */
bool gk_counting_can_defer_sort(const gk_array *keys);

gk_status gk_counting_sort(gk_context *context, const gk_array *keys, int axis, bool descending,
                           const gk_array *sorted);

/* Makes "order". */
gk_status gk_counting_argsort(gk_context *context, const gk_array *keys, int axis, bool descending);

/* Makes "histogram". `weights` is null, or real and shaped like the keys. `axis` is not
 * GK_COUNTING_FLATTEN. */
gk_status gk_counting_bincount(gk_context *context, const gk_array *keys, const gk_array *weights,
                               int64_t minlength, int axis);

/* The `never_waits` of group. */
bool gk_counting_can_defer_group(const gk_array *keys, int64_t num_groups);

/* Makes "order" and "offsets". */
gk_status gk_counting_group(gk_context *context, const gk_array *keys, int64_t num_groups);

/* Makes "values", and then "inverse_indices" if `inverse`, or else "counts". */
gk_status gk_counting_unique(gk_context *context, const gk_array *keys, bool inverse);

typedef enum gk_counting_statistic {
    GK_COUNTING_SUM,
    GK_COUNTING_MEAN,
    GK_COUNTING_VAR,
    GK_COUNTING_MIN,
    GK_COUNTING_MAX,
    GK_COUNTING_ARGMIN,
    GK_COUNTING_ARGMAX,
} gk_counting_statistic;

/* Makes "statistics". The first axis of `values` matches the 1-D keys. `output` has only the
 * result's dtype and its fill. Given `num_groups`, it never waits. */
gk_status gk_counting_aggregate(gk_context *context, const gk_array *keys, const gk_array *values,
                                gk_counting_statistic statistic, int64_t num_groups,
                                gk_counting_output output);

/* `rows` ends with the axes that make a row. `levels` is a clean host array of gk_counting_level,
 * with ranks for positions. `result` has an element for each level and row. */
gk_status gk_counting_quantile(gk_context *context, const gk_array *rows, int64_t row_length,
                               const gk_array *levels, gk_counting_interpolation_rule rule,
                               const gk_array *result);

/* The bits of the least and the greatest element, where NaN is the greatest. There must be one. */
gk_status gk_counting_extremes(gk_context *context, const gk_array *array, uint64_t *least,
                               uint64_t *greatest);

/* Points, and the bins to count them in. */
typedef struct gk_counting_sample {
    /* The coordinates, in C order: an array for each axis, or one with a column for each. */
    gk_array arrays[GK_COUNTING_MAX_AXES];
    int array_count, axis_count;
    gk_array edges[GK_COUNTING_MAX_AXES];       /* 1-D. The bins multiply to less than 2**31. */
    const gk_array *cuts[GK_COUNTING_MAX_AXES]; /* Null, or what decides in place of the edges. */
    const gk_array *weights;                    /* Null, or one for each point. */
} gk_counting_sample;

typedef enum gk_counting_histogram_form {
    GK_COUNTING_TOTALS,
    GK_COUNTING_DENSITY,
    GK_COUNTING_PARTIAL_SUMS, /* See below. It needs weights. */
} gk_counting_histogram_form;

/* Makes "edges0" and so on, and "histogram", whose totals have `dtype`. It never waits. */
gk_status gk_counting_histogramdd(gk_context *context, const gk_counting_sample *sample,
                                  gk_dtype dtype, gk_counting_histogram_form form);

/* ---- Sums of values that come in blocks ----
 *
 * Each block gives the results of gk_counting_partial_sums, in reduction.h. The caller adds them.
 */

/* Of the values; or, given their groups' float64 `means`, of their squared distances from those. */
gk_status gk_counting_partial_aggregate(gk_context *context, const gk_array *keys,
                                        const gk_array *values, int64_t num_groups,
                                        const gk_array *means);

/* Makes the flat "sums" of `summed` values from the total of all blocks. `counts` is null, or has
 * an int64 for each group of as many consecutive entries. */
gk_status gk_counting_round_sums(gk_context *context, const gk_array *accumulators, int first_range,
                                 gk_dtype summed, const gk_array *counts,
                                 gk_counting_output output);

#endif

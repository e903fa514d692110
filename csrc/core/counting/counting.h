/* The entry points of the counting job. Keys have an integer or bool dtype. All but
 * gk_counting_sort make their own results, whose names are given in quotes. */
#ifndef GK_CORE_COUNTING_COUNTING_H
#define GK_CORE_COUNTING_COUNTING_H

#include "backend.h"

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

/* ---- The three steps of fixed_point.h, for a weighted bincount of keys that come in blocks ----
 *
 * The bins replace the last axis. The caller merges the blocks' results between the steps. */

/* Makes the block's "max_exponents", as uint32. */
gk_status gk_counting_max_exponents(gk_context *context, const gk_array *keys,
                                    const gk_array *weights);

/* Given the largest exponents of all blocks, makes the block's "accumulators". Each is two uint64
 * limbs, the low one first. */
gk_status gk_counting_accumulate(gk_context *context, const gk_array *keys, const gk_array *weights,
                                 const gk_array *max_exponents);

/* Given the total of all blocks' accumulators, makes the float64 "sums". */
gk_status gk_counting_round_sums(gk_context *context, const gk_array *max_exponents,
                                 const gk_array *accumulators);

#endif

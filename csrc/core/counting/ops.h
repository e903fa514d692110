/* What each back end provides for counting. keys.h defines codes, bins and entries. */
#ifndef GK_CORE_COUNTING_OPS_H
#define GK_CORE_COUNTING_OPS_H

#include "backend.h"
#include "core/counting/histogram.h"
#include "core/counting/keys.h"
#include "core/counting/pointwise.h"
#include "core/counting/range_pass.h"
#include "core/counting/run_length.h"

/* One row of keys, with a value for each. */
typedef struct gk_counting_pairs {
    gk_counting_keys keys;
    const void *values;
    gk_dtype value_dtype;
} gk_counting_pairs;

typedef struct gk_counting_ops {
    /* Merges a chunk's codes into `range`, and tries to add each key to
     * cyclic_counts[code % cyclic_bins]. `cyclic_bins` is a power of two, or 0 for no counts.
     * `report`, in mapped memory, gets a copy of the merged range. Unless it must be `exact`, a
     * range that covers most of the dtype may be given as all of it. */
    gk_status (*range_pass)(gk_context *context, const gk_counting_keys *keys,
                            gk_counting_range *range, gk_counting_range *report,
                            int64_t *cyclic_counts, int64_t cyclic_bins, bool exact);
    /* Adds a chunk of keys, or their values, to the slice of a histogram. */
    gk_status (*histogram)(gk_context *context, const gk_counting_histogram_pass *pass);
    /* Makes the tables of binning.h. */
    gk_status (*make_tables)(gk_context *context, const gk_counting_table_plans *plans);
    /* An exclusive prefix sum in place, which also stores the total in values[count]. */
    gk_status (*exclusive_scan)(gk_context *context, int64_t *values, int64_t count);
    /* The last step of a counting sort: writes the sorted keys from `offsets`, the exclusive prefix
     * sum of their histogram. It does not read `keys->data`. */
    gk_status (*expand_histogram)(gk_context *context, const gk_counting_keys *keys,
                                  const int64_t *offsets, void *sorted);
    /* Sorts each row stably by bin. `order` gets each sorted key's index in its row. One of
     * `sorted` and `order` may be null, and neither overlaps the keys. All scratch is allocated
     * before either is written. */
    gk_status (*radix_sort)(gk_context *context, const gk_counting_keys *keys, void *sorted,
                            int64_t *order);
    /* Step 1 of run-length encoding: sets `rle->tile_runs`. */
    gk_status (*count_runs)(gk_context *context, const gk_counting_rle *rle);
    /* Step 3: writes the runs' values, and whichever of their counts and indices are wanted. */
    gk_status (*encode_runs)(gk_context *context, const gk_counting_rle *rle);
    /* gathered[i] = table[bin of key i]. */
    gk_status (*gather)(gk_context *context, const gk_counting_keys *keys, const int64_t *table,
                        int64_t *gathered);

    /* Each calls a function of pointwise.h for every index below `count`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are declarations. */
#define GK_COUNTING_SLOT(name, Arguments)                                                          \
    gk_status (*name)(gk_context * context, const Arguments *arguments, int64_t count);
    GK_COUNTING_POINTWISE(GK_COUNTING_SLOT)
#undef GK_COUNTING_SLOT
    /* NOLINTEND(bugprone-macro-parentheses) */

    /* Only the CPU has these two. */

    /* Copies, in any order, the `count` keys that are outside the bins. */
    gk_status (*copy_outliers)(gk_context *context, const gk_counting_keys *keys, void *outliers,
                               int64_t count);
    /* Writes the sum of each bin that has keys, unless it lies in `skipped`, which may be null. */
    gk_status (*sparse_sums)(gk_context *context, const gk_counting_pairs *pairs,
                             const gk_counting_keys *skipped, double *sums);

    /* Only the GPU has the rest, most of which spare the host waits and launches. */

    /* Sorts one row of 64-bit keys by all but the `low_bits` of their bins, and then each run that
     * agrees in those. If one is long and out of order, it sets `has_failed`, in mapped memory. */
    gk_status (*prefix_sort)(gk_context *context, const gk_counting_keys *keys, int low_bits,
                             void *sorted, uint32_t *has_failed);
    /* `radix_sort` of one row, of at most `max_chunk_keys`, whose range is not known. It finds the
     * range and chooses its method itself. `report` is null, or mapped memory for the least and
     * greatest code. */
    gk_status (*fused_sort)(gk_context *context, const gk_counting_keys *keys, void *sorted,
                            int64_t *order, gk_counting_range *report);
    /* For a pass over all the keys: clears, fills and finishes every slice. It takes the width of
     * a sum's ranges from the pass's window, and finds the rest itself. */
    gk_status (*fused_histogram)(gk_context *context, const gk_counting_histogram_pass *pass);
    /* offsets[g] = how many of the sorted keys are below g, for g from 0 to `groups` inclusive. */
    gk_status (*find_offsets)(gk_context *context, const gk_counting_keys *sorted, int64_t groups,
                              int64_t *offsets);

    /* The largest cyclic histogram of a range pass. */
    int64_t max_range_pass_bins;
    /* With more bins, a histogram misses the cache and the radix sort is faster. */
    int64_t max_histogram_bins;
    /* Keys in one call of `range_pass` or `histogram`. */
    int64_t max_chunk_keys;
    /* The widest range of exponents in a long accumulator. */
    int max_range_width;
    /* Any radix sort of this many keys takes well under a second, so Ctrl-C can wait for it. */
    int64_t max_uninterruptible_keys;
    /* Rows of 32-bit keys up to this length are sorted by comparisons, as fast in any range. */
    int64_t max_comparison_sort_length;
} gk_counting_ops;

#endif

/* The keys of one call, and the passes over them from which every counting function is built.
 *
 * A function opens its input and computes the key statistics. Those decide whether it goes on to a
 * histogram or to a radix sort. On a GPU the host must wait to see them, which takes longer than
 * the work on a million keys. So up to a limit, functions use the fused sort, which decides for
 * itself, or queue their work on a guess that they check at the end.
 */
#ifndef GK_CORE_COUNTING_INPUT_H
#define GK_CORE_COUNTING_INPUT_H

#include "core/chunked_input.h"
#include "core/counting/ops.h"

typedef struct gk_counting_input {
    gk_context *context;
    const gk_counting_ops *ops;
    gk_chunked_input reader;
    bool is_bool;
    bool only_sorts; /* Then a wide range need not be exact. */

    /* The key statistics. Until they are computed, the range is that of the whole dtype. */
    gk_counting_keys keys; /* Without `data`, which comes from `reader`. */
    int common_low_bits;   /* How many low bits are the same in every key. */
    int64_t *counts;       /* The histogram, with room for one more entry; null until known. */
} gk_counting_input;

/* A range pass that has been queued. */
typedef struct gk_counting_pending_range {
    gk_counting_range *report;
    int64_t *cyclic_counts;
    int64_t cyclic_bins;
} gk_counting_pending_range;

/* ---- input.c ---- */

/* `array` is not empty, and has rows of `row_length` keys in C order. */
gk_status gk_counting_open_input(gk_context *context, const gk_array *array, int64_t row_length,
                                 bool descending, gk_counting_input *input);

/* The back end's `max_chunk_keys`, unless a tunable lowers it. */
int64_t gk_counting_max_chunk_keys(const gk_context *context);

/* Reads the keys from index `start` on: as many as the back end takes at once, up to `limit`. */
gk_status gk_counting_read_chunk(gk_counting_input *input, int64_t start, int64_t limit,
                                 gk_counting_keys *chunk);

/* Whether all the keys are on the GPU that does the work, and can be used as they are. */
bool gk_counting_is_ready_on_gpu(const gk_counting_input *input);

/* Replaces bools or floats by a copy in which equal keys have equal bits, and resets the
 * statistics. */
gk_status gk_counting_canonicalise(gk_counting_input *input);

/* ---- key_stats.c ---- */

/* Runs the range pass. If `wants_counts` and the range is narrow, it may set `input->counts`. */
gk_status gk_counting_compute_key_stats(gk_counting_input *input, bool wants_counts);

/* The same in two halves, for keys other than bools, with at most `max_bins` counts. Work may be
 * queued between them, and the second waits. */
gk_status gk_counting_start_range_pass(gk_counting_input *input, int64_t max_bins,
                                       gk_counting_pending_range *pending);
gk_status gk_counting_finish_range_pass(gk_counting_input *input,
                                        const gk_counting_pending_range *pending);

/* Shifts the common low bits out of the bins, unless the histogram is known already. */
void gk_counting_drop_common_bits(gk_counting_input *input);

/* Whether the range is narrow enough for a histogram to beat a radix sort. */
bool gk_counting_is_narrow(const gk_counting_input *input);

/* The back end's `max_histogram_bins`, unless a tunable lowers it. */
int64_t gk_counting_max_histogram_bins(const gk_counting_input *input);

/* ---- counts.c ---- */

/* Sets `input->counts`, unless the range pass has. */
gk_status gk_counting_ensure_counts(gk_counting_input *input);

/* Counts all the keys into a cleared histogram. */
gk_status gk_counting_count_keys(gk_counting_input *input, int64_t *counts);

/* The same, or copies `input->counts`. */
gk_status gk_counting_write_counts(gk_counting_input *input, int64_t *counts);

/* ---- radix_sort.c ---- */

/* The back end's `radix_sort` of every row of the input. */
gk_status gk_counting_radix_sort(gk_counting_input *input, void *sorted, int64_t *order);

/* Whether there are so few keys that a wait for their range would cost more than it can save. */
bool gk_counting_is_few_to_sort(int64_t count);

/* Whether to use the fused sort, and so compute no key statistics. `index_bytes` are scattered
 * for each key, by the sort or after it. */
bool gk_counting_prefers_fused_sort(const gk_counting_input *input, int index_bytes);

/* The back end's `fused_sort` of the input. */
gk_status gk_counting_fused_sort(gk_counting_input *input, void *sorted, int64_t *order,
                                 gk_counting_range *report);

/* Sorts one chunk, as a single row. */
gk_status gk_counting_radix_sort_chunk(const gk_counting_input *input, gk_counting_keys chunk,
                                       void *sorted);

/* ---- sample.c ---- */

/* Sets `sample` to about `wanted` evenly spaced keys, sorted, on the host. */
gk_status gk_counting_take_sample(gk_counting_input *input, int64_t wanted,
                                  gk_counting_keys *sample);

GK_INLINE uint64_t gk_counting_bin_at(const gk_counting_keys *keys, int64_t index) {
    return gk_counting_bin_of_key(keys, gk_load(keys->data, keys->key_size, index));
}

/* ---- outlier_sort.c ---- */

/* Looks for a narrow `window` of the range that holds many of the keys. */
gk_status gk_counting_find_dense_window(gk_counting_input *input, gk_counting_keys *window,
                                        bool *is_found);
gk_status gk_counting_outlier_sort(gk_counting_input *input, gk_counting_keys window,
                                   const gk_array *result);

/* ---- prefix_sort.c ---- */

/* Tries the back end's `prefix_sort`, if that is likely to pay. */
gk_status gk_counting_prefix_sort(gk_counting_input *input, void *sorted, bool *is_done);

#endif

/* bincount: a histogram by key, of counts or of sums. */
#include "core/array.h"
#include "core/counting/counting.h"
#include "core/counting/groups.h"
#include "core/counting/reduction.h"
#include "core/tunable.h"

/* With more keys, a wait is little beside the work that a wrong guess would waste. */
GK_TUNABLE(counting_max_speculative_keys, 1 << 24)
/* With fewer keys than this for each bin of a histogram that misses the cache, sparse sums win. */
GK_TUNABLE(counting_min_keys_per_sum, 4)

/* Histograms that were complete before the host knew the range. */
GK_COUNTER(counting_speculative_histograms)

typedef struct {
    const gk_array *keys, *weights; /* `weights` may be null. */
    int64_t minlength;
    int axis;
    gk_counting_stray *stray; /* For a weighted pass over a range that is only a guess. */
} bincount_call;

/* ---- Sums ---- */

static gk_status sum_weights(gk_counting_input *input, const bincount_call *call, double *sums) {
    gk_array rows;
    gk_move_axis_last(call->weights, call->axis, &rows);
    gk_chunked_input reader;
    GK_TRY(gk_chunked_input_open(input->context, &rows, &reader));
    gk_counting_reduction reduction = gk_counting_reduce_by_key(input, 1);
    reduction.values = &reader;
    reduction.pass.kind = GK_COUNTING_SUMS;
    reduction.pass.value_dtype = rows.dtype;
    reduction.pass.stray = call->stray;
    reduction.pass.output = (gk_counting_output){.data = sums, .dtype = GK_FLOAT64};
    return gk_counting_reduce(&reduction);
}

static bool is_sparse(const gk_counting_input *input) {
    const gk_counting_keys *keys = &input->keys;
    int64_t bins = gk_counting_bins(keys);
    bool misses_cache = bins > gk_counting_max_histogram_bins(input) &&
                        bins > keys->count / gk_tunable_get(&counting_min_keys_per_sum);
    return input->ops->sparse_sums && keys->row_length == keys->count &&
           (misses_cache || bins / 2 > keys->count);
}

/* Leaves untouched the pages of `sums`, which is cleared, that have no key. A window that holds
 * many of the keys still takes a histogram. */
static gk_status sum_sparse_weights(gk_counting_input *input, const bincount_call *call,
                                    double *sums) {
    gk_context *context = input->context;
    gk_array rows;
    gk_move_axis_last(call->weights, call->axis, &rows);
    gk_counting_pairs pairs = {.keys = input->keys, .value_dtype = rows.dtype};
    pairs.keys.data = input->reader.data;
    GK_TRY(gk_stage_input(context, context->backend, &rows, &pairs.values));
    gk_counting_input dense = *input;
    bool has_window;
    GK_TRY(gk_counting_find_dense_window(input, &dense.keys, &has_window));
    if (has_window)
        GK_TRY(sum_weights(&dense, call, sums + (dense.keys.min_code - input->keys.min_code)));
    return input->ops->sparse_sums(context, &pairs, has_window ? &dense.keys : NULL, sums);
}

/* ---- The result ---- */

/* `part` has the keys' bins, and is cleared if `is_cleared`. */
static gk_status fill_histogram(gk_counting_input *input, const bincount_call *call,
                                const gk_array *part, bool is_cleared) {
    gk_context *context = input->context;
    void *staged;
    GK_TRY(gk_stage_output(context, context->backend, part, &staged));
    bool overwrites_all = call->weights ? !is_sparse(input) : input->counts != NULL;
    if (!overwrites_all && !(is_cleared && staged == part->data))
        GK_TRY(context->backend->clear(context, staged, gk_array_bytes(part)));
    GK_TRY(!call->weights   ? gk_counting_write_counts(input, staged)
           : overwrites_all ? sum_weights(input, call, staged)
                            : sum_sparse_weights(input, call, staged));
    return gk_deliver_output(context, context->backend, part, staged);
}

/* One row keeps its own range, and so fills only a part of the result. Several take the result's.
 */
static gk_status make_histogram(gk_counting_input input, const bincount_call *call) {
    gk_counting_keys *keys = &input.keys;
    gk_array result = *call->keys, part;
    result.dtype = call->weights ? GK_FLOAT64 : GK_INT64;
    int64_t *bins = &result.shape[call->axis];
    GK_TRY(gk_counting_choose_bins(&input, call->minlength, bins));
    if (keys->row_length < keys->count)
        gk_counting_number_bins(keys, *bins);
    /* On the host, zeros cost nothing until they are touched. */
    bool is_cleared = keys->count == 0 || gk_counting_bins(keys) < *bins ||
                      input.context->backend == &gk_cpu_backend;
    GK_TRY((is_cleared ? gk_new_zeros : gk_new_result)(input.context, "histogram", &result));
    if (keys->count == 0)
        return GK_OK;
    gk_move_axis_last(&result, call->axis, &part);
    part.data += (int64_t)gk_counting_key_of_bin(keys, 0) * part.strides[part.ndim - 1];
    part.shape[part.ndim - 1] = gk_counting_bins(keys);
    return fill_histogram(&input, call, &part, is_cleared);
}

/* ---- Guessing that every key is below `minlength` ----
 *
 * The result is made without waiting for the range. Kernels drop other keys, so a wrong guess does
 * no harm, and the input then has its statistics. */

static bool is_worth_speculating(const gk_counting_input *input, int64_t minlength) {
    const gk_counting_keys *keys = &input->keys;
    return keys->count > 0 && minlength > 0 && gk_counting_is_ready_on_gpu(input) &&
           keys->count <= gk_tunable_get(&counting_max_speculative_keys) &&
           minlength <= gk_counting_max_histogram_bins(input) / (keys->count / keys->row_length);
}

static gk_status speculate_on_sums(gk_counting_input *input, gk_counting_input guess,
                                   bincount_call call, bool *was_right) {
    gk_context *context = input->context;
    GK_TRY(gk_mapped_scratch(context, sizeof *call.stray, (void **)&call.stray));
    call.stray->is_found = false;
    GK_TRY(make_histogram(guess, &call));
    GK_TRY(context->backend->wait(context));
    *was_right = !call.stray->is_found;
    return *was_right ? GK_OK : gk_counting_find_range(input, false);
}

static gk_status speculate_on_counts(gk_counting_input *input, gk_counting_input guess,
                                     bincount_call call, bool *was_right) {
    /* With this many bins, key 0 is at the start of the cyclic histogram. */
    int64_t cyclic_bins = (int64_t)1 << gk_bit_length(guess.keys.max_bin);
    gk_counting_pending_range pending;
    GK_TRY(gk_counting_start_range_pass(input, cyclic_bins, &pending));
    if (pending.cyclic_bins == cyclic_bins)
        guess.counts = pending.cyclic_counts;
    GK_TRY(make_histogram(guess, &call));
    GK_TRY(gk_counting_finish_range_pass(input, &pending));
    *was_right = !gk_counting_has_key_at_least(&input->keys, call.minlength) &&
                 (!guess.counts || input->counts);
    return gk_counting_check_groups(input->context, &input->keys, GK_COUNTING_INFER_GROUPS);
}

static gk_status speculate(gk_counting_input *input, const bincount_call *call, bool *was_right) {
    gk_counting_input guess = *input; /* It has the range of the dtype. */
    gk_counting_number_bins(&guess.keys, gk_counting_has_key_at_least(&input->keys, call->minlength)
                                             ? call->minlength
                                             : (int64_t)gk_counting_max_key(&input->keys) + 1);
    GK_TRY(
        (call->weights ? speculate_on_sums : speculate_on_counts)(input, guess, *call, was_right));
    gk_counter_add(&counting_speculative_histograms, *was_right);
    return GK_OK;
}

gk_status gk_counting_bincount(gk_context *context, const gk_array *keys, const gk_array *weights,
                               int64_t minlength, int axis) {
    bincount_call call = {.keys = keys, .weights = weights, .minlength = minlength, .axis = axis};
    gk_array rows;
    gk_move_axis_last(keys, axis, &rows);
    gk_counting_input input;
    GK_TRY(gk_counting_open_rows(context, &rows, &input));
    bool is_done = false;
    GK_TRY(is_worth_speculating(&input, minlength) ? speculate(&input, &call, &is_done)
                                                   : gk_counting_find_range(&input, !weights));
    if (is_done)
        return GK_OK;
    return gk_counting_explain_memory_error(context, &input.keys, minlength,
                                            make_histogram(input, &call));
}

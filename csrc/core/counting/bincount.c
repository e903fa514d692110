/* bincount and group, whose results have a bin for every number from 0 to the greatest key. */
#include <inttypes.h>

#include "core/array.h"
#include "core/counting/counting.h"
#include "core/counting/input.h"
#include "core/tunable.h"

/* More than any machine has memory for, and few enough that their bytes do not overflow. */
static const uint64_t MAX_BINS = (uint64_t)1 << 56;

/* Histograms that were complete before the host knew the range. */
GK_COUNTER(counting_speculative_histograms)

/* ---- The result's bins ---- */

static uint64_t min_key(const gk_counting_keys *keys) { return gk_counting_key_of_bin(keys, 0); }

static uint64_t max_key(const gk_counting_keys *keys) {
    return gk_counting_key_of_bin(keys, keys->max_bin);
}

static bool has_key_at_least(const gk_counting_keys *keys, int64_t bound) {
    return keys->count > 0 && max_key(keys) >= (uint64_t)bound;
}

static int64_t least_signed_key(const gk_counting_keys *keys) {
    return gk_to_signed(keys->key_size, min_key(keys));
}

static gk_status refuse_negative_keys(gk_context *context, const gk_counting_keys *keys) {
    bool is_signed = keys->flip_mask != 0;
    if (!is_signed || least_signed_key(keys) >= 0)
        return GK_OK;
    return gk_fail(context, GK_VALUE_ERROR, "keys must not be negative, but the least is %" PRId64,
                   least_signed_key(keys));
}

/* Opens rows of keys along the last axis. An empty input stays unopened, with a count of 0. */
static gk_status open_rows(gk_context *context, const gk_array *rows, gk_counting_input *input) {
    *input = (gk_counting_input){.context = context, .ops = context->backend->counting};
    if (gk_array_size(rows) == 0)
        return GK_OK;
    return gk_counting_open_input(context, rows, rows->shape[rows->ndim - 1], false, input);
}

static gk_status find_range(gk_counting_input *input, bool wants_counts) {
    if (input->keys.count > 0)
        GK_TRY(gk_counting_compute_key_stats(input, wants_counts));
    return refuse_negative_keys(input->context, &input->keys);
}

static gk_status check_last_bin(gk_context *context, uint64_t last_bin) {
    if (last_bin < MAX_BINS)
        return GK_OK;
    return gk_fail(context, GK_MEMORY_ERROR, "the bins need %.3g bytes", 8 * (double)last_bin);
}

/* bins = max(min_bins, greatest key + 1). */
static gk_status choose_bins(const gk_counting_input *input, int64_t min_bins, int64_t *bins) {
    const gk_counting_keys *keys = &input->keys;
    uint64_t last_bin = has_key_at_least(keys, min_bins) ? max_key(keys) : (uint64_t)min_bins - 1;
    *bins = (int64_t)(last_bin + 1);
    return min_bins == 0 && keys->count == 0 ? GK_OK : check_last_bin(input->context, last_bin);
}

/* Adds the greatest key to a memory error, since one stray key is the usual cause. `keys` has the
 * range from before `align_with_result`. */
static gk_status explain_memory_error(gk_context *context, const gk_counting_keys *keys,
                                      int64_t min_bins, gk_status status) {
    if (status != GK_MEMORY_ERROR || !has_key_at_least(keys, min_bins))
        return status;
    char shortage[sizeof context->message];
    memcpy(shortage, context->message, sizeof shortage);
    return gk_fail(context, status,
                   "every number up to the greatest key, %" PRIu64 ", has a bin: %s", max_key(keys),
                   shortage);
}

/* Makes the keys' histogram a contiguous part of a result with `bins` to a row, and returns the
 * entry where that part starts. One row keeps its own range. Several take the result's. */
static int64_t align_with_result(gk_counting_keys *keys, int64_t bins) {
    if (keys->row_length < keys->count) {
        keys->min_code = keys->flip_mask; /* The code of key 0. */
        keys->max_bin = (uint64_t)bins - 1;
    }
    return (int64_t)min_key(keys);
}

static gk_status stage_zeros(gk_context *context, const gk_array *result, void **data) {
    GK_TRY(gk_stage_output(context, context->backend, result, data));
    return context->backend->clear(context, *data, gk_array_bytes(result));
}

/* `counts` is cleared, and has `bins` to a row. */
static gk_status write_counts(gk_counting_input *input, int64_t bins, int64_t *counts) {
    gk_context *context = input->context;
    if (input->keys.count == 0)
        return GK_OK;
    counts += align_with_result(&input->keys, bins);
    if (!input->counts)
        return gk_counting_count_keys(input, counts);
    size_t bytes = (size_t)gk_counting_bins(&input->keys) * sizeof *counts;
    return context->backend->copy(context, counts, input->counts, bytes);
}

/* ---- bincount ---- */

static gk_status write_sums(gk_counting_input *input, const gk_array *weights, int64_t bins,
                            double *sums) {
    if (input->keys.count == 0)
        return GK_OK;
    sums += align_with_result(&input->keys, bins);
    return gk_counting_sum_weights(input, weights, sums);
}

static gk_status make_histogram(gk_counting_input *input, const gk_array *keys,
                                const gk_array *weights, int64_t minlength, int axis) {
    gk_context *context = input->context;
    gk_array result = *keys;
    result.dtype = weights ? GK_FLOAT64 : GK_INT64;
    GK_TRY(choose_bins(input, minlength, &result.shape[axis]));
    GK_TRY(gk_new_result(context, "histogram", &result));
    gk_array rows;
    gk_move_axis_last(&result, axis, &rows);
    void *histogram;
    /* Copied counts and rounded sums overwrite the keys' bins, which may be all there are. */
    bool overwrites_all = (weights || input->counts) && input->keys.count > 0 &&
                          gk_counting_bins(&input->keys) == result.shape[axis];
    GK_TRY(overwrites_all ? gk_stage_output(context, context->backend, &rows, &histogram)
                          : stage_zeros(context, &rows, &histogram));
    if (weights) {
        gk_array weight_rows;
        gk_move_axis_last(weights, axis, &weight_rows);
        GK_TRY(write_sums(input, &weight_rows, result.shape[axis], histogram));
    } else {
        GK_TRY(write_counts(input, result.shape[axis], histogram));
    }
    return gk_deliver_output(context, context->backend, &rows, histogram);
}

static bool is_worth_speculating(const gk_counting_input *input, int64_t minlength) {
    const gk_counting_keys *keys = &input->keys;
    return keys->count > 0 && minlength > 0 && gk_counting_is_few_to_count(input) &&
           minlength <= gk_counting_max_histogram_bins(input) / (keys->count / keys->row_length);
}

/* Makes the result on the guess that every key is below `minlength`, without waiting for the range
 * pass that checks it. Kernels clamp the keys' bins, so a wrong guess does no harm. Either way, the
 * input then has its statistics. */
static gk_status speculate(gk_counting_input *input, const gk_array *keys, const gk_array *weights,
                           int64_t minlength, int axis, bool *was_right) {
    gk_counting_input guess = *input;
    uint64_t max_bin = has_key_at_least(&input->keys, minlength)
                           ? (uint64_t)minlength - 1
                           : max_key(&input->keys); /* Of the dtype. */
    guess.keys.min_code = guess.keys.flip_mask;     /* The code of key 0. */
    guess.keys.max_bin = max_bin;

    gk_counting_pending_range pending = {0};
    if (weights) { /* The fused sums stand in for the range pass. */
        GK_TRY(gk_mapped_scratch(input->context, sizeof *guess.report, (void **)&guess.report));
        pending.report = guess.report;
    } else {
        /* With this many bins, key 0 is at the start of the cyclic histogram. */
        int64_t cyclic_bins = (int64_t)1 << GK_BIT_LENGTH(max_bin);
        GK_TRY(gk_counting_start_range_pass(input, cyclic_bins, &pending));
        if (pending.cyclic_bins == cyclic_bins)
            guess.counts = pending.cyclic_counts;
    }
    GK_TRY(make_histogram(&guess, keys, weights, minlength, axis));

    GK_TRY(gk_counting_finish_range_pass(input, &pending));
    *was_right = !has_key_at_least(&input->keys, minlength) && (!guess.counts || input->counts);
    gk_counter_add(&counting_speculative_histograms, *was_right);
    return refuse_negative_keys(input->context, &input->keys);
}

gk_status gk_counting_bincount(gk_context *context, const gk_array *keys, const gk_array *weights,
                               int64_t minlength, int axis) {
    gk_array rows;
    gk_move_axis_last(keys, axis, &rows);
    gk_counting_input input;
    GK_TRY(open_rows(context, &rows, &input));
    bool is_done = false;
    GK_TRY(is_worth_speculating(&input, minlength)
               ? speculate(&input, keys, weights, minlength, axis, &is_done)
               : find_range(&input, !weights));
    if (is_done)
        return GK_OK;
    gk_counting_keys unaligned = input.keys;
    gk_status status = make_histogram(&input, keys, weights, minlength, axis);
    return explain_memory_error(context, &unaligned, minlength, status);
}

/* ---- A weighted bincount, one step at a time ---- */

/* Makes the accumulators if given `max_exponents`, and else the largest exponents. */
static gk_status make_step_result(gk_counting_input *input, const gk_array *weights,
                                  const gk_array *max_exponents) {
    gk_context *context = input->context;
    int axis = weights->ndim - 1;
    int64_t bins = max_exponents ? max_exponents->shape[axis] : 0;
    if (max_exponents && has_key_at_least(&input->keys, bins))
        return gk_fail(context, GK_VALUE_ERROR, "the greatest key has no largest exponent");
    GK_TRY(choose_bins(input, bins, &bins));
    gk_array result = *weights;
    result.dtype = (gk_dtype){.kind = GK_UINT, .size = max_exponents ? 8 : 4};
    result.shape[axis] = max_exponents ? 2 * bins : bins;
    GK_TRY(gk_new_result(context, max_exponents ? "accumulators" : "max_exponents", &result));
    void *histogram;
    GK_TRY(stage_zeros(context, &result, &histogram));
    if (input->keys.count > 0) {
        int64_t first_entry = align_with_result(&input->keys, bins);
        gk_counting_histogram_pass pass = {.weight_dtype = weights->dtype};
        if (max_exponents) {
            const void *staged;
            GK_TRY(gk_stage_input(context, context->backend, max_exponents, &staged));
            pass.kind = GK_COUNTING_SUMS;
            pass.max_exponents = (const uint32_t *)staged + first_entry;
            pass.histogram = (gk_counting_accumulator *)histogram + first_entry;
        } else {
            pass.kind = GK_COUNTING_MAX_EXPONENTS;
            pass.histogram = (uint32_t *)histogram + first_entry;
        }
        gk_chunked_input reader;
        GK_TRY(gk_chunked_input_open(context, weights, &reader));
        GK_TRY(gk_counting_weighted_pass(input, pass, &reader));
    }
    return gk_deliver_output(context, context->backend, &result, histogram);
}

static gk_status weighted_step(gk_context *context, const gk_array *keys, const gk_array *weights,
                               const gk_array *max_exponents) {
    gk_counting_input input;
    GK_TRY(open_rows(context, keys, &input));
    GK_TRY(find_range(&input, false));
    gk_counting_keys unaligned = input.keys;
    gk_status status = make_step_result(&input, weights, max_exponents);
    return explain_memory_error(context, &unaligned, 0, status);
}

gk_status gk_counting_max_exponents(gk_context *context, const gk_array *keys,
                                    const gk_array *weights) {
    return weighted_step(context, keys, weights, NULL);
}

gk_status gk_counting_accumulate(gk_context *context, const gk_array *keys, const gk_array *weights,
                                 const gk_array *max_exponents) {
    return weighted_step(context, keys, weights, max_exponents);
}

gk_status gk_counting_round_sums(gk_context *context, const gk_array *max_exponents,
                                 const gk_array *accumulators) {
    const gk_backend *backend = context->backend;
    gk_array result = *max_exponents;
    result.dtype = GK_FLOAT64;
    GK_TRY(gk_new_result(context, "sums", &result));
    int64_t entries = gk_array_size(&result);
    if (entries == 0)
        return GK_OK;
    const void *staged_exponents, *staged_accumulators;
    void *sums;
    GK_TRY(gk_stage_input(context, backend, max_exponents, &staged_exponents));
    GK_TRY(gk_stage_input(context, backend, accumulators, &staged_accumulators));
    GK_TRY(gk_stage_output(context, backend, &result, &sums));
    GK_TRY(backend->counting->round_sums(context, staged_exponents, staged_accumulators, entries,
                                         sums));
    return gk_deliver_output(context, backend, &result, sums);
}

/* ---- group: the order is argsort ---- */

static gk_status check_groups(gk_context *context, const gk_counting_keys *keys,
                              int64_t num_groups) {
    GK_TRY(refuse_negative_keys(context, keys));
    if (num_groups == GK_COUNTING_INFER_GROUPS || !has_key_at_least(keys, num_groups))
        return GK_OK;
    return gk_fail(context, GK_VALUE_ERROR,
                   "keys must be below num_groups, which is %" PRId64
                   ", but the greatest is %" PRIu64,
                   num_groups, max_key(keys));
}

/* By binary search of the `sorted` keys, or without them as bincount's exclusive prefix sum. */
static gk_status make_offsets(gk_counting_input *input, const gk_counting_keys *sorted,
                              int64_t num_groups) {
    gk_context *context = input->context;
    int64_t groups = num_groups;
    if (num_groups == GK_COUNTING_INFER_GROUPS)
        GK_TRY(choose_bins(input, 0, &groups));
    else if (num_groups > 0)
        GK_TRY(check_last_bin(context, (uint64_t)num_groups - 1));
    gk_array offsets;
    GK_TRY(gk_new_vector(context, "offsets", GK_INT64, groups + 1, &offsets));
    void *staged;
    if (sorted) {
        GK_TRY(gk_stage_output(context, context->backend, &offsets, &staged));
        GK_TRY(input->ops->find_offsets(context, sorted, groups, staged));
    } else {
        GK_TRY(stage_zeros(context, &offsets, &staged));
        GK_TRY(write_counts(input, groups, staged));
        GK_TRY(input->ops->exclusive_scan(context, staged, groups));
    }
    return gk_deliver_output(context, context->backend, &offsets, staged);
}

static gk_status group_by_histogram(gk_counting_input *input, int64_t num_groups) {
    gk_context *context = input->context;
    GK_TRY(find_range(input, true));
    GK_TRY(check_groups(context, &input->keys, num_groups));
    gk_array order;
    GK_TRY(gk_new_vector(context, "order", GK_INT64, input->keys.count, &order));
    gk_status status = make_offsets(input, NULL, num_groups);
    GK_TRY(explain_memory_error(context, &input->keys, gk_max(num_groups, 0), status));
    if (input->keys.count == 0)
        return GK_OK;
    void *staged;
    GK_TRY(gk_stage_output(context, context->backend, &order, &staged));
    GK_TRY(gk_counting_radix_sort(input, NULL, staged));
    return gk_deliver_output(context, context->backend, &order, staged);
}

typedef struct {
    gk_counting_range range;
    gk_counting_keys keys;
    int64_t num_groups;
} group_record;

static gk_status check_group_record(gk_context *context, const void *memory) {
    const group_record *record = memory;
    gk_counting_keys keys = record->keys;
    gk_counting_apply_range(&keys, &record->range);
    return check_groups(context, &keys, record->num_groups);
}

/* The host needs the range only to infer the number of groups. */
static gk_status group_by_fused_sort(gk_counting_input *input, int64_t num_groups) {
    gk_context *context = input->context;
    gk_counting_keys sorted = input->keys;
    gk_array order;
    void *staged, *sorted_data;
    group_record *record;
    GK_TRY(gk_new_vector(context, "order", GK_INT64, sorted.count, &order));
    GK_TRY(gk_stage_output(context, context->backend, &order, &staged));
    GK_TRY(gk_scratch(context, context->backend, (size_t)(sorted.count * sorted.key_size),
                      &sorted_data));
    sorted.data = sorted_data;
    GK_TRY(gk_check_later(context, check_group_record, sizeof *record, (void **)&record));
    *record = (group_record){.keys = input->keys, .num_groups = num_groups};
    GK_TRY(gk_counting_fused_sort(input, sorted_data, staged, &record->range));
    GK_TRY(gk_deliver_output(context, context->backend, &order, staged));
    if (num_groups != GK_COUNTING_INFER_GROUPS)
        return make_offsets(input, &sorted, num_groups);
    GK_TRY(context->backend->wait(context));
    gk_counting_apply_range(&input->keys, &record->range);
    GK_TRY(refuse_negative_keys(context, &input->keys));
    return explain_memory_error(context, &input->keys, 0, make_offsets(input, &sorted, num_groups));
}

bool gk_counting_can_defer_group(const gk_array *keys, int64_t num_groups) {
    return num_groups != GK_COUNTING_INFER_GROUPS && gk_counting_can_defer_sort(keys) &&
           gk_counting_is_few_to_sort(gk_array_size(keys));
}

gk_status gk_counting_group(gk_context *context, const gk_array *keys, int64_t num_groups) {
    gk_counting_input input;
    GK_TRY(open_rows(context, keys, &input));
    return input.keys.count > 0 && gk_counting_prefers_fused_sort(&input, sizeof(uint32_t))
               ? group_by_fused_sort(&input, num_groups)
               : group_by_histogram(&input, num_groups);
}

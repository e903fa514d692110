#include "core/counting/groups.h"

#include <inttypes.h>

#include "core/array.h"
#include "core/counting/counting.h"

gk_status gk_counting_open_rows(gk_context *context, const gk_array *rows,
                                gk_counting_input *input) {
    *input = (gk_counting_input){
        .context = context, .ops = context->backend->counting, .keys = {.row_length = 1}};
    if (gk_array_size(rows) == 0)
        return GK_OK;
    return gk_counting_open_input(context, rows, rows->shape[rows->ndim - 1], false, input);
}

gk_status gk_counting_find_range(gk_counting_input *input, bool wants_counts) {
    if (input->keys.count > 0)
        GK_TRY(gk_counting_compute_key_stats(input, wants_counts));
    return gk_counting_check_groups(input->context, &input->keys, GK_COUNTING_INFER_GROUPS);
}

uint64_t gk_counting_max_key(const gk_counting_keys *keys) {
    return gk_counting_key_of_bin(keys, keys->max_bin);
}

bool gk_counting_has_key_at_least(const gk_counting_keys *keys, int64_t bound) {
    return keys->count > 0 && gk_counting_max_key(keys) >= (uint64_t)bound;
}

static bool is_negative(const gk_counting_keys *keys, uint64_t key) {
    return key & keys->flip_mask; /* That is the sign bit, or 0. */
}

gk_status gk_counting_check_groups(gk_context *context, const gk_counting_keys *keys,
                                   int64_t num_groups) {
    uint64_t least = gk_counting_key_of_bin(keys, 0);
    if (is_negative(keys, least))
        return gk_fail(context, GK_VALUE_ERROR,
                       "keys must not be negative, but the least is %" PRId64,
                       gk_to_signed(keys->key_size, least));
    if (num_groups == GK_COUNTING_INFER_GROUPS || !gk_counting_has_key_at_least(keys, num_groups))
        return GK_OK;
    return gk_fail(context, GK_VALUE_ERROR,
                   "keys must be below num_groups, which is %" PRId64
                   ", but the greatest is %" PRIu64,
                   num_groups, gk_counting_max_key(keys));
}

static gk_status check_last_bin(gk_context *context, uint64_t last_bin) {
    if (last_bin < GK_COUNTING_MAX_BINS)
        return GK_OK;
    return gk_fail(context, GK_MEMORY_ERROR, "the bins need %.3g bytes", 8 * (double)last_bin);
}

gk_status gk_counting_choose_bins(const gk_counting_input *input, int64_t min_bins, int64_t *bins) {
    const gk_counting_keys *keys = &input->keys;
    uint64_t last_bin = gk_counting_has_key_at_least(keys, min_bins) ? gk_counting_max_key(keys)
                                                                     : (uint64_t)min_bins - 1;
    *bins = (int64_t)(last_bin + 1);
    return min_bins == 0 && keys->count == 0 ? GK_OK : check_last_bin(input->context, last_bin);
}

gk_status gk_counting_choose_groups(const gk_counting_input *input, int64_t num_groups,
                                    int64_t *groups) {
    if (num_groups == GK_COUNTING_INFER_GROUPS)
        return gk_counting_choose_bins(input, 0, groups);
    *groups = num_groups;
    return num_groups > 0 ? check_last_bin(input->context, (uint64_t)num_groups - 1) : GK_OK;
}

void gk_counting_number_bins(gk_counting_keys *keys, int64_t bins) {
    keys->min_code = keys->flip_mask; /* The code of key 0. */
    keys->max_bin = (uint64_t)bins - 1;
}

typedef struct {
    gk_counting_stray stray;
    gk_counting_keys keys;
    int64_t num_groups;
} stray_record;

static gk_status check_stray(gk_context *context, const void *memory) {
    const stray_record *record = memory;
    uint64_t key = record->stray.key;
    if (!record->stray.is_found)
        return GK_OK;
    if (is_negative(&record->keys, key))
        return gk_fail(context, GK_VALUE_ERROR, "keys must not be negative, but one is %" PRId64,
                       gk_to_signed(record->keys.key_size, key));
    return gk_fail(context, GK_VALUE_ERROR,
                   "keys must be below num_groups, which is %" PRId64 ", but one is %" PRIu64,
                   record->num_groups, key);
}

gk_status gk_counting_open_groups(gk_context *context, const gk_array *keys, int64_t num_groups,
                                  gk_counting_input *input, int64_t *groups,
                                  gk_counting_stray **stray) {
    GK_TRY(gk_counting_open_rows(context, keys, input));
    *stray = NULL;
    if (num_groups == GK_COUNTING_INFER_GROUPS) {
        GK_TRY(gk_counting_find_range(input, false));
    } else if (input->keys.count > 0) {
        if (num_groups == 0)
            return gk_fail(context, GK_VALUE_ERROR, "keys must be below num_groups, which is 0");
        if (input->is_bool)
            GK_TRY(gk_counting_canonicalise(input));
        stray_record *record;
        GK_TRY(gk_check_later(context, check_stray, sizeof *record, (void **)&record));
        *record = (stray_record){.keys = input->keys, .num_groups = num_groups};
        *stray = &record->stray;
    }
    gk_status status = gk_counting_choose_groups(input, num_groups, groups);
    if (status != GK_OK && num_groups == GK_COUNTING_INFER_GROUPS)
        return gk_counting_explain_memory_error(context, &input->keys, 0, status);
    gk_counting_number_bins(&input->keys, *groups);
    return status;
}

gk_status gk_counting_explain_memory_error(gk_context *context, const gk_counting_keys *keys,
                                           int64_t min_bins, gk_status status) {
    if (status != GK_MEMORY_ERROR || !gk_counting_has_key_at_least(keys, min_bins))
        return status;
    char shortage[sizeof context->message];
    memcpy(shortage, context->message, sizeof shortage);
    return gk_fail(context, status,
                   "every number up to the greatest key, %" PRIu64 ", has a bin: %s",
                   gk_counting_max_key(keys), shortage);
}

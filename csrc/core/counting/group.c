/* group: the order is argsort, and the offsets are the exclusive prefix sum of bincount. */
#include "core/array.h"
#include "core/counting/counting.h"
#include "core/counting/groups.h"

static gk_status scan_counts(gk_counting_input *input, int64_t groups, int64_t *offsets) {
    gk_context *context = input->context;
    GK_TRY(context->backend->clear(context, offsets, (size_t)(groups + 1) * sizeof *offsets));
    if (input->keys.count > 0)
        GK_TRY(gk_counting_write_counts(input, offsets + gk_counting_key_of_bin(&input->keys, 0)));
    return input->ops->exclusive_scan(context, offsets, groups);
}

/* By binary search of the `sorted` keys, or without them from the counts. */
static gk_status make_offsets(gk_counting_input *input, const gk_counting_keys *sorted,
                              int64_t num_groups) {
    gk_context *context = input->context;
    int64_t groups;
    GK_TRY(gk_counting_choose_groups(input, num_groups, &groups));
    gk_array offsets;
    GK_TRY(gk_new_vector(context, "offsets", GK_INT64, groups + 1, &offsets));
    void *staged;
    GK_TRY(gk_stage_output(context, context->backend, &offsets, &staged));
    GK_TRY(sorted ? input->ops->find_offsets(context, sorted, groups, staged)
                  : scan_counts(input, groups, staged));
    return gk_deliver_output(context, context->backend, &offsets, staged);
}

static gk_status group_by_histogram(gk_counting_input *input, int64_t num_groups) {
    gk_context *context = input->context;
    GK_TRY(gk_counting_find_range(input, true));
    GK_TRY(gk_counting_check_groups(context, &input->keys, num_groups));
    gk_array order;
    GK_TRY(gk_new_vector(context, "order", GK_INT64, input->keys.count, &order));
    gk_status status = make_offsets(input, NULL, num_groups);
    GK_TRY(gk_counting_explain_memory_error(context, &input->keys, gk_max(num_groups, 0), status));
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
    return gk_counting_check_groups(context, &keys, record->num_groups);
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
    GK_TRY(gk_counting_check_groups(context, &input->keys, num_groups));
    return gk_counting_explain_memory_error(context, &input->keys, 0,
                                            make_offsets(input, &sorted, num_groups));
}

bool gk_counting_can_defer_group(const gk_array *keys, int64_t num_groups) {
    return num_groups != GK_COUNTING_INFER_GROUPS && gk_counting_can_defer_sort(keys) &&
           gk_counting_is_few_to_sort(gk_array_size(keys));
}

gk_status gk_counting_group(gk_context *context, const gk_array *keys, int64_t num_groups) {
    gk_counting_input input;
    GK_TRY(gk_counting_open_rows(context, keys, &input));
    return input.keys.count > 0 && gk_counting_prefers_fused_sort(&input, sizeof(uint32_t))
               ? group_by_fused_sort(&input, num_groups)
               : group_by_histogram(&input, num_groups);
}

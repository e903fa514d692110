/* The core's calls of the radix sort. Each back end has an algorithm of its own: see radix_sort.c
 * in cpu/counting, and radix_sort.cu and fused_sort.cu in cuda/counting. */
#include "core/counting/input.h"
#include "core/tunable.h"

/* With more keys, a large histogram or narrowed keys repay the wait for their range. */
GK_TUNABLE(counting_max_fused_sort_keys, 1 << 22)

/* The fused sort's tiles are small, so its scatter is fast only while a pass's input and output fit
 * the L2 cache. */
GK_TUNABLE(counting_max_fused_sort_bytes, 24 << 20)

GK_COUNTER(counting_radix_sorts)
GK_COUNTER(counting_fused_sorts)

gk_status gk_counting_radix_sort(gk_counting_input *input, void *sorted, int64_t *order) {
    gk_counting_keys keys = input->keys;
    bool is_done = false;
    if (!order)
        GK_TRY(gk_counting_prefix_sort(input, sorted, &is_done));
    if (is_done)
        return GK_OK;
    gk_counter_add(&counting_radix_sorts, 1);
    GK_TRY(gk_chunked_input_read_all(input->context, &input->reader, &keys.data));
    return input->ops->radix_sort(input->context, &keys, sorted, order);
}

bool gk_counting_is_few_to_sort(int64_t count) {
    return count <= gk_tunable_get(&counting_max_fused_sort_keys);
}

bool gk_counting_prefers_fused_sort(const gk_counting_input *input, int index_bytes) {
    const gk_counting_keys *keys = &input->keys;
    if (!gk_counting_is_ready_on_gpu(input) || keys->row_length < keys->count)
        return false;
    if (input->context->deferred && input->context->never_waits)
        return keys->count <= input->ops->max_chunk_keys;
    int64_t item_bytes = keys->key_size + index_bytes;
    return gk_counting_is_few_to_sort(keys->count) &&
           keys->count * item_bytes <= gk_tunable_get(&counting_max_fused_sort_bytes);
}

gk_status gk_counting_fused_sort(gk_counting_input *input, void *sorted, int64_t *order,
                                 gk_counting_range *report) {
    gk_counting_keys keys = input->keys;
    gk_counter_add(&counting_fused_sorts, 1);
    GK_TRY(gk_chunked_input_read_all(input->context, &input->reader, &keys.data));
    return input->ops->fused_sort(input->context, &keys, sorted, order, report);
}

gk_status gk_counting_radix_sort_chunk(const gk_counting_input *input, gk_counting_keys chunk,
                                       void *sorted) {
    chunk.row_length = chunk.count;
    gk_counter_add(&counting_radix_sorts, 1);
    return input->ops->radix_sort(input->context, &chunk, sorted, NULL);
}

/* The histogram of counts of a whole input whose range is known. */
#include "core/counting/reduction.h"

static gk_status count_presorted(gk_counting_input *input, int64_t chunk_limit, int64_t *counts) {
    gk_context *context = input->context;
    void *sorted;
    GK_TRY(gk_scratch(context, context->backend, (size_t)(chunk_limit * input->keys.key_size),
                      &sorted));
    gk_counting_keys chunk;
    for (int64_t start = 0; start < input->keys.count; start += chunk.count) {
        GK_TRY(gk_counting_read_chunk(input, start, chunk_limit, &chunk));
        GK_TRY(gk_counting_radix_sort_chunk(input, chunk, sorted));
        gk_chunked_input reader = gk_chunked_input_of(sorted, chunk.key_size, chunk.count);
        gk_counting_reduction reduction = gk_counting_reduce_by_key(input, 1);
        reduction.keys = &reader;
        reduction.pass.keys.count = chunk.count;
        GK_TRY(gk_counting_add_counts(&reduction, counts));
    }
    return GK_OK;
}

/* A histogram far larger than the cache is filled sooner from sorted keys. Sorting 4 keys for each
 * bin at a time keeps the scratch in proportion to the histogram. */
gk_status gk_counting_count_keys(gk_counting_input *input, int64_t *counts) {
    const gk_counting_keys *keys = &input->keys;
    int64_t bins = gk_counting_bins(keys);
    if (keys->row_length == keys->count && bins / 2 > gk_counting_max_histogram_bins(input))
        return count_presorted(input, gk_min(input->reader.chunk_length, 4 * bins), counts);
    gk_counting_reduction reduction = gk_counting_reduce_by_key(input, 1);
    return gk_counting_add_counts(&reduction, counts);
}

gk_status gk_counting_ensure_counts(gk_counting_input *input) {
    gk_context *context = input->context;
    if (input->counts)
        return GK_OK;
    size_t bytes = (size_t)(gk_counting_entries(&input->keys) + 1) * sizeof *input->counts;
    GK_TRY(gk_scratch(context, context->backend, bytes, (void **)&input->counts));
    GK_TRY(context->backend->clear(context, input->counts, bytes));
    return gk_counting_count_keys(input, input->counts);
}

gk_status gk_counting_write_counts(gk_counting_input *input, int64_t *counts) {
    gk_context *context = input->context;
    if (!input->counts)
        return gk_counting_count_keys(input, counts);
    size_t bytes = (size_t)gk_counting_bins(&input->keys) * sizeof *counts;
    return context->backend->copy(context, counts, input->counts, bytes);
}

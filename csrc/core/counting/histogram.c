/* Histograms of a whole input: the passes of histogram.h, chunk by chunk. */
#include "core/counting/input.h"
#include "core/tunable.h"

/* Unweighted histograms that took a read of their own. */
GK_COUNTER(counting_histogram_passes)

static gk_status allocate_histogram(gk_context *context, int64_t entries, size_t entry_bytes,
                                    void **histogram) {
    GK_TRY(gk_scratch(context, context->backend, (size_t)entries * entry_bytes, histogram));
    return context->backend->clear(context, *histogram, (size_t)entries * entry_bytes);
}

/* ---- Counts ---- */

/* A histogram far larger than the cache is filled sooner from sorted keys. Sorting 4 keys for each
 * bin at a time keeps the scratch in proportion to the histogram. */
gk_status gk_counting_count_keys(gk_counting_input *input, int64_t *counts) {
    gk_context *context = input->context;
    const gk_counting_keys *keys = &input->keys;
    int64_t bins = gk_counting_bins(keys);
    int64_t chunk_limit = keys->count;
    void *presorted = NULL;
    if (keys->row_length == keys->count && bins / 2 > gk_counting_max_histogram_bins(input)) {
        chunk_limit = gk_min(gk_min(chunk_limit, input->reader.chunk_length), 4 * bins);
        GK_TRY(gk_scratch(context, context->backend, (size_t)(chunk_limit * keys->key_size),
                          &presorted));
    }
    gk_counter_add(&counting_histogram_passes, 1);
    gk_counting_histogram_pass pass = {.kind = GK_COUNTING_COUNTS, .histogram = counts};
    for (; pass.chunk_start < keys->count; pass.chunk_start += pass.keys.count) {
        GK_TRY(gk_counting_read_chunk(input, pass.chunk_start, chunk_limit, &pass.keys));
        if (presorted) {
            GK_TRY(gk_counting_radix_sort_chunk(input, pass.keys, presorted));
            pass.keys.data = presorted;
        }
        GK_TRY(input->ops->histogram(context, &pass));
    }
    return GK_OK;
}

gk_status gk_counting_ensure_counts(gk_counting_input *input) {
    if (input->counts)
        return GK_OK;
    GK_TRY(allocate_histogram(input->context, gk_counting_entries(&input->keys) + 1,
                              sizeof *input->counts, (void **)&input->counts));
    return gk_counting_count_keys(input, input->counts);
}

/* ---- Weighted sums ---- */

gk_status gk_counting_weighted_pass(gk_counting_input *input, gk_counting_histogram_pass pass,
                                    gk_chunked_input *weights) {
    gk_context *context = input->context;
    for (int64_t start = 0; start < input->keys.count; start += pass.keys.count) {
        pass.chunk_start = start;
        GK_TRY(gk_counting_read_chunk(input, start, weights->chunk_length, &pass.keys));
        GK_TRY(gk_chunked_input_read(context, weights, start, pass.keys.count, &pass.weights));
        GK_TRY(input->ops->histogram(context, &pass));
    }
    return GK_OK;
}

gk_status gk_counting_sum_weights(gk_counting_input *input, const gk_array *weights, double *sums) {
    gk_context *context = input->context;
    int64_t entries = gk_counting_entries(&input->keys);
    gk_counting_accumulator *accumulators; /* The largest exponents follow them. */
    GK_TRY(allocate_histogram(context, entries, sizeof *accumulators + sizeof(uint32_t),
                              (void **)&accumulators));
    uint32_t *max_exponents = (uint32_t *)(accumulators + entries);
    gk_chunked_input reader;
    GK_TRY(gk_chunked_input_open(context, weights, &reader));

    gk_counting_histogram_pass exponent_pass = {.kind = GK_COUNTING_MAX_EXPONENTS,
                                                .weight_dtype = weights->dtype,
                                                .histogram = max_exponents};
    gk_counting_histogram_pass sum_pass = {.kind = GK_COUNTING_SUMS,
                                           .weight_dtype = weights->dtype,
                                           .max_exponents = max_exponents,
                                           .histogram = accumulators};
    GK_TRY(gk_counting_weighted_pass(input, exponent_pass, &reader));
    GK_TRY(gk_counting_weighted_pass(input, sum_pass, &reader));
    return input->ops->round_sums(context, max_exponents, accumulators, entries, sums);
}

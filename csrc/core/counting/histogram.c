/* Histograms of a whole input: the passes of histogram.h, chunk by chunk. */
#include "core/array.h"
#include "core/counting/input.h"
#include "core/tunable.h"

/* With more keys, a wait or a launch is little beside the work that a wrong guess would waste. */
GK_TUNABLE(counting_max_few_histogram_keys, 1 << 24)

GK_COUNTER(counting_fused_sums)
/* Unweighted histograms that took a read of their own. */
GK_COUNTER(counting_histogram_passes)

static gk_status allocate_histogram(gk_context *context, int64_t entries, size_t entry_bytes,
                                    void **histogram) {
    GK_TRY(gk_scratch(context, context->backend, (size_t)entries * entry_bytes, histogram));
    return context->backend->clear(context, *histogram, (size_t)entries * entry_bytes);
}

bool gk_counting_is_few_to_count(const gk_counting_input *input) {
    return gk_counting_is_ready_on_gpu(input) &&
           input->keys.count <= gk_tunable_get(&counting_max_few_histogram_keys);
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

static gk_status fused_sums(gk_counting_input *input, const gk_array *weights, double *sums) {
    gk_context *context = input->context;
    gk_counting_histogram_pass pass = {.weight_dtype = weights->dtype};
    GK_TRY(gk_stage_input(context, context->backend, weights, &pass.weights));
    pass.keys = input->keys;
    GK_TRY(gk_chunked_input_read_all(context, &input->reader, &pass.keys.data));
    gk_counter_add(&counting_fused_sums, 1);
    return input->ops->fused_sums(context, &pass, sums, input->report);
}

gk_status gk_counting_sum_weights(gk_counting_input *input, const gk_array *weights, double *sums) {
    if (input->report || gk_counting_is_few_to_count(input))
        return fused_sums(input, weights, sums);
    gk_context *context = input->context;
    int64_t entries = gk_counting_entries(&input->keys);
    uint32_t *max_exponents;
    gk_counting_accumulator *accumulators;
    GK_TRY(allocate_histogram(context, entries, sizeof *max_exponents, (void **)&max_exponents));
    GK_TRY(allocate_histogram(context, entries, sizeof *accumulators, (void **)&accumulators));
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

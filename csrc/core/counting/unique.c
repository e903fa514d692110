/* unique_counts and unique_inverse: the run-length encoding of the histogram if the range is
 * known to be narrow, and else of the sorted keys. */
#include "core/array.h"
#include "core/counting/counting.h"
#include "core/counting/input.h"
#include "core/counting/run_length.h"
#include "core/tunable.h"

/* The host scans the counts of this many tiles, in mapped memory, sooner than a kernel starts. */
GK_TUNABLE(counting_max_mapped_tiles, 1024)

static gk_status sort_items(gk_counting_input *input, bool inverse, bool is_fused,
                            gk_counting_rle *rle) {
    gk_context *context = input->context;
    *rle = (gk_counting_rle){.keys = input->keys};
    size_t count = (size_t)input->keys.count;
    void *sorted;
    int64_t *order = NULL;
    GK_TRY(gk_scratch(context, context->backend, count * (size_t)input->keys.key_size, &sorted));
    if (inverse)
        GK_TRY(GK_SCRATCH(context, context->backend, count, order));
    rle->keys.data = sorted;
    rle->order = order;
    rle->items = input->keys.count;
    return is_fused ? gk_counting_fused_sort(input, sorted, order, NULL)
                    : gk_counting_radix_sort(input, sorted, order);
}

/* Makes the items to encode. */
static gk_status count_or_sort(gk_counting_input *input, bool inverse, gk_counting_rle *rle) {
    bool is_float = input->keys.fraction_mask != 0;
    if (inverse && is_float) /* So that NaNs are numbered in their order. */
        GK_TRY(gk_counting_canonicalise(input));
    if (gk_counting_prefers_fused_sort(input, inverse ? sizeof(uint32_t) + sizeof(int64_t) : 0))
        return sort_items(input, inverse, true, rle);
    GK_TRY(gk_counting_compute_key_stats(input, true));
    gk_counting_drop_common_bits(input);
    /* A histogram would tell the two zeros apart, and merge NaNs. */
    if (is_float || !gk_counting_is_narrow(input))
        return sort_items(input, inverse, false, rle);
    GK_TRY(gk_counting_ensure_counts(input));
    *rle = (gk_counting_rle){
        .keys = input->keys, .histogram = input->counts, .items = gk_counting_bins(&input->keys)};
    return GK_OK;
}

/* Steps 1 and 2 of run_length.h. */
static gk_status count_runs(const gk_counting_input *input, gk_counting_rle *rle, int64_t *runs) {
    gk_context *context = input->context;
    int64_t tiles = gk_ceil_div(rle->items, GK_COUNTING_RLE_TILE);
    if (tiles <= gk_tunable_get(&counting_max_mapped_tiles)) {
        GK_TRY(gk_mapped_scratch(context, (size_t)(tiles + 1) * sizeof *runs,
                                 (void **)&rle->tile_runs));
        GK_TRY(input->ops->count_runs(context, rle));
        GK_TRY(context->backend->wait(context));
        GK_TRY(gk_cpu_backend.counting->exclusive_scan(context, rle->tile_runs, tiles));
        *runs = rle->tile_runs[tiles];
        return GK_OK;
    }
    GK_TRY(GK_SCRATCH(context, context->backend, tiles + 1, rle->tile_runs));
    GK_TRY(input->ops->count_runs(context, rle));
    GK_TRY(input->ops->exclusive_scan(context, rle->tile_runs, tiles));
    return context->backend->download(context, runs, rle->tile_runs + tiles, sizeof *runs);
}

/* A key's inverse index is the index of its run. Sorted keys scatter theirs through the sort's
 * order. With a histogram, each key gathers that of its bin. */
static gk_status encode_with_inverse(gk_counting_input *input, gk_counting_rle *rle,
                                     int64_t *inverse) {
    gk_context *context = input->context;
    if (!rle->histogram) {
        rle->run_indices = inverse;
        return input->ops->encode_runs(context, rle);
    }
    GK_TRY(GK_SCRATCH(context, context->backend, rle->items, rle->run_indices));
    GK_TRY(input->ops->encode_runs(context, rle));
    gk_counting_keys chunk;
    for (int64_t start = 0; start < input->keys.count; start += chunk.count) {
        GK_TRY(gk_counting_read_chunk(input, start, INT64_MAX, &chunk));
        GK_TRY(input->ops->gather(context, &chunk, rle->run_indices, inverse + start));
    }
    return GK_OK;
}

static gk_status make_results(gk_context *context, const gk_array *keys, int64_t runs, bool inverse,
                              gk_array *values, gk_array *counts_or_inverse) {
    GK_TRY(gk_new_vector(context, "values", keys->dtype, runs, values));
    if (!inverse)
        return gk_new_vector(context, "counts", GK_INT64, runs, counts_or_inverse);
    *counts_or_inverse = *keys;
    counts_or_inverse->dtype = GK_INT64;
    return gk_new_result(context, "inverse_indices", counts_or_inverse);
}

gk_status gk_counting_unique(gk_context *context, const gk_array *keys, bool inverse) {
    const gk_backend *backend = context->backend;
    gk_array values, counts_or_inverse;
    if (gk_array_size(keys) == 0)
        return make_results(context, keys, 0, inverse, &values, &counts_or_inverse);
    gk_counting_input input;
    GK_TRY(gk_counting_open_input(context, keys, gk_array_size(keys), false, &input));
    input.only_sorts = true;
    gk_counting_rle rle;
    int64_t runs;
    GK_TRY(count_or_sort(&input, inverse, &rle));
    GK_TRY(count_runs(&input, &rle, &runs));
    GK_TRY(make_results(context, keys, runs, inverse, &values, &counts_or_inverse));

    void *staged;
    GK_TRY(gk_stage_output(context, backend, &values, &rle.values));
    GK_TRY(gk_stage_output(context, backend, &counts_or_inverse, &staged));
    if (inverse) {
        GK_TRY(encode_with_inverse(&input, &rle, staged));
    } else {
        rle.counts = staged;
        GK_TRY(input.ops->encode_runs(context, &rle));
    }
    GK_TRY(gk_deliver_output(context, backend, &values, rle.values));
    return gk_deliver_output(context, backend, &counts_or_inverse, staged);
}

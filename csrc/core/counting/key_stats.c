/* Key statistics: the range pass of range_pass.h over all chunks, and the choice between a
 * histogram and a radix sort that rests on it. */
#include "core/counting/input.h"
#include "core/tunable.h"

/* A bin costs about as much to clear, scan and expand as this many keys cost to radix sort. */
GK_TUNABLE(counting_min_keys_per_bin, 8)
/* These two lower the back end's own limits. */
GK_TUNABLE(counting_max_range_pass_bins, INT64_MAX)
GK_TUNABLE(counting_max_histogram_bins, INT64_MAX)

/* Range passes that gave the histogram too. */
GK_COUNTER(counting_range_pass_histograms)

/* The range takes this many int64 at the head of the cyclic histogram's buffer, so that one call
 * clears both. */
enum { RANGE_HEADER = 8 };
_Static_assert(sizeof(gk_counting_range) <= RANGE_HEADER * sizeof(int64_t), "");

/* ---- The range pass ---- */

/* The bins that are worth counting before the range is known: a power of two, or 0. */
static int64_t choose_cyclic_bins(const gk_counting_input *input, int64_t max_bins) {
    const gk_counting_keys *keys = &input->keys;
    int64_t bins =
        gk_min(input->ops->max_range_pass_bins, gk_tunable_get(&counting_max_range_pass_bins));
    bins = gk_min(bins, max_bins);
    bins = gk_min(bins, keys->count / gk_tunable_get(&counting_min_keys_per_bin));
    if (keys->key_size < 4)
        bins = gk_min(bins, gk_counting_bins(keys));
    bool several_rows = keys->row_length < keys->count;
    /* The CPU counts by the low bits of keys, which tell floats apart only within one sign. */
    return several_rows || keys->fraction_mask || bins == 0
               ? 0
               : (int64_t)1 << (gk_bit_length(bins) - 1);
}

/* Bin 0 is at min_code % cyclic_bins. The counts that wrapped around are copied past the end of the
 * cyclic histogram, which makes the true one contiguous. */
static gk_status unwrap_counts(gk_counting_input *input, int64_t *cyclic_counts,
                               int64_t cyclic_bins) {
    int64_t start = (int64_t)(input->keys.min_code & (uint64_t)(cyclic_bins - 1));
    int64_t wrapped = start + gk_counting_bins(&input->keys) - cyclic_bins;
    input->counts = cyclic_counts + start;
    gk_counter_add(&counting_range_pass_histograms, 1);
    if (wrapped <= 0)
        return GK_OK;
    gk_context *context = input->context;
    return context->backend->copy(context, cyclic_counts + cyclic_bins, cyclic_counts,
                                  (size_t)wrapped * sizeof *cyclic_counts);
}

gk_status gk_counting_start_range_pass(gk_counting_input *input, int64_t max_bins,
                                       gk_counting_pending_range *pending) {
    gk_context *context = input->context;
    const gk_backend *backend = context->backend;
    int64_t cyclic_bins = choose_cyclic_bins(input, max_bins);
    int64_t *buffer; /* The range, the cyclic histogram, and room to unwrap it. */
    GK_TRY(GK_SCRATCH(context, backend, RANGE_HEADER + 2 * cyclic_bins, buffer));
    GK_TRY(backend->clear(context, buffer, (size_t)(RANGE_HEADER + cyclic_bins) * sizeof *buffer));
    pending->cyclic_counts = buffer + RANGE_HEADER;
    pending->cyclic_bins = cyclic_bins;
    GK_TRY(gk_mapped_scratch(context, sizeof *pending->report, (void **)&pending->report));

    gk_counting_keys chunk;
    for (int64_t start = 0; start < input->keys.count; start += chunk.count) {
        GK_TRY(gk_counting_read_chunk(input, start, INT64_MAX, &chunk));
        GK_TRY(input->ops->range_pass(context, &chunk, (gk_counting_range *)buffer, pending->report,
                                      pending->cyclic_counts, cyclic_bins, !input->only_sorts));
    }
    return GK_OK;
}

gk_status gk_counting_finish_range_pass(gk_counting_input *input,
                                        const gk_counting_pending_range *pending) {
    GK_TRY(input->context->backend->wait(input->context));
    const gk_counting_range *range = pending->report;
    gk_counting_apply_range(&input->keys, range);
    input->common_low_bits = gk_counting_common_low_bits(range);
    if (range->counts_incomplete || input->keys.max_bin >= (uint64_t)pending->cyclic_bins)
        return GK_OK;
    return unwrap_counts(input, pending->cyclic_counts, pending->cyclic_bins);
}

static gk_status range_pass(gk_counting_input *input, bool wants_counts) {
    gk_counting_pending_range pending;
    GK_TRY(gk_counting_start_range_pass(input, wants_counts ? INT64_MAX : 0, &pending));
    return gk_counting_finish_range_pass(input, &pending);
}

gk_status gk_counting_compute_key_stats(gk_counting_input *input, bool wants_counts) {
    const gk_counting_keys *keys = &input->keys;
    GK_TRY(range_pass(input, wants_counts));
    /* Any byte but 0 is a true bool, and masks from image libraries use 255. */
    if (!input->is_bool ||
        (gk_counting_key_of_bin(keys, 0) | gk_counting_key_of_bin(keys, keys->max_bin)) <= 1)
        return GK_OK;
    GK_TRY(gk_counting_canonicalise(input));
    return range_pass(input, wants_counts);
}

/* ---- Histogram or radix sort ---- */

void gk_counting_drop_common_bits(gk_counting_input *input) {
    if (input->counts)
        return;
    input->keys.shift = input->common_low_bits;
    input->keys.max_bin >>= input->common_low_bits;
}

int64_t gk_counting_max_histogram_bins(const gk_counting_input *input) {
    return gk_min(input->ops->max_histogram_bins, gk_tunable_get(&counting_max_histogram_bins));
}

bool gk_counting_is_narrow(const gk_counting_input *input) {
    const gk_counting_keys *keys = &input->keys;
    int64_t max_bins = keys->row_length / gk_tunable_get(&counting_min_keys_per_bin);
    /* Keys that do not fit on the card cannot be radix sorted, so a slow histogram will do. */
    if (input->reader.fits)
        max_bins = gk_min(max_bins, gk_counting_max_histogram_bins(input));
    return keys->max_bin < (uint64_t)max_bins;
}

/* Two ways to sort one wide row with less work than a radix sort of its whole range. A sample of
 * the keys chooses them, and only their speed depends on it.
 *
 *   Outliers   Many keys lie in a narrow window, as with Zipf's law or one sentinel. Those take a
 *              counting sort, and only the rest a radix sort.
 *   Prefixes   The high bits of 64-bit keys nearly tell them apart. A radix sort of those leaves
 *              short runs, which one more pass puts in order.
 */
#include "core/array.h"
#include "core/context.h"
#include "core/counting/input.h"
#include "core/tunable.h"

GK_TUNABLE(counting_min_outlier_sort_keys, 1 << 13)
GK_TUNABLE(counting_min_prefix_sort_keys, 1 << 21)

GK_COUNTER(counting_outlier_sorts)
GK_COUNTER(counting_prefix_sorts)

/* Sets `sample` to about `wanted` evenly spaced keys, sorted, on the host. */
static gk_status take_sample(gk_counting_input *input, int64_t wanted, gk_counting_keys *sample) {
    gk_context *context = input->context;
    const gk_counting_keys *keys = &input->keys;
    int64_t stride = keys->count / wanted | 1; /* An even one could miss a column of a table. */
    *sample = *keys;
    sample->count = sample->row_length = gk_ceil_div(keys->count, stride);
    bool is_on_gpu = context->backend != &gk_cpu_backend && !input->reader.buffer;
    gk_array spaced = {.data = (char *)input->reader.data,
                       .gpu = is_on_gpu ? context->gpu : GK_NO_GPU,
                       .dtype = {.kind = GK_UINT, .size = keys->key_size},
                       .ndim = 1,
                       .shape = {sample->count},
                       .strides = {stride * keys->key_size}};
    GK_TRY(gk_stage_input(context, &gk_cpu_backend, &spaced, &sample->data));
    void *sorted;
    GK_TRY(gk_scratch(context, &gk_cpu_backend, gk_array_bytes(&spaced), &sorted));
    GK_TRY(gk_cpu_backend.counting->radix_sort(context, sample, sorted, NULL));
    sample->data = sorted;
    return GK_OK;
}

static uint64_t bin_at(const gk_counting_keys *keys, int64_t index) {
    return gk_counting_bin_of_key(keys, gk_load(keys->data, keys->key_size, index));
}

/* ---- Outliers ---- */

gk_status gk_counting_find_dense_window(gk_counting_input *input, gk_counting_keys *window,
                                        bool *is_found) {
    const gk_counting_keys *keys = &input->keys;
    *is_found = false;
    if (!input->ops->copy_outliers || keys->row_length < keys->count ||
        keys->count < gk_tunable_get(&counting_min_outlier_sort_keys))
        return GK_OK;
    gk_counting_keys sample;
    GK_TRY(take_sample(input, gk_clamp(keys->count / 128, 8, 512), &sample));
    uint64_t max_bin = (uint64_t)gk_min(input->ops->max_range_pass_bins, keys->count / 16);
    max_bin = max_bin < keys->max_bin ? max_bin : keys->max_bin;
    int64_t best = 0, most = 0;
    for (int64_t first = 0, last = 0; last < sample.count; last++) {
        while (bin_at(&sample, last) - bin_at(&sample, first) > max_bin)
            first++;
        best = last - first >= most ? first : best;
        most = gk_max(most, last - first + 1);
    }
    /* The sampled keys go in the middle of the window, as far as the range allows. */
    uint64_t start = bin_at(&sample, best);
    uint64_t slack = (max_bin - (bin_at(&sample, best + most - 1) - start)) / 2;
    start -= slack < start ? slack : start;
    start = start < keys->max_bin - max_bin ? start : keys->max_bin - max_bin;
    *window = *keys;
    window->min_code += start << keys->shift;
    window->max_bin = max_bin;
    *is_found = 3 * most >= sample.count;
    return GK_OK;
}

/* How many of the sorted outliers come before the window. */
static int64_t count_below(const gk_counting_keys *sorted, const gk_counting_keys *window) {
    int64_t first = 0, last = sorted->count;
    while (first < last) {
        int64_t middle = (first + last) / 2;
        uint64_t key = gk_load(sorted->data, sorted->key_size, middle);
        if (gk_counting_code_of_key(sorted, key) < window->min_code)
            first = middle + 1;
        else
            last = middle;
    }
    return first;
}

static gk_status sort_outliers(gk_counting_input *input, const gk_counting_keys *window,
                               gk_counting_keys *outliers) {
    gk_context *context = input->context;
    if (outliers->count == 0)
        return GK_OK;
    size_t bytes = (size_t)(outliers->count * outliers->key_size);
    void *copied, *sorted;
    GK_TRY(gk_scratch(context, &gk_cpu_backend, bytes, &sorted));
    const struct gk_scratch_block *mark = context->scratch;
    GK_TRY(gk_scratch(context, &gk_cpu_backend, bytes, &copied));
    GK_TRY(input->ops->copy_outliers(context, window, copied, outliers->count));
    outliers->data = copied;
    GK_TRY(gk_counting_radix_sort_chunk(input, *outliers, sorted));
    outliers->data = sorted;
    gk_rewind_scratch(context, mark);
    return GK_OK;
}

gk_status gk_counting_outlier_sort(gk_counting_input *input, gk_counting_keys window,
                                   const gk_array *result) {
    gk_context *context = input->context;
    const gk_backend *cpu = &gk_cpu_backend;
    gk_counter_add(&counting_outlier_sorts, 1);
    char *sorted;
    GK_TRY(gk_stage_output(context, cpu, result, (void **)&sorted));
    window.data = input->reader.data;
    gk_counting_input dense = *input;
    dense.keys = window;
    GK_TRY(gk_counting_ensure_counts(&dense));
    GK_TRY(input->ops->exclusive_scan(context, dense.counts, gk_counting_bins(&window)));
    int64_t inside = dense.counts[gk_counting_bins(&window)];
    gk_counting_keys outliers = input->keys;
    outliers.count -= inside;
    GK_TRY(sort_outliers(input, &window, &outliers));

    int64_t size = window.key_size, below = count_below(&outliers, &window);
    gk_commit(context);
    window.count = window.row_length = inside;
    if (inside > 0)
        GK_TRY(input->ops->expand_histogram(context, &window, dense.counts, sorted + below * size));
    if (outliers.count > 0) {
        GK_TRY(cpu->copy(context, sorted, outliers.data, (size_t)(below * size)));
        GK_TRY(cpu->copy(context, sorted + (below + inside) * size,
                         (const char *)outliers.data + below * size,
                         (size_t)((outliers.count - below) * size)));
    }
    return gk_deliver_output(context, cpu, result, sorted);
}

/* ---- Prefixes ---- */

enum {
    PREFIX_SAMPLE = 4096,
    /* With 2**16 keys, about this many neighbours in the sample share a prefix if runs average 2
     * keys. With more keys, they share one that is shorter in proportion. */
    MAX_NEAR_PAIRS = PREFIX_SAMPLE * PREFIX_SAMPLE >> 16,
};

/* A key that is sampled twice, and no more, stands for many that are repeated. Two of those would
 * share a prefix, and make a long run. */
static bool has_pair(const gk_counting_keys *sample) {
    for (int64_t start = 0, end = 0; start < sample->count; start = end) {
        while (end < sample->count && bin_at(sample, end) == bin_at(sample, start))
            end++;
        if (end - start == 2)
            return true;
    }
    return false;
}

/* The neighbours in the sample that differ, but only in their low `bits`. */
static int64_t count_near_pairs(const gk_counting_keys *sample, int bits) {
    int64_t pairs = 0;
    for (int64_t i = 1; i < sample->count; i++) {
        uint64_t difference = bin_at(sample, i) ^ bin_at(sample, i - 1);
        pairs += difference != 0 && gk_bit_length(difference) <= bits;
    }
    return pairs;
}

gk_status gk_counting_prefix_sort(gk_counting_input *input, void *sorted, bool *is_done) {
    enum { DIGIT_BITS = 8, MIN_SAVED_BITS = 2 * DIGIT_BITS - 7 };
    gk_context *context = input->context;
    gk_counting_keys keys = input->keys, sample;
    int count_bits = gk_bit_length((uint64_t)keys.count - 1);
    int low_bits = gk_bit_length(keys.max_bin) - (int)gk_round_up(count_bits + 1, DIGIT_BITS);
    *is_done = false;
    if (!input->ops->prefix_sort || keys.key_size < 8 || keys.row_length < keys.count ||
        keys.count < gk_tunable_get(&counting_min_prefix_sort_keys) || low_bits < MIN_SAVED_BITS ||
        (context->deferred && context->never_waits))
        return GK_OK;
    GK_TRY(take_sample(input, PREFIX_SAMPLE, &sample));
    while (low_bits >= MIN_SAVED_BITS &&
           (count_near_pairs(&sample, low_bits) > 0 ||
            count_near_pairs(&sample, low_bits + count_bits - 16) > MAX_NEAR_PAIRS))
        low_bits -= DIGIT_BITS;
    if (low_bits < MIN_SAVED_BITS || has_pair(&sample))
        return GK_OK;

    uint32_t *has_failed;
    GK_TRY(gk_mapped_scratch(context, sizeof *has_failed, (void **)&has_failed));
    *has_failed = false;
    GK_TRY(gk_chunked_input_read_all(context, &input->reader, &keys.data));
    GK_TRY(input->ops->prefix_sort(context, &keys, low_bits, sorted, has_failed));
    GK_TRY(context->backend->wait(context));
    *is_done = !*has_failed;
    gk_counter_add(&counting_prefix_sorts, *is_done);
    return GK_OK;
}

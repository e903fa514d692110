/* For one wide row with many keys in a narrow window, as with Zipf's law or one sentinel. Those
 * take a counting sort, and only the rest a radix sort. */
#include "core/array.h"
#include "core/context.h"
#include "core/counting/input.h"
#include "core/tunable.h"

GK_TUNABLE(counting_min_outlier_sort_keys, 1 << 13)
GK_COUNTER(counting_outlier_sorts)

gk_status gk_counting_find_dense_window(gk_counting_input *input, gk_counting_keys *window,
                                        bool *is_found) {
    const gk_counting_keys *keys = &input->keys;
    *is_found = false;
    if (!input->ops->copy_outliers || keys->row_length < keys->count ||
        keys->count < gk_tunable_get(&counting_min_outlier_sort_keys))
        return GK_OK;
    gk_counting_keys sample;
    GK_TRY(gk_counting_take_sample(input, gk_clamp(keys->count / 128, 8, 512), &sample));
    uint64_t max_bin = (uint64_t)gk_min(input->ops->max_range_pass_bins, keys->count / 16);
    max_bin = max_bin < keys->max_bin ? max_bin : keys->max_bin;
    int64_t best = 0, most = 0;
    for (int64_t first = 0, last = 0; last < sample.count; last++) {
        while (gk_counting_bin_at(&sample, last) - gk_counting_bin_at(&sample, first) > max_bin)
            first++;
        best = last - first >= most ? first : best;
        most = gk_max(most, last - first + 1);
    }
    /* The sampled keys go in the middle of the window, as far as the range allows. */
    uint64_t start = gk_counting_bin_at(&sample, best);
    uint64_t slack = (max_bin - (gk_counting_bin_at(&sample, best + most - 1) - start)) / 2;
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

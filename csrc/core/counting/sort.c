/* sort and argsort. `sort` is a counting sort if the range is narrow, and else a radix sort.
 * `argsort` is always a radix sort. With few keys on a GPU, the fused sort makes that choice. */
#include "core/array.h"
#include "core/context.h"
#include "core/counting/counting.h"
#include "core/counting/input.h"

void gk_counting_sorted_model(const gk_array *keys, int axis, gk_array *model) {
    *model = *keys;
    if (axis == GK_COUNTING_FLATTEN) {
        model->ndim = 1;
        model->shape[0] = gk_array_size(keys);
    }
}

static void view_as_rows(const gk_array *array, int axis, gk_array *rows) {
    if (axis == GK_COUNTING_FLATTEN)
        *rows = *array;
    else
        gk_move_axis_last(array, axis, rows);
}

bool gk_counting_can_defer_sort(const gk_array *keys) { return keys->dtype.kind != GK_BOOL; }

typedef enum { COUNTING_SORT, RADIX_SORT, FUSED_SORT } sort_method;

/* Opens the keys, and computes their statistics if the method needs them. Without them, a radix
 * sort covers every bit of the dtype. */
static gk_status choose_method(gk_context *context, const gk_array *keys, int axis, bool descending,
                               bool wants_order, gk_counting_input *input, sort_method *method) {
    gk_array rows;
    view_as_rows(keys, axis, &rows);
    int64_t row_length = axis == GK_COUNTING_FLATTEN ? gk_array_size(keys) : keys->shape[axis];
    GK_TRY(gk_counting_open_input(context, &rows, row_length, descending, input));
    input->only_sorts = true;
    if (wants_order && input->keys.fraction_mask) /* So that equal keys keep their order. */
        GK_TRY(gk_counting_canonicalise(input));
    /* Outside a graph, many keys are worth a wait even in an asynchronous block. */
    if (!context->capturing && !gk_counting_is_few_to_sort(input->keys.count))
        context->never_waits = false;

    bool is_as_fast_in_any_range = !wants_order && keys->dtype.size <= 4 &&
                                   row_length <= input->ops->max_comparison_sort_length;
    if (gk_counting_prefers_fused_sort(input, wants_order ? sizeof(uint32_t) : 0)) {
        *method = FUSED_SORT;
    } else if (is_as_fast_in_any_range || (context->deferred && context->never_waits)) {
        *method = RADIX_SORT;
    } else {
        GK_TRY(gk_counting_compute_key_stats(input, !wants_order));
        gk_counting_drop_common_bits(input);
        *method = !wants_order && gk_counting_is_narrow(input) ? COUNTING_SORT : RADIX_SORT;
    }
    return GK_OK;
}

/* The fused sort is a radix sort to its caller: it may write while it reads. */
static gk_status run_radix_sort(gk_counting_input *input, sort_method method, void *sorted,
                                int64_t *order) {
    return method == FUSED_SORT ? gk_counting_fused_sort(input, sorted, order, NULL)
                                : gk_counting_radix_sort(input, sorted, order);
}

/* The steps of counting_sort.h. A result for the host is expanded there, so that only the offsets
 * come back over the link. */
static gk_status counting_sort(gk_counting_input *input, const gk_array *result) {
    gk_context *context = input->context;
    const gk_backend *writer = result->gpu == GK_NO_GPU ? &gk_cpu_backend : context->backend;
    void *sorted;
    GK_TRY(gk_stage_output(context, writer, result, &sorted));

    GK_TRY(gk_counting_ensure_counts(input));
    int64_t entries = gk_counting_entries(&input->keys);
    int64_t *offsets = input->counts;
    GK_TRY(input->ops->exclusive_scan(context, offsets, entries));
    if (writer != context->backend) {
        size_t bytes = (size_t)(entries + 1) * sizeof *offsets;
        GK_TRY(gk_scratch(context, writer, bytes, (void **)&offsets));
        GK_TRY(context->backend->download(context, offsets, input->counts, bytes));
    }
    gk_commit(context);
    GK_TRY(writer->counting->expand_histogram(context, &input->keys, offsets, sorted));
    return gk_deliver_output(context, writer, result, sorted);
}

/* The radix sort writes while it reads, and cannot be stopped once it has touched `out=`. */
static bool can_sort_directly_into(const gk_counting_input *input, const gk_array *result) {
    uintptr_t source = (uintptr_t)input->reader.data;
    uintptr_t target = (uintptr_t)result->data;
    size_t bytes = gk_array_bytes(result);
    bool overlaps = source < target + bytes && target < source + bytes;
    bool delays_ctrl_c = input->keys.count > input->ops->max_uninterruptible_keys;
    return !input->context->writes_in_place || !(overlaps || delays_ctrl_c);
}

static gk_status radix_sort(gk_counting_input *input, sort_method method, const gk_array *result) {
    gk_context *context = input->context;
    void *sorted;
    if (can_sort_directly_into(input, result))
        GK_TRY(gk_stage_output(context, context->backend, result, &sorted));
    else
        GK_TRY(gk_scratch(context, context->backend, gk_array_bytes(result), &sorted));
    if (sorted == result->data)
        gk_commit(context);
    GK_TRY(run_radix_sort(input, method, sorted, NULL));
    gk_commit(context);
    return gk_deliver_output(context, context->backend, result, sorted);
}

gk_status gk_counting_sort(gk_context *context, const gk_array *keys, int axis, bool descending,
                           const gk_array *sorted) {
    if (gk_array_size(keys) == 0)
        return GK_OK;
    gk_counting_input input;
    sort_method method;
    GK_TRY(choose_method(context, keys, axis, descending, false, &input, &method));
    gk_array rows;
    view_as_rows(sorted, axis, &rows);
    if (method == COUNTING_SORT)
        return counting_sort(&input, &rows);
    gk_counting_keys window;
    bool has_outliers;
    GK_TRY(gk_counting_find_dense_window(&input, &window, &has_outliers));
    return has_outliers ? gk_counting_outlier_sort(&input, window, &rows)
                        : radix_sort(&input, method, &rows);
}

gk_status gk_counting_argsort(gk_context *context, const gk_array *keys, int axis,
                              bool descending) {
    gk_array result, rows;
    gk_counting_sorted_model(keys, axis, &result);
    result.dtype = GK_INT64;
    GK_TRY(gk_new_result(context, "order", &result));
    if (gk_array_size(keys) == 0)
        return GK_OK;
    view_as_rows(&result, axis, &rows);
    void *order;
    GK_TRY(gk_stage_output(context, context->backend, &rows, &order));
    gk_counting_input input;
    sort_method method;
    GK_TRY(choose_method(context, keys, axis, descending, true, &input, &method));
    GK_TRY(run_radix_sort(&input, method, NULL, order));
    return gk_deliver_output(context, context->backend, &rows, order);
}

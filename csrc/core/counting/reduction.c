#include "core/counting/reduction.h"

#include "core/array.h"
#include "core/counting/counting.h"
#include "core/tunable.h"

/* The accumulators that sums may take at once, or two for each entry if that is more. */
GK_TUNABLE(counting_max_accumulators, 1 << 22)

GK_COUNTER(counting_fused_histograms)
GK_COUNTER(counting_histogram_passes)

gk_counting_reduction gk_counting_reduce_by_key(gk_counting_input *input, int64_t width) {
    return (gk_counting_reduction){.context = input->context,
                                   .pass = {.lookup = GK_COUNTING_BY_KEY,
                                            .keys = input->keys,
                                            .width = width,
                                            .entries = gk_counting_entries(&input->keys) * width},
                                   .keys = &input->reader};
}

/* ---- Chunks ---- */

static int coordinate_readers(const gk_counting_histogram_pass *pass) {
    return pass->axis_count > 0 && pass->axes[0].stride > 1 ? 1 : pass->axis_count;
}

static int64_t keys_at_once(const gk_chunked_input *reader, int64_t per_key) {
    return reader ? gk_max(reader->chunk_length / per_key, 1) : INT64_MAX;
}

/* The most keys that all the readers give at once. */
static int64_t max_chunk(const gk_counting_reduction *reduction) {
    const gk_counting_histogram_pass *pass = &reduction->pass;
    int64_t keys =
        gk_min(keys_at_once(reduction->keys, 1), keys_at_once(reduction->values, pass->width));
    for (int i = 0; i < coordinate_readers(pass); i++)
        keys = gk_min(keys, keys_at_once(&reduction->coordinates[i], pass->axes[i].stride));
    return keys;
}

static gk_status read_part(gk_context *context, gk_chunked_input *reader, int64_t per_key,
                           const gk_counting_histogram_pass *pass, const void **data) {
    if (!reader)
        return GK_OK;
    return gk_chunked_input_read(context, reader, pass->chunk_start * per_key,
                                 pass->keys.count * per_key, data);
}

static gk_status read_chunk(const gk_counting_reduction *reduction,
                            gk_counting_histogram_pass *pass) {
    gk_context *context = reduction->context;
    GK_TRY(read_part(context, reduction->keys, 1, pass, &pass->keys.data));
    GK_TRY(read_part(context, reduction->values, pass->width, pass, &pass->values));
    for (int i = 0; i < pass->axis_count; i++) {
        gk_counting_axis *axis = &pass->axes[i];
        if (i < coordinate_readers(pass))
            GK_TRY(read_part(context, &reduction->coordinates[i], axis->stride, pass,
                             &axis->coordinates));
        else
            axis->coordinates = (const char *)axis[-1].coordinates + axis->dtype.size;
    }
    return GK_OK;
}

static gk_status add_chunks(const gk_counting_reduction *reduction,
                            gk_counting_histogram_pass pass) {
    gk_context *context = reduction->context;
    int64_t count = pass.keys.count;
    int64_t limit = gk_min(max_chunk(reduction), gk_counting_max_chunk_keys(context));
    gk_counter_add(&counting_histogram_passes, 1);
    for (; pass.chunk_start < count; pass.chunk_start += pass.keys.count) {
        pass.keys.count = gk_min(limit, count - pass.chunk_start);
        GK_TRY(gk_poll(context));
        GK_TRY(read_chunk(reduction, &pass));
        GK_TRY(context->backend->counting->histogram(context, &pass));
    }
    return GK_OK;
}

/* ---- Slices ---- */

static gk_counting_window single_window(int width) {
    return gk_counting_make_window(0, width, 1, false);
}

gk_status gk_counting_add_counts(const gk_counting_reduction *reduction, int64_t *counts) {
    gk_counting_histogram_pass pass = reduction->pass;
    pass.histogram = counts;
    pass.slice = (gk_counting_slice){.end = pass.entries, .window = single_window(1)};
    return add_chunks(reduction, pass);
}

static int64_t slice_elements(const gk_counting_histogram_pass *pass) {
    return (pass->slice.end - pass->slice.start) * pass->slice.window.accumulators;
}

static gk_status fill_slice(const gk_counting_reduction *reduction,
                            const gk_counting_histogram_pass *pass) {
    gk_context *context = reduction->context;
    int64_t bytes = slice_elements(pass) * gk_counting_element_bytes(pass->kind);
    GK_TRY(context->backend->clear(context, pass->histogram, (size_t)bytes));
    return add_chunks(reduction, *pass);
}

static bool sums_floats(const gk_counting_histogram_pass *pass) {
    return pass->kind == GK_COUNTING_SUMS && gk_is_float(gk_counting_summed_dtype(pass)) &&
           pass->keys.count > 0;
}

/* If the host cannot take a sample, the window is empty and the first pass only finds exponents. */
static gk_counting_window guess_window(const gk_counting_reduction *reduction, int width) {
    gk_counting_histogram_pass whole = reduction->pass;
    if (!sums_floats(&whole))
        return single_window(width);
    int64_t count = reduction->values->count;
    whole.values = reduction->values->data;
    whole.keys.data = reduction->keys ? reduction->keys->data : NULL;
    bool can_read = reduction->context->backend == &gk_cpu_backend ||
                    (reduction->values->buffer && !whole.reference);
    gk_counting_exponents sample = {0};
    for (int i = 0; can_read && i < gk_min(count, GK_COUNTING_SAMPLED_VALUES); i++)
        gk_counting_sample_value(
            &whole, count < GK_COUNTING_SAMPLED_VALUES ? i : gk_counting_sampled_index(count, i),
            &sample);
    return gk_counting_guess_window(gk_counting_summed_dtype(&whole), sample, count,
                                    whole.reference, width);
}

/* Scratch for `elements`, unless the output can be the histogram. The exponents come first. */
static gk_status allocate_histogram(gk_context *context, gk_counting_histogram_pass *pass,
                                    int64_t elements) {
    enum { HEADER_BYTES = 64 };
    pass->histogram = pass->output.data;
    if (pass->kind == GK_COUNTING_COUNTS && pass->output.dtype.kind == GK_INT)
        return GK_OK;
    char *memory;
    GK_TRY(GK_SCRATCH(context, context->backend,
                      HEADER_BYTES + elements * gk_counting_element_bytes(pass->kind), memory));
    pass->exponents = (gk_counting_exponents *)memory;
    pass->histogram = memory + HEADER_BYTES;
    return GK_OK;
}

/* Fills the slice in new scratch, and gives the exponents that it met. */
static gk_status try_slice(const gk_counting_reduction *reduction, gk_counting_histogram_pass *pass,
                           gk_counting_exponents *found) {
    gk_context *context = reduction->context;
    const gk_backend *backend = context->backend;
    GK_TRY(allocate_histogram(context, pass, slice_elements(pass)));
    *found = (gk_counting_exponents){0};
    if (pass->kind == GK_COUNTING_SUMS)
        GK_TRY(backend->clear(context, pass->exponents, sizeof *found));
    GK_TRY(fill_slice(reduction, pass));
    return sums_floats(pass) ? backend->download(context, found, pass->exponents, sizeof *found)
                             : GK_OK;
}

/* The loop that a GPU's `fused_histogram` makes for itself. */
static gk_status reduce_by_slices(const gk_counting_reduction *reduction,
                                  gk_counting_histogram_pass *pass) {
    gk_context *context = reduction->context;
    gk_counting_window window = guess_window(reduction, pass->slice.window.width);
    const struct gk_scratch_block *mark = context->scratch;
    for (int64_t start = 0; start < pass->entries; start = pass->slice.end) {
        gk_counting_exponents found;
        pass->slice = gk_counting_make_slice(pass, start, pass->entries, window);
        GK_TRY(try_slice(reduction, pass, &found));
        if (!gk_counting_window_covers(window, found)) {
            gk_rewind_scratch(context, mark);
            window = gk_counting_fit_window(found, window.width);
            pass->slice = gk_counting_make_slice(pass, start, pass->slice.end, window);
            GK_TRY(try_slice(reduction, pass, &found));
        }
        if (pass->histogram != pass->output.data)
            GK_TRY(context->backend->counting->finish(context, pass, pass->slice.end - start));
        gk_rewind_scratch(context, mark);
    }
    return GK_OK;
}

static void choose_capacity(const gk_counting_ops *ops, gk_counting_histogram_pass *pass) {
    pass->capacity = pass->entries;
    pass->slice.window = single_window(1);
    if (!sums_floats(pass))
        return;
    gk_dtype dtype = gk_counting_summed_dtype(pass);
    int width =
        (int)gk_min(gk_counting_range_width(dtype, pass->keys.row_length), ops->max_range_width);
    int64_t most = gk_counting_max_accumulators(dtype, width);
    int64_t allowed = gk_max(gk_tunable_get(&counting_max_accumulators), most);
    pass->capacity =
        gk_max(2 * pass->entries, gk_min(gk_min(pass->entries, allowed) * most, allowed));
    pass->slice.window = single_window(width);
}

gk_status gk_counting_reduce(const gk_counting_reduction *reduction) {
    gk_context *context = reduction->context;
    const gk_counting_ops *ops = context->backend->counting;
    gk_counting_histogram_pass pass = reduction->pass;
    if (pass.entries == 0)
        return GK_OK;
    choose_capacity(ops, &pass);
    if (!ops->fused_histogram || pass.keys.count == 0 || pass.keys.count > max_chunk(reduction))
        return reduce_by_slices(reduction, &pass);
    gk_counter_add(&counting_fused_histograms, 1);
    GK_TRY(allocate_histogram(context, &pass, pass.capacity));
    GK_TRY(read_chunk(reduction, &pass));
    return ops->fused_histogram(context, &pass);
}

/* ---- Sums of blocks that the caller adds ---- */

/* A pass with an empty window finds the exponents. */
static gk_status find_partial_window(const gk_counting_reduction *reduction,
                                     gk_counting_histogram_pass *pass) {
    enum { WIDTH = GK_COUNTING_PARTIAL_WIDTH };
    pass->slice = (gk_counting_slice){.end = pass->entries,
                                      .window = gk_counting_make_window(0, WIDTH, 1, true)};
    if (!sums_floats(pass) || pass->entries == 0)
        return allocate_histogram(reduction->context, pass, 0);
    pass->slice.window = gk_counting_make_window(0, WIDTH, 0, true);
    gk_counting_exponents found;
    GK_TRY(try_slice(reduction, pass, &found));
    found.max |= found.max ? WIDTH - 1 : 0;
    found.has_specials = true;
    pass->slice.window = gk_counting_fit_window(found, WIDTH);
    return GK_OK;
}

gk_status gk_counting_partial_sums(const gk_counting_reduction *reduction) {
    gk_context *context = reduction->context;
    gk_counting_histogram_pass pass = reduction->pass;
    GK_TRY(find_partial_window(reduction, &pass));
    gk_counting_window window = pass.slice.window;

    int64_t first_range = window.min_exponent / window.width;
    gk_array result, given;
    GK_TRY(gk_new_vector(context, "first_range", GK_INT64, 1, &result));
    gk_array_like(&result, &first_range, GK_NO_GPU, &given);
    GK_TRY(gk_copy(context, &result, &given));

    result = (gk_array){.dtype = {.kind = GK_UINT, .size = 8},
                        .ndim = 3,
                        .shape = {pass.entries, window.accumulators, 2}};
    GK_TRY(gk_new_result(context, "accumulators", &result));
    if (pass.entries == 0)
        return GK_OK;
    GK_TRY(gk_stage_output(context, context->backend, &result, &pass.histogram));
    GK_TRY(fill_slice(reduction, &pass));
    return gk_deliver_output(context, context->backend, &result, pass.histogram);
}

gk_status gk_counting_round_sums(gk_context *context, const gk_array *accumulators, int first_range,
                                 gk_dtype summed, const gk_array *counts,
                                 gk_counting_output output) {
    enum { WIDTH = GK_COUNTING_PARTIAL_WIDTH };
    const gk_backend *backend = context->backend;
    int64_t entries = accumulators->shape[0];
    gk_array result;
    GK_TRY(gk_new_vector(context, "sums", output.dtype, entries, &result));
    if (entries == 0)
        return GK_OK;
    int ranges = (int)accumulators->shape[1] - 1;
    gk_counting_histogram_pass pass = {
        .kind = GK_COUNTING_SUMS,
        .width = counts ? entries / counts->shape[0] : 1,
        .value_dtype = summed,
        .slice = {.end = entries,
                  .window = gk_counting_make_window(first_range * WIDTH, WIDTH, ranges, true)},
        .output = output};
    GK_TRY(gk_stage_input(context, backend, accumulators, (const void **)&pass.histogram));
    if (counts)
        GK_TRY(gk_stage_input(context, backend, counts, (const void **)&pass.output.counts));
    GK_TRY(gk_stage_output(context, backend, &result, &pass.output.data));
    GK_TRY(backend->counting->finish(context, &pass, entries));
    return gk_deliver_output(context, backend, &result, pass.output.data);
}

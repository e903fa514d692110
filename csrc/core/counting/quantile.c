/* quantile and median: the order statistics of long rows by radix select, and those of short rows
 * by sorting them. Then interpolation.h makes the quantiles. */
#include <stdlib.h>

#include "core/array.h"
#include "core/counting/counting.h"
#include "core/counting/reduction.h"
#include "core/tunable.h"

/* Shorter rows are sorted sooner than the passes of a radix select are started. Several rows are
 * sorted together, but selected from one by one, so a GPU wants them 16 times as long. */
GK_TUNABLE(counting_min_select_keys, 1 << 16)

GK_COUNTER(counting_radix_selects)

enum {
    MAX_FIRST_BITS =
        15, /* Every key is counted in the first pass, so its histogram must be small. */
    MIN_DIGIT_BITS = 4,
    KEYS_PER_ENTRY = 128, /* In later passes. */
};

/* ---- Radix select ---- */

typedef struct {
    const int64_t *ranks; /* On the host. They ascend. */
    int count;
    int first_bits, max_digit_bits; /* In the first pass, and after it. */
    int64_t *state;                 /* The ranks, and two lists of prefixes. */
    int64_t *counts;
} selector;

static gk_status allocate_selector(gk_context *context, int64_t row_length, selector *select) {
    select->first_bits =
        (int)gk_clamp(gk_bit_length((uint64_t)row_length / 32), MIN_DIGIT_BITS, MAX_FIRST_BITS);
    int64_t entries = gk_clamp(row_length / KEYS_PER_ENTRY, 1 << select->first_bits,
                               4 * context->backend->counting->max_range_pass_bins);
    select->max_digit_bits =
        (int)gk_max(gk_bit_length((uint64_t)(entries / select->count)) - 1, MIN_DIGIT_BITS);
    entries = gk_max(entries, (int64_t)select->count << select->max_digit_bits);
    GK_TRY(GK_SCRATCH(context, context->backend, 3 * (int64_t)select->count + entries + 1,
                      select->state));
    select->counts = select->state + 3 * (int64_t)select->count;
    return GK_OK;
}

static gk_status count_digits(gk_counting_input *input, const gk_counting_selection *step,
                              int shift, int64_t *counts) {
    gk_counting_input shifted = *input;
    shifted.keys.max_bin = 0; /* It would overflow the entries of a lookup by key. */
    shifted.keys.shift = shift;
    gk_counting_reduction reduction = gk_counting_reduce_by_key(&shifted, 1);
    reduction.keys = &input->reader;
    gk_counting_histogram_pass *pass = &reduction.pass;
    pass->lookup = GK_COUNTING_BY_PREFIX;
    pass->prefixes = step->prefixes;
    pass->prefix_count = step->prefix_count;
    pass->digit_bits = step->digit_bits;
    pass->entries = step->prefix_count * step->digits;
    pass->output = (gk_counting_output){.data = counts, .dtype = GK_INT64};
    return gk_counting_reduce(&reduction);
}

/* Integers seldom use their whole dtype, and their range pass may count them too. */
static gk_status select_from_row(gk_counting_input *input, const selector *select, void *selected) {
    gk_context *context = input->context;
    gk_counter_add(&counting_radix_selects, 1);
    if (!input->keys.fraction_mask)
        GK_TRY(gk_counting_compute_key_stats(input, true));
    GK_TRY(context->backend->upload(context, select->state, select->ranks,
                                    (size_t)(select->count + 1) * sizeof *select->ranks));
    uint64_t *prefixes = (uint64_t *)select->state + select->count;
    gk_counting_selection step = {.keys = input->keys,
                                  .prefixes = prefixes,
                                  .prefix_count = 1,
                                  .ranks = select->state,
                                  .next_prefixes = prefixes + select->count};
    int bits = gk_bit_length(input->keys.max_bin);
    step.digit_bits = input->counts ? bits : (int)gk_min(bits, select->first_bits);
    for (;;) {
        bits -= step.digit_bits;
        step.digits =
            input->counts ? gk_counting_bins(&input->keys) : (int64_t)1 << step.digit_bits;
        int64_t *counts = input->counts ? input->counts : select->counts;
        if (!input->counts)
            GK_TRY(count_digits(input, &step, bits, counts));
        GK_TRY(input->ops->exclusive_scan(context, counts, step.prefix_count * step.digits));
        step.offsets = counts;
        step.selected = bits == 0 ? selected : NULL;
        GK_TRY(input->ops->select_digit(context, &step, select->count));
        if (bits == 0)
            return GK_OK;
        step.prefixes = step.next_prefixes;
        step.next_prefixes = step.prefixes == prefixes ? prefixes + select->count : prefixes;
        step.prefix_count = select->count;
        step.digit_bits = (int)gk_ceil_div(bits, gk_ceil_div(bits, select->max_digit_bits));
    }
}

static gk_status select_from_rows(gk_context *context, const gk_array *rows, selector *select,
                                  gk_counting_interpolation *job) {
    int64_t row_length = job->row_length, size = job->dtype.size;
    char *selected;
    GK_TRY(GK_SCRATCH(context, context->backend, job->rows * select->count * size, selected));
    GK_TRY(allocate_selector(context, row_length, select));
    gk_counting_input all;
    GK_TRY(gk_counting_open_input(context, rows, row_length, false, &all));
    const char *data = NULL;
    if (job->rows > 1)
        GK_TRY(gk_chunked_input_read_all(context, &all.reader, (const void **)&data));
    for (int64_t row = 0; row < job->rows; row++) {
        const struct gk_scratch_block *mark = context->scratch;
        gk_counting_input input = all;
        input.keys.count = row_length;
        if (data)
            input.reader =
                gk_chunked_input_of(data + row * row_length * size, (int)size, row_length);
        GK_TRY(select_from_row(&input, select, selected + row * select->count * size));
        gk_rewind_scratch(context, mark);
        GK_TRY(gk_poll(context));
    }
    job->sorted = selected;
    job->row_length = select->count;
    return GK_OK;
}

/* ---- The ranks ---- */

static int compare_ranks(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Lists the distinct ranks, and the last, which shows a NaN. A 0 follows, as the first prefix. */
static int64_t list_ranks(const gk_counting_level *levels, int64_t level_count, int64_t row_length,
                          int64_t *ranks) {
    for (int64_t i = 0; i < level_count; i++) {
        ranks[2 * i] = levels[i].lower;
        ranks[2 * i + 1] = levels[i].upper;
    }
    ranks[2 * level_count] = row_length - 1;
    qsort(ranks, (size_t)(2 * level_count + 1), sizeof *ranks, compare_ranks);
    int64_t count = 1;
    for (int64_t i = 1; i <= 2 * level_count; i++)
        if (ranks[i] != ranks[count - 1])
            ranks[count++] = ranks[i];
    ranks[count] = 0;
    return count;
}

static int64_t position_of(const selector *select, int64_t rank) {
    return gk_counting_find_entry(select->ranks, 0, select->count - 1, rank);
}

/* ---- The call ---- */

static gk_status sort_rows(gk_context *context, const gk_array *rows,
                           gk_counting_interpolation *job) {
    const void *staged;
    void *scratch;
    GK_TRY(gk_stage_input(context, context->backend, rows, &staged));
    GK_TRY(gk_scratch(context, context->backend, gk_array_bytes(rows), &scratch));
    gk_array model = {.dtype = rows->dtype, .ndim = 2, .shape = {job->rows, job->row_length}};
    gk_array keys, sorted;
    int gpu = context->backend == &gk_cpu_backend ? GK_NO_GPU : context->gpu;
    gk_array_like(&model, (void *)staged, gpu, &keys);
    gk_array_like(&model, scratch, gpu, &sorted);
    job->sorted = scratch;
    return gk_counting_sort(context, &keys, 1, false, &sorted);
}

/* Sets `job->sorted`, and makes the levels' ranks positions in it. */
static gk_status find_order_statistics(gk_context *context, const gk_array *rows,
                                       gk_counting_level *levels, int64_t level_count,
                                       gk_counting_interpolation *job) {
    int64_t min_length = gk_tunable_get(&counting_min_select_keys);
    if (job->rows > 1 && context->backend != &gk_cpu_backend)
        min_length *= 16;
    int64_t max_levels = gk_min(job->row_length >> (MIN_DIGIT_BITS + 2), 1 << 16);
    if (job->row_length < min_length || level_count > max_levels)
        return sort_rows(context, rows, job);
    int64_t *ranks;
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, 2 * level_count + 2, ranks));
    selector select = {.ranks = ranks,
                       .count = (int)list_ranks(levels, level_count, job->row_length, ranks)};
    for (int64_t i = 0; i < level_count; i++) {
        levels[i].lower = position_of(&select, levels[i].lower);
        levels[i].upper = position_of(&select, levels[i].upper);
    }
    return select_from_rows(context, rows, &select, job);
}

gk_status gk_counting_quantile(gk_context *context, const gk_array *rows, int64_t row_length,
                               const gk_array *given_levels, gk_counting_interpolation_rule rule,
                               const gk_array *result) {
    const gk_backend *backend = context->backend;
    if (gk_array_size(result) == 0)
        return GK_OK;
    int64_t level_count = given_levels->shape[0];
    size_t bytes = (size_t)level_count * sizeof(gk_counting_level);
    gk_counting_level *levels;
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, level_count, levels));
    memcpy(levels, given_levels->data, bytes);
    for (int64_t i = 0; i < level_count; i++)
        if (levels[i].lower < 0 || levels[i].upper < levels[i].lower ||
            levels[i].upper >= row_length)
            return gk_fail(context, GK_VALUE_ERROR, "expected ranks within the rows");

    gk_counting_interpolation job = {.dtype = rows->dtype,
                                     .rows = gk_array_size(rows) / row_length,
                                     .row_length = row_length,
                                     .rule = rule,
                                     .result = result->dtype};
    GK_TRY(gk_stage_output(context, backend, result, &job.quantiles));
    GK_TRY(find_order_statistics(context, rows, levels, level_count, &job));
    void *uploaded;
    GK_TRY(gk_scratch(context, backend, bytes, &uploaded));
    GK_TRY(backend->upload(context, uploaded, levels, bytes));
    job.levels = uploaded;
    GK_TRY(backend->counting->interpolate(context, &job, level_count * job.rows));
    return gk_deliver_output(context, backend, result, job.quantiles);
}

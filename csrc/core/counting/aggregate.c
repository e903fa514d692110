/* aggregate: one to three histograms by key, each of which may use the results of those before.
 *
 *   sum, min, max    that histogram, after the counts if it cannot tell which groups are empty
 *   mean             the counts, and the sums over them
 *   var              the mean in float64, and then the mean squared distance from it
 *   argmin, argmax   the extreme values, and then the first index of each
 */
#include "core/array.h"
#include "core/counting/counting.h"
#include "core/counting/groups.h"
#include "core/counting/reduction.h"
#include "core/tunable.h"

/* With fewer values, atomic additions take less time than a sort of the keys. */
GK_TUNABLE(counting_min_sorted_values, 1 << 23)

GK_COUNTER(counting_sorted_aggregations)

typedef struct {
    gk_counting_input input;
    gk_chunked_input values;
    gk_counting_reduction reduction; /* With no kind or output yet. */
    int64_t *counts;                 /* Of each group; null until they are needed. */
} aggregation;

/* Sets `job->counts`, unless they are known. */
static gk_status count_members(aggregation *job) {
    gk_context *context = job->input.context;
    if (job->counts)
        return GK_OK;
    gk_counting_reduction counting = gk_counting_reduce_by_key(&job->input, 1);
    counting.pass.entries = gk_counting_bins(&job->input.keys);
    counting.pass.stray = job->reduction.pass.stray;
    GK_TRY(GK_SCRATCH(context, context->backend, counting.pass.entries, job->counts));
    counting.pass.output = (gk_counting_output){.data = job->counts, .dtype = GK_INT64};
    return gk_counting_reduce(&counting);
}

/* A GPU reads long rows of values in the order of their keys. A thread then combines a group's
 * values in its registers, where otherwise each would take an atomic operation in global memory. */
static gk_status sort_if_faster(aggregation *job) {
    enum {
        MIN_WIDTH = 16,
        MAX_WIDTH = 1 << 30,
        MIN_KEYS_PER_GROUP = 4,
        MAX_PRIVATE_ENTRIES = 4096
    };
    gk_counting_histogram_pass *pass = &job->reduction.pass;
    gk_context *context = job->input.context;
    int64_t count = pass->keys.count, enough = gk_tunable_get(&counting_min_sorted_values);
    if (!gk_counting_is_ready_on_gpu(&job->input) || job->values.buffer ||
        pass->width < MIN_WIDTH || pass->width > MAX_WIDTH || count * pass->width < enough ||
        count / MIN_KEYS_PER_GROUP < gk_counting_bins(&pass->keys) ||
        pass->entries <= MAX_PRIVATE_ENTRIES || count > gk_counting_max_chunk_keys(context))
        return GK_OK;
    if (pass->stray) /* The sort may lose one, so a pass over the keys as they are must find it. */
        GK_TRY(count_members(job));
    int64_t *order;
    GK_TRY(GK_SCRATCH(context, context->backend, count, order));
    pass->order = order;
    gk_counter_add(&counting_sorted_aggregations, 1);
    gk_counting_input sorting = job->input; /* Its bins must all be keys of the dtype. */
    uint64_t max_key = gk_counting_all_bits(sorting.keys.key_size) ^ sorting.keys.flip_mask;
    sorting.keys.max_bin = sorting.keys.max_bin < max_key ? sorting.keys.max_bin : max_key;
    return gk_counting_radix_sort(&sorting, NULL, order);
}

static gk_status open_aggregation(gk_context *context, const gk_array *keys, const gk_array *values,
                                  int64_t num_groups, aggregation *job, gk_array *model) {
    gk_counting_stray *stray;
    GK_TRY(
        gk_counting_open_groups(context, keys, num_groups, &job->input, &model->shape[0], &stray));
    if (!gk_array_fits(model) || (uint64_t)gk_array_size(model) >= GK_COUNTING_MAX_BINS)
        return gk_fail(context, GK_MEMORY_ERROR, "the result needs over 2**56 elements");
    int64_t width = model->shape[0] > 0 ? gk_array_size(model) / model->shape[0] : 0;
    job->reduction = gk_counting_reduce_by_key(&job->input, width);
    job->reduction.pass.entries = gk_array_size(model);
    job->reduction.pass.stray = stray;
    job->reduction.pass.value_dtype = values->dtype;
    job->reduction.values = &job->values;
    job->counts = NULL;
    job->values = gk_chunked_input_of(NULL, values->dtype.size, 0);
    if (gk_array_size(values) == 0)
        return GK_OK;
    GK_TRY(gk_chunked_input_open(context, values, &job->values));
    const void *all;
    if (width > job->values.chunk_length) /* A chunk must hold a key's values. */
        GK_TRY(gk_chunked_input_read_all(context, &job->values, &all));
    return sort_if_faster(job);
}

/* Finishes the reduction into scratch, which becomes the reference of the next. */
static gk_status make_reference(gk_counting_reduction *reduction, gk_dtype dtype) {
    gk_context *context = reduction->context;
    gk_counting_reduction first = *reduction;
    first.pass.output.dtype = dtype;
    GK_TRY(gk_scratch(context, context->backend, (size_t)(first.pass.entries * dtype.size),
                      &first.pass.output.data));
    reduction->pass.reference = first.pass.output.data;
    return gk_counting_reduce(&first);
}

static gk_status run_histograms(aggregation *job, gk_counting_statistic statistic,
                                gk_counting_output output) {
    gk_counting_reduction *reduction = &job->reduction;
    gk_counting_histogram_pass *pass = &reduction->pass;
    bool is_extreme = statistic == GK_COUNTING_MIN || statistic == GK_COUNTING_MAX;
    bool is_index = statistic == GK_COUNTING_ARGMIN || statistic == GK_COUNTING_ARGMAX;
    output.divides = statistic == GK_COUNTING_MEAN || statistic == GK_COUNTING_VAR;
    if (output.divides || (statistic == GK_COUNTING_SUM && output.fill != 0) ||
        (is_extreme && !gk_is_float(pass->value_dtype)))
        GK_TRY(count_members(job));
    output.counts = job->counts;
    pass->output = output;
    pass->kind = is_extreme || is_index ? GK_COUNTING_MAXIMA : GK_COUNTING_SUMS;
    pass->descending = statistic == GK_COUNTING_MIN || statistic == GK_COUNTING_ARGMIN;
    if (statistic == GK_COUNTING_VAR)
        GK_TRY(make_reference(reduction, GK_FLOAT64));
    if (is_index) {
        GK_TRY(make_reference(reduction, pass->value_dtype));
        pass->kind = GK_COUNTING_FIRSTS;
    }
    return gk_counting_reduce(reduction);
}

static gk_status make_statistics(aggregation *job, gk_counting_statistic statistic,
                                 gk_counting_output output, gk_array *result) {
    gk_context *context = job->input.context;
    GK_TRY(gk_new_result(context, "statistics", result));
    if (gk_array_size(result) == 0) /* The keys must still be in range. */
        return job->reduction.pass.stray && result->shape[0] > 0 ? count_members(job) : GK_OK;
    GK_TRY(gk_stage_output(context, context->backend, result, &output.data));
    GK_TRY(run_histograms(job, statistic, output));
    return gk_deliver_output(context, context->backend, result, output.data);
}

gk_status gk_counting_aggregate(gk_context *context, const gk_array *keys, const gk_array *values,
                                gk_counting_statistic statistic, int64_t num_groups,
                                gk_counting_output output) {
    aggregation job;
    gk_array result = *values;
    result.dtype = output.dtype;
    GK_TRY(open_aggregation(context, keys, values, num_groups, &job, &result));
    gk_status status = make_statistics(&job, statistic, output, &result);
    return num_groups == GK_COUNTING_INFER_GROUPS
               ? gk_counting_explain_memory_error(context, &job.input.keys, 0, status)
               : status;
}

gk_status gk_counting_partial_aggregate(gk_context *context, const gk_array *keys,
                                        const gk_array *values, int64_t num_groups,
                                        const gk_array *means) {
    aggregation job;
    gk_array model = *values;
    GK_TRY(open_aggregation(context, keys, values, num_groups, &job, &model));
    job.reduction.pass.kind = GK_COUNTING_SUMS;
    if (means && gk_array_size(means) != job.reduction.pass.entries)
        return gk_fail(context, GK_VALUE_ERROR, "expected a mean for each sum");
    if (means)
        GK_TRY(gk_stage_input(context, context->backend, means, &job.reduction.pass.reference));
    return gk_counting_partial_sums(&job.reduction);
}

/* histogram, histogram2d and histogramdd: a table for each axis, and one histogram by edges. */
#include <stdio.h>

#include "core/array.h"
#include "core/counting/counting.h"
#include "core/counting/reduction.h"

typedef struct {
    uint32_t unordered_axis;
} edges_record;

static gk_status check_edges(gk_context *context, const void *memory) {
    const edges_record *record = memory;
    if (!record->unordered_axis)
        return GK_OK;
    return gk_fail(context, GK_VALUE_ERROR,
                   "bins must increase monotonically and hold no NaN, but those of axis %u do not",
                   record->unordered_axis - 1);
}

static gk_status stage_edges(gk_context *context, const gk_array *array, gk_counting_edges *edges) {
    edges->dtype = array->dtype;
    return gk_stage_input(context, context->backend, array, &edges->data);
}

static gk_status plan_axis(gk_context *context, const gk_counting_sample *sample, int index,
                           gk_array *edges_result, gk_counting_table_plan *plan) {
    const gk_array *edges = &sample->edges[index], *cuts = sample->cuts[index];
    GK_TRY(stage_edges(context, edges, &plan->edges));
    plan->cuts = plan->edges;
    if (cuts)
        GK_TRY(stage_edges(context, cuts, &plan->cuts));
    bool shares_array = sample->array_count < sample->axis_count;
    gk_dtype dtype = sample->arrays[shares_array ? 0 : index].dtype;
    plan->axis =
        (gk_counting_axis){.dtype = dtype,
                           .stride = shares_array ? sample->axis_count : 1,
                           .bins = (int32_t)(edges->shape[0] - 1),
                           .comparison = gk_counting_choose_comparison(dtype, plan->cuts.dtype)};
    char name[32];
    snprintf(name, sizeof name, "edges%d", index);
    GK_TRY(gk_new_vector(context, name, edges->dtype, edges->shape[0], edges_result));
    return gk_stage_output(context, context->backend, edges_result, &plan->edges_copy);
}

/* Also makes the results that are copies of the edges. */
static gk_status make_tables(gk_context *context, const gk_counting_sample *sample,
                             gk_counting_table_plans *plans, gk_counting_histogram_pass *pass) {
    gk_array edges[GK_COUNTING_MAX_AXES];
    plans->count = pass->axis_count = sample->axis_count;
    for (int i = 0; i < plans->count; i++) {
        gk_counting_axis *axis = &plans->plans[i].axis;
        GK_TRY(plan_axis(context, sample, i, &edges[i], &plans->plans[i]));
        axis->table_offset = pass->tables_bytes;
        pass->tables_bytes += gk_counting_table_bytes(axis->comparison, axis->bins);
        pass->axes[i] = *axis;
        pass->entries *= axis->bins;
    }
    GK_TRY(GK_SCRATCH(context, context->backend, pass->tables_bytes, plans->tables));
    pass->tables = plans->tables;
    edges_record *record;
    GK_TRY(gk_check_later(context, check_edges, sizeof *record, (void **)&record));
    plans->unordered_axis = &record->unordered_axis;
    GK_TRY(context->backend->counting->make_tables(context, plans));
    for (int i = 0; i < plans->count; i++)
        GK_TRY(gk_deliver_output(context, context->backend, &edges[i], plans->plans[i].edges_copy));
    return GK_OK;
}

/* With no axes, all the points have one entry. */
static gk_counting_reduction reduce_points(gk_context *context, int64_t points) {
    return (gk_counting_reduction){
        .context = context,
        .pass = {.lookup = GK_COUNTING_BY_EDGES,
                 .keys = {.count = points, .row_length = gk_max(points, 1)},
                 .width = 1,
                 .entries = 1}};
}

static gk_status normalise(const gk_counting_histogram_pass *pass, gk_context *context,
                           const gk_counting_table_plans *plans, double *density) {
    gk_counting_output histogram = pass->output;
    gk_chunked_input reader =
        gk_chunked_input_of(histogram.data, histogram.dtype.size, pass->entries);
    double *total;
    GK_TRY(GK_SCRATCH(context, context->backend, 1, total));
    gk_counting_reduction sum = reduce_points(context, pass->entries);
    sum.values = &reader;
    sum.pass.kind = GK_COUNTING_SUMS;
    sum.pass.value_dtype = histogram.dtype;
    sum.pass.output = (gk_counting_output){.data = total, .dtype = GK_FLOAT64};
    GK_TRY(gk_counting_reduce(&sum));

    gk_counting_density job = {.histogram = histogram.data,
                               .dtype = histogram.dtype,
                               .total = total,
                               .entries = pass->entries,
                               .axis_count = plans->count,
                               .density = density};
    for (int i = 0; i < plans->count; i++) {
        job.edges[i] = plans->plans[i].edges;
        job.bins[i] = plans->plans[i].axis.bins;
    }
    return context->backend->counting->normalise(context, &job, pass->entries);
}

static gk_status make_histogram(gk_counting_reduction *reduction,
                                const gk_counting_table_plans *plans, gk_dtype dtype,
                                bool is_density) {
    gk_context *context = reduction->context;
    gk_counting_histogram_pass *pass = &reduction->pass;
    gk_array result = {.dtype = is_density ? GK_FLOAT64 : dtype, .ndim = plans->count};
    for (int i = 0; i < plans->count; i++)
        result.shape[i] = pass->axes[i].bins;
    void *staged;
    GK_TRY(gk_new_result(context, "histogram", &result));
    GK_TRY(gk_stage_output(context, context->backend, &result, &staged));
    pass->output = (gk_counting_output){.data = staged, .dtype = dtype};
    if (is_density)
        GK_TRY(gk_scratch(context, context->backend, (size_t)(pass->entries * dtype.size),
                          &pass->output.data));
    GK_TRY(gk_counting_reduce(reduction));
    if (is_density)
        GK_TRY(normalise(pass, context, plans, staged));
    return gk_deliver_output(context, context->backend, &result, staged);
}

gk_status gk_counting_histogramdd(gk_context *context, const gk_counting_sample *sample,
                                  gk_dtype dtype, gk_counting_histogram_form form) {
    int64_t points = gk_array_size(&sample->arrays[0]) * sample->array_count / sample->axis_count;
    gk_counting_reduction reduction = reduce_points(context, points);
    gk_counting_table_plans plans;
    GK_TRY(make_tables(context, sample, &plans, &reduction.pass));

    gk_chunked_input coordinates[GK_COUNTING_MAX_AXES] = {0}, weights = {0};
    reduction.coordinates = coordinates;
    for (int i = 0; points > 0 && i < sample->array_count; i++)
        GK_TRY(gk_chunked_input_open(context, &sample->arrays[i], &coordinates[i]));
    if (sample->weights) {
        if (points > 0)
            GK_TRY(gk_chunked_input_open(context, sample->weights, &weights));
        reduction.values = &weights;
        reduction.pass.kind = GK_COUNTING_SUMS;
        reduction.pass.value_dtype = sample->weights->dtype;
    }
    return form == GK_COUNTING_PARTIAL_SUMS
               ? gk_counting_partial_sums(&reduction)
               : make_histogram(&reduction, &plans, dtype, form == GK_COUNTING_DENSITY);
}

gk_status gk_counting_extremes(gk_context *context, const gk_array *array, uint64_t *least,
                               uint64_t *greatest) {
    gk_counting_input input;
    GK_TRY(gk_counting_open_input(context, array, gk_array_size(array), false, &input));
    GK_TRY(gk_counting_compute_key_stats(&input, false));
    *least = gk_counting_key_of_bin(&input.keys, 0);
    *greatest = gk_counting_key_of_bin(&input.keys, input.keys.max_bin);
    return GK_OK;
}

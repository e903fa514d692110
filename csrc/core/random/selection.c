/* NumPy's `permutation` and `choice`: both draw indices, and may then gather items. */
#include "core/array.h"
#include "core/context.h"
#include "core/random/ops.h"
#include "core/random/random.h"

enum { MAX_GUIDE_CELLS = 1 << 22 };

/* Room for the indices. Without an array to gather from, they are the result. */
static gk_status open_indices(gk_context *context, gk_random_population population,
                              const gk_array *out, gk_array *indices) {
    gk_array model = {.dtype = GK_INT64, .ndim = 1, .shape = {gk_array_size(out)}};
    void *data;
    if (population.array) {
        model.shape[0] /= gk_array_size(population.array) / population.size;
        GK_TRY(gk_scratch(context, context->backend, gk_array_bytes(&model), &data));
    } else {
        GK_TRY(gk_stage_output(context, context->backend, out, &data));
    }
    gk_array_like(&model, data, context->backend == &gk_cpu_backend ? GK_NO_GPU : context->gpu,
                  indices);
    return GK_OK;
}

static gk_status deliver(gk_context *context, gk_random_population population,
                         const gk_array *indices, const gk_array *out) {
    const gk_backend *backend = context->backend;
    const gk_array *array = population.array;
    if (!array)
        return gk_deliver_output(context, backend, out, indices->data);
    gk_random_gather gather = {.indices = (const int64_t *)indices->data,
                               .blocks = 1,
                               .source_items = population.size,
                               .target_items = indices->shape[0]};
    for (int axis = 0; axis < population.axis; axis++)
        gather.blocks *= array->shape[axis];
    GK_TRY(gk_stage_input(context, backend, array, &gather.source));
    /* The user's `out` may be the source, and Ctrl-C must not leave a shuffle half done. */
    GK_TRY(context->writes_in_place
               ? gk_scratch(context, backend, gk_array_bytes(out), &gather.target)
               : gk_stage_output(context, backend, out, &gather.target));
    int64_t item_bytes = (int64_t)gk_array_bytes(array) / gather.blocks / population.size;
    gather.unit = 1 << gk_lowest_bit(8 | (uint64_t)item_bytes | (uintptr_t)gather.source |
                                     (uintptr_t)gather.target);
    gather.item_units = item_bytes / gather.unit;
    GK_TRY(backend->random->gather(context, &gather));
    gk_commit(context);
    return gk_deliver_output(context, backend, out, gather.target);
}

gk_status gk_random_permutation(gk_context *context, gk_random_population population,
                                gk_pcg64_stream *stream, const gk_array *out) {
    gk_array indices;
    GK_TRY(open_indices(context, population, out, &indices));
    const struct gk_scratch_block *mark = context->scratch;
    GK_TRY(gk_random_permute(context, stream, population.size, (int64_t *)indices.data));
    gk_rewind_scratch(context, mark);
    return deliver(context, population, &indices, out);
}

static gk_status stage_table(gk_context *context, const void *table, gk_dtype dtype, int64_t length,
                             const void *staged) {
    gk_array model = {.dtype = dtype, .ndim = 1, .shape = {length}}, array;
    gk_array_like(&model, (void *)table, GK_NO_GPU, &array);
    return gk_stage_input(context, context->backend, &array, (const void **)staged);
}

static gk_status choose_by_weight(gk_context *context, const double *cdf, int64_t size,
                                  gk_pcg64_stream *stream, const gk_array *indices) {
    gk_random_search search = {.count = indices->shape[0], .values = (int64_t *)indices->data};
    /* With several cells for each item, most searches take no step. */
    int64_t cells = gk_min(gk_min(4 * size, search.count), MAX_GUIDE_CELLS), *guide;
    search.cells = (int64_t)1 << gk_bit_length((uint64_t)cells / 2);
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, search.cells + 1, guide));
    for (int64_t cell = 0, index = 0; cell <= search.cells; cell++) {
        while (index < size - 1 && cdf[index] * (double)search.cells <= (double)cell)
            index++;
        guide[cell] = index;
    }
    GK_TRY(stage_table(context, cdf, GK_FLOAT64, size, &search.cdf));
    GK_TRY(stage_table(context, guide, GK_INT64, search.cells + 1, &search.guide));
    gk_random_sampler sampler;
    gk_random_float_sampler(GK_RANDOM_UNIFORM, -0.0, 1, GK_FLOAT64, &sampler);
    GK_TRY(gk_random_fill(context, &sampler, stream, indices));
    return context->backend->random->search(context, &search);
}

gk_status gk_random_choice(gk_context *context, gk_random_population population, const double *cdf,
                           gk_pcg64_stream *stream, const gk_array *out) {
    gk_array indices;
    gk_random_sampler uniform;
    gk_random_integer_sampler(0, (uint64_t)population.size - 1, GK_INT64, &uniform);
    GK_TRY(open_indices(context, population, out, &indices));
    GK_TRY(cdf ? choose_by_weight(context, cdf, population.size, stream, &indices)
               : gk_random_fill(context, &uniform, stream, &indices));
    return deliver(context, population, &indices, out);
}

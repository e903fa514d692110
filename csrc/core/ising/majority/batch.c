#include "core/ising/majority/batch.h"

#include <stdlib.h>
#include <string.h>

#include "core/array.h"
#include "core/context.h"
#include "core/ising/majority/ops.h"
#include "core/ising/majority/simplify_weights.h"
#include "core/tunable.h"

GK_COUNTER(majority_steps_computed)

/* However small the lattices, a step costs about as much as this many words. */
enum { STEP_OVERHEAD_WORDS = 64 };
/* Keeps a round of small steps to milliseconds, and waits rare enough to cost nothing. */
enum { MAX_ROUND_STEPS = 1024 };
enum { BUFFER_ALIGNMENT = 256 };

static gk_ising_spin_encoding spin_encoding_of(gk_dtype dtype) {
    uint64_t sign = (uint64_t)1 << (8 * dtype.size - 1);
    if (dtype.kind == GK_INT)
        return (gk_ising_spin_encoding){.size = dtype.size, .up = 1, .down = sign | (sign - 1)};
    uint64_t one = dtype.kind == GK_BFLOAT ? 0x3F80
                   : dtype.size == 2       ? 0x3C00
                   : dtype.size == 4       ? 0x3F800000
                                           : 0x3FF0000000000000;
    return (gk_ising_spin_encoding){.size = dtype.size, .up = one, .down = sign | one};
}

/* step.h gives the reasons for the pitch. */
static gk_ising_layout layout_of(const gk_array *spins) {
    int64_t rows = spins->shape[spins->ndim - 2];
    int64_t columns = spins->shape[spins->ndim - 1];
    int64_t pitch = columns > 16 ? gk_round_up(columns, 32) : 1;
    while (pitch < columns)
        pitch *= 2;
    return (gk_ising_layout){.lattices = gk_array_size(spins) / (rows * columns),
                             .rows = rows,
                             .columns = columns,
                             .pitch = pitch,
                             .row_words = gk_ceil_div(columns, 32)};
}

static void swap_buffers(gk_majority_batch *batch) {
    uint32_t *current = batch->current;
    batch->current = batch->previous;
    batch->previous = current;
}

/* Packing ignores rows, which keeps it at memory speed for any shape; padding is added here. */
static gk_status change_pitch(gk_context *context, gk_majority_batch *batch, int64_t from,
                              int64_t to) {
    if (from == to)
        return GK_OK;
    gk_ising_pitched_copy copy = {.layout = batch->layout,
                                  .target = batch->previous,
                                  .target_pitch = to,
                                  .source = batch->current,
                                  .source_pitch = from};
    swap_buffers(batch);
    return context->backend->majority->packing->copy_pitched(context, &copy);
}

/* ---- Checking the spins ---- */

static gk_status refuse_spin(gk_context *context, const gk_array *spins, gk_ising_bad_spin bad) {
    char description[400];
    gk_describe_element(spins, bad.index, bad.element, description, sizeof description);
    return gk_fail(context, GK_VALUE_ERROR, "spins must hold only -1 and +1, but spins%s",
                   description);
}

static gk_status check_now(gk_context *context, const gk_array *spins, gk_ising_spin_check check) {
    const gk_backend *backend = context->backend;
    gk_ising_bad_spin bad = {0};
    GK_TRY(backend->download(context, &bad.index, check.first_bad, sizeof bad.index));
    if (bad.index >= gk_array_size(spins))
        return GK_OK;
    size_t size = (size_t)spins->dtype.size;
    GK_TRY(backend->download(context, &bad.element,
                             (const char *)check.spins + (size_t)bad.index * size, size));
    return refuse_spin(context, spins, bad);
}

typedef struct {
    gk_ising_bad_spin bad;
    gk_dtype dtype;
    int ndim;
    int64_t shape[];
} spin_record;

static gk_status check_record(gk_context *context, const void *address) {
    const spin_record *record = address;
    if (!record->bad.is_found)
        return GK_OK;
    gk_array spins = {.dtype = record->dtype, .ndim = record->ndim};
    memcpy(spins.shape, record->shape, (size_t)spins.ndim * sizeof *spins.shape);
    return refuse_spin(context, &spins, record->bad);
}

static gk_status check_later(gk_context *context, const gk_array *spins,
                             gk_ising_spin_check *check) {
    size_t shape_bytes = (size_t)spins->ndim * sizeof *spins->shape;
    spin_record *record;
    GK_TRY(gk_check_later(context, check_record, sizeof *record + shape_bytes, (void **)&record));
    record->dtype = spins->dtype;
    record->ndim = spins->ndim;
    memcpy(record->shape, spins->shape, shape_bytes);
    check->report = &record->bad;
    return GK_OK;
}

/* ---- Packing, steps and unpacking ---- */

/* One allocation holds both buffers and `first_bad`. */
static gk_status allocate_buffers(gk_context *context, gk_majority_batch *batch,
                                  int64_t **first_bad) {
    size_t spacing = (size_t)gk_round_up((int64_t)batch->bytes, BUFFER_ALIGNMENT);
    char *memory;
    GK_TRY(GK_SCRATCH(context, context->backend, 2 * spacing + sizeof **first_bad, memory));
    batch->current = (uint32_t *)memory;
    batch->previous = (uint32_t *)(memory + spacing);
    *first_bad = (int64_t *)(memory + 2 * spacing);
    return GK_OK;
}

gk_status gk_majority_pack_batch(gk_context *context, const gk_array *spins, const gk_array *result,
                                 bool short_run, gk_majority_batch *batch) {
    const gk_backend *backend = context->backend;
    const gk_ising_packing_ops *packing = backend->majority->packing;
    bool checks_late = short_run && packing->unpack_or_report && gk_home_of(result) == backend;
    gk_ising_layout layout = layout_of(spins);
    size_t bytes = (size_t)gk_ising_total_words(&layout, layout.pitch) * sizeof(uint32_t);
    *batch = (gk_majority_batch){.layout = layout, .bytes = bytes, .result = result};
    int64_t *first_bad;
    GK_TRY(allocate_buffers(context, batch, &first_bad));
    /* A staged `out` is delivered even after a bad spin, so it must start as a copy. */
    if (checks_late && context->writes_in_place)
        GK_TRY(gk_stage_input(context, backend, result, (const void **)&batch->staged_result));
    else
        GK_TRY(gk_stage_output(context, backend, result, &batch->staged_result));
    if (layout.pitch < 32) /* Steps change shared words a row at a time. */
        GK_TRY(backend->clear(context, batch->previous, bytes));

    gk_ising_spin_check *check = &batch->check;
    check->first_bad = first_bad;
    GK_TRY(gk_stage_input(context, backend, spins, &check->spins));
    GK_TRY(packing->pack(context, spin_encoding_of(spins->dtype), check->spins,
                         gk_array_size(spins), batch->current, first_bad));
    GK_TRY(checks_late ? check_later(context, spins, check) : check_now(context, spins, *check));
    return change_pitch(context, batch, layout.columns, layout.pitch);
}

int64_t gk_majority_round_steps(const gk_context *context, const gk_majority_batch *batch) {
    int64_t words = gk_majority_step_words(&batch->layout);
    return gk_clamp(context->backend->majority->words_per_round / words, 1, MAX_ROUND_STEPS);
}

/* Simplifying takes from one to some tens of milliseconds, as this many word updates do on one
 * core. */
GK_TUNABLE(majority_simplify_words, 1 << 19)

/* Counts word updates that are about to be done, and simplifies the rule if that now pays. */
static gk_status simplify_if_worthwhile(gk_context *context, gk_majority_rule *rule,
                                        int64_t words) {
    int64_t total = __atomic_add_fetch(&rule->words_updated, words, __ATOMIC_RELAXED);
    if (total < gk_tunable_get(&majority_simplify_words) ||
        gk_majority_best_vote(rule) != &rule->given)
        return GK_OK;

    gk_majority_vote *vote;
    GK_TRY(gk_malloc(context, sizeof *vote, (void **)&vote));
    gk_status status = gk_majority_simplify_weights(context, rule->given.weights, vote->weights);
    if (status == GK_OK) {
        gk_majority_build_circuit(vote->weights, &vote->circuit);
        gk_majority_vote *none = NULL;
        if (__atomic_compare_exchange_n(&rule->simplified, &none, vote, false, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED))
            return GK_OK;
    }
    free(vote);
    return status;
}

gk_status gk_majority_advance(gk_context *context, gk_majority_rule *rule, gk_majority_batch *batch,
                              int64_t count, gk_majority_last_change *last_change,
                              int64_t last_change_stride) {
    if (count == 0)
        return GK_OK;
    int64_t words = gk_majority_step_words(&batch->layout) + STEP_OVERHEAD_WORDS;
    GK_TRY(simplify_if_worthwhile(context, rule, count * words));
    gk_majority_step first = {.layout = batch->layout,
                              .source = batch->current,
                              .target = batch->previous,
                              .last_change = last_change,
                              .last_change_stride = last_change_stride,
                              .number = batch->steps + 1};
    gk_majority_step_range range = {.first = first, .count = count};
    GK_TRY(context->backend->majority->advance(context, rule, &range));
    if (count % 2)
        swap_buffers(batch);
    batch->steps += count;
    context->progress = batch->steps;
    gk_counter_add(&majority_steps_computed, count);
    return GK_OK;
}

gk_status gk_majority_unpack_batch(gk_context *context, gk_majority_batch *batch) {
    const gk_array *result = batch->result;
    GK_TRY(change_pitch(context, batch, batch->layout.pitch, batch->layout.columns));
    gk_commit(context);
    const gk_ising_packing_ops *packing = context->backend->majority->packing;
    gk_ising_spin_encoding encoding = spin_encoding_of(result->dtype);
    int64_t count = gk_array_size(result);
    if (batch->check.report)
        GK_TRY(packing->unpack_or_report(context, encoding, batch->current, count,
                                         batch->staged_result, batch->check));
    else
        GK_TRY(packing->unpack(context, encoding, batch->current, count, batch->staged_result));
    return gk_deliver_output(context, context->backend, result, batch->staged_result);
}

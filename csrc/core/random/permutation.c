#include "core/random/permutation.h"

#include <math.h>

#include "core/array.h"
#include "core/counting/input.h"
#include "core/random/ops.h"
#include "core/random/random.h"
#include "core/tunable.h"

/* The host draws the targets of fewer steps sooner than it could wait for a GPU. A power of two. */
GK_TUNABLE(random_serial_steps, 1 << 15)
/* In units of sqrt(mask), which are over two standard deviations of a draw's step. */
GK_TUNABLE(random_doubt_margin, 3)
GK_COUNTER(random_binades_redrawn)

enum { BATCH_STEPS = 1024, STEPS_AHEAD = 32 };

static const gk_dtype UINT32 = {GK_UINT, 4};

/* ---- In order, on the host ---- */

/* Sets targets[step - last_step], for the steps from `step` down to `last_step`, which is not 0. */
GK_INLINE void draw_targets(gk_pcg64_stream *shared, int64_t step, int64_t last_step, int size,
                            void *targets) {
    gk_pcg64_stream stream = *shared;
    while (step >= last_step) {
        uint64_t mask = gk_low_bits(gk_bit_length((uint64_t)step));
        /* A branch on each draw would often be mispredicted. */
        for (int64_t end = gk_max(last_step - 1, (int64_t)(mask / 2)); step > end;) {
            uint64_t draw = gk_pcg64_next_draw(&stream, mask >> 32 ? 64 : 32) & mask;
            gk_store(targets, size, step - last_step, draw);
            step -= draw <= (uint64_t)step;
        }
    }
    *shared = stream;
}

static gk_status permute_serially(gk_context *context, gk_pcg64_stream *stream, int64_t count,
                                  int64_t *items) {
    for (int64_t i = 0; i < count; i++) {
        items[i] = i;
        if (i % (1 << 20) == 0)
            GK_TRY(gk_poll(context));
    }
    for (int64_t step = count - 1; step > 0; step -= BATCH_STEPS) {
        int64_t last_step = gk_max(step - BATCH_STEPS + 1, 1), targets[BATCH_STEPS];
        draw_targets(stream, step, last_step, sizeof *targets, targets);
        for (int64_t i = step - last_step; i >= 0; i--) {
            __builtin_prefetch(&items[targets[gk_max(i - STEPS_AHEAD, 0)]], 1);
            int64_t item = items[targets[i]];
            items[targets[i]] = items[last_step + i];
            items[last_step + i] = item;
        }
        GK_TRY(gk_poll(context));
    }
    return GK_OK;
}

/* ---- In parallel, on a GPU ---- */

static void vector_at(const gk_context *context, void *data, int64_t length, gk_array *vector) {
    gk_array model = {.dtype = UINT32, .ndim = 1, .shape = {length}};
    gk_array_like(&model, data, context->gpu, vector);
}

static gk_status upload_targets(gk_context *context, gk_pcg64_stream *stream, int64_t first_step,
                                int64_t last_step, uint32_t *targets) {
    uint32_t *drawn;
    int64_t steps = first_step - last_step + 1;
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, steps, drawn));
    draw_targets(stream, first_step, last_step, sizeof *drawn, drawn);
    return context->backend->upload(context, targets + last_step, drawn,
                                    (size_t)steps * sizeof *drawn);
}

/* Enough for the binade, by over six standard deviations. */
static gk_status make_draws(gk_context *context, gk_pcg64_stream stream, gk_random_binade *binade) {
    double range = 2 * (double)binade->last_step;
    double expected = range * log((double)(binade->first_step + 1) / (double)binade->last_step);
    binade->margin = (double)gk_tunable_get(&random_doubt_margin) * sqrt(range);
    binade->tiles = (int64_t)(expected + 2 * binade->margin) / GK_RANDOM_BINADE_TILE + 1;
    uint32_t *draws;
    GK_TRY(GK_SCRATCH(context, context->backend, binade->tiles * GK_RANDOM_BINADE_TILE, draws));
    binade->draws = draws;
    gk_array array;
    gk_random_sampler sampler;
    vector_at(context, draws, binade->tiles * GK_RANDOM_BINADE_TILE, &array);
    gk_random_integer_sampler(0, UINT32_MAX, UINT32, &sampler);
    return gk_random_fill(context, &sampler, &stream, &array);
}

static gk_status decide_doubtful(gk_context *context, gk_random_binade *binade) {
    const gk_backend *backend = context->backend;
    int64_t totals;
    GK_TRY(GK_SCRATCH(context, backend, binade->tiles + 1, binade->counts));
    GK_TRY(backend->random->scan_draws(context, binade, GK_RANDOM_COUNT_DRAWS));
    GK_TRY(backend->counting->exclusive_scan(context, binade->counts, binade->tiles));
    GK_TRY(backend->download(context, &totals, binade->counts + binade->tiles, sizeof totals));

    int64_t count = (uint32_t)totals;
    int32_t *doubtful, accepted = 0;
    size_t bytes = (size_t)(count + 1) * sizeof *doubtful;
    GK_TRY(GK_SCRATCH(context, backend, count + 1, binade->doubtful));
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, count + 1, doubtful));
    GK_TRY(backend->random->scan_draws(context, binade, GK_RANDOM_LIST_DOUBTFUL));
    GK_TRY(backend->download(context, doubtful, binade->doubtful, bytes - sizeof *doubtful));
    for (int64_t i = 0; i < count; i++) {
        int32_t slack = doubtful[i];
        doubtful[i] = accepted;
        accepted += accepted <= slack;
    }
    doubtful[count] = accepted;
    return backend->upload(context, binade->doubtful, doubtful, bytes);
}

static gk_status draw_binade(gk_context *context, gk_pcg64_stream *stream,
                             gk_random_binade *binade) {
    const gk_backend *backend = context->backend;
    gk_random_binade_outcome outcome;
    GK_TRY(make_draws(context, *stream, binade));
    GK_TRY(decide_doubtful(context, binade));
    GK_TRY(GK_SCRATCH(context, backend, 1, binade->outcome));
    GK_TRY(backend->clear(context, binade->outcome, sizeof outcome));
    GK_TRY(backend->random->scan_draws(context, binade, GK_RANDOM_WRITE_TARGETS));
    GK_TRY(backend->download(context, &outcome, binade->outcome, sizeof outcome));
    if (outcome.is_wrong || outcome.draws_used == 0) {
        gk_counter_add(&random_binades_redrawn, 1);
        return upload_targets(context, stream, binade->first_step, binade->last_step,
                              binade->targets);
    }
    bool had_half = stream->has_uint32;
    stream->has_uint32 = false;
    gk_pcg64_skip(stream, 32, outcome.draws_used - had_half);
    return GK_OK;
}

static gk_status draw_all_targets(gk_context *context, gk_pcg64_stream *stream, int64_t count,
                                  uint32_t *targets) {
    const struct gk_scratch_block *mark = context->scratch;
    int64_t step = count - 1;
    while (step >= gk_tunable_get(&random_serial_steps)) {
        gk_random_binade binade = {.first_step = step,
                                   .last_step = (int64_t)1 << gk_bit_length((uint64_t)step / 2),
                                   .targets = targets};
        GK_TRY(draw_binade(context, stream, &binade));
        gk_rewind_scratch(context, mark);
        GK_TRY(gk_poll(context));
        step = binade.last_step - 1;
    }
    GK_TRY(upload_targets(context, stream, step, 1, targets));
    return context->backend->clear(context, targets, sizeof *targets);
}

static gk_status permute_in_parallel(gk_context *context, gk_pcg64_stream *stream, int64_t count,
                                     int64_t *permutation) {
    const gk_backend *backend = context->backend;
    uint32_t *targets, *sorted;
    int64_t *steps;
    GK_TRY(GK_SCRATCH(context, backend, count, targets));
    GK_TRY(draw_all_targets(context, stream, count, targets));

    gk_array keys;
    gk_counting_input input;
    vector_at(context, targets, count, &keys);
    GK_TRY(GK_SCRATCH(context, backend, count, sorted));
    GK_TRY(GK_SCRATCH(context, backend, count, steps));
    GK_TRY(gk_counting_open_input(context, &keys, count, false, &input));
    input.keys.max_bin = (uint64_t)count - 1;
    GK_TRY(gk_counting_radix_sort(&input, sorted, steps));

    gk_random_swaps swaps = {count, sorted, steps, targets, permutation};
    GK_TRY(backend->clear(context, swaps.sources, (size_t)count * sizeof *swaps.sources));
    return backend->random->resolve_swaps(context, &swaps);
}

gk_status gk_random_permute(gk_context *context, gk_pcg64_stream *stream, int64_t count,
                            int64_t *permutation) {
    if (context->backend == &gk_cpu_backend)
        return permute_serially(context, stream, count, permutation);
    if (count > gk_tunable_get(&random_serial_steps) && count < GK_RANDOM_MAX_PARALLEL_ITEMS)
        return permute_in_parallel(context, stream, count, permutation);
    int64_t *on_host;
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, count, on_host));
    GK_TRY(permute_serially(context, stream, count, on_host));
    return context->backend->upload(context, permutation, on_host, (size_t)count * sizeof *on_host);
}

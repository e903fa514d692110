/* Sets up a single pass (pass.h), launches it, and checks its speculations. */
#include "core/random/single_pass.h"

#include "core/random/ops.h"
#include "core/random/serial.h"
#include "core/random/ziggurat.h"
#include "core/tunable.h"

/* For a sampler that rejects. Beyond this many draws, a round is faster than a few passes. */
GK_TUNABLE(random_single_pass_draws, 64 << 20)
GK_TUNABLE(random_max_speculations, (GK_MAPPED_BYTES - 1024) / sizeof(gk_random_speculation))
/* Only tests lower these two: no stream is known that exceeds them. */
GK_TUNABLE(random_max_slow_draws, GK_RANDOM_MAX_SLOW_DRAWS)
GK_TUNABLE(random_max_attempt_draws, GK_RANDOM_MAX_ATTEMPT_DRAWS)
GK_COUNTER(random_single_passes)
GK_COUNTER(random_passes_abandoned)
GK_COUNTER(random_values_patched)

/* The exponential speculates most: on under half of its tails, which are 1 in 2,200 draws. */
enum { DRAWS_PER_SPECULATION = 4096, SPARE_SPECULATIONS = 128 };

bool gk_random_suits_single_pass(const gk_context *context, const gk_random_sampler *sampler,
                                 int64_t count) {
    return context->backend->random->compact_draws &&
           (!gk_random_can_reject(sampler) ||
            gk_random_estimate_draws(sampler, count) <= gk_tunable_get(&random_single_pass_draws));
}

/* ---- Checking speculations ---- */

/* Gives the host's value, or false if the host's outcome is not the kernel's. */
GK_INLINE bool resolve(gk_random_variant variant, const gk_random_pass *pass,
                       const gk_random_speculation *speculation, uint64_t *value) {
    if (!speculation->is_near_tie) {
        double uniform = speculation->tail_uniform;
        double exponential = gk_ziggurat_exponential(variant, GK_ZIGGURAT_EXACT, fabs(uniform));
        *value = gk_ziggurat_tail_value(variant, &pass->sampler, exponential, uniform);
        return true;
    }
    gk_pcg64_stream stream = {.state = pass->state, .increment = pass->increment};
    gk_pcg64_skip(&stream, GK_RANDOM_DRAW_BITS(variant), speculation->near_tie.position);
    gk_random_attempt attempt =
        gk_ziggurat_attempt(variant, GK_ZIGGURAT_EXACT, &pass->sampler,
                            &gk_ziggurat_tables[gk_ziggurat_table_index(variant)], &stream);
    *value = attempt.value;
    return gk_random_outcome(attempt) == speculation->near_tie.outcome;
}

/* Overwrites the front of the list with the values to patch, and returns how many there are. */
GK_INLINE int find_patches(gk_random_variant variant, const gk_random_pass *pass) {
    int count = pass->report->speculation_count, patches = 0;
    for (int i = 0; i < count; i++) {
        const gk_random_speculation *speculation = &pass->speculations[i];
        uint64_t value;
        if (!resolve(variant, pass, speculation, &value))
            pass->report->is_abandoned = true;
        if (value != speculation->value && speculation->index >= 0)
            pass->speculations[patches++] =
                (gk_random_speculation){.value = value, .index = speculation->index};
    }
    return patches;
}

static gk_status check_speculations(gk_context *context, const gk_random_pass *pass) {
    int patches = 0;
#define FIND(variant)                                                                              \
    case variant: patches = find_patches(variant, pass); break;
    switch (pass->sampler.variant) {
        GK_RANDOM_ZIGGURAT_VARIANTS(FIND)
    default: break;
    }
    if (patches == 0 || pass->report->is_abandoned)
        return GK_OK;
    gk_counter_add(&random_values_patched, patches);
    return context->backend->random->patch_speculations(context, pass, patches);
}

/* ---- Running a pass ---- */

/* Done once in a call, whose first pass is about as long as any. */
static gk_status prepare_compaction(gk_context *context, gk_random_pass *pass) {
    GK_TRY(gk_mapped_scratch(context, sizeof *pass->report, (void **)&pass->report));
    if (!GK_RANDOM_IS_ZIGGURAT(pass->sampler.variant))
        return GK_OK;
    pass->max_slow_draws =
        (int)gk_min(gk_tunable_get(&random_max_slow_draws), GK_RANDOM_MAX_SLOW_DRAWS);
    pass->max_attempt_draws =
        (int)gk_min(gk_tunable_get(&random_max_attempt_draws), GK_RANDOM_MAX_ATTEMPT_DRAWS);
    pass->speculation_capacity =
        (int)gk_min(pass->draws / DRAWS_PER_SPECULATION + SPARE_SPECULATIONS,
                    gk_tunable_get(&random_max_speculations));
    return gk_mapped_scratch(context, pass->speculation_capacity * sizeof *pass->speculations,
                             (void **)&pass->speculations);
}

static gk_status compact(gk_context *context, gk_random_pass *pass, gk_random_report *report) {
    pass->draws = gk_min(pass->draws, GK_RANDOM_MAX_COMPACTED_DRAWS);
    if (!pass->report)
        GK_TRY(prepare_compaction(context, pass));
    *pass->report = (gk_random_report){0};
    GK_TRY(context->backend->random->compact_draws(context, pass));
    if (!pass->report->is_abandoned)
        GK_TRY(check_speculations(context, pass));
    *report = *pass->report;
    return GK_OK;
}

gk_status gk_random_single_pass(gk_context *context, gk_random_pass *pass, gk_pcg64_stream *stream,
                                int64_t max_draws, int64_t count, void *values, int64_t *written) {
    const gk_random_sampler *sampler = &pass->sampler;
    int draw_bits = GK_RANDOM_DRAW_BITS(sampler->variant);
    int value_bytes = GK_RANDOM_VALUE_BYTES(sampler->variant);

    /* 1. Sample the head, up to a word boundary. If it fills up first, nothing follows it. */
    gk_pcg64_stream next = *stream;
    int64_t head_count = gk_random_fill_serial(
        sampler, &next, 0, gk_min(count, GK_RANDOM_HEAD_BYTES / value_bytes), pass->head);
    pass->head_bytes = (int)head_count * value_bytes;
    pass->values = (char *)values + pass->head_bytes;
    pass->state = next.state;
    pass->increment = next.increment;
    pass->wanted_values =
        gk_pcg64_is_word_aligned(&next, draw_bits) ? gk_min(count - head_count, max_draws) : 0;
    pass->draws = gk_min(gk_random_estimate_draws(sampler, pass->wanted_values), max_draws);

    /* 2. Run the kernel. */
    gk_counter_add(&random_single_passes, 1);
    gk_random_report report = {.values = (int32_t)pass->draws, .draws = (int32_t)pass->draws};
    GK_TRY(gk_random_can_reject(sampler)
               ? compact(context, pass, &report)
               : context->backend->random->transform_draws(context, pass));
    if (report.is_abandoned) {
        gk_counter_add(&random_passes_abandoned, 1);
        *written = 0;
        return GK_OK;
    }

    /* 3. Jump past the draws that it consumed. */
    gk_pcg64_skip(&next, draw_bits, report.draws);
    *stream = next;
    *written = head_count + report.values;
    return GK_OK;
}

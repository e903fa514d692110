/* Resolves a round's batch of host fallbacks on the thread pool. For each request it jumps ahead to
 * the attempt's first draw, and repeats the attempt with the host's maths library. */
#include "core/random/fallback_batch.h"

#include "core/random/fallback.h"
#include "core/tunable.h"

/* Fallbacks for each task: about as long to resolve as a thread takes to wake. */
GK_TUNABLE(random_task_fallbacks, 512)

/* Jump-ahead in base 64 takes a multiplication for each digit of a position, where
 * gk_pcg64_advance takes one for each set bit. */
enum { DIGIT_BITS = 6, DIGITS = 5, BASE = 1 << DIGIT_BITS };
_Static_assert(GK_RANDOM_ROUND_DRAWS_LOG2 <= DIGITS * DIGIT_BITS, "a position has too many digits");

typedef struct {
    const gk_random_round *round;
    gk_random_fallback *fallbacks;
    int64_t count, per_task;
    uint32_t invalid_tiles;                  /* As in gk_random_pass_result. */
    gk_pcg64_jump digit_jumps[DIGITS][BASE]; /* Entry [i][k] jumps k * BASE**i steps. */
} fallback_batch;

/* The stream at draw number `position` of the round. */
GK_INLINE gk_pcg64_stream seek(gk_random_variant variant, const fallback_batch *batch,
                               uint32_t position) {
    uint32_t steps = position / GK_RANDOM_DRAWS_PER_WORD(variant);
    gk_u128 state = batch->round->state;
    for (int digit = 0; digit < DIGITS; digit++, steps /= BASE)
        state = gk_pcg64_apply(batch->digit_jumps[digit][steps % BASE], state);
    return gk_pcg64_stream_at(state, batch->round->pow2_jumps[0].increment,
                              GK_RANDOM_DRAW_BITS(variant),
                              (int)(position % GK_RANDOM_DRAWS_PER_WORD(variant)));
}

GK_INLINE void resolve_range(gk_random_variant variant, fallback_batch *batch, int64_t start,
                             int64_t end) {
    const gk_random_round *round = batch->round;
    const gk_ziggurat_table *table = &gk_ziggurat_tables[gk_ziggurat_table_index(variant)];
    for (int64_t i = start; i < end; i++) {
        gk_random_fallback *fallback = &batch->fallbacks[i];
        uint32_t tile = fallback->request.position / GK_RANDOM_TILE_DRAWS;
        if (tile >= round->tiles) /* Counted, but beyond the wanted values. */
            continue;
        gk_pcg64_stream stream = seek(variant, batch, fallback->request.position);
        gk_random_attempt attempt =
            gk_ziggurat_attempt(variant, GK_ZIGGURAT_EXACT, &round->sampler, table, &stream);
        if (gk_random_outcome(attempt) != fallback->request.speculated_outcome)
            gk_atomic_max(&batch->invalid_tiles, (uint32_t)(round->tiles - tile));
        fallback->value = attempt.value;
    }
}

static void resolve_task(void *job, int64_t task, int worker) {
    (void)worker;
    fallback_batch *batch = job;
    int64_t start = task * batch->per_task, end = gk_min(start + batch->per_task, batch->count);
#define RESOLVE(variant)                                                                           \
    case variant: resolve_range(variant, batch, start, end); break;
    switch (batch->round->sampler.variant) {
        GK_RANDOM_ZIGGURAT_VARIANTS(RESOLVE)
    default: __builtin_unreachable();
    }
}

gk_status gk_random_resolve_fallbacks(gk_context *context, const gk_random_round *round,
                                      gk_random_fallback *fallbacks, int64_t count,
                                      int64_t *valid_tiles) {
    fallback_batch batch = {.round = round,
                            .fallbacks = fallbacks,
                            .count = count,
                            .per_task = gk_tunable_get(&random_task_fallbacks)};
    for (ptrdiff_t digit = 0; digit < DIGITS; digit++)
        gk_pcg64_tabulate(round->pow2_jumps[digit * DIGIT_BITS], BASE, batch.digit_jumps[digit]);
    int64_t tasks = gk_ceil_div(count, batch.per_task);
    GK_TRY(gk_parallel_for(context, tasks, gk_workers_for(tasks), resolve_task, &batch));
    if (batch.invalid_tiles > 0)
        *valid_tiles = round->tiles - batch.invalid_tiles;
    return GK_OK;
}

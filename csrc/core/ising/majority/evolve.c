/* A given number of steps of the majority rule, with a skip to the end once every lattice is in
 * a cycle of period 1 or 2. */
#include "core/array.h"
#include "core/ising/majority/batch.h"
#include "core/ising/majority/majority.h"

/* A random start takes longer than this to settle, so fewer steps need no check for a cycle. */
enum { FIRST_CYCLE_CHECK = 64 };

/* Takes one step, and tells whether all lattices are then as they were two steps before. */
static gk_status step_and_check_cycle(gk_context *context, gk_majority_rule *rule,
                                      gk_majority_batch *batch,
                                      gk_majority_last_change *last_change, bool *repeats) {
    gk_majority_last_change on_host;
    GK_TRY(context->backend->clear(context, last_change, sizeof on_host));
    GK_TRY(gk_majority_advance(context, rule, batch, 1, last_change, 0));
    GK_TRY(context->backend->download(context, &on_host, last_change, sizeof on_host));
    *repeats = on_host.lag2 == 0;
    return GK_OK;
}

bool gk_majority_never_waits(int64_t steps) { return steps <= FIRST_CYCLE_CHECK; }

gk_status gk_majority_evolve(gk_context *context, gk_majority_rule *rule, const gk_array *spins,
                             int64_t steps, const gk_array *result) {
    if (gk_array_size(spins) == 0)
        return GK_OK;
    gk_majority_batch batch;
    GK_TRY(gk_majority_pack_batch(context, spins, result, gk_majority_never_waits(steps), &batch));
    gk_majority_last_change *last_change = NULL;
    if (steps > FIRST_CYCLE_CHECK)
        GK_TRY(GK_SCRATCH(context, context->backend, 1, last_change));

    while (batch.steps < steps) {
        int64_t round_steps = gk_min(gk_majority_round_steps(context, &batch),
                                     gk_max(batch.steps, FIRST_CYCLE_CHECK));
        int64_t remaining = steps - batch.steps;
        if (round_steps >= remaining) {
            GK_TRY(gk_majority_advance(context, rule, &batch, remaining, NULL, 0));
        } else if (batch.steps + round_steps < FIRST_CYCLE_CHECK) {
            GK_TRY(gk_majority_advance(context, rule, &batch, round_steps, NULL, 0));
            GK_TRY(gk_pace(context));
        } else {
            bool repeats;
            GK_TRY(gk_majority_advance(context, rule, &batch, round_steps - 1, NULL, 0));
            GK_TRY(step_and_check_cycle(context, rule, &batch, last_change, &repeats));
            if (repeats)
                steps = batch.steps + (steps - batch.steps) % 2;
        }
        GK_TRY(gk_poll(context));
    }
    return gk_majority_unpack_batch(context, &batch);
}

/* Steps until every lattice is fixed or alternates between two states.
 *
 * A lattice that has entered such a cycle never leaves it, so the last step at which it changed
 * tells when it entered, however long ago. The host therefore checks only after each round, and
 * at the end takes each lattice from whichever of two successive states is in phase with its
 * entry.
 */
#include "core/array.h"
#include "core/ising/majority/batch.h"
#include "core/ising/majority/majority.h"
#include "core/ising/majority/ops.h"

/* Rounds grow with the steps done, so that at most a fifth of all steps are wasted. */
enum { MIN_ROUND_STEPS = 8, ROUND_FRACTION = 4 };

typedef struct {
    gk_majority_rule *rule;
    gk_majority_batch batch;
    uint32_t *spare;
    gk_majority_last_change *last_change, *last_change_on_host;
    int64_t max_steps;
    int64_t *steps, *periods;
    bool all_settled;
} settle_job;

static gk_status advance_and_check(gk_context *context, settle_job *job, gk_majority_batch *batch,
                                   int64_t count) {
    int64_t lattice_count = batch->layout.lattices;
    GK_TRY(gk_majority_advance(context, job->rule, batch, count, job->last_change, 1));
    GK_TRY(context->backend->download(context, job->last_change_on_host, job->last_change,
                                      (size_t)lattice_count * sizeof *job->last_change));
    job->all_settled = true;
    for (int64_t i = 0; i < lattice_count; i++) {
        /* Only an alternating lattice changes in a step that brings back an earlier state. */
        gk_majority_last_change last = job->last_change_on_host[i];
        int64_t period = last.lag1 > last.lag2 ? 2 : 1;
        int64_t entry = period == 1 ? last.lag1 : last.lag2 - 1;
        bool settled = entry <= job->max_steps && entry + period <= batch->steps;
        job->steps[i] = settled ? entry : job->max_steps;
        job->periods[i] = settled ? period : 0;
        job->all_settled &= settled;
    }
    return gk_poll(context);
}

/* The state after max_steps may itself recur, which takes two more steps to see. They leave
 * `current` as it is, and the state after it in `previous`. */
static gk_status check_final_state(gk_context *context, settle_job *job) {
    gk_majority_batch ahead = job->batch;
    GK_TRY(context->backend->copy(context, job->spare, ahead.current, ahead.bytes));
    ahead.current = job->spare;
    return advance_and_check(context, job, &ahead, 2);
}

static gk_status select_states_in_phase(gk_context *context, settle_job *job) {
    gk_majority_batch *batch = &job->batch;
    /* The records of last changes are no longer needed, so their memory is reused. */
    uint8_t *use_alternative = (uint8_t *)job->last_change_on_host;
    for (int64_t i = 0; i < batch->layout.lattices; i++)
        use_alternative[i] = job->periods[i] == 2 && (batch->steps - job->steps[i]) % 2;
    GK_TRY(context->backend->upload(context, job->last_change, use_alternative,
                                    (size_t)batch->layout.lattices));
    gk_ising_pitched_copy copy = {.layout = batch->layout,
                                  .target = job->spare,
                                  .target_pitch = batch->layout.pitch,
                                  .source = batch->current,
                                  .alternative = batch->previous,
                                  .source_pitch = batch->layout.pitch,
                                  .use_alternative = (uint8_t *)job->last_change};
    batch->current = job->spare;
    return context->backend->majority->packing->copy_pitched(context, &copy);
}

/* A lattice with no sites is fixed from the start. */
static gk_status settle_empty(const gk_array *spins, int64_t *steps, int64_t *periods) {
    gk_array batch_axes = *spins;
    batch_axes.ndim -= 2;
    for (int64_t i = gk_array_size(&batch_axes) - 1; i >= 0; i--) {
        steps[i] = 0;
        periods[i] = 1;
    }
    return GK_OK;
}

gk_status gk_majority_settle(gk_context *context, gk_majority_rule *rule, const gk_array *spins,
                             int64_t max_steps, const gk_array *result, int64_t *steps,
                             int64_t *periods) {
    if (gk_array_size(spins) == 0)
        return settle_empty(spins, steps, periods);
    const gk_backend *backend = context->backend;
    settle_job job = {.rule = rule, .max_steps = max_steps, .steps = steps, .periods = periods};
    gk_majority_batch *batch = &job.batch;
    GK_TRY(gk_majority_pack_batch(context, spins, result, false, batch));
    size_t record_bytes = (size_t)batch->layout.lattices * sizeof *job.last_change;
    GK_TRY(gk_scratch(context, backend, batch->bytes, (void **)&job.spare));
    GK_TRY(gk_scratch(context, backend, record_bytes, (void **)&job.last_change));
    GK_TRY(gk_scratch(context, &gk_cpu_backend, record_bytes, (void **)&job.last_change_on_host));
    GK_TRY(backend->clear(context, job.last_change, record_bytes));
    GK_TRY(backend->copy(context, batch->previous, batch->current, batch->bytes));

    while (!job.all_settled && batch->steps < max_steps) {
        int64_t round_steps = gk_min(gk_majority_round_steps(context, batch),
                                     gk_max(batch->steps / ROUND_FRACTION, MIN_ROUND_STEPS));
        GK_TRY(
            advance_and_check(context, &job, batch, gk_min(round_steps, max_steps - batch->steps)));
    }
    if (!job.all_settled)
        GK_TRY(check_final_state(context, &job));
    GK_TRY(select_states_in_phase(context, &job));
    return gk_majority_unpack_batch(context, batch);
}

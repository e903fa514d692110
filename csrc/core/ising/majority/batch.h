/* A batch of lattices as packed rows on the call's back end, in two buffers that steps swap. */
#ifndef GK_CORE_ISING_MAJORITY_BATCH_H
#define GK_CORE_ISING_MAJORITY_BATCH_H

#include "backend.h"
#include "core/ising/majority/rule.h"
#include "core/ising/packing_ops.h"

typedef struct gk_majority_batch {
    gk_ising_layout layout;
    size_t bytes; /* Of each buffer. */
    uint32_t *current, *previous;
    int64_t steps; /* Done so far. */
    const gk_array *result;
    void *staged_result;
    gk_ising_spin_check check; /* It has a `report` only if the spins are checked late. */
} gk_majority_batch;

/* Packs `spins`, which is not empty, and checks its values. For a `short_run` on a GPU, with its
 * result there, that takes no wait: a bad spin stops the unpacking, and is raised after it. */
gk_status gk_majority_pack_batch(gk_context *context, const gk_array *spins, const gk_array *result,
                                 bool short_run, gk_majority_batch *batch);

/* The most steps of a round: the work between two checks for Ctrl-C. */
int64_t gk_majority_round_steps(const gk_context *context, const gk_majority_batch *batch);

/* Does `count` steps. `last_change` may be null; see gk_majority_step. */
gk_status gk_majority_advance(gk_context *context, gk_majority_rule *rule, gk_majority_batch *batch,
                              int64_t count, gk_majority_last_change *last_change,
                              int64_t last_change_stride);

/* Writes the current state to the result. */
gk_status gk_majority_unpack_batch(gk_context *context, gk_majority_batch *batch);

#endif

/* A batch of packed lattices on the call's back end, from loading to storing. */
#ifndef GK_CORE_ISING_LATTICES_H
#define GK_CORE_ISING_LATTICES_H

#include "backend.h"
#include "core/ising/rule.h"

typedef struct gk_ising_lattices {
    gk_ising_layout layout;
    size_t bytes; /* Of each buffer. */
    uint32_t *current, *previous;
    int64_t steps;
    const gk_array *result;
    void *staged_result;
} gk_ising_lattices;

/* Checks and packs `spins`, which is not empty. Nothing reads it afterwards. */
gk_status gk_ising_load(gk_context *context, const gk_array *spins, const gk_array *result,
                        gk_ising_lattices *lattices);

/* How many steps to take between two looks at the lattices. */
int64_t gk_ising_round_steps(const gk_context *context, const gk_ising_lattices *lattices);

/* `changes` may be null; see gk_ising_step. */
gk_status gk_ising_advance(gk_context *context, gk_ising_rule *rule, gk_ising_lattices *lattices,
                           int64_t count, gk_ising_changes *changes, int64_t changes_stride);

/* Writes the current state to the result. */
gk_status gk_ising_store(gk_context *context, gk_ising_lattices *lattices);

#endif

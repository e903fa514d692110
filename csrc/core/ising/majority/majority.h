/* The entry points of the majority rule. `spins` has at least two axes and a signed or float
 * dtype of up to 8 bytes; `result` has its shape and dtype, and is written only if every spin is
 * valid. */
#ifndef GK_CORE_ISING_MAJORITY_MAJORITY_H
#define GK_CORE_ISING_MAJORITY_MAJORITY_H

#include "backend.h"
#include "core/ising/majority/rule.h"

gk_status gk_majority_evolve(gk_context *context, gk_majority_rule *rule, const gk_array *spins,
                             int64_t steps, const gk_array *result);

/* Whether gk_majority_evolve needs no value from a GPU for so many steps. */
bool gk_majority_never_waits(int64_t steps);

/* `steps` and `periods` are on the host, with an entry for each lattice. */
gk_status gk_majority_settle(gk_context *context, gk_majority_rule *rule, const gk_array *spins,
                             int64_t max_steps, const gk_array *result, int64_t *steps,
                             int64_t *periods);

#endif

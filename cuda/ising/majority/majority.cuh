/* The CUDA back end's two kernels for a step of the majority rule. */
#pragma once

#include "common.cuh"
#include "core/ising/majority/ops.h"
#include "driver.cuh"
#include "ising/majority/strips.cuh"

namespace gk::majority {

/* lookup_tables.cu: one step with the general kernel. */
gk_status step_with_tables(gk_context *context, const gk_majority_vote &vote, const Strips &strips);

/* generated.cu: the rule's own kernel, compiled on first use. It is empty without a compiler.
 * A graph that is being captured keeps it loaded. */
gk_status generated_kernel(gk_context *context, gk_majority_rule *rule, bool wide,
                           Program *program);

} // namespace gk::majority

/* The parts of the CUDA back end's Ising operations. */
#pragma once

#include "common.cuh"
#include "core/ising/rule.h"
#include "driver.cuh"
#include "ising/strips.cuh"

namespace gk {

gk_status pack_spins(gk_context *context, gk_spin_code code, const void *spins, int64_t count,
                     uint32_t *bits, int64_t *first_bad);
gk_status unpack_spins(gk_context *context, gk_spin_code code, const uint32_t *bits, int64_t count,
                       void *spins);
gk_status change_pitch(gk_context *context, const gk_ising_repitch *repitch);

gk_status step_by_tables(gk_context *context, const gk_ising_vote &vote, const Strips &strips);

/* The rule's own kernel, compiled on first use. It is empty where there is no compiler. */
gk_status generated_kernel(gk_context *context, gk_ising_rule *rule, bool wide, Program *program);

} // namespace gk

/* The search for small whole weights that take the same decisions as the given ones. */
#ifndef GK_CORE_ISING_SIMPLIFY_H
#define GK_CORE_ISING_SIMPLIFY_H

#include "backend.h"
#include "core/ising/layout.h"

/* Finds `simple` such that sum(simple[k] * spin[k]) has the sign of sum(weights[k] * spin[k]),
 * which is never zero, for all 2**25 stencils, and whose circuit is short. */
gk_status gk_simplify_vote(gk_context *context, const int64_t weights[GK_ISING_SITES],
                           int64_t simple[GK_ISING_SITES]);

#endif

/* The host's side of a single pass, which pass.h describes. */
#ifndef GK_CORE_RANDOM_SINGLE_PASS_H
#define GK_CORE_RANDOM_SINGLE_PASS_H

#include "core/random/pass.h"

bool gk_random_suits_single_pass(const gk_context *context, const gk_random_sampler *sampler,
                                 int64_t count);

/* Writes up to `count` values from about `max_draws` at most, and advances `stream` past them.
 * `written` is 0 if the pass was abandoned. A call's passes share one `pass`, which starts as zeros
 * but for its sampler, since mapped memory cannot be given back. */
gk_status gk_random_single_pass(gk_context *context, gk_random_pass *pass, gk_pcg64_stream *stream,
                                int64_t max_draws, int64_t count, void *values, int64_t *written);

#endif

/* What the core does with a context, beyond what backend.h offers the back ends too. */
#ifndef GK_CORE_CONTEXT_H
#define GK_CORE_CONTEXT_H

#include "backend.h"

void gk_schedule_poll(gk_context *context);

/* Comes just before the result is written, so that Ctrl-C cannot leave `out=` half changed. */
void gk_commit(gk_context *context);

/* malloc, with the failure recorded. */
gk_status gk_malloc(gk_context *context, size_t bytes, void **memory);

/* That is done in the stream's order, so the work need not be complete. */
void gk_release_gpu_scratch(gk_context *context);

#endif

/* The life of a call: gk_open, the job, gk_close. */
#ifndef GK_CORE_CONTEXT_H
#define GK_CORE_CONTEXT_H

#include "backend.h"

/* `context` is zeroed but for its back end, caller and GPU. Close it even if this fails. */
gk_status gk_open(gk_context *context);

/* Completes the queued work, frees the scratch, and returns the call's final status. */
gk_status gk_close(gk_context *context, gk_status status);

/* Comes just before the result is written, so that Ctrl-C cannot leave `out=` half changed. */
void gk_commit(gk_context *context);

/* malloc, with the failure recorded. */
gk_status gk_malloc(gk_context *context, size_t bytes, void **memory);

#endif

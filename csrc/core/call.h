/* The life of a call: gk_open, the job, gk_close.
 *
 * A call on a GPU ends in one of three ways. By default it waits for its work. In an asynchronous
 * block it leaves the work queued, and its checks in a mailbox. On a stream that is being captured
 * it leaves the work in the graph, which then owns a share of the buffers that it uses.
 */
#ifndef GK_CORE_CALL_H
#define GK_CORE_CALL_H

#include "backend.h"

/* Before a call opens: it must complete, and so cannot be captured, as in "an array is on the
 * host". */
void gk_require_completion(gk_context *context, const char *reason);
/* Before a call opens: an array's library has this as its current stream. */
void gk_depend_on_stream(gk_context *context, void *stream);

/* Records the BackendError of a call that has not touched the capture. */
gk_status gk_refuse_capture(gk_context *context, const char *reason);

/* Starts CUDA and selects the GPU, with no ordering. gk_gpu.leave undoes it, if it succeeded. */
gk_status gk_select_gpu(gk_context *context);

/* Close the context even if this fails. */
gk_status gk_open(gk_context *context);

/* Frees the scratch, and returns the call's final status. */
gk_status gk_close(gk_context *context, gk_status status);

#endif

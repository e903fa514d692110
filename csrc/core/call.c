#include "core/call.h"

#include "core/buffer.h"
#include "core/context.h"
#include "core/graph.h"
#include "core/mailbox.h"

void gk_require_completion(gk_context *context, const char *reason) {
    context->must_complete = true;
    if (!context->uncapturable)
        context->uncapturable = reason;
}

void gk_depend_on_stream(gk_context *context, void *stream) {
    void **streams = context->after.library_streams;
    if (!streams[0])
        streams[0] = stream;
    if (stream == streams[0])
        return;
    /* The other library would free or change its array with no regard to our work. */
    gk_require_completion(context, "its arrays' libraries have different current streams");
    if (!streams[1])
        streams[1] = stream;
    context->after.unknown_streams |= stream != streams[1];
}

gk_status gk_select_gpu(gk_context *context) {
    int count;
    GK_TRY(gk_gpu.count(context, &count));
    if (context->gpu >= count)
        return gk_fail(context, GK_BACKEND_ERROR,
                       "there is no cuda:%d: choose one from cuda:0 to cuda:%d, or check "
                       "CUDA_VISIBLE_DEVICES",
                       context->gpu, count - 1);
    return gk_gpu.enter(context);
}

gk_status gk_refuse_capture(gk_context *context, const char *reason) {
    return gk_fail(context, GK_BACKEND_ERROR,
                   "this call cannot be captured in a CUDA graph, since %s: make it before or "
                   "after the capture",
                   reason);
}

static gk_status detect_capture(gk_context *context) {
    void *const *streams = context->after.library_streams;
    for (int i = 0; i < 2 && streams[i] && !context->capturing; i++)
        GK_TRY(gk_gpu.is_capturing(context, streams[i], &context->capturing));
    if (!context->capturing || (context->never_waits && !context->uncapturable))
        return GK_OK;
    return gk_refuse_capture(
        context, context->uncapturable ? context->uncapturable
                                       : "it waits for the GPU, for a value or to set itself up");
}

static gk_status follow_streams(gk_context *context) {
    const gk_dependencies *after = &context->after;
    if (after->unknown_streams && !context->capturing) /* Whoever replays a graph orders it. */
        return gk_gpu.wait_for_all(context);
    if (after->library_streams[1])
        GK_TRY(gk_gpu.follow(context, after->library_streams[1]));
    return after->own_stream && after->library_streams[0] ? gk_gpu.follow(context, NULL) : GK_OK;
}

static gk_status prepare_stream(gk_context *context) {
    GK_TRY(detect_capture(context));
    context->deferred = context->capturing;
    if (!context->capturing && !context->must_complete && !context->after.unknown_streams)
        GK_TRY(gk_defer_if_asynchronous(context));
    if (!context->deferred)
        gk_release_orphans();
    GK_TRY(follow_streams(context));
    return gk_follow_buffers(context);
}

gk_status gk_open(gk_context *context) {
    gk_schedule_poll(context);
    gk_hold_buffers(context);
    if (context->gpu == GK_NO_GPU)
        return GK_OK;
    GK_TRY(gk_select_gpu(context));
    gk_status status = prepare_stream(context);
    if (status != GK_OK) /* Nothing is queued, and a wait could spoil a capture. */
        gk_gpu.leave(context);
    return status;
}

static gk_status end_work(gk_context *context) {
    gk_release_gpu_scratch(context);
    if (context->capturing)
        return gk_share_buffers_with_graph(context);
    return context->deferred ? gk_mark_buffers_pending(context) : gk_gpu.finish(context);
}

gk_status gk_close(gk_context *context, gk_status status) {
    if (context->stream) {
        gk_status ended = end_work(context);
        if (status == GK_OK)
            status = ended;
    }
    status = gk_close_records(context, status);
    gk_rewind_scratch(context, NULL);
    gk_drop_buffers(context);
    if (context->stream)
        gk_gpu.leave(context);
    context->deferred = context->capturing = false;
    return status;
}

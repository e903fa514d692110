#include "core/buffer.h"

#include <pthread.h>
#include <stdlib.h>

#include "core/context.h"

/* Guards `pending` in every buffer. */
static pthread_mutex_t pending_mutex = PTHREAD_MUTEX_INITIALIZER;

gk_status gk_buffer_create(gk_context *context, size_t bytes, gk_buffer **buffer) {
    gk_buffer *created;
    GK_TRY(gk_malloc(context, sizeof *created, (void **)&created));
    *created = (gk_buffer){.bytes = bytes, .gpu = context->gpu, .owners = 1};
    gk_status status = gk_gpu.allocate_lasting(context, bytes, &created->data);
    if (status == GK_OK)
        *buffer = created;
    else
        free(created);
    return status;
}

void gk_buffer_retain(gk_buffer *buffer) { buffer->owners++; }

void gk_buffer_release(gk_buffer *buffer) {
    if (--buffer->owners > 0)
        return;
    gk_gpu.retire(buffer->gpu, buffer->data, buffer->bytes, gk_pending_event(buffer->pending),
                  buffer->shared);
    free(buffer);
}

static gk_status follow_pending(gk_context *context, gk_pending pending) {
    void *event = gk_pending_event(pending);
    bool same_stream = pending.mailbox == context->mailbox;
    return event && !same_stream ? gk_gpu.follow_event(context, event) : GK_OK;
}

static gk_status follow_buffers_from(gk_context *context, int first) {
    gk_status status = GK_OK;
    for (int i = first; i < context->after.buffer_count && status == GK_OK; i++) {
        pthread_mutex_lock(&pending_mutex);
        gk_pending pending = context->after.buffers[i].buffer->pending;
        pthread_mutex_unlock(&pending_mutex);
        status = follow_pending(context, pending);
    }
    return status;
}

gk_status gk_follow_buffers(gk_context *context) { return follow_buffers_from(context, 0); }

gk_status gk_use_buffer(gk_context *context, gk_buffer *buffer, bool writes) {
    gk_dependencies *after = &context->after;
    after->unknown_streams |=
        buffer->shared || buffer->writing_graphs > 0 || (writes && buffer->reading_graphs > 0);
    for (int i = 0; i < after->buffer_count; i++) {
        if (after->buffers[i].buffer == buffer) {
            after->buffers[i].writes |= writes;
            return GK_OK;
        }
    }
    if (after->buffer_count == GK_MAX_BUFFERS)
        return gk_fail(context, GK_BACKEND_ERROR, "internal error: a call uses too many buffers");
    after->buffers[after->buffer_count++] = (gk_buffer_use){buffer, writes};
    if (!context->stream)
        return GK_OK;
    gk_buffer_retain(buffer);
    return follow_buffers_from(context, after->buffer_count - 1);
}

void gk_hold_buffers(gk_context *context) {
    for (int i = 0; i < context->after.buffer_count; i++)
        gk_buffer_retain(context->after.buffers[i].buffer);
}

void gk_drop_buffers(gk_context *context) {
    for (int i = 0; i < context->after.buffer_count; i++)
        gk_buffer_release(context->after.buffers[i].buffer);
    context->after.buffer_count = 0;
}

/* Another thread may have queued work on a buffer meanwhile, which the new mark must cover too. */
static gk_status mark_pending(gk_context *context) {
    const gk_dependencies *after = &context->after;
    for (int i = 0; i < after->buffer_count; i++)
        GK_TRY(follow_pending(context, after->buffers[i].buffer->pending));
    gk_pending pending;
    GK_TRY(gk_record_pending(context, &pending));
    for (int i = 0; i < after->buffer_count; i++)
        after->buffers[i].buffer->pending = pending;
    return GK_OK;
}

gk_status gk_mark_buffers_pending(gk_context *context) {
    if (context->after.buffer_count == 0)
        return mark_pending(context);
    pthread_mutex_lock(&pending_mutex);
    gk_status status = mark_pending(context);
    pthread_mutex_unlock(&pending_mutex);
    return status;
}

static void release_as_reader(void *buffer) {
    ((gk_buffer *)buffer)->reading_graphs--;
    gk_buffer_release(buffer);
}

static void release_as_writer(void *buffer) {
    ((gk_buffer *)buffer)->writing_graphs--;
    gk_buffer_release(buffer);
}

gk_status gk_share_buffers_with_graph(gk_context *context) {
    for (int i = 0; i < context->after.buffer_count; i++) {
        gk_buffer_use use = context->after.buffers[i];
        ++*(use.writes ? &use.buffer->writing_graphs : &use.buffer->reading_graphs);
        gk_buffer_retain(use.buffer);
        GK_TRY(gk_keep_for_graph(context, use.writes ? release_as_writer : release_as_reader,
                                 use.buffer));
    }
    return GK_OK;
}

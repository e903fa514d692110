/* GPU memory that outlives a call. A DeviceArray, its DLPack exports, the calls that use it and
 * captured graphs own it jointly. */
#ifndef GK_CORE_BUFFER_H
#define GK_CORE_BUFFER_H

#include <stdatomic.h>

#include "backend.h"
#include "core/mailbox.h"

typedef struct gk_buffer {
    void *data;
    size_t bytes;
    int gpu;
    atomic_int owners;
    gk_pending pending; /* The latest deferred work on it, which follows all earlier. */
    /* These work on streams that we cannot know. */
    atomic_bool shared; /* Another library has seen it. */
    atomic_int reading_graphs, writing_graphs;
} gk_buffer;

/* The GPU is selected. A call that goes on to use the buffer says so. */
gk_status gk_buffer_create(gk_context *context, size_t bytes, gk_buffer **buffer);
void gk_buffer_retain(gk_buffer *buffer);
void gk_buffer_release(gk_buffer *buffer);

/* Orders a call after earlier work on the buffer, and later work after the call. It comes before
 * the call opens, or before its first work on the buffer. Only the former heeds unknown users. */
gk_status gk_use_buffer(gk_context *context, gk_buffer *buffer, bool writes);

/* The steps of gk_open and gk_close. */
void gk_hold_buffers(gk_context *context);
gk_status gk_follow_buffers(gk_context *context);
gk_status gk_mark_buffers_pending(gk_context *context);
gk_status gk_share_buffers_with_graph(gk_context *context);
void gk_drop_buffers(gk_context *context);

#endif

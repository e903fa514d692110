#include "core/feed.h"

#include "core/array.h"
#include "core/dial.h"
#include "core/inline.h"

/* Several turns of the pinned ring, so that the pause between two pieces does not show. */
GK_DIAL(feed_piece_bytes, 256 << 20)
GK_DIAL(feed_sent_bytes, 0)

static gk_status take_buffer(gk_context *context, gk_feed *feed) {
    size_t bytes = (size_t)((feed->stays ? feed->count : feed->piece) * feed->size);
    return gk_scratch(context, context->backend, bytes, (void **)&feed->buffer);
}

gk_status gk_feed_open(gk_context *context, const gk_array *array, gk_feed *feed) {
    int64_t count = gk_array_size(array);
    *feed = (gk_feed){.size = array->dtype.size, .count = count, .piece = count, .stays = true};
    bool crosses = context->backend != &gk_cpu_backend && array->gpu == GK_NO_GPU;
    GK_TRY(gk_stage_input(context, crosses ? &gk_cpu_backend : context->backend, array,
                          (const void **)&feed->data));
    if (!crosses)
        return GK_OK;
    feed->piece = gk_min(count, gk_read(&feed_piece_bytes) / feed->size);
    if (feed->piece < count) {
        size_t room;
        GK_TRY(gk_gpu.room(context, &room));
        feed->stays = gk_array_bytes(array) <= room / 2; /* The job needs memory too. */
    }
    return take_buffer(context, feed);
}

gk_status gk_feed_piece(gk_context *context, gk_feed *feed, int64_t first, int64_t count,
                        const void **data) {
    const char *source = feed->data + first * feed->size;
    if (!feed->buffer) {
        *data = source;
        return GK_OK;
    }
    char *target = feed->buffer + (feed->stays ? first * feed->size : 0);
    *data = target;
    if (first + count <= feed->sent)
        return GK_OK;
    if (feed->stays)
        feed->sent = first + count;
    gk_count(&feed_sent_bytes, count * feed->size);
    return context->backend->upload(context, target, source, (size_t)(count * feed->size));
}

gk_status gk_feed_whole(gk_context *context, gk_feed *feed, const void **data) {
    if (!feed->stays) {
        feed->stays = true;
        GK_TRY(take_buffer(context, feed));
    }
    return gk_feed_piece(context, feed, 0, feed->count, data);
}

#include "core/buffer.h"

#include <stdlib.h>

#include "core/context.h"

gk_status gk_buffer_create(gk_context *context, size_t bytes, gk_buffer **buffer) {
    gk_buffer *created;
    GK_TRY(gk_malloc(context, sizeof *created, (void **)&created));
    *created = (gk_buffer){.bytes = bytes, .gpu = context->gpu, .owners = 1};
    gk_status status = gk_gpu.backend->allocate(context, bytes, &created->data);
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
    gk_gpu.retire(buffer->gpu, buffer->data, buffer->bytes, buffer->shared);
    free(buffer);
}

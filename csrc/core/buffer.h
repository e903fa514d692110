/* GPU memory that outlives a call, owned jointly by a DeviceArray and its DLPack exports. */
#ifndef GK_CORE_BUFFER_H
#define GK_CORE_BUFFER_H

#include <stdatomic.h>

#include "backend.h"

typedef struct gk_buffer {
    void *data;
    size_t bytes;
    int gpu;
    atomic_int owners;
    atomic_bool shared; /* Another library has seen it, and may have work queued on it. */
} gk_buffer;

gk_status gk_buffer_create(gk_context *context, size_t bytes, gk_buffer **buffer);
void gk_buffer_retain(gk_buffer *buffer);
void gk_buffer_release(gk_buffer *buffer);

#endif

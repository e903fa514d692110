#include "core/poisson/memory.h"

#include "core/buffer.h"
#include "core/inline.h"
#include "core/tunable.h"

GK_COUNTER(poisson_kept_bytes)

/* Arrays start at odd multiples of this from each other, or their rows would share cache sets. */
enum { ARRAY_ALIGNMENT = 256 };

void gk_poisson_buffer_free(gk_poisson_buffer *buffer) {
    if (!buffer->memory)
        return;
    if (buffer->on_gpu)
        gk_buffer_release(buffer->on_gpu);
    else
        gk_cpu_backend.release(&(gk_context){.host_bytes_claimed = buffer->bytes}, buffer->memory,
                               buffer->bytes);
    gk_counter_add(&poisson_kept_bytes, -(int64_t)buffer->bytes);
    *buffer = (gk_poisson_buffer){0};
}

gk_status gk_poisson_buffer_use(gk_context *context, const gk_poisson_buffer *buffer, bool writes) {
    return buffer->on_gpu ? gk_use_buffer(context, buffer->on_gpu, writes) : GK_OK;
}

static gk_status replace(gk_context *context, gk_poisson_buffer *buffer, size_t bytes) {
    gk_poisson_buffer_free(buffer);
    gk_poisson_buffer made = {.bytes = bytes};
    if (context->backend == &gk_cpu_backend) {
        GK_TRY(gk_cpu_backend.allocate(context, bytes, &made.memory));
    } else {
        GK_TRY(gk_buffer_create(context, bytes, &made.on_gpu));
        made.memory = made.on_gpu->data;
    }
    *buffer = made;
    gk_counter_add(&poisson_kept_bytes, (int64_t)bytes);
    return GK_OK;
}

gk_status gk_poisson_buffer_reserve(gk_context *context, gk_poisson_buffer *buffer, size_t bytes) {
    if (buffer->bytes < bytes)
        GK_TRY(replace(context, buffer, bytes));
    return context->deferred ? gk_poisson_buffer_use(context, buffer, true) : GK_OK;
}

void *gk_poisson_bump_allocate(gk_poisson_bump *bump, int64_t count, size_t size) {
    size_t start = bump->used;
    bump->used +=
        (size_t)(gk_ceil_div(count * (int64_t)size, ARRAY_ALIGNMENT) | 1) * (size_t)ARRAY_ALIGNMENT;
    return bump->block ? bump->block + start : NULL;
}

static size_t bytes_for(gk_poisson_layout lay_out, void *owner) {
    gk_poisson_bump dry_run = {0};
    lay_out(owner, &dry_run);
    return dry_run.used;
}

gk_status gk_poisson_lay_out_in_buffer(gk_context *context, gk_poisson_buffer *buffer,
                                       gk_poisson_layout lay_out, void *owner) {
    GK_TRY(gk_poisson_buffer_reserve(context, buffer, bytes_for(lay_out, owner)));
    lay_out(owner, &(gk_poisson_bump){.block = buffer->memory});
    return GK_OK;
}

gk_status gk_poisson_lay_out_in_scratch(gk_context *context, const gk_backend *backend,
                                        gk_poisson_layout lay_out, void *owner,
                                        gk_poisson_bump *made) {
    *made = (gk_poisson_bump){0};
    GK_TRY(gk_scratch(context, backend, bytes_for(lay_out, owner), (void **)&made->block));
    lay_out(owner, made);
    return GK_OK;
}

#include "core/context.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "core/tunable.h"

/* Each poll takes the GIL, which can cost 5 ms beside a busy Python thread. */
GK_TUNABLE(poll_microseconds, 100000)
GK_COUNTER(scratch_bytes_used)

struct gk_scratch_block {
    struct gk_scratch_block *next;
    const gk_backend *backend;
    void *memory;
    size_t bytes;
};

double gk_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

gk_status gk_fail(gk_context *context, gk_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context->message, sizeof context->message, format, arguments);
    va_end(arguments);
    return status;
}

void gk_schedule_poll(gk_context *context) {
    context->next_poll = gk_seconds() + 1e-6 * (double)gk_tunable_get(&poll_microseconds);
}

bool gk_poll_due(const gk_context *context) {
    return !context->committed && gk_seconds() >= context->next_poll;
}

gk_status gk_poll(gk_context *context) {
    if (!gk_poll_due(context))
        return GK_OK;
    GK_TRY(context->caller->report(context));
    gk_schedule_poll(context);
    return GK_OK;
}

gk_status gk_pace(gk_context *context) {
    if (!context->deferred)
        GK_TRY(context->backend->wait(context));
    return gk_poll(context);
}

void gk_commit(gk_context *context) { context->committed = context->writes_in_place; }

gk_status gk_malloc(gk_context *context, size_t bytes, void **memory) {
    *memory = malloc(bytes);
    if (*memory)
        return GK_OK;
    gk_fail(context, GK_MEMORY_ERROR, "cannot allocate %zu bytes of host memory", bytes);
    return GK_MEMORY_ERROR;
}

gk_status gk_scratch(gk_context *context, const gk_backend *backend, size_t bytes, void **memory) {
    struct gk_scratch_block *block;
    GK_TRY(gk_malloc(context, sizeof *block, (void **)&block));
    gk_status status = backend->allocate(context, bytes, memory);
    if (status != GK_OK) {
        free(block);
        return status;
    }
    *block = (struct gk_scratch_block){
        .next = context->scratch, .backend = backend, .memory = *memory, .bytes = bytes};
    context->scratch = block;
    gk_counter_add(&scratch_bytes_used, (int64_t)bytes);
    return GK_OK;
}

static void release_block(gk_context *context, struct gk_scratch_block **link) {
    struct gk_scratch_block *block = *link;
    *link = block->next;
    block->backend->release(context, block->memory, block->bytes);
    free(block);
}

void gk_rewind_scratch(gk_context *context, const struct gk_scratch_block *mark) {
    while (context->scratch != mark)
        release_block(context, &context->scratch);
}

void gk_release_gpu_scratch(gk_context *context) {
    for (struct gk_scratch_block **link = &context->scratch; *link;) {
        if ((*link)->backend == gk_gpu.backend)
            release_block(context, link);
        else
            link = &(*link)->next;
    }
}

/* Memory that a solver keeps on its back end from one call to the next. */
#ifndef GK_CORE_POISSON_MEMORY_H
#define GK_CORE_POISSON_MEMORY_H

#include "backend.h"

/* All zeros is an empty buffer. */
typedef struct gk_poisson_buffer {
    void *memory;
    size_t bytes;
    struct gk_buffer *on_gpu; /* Which owns the memory. Null on the CPU's back end. */
} gk_poisson_buffer;

/* Makes a buffer at least this large. Its contents are lost if it grows. A deferred call counts as
 * writing it. */
gk_status gk_poisson_buffer_reserve(gk_context *context, gk_poisson_buffer *buffer, size_t bytes);
/* Orders the call after queued work on a buffer, and keeps that until the call's own is done. */
gk_status gk_poisson_buffer_use(gk_context *context, const gk_poisson_buffer *buffer, bool writes);
/* On a GPU this is queued on the thread's own stream, after the buffer's uses. */
void gk_poisson_buffer_free(gk_poisson_buffer *buffer);

/* A bump allocator, which cuts one block into arrays. With no block it gives nulls, and only counts
 * the bytes. So a function that lays out arrays runs twice: to size the block, and then inside it.
 */
typedef struct gk_poisson_bump {
    char *block;
    size_t used;
} gk_poisson_bump;

void *gk_poisson_bump_allocate(gk_poisson_bump *bump, int64_t count, size_t size);

/* Both make a block for the arrays that `lay_out` allocates, and point them into it. */
typedef void (*gk_poisson_layout)(void *owner, gk_poisson_bump *bump);
gk_status gk_poisson_lay_out_in_buffer(gk_context *context, gk_poisson_buffer *buffer,
                                       gk_poisson_layout lay_out, void *owner);
gk_status gk_poisson_lay_out_in_scratch(gk_context *context, const gk_backend *backend,
                                        gk_poisson_layout lay_out, void *owner,
                                        gk_poisson_bump *made);

#endif

/* The parts of the CPU back end's table. */
#ifndef GK_CPU_CPU_H
#define GK_CPU_CPU_H

#include "backend.h"

gk_status gk_cpu_allocate(gk_context *context, size_t bytes, void **memory);
void gk_cpu_release(gk_context *context, void *memory, size_t bytes);

gk_status gk_cpu_copy(gk_context *context, void *target, const void *source, size_t bytes);
gk_status gk_cpu_copy_strided(gk_context *context, const gk_strided_copy *copy);
gk_status gk_cpu_clear(gk_context *context, void *memory, size_t bytes);

/* The bytes that one task of a memory-bound pass should cover. */
int64_t gk_cpu_task_bytes(void);

extern const gk_ising_ops gk_cpu_ising;

#endif

/* The parts of the CPU back end's table. */
#ifndef GK_CPU_CPU_H
#define GK_CPU_CPU_H

#include "backend.h"

enum { GK_HUGE_PAGE = 2 << 20 };

gk_status gk_cpu_allocate(gk_context *context, size_t bytes, void **memory);
void gk_cpu_release(gk_context *context, void *memory, size_t bytes);

gk_status gk_cpu_copy(gk_context *context, void *target, const void *source, size_t bytes);
gk_status gk_cpu_copy_strided(gk_context *context, const gk_strided_copy *copy);
gk_status gk_cpu_clear(gk_context *context, void *memory, size_t bytes);

/* How many bytes one task should cover, in a memory-bound pass over `bytes`. */
int64_t gk_cpu_task_bytes(int64_t bytes);

extern const gk_ising_ops gk_cpu_ising;

#endif

/* Shares the items of a pass out among the workers. */
#ifndef GK_CPU_ISING_MONTE_CARLO_PASSES_H
#define GK_CPU_ISING_MONTE_CARLO_PASSES_H

#include "cpu/cpu.h"

int64_t gk_mc_task_items(void);

/* Defines the operation `name`, which calls `apply(kind, pass, item)` for each item. */
/* NOLINTBEGIN(bugprone-macro-parentheses): two arguments are types. */
#define GK_MC_DEFINE_PASS(name, Kind, Pass, apply)                                                 \
    typedef struct {                                                                               \
        Kind kind;                                                                                 \
        const Pass *pass;                                                                          \
    } name##_job;                                                                                  \
                                                                                                   \
    static void name##_task(void *argument, int64_t start, int64_t end, int worker) {              \
        (void)worker;                                                                              \
        const name##_job *job = argument;                                                          \
        for (int64_t item = start; item < end; item++)                                             \
            apply(job->kind, job->pass, item);                                                     \
    }                                                                                              \
                                                                                                   \
    static gk_status name(gk_context *context, Kind kind, const Pass *pass, int64_t count) {       \
        return gk_parallel_chunks(context, count, gk_mc_task_items(), name##_task,                 \
                                  &(name##_job){kind, pass});                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#endif

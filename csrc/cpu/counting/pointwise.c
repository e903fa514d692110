/* A parallel loop around each function of core/counting/pointwise.h. */
#include "cpu/counting/counting.h"

enum { COST_IN_BYTES = 32 }; /* Of one index, to size the tasks. */

/* The copy of the arguments is known not to change, so the compiler takes its tests out of the
 * loop. */
#define DEFINE_LOOP(name, Arguments)                                                               \
    static void name##_task(void *job, int64_t start, int64_t end, int worker) {                   \
        (void)worker;                                                                              \
        const Arguments arguments = *(const Arguments *)job;                                       \
        for (int64_t index = start; index < end; index++)                                          \
            gk_counting_##name(&arguments, index);                                                 \
    }                                                                                              \
    gk_status gk_counting_cpu_##name(gk_context *context, const Arguments *arguments,              \
                                     int64_t count) {                                              \
        return gk_counting_parallel_loop(context, count, COST_IN_BYTES, name##_task,               \
                                         (void *)arguments);                                       \
    }
GK_COUNTING_POINTWISE(DEFINE_LOOP)

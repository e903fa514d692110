/* A kernel around each function of core/counting/pointwise.h. */
#include "counting/counting.cuh"

namespace gk::counting {

#define DEFINE_KERNEL(name, Arguments)                                                             \
    static __global__ void name##_kernel(const __grid_constant__ Arguments arguments,              \
                                         int64_t count) {                                          \
        for (int64_t i = thread_index(); i < count; i += int64_t{gridDim.x} * BLOCK_THREADS)       \
            gk_counting_##name(&arguments, i);                                                     \
    }                                                                                              \
    gk_status name(gk_context *context, const Arguments *arguments, int64_t count) {               \
        int64_t threads = gk_min(count, 4 * hardware(context).resident_threads);                   \
        return launch(context, name##_kernel, threads, *arguments, count);                         \
    }
GK_COUNTING_POINTWISE(DEFINE_KERNEL)

} // namespace gk::counting

/* Finds the first float of an operand that is not an exact integer. */
#include "modular/modular.cuh"

namespace gk::modular {
namespace {

constexpr int VALUES_PER_THREAD = 8;

__global__ void find_inexact_kernel(gk_dtype dtype, const void *values, int64_t count,
                                    Atomic64 *from_end) {
    int64_t start = int64_t{blockIdx.x} * BLOCK_THREADS * VALUES_PER_THREAD + threadIdx.x;
    int64_t first = count;
    for (int step = VALUES_PER_THREAD - 1; step >= 0; step--)
        if (int64_t i = start + step * BLOCK_THREADS;
            i < count && !gk_mod_is_exact_integer(dtype, gk_load(values, dtype.size, i)))
            first = i;
    if (first < count)
        atomicMax(from_end, static_cast<Atomic64>(count - first));
}

} // namespace

gk_status find_inexact(gk_context *context, gk_dtype dtype, const void *values, int64_t count,
                       int64_t *first) {
    Atomic64 *from_end, seen; /* The largest count - index among the floats found. */
    GK_TRY(GK_SCRATCH(context, &backend, 1, from_end));
    GK_TRY(clear(context, from_end, sizeof seen));
    GK_TRY(launch(context, find_inexact_kernel, gk_ceil_div(count, VALUES_PER_THREAD), dtype,
                  values, count, from_end));
    GK_TRY(download(context, &seen, from_end, sizeof seen));
    *first = count - static_cast<int64_t>(seen);
    return GK_OK;
}

} // namespace gk::modular

/* Copies within a GPU. */
#include "common.cuh"

namespace gk {
namespace {

/* A thread finds its place by division once, then walks this many units along the last axis. */
constexpr int UNITS_PER_THREAD = 8;

/* `lanes` neighbouring threads take turns along a line, so that their accesses coalesce. */
template <class Unit>
__global__ void copy_units(const __grid_constant__ gk_strided_copy copy, int64_t lanes,
                           int64_t threads) {
    int64_t index = thread_index();
    if (index >= threads)
        return;
    int last = copy.ndim - 1;
    int64_t first = index % lanes;
    index /= lanes;
    char *target = copy.target;
    const char *source = copy.source;
    for (int axis = last - 1; axis >= 0; axis--) {
        int64_t position = index % copy.shape[axis];
        index /= copy.shape[axis];
        target += position * copy.target_strides[axis];
        source += position * copy.source_strides[axis];
    }
#pragma unroll 4
    for (int64_t at = first; at < copy.shape[last]; at += lanes)
        *reinterpret_cast<Unit *>(target + at * copy.target_strides[last]) =
            __ldg(reinterpret_cast<const Unit *>(source + at * copy.source_strides[last]));
}

} // namespace

gk_status copy_strided(gk_context *context, const gk_strided_copy *copy) {
    int64_t lanes = gk_ceil_div(copy->shape[copy->ndim - 1], UNITS_PER_THREAD);
    int64_t threads = lanes;
    for (int axis = 0; axis < copy->ndim - 1; axis++)
        threads *= copy->shape[axis];
    return with_unsigned(copy->unit, [&](auto unit) {
        return launch(context, copy_units<decltype(unit)>, threads, *copy, lanes, threads);
    });
}

gk_status copy(gk_context *context, void *target, const void *source, size_t bytes) {
    return check(context,
                 cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, stream(context)),
                 "a copy");
}

gk_status clear(gk_context *context, void *memory, size_t bytes) {
    return check(context, cudaMemsetAsync(memory, 0, bytes, stream(context)), "clearing memory");
}

} // namespace gk

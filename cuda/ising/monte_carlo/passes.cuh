/* Runs a pass with a thread for each item, and a kernel for each kind of pass. */
#pragma once

#include <utility>

#include "common.cuh"

namespace gk::mc {

template <auto KIND, auto APPLY, class Pass>
__global__ void pass_kernel(__grid_constant__ const Pass pass, int64_t count) {
    if (thread_index() < count)
        APPLY(KIND, &pass, thread_index());
}

template <auto APPLY, class Pass, class Kind, int... KINDS>
auto kernel_for(Kind kind, std::integer_sequence<int, KINDS...>) {
    void (*const kernels[])(Pass, int64_t) = {pass_kernel<Kind(KINDS), APPLY, Pass>...};
    return kernels[kind];
}

template <int KIND_COUNT, auto APPLY, class Kind, class Pass>
gk_status launch_pass(gk_context *context, Kind kind, const Pass &pass, int64_t count) {
    auto kinds = std::make_integer_sequence<int, KIND_COUNT>();
    return launch(context, kernel_for<APPLY, Pass>(kind, kinds), count, pass, count);
}

} // namespace gk::mc

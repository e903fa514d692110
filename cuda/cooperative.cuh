/* For kernels launched with a cooperative Grid, whose blocks all run at once. */
#pragma once

#include "block.cuh"

#ifdef __CUDACC__
#include <cooperative_groups.h>
#endif

namespace gk {

/* Every thread of the grid must call it, and then sees what all wrote before. What other blocks
 * write must not be read through `__ldg` or a `const __restrict__` pointer. On the emulator, blocks
 * share their `__shared__` variables, so only `shared_memory` keeps its contents across it. */
__device__ __forceinline__ void grid_barrier() {
#ifdef __CUDACC__
    cooperative_groups::this_grid().sync();
#else
    emulator::machine->grid_barrier();
#endif
}

} // namespace gk

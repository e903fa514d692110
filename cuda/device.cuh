/* Helpers for kernels, generated ones included. */
#ifndef GK_CUDA_DEVICE_CUH
#define GK_CUDA_DEVICE_CUH

#include "core/inline.h"

namespace gk {

/* Unless a launch says otherwise. */
constexpr int BLOCK_THREADS = 256;

/* CUDA's 64-bit atomics take this type, which is not uint64_t. */
using Atomic64 = unsigned long long;

__device__ __forceinline__ int64_t thread_index() {
    return static_cast<int64_t>(blockIdx.x) * BLOCK_THREADS + threadIdx.x;
}

/* Any function of three bits in one instruction: the result is bit 4a + 2b + c of `TABLE`. */
template <int TABLE> __device__ __forceinline__ uint32_t logic(uint32_t a, uint32_t b, uint32_t c) {
#ifdef __CUDA_ARCH__
    return gk_lop3<TABLE>(a, b, c);
#else
    uint32_t result = 0;
    for (int row = 0; row < 8; row++)
        if (TABLE >> row & 1)
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
#endif
}

} // namespace gk

#endif

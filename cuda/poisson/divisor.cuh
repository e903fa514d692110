/* Division of numbers below 2**31 by multiplication (Granlund and Montgomery). */
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "core/inline.h"

namespace gk::poisson {

struct Divisor {
    unsigned multiplier, shift;

    static __host__ __device__ Divisor of(int value) {
        unsigned shift = 31 + GK_HOST_OR_GPU(gk_bit_length(value - 1), 32 - __clz(value - 1));
        return {static_cast<unsigned>(((uint64_t{1} << shift) + value - 1) / value), shift};
    }

    __device__ __forceinline__ int quotient(int number) const {
        return static_cast<int>(uint64_t{multiplier} * static_cast<unsigned>(number) >> shift);
    }
};

} // namespace gk::poisson

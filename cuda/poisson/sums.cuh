/* A reduction's struct of sums, as an array of doubles and back. */
#pragma once

#include <cuda_runtime.h>

#include <cstring>

namespace gk::poisson {

template <class Sums> __device__ __forceinline__ void accumulate(double *sums, Sums terms) {
    double each[sizeof terms / sizeof(double)];
    memcpy(each, &terms, sizeof terms);
    for (double term : each)
        *sums++ += term;
}

template <class Sums> __device__ __forceinline__ Sums named(const double *sums) {
    Sums result;
    memcpy(&result, sums, sizeof result);
    return result;
}

} // namespace gk::poisson

/* A reduction's struct of sums, as an array of doubles and back. Its last MAXIMA are maxima. */
#pragma once

#include <cuda_runtime.h>

#include <cstring>

namespace gk::poisson {

template <class Sums, int MAXIMA> struct Reduction {
    static constexpr int SUMS = sizeof(Sums) / sizeof(double);

    /* How two terms of the i-th sum combine. */
    static __device__ __forceinline__ auto join(int i) {
        return [=](double a, double b) { return i < SUMS - MAXIMA ? a + b : a > b ? a : b; };
    }

    static __device__ __forceinline__ void accumulate(double *sums, Sums terms) {
        double each[SUMS];
        memcpy(each, &terms, sizeof terms);
#pragma unroll
        for (int i = 0; i < SUMS; i++)
            sums[i] = join(i)(sums[i], each[i]);
    }

    static __device__ __forceinline__ Sums named(const double *sums) {
        Sums result;
        memcpy(&result, sums, sizeof result);
        return result;
    }
};

} // namespace gk::poisson

/* What the threads of a warp or a block work out together. All of them must call. */
#pragma once

#include <cuda_runtime.h>

#include "device.cuh"

namespace gk {

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = ~0u;

__device__ __forceinline__ int lane_index() { return static_cast<int>(threadIdx.x % WARP); }

__device__ __forceinline__ int warp_index() { return static_cast<int>(threadIdx.x / WARP); }

/* The `shared_bytes` of the launch's Grid, aligned to 16 bytes. */
template <class T> __device__ __forceinline__ T *shared_memory() {
#ifdef __CUDACC__
    extern __shared__ uint4 launch_memory[];
    return reinterpret_cast<T *>(launch_memory);
#else
    return static_cast<T *>(emulator::machine->shared_memory);
#endif
}

/* The lanes whose `value`, of `BITS` bits, equals this one's. The instruction for this takes a
 * turn for each distinct value, so one vote for each bit is faster. */
template <int BITS> __device__ __forceinline__ uint32_t lanes_with_same(uint32_t value) {
#ifdef __CUDACC__
    uint32_t agreeing[BITS + 1];
    agreeing[BITS] = ALL_LANES;
#pragma unroll
    for (int bit = 0; bit < BITS; bit++)
        asm volatile("{ .reg .pred set; setp.ne.u32 set, %1, 0;"
                     "  vote.sync.ballot.b32 %0, set, 0xFFFFFFFF; @!set not.b32 %0, %0; }"
                     : "=r"(agreeing[bit])
                     : "r"(value & 1u << bit));
    uint32_t same = agreeing[0];
#pragma unroll
    for (int bit = 1; bit < BITS; bit += 2)
        same = logic<0x80>(same, agreeing[bit], agreeing[bit + 1]);
    return same;
#else
    return __match_any_sync(ALL_LANES, value & ((1u << BITS) - 1));
#endif
}

template <class T, class Join> __device__ __forceinline__ T warp_reduce(T value, Join join) {
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = join(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

/* `join` of 0 and any value is that value. */
template <int THREADS, class T, class Join> __device__ T block_reduce(T value, Join join) {
    __shared__ T of_warp[THREADS / WARP];
    value = warp_reduce(value, join);
    if (lane_index() == 0)
        of_warp[warp_index()] = value;
    __syncthreads();
    value = lane_index() < THREADS / WARP ? of_warp[lane_index()] : 0;
    __syncthreads();
    return warp_reduce(value, join);
}

template <class T> __device__ __forceinline__ T warp_inclusive_sum(T value) {
    for (int distance = 1; distance < WARP; distance *= 2) {
        T earlier = __shfl_up_sync(ALL_LANES, value, distance);
        value += lane_index() >= distance ? earlier : 0;
    }
    return value;
}

/* The sum of `of_warp` over the warps before this one. The last lane's value counts. A barrier
 * must come between two calls. */
template <int THREADS, class T> __device__ __forceinline__ T sum_of_earlier_warps(T of_warp) {
    __shared__ T sums[THREADS / WARP];
    if (lane_index() == WARP - 1)
        sums[warp_index()] = of_warp;
    __syncthreads();
    T own = lane_index() < warp_index() ? sums[lane_index()] : 0;
    return warp_reduce(own, [](T a, T b) { return a + b; });
}

template <class T> __device__ __forceinline__ uint64_t atomic_add(T *address, uint64_t value) {
    static_assert(sizeof(T) == sizeof(Atomic64));
    return atomicAdd(reinterpret_cast<Atomic64 *>(address), Atomic64{value});
}

} // namespace gk

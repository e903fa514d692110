/* What kernels see of CUDA, for g++. Precompiled and generated kernels both include this. */
#pragma once

#include <stdint.h>

#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __builtin_assume(condition) ((void)0)
/* One block runs at a time. */
#define __shared__ static

struct dim3 {
    unsigned x, y, z;
    dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

namespace emulator {

struct Machine {
    dim3 thread, block;
    void (*barrier)(), (*grid_barrier)();
    /* Waits for the warp, and gives what each of its lanes offered. */
    const uint64_t *(*exchange)(uint64_t value);
    void *shared_memory;
};

extern Machine *machine;

} // namespace emulator

#define threadIdx (emulator::machine->thread)
#define blockIdx (emulator::machine->block)
extern dim3 blockDim, gridDim; /* Generated kernels cannot use these two. */

inline void __syncthreads() { emulator::machine->barrier(); }

inline void __threadfence() {}

inline void __syncwarp() { emulator::machine->exchange(0); }

template <class T> T __shfl_sync(unsigned, T value, unsigned lane) {
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    __builtin_memcpy(&value, emulator::machine->exchange(bits) + lane % 32, sizeof value);
    return value;
}

template <class T> T __shfl_xor_sync(unsigned lanes, T value, unsigned distance) {
    return __shfl_sync(lanes, value, threadIdx.x ^ distance);
}

template <class T> T __shfl_up_sync(unsigned lanes, T value, unsigned distance) {
    return __shfl_sync(lanes, value, threadIdx.x - (threadIdx.x % 32 < distance ? 0 : distance));
}

template <class T> T __shfl_down_sync(unsigned lanes, T value, unsigned distance) {
    return __shfl_sync(lanes, value,
                       threadIdx.x + (threadIdx.x % 32 + distance > 31 ? 0 : distance));
}

inline uint32_t __match_any_sync(unsigned, uint32_t value) {
    const uint64_t *offered = emulator::machine->exchange(value);
    uint32_t lanes = 0;
    for (int lane = 0; lane < 32; lane++)
        lanes |= uint32_t{offered[lane] == value} << lane;
    return lanes;
}

inline uint32_t __ballot_sync(unsigned lanes, bool vote) {
    return __match_any_sync(lanes, vote) ^ (vote ? 0 : lanes);
}

inline int min(int a, int b) { return a < b ? a : b; }

inline int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }

inline uint32_t __umulhi(uint32_t a, uint32_t b) { return uint64_t{a} * b >> 32; }

inline int __popc(uint32_t bits) { return __builtin_popcount(bits); }

inline uint32_t __funnelshift_r(uint32_t low, uint32_t high, unsigned shift) {
    return static_cast<uint32_t>((uint64_t{high} << 32 | low) >> shift % 32);
}

inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t places) {
    uint32_t picked = 0;
    for (int at = 0; at < 4; at++)
        picked |= ((uint64_t{high} << 32 | low) >> 8 * (places >> 4 * at & 7) & 0xFF) << 8 * at;
    return picked;
}

template <class T> T __ldg(const T *address) { return *address; }

template <class T> T __ldcg(const T *address) { return *address; }

template <class T> void __stwb(T *address, T value) { *address = value; }

template <class T> T atomicAdd(T *address, T value) { return (*address += value) - value; }

template <class T> void atomicExch(T *address, T value) { *address = value; }

template <class T> T atomicCAS(T *address, T expected, T value) {
    T held = *address;
    *address = held == expected ? value : held;
    return held;
}

template <class T> void atomicOr(T *address, T value) { *address |= value; }

template <class T> void atomicXor(T *address, T value) { *address ^= value; }

template <class T> void atomicMax(T *address, T value) {
    *address = value > *address ? value : *address;
}

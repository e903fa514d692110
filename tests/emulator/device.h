/* What kernels see of CUDA, for g++. Precompiled and generated kernels both include this. */
#pragma once

#include <stdint.h>

#define __global__
#define __device__
#define __grid_constant__
#define __forceinline__ inline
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
    dim3 thread, block, block_size;
    void (*barrier)();
    uint32_t (*exchange)(uint32_t value, unsigned lane);
};

extern Machine *machine;

} // namespace emulator

#define threadIdx (emulator::machine->thread)
#define blockIdx (emulator::machine->block)

inline void __syncthreads() { emulator::machine->barrier(); }

inline uint32_t __shfl_xor_sync(unsigned, uint32_t value, unsigned distance) {
    return emulator::machine->exchange(value, (threadIdx.x ^ distance) % 32);
}

inline uint32_t __funnelshift_r(uint32_t low, uint32_t high, unsigned shift) {
    return static_cast<uint32_t>((uint64_t{high} << 32 | low) >> shift % 32);
}

template <class T> T __ldg(const T *address) { return *address; }

template <class T> void atomicXor(T *address, T value) { *address ^= value; }

template <class T> void atomicMax(T *address, T value) {
    *address = value > *address ? value : *address;
}

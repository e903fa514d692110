/* Arithmetic that host code, CUDA kernels and generated kernels all include. */
#ifndef GK_CORE_INLINE_H
#define GK_CORE_INLINE_H

#ifdef __CUDACC_RTC__ /* NVRTC has no standard headers. */
typedef unsigned char uint8_t;
typedef unsigned int uint32_t;
typedef long int64_t;
typedef unsigned long uint64_t;
#else
#include <stdbool.h>
#include <stdint.h>
typedef unsigned __int128 gk_u128;
#endif

/* GK_OUTLINE is for rare paths. GK_DEVICE is for shared code that, in a .cu file, only kernels
 * call. */
#ifdef __CUDACC__
#define GK_INLINE static __host__ __device__ __forceinline__
#define GK_OUTLINE static __host__ __device__ __noinline__ __attribute__((unused))
#define GK_DEVICE static __device__ __forceinline__
#else
#define GK_INLINE static inline __attribute__((always_inline, unused))
#define GK_OUTLINE static __attribute__((noinline, unused))
#define GK_DEVICE GK_INLINE
#endif

GK_INLINE int64_t gk_min(int64_t a, int64_t b) { return a < b ? a : b; }

GK_INLINE int64_t gk_max(int64_t a, int64_t b) { return a > b ? a : b; }

GK_INLINE int64_t gk_clamp(int64_t value, int64_t low, int64_t high) {
    return gk_max(low, gk_min(value, high));
}

GK_INLINE int64_t gk_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

GK_INLINE int64_t gk_round_up(int64_t a, int64_t b) { return gk_ceil_div(a, b) * b; }

/* `count` is below 64. */
GK_INLINE uint64_t gk_low_bits(int64_t count) { return ((uint64_t)1 << count) - 1; }

#ifdef __CUDA_ARCH__
#define GK_HOST_OR_GPU(host, gpu) gpu
#define GK_UNROLL _Pragma("unroll")
#else
#define GK_HOST_OR_GPU(host, gpu) host
#define GK_UNROLL
#endif

#ifdef __CUDA_ARCH__
template <int TABLE> GK_DEVICE uint32_t gk_lop3(uint32_t a, uint32_t b, uint32_t c) {
    asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(a) : "r"(a), "r"(b), "r"(c), "n"(TABLE));
    return a;
}
#endif

/* `FORMULA(a, b, c)` of three words, as one GPU instruction that nvcc will not take apart. */
#define GK_GATE(FORMULA, a, b, c)                                                                  \
    GK_HOST_OR_GPU(FORMULA(a, b, c), gk_lop3<FORMULA(0xF0, 0xCC, 0xAA) & 0xFF>(a, b, c))

/* `bits` is not 0. */
GK_INLINE int gk_lowest_bit(uint64_t bits) {
    return GK_HOST_OR_GPU(__builtin_ctzll(bits), __ffsll((long long)bits) - 1);
}

/* `bits` is not 0. */
GK_INLINE int gk_leading_zeros(uint64_t bits) {
    return GK_HOST_OR_GPU(__builtin_clzll(bits), __clzll((long long)bits));
}

/* The bits needed to write `value`: 0 for 0. */
GK_INLINE int gk_bit_length(uint64_t value) { return value ? 64 - gk_leading_zeros(value) : 0; }

GK_INLINE int gk_count_bits(uint64_t bits) {
    return GK_HOST_OR_GPU(__builtin_popcountll(bits), __popcll(bits));
}

/* Returns what it was before. */
GK_INLINE uint32_t gk_atomic_increment(uint32_t *counter) {
    return GK_HOST_OR_GPU(__atomic_fetch_add(counter, 1, __ATOMIC_RELAXED), atomicAdd(counter, 1));
}

GK_INLINE void gk_atomic_max(uint32_t *largest, uint32_t value) {
#ifdef __CUDA_ARCH__
    atomicMax(largest, value);
#else
    for (uint32_t seen = 0; seen < value;)
        if (__atomic_compare_exchange_n(largest, &seen, value, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            break;
#endif
}

#endif

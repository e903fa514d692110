/* The read of the keys and the reduction of their codes, which the range pass and the fused
 * kernels begin with. See core/counting/range_pass.h. */
#pragma once

#include "counting/counting.cuh"

namespace gk::counting {

/* The reduction of some codes by min, max, OR and AND. It is empty while min > max. */
template <int THREADS, class Code> struct Range {
    Code min = ~Code{0}, max = 0, any = 0, all = ~Code{0};

    __device__ void add(Code code) {
        min = code < min ? code : min;
        max = code > max ? code : max;
        any |= code;
        all &= code;
    }

    /* Gives every thread the block's range. A barrier must come between two calls. */
    __device__ void reduce() {
        __shared__ Code room[4 * THREADS / WARP];
        reduce(room);
    }

    /* The same, for a kernel that has no shared memory to spare but this `room`. */
    __device__ void reduce(Code *room) {
        auto *of_warp = reinterpret_cast<Code(*)[THREADS / WARP]>(room);
        reduce_in_warp();
        if (int warp = warp_index(); lane_index() == 0)
            of_warp[0][warp] = min, of_warp[1][warp] = max, of_warp[2][warp] = any,
            of_warp[3][warp] = all;
        __syncthreads();
        int warp = lane_index() % (THREADS / WARP);
        *this = {of_warp[0][warp], of_warp[1][warp], of_warp[2][warp], of_warp[3][warp]};
        reduce_in_warp();
    }

    /* For one thread of the block. */
    __device__ void merge_into(gk_counting_range *range) const {
        if (min > max)
            return;
        atomicMax(reinterpret_cast<Atomic64 *>(&range->max_code), Atomic64{max});
        atomicMax(reinterpret_cast<Atomic64 *>(&range->not_min_code), ~Atomic64{min});
        atomicOr(reinterpret_cast<Atomic64 *>(&range->ones), Atomic64{any});
        atomicOr(reinterpret_cast<Atomic64 *>(&range->zeros), Atomic64{Code(~all)});
    }

  private:
    __device__ void reduce_in_warp() {
#if __CUDA_ARCH__ >= 800
        if constexpr (sizeof(Code) == 4) {
            *this = {__reduce_min_sync(ALL_LANES, min), __reduce_max_sync(ALL_LANES, max),
                     __reduce_or_sync(ALL_LANES, any), __reduce_and_sync(ALL_LANES, all)};
            return;
        }
#endif
        min = warp_reduce(min, [](Code a, Code b) { return a < b ? a : b; });
        max = warp_reduce(max, [](Code a, Code b) { return a > b ? a : b; });
        any = warp_reduce(any, [](Code a, Code b) { return a | b; });
        all = warp_reduce(all, [](Code a, Code b) { return a & b; });
    }
};

/* Spreads multiples of a power of two over the banks of shared memory. It permutes any power of two
 * of bins from MIN_SWIZZLED_BINS up. */
constexpr int MIN_SWIZZLED_BINS = 1024;
__device__ __forceinline__ uint32_t swizzle(uint32_t bin) { return bin ^ (bin >> 5 & 31); }

/* Calls `function` with each key of one of `shares`: a grid-stride loop of 16-byte loads. */
template <int THREADS, class Key, class Function>
__device__ __forceinline__ void for_each_key(const gk_counting_keys &keys, int share, int shares,
                                             Function function) {
    constexpr int LOADS = 4; /* In flight for each thread. */
    constexpr int KEYS = Vector<Key>::KEYS;
    auto *data = static_cast<const Key *>(keys.data);
    int64_t head = gk_min(-reinterpret_cast<uintptr_t>(data) % 16 / sizeof(Key), keys.count);
    int64_t vectors = (keys.count - head) / KEYS;
    auto *aligned = reinterpret_cast<const Vector<Key> *>(data + head);

    int64_t i = int64_t{share} * THREADS + threadIdx.x;
    int64_t stride = int64_t{shares} * THREADS;
    for (; i + (LOADS - 1) * stride < vectors; i += LOADS * stride) {
        Vector<Key> loaded[LOADS];
#pragma unroll
        for (int load = 0; load < LOADS; load++)
            loaded[load] = aligned[i + load * stride];
#pragma unroll
        for (int k = 0; k < LOADS * KEYS; k++)
            function(loaded[k / KEYS].keys[k % KEYS]);
    }
    for (; i < vectors; i += stride) {
        Vector<Key> loaded = aligned[i];
#pragma unroll
        for (int k = 0; k < KEYS; k++)
            function(loaded.keys[k]);
    }
    /* The first share has the keys before and after the aligned vectors. */
    int64_t unaligned = threadIdx.x < head ? threadIdx.x : threadIdx.x + vectors * KEYS;
    if (share == 0 && unaligned < keys.count)
        function(data[unaligned]);
}

} // namespace gk::counting

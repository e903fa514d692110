/* What a block does in one pass of an LSD radix sort in global memory: it counts digits, and once
 * it knows where its keys of each digit go, it ranks a tile in shared memory and scatters it.
 * device_radix_sort.cu and fused_sort.cu differ in how the counts become those offsets. */
#pragma once

#include "counting/radix_rank.cuh"

namespace gk::counting {

/* The `Index` of a sort that wants no order. */
struct NoIndex {};

/* What one pass reads and writes. */
struct Scatter {
    gk_counting_keys keys; /* Shifted, so that the digit is the low bits of the bin. */
    int digit_bits;
    void *keys_out;         /* Null if they are not wanted. */
    int narrowed_size;      /* The bytes of a narrowed key, or 0 if keys move whole. */
    const void *indices_in; /* Null in the first pass. */
    void *indices_out;
    bool is_last;

    __device__ Digit digit() const { return {.shift = 0, .bits = digit_bits}; }
    /* Thread d looks after the count and the offsets of digit d. */
    __device__ bool thread_has_digit() const { return threadIdx.x >> digit_bits == 0; }
};

/* Passes write to the result and a spare in turn, so that the last writes to the result. */
struct DoubleBuffer {
    void *result, *spare;

    __host__ __device__ void *target(int passes_left) const {
        return passes_left % 2 ? spare : result;
    }
};

/* Adds the digits of `count` keys, from index `start` on, to `counts` in shared memory. */
template <int THREADS, class Key>
__device__ __forceinline__ void count_digits(const Scatter &pass, int64_t start, int count,
                                             uint32_t *counts) {
    constexpr int LOADS = sizeof(Key) < 4 ? 14 : 8;
    BinMap<Key> map(pass.keys);
    const Key *keys = static_cast<const Key *>(pass.keys.data) + start;
    for (int first = threadIdx.x; first < count; first += LOADS * THREADS) {
        RegisterOf<Key> loaded[LOADS] = {};
#pragma unroll
        for (int load = 0; load < LOADS; load++)
            if (int i = first + load * THREADS; i < count)
                loaded[load] = keys[i];
#pragma unroll
        for (int load = 0; load < LOADS; load++)
            if (first + load * THREADS < count)
                atomicAdd(&counts[pass.digit().of(map.bin(loaded[load]))], 1u);
    }
}

template <class Key>
__device__ __forceinline__ void store_narrowed(const Scatter &pass, int64_t position,
                                               RegisterOf<Key> high_bits) {
    if (pass.narrowed_size == 1)
        static_cast<uint8_t *>(pass.keys_out)[position] = uint8_t(high_bits);
    else if (sizeof(Key) == 2 || pass.narrowed_size == 2)
        static_cast<uint16_t *>(pass.keys_out)[position] = uint16_t(high_bits);
    else if (sizeof(Key) == 4 || pass.narrowed_size == 4)
        static_cast<uint32_t *>(pass.keys_out)[position] = uint32_t(high_bits);
    else
        static_cast<uint64_t *>(pass.keys_out)[position] = high_bits;
}

/* Lives in shared memory. */
template <class Key, class Index, int ITEMS> struct ScatterTile {
    static constexpr bool INDEXED = !std::is_empty_v<Index>;
    static constexpr int TILE = ITEMS * RANK_THREADS;

    RadixRanker ranker;
    int64_t digit_bases[RADIX]; /* A key's output position is its digit's base plus its rank. */
    Key keys[TILE];
    Index indices[INDEXED ? TILE : 1];

    /* Scatters the keys from index `start` on. Once they are ranked, every thread calls
     * `find_offset`, and thread d gets where the tile's keys of digit d go. To spill no
     * registers, an offset that is ready is used before step 3, and any other is found after it. */
    template <bool OFFSET_IS_READY, class FindOffset>
    __device__ __forceinline__ void scatter(const Scatter &pass, int64_t start,
                                            int64_t start_in_row, WarpStriped layout,
                                            FindOffset find_offset) {
        BinMap<Key> map(pass.keys);

        /* 1. Load the keys and their indices. */
        RegisterOf<Key> own_keys[ITEMS] = {};
        [[maybe_unused]] Index own_indices[ITEMS] = {};
#pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            if (!layout.is_key(item))
                continue;
            int64_t i = start + layout.position(0) + item * WARP;
            own_keys[item] = static_cast<const Key *>(pass.keys.data)[i];
            if constexpr (INDEXED)
                own_indices[item] = pass.indices_in ? static_cast<const Index *>(pass.indices_in)[i]
                                                    : Index(start_in_row + layout.position(item));
        }

        /* 2. Rank the keys by their digit. A sort without indices always ranks full digits: code
         * for short digits too would spill its registers. */
        uint32_t ranks[ITEMS];
#pragma unroll
        for (int item = 0; item < ITEMS; item++)
            ranks[item] =
                layout.is_key(item) ? pass.digit().of(map.bin(own_keys[item])) : pass.digit().max();
        int digit_start = ranker.rank(layout, ranks, INDEXED ? pass.digit_bits : DIGIT_BITS);
        auto set_bases = [&] {
            int64_t base = find_offset() - int64_t{digit_start};
            /* The bound acts only if keys changed since their count. */
            if (pass.thread_has_digit())
                digit_bases[threadIdx.x] = gk_min(base, pass.keys.count - layout.count);
        };
        if (OFFSET_IS_READY)
            set_bases();

        /* 3. Put the items in the order of their ranks. */
#pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            if (!layout.is_key(item))
                continue;
            keys[ranks[item]] = Key(own_keys[item]);
            if constexpr (INDEXED)
                indices[ranks[item]] = own_indices[item];
        }
        if (!OFFSET_IS_READY)
            set_bases();
        __syncthreads();

        /* 4. Store to global memory. Adjacent threads take adjacent ranks, so stores coalesce. */
#pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            int rank = item * RANK_THREADS + int(threadIdx.x);
            if (layout.count < TILE && rank >= layout.count)
                break;
            Key key = keys[rank];
            int64_t position = digit_bases[pass.digit().of(map.bin(key))] + rank;
            if (INDEXED && pass.narrowed_size > 0)
                store_narrowed<Key>(pass, position, map.bin(key) >> pass.digit_bits);
            else if (!INDEXED || pass.keys_out)
                static_cast<Key *>(pass.keys_out)[position] = key;
            if constexpr (INDEXED) {
                if (pass.is_last)
                    static_cast<int64_t *>(pass.indices_out)[position] = indices[rank];
                else
                    static_cast<Index *>(pass.indices_out)[position] = indices[rank];
            }
        }
    }
};

} // namespace gk::counting

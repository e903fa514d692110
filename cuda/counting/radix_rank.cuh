/* Block-wide radix ranking, on which both radix sorts rest: each key's position in the stable sort
 * of its tile by one digit.
 *
 *   rank = the tile's keys with a lesser digit + the earlier keys with the same digit
 *
 * Each warp takes a contiguous part of the tile, 32 keys at a time, and has private digit counts.
 * Lanes with the same digit find each other by ballots, and the last of them advances the count. No
 * atomic is used, so equal digits cost nothing extra. A tile has fewer than 2**16 keys, so the
 * counts take 16 bits.
 */
#pragma once

#include "counting/counting.cuh"

namespace gk::counting {

constexpr int RANK_THREADS = 512;
constexpr int DIGIT_BITS = 8, SHORT_DIGIT_BITS = 6; /* Each bit costs a ballot. */
constexpr int RADIX = 1 << DIGIT_BITS;

/* A key's digit is (bin >> shift) % 2**bits. */
struct Digit {
    int shift, bits;

    __device__ uint32_t max() const { return (1u << bits) - 1; }
    template <class Bin> __device__ uint32_t of(Bin bin) const {
        return uint32_t(bin >> shift) & max();
    }
};

/* The fewest digits that cover `bits`, of about equal widths, from the least significant. */
struct Digits {
    int bits, count;

    __host__ __device__ explicit Digits(int bits)
        : bits(bits), count(int(gk_max(1, gk_ceil_div(bits, DIGIT_BITS)))) {}

    __host__ __device__ Digit operator[](int pass) const {
        int shift = bits * pass / count;
        return {.shift = shift, .bits = bits * (pass + 1) / count - shift};
    }
};

/* The warp-striped layout of a tile of `count` keys, in which every thread has the same number of
 * items. Items past the tile's end are padding: they must have the greatest digit, and so stay at
 * the end. */
struct WarpStriped {
    int count, items_per_thread;

    __device__ explicit WarpStriped(int count)
        : count(count), items_per_thread((count + RANK_THREADS - 1) / RANK_THREADS) {}
    __device__ int position(int item) const {
        return (warp_index() * items_per_thread + item) * WARP + lane_index();
    }
    __device__ bool is_key(int item) const {
        return item < items_per_thread &&
               (count == items_per_thread * RANK_THREADS || position(item) < count);
    }
};

/* Lives in shared memory. */
struct alignas(16) RadixRanker {
    uint16_t counts[RANK_THREADS / WARP][RADIX];

    /* `ranks` comes with each item's digit, of `bits` bits, and leaves with its rank. Thread d gets
     * back the rank at which digit d starts. Every thread has passed a barrier by then, and another
     * barrier must follow. */
    template <int ITEMS>
    __device__ __forceinline__ int rank(WarpStriped layout, uint32_t (&ranks)[ITEMS], int bits) {
        /* 1. Count each warp's digits. */
        uint16_t *warp_counts = counts[warp_index()];
        static_assert(sizeof counts[0] == WARP * sizeof(uint4));
        reinterpret_cast<uint4 *>(warp_counts)[lane_index()] = {0, 0, 0, 0};
        __syncwarp();
        if (bits <= SHORT_DIGIT_BITS)
            rank_in_warp<SHORT_DIGIT_BITS>(warp_counts, layout, ranks);
        else
            rank_in_warp<DIGIT_BITS>(warp_counts, layout, ranks);
        __syncthreads();
        /* 2. Scan the counts into offsets. */
        int digit_start = scan_counts();
        __syncthreads();
        /* 3. Add to each item's rank in its warp the offset of its digit. */
#pragma unroll
        for (int item = 0; item < ITEMS; item++)
            if (item < layout.items_per_thread)
                ranks[item] = warp_counts[ranks[item] % RADIX] + ranks[item] / RADIX - 1;
        return digit_start;
    }

    /* After `rank`, and until the next: how many of the tile's keys have the digit. */
    __device__ int count_of(uint32_t digit, Digit digits, WarpStriped layout) const {
        return (digit < digits.max() ? counts[0][digit + 1] : layout.count) - counts[0][digit];
    }

    /* Replaces each digit by n * RADIX + digit, where n is the key's rank, from 1, among the warp's
     * keys with that digit. */
    template <int BITS, int ITEMS>
    __device__ __forceinline__ static void rank_in_warp(uint16_t *warp_counts, WarpStriped layout,
                                                        uint32_t (&ranks)[ITEMS]) {
#pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            if (item < layout.items_per_thread) {
                uint32_t digit = ranks[item];
                uint32_t peers = lanes_with_same<BITS>(digit);
                uint32_t n = warp_counts[digit] + __popc(peers << (WARP - 1 - lane_index()));
                __syncwarp();
                if (peers >> lane_index() == 1) /* The last of the peers. */
                    warp_counts[digit] = uint16_t(n);
                __syncwarp();
                ranks[item] = n * RADIX + digit;
            }
        }
    }

    /* The exclusive prefix sum of the counts in the order (digit, warp). Thread d takes digit d. */
    __device__ __forceinline__ int scan_counts() {
        int digit_total = 0;
        if (threadIdx.x < RADIX)
            for (auto &warp_counts : counts)
                digit_total += warp_counts[threadIdx.x];
        int in_warp = warp_inclusive_sum(digit_total);
        int digit_start = sum_of_earlier_warps<RANK_THREADS>(in_warp) + in_warp - digit_total;
        if (threadIdx.x < RADIX) {
            int offset = digit_start;
            for (auto &warp_counts : counts) {
                int count = warp_counts[threadIdx.x];
                warp_counts[threadIdx.x] = uint16_t(offset);
                offset += count;
            }
        }
        return digit_start;
    }
};

} // namespace gk::counting

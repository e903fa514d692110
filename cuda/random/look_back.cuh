/* Decoupled look-back: each block publishes its counts, and adds up those of all earlier blocks.
 *
 * Blocks also add their counts to their group's. A block reads the earlier blocks of its group and
 * the earlier groups, with a thread for each, so no chain of blocks waits for one another.
 */
#pragma once

#include "random/random.cuh"

namespace gk::random {

/* Of one block or many. One word, so that it is published with no fence, and added all at once. */
struct Counts {
    uint64_t word;

    __device__ static Counts of_block(int values, int speculations) {
        return {uint64_t{1} << 56 | uint64_t(speculations) << 32 | uint64_t(values)};
    }
    __device__ int values() const { return static_cast<int>(word & UINT32_MAX); }
    __device__ int speculations() const { return static_cast<int>(word >> 32 & 0xFFFFFF); }
    __device__ int blocks() const { return static_cast<int>(word >> 56); }
};

/* In global memory. It starts as zeros, and a kernel leaves it so. */
struct LookBack {
    static constexpr int GROUP_BLOCKS = 128, GROUPS = 64, MAX_BLOCKS = GROUPS * GROUP_BLOCKS;
    static_assert(GROUPS + GROUP_BLOCKS <= BLOCK_THREADS);

    uint64_t counts[GROUPS + MAX_BLOCKS]; /* The groups', and then the blocks'. */
    unsigned finished_blocks;

    /* One thread of each block calls it. */
    __device__ __forceinline__ void publish(Counts own) {
        atomicExch(reinterpret_cast<Atomic64 *>(&counts[GROUPS + blockIdx.x]), Atomic64{own.word});
        atomic_add(&counts[blockIdx.x / GROUP_BLOCKS], own.word);
    }

    /* All threads call it. The earlier blocks have started, as blocks start in order. */
    __device__ __forceinline__ Counts sum_of_earlier_blocks() const {
        unsigned group = blockIdx.x / GROUP_BLOCKS, entry = threadIdx.x;
        bool is_group = entry < GROUPS;
        entry += is_group ? 0 : group * GROUP_BLOCKS;
        Counts seen = {0};
        if (entry < (is_group ? group : GROUPS + blockIdx.x))
            while (seen.blocks() < (is_group ? GROUP_BLOCKS : 1))
                seen.word = static_cast<const volatile uint64_t *>(counts)[entry];
        return {
            block_reduce<BLOCK_THREADS>(seen.word, [](uint64_t a, uint64_t b) { return a + b; })};
    }

    /* After that, the warp that published calls this. The last to do so restores the zeros. */
    __device__ __forceinline__ void finish() {
        __threadfence();
        __syncwarp();
        bool is_last = lane_index() == 0 && atomicAdd(&finished_blocks, 1u) == gridDim.x - 1;
        if (!__ballot_sync(ALL_LANES, is_last))
            return;
        __threadfence();
        for (unsigned entry = lane_index(); entry < GROUPS + gridDim.x; entry += WARP)
            counts[entry] = 0;
        if (is_last)
            finished_blocks = 0;
    }
};

} // namespace gk::random

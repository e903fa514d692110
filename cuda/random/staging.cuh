/* A warp's part of the result may have any alignment, and a store to part of a 32-byte sector is
 * slow. So its values are staged in shared memory at the alignment that they have in the result,
 * and are flushed in whole aligned lines: one 16-byte vector from each lane. */
#pragma once

#include "random/random.cuh"

namespace gk::random {

constexpr int FLUSH_BYTES = 2048; /* The most that is staged between two flushes. */
constexpr int VECTOR_BYTES = sizeof(uint4);
constexpr int LINE_VECTORS = WARP, LINE_BYTES = LINE_VECTORS * VECTOR_BYTES;
constexpr int FLUSH_VECTORS = FLUSH_BYTES / VECTOR_BYTES;
constexpr int STAGING_VECTORS = FLUSH_VECTORS + LINE_VECTORS;

/* A row has a word for each lane. */
template <gk_random_variant VARIANT>
constexpr int FLUSH_ROWS =
    FLUSH_BYTES / (WARP * GK_RANDOM_DRAWS_PER_WORD(VARIANT) * GK_RANDOM_VALUE_BYTES(VARIANT));

/* A warp's values in shared memory. Element i belongs at `line[i]` in the result, and those from
 * `start` to `end` - 1 are yet to be written. */
template <class Value> struct StagingBuffer {
    static constexpr int PER_LINE = LINE_BYTES / sizeof(Value);
    uint4 *vectors;
    Value *line;
    int start, end;

    __device__ StagingBuffer(uint4 *vectors, Value *target) : vectors(vectors) {
        start = end = reinterpret_cast<uintptr_t>(target) % LINE_BYTES / sizeof(Value);
        line = target - start;
    }

    __device__ Value *values() const { return reinterpret_cast<Value *>(vectors); }

    /* Value by value, for the first and last lines, which the warp shares with its neighbours. */
    __device__ void write_partial_line(int limit) const {
        for (int i = start + lane_index(); i < limit; i += WARP)
            line[i] = values()[i];
    }

    /* Writes the complete lines, and moves the incomplete one to the front. */
    __device__ __forceinline__ void flush() {
        int lines = end / PER_LINE, first_vector = 0;
        __syncwarp();
        if (start > 0 && lines > 0) {
            write_partial_line(PER_LINE);
            start = 0;
            first_vector = LINE_VECTORS;
        }
#pragma unroll
        for (int base = 0; base < FLUSH_VECTORS; base += WARP)
            if (int i = base + lane_index(); i >= first_vector && i < lines * LINE_VECTORS)
                __stwb(reinterpret_cast<uint4 *>(line) + i, vectors[i]);
        uint4 remainder = vectors[lines * LINE_VECTORS + lane_index()];
        __syncwarp();
        vectors[lane_index()] = remainder;
        __syncwarp();
        line += lines * PER_LINE;
        end -= lines * PER_LINE;
    }
};

} // namespace gk::random

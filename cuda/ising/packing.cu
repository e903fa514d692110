/* Spins of any width to bits and back, at the speed of memory.
 *
 * A thread moves 16 bytes of spins at a time, which are 2 to 16 bits, and the threads that share
 * a word combine theirs by shuffles. Elements are compared as bit patterns, several at once: the
 * sign bit tells which of the two patterns an element must equal.
 */
#include "ising/packing.cuh"

#include "common.cuh"

namespace gk::ising {
namespace {

/* Independent accesses that each thread keeps in flight. */
constexpr int CHUNKS_PER_THREAD = 4;

template <class Element> union Chunk {
    static constexpr int SPINS = sizeof(uint4) / sizeof(Element);
    static constexpr int PER_WORD = 32 / SPINS;
    uint4 vector;
    Element elements[SPINS];
    uint32_t quads[4];
};

/* Whole chunks of an aligned array take one access; the rest go element by element. */
template <class Element>
__device__ bool is_vector_access(const Element *spins, int64_t first, int64_t count) {
    return reinterpret_cast<uintptr_t>(spins) % sizeof(uint4) == 0 &&
           first + Chunk<Element>::SPINS <= count;
}

__device__ int64_t chunk_index(int k) {
    return (static_cast<int64_t>(blockIdx.x) * CHUNKS_PER_THREAD + k) * BLOCK_THREADS + threadIdx.x;
}

template <class Element>
__device__ Chunk<Element> encode_spins(gk_ising_spin_encoding encoding, uint32_t bits) {
    Chunk<Element> chunk;
    if constexpr (sizeof(Element) == 1) {
        /* The product moves each of four bits to the foot of its own byte. */
        for (int quad = 0; quad < 4; quad++)
            chunk.quads[quad] =
                ((bits >> 4 * quad & 15) * 0x00204081 & 0x01010101) * 0xFE + 0x01010101;
    } else {
        for (int i = 0; i < chunk.SPINS; i++)
            chunk.elements[i] = static_cast<Element>(bits >> i & 1 ? encoding.down : encoding.up);
    }
    return chunk;
}

template <class Element> __device__ uint32_t sign_bits(const Chunk<Element> &chunk) {
    uint32_t bits = 0;
    if constexpr (sizeof(Element) == 1) {
        /* The product gathers the four bytes' top bits in the top four. */
        for (int quad = 0; quad < 4; quad++)
            bits |= (chunk.quads[quad] & 0x80808080) * 0x00204081 >> 28 << 4 * quad;
    } else {
        for (int i = 0; i < chunk.SPINS; i++)
            bits |= static_cast<uint32_t>(chunk.elements[i] >> (8 * sizeof(Element) - 1)) << i;
    }
    return bits;
}

template <class Element>
__device__ Chunk<Element> load_chunk(gk_ising_spin_encoding encoding, const Element *spins,
                                     int64_t first, int64_t count) {
    Chunk<Element> chunk;
    if (is_vector_access(spins, first, count)) {
        chunk.vector = __ldg(reinterpret_cast<const uint4 *>(spins + first));
    } else {
#pragma unroll
        for (int i = 0; i < chunk.SPINS; i++)
            chunk.elements[i] =
                first + i < count ? spins[first + i] : static_cast<Element>(encoding.up);
    }
    return chunk;
}

__device__ void lower_to(int64_t *least, int64_t value) {
#ifdef __CUDACC__
    atomicMin(reinterpret_cast<long long *>(least), value);
#else
    *least = gk_min(*least, value);
#endif
}

/* Also lowers `first_bad` to each element that is no spin. */
template <class Element>
__global__ void pack_kernel(gk_ising_spin_encoding encoding, const Element *spins, int64_t count,
                            uint32_t *bits, int64_t *first_bad) {
    using Spins = Chunk<Element>;
    Spins chunks[CHUNKS_PER_THREAD];
#pragma unroll
    for (int k = 0; k < CHUNKS_PER_THREAD; k++)
        chunks[k] = load_chunk(encoding, spins, chunk_index(k) * Spins::SPINS, count);
#pragma unroll
    for (int k = 0; k < CHUNKS_PER_THREAD; k++) {
        int64_t first = chunk_index(k) * Spins::SPINS;
        uint32_t signs = sign_bits(chunks[k]);
        Spins expected = encode_spins<Element>(encoding, signs);
        uint32_t invalid_bits = 0;
        for (int quad = 0; quad < 4; quad++)
            invalid_bits |= chunks[k].quads[quad] ^ expected.quads[quad];
        if (invalid_bits && first < *first_bad) {
            int64_t bad = first, last = gk_min(first + Spins::SPINS, count) - 1;
            while (bad < last && (spins[bad] == encoding.up || spins[bad] == encoding.down))
                bad++;
            lower_to(first_bad, bad);
        }

        uint32_t word = signs << first % 32;
        for (int distance = 1; distance < Spins::PER_WORD; distance *= 2)
            word |= __shfl_xor_sync(~0U, word, distance);
        if (first % 32 == 0 && first < count)
            bits[first / 32] = word;
    }
}

/* A check with no `first_bad` passes. */
template <class Element>
__global__ void unpack_kernel(gk_ising_spin_encoding encoding, const uint32_t *__restrict__ bits,
                              int64_t count, Element *__restrict__ spins,
                              gk_ising_spin_check check) {
    using Spins = Chunk<Element>;
    int64_t first_bad = check.first_bad ? __ldg(check.first_bad) : count;
    uint32_t words[CHUNKS_PER_THREAD];
#pragma unroll
    for (int k = 0; k < CHUNKS_PER_THREAD; k++)
        words[k] = bits[gk_min(chunk_index(k) * Spins::SPINS, count - 1) / 32];
    if (first_bad < count) {
        if (thread_index() == 0)
            *check.report = {.is_found = true,
                             .index = first_bad,
                             .element = static_cast<const Element *>(check.spins)[first_bad]};
        return;
    }
#pragma unroll
    for (int k = 0; k < CHUNKS_PER_THREAD; k++) {
        int64_t first = chunk_index(k) * Spins::SPINS;
        Spins chunk = encode_spins<Element>(encoding, words[k] >> first % 32);
        if (is_vector_access(spins, first, count)) {
            *reinterpret_cast<uint4 *>(spins + first) = chunk.vector;
        } else {
#pragma unroll
            for (int i = 0; i < Spins::SPINS; i++)
                if (first + i < count)
                    spins[first + i] = chunk.elements[i];
        }
    }
}

__global__ void copy_pitched_kernel(const __grid_constant__ gk_ising_pitched_copy copy,
                                    int64_t words) {
    int64_t word = thread_index();
    if (word < words)
        copy.target[word] = gk_ising_pitched_copy_word(&copy, word);
}

int64_t packing_threads(gk_ising_spin_encoding encoding, int64_t count) {
    return gk_ceil_div(count * encoding.size, CHUNKS_PER_THREAD * sizeof(uint4));
}

gk_status pack(gk_context *context, gk_ising_spin_encoding encoding, const void *spins,
               int64_t count, uint32_t *bits, int64_t *first_bad) {
    /* Bytes of 0x7F make a number above any count. */
    GK_CUDA(context, cudaMemsetAsync(first_bad, 0x7F, sizeof *first_bad, stream(context)));
    return with_unsigned(encoding.size, [&](auto element) {
        using Element = decltype(element);
        return launch(context, pack_kernel<Element>, packing_threads(encoding, count), encoding,
                      static_cast<const Element *>(spins), count, bits, first_bad);
    });
}

gk_status unpack_or_report(gk_context *context, gk_ising_spin_encoding encoding,
                           const uint32_t *bits, int64_t count, void *spins,
                           gk_ising_spin_check check) {
    return with_unsigned(encoding.size, [&](auto element) {
        using Element = decltype(element);
        return launch(context, unpack_kernel<Element>, packing_threads(encoding, count), encoding,
                      bits, count, static_cast<Element *>(spins), check);
    });
}

gk_status unpack(gk_context *context, gk_ising_spin_encoding encoding, const uint32_t *bits,
                 int64_t count, void *spins) {
    return unpack_or_report(context, encoding, bits, count, spins, {});
}

gk_status copy_pitched(gk_context *context, const gk_ising_pitched_copy *copy) {
    int64_t words = gk_ising_total_words(&copy->layout, copy->target_pitch);
    return launch(context, copy_pitched_kernel, words, *copy, words);
}

} // namespace

const gk_ising_packing_ops packing_ops = {
    .pack = pack,
    .unpack = unpack,
    .unpack_or_report = unpack_or_report,
    .copy_pitched = copy_pitched,
};

} // namespace gk::ising

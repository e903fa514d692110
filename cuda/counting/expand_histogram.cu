/* The last step of the counting sort of core/counting/counting_sort.h: run-length decoding of a
 * histogram, in 16-byte stores.
 *
 * Blocks take equal tiles of the output, so skew does not matter. Most tiles lie within one entry's
 * run, and are plain fills. In the others each thread decodes consecutive positions, and a
 * transpose in shared memory makes the stores coalesced.
 */
#include "counting/run_decoder.cuh"

namespace gk::counting {
namespace {

constexpr int THREAD_VECTORS = 8;
constexpr int TILE_VECTORS = THREAD_VECTORS * BLOCK_THREADS;

/* `sorted` lies `misalignment` keys past a 16-byte boundary, where the first tile starts. */
template <class Key>
__global__ void expand_histogram_kernel(gk_counting_keys keys, const int64_t *__restrict__ offsets,
                                        int64_t entries, int misalignment,
                                        Key *__restrict__ sorted) {
    constexpr int KEYS = Vector<Key>::KEYS;
    /* Padded against bank conflicts. */
    __shared__ Vector<Key> decoded[BLOCK_THREADS][THREAD_VECTORS + 1];
    int64_t start = int64_t{blockIdx.x} * TILE_VECTORS * KEYS - misalignment;
    int64_t end = gk_min(start + TILE_VECTORS * KEYS, keys.count);
    RunDecoder<Key> decoder(keys, offsets, entries, gk_max(start, 0));

    /* A tile within one run is a fill. */
    if (decoder.entry_end >= end) {
        Vector<Key> vector = decoder.vector_at(start, end);
        for (int64_t i = start + threadIdx.x * KEYS; i < end; i += BLOCK_THREADS * KEYS)
            store_vector(vector, i, end, sorted);
        return;
    }

    /* Otherwise decode, searching only the tile's own entries, and store transposed. */
    decoder.last_entry =
        gk_counting_find_entry(offsets, decoder.entry, decoder.last_entry, end - 1);
    for (int i = 0; i < THREAD_VECTORS; i++)
        decoded[threadIdx.x][i] =
            decoder.vector_at(start + (threadIdx.x * THREAD_VECTORS + i) * KEYS, end);
    __syncthreads();
    for (int i = threadIdx.x; i < TILE_VECTORS; i += BLOCK_THREADS)
        store_vector(decoded[i / THREAD_VECTORS][i % THREAD_VECTORS], start + i * KEYS, end,
                     sorted);
}

} // namespace

gk_status expand_histogram(gk_context *context, const gk_counting_keys *keys,
                           const int64_t *offsets, void *sorted) {
    return with_unsigned(keys->key_size, [&](auto key) {
        using Key = decltype(key);
        int misalignment = reinterpret_cast<uintptr_t>(sorted) % 16 / sizeof(Key);
        int64_t tiles = gk_ceil_div(misalignment + keys->count, TILE_VECTORS * Vector<Key>::KEYS);
        return launch(context, expand_histogram_kernel<Key>, Grid{.blocks = tiles}, *keys, offsets,
                      gk_counting_entries(keys), misalignment, static_cast<Key *>(sorted));
    });
}

} // namespace gk::counting

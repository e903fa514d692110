/* Run-length encoding: the two passes of core/counting/run_length.h, with a block for each tile.
 *
 * Ballots make a bit mask of the tile's run heads. The bits before an item give the index of its
 * run, and the next bit after a head gives the run's length. Only a run that goes on past
 * the tile needs a search.
 */
#include "core/counting/run_length.h"
#include "counting/counting.cuh"

namespace gk::counting {
namespace {

constexpr int TILE = GK_COUNTING_RLE_TILE;
constexpr int THREADS = 256, ITEMS = TILE / THREADS;
static_assert(TILE == WARP * WARP); /* Each lane holds one word of the mask. */

/* A copy whose key size the compiler knows, so that a thread's loads are in flight together. */
template <class Key> __device__ gk_counting_rle specialised(gk_counting_rle rle) {
    rle.keys.key_size = sizeof(Key);
    return rle;
}

__device__ int64_t item_index(int item) {
    return int64_t{blockIdx.x} * TILE + item * THREADS + threadIdx.x;
}

__device__ int word_index(int item) { return item * (THREADS / WARP) + warp_index(); }

/* Lane i of every warp gets word i of the mask. */
__device__ __forceinline__ uint32_t find_heads(const gk_counting_rle &rle) {
    __shared__ uint32_t words[WARP];
    bool is_head[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        int64_t i = item_index(item);
        is_head[item] = gk_counting_is_run_head(&rle, gk_min(i, rle.items - 1)) && i < rle.items;
    }
#pragma unroll
    for (int item = 0; item < ITEMS; item++)
        if (uint32_t word = __ballot_sync(ALL_LANES, is_head[item]); lane_index() == 0)
            words[word_index(item)] = word;
    __syncthreads();
    return words[lane_index()];
}

template <class Key>
__global__ void count_runs_kernel(const __grid_constant__ gk_counting_rle rle) {
    uint32_t word = find_heads(specialised<Key>(rle));
    if (warp_index() > 0)
        return;
    int heads = warp_reduce(__popc(word), [](int a, int b) { return a + b; });
    if (threadIdx.x == 0)
        rle.tile_runs[blockIdx.x] = heads;
}

template <class Key>
__global__ void encode_runs_kernel(const __grid_constant__ gk_counting_rle given) {
    gk_counting_rle rle = specialised<Key>(given);
    __shared__ int64_t earlier_runs; /* Read once, since it may be in mapped memory. */
    __shared__ bool last_run_ends;
    int64_t end = (int64_t{blockIdx.x} + 1) * TILE;
    if (threadIdx.x == 0)
        earlier_runs = rle.tile_runs[blockIdx.x];
    if (threadIdx.x == WARP)
        last_run_ends = end < rle.items && gk_counting_is_run_head(&rle, end);
    uint32_t own_word = find_heads(rle);

    /* For this lane's word: the heads before it, and the first head after it, or 0. */
    int own_earlier = warp_inclusive_sum(__popc(own_word)) - __popc(own_word);
    uint32_t later_words = __ballot_sync(ALL_LANES, own_word != 0) & ~1u << lane_index();
    int next_word = later_words ? gk_lowest_bit(later_words) : 0;
    uint32_t next_heads = __shfl_sync(ALL_LANES, own_word, next_word);
    int own_next = later_words     ? next_word * WARP + gk_lowest_bit(next_heads)
                   : last_run_ends ? TILE
                                   : 0;

#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        int index = word_index(item), lane = lane_index();
        uint32_t word = __shfl_sync(ALL_LANES, own_word, index);
        int heads = __shfl_sync(ALL_LANES, own_earlier, index) + __popc(word << (WARP - 1 - lane));
        int next = __shfl_sync(ALL_LANES, own_next, index);
        if (uint32_t later_heads = word & ~1u << lane)
            next = index * WARP + gk_lowest_bit(later_heads);
        if (item_index(item) < rle.items)
            gk_counting_encode_item(&rle, item_index(item), word >> lane & 1,
                                    earlier_runs + heads - 1,
                                    next ? next - (index * WARP + lane) : 0);
    }
}

Grid tiles_of(const gk_counting_rle *rle) {
    return {.blocks = gk_ceil_div(rle->items, TILE), .threads = THREADS};
}

} // namespace

gk_status count_runs(gk_context *context, const gk_counting_rle *rle) {
    return with_unsigned(rle->keys.key_size, [&](auto key) {
        return launch(context, count_runs_kernel<decltype(key)>, tiles_of(rle), *rle);
    });
}

gk_status encode_runs(gk_context *context, const gk_counting_rle *rle) {
    return with_unsigned(rle->keys.key_size, [&](auto key) {
        return launch(context, encode_runs_kernel<decltype(key)>, tiles_of(rle), *rle);
    });
}

} // namespace gk::counting

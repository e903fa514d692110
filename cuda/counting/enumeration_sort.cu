/* Enumeration sort of one short row: a key's position is the number of keys that come before it.
 *
 * The work is quadratic, but the whole GPU shares it, with no barrier between blocks and no
 * scratch, and the range does not matter. A block ranks one key for each lane, and its warps divide
 * the keys to compare those with.
 */
#include "counting/counting.cuh"

namespace gk::counting {
namespace {

constexpr int THREADS = 1024;
constexpr int ITEMS = 4; /* For each thread in a tile. */

template <class Key>
__global__ void __launch_bounds__(THREADS)
    enumeration_sort_kernel(gk_counting_keys keys, Key *sorted, int64_t *order,
                            gk_counting_range *report) {
    using Code = RegisterOf<Key>;
    constexpr Code PADDING = ~Code{0}; /* It comes after every key, and is less than none. */
    alignas(16) __shared__ Code codes[ITEMS * THREADS];
    __shared__ uint32_t ranks[WARP];
    int count = int(keys.count);
    BinMap<Key> map(keys);
    auto code_at = [&](int i) {
        return i < count ? map.code(static_cast<const Key *>(keys.data)[i]) : PADDING;
    };
    int own_start = blockIdx.x * WARP, own_index = own_start + lane_index();
    Code own = code_at(own_index);
    if (warp_index() == 0)
        ranks[lane_index()] = 0;

    uint32_t rank = 0;
    for (int tile_start = 0; tile_start < count; tile_start += ITEMS * THREADS) {
        /* 1. Each warp loads its own keys, a warp's width at a time. */
#pragma unroll
        for (int item = 0; item < ITEMS; item++)
            codes[item * THREADS + threadIdx.x] =
                code_at(tile_start + item * THREADS + int(threadIdx.x));
        __syncwarp();

        /* 2. Equal keys come first if their index is less. Only the block's own need that test. */
        for (int first = warp_index() * WARP; first < min(ITEMS * THREADS, count - tile_start);
             first += THREADS) {
            auto add = [&](auto comes_first) {
#pragma unroll
                for (int i = 0; i < WARP; i++)
                    rank += comes_first(codes[first + i], i);
            };
            if (tile_start + first < own_start)
                add([&](Code other, int) { return other <= own; });
            else if (tile_start + first > own_start)
                add([&](Code other, int) { return other < own; });
            else
                add([&](Code other, int i) {
                    return i < lane_index() ? other <= own : other < own;
                });
        }
        __syncwarp();
    }

    /* 3. Sum the warps' counts, and store. */
    __syncthreads();
    atomicAdd(&ranks[lane_index()], rank);
    __syncthreads();
    if (warp_index() > 0 || own_index >= count)
        return;
    int position = min(int(ranks[lane_index()]), count - 1); /* The keys may have changed. */
    if (sorted)
        sorted[position] = map.key_of_code(own);
    if (order)
        order[position] = own_index;
    if (report && position == 0)
        report->not_min_code = ~uint64_t{own};
    if (report && position == count - 1)
        report->max_code = own;
}

} // namespace

gk_status enumeration_sort(gk_context *context, const gk_counting_keys *keys, void *sorted,
                           int64_t *order, gk_counting_range *report) {
    Grid grid = {.blocks = gk_ceil_div(keys->count, WARP), .threads = THREADS};
    return with_unsigned(keys->key_size, [&](auto key) {
        using Key = decltype(key);
        return launch(context, enumeration_sort_kernel<Key>, grid, *keys,
                      static_cast<Key *>(sorted), order, report);
    });
}

} // namespace gk::counting

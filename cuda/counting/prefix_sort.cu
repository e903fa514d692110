/* A radix sort of only the high bits of 64-bit keys, their *prefix*, and then an enumeration sort
 * of each run of keys that share one.
 *
 * A key moves left past the greater keys of its run, and right past the lesser. A run of more than
 * MAX_RUN keys must be in order already, as one of equal keys is, and else the sort fails.
 */
#include "counting/counting.cuh"

namespace gk::counting {
namespace {

constexpr int MAX_RUN = 128;
constexpr int ITEMS = 8, TILE = ITEMS * BLOCK_THREADS;
static_assert(2 * MAX_RUN == BLOCK_THREADS); /* Each thread loads one key of the halo. */

/* The keys from `first` up to `end` exist, counted from the tile's start. Returns whether it did.
 */
__device__ __forceinline__ bool sort_runs(const uint64_t *bins, int first, int end,
                                          BinMap<uint64_t> map, int low_bits, uint64_t *sorted) {
    uint64_t prefix_mask = ~gk_low_bits(low_bits);
    bool fails = false;
#pragma unroll 2
    for (int i = threadIdx.x; i < min(end, TILE); i += BLOCK_THREADS) {
        uint64_t own = bins[i];
        auto in_run = [&](int j) {
            return j >= first && j < end && !((bins[j] ^ own) & prefix_mask);
        };
        int position = i;
        if (in_run(i - 1) | in_run(i + 1)) {
            bool is_long = in_run(i - MAX_RUN) | in_run(i + MAX_RUN);
            int left = i - 1, right = i + 1;
#pragma unroll 1
            for (; !is_long && in_run(left); left--)
                position -= bins[left] > own;
#pragma unroll 1
            for (; !is_long && in_run(right); right++)
                position += bins[right] < own;
            if (is_long || right - left - 1 > MAX_RUN)
                fails |= i + 1 < end && own > bins[i + 1];
        }
        sorted[position] = map.key(own);
    }
    return !fails;
}

__global__ void sort_runs_kernel(gk_counting_keys keys, int low_bits, uint64_t *__restrict__ sorted,
                                 uint32_t *has_failed) {
    __shared__ uint64_t room[TILE + 2 * MAX_RUN];
    BinMap<uint64_t> map(keys);
    int64_t start = int64_t{blockIdx.x} * TILE;
    const uint64_t *data = static_cast<const uint64_t *>(keys.data) + start;
    auto sort_tile = [&](int first, int end, bool is_whole) {
        uint64_t loaded[ITEMS + 1];
#pragma unroll
        for (int item = 0; item <= ITEMS; item++) {
            int i = item * BLOCK_THREADS + int(threadIdx.x) - MAX_RUN;
            loaded[item] = is_whole || (i >= first && i < end) ? data[i] : 0;
        }
#pragma unroll
        for (int item = 0; item <= ITEMS; item++)
            room[item * BLOCK_THREADS + threadIdx.x] = map.bin(loaded[item]);
        __syncthreads();
        if (!sort_runs(room + MAX_RUN, is_whole ? INT32_MIN : first, is_whole ? INT32_MAX : end,
                       map, low_bits, sorted + start))
            *has_failed = true;
    };
    if (start > 0 && keys.count - start >= TILE + MAX_RUN) /* A copy of the code without bounds. */
        sort_tile(0, 0, true);
    else
        sort_tile(start > 0 ? -MAX_RUN : 0, int(gk_min(keys.count - start, TILE + MAX_RUN)), false);
}

} // namespace

gk_status prefix_sort(gk_context *context, const gk_counting_keys *keys, int low_bits, void *sorted,
                      uint32_t *has_failed) {
    const gk_scratch_block *mark = context->scratch;
    uint64_t *by_prefix;
    GK_TRY(GK_SCRATCH(context, &backend, keys->count, by_prefix));
    gk_counting_keys prefixes = *keys;
    prefixes.shift += low_bits;
    prefixes.max_bin >>= low_bits;
    GK_TRY(device_radix_sort_with_spare(context, &prefixes, by_prefix, sorted));
    gk_counting_keys runs = *keys;
    runs.data = by_prefix;
    GK_TRY(launch(context, sort_runs_kernel, Grid{.blocks = gk_ceil_div(keys->count, TILE)}, runs,
                  low_bits, static_cast<uint64_t *>(sorted), has_failed));
    gk_rewind_scratch(context, mark);
    return GK_OK;
}

} // namespace gk::counting

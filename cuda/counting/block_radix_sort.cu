/* LSD radix sort in shared memory, of as many whole rows as fit a block: one read and one write of
 * global memory.
 *
 * The tile is sorted as a whole, by row << bin_bits | bin, which keeps its rows apart. The bins
 * stay where they were loaded, and each pass moves only a permutation of 16-bit positions.
 */
#include "counting/radix_rank.cuh"

namespace gk::counting {
namespace {

template <class Key> struct SharedTile {
    static constexpr int ITEMS = sizeof(Key) == 8 ? 8 : 16;
    static constexpr int TILE = ITEMS * RANK_THREADS;

    RadixRanker ranker;
    RegisterOf<Key> bins[TILE];
    uint16_t origins[TILE]; /* The keys' original positions, in the order so far. */
};

struct BlockSort {
    gk_counting_keys keys;
    int tile_keys, bin_bits;
    Digits digits; /* Of row << bin_bits | bin. */
    void *sorted;
    int64_t *order;
};

template <class Key>
__device__ __forceinline__ void sort_tile(const BlockSort &sort, int64_t start,
                                          WarpStriped layout) {
    constexpr int ITEMS = SharedTile<Key>::ITEMS;
    SharedTile<Key> &shared = *shared_memory<SharedTile<Key>>();
    BinMap<Key> map(sort.keys);
    uint32_t row_length = uint32_t(sort.keys.row_length);

    /* 1. Load the bins. */
    uint32_t origins[ITEMS];
    const Key *keys = static_cast<const Key *>(sort.keys.data) + start;
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        origins[item] = layout.is_key(item) ? layout.position(item) : 0;
        RegisterOf<Key> bin = map.bin(keys[origins[item]]);
        if (layout.is_key(item))
            shared.bins[origins[item]] = bin;
    }
    __syncthreads();

    /* 2. Each radix pass ranks the keys by one digit, and permutes their origins. */
    for (int pass = 0; pass < sort.digits.count; pass++) {
        /* The row and the bin may need over 64 bits together, so each gives its part of the digit.
         * The row's is taken from row << DIGIT_BITS, which keeps its shift from being negative. */
        Digit digit = sort.digits[pass];
        Digit row_part = {.shift = int(gk_max(digit.shift + DIGIT_BITS - sort.bin_bits, 0)),
                          .bits = digit.bits};
        [[maybe_unused]] /* nvcc 12.0 overlooks its use. */
        Digit bin_part = digit.shift < sort.bin_bits ? digit : Digit{.shift = 0, .bits = 0};
        uint32_t ranks[ITEMS];
#pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            if (pass > 0 && layout.is_key(item))
                origins[item] = shared.origins[layout.position(item)];
            uint32_t value = bin_part.of(shared.bins[origins[item]]) |
                             row_part.of(origins[item] / row_length << DIGIT_BITS);
            ranks[item] = layout.is_key(item) ? value : RADIX - 1;
        }
        shared.ranker.rank(layout, ranks, DIGIT_BITS);
#pragma unroll
        for (int item = 0; item < ITEMS; item++)
            if (layout.is_key(item))
                shared.origins[ranks[item]] = uint16_t(origins[item]);
        __syncthreads();
    }

    /* 3. Store the keys and their indices through the permutation. */
#pragma unroll 4
    for (int i = threadIdx.x; i < layout.count; i += RANK_THREADS) {
        uint32_t origin = shared.origins[i];
        if (sort.sorted)
            static_cast<Key *>(sort.sorted)[start + i] = map.key(shared.bins[origin]);
        if (sort.order)
            sort.order[start + i] = origin % row_length;
    }
}

template <class Key>
__global__ void __launch_bounds__(RANK_THREADS, 2)
    block_radix_sort_kernel(const __grid_constant__ BlockSort sort) {
    int64_t start = int64_t{blockIdx.x} * sort.tile_keys;
    sort_tile<Key>(sort, start, WarpStriped(int(gk_min(sort.tile_keys, sort.keys.count - start))));
}

} // namespace

bool fits_block_radix_sort(const gk_counting_keys *keys) {
    return keys->row_length <=
           (keys->key_size == 8 ? SharedTile<uint64_t>::TILE : SharedTile<uint32_t>::TILE);
}

gk_status block_radix_sort(gk_context *context, const gk_counting_keys *keys, void *sorted,
                           int64_t *order) {
    return with_unsigned(keys->key_size, [&](auto key) {
        using Key = decltype(key);
        int64_t tile_rows = gk_min(SharedTile<Key>::TILE, keys->count) / keys->row_length;
        int bin_bits = gk_bit_length(keys->max_bin);
        BlockSort sort = {.keys = *keys,
                          .tile_keys = int(tile_rows * keys->row_length),
                          .bin_bits = bin_bits,
                          .digits = Digits(bin_bits + gk_bit_length(tile_rows - 1)),
                          .sorted = sorted,
                          .order = order};
        Grid grid = {.blocks = gk_ceil_div(keys->count, sort.tile_keys),
                     .threads = RANK_THREADS,
                     .shared_bytes = sizeof(SharedTile<Key>)};
        return launch(context, block_radix_sort_kernel<Key>, grid, sort);
    });
}

} // namespace gk::counting

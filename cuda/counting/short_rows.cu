/* Sorts rows that fit in shared memory, as many to a block as will go: one read, and one write. */
#include "counting/rank.cuh"

namespace gk {
namespace {

/* Whole rows. */
struct Tile {
    int64_t first;
    int count;

    __device__ Tile(const gk_keys &keys, int tile_keys)
        : first(int64_t{blockIdx.x} * tile_keys),
          count(int(gk_min(tile_keys, keys.count - first))) {}
};

/* ---- Short rows: the tile is sorted by digits as a whole, and then once more by row. ---- */

template <class Key> struct Staging {
    static constexpr int ITEMS = sizeof(Key) == 8 ? 8 : 16;
    static constexpr int TILE = ITEMS * RANK_THREADS;
    static_assert(TILE / (GK_TINY_ROW + 1) < DIGITS, "a row's number is one digit");

    Ranker ranker;
    WordOf<Key> bins[TILE];
    uint16_t origins[TILE]; /* The places that the keys came from, in the order so far. */
};

template <class Key>
__global__ void __launch_bounds__(RANK_THREADS, 2)
    sort_tile(gk_keys keys, int tile_keys, Digits digits, Key *sorted, int64_t *order) {
    constexpr int ITEMS = Staging<Key>::ITEMS;
    Staging<Key> &shared = *shared_memory<Staging<Key>>();
    Coder<Key> coder(keys);
    Tile tile(keys, tile_keys);
    Items items(tile.count);
    uint32_t length = uint32_t(keys.length);

    uint32_t origins[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        int at = origins[item] = items.place(item);
        if (item < items.each)
            shared.bins[at] = at < tile.count
                                  ? coder.bin(static_cast<const Key *>(keys.data)[tile.first + at])
                                  : ~WordOf<Key>{0};
    }

    int passes = digits.count + (uint32_t(tile.count) > length);
    for (int pass = 0; pass < passes; pass++) {
        Digit digit = digits[pass];
        uint32_t places[ITEMS];
#pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            if (item >= items.each)
                continue;
            if (pass > 0)
                origins[item] = shared.origins[items.place(item)];
            places[item] =
                pass < digits.count ? digit.of(shared.bins[origins[item]]) : origins[item] / length;
        }
        shared.ranker.rank(items, places);
#pragma unroll
        for (int item = 0; item < ITEMS; item++)
            if (item < items.each)
                shared.origins[places[item]] = uint16_t(origins[item]);
        __syncthreads();
    }

    for (int at = threadIdx.x; at < tile.count; at += RANK_THREADS) {
        uint32_t origin = shared.origins[at];
        if (sorted)
            sorted[tile.first + at] = coder.key(shared.bins[origin]);
        if (order)
            order[tile.first + at] = origin % length;
    }
}

/* ---- Tiny rows: a key's place is the number of keys that go before it. ---- */

constexpr int TINY_ITEMS = 8;
constexpr int TINY_TILE = TINY_ITEMS * BLOCK_THREADS;

template <class Key>
__global__ void compare_all(gk_keys keys, int tile_keys, Key *sorted, int64_t *order) {
    using Word = WordOf<Key>;
    __shared__ Word bins[TINY_TILE];
    Coder<Key> coder(keys);
    Tile tile(keys, tile_keys);
    uint32_t length = uint32_t(keys.length);
#pragma unroll
    for (int item = 0; item < TINY_ITEMS; item++)
        if (int at = item * BLOCK_THREADS + int(threadIdx.x); at < tile.count)
            bins[at] = coder.bin(static_cast<const Key *>(keys.data)[tile.first + at]);
    __syncthreads();

    for (int at = threadIdx.x; at < tile.count; at += BLOCK_THREADS) {
        uint32_t column = at % length;
        const Word *row = bins + (at - column);
        Word own = bins[at];
        uint32_t before = 0;
#pragma unroll 4
        for (uint32_t other = 0; other < length; other++) {
            if constexpr (sizeof(Word) == 4) /* One comparison of pairs breaks ties too. */
                before += (uint64_t{row[other]} << 32 | other) < (uint64_t{own} << 32 | column);
            else
                before += other < column ? row[other] <= own : row[other] < own;
        }
        int64_t place = tile.first + (at - column) + before;
        if (sorted)
            sorted[place] = coder.key(own);
        if (order)
            order[place] = column;
    }
}

} // namespace

int64_t longest_short_row(int key_size) {
    return key_size == 8 ? Staging<uint64_t>::TILE : Staging<uint32_t>::TILE;
}

gk_status sort_short_rows(gk_context *context, const gk_keys *keys, void *sorted, int64_t *order) {
    return with_unsigned(keys->size, [&](auto key) {
        using Key = decltype(key);
        int tile_keys = int(Staging<Key>::TILE / keys->length * keys->length);
        Grid grid = {gk_ceil_div(keys->count, tile_keys), RANK_THREADS, sizeof(Staging<Key>)};
        return launch(context, sort_tile<Key>, grid, *keys, tile_keys, Digits(*keys),
                      static_cast<Key *>(sorted), order);
    });
}

gk_status sort_tiny_rows(gk_context *context, const gk_keys *keys, void *sorted, int64_t *order) {
    int tile_keys = int(TINY_TILE / keys->length * keys->length);
    return with_unsigned(keys->size, [&](auto key) {
        using Key = decltype(key);
        return launch(context, compare_all<Key>, Grid{gk_ceil_div(keys->count, tile_keys)}, *keys,
                      tile_keys, static_cast<Key *>(sorted), order);
    });
}

} // namespace gk

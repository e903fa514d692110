/* A block's part of a histogram pass of any size, privatised in shared memory.
 *
 * A block takes a tile of keys. If the rows that the tile touches have no more entries than shared
 * memory has slots, each entry gets its own. Otherwise the slots are a direct-mapped cache: a
 * sample of the tile picks one entry for each, and the other entries take global atomics. Frequent
 * keys tend to win their slots, so that no global address is contended.
 */
#pragma once

#include "core/counting/histogram.h"
#include "counting/counting.cuh"

namespace gk::counting::histogram_tile {

using Pass = gk_counting_histogram_pass;

constexpr int THREADS = 512, BLOCKS_PER_MULTIPROCESSOR = 2;
constexpr int LOADS = 4; /* In flight for each thread. */
/* Many times the slots, so that flushing them costs little. A tile's fixed-point sum is at most
 * 2**17 * 2**62, which 96 bits hold. */
constexpr int MAX_TILE = 1 << 17;
constexpr int SHARED_BYTES = 64 << 10; /* All that the oldest GPUs give a block. */
constexpr uint32_t NO_ENTRY = ~0u;

/* A slot has a tag and its limbs. */
constexpr int slots_for(int limbs) { return SHARED_BYTES / (4 * (1 + limbs)); }

/* ---- The kinds of histogram ----
 *
 * Each says what value a key contributes, how two values combine, and how one is added atomically
 * to a slot or to the global histogram. A slot has 32-bit limbs, with limb i at limbs[i * SLOTS].
 */

struct Counts {
    using Value = uint32_t;
    static constexpr int LIMBS = 1, SLOTS = slots_for(LIMBS);
    static constexpr bool WEIGHTED = false;

    __device__ static Value value_of(const uint32_t *, double) { return 1; }
    __device__ static Value combine(Value a, Value b) { return a + b; }
    __device__ static void add_to_slot(uint32_t *limbs, Value value) { atomicAdd(limbs, value); }
    __device__ static Value read_slot(const uint32_t *limbs) { return *limbs; }
    __device__ static void add_to_global(void *histogram, int64_t entry, Value value) {
        if (value)
            atomic_add(static_cast<int64_t *>(histogram) + entry, value);
    }
};

struct MaxExponents {
    using Value = uint32_t;
    static constexpr int LIMBS = 1, SLOTS = slots_for(LIMBS);
    static constexpr bool WEIGHTED = true;

    __device__ static Value value_of(const uint32_t *, double weight) {
        return gk_counting_exponent(weight);
    }
    __device__ static Value combine(Value a, Value b) { return a > b ? a : b; }
    __device__ static void add_to_slot(uint32_t *limbs, Value value) { atomicMax(limbs, value); }
    __device__ static Value read_slot(const uint32_t *limbs) { return *limbs; }
    __device__ static void add_to_global(void *histogram, int64_t entry, Value value) {
        if (value)
            atomicMax(static_cast<uint32_t *>(histogram) + entry, value);
    }
};

/* Fixed-point accumulators. Whichever atomic addition wraps a limb carries into the next, so the
 * total is exact in any order. */
struct Sums {
    using Value = gk_counting_accumulator;
    static constexpr int LIMBS = 3, SLOTS = slots_for(LIMBS);
    static constexpr bool WEIGHTED = true;

    __device__ static Value value_of(const uint32_t *max_exponent, double weight) {
        return gk_counting_sign_extend(gk_counting_to_fixed_point(weight, *max_exponent));
    }
    __device__ static Value combine(Value a, Value b) { return gk_counting_add(a, b); }
    __device__ static void add_to_slot(uint32_t *limbs, Value value) {
        uint32_t low = uint32_t(value.low);
        bool carry = atomicAdd(limbs, low) + low < low;
        uint64_t middle = (value.low >> 32) + carry; /* Its bits from 32 up carry into limb 2. */
        middle += atomicAdd(limbs + SLOTS, uint32_t(middle));
        if (uint32_t high = uint32_t(value.high + (middle >> 32)))
            atomicAdd(limbs + 2 * SLOTS, high);
    }
    __device__ static Value read_slot(const uint32_t *limbs) {
        return {.low = uint64_t{limbs[SLOTS]} << 32 | limbs[0],
                .high = uint64_t(gk_to_signed(4, limbs[2 * SLOTS]))};
    }
    __device__ static void add_to_global(void *histogram, int64_t entry, Value value) {
        Value *sum = static_cast<Value *>(histogram) + entry;
        if (value.low)
            value.high += atomic_add(&sum->low, value.low) + value.low < value.low;
        if (value.high)
            atomic_add(&sum->high, value.high);
    }
};

template <class Kind> constexpr bool IS_SUMS = std::is_same_v<Kind, Sums>;

/* ---- A block's work ---- */

/* A block's keys. Its entries are numbered from the start of its first row. */
template <class Key> struct Tile {
    const Key *keys;
    BinMap<Key> map;
    int64_t start, bins, first_entry, entries;
    int count;
    /* Key i is in the tile's row (phase + i) / period. The period is the length of a row, capped so
     * that the division takes 32 bits. A tile crosses at most one end of a longer row, and `phase`
     * puts the end of the capped row there too. */
    uint32_t period, phase;

    __device__ Tile(const Pass &pass, int64_t index, int tile_keys) : map(pass.keys) {
        start = index * tile_keys;
        keys = static_cast<const Key *>(pass.keys.data) + start;
        count = int(gk_min(tile_keys, pass.keys.count - start));
        bins = gk_counting_bins(&pass.keys);
        int64_t row = (pass.chunk_start + start) / pass.keys.row_length;
        int64_t left_in_row = (row + 1) * pass.keys.row_length - (pass.chunk_start + start);
        period = uint32_t(gk_min(pass.keys.row_length, MAX_TILE));
        phase = period - uint32_t(gk_min(left_in_row, period));
        first_entry = row * bins;
        entries = ((phase + count - 1) / period + 1) * bins;
    }

    __device__ uint64_t entry(int i, Key key) const {
        uint64_t bin = map.clamped_bin(key);
        return entries == bins ? bin : (phase + i) / period * bins + bin;
    }
};

template <class Kind> struct PrivateHistogram {
    /* The entry that each slot holds. Always slot_of(tags[s]) == s, also for the initial tags[s] =
     * s, since slot_of is the identity below SLOTS. If every entry has a slot, sums keep their
     * largest exponents here instead, which are faster to gather than from global memory. */
    uint32_t tags[Kind::SLOTS];
    uint32_t limbs[Kind::LIMBS * Kind::SLOTS];

    __device__ void reset(int slot, uint32_t tag) {
        tags[slot] = tag;
        for (int limb = 0; limb < Kind::LIMBS; limb++)
            limbs[limb * Kind::SLOTS + slot] = 0;
    }

    /* The hash differs between blocks, so that two frequent keys seldom keep colliding. */
    __device__ static uint32_t slot_of(uint32_t entry) {
        constexpr uint32_t GOLDEN = 0x9E3779B1;
        return (entry + (entry / Kind::SLOTS * ((blockIdx.x + 1) * GOLDEN) >> 16)) % Kind::SLOTS;
    }

    /* Each slot goes to whichever sampled entry claims it last. */
    template <class Key> __device__ void assign_slots_by_sampling(const Tile<Key> &tile) {
        constexpr int NEIGHBOURS = 8; /* Sampled together, since they share a sector of memory. */
        int spacing = int(gk_max(NEIGHBOURS, tile.count / (Kind::SLOTS / NEIGHBOURS)));
        for (int sample = threadIdx.x; sample < Kind::SLOTS; sample += THREADS) {
            int i = sample / NEIGHBOURS * spacing + sample % NEIGHBOURS;
            uint64_t entry = i < tile.count ? tile.entry(i, tile.keys[i]) : NO_ENTRY;
            if (entry < NO_ENTRY)
                atomicExch(&tags[slot_of(uint32_t(entry))], uint32_t(entry));
        }
    }
};

template <class Element>
__device__ __forceinline__ void load_striped(const Element *data, int first, int count,
                                             uint64_t (&loaded)[LOADS]) {
#pragma unroll
    for (int load = 0; load < LOADS; load++)
        loaded[load] = first + load * THREADS < count ? data[first + load * THREADS] : 0;
}

__device__ __forceinline__ void load_weights(const Pass &pass, int64_t start, int first, int count,
                                             uint64_t (&loaded)[LOADS]) {
    const void *data = pass.weights;
    switch (pass.weight_dtype.size) {
    case 1: return load_striped(static_cast<const uint8_t *>(data) + start, first, count, loaded);
    case 2: return load_striped(static_cast<const uint16_t *>(data) + start, first, count, loaded);
    case 4: return load_striped(static_cast<const uint32_t *>(data) + start, first, count, loaded);
    default: return load_striped(static_cast<const uint64_t *>(data) + start, first, count, loaded);
    }
}

/* Calls `add(entry, value)` for the tile's keys. A thread first combines the weights of its own
 * successive keys that share an entry, since the hardware aggregates a warp's atomics on one
 * address only for increments. */
template <class Kind, class Key, class Observe, class Add>
__device__ __forceinline__ void accumulate_tile(const Pass &pass, const Tile<Key> &tile,
                                                const uint32_t *max_exponents, Observe observe,
                                                Add add) {
    uint64_t pending_entry = 0;
    typename Kind::Value pending = {}; /* Adding this changes nothing. */
    for (int first = threadIdx.x; first < tile.count; first += LOADS * THREADS) {
        uint64_t keys[LOADS], weights[LOADS] = {};
        load_striped(tile.keys, first, tile.count, keys);
        if (Kind::WEIGHTED)
            load_weights(pass, tile.start, first, tile.count, weights);
#pragma unroll
        for (int load = 0; load < LOADS; load++) {
            int i = first + load * THREADS;
            if (i >= tile.count)
                break;
            observe(Key(keys[load]));
            uint64_t entry = tile.entry(i, Key(keys[load]));
            double weight = Kind::WEIGHTED ? gk_to_double(pass.weight_dtype, weights[load]) : 1;
            auto value = Kind::value_of(IS_SUMS<Kind> ? max_exponents + entry : nullptr, weight);
            if (!Kind::WEIGHTED) {
                add(entry, value);
            } else if (entry == pending_entry) {
                pending = Kind::combine(pending, value);
            } else {
                add(pending_entry, pending);
                pending_entry = entry;
                pending = value;
            }
        }
    }
    if (Kind::WEIGHTED)
        add(pending_entry, pending);
}

/* Adds a tile to the histogram, and calls `observe` with each key. A barrier must come between two
 * calls. */
template <class Kind, class Key, class Observe>
__device__ __forceinline__ void add_tile(const Pass &pass, const Tile<Key> &tile, Observe observe) {
    using Value = typename Kind::Value;
    PrivateHistogram<Kind> &shared = *shared_memory<PrivateHistogram<Kind>>();
    const uint32_t *max_exponents = IS_SUMS<Kind> ? pass.max_exponents + tile.first_entry : nullptr;

    /* Each branch flushes for itself: nvcc 13.0 reads the wrong address if one loop chooses between
     * a slot and its tag. */
    auto flush = [&](int slot, uint32_t entry) {
        Kind::add_to_global(pass.histogram, tile.first_entry + entry,
                            Kind::read_slot(&shared.limbs[slot]));
    };

    if (tile.entries <= Kind::SLOTS) {
        int slots = int(tile.entries);
        for (int slot = threadIdx.x; slot < slots; slot += THREADS)
            shared.reset(slot, IS_SUMS<Kind> ? max_exponents[slot] : 0);
        __syncthreads();
        accumulate_tile<Kind>(pass, tile, shared.tags, observe, [&](uint64_t entry, Value value) {
            Kind::add_to_slot(&shared.limbs[uint32_t(entry)], value);
        });
        __syncthreads();
        for (int slot = threadIdx.x; slot < slots; slot += THREADS)
            flush(slot, slot);
        return;
    }

    /* Otherwise a key goes to its entry's slot, or to the global histogram if that has none. */
    for (int slot = threadIdx.x; slot < Kind::SLOTS; slot += THREADS)
        shared.reset(slot, slot);
    __syncthreads();
    shared.assign_slots_by_sampling(tile);
    __syncthreads();
    accumulate_tile<Kind>(pass, tile, max_exponents, observe, [&](uint64_t entry, Value value) {
        uint32_t slot = shared.slot_of(uint32_t(entry));
        if (shared.tags[slot] == entry)
            Kind::add_to_slot(&shared.limbs[slot], value);
        else
            Kind::add_to_global(pass.histogram, tile.first_entry + entry, value);
    });
    __syncthreads();
    for (int slot = threadIdx.x; slot < Kind::SLOTS; slot += THREADS)
        flush(slot, shared.tags[slot]);
}

template <class Kind> int choose_tile_keys(gk_context *context, const gk_counting_keys &keys) {
    constexpr int MIN_TILE = LOADS * THREADS;
    int multiprocessors = hardware(context).multiprocessors;
    int64_t bins = gk_counting_bins(&keys);
    int64_t fitting_keys = (Kind::SLOTS / bins - 1) * keys.row_length;
    int64_t tile_keys;
    if (keys.row_length < MAX_TILE && fitting_keys >= MIN_TILE) {
        /* Enough tiles to balance the load, with so few rows that all entries fit. */
        tile_keys = gk_min(keys.count / (12 * multiprocessors), fitting_keys);
        tile_keys = gk_clamp(tile_keys, MIN_TILE, MAX_TILE) / MIN_TILE * MIN_TILE;
    } else {
        /* Each tile flushes its slots, so take the fewest that make whole waves of blocks. */
        int64_t wave = BLOCKS_PER_MULTIPROCESSOR * multiprocessors;
        tile_keys = gk_ceil_div(keys.count, gk_round_up(gk_ceil_div(keys.count, MAX_TILE), wave));
        tile_keys = gk_round_up(gk_max(tile_keys, gk_min(bins, Kind::SLOTS)), MIN_TILE);
    }
    return int(tile_keys);
}

} // namespace gk::counting::histogram_tile

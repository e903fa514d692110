/* A block's part of a histogram pass of any size, privatised in shared memory.
 *
 * If the elements that a tile may touch are no more than shared memory has slots, each gets its own.
 * Otherwise the slots are a direct-mapped cache: the tile's first items claim them, and the other
 * elements take global atomics. Frequent keys tend to come first, so no global address is contended.
 */
#pragma once

#include "counting/histogram_lookups.cuh"

namespace gk::counting::histograms {

template <class Kind> struct PrivateHistogram {
    using Value = typename Kind::Value;
    static constexpr uint32_t UNCLAIMED = ~0u;

    void *global; /* At the tile's first element. */
    uint32_t *words, *tags;
    int slots;
    bool is_cache;

    /* A cache needs no more slots than there are `items`. A barrier must follow. */
    __device__ PrivateHistogram(void *global, const Layout &layout, int64_t elements, int64_t items)
        : global(global), words(shared_memory<uint32_t>() + layout.table_bytes / 4),
          is_cache(elements >= layout.words / Kind::WORDS || items == 0) {
        slots = int(is_cache ? gk_min(layout.words / (Kind::WORDS + 1), items / 2) : elements);
        tags = words + Kind::WORDS * slots;
        for (int word = threadIdx.x; word < (Kind::WORDS + is_cache) * slots; word += THREADS)
            words[word] = word < Kind::WORDS * slots ? 0 : UNCLAIMED;
    }

    /* The hash spreads consecutive elements evenly. It differs between blocks, so that two frequent
     * keys seldom keep colliding. */
    __device__ uint32_t slot_of(uint32_t element) const {
        constexpr uint32_t GOLDEN = 0x9E3779B1;
        return __umulhi((element ^ blockIdx.x * GOLDEN) * GOLDEN, uint32_t(slots));
    }

    __device__ __forceinline__ void add_to_cache(uint32_t element, Value value, bool claims) const {
        uint32_t slot = slot_of(element), tag = UNCLAIMED;
        if (slots > 0 && !claims) {
            tag = tags[slot];
        } else if (slots > 0) {
            tag = atomicCAS(&tags[slot], UNCLAIMED, element);
            tag = tag == UNCLAIMED ? element : tag;
        }
        if (tag == element)
            Kind::add_to_slot(words, slot, slots, value);
        else
            Kind::add_to_global(global, element, value);
    }

    /* Threads may claim slots only until a barrier, after which they only read the tags. */
    __device__ __forceinline__ void add(uint32_t element, Value value, bool claims) const {
        if (is_cache)
            add_to_cache(element, value, claims);
        else
            Kind::add_to_slot(words, int(element), slots, value);
    }

    /* Dropped items go to one spare slot, which is cheaper than a branch. */
    template <int N>
    __device__ __forceinline__ void count(const uint32_t (&elements)[N], uint32_t end, bool claims) const {
        if (is_cache) {
#pragma unroll
            for (uint32_t element : elements)
                if (element < end)
                    add_to_cache(element, 1, claims);
        } else {
#pragma unroll
            for (uint32_t element : elements)
                Kind::add_to_slot(words, int(element < end ? element : end), slots, 1);
        }
    }

    /* Each branch has its own loop: nvcc 13.0 reads the wrong address if one chooses between a slot
     * and its tag. */
    __device__ void flush() const {
        if (is_cache)
            for (int slot = threadIdx.x; slot < slots; slot += THREADS)
                Kind::add_to_global(global, tags[slot], Kind::read_slot(words, slot, slots));
        else
            for (int slot = threadIdx.x; slot < slots; slot += THREADS)
                Kind::add_to_global(global, slot, Kind::read_slot(words, slot, slots));
    }
};

/* Adds the items of a tile whose entries lie in the slice, from `start` up to `end`. A barrier must come between two calls.
 *
 * A thread first combines its own successive values that share an element, since the hardware
 * aggregates a warp's atomics on one address only for increments. */
template <class Kind, class Lookup>
__device__ __forceinline__ void add_tile(const Pass &pass, const Layout &layout,
                                         const gk_counting_slice &slice, int64_t start, int64_t end, int64_t index, Kind &kind,
                                         Lookup &lookup) {
    constexpr int N = Kind::ITEMS;
    Tile tile = lookup.open(pass, layout, index);
    int64_t first = gk_max(tile.first_entry, start);
    if (gk_min(tile.end_entry, end) <= first)
        return;
    Span span = {.first = first, .count = uint32_t(gk_min(tile.end_entry, end) - first)};
    int per_entry = Kind::KIND == GK_COUNTING_SUMS ? slice.window.accumulators : 1;
    PrivateHistogram<Kind> histogram(static_cast<char *>(pass.histogram) +
                                         (first - slice.start) * per_entry * gk_counting_element_bytes(Kind::KIND),
                                     layout, int64_t{span.count} * per_entry, tile.items);
    int claiming_steps = histogram.is_cache ? 2 * histogram.slots / (N * THREADS) + 1 : 0;
    __syncthreads();

    uint32_t pending_element = 0;
    typename Kind::Value pending = {};
    for (int step = 0; step < tile.steps; step++) {
        Batch<N> batch;
        lookup.load(pass, span, step, batch);
        bool claims = step < claiming_steps;
        if constexpr (Kind::KIND == GK_COUNTING_COUNTS) {
            histogram.count(batch.entries, span.count, claims);
        } else {
            typename Kind::Value values[N] = {};
            uint32_t indices[N];
            kind.contribute(pass, slice.window, span, batch, values, indices);
#pragma unroll
            for (int i = 0; i < N; i++) {
                if (batch.entries[i] >= span.count)
                    continue;
                uint32_t element = batch.entries[i] * per_entry + indices[i];
                if (element == pending_element) {
                    pending = Kind::combine(pending, values[i]);
                } else {
                    histogram.add(pending_element, pending, claims);
                    pending_element = element;
                    pending = values[i];
                }
            }
        }
        if (step + 1 == claiming_steps)
            __syncthreads();
    }
    if (Kind::KIND != GK_COUNTING_COUNTS)
        histogram.add(pending_element, pending, tile.steps < claiming_steps);
    __syncthreads();
    histogram.flush();
}

} // namespace gk::counting::histograms

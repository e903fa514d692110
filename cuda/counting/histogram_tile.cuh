/* A block's part of a histogram pass of any size, privatised in shared memory.
 *
 * If the elements that a tile may touch are no more than shared memory has slots, each gets its
 * own. Otherwise the slots are a direct-mapped cache: the tile's first items claim them, and the
 * other elements take global atomics. Frequent keys tend to come first, so no global address is
 * contended.
 */
#pragma once

#include "counting/histogram_lookups.cuh"

namespace gk::counting::histograms {

template <class Kind>
__device__ __forceinline__ uint32_t elements_per_entry(gk_counting_window window) {
    return Kind::KIND == GK_COUNTING_SUMS ? window.accumulators : 1;
}

/* Where the span starts in the global histogram. */
template <class Kind>
__device__ __forceinline__ void *elements_of(const Pass &pass, const gk_counting_slice &slice,
                                             Span span) {
    int64_t element = (span.first - slice.start) * elements_per_entry<Kind>(slice.window);
    return static_cast<char *>(pass.histogram) + element * gk_counting_element_bytes(Kind::KIND);
}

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
          is_cache(elements >= layout.words / Kind::WORDS) {
        slots = int(is_cache ? gk_min(layout.words / (Kind::WORDS + 1), items / 2 + 1) : elements);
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

    /* Whether the element has that slot. Threads may claim slots only until a barrier, after which
     * they only read the tags. */
    __device__ __forceinline__ bool holds(uint32_t slot, uint32_t element, bool claims) const {
        if (!claims)
            return tags[slot] == element;
        uint32_t tag = atomicCAS(&tags[slot], UNCLAIMED, element);
        return tag == element || tag == UNCLAIMED;
    }

    __device__ __forceinline__ void add(uint32_t element, Value value, bool claims) const {
        uint32_t slot = is_cache ? slot_of(element) : element;
        if (!is_cache || holds(slot, element, claims))
            Kind::add_to_slot(words, int(slot), slots, value);
        else
            Kind::add_to_global(global, element, value);
    }

    /* Dropped items go to one spare slot, which is cheaper than a branch. */
    template <int N>
    __device__ __forceinline__ void count(const uint32_t (&elements)[N], uint32_t end,
                                          bool claims) const {
        if (is_cache) {
#pragma unroll
            for (uint32_t element : elements)
                if (element < end)
                    add(element, 1, claims);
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

/* A thread first combines its own successive values that share an element, since the hardware
 * aggregates a warp's atomics on one address only for increments. */
template <class Kind> struct Combiner {
    uint32_t element = 0;
    typename Kind::Value pending = {};

    /* Calls `add(element, value)` for what it no longer holds. */
    template <class Add>
    __device__ __forceinline__ void take(const Pass &pass, gk_counting_window window, Span span,
                                         Kind &kind, Batch<Kind::ITEMS> &batch, Add add) {
        typename Kind::Value values[Kind::ITEMS] = {};
        uint32_t indices[Kind::ITEMS];
        kind.contribute(pass, window, span, batch, values, indices);
#pragma unroll
        for (int i = 0; i < Kind::ITEMS; i++) {
            if (batch.entries[i] >= span.count)
                continue;
            uint32_t own = batch.entries[i] * elements_per_entry<Kind>(window) + indices[i];
            if (own != element)
                add(element, pending);
            pending = own == element ? Kind::combine(pending, values[i]) : values[i];
            element = own;
        }
    }
};

/* Adds the items of a tile whose entries lie in `part` of the slice. A barrier must come between
 * two calls. */
template <class Kind, class Lookup>
__device__ __forceinline__ void add_tile(const Pass &pass, const Layout &layout,
                                         const gk_counting_slice &slice, Span part, int64_t index,
                                         Kind &kind, Lookup &lookup) {
    constexpr int N = Kind::ITEMS;
    Tile tile = lookup.open(pass, layout, index);
    int64_t first = gk_max(tile.first_entry, part.first);
    int64_t end = gk_min(tile.end_entry, part.first + part.count);
    if (end <= first)
        return;
    Span span = {.first = first, .count = uint32_t(end - first)};
    PrivateHistogram<Kind> histogram(elements_of<Kind>(pass, slice, span), layout,
                                     span.count * elements_per_entry<Kind>(slice.window),
                                     tile.items);
    int claiming_steps = histogram.is_cache ? 2 * histogram.slots / (N * THREADS) + 1 : 0;
    __syncthreads();

    [[maybe_unused]] Combiner<Kind> combiner;
    for (int step = 0; step < tile.steps; step++) {
        Batch<N> batch;
        lookup.load(pass, span, step, batch);
        bool claims = step < claiming_steps;
        if constexpr (Kind::KIND == GK_COUNTING_COUNTS)
            histogram.count(batch.entries, span.count, claims);
        else
            combiner.take(pass, slice.window, span, kind, batch, [&](uint32_t element, auto value) {
                histogram.add(element, value, claims);
            });
        if (step + 1 == claiming_steps)
            __syncthreads();
    }
    if constexpr (Kind::KIND != GK_COUNTING_COUNTS)
        histogram.add(combiner.element, combiner.pending, tile.steps < claiming_steps);
    __syncthreads();
    histogram.flush();
}

} // namespace gk::counting::histograms

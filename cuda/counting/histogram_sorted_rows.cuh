/* A segmented reduction of rows of values, in the order that sorts their keys.
 *
 * A warp takes a run of that order and a strip of columns, with a lane for each. So a thread
 * combines a group's values in its registers, and makes one atomic operation where the group or the
 * run ends.
 */
#pragma once

#include "counting/histogram_tile.cuh"

namespace gk::counting::histograms {

/* In the place of a lookup. A tile is a run and a strip. */
struct SortedRows : KeyEntries {
    __device__ SortedRows(const Pass &, const Layout &) {}
};

template <class Kind>
__device__ __forceinline__ void add_run(const Pass &pass, const Layout &layout,
                                        const gk_counting_slice &slice, Span span, int64_t index,
                                        Kind &kind, SortedRows &rows) {
    constexpr int N = Kind::ITEMS, LOADS = 2 * N; /* In flight for each thread. */
    int64_t strips = gk_ceil_div(pass.width, WARP);
    int64_t start = index / strips * layout.tile_keys;
    int64_t end = gk_min(start + layout.tile_keys, pass.keys.count);
    int64_t column = index % strips * WARP + lane_index();
    bool has_column = column < pass.width;
    column = has_column ? column : 0;
    auto add = [global = elements_of<Kind>(pass, slice, span)](uint32_t element, auto value) {
        Kind::add_to_global(global, element, value);
    };

    /* The order is a permutation only if all keys have bins, and none changed during the sort. */
    auto row_at = [&](int64_t first) {
        uint64_t row = pass.order[gk_min(first + lane_index(), end - 1)];
        return row < uint64_t(pass.keys.count) ? int64_t(row) : 0;
    };
    Combiner<Kind> combiner;
    for (int64_t own_row = row_at(start), next_row; start < end;
         start += WARP, own_row = next_row) {
        /* 1. Each lane finds the bin of one row. */
        uint64_t key = gk_load(pass.keys.data, pass.keys.key_size, own_row);
        next_row = row_at(start + WARP);
        /* The entry of its first column may come before the span, by less than a row. */
        Span wider = {.first = span.first - pass.width + 1,
                      .count = uint32_t(span.count + pass.width - 1)};
        uint32_t own_entry =
            start + lane_index() < end ? rows.entry_of(pass, wider, key, pass.width, 0) : DROPPED;

        /* 2. The warp takes those rows in turn. */
#pragma unroll 1
        for (int first = 0; first < WARP; first += LOADS) {
            uint32_t row[LOADS];
            uint64_t loaded[LOADS];
#pragma unroll
            for (int i = 0; i < LOADS; i++)
                row[i] = __shfl_sync(ALL_LANES, uint32_t(own_row), first + i);
            gather(
                pass.values, pass.value_dtype.size,
                [&](int i) { return uint64_t{row[i]} * uint32_t(pass.width) + column; }, loaded);
#pragma unroll
            for (int half = 0; half < LOADS; half += N) {
                Batch<N> batch;
#pragma unroll
                for (int i = 0; i < N; i++) {
                    uint32_t entry = __shfl_sync(ALL_LANES, own_entry, first + half + i);
                    batch.entries[i] = entry != DROPPED && has_column
                                           ? entry + uint32_t(column - pass.width + 1)
                                           : DROPPED;
                    batch.values[i] = loaded[half + i];
                    batch.keys[i] = row[half + i];
                }
                combiner.take(pass, slice.window, span, kind, batch, add);
            }
        }
    }
    add(combiner.element, combiner.pending);
}

} // namespace gk::counting::histograms

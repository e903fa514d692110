/* The histogram pass of core/counting/histogram.h, with a block on each multiprocessor.
 *
 * The same kernel is the fused histogram, when it is launched cooperatively. It then also makes the
 * loop over slices of core/counting/reduction.c, with a barrier between clearing, adding and
 * finishing, so that the host never learns which window the sums needed.
 */
#include "cooperative.cuh"
#include "counting/histogram_sorted_rows.cuh"

namespace gk::counting {
namespace {

using namespace histograms;

/* Lowers the shared memory that a block may have. */
GK_TUNABLE(counting_max_shared_bytes, INT64_MAX)

/* ---- The kernel ---- */

/* Every block takes the same sample. */
__device__ __forceinline__ gk_counting_window guess_window(const Pass &pass) {
    int64_t count = pass.keys.count * pass.width;
    gk_counting_exponents sample = {};
    if (threadIdx.x < GK_COUNTING_SAMPLED_VALUES)
        gk_counting_sample_value(&pass, gk_counting_sampled_index(count, threadIdx.x), &sample);
    return gk_counting_guess_window(gk_counting_summed_dtype(&pass), reduce_exponents(sample),
                                    count, pass.reference, pass.slice.window.width);
}

__device__ __forceinline__ int64_t grid_thread() {
    return int64_t{blockIdx.x} * THREADS + threadIdx.x;
}

template <class Kind>
__device__ __forceinline__ void clear_slice(const Pass &pass, const gk_counting_slice &slice) {
    using Element = std::conditional_t<Kind::KIND == GK_COUNTING_SUMS, uint4, uint64_t>;
    int64_t elements = (slice.end - slice.start) * slice.window.accumulators;
    for (int64_t i = grid_thread(); i < elements; i += int64_t{gridDim.x} * THREADS)
        static_cast<Element *>(pass.histogram)[i] = {};
}

template <class Kind>
__device__ __forceinline__ void finish_slice(const Pass &pass, gk_counting_slice slice) {
    gk_counting_histogram_kind kind = Kind::KIND == GK_COUNTING_MAXIMA ? pass.kind : Kind::KIND;
    for (int64_t i = grid_thread(); i < slice.end - slice.start; i += int64_t{gridDim.x} * THREADS)
        gk_counting_finish_entry(kind, &pass, &slice, i);
}

template <class Kind, class Lookup>
__device__ __forceinline__ void fill_slice(const Pass &pass, const Layout &layout,
                                           const gk_counting_slice &slice, Lookup &lookup) {
    Kind kind;
    uint32_t max_span = INT32_MAX / elements_per_entry<Kind>(slice.window);
    for (int64_t first = slice.start; first < slice.end; first += max_span) {
        Span span = {.first = first, .count = uint32_t(gk_min(max_span, slice.end - first))};
        if constexpr (std::is_same_v<Lookup, SortedRows>) {
            for (int64_t index = grid_thread() / WARP; index < layout.tiles;
                 index += gridDim.x * (THREADS / WARP))
                add_run(pass, layout, slice, span, index, kind, lookup);
        } else {
            for (int64_t index = blockIdx.x; index < layout.tiles; index += gridDim.x) {
                add_tile(pass, layout, slice, span, index, kind, lookup);
                __syncthreads();
            }
        }
    }
    if constexpr (Kind::KIND == GK_COUNTING_SUMS) {
        gk_counting_exponents found = reduce_exponents(kind.exponents);
        if (threadIdx.x == 0 && (found.max || found.has_specials))
            gk_counting_merge_exponents(pass.exponents, found);
        if (grid_thread() == 0)
            gk_counting_merge_exponents(
                pass.exponents,
                gk_counting_exponents_of(slice.window, gk_counting_summed_dtype(&pass)));
    }
}

template <class Kind, class Lookup>
__global__ void __launch_bounds__(THREADS, 1)
    histogram_kernel(const __grid_constant__ Pass pass, const __grid_constant__ Layout layout,
                     bool is_fused) {
    constexpr bool IS_SUMS = Kind::KIND == GK_COUNTING_SUMS;
    Lookup lookup(pass, layout);
    gk_counting_slice slice = pass.slice;
    if (is_fused) {
        slice = gk_counting_make_slice(&pass, 0, pass.entries,
                                       IS_SUMS ? guess_window(pass) : slice.window);
        if (IS_SUMS && grid_thread() == 0)
            *pass.exponents = {};
    }
    for (bool is_retry = false;;) {
        if (is_fused) {
            clear_slice<Kind>(pass, slice);
            grid_barrier();
        }
        fill_slice<Kind>(pass, layout, slice, lookup);
        if (!is_fused || pass.histogram == pass.output.data)
            return;
        grid_barrier();
        if constexpr (IS_SUMS) {
            gk_counting_exponents found = *pass.exponents;
            is_retry = !is_retry && !gk_counting_window_covers(slice.window, found);
            if (is_retry) {
                slice = gk_counting_make_slice(&pass, slice.start, slice.end,
                                               gk_counting_fit_window(found, slice.window.width));
                continue;
            }
        }
        finish_slice<Kind>(pass, slice);
        if (!IS_SUMS || slice.end == pass.entries)
            return;
        slice = gk_counting_make_slice(&pass, slice.end, pass.entries, slice.window);
        grid_barrier();
    }
}

/* ---- The layout ---- */

/* Unused shared memory serves as the L1 cache, so a launch asks only for what it can use. */
template <class Kind> void share_memory(gk_context *context, const Pass &pass, Layout &layout) {
    constexpr int STATIC_BYTES = 1024, MIN_WORDS = 1024;
    int64_t bytes = gk_min(hardware(context).shared_bytes - STATIC_BYTES,
                           gk_tunable_get(&counting_max_shared_bytes));
    layout.table_bytes = pass.tables_bytes <= bytes / 2 ? int(pass.tables_bytes) : 0;
    int64_t elements = Kind::KIND == GK_COUNTING_SUMS ? 4 * pass.entries : pass.entries;
    int64_t wanted =
        pass.order ? 0 : gk_max((gk_min(elements, bytes) + 1) * Kind::WORDS, MIN_WORDS);
    layout.words = int(gk_min(gk_round_up(wanted, 4), (bytes - layout.table_bytes) / 4));
}

/* Each tile flushes its slots, so there are the fewest that make whole waves of blocks. But a cache
 * goes stale if the keys drift, and short rows want few enough to a tile that all their entries
 * fit. */
template <class Kind> void divide_keys(gk_context *context, const Pass &pass, Layout &layout) {
    constexpr int STEP = Kind::ITEMS * THREADS, MAX_CACHED_TILE = 1 << 19;
    int multiprocessors = hardware(context).multiprocessors;
    int64_t count = pass.keys.count, slots = layout.words / Kind::WORDS - 1;
    int64_t row_entries =
        pass.lookup == GK_COUNTING_BY_KEY ? gk_counting_bins(&pass.keys) : pass.entries;
    int64_t max_tile = row_entries > slots ? MAX_CACHED_TILE : MAX_TILE;
    if (row_entries < pass.entries && slots / row_entries > 1) {
        int64_t fitting_keys = (slots / row_entries - 1) * pass.keys.row_length;
        max_tile =
            fitting_keys < STEP ? MAX_CACHED_TILE : gk_min(fitting_keys / STEP * STEP, MAX_TILE);
    }
    int64_t tiles = gk_round_up(gk_ceil_div(count, max_tile), multiprocessors);
    layout.tile_keys =
        int(gk_round_up(gk_ceil_div(count, tiles), count / tiles < STEP ? THREADS : STEP));
    layout.tiles = gk_ceil_div(count, layout.tile_keys);
}

void divide_rows(gk_context *context, const Pass &pass, Layout &layout) {
    int64_t strips = gk_ceil_div(pass.width, THREADS);
    layout.tile_columns = int(gk_ceil_div(pass.width, strips));
    strips = gk_ceil_div(pass.width, layout.tile_columns);
    int64_t tiles_per_strip = gk_max(hardware(context).multiprocessors / strips, 1);
    int64_t tile_keys = gk_ceil_div(pass.keys.count, tiles_per_strip);
    layout.tile_keys = int(gk_clamp(tile_keys, THREADS / layout.tile_columns, MAX_TILE));
    layout.tiles = strips * gk_ceil_div(pass.keys.count, layout.tile_keys);
}

/* Long runs make fewer atomic operations, and short ones balance better. */
void divide_sorted_rows(gk_context *context, const Pass &pass, Layout &layout) {
    constexpr int RUNS_PER_WARP = 8;
    int64_t strips = gk_ceil_div(pass.width, WARP);
    int64_t warps = hardware(context).multiprocessors * (THREADS / WARP);
    int64_t run_keys = gk_ceil_div(pass.keys.count * strips, RUNS_PER_WARP * warps);
    layout.tile_keys = int(gk_round_up(gk_min(run_keys, MAX_TILE), WARP));
    layout.tiles = strips * gk_ceil_div(pass.keys.count, layout.tile_keys);
}

template <class Kind, class Lookup>
gk_status launch_histogram(gk_context *context, const Pass &pass, bool is_fused) {
    Layout layout = {};
    share_memory<Kind>(context, pass, layout);
    if (pass.order)
        divide_sorted_rows(context, pass, layout);
    else if (pass.width > 1)
        divide_rows(context, pass, layout);
    else
        divide_keys<Kind>(context, pass, layout);
    int64_t useful_blocks = gk_max(layout.tiles, is_fused ? gk_ceil_div(pass.entries, THREADS) : 0);
    Grid grid = {.blocks = gk_min(useful_blocks, hardware(context).multiprocessors),
                 .threads = THREADS,
                 .shared_bytes = layout.table_bytes + layout.words * sizeof(uint32_t),
                 .cooperative = is_fused};
    return launch(context, histogram_kernel<Kind, Lookup>, grid, pass, layout, is_fused);
}

template <class Kind>
gk_status launch_by_key(gk_context *context, const Pass &pass, bool is_fused) {
    if (pass.order)
        return launch_histogram<Kind, SortedRows>(context, pass, is_fused);
    return pass.width > 1 ? launch_histogram<Kind, ByKeyOfRow<Kind>>(context, pass, is_fused)
                          : launch_histogram<Kind, ByKey<Kind>>(context, pass, is_fused);
}

template <class Kind>
gk_status launch_by_edges(gk_context *context, const Pass &pass, bool is_fused) {
    return pass.axis_count == 1
               ? launch_histogram<Kind, ByEdges<Kind, true>>(context, pass, is_fused)
               : launch_histogram<Kind, ByEdges<Kind, false>>(context, pass, is_fused);
}

gk_status launch_any(gk_context *context, const Pass &pass, bool is_fused) {
    if (pass.lookup == GK_COUNTING_BY_PREFIX)
        return with_unsigned(pass.keys.key_size, [&](auto key) {
            return launch_histogram<Counts, ByPrefix<decltype(key)>>(context, pass, is_fused);
        });
    bool by_edges = pass.lookup == GK_COUNTING_BY_EDGES;
    if (pass.kind == GK_COUNTING_COUNTS)
        return by_edges ? launch_by_edges<Counts>(context, pass, is_fused)
                        : launch_histogram<Counts, ByKey<Counts>>(context, pass, is_fused);
    if (pass.kind == GK_COUNTING_SUMS)
        return by_edges ? launch_by_edges<Sums>(context, pass, is_fused)
                        : launch_by_key<Sums>(context, pass, is_fused);
    return pass.kind == GK_COUNTING_MAXIMA && pass.value_dtype.size <= 4
               ? launch_by_key<Maxima<uint32_t>>(context, pass, is_fused)
               : launch_by_key<Maxima<Atomic64>>(context, pass, is_fused);
}

} // namespace

gk_status histogram(gk_context *context, const gk_counting_histogram_pass *pass) {
    return launch_any(context, *pass, false);
}

gk_status fused_histogram(gk_context *context, const gk_counting_histogram_pass *pass) {
    return launch_any(context, *pass, true);
}

} // namespace gk::counting

/* The write pass of stream compaction (core/random/round.h). A warp generates its tiles in rows of
 * 32 words, one for each lane, and ranks the accepted draws of a row by ballot and popcount.
 */
#include "core/random/fallback.h"
#include "core/random/transform.h"
#include "random/staging.cuh"
#include "random/ziggurat.cuh"

namespace gk::random {
namespace {

constexpr int MAX_TILES_PER_WARP = 4; /* They share the cost of the warp's jump-ahead. */

/* Appends the accepted values of one row to `staged` at `end`, and returns the new end. `word` is
 * this lane's. `row` and a ziggurat's `accept_masks` count from the last flush. */
template <gk_random_variant VARIANT, class Width, class Value>
__device__ __forceinline__ int stage_row(const gk_random_sampler &sampler, const Width *widths,
                                         const uint32_t *accept_masks, int row, uint64_t word,
                                         Value *staged, int end) {
    constexpr int PER_WORD = GK_RANDOM_DRAWS_PER_WORD(VARIANT);
    constexpr bool IS_ZIGGURAT = GK_RANDOM_IS_ZIGGURAT(VARIANT);
    int first_draw = lane_index() * PER_WORD;
    uint32_t accept_mask = 0;
    if (IS_ZIGGURAT)
        accept_mask = accept_masks[first_draw / 32 + row * PER_WORD];

    /* 1. Rank: this lane's values follow those that the earlier lanes accept. */
    bool accepted[PER_WORD];
    int index = end;
#pragma unroll
    for (int i = 0; i < PER_WORD; i++) {
        uint64_t draw = gk_pcg64_extract_draw(word, GK_RANDOM_DRAW_BITS(VARIANT), i);
        accepted[i] = IS_ZIGGURAT ? accept_mask & 1u << (first_draw + i) % 32
                                  : gk_lemire_accepts(VARIANT, &sampler, draw);
        uint32_t ballot =
            IS_ZIGGURAT && PER_WORD == 1 ? accept_mask : __ballot_sync(ALL_LANES, accepted[i]);
        index += __popc(ballot & ~(ALL_LANES << lane_index()));
        end += __popc(ballot);
    }

    /* 2. Scatter. A rejected value goes to a dummy slot, which costs less than a branch. */
#pragma unroll
    for (int i = 0; i < PER_WORD; i++) {
        uint64_t draw = gk_pcg64_extract_draw(word, GK_RANDOM_DRAW_BITS(VARIANT), i);
        double width = IS_ZIGGURAT ? widths[gk_ziggurat_layer(VARIANT, draw)] : 0;
        int dummy = STAGING_VECTORS * VECTOR_BYTES / sizeof(Value) + lane_index();
        staged[accepted[i] ? index : dummy] =
            Value(gk_random_transform(VARIANT, &sampler, draw, width));
        index += accepted[i];
    }
    return end;
}

template <gk_random_variant VARIANT>
__global__ void __launch_bounds__(BLOCK_THREADS)
    write_values_kernel(const __grid_constant__ gk_random_round round, int tiles_per_warp,
                        void *values) {
    using Value = ValueOf<VARIANT>;
    constexpr bool IS_ZIGGURAT = GK_RANDOM_IS_ZIGGURAT(VARIANT);
    constexpr int PER_WORD = GK_RANDOM_DRAWS_PER_WORD(VARIANT);
    constexpr int TILE_ROWS = GK_RANDOM_TILE_WORDS(VARIANT) / WARP;
    constexpr int DUMMY_VECTORS = WARP * sizeof(Value) / VECTOR_BYTES;
    __shared__ uint4 staging[BLOCK_WARPS][STAGING_VECTORS + DUMMY_VECTORS];
    __shared__ WidthOf<VARIANT> widths[GK_ZIGGURAT_LAYERS];
    __shared__ uint64_t warp_masks[BLOCK_WARPS][IS_ZIGGURAT ? MAX_TILES_PER_WARP * WARP : 1];

    /* 1. Find the warp's tiles, and their offset in the result. */
    int64_t start = thread_index() / WARP * tiles_per_warp;
    int tiles = static_cast<int>(gk_clamp(round.tiles - start, 0, tiles_per_warp));
    Value *target = static_cast<Value *>(values) + (tiles > 0 ? round.offsets[start] : 0);

    /* 2. Load a ziggurat's accept masks and layer widths. Reads are slow beside so many writes, so
     * all are issued before any is used. */
    if (IS_ZIGGURAT) {
        uint64_t masks[MAX_TILES_PER_WARP];
#pragma unroll
        for (int tile = 0; tile < MAX_TILES_PER_WARP; tile++)
            masks[tile] =
                tile < tiles ? round.accept_masks[(start + tile) * WARP + lane_index()] : 0;
        widths[threadIdx.x] = ziggurat_tables[gk_ziggurat_table_index(VARIANT)].widths[threadIdx.x];
#pragma unroll
        for (int tile = 0; tile < MAX_TILES_PER_WARP; tile++)
            warp_masks[warp_index()][tile * WARP + lane_index()] = masks[tile];
        __syncthreads();
    }
    if (tiles == 0)
        return;

    /* 3. Jump ahead to this lane's word of the first row. */
    int rows = tiles * TILE_ROWS;
    const auto *accept_masks = reinterpret_cast<const uint32_t *>(warp_masks[warp_index()]);
    gk_u128 state =
        gk_pcg64_advance(round.pow2_jumps, round.state, start * GK_RANDOM_TILE_WORDS(VARIANT));
    state = gk_pcg64_advance(round.pow2_jumps, state, lane_index() + 1);

    /* 4. Stage and flush the rows. The lanes leapfrog: each jumps 32 steps to its next word. */
    StagingBuffer<Value> buffer(staging[warp_index()], target);
    for (int first_row = 0; first_row < rows; first_row += FLUSH_ROWS<VARIANT>) {
#pragma unroll
        for (int row = 0; row < FLUSH_ROWS<VARIANT>; row++) {
            buffer.end = stage_row<VARIANT>(round.sampler, widths, accept_masks, row,
                                            gk_pcg64_output(state), buffer.values(), buffer.end);
            state = gk_pcg64_apply(round.short_jumps[WARP], state);
        }
        buffer.flush();
        accept_masks += IS_ZIGGURAT * FLUSH_ROWS<VARIANT> * PER_WORD;
    }
    buffer.write_partial_line(buffer.end);
}

__global__ void patch_fallbacks_kernel(const __grid_constant__ gk_random_round round,
                                       const gk_random_fallback *resolved, int64_t count,
                                       void *values) {
    if (thread_index() < count)
        gk_random_patch_fallback(&round, resolved, thread_index(), values);
}

template <gk_random_variant VARIANT>
gk_status launch_write_pass(gk_context *context, const gk_random_round &round, void *values) {
    int64_t resident_warps = hardware(context).resident_threads / WARP;
    int tiles_per_warp =
        static_cast<int>(gk_clamp(round.tiles / resident_warps, 1, MAX_TILES_PER_WARP));
    return launch(context, write_values_kernel<VARIANT>,
                  gk_ceil_div(round.tiles, tiles_per_warp) * WARP, round, tiles_per_warp, values);
}

} // namespace

gk_status write_values(gk_context *context, const gk_random_round *round, void *values) {
#define WRITE(variant)                                                                             \
    case variant: return launch_write_pass<variant>(context, *round, values);
    switch (round->sampler.variant) {
        GK_RANDOM_REJECTING_VARIANTS(WRITE)
    default: __builtin_unreachable();
    }
}

gk_status patch_fallbacks(gk_context *context, const gk_random_round *round,
                          const gk_random_fallback *resolved, int64_t count, void *values) {
    return launch(context, patch_fallbacks_kernel, count, *round, resolved, count, values);
}

} // namespace gk::random

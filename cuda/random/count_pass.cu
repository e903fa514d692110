/* The count pass of stream compaction (core/random/round.h): how many values each tile gives. A
 * warp counts consecutive tiles in turn, and each lane one subtile of each.
 *
 * A lane first tests all its draws with no branch. For a ziggurat it then returns to the one or two
 * slow ones, so that a warp diverges a few times for each tile rather than at most of its draws.
 */
#include "core/random/lemire.h"
#include "core/random/ziggurat_parse.h"
#include "random/ziggurat.cuh"

namespace gk::random {
namespace {

/* The blocks that a multiprocessor of any supported GPU holds. The grid is one wave of them, since
 * each warp pays for one look-back. */
constexpr int RESIDENT_BLOCKS = 4;

/* A mask of the draws that satisfy `predicate`, in the subtile that follows `state`. */
template <gk_random_variant VARIANT, class Predicate>
__device__ __forceinline__ uint64_t subtile_mask(const gk_random_round &round, gk_u128 state,
                                                 Predicate predicate) {
    constexpr int PER_WORD = GK_RANDOM_DRAWS_PER_WORD(VARIANT), UNROLLED_DRAWS = 16;
    gk_pcg64_jump step = gk_pcg64_one_step(round.pow2_jumps[0].increment);
    uint64_t mask = 0;
#pragma unroll 1
    for (int first = 0; first < GK_RANDOM_SUBTILE_DRAWS; first += UNROLLED_DRAWS) {
        uint32_t bits = 0;
#pragma unroll
        for (int i = 0; i < UNROLLED_DRAWS; i += PER_WORD) {
            uint64_t word = gk_pcg64_output(state = gk_pcg64_apply(step, state));
#pragma unroll
            for (int j = 0; j < PER_WORD; j++)
                if (predicate(gk_pcg64_extract_draw(word, GK_RANDOM_DRAW_BITS(VARIANT), j)))
                    bits |= 1u << (i + j);
        }
        mask = mask >> UNROLLED_DRAWS | uint64_t{bits}
                                            << (GK_RANDOM_SUBTILE_DRAWS - UNROLLED_DRAWS);
    }
    return mask;
}

/* The state before this lane's subtile of `tile`. */
template <gk_random_variant VARIANT>
__device__ __forceinline__ gk_u128 subtile_state(const gk_random_round &round, int64_t tile) {
    return gk_pcg64_advance(round.pow2_jumps, round.state,
                            (tile * GK_RANDOM_TILE_SUBTILES + lane_index()) *
                                GK_RANDOM_SUBTILE_WORDS(VARIANT));
}

__device__ __forceinline__ void store_tile_count(const gk_random_round &round, int64_t tile,
                                                 uint64_t accept_mask) {
    int count = warp_reduce(gk_count_bits(accept_mask), [](int a, int b) { return a + b; });
    if (lane_index() == 0)
        round.offsets[tile] = count;
}

template <gk_random_variant VARIANT>
__global__ void __launch_bounds__(BLOCK_THREADS)
    count_lemire_kernel(const __grid_constant__ gk_random_round round, int tiles_per_warp) {
    int64_t tile = thread_index() / WARP * tiles_per_warp;
    int64_t end = gk_min(tile + tiles_per_warp, round.tiles);
    auto accepts = [&](uint64_t draw) { return gk_lemire_accepts(VARIANT, &round.sampler, draw); };
    for (gk_u128 state = subtile_state<VARIANT>(round, tile); tile < end; tile++) {
        store_tile_count(round, tile, subtile_mask<VARIANT>(round, state, accepts));
        state = gk_pcg64_advance(round.pow2_jumps, state, GK_RANDOM_TILE_WORDS(VARIANT));
    }
}

template <gk_random_variant VARIANT>
__global__ void __launch_bounds__(BLOCK_THREADS, RESIDENT_BLOCKS)
    count_ziggurat_kernel(const __grid_constant__ gk_random_round round, int tiles_per_warp) {
    /* 1. Copy to shared memory the tables that lanes index at random. */
    const gk_ziggurat_table *table = &ziggurat_tables[gk_ziggurat_table_index(VARIANT)];
    __shared__ uint32_t top_limits[GK_ZIGGURAT_LAYERS];
    __shared__ gk_pcg64_jump short_jumps[GK_RANDOM_SUBTILE_DRAWS];
    top_limits[threadIdx.x] = top_bits<VARIANT>(table->limits[threadIdx.x]);
    if (threadIdx.x < GK_RANDOM_SUBTILE_WORDS(VARIANT))
        short_jumps[threadIdx.x] = round.short_jumps[threadIdx.x];
    __syncthreads();

    /* 2. Jump to the tile before the warp's own. That look-back gives only a carry. */
    int64_t start = thread_index() / WARP * tiles_per_warp;
    int64_t end = gk_min(start + tiles_per_warp, round.tiles);
    int64_t tile = start - (round.look_back && start > 0);
    gk_u128 state = subtile_state<VARIANT>(round, tile);
    for (int tile_carry = 0; tile < end; tile++) {
        /* 3. Find the draws that may miss the fast path. */
        int64_t subtile = tile * GK_RANDOM_TILE_SUBTILES + lane_index();
        uint64_t slow_mask = subtile_mask<VARIANT>(
            round, state, [&](uint64_t draw) { return may_be_slow<VARIANT>(top_limits, draw); });

        /* 4. Parse, and pass each carry to the next lane, until no carry changes. A lane parses
         * again only if its carry hides or reveals a slow draw, which is rare. */
        gk_ziggurat_parse parse = {};
        uint64_t parsed_mask = 0;
        int carry_in = lane_index() == 0 ? tile_carry : 0, assumed_carry, carry_out;
        do {
            assumed_carry = carry_in;
            if (uint64_t mask = slow_mask & ~gk_ziggurat_first_draws(carry_in); mask != parsed_mask)
                parse = gk_ziggurat_parse_subtile(VARIANT, &round, table, short_jumps, subtile,
                                                  state, parsed_mask = mask, tile >= start);
            carry_out = gk_ziggurat_carry_out(parse, carry_in);
            int from_previous_lane = __shfl_up_sync(ALL_LANES, carry_out, 1);
            carry_in = lane_index() == 0 ? tile_carry : from_previous_lane;
        } while (__ballot_sync(ALL_LANES, carry_in != assumed_carry));

        /* 5. Record the tile's accept masks, count and carries. */
        tile_carry = __shfl_sync(ALL_LANES, carry_out, WARP - 1);
        if (tile >= start) {
            store_tile_count(round, tile,
                             round.accept_masks[subtile] =
                                 gk_ziggurat_accept_mask(parse, carry_in));
            if (lane_index() == 0)
                round.carries[tile] = {.in = carry_in, .out = tile_carry};
        }
        state = gk_pcg64_advance(round.pow2_jumps, state, GK_RANDOM_TILE_WORDS(VARIANT));
    }
}

__global__ void check_boundaries_kernel(const __grid_constant__ gk_random_round round) {
    if (thread_index() <= round.tiles)
        gk_random_check_boundary(&round, thread_index());
}

template <gk_random_variant VARIANT>
gk_status launch_count_pass(gk_context *context, const gk_random_round &round) {
    int warps = hardware(context).multiprocessors * RESIDENT_BLOCKS * BLOCK_WARPS;
    int tiles_per_warp = static_cast<int>(gk_ceil_div(round.tiles, warps));
    int64_t threads = gk_ceil_div(round.tiles, tiles_per_warp) * WARP;
    if constexpr (GK_RANDOM_IS_ZIGGURAT(VARIANT))
        return launch(context, count_ziggurat_kernel<VARIANT>, threads, round, tiles_per_warp);
    else
        return launch(context, count_lemire_kernel<VARIANT>, threads, round, tiles_per_warp);
}

} // namespace

gk_status count_values(gk_context *context, const gk_random_round *round) {
#define COUNT(variant)                                                                             \
    case variant: return launch_count_pass<variant>(context, *round);
    switch (round->sampler.variant) {
        GK_RANDOM_REJECTING_VARIANTS(COUNT)
    default: __builtin_unreachable();
    }
}

gk_status check_boundaries(gk_context *context, const gk_random_round *round) {
    return launch(context, check_boundaries_kernel, round->tiles + 1, *round);
}

} // namespace gk::random

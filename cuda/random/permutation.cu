/* The passes of a parallel Fisher-Yates shuffle, which core/random/permutation.h explains. */
#include "random/random.cuh"

namespace gk::random {
namespace {

/* ---- The targets. A warp takes a tile of draws, in rows. ---- */

/* At each draw, a step i advances with probability (i + 1) / range. */
__device__ double expected_step(const gk_random_binade &binade, int64_t draw) {
    return double(binade.first_step + 1) * gk_exp(-double(draw) / double(2 * binade.last_step)) - 1;
}

template <gk_random_binade_pass PASS>
__global__ void __launch_bounds__(BLOCK_THREADS)
    scan_draws_kernel(const __grid_constant__ gk_random_binade binade) {
    constexpr int ROWS = GK_RANDOM_BINADE_TILE / WARP;
    int64_t tile = thread_index() / WARP, start = tile * GK_RANDOM_BINADE_TILE;
    if (tile >= binade.tiles)
        return;
    uint32_t draws[ROWS], mask = uint32_t(2 * binade.last_step - 1);
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        draws[row] = binade.draws[start + row * WARP + lane_index()] & mask;
    auto max_sure = int64_t(expected_step(binade, start + GK_RANDOM_BINADE_TILE) - binade.margin);
    auto max_doubtful = int64_t(expected_step(binade, start) + binade.margin);
    int64_t before = PASS == GK_RANDOM_COUNT_DRAWS ? 0 : binade.counts[tile];
    auto sure = uint32_t(before >> 32), doubtful = uint32_t(before);
    uint32_t earlier_lanes = (1u << lane_index()) - 1;

#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        uint32_t draw = draws[row];
        bool is_sure = draw <= max_sure, is_doubtful = !is_sure && draw <= max_doubtful;
        uint32_t sure_lanes = __ballot_sync(ALL_LANES, is_sure);
        uint32_t doubtful_lanes = __ballot_sync(ALL_LANES, is_doubtful);
        uint32_t place = doubtful + __popc(doubtful_lanes & earlier_lanes);
        int64_t step = binade.first_step - sure - __popc(sure_lanes & earlier_lanes);
        sure += __popc(sure_lanes);
        doubtful += __popc(doubtful_lanes);
        if (PASS == GK_RANDOM_LIST_DOUBTFUL && is_doubtful)
            binade.doubtful[place] = int32_t(step - draw);
        if (PASS != GK_RANDOM_WRITE_TARGETS || (step -= binade.doubtful[place]) < binade.last_step)
            continue;
        bool is_accepted = draw <= step;
        if (is_accepted != is_sure && !is_doubtful)
            binade.outcome->is_wrong = 1;
        if (is_accepted)
            binade.targets[step] = draw;
        if (is_accepted && step == binade.last_step)
            binade.outcome->draws_used = start + row * WARP + lane_index() + 1;
    }
    if (PASS == GK_RANDOM_COUNT_DRAWS && lane_index() == 0)
        binade.counts[tile] = int64_t(sure) << 32 | doubtful;
}

/* ---- The swaps. A thread takes one place in the sorted order. ---- */

/* Steps run downwards, so the least step with a target is its latest. */
__global__ void __launch_bounds__(BLOCK_THREADS) find_sources_kernel(gk_random_swaps swaps) {
    int64_t place = thread_index();
    if (place >= swaps.count)
        return;
    uint32_t target = swaps.targets[place];
    int64_t step = swaps.steps[place];
    if (step != target &&
        (place == 0 || swaps.targets[place - 1] != target || swaps.steps[place - 1] == target))
        swaps.sources[target] = uint32_t(step);
}

/* What a step brings to its target is what its own item held, which came from that one's source. */
__global__ void __launch_bounds__(BLOCK_THREADS) follow_sources_kernel(gk_random_swaps swaps) {
    int64_t place = thread_index();
    if (place >= swaps.count)
        return;
    int64_t step = swaps.steps[place];
    uint32_t item = swaps.targets[place];
    if (place + 1 < swaps.count && swaps.targets[place + 1] == item)
        for (auto source = uint32_t(swaps.steps[place + 1]); source; source = swaps.sources[item])
            item = source;
    swaps.permutation[step] = item;
}

} // namespace

gk_status scan_draws(gk_context *context, const gk_random_binade *binade,
                     gk_random_binade_pass pass) {
    auto kernel = pass == GK_RANDOM_COUNT_DRAWS     ? scan_draws_kernel<GK_RANDOM_COUNT_DRAWS>
                  : pass == GK_RANDOM_LIST_DOUBTFUL ? scan_draws_kernel<GK_RANDOM_LIST_DOUBTFUL>
                                                    : scan_draws_kernel<GK_RANDOM_WRITE_TARGETS>;
    return launch(context, kernel, binade->tiles * WARP, *binade);
}

gk_status resolve_swaps(gk_context *context, const gk_random_swaps *swaps) {
    GK_TRY(launch(context, find_sources_kernel, swaps->count, *swaps));
    return launch(context, follow_sources_kernel, swaps->count, *swaps);
}

} // namespace gk::random

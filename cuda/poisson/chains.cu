/* Tridiagonal systems, with a thread for each segment of each line. */
#include "poisson/poisson.cuh"

namespace {

using gk_lanes = double;
#define gk_lane_of(lanes, lane) (lanes)

struct gk_bundle {
    int64_t first, start;
    double excess;
};

__device__ __forceinline__ double gk_read_point(const gk_lines *lines, const gk_bundle *bundle,
                                                int64_t index) {
    return lines->source[bundle->start + index * lines->stride];
}

__device__ __forceinline__ void gk_write_point(const gk_lines *lines, const gk_bundle *bundle,
                                               int64_t index, double value) {
    lines->target[bundle->start + index * lines->stride] = value;
}

} // namespace

#include "core/poisson/chain.h"

namespace gk {
namespace {

template <gk_chain_pass PASS, bool IS_LOWEST>
__global__
__launch_bounds__(BLOCK_THREADS) void run_segments(const __grid_constant__ gk_chains chains) {
    int64_t lines = chains.lines.members * chains.lines.count;
    int64_t line = thread_index() % lines, segment = thread_index() / lines;
    if (segment >= gk_segment_count(&chains))
        return;
    gk_bundle bundle = {line, gk_line_start(&chains.lines, line),
                        gk_line_excess(&chains, gk_modes_of_line(&chains, line))};
    gk_run_chain_pass(&chains, PASS, IS_LOWEST, &bundle, segment);
}

template <gk_chain_pass PASS> auto kernel_for(const gk_chains &chains) {
    return chains.tier.edges ? run_segments<PASS, false> : run_segments<PASS, true>;
}

} // namespace

gk_status run_chains(gk_context *context, const gk_chains *chains) {
    auto kernel = chains->pass == GK_CONDENSE ? kernel_for<GK_CONDENSE>(*chains)
                  : chains->pass == GK_EXPAND ? kernel_for<GK_EXPAND>(*chains)
                                              : run_segments<GK_SOLVE_ENDS, false>;
    int64_t lines = chains->lines.members * chains->lines.count;
    return launch(context, kernel, gk_segment_count(chains) * lines, *chains);
}

} // namespace gk

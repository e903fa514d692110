/* Tridiagonal solves, with a thread for each segment of each line. */
#include "poisson/poisson.cuh"

namespace gk::poisson {
namespace {

using lanes = double;
#define LANE(vector, i) (vector)

struct line_group {
    int64_t first, start; /* The line's number, and the index of its first point. */
    double row_sum;
};

__device__ __forceinline__ double load_point(const gk_poisson_lines *lines, const line_group *group,
                                             int64_t index) {
    return lines->input[group->start + index * lines->stride];
}

__device__ __forceinline__ void store_point(const gk_poisson_lines *lines, const line_group *group,
                                            int64_t index, double value) {
    lines->output[group->start + index * lines->stride] = value;
}

#include "core/poisson/direct/tridiagonal.inc"

template <gk_tridiag_phase PHASE, bool IS_LEVEL_0>
__global__
__launch_bounds__(BLOCK_THREADS) void solve_segments(const __grid_constant__ gk_tridiag_pass pass) {
    if (gk_poisson_lines_are_skipped(&pass.lines))
        return;
    int64_t lines = pass.lines.systems * pass.lines.count;
    int64_t line = thread_index() % lines, segment = thread_index() / lines;
    if (segment >= gk_tridiag_segment_count(&pass))
        return;
    line_group group = {.first = line,
                        .start = gk_poisson_line_start(&pass.lines, line, pass.lines.length),
                        .row_sum = gk_tridiag_row_sum(&pass, gk_tridiag_modes_of(&pass, line))};
    run_phase(&pass, PHASE, IS_LEVEL_0, &group, segment);
}

template <gk_tridiag_phase PHASE> auto kernel_for(const gk_tridiag_pass &pass) {
    return pass.level.elements ? solve_segments<PHASE, false> : solve_segments<PHASE, true>;
}

} // namespace

gk_status tridiagonal_pass(gk_context *context, const gk_tridiag_pass *pass) {
    auto kernel = pass->phase == GK_TRIDIAG_REDUCE ? kernel_for<GK_TRIDIAG_REDUCE>(*pass)
                  : pass->phase == GK_TRIDIAG_BACK_SUBSTITUTE
                      ? kernel_for<GK_TRIDIAG_BACK_SUBSTITUTE>(*pass)
                      : solve_segments<GK_TRIDIAG_SOLVE_ENDS, false>;
    int64_t lines = pass->lines.systems * pass->lines.count;
    return launch(context, kernel, gk_tridiag_segment_count(pass) * lines, *pass);
}

} // namespace gk::poisson

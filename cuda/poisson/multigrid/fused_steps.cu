/* The V-cycle's small levels. One block for each system runs many steps, with a barrier between. */
#include "core/poisson/multigrid/ops.h"
#include "poisson/poisson.cuh"

namespace gk::poisson {
namespace {

constexpr int THREADS = 512;

template <auto KERNEL, class Args>
__device__ __forceinline__ void run_over_box(const gk_box &box, const Args &args, int first_axis,
                                             int coarsened_axis) {
    auto points = static_cast<unsigned>(box.points);
    auto rows = static_cast<unsigned>(box.shape[1]), columns = static_cast<unsigned>(box.shape[2]);
    for (unsigned index = threadIdx.x; index < points; index += THREADS) {
        unsigned line = index / columns;
        gk_poisson_site site = {}; /* A level has no grid, state or stencil. */
        site.first_axis = first_axis;
        site.coarsened_axis = coarsened_axis;
        site.point = gk_point_at(&box, blockIdx.x, line / rows, line % rows, index % columns);
        KERNEL(&args, &site);
    }
}

/* These two branch so that the axis is a constant in each loop. */
template <auto KERNEL, class Args>
__device__ __forceinline__ void run_on_level(const gk_mg_step &step, const Args &args) {
    if (step.first_axis == 0)
        run_over_box<KERNEL>(step.box, args, 0, step.coarsened_axis);
    else
        run_over_box<KERNEL>(step.box, args, 1, step.coarsened_axis);
}

template <auto KERNEL, class Args>
__device__ __forceinline__ void run_between_levels(const gk_mg_step &step, const Args &args) {
#pragma unroll
    for (int axis = 0; axis < GK_AXES; axis++)
        if (step.coarsened_axis == axis)
            run_over_box<KERNEL>(step.box, args, step.first_axis, axis);
}

__device__ __forceinline__ void run_step(const gk_mg_step &step) {
    switch (step.kind) {
    case GK_MG_PRESMOOTH: return run_on_level<gk_mg_presmooth>(step, step.presmooth);
    case GK_MG_RESIDUAL: return run_on_level<gk_mg_residual>(step, step.residual);
    case GK_MG_RESTRICT: return run_between_levels<gk_mg_restrict>(step, step.restriction);
    case GK_MG_PROLONG: return run_between_levels<gk_mg_prolong>(step, step.prolongation);
    case GK_MG_POSTSMOOTH: return run_on_level<gk_mg_postsmooth>(step, step.postsmooth);
    }
}

/* A step mostly waits for memory, so the block prefetches the next one's description meanwhile. */
__global__ __launch_bounds__(THREADS) void run_steps(const gk_mg_step *steps, int count) {
    constexpr int WORDS = sizeof(gk_mg_step) / sizeof(uint32_t);
    static_assert(WORDS <= THREADS);
    __shared__ union {
        gk_mg_step step;
        uint32_t words[WORDS];
    } staged[2];
    auto fetch = [&](int i) {
        bool is_wanted = i < count && threadIdx.x < WORDS;
        return is_wanted ? reinterpret_cast<const uint32_t *>(steps + i)[threadIdx.x] : 0;
    };
    uint32_t word = fetch(0);
    for (int i = 0; i < count; i++) {
        if (threadIdx.x < WORDS)
            staged[i % 2].words[threadIdx.x] = word;
        __syncthreads(); /* Also orders the last step's writes before this one's reads. */
        word = fetch(i + 1);
        run_step(staged[i % 2].step);
    }
}

gk_status fused_steps(gk_context *context, const gk_mg_step *steps, int count, int64_t systems) {
    return launch(context, run_steps, Grid{systems, THREADS}, steps, count);
}

} // namespace

const gk_mg_ops multigrid_ops = {
    .fused_steps = fused_steps,
    .fused_points = 2048, /* With more, one block is slower than a launch. */
};

} // namespace gk::poisson

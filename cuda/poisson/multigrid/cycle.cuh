/* The V-cycle inside a persistent kernel.
 *
 * Its steps are grouped into passes, each a loop that all blocks share, with a barrier over the
 * grid after it. That barrier is most of a small level's time, so passes are few: a 2D level has
 * two (tiles.cuh), and otherwise transfers along all the axes are one (transfers.cuh). On the
 * smallest levels a block takes whole systems, and waits only for its own threads.
 */
#pragma once

#include "poisson/multigrid/tiles.cuh"

namespace gk::poisson {
namespace {

enum class Fusion { NONE, ALL_AXES, DESCENT, ASCENT };

struct Pass {
    Fusion fusion;
    int steps;
    Order order;
    bool is_local; /* Each block has whole systems, the same in every such pass. */
    int run;       /* The points or tiles that a block takes in a row. */
    union {
        Locator locator;
        Tiling tiling;
    };
};

/* It points into shared memory. A pass is planned from every step, but one that starts inside
 * another never runs. */
template <int FIRST_AXIS> struct Cycle {
    static constexpr int AXES = GK_AXES - FIRST_AXIS;
    static constexpr bool HAS_TILES = AXES == 2;

    gk_mg_step *steps;
    Pass *passes;
    Iterates &iterates;
    int step_count, systems;

    /* The whole block must call, and then wait. */
    __device__ __forceinline__ void load(const gk_mg_step *source, int tiled_points) const {
        int words = step_count * sizeof(gk_mg_step) / sizeof(uint64_t);
        for (int i = threadIdx.x; i < words; i += blockDim.x)
            reinterpret_cast<uint64_t *>(steps)[i] = reinterpret_cast<const uint64_t *>(source)[i];
        __syncthreads();
        for (int i = threadIdx.x; i < step_count; i += blockDim.x)
            passes[i] = plan_pass(steps + i, tiled_points);
    }

    /* Runs all but the last pass, which also sums beta, and returns the step where that starts. */
    __device__ __forceinline__ int run_until_last() const {
        for (int i = 0, next;; i = next) {
            next = i + passes[i].steps;
            if (next == step_count)
                return i;
            run_pass(steps + i, passes[i]);
            bool is_last_next = next + passes[next].steps == step_count;
            barrier(is_last_next || !passes[i].is_local || !passes[next].is_local);
        }
    }

  private:
    /* ---- Planning ---- */

    static __device__ bool starts_all_axes(const gk_mg_step *step, gk_mg_step_kind kind) {
        return step->kind == kind && step[1].kind == kind && step[AXES - 1].kind == kind;
    }

    /* A level is tiled, on the way down and up, if the next has both its axes halved. */
    static __device__ bool starts_descent(const gk_mg_step *step, int tiled_points) {
        return HAS_TILES && step->kind == GK_MG_PRESMOOTH && step[1].kind == GK_MG_RESIDUAL &&
               starts_all_axes(step + 2, GK_MG_RESTRICT) && step->box.points <= tiled_points;
    }

    __device__ Pass plan_pass(const gk_mg_step *step, int tiled_points) const {
        bool restricts = starts_all_axes(step, GK_MG_RESTRICT);
        bool prolongs = starts_all_axes(step, GK_MG_PROLONG);
        int before_smoothing = restricts ? AXES : 0;
        Pass pass = {};
        if (starts_descent(step + before_smoothing, tiled_points)) {
            pass.fusion = Fusion::DESCENT;
            pass.steps = before_smoothing + 2;
        } else if (prolongs && HAS_TILES && step[AXES].box.points <= tiled_points) {
            pass.fusion = Fusion::ASCENT;
            pass.steps = AXES + 2;
        } else {
            pass.fusion = restricts || prolongs ? Fusion::ALL_AXES : Fusion::NONE;
            pass.steps = restricts || prolongs ? AXES : 1;
        }

        const gk_box &box =
            step[prolongs && pass.fusion == Fusion::ALL_AXES ? 0 : pass.steps - 1].box;
        int points = box.points, blocks = gridDim.x, block_systems = (systems - 1) / blocks + 1;
        pass.is_local = points <= static_cast<int>(blockDim.x);
        if (pass.fusion == Fusion::DESCENT || pass.fusion == Fusion::ASCENT) {
            pass.tiling =
                Tiling::of(box, pass.fusion == Fusion::DESCENT ? DESCENT_HALO : ASCENT_HALO);
            pass.run = pass.is_local ? block_systems : 1;
        } else {
            pass.locator = Locator::of(box);
            bool rises = pass.is_local || step->kind == GK_MG_RESIDUAL ||
                         step->kind == GK_MG_PROLONG ||
                         (step->kind == GK_MG_POSTSMOOTH && step[-1].kind == GK_MG_POSTSMOOTH);
            pass.order = rises ? RISING : FALLING;
            pass.run =
                pass.is_local ? block_systems * points : run_length(systems * points, blocks);
        }
        return pass;
    }

    /* ---- Running ---- */

    template <class Visit>
    __device__ __forceinline__ void for_each_point(const Pass &pass, Visit visit) const {
        Locator locator = pass.locator;
        for_each_index(0, systems * static_cast<int>(locator.box.points), pass.run, blockIdx.x,
                       gridDim.x, pass.order,
                       [&](int index) { visit(locator.point_at<FIRST_AXIS>(index)); });
    }

    template <class Visit>
    __device__ __forceinline__ void for_each_cell(const Pass &pass, const gk_box &box,
                                                  Visit visit) const {
        int tiles = systems * static_cast<int>(pass.tiling.tiles.box.points);
        for (int start = blockIdx.x * pass.run; start < tiles; start += gridDim.x * pass.run) {
            int end = min(start + pass.run, tiles);
            for (int first = start; first < end; first += pass.tiling.windows)
                visit(cell_of(pass.tiling, box, first, end));
        }
    }

    /* `args` are copied, or they would be read again after each store. */
    template <auto KERNEL, int COARSENED_AXIS = GK_POISSON_ANY, class Args>
    __device__ __forceinline__ void map(const Pass &pass, Args args) const {
        for_each_point(pass, [&](const gk_point &point) {
            gk_poisson_site site = {}; /* A level has no grid, state or stencil. */
            site.first_axis = FIRST_AXIS;
            site.coarsened_axis = COARSENED_AXIS;
            site.point = point;
            KERNEL(&args, &site);
        });
    }

    template <auto KERNEL, class Args>
    __device__ __forceinline__ void map_along(int axis, const Pass &pass, const Args &args) const {
        if (FIRST_AXIS == 0 && axis == 0)
            map<KERNEL, 0>(pass, args);
        else if (axis == 1)
            map<KERNEL, 1>(pass, args);
        else
            map<KERNEL, 2>(pass, args);
    }

    __device__ __forceinline__ void run_step(const gk_mg_step &step, const Pass &pass) const {
        switch (step.kind) {
        case GK_MG_PRESMOOTH: return map<gk_mg_presmooth>(pass, step.presmooth);
        case GK_MG_RESIDUAL: return map<gk_mg_residual>(pass, step.residual);
        case GK_MG_RESTRICT:
            return map_along<gk_mg_restrict_any>(step.coarsened_axis, pass, step.restriction);
        case GK_MG_PROLONG:
            return map_along<gk_mg_prolong_any>(step.coarsened_axis, pass, step.prolongation);
        case GK_MG_POSTSMOOTH: return map<gk_mg_postsmooth>(pass, step.postsmooth);
        }
    }

    __device__ __forceinline__ void run_pass(const gk_mg_step *step, const Pass &pass) const {
        bool restricts = step->kind == GK_MG_RESTRICT;
        if (HAS_TILES && pass.fusion == Fusion::DESCENT) {
            const gk_mg_step *presmoothing = step + pass.steps - 2;
            for_each_cell(pass, presmoothing->box, [&](const Cell &cell) {
                descend(presmoothing, restricts, cell, iterates);
            });
        } else if (HAS_TILES && pass.fusion == Fusion::ASCENT) {
            for_each_cell(pass, step[AXES].box,
                          [&](const Cell &cell) { ascend(step, cell, iterates); });
        } else if (pass.fusion == Fusion::NONE) {
            run_step(*step, pass);
        } else if (restricts) {
            for_each_point(
                pass, [&](const gk_point &point) { restrict_all_axes<FIRST_AXIS>(step, point); });
        } else {
            for_each_point(
                pass, [&](const gk_point &point) { prolong_all_axes<FIRST_AXIS>(step, point); });
        }
    }
};

} // namespace
} // namespace gk::poisson

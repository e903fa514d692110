/* A round of conjugate gradients with their V-cycles (cycle.cuh), as one persistent cooperative
 * kernel, which tests convergence itself.
 *
 * In a reduction, blocks sum parts of a system, and meet at a barrier. If there are few systems,
 * every block then adds up all the parts, and keeps its own copy of the scalars. Otherwise the
 * blocks share that work, and meet again. The parts depend on the box alone, and so do the sums'
 * bits.
 *
 * The includer defines GK_MG_MAY_HAVE_MAP: true for general grids, and false for plain ones.
 */
#ifndef GK_MG_MAY_HAVE_MAP
#error "round.inc needs the name that its opening comment gives"
#endif
#define GK_POISSON_INDEX int

#include "core/poisson/multigrid/ops.h"
#include "poisson/multigrid/cycle.cuh"
#include "poisson/poisson.cuh"
#include "poisson/sums.cuh"

namespace gk::poisson {
namespace {

constexpr int GRID_FORM = GK_MG_MAY_HAVE_MAP ? GK_POISSON_GENERAL : GK_POISSON_PLAIN;
constexpr int MAX_WARPS = MAX_THREADS / WARP;

/* How a sum over the grid's points is cut up. */
struct Parts {
    Locator locator;
    int count, run;
};

/* What the host can work out is here, since the kernel would hold it in registers, and spill. */
struct Problem {
    gk_poisson_loop loop;
    gk_cg_round round;
    const gk_mg_step *steps;
    int step_count, tiled_points, systems;
    Parts parts;
    int max_parts;
    double *partial_sums[2];
    bool keeps_copies; /* Of the scalars, in each block. */
};

/* The cycle's steps follow it, and then its passes. */
struct Shared {
    gk_poisson_state states[MAX_WARPS];
    gk_poisson_convergence convergence[MAX_WARPS];
    int last_wanted;
    double warp_sums[2][GK_POISSON_MAX_SUMS][MAX_WARPS];
    Iterates iterates;
};

constexpr size_t STEP_BYTES = sizeof(gk_mg_step) + sizeof(Pass);

size_t shared_bytes(int step_count) {
    return gk_round_up(sizeof(Shared) + step_count * STEP_BYTES, sizeof(uint4));
}

__device__ __forceinline__ Shared &shared() { return *shared_memory<Shared>(); }

template <int FIRST_AXIS>
__device__ __forceinline__ Cycle<FIRST_AXIS> cycle_of(const Problem &problem) {
    auto *steps = reinterpret_cast<gk_mg_step *>(&shared() + 1);
    return {steps, reinterpret_cast<Pass *>(steps + problem.step_count), shared().iterates,
            problem.step_count, problem.systems};
}

__device__ __forceinline__ int warp_count() { return static_cast<int>(blockDim.x / WARP); }

/* ---- The scalars ---- */

struct Scalars {
    gk_poisson_state *states;
    gk_poisson_convergence *convergence;
    int *last_wanted;
};

__device__ __forceinline__ Scalars originals(const Problem &problem) {
    return {problem.loop.states, problem.round.convergence, problem.round.last_wanted};
}

__device__ __forceinline__ Scalars scalars(const Problem &problem) {
    Scalars copies = {shared().states, shared().convergence, &shared().last_wanted};
    return problem.keeps_copies ? copies : originals(problem);
}

__device__ __forceinline__ void copy_scalars(const Problem &problem, Scalars target,
                                             Scalars source) {
    if (problem.keeps_copies && static_cast<int>(threadIdx.x) < problem.systems) {
        target.states[threadIdx.x] = source.states[threadIdx.x];
        target.convergence[threadIdx.x] = source.convergence[threadIdx.x];
    }
}

/* ---- Reductions ---- */

/* Each thread of a block calls `sum_part(system, part, sums)`, and the block adds them together. */
template <class Terms, class SumPart>
__device__ __forceinline__ void sum_parts(int systems, int parts, double *partial_sums,
                                          SumPart sum_part) {
    constexpr int SUMS = Terms::SUMS;
    for (int item = blockIdx.x, turn = 0; item < systems * parts; item += gridDim.x, turn ^= 1) {
        double sums[SUMS] = {};
        sum_part(item / parts, item % parts, sums);
        auto &warp_sums = shared().warp_sums[turn];
        for (int i = 0; i < SUMS; i++) {
            sums[i] = warp_reduce(sums[i], Terms::join(i));
            if (lane_index() == 0)
                warp_sums[i][warp_index()] = sums[i];
        }
        __syncthreads();
        for (int i = warp_index(); i < SUMS; i += warp_count()) {
            double sum = warp_reduce(lane_index() < warp_count() ? warp_sums[i][lane_index()] : 0,
                                     Terms::join(i));
            if (lane_index() == 0)
                partial_sums[item * SUMS + i] = sum;
        }
    }
}

/* A warp adds up each system's parts, and its first lane calls `finish(sums, system)`. */
template <class Terms, class Finish>
__device__ __forceinline__ void add_parts(const Problem &problem, int parts,
                                          const double *partial_sums, Finish finish) {
    constexpr int SUMS = Terms::SUMS;
    int first = problem.keeps_copies ? warp_index() : warp_index() * gridDim.x + blockIdx.x;
    for (int system = first; system < problem.systems; system += warp_count() * gridDim.x) {
        double sums[SUMS] = {};
#pragma unroll 4
        for (int part = lane_index(); part - lane_index() < parts; part += WARP)
            for (int i = 0; i < SUMS; i++)
                sums[i] = Terms::join(i)(
                    sums[i], part < parts ? partial_sums[(system * parts + part) * SUMS + i] : 0);
        for (int i = 0; i < SUMS; i++)
            sums[i] = warp_reduce(sums[i], Terms::join(i));
        if (lane_index() == 0)
            finish(sums, system);
    }
}

/* Two reductions with no other barrier between them must use different halves of the partial sums,
 * since a block may still be reading the first's. */
enum Half { FIRST_HALF, SECOND_HALF };

template <class Terms, class SumPart, class Finish>
__device__ __forceinline__ void reduce(const Problem &problem, Half half, int parts,
                                       SumPart sum_part, Finish finish) {
    double *partial_sums = problem.partial_sums[half];
    sum_parts<Terms>(problem.systems, parts, partial_sums, sum_part);
    barrier(true);
    add_parts<Terms>(problem, parts, partial_sums, [&](const double *sums, int system) {
        finish(Terms::named(sums), &scalars(problem).states[system], system);
    });
    barrier(!problem.keeps_copies);
}

/* Runs a pointwise kernel that is a reduction. */
template <int FIRST_AXIS, auto KERNEL, int MAXIMA, Order ORDER, class Args, class Finish>
__device__ __forceinline__ void reduce_points(const Problem &problem, Half half, const Args &args,
                                              Finish finish) {
    using Terms = Reduction<decltype(KERNEL(&args, nullptr)), MAXIMA>;
    const gk_poisson_loop &loop = problem.loop;
    const Parts &parts = problem.parts;
    auto sum_part = [&](int system, int part, double *sums) {
        gk_poisson_state state = scalars(problem).states[system];
        int points = loop.box.points;
        for_each_index(system * points, (system + 1) * points, parts.run, part, parts.count, ORDER,
                       [&](int index) {
                           gk_poisson_site site = gk_poisson_site_at(
                               &loop, &state, FIRST_AXIS, GK_POISSON_ANY, GRID_FORM,
                               parts.locator.point_at<FIRST_AXIS>(index));
                           Terms::accumulate(sums, KERNEL(&args, &site));
                       });
    };
    reduce<Terms>(problem, half, parts.count, sum_part, finish);
}

/* ---- Conjugate gradients ---- */

/* Solves M z = r, and finds beta. */
template <int FIRST_AXIS>
__device__ __forceinline__ void precondition(const Problem &problem, const float *p) {
    Cycle<FIRST_AXIS> cycle = cycle_of<FIRST_AXIS>(problem);
    int last = cycle.run_until_last();
    auto finish = [](double zAp, gk_poisson_state *state, int) { gk_cg_store_beta(state, zAp); };
    if (cycle.HAS_TILES && cycle.passes[last].fusion == Fusion::ASCENT) {
        const Tiling &tiling = cycle.passes[last].tiling;
        int tiles = tiling.tiles.box.points, parts = min(tiles, problem.max_parts);
        auto sum_part = [&](int system, int part, double *zAp) {
            for (int tile = system * tiles + part; tile < (system + 1) * tiles; tile += parts)
                *zAp +=
                    ascend(cycle.steps + last, cell_of(tiling, problem.loop.box, tile, tile + 1),
                           cycle.iterates, p);
        };
        reduce<Reduction<double, 0>>(problem, FIRST_HALF, parts, sum_part, finish);
    } else {
        gk_mg_postsmooth_with_beta_args args = {cycle.steps[last].postsmooth, p};
        reduce_points<FIRST_AXIS, gk_mg_postsmooth_with_beta, 0, RISING>(problem, FIRST_HALF, args,
                                                                         finish);
    }
}

__device__ __forceinline__ void end_iteration(const Problem &problem, int iteration,
                                              gk_poisson_state *state, int system) {
    if (state->finished)
        return;
    if (!problem.keeps_copies || blockIdx.x == 0)
        problem.round.residual_norms[iteration * problem.systems + system] = state->residual_norm;
    gk_poisson_convergence *convergence = &scalars(problem).convergence[system];
    convergence->iterations++;
    gk_poisson_test_convergence(convergence, state, problem.round.maxiter);
    if (!state->finished)
        atomicMax(scalars(problem).last_wanted, iteration + 1);
}

template <int FIRST_AXIS>
__global__ __launch_bounds__(MAX_THREADS) void iterate(const __grid_constant__ Problem problem) {
    const gk_cg_round &round = problem.round;
    copy_scalars(problem, scalars(problem), originals(problem));
    if (threadIdx.x == 0)
        shared().last_wanted = 0;
    cycle_of<FIRST_AXIS>(problem).load(problem.steps, problem.tiled_points);
    __syncthreads();

    for (int i = round.starts ? -1 : 0; i < round.length && i <= *scalars(problem).last_wanted;
         i++) {
        const gk_cg_updates &updates = round.updates[i & 1];
        if (i >= 0) {
            precondition<FIRST_AXIS>(problem, updates.direction.p);
            reduce_points<FIRST_AXIS, gk_cg_update_direction, 1, FALLING>(
                problem, SECOND_HALF, updates.direction,
                [&](gk_cg_dot_products sums, gk_poisson_state *state, int system) {
                    gk_cg_update_direction_finish(&updates.direction, sums, state, system);
                });
        }
        reduce_points<FIRST_AXIS, gk_cg_update_solution, 1, RISING>(
            problem, FIRST_HALF, updates.solution,
            [&](gk_cg_solution_sums sums, gk_poisson_state *state, int system) {
                gk_cg_update_solution_finish(&updates.solution, sums, state, system);
                if (i >= 0)
                    end_iteration(problem, i, state, system);
            });
    }
    if (blockIdx.x == 0)
        copy_scalars(problem, originals(problem), scalars(problem));
}

/* Few parts are quick to add up, but a large grid needs many to share them evenly on any GPU. */
int max_parts(int64_t points) { return static_cast<int>(128 * gk_clamp(points >> 21, 1, 8)); }

gk_status launch_round(gk_context *context, const gk_poisson_loop *loop, const gk_mg_step *steps,
                       int step_count, const gk_cg_round *round, int tiled_points) {
    auto kernel = loop->grid.first_axis == 0 ? iterate<0> : iterate<1>;
    int64_t points = loop->box.points;
    int threads = gk_min(gk_round_up(points, WARP), MAX_THREADS), resident;
    Grid grid = {0, threads, shared_bytes(step_count), true};
    GK_TRY(resident_blocks(context, kernel, grid, &resident));
    /* Halos make about twice as many points. */
    int64_t system_blocks = points <= threads ? 1 : gk_ceil_div(2 * points, threads);
    grid.blocks = gk_min(loop->systems * system_blocks, resident);
    int parts = gk_min(gk_ceil_div(points, threads), max_parts(points));
    int64_t sum_count = gk_poisson_partial_sum_count(&loop->box, loop->systems);
    Problem problem = {.loop = *loop,
                       .round = *round,
                       .steps = steps,
                       .step_count = step_count,
                       .tiled_points = tiled_points,
                       .systems = static_cast<int>(loop->systems),
                       .parts = {Locator::of(loop->box), parts, run_length(points, parts)},
                       .max_parts = max_parts(points),
                       .partial_sums = {loop->partial_sums, loop->partial_sums + sum_count / 2},
                       .keeps_copies = loop->systems <= threads / WARP};
    return launch(context, kernel, grid, problem);
}

} // namespace
} // namespace gk::poisson

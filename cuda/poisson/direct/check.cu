/* The checks of a direct solve, each in one cooperative launch.
 *
 * Usually a check is one pass over b and u, which sums all that the verdict needs. The mean of b
 * and the scale of the norms come from those same sums, so the pass starts from estimates, and is
 * repeated only for a system where that proves too far out. What else a system may need (a
 * correction, a mean of 0, u = 0, the next right-hand side) is a further pass, between barriers.
 *
 * A system is cut into parts by its box alone, so its sums do not depend on the batch.
 */
#include <cmath>

#include "cooperative.cuh"
#include "core/poisson/convergence.h"
#include "core/poisson/direct/accuracy.h"
#include "core/poisson/direct/mean.h"
#include "core/poisson/norm_scale.h"
#include "poisson/direct/stencil.cuh"

namespace gk::poisson {
namespace {

/* With what the host can work out for the one thread that gives a verdict. */
struct Args : gk_direct_check_args {
    double inverse_points, root_points, inverse_volume;
};

Args complete(const gk_direct_check_args &args) {
    double points = double(args.grid.box.points);
    return {args, 1 / points, sqrt(points), 1 / args.volume};
}

constexpr int WARPS = BLOCK_THREADS / WARP;
constexpr int RESIDENT_BLOCKS = 2; /* More would spill a strip's values from the registers. */

/* ---- Parts, and their sums ---- */

/* Calls `visit(system, part)` for the block's share. */
template <class Visit>
__device__ __forceinline__ void for_each_part(const Args &args, int parts, Visit visit) {
    for (unsigned item = blockIdx.x; item < args.systems * parts; item += gridDim.x)
        visit(int(item / parts), int(item % parts));
}

/* Calls `visit(batch_index)` for the thread's share of a part. */
template <class Visit>
__device__ __forceinline__ void for_each_point(const Args &args, int parts, int system, int part,
                                               Visit visit) {
    int64_t points = args.grid.box.points;
#pragma unroll 4
    for (int64_t i = part * BLOCK_THREADS + threadIdx.x; i < points; i += parts * BLOCK_THREADS)
        visit(system * points + i);
}

/* The first four are of squares, which are scaled. The next two are weighted by volume. The last is
 * NaN unless u is finite. */
enum { RESIDUAL, BACKWARD_SCALE, PROJECTED_B, GIVEN_B, EXCESS, ABS_B, U_TIMES_ZERO };
static_assert(U_TIMES_ZERO + 1 == GK_DIRECT_SUMS);

__device__ __forceinline__ double *partial_sums(const Args &args, int parts, int system, int sum) {
    return args.partial_sums + (int64_t{system} * GK_DIRECT_SUMS + sum) * parts;
}

/* The whole block must call. */
template <int COUNT>
__device__ __forceinline__ void store_part(const Args &args, int parts, int system, int part,
                                           const double (&sums)[COUNT], int first_sum = 0) {
    __shared__ double of_warps[COUNT][WARPS];
#pragma unroll
    for (int sum = 0; sum < COUNT; sum++)
        if (double total = warp_reduce(sums[sum], Sum()); lane_index() == 0)
            of_warps[sum][warp_index()] = total;
    __syncthreads();
    if (threadIdx.x < COUNT) {
        double total = 0;
        for (double value : of_warps[threadIdx.x])
            total += value;
        partial_sums(args, parts, system, first_sum + threadIdx.x)[part] = total;
    }
    __syncthreads();
}

/* The whole warp must call. */
template <int COUNT>
__device__ __forceinline__ void add_parts(const Args &args, int parts, int system,
                                          double (&sums)[COUNT], int first_sum = 0) {
#pragma unroll 4
    for (int part = lane_index(); part < parts; part += WARP)
#pragma unroll
        for (int sum = 0; sum < COUNT; sum++)
            sums[sum] += partial_sums(args, parts, system, first_sum + sum)[part];
#pragma unroll
    for (double &sum : sums)
        sum = warp_reduce(sum, Sum());
}

/* ---- Before the measurement ---- */

__device__ __forceinline__ bool needs_check(const Args &args, int system) {
    return args.step == args.first_step || args.states[system].finished_at == GK_DIRECT_UNFINISHED;
}

__device__ void update_u(const Args &args, int parts) {
    for_each_part(args, parts, [&](int system, int part) {
        if (needs_check(args, system))
            for_each_point(args, parts, system, part, [&](int64_t i) {
                args.u[i] =
                    args.correction[i] + (args.update == GK_DIRECT_CORRECT_U ? args.u[i] : 0);
            });
    });
    grid_barrier();
}

__device__ void centre_u(const Args &args, int parts) {
    for_each_part(args, parts, [&](int system, int part) {
        double mean[1] = {};
        for_each_point(args, parts, system, part,
                       [&](int64_t i) { mean[0] += args.u[i] * args.inverse_points; });
        store_part(args, parts, system, part, mean);
    });
    grid_barrier();
    for_each_part(args, parts, [&](int system, int part) {
        double mean[1] = {};
        add_parts(args, parts, system, mean);
        if (needs_check(args, system))
            for_each_point(args, parts, system, part, [&](int64_t i) { args.u[i] -= mean[0]; });
    });
    grid_barrier();
}

/* Each pass stores its sums beside those that other blocks may still be reading. */
__device__ void set_mean(const Args &args, int parts) {
    enum { NORM, SPLIT_B, U_EXCESS = SPLIT_B + 2 };
    auto volume_at = [&](int system, int64_t i) {
        return gk_poisson_volume_at(&args.grid, i - system * args.grid.box.points);
    };
    for_each_part(args, parts, [&](int system, int part) {
        double norm[1] = {};
        for_each_point(args, parts, system, part, [&](int64_t i) { norm[0] += fabs(args.b[i]); });
        store_part(args, parts, system, part, norm, NORM);
    });
    grid_barrier();
    for_each_part(args, parts, [&](int system, int part) {
        double norm[1] = {}, sums[2] = {};
        add_parts(args, parts, system, norm, NORM);
        for_each_point(args, parts, system, part, [&](int64_t i) {
            gk_direct_add_split(sums, volume_at(system, i) * args.b[i], norm[0]);
        });
        store_part(args, parts, system, part, sums, SPLIT_B);
    });
    grid_barrier();
    for_each_part(args, parts, [&](int system, int part) {
        double sums[2] = {}, excess[1] = {};
        add_parts(args, parts, system, sums, SPLIT_B);
        double mean = (sums[0] + sums[1]) / args.volume / args.grid.shift;
        for_each_point(args, parts, system, part,
                       [&](int64_t i) { excess[0] += volume_at(system, i) * (args.u[i] - mean); });
        store_part(args, parts, system, part, excess, U_EXCESS);
    });
    grid_barrier();
    for_each_part(args, parts, [&](int system, int part) {
        double excess[1] = {};
        add_parts(args, parts, system, excess, U_EXCESS);
        if (needs_check(args, system))
            for_each_point(args, parts, system, part,
                           [&](int64_t i) { args.u[i] -= excess[0] * args.inverse_volume; });
    });
    grid_barrier();
}

/* ---- The measurement ---- */

template <int FIRST_AXIS, bool IS_GENERAL>
__device__ __forceinline__ void measure_part(const Args &args, const Sweep &sweep, int system,
                                             int part, double mean, double norm_scale) {
    /* With no u, b stands in for it, and the sums that depend on u are ignored. */
    const double *u = args.update == GK_DIRECT_NO_U ? args.b : args.u;
    double sums[GK_DIRECT_SUMS] = {};
    auto add_square = [&](int sum, double value) {
        sums[sum] = fma(value * norm_scale, value * norm_scale, sums[sum]);
    };
    for_each_row<FIRST_AXIS, IS_GENERAL>(sweep, u, args.b, system, part, [&](Row row) {
        double b = row.b - mean;
        add_square(RESIDUAL, b - row.Au);
        add_square(BACKWARD_SCALE, row.abs_Au + fabs(b));
        add_square(PROJECTED_B, b);
        add_square(GIVEN_B, row.b);
        sums[EXCESS] = fma(row.volume, b, sums[EXCESS]);
        sums[ABS_B] = fma(row.volume, fabs(row.b), sums[ABS_B]);
        sums[U_TIMES_ZERO] = fma(0.0, row.u, sums[U_TIMES_ZERO]);
    });
    store_part(args, sweep.parts, system, part, sums);
}

__device__ __forceinline__ gk_direct_state fresh_state(const Args &args, int system) {
    double mean = args.b_sums ? args.b_sums[system] * args.inverse_points : 0;
    return {{}, std::isfinite(mean) ? mean : 0, 0, 1, GK_DIRECT_UNFINISHED, -1, false};
}

__device__ __forceinline__ bool needs_measuring(const Args &args, int system, bool is_fresh) {
    const gk_direct_state &state = args.states[system];
    return is_fresh || (state.finished_at == GK_DIRECT_UNFINISHED && state.checked_at < args.step);
}

template <bool IS_GENERAL>
__device__ __forceinline__ void measure(const Args &args, const Sweep &sweep, bool is_fresh) {
    for_each_part(args, sweep.parts, [&](int system, int part) {
        if (!needs_measuring(args, system, is_fresh))
            return;
        gk_direct_state state = is_fresh ? fresh_state(args, system) : args.states[system];
        if (args.grid.first_axis == 0)
            measure_part<0, IS_GENERAL>(args, sweep, system, part, state.mean, state.norm_scale);
        else
            measure_part<1, IS_GENERAL>(args, sweep, system, part, state.mean, state.norm_scale);
    });
}

/* ---- The verdict ---- */

__device__ __forceinline__ void record(gk_direct_state &state, int step, int iterations,
                                       double residual, double threshold, bool is_last) {
    gk_direct_outcome &outcome = state.outcome;
#pragma unroll
    for (int i = 0; i <= GK_DIRECT_MAX_STEPS; i++)
        if (i >= iterations)
            outcome.history[i] = std::isnan(residual) ? INFINITY : residual;
    bool overflowed = !std::isfinite(residual), converged = !overflowed && residual <= threshold;
    outcome.iterations = iterations;
    outcome.has_failed = !converged;
    if (converged || overflowed || is_last)
        state.finished_at = step;
}

/* A guess never counts as accurate, and a refined u always does. */
__device__ __forceinline__ bool is_accurate(const Args &args, int system, double guess_residual,
                                            double backward_scale) {
    if (args.step != 1 || args.side_error == 0)
        return args.step > 0;
    int64_t points = args.grid.box.points;
    return gk_direct_resolves_range(args.side_error, args.rtol, args.u + system * points, points) &&
           (args.update != GK_DIRECT_REPLACE_U ||
            gk_direct_resolves_change(args.side_error, args.rtol, guess_residual, backward_scale));
}

/* Returns false if the system must be measured again, with the mean and scale that this leaves. */
__device__ __forceinline__ bool judge(const Args &args, int system, const double *sums,
                                      bool may_repeat, gk_direct_state &state) {
    gk_direct_outcome &outcome = state.outcome;
    bool has_u = args.update != GK_DIRECT_NO_U, has_guess = has_u && args.step == 0;
    outcome.has_bad_b = !std::isfinite(sums[ABS_B]);
    outcome.has_bad_guess = has_guess && sums[U_TIMES_ZERO] != 0;
    if (outcome.has_bad_b || outcome.has_bad_guess) {
        record(state, args.step, 0, INFINITY, 0, true);
        state.u_is_zero = !has_u;
        return true;
    }

    auto norm = [&, unit = state.norm_scale == 1 ? 1 : 1 / state.norm_scale](int sum) {
        return sqrt(sums[sum]) * unit;
    };
    auto floor_of = [](double scale) {
        return std::isfinite(scale) ? GK_POISSON_ROUNDING_FLOOR * scale : 0;
    };
    double r0 = norm(PROJECTED_B), residual = norm(RESIDUAL), b_floor = floor_of(norm(GIVEN_B));
    double backward_scale = norm(BACKWARD_SCALE);
    double u_floor = has_u ? fmax(floor_of(backward_scale), b_floor) : b_floor;
    double norm_scale = gk_poisson_norm_scale(sums[ABS_B]);
    double excess = args.is_singular ? sums[EXCESS] * args.inverse_volume : 0;
    double mean = state.mean + excess;
    /* An error in the mean adds to both r0 and the residual, where rounding must hide it. */
    double error = fabs(excess) * args.root_points;
    bool is_off = 4 * error > fmax(b_floor, fmin(u_floor, 0x1p-26 * r0));
    if (may_repeat && (is_off || norm_scale != state.norm_scale)) {
        state.mean = mean;
        state.norm_scale = norm_scale;
        return false;
    }
    state.excess = excess;
    bool is_imbalanced =
        args.is_singular && gk_poisson_is_imbalanced(args.rounding, mean * args.volume, sums[ABS_B],
                                                     args.volume, sums[ABS_B]);
    outcome.surplus = is_imbalanced ? fmax(mean, 0.0) : 0;
    outcome.deficit = is_imbalanced ? fmax(-mean, 0.0) : 0;

    double tolerance = fmax(args.rtol * r0, args.atol);
    if (args.step == args.first_step && (!has_guess || r0 <= b_floor)) {
        record(state, args.step, 0, r0, fmax(tolerance, b_floor), args.last_step == 0);
        state.u_is_zero = state.finished_at == args.step;
    }
    if (has_u && !state.u_is_zero) {
        double limit = is_accurate(args, system, outcome.history[0], backward_scale)
                           ? fmax(tolerance, u_floor)
                           : args.atol;
        record(state, args.step, args.step, residual, limit, args.step == args.last_step);
    }
    state.checked_at = args.step;
    return true;
}

/* A lone system's outcome then crosses to the host during the next barrier. */
__device__ __forceinline__ bool reports_at_once(const Args &args) {
    return args.systems == 1 && !args.merges_outcome;
}

/* A warp for each system. */
__device__ __forceinline__ void judge_all(const Args &args, int parts, int measurement,
                                          bool is_fresh) {
    gk_direct_flags &flags = args.flags[args.step];
    for (int system = blockIdx.x * WARPS + warp_index(); system < args.systems;
         system += gridDim.x * WARPS) {
        if (!needs_measuring(args, system, is_fresh))
            continue;
        double sums[GK_DIRECT_SUMS] = {};
        add_parts(args, parts, system, sums);
        if (lane_index() != 0)
            continue;
        gk_direct_state state = is_fresh ? fresh_state(args, system) : args.states[system];
        if (!judge(args, system, sums, measurement < GK_DIRECT_MAX_MEASUREMENTS - 1, state))
            flags.any_to_measure_again[measurement] = true;
        else if (state.finished_at == GK_DIRECT_UNFINISHED)
            flags.any_unfinished = true;
        else if (reports_at_once(args))
            *args.outcome = state.outcome;
        if (state.u_is_zero)
            flags.any_u_is_zero = true;
        args.states[system] = state;
    }
}

/* ---- After the verdict ---- */

/* A system that has finished gets a right-hand side of 0, and so a solution of 0. The others must
 * balance to the last bit, since a tridiagonal solve puts all that is left over at one point. */
template <bool IS_GENERAL>
__device__ void prepare_next_step(const Args &args, const Sweep &sweep, bool any_unfinished) {
    int parts = sweep.parts;
    for_each_part(args, parts, [&](int system, int part) {
        int finished_at = args.states[system].finished_at;
        double mean = args.states[system].mean, excess = args.states[system].excess;
        if (args.states[system].u_is_zero && finished_at == args.step)
            for_each_point(args, parts, system, part, [&](int64_t i) { args.u[i] = 0; });
        if (!any_unfinished)
            return;
        if (finished_at != GK_DIRECT_UNFINISHED || args.step == 0)
            return for_each_point(args, parts, system, part, [&](int64_t i) {
                args.next_rhs[i] =
                    finished_at == GK_DIRECT_UNFINISHED ? args.b[i] - mean - excess : 0;
            });
        for_each_row<0, IS_GENERAL>(sweep, args.u, args.b, system, part, [&](Row row) {
            args.next_rhs[row.batch_index] = row.b - mean - excess - row.Au;
        });
    });
}

/* A warp for each of the outcome's values. */
__device__ void report_worst(const Args &args) {
    constexpr int VALUES = sizeof(gk_direct_outcome) / sizeof(double);
    auto larger = [](double a, double b) { return fmax(a, b); };
    for (int value = blockIdx.x * WARPS + warp_index(); value < VALUES;
         value += gridDim.x * WARPS) {
        double *target = reinterpret_cast<double *>(args.outcome) + value, worst = 0;
        for (int system = lane_index(); system < args.systems; system += WARP)
            worst = fmax(worst, reinterpret_cast<double *>(&args.states[system].outcome)[value]);
        worst = warp_reduce(worst, larger);
        if (lane_index() == 0)
            *target = args.merges_outcome ? fmax(*target, worst) : worst;
    }
}

template <bool IS_GENERAL>
__global__ __launch_bounds__(BLOCK_THREADS,
                             RESIDENT_BLOCKS) void check_step(const __grid_constant__ Args args,
                                                              const __grid_constant__ Sweep sweep) {
    int parts = sweep.parts;
    gk_direct_flags &flags = args.flags[args.step];
    if (thread_index() == 0)
        flags = {};
    if (args.step > args.first_step && !args.flags[args.step - 1].any_unfinished)
        return;
    if (args.update == GK_DIRECT_REPLACE_U || args.update == GK_DIRECT_CORRECT_U)
        update_u(args, parts);
    if (args.centres_u)
        centre_u(args, parts);
    if (args.sets_mean && args.step > 0)
        set_mean(args, parts);

    bool any_unfinished, any_u_is_zero;
    for (int measurement = 0;; measurement++) {
        bool is_fresh = args.step == args.first_step && measurement == 0;
        measure<IS_GENERAL>(args, sweep, is_fresh);
        grid_barrier();
        judge_all(args, parts, measurement, is_fresh);
        grid_barrier();
        any_unfinished = flags.any_unfinished;
        any_u_is_zero = flags.any_u_is_zero;
        if (!flags.any_to_measure_again[measurement])
            break;
    }

    if (!any_unfinished && !reports_at_once(args))
        report_worst(args);
    if (any_unfinished || any_u_is_zero)
        prepare_next_step<IS_GENERAL>(args, sweep, any_unfinished);
}

} // namespace

gk_status check_direct(gk_context *context, const gk_direct_check_args *args) {
    auto kernel = args->grid.is_general ? check_step<true> : check_step<false>;
    Grid grid = {.blocks = 0, .cooperative = true};
    int resident;
    GK_TRY(resident_blocks(context, kernel, grid, &resident));

    Sweep sweep = plan_sweep(*args, gk_min(gk_direct_max_parts(&args->grid.box), resident));
    grid.blocks = gk_min(args->systems * sweep.parts, resident);
    return launch(context, kernel, grid, complete(*args), sweep);
}

} // namespace gk::poisson

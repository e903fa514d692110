/* Restriction and prolongation along all axes at once, where the V-cycle has a step for each in a
 * row. The levels in between stay in registers, which saves their memory traffic and barriers.
 *
 * `steps` are those of the cycle: restrictions from the first axis to the last, and prolongations
 * from the last to the first.
 *
 * With a map, many points have no odd child, so it pays to skip those. Otherwise the even child
 * stands in, with a weight of 0, which needs no branch.
 */
#pragma once

#include "core/poisson/multigrid/step.h"

namespace gk::poisson {
namespace {

/* The fine point that is `distance` along the axis from a coarse point's even child. */
template <int AXIS>
__device__ __forceinline__ gk_point fine_point(const gk_mg_interpolation &P, const gk_point &coarse,
                                               int distance) {
    gk_point even = gk_mg_child(&P, &coarse, AXIS, GK_MG_EVEN_CHILD);
    even.coord[AXIS] += distance;
    return gk_point_at(&P.fine_box, even.system, even.coord[0], even.coord[1], even.coord[2]);
}

__device__ __forceinline__ bool skips_odd_child(const gk_mg_interpolation &P, int axis, int coord) {
    return gk_mg_has_map(&P) && !(gk_mg_children_in_map(&P, axis, coord) & 1);
}

/* The result of the restriction along AXIS, at a point of its coarse level. */
template <int FIRST_AXIS, int AXIS>
__device__ __forceinline__ float restricted(const gk_mg_step *steps, const gk_point &coarse) {
    const gk_mg_restrict_args &args = steps[AXIS - FIRST_AXIS].restriction;
    int distances[] = {0, gk_mg_step_after(&args.P, &coarse, AXIS),
                       gk_mg_step_before(&args.P, &coarse, AXIS)};
    int coord = coarse.coord[AXIS],
        previous = gk_coord_beyond(&steps[AXIS - FIRST_AXIS].box, &coarse, AXIS, GK_LOW);
    bool skips[] = {false, skips_odd_child(args.P, AXIS, coord),
                    skips_odd_child(args.P, AXIS, previous)};
    float values[3] = {};
#pragma unroll
    for (int i = 0; i < 3; i++) {
        if (skips[i])
            continue;
        gk_point fine = fine_point<AXIS>(args.P, coarse, distances[i]);
        if constexpr (AXIS == FIRST_AXIS)
            values[i] = args.fine[fine.batch_index];
        else
            values[i] = restricted<FIRST_AXIS, AXIS - 1>(steps, fine);
    }
    if (skips[1] && skips[2])
        return values[0];
    return gk_mg_restricted(&args.P, &coarse, AXIS, values[0], values[1], values[2]);
}

template <int FIRST_AXIS>
__device__ __forceinline__ void restrict_all_axes(const gk_mg_step *steps, const gk_point &coarse) {
    constexpr int LAST = GK_AXES - 1;
    steps[LAST - FIRST_AXIS].restriction.coarse[coarse.batch_index] =
        restricted<FIRST_AXIS, LAST>(steps, coarse);
}

/* The result of the prolongation along AXIS, at a point of its fine level. */
template <int AXIS>
__device__ __forceinline__ float prolonged(const gk_mg_step *step, const gk_point &fine) {
    const gk_mg_prolong_args &args = step->prolongation;
    int coord[] = {fine.coord[0], fine.coord[1], fine.coord[2]}, child;
    coord[AXIS] = gk_mg_parent(&args.P, coord[AXIS], &child);
    gk_point parent = gk_point_at(&step->box, fine.system, coord[0], coord[1], coord[2]);
    coord[AXIS] = parent.outermost[AXIS][GK_HIGH] ? 0 : coord[AXIS] + 1;
    gk_point successor = gk_point_at(&step->box, fine.system, coord[0], coord[1], coord[2]);
    auto value_at = [&](const gk_point &coarse) {
        if constexpr (AXIS == GK_AXES - 1)
            return args.coarse[coarse.batch_index];
        else
            return prolonged<AXIS + 1>(step - 1, coarse);
    };
    float own = value_at(parent);
    if (gk_mg_has_map(&args.P) && child == GK_MG_EVEN_CHILD)
        return own;
    float between = gk_mg_interpolated(&args.P, parent.index, own, value_at(successor));
    return child == GK_MG_ODD_CHILD ? between : own;
}

/* ---- Prolongation from a coarse point to all its descendants, which takes fewer loads ---- */

/* A point's corners are itself and the next points on any of the axes. A corner's number has a bit
 * for each axis, and so has a descendant's: it is set for an odd child. */
template <int FIRST_AXIS>
__device__ __forceinline__ int corner_offset(const gk_point &point, int corner) {
    int offset = 0;
    GK_EACH_AXIS (axis, FIRST_AXIS) {
        offset += corner >> (axis - FIRST_AXIS) & 1 ? point.offset[axis][GK_HIGH] : 0;
    }
    return offset;
}

struct Correction {
    int batch_index;
    float value;
};

/* From the values at a point's corners on the axes up to AXIS, to those at its descendants. Those
 * with a bit of `skipped` are left out. */
template <int FIRST_AXIS, int AXIS>
__device__ __forceinline__ void interpolate(const gk_mg_step *steps, const gk_point &point,
                                            int skipped, const float *corners,
                                            Correction *descendants) {
    if constexpr (AXIS < FIRST_AXIS) {
        *descendants = {point.batch_index, *corners};
    } else {
        constexpr int HALF = 1 << (AXIS - FIRST_AXIS);
        const gk_mg_interpolation &P = steps[GK_AXES - 1 - AXIS].prolongation.P;
        interpolate<FIRST_AXIS, AXIS - 1>(steps, fine_point<AXIS>(P, point, 0), skipped, corners,
                                          descendants);
        if (skipped & HALF)
            return;
        float between[HALF] = {};
#pragma unroll
        for (int i = 0; i < HALF; i++)
            if (!(i & skipped))
                between[i] =
                    gk_mg_interpolated(&P, point.index + corner_offset<FIRST_AXIS>(point, i),
                                       corners[i], corners[HALF + i]);
        gk_point odd = fine_point<AXIS>(P, point, gk_mg_step_after(&P, &point, AXIS));
        interpolate<FIRST_AXIS, AXIS - 1>(steps, odd, skipped, between, descendants + HALF);
    }
}

template <int FIRST_AXIS>
__device__ __forceinline__ void prolong_all_axes(const gk_mg_step *steps, const gk_point &coarse) {
    constexpr int AXES = GK_AXES - FIRST_AXIS, CORNERS = 1 << AXES;
    const float *source = steps[0].prolongation.coarse;
    float *fine = steps[AXES - 1].prolongation.fine, corners[CORNERS];
    int skipped = 0;
    GK_EACH_AXIS (axis, FIRST_AXIS) {
        const gk_mg_interpolation &P = steps[GK_AXES - 1 - axis].prolongation.P;
        skipped |= skips_odd_child(P, axis, coarse.coord[axis]) << (axis - FIRST_AXIS);
    }
#pragma unroll
    for (int i = 0; i < CORNERS; i++)
        corners[i] =
            i & skipped ? 0 : source[coarse.batch_index + corner_offset<FIRST_AXIS>(coarse, i)];
    Correction descendants[CORNERS] = {};
    interpolate<FIRST_AXIS, GK_AXES - 1>(steps, coarse, skipped, corners, descendants);
#pragma unroll
    for (int i = 0; i < CORNERS; i++)
        if (!(i & skipped))
            descendants[i].value += fine[descendants[i].batch_index];
    /* Even children come last, since they also stand in for odd ones that are missing. */
#pragma unroll
    for (int i = CORNERS - 1; i >= 0; i--)
        if (!(i & skipped))
            fine[descendants[i].batch_index] = descendants[i].value;
}

} // namespace
} // namespace gk::poisson

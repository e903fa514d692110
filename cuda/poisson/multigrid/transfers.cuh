/* Restriction and prolongation along all axes at once, where the V-cycle has a step for each in a
 * row. The levels in between stay in registers, which saves their memory traffic and barriers.
 *
 * `steps` are those of the cycle: restrictions from the first axis to the last, and prolongations
 * from the last to the first.
 *
 * A missing odd child has a weight of 0, and the even one stands in, so that no branch holds up the
 * loads. But with a map, whole regions have none. There SKIPPED has a bit for each such axis.
 */
#pragma once

#include <type_traits>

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

__device__ __forceinline__ bool lacks_odd_child(const gk_mg_interpolation &P, int axis, int coord) {
    return gk_mg_has_map(&P) && !(gk_mg_children_in_map(&P, axis, coord) & 1);
}

/* Calls `visit` with `value`, which is at most LAST, as a constant. */
template <int LAST, class Visit>
__device__ __forceinline__ void with_constant(int value, Visit visit) {
    if constexpr (LAST > 0) {
        if (value < LAST)
            return with_constant<LAST - 1>(value, visit);
    }
    visit(std::integral_constant<int, LAST>());
}

template <int FIRST_AXIS>
constexpr int MOST_SKIPPED = GK_MG_MAY_HAVE_MAP ? (1 << (GK_AXES - FIRST_AXIS)) - 1 : 0;

/* The result of the restriction along AXIS, at a point of its coarse level. */
template <int FIRST_AXIS, int AXIS, int SKIPPED = 0>
__device__ __forceinline__ float restricted(const gk_mg_step *steps, const gk_point &coarse) {
    const gk_mg_restrict_args &args = steps[AXIS - FIRST_AXIS].restriction;
    int distances[] = {0, gk_mg_step_after(&args.P, &coarse, AXIS),
                       gk_mg_step_before(&args.P, &coarse, AXIS)};
    constexpr bool SKIPS = SKIPPED >> (AXIS - FIRST_AXIS) & 1;
    float values[3] = {};
#pragma unroll
    for (int i = 0; i < (SKIPS ? 1 : 3); i++) {
        gk_point fine = fine_point<AXIS>(args.P, coarse, distances[i]);
        if constexpr (AXIS == FIRST_AXIS)
            values[i] = args.fine[fine.batch_index];
        else
            values[i] = restricted<FIRST_AXIS, AXIS - 1, SKIPPED>(steps, fine);
    }
    return SKIPS ? values[0]
                 : gk_mg_restricted(&args.P, &coarse, AXIS, values[0], values[1], values[2]);
}

template <int FIRST_AXIS>
__device__ __forceinline__ void restrict_all_axes(const gk_mg_step *steps, const gk_point &coarse) {
    constexpr int LAST = GK_AXES - 1;
    int skipped = 0;
    GK_EACH_AXIS (axis, FIRST_AXIS) {
        const gk_mg_step &step = steps[axis - FIRST_AXIS];
        int previous = gk_coord_beyond(&step.box, &coarse, axis, GK_LOW);
        skipped |= (lacks_odd_child(step.restriction.P, axis, coarse.coord[axis]) &
                    lacks_odd_child(step.restriction.P, axis, previous))
                   << (axis - FIRST_AXIS);
    }
    with_constant<MOST_SKIPPED<FIRST_AXIS>>(skipped, [&](auto constant) {
        steps[LAST - FIRST_AXIS].restriction.coarse[coarse.batch_index] =
            restricted<FIRST_AXIS, LAST, decltype(constant)::value>(steps, coarse);
    });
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

/* From the values at a point's corners on the axes up to AXIS, to those at its descendants. */
template <int FIRST_AXIS, int AXIS>
__device__ __forceinline__ void interpolate(const gk_mg_step *steps, const gk_point &point,
                                            const float *corners, Correction *descendants) {
    if constexpr (AXIS < FIRST_AXIS) {
        *descendants = {point.batch_index, *corners};
    } else {
        constexpr int HALF = 1 << (AXIS - FIRST_AXIS);
        const gk_mg_interpolation &P = steps[GK_AXES - 1 - AXIS].prolongation.P;
        float between[HALF];
#pragma unroll
        for (int i = 0; i < HALF; i++)
            between[i] = gk_mg_interpolated(&P, point.index + corner_offset<FIRST_AXIS>(point, i),
                                            corners[i], corners[HALF + i]);
        gk_point even = fine_point<AXIS>(P, point, 0);
        gk_point odd = fine_point<AXIS>(P, point, gk_mg_step_after(&P, &point, AXIS));
        interpolate<FIRST_AXIS, AXIS - 1>(steps, even, corners, descendants);
        interpolate<FIRST_AXIS, AXIS - 1>(steps, odd, between, descendants + HALF);
    }
}

/* The compiler drops what only skipped descendants need. */
template <int FIRST_AXIS, int SKIPPED>
__device__ __forceinline__ void prolong_to_descendants(const gk_mg_step *steps,
                                                       const gk_point &coarse) {
    constexpr int AXES = GK_AXES - FIRST_AXIS, CORNERS = 1 << AXES;
    const float *source = steps[0].prolongation.coarse;
    float *fine = steps[AXES - 1].prolongation.fine, corners[CORNERS];
#pragma unroll
    for (int i = 0; i < CORNERS; i++)
        corners[i] = source[coarse.batch_index + corner_offset<FIRST_AXIS>(coarse, i)];
    Correction descendants[CORNERS];
    interpolate<FIRST_AXIS, GK_AXES - 1>(steps, coarse, corners, descendants);
#pragma unroll
    for (Correction &each : descendants)
        each.value += fine[each.batch_index];
    /* Even children come last, since they also stand in for odd ones that are missing. */
#pragma unroll
    for (int i = CORNERS - 1; i >= 0; i--)
        if (!(i & SKIPPED))
            fine[descendants[i].batch_index] = descendants[i].value;
}

template <int FIRST_AXIS>
__device__ __forceinline__ void prolong_all_axes(const gk_mg_step *steps, const gk_point &coarse) {
    int skipped = 0;
    GK_EACH_AXIS (axis, FIRST_AXIS) {
        const gk_mg_interpolation &P = steps[GK_AXES - 1 - axis].prolongation.P;
        skipped |= lacks_odd_child(P, axis, coarse.coord[axis]) << (axis - FIRST_AXIS);
    }
    with_constant<MOST_SKIPPED<FIRST_AXIS>>(skipped, [&](auto constant) {
        prolong_to_descendants<FIRST_AXIS, decltype(constant)::value>(steps, coarse);
    });
}

} // namespace
} // namespace gk::poisson

/* What is derived from a solution, which is the step's `input`: its gradient and its fluxes. */
#ifndef GK_CORE_POISSON_DERIVED_H
#define GK_CORE_POISSON_DERIVED_H

#include "core/poisson/equation.h"

/* Reads up to two values on one side of a point, short of a side or an insulator. */
GK_INLINE int gk_look_along(const gk_on_grid *on, const gk_point *point, int64_t at, int sign,
                            double values[2]) {
    int64_t length = on->grid.box.shape[on->axis], stride = gk_stride(&on->grid.box, on->axis);
    bool wraps = on->grid.sides[on->axis][GK_LOW].condition == GK_PERIODIC;
    GK_UNROLL_FULLY
    for (int found = 0; found < 2; found++) {
        int64_t there = at + (int64_t)sign * (found + 1);
        bool is_outside = there < 0 || there >= length;
        int64_t index = point->index + (there - (is_outside ? sign * length : 0) - at) * stride;
        if ((is_outside && !wraps) || gk_medium_at(on->medium, index) == INFINITY)
            return found;
        values[found] = gk_field_at(&on->input, point->member, index);
    }
    return 2;
}

GK_INLINE double gk_one_sided(double value, const double beyond[2], int count) {
    double first = count > 0 ? beyond[0] - value : 0;
    return count > 1 ? 2 * first - 0.5 * (beyond[1] - value) : first;
}

GK_INLINE void gk_differentiate(gk_visit *visit) {
    const gk_on_grid *on = &visit->step->on_grid;
    const gk_point *point = &visit->point;
    int64_t at = on->axis == 0 ? point->at[0] : on->axis == 1 ? point->at[1] : point->at[2];
    double value = gk_field_at(&on->input, point->member, point->index);
    double low[2] = {0}, high[2] = {0};
    int lows = gk_look_along(on, point, at, -1, low), highs = gk_look_along(on, point, at, 1, high);
    double change = lows && highs
                        ? 0.5 * (high[0] - low[0])
                        : gk_one_sided(value, high, highs) - gk_one_sided(value, low, lows);
    bool insulates = gk_medium_at(on->medium, point->index) == INFINITY;
    gk_write_output(on, point->place, insulates ? 0 : change / on->grid.spacing[on->axis]);
}

/* What leaves a point by one face, in the units of its equation. A face with no free point carries
 * nothing, and nor does one that stays inside the mask, which is the step's `fixed`. */
GK_INLINE double gk_outflow(const gk_on_grid *on, const gk_point *point, int axis, int end) {
    double own = gk_medium_at(on->medium, point->index);
    double drop = gk_pull(&on->grid, point, axis, end);
    double value = gk_field_at(&on->input, point->member, point->index);
    if (gk_faces_side(&on->grid, point, axis, end))
        return gk_is_free(own) ? (drop * value - gk_inflow(on, point, axis, end)) / own : 0;
    int64_t index = point->index + point->toward[axis][end];
    double beyond = gk_medium_at(on->medium, index);
    if (gk_field_at(&on->fixed, 0, index) != 0 || own + beyond == 0)
        return 0;
    drop *= value - gk_field_at(&on->input, point->member, index);
    return drop * (own > 0 ? gk_face_coefficient(own, beyond) : 1 / beyond);
}

GK_INLINE void gk_sum_flux(gk_visit *visit) {
    const gk_on_grid *on = &visit->step->on_grid;
    double outflow = 0, volume = gk_volume(&on->grid, &visit->point, visit->axis);
    if (gk_field_at(&on->fixed, 0, visit->point.index) != 0) {
        GK_EACH_AXIS (axis, visit->axis) {
            volume *= on->grid.spacing[axis];
            GK_EACH_END (end) {
                outflow += gk_outflow(on, &visit->point, axis, end);
            }
        }
    }
    visit->terms[0] = outflow * volume;
}

#endif

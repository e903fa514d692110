/* What is derived from a solution, which is the step's `input`: its gradient and its fluxes. */
#ifndef GK_CORE_POISSON_DERIVED_H
#define GK_CORE_POISSON_DERIVED_H

#include "core/poisson/equation.h"

/* Up to two values on one side of a point, short of a side, an insulator or a kink. */
typedef struct gk_outlook {
    int count;
    double values[2];
    bool starts_fixed;
} gk_outlook;

GK_INLINE gk_outlook gk_look_along(const gk_on_grid *on, const gk_point *point, int sign) {
    int64_t at = on->axis == 0 ? point->at[0] : on->axis == 1 ? point->at[1] : point->at[2];
    int64_t length = on->grid.box.shape[on->axis], stride = gk_stride(&on->grid.box, on->axis);
    bool wraps = on->grid.sides[on->axis][GK_LOW].condition == GK_PERIODIC;
    gk_outlook outlook = {0, {0, 0}, false};
    GK_UNROLL_FULLY
    for (int found = 0; found < 2; found++) {
        int64_t there = at + (int64_t)sign * (found + 1);
        bool is_outside = there < 0 || there >= length;
        if (is_outside && !wraps)
            break;
        int64_t index = point->index + (there - (is_outside ? sign * length : 0) - at) * stride;
        double medium = gk_medium_at(on->medium, index);
        bool stays_fixed = medium == 0 && gk_medium_at(on->medium, point->index) == 0;
        if (medium == INFINITY || (outlook.starts_fixed && !stays_fixed))
            break;
        outlook.values[found] = gk_field_at(&on->input, point->member, index);
        outlook.starts_fixed |= found == 0 && medium == 0;
        outlook.count++;
    }
    return outlook;
}

GK_INLINE double gk_one_sided(double value, gk_outlook outlook) {
    double first = outlook.count > 0 ? outlook.values[0] - value : 0;
    return outlook.count > 1 ? 2 * first - 0.5 * (outlook.values[1] - value) : first;
}

/* On an electrode's surface, the slope is that outside it. */
GK_INLINE void gk_differentiate(gk_visit *visit) {
    const gk_on_grid *on = &visit->step->on_grid;
    const gk_point *point = &visit->point;
    double value = gk_field_at(&on->input, point->member, point->index);
    double medium = gk_medium_at(on->medium, point->index);
    gk_outlook low = gk_look_along(on, point, -1), high = gk_look_along(on, point, 1);
    double change = gk_one_sided(value, high) - gk_one_sided(value, low);
    if (low.count > 0 && high.count > 0) {
        change = 0.5 * (high.values[0] - low.values[0]);
        if (medium == 0 && low.starts_fixed != high.starts_fixed)
            change = low.starts_fixed ? gk_one_sided(value, high) : -gk_one_sided(value, low);
    }
    gk_write_output(on, point->place, medium == INFINITY ? 0 : change / on->grid.spacing[on->axis]);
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

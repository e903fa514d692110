/* The steps of multigrid's cycle at one point, in float32.
 *
 * They only choose a direction: the residual and the answer are float64. Since faces act on
 * differences, rounding adds energy of the order of float32's epsilon squared, so a condition
 * number that defeats these steps is close to defeating float64 too.
 */
#ifndef GK_CORE_POISSON_CYCLE_H
#define GK_CORE_POISSON_CYCLE_H

#include "core/poisson/coarsen.h"

GK_INLINE float gk_apply(const gk_visit *visit, const float *vector) {
    const gk_level *level = &visit->step->on_level.level;
    const gk_point *point = &visit->point;
    float value = vector[point->place], outflow = level->excess[point->index] * value;
    GK_EACH_AXIS (axis, visit->axis) {
        GK_EACH_END (end) {
            float drop = value - vector[point->place + point->toward[axis][end]];
            outflow = GK_MULTIPLY_ADD(gk_link(level, point, axis, end), drop, outflow);
        }
    }
    return outflow;
}

/* Two damped Jacobi sweeps from zero. */
GK_INLINE void gk_begin(gk_visit *visit) {
    const gk_on_level *on = &visit->step->on_level;
    const gk_point *point = &visit->point;
    float inflow = 0, inverse = on->level.inverse[point->index];
    GK_EACH_AXIS (axis, visit->axis) {
        GK_EACH_END (end) {
            int64_t toward = point->toward[axis][end];
            float beyond =
                on->level.inverse[point->index + toward] * on->source[point->place + toward];
            inflow = GK_MULTIPLY_ADD(gk_link(&on->level, point, axis, end), beyond, inflow);
        }
    }
    float both = on->damping[0] * on->damping[1], own = on->damping[0] + on->damping[1] - both;
    on->target[point->place] = inverse * (own * on->source[point->place] + both * inflow);
}

/* One more sweep. Adding up the diagonal again is faster than reading its inverse. */
GK_INLINE float gk_smoothed(const gk_visit *visit) {
    const gk_on_level *on = &visit->step->on_level;
    const gk_point *point = &visit->point;
    float diagonal = on->level.excess[point->index];
    GK_EACH_AXIS (axis, visit->axis) {
        GK_EACH_END (end) {
            diagonal += gk_link(&on->level, point, axis, end);
        }
    }
    float defect = on->source[point->place] - gk_apply(visit, on->z);
    float change = GK_HOST_OR_GPU(defect / diagonal, __fdividef(defect, diagonal));
    float z = GK_MULTIPLY_ADD(on->damping[0], change, on->z[point->place]);
    return diagonal > GK_LEAST_DIAGONAL ? z : 0;
}

GK_INLINE void gk_smooth(gk_visit *visit) {
    visit->step->on_level.target[visit->point.place] = gk_smoothed(visit);
}

/* Also sums z . A p for the last direction p. */
GK_INLINE void gk_smooth_last(gk_visit *visit) {
    const gk_on_level *on = &visit->step->on_level;
    float z = gk_smoothed(visit);
    visit->terms[0] = z * gk_apply(visit, on->direction);
    on->target[visit->point.place] = z;
}

GK_INLINE void gk_defect(gk_visit *visit) {
    const gk_on_level *on = &visit->step->on_level;
    on->target[visit->point.place] = on->source[visit->point.place] - gk_apply(visit, on->z);
}

/* The transpose of gk_prolong. A child that is absent has no weight. */
GK_INLINE void gk_restrict(gk_visit *visit) {
    const gk_on_level *on = &visit->step->on_level;
    const gk_point *point = &visit->point;
    int along = visit->axis;
    const float *even = on->source + gk_child(on, point, along, 0).place;
    int64_t stride = gk_stride(&on->fine.box, along);
    int64_t after = gk_has_odd_child(on, point, along) ? 1 : 0;
    int64_t before =
        gk_along_axis(point, along).outermost[GK_LOW] ? on->fine.box.shape[along] - 1 : -1;
    on->target[point->place] =
        even[0] + on->own[point->index] * even[after * stride] +
        on->next[point->index + gk_along_axis(point, along).toward[GK_LOW]] * even[before * stride];
}

GK_INLINE void gk_prolong(gk_visit *visit) {
    const gk_on_level *on = &visit->step->on_level;
    const gk_point *point = &visit->point;
    int along = visit->axis;
    float *even = on->target + gk_child(on, point, along, 0).place, value = on->z[point->place];
    float between =
        on->own[point->index] * value +
        on->next[point->index] * on->z[point->place + gk_along_axis(point, along).toward[GK_HIGH]];
    float *odd = even + gk_stride(&on->fine.box, along) * gk_has_odd_child(on, point, along);
    value += on->kept * *even;
    *odd = between + on->kept * *odd;
    *even = value; /* Last, since it is also `odd` if there is no such child. */
}

GK_INLINE float gk_turned(const gk_visit *visit, int64_t place) {
    const gk_on_level *on = &visit->step->on_level;
    return GK_MULTIPLY_ADD((float)visit->member->carried, on->direction[place], on->z[place]);
}

/* The next direction p. Sums p . A p, as squares, and p . r. */
GK_INLINE void gk_turn(gk_visit *visit) {
    const gk_on_level *on = &visit->step->on_level;
    const gk_point *point = &visit->point;
    float value = gk_turned(visit, point->place);
    float energy = on->level.excess[point->index] * value * value;
    GK_EACH_AXIS (axis, visit->axis) {
        float drop = value - gk_turned(visit, point->place + point->toward[axis][GK_HIGH]);
        energy += gk_link(&on->level, point, axis, GK_HIGH) * drop * drop;
    }
    on->target[point->place] = value;
    visit->terms[0] = energy;
    visit->terms[1] = value * on->source[point->place];
}

#endif

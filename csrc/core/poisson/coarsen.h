/* How multigrid's operators are made, one axis at a time.
 *
 * Coarse point I is fine point 2 I. The odd point after it is interpolated from I and I + 1, with
 * the weights that solve its equation along that axis alone, so nothing crosses an insulator and a
 * conductor stays level. The coarse operator holds the energy of that interpolation, with what
 * would couple diagonal neighbours lumped onto faces. So every level has the same form.
 *
 * On an axis of odd length, the coarse point at one end has no odd child. If that is the first,
 * the others stand on fine points 2 I - 1.
 */
#ifndef GK_CORE_POISSON_COARSEN_H
#define GK_CORE_POISSON_COARSEN_H

#include "core/poisson/equation.h"

/* A point that is tied only across the axis, as in a narrow channel, would be left at 0 and pin its
 * neighbours. So its ties along the axis count as at least this share of those across. */
#define GK_LEAST_TIE 0.02f
/* With less on its diagonal, a point would overflow a float. */
#define GK_LEAST_DIAGONAL 1e-30f

GK_INLINE float gk_positive(float value) { return value > 0 ? value : 0; }

/* The finest level, from the equations times their volumes. */
GK_INLINE void gk_conduct(gk_visit *visit) {
    const gk_on_grid *on = &visit->step->on_grid;
    const gk_level *level = &visit->step->on_level.level;
    const gk_point *point = &visit->point;
    double own = on->medium[point->index], excess = on->grid.shift;
    double scale = gk_volume(&on->grid, point, visit->axis) / on->unit;
    GK_EACH_AXIS (axis, visit->axis) {
        float link = 0;
        GK_EACH_END (end) {
            double beyond = gk_medium_beyond(on, point, axis, end);
            double pull = gk_pull(&on->grid, point, axis, end);
            if (beyond == 0)
                excess += pull / own;
            else if (end == GK_HIGH && gk_is_free(own))
                link = (float)(scale * pull * gk_face_coefficient(own, beyond));
        }
        level->links[axis][point->index] = link;
    }
    level->excess[point->index] = gk_is_free(own) ? (float)(scale * excess) : 0;
}

GK_INLINE float gk_link(const gk_level *level, const gk_point *point, int axis, int end) {
    return level->links[axis][point->index + (end == GK_LOW ? point->toward[axis][GK_LOW] : 0)];
}

GK_INLINE void gk_invert_diagonal(gk_visit *visit) {
    const gk_level *level = &visit->step->on_level.level;
    float diagonal = level->excess[visit->point.index];
    GK_EACH_AXIS (axis, visit->axis) {
        GK_EACH_END (end) {
            diagonal += gk_link(level, &visit->point, axis, end);
        }
    }
    level->inverse[visit->point.index] = diagonal > GK_LEAST_DIAGONAL ? 1 / diagonal : 0;
}

/* Sums the squared strength of each axis's faces. A face is strong if it matters to both points. */
GK_INLINE void gk_gauge(gk_visit *visit) {
    const gk_level *level = &visit->step->on_level.level;
    const gk_point *point = &visit->point;
    GK_EACH_AXIS (axis, visit->axis) {
        float link = gk_link(level, point, axis, GK_HIGH);
        visit->terms[axis] = (link * level->inverse[point->index]) *
                             (link * level->inverse[point->index + point->toward[axis][GK_HIGH]]);
    }
}

/* ---- Between two levels ---- */

/* A point's place along one axis. Indexing its arrays would keep them out of a GPU's registers. */
typedef struct gk_along {
    int64_t at, toward[2];
    bool outermost[2];
} gk_along;

GK_INLINE gk_along gk_along_axis(const gk_point *point, int along) {
    gk_along found = {0, {0}, {0}};
    GK_EACH_AXIS (axis, 0) {
        gk_along each = {point->at[axis],
                         {point->toward[axis][GK_LOW], point->toward[axis][GK_HIGH]},
                         {point->outermost[axis][GK_LOW], point->outermost[axis][GK_HIGH]}};
        found = axis == along ? each : found;
    }
    return found;
}

/* The fine point `offset` beyond the one that a coarse point stands on. */
GK_INLINE gk_point gk_child(const gk_on_level *on, const gk_point *coarse, int along, int offset) {
    const int64_t *at = coarse->at;
    int64_t gain = gk_along_axis(coarse, along).at + offset -
                   (on->childless[GK_LOW] & !gk_along_axis(coarse, along).outermost[GK_LOW]);
    return gk_point_at(&on->fine.box, coarse->member, at[0] + (along == 0 ? gain : 0),
                       at[1] + (along == 1 ? gain : 0), at[2] + (along == 2 ? gain : 0));
}

GK_INLINE bool gk_has_odd_child(const gk_on_level *on, const gk_point *coarse, int along) {
    return !((on->childless[GK_LOW] & gk_along_axis(coarse, along).outermost[GK_LOW]) |
             (on->childless[GK_HIGH] & gk_along_axis(coarse, along).outermost[GK_HIGH]));
}

GK_INLINE int gk_first_axis(const gk_level *level) { return level->links[0] ? 0 : 1; }

/* Where there is no excess the two weights add up to exactly 1, so a constant stays constant. */
GK_INLINE void gk_weigh(gk_visit *visit) {
    const gk_on_level *on = &visit->step->on_level;
    const gk_point *point = &visit->point;
    int along = visit->axis;
    float own = 0, next = 0;
    if (gk_has_odd_child(on, point, along)) {
        gk_point odd = gk_child(on, point, along, 1);
        float low = gk_link(&on->fine, &odd, along, GK_LOW);
        float high = gk_link(&on->fine, &odd, along, GK_HIGH), across = 0;
        GK_EACH_AXIS (axis, gk_first_axis(&on->fine)) {
            GK_EACH_END (end) {
                across += axis == along ? 0 : gk_link(&on->fine, &odd, axis, end);
            }
        }
        float lacking = gk_positive(GK_LEAST_TIE * across - low - high);
        low += gk_along_axis(point, along).outermost[GK_HIGH] ? lacking : lacking / 2;
        high += gk_along_axis(point, along).outermost[GK_HIGH] ? 0 : lacking / 2;
        float diagonal = low + high + on->fine.excess[odd.index];
        if (diagonal > GK_LEAST_DIAGONAL) {
            float larger = (low > high ? low : high) / diagonal;
            float smaller = (low + high) / diagonal - larger;
            own = low > high ? larger : smaller;
            next = low > high ? smaller : larger;
        }
    }
    on->own[point->index] = own;
    on->next[point->index] = next;
}

/* Adds what the odd child of `parent` brings to that parent, or to the point after it. Returns
 * what the child conducts between the two. */
GK_INLINE float gk_lump(const gk_on_level *on, const gk_point *parent, int along, bool to_next,
                        float links[GK_AXES], float *excess) {
    gk_point odd = gk_child(on, parent, along, 1);
    float own = on->own[parent->index], next = on->next[parent->index];
    float share = to_next ? next : own, leak = on->fine.excess[odd.index];
    float link = gk_link(&on->fine, &odd, along, GK_LOW) * next * (1 - own) +
                 gk_link(&on->fine, &odd, along, GK_HIGH) * own * (1 - next) - leak * own * next;
    link = gk_positive(link);
    *excess += leak * share;
    GK_EACH_AXIS (axis, gk_first_axis(&on->fine)) {
        GK_EACH_END (end) {
            if (axis == along)
                continue;
            /* Weights that differ across a face stretch it. Each of its points takes half. */
            int64_t beside = parent->index + parent->toward[axis][end];
            float half = gk_link(&on->fine, &odd, axis, end) / 2;
            float own_gap = own - on->own[beside], next_gap = next - on->next[beside];
            float total_gap = (own + next) - (on->own[beside] + on->next[beside]);
            float share_gap = to_next ? next_gap : own_gap;
            link += half * gk_positive(-own_gap * next_gap);
            *excess += half * gk_positive(share_gap * total_gap);
            if (end == GK_HIGH)
                links[axis] += half * (share + (to_next ? on->next : on->own)[beside]);
        }
    }
    return link;
}

GK_INLINE void gk_coarsen(gk_visit *visit) {
    const gk_on_level *on = &visit->step->on_level;
    const gk_point *point = &visit->point;
    int along = visit->axis, first = gk_first_axis(&on->fine);
    int64_t even = gk_child(on, point, along, 0).index, length = on->level.box.shape[along];
    float links[GK_AXES] = {0}, excess = on->fine.excess[even];
    int64_t at[GK_AXES];
    GK_EACH_AXIS (axis, 0) {
        links[axis] = axis < first ? 0 : on->fine.links[axis][even];
        at[axis] = point->at[axis];
    }
    at[along] = (gk_along_axis(point, along).outermost[GK_LOW] ? length : at[along]) - 1;
    gk_point before = gk_point_at(&on->level.box, 0, at[0], at[1], at[2]);
    if (gk_has_odd_child(on, &before, along))
        gk_lump(on, &before, along, true, links, &excess);
    if (gk_has_odd_child(on, point, along))
        links[along] = gk_lump(on, point, along, false, links, &excess);
    if (length == 1) /* It would lead back to the same point. */
        links[along] = 0;
    GK_EACH_AXIS (axis, first) {
        on->level.links[axis][point->index] = links[axis];
    }
    on->level.excess[point->index] = excess;
}

#endif

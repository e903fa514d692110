/* Semicoarsening: interpolation P between two levels that differ along one axis.
 *
 * Along that axis, coarse point I stands on fine point 2 I, its even child. Its odd child, fine
 * point 2 I + 1, is interpolated from coarse points I and I + 1.
 *
 * On an axis of odd length, the coarse point at one end has no odd child. If that is the low end,
 * the other coarse points stand on fine points 2 I - 1, which still count as their even children.
 *
 * Where cells are uneven, any coarse point may lack an odd child, and a map gives the children.
 *
 * Every axis wraps around. On one that is not periodic the last point's `next_weight` is 0, so what
 * wraps adds nothing.
 */
#ifndef GK_CORE_POISSON_MULTIGRID_INTERPOLATION_H
#define GK_CORE_POISSON_MULTIGRID_INTERPOLATION_H

#include "core/poisson/kernel.h"

typedef struct gk_mg_interpolation {
    gk_box fine_box;
    bool lacks_odd_child[2]; /* The coarse point at each end. */
    bool has_map;
    /* Along the axis: for each fine point, twice its parent plus which child it is; and then for
     * each coarse point, twice its even child plus whether it has an odd one. */
    int32_t *map;
    /* At coarse point I: the weights of I and of I + 1 in its odd child, or 0 if it has none. */
    float *own_weight, *next_weight;
} gk_mg_interpolation;

/* A file whose kernels meet no map may define this as false, which is faster on a GPU. */
#ifndef GK_MG_MAY_HAVE_MAP
#define GK_MG_MAY_HAVE_MAP true
#endif

GK_INLINE bool gk_mg_has_map(const gk_mg_interpolation *P) {
    return GK_MG_MAY_HAVE_MAP && P->has_map;
}

/* The same P, but the compiler knows whether it has a map, and so can vectorise. */
GK_INLINE gk_mg_interpolation gk_mg_specialised(gk_mg_interpolation P, bool has_map) {
    P.has_map = has_map;
    return P;
}

/* A point's position along one axis. Indexing its arrays would keep them out of GPU registers. */
typedef struct gk_mg_position {
    gk_index coord, offset[2];
    bool outermost[2];
} gk_mg_position;

GK_INLINE gk_mg_position gk_mg_position_on(const gk_point *point, int wanted_axis) {
    gk_mg_position found = {0, {0}, {0}};
    GK_EACH_AXIS (axis, 0) {
        gk_mg_position each = {point->coord[axis],
                               {point->offset[axis][GK_LOW], point->offset[axis][GK_HIGH]},
                               {point->outermost[axis][GK_LOW], point->outermost[axis][GK_HIGH]}};
        found = axis == wanted_axis ? each : found;
    }
    return found;
}

enum { GK_MG_EVEN_CHILD = 0, GK_MG_ODD_CHILD = 1 };

GK_INLINE int32_t gk_mg_children_in_map(const gk_mg_interpolation *P, int axis, gk_index coord) {
    return P->map[gk_box_length(&P->fine_box, axis) + coord];
}

GK_INLINE gk_point gk_mg_child(const gk_mg_interpolation *P, const gk_point *coarse, int axis,
                               int child) {
    const gk_index *coord = coarse->coord;
    gk_mg_position position = gk_mg_position_on(coarse, axis);
    gk_index fine_minus_coarse =
        child + (gk_mg_has_map(P)
                     ? (gk_mg_children_in_map(P, axis, position.coord) >> 1) - position.coord
                     : position.coord - (P->lacks_odd_child[GK_LOW] & !position.outermost[GK_LOW]));
    return gk_point_at(&P->fine_box, coarse->system, coord[0] + (axis == 0 ? fine_minus_coarse : 0),
                       coord[1] + (axis == 1 ? fine_minus_coarse : 0),
                       coord[2] + (axis == 2 ? fine_minus_coarse : 0));
}

GK_INLINE bool gk_mg_has_odd_child(const gk_mg_interpolation *P, const gk_point *coarse, int axis) {
    gk_mg_position position = gk_mg_position_on(coarse, axis);
    if (gk_mg_has_map(P))
        return gk_mg_children_in_map(P, axis, position.coord) & 1;
    return !((P->lacks_odd_child[GK_LOW] & position.outermost[GK_LOW]) |
             (P->lacks_odd_child[GK_HIGH] & position.outermost[GK_HIGH]));
}

/* The coarse point whose child stands at this coordinate, and which child that is. */
GK_INLINE gk_index gk_mg_parent(const gk_mg_interpolation *P, gk_index coord, int *child) {
    gk_index doubled =
        gk_mg_has_map(P) ? P->map[coord] : coord + (P->lacks_odd_child[GK_LOW] & (coord > 0));
    *child = (int)(doubled & 1);
    return doubled >> 1;
}

/* In points along the axis, from a coarse point's even child to the fine points on either side. */
GK_INLINE gk_index gk_mg_step_after(const gk_mg_interpolation *P, const gk_point *coarse,
                                    int axis) {
    return gk_mg_has_odd_child(P, coarse, axis) ? 1 : 0;
}

GK_INLINE gk_index gk_mg_step_before(const gk_mg_interpolation *P, const gk_point *coarse,
                                     int axis) {
    return gk_mg_position_on(coarse, axis).outermost[GK_LOW] ? gk_box_length(&P->fine_box, axis) - 1
                                                             : -1;
}

/* One entry of transpose(P) x, from x at those three points. */
GK_INLINE float gk_mg_restricted(const gk_mg_interpolation *P, const gk_point *coarse, int axis,
                                 float even, float after, float before) {
    gk_index previous = coarse->index + gk_mg_position_on(coarse, axis).offset[GK_LOW];
    return even + P->own_weight[coarse->index] * after + P->next_weight[previous] * before;
}

/* P x at the odd child of the coarse point with this index, from x there and at the next. */
GK_INLINE float gk_mg_interpolated(const gk_mg_interpolation *P, gk_index index, float own,
                                   float next) {
    return P->own_weight[index] * own + P->next_weight[index] * next;
}

/* ---- Kernel: restriction, coarse = transpose(P) fine. It runs over the coarse level. ---- */

typedef struct gk_mg_restrict_args {
    gk_mg_interpolation P;
    const float *fine;
    float *coarse;
} gk_mg_restrict_args, gk_mg_restrict_by_map_args;

GK_INLINE void gk_mg_restrict_with(const gk_mg_interpolation *P, const gk_mg_restrict_args *args,
                                   const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    int axis = site->coarsened_axis;
    const float *even = args->fine + gk_mg_child(P, point, axis, GK_MG_EVEN_CHILD).batch_index;
    gk_index stride = gk_box_stride(&P->fine_box, axis);
    args->coarse[point->batch_index] =
        gk_mg_restricted(P, point, axis, even[0], even[gk_mg_step_after(P, point, axis) * stride],
                         even[gk_mg_step_before(P, point, axis) * stride]);
}

GK_INLINE void gk_mg_restrict(const gk_mg_restrict_args *args, const gk_poisson_site *site) {
    gk_mg_interpolation P = gk_mg_specialised(args->P, false);
    gk_mg_restrict_with(&P, args, site);
}

GK_INLINE void gk_mg_restrict_by_map(const gk_mg_restrict_args *args, const gk_poisson_site *site) {
    gk_mg_interpolation P = gk_mg_specialised(args->P, true);
    gk_mg_restrict_with(&P, args, site);
}

GK_INLINE void gk_mg_restrict_any(const gk_mg_restrict_args *args, const gk_poisson_site *site) {
    gk_mg_restrict_with(&args->P, args, site);
}

/* ---- Kernel: prolongation, fine = keep * fine + P coarse. It runs over the coarse level. ---- */

typedef struct gk_mg_prolong_args {
    gk_mg_interpolation P;
    const float *coarse;
    float *fine;
    float keep; /* 1 to add a correction, or 0 to overwrite. */
} gk_mg_prolong_args, gk_mg_prolong_by_map_args;

GK_INLINE void gk_mg_prolong_with(const gk_mg_interpolation *P, const gk_mg_prolong_args *args,
                                  const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    int axis = site->coarsened_axis;
    float *even = args->fine + gk_mg_child(P, point, axis, GK_MG_EVEN_CHILD).batch_index;
    float own = args->coarse[point->batch_index];
    float next = args->coarse[point->batch_index + gk_mg_position_on(point, axis).offset[GK_HIGH]];
    float between = gk_mg_interpolated(P, point->index, own, next);
    float *odd = even + gk_box_stride(&P->fine_box, axis) * gk_mg_has_odd_child(P, point, axis);
    own += args->keep * *even;
    *odd = between + args->keep * *odd;
    *even = own; /* Last, since it is also `odd` if there is no such child. */
}

GK_INLINE void gk_mg_prolong(const gk_mg_prolong_args *args, const gk_poisson_site *site) {
    gk_mg_interpolation P = gk_mg_specialised(args->P, false);
    gk_mg_prolong_with(&P, args, site);
}

GK_INLINE void gk_mg_prolong_by_map(const gk_mg_prolong_args *args, const gk_poisson_site *site) {
    gk_mg_interpolation P = gk_mg_specialised(args->P, true);
    gk_mg_prolong_with(&P, args, site);
}

GK_INLINE void gk_mg_prolong_any(const gk_mg_prolong_args *args, const gk_poisson_site *site) {
    gk_mg_prolong_with(&args->P, args, site);
}

#endif

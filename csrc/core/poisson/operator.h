/* The operator of any grid, face by face. grid.h has the quicker formulas of a plain one.
 *
 * What flows through a unit of a face's area is the fall of u across it, over the resistances that
 * lie in series there: half of each cell beside it, and at a Robin side the film, 1 / transfer. So
 * every kind of coefficient, width and side is one number for each face, its transmissibility.
 */
#ifndef GK_CORE_POISSON_OPERATOR_H
#define GK_CORE_POISSON_OPERATOR_H

#include "core/poisson/grid.h"

/* ---- Geometry ---- */

/* In spacings, and not halved where a side passes through the point. */
GK_INLINE double gk_poisson_relative_width(const gk_poisson_grid *grid, int axis, int64_t coord) {
    return grid->is_general ? grid->widths[axis][coord] : 1;
}

/* Of the cell that a point stands for. */
GK_INLINE double gk_poisson_cell_width(const gk_poisson_grid *grid, const gk_point *point,
                                       int axis) {
    return grid->spacing[axis] * gk_poisson_relative_width(grid, axis, point->coord[axis]) *
           (gk_poisson_is_half_cell(grid, point, axis) ? 0.5 : 1);
}

/* From a point to its neighbour, or to the side, beyond one face. */
GK_INLINE double gk_poisson_distance(const gk_poisson_grid *grid, const gk_point *point, int axis,
                                     int end) {
    double own = gk_poisson_relative_width(grid, axis, point->coord[axis]);
    double half = grid->spacing[axis] / 2;
    if (gk_poisson_meets_side(grid, point, axis, end))
        return half * own * grid->sides[axis][end].distance;
    int64_t next = gk_coord_beyond(&grid->box, point, axis, end);
    return half * (own + gk_poisson_relative_width(grid, axis, next));
}

/* As a share of the largest cell. Multiplying each equation by it makes the matrix symmetric. */
GK_INLINE double gk_poisson_volume(const gk_poisson_grid *grid, const gk_point *point) {
    double volume = gk_poisson_plain_volume(grid, point, grid->first_axis);
    GK_EACH_AXIS (axis, grid->first_axis) {
        volume *= gk_poisson_relative_width(grid, axis, point->coord[axis]);
    }
    return volume;
}

GK_INLINE double gk_poisson_volume_at(const gk_poisson_grid *grid, int64_t index) {
    gk_point point = gk_point_at_index(&grid->box, 0, index);
    return gk_poisson_volume(grid, &point);
}

/* Of a point's faces on one axis. It is the same from both sides of a face, to the last bit. */
GK_INLINE double gk_poisson_face_area(const gk_poisson_grid *grid, const gk_point *point,
                                      int axis) {
    double area = 1;
    GK_EACH_AXIS (other, grid->first_axis) {
        area *= other == axis ? 1 : gk_poisson_cell_width(grid, point, other);
    }
    return area;
}

/* That area over the largest cell's volume: a face's weight in the symmetric equations. */
GK_INLINE double gk_poisson_face_weight(const gk_poisson_grid *grid, const gk_point *point,
                                        int axis) {
    return gk_poisson_face_area(grid, point, axis) * grid->inverse_cell_volume;
}

GK_INLINE bool gk_poisson_has_equal_volumes(const gk_poisson_grid *grid) {
    bool are_equal = true;
    GK_EACH_AXIS (axis, grid->first_axis) {
        are_equal &= grid->least_width[axis] == 1 && grid->sides[axis][GK_LOW].distance > 0 &&
                     grid->sides[axis][GK_HIGH].distance > 0;
    }
    return are_equal;
}

/* ---- The medium ---- */

GK_INLINE double gk_poisson_shift_at(const gk_poisson_grid *grid, int64_t index) {
    return grid->shifts ? grid->shifts[index] : grid->shift;
}

GK_INLINE double gk_poisson_transfer_at(const gk_poisson_grid *grid, const gk_point *point,
                                        int axis, int end) {
    const gk_poisson_side *side = &grid->sides[axis][end];
    return side->transfers ? side->transfers[gk_side_index(&grid->box, point, axis)]
                           : side->transfer;
}

GK_INLINE bool gk_poisson_is_given_on_faces(const gk_poisson_grid *grid, int axis) {
    return grid->coefficients_on_faces && grid->coefficients[axis];
}

/* Where k is given on faces. The first and the last of a periodic axis are one, with their mean. */
GK_INLINE double gk_poisson_given_face(const gk_poisson_grid *grid, const gk_point *point, int axis,
                                       int end) {
    const double *k = grid->coefficients[axis] + gk_face_index(&grid->box, point, axis, end);
    if (!point->outermost[axis][end] || gk_poisson_meets_side(grid, point, axis, end))
        return *k;
    int64_t line = grid->box.shape[axis] * gk_box_stride(&grid->box, axis);
    return (*k + k[end == GK_LOW ? line : -line]) / 2;
}

/* 1 / k along one axis, where k is given at points. It is 0 only at a fixed point. */
GK_INLINE double gk_poisson_resistivity_along(const gk_poisson_grid *grid, int64_t index,
                                              int axis) {
    double resistivity = gk_poisson_resistivity_at(grid, index);
    double k = grid->coefficients[axis] ? grid->coefficients[axis][index] : grid->coefficient[axis];
    return resistivity > 0 ? resistivity / k : 0;
}

/* ---- Faces ---- */

/* Infinite where the side gives the slope, and not u. */
GK_INLINE double gk_poisson_side_resistance(const gk_poisson_grid *grid, const gk_point *point,
                                            int axis, int end) {
    switch (grid->sides[axis][end].condition) {
    case GK_POISSON_DIRICHLET: return 0;
    case GK_POISSON_ROBIN: return 1 / gk_poisson_transfer_at(grid, point, axis, end);
    case GK_POISSON_NEUMANN:
    case GK_POISSON_PERIODIC: break;
    }
    return INFINITY;
}

/* The way through a face: a `length` of one medium, and the resistance of the `rest`. At a free
 * point that medium is the point's own, or the face's. */
typedef struct gk_poisson_path {
    double resistivity, length, rest;
} gk_poisson_path;

GK_INLINE gk_poisson_path gk_poisson_path_through(const gk_poisson_grid *grid,
                                                  const gk_point *point, int axis, int end) {
    int64_t neighbour = point->index + point->offset[axis][end];
    bool meets_side = gk_poisson_meets_side(grid, point, axis, end);
    gk_poisson_path path = {INFINITY, gk_poisson_distance(grid, point, axis, end),
                            meets_side ? gk_poisson_side_resistance(grid, point, axis, end) : 0};
    if (!gk_poisson_is_free(gk_poisson_resistivity_at(grid, point->index)) &&
        (meets_side || !gk_poisson_is_free(gk_poisson_resistivity_at(grid, neighbour))))
        return path;
    if (gk_poisson_is_given_on_faces(grid, axis)) {
        path.resistivity = 1 / gk_poisson_given_face(grid, point, axis, end);
        return path;
    }
    double own = gk_poisson_resistivity_along(grid, point->index, axis);
    double beyond = meets_side ? 0 : gk_poisson_resistivity_along(grid, neighbour, axis);
    path.resistivity = own > 0 ? own : beyond;
    if (own > 0 && beyond > 0) { /* A fixed point's half is of its neighbour's medium. */
        double half = grid->spacing[axis] / 2;
        int64_t next = gk_coord_beyond(&grid->box, point, axis, end);
        path.length = half * gk_poisson_relative_width(grid, axis, point->coord[axis]);
        path.rest = half * gk_poisson_relative_width(grid, axis, next) * beyond;
    }
    return path;
}

GK_INLINE double gk_poisson_transmissibility(gk_poisson_path path) {
    return path.resistivity < INFINITY ? 1 / (path.length * path.resistivity + path.rest) : 0;
}

GK_INLINE double gk_poisson_transmissibility_at(const gk_poisson_grid *grid, const gk_point *point,
                                                int axis, int end) {
    return gk_poisson_transmissibility(gk_poisson_path_through(grid, point, axis, end));
}

/* Of a face, in the point's own equation. */
GK_INLINE double gk_poisson_general_conductance(const gk_poisson_grid *grid, const gk_point *point,
                                                int axis, int end) {
    return gk_poisson_transmissibility_at(grid, point, axis, end) /
           gk_poisson_cell_width(grid, point, axis);
}

/* What flows in through a unit of a side's area where u = 0, for a unit of the side's value. */
GK_INLINE double gk_poisson_side_gain(const gk_poisson_grid *grid, const gk_point *point, int axis,
                                      int end) {
    gk_poisson_path path = gk_poisson_path_through(grid, point, axis, end);
    return grid->sides[axis][end].condition == GK_POISSON_NEUMANN
               ? 1 / path.resistivity
               : gk_poisson_transmissibility(path);
}

#endif

/* The grid, its sides and its points. A 2D grid is a 3D one whose axis 0 has one point and no
 * faces. Arrays are in C order; those that change in a solve hold each member of a batch in turn.
 */
#ifndef GK_CORE_POISSON_GRID_H
#define GK_CORE_POISSON_GRID_H

#include <math.h>

#include "core/element.h"

/* For loops that must vanish, so that their arrays become registers. */
#ifdef __CUDACC__
#define GK_UNROLL_FULLY GK_UNROLL
#else
#define GK_UNROLL_FULLY _Pragma("GCC unroll 20")
#endif

/* The CPU rounds twice, since its baseline level has no other way and all levels must agree. */
#define GK_MULTIPLY_ADD(a, b, c) GK_HOST_OR_GPU((a) * (b) + (c), fma(a, b, c))

enum { GK_AXES = 3, GK_LOW = 0, GK_HIGH = 1 };

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare their arguments. */
#define GK_EACH_AXIS(axis, first)                                                                  \
    GK_UNROLL_FULLY for (int axis = 0; (axis) < GK_AXES; (axis)++) if ((axis) >= (first))
#define GK_EACH_END(end) GK_UNROLL_FULLY for (int end = GK_LOW; (end) <= GK_HIGH; (end)++)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef enum gk_condition { GK_DIRICHLET, GK_NEUMANN, GK_PERIODIC } gk_condition;

typedef struct gk_side {
    gk_condition condition;
    int distance; /* From the outermost points, in half spacings: 0, 1 or 2. */
    double wall;  /* What a face to it conducts, over what one between two points does. */
} gk_side;

typedef struct gk_box {
    int64_t shape[GK_AXES];
    int64_t points;
} gk_box;

typedef struct gk_grid {
    gk_box box;
    int first; /* The first axis that has faces. */
    gk_side sides[GK_AXES][2];
    double spacing[GK_AXES];
    double coefficient;   /* One for the whole grid; 1 if there is a medium. */
    double link[GK_AXES]; /* coefficient / spacing ** 2 */
    double shift;
} gk_grid;

typedef struct gk_point {
    int64_t member;
    int64_t index; /* In an array that all members share, */
    int64_t place; /* and in one that holds each. */
    int64_t at[GK_AXES];
    int64_t toward[GK_AXES][2]; /* From here to each neighbour, wrapping around on any axis. */
    bool outermost[GK_AXES][2];
} gk_point;

GK_INLINE gk_box gk_box_of(int64_t planes, int64_t rows, int64_t columns) {
    gk_box box = {{planes, rows, columns}, planes * rows * columns};
    return box;
}

GK_INLINE int64_t gk_stride(const gk_box *box, int axis) {
    return axis == 0 ? box->shape[1] * box->shape[2] : axis == 1 ? box->shape[2] : 1;
}

GK_INLINE gk_point gk_point_at(const gk_box *box, int64_t member, int64_t plane, int64_t row,
                               int64_t column) {
    gk_point point;
    point.member = member;
    point.index = (plane * box->shape[1] + row) * box->shape[2] + column;
    point.place = member * box->points + point.index;
    GK_EACH_AXIS (axis, 0) {
        int64_t stride = gk_stride(box, axis), last = box->shape[axis] - 1;
        point.at[axis] = axis == 0 ? plane : axis == 1 ? row : column;
        point.outermost[axis][GK_LOW] = point.at[axis] == 0;
        point.outermost[axis][GK_HIGH] = point.at[axis] == last;
        point.toward[axis][GK_LOW] = point.at[axis] == 0 ? last * stride : -stride;
        point.toward[axis][GK_HIGH] = point.at[axis] == last ? -last * stride : stride;
    }
    return point;
}

GK_INLINE gk_point gk_point_of(const gk_box *box, int64_t member, int64_t index) {
    int64_t row = index / box->shape[2];
    return gk_point_at(box, member, row / box->shape[1], row % box->shape[1],
                       index % box->shape[2]);
}

GK_INLINE bool gk_faces_side(const gk_grid *grid, const gk_point *point, int axis, int end) {
    return point->outermost[axis][end] && grid->sides[axis][end].condition != GK_PERIODIC;
}

/* Whether a side passes through the point, which then stands for half a cell along that axis. */
GK_INLINE bool gk_is_halved(const gk_grid *grid, const gk_point *point, int axis) {
    return (point->outermost[axis][GK_LOW] && grid->sides[axis][GK_LOW].distance == 0) ||
           (point->outermost[axis][GK_HIGH] && grid->sides[axis][GK_HIGH].distance == 0);
}

/* In cells. Multiplying each equation by this makes the operator symmetric. */
GK_INLINE double gk_volume(const gk_grid *grid, const gk_point *point, int first) {
    double volume = 1;
    GK_EACH_AXIS (axis, first) {
        volume *= gk_is_halved(grid, point, axis) ? 0.5 : 1;
    }
    return volume;
}

/* A face's conductance in the point's own equation, for a coefficient of 1. */
GK_INLINE double gk_pull(const gk_grid *grid, const gk_point *point, int axis, int end) {
    return grid->link[axis] * (gk_is_halved(grid, point, axis) ? 2 : 1) *
           (gk_faces_side(grid, point, axis, end) ? grid->sides[axis][end].wall : 1);
}

/* Beyond a side, `toward` stays at the point, and `openness` is 0, not 1. */
typedef struct gk_face {
    double pull, openness;
    int64_t toward;
} gk_face;

typedef struct gk_faces {
    gk_face of[GK_AXES][2];
    double volume;
    bool meets_side;
} gk_faces;

/* These are the same for all points between the ends of a row. */
GK_INLINE gk_faces gk_faces_at(const gk_grid *grid, const gk_point *point, int first) {
    gk_faces faces = {{{{0, 0, 0}}}, gk_volume(grid, point, first), false};
    GK_EACH_AXIS (axis, first) {
        GK_EACH_END (end) {
            bool is_open = !gk_faces_side(grid, point, axis, end);
            gk_face face = {gk_pull(grid, point, axis, end), is_open ? 1.0 : 0.0,
                            is_open ? point->toward[axis][end] : 0};
            faces.of[axis][end] = face;
            faces.meets_side |= !is_open;
        }
    }
    return faces;
}

/* ---- The medium: 1 / coefficient at a free point, infinity at an insulator, and 0 if fixed ----
 */

GK_INLINE bool gk_is_free(double medium) { return (medium > 0) & (medium < INFINITY); }

/* Null stands for a coefficient of 1 with no fixed point. */
GK_INLINE double gk_medium_at(const double *medium, int64_t index) {
    return medium ? medium[index] : 1;
}

/* The coefficient of a face of a free point. Beyond a side counts as fixed. */
GK_INLINE double gk_face_coefficient(double own, double beyond) {
    return 2 / (own + (beyond > 0 ? beyond : own));
}

/* ---- Input ---- */

/* A constant, or an array of any real dtype. */
typedef struct gk_field {
    const char *data;
    gk_dtype dtype;
    int64_t member_stride; /* In elements: 0 if all members share it. */
    double constant;
} gk_field;

GK_INLINE double gk_field_at(const gk_field *field, int64_t member, int64_t index) {
    if (!field->data)
        return field->constant;
    int64_t place = member * field->member_stride + index;
    if (field->dtype.kind == GK_FLOAT && field->dtype.size == sizeof(double))
        return ((const double *)field->data)[place];
    return gk_to_double(field->dtype, gk_load(field->data, field->dtype.size, place));
}

/* From a field over the side across `axis`. */
GK_INLINE double gk_side_value(const gk_field *field, const gk_box *box, const gk_point *point,
                               int axis) {
    int outer = axis == 0 ? 1 : 0, inner = axis == 2 ? 1 : 2;
    return gk_field_at(field, point->member,
                       point->at[outer] * box->shape[inner] + point->at[inner]);
}

#endif

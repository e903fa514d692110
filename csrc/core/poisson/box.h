/* A box of points in C order, and a point with its neighbours. A 2D box is a 3D one whose axis 0
 * has one point. These names are in every stencil, so they go without the job's prefix.
 */
#ifndef GK_CORE_POISSON_BOX_H
#define GK_CORE_POISSON_BOX_H

#include "core/inline.h"

/* For loops that must vanish, so that their arrays become registers. */
#ifdef __CUDACC__
#define GK_UNROLL_FULLY GK_UNROLL
#else
#define GK_UNROLL_FULLY _Pragma("GCC unroll 20")
#endif

/* The CPU rounds twice, since its baseline level has no FMA and all levels must agree. */
#define GK_MULTIPLY_ADD(a, b, c) GK_HOST_OR_GPU((a) * (b) + (c), fma(a, b, c))

enum { GK_AXES = 3 };
enum { GK_LOW, GK_HIGH }; /* The two ends of an axis. */

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare their arguments. */
#define GK_EACH_AXIS(axis, first)                                                                  \
    GK_UNROLL_FULLY for (int axis = 0; (axis) < GK_AXES; (axis)++) if ((axis) >= (first))
#define GK_EACH_END(end) GK_UNROLL_FULLY for (int end = GK_LOW; (end) <= GK_HIGH; (end)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A file whose kernels see only small boxes may define a narrower type, which is faster on a GPU.
 * Points and stencils differ then, so they must never pass from one file to another. */
#ifndef GK_POISSON_INDEX
#define GK_POISSON_INDEX int64_t
#endif
typedef GK_POISSON_INDEX gk_index;

typedef struct gk_box {
    int64_t shape[GK_AXES];
    int64_t points;
} gk_box;

/* A batch is several linear systems with one matrix. Their vectors lie one after another. */
typedef struct gk_point {
    gk_index system;
    gk_index index;       /* In an array that all systems share, such as the matrix. */
    gk_index batch_index; /* In a vector of the batch. */
    gk_index coord[GK_AXES];
    gk_index offset[GK_AXES][2]; /* Of each neighbour's index, wrapping around on any axis. */
    bool outermost[GK_AXES][2];
} gk_point;

GK_INLINE gk_box gk_box_of(int64_t planes, int64_t rows, int64_t columns) {
    gk_box box = {{planes, rows, columns}, planes * rows * columns};
    return box;
}

/* Indexing by `axis` would keep a copy of the box out of registers. */
GK_INLINE gk_index gk_box_length(const gk_box *box, int axis) {
    return axis == 0 ? box->shape[0] : axis == 1 ? box->shape[1] : box->shape[2];
}

GK_INLINE gk_index gk_box_stride(const gk_box *box, int axis) {
    return axis == 0 ? box->shape[1] * box->shape[2] : axis == 1 ? box->shape[2] : 1;
}

GK_INLINE gk_point gk_point_at(const gk_box *box, gk_index system, gk_index plane, gk_index row,
                               gk_index column) {
    gk_point point;
    point.system = system;
    point.index = (plane * box->shape[1] + row) * box->shape[2] + column;
    point.batch_index = system * box->points + point.index;
    GK_EACH_AXIS (axis, 0) {
        gk_index stride = gk_box_stride(box, axis), last = box->shape[axis] - 1;
        point.coord[axis] = axis == 0 ? plane : axis == 1 ? row : column;
        point.outermost[axis][GK_LOW] = point.coord[axis] == 0;
        point.outermost[axis][GK_HIGH] = point.coord[axis] == last;
        point.offset[axis][GK_LOW] = point.coord[axis] == 0 ? last * stride : -stride;
        point.offset[axis][GK_HIGH] = point.coord[axis] == last ? -last * stride : stride;
    }
    return point;
}

GK_INLINE gk_point gk_point_at_index(const gk_box *box, int64_t system, int64_t index) {
    int64_t row = index / box->shape[2];
    return gk_point_at(box, system, row / box->shape[1], row % box->shape[1],
                       index % box->shape[2]);
}

/* Of a neighbour, wrapping around. */
GK_INLINE gk_index gk_coord_beyond(const gk_box *box, const gk_point *point, int axis, int end) {
    return point->outermost[axis][end] ? box->shape[axis] - 1 - point->coord[axis]
                                       : point->coord[axis] + (end == GK_LOW ? -1 : 1);
}

/* In an array over the n + 1 faces of one axis, where face i lies before point i. */
GK_INLINE gk_index gk_face_index(const gk_box *box, const gk_point *point, int axis, int end) {
    gk_index lines_before = axis == 0   ? 0
                            : axis == 1 ? point->coord[0]
                                        : point->coord[0] * box->shape[1] + point->coord[1];
    return point->index + (lines_before + end) * gk_box_stride(box, axis);
}

/* A side is a 2D box, over the other two axes. */
GK_INLINE gk_box gk_side_box(const gk_box *box, int axis) {
    return gk_box_of(1, box->shape[axis == 0 ? 1 : 0], box->shape[axis == 2 ? 1 : 2]);
}

GK_INLINE gk_index gk_side_index(const gk_box *box, const gk_point *point, int axis) {
    int outer = axis == 0 ? 1 : 0, inner = axis == 2 ? 1 : 2;
    return point->coord[outer] * box->shape[inner] + point->coord[inner];
}

/* The outermost point of the box that lies at this point of a side's. */
GK_INLINE gk_point gk_point_at_side(const gk_box *box, const gk_point *on_side, int axis, int end) {
    gk_index system = on_side->system, outer = on_side->coord[1], inner = on_side->coord[2];
    gk_index at = end == GK_LOW ? 0 : box->shape[axis] - 1;
    return axis == 0   ? gk_point_at(box, system, at, outer, inner)
           : axis == 1 ? gk_point_at(box, system, outer, at, inner)
                       : gk_point_at(box, system, outer, inner, at);
}

#endif

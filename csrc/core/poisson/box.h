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

#endif

/* The finite-volume discretisation of  shift u - div(k grad u) = rhs.
 *
 * Each point has two faces on each axis, which lead to a neighbour or to a side of the grid. Its
 * equation, for a unit of volume, is
 *
 *     shift u + sum over its faces of conductance * (u - u beyond the face) = rhs.
 *
 * That is the 5-point stencil in 2D, and the 7-point one in 3D.
 *
 * A grid is plain if its cells are even, its shift is constant, it has no Robin side, and k is a
 * constant for each axis times one array. This file has the formulas for that. Any other grid is
 * general, and operator.h has those.
 */
#ifndef GK_CORE_POISSON_GRID_H
#define GK_CORE_POISSON_GRID_H

#include <math.h>

#include "core/poisson/box.h"

typedef enum gk_poisson_condition {
    GK_POISSON_DIRICHLET,
    GK_POISSON_NEUMANN,
    GK_POISSON_PERIODIC,
    GK_POISSON_ROBIN,
} gk_poisson_condition;

typedef struct gk_poisson_side {
    gk_poisson_condition condition;
    int distance;       /* From the outermost points, in half spacings: 0, 1 or 2. */
    double conductance; /* Of a face to this side, relative to one between two points. */
    double transfer;    /* Of a Robin side, or the largest of its `transfers`. */
    const double *transfers;
} gk_poisson_side;

/* Its arrays are on the back end, and each call stages them anew. A null one is not used. */
typedef struct gk_poisson_grid {
    gk_box box;
    int first_axis; /* The first that has faces: 0 in 3D, and 1 in 2D. */
    bool is_general, coefficients_on_faces;
    gk_poisson_side sides[GK_AXES][2];
    double spacing[GK_AXES];     /* The largest width. */
    double least_width[GK_AXES]; /* In spacings. */
    double inverse_cell_volume;  /* Of the largest cell. */
    double coefficient[GK_AXES]; /* The constant part of k, or the largest of `coefficients`. */
    double conductance[GK_AXES]; /* coefficient / spacing**2 */
    double shift, largest_shift; /* The first is the least of any `shifts`. */
    const double *resistivity;   /* See below. */

    /* Only on a general grid, which has widths for each axis, in spacings. */
    const double *widths[GK_AXES], *coefficients[GK_AXES], *shifts;
} gk_poisson_grid;

/* Whether the side ties u to a value, anywhere. */
GK_INLINE bool gk_poisson_side_anchors(const gk_poisson_side *side) {
    switch (side->condition) {
    case GK_POISSON_DIRICHLET: return true;
    case GK_POISSON_ROBIN: return side->transfer > 0;
    case GK_POISSON_NEUMANN:
    case GK_POISSON_PERIODIC: break;
    }
    return false;
}

/* Whether a face leads to a side, and not to a neighbour. */
GK_INLINE bool gk_poisson_meets_side(const gk_poisson_grid *grid, const gk_point *point, int axis,
                                     int end) {
    return point->outermost[axis][end] && grid->sides[axis][end].condition != GK_POISSON_PERIODIC;
}

/* Whether a side passes through the point, which then stands for half a cell along that axis. */
GK_INLINE bool gk_poisson_is_half_cell(const gk_poisson_grid *grid, const gk_point *point,
                                       int axis) {
    return (point->outermost[axis][GK_LOW] && grid->sides[axis][GK_LOW].distance == 0) ||
           (point->outermost[axis][GK_HIGH] && grid->sides[axis][GK_HIGH].distance == 0);
}

/* In cells. */
GK_INLINE double gk_poisson_plain_volume(const gk_poisson_grid *grid, const gk_point *point,
                                         int first_axis) {
    double volume = 1;
    GK_EACH_AXIS (axis, first_axis) {
        volume *= gk_poisson_is_half_cell(grid, point, axis) ? 0.5 : 1;
    }
    return volume;
}

/* Of a face, in the point's own equation. An array of coefficients multiplies this. */
GK_INLINE double gk_poisson_conductance(const gk_poisson_grid *grid, const gk_point *point,
                                        int axis, int end) {
    return grid->conductance[axis] * (gk_poisson_is_half_cell(grid, point, axis) ? 2 : 1) *
           (gk_poisson_meets_side(grid, point, axis, end) ? grid->sides[axis][end].conductance : 1);
}

/* A face in a form that needs no branch: u beyond it is has_neighbour * u[index + offset]. */
typedef struct gk_poisson_face {
    double conductance;
    double has_neighbour; /* 1, or 0 at a side, where the offset is 0 too. */
    gk_index offset;
} gk_poisson_face;

typedef struct gk_poisson_stencil {
    gk_poisson_face faces[GK_AXES][2];
    double volume;
    bool meets_side;
} gk_poisson_stencil;

/* The stencil is the same for all points between the two ends of a row. */
GK_INLINE gk_poisson_stencil gk_poisson_stencil_at(const gk_poisson_grid *grid,
                                                   const gk_point *point, int first_axis) {
    gk_poisson_stencil stencil = {
        {{{0, 0, 0}}}, gk_poisson_plain_volume(grid, point, first_axis), false};
    GK_EACH_AXIS (axis, first_axis) {
        GK_EACH_END (end) {
            bool has_neighbour = !gk_poisson_meets_side(grid, point, axis, end);
            gk_poisson_face face = {.conductance = gk_poisson_conductance(grid, point, axis, end),
                                    .has_neighbour = has_neighbour ? 1.0 : 0.0,
                                    .offset = has_neighbour ? point->offset[axis][end] : 0};
            stencil.faces[axis][end] = face;
            stencil.meets_side |= !has_neighbour;
        }
    }
    return stencil;
}

/* ---- Variable coefficients ----
 *
 * One array, the resistivity 1 / k, holds both the coefficient and the fixed points. It is infinite
 * at an insulator, and 0 at a fixed point, as if that were a perfect conductor. All other points
 * are free: they are the unknowns. A null array stands for 1 everywhere. Beside `coefficients`, it
 * is 1 at every free point.
 */

GK_INLINE bool gk_poisson_is_free(double resistivity) {
    return (resistivity > 0) & (resistivity < INFINITY);
}

GK_INLINE double gk_poisson_resistivity_at(const gk_poisson_grid *grid, int64_t index) {
    return grid->resistivity ? grid->resistivity[index] : 1;
}

/* A side counts as a fixed point. */
GK_INLINE double gk_poisson_resistivity_beyond(const gk_poisson_grid *grid, const gk_point *point,
                                               int axis, int end) {
    double beyond = grid->resistivity[point->index + point->offset[axis][end]];
    return gk_poisson_meets_side(grid, point, axis, end) ? 0 : beyond;
}

/* 2 / sum, for a sum from 1e-100 to infinity. A GPU's division branches, which holds up the loads
 * after it, so there it is Newton's method. The scaling keeps the reciprocal a normal number. */
GK_INLINE double gk_poisson_two_over(double sum) {
#ifdef __CUDA_ARCH__
    double x = sum / 8, reciprocal;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(reciprocal) : "d"(x));
    for (int step = 0; step < 2; step++)
        reciprocal = fma(reciprocal, fma(-x, reciprocal, 1.0), reciprocal);
    return sum < INFINITY ? reciprocal / 4 : 0;
#else
    return 2 / sum;
#endif
}

/* k on a face of a free point, from two resistivities: the harmonic mean of the two coefficients,
 * or the point's own if its neighbour is fixed. */
GK_INLINE double gk_poisson_face_coefficient(double own, double beyond) {
    return gk_poisson_two_over(own + (beyond > 0 ? beyond : own));
}

#endif

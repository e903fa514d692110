/* A symmetric stencil matrix in float32, as conjugate gradients and every level of multigrid use.
 *
 * An off-diagonal entry is minus the conductance of the face between two points, and
 *
 *     (A x)[i] = row_sum[i] x[i] + sum over the faces of i of conductance * (x[i] - x[neighbour]).
 *
 * Every axis wraps around, and a face that is absent conducts 0. Since faces act on differences,
 * rounding adds energy of the order of float32's epsilon squared: a condition number that defeats
 * this form is close to defeating float64 too.
 */
#ifndef GK_CORE_POISSON_MATRIX_H
#define GK_CORE_POISSON_MATRIX_H

#include "core/poisson/kernel.h"

typedef struct gk_poisson_matrix {
    gk_box box;
    float *conductance[GK_AXES]; /* Of each point's high face. Null for an axis with no faces. */
    float *row_sum;              /* From the shift, the sides and fixed neighbours. */
} gk_poisson_matrix;

GK_INLINE float gk_poisson_matrix_conductance(const gk_poisson_matrix *A, const gk_point *point,
                                              int axis, int end) {
    return A->conductance[axis][point->index + (end == GK_LOW ? point->offset[axis][GK_LOW] : 0)];
}

/* ---- One row, as values, for a kernel that uses it more than once ---- */

typedef struct gk_poisson_per_face {
    float at[GK_AXES][2];
} gk_poisson_per_face;

typedef struct gk_poisson_matrix_row {
    int first_axis;
    float sum;
    gk_poisson_per_face conductance;
} gk_poisson_matrix_row;

GK_INLINE gk_poisson_matrix_row gk_poisson_matrix_row_at(const gk_poisson_matrix *A,
                                                         const gk_point *point, int first_axis) {
    gk_poisson_matrix_row row = {first_axis, A->row_sum[point->index], {{{0}}}};
    GK_EACH_AXIS (axis, first_axis) {
        GK_EACH_END (end) {
            row.conductance.at[axis][end] = gk_poisson_matrix_conductance(A, point, axis, end);
        }
    }
    return row;
}

/* The values of x beyond a point's faces. */
GK_INLINE gk_poisson_per_face gk_poisson_beyond_faces(const float *x, const gk_point *point,
                                                      int first_axis) {
    gk_poisson_per_face beyond = {{{0}}};
    GK_EACH_AXIS (axis, first_axis) {
        GK_EACH_END (end) {
            beyond.at[axis][end] = x[point->batch_index + point->offset[axis][end]];
        }
    }
    return beyond;
}

GK_INLINE float gk_poisson_row_diagonal(const gk_poisson_matrix_row *row) {
    float diagonal = row->sum;
    GK_EACH_AXIS (axis, row->first_axis) {
        GK_EACH_END (end) {
            diagonal += row->conductance.at[axis][end];
        }
    }
    return diagonal;
}

/* The row's entry of A x. `point` says where its own value lies in x. */
GK_INLINE float gk_poisson_row_times(const gk_poisson_matrix_row *row, const float *x,
                                     const gk_point *point) {
    float own = x[point->batch_index], Ax = row->sum * own;
    GK_EACH_AXIS (axis, row->first_axis) {
        GK_EACH_END (end) {
            float drop = own - x[point->batch_index + point->offset[axis][end]];
            Ax = GK_MULTIPLY_ADD(row->conductance.at[axis][end], drop, Ax);
        }
    }
    return Ax;
}

GK_INLINE float gk_poisson_matrix_diagonal(const gk_poisson_matrix *A,
                                           const gk_poisson_site *site) {
    gk_poisson_matrix_row row = gk_poisson_matrix_row_at(A, &site->point, site->first_axis);
    return gk_poisson_row_diagonal(&row);
}

GK_INLINE float gk_poisson_matrix_times(const gk_poisson_matrix *A, const float *x,
                                        const gk_poisson_site *site) {
    gk_poisson_matrix_row row = gk_poisson_matrix_row_at(A, &site->point, site->first_axis);
    return gk_poisson_row_times(&row, x, &site->point);
}

/* ---- The fine operator, whose rows are the equations times their volumes ---- */

/* Of a face between two free points. Any other face gives 0. */
GK_INLINE double gk_poisson_edge_conductance(const gk_poisson_site *site, int axis, int end) {
    const gk_poisson_grid *grid = site->grid;
    const gk_point *point = &site->point;
    double own = grid->resistivity[point->index];
    double beyond = gk_poisson_resistivity_beyond(grid, point, axis, end);
    double conductance = site->is_general
                             ? gk_poisson_face_weight(grid, point, axis) *
                                   gk_poisson_transmissibility_at(grid, point, axis, end)
                             : site->stencil.volume * site->stencil.faces[axis][end].conductance *
                                   gk_poisson_face_coefficient(own, beyond);
    return (gk_poisson_is_free(own) & gk_poisson_is_free(beyond)) ? conductance : 0;
}

/* Whether a face joins two free points, and conducts. */
GK_INLINE bool gk_poisson_is_edge(const gk_poisson_site *site, int axis, int end) {
    if (site->is_general)
        return gk_poisson_edge_conductance(site, axis, end) > 0;
    return gk_poisson_is_free(site->grid->resistivity[site->point.index]) &
           gk_poisson_is_free(gk_poisson_resistivity_beyond(site->grid, &site->point, axis, end));
}

/* What ties a point to known values: its shift, and its faces to sides and fixed points. */
GK_INLINE double gk_poisson_row_sum(const gk_poisson_site *site) {
    const gk_poisson_grid *grid = site->grid;
    const gk_point *point = &site->point;
    double own = grid->resistivity[point->index], anchors = 0;
    GK_EACH_AXIS (axis, site->first_axis) {
        GK_EACH_END (end) {
            bool is_known = gk_poisson_resistivity_beyond(grid, point, axis, end) == 0;
            if (!site->is_general)
                anchors += is_known ? site->stencil.faces[axis][end].conductance : 0;
            else if (is_known)
                anchors += gk_poisson_general_conductance(grid, point, axis, end);
        }
    }
    double row_sum = site->is_general ? gk_poisson_shift_at(grid, point->index) + anchors
                                      : grid->shift + (anchors > 0 ? anchors / own : 0);
    return gk_poisson_is_free(own) ? gk_poisson_site_volume(site) * row_sum : 0;
}

/* The same layout in float64, and not scaled. A general grid's faces take too long to work out in
 * every iteration. */
typedef struct gk_poisson_wide_matrix {
    double *conductance[GK_AXES], *row_sum;
} gk_poisson_wide_matrix;

typedef struct gk_poisson_assemble_matrix_args {
    double unit; /* The conductance that A holds as 1, so that its entries fit a float. */
    gk_poisson_matrix A;
    gk_poisson_wide_matrix wide_A; /* Only for a general grid. */
} gk_poisson_assemble_matrix_args;

GK_INLINE void gk_poisson_assemble_matrix(const gk_poisson_assemble_matrix_args *args,
                                          const gk_poisson_site *site) {
    int64_t index = site->point.index;
    double scale = 1 / args->unit, row_sum = gk_poisson_row_sum(site);
    GK_EACH_AXIS (axis, site->first_axis) {
        double conductance = gk_poisson_edge_conductance(site, axis, GK_HIGH);
        args->A.conductance[axis][index] = (float)(scale * conductance);
        if (site->is_general)
            args->wide_A.conductance[axis][index] = conductance;
    }
    args->A.row_sum[index] = (float)(scale * row_sum);
    if (site->is_general)
        args->wide_A.row_sum[index] = row_sum;
}

#endif

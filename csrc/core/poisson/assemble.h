/* Kernels that turn the user's arrays into the linear system A u = b, and u into the result. */
#ifndef GK_CORE_POISSON_ASSEMBLE_H
#define GK_CORE_POISSON_ASSEMBLE_H

#include "core/poisson/field.h"
#include "core/poisson/residual.h"

/* ---- Kernel: b, which is the right-hand side plus what flows in from sides and fixed points ----
 */

typedef struct gk_poisson_vector_sums {
    double square, abs;
} gk_poisson_vector_sums;

GK_INLINE gk_poisson_vector_sums gk_poisson_vector_terms(const gk_poisson_site *site,
                                                         double value) {
    gk_poisson_vector_sums terms = {.square = gk_poisson_scaled_square(site, value),
                                    .abs = fabs(value)};
    return terms;
}

/* The norms of b are those of the residual at u = 0. */
GK_INLINE void gk_poisson_store_b_norms(gk_poisson_state *state, gk_poisson_vector_sums sums) {
    gk_poisson_row_squares squares = {.residual = sums.square, .backward_scale = sums.square};
    gk_poisson_store_norms(state, squares);
    state->abs_sum = sums.abs;
}

/* Through a face to a side, at u = 0. On a plain grid, an array of coefficients multiplies this. */
GK_INLINE double gk_poisson_side_inflow(const gk_poisson_grid *grid, bool is_general,
                                        const gk_poisson_boundary *boundary, const gk_point *point,
                                        int axis, int end) {
    double value = gk_poisson_boundary_at(boundary, &grid->box, point, axis, end);
    if (is_general)
        return value * (gk_poisson_side_gain(grid, point, axis, end) /
                        gk_poisson_cell_width(grid, point, axis));
    if (grid->sides[axis][end].condition == GK_POISSON_DIRICHLET)
        return gk_poisson_conductance(grid, point, axis, end) * value;
    return value * (grid->coefficient[axis] / grid->spacing[axis]) *
           (gk_poisson_is_half_cell(grid, point, axis) ? 2 : 1);
}

typedef struct gk_poisson_assemble_b_args {
    gk_poisson_field rhs, fixed_values;
    gk_poisson_boundary boundary;
    double *b;
} gk_poisson_assemble_b_args;

GK_INLINE double gk_poisson_face_inflow(const gk_poisson_assemble_b_args *args,
                                        const gk_poisson_site *site, int axis, int end) {
    const gk_point *point = &site->point;
    if (gk_poisson_meets_side(site->grid, point, axis, end))
        return gk_poisson_side_inflow(site->grid, site->is_general, &args->boundary, point, axis,
                                      end);
    int64_t neighbour = point->index + point->offset[axis][end];
    if (gk_poisson_resistivity_at(site->grid, neighbour) != 0)
        return 0;
    double conductance = site->is_general
                             ? gk_poisson_general_conductance(site->grid, point, axis, end)
                             : gk_poisson_conductance(site->grid, point, axis, end);
    return conductance * gk_poisson_field_at(&args->fixed_values, point->system, neighbour);
}

/* Values that are not used are multiplied by 0, so that a NaN or an infinity still shows. */
GK_INLINE double gk_poisson_add_inflow(const gk_poisson_assemble_b_args *args,
                                       const gk_poisson_site *site, double rhs) {
    const gk_point *point = &site->point;
    double inflow = 0 * gk_poisson_field_at(&args->fixed_values, point->system, point->index);
    double resistivity = gk_poisson_resistivity_at(site->grid, point->index);
    if (site->stencil.meets_side || gk_poisson_meets_fixed_point(site)) {
        GK_EACH_AXIS (axis, site->first_axis) {
            GK_EACH_END (end) {
                inflow += gk_poisson_face_inflow(args, site, axis, end);
            }
        }
    } else if (gk_poisson_is_free(resistivity)) {
        return rhs + inflow;
    }
    if (!gk_poisson_is_free(resistivity))
        return 0 * rhs + 0 * inflow;
    return rhs + (site->is_general ? inflow : inflow / resistivity);
}

GK_INLINE gk_poisson_vector_sums gk_poisson_assemble_b(const gk_poisson_assemble_b_args *args,
                                                       const gk_poisson_site *site) {
    double b = gk_poisson_field_at(&args->rhs, site->point.system, site->point.index);
    if (__builtin_expect(site->grid->resistivity || site->stencil.meets_side, false))
        b = gk_poisson_add_inflow(args, site, b);
    args->b[site->point.batch_index] = b;
    return gk_poisson_vector_terms(site, b);
}

GK_INLINE void gk_poisson_assemble_b_finish(const gk_poisson_assemble_b_args *args,
                                            gk_poisson_vector_sums sums, gk_poisson_state *state,
                                            int64_t system) {
    (void)args, (void)system;
    gk_poisson_store_b_norms(state, sums);
}

/* ---- Kernel: u, from the first guess ---- */

typedef struct gk_poisson_load_guess_args {
    gk_poisson_field guess;
    bool drop_if_b_is_zero; /* Then u = 0 is the solution. */
    double *u;
} gk_poisson_load_guess_args;

/* The term is 0, or NaN for a guess that is not finite. */
GK_INLINE double gk_poisson_load_guess(const gk_poisson_load_guess_args *args,
                                       const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    double guess = gk_poisson_field_at(&args->guess, point->system, point->index);
    bool is_used = gk_poisson_is_free(gk_poisson_resistivity_at(site->grid, point->index)) &&
                   !(args->drop_if_b_is_zero && site->state->residual_norm == 0);
    args->u[point->batch_index] = is_used ? guess : 0;
    return 0 * guess;
}

GK_INLINE void gk_poisson_load_guess_finish(const gk_poisson_load_guess_args *args, double sum,
                                            gk_poisson_state *state, int64_t system) {
    (void)args, (void)system;
    state->has_bad_guess = sum != 0;
}

/* ---- Kernel: the result, which is u with the values of the points that are not free ---- */

typedef struct gk_poisson_store_result_args {
    gk_poisson_field rhs, fixed_values;
    const double *u;
    double *result;
} gk_poisson_store_result_args;

GK_INLINE void gk_poisson_store_result(const gk_poisson_store_result_args *args,
                                       const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    double resistivity = gk_poisson_resistivity_at(site->grid, point->index);
    double u = args->u[point->batch_index], shift = gk_poisson_shift_at(site->grid, point->index);
    if (resistivity == 0)
        u = gk_poisson_field_at(&args->fixed_values, point->system, point->index);
    else if (resistivity == INFINITY && shift > 0)
        u = gk_poisson_field_at(&args->rhs, point->system, point->index) / shift;
    args->result[point->batch_index] = u;
}

#endif

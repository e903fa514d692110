/* Kernels that turn the user's arrays into the linear system A u = b, and u into the result. */
#ifndef GK_CORE_POISSON_ASSEMBLE_H
#define GK_CORE_POISSON_ASSEMBLE_H

#include "core/poisson/field.h"
#include "core/poisson/residual.h"

#define GK_POISSON_MAX_COEFFICIENT 1e100

/* ---- Kernel: the resistivity, from the coefficient and the mask of fixed points ---- */

typedef struct gk_poisson_coefficient_sums {
    double coefficient; /* Over free points. NaN if any coefficient is invalid. */
    double insulators, fixed_points;
} gk_poisson_coefficient_sums;

typedef struct gk_poisson_invert_coefficient_args {
    gk_poisson_field coefficient, fixed;
    double *resistivity;
    gk_poisson_coefficient_sums *sums;
} gk_poisson_invert_coefficient_args;

GK_INLINE gk_poisson_coefficient_sums gk_poisson_invert_coefficient(
    const gk_poisson_invert_coefficient_args *args, const gk_poisson_site *site) {
    int64_t index = site->point.index;
    double coefficient = gk_poisson_field_at(&args->coefficient, 0, index);
    bool is_fixed = gk_poisson_field_at(&args->fixed, 0, index) != 0;
    bool is_valid = coefficient >= 0 && coefficient <= GK_POISSON_MAX_COEFFICIENT;
    double resistivity = is_fixed ? 0 : 1 / fabs(coefficient);
    args->resistivity[index] = resistivity;
    gk_poisson_coefficient_sums terms = {.coefficient = !is_valid  ? NAN
                                                        : is_fixed ? 0
                                                                   : coefficient,
                                         .insulators = (double)(resistivity == INFINITY),
                                         .fixed_points = (double)is_fixed};
    return terms;
}

GK_INLINE void gk_poisson_invert_coefficient_finish(const gk_poisson_invert_coefficient_args *args,
                                                    gk_poisson_coefficient_sums sums,
                                                    gk_poisson_state *state, int64_t system) {
    (void)state;
    args->sums[system] = sums;
}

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

/* Through a face to a side, at u = 0. An array of coefficients multiplies this. */
GK_INLINE double gk_poisson_side_inflow(const gk_poisson_grid *grid,
                                        const gk_poisson_boundary *boundary, const gk_point *point,
                                        int axis, int end) {
    double value = gk_poisson_boundary_at(boundary, &grid->box, point, axis, end);
    if (grid->sides[axis][end].condition == GK_POISSON_DIRICHLET)
        return gk_poisson_conductance(grid, point, axis, end) * value;
    return value * (grid->coefficient / grid->spacing[axis]) *
           (gk_poisson_is_half_cell(grid, point, axis) ? 2 : 1);
}

typedef struct gk_poisson_assemble_b_args {
    const double *resistivity; /* May be null. */
    gk_poisson_field rhs, fixed_values;
    gk_poisson_boundary boundary;
    double *b;
} gk_poisson_assemble_b_args;

GK_INLINE double gk_poisson_face_inflow(const gk_poisson_assemble_b_args *args,
                                        const gk_poisson_site *site, int axis, int end) {
    const gk_point *point = &site->point;
    if (gk_poisson_meets_side(site->grid, point, axis, end))
        return gk_poisson_side_inflow(site->grid, &args->boundary, point, axis, end);
    int64_t neighbour = point->index + point->offset[axis][end];
    if (gk_poisson_resistivity_at(args->resistivity, neighbour) != 0)
        return 0;
    return gk_poisson_conductance(site->grid, point, axis, end) *
           gk_poisson_field_at(&args->fixed_values, point->system, neighbour);
}

GK_INLINE bool gk_poisson_meets_fixed_point(const double *resistivity,
                                            const gk_poisson_site *site) {
    bool meets = false;
    GK_EACH_AXIS (axis, site->first_axis) {
        GK_EACH_END (end) {
            meets |= resistivity[site->point.index + site->point.offset[axis][end]] == 0;
        }
    }
    return meets;
}

/* Values that are not used are multiplied by 0, so that a NaN or an infinity still shows. */
GK_INLINE double gk_poisson_add_inflow(const gk_poisson_assemble_b_args *args,
                                       const gk_poisson_site *site, double rhs) {
    const gk_point *point = &site->point;
    double inflow = 0 * gk_poisson_field_at(&args->fixed_values, point->system, point->index);
    double resistivity = gk_poisson_resistivity_at(args->resistivity, point->index);
    if (site->stencil.meets_side || gk_poisson_meets_fixed_point(args->resistivity, site)) {
        GK_EACH_AXIS (axis, site->first_axis) {
            GK_EACH_END (end) {
                inflow += gk_poisson_face_inflow(args, site, axis, end);
            }
        }
    } else if (gk_poisson_is_free(resistivity)) {
        return rhs + inflow;
    }
    return gk_poisson_is_free(resistivity) ? rhs + inflow / resistivity : 0 * rhs + 0 * inflow;
}

GK_INLINE gk_poisson_vector_sums gk_poisson_assemble_b(const gk_poisson_assemble_b_args *args,
                                                       const gk_poisson_site *site) {
    double b = gk_poisson_field_at(&args->rhs, site->point.system, site->point.index);
    if (__builtin_expect(args->resistivity || site->stencil.meets_side, false))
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
    const double *resistivity; /* May be null. */
    gk_poisson_field guess;
    bool drop_if_b_is_zero; /* Then u = 0 is the solution. */
    double *u;
} gk_poisson_load_guess_args;

/* The term is 0, or NaN for a guess that is not finite. */
GK_INLINE double gk_poisson_load_guess(const gk_poisson_load_guess_args *args,
                                       const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    double guess = gk_poisson_field_at(&args->guess, point->system, point->index);
    bool is_used = gk_poisson_is_free(gk_poisson_resistivity_at(args->resistivity, point->index)) &&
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
    const double *resistivity; /* May be null. */
    gk_poisson_field rhs, fixed_values;
    const double *u;
    double *result;
} gk_poisson_store_result_args;

GK_INLINE void gk_poisson_store_result(const gk_poisson_store_result_args *args,
                                       const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    double resistivity = gk_poisson_resistivity_at(args->resistivity, point->index);
    double u = args->u[point->batch_index], shift = site->grid->shift;
    if (resistivity == 0)
        u = gk_poisson_field_at(&args->fixed_values, point->system, point->index);
    else if (resistivity == INFINITY && shift > 0)
        u = gk_poisson_field_at(&args->rhs, point->system, point->index) / shift;
    args->result[point->batch_index] = u;
}

#endif

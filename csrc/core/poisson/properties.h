/* Kernels that check the arrays of a medium, and put them in the form that grid.h describes. */
#ifndef GK_CORE_POISSON_PROPERTIES_H
#define GK_CORE_POISSON_PROPERTIES_H

#include "core/poisson/field.h"
#include "core/poisson/kernel.h"

#define GK_POISSON_MAX_COEFFICIENT 1e100

/* ---- Kernel: a float64 copy of coefficients, shifts or transfers ---- */

typedef struct gk_poisson_extremes {
    double largest;         /* Infinite if any value is invalid. */
    double largest_inverse; /* Of the least value. */
} gk_poisson_extremes;

typedef struct gk_poisson_load_property_args {
    gk_poisson_field given;
    double *values;
    gk_poisson_extremes *extremes;
} gk_poisson_load_property_args;

GK_INLINE bool gk_poisson_is_valid_property(double value) {
    return value >= 0 && value <= GK_POISSON_MAX_COEFFICIENT;
}

GK_INLINE gk_poisson_extremes gk_poisson_load_property(const gk_poisson_load_property_args *args,
                                                       const gk_poisson_site *site) {
    double given = gk_poisson_field_at(&args->given, 0, site->point.index);
    double value = gk_poisson_is_valid_property(given) ? fabs(given) : INFINITY;
    args->values[site->point.index] = value;
    gk_poisson_extremes terms = {.largest = value, .largest_inverse = 1 / value};
    return terms;
}

GK_INLINE void gk_poisson_load_property_finish(const gk_poisson_load_property_args *args,
                                               gk_poisson_extremes sums, gk_poisson_state *state,
                                               int64_t system) {
    (void)state;
    args->extremes[system] = sums;
}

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

/* With `coefficients`, a point is an insulator only if all of its own are 0. */
GK_INLINE bool gk_poisson_conducts(const gk_poisson_site *site) {
    const gk_poisson_grid *grid = site->grid;
    bool conducts = false;
    GK_EACH_AXIS (axis, site->first_axis) {
        if (gk_poisson_is_given_on_faces(grid, axis))
            conducts |= gk_poisson_given_face(grid, &site->point, axis, GK_LOW) > 0 ||
                        gk_poisson_given_face(grid, &site->point, axis, GK_HIGH) > 0;
        else
            conducts |=
                !grid->coefficients[axis] || grid->coefficients[axis][site->point.index] > 0;
    }
    return conducts;
}

GK_INLINE gk_poisson_coefficient_sums gk_poisson_invert_coefficient(
    const gk_poisson_invert_coefficient_args *args, const gk_poisson_site *site) {
    int64_t index = site->point.index;
    double coefficient = gk_poisson_field_at(&args->coefficient, 0, index);
    if (site->is_general && !gk_poisson_conducts(site))
        coefficient = 0;
    bool is_fixed = gk_poisson_field_at(&args->fixed, 0, index) != 0;
    bool is_valid = gk_poisson_is_valid_property(coefficient);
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

#endif

/* The kernels of the adjoint method, which gives the derivatives of a loss that depends on u.
 *
 * Times its volume V, each point's equation is R = V (shift u - rhs) + what flows out = 0, whose
 * matrix is symmetric. Let g be the loss's gradient in u, and z the solution for the source g / V,
 * with 0 on all sides and fixed points. Then the derivative in any parameter is -z . dR/dparameter.
 * A face adds (fall of z) (fall of u) to that, times the derivative of its transmissibility.
 */
#ifndef GK_CORE_POISSON_ADJOINT_KERNELS_H
#define GK_CORE_POISSON_ADJOINT_KERNELS_H

#include "core/poisson/adjoint/parameter.h"
#include "core/poisson/field.h"
#include "core/poisson/kernel.h"

/* ---- Kernel: the adjoint's source. It may be the field's own memory. ---- */

typedef struct gk_poisson_load_cotangent_args {
    gk_poisson_field g;
    bool divides_by_volume;
    double *source;
} gk_poisson_load_cotangent_args;

GK_INLINE void gk_poisson_load_cotangent(const gk_poisson_load_cotangent_args *args,
                                         const gk_poisson_site *site) {
    double g = gk_poisson_field_at(&args->g, site->point.system, site->point.index);
    args->source[site->point.batch_index] =
        args->divides_by_volume ? g / gk_poisson_site_volume(site) : g;
}

/* ---- Derivatives, for one system ---- */

typedef struct gk_poisson_adjoint_fields {
    gk_poisson_field u, g, z;
    gk_poisson_boundary boundary;
} gk_poisson_adjoint_fields;

GK_INLINE double gk_poisson_value_at(const gk_poisson_field *field, const gk_point *point,
                                     gk_index offset) {
    return gk_poisson_field_at(field, point->system, point->index + offset);
}

/* In the coefficient of the medium that the face's path starts in. It counts as 0 where that is. */
GK_INLINE double gk_poisson_face_derivative(const gk_poisson_adjoint_fields *fields,
                                            const gk_poisson_grid *grid, const gk_point *point,
                                            int axis, int end) {
    gk_poisson_path path = gk_poisson_path_through(grid, point, axis, end);
    if (path.resistivity == INFINITY)
        return 0;
    double weight = gk_poisson_face_weight(grid, point, axis);
    double z = gk_poisson_value_at(&fields->z, point, 0),
           u = gk_poisson_value_at(&fields->u, point, 0);
    if (gk_poisson_meets_side(grid, point, axis, end)) {
        double value = gk_poisson_boundary_at(&fields->boundary, &grid->box, point, axis, end);
        if (grid->sides[axis][end].condition == GK_POISSON_NEUMANN)
            return weight * z * value;
        u -= value;
    } else {
        z -= gk_poisson_value_at(&fields->z, point, point->offset[axis][end]);
        u -= gk_poisson_value_at(&fields->u, point, point->offset[axis][end]);
    }
    double to_slope = path.resistivity * gk_poisson_transmissibility(path);
    return -(weight * path.length) * (to_slope * z) * (to_slope * u);
}

GK_INLINE double gk_poisson_coefficient_derivative(const gk_poisson_adjoint_fields *fields,
                                                   const gk_poisson_grid *grid,
                                                   const gk_point *point, int wanted_axis) {
    double sum = 0;
    bool is_free = gk_poisson_is_free(gk_poisson_resistivity_at(grid, point->index));
    GK_EACH_AXIS (axis, is_free ? grid->first_axis : GK_AXES) {
        GK_EACH_END (end) {
            if (wanted_axis == axis || wanted_axis == GK_POISSON_ANY)
                sum += gk_poisson_face_derivative(fields, grid, point, axis, end);
        }
    }
    return sum;
}

GK_INLINE double gk_poisson_fixed_value_derivative(const gk_poisson_adjoint_fields *fields,
                                                   const gk_poisson_grid *grid,
                                                   const gk_point *point) {
    if (gk_poisson_resistivity_at(grid, point->index) != 0)
        return 0;
    double sum = gk_poisson_value_at(&fields->g, point, 0);
    GK_EACH_AXIS (axis, grid->first_axis) {
        GK_EACH_END (end) {
            sum += gk_poisson_face_weight(grid, point, axis) *
                   gk_poisson_transmissibility_at(grid, point, axis, end) *
                   gk_poisson_value_at(&fields->z, point, point->offset[axis][end]);
        }
    }
    return sum;
}

GK_INLINE double gk_poisson_transfer_derivative(const gk_poisson_adjoint_fields *fields,
                                                const gk_poisson_grid *grid, const gk_point *point,
                                                int axis, int end) {
    gk_poisson_path path = gk_poisson_path_through(grid, point, axis, end);
    if (path.resistivity == INFINITY)
        return 0;
    double share = /* Of the fall, that lies across the film. */
        1 / (1 + gk_poisson_transfer_at(grid, point, axis, end) * (path.length * path.resistivity));
    double fall = gk_poisson_value_at(&fields->u, point, 0) -
                  gk_poisson_boundary_at(&fields->boundary, &grid->box, point, axis, end);
    return -gk_poisson_face_weight(grid, point, axis) *
           (share * gk_poisson_value_at(&fields->z, point, 0)) * (share * fall);
}

/* ---- Kernels: one parameter's derivatives ---- */

typedef struct {
    gk_poisson_adjoint_fields fields;
    gk_poisson_parameter parameter;
    int64_t shared_by; /* The systems whose derivatives each of the loop's systems adds up. */
    bool is_total;     /* Only the sum over all points is stored. */
    gk_poisson_output result;
} gk_poisson_differentiate_at_points_args, gk_poisson_differentiate_at_faces_args,
    gk_poisson_differentiate_at_side_args;

GK_INLINE double gk_poisson_store_derivative(const gk_poisson_differentiate_at_points_args *args,
                                             const gk_poisson_site *site, double sum) {
    if (!args->is_total)
        gk_poisson_output_store(args->result, site->point.batch_index, sum);
    return sum;
}

GK_INLINE double
gk_poisson_differentiate_at_points(const gk_poisson_differentiate_at_points_args *args,
                                   const gk_poisson_site *site) {
    const gk_poisson_adjoint_fields *fields = &args->fields;
    gk_poisson_parameter_kind kind = args->parameter.kind;
    gk_point point = site->point;
    double sum = 0, volume = gk_poisson_site_volume(site);
    for (int64_t i = 0; i < args->shared_by; i++, point.system++) {
        if (kind == GK_POISSON_OF_COEFFICIENT)
            sum +=
                gk_poisson_coefficient_derivative(fields, site->grid, &point, args->parameter.axis);
        else if (kind == GK_POISSON_OF_FIXED_VALUES)
            sum += gk_poisson_fixed_value_derivative(fields, site->grid, &point);
        else
            sum += volume * gk_poisson_value_at(&fields->z, &point, 0) *
                   (kind == GK_POISSON_OF_SHIFT ? -gk_poisson_value_at(&fields->u, &point, 0) : 1);
    }
    return gk_poisson_store_derivative(args, site, sum);
}

GK_INLINE void
gk_poisson_differentiate_at_points_finish(const gk_poisson_differentiate_at_points_args *args,
                                          double sum, gk_poisson_state *state, int64_t system) {
    (void)state, (void)system;
    if (args->is_total)
        gk_poisson_output_store(args->result, 0, sum);
}

/* It runs over the side's 2D box. */
GK_INLINE double gk_poisson_differentiate_at_side(const gk_poisson_differentiate_at_side_args *args,
                                                  const gk_poisson_site *site) {
    const gk_poisson_grid *grid = site->grid;
    int axis = args->parameter.axis, end = args->parameter.end;
    gk_point point = gk_point_at_side(&grid->box, &site->point, axis, end);
    double sum = 0;
    for (int64_t i = 0; i < args->shared_by; i++, point.system++) {
        if (args->parameter.kind == GK_POISSON_OF_TRANSFER)
            sum += gk_poisson_transfer_derivative(&args->fields, grid, &point, axis, end);
        else
            sum += gk_poisson_face_weight(grid, &point, axis) *
                   gk_poisson_side_gain(grid, &point, axis, end) *
                   gk_poisson_value_at(&args->fields.z, &point, 0);
    }
    return gk_poisson_store_derivative(args, site, sum);
}

GK_INLINE void
gk_poisson_differentiate_at_side_finish(const gk_poisson_differentiate_at_side_args *args,
                                        double sum, gk_poisson_state *state, int64_t system) {
    gk_poisson_differentiate_at_points_finish(args, sum, state, system);
}

/* Each point stores its high face, and the first of a line its low one too. The two that make one
 * periodic face have half each. */
GK_INLINE void gk_poisson_differentiate_at_faces(const gk_poisson_differentiate_at_faces_args *args,
                                                 const gk_poisson_site *site) {
    const gk_poisson_grid *grid = site->grid;
    GK_EACH_AXIS (axis, 0) { /* A constant axis keeps the point in registers. */
        GK_EACH_END (end) {
            gk_point point = site->point;
            if (axis != args->parameter.axis || (end == GK_LOW && !point.outermost[axis][end]))
                continue;
            double sum = 0;
            for (int64_t i = 0; i < args->shared_by; i++, point.system++)
                sum += gk_poisson_face_derivative(&args->fields, grid, &point, axis, end);
            bool wraps =
                point.outermost[axis][end] && !gk_poisson_meets_side(grid, &point, axis, end);
            gk_poisson_output_store(args->result, gk_face_index(&grid->box, &point, axis, end),
                                    wraps ? sum / 2 : sum);
        }
    }
}

#endif

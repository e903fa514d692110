/* The kernel for the derivative of u along one axis.
 *
 * Where k jumps, the slope of u jumps too, but the flux does not. So the gradient at a point is the
 * flux, interpolated from the nearest two faces, over the point's own k. That is exact for layers,
 * of second order for a smooth k, and the usual finite difference for a constant one. If k is given
 * on faces, the point's own is the mean of its two.
 */
#ifndef GK_CORE_POISSON_GRADIENT_H
#define GK_CORE_POISSON_GRADIENT_H

#include "core/poisson/postprocess.h"

typedef struct gk_poisson_differentiate_args {
    gk_poisson_solution solution;
    int axis;
    gk_poisson_output derivative;
} gk_poisson_differentiate_args;

/* The nearest faces in one direction. They stop at a side or an insulator, and at the surface of an
 * electrode, where u has a kink. */
typedef struct gk_poisson_rises {
    int count;
    double rise[2]; /* Of u in a spacing, if each one's flux were to cross the point's medium. */
    double weight;  /* Of the nearest, in a mean with the other direction's. */
    double reach;   /* From the point to the nearest, over the distance between the two. */
    bool nearest_is_fixed;
} gk_poisson_rises;

/* The coefficient of a point's own face is never more than this times the point's. The flux in a
 * face that conducts better may dwarf the point's, and is not extrapolated. */
#define GK_POISSON_MAX_FACE_CONTRAST 2.0

/* For a general grid: the face beyond `point`, as the `count`-th of `rises`, with `fall` across it.
 * Returns false if it must not be used. `medium` is a resistivity, or 0 until one is met. */
GK_INLINE bool gk_poisson_read_general_rise(const gk_poisson_grid *grid, const gk_point *point,
                                            int axis, int end, bool is_in_electrode, double fall,
                                            double *medium, gk_poisson_rises *rises) {
    double distance = gk_poisson_distance(grid, point, axis, end), contrast = 1;
    if (!is_in_electrode) {
        gk_poisson_path path = gk_poisson_path_through(grid, point, axis, end);
        *medium = *medium == 0 ? path.resistivity : *medium;
        contrast = *medium * gk_poisson_transmissibility(path) * distance;
    }
    bool is_on_faces = gk_poisson_is_given_on_faces(grid, axis);
    bool is_unlike = contrast > GK_POISSON_MAX_FACE_CONTRAST ||
                     (is_on_faces && contrast < 1 / GK_POISSON_MAX_FACE_CONTRAST);
    if (!(contrast > 0) || (rises->count > 0 && is_unlike))
        return false;
    double rise = (is_on_faces ? 1 : contrast) * fall * (grid->spacing[axis] / distance);
    double width = gk_poisson_relative_width(grid, axis, point->coord[axis]);
    if (rises->count == 0) {
        rises->rise[0] = rise;
        rises->weight = is_on_faces && !is_in_electrode ? 1 / *medium : 1;
        rises->reach = width / 2;
    } else {
        rises->rise[1] = rise;
        rises->reach /= width;
    }
    return true;
}

/* `direction` is -1 or 1, and `faces` 1 or 2. A fixed point's medium is that of its neighbour. */
GK_INLINE gk_poisson_rises gk_poisson_read_rises(const gk_poisson_differentiate_args *args,
                                                 const gk_poisson_site *site, gk_poisson_sample own,
                                                 int direction, int faces) {
    const gk_point *point = &site->point;
    int axis = args->axis;
    int64_t start = axis == 0 ? point->coord[0] : axis == 1 ? point->coord[1] : point->coord[2];
    int64_t length = site->grid->box.shape[axis], stride = gk_box_stride(&site->grid->box, axis);
    bool wraps = site->grid->sides[axis][GK_LOW].condition == GK_POISSON_PERIODIC;
    gk_poisson_rises rises = {0, {0, 0}, 1, 0.5, false};
    gk_poisson_sample last = own;
    double medium = site->is_general ? 0 : own.resistivity;
    GK_UNROLL_FULLY
    for (int i = 0; i < faces; i++) {
        int64_t coord = start + (int64_t)direction * (i + 1);
        bool is_outside = coord < 0 || coord >= length;
        if (is_outside && !wraps)
            break;
        gk_poisson_sample next = gk_poisson_sample_at(
            site->grid, &args->solution, point->system,
            point->index + (coord - (is_outside ? direction * length : 0) - start) * stride);
        bool both_fixed = next.resistivity == 0 && own.resistivity == 0;
        if (next.resistivity == INFINITY || (rises.nearest_is_fixed && !both_fixed))
            break;
        if (site->is_general) {
            int64_t from = (coord - direction + length) % length;
            gk_point before =
                gk_point_at(&site->grid->box, point->system, axis == 0 ? from : point->coord[0],
                            axis == 1 ? from : point->coord[1], axis == 2 ? from : point->coord[2]);
            if (!gk_poisson_read_general_rise(site->grid, &before, axis, direction > 0,
                                              last.resistivity == 0 && next.resistivity == 0,
                                              gk_poisson_fall(next, last), &medium, &rises))
                break;
        } else {
            medium = medium == 0 ? next.resistivity : medium;
            double contrast =
                last.resistivity == medium && next.resistivity == medium
                    ? 1
                    : medium * gk_poisson_coefficient_between(last.resistivity, next.resistivity);
            if (i > 0 && contrast > GK_POISSON_MAX_FACE_CONTRAST)
                break;
            rises.rise[i] = contrast * gk_poisson_fall(next, last);
        }
        rises.nearest_is_fixed |= i == 0 && next.resistivity == 0;
        rises.count++;
        last = next;
    }
    return rises;
}

/* On an electrode's surface, the slope is that outside it. */
GK_INLINE void gk_poisson_differentiate(const gk_poisson_differentiate_args *args,
                                        const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    gk_poisson_sample own =
        gk_poisson_sample_at(site->grid, &args->solution, point->system, point->index);
    gk_poisson_rises low = gk_poisson_read_rises(args, site, own, -1, 1);
    gk_poisson_rises high = gk_poisson_read_rises(args, site, own, 1, 1);
    bool is_surface = own.resistivity == 0 && low.nearest_is_fixed != high.nearest_is_fixed;
    double share = high.weight / (low.weight + high.weight);
    double difference = share * high.rise[0] - (1 - share) * low.rise[0];
    if (low.count == 0 || high.count == 0 || is_surface) {
        int direction = low.count == 0 || (high.count > 0 && low.nearest_is_fixed) ? 1 : -1;
        gk_poisson_rises rises = gk_poisson_read_rises(args, site, own, direction, 2);
        double reach = rises.count > 1 ? rises.reach : 0;
        difference = direction * ((1 + reach) * rises.rise[0] - reach * rises.rise[1]);
    }
    gk_poisson_output_store(
        args->derivative, point->batch_index,
        own.resistivity == INFINITY ? 0 : difference / site->grid->spacing[args->axis]);
}

#endif

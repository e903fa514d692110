/* Kernels for what is derived from a solution: fluxes, the gradient, and u in float32.
 *
 * The flux density through a face is k (u - u beyond it) / distance, with the k of grid.h. So
 * fluxes balance the source as exactly as u solves its equations. The difference comes first, so
 * that an offset in u does not cancel.
 *
 * Where k jumps, the slope of u jumps too, but the flux does not. So the gradient at a point is the
 * flux, interpolated from the nearest two faces, over the point's own k. That is exact for layers,
 * of second order for a smooth k, and the usual finite difference for a constant one.
 */
#ifndef GK_CORE_POISSON_POSTPROCESS_H
#define GK_CORE_POISSON_POSTPROCESS_H

#include "core/poisson/assemble.h"

/* ---- Kernel: u in float32 ---- */

typedef struct gk_poisson_narrow_args {
    const double *u;
    float *narrowed;
    bool *overflowed; /* Set if a finite value became infinite. */
} gk_poisson_narrow_args;

GK_INLINE void gk_poisson_narrow(const gk_poisson_narrow_args *args, const gk_poisson_site *site) {
    double u = args->u[site->point.batch_index];
    float narrowed = (float)u;
    args->narrowed[site->point.batch_index] = narrowed;
    if (fabsf(narrowed) == INFINITY && fabs(u) < INFINITY)
        *args->overflowed = true;
}

/* ---- Reading a solution ---- */

typedef struct gk_poisson_solution {
    const double *resistivity; /* May be null. */
    gk_poisson_field u;
    gk_poisson_field unrounded; /* The solve's float64 u. With no data, there is no remainder. */
    gk_poisson_field remainder; /* See remainder.h. It may be the constant 0. */
} gk_poisson_solution;

typedef struct gk_poisson_sample {
    double u, remainder, resistivity;
} gk_poisson_sample;

/* For a u that covers one plane, in which the point is at `index`. Where the user has changed u
 * since the solve, the new value alone counts. */
GK_INLINE gk_poisson_sample gk_poisson_sample_in_plane(const gk_poisson_solution *solution,
                                                       int64_t system, int64_t index,
                                                       int64_t grid_index) {
    gk_poisson_sample sample = {gk_poisson_field_at(&solution->u, system, index), 0,
                                gk_poisson_resistivity_at(solution->resistivity, grid_index)};
    if (!solution->unrounded.data)
        return sample;
    double solved = gk_poisson_field_at(&solution->unrounded, system, index);
    if (sample.u == solved || sample.u == (float)solved) {
        sample.u = solved;
        sample.remainder = gk_poisson_field_at(&solution->remainder, system, index);
    }
    return sample;
}

GK_INLINE gk_poisson_sample gk_poisson_sample_at(const gk_poisson_solution *solution,
                                                 int64_t system, int64_t index) {
    return gk_poisson_sample_in_plane(solution, system, index, index);
}

GK_INLINE double gk_poisson_fall(gk_poisson_sample from, gk_poisson_sample to) {
    return (from.u - to.u) + (from.remainder - to.remainder);
}

/* ---- Faces ---- */

/* From the resistivities of any two neighbours. A face with no free point conducts nothing. */
GK_INLINE double gk_poisson_coefficient_between(double one, double other) {
    if (one == 0)
        return other == 0 ? 0 : gk_poisson_face_coefficient(other, one);
    return gk_poisson_face_coefficient(one, other);
}

/* What leaves a point by one face, for a unit of area. `beyond` is not used at a side. */
GK_INLINE double gk_poisson_outflow(const gk_poisson_grid *grid,
                                    const gk_poisson_boundary *boundary, const gk_point *point,
                                    int axis, int end, gk_poisson_sample own,
                                    gk_poisson_sample beyond) {
    if (!gk_poisson_meets_side(grid, point, axis, end))
        return grid->coefficient * (gk_poisson_fall(own, beyond) / grid->spacing[axis]) *
               gk_poisson_coefficient_between(own.resistivity, beyond.resistivity);
    if (!gk_poisson_is_free(own.resistivity))
        return 0;
    const gk_poisson_side *side = &grid->sides[axis][end];
    double value = gk_poisson_boundary_at(boundary, &grid->box, point, axis, end);
    double fall = side->condition == GK_POISSON_DIRICHLET
                      ? side->conductance * ((own.u - value) + own.remainder) / grid->spacing[axis]
                      : -value;
    return grid->coefficient * fall / own.resistivity;
}

/* That, for a solution over the whole grid. */
GK_INLINE double gk_poisson_outflow_at(const gk_poisson_solution *solution,
                                       const gk_poisson_boundary *boundary,
                                       const gk_poisson_site *site, int axis, int end) {
    const gk_point *point = &site->point;
    return gk_poisson_outflow(
        site->grid, boundary, point, axis, end,
        gk_poisson_sample_at(solution, point->system, point->index),
        gk_poisson_sample_at(solution, point->system, point->index + point->offset[axis][end]));
}

/* Of a point's faces on one axis. */
GK_INLINE double gk_poisson_face_area(const gk_poisson_grid *grid, const gk_point *point,
                                      int axis) {
    double area = 1;
    GK_EACH_AXIS (other, grid->first_axis) {
        if (other != axis)
            area *= grid->spacing[other] * (gk_poisson_is_half_cell(grid, point, other) ? 0.5 : 1);
    }
    return area;
}

/* ---- Kernel: the residual, as the source less what flows out. Unlike b - A u, it never multiplies
 * a side's value by a conductance, and so keeps its digits. ---- */

typedef struct gk_poisson_balance_fluxes_args {
    gk_poisson_solution solution;
    gk_poisson_boundary boundary;
    gk_poisson_field rhs;
    double *residual;
} gk_poisson_balance_fluxes_args;

GK_INLINE gk_poisson_vector_sums
gk_poisson_balance_fluxes(const gk_poisson_balance_fluxes_args *args, const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    gk_poisson_sample own = gk_poisson_sample_at(&args->solution, point->system, point->index);
    double residual = GK_MULTIPLY_ADD(-site->grid->shift, own.u,
                                      gk_poisson_field_at(&args->rhs, point->system, point->index));
    GK_EACH_AXIS (axis, site->first_axis) {
        double width = site->grid->spacing[axis] *
                       (gk_poisson_is_half_cell(site->grid, point, axis) ? 0.5 : 1);
        GK_EACH_END (end) {
            residual -=
                gk_poisson_outflow_at(&args->solution, &args->boundary, site, axis, end) / width;
        }
    }
    residual = gk_poisson_is_free(own.resistivity) ? residual : 0;
    args->residual[point->batch_index] = residual;
    return gk_poisson_vector_terms(site, residual);
}

GK_INLINE void gk_poisson_balance_fluxes_finish(const gk_poisson_balance_fluxes_args *args,
                                                gk_poisson_vector_sums sums,
                                                gk_poisson_state *state, int64_t system) {
    (void)args, (void)system;
    gk_poisson_store_b_norms(state, sums);
}

/* ---- Kernel: the flux density along one axis, on each of its faces ---- */

typedef struct gk_poisson_store_face_fluxes_args {
    gk_poisson_solution solution;
    gk_poisson_boundary boundary;
    int axis;
    double *fluxes; /* Over the grid's box, with one more on that axis. */
} gk_poisson_store_face_fluxes_args;

/* Each point stores its high face, and the first of a line its low one too. */
GK_INLINE void gk_poisson_store_face_fluxes(const gk_poisson_store_face_fluxes_args *args,
                                            const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    int64_t low_face = point->system;
    GK_EACH_AXIS (axis, 0) {
        low_face =
            low_face * (site->grid->box.shape[axis] + (axis == args->axis)) + point->coord[axis];
    }
    GK_EACH_AXIS (axis, 0) { /* A constant axis keeps the point in registers. */
        if (axis != args->axis)
            continue;
        args->fluxes[low_face + gk_box_stride(&site->grid->box, axis)] =
            gk_poisson_outflow_at(&args->solution, &args->boundary, site, axis, GK_HIGH);
        if (point->outermost[axis][GK_LOW])
            args->fluxes[low_face] =
                -gk_poisson_outflow_at(&args->solution, &args->boundary, site, axis, GK_LOW);
    }
}

/* ---- Kernel: the flux out of a region ---- */

typedef struct gk_poisson_sum_flux_args {
    gk_poisson_solution solution;
    gk_poisson_boundary boundary;
    gk_poisson_field region;
    double *fluxes; /* [system] */
} gk_poisson_sum_flux_args;

GK_INLINE double gk_poisson_sum_flux(const gk_poisson_sum_flux_args *args,
                                     const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    if (gk_poisson_field_at(&args->region, 0, point->index) == 0)
        return 0;
    double flux = 0;
    GK_EACH_AXIS (axis, site->first_axis) {
        GK_EACH_END (end) {
            if (gk_poisson_meets_side(site->grid, point, axis, end) ||
                gk_poisson_field_at(&args->region, 0, point->index + point->offset[axis][end]) == 0)
                flux += gk_poisson_face_area(site->grid, point, axis) *
                        gk_poisson_outflow_at(&args->solution, &args->boundary, site, axis, end);
        }
    }
    return flux;
}

GK_INLINE void gk_poisson_sum_flux_finish(const gk_poisson_sum_flux_args *args, double sum,
                                          gk_poisson_state *state, int64_t system) {
    (void)state;
    args->fluxes[system] = sum;
}

/* ---- Kernel: the flux out through a side, in a loop over that side's 2D box ---- */

typedef struct gk_poisson_sum_side_flux_args {
    /* Their u covers one plane each: that at the side, and that beyond it on a periodic axis. */
    gk_poisson_solution own, beyond;
    gk_poisson_boundary boundary;
    int axis, end;
    double *fluxes; /* [system] */
} gk_poisson_sum_side_flux_args;

GK_INLINE double gk_poisson_sum_side_flux(const gk_poisson_sum_side_flux_args *args,
                                          const gk_poisson_site *site) {
    const gk_poisson_grid *grid = site->grid;
    int axis = args->axis, end = args->end;
    int64_t system = site->point.system, outer = site->point.coord[1], inner = site->point.coord[2];
    int64_t at = end == GK_LOW ? 0 : grid->box.shape[axis] - 1;
    gk_point point = axis == 0   ? gk_point_at(&grid->box, system, at, outer, inner)
                     : axis == 1 ? gk_point_at(&grid->box, system, outer, at, inner)
                                 : gk_point_at(&grid->box, system, outer, inner, at);
    int64_t index = site->point.index;
    gk_poisson_sample own = gk_poisson_sample_in_plane(&args->own, system, index, point.index);
    gk_poisson_sample beyond = gk_poisson_sample_in_plane(&args->beyond, system, index,
                                                          point.index + point.offset[axis][end]);
    return gk_poisson_face_area(grid, &point, axis) *
           gk_poisson_outflow(grid, &args->boundary, &point, axis, end, own, beyond);
}

GK_INLINE void gk_poisson_sum_side_flux_finish(const gk_poisson_sum_side_flux_args *args,
                                               double sum, gk_poisson_state *state,
                                               int64_t system) {
    (void)state;
    args->fluxes[system] = sum;
}

/* ---- Kernel: the derivative along one axis ---- */

typedef struct gk_poisson_differentiate_args {
    gk_poisson_solution solution;
    int axis;
    gk_poisson_output derivative;
} gk_poisson_differentiate_args;

/* The nearest faces in one direction. They stop at a side or an insulator, and at the surface of an
 * electrode, where u has a kink. */
typedef struct gk_poisson_rises {
    int count;
    double rise[2]; /* Of u across each, if its flux were to cross the point's own medium. */
    bool nearest_is_fixed;
} gk_poisson_rises;

/* The coefficient of a point's own face is never more than this times the point's. The flux in a
 * face that conducts better may dwarf the point's, and is not extrapolated. */
#define GK_POISSON_MAX_FACE_CONTRAST 2.0

/* `direction` is -1 or 1, and `faces` 1 or 2. A fixed point's medium is that of its neighbour. */
GK_INLINE gk_poisson_rises gk_poisson_read_rises(const gk_poisson_differentiate_args *args,
                                                 const gk_poisson_site *site, gk_poisson_sample own,
                                                 int direction, int faces) {
    const gk_point *point = &site->point;
    int axis = args->axis;
    int64_t start = axis == 0 ? point->coord[0] : axis == 1 ? point->coord[1] : point->coord[2];
    int64_t length = site->grid->box.shape[axis], stride = gk_box_stride(&site->grid->box, axis);
    bool wraps = site->grid->sides[axis][GK_LOW].condition == GK_POISSON_PERIODIC;
    gk_poisson_rises rises = {0, {0, 0}, false};
    gk_poisson_sample last = own;
    double medium = own.resistivity;
    GK_UNROLL_FULLY
    for (int i = 0; i < faces; i++) {
        int64_t coord = start + (int64_t)direction * (i + 1);
        bool is_outside = coord < 0 || coord >= length;
        if (is_outside && !wraps)
            break;
        gk_poisson_sample next = gk_poisson_sample_at(
            &args->solution, point->system,
            point->index + (coord - (is_outside ? direction * length : 0) - start) * stride);
        bool both_fixed = next.resistivity == 0 && own.resistivity == 0;
        if (next.resistivity == INFINITY || (rises.nearest_is_fixed && !both_fixed))
            break;
        medium = medium == 0 ? next.resistivity : medium;
        double contrast =
            last.resistivity == medium && next.resistivity == medium
                ? 1
                : medium * gk_poisson_coefficient_between(last.resistivity, next.resistivity);
        if (i > 0 && contrast > GK_POISSON_MAX_FACE_CONTRAST)
            break;
        rises.rise[i] = contrast * gk_poisson_fall(next, last);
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
    gk_poisson_sample own = gk_poisson_sample_at(&args->solution, point->system, point->index);
    gk_poisson_rises low = gk_poisson_read_rises(args, site, own, -1, 1);
    gk_poisson_rises high = gk_poisson_read_rises(args, site, own, 1, 1);
    bool is_surface = own.resistivity == 0 && low.nearest_is_fixed != high.nearest_is_fixed;
    double difference = 0.5 * (high.rise[0] - low.rise[0]);
    if (low.count == 0 || high.count == 0 || is_surface) {
        int direction = low.count == 0 || (high.count > 0 && low.nearest_is_fixed) ? 1 : -1;
        gk_poisson_rises rises = gk_poisson_read_rises(args, site, own, direction, 2);
        difference = direction *
                     (rises.count > 1 ? 1.5 * rises.rise[0] - 0.5 * rises.rise[1] : rises.rise[0]);
    }
    gk_poisson_output_store(
        args->derivative, point->batch_index,
        own.resistivity == INFINITY ? 0 : difference / site->grid->spacing[args->axis]);
}

#endif

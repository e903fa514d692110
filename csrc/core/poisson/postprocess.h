/* Kernels for what is derived from a solution: fluxes, and u in float32.
 *
 * The flux density through a face is its transmissibility times (u - u beyond it). So
 * fluxes balance the source as exactly as u solves its equations. The difference comes first, so
 * that an offset in u does not cancel.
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
    gk_poisson_field u;
    gk_poisson_field unrounded; /* The solve's float64 u. With no data, there is no remainder. */
    gk_poisson_field remainder; /* See remainder.h. It may be the constant 0. */
} gk_poisson_solution;

typedef struct gk_poisson_sample {
    double u, remainder, resistivity;
} gk_poisson_sample;

/* For a u that covers one plane, in which the point is at `index`. Where the user has changed u
 * since the solve, the new value alone counts. */
GK_INLINE gk_poisson_sample gk_poisson_sample_in_plane(const gk_poisson_grid *grid,
                                                       const gk_poisson_solution *solution,
                                                       int64_t system, int64_t index,
                                                       int64_t grid_index) {
    gk_poisson_sample sample = {gk_poisson_field_at(&solution->u, system, index), 0,
                                gk_poisson_resistivity_at(grid, grid_index)};
    if (!solution->unrounded.data)
        return sample;
    double solved = gk_poisson_field_at(&solution->unrounded, system, index);
    if (sample.u == solved || sample.u == (float)solved) {
        sample.u = solved;
        sample.remainder = gk_poisson_field_at(&solution->remainder, system, index);
    }
    return sample;
}

GK_INLINE gk_poisson_sample gk_poisson_sample_at(const gk_poisson_grid *grid,
                                                 const gk_poisson_solution *solution,
                                                 int64_t system, int64_t index) {
    return gk_poisson_sample_in_plane(grid, solution, system, index, index);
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
GK_INLINE double gk_poisson_outflow(const gk_poisson_site *site,
                                    const gk_poisson_boundary *boundary, const gk_point *point,
                                    int axis, int end, gk_poisson_sample own,
                                    gk_poisson_sample beyond) {
    const gk_poisson_grid *grid = site->grid;
    if (gk_poisson_meets_side(grid, point, axis, end)) {
        double value = gk_poisson_boundary_at(boundary, &grid->box, point, axis, end);
        bool gives_slope = grid->sides[axis][end].condition == GK_POISSON_NEUMANN;
        double fall = gives_slope ? -value : (own.u - value) + own.remainder;
        return gk_poisson_is_free(own.resistivity)
                   ? gk_poisson_side_gain(grid, point, axis, end) * fall
                   : 0;
    }
    if (site->is_general)
        return gk_poisson_transmissibility_at(grid, point, axis, end) *
               gk_poisson_fall(own, beyond);
    return grid->coefficient[axis] * (gk_poisson_fall(own, beyond) / grid->spacing[axis]) *
           gk_poisson_coefficient_between(own.resistivity, beyond.resistivity);
}

/* That, for a solution over the whole grid. */
GK_INLINE double gk_poisson_outflow_at(const gk_poisson_solution *solution,
                                       const gk_poisson_boundary *boundary,
                                       const gk_poisson_site *site, int axis, int end) {
    const gk_point *point = &site->point;
    return gk_poisson_outflow(
        site, boundary, point, axis, end,
        gk_poisson_sample_at(site->grid, solution, point->system, point->index),
        gk_poisson_sample_at(site->grid, solution, point->system,
                             point->index + point->offset[axis][end]));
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
    gk_poisson_sample own =
        gk_poisson_sample_at(site->grid, &args->solution, point->system, point->index);
    double residual = GK_MULTIPLY_ADD(-gk_poisson_shift_at(site->grid, point->index), own.u,
                                      gk_poisson_field_at(&args->rhs, point->system, point->index));
    GK_EACH_AXIS (axis, site->first_axis) {
        double width = gk_poisson_cell_width(site->grid, point, axis);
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
    const gk_box *box = &site->grid->box;
    GK_EACH_AXIS (axis, 0) { /* A constant axis keeps the point in registers. */
        if (axis != args->axis)
            continue;
        double *fluxes =
            args->fluxes + point->system * (box->points + gk_side_box(box, axis).points);
        fluxes[gk_face_index(box, point, axis, GK_HIGH)] =
            gk_poisson_outflow_at(&args->solution, &args->boundary, site, axis, GK_HIGH);
        if (point->outermost[axis][GK_LOW])
            fluxes[gk_face_index(box, point, axis, GK_LOW)] =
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
    gk_point point = gk_point_at_side(&grid->box, &site->point, axis, end);
    int64_t system = site->point.system, index = site->point.index;
    gk_poisson_sample own =
        gk_poisson_sample_in_plane(grid, &args->own, system, index, point.index);
    gk_poisson_sample beyond = gk_poisson_sample_in_plane(grid, &args->beyond, system, index,
                                                          point.index + point.offset[axis][end]);
    return gk_poisson_face_area(grid, &point, axis) *
           gk_poisson_outflow(site, &args->boundary, &point, axis, end, own, beyond);
}

GK_INLINE void gk_poisson_sum_side_flux_finish(const gk_poisson_sum_side_flux_args *args,
                                               double sum, gk_poisson_state *state,
                                               int64_t system) {
    (void)state;
    args->fluxes[system] = sum;
}

#endif

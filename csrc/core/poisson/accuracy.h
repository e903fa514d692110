/* What multigrid measures, so as to stop when u is right: convergence.h has the rule.
 *
 * Errors are set against the range of u, which an offset does not change. Summing all equations
 * leaves sum(row_sum u) = sum(b), by volume. So the centre, sum(b) / sum(row_sum), is a weighted
 * mean of the true u that is known in advance. The spread, the largest |u - centre|, is then from
 * half the range to all of it. The centre is also the constant that is nearest to u in energy, so a
 * solve with no guess starts there, and an offset costs it no iterations.
 */
#ifndef GK_CORE_POISSON_ACCURACY_H
#define GK_CORE_POISSON_ACCURACY_H

#include "core/poisson/components.h"
#include "core/poisson/matrix.h"

/* Points that are not free are 0, and floating ones lie around 0. So that an offset of the others
 * does not count as spread, 0 is a centre too. */
GK_INLINE double gk_poisson_deviation(const gk_poisson_state *state, double u) {
    double from_centre = fabs(u - state->accuracy.centre);
    return from_centre < fabs(u) ? from_centre : fabs(u);
}

GK_INLINE void gk_poisson_note_error(gk_poisson_state *state, double error) {
    if (state->accuracy.error == INFINITY)
        state->accuracy.first_error = error;
    state->accuracy.last_error = state->accuracy.error;
    state->accuracy.error = error;
}

GK_INLINE bool gk_poisson_floats(const gk_poisson_components *components, int64_t index) {
    return components->count > 0 &&
           (!components->labels || components->labels[index] != GK_ANCHORED);
}

/* ---- Kernel: the centre ---- */

typedef struct gk_poisson_centre_sums {
    double b, row_sum;
} gk_poisson_centre_sums;

typedef struct gk_poisson_find_centre_args {
    const double *b;
    gk_poisson_components components;
} gk_poisson_find_centre_args;

GK_INLINE gk_poisson_centre_sums gk_poisson_find_centre(const gk_poisson_find_centre_args *args,
                                                        const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    double volume =
        gk_poisson_floats(&args->components, point->index) ? 0 : gk_poisson_site_volume(site);
    gk_poisson_centre_sums terms = {.b = volume * args->b[point->batch_index],
                                    .row_sum = gk_poisson_row_sum(site)};
    return terms;
}

GK_INLINE void gk_poisson_find_centre_finish(const gk_poisson_find_centre_args *args,
                                             gk_poisson_centre_sums sums, gk_poisson_state *state,
                                             int64_t system) {
    (void)args, (void)system;
    state->accuracy.centre = sums.row_sum > 0 ? sums.b / sums.row_sum : 0;
}

/* ---- Kernel: u = the centre, in the systems that start cold ---- */

typedef struct gk_poisson_start_at_centre_args {
    gk_poisson_components components;
    double *u;
} gk_poisson_start_at_centre_args;

GK_INLINE void gk_poisson_start_at_centre(const gk_poisson_start_at_centre_args *args,
                                          const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    bool moves = !site->state->finished &&
                 gk_poisson_is_free(site->grid->resistivity[point->index]) &&
                 !gk_poisson_floats(&args->components, point->index);
    if (site->state->starts_cold)
        args->u[point->batch_index] = moves ? site->state->accuracy.centre : 0;
}

/* ---- Kernel: the spread of u, and the norm of its fluxes between free points ---- */

typedef struct gk_poisson_u_sums {
    double flux_square, spread;
} gk_poisson_u_sums;

typedef struct gk_poisson_measure_u_args {
    const double *u;
} gk_poisson_measure_u_args;

GK_INLINE gk_poisson_u_sums gk_poisson_measure_u(const gk_poisson_measure_u_args *args,
                                                 const gk_poisson_site *site) {
    const double *u = args->u + site->point.batch_index;
    gk_poisson_u_sums terms = {.flux_square = 0, .spread = gk_poisson_deviation(site->state, *u)};
    GK_EACH_AXIS (axis, site->first_axis) {
        double flux = gk_poisson_edge_conductance(site, axis, GK_HIGH) *
                      (*u - u[site->point.offset[axis][GK_HIGH]]);
        if (site->is_general) /* In the residual's units, though cells differ in size. */
            flux *= site->stencil.volume / gk_poisson_site_volume(site);
        terms.flux_square += gk_poisson_scaled_square(site, flux);
    }
    return terms;
}

GK_INLINE void gk_poisson_measure_u_finish(const gk_poisson_measure_u_args *args,
                                           gk_poisson_u_sums sums, gk_poisson_state *state,
                                           int64_t system) {
    (void)args, (void)system;
    state->accuracy.flux_norm = sqrt(sums.flux_square) / state->norm_scale;
    state->accuracy.spread = sums.spread;
}

#endif

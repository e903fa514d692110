/* The Poisson job. Arrays have a real dtype of up to 8 bytes, with the axes of any batch first. */
#ifndef GK_CORE_POISSON_POISSON_H
#define GK_CORE_POISSON_POISSON_H

#include "core/poisson/grid.h"

typedef enum gk_poisson_method {
    GK_DIRECT,
    GK_MULTIGRID,
    GK_JACOBI,
    GK_GAUSS_SEIDEL,
    GK_RED_BLACK, /* With any omega. */
    GK_BLOCK_JACOBI,
} gk_poisson_method;

/* A constant, or an array for each member of the batch, or one for them all. */
typedef struct gk_given {
    bool is_array;
    double constant;
    gk_array array;
} gk_given;

typedef struct gk_medium_census {
    double mean; /* Of the coefficient, over free points. */
    int64_t insulators, fixed;
} gk_medium_census;

/* `medium` is as grid.h describes it, or no array for a plain box. */
typedef struct gk_poisson_arrays {
    gk_given medium, values, fixed, sides[GK_AXES][2];
} gk_poisson_arrays;

typedef struct gk_poisson_limits {
    double rtol, atol;
    int64_t maxiter;
} gk_poisson_limits;

/* The worst of the batch, in each respect. The caller zeroes it first, and frees `history`. */
typedef struct gk_poisson_report {
    bool converged;
    int64_t iterations;
    double *history;
    double imbalance; /* The largest constant beyond rounding that was taken from a source. */
} gk_poisson_report;

/* A solver keeps its set-up and its workspace on one back end. One call at a time may use it. */
typedef struct gk_poisson gk_poisson;

/* Fills in the rest from `first`, the shape, the sides' conditions and the numbers. */
void gk_complete_grid(gk_grid *grid, bool cell_centred);

gk_status gk_poisson_read_medium(gk_context *context, const gk_grid *grid,
                                 const gk_given *coefficient, const gk_given *fixed,
                                 const gk_array *medium, gk_medium_census *census);

/* Multigrid needs a medium, and the direct method takes none. Destroy it even if this fails. */
gk_status gk_poisson_create(gk_context *context, const gk_grid *grid, gk_poisson_method method,
                            double omega, const gk_given *medium, gk_medium_census census,
                            gk_poisson **created);
void gk_poisson_destroy(gk_poisson *solver);

/* `values` is the right-hand side, and `fixed` holds the fixed points' values. A guess of the
 * constant 0 is none. */
gk_status gk_poisson_solve(gk_context *context, gk_poisson *solver, const gk_poisson_arrays *arrays,
                           const gk_given *guess, const gk_poisson_limits *limits,
                           const gk_array *result, gk_poisson_report *report);

/* For these two, `values` is a solution. `fixed` is the flux's mask, and `fluxes` is on the host.
 */
gk_status gk_poisson_gradient(gk_context *context, const gk_grid *grid,
                              const gk_poisson_arrays *arrays, int axis, const gk_array *result);
gk_status gk_poisson_flux(gk_context *context, const gk_grid *grid, const gk_poisson_arrays *arrays,
                          int64_t members, double *fluxes);

#endif

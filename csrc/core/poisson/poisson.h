/* The Poisson job. Arrays have a real dtype of up to 8 bytes, with the axes of any batch first. */
#ifndef GK_CORE_POISSON_POISSON_H
#define GK_CORE_POISSON_POISSON_H

#include "backend.h"
#include "core/poisson/adjoint/parameter.h"
#include "core/poisson/medium.h"

typedef enum gk_poisson_method {
    GK_POISSON_DIRECT,
    GK_POISSON_MULTIGRID, /* As the preconditioner of conjugate gradients. */
    GK_POISSON_JACOBI,
    GK_POISSON_GAUSS_SEIDEL,
    GK_POISSON_RED_BLACK, /* With any omega, so also SOR. */
    GK_POISSON_BLOCK_JACOBI,
} gk_poisson_method;

/* A constant, or an array for each system of the batch, or one array for them all. */
typedef struct gk_poisson_input {
    bool is_array;
    double constant;
    gk_array array;
} gk_poisson_input;

typedef struct gk_poisson_boundary_input {
    gk_poisson_input sides[GK_AXES][2];
} gk_poisson_boundary_input;

/* Completes a grid from the axes from its `first_axis` on. The rest of it starts as zeros. */
void gk_poisson_complete_grid(gk_poisson_grid *grid, bool cell_centred);

/* ---- The medium ---- */

/* The float64 arrays of a grid. A constant stands for none. */
typedef struct gk_poisson_properties {
    gk_poisson_input resistivity;
    /* The rest are read only for a general grid. */
    gk_poisson_input widths[GK_AXES], coefficients[GK_AXES], shifts;
    gk_poisson_boundary_input transfers;
} gk_poisson_properties;

/* `largest` is infinite if any value is negative, too large or NaN. */
gk_status gk_poisson_copy_property(gk_context *context, const gk_poisson_input *given,
                                   const gk_array *copy, double *least, double *largest);

typedef struct gk_poisson_statistics {
    double mean_coefficient; /* Over free points. */
    int64_t insulators, fixed_points;
    bool has_closed_faces; /* A grid's `coefficients` have a 0. */
} gk_poisson_statistics;

/* Leaves `has_closed_faces` false. */
gk_status gk_poisson_make_resistivity(gk_context *context, const gk_poisson_grid *grid,
                                      const gk_poisson_properties *properties,
                                      const gk_poisson_input *coefficient,
                                      const gk_poisson_input *fixed, const gk_array *resistivity,
                                      gk_poisson_statistics *statistics);

/* ---- Solving ---- */

/* A solver keeps its set-up and its workspace on one back end. One call at a time may use it. */
typedef struct gk_poisson_solver gk_poisson_solver;

typedef struct gk_poisson_problem {
    gk_poisson_grid grid;
    gk_poisson_statistics statistics;
    gk_poisson_medium medium; /* Multigrid's set-up finds it. */
    gk_poisson_method method;
    double omega;
} gk_poisson_problem;

/* Up to about 100, an error that the geometric cycle cannot see is within the promise. */
static inline bool gk_poisson_has_high_contrast(const gk_poisson_problem *problem) {
    return gk_poisson_effective_contrast(&problem->grid, &problem->medium) > 101;
}

/* Conjugate gradients need a resistivity, and the direct method takes none. Destroy the solver even
 * if this fails. */
gk_status gk_poisson_create(gk_context *context, const gk_poisson_problem *problem,
                            const gk_poisson_properties *properties, gk_poisson_solver **created);
void gk_poisson_destroy(gk_poisson_solver *solver);

typedef struct gk_poisson_solve_inputs {
    gk_poisson_properties properties;
    gk_poisson_input rhs, fixed_values;
    gk_poisson_input guess; /* The constant 0 for none. */
    /* Float64, and as good as what the direct method would first find. A constant stands for none.
     */
    gk_poisson_input estimate;
    gk_poisson_boundary_input boundary;
    bool is_adjoint; /* Then `rhs` is g, and u is z: see adjoint/kernels.h. */
} gk_poisson_solve_inputs;

typedef struct gk_poisson_limits {
    double rtol, atol;
    int64_t maxiter;
} gk_poisson_limits;

/* A report that a GPU is yet to write. */
typedef struct gk_poisson_late_report gk_poisson_late_report;

/* The worst of the batch, in each respect. The caller zeroes it first, and even after a failure
 * frees `history` and releases `late`. */
typedef struct gk_poisson_report {
    gk_poisson_late_report *late; /* If this is set, it gives all the rest. */
    bool converged;
    int64_t iterations;
    double *history;    /* The residual's norm after 0 to `iterations` iterations. */
    double imbalance;   /* The largest mean beyond rounding that was subtracted from b. */
    bool has_remainder; /* The solve wrote one. */
    bool may_change;    /* The solve is in a graph, and this is its latest replay. */

    /* For warnings, which are due only if it is new. */
    bool is_new;
    bool has_bad_input;
    bool weights_by_volume; /* The imbalance does, and volumes differ. */
    int64_t maxiter;
} gk_poisson_report;

bool gk_poisson_never_waits(const gk_context *context, const gk_poisson_solver *solver);
bool gk_poisson_may_have_remainder(const gk_poisson_solver *solver);

typedef struct gk_poisson_outputs {
    const gk_array *u;         /* Float64. */
    const gk_array *narrowed;  /* The same in float32. May be null. */
    const gk_array *remainder; /* Float64: see remainder.h. Null unless the solver may have one. */
} gk_poisson_outputs;

gk_status gk_poisson_solve(gk_context *context, gk_poisson_solver *solver,
                           const gk_poisson_solve_inputs *inputs, const gk_poisson_limits *limits,
                           const gk_poisson_outputs *outputs, gk_poisson_report *report);

/* ---- Late reports, after their call has closed ---- */

/* GK_NO_GPU if the call completed. Otherwise select that GPU and await the report first. */
int gk_poisson_gpu_to_await(const gk_poisson_late_report *late);
gk_status gk_poisson_await_report(gk_context *context, const gk_poisson_late_report *late);
gk_status gk_poisson_read_report(gk_context *context, gk_poisson_late_report *late,
                                 gk_poisson_report *report);
void gk_poisson_release_report(gk_poisson_late_report *late); /* It may be null. */

/* Hands over a report that calls for a warning, and that nobody had read when this thread's
 * asynchronous block checked it, or null. Only the first with each kind of warning is kept. */
gk_poisson_late_report *gk_poisson_take_unread_report(void);

/* ---- What is derived from a solution ---- */

/* `u` is on the back end. An overflow is bad data, for gk_check_later. */
gk_status gk_poisson_round_to_float32(gk_context *context, const gk_poisson_grid *grid,
                                      const double *u, const gk_array *result);

typedef struct gk_poisson_solution_input {
    gk_poisson_properties properties;
    gk_poisson_input u;
    gk_poisson_input unrounded; /* The solve's float64 u. A constant stands for none. */
    gk_poisson_input remainder;
    int64_t systems;
} gk_poisson_solution_input;

gk_status gk_poisson_gradient(gk_context *context, const gk_poisson_grid *grid,
                              const gk_poisson_solution_input *input, int axis,
                              const gk_array *result);
/* `result` is float64, and one longer than u on that axis. */
gk_status gk_poisson_face_fluxes(gk_context *context, const gk_poisson_grid *grid,
                                 const gk_poisson_solution_input *input,
                                 const gk_poisson_boundary_input *sides, int axis,
                                 const gk_array *result);

/* Out of a region, and out through a side. `fluxes` is on the host, with one for each system. */
gk_status gk_poisson_flux(gk_context *context, const gk_poisson_grid *grid,
                          const gk_poisson_solution_input *input,
                          const gk_poisson_boundary_input *sides, const gk_poisson_input *region,
                          double *fluxes);
gk_status gk_poisson_side_flux(gk_context *context, const gk_poisson_grid *grid,
                               const gk_poisson_solution_input *input,
                               const gk_poisson_boundary_input *sides, int axis, int end,
                               double *fluxes);

/* ---- Derivatives of a loss, after an adjoint solve: see adjoint/kernels.h ---- */

typedef struct gk_poisson_adjoint_input {
    gk_poisson_properties properties;
    gk_poisson_input u, g, z;
    gk_poisson_boundary_input boundary;
    int64_t systems;
} gk_poisson_adjoint_input;

/* Of an array of that parameter, for one system. */
int64_t gk_poisson_parameter_size(const gk_poisson_grid *grid, gk_poisson_parameter parameter);

/* `result` is as the parameter was: a number, one such array, or one for each system. Faces take
 * only the second. */
gk_status gk_poisson_derivative(gk_context *context, const gk_poisson_grid *grid,
                                const gk_poisson_adjoint_input *input,
                                gk_poisson_parameter parameter, const gk_array *result);

#endif

/* The inside of the direct method, which direct.c sets up and queued.c uses too. */
#ifndef GK_CORE_POISSON_DIRECT_DIRECT_H
#define GK_CORE_POISSON_DIRECT_DIRECT_H

#include "core/poisson/direct/general_axis.h"
#include "core/poisson/direct/transform.h"
#include "core/poisson/direct/tridiagonal.h"
#include "core/poisson/staging.h"

enum { GK_DIRECT_MAX_REDUCTION_LEVELS = 17 }; /* Enough for 2**64 points in a line. */

typedef struct gk_direct_solver {
    const gk_poisson_grid *grid;
    int solved_axis;  /* The others are transformed before it is solved along, and back after. */
    bool is_spectral; /* It is solved by a transform too, and not as tridiagonal systems. */
    gk_fft_transform transforms[GK_AXES];
    double *eigenvalues[GK_AXES];
    gk_direct_cell *cells;   /* Of the solved axis, if the grid is general. */
    double volume;           /* Of the grid, in cells. */
    double rhs_scale;        /* Normalises the transforms and the solved axis at once. */
    double condition_number; /* An upper bound, leaving out a null space. */
    double side_error;       /* The `error` of accuracy.h, or 0 if no side anchors u. */
    int level_count;
    gk_tridiag_level levels[GK_DIRECT_MAX_REDUCTION_LEVELS];
    int64_t padded_lines;
    gk_poisson_buffer tables;                    /* Only read, after set-up. */
    gk_poisson_buffer fft_workspace, correction; /* Only on the CPU. */
} gk_direct_solver;

/* x = the inverse of A, times rhs. They may be one vector. */
typedef struct gk_direct_inversion {
    int64_t systems;
    const double *rhs;
    double *x;
    const int *is_needed; /* If this is set, a GPU skips the work when it points to 0. */
    double *rhs_sums;     /* If this is set, a spectral solver puts each system's there. */
} gk_direct_inversion;

/* The method's `lay_out` must have run, for at least as many systems. */
gk_status gk_direct_invert(gk_context *context, gk_direct_solver *solver, gk_direct_inversion job);

/* Whether a solve must set the mean of u, as mean.h explains. */
bool gk_direct_sets_mean(const gk_direct_solver *solver, double rtol);

/* A whole solve with no wait, on a back end that has gk_direct_ops. It sets `report->late`. */
gk_status gk_direct_queue_solve(gk_context *context, gk_direct_solver *solver, bool is_singular,
                                const gk_poisson_arrays *arrays, int64_t systems,
                                const gk_poisson_limits *limits, gk_poisson_report *report);

#endif

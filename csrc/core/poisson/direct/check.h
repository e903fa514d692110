/* What a GPU does around the transforms of a direct solve, so that the host need not wait: it
 * assembles b, measures the residual, gives the verdict and prepares a step of refinement.
 */
#ifndef GK_CORE_POISSON_DIRECT_CHECK_H
#define GK_CORE_POISSON_DIRECT_CHECK_H

#include "core/poisson/direct/cell.h"
#include "core/poisson/direct/outcome.h"
#include "core/poisson/field.h"
#include "core/poisson/grid.h"
#include "core/poisson/imbalance.h"

/* vector = the field, plus what flows in through the sides. */
typedef struct gk_direct_assemble_args {
    gk_poisson_grid grid;
    int64_t systems;
    gk_poisson_field field;
    gk_poisson_boundary boundary;
    bool has_inflow;
    double *vector;
} gk_direct_assemble_args;

/* The scalars of one system. The first check of a solve initialises them. */
typedef struct gk_direct_state {
    gk_direct_outcome outcome;
    double mean;       /* Of b, by volume, if A is singular. The residual is b - mean - A u. */
    double excess;     /* The mean of b - mean, which is a rounding error. */
    double norm_scale; /* A power of two that keeps the squares in a norm in range. */
    int finished_at;   /* The step whose check finished it, or GK_DIRECT_UNFINISHED. */
    int checked_at;    /* The latest step whose measurement was accepted. */
    bool u_is_zero;    /* It finished with u = 0, which has yet to be stored. */
} gk_direct_state;

enum {
    GK_DIRECT_UNFINISHED = GK_DIRECT_MAX_STEPS + 1,
    GK_DIRECT_MAX_MEASUREMENTS = 3,
    GK_DIRECT_SUMS = 7,
    GK_DIRECT_MAX_PARTS = 1024,
    GK_DIRECT_MIN_PART_POINTS = 256,
};

/* What one step's check found, in any system. */
typedef struct gk_direct_flags {
    int any_unfinished, any_u_is_zero;
    int any_to_measure_again[GK_DIRECT_MAX_MEASUREMENTS];
} gk_direct_flags;

/* A system is summed in parts, and then the parts. */
GK_INLINE int64_t gk_direct_max_parts(const gk_box *box) {
    return gk_min(gk_ceil_div(box->points, GK_DIRECT_MIN_PART_POINTS), GK_DIRECT_MAX_PARTS);
}

typedef enum gk_direct_update {
    GK_DIRECT_NO_U, /* Only b is measured, and u stands for 0. */
    GK_DIRECT_KEEP_U,
    GK_DIRECT_REPLACE_U, /* By the correction. */
    GK_DIRECT_CORRECT_U,
} gk_direct_update;

/* The check after `step` solves. If none comes at step 0, that of step 1 gives its verdict too. */
typedef struct gk_direct_check_args {
    gk_poisson_grid grid;
    const gk_direct_cell *cells; /* Only for a general grid, along this axis: */
    int general_axis;
    double volume; /* Of the grid, in cells. */
    int64_t systems;
    int step, first_step, last_step;
    gk_direct_update update;
    bool is_singular, centres_u;
    bool sets_mean; /* Of u, after an inversion: see mean.h. */
    double rtol, atol;
    double side_error; /* The `error` of accuracy.h, or 0 to skip its tests. */
    gk_poisson_rounding rounding;

    const double *b;
    double *b_sums; /* If set, a close estimate of each system's sum of b. */
    double *u;
    double *correction;
    double *next_rhs; /* For the next step: b - mean after step 0, and otherwise the residual. */

    gk_direct_state *states;
    double *partial_sums;   /* [system][GK_DIRECT_SUMS][parts] */
    gk_direct_flags *flags; /* For each step. */
    /* Mapped memory, which is written when all systems have finished. */
    gk_direct_outcome *outcome;
    bool merges_outcome; /* With an earlier chunk's, which is there. */
} gk_direct_check_args;

#endif

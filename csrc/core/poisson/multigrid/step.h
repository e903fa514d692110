/* The V-cycle as data: a list of steps, each one kernel on one level. On most levels a launch costs
 * more than the work, so a GPU runs them all inside one kernel, from this list.
 */
#ifndef GK_CORE_POISSON_MULTIGRID_STEP_H
#define GK_CORE_POISSON_MULTIGRID_STEP_H

#include "core/poisson/multigrid/interpolation.h"
#include "core/poisson/multigrid/smoother.h"

typedef enum gk_mg_step_kind {
    GK_MG_PRESMOOTH,
    GK_MG_RESIDUAL,
    GK_MG_RESTRICT,
    GK_MG_PROLONG,
    GK_MG_POSTSMOOTH,
} gk_mg_step_kind;

typedef struct gk_mg_step {
    gk_mg_step_kind kind;
    int first_axis, coarsened_axis;
    gk_box box;
    union {
        gk_mg_presmooth_args presmooth;
        gk_mg_residual_args residual;
        gk_mg_restrict_args restriction;
        gk_mg_prolong_args prolongation;
        gk_mg_postsmooth_args postsmooth;
    };
} gk_mg_step;

#endif

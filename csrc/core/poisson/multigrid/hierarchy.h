/* The levels of multigrid, by semicoarsening: each level halves one axis of the one before.
 *
 * From a level that is smoothed, all the strongly connected axes are halved in turn. The levels on
 * the way are only interpolated through, and the last is smoothed again. So a weakly connected
 * axis, as from a wide spacing or insulating layers, is not coarsened until the others have
 * weakened to match it. Uneven cells are first evened out, as stretching.h explains.
 */
#ifndef GK_CORE_POISSON_MULTIGRID_HIERARCHY_H
#define GK_CORE_POISSON_MULTIGRID_HIERARCHY_H

#include "core/poisson/matrix.h"
#include "core/poisson/memory.h"
#include "core/poisson/multigrid/interpolation.h"

enum { GK_MG_MAX_LEVELS = 64 + GK_AXES };

typedef struct gk_mg_level {
    bool is_smoothed;
    gk_poisson_matrix A;     /* If it is not smoothed, only the box outlives set-up. */
    float *inverse_diagonal; /* Only if it is smoothed. */
    int coarsened_axis;      /* These two relate it to the level before. */
    gk_mg_interpolation P;
    gk_poisson_buffer memory;
} gk_mg_level;

/* Level 0 is the finest, and the last has one point. */
typedef struct gk_mg_hierarchy {
    const gk_poisson_grid *grid;
    int count;
    gk_mg_level levels[GK_MG_MAX_LEVELS];
} gk_mg_hierarchy;

/* `hierarchy` starts as zeros. Free it even if this fails. */
gk_status gk_mg_hierarchy_build(gk_context *context, gk_mg_hierarchy *hierarchy,
                                const gk_poisson_grid *grid, const gk_poisson_matrix *A);
void gk_mg_hierarchy_free(gk_mg_hierarchy *hierarchy);

#endif

/* Conditional coarsening, for a grid of uneven cells.
 *
 * A point smoother damps an error along an axis only where that axis is about the most finely
 * spaced. With uneven cells, which axis that is changes from place to place. So a level drops only
 * the points whose spacing is near the finest on any axis, until every axis is about even. That
 * depends on the widths alone, and is worked out on the host.
 */
#ifndef GK_CORE_POISSON_MULTIGRID_STRETCHING_H
#define GK_CORE_POISSON_MULTIGRID_STRETCHING_H

#include "backend.h"
#include "core/poisson/grid.h"

/* The points of one level. All zeros stands for even ones. */
typedef struct gk_mg_stretching {
    int64_t lengths[GK_AXES];
    /* From each point to the next, over the root of the axis's coefficient. They are scratch. */
    double *gaps[GK_AXES];
} gk_mg_stretching;

gk_status gk_mg_read_stretching(gk_context *context, const gk_poisson_grid *grid,
                                gk_mg_stretching *stretching);

/* The spacing up to which the next level drops points, or 0 if all axes are even enough. */
double gk_mg_spacing_to_drop(const gk_mg_stretching *stretching);

/* Coarsens an axis, if any of its points are that close, and fills the map of interpolation.h,
 * which has room for twice the axis's length. `map` may be null. */
void gk_mg_drop_points(gk_mg_stretching *stretching, int axis, double spacing, int32_t *map);

/* The points of all those levels, over the grid's, or infinity if they are too many to hold. */
gk_status gk_mg_stretching_cost(gk_context *context, const gk_poisson_grid *grid, double *cost);

#endif

/* The one axis of a direct solve that may have stretched cells or Robin sides.
 *
 * No transform diagonalises A along it, so it is the axis of the tridiagonal solves. With a
 * constant coefficient its terms are the same on every line, and one table holds them.
 */
#ifndef GK_CORE_POISSON_DIRECT_GENERAL_AXIS_H
#define GK_CORE_POISSON_DIRECT_GENERAL_AXIS_H

#include "backend.h"
#include "core/poisson/direct/cell.h"

/* GK_DIRECT_NO_AXIS for a plain grid. */
int gk_direct_general_axis(const gk_poisson_grid *grid);

/* `cells` is on the host. */
gk_status gk_direct_tabulate_axis(gk_context *context, const gk_poisson_grid *grid, int axis,
                                  gk_direct_cell *cells);

/* Of A along one axis. */
typedef struct gk_direct_spectrum {
    double least, next; /* Lower bounds on two eigenvalues. The second matters if the first is 0. */
    double largest;     /* An upper bound. */
    double volume;      /* Of the axis, in spacings. */
} gk_direct_spectrum;

gk_direct_spectrum gk_direct_bound_spectrum(const gk_poisson_grid *grid, int axis,
                                            const gk_direct_cell *cells);

#endif

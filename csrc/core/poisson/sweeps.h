/* Classic iterations that a back end runs in a way of its own. The coefficient is 1, the sides are
 * Dirichlet, and there is one member.
 *
 * A stage is a Jacobi sweep, half a red-black one, or a whole iteration of another kind. The
 * squared residual before each iteration is a by-product, and is recorded.
 */
#ifndef GK_CORE_POISSON_SWEEPS_H
#define GK_CORE_POISSON_SWEEPS_H

#include "core/poisson/grid.h"

enum { GK_JACOBI_TILE = 16, GK_TILE_SWEEPS = 16 };

typedef struct gk_sweeps {
    gk_grid grid;
    const double *medium, *source, *from;
    double *to;
    double diagonal, rate; /* `rate` is omega over the diagonal. */
    double scale;          /* For residuals, before they are squared. */
    bool red_black;
    int stages;
    double *records, *partial_sums;
} gk_sweeps;

/* In 2D, given the sums of the two neighbours along each axis. */
GK_INLINE double gk_flat_residual(const gk_sweeps *sweeps, double source, double value,
                                  double above_and_below, double left_and_right) {
    double residual = GK_MULTIPLY_ADD(-sweeps->diagonal, value, source);
    residual = GK_MULTIPLY_ADD(sweeps->grid.link[1], above_and_below, residual);
    return GK_MULTIPLY_ADD(sweeps->grid.link[2], left_and_right, residual);
}

GK_INLINE bool gk_is_inside(const gk_sweeps *sweeps, int64_t row, int64_t column) {
    const int64_t *shape = sweeps->grid.box.shape;
    return row >= 0 && row < shape[1] && column >= 0 && column < shape[2];
}

#endif

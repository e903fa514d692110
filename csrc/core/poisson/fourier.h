/* The transforms that diagonalise one axis of a box. */
#ifndef GK_CORE_POISSON_FOURIER_H
#define GK_CORE_POISSON_FOURIER_H

#include "core/poisson/lines.h"
#include "core/poisson/solver.h"

/* Cells must be counted in an int. */
enum { GK_LONGEST_TRANSFORM = 1 << 28 };

/* Mode k at point j is cos(2 pi (j + a) (k + b) / period - phase). */
typedef struct gk_modes {
    int64_t length, period;
    int twice_a, twice_b;
    int phase_eighths; /* Of a turn: 0 for cosines, 2 for sines, and 1 for Hartley's sum of both. */
} gk_modes;

/* These three are for an axis of two points or more. */
gk_modes gk_modes_of(const gk_grid *grid, int axis);
gk_modes gk_inverse_modes(gk_modes modes);
/* Of the second difference, with a spacing of 1. */
double gk_eigenvalue(gk_modes modes, int64_t k);

/* Chooses the size and stages, and returns the time for a pair of lines, in no particular unit. A
 * transform and then its inverse multiply by period / 4, or by period / 2 for Hartley's. */
double gk_plan_transform(gk_modes modes, gk_transform *transform);
void gk_carve_transform(gk_modes modes, gk_transform *transform, gk_carver *carver);
/* The tables are on the host. */
gk_status gk_fill_transform(gk_context *context, gk_modes modes, gk_transform *transform);

#endif

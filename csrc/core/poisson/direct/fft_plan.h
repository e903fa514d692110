/* Plans the transform that diagonalises the second difference along one axis of a grid. */
#ifndef GK_CORE_POISSON_DIRECT_FFT_PLAN_H
#define GK_CORE_POISSON_DIRECT_FFT_PLAN_H

#include "core/poisson/direct/fft.h"
#include "core/poisson/grid.h"
#include "core/poisson/memory.h"

/* Positions in an FFT's buffer must fit an int. */
enum { GK_FFT_MAX_LENGTH = 1 << 28 };

/* exp(2 pi i numerator / denominator) */
gk_fft_complex gk_fft_root_of_unity(int64_t numerator, int64_t denominator);

/* The eigenvectors: mode k at point j is cos(2 pi (j + a) (k + b) / period - phase). */
typedef struct gk_fft_basis {
    int64_t length, period;
    int twice_a, twice_b;
    int phase_eighths; /* Of 2 pi: 0 for cosines, 2 for sines, and 1 for Hartley's sum of both. */
} gk_fft_basis;

bool gk_fft_is_hartley(gk_fft_basis basis);
gk_fft_basis gk_fft_periodic_basis(int64_t length);

/* These three are for an even axis of two points or more, with no Robin side. The eigenvalue is for
 * a spacing of 1. */
gk_fft_basis gk_fft_basis_of(const gk_poisson_grid *grid, int axis);
gk_fft_basis gk_fft_inverse_basis(gk_fft_basis basis);
double gk_fft_eigenvalue(gk_fft_basis basis, int64_t k);

/* A plan is made by these three in turn. */

/* Returns the time for a pair of lines, in no particular unit. */
double gk_fft_choose_passes(gk_fft_basis basis, gk_fft_plan *plan);
void gk_fft_allocate_tables(gk_fft_basis basis, gk_fft_plan *plan, gk_poisson_bump *bump);
/* The tables must be on the host. */
gk_status gk_fft_fill_tables(gk_context *context, gk_fft_basis basis, gk_fft_plan *plan);

#endif

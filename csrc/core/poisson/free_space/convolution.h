/* The potential of a source in free space, on its grid and on the ring of points around that. */
#ifndef GK_CORE_POISSON_FREE_SPACE_CONVOLUTION_H
#define GK_CORE_POISSON_FREE_SPACE_CONVOLUTION_H

#include "core/poisson/poisson.h"

/* It keeps its tables on one back end. One call at a time may use it. */
typedef struct gk_poisson_convolution gk_poisson_convolution;

/* The DFT of the Green's function is a sum of products, with one factor for each axis. `factors`
 * has them as float64 [term][frequency], up to half of an even period that is at least twice the
 * axis's length and 4. The terms come in eights. Destroy the convolution even if this fails. */
gk_status gk_poisson_create_convolution(gk_context *context, const gk_poisson_grid *grid,
                                        const gk_array factors[GK_AXES],
                                        gk_poisson_convolution **created);
void gk_poisson_destroy_convolution(gk_poisson_convolution *convolution);

/* `potential` is float64, and two longer than `rhs` on each spatial axis. It never waits. */
gk_status gk_poisson_convolve(gk_context *context, gk_poisson_convolution *convolution,
                              const gk_poisson_input *rhs, const gk_array *potential);

#endif

/* What makes a solve the adjoint one of kernels.h. With equal volumes, neither does anything.
 *
 * On a floating component, a solve takes the mean by volume from b, and the plain mean from u. Its
 * transpose does those two the other way round.
 */
#ifndef GK_CORE_POISSON_ADJOINT_SOURCE_H
#define GK_CORE_POISSON_ADJOINT_SOURCE_H

#include "core/poisson/solver.h"

/* Turns g into the source, which is scratch. */
gk_status gk_poisson_make_adjoint_source(gk_context *context, const gk_poisson_solver *solver,
                                         int64_t systems, gk_poisson_field *g);
gk_status gk_poisson_centre_adjoint(gk_context *context, const gk_poisson_solver *solver,
                                    int64_t systems, double *z);

#endif

/* Whether one inversion of A has left u accurate enough, which its residual cannot show.
 *
 * A transform spreads the rounding of b evenly over the modes. That is harmless unless b is
 * concentrated, as it is beside Dirichlet sides with a large offset: then the lowest modes carry an
 * error in proportion to the offset. The residual is taken from differences, so one step of
 * refinement removes that error. These tests ask for the step unless lower bounds on the range of
 * u, and on its change from a guess, show it to be needless.
 */
#ifndef GK_CORE_POISSON_DIRECT_ACCURACY_H
#define GK_CORE_POISSON_DIRECT_ACCURACY_H

#include <math.h>

#include "core/inline.h"

/* The error that is allowed, in units of rtol times the range of u, or times its change. */
#define GK_DIRECT_RANGE_ALLOWANCE 1e2
#define GK_DIRECT_CHANGE_ALLOWANCE 1e5

enum { GK_DIRECT_RANGE_SAMPLES = 16 };

/* `error` bounds that of u, as a share of its largest value, which is at most |u[0]| plus the
 * range. Any sample bounds the range from below, and the golden ratio scatters this one. */
GK_INLINE bool gk_direct_resolves_range(double error, double rtol, const double *u,
                                        int64_t points) {
    double range = 0;
    for (int i = 1; i <= GK_DIRECT_RANGE_SAMPLES; i++) {
        double turns = i * 0.6180339887498949;
        range = fmax(range, fabs(u[(int64_t)((turns - floor(turns)) * (double)points)] - u[0]));
    }
    return error * (fabs(u[0]) + range) <= GK_DIRECT_RANGE_ALLOWANCE * rtol * range;
}

/* The guess's residual is A times the change, and `backward_scale` is the norm of |A| |u| + |b|. */
GK_INLINE bool gk_direct_resolves_change(double error, double rtol, double guess_residual,
                                         double backward_scale) {
    return error * backward_scale <= GK_DIRECT_CHANGE_ALLOWANCE * rtol * guess_residual;
}

#endif

/* The mean of u, where only a tiny shift anchors it.
 *
 * Summed by volume, the equations say that shift * mean(u) = mean(b). An inversion divides the
 * rounding error of that sum by the shift too, and no residual shows it. So b is summed again, in
 * twice the precision, and u is moved to the mean that follows.
 */
#ifndef GK_CORE_POISSON_DIRECT_MEAN_H
#define GK_CORE_POISSON_DIRECT_MEAN_H

#include <math.h>

#include "core/inline.h"

/* Adds a term's leading bits to sums[0], which stays exact in any order, and the rest to sums[1].
 * `norm` is the 1-norm of all the terms. */
GK_INLINE void gk_direct_add_split(double sums[2], double term, double norm) {
    double splitter = fmin(4 * norm, 0x1p1023), high = (splitter + term) - splitter;
    sums[0] += high;
    sums[1] += term - high;
}

#endif

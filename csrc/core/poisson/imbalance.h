/* Whether rounding explains the sum of b over a floating component, which should be 0.
 *
 * It does if the sum is tiny beside the values that it adds up. But b may be little else than
 * rounding, like the divergence of a field that was projected already, and the size of that field
 * is lost. Such errors show in two ways. They are as small as the rounding of a difference quotient
 * of values near 1. And their signs are random, so that n of them add up to only sqrt(n) times
 * their size. A charge or a constant fails the second test, in any units.
 */
#ifndef GK_CORE_POISSON_IMBALANCE_H
#define GK_CORE_POISSON_IMBALANCE_H

#include <math.h>

#include "core/inline.h"

/* Generous, since errors repeat in a symmetric field, and gather where a field is large. */
#define GK_POISSON_RANDOM_SUM_MARGIN 32

typedef struct gk_poisson_rounding {
    double relative; /* The share of a value that may be error, for the user's dtype. */
    double absolute; /* That over the least spacing. */
    double inverse_points;
} gk_poisson_rounding;

/* `sum`, `abs_sum` and `volume` are the component's, and `norm` is the 1-norm of all of b. */
GK_INLINE bool gk_poisson_is_imbalanced(gk_poisson_rounding rounding, double sum, double abs_sum,
                                        double volume, double norm) {
    if (fabs(sum) <= rounding.relative * abs_sum)
        return false;
    double error =
        fmin(rounding.absolute, GK_POISSON_RANDOM_SUM_MARGIN * rounding.inverse_points * norm);
    return fabs(sum) > fmin(sqrt(volume) * error, norm / 2);
}

#endif

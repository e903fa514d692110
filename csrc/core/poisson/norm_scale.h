#ifndef GK_CORE_POISSON_NORM_SCALE_H
#define GK_CORE_POISSON_NORM_SCALE_H

#include <float.h>
#include <math.h>

#include "core/inline.h"

/* A power of two that keeps the squares in a norm in range, from the 1-norm of b. */
GK_INLINE double gk_poisson_norm_scale(double size) {
    bool is_moderate = size == 0 || (size >= 0x1p-100 && size <= 0x1p100);
    return is_moderate ? 1 : ldexp(1.0, -ilogb(fmax(size, DBL_MIN)));
}

#endif

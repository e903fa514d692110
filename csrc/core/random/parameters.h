/* The parameters of a law: numbers, or arrays that broadcast to the result and are never expanded.
 * They have NumPy's constraints, which kernels check as they read them. */
#ifndef GK_CORE_RANDOM_PARAMETERS_H
#define GK_CORE_RANDOM_PARAMETERS_H

#include <math.h>

#include "core/element.h"

enum { GK_RANDOM_MAX_RUNS = 8 };

typedef struct gk_random_parameter {
    const void *data; /* Null for a number, which is then in `element`. */
    uint64_t element;
    gk_dtype dtype;
    bool is_dense; /* Whether it has the result's shape. */
    /* Each *run* is some neighbouring axes along which it varies. The result's flat index i is at
     * i / divisor % length in the run. */
    int runs;
    int64_t divisors[GK_RANDOM_MAX_RUNS], lengths[GK_RANDOM_MAX_RUNS];
} gk_random_parameter;

typedef enum gk_random_constraint {
    GK_ANY_REAL,
    GK_NON_NEGATIVE, /* As in NumPy, these two let a NaN through. */
    GK_POSITIVE,
    GK_PROBABILITY,
    GK_POISSON_MEAN,
    GK_REAL_HIGH, /* The end of a range that the first parameter starts. */
    /* The rest are for integers. */
    GK_COUNT,
    GK_INTEGER_LOW,
    GK_OPEN_HIGH,
    GK_CLOSED_HIGH,
} gk_random_constraint;

/* In the order in which NumPy looks for them. */
typedef enum gk_random_fault {
    GK_NO_FAULT,
    GK_TOO_LARGE,
    GK_NEGATIVE,
    GK_NEGATIVE_OR_NAN,
    GK_NOT_POSITIVE,
    GK_NO_PROBABILITY,
    GK_RANGE_NOT_FINITE,
    GK_RANGE_NEGATIVE,
    GK_OUT_OF_BOUNDS,
    GK_LOW_AT_HIGH,
    GK_LOW_ABOVE_HIGH,
    GK_RANDOM_FAULTS,
} gk_random_fault;

typedef struct gk_random_parameters {
    gk_random_parameter each[2];
    gk_dtype result;
    /* [parameter][fault]: set to 1 when one is found. Null if they have been checked. */
    uint8_t (*faults)[GK_RANDOM_FAULTS];
} gk_random_parameters;

/* ---- Reading ---- */

GK_OUTLINE int64_t gk_random_broadcast_index(const gk_random_parameter *parameter, int64_t index) {
    uint64_t own = 0;
    for (int run = 0; run < parameter->runs; run++) {
        uint64_t length = (uint64_t)parameter->lengths[run];
        own = own * length + (uint64_t)index / (uint64_t)parameter->divisors[run] % length;
    }
    return (int64_t)own;
}

GK_OUTLINE uint64_t gk_random_convert(gk_dtype dtype, bool is_integer, uint64_t element) {
    if (!is_integer)
        return gk_bits_of_double(gk_to_double(dtype, element));
    return dtype.kind == GK_INT    ? (uint64_t)gk_to_signed(dtype.size, element)
           : dtype.kind == GK_BOOL ? element != 0
                                   : element;
}

/* Element `own` of an array, as a trial takes it. */
GK_INLINE uint64_t gk_random_read_own(const gk_random_parameter *parameter,
                                      gk_random_constraint constraint, int64_t own) {
    gk_dtype dtype = parameter->dtype;
    bool is_integer = constraint >= GK_COUNT;
    if (dtype.size == 8 && (is_integer || dtype.kind == GK_FLOAT))
        return gk_load(parameter->data, 8, own);
    if (dtype.size == 4 && dtype.kind == GK_FLOAT)
        return gk_bits_of_double(((const float *)parameter->data)[own]);
    return gk_random_convert(dtype, is_integer, gk_load(parameter->data, dtype.size, own));
}

/* For the result's flat `index`. */
GK_INLINE uint64_t gk_random_read(const gk_random_parameter *parameter,
                                  gk_random_constraint constraint, int64_t index) {
    if (!parameter->data)
        return parameter->element;
    int64_t own = parameter->is_dense ? index : gk_random_broadcast_index(parameter, index);
    return gk_random_read_own(parameter, constraint, own);
}

/* ---- Checking ---- */

GK_INLINE __int128 gk_random_whole(gk_dtype dtype, uint64_t bits) {
    return dtype.kind == GK_INT ? (__int128)(int64_t)bits : (__int128)bits;
}

GK_INLINE gk_random_fault gk_random_check_bound(const gk_random_parameters *parameters,
                                                gk_random_constraint constraint,
                                                const uint64_t values[2]) {
    gk_dtype result = parameters->result;
    __int128 count = (__int128)1 << (result.kind == GK_BOOL ? 1 : 8 * result.size);
    __int128 least = result.kind == GK_INT ? -count / 2 : 0;
    __int128 low = gk_random_whole(parameters->each[0].dtype, values[0]);
    __int128 last =
        gk_random_whole(parameters->each[1].dtype, values[1]) - (constraint == GK_OPEN_HIGH);
    if (constraint == GK_INTEGER_LOW ? low < least : last >= least + count)
        return GK_OUT_OF_BOUNDS;
    if (constraint == GK_INTEGER_LOW || low <= last)
        return GK_NO_FAULT;
    return constraint == GK_OPEN_HIGH ? GK_LOW_AT_HIGH : GK_LOW_ABOVE_HIGH;
}

GK_INLINE gk_random_fault gk_random_check(const gk_random_parameters *parameters,
                                          gk_random_constraint constraint, const uint64_t values[2],
                                          int which) {
    const double max_mean = 9.223372006484771e18; /* Ten standard deviations below 2**63. */
    double x = gk_double_of_bits(values[which]), low = gk_double_of_bits(values[0]);
    double range = parameters->result.size == 8 ? x - low : (float)x - (float)low;
    switch (constraint) {
    case GK_ANY_REAL: return GK_NO_FAULT;
    case GK_NON_NEGATIVE:
        return ((values[which] >> 63 != 0) & (x == x)) ? GK_NEGATIVE : GK_NO_FAULT;
    case GK_POSITIVE: return x <= 0 ? GK_NOT_POSITIVE : GK_NO_FAULT;
    case GK_PROBABILITY: return ((x >= 0) & (x <= 1)) ? GK_NO_FAULT : GK_NO_PROBABILITY;
    case GK_POISSON_MEAN:
        return x > max_mean ? GK_TOO_LARGE : x >= 0 ? GK_NO_FAULT : GK_NEGATIVE_OR_NAN;
    case GK_REAL_HIGH:
        return !isfinite(range)                 ? GK_RANGE_NOT_FINITE
               : gk_bits_of_double(range) >> 63 ? GK_RANGE_NEGATIVE
                                                : GK_NO_FAULT;
    case GK_COUNT: return values[which] >> 63 ? GK_NEGATIVE : GK_NO_FAULT;
    default: return gk_random_check_bound(parameters, constraint, values);
    }
}

#endif

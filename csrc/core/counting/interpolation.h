/* Quantiles from order statistics, rounded after each operation as NumPy's are. The arithmetic is
 * in float64, whose result then rounds to the same narrower float as the exact one does. */
#ifndef GK_CORE_COUNTING_INTERPOLATION_H
#define GK_CORE_COUNTING_INTERPOLATION_H

#include <math.h>

#include "core/counting/keys.h"

typedef enum gk_counting_interpolation_rule {
    GK_COUNTING_TAKE_LOWER,
    GK_COUNTING_LERP,
    GK_COUNTING_AVERAGE, /* The median's: (lower + upper) / 2. */
} gk_counting_interpolation_rule;

/* The quantile is lower + (upper - lower) * weight; or if the weight's sign bit is set,
 * upper - (upper - lower) * -weight. */
typedef struct gk_counting_level {
    int64_t lower, upper; /* Positions in a sorted row. */
    double weight;
} gk_counting_level;

typedef struct gk_counting_interpolation {
    const void *sorted; /* Rows that end with their greatest key, which is any NaN. */
    gk_dtype dtype;
    int64_t rows, row_length;
    gk_counting_interpolation_rule rule;
    const gk_counting_level *levels;
    void *quantiles; /* [level][row] */
    gk_dtype result;
} gk_counting_interpolation;

GK_INLINE double gk_counting_rounded(gk_dtype dtype, double value) {
    return dtype.size == 8   ? value
           : dtype.size == 4 ? (float)value
                             : gk_to_double(dtype, gk_from_double(dtype, value));
}

/* That of integers is exact before it is rounded, where NumPy's may wrap. */
GK_INLINE double gk_counting_difference(gk_dtype dtype, uint64_t lower, uint64_t upper) {
    if (gk_is_float(dtype))
        return gk_counting_rounded(dtype, gk_to_double(dtype, upper) - gk_to_double(dtype, lower));
    if (dtype.kind == GK_BOOL) /* Any byte but 0 is true. */
        return (upper != 0) - (lower != 0);
    return (double)((upper - lower) & gk_counting_all_bits(dtype.size));
}

GK_INLINE double gk_counting_between(const gk_counting_interpolation *job, gk_counting_level level,
                                     uint64_t lower, uint64_t upper) {
    double low = gk_to_double(job->dtype, lower), high = gk_to_double(job->dtype, upper);
    if (job->rule == GK_COUNTING_AVERAGE) {
        /* Where their sum would overflow, their mean need not. */
        double mean = level.lower == level.upper ? low : (low + high) / 2;
        return isfinite(mean) ? mean : low / 2 + high / 2;
    }
    double difference = gk_counting_difference(job->dtype, lower, upper);
    double weight = gk_counting_rounded(job->result, level.weight);
    /* The difference may overflow, but the weight is at most a half. */
    double step = isfinite(difference)
                      ? difference * weight
                      : gk_counting_rounded(job->dtype, high / 2 - low / 2) * (2 * weight);
    return (gk_bits_of_double(level.weight) >> 63 ? high : low) +
           gk_counting_rounded(job->result, step);
}

GK_INLINE void gk_counting_interpolate(const gk_counting_interpolation *job, int64_t index) {
    gk_counting_level level = job->levels[index / job->rows];
    int64_t start = index % job->rows * job->row_length;
    gk_counting_keys map = gk_counting_keys_of(job->dtype, false);
    uint64_t lower = gk_load(job->sorted, map.key_size, start + level.lower);
    uint64_t upper = gk_load(job->sorted, map.key_size, start + level.upper);
    uint64_t greatest = gk_load(job->sorted, map.key_size, start + job->row_length - 1);
    uint64_t quantile = lower;
    if (gk_counting_is_nan(&map, greatest))
        quantile = gk_from_double(job->result, gk_to_double(job->dtype, greatest));
    else if (job->rule != GK_COUNTING_TAKE_LOWER)
        quantile = gk_from_double(job->result, gk_counting_between(job, level, lower, upper));
    gk_store(job->quantiles, job->result.size, index, quantile);
}

#endif

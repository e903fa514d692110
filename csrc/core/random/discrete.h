/* CounterGenerator's samplers of discrete laws. laws.h names their parameters.
 *
 * Poisson and binomial variates come by inversion if their mean is small, and otherwise by
 * Hormann's transformed rejection (1993): PTRS and BTRS. His squeezes would save nothing where
 * lanes run in step, so every candidate meets the exact probability.
 */
#ifndef GK_CORE_RANDOM_DISCRETE_H
#define GK_CORE_RANDOM_DISCRETE_H

#include "core/random/trial.h"

#define GK_MIN_REJECTION_MEAN 10
#define GK_MAX_INVERTED_COUNT 64 /* Only rounding reaches it. */

/* ---- Uniform integers ---- */

/* floor(count * u), for a uniform u of 128 bits. A `count` of 0 stands for 2**64. */
GK_INLINE uint64_t gk_random_below(const gk_random_trial *trial, uint64_t count) {
    uint64_t high = trial->words[0], low = trial->words[1];
    gk_u128 product = (gk_u128)high * count + ((gk_u128)low * count >> 64);
    return count ? (uint64_t)(product >> 64) : high;
}

GK_INLINE gk_random_variate gk_sample_integers(const gk_random_trial *trial) {
    uint64_t low = trial->parameters[0], high = trial->parameters[1];
    return gk_random_variate_of(low + gk_random_below(trial, high - low), true);
}

GK_INLINE gk_random_variate gk_sample_closed_integers(const gk_random_trial *trial) {
    uint64_t low = trial->parameters[0], high = trial->parameters[1];
    return gk_random_variate_of(low + gk_random_below(trial, high - low + 1), true);
}

/* ---- Inversion ---- */

/* For a law with P(0) = exp(-rate) and P(k + 1) / P(k) = odds * (trials - k * used) / (k + 1).
 * Zero is decided apart, so that a tiny rate keeps its precision. The search multiplies both of its
 * sides by k!, which saves the divisions. */
GK_INLINE gk_random_variate gk_invert_count(const gk_random_trial *trial, double rate, double odds,
                                            double trials, double used) {
    double others = gk_expm1(rate); /* Relative to P(0). */
    if (gk_random_fine_unit(trial->words[0]) * (1 + others) > others)
        return gk_random_variate_of(0, true);
    double rest = gk_random_unit(trial->words[1]) * others, term = odds * trials, k = 1;
    while (rest >= term && k < GK_MAX_INVERTED_COUNT) {
        trials -= used;
        k += 1;
        rest = (rest - term) * k;
        term *= odds * trials;
    }
    return gk_random_variate_of((uint64_t)(int)k, k < GK_MAX_INVERTED_COUNT);
}

/* ---- Transformed rejection ---- */

/* log(x!) less Stirling's formula, for a whole x from 1. */
GK_INLINE double gk_stirling_error(double x, double inverse) {
    static const double small[16] = {0,
                                     0.08106146679532726,
                                     0.0413406959554093,
                                     0.02767792568499834,
                                     0.020790672103765093,
                                     0.016644691189821193,
                                     0.013876128823070748,
                                     0.01189670994589177,
                                     0.010411265261972096,
                                     0.009255462182712733,
                                     0.00833056343336287,
                                     0.007573675487951841,
                                     0.00694284010720953,
                                     0.006408994188004207,
                                     0.0059513701127588475,
                                     0.005554733551962801};
    double z = inverse * inverse, sum = 1.0 / 1188;
    sum = sum * z - 1.0 / 1680;
    sum = sum * z + 1.0 / 1260;
    sum = sum * z - 1.0 / 360;
    sum = sum * z + 1.0 / 12;
    double listed = small[gk_bits_of_double(x + GK_ROUNDER) & 15];
    return x < 16 ? listed : sum * inverse;
}

/* The logarithm of Poisson's P(x - 1), less that of sqrt(x / (2 pi)) / mean, where x - mean is
 * `excess`. In this saddle-point form, of Loader (2000), nothing large cancels. */
GK_INLINE double gk_log_poisson(double x, double excess) {
    double inverse = 1 / x;
    return x * gk_log1pmx(-excess * inverse) - gk_stirling_error(x, inverse);
}

/* A count near a mean. Above 2**53, only its two parts are exact. */
typedef struct gk_candidate {
    double base, offset; /* Whole numbers. */
    double excess;       /* Over the mean. */
    double height;       /* Uniform under the hat function, up to the hat's scale. */
} gk_candidate;

GK_INLINE gk_candidate gk_propose_count(const gk_random_trial *trial, double mean, double shift,
                                        double a, double b) {
    double u = gk_random_centred(trial->words[0]), inverse = 1 / (0.5 - fabs(u));
    double base = floor(mean), fraction = mean - base;
    double offset = floor((2 * a * inverse + b) * u + (fraction + shift));
    /* The published hat of PTRS is up to 0.6% below the probabilities, at a mean of 14. */
    double hat = 1.01 / (a * inverse * inverse + b);
    double height = gk_random_fine_unit(trial->words[1]) * hat;
    gk_candidate candidate = {base, offset, offset - fraction, height};
    return candidate;
}

GK_INLINE uint64_t gk_count_of(gk_candidate candidate) {
    return gk_integer_of(candidate.base) + gk_integer_of(candidate.offset);
}

/* ---- The Poisson and binomial laws ---- */

GK_INLINE bool gk_poisson_is_small(const gk_random_trial *trial) {
    return gk_random_real(trial, 0) < GK_MIN_REJECTION_MEAN;
}

GK_INLINE gk_random_variate gk_sample_poisson(const gk_random_trial *trial) {
    double mean = gk_random_real(trial, 0);
    if (trial->is_small)
        return gk_invert_count(trial, mean, mean, 1, 0);
    double b = 0.931 + 2.53 * sqrt(mean), a = -0.059 + 0.02483 * b;
    gk_candidate k = gk_propose_count(trial, mean, 0.43, a, b);
    double x = k.base + k.offset + 1;
    double height = k.height * (1.1239 + 1.1328 / (b - 3.4)) * mean;
    double log_height = gk_log(height * height * (4 * GK_HALF_PI) * (1 / x)) / 2;
    return gk_random_variate_of(gk_count_of(k),
                                (x >= 1) & (log_height <= gk_log_poisson(x, k.excess + 1)));
}

/* The rarer of success and failure is the one that is counted. */
GK_INLINE double gk_rarer_probability(const gk_random_trial *trial) {
    double p = gk_random_real(trial, 1);
    return p > 0.5 ? 1 - p : p;
}

GK_INLINE bool gk_binomial_is_small(const gk_random_trial *trial) {
    return gk_double_of_count(trial->parameters[0]) * gk_rarer_probability(trial) <
           GK_MIN_REJECTION_MEAN;
}

/* P(k) is proportional to Poisson's P(k) for the mean n p, times his P(n - k) for n (1 - p). */
GK_INLINE double gk_log_binomial(double n, double k, double excess) {
    return gk_log_poisson(k + 1, 1 + excess) + gk_log_poisson(n - k + 1, 1 - excess);
}

GK_INLINE gk_random_variate gk_binomial_by_rejection(const gk_random_trial *trial, double n,
                                                     double p) {
    double mean = n * p, deviation = sqrt(mean * (1 - p));
    double b = 1.15 + 2.53 * deviation, a = -0.0873 + 0.0248 * b + 0.01 * p;
    gk_candidate candidate = gk_propose_count(trial, mean, 0.5, a, b);
    double k = candidate.base + candidate.offset, mode = floor(mean + p);
    double height = candidate.height * (2.83 + 5.1 / b) * deviation;
    double spreads = (mode + 1) * (n - mode + 1) / ((k + 1) * (n - k + 1));
    double log_ratio =
        gk_log_binomial(n, k, candidate.excess) - gk_log_binomial(n, mode, mode - mean);
    return gk_random_variate_of(gk_count_of(candidate),
                                (k >= 0) & (k <= n) &
                                    (gk_log(height * height * spreads) / 2 <= log_ratio));
}

GK_INLINE gk_random_variate gk_sample_binomial(const gk_random_trial *trial) {
    double n = gk_double_of_count(trial->parameters[0]), p = gk_rarer_probability(trial);
    gk_random_variate count =
        trial->is_small ? gk_invert_count(trial, n * (p - gk_log1pmx(-p)), p / (1 - p), n, 1)
                        : gk_binomial_by_rejection(trial, n, p);
    count.bits = gk_random_real(trial, 1) > 0.5 ? trial->parameters[0] - count.bits : count.bits;
    return count;
}

#endif

/* CounterGenerator's samplers of continuous laws. laws.h names their parameters. */
#ifndef GK_CORE_RANDOM_CONTINUOUS_H
#define GK_CORE_RANDOM_CONTINUOUS_H

#include "core/random/trial.h"

/* ---- With no rejection ---- */

/* What rounds up to `high` becomes `low`, which rounding has left half a share. */
GK_INLINE gk_random_variate gk_sample_uniform(const gk_random_trial *trial) {
    double low = gk_random_real(trial, 0), high = gk_random_real(trial, 1);
    double value = low + (high - low) * gk_random_unit(trial->words[trial->member]);
    return gk_random_real_variate(value < high ? value : low, true);
}

GK_INLINE gk_random_variate gk_sample_uniform32(const gk_random_trial *trial) {
    float low = (float)gk_random_real(trial, 0), high = (float)gk_random_real(trial, 1);
    float unit = (float)(int32_t)(gk_random_half_word(trial, trial->member) >> 8) * 0x1p-24F;
    float value = low + (high - low) * unit;
    return gk_random_variate_of(gk_bits_of_float(value < high ? value : low), true);
}

GK_INLINE gk_random_variate gk_sample_normal(const gk_random_trial *trial) {
    double z = gk_random_box_muller(trial->words[0], trial->words[1], trial->member);
    return gk_random_real_variate(gk_random_real(trial, 0) + gk_random_real(trial, 1) * z, true);
}

GK_INLINE gk_random_variate gk_sample_normal32(const gk_random_trial *trial) {
    int first = trial->member / 2 * 2;
    float z = gk_random_box_muller32(gk_random_half_word(trial, first),
                                     gk_random_half_word(trial, first + 1), trial->member % 2);
    float value = (float)gk_random_real(trial, 0) + (float)gk_random_real(trial, 1) * z;
    return gk_random_variate_of(gk_bits_of_float(value), true);
}

GK_INLINE gk_random_variate gk_sample_lognormal(const gk_random_trial *trial) {
    return gk_random_real_variate(gk_exp(gk_double_of_bits(gk_sample_normal(trial).bits)), true);
}

GK_INLINE gk_random_variate gk_sample_exponential(const gk_random_trial *trial) {
    double standard = fabs(gk_log(gk_random_fine_unit(trial->words[trial->member])));
    return gk_random_real_variate(gk_random_real(trial, 0) * standard, true);
}

/* ---- The gamma law and its relatives ---- */

/* A gamma variate is base * exp(log_uniform / shape). The second factor is 1 for a shape of 1 or
 * more. It may underflow, so the laws that divide by it keep its logarithm. */
typedef struct gk_gamma_parts {
    double base, log_uniform;
    bool is_accepted;
} gk_gamma_parts;

GK_INLINE bool gk_gamma_is_small(const gk_random_trial *trial) {
    return gk_random_real(trial, 0) < 1;
}

GK_INLINE bool gk_beta_is_small(const gk_random_trial *trial) {
    return (gk_random_real(trial, 0) < 1) | (gk_random_real(trial, 1) < 1);
}

GK_INLINE bool gk_chisquare_is_small(const gk_random_trial *trial) {
    return gk_random_real(trial, 0) < 2;
}

GK_INLINE bool gk_standard_t_is_small(const gk_random_trial *trial) {
    return gk_chisquare_is_small(trial);
}

/* Marsaglia and Tsang (2000), from four words of 64 bits. Their 1 - v + log(v) is log1pmx(v - 1),
 * which huge shapes need. A NaN is accepted at once. */
GK_INLINE gk_gamma_parts gk_marsaglia_tsang(const gk_random_trial *trial, int first_word,
                                            double shape) {
    double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
    double z = gk_random_box_muller(trial->words[first_word], trial->words[first_word + 1], 0);
    double y = z / (3 * sqrt(d)), root = 1 + y,
           test = gk_random_fine_unit(trial->words[first_word + 2]);
    double excess = y * (3 + y * (3 + y));
    gk_gamma_parts parts = {fabs(y) < 0x1p-10 ? d + d * excess : d * (root * root * root), 0, true};
    /* A squeeze that tightens as the shape grows, so that whole warps skip the logarithms: the log
     * ratio is at least -3 d y**4 / (4 min(1, root)), and log(test) is at most test - 1. */
    if ((1 - test) * (y < 0 ? root : 1) <= 0.75 * d * (y * y) * (y * y))
        parts.is_accepted =
            (root > 0) & (excess > -1) & (gk_log(test) <= z * z / 2 + d * gk_log1pmx(excess));
    if (trial->is_small && shape < 1)
        parts.log_uniform = gk_log(gk_random_fine_unit(trial->words[first_word + 3]));
    return parts;
}

GK_INLINE gk_random_variate gk_scaled_gamma(const gk_random_trial *trial, double shape,
                                            double scale) {
    gk_gamma_parts parts = gk_marsaglia_tsang(trial, 0, shape);
    double value = parts.base;
    if (trial->is_small)
        value *= shape == 0 ? 0 : gk_exp(parts.log_uniform / shape);
    return gk_random_real_variate(scale * value, parts.is_accepted);
}

GK_INLINE gk_random_variate gk_sample_gamma(const gk_random_trial *trial) {
    return gk_scaled_gamma(trial, gk_random_real(trial, 0), gk_random_real(trial, 1));
}

GK_INLINE gk_random_variate gk_sample_chisquare(const gk_random_trial *trial) {
    return gk_scaled_gamma(trial, gk_random_real(trial, 0) / 2, 2);
}

/* x / (x + y), for two gamma variates. Dividing by the lesser shape comes last, since for tiny
 * shapes both logarithms would be infinite. */
GK_INLINE gk_random_variate gk_sample_beta(const gk_random_trial *trial) {
    double a = gk_random_real(trial, 0), b = gk_random_real(trial, 1), least = a < b ? a : b;
    gk_gamma_parts x = gk_marsaglia_tsang(trial, 0, a), y = gk_marsaglia_tsang(trial, 4, b);
    double ratio = y.base / x.base;
    if (trial->is_small)
        ratio *= gk_exp((y.log_uniform * (least / b) - x.log_uniform * (least / a)) / least);
    return gk_random_real_variate(1 / (1 + ratio), x.is_accepted & y.is_accepted);
}

/* z / sqrt(chisquare / df), where z is the coordinate that the gamma variate leaves unused. */
GK_INLINE gk_random_variate gk_sample_standard_t(const gk_random_trial *trial) {
    double df = gk_random_real(trial, 0) > 0x1p1000 ? 0x1p1000 : gk_random_real(trial, 0);
    gk_gamma_parts parts = gk_marsaglia_tsang(trial, 0, df / 2);
    double z = gk_random_box_muller(trial->words[0], trial->words[1], 1);
    double value = z * (sqrt(df) / sqrt(2 * parts.base));
    if (trial->is_small)
        value *= gk_exp(-parts.log_uniform / df);
    return gk_random_real_variate(value, parts.is_accepted);
}

#endif

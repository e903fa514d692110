/* Elementary functions with the same bits on every machine, each within a few ulps.
 *
 * They use only the operations that IEEE 754 rounds correctly, with no fused multiply-add, and
 * Taylor series after a range reduction. They have no branches, so that CPU loops vectorise.
 * CounterGenerator's values depend on every rounding here, so none may ever change.
 */
#ifndef GK_CORE_RANDOM_ELEMENTARY_H
#define GK_CORE_RANDOM_ELEMENTARY_H

#include <math.h>

#include "core/element.h"

#define GK_LN2 0x1.62e42fefa39efp-1
#define GK_HALF_PI 0x1.921fb54442d18p+0
/* Adding this rounds a number below 2**51 to a whole one, which is then in the sum's low bits. */
#define GK_ROUNDER 0x1.8p52

/* ---- Conversions that AVX2 has no instruction for ---- */

/* bits * 2**exponent, for bits below 2**52. */
GK_INLINE double gk_scaled_bits(uint64_t bits, int exponent) {
    uint64_t power = (uint64_t)(1023 + 52 + exponent) << 52;
    return gk_double_of_bits(power | bits) - gk_double_of_bits(power);
}

GK_INLINE double gk_double_of_count(uint64_t count) {
    return gk_scaled_bits(count >> 32, 32) + gk_scaled_bits((uint32_t)count, 0);
}

/* In two's complement, for a whole number of up to 63 bits. */
GK_INLINE uint64_t gk_integer_of(double whole) {
    double high = whole * 0x1p-32 + GK_ROUNDER;
    double low = (whole - (high - GK_ROUNDER) * 0x1p32) + GK_ROUNDER;
    return (gk_bits_of_double(high) << 32) + gk_bits_of_double(low) - gk_bits_of_double(GK_ROUNDER);
}

/* ---- Logarithms ---- */

/* A positive normal number as 2**exponent * (1 + fraction), with 1 + fraction within a factor of
 * sqrt(2) of 1. */
typedef struct gk_log_parts {
    double exponent, fraction;
} gk_log_parts;

GK_INLINE gk_log_parts gk_split_for_log(double x) {
    const uint64_t one = 0x3FF0000000000000, root_of_half = 0x3FE6A09E00000000;
    uint64_t shifted = gk_bits_of_double(x) + (one - root_of_half);
    gk_log_parts parts = {gk_scaled_bits(shifted >> 52, 0) - 1023,
                          gk_double_of_bits((shifted & gk_low_bits(52)) + root_of_half) - 1};
    return parts;
}

/* f - log(1 + f), from log(1 + f) = 2 atanh(s) with s = f / (2 + f). */
GK_INLINE double gk_log_remainder(double f) {
    double s = f / (2 + f), z = s * s, sum = 2.0 / 19;
    sum = sum * z + 2.0 / 17;
    sum = sum * z + 2.0 / 15;
    sum = sum * z + 2.0 / 13;
    sum = sum * z + 2.0 / 11;
    sum = sum * z + 2.0 / 9;
    sum = sum * z + 2.0 / 7;
    sum = sum * z + 2.0 / 5;
    sum = sum * z + 2.0 / 3;
    return s * (f - sum * z);
}

GK_INLINE double gk_log(double x) {
    gk_log_parts parts = gk_split_for_log(x);
    return parts.exponent * GK_LN2 + (parts.fraction - gk_log_remainder(parts.fraction));
}

/* log(1 + x) - x, which near 0 has no cancellation. */
GK_INLINE double gk_log1pmx(double x) {
    gk_log_parts parts = gk_split_for_log(1 + x);
    double f = parts.exponent == 0 ? x : parts.fraction;
    return (parts.exponent * GK_LN2 + (f - x)) - gk_log_remainder(f);
}

/* log(x) in float32. Where x is near 1, `x_minus_1` stands for it. */
GK_INLINE float gk_log32(float x, float x_minus_1) {
    const uint32_t one = 0x3F800000, root_of_half = 0x3F3504F3;
    uint32_t shifted = gk_bits_of_float(x) + (one - root_of_half);
    float exponent = gk_float_of_bits(0x4B000000 | shifted >> 23) - (0x1p23F + 127);
    float f = exponent == 0 ? x_minus_1 : gk_float_of_bits((shifted & 0x7FFFFF) + root_of_half) - 1;
    float s = f / (2 + f), z = s * s, sum = (float)(2.0 / 9);
    sum = sum * z + (float)(2.0 / 7);
    sum = sum * z + (float)(2.0 / 5);
    sum = sum * z + (float)(2.0 / 3);
    return exponent * (float)GK_LN2 + (f - s * (f - sum * z));
}

/* ---- Exponentials ---- */

GK_INLINE double gk_nearest_whole(double x) { return (x + GK_ROUNDER) - GK_ROUNDER; }

/* For a whole exponent of a normal number. */
GK_INLINE double gk_power_of_two(double exponent) {
    return gk_double_of_bits(gk_bits_of_double(exponent + (GK_ROUNDER + 1023)) << 52);
}

/* exp(x) / 2**exponent - 1, where `exponent` is the whole number nearest to x / log(2). */
GK_INLINE double gk_reduced_expm1(double x, double exponent) {
    /* The first part of log(2) is short enough for its product to be exact. */
    double r = (x - exponent * 0x1.62e42feep-1) - exponent * 0x1.a39ef35793c76p-33;
    double sum = 1.0 / 6227020800;
    sum = sum * r + 1.0 / 479001600;
    sum = sum * r + 1.0 / 39916800;
    sum = sum * r + 1.0 / 3628800;
    sum = sum * r + 1.0 / 362880;
    sum = sum * r + 1.0 / 40320;
    sum = sum * r + 1.0 / 5040;
    sum = sum * r + 1.0 / 720;
    sum = sum * r + 1.0 / 120;
    sum = sum * r + 1.0 / 24;
    sum = sum * r + 1.0 / 6;
    sum = sum * r + 1.0 / 2;
    return r + r * r * sum;
}

/* For any x. Two factors reach the subnormal numbers and infinity. */
GK_INLINE double gk_exp(double x) {
    x = x < -750 ? -750 : x;
    x = x > 750 ? 750 : x;
    double exponent = gk_nearest_whole(x * (1 / GK_LN2)), half = gk_nearest_whole(exponent / 2);
    return (1 + gk_reduced_expm1(x, exponent)) * gk_power_of_two(half) *
           gk_power_of_two(exponent - half);
}

/* For x from 0 to 700. */
GK_INLINE double gk_expm1(double x) {
    double exponent = gk_nearest_whole(x * (1 / GK_LN2)), power = gk_power_of_two(exponent);
    return gk_reduced_expm1(x, exponent) * power + (power - 1);
}

/* ---- Sines and cosines, for |x| up to pi / 4 ---- */

GK_INLINE double gk_sin(double x) {
    double z = x * x, sum = -1.0 / 1307674368000;
    sum = sum * z + 1.0 / 6227020800;
    sum = sum * z - 1.0 / 39916800;
    sum = sum * z + 1.0 / 362880;
    sum = sum * z - 1.0 / 5040;
    sum = sum * z + 1.0 / 120;
    sum = sum * z - 1.0 / 6;
    return (sum * z + 1) * x;
}

GK_INLINE double gk_cos(double x) {
    double z = x * x, sum = 1.0 / 20922789888000;
    sum = sum * z - 1.0 / 87178291200;
    sum = sum * z + 1.0 / 479001600;
    sum = sum * z - 1.0 / 3628800;
    sum = sum * z + 1.0 / 40320;
    sum = sum * z - 1.0 / 720;
    sum = sum * z + 1.0 / 24;
    sum = sum * z - 1.0 / 2;
    return sum * z + 1;
}

GK_INLINE float gk_sin32(float x) {
    float z = x * x, sum = (float)(1.0 / 362880);
    sum = sum * z - (float)(1.0 / 5040);
    sum = sum * z + (float)(1.0 / 120);
    sum = sum * z - (float)(1.0 / 6);
    return (sum * z + 1) * x;
}

GK_INLINE float gk_cos32(float x) {
    float z = x * x, sum = (float)(1.0 / 40320);
    sum = sum * z - (float)(1.0 / 720);
    sum = sum * z + (float)(1.0 / 24);
    sum = sum * z - 0.5F;
    return sum * z + 1;
}

#endif

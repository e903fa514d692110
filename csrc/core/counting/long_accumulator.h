/* Exact sums in a long accumulator (Kulisch), trimmed to the exponents that the values have.
 *
 * A float is significand * 2**exponent. The exponents are cut into ranges of `width`, and a sum has
 * a 128-bit integer accumulator for each. A value is shifted by its place in its range, and added
 * whole to that accumulator, which has room for all the values. Nothing is lost, so no order of
 * additions can change a bit. The total is rounded once, and so is the float nearest the exact sum.
 *
 * The *window* is the run of ranges that have accumulators, and is often just one. It is guessed
 * from a sample. The pass that adds the values also finds their exponents, and is repeated if the
 * window missed any. Integers need one accumulator, and no guess.
 *
 * Exponents are those of the values' own dtype, with its bias. Subnormals have the exponent 1.
 */
#ifndef GK_CORE_COUNTING_LONG_ACCUMULATOR_H
#define GK_CORE_COUNTING_LONG_ACCUMULATOR_H

#include <math.h>

#include "core/element.h"

/* A 128-bit integer in two's complement. */
typedef struct gk_counting_accumulator {
    uint64_t low, high;
} gk_counting_accumulator;

GK_INLINE gk_u128 gk_counting_to_u128(gk_counting_accumulator sum) {
    return (gk_u128)sum.high << 64 | sum.low;
}

GK_INLINE gk_counting_accumulator gk_counting_add(gk_counting_accumulator a,
                                                  gk_counting_accumulator b) {
    gk_u128 total = gk_counting_to_u128(a) + gk_counting_to_u128(b);
    gk_counting_accumulator sum = {.low = (uint64_t)total, .high = (uint64_t)(total >> 64)};
    return sum;
}

/* ---- The window ---- */

/* Of the values that are finite and not zero. Every field starts as zero and only grows. */
typedef struct gk_counting_exponents {
    uint32_t max, not_min;
    uint32_t has_specials; /* Whether there are infinities or NaNs. */
} gk_counting_exponents;

typedef struct gk_counting_window {
    int min_exponent, width;
    int ranges;
    /* For each sum. There may be one more than there are ranges, whose low word then counts +inf
     * and NaN, and whose high word -inf and NaN. */
    int accumulators;
    uint32_t reciprocal; /* Of `width`, times 2**20. */
} gk_counting_window;

GK_INLINE gk_counting_window gk_counting_make_window(int min_exponent, int width, int ranges,
                                                     bool has_specials) {
    gk_counting_window window = {.min_exponent = min_exponent,
                                 .width = width,
                                 .ranges = ranges,
                                 .accumulators = ranges + (has_specials || ranges == 0),
                                 .reciprocal = (1U << 20) / (uint32_t)width + 1};
    return window;
}

/* The widest range for which a sum of `count` values stays below 2**126. */
GK_INLINE int gk_counting_range_width(gk_dtype dtype, int64_t count) {
    return 126 - gk_fraction_bits(dtype) - gk_bit_length((uint64_t)count);
}

/* The greatest exponent goes to the top of a range. Most float32 values then change only the high
 * word of their accumulator, which takes one atomic addition. */
GK_INLINE gk_counting_window gk_counting_fit_window(gk_counting_exponents exponents, int width) {
    int max = (int)exponents.max;
    int ranges = max ? (max - (int)~exponents.not_min) / width + 1 : 0;
    return gk_counting_make_window(max + 1 - ranges * width, width, ranges, exponents.has_specials);
}

GK_INLINE int gk_counting_max_accumulators(gk_dtype dtype, int width) {
    return gk_is_float(dtype) ? gk_special_exponent(dtype) / width + 2 : 1;
}

enum { GK_COUNTING_SAMPLED_VALUES = 512 };

GK_INLINE int64_t gk_counting_sampled_index(int64_t count, int sample) {
    return (count - 1) * sample / (GK_COUNTING_SAMPLED_VALUES - 1);
}

/* The window for `count` values, from the exponents of a sample. Where their density near zero is
 * finite, the least magnitude falls as 1 / count, and their squares' as its square. */
GK_INLINE gk_counting_window gk_counting_guess_window(gk_dtype dtype, gk_counting_exponents sample,
                                                      int64_t count, bool are_squares, int width) {
    if (!gk_is_float(dtype))
        return gk_counting_make_window(0, width, 1, false);
    if (sample.max) {
        int margin = gk_bit_length((uint64_t)count / GK_COUNTING_SAMPLED_VALUES) + 4;
        margin *= are_squares ? 2 : 1;
        sample.max =
            (uint32_t)gk_min(sample.max + (are_squares ? 10 : 5), gk_special_exponent(dtype) - 1);
        sample.not_min = ~(uint32_t)gk_max((int)~sample.not_min - margin, 1);
    }
    return gk_counting_fit_window(sample, width);
}

/* Those of the finite floats that the window takes. A pass may start from them, and then need only
 * note the exponents of other values. */
GK_INLINE gk_counting_exponents gk_counting_exponents_of(gk_counting_window window,
                                                         gk_dtype dtype) {
    int first = (int)gk_max(window.min_exponent, 1);
    int end = (int)gk_min(window.min_exponent + window.ranges * window.width,
                          gk_is_float(dtype) ? gk_special_exponent(dtype) : 0);
    bool has_any = first < end;
    gk_counting_exponents exponents = {.max = has_any ? (uint32_t)end - 1 : 0,
                                       .not_min = has_any ? ~(uint32_t)first : 0,
                                       .has_specials = 0};
    return exponents;
}

GK_INLINE bool gk_counting_window_covers(gk_counting_window window, gk_counting_exponents found) {
    bool covers_finite = (int)~found.not_min >= window.min_exponent &&
                         (int)found.max < window.min_exponent + window.ranges * window.width;
    return (!found.max || covers_finite) &&
           (!found.has_specials || window.accumulators > window.ranges);
}

/* ---- Adding ---- */

GK_INLINE void gk_counting_note_exponent(gk_counting_exponents *exponents, gk_dtype dtype,
                                         uint64_t element) {
    if (!gk_is_float(dtype))
        return;
    uint32_t special = (uint32_t)gk_special_exponent(dtype);
    uint32_t field = (uint32_t)(element >> gk_fraction_bits(dtype)) & special;
    uint32_t exponent = field + (field == 0);
    if (field != special && (element & gk_low_bits(8 * dtype.size - 1))) {
        exponents->max = exponent > exponents->max ? exponent : exponents->max;
        exponents->not_min = ~exponent > exponents->not_min ? ~exponent : exponents->not_min;
    }
    exponents->has_specials |= field == special;
}

GK_INLINE void gk_counting_merge_exponents(gk_counting_exponents *total,
                                           gk_counting_exponents part) {
    gk_atomic_max(&total->max, part.max);
    gk_atomic_max(&total->not_min, part.not_min);
    gk_atomic_max(&total->has_specials, part.has_specials);
}

/* What a value adds, and to which of its sum's accumulators. */
typedef struct gk_counting_term {
    gk_counting_accumulator value;
    uint32_t index;
} gk_counting_term;

/* significand * 2**shift, where `shift` is below 128. */
GK_INLINE gk_counting_accumulator gk_counting_shifted(int64_t significand, uint32_t shift) {
    uint64_t shifted = (uint64_t)significand << (shift & 63);
    gk_counting_accumulator value = {
        .low = shift < 64 ? shifted : 0,
        .high = shift < 64 ? (uint64_t)(significand >> 1 >> (~shift & 63)) : shifted};
    return value;
}

/* A value outside the window adds nothing. */
GK_INLINE gk_counting_term gk_counting_make_term(gk_counting_window window, gk_dtype dtype,
                                                 uint64_t element) {
    gk_counting_term term = {.value = {.low = 0, .high = 0}, .index = 0};
    if (!gk_is_float(dtype)) {
        int64_t number = gk_to_signed(dtype.size, element);
        term.value.low = dtype.kind == GK_INT    ? (uint64_t)number
                         : dtype.kind == GK_BOOL ? element != 0
                                                 : element;
        term.value.high = dtype.kind == GK_INT ? (uint64_t)(number >> 63) : 0;
        return term;
    }
    int fraction_bits = gk_fraction_bits(dtype);
    uint32_t special = (uint32_t)gk_special_exponent(dtype);
    uint32_t field = (uint32_t)(element >> fraction_bits) & special;
    uint64_t fraction = element & gk_low_bits(fraction_bits);
    bool is_negative = element >> (8 * dtype.size - 1);
    uint32_t offset = field + (field == 0) - (uint32_t)window.min_exponent;
    if (field == special && window.accumulators > window.ranges) {
        term.value.low = fraction || !is_negative;
        term.value.high = fraction || is_negative;
        term.index = (uint32_t)window.ranges;
    }
    if (field == special || offset >= (uint32_t)(window.ranges * window.width))
        return term;
    int64_t magnitude = (int64_t)(fraction | (uint64_t)(field != 0) << fraction_bits);
    term.index = offset * window.reciprocal >> 20;
    term.value = gk_counting_shifted((magnitude ^ -(int64_t)is_negative) + is_negative,
                                     offset - term.index * (uint32_t)window.width);
    return term;
}

/* ---- Rounding ---- */

/* A sum, as the arguments of gk_pack_float. It is zero if `significand` is. */
typedef struct gk_counting_total {
    uint64_t significand;
    int exponent;
    bool is_negative;
} gk_counting_total;

/* The low word of (high * 2**64 + low) >> shift, with bit 0 set if any set bit is shifted out.
 * `shift` is from 1 to 127. */
GK_INLINE uint64_t gk_counting_sticky_shift(gk_u128 high, uint64_t low, int shift) {
    if (shift < 64)
        return (uint64_t)high << (64 - shift) | low >> shift | (low << (64 - shift) != 0);
    return (uint64_t)(high >> (shift - 64)) |
           ((((uint64_t)high & gk_low_bits(shift - 64)) | low) != 0);
}

/* The total of one accumulator, whose last bit is worth 2**unit. It has no branch to mispredict. */
GK_INLINE gk_counting_total gk_counting_total_of_one(gk_counting_accumulator sum, int unit) {
    uint64_t sign = (uint64_t)((int64_t)sum.high >> 63);
    uint64_t low = (sum.low ^ sign) - sign, high = (sum.high ^ sign) + (sign & (sum.low == 0));
    uint64_t is_small = -(uint64_t)(high == 0);
    high |= low & is_small;
    low &= ~is_small;
    int zeros = gk_leading_zeros(high | 1);
    gk_counting_total total = {.significand =
                                   high << zeros | low >> 1 >> (63 - zeros) | (low << zeros != 0),
                               .exponent = unit + 127 - (int)(is_small & 64) - zeros,
                               .is_negative = sign != 0};
    return total;
}

/* Propagates the carries twice: for the sign, and then for the digits of the magnitude, in base
 * 2**width. Of the digits below the leading one, 64 bits and a sticky bit are all that matter. */
GK_INLINE gk_counting_total gk_counting_total_of(const gk_counting_accumulator *accumulators,
                                                 gk_counting_window window, gk_dtype dtype) {
    int unit = gk_is_float(dtype)
                   ? window.min_exponent - gk_special_exponent(dtype) / 2 - gk_fraction_bits(dtype)
                   : 0;
    if (window.ranges == 1)
        return gk_counting_total_of_one(*accumulators, unit);
    __int128 carry = 0;
    for (int i = 0; i < window.ranges; i++)
        carry = (carry >> window.width) + (__int128)gk_counting_to_u128(accumulators[i]);
    gk_counting_total total = {.significand = 0, .exponent = 0, .is_negative = carry < 0};

    uint64_t fraction = 0;
    carry = 0;
    for (int i = 0; i < window.ranges; i++, unit += window.width) {
        __int128 term = (__int128)gk_counting_to_u128(accumulators[i]);
        carry += total.is_negative ? -term : term;
        gk_u128 digit = (gk_u128)carry;
        if (i < window.ranges - 1)
            digit &= ((gk_u128)1 << window.width) - 1;
        if (digit) {
            int bits = digit >> 64 ? 64 + gk_bit_length((uint64_t)(digit >> 64))
                                   : gk_bit_length((uint64_t)digit);
            total.significand = gk_counting_sticky_shift(digit, fraction, bits);
            total.exponent = unit + bits - 1;
        }
        fraction = gk_counting_sticky_shift(digit, fraction, window.width);
        carry >>= window.width;
    }
    return total;
}

/* The sum of values of `dtype`, over `divisor`, as the float dtype `result`. */
GK_INLINE uint64_t gk_counting_round_sum(const gk_counting_accumulator *accumulators,
                                         gk_counting_window window, gk_dtype dtype, int64_t divisor,
                                         gk_dtype result) {
    if (window.accumulators > window.ranges) {
        gk_counting_accumulator specials = accumulators[window.ranges];
        if (specials.low | specials.high)
            return gk_from_double(result, !specials.high  ? INFINITY
                                          : !specials.low ? -INFINITY
                                                          : NAN);
    }
    gk_counting_total total = gk_counting_total_of(accumulators, window, dtype);
    if (divisor == 1)
        return gk_pack_float(result, total.is_negative, total.significand, total.exponent) &
               -(total.significand >> 63);
    /* The remainder corrects the quotient, so that the mean of equal values is that value. */
    double high = (double)(total.significand & ~gk_low_bits(11));
    double low = (double)(total.significand & gk_low_bits(11));
    double quotient = high / (double)divisor;
    quotient += (fma(-quotient, (double)divisor, high) + low) / (double)divisor;
    return gk_scale_to_float(result, total.is_negative ? -quotient : quotient, total.exponent - 63);
}

#endif

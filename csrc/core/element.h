/* Elements of any dtype as plain words, for host code and kernels. */
#ifndef GK_CORE_ELEMENT_H
#define GK_CORE_ELEMENT_H

#include <string.h>

#include "backend.h"
#include "core/inline.h"

GK_INLINE uint64_t gk_load(const void *data, int size, int64_t index) {
    switch (size) {
    case 1: return ((const uint8_t *)data)[index];
    case 2: return ((const uint16_t *)data)[index];
    case 4: return ((const uint32_t *)data)[index];
    default: return ((const uint64_t *)data)[index];
    }
}

GK_INLINE void gk_store(void *data, int size, int64_t index, uint64_t element) {
    switch (size) {
    case 1: ((uint8_t *)data)[index] = (uint8_t)element; break;
    case 2: ((uint16_t *)data)[index] = (uint16_t)element; break;
    case 4: ((uint32_t *)data)[index] = (uint32_t)element; break;
    default: ((uint64_t *)data)[index] = element; break;
    }
}

GK_INLINE int64_t gk_to_signed(int size, uint64_t element) {
    int unused_bits = 64 - 8 * size;
    return (int64_t)(element << unused_bits) >> unused_bits;
}

GK_INLINE uint64_t gk_bits_of_double(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

GK_INLINE uint32_t gk_bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

GK_INLINE double gk_double_of_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

GK_INLINE float gk_float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

GK_INLINE double gk_half_of_bits(uint64_t bits) {
    uint64_t exponent = bits >> 10 & 31;
    uint64_t fraction = bits & 1023;
    uint64_t widened = exponent == 31 ? 2047 : exponent + 1023 - 15;
    double magnitude = exponent == 0 ? (double)fraction * 0x1p-24
                                     : gk_double_of_bits(widened << 52 | fraction << 42);
    return bits >> 15 ? -magnitude : magnitude;
}

/* As NumPy casts any real dtype of up to 8 bytes. */
GK_INLINE double gk_to_double(gk_dtype dtype, uint64_t element) {
    switch (dtype.kind) {
    case GK_FLOAT:
        return dtype.size == 8   ? gk_double_of_bits(element)
               : dtype.size == 4 ? gk_float_of_bits((uint32_t)element)
                                 : gk_half_of_bits(element);
    case GK_BFLOAT: return gk_float_of_bits((uint32_t)element << 16);
    case GK_INT: return (double)gk_to_signed(dtype.size, element);
    case GK_BOOL: return element != 0;
    default: return (double)element;
    }
}

GK_INLINE bool gk_is_float(gk_dtype dtype) {
    return dtype.kind == GK_FLOAT || dtype.kind == GK_BFLOAT;
}

/* The stored bits of a float's significand. */
GK_INLINE int gk_fraction_bits(gk_dtype dtype) {
    return dtype.size == 8 ? 52 : dtype.size == 4 ? 23 : dtype.kind == GK_BFLOAT ? 7 : 10;
}

/* The exponent field of infinities and NaNs. Half of it is the bias. */
GK_INLINE int gk_special_exponent(gk_dtype dtype) {
    return (1 << (8 * dtype.size - 1 - gk_fraction_bits(dtype))) - 1;
}

/* The float nearest to significand * 2**(exponent - 63), with ties to even. Bit 63 of `significand`
 * is set, and so is bit 0 if any lower bits have been dropped. */
GK_INLINE uint64_t gk_pack_float(gk_dtype dtype, bool is_negative, uint64_t significand,
                                 int exponent) {
    int fraction_bits = gk_fraction_bits(dtype), special = gk_special_exponent(dtype);
    int biased = exponent + special / 2;
    int dropped = 63 - fraction_bits + (biased < 1 ? 1 - biased : 0);
    uint64_t magnitude = 0;
    if (biased >= special) {
        magnitude = (uint64_t)special << fraction_bits;
    } else if (dropped <= 64) {
        uint64_t kept = significand >> 1 >> (dropped - 1), rest = significand << (64 - dropped);
        /* The leading bit adds 1 to the exponent, and so does a carry from the rounding. */
        magnitude = ((uint64_t)(biased < 1 ? 0 : biased - 1) << fraction_bits) + kept +
                    ((rest | (kept & 1)) > (uint64_t)1 << 63);
    }
    return (uint64_t)is_negative << (8 * dtype.size - 1) | magnitude;
}

/* value * 2**scale, rounded to a float dtype. Every NaN gives the same bits. */
GK_INLINE uint64_t gk_scale_to_float(gk_dtype dtype, double value, int scale) {
    uint64_t bits = gk_bits_of_double(value), sign = bits >> 63 << (8 * dtype.size - 1);
    uint64_t infinity = (uint64_t)gk_special_exponent(dtype) << gk_fraction_bits(dtype);
    int exponent = (int)(bits >> 52 & 2047);
    uint64_t significand = (bits & gk_low_bits(52)) | (exponent ? (uint64_t)1 << 52 : 0);
    if (exponent == 2047)
        return bits << 12 ? infinity | (uint64_t)1 << (gk_fraction_bits(dtype) - 1)
                          : infinity | sign;
    if (significand == 0)
        return sign;
    int zeros = gk_leading_zeros(significand);
    return gk_pack_float(dtype, sign, significand << zeros,
                         (exponent ? exponent : 1) - 1023 + 11 - zeros + scale);
}

/* As NumPy casts float64 to a float dtype. */
GK_INLINE uint64_t gk_from_double(gk_dtype dtype, double value) {
    return gk_scale_to_float(dtype, value, 0);
}

#endif

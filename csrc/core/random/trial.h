/* What a counter-based sampler is given, what it gives back, and the uniform and normal variates
 * from which the others are made.
 *
 * A *trial* is one attempt at one element: a pure function of its parameters and some random words.
 */
#ifndef GK_CORE_RANDOM_TRIAL_H
#define GK_CORE_RANDOM_TRIAL_H

#include "core/random/elementary.h"

enum { GK_RANDOM_MAX_BLOCKS = 4 }; /* Of Philox, which each give two words. */

typedef struct gk_random_trial {
    /* A *group* of neighbouring elements may share these. A sampler computes what they share for
     * each `member`, and the compiler merges the copies. */
    uint64_t words[2 * GK_RANDOM_MAX_BLOCKS];
    int member;
    uint64_t parameters[2]; /* The bits of a float64, or an integer modulo 2**64. */
    /* Whether the parameters need the sampler's method for small ones. The CPU runs each method in
     * a loop of its own. */
    bool is_small;
} gk_random_trial;

typedef struct gk_random_variate {
    uint64_t bits;
    bool is_accepted;
} gk_random_variate;

GK_INLINE gk_random_variate gk_random_variate_of(uint64_t bits, bool is_accepted) {
    gk_random_variate variate = {bits, is_accepted};
    return variate;
}

GK_INLINE gk_random_variate gk_random_real_variate(double value, bool is_accepted) {
    return gk_random_variate_of(gk_bits_of_double(value), is_accepted);
}

GK_INLINE double gk_random_real(const gk_random_trial *trial, int parameter) {
    return gk_double_of_bits(trial->parameters[parameter]);
}

GK_INLINE uint32_t gk_random_half_word(const gk_random_trial *trial, int index) {
    return (uint32_t)(trial->words[index / 2] >> index % 2 * 32);
}

/* ---- Uniform variates ---- */

/* In [0, 1), from the top 53 bits. */
GK_INLINE double gk_random_unit(uint64_t bits) {
    return gk_scaled_bits(bits >> 32, -32) + gk_scaled_bits((uint32_t)bits >> 11, -53);
}

/* In (0, 1], and near 0 as fine as 64 bits allow: for logarithms and small probabilities. */
GK_INLINE double gk_random_fine_unit(uint64_t bits) {
    return gk_scaled_bits(bits >> 32, -32) + gk_scaled_bits((uint64_t)(uint32_t)bits * 2 + 1, -65);
}

/* In (-1/2, 1/2) and symmetric, from the low 52 bits. */
GK_INLINE double gk_random_centred(uint64_t bits) {
    return gk_double_of_bits(0x3FF0000000000001 | (bits & gk_low_bits(52))) - 1.5;
}

/* ---- Normal variates, by the method of Box and Muller (1958) ----
 *
 * The angle lies within pi / 4 of an axis. Of two more bits, one swaps the coordinates, and one
 * negates the cosine. The two coordinates are independent. */

GK_INLINE double gk_random_box_muller(uint64_t radial, uint64_t angular, int coordinate) {
    double radius = sqrt(-2 * gk_log(gk_random_fine_unit(radial)));
    double angle = gk_random_centred(angular) * GK_HALF_PI;
    double cosine = gk_double_of_bits(gk_bits_of_double(gk_cos(angle)) | (angular >> 63 << 63));
    double sine = gk_sin(angle);
    return radius * ((angular >> 62 & 1) == (uint64_t)coordinate ? cosine : sine);
}

/* The radius also takes the low 8 bits of `angular`, which lengthen its tail. */
GK_INLINE float gk_random_box_muller32(uint32_t radial, uint32_t angular, int coordinate) {
    float low_part = gk_float_of_bits(0x3F804000 | (angular & 0xFF) << 15) - 1;
    /* A uniform u if it is below a half, and otherwise u - 1, so that both ends are fine. */
    float offset = ((float)(int32_t)radial + low_part) * 0x1p-32F;
    float radius = sqrtf(-2 * gk_log32(offset < 0 ? 1 + offset : offset, offset));
    float angle =
        (gk_float_of_bits(0x3F800001 | (angular >> 7 & 0x7FFFFF)) - 1.5F) * (float)GK_HALF_PI;
    float cosine = gk_float_of_bits(gk_bits_of_float(gk_cos32(angle)) | (angular >> 31 << 31));
    float sine = gk_sin32(angle);
    return radius * ((angular >> 30 & 1) == (uint32_t)coordinate ? cosine : sine);
}

#endif

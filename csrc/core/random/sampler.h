/* A sampler: a distribution and its parameters, which turn draws (pcg64.h) into values. */
#ifndef GK_CORE_RANDOM_SAMPLER_H
#define GK_CORE_RANDOM_SAMPLER_H

#include "core/element.h"

typedef enum gk_random_distribution {
    GK_RANDOM_UNIFORM,
    GK_RANDOM_INTEGERS,        /* By Lemire's method. */
    GK_RANDOM_NORMAL,          /* By the ziggurat. */
    GK_RANDOM_EXPONENTIAL,     /* By the ziggurat. */
    GK_RANDOM_EXPONENTIAL_INV, /* By inversion, with the host's logarithm. */
} gk_random_distribution;

/* A distribution, the bits of a draw and the bytes of a value, packed in one integer. Kernels are
 * compiled for each variant and pass it as a constant, so every branch on it folds away. */
typedef int gk_random_variant;
#define GK_RANDOM_VARIANT(distribution, draw_bits, value_bytes)                                    \
    ((distribution) << 16 | (draw_bits) << 8 | (value_bytes))
#define GK_RANDOM_DISTRIBUTION(variant) ((variant) >> 16)
#define GK_RANDOM_DRAW_BITS(variant) ((variant) >> 8 & 0xFF)
#define GK_RANDOM_VALUE_BYTES(variant) ((variant) & 0xFF)
#define GK_RANDOM_DRAWS_PER_WORD(variant) (64 / GK_RANDOM_DRAW_BITS(variant))
#define GK_RANDOM_IS_ZIGGURAT(variant)                                                             \
    (GK_RANDOM_DISTRIBUTION(variant) == GK_RANDOM_NORMAL ||                                        \
     GK_RANDOM_DISTRIBUTION(variant) == GK_RANDOM_EXPONENTIAL)

/* Lists of variants, as X macros. The rejecting ones may leave a draw with no value. */
// clang-format off
#define GK_RANDOM_BOTH_WIDTHS(X, distribution)                                                     \
    X(GK_RANDOM_VARIANT(distribution, 64, 8))                                                      \
    X(GK_RANDOM_VARIANT(distribution, 32, 4))
#define GK_RANDOM_ZIGGURAT_VARIANTS(X)                                                             \
    GK_RANDOM_BOTH_WIDTHS(X, GK_RANDOM_NORMAL)                                                     \
    GK_RANDOM_BOTH_WIDTHS(X, GK_RANDOM_EXPONENTIAL)
#define GK_RANDOM_LEMIRE_VARIANTS(X)                                                               \
    GK_RANDOM_BOTH_WIDTHS(X, GK_RANDOM_INTEGERS)                                                   \
    X(GK_RANDOM_VARIANT(GK_RANDOM_INTEGERS, 32, 8))                                                \
    X(GK_RANDOM_VARIANT(GK_RANDOM_INTEGERS, 16, 2))                                                \
    X(GK_RANDOM_VARIANT(GK_RANDOM_INTEGERS, 8, 1))
#define GK_RANDOM_REJECTING_VARIANTS(X)                                                            \
    GK_RANDOM_ZIGGURAT_VARIANTS(X)                                                                 \
    GK_RANDOM_LEMIRE_VARIANTS(X)
#define GK_RANDOM_NEVER_REJECTING_GPU_VARIANTS(X)                                                  \
    GK_RANDOM_BOTH_WIDTHS(X, GK_RANDOM_UNIFORM)                                                    \
    X(GK_RANDOM_VARIANT(GK_RANDOM_INTEGERS, 1, 1))
#define GK_RANDOM_ALL_VARIANTS(X)                                                                  \
    GK_RANDOM_REJECTING_VARIANTS(X)                                                                \
    GK_RANDOM_NEVER_REJECTING_GPU_VARIANTS(X)                                                      \
    GK_RANDOM_BOTH_WIDTHS(X, GK_RANDOM_EXPONENTIAL_INV)
// clang-format on

typedef struct gk_random_sampler {
    gk_random_variant variant;
    /* A float64 is shift + scale * x, rounded twice. A shift of -0.0 changes nothing. */
    double shift, scale;
    /* An integer lies from low to low + range, inclusive. lemire.h explains `threshold`. */
    uint64_t low, range, threshold;
} gk_random_sampler;

GK_INLINE bool gk_random_can_reject(const gk_random_sampler *sampler) {
    return GK_RANDOM_IS_ZIGGURAT(sampler->variant) || sampler->threshold > 0;
}

/* Enough draws for `values`; with rejection, by over five standard deviations. */
int64_t gk_random_estimate_draws(const gk_random_sampler *sampler, int64_t values);

#endif

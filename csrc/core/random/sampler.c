/* Chooses the variant of a sampler for a dtype, as NumPy does, and estimates its draws. */
#include <math.h>

#include "core/random/random.h"

bool gk_random_float_sampler(gk_random_distribution distribution, double shift, double scale,
                             gk_dtype dtype, gk_random_sampler *sampler) {
    *sampler =
        (gk_random_sampler){.variant = GK_RANDOM_VARIANT(distribution, 8 * dtype.size, dtype.size),
                            .shift = shift,
                            .scale = scale};
    return distribution != GK_RANDOM_INTEGERS && dtype.kind == GK_FLOAT &&
           (dtype.size == 4 || dtype.size == 8);
}

bool gk_random_integer_sampler(uint64_t low, uint64_t range, gk_dtype dtype,
                               gk_random_sampler *sampler) {
    if (dtype.kind != GK_INT && dtype.kind != GK_UINT && dtype.kind != GK_BOOL)
        return false;
    int draw_bits = dtype.kind == GK_BOOL ? 1 : 8 * dtype.size;
    if (draw_bits == 64 && range <= UINT32_MAX)
        draw_bits = 32;
    gk_u128 possible_draws = (gk_u128)1 << draw_bits;
    *sampler =
        (gk_random_sampler){.variant = GK_RANDOM_VARIANT(GK_RANDOM_INTEGERS, draw_bits, dtype.size),
                            .low = low,
                            .range = range,
                            .threshold = (uint64_t)(possible_draws % ((gk_u128)range + 1))};
    return range < possible_draws;
}

static double mean_values_per_draw(const gk_random_sampler *sampler) {
    switch (GK_RANDOM_DISTRIBUTION(sampler->variant)) {
    case GK_RANDOM_NORMAL: return 0.978;
    case GK_RANDOM_EXPONENTIAL: return 0.967;
    default: return 1 - ldexp((double)sampler->threshold, -GK_RANDOM_DRAW_BITS(sampler->variant));
    }
}

int64_t gk_random_estimate_draws(const gk_random_sampler *sampler, int64_t values) {
    if (!gk_random_can_reject(sampler))
        return values;
    return (int64_t)((double)values / mean_values_per_draw(sampler) + 8 * sqrt((double)values));
}

/* The ziggurat's tables on the GPU, and a quick form of its fast-path test. */
#pragma once

#include "core/random/ziggurat.h"
#include "random/random.cuh"

namespace gk::random {

static_assert(GK_ZIGGURAT_LAYERS == BLOCK_THREADS, "each thread loads one layer of a ziggurat");

static __device__ const gk_ziggurat_table ziggurat_tables[GK_ZIGGURAT_TABLES] = {
#include "core/random/ziggurat_tables.inc"
};

template <gk_random_variant VARIANT>
using WidthOf = std::conditional_t<GK_RANDOM_VALUE_BYTES(VARIANT) == 8, double, float>;

/* The bits of a ziggurat's magnitude, or of a limit, that lie in the high half of a 64-bit draw: 29
 * for the normal, and 32 for the exponential. A 32-bit draw has all its magnitude in its own top
 * bits. */
template <gk_random_variant VARIANT>
__device__ __forceinline__ uint32_t top_bits(uint64_t magnitude) {
    if (GK_RANDOM_DRAW_BITS(VARIANT) == 32)
        return uint32_t(magnitude << 9);
    return uint32_t(magnitude >> (GK_RANDOM_DISTRIBUTION(VARIANT) == GK_RANDOM_NORMAL ? 23 : 21));
}

/* The fast-path test on top bits alone. True for every slow draw, and for hardly any other. */
template <gk_random_variant VARIANT>
__device__ __forceinline__ bool may_be_slow(const uint32_t *top_limits, uint64_t draw) {
    uint32_t top = GK_RANDOM_DRAW_BITS(VARIANT) == 32
                       ? uint32_t(draw)
                       : top_bits<VARIANT>(gk_ziggurat_magnitude(VARIANT, draw));
    return top >= top_limits[gk_ziggurat_layer(VARIANT, draw)];
}

} // namespace gk::random

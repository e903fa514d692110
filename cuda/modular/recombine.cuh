/* Recombines the int32 sums s_i of the GEMMs into outputs: pass 3 of core/modular/slices.h.
 *
 *   Limbs  sum(s_i * 256**i)                                      core/modular/mul_limbs.c
 *   CRT    sum(s_i * P / p_i) - q * P, q = round(sum(s_i / p_i))  core/modular/mul_multimodular.c
 */
#pragma once

#include "common.cuh"
#include "core/modular/slices.h"

namespace gk::modular {

/* Computes and writes a tile of HEIGHT x 1 outputs. `sums` points to s_0 of the first. */
template <bool WIDE, int HEIGHT>
__device__ __forceinline__ void recombine_tile(const gk_mod_recombine_args &args,
                                               gk_mod_segment tile, const int32_t *sums,
                                               int64_t row_pitch, int64_t sum_pitch) {
    const gk_mod_weights &weights = args.weights;

    /* 1. Start from the offset that cancels the biases. */
    gk_mod_dot dots[HEIGHT];
    double crt_quotients[HEIGHT];
    GK_MOD_FOR (row, HEIGHT) {
        dots[row] = gk_mod_dot_from(weights.offset);
        crt_quotients[row] = GK_MOD_CRT_QUOTIENT_START;
    }

    /* 2. Add weight_i * s_i, and s_i / p_i for the CRT's quotient q. */
    for (int i = 0; i < weights.sums; i++, sums += sum_pitch) {
        int32_t s[HEIGHT]; /* A tile that passes the last row stays within the padding. */
        GK_MOD_FOR (row, HEIGHT)
            s[row] = sums[row * row_pitch];
        GK_MOD_FOR (row, HEIGHT)
            gk_mod_dot_addmul(WIDE, &dots[row], weights.of_sum[i], s[row] + GK_MOD_SUM_BIAS);
        if (weights.is_crt) {
            GK_MOD_FOR (row, HEIGHT)
                crt_quotients[row] += s[row] * weights.crt_reciprocals[i];
        }
    }

    /* 3. For the CRT, subtract q * P. The cast rounds q, whose sum began at a bias + 0.5. */
    if (weights.is_crt) {
        GK_MOD_FOR (row, HEIGHT)
            gk_mod_dot_addmul(WIDE, &dots[row], weights.of_crt_quotient,
                              uint32_t(crt_quotients[row]));
    }

    /* 4. Add beta * c, reduce and write. */
    uint64_t words[HEIGHT];
    gk_mod_epilogue(WIDE, &args.product, tile, HEIGHT, dots, words);
}

} // namespace gk::modular

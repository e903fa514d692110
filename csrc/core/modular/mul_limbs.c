/* Multiplication by limbs: schoolbook multiplication in balanced base 256, with int8 GEMMs.
 *
 * With a = sum(a_i * 256**i) and b = sum(b_j * 256**j), whose limbs run from -128 to 127,
 *
 *   a @ b = sum(s_d * 256**d),  where  s_d = sum(a_i @ b_j for i + j = d).
 *
 * Layout: each row holds its limbs side by side, a_0 a_1 ... for `a` and ... b_1 b_0 for `b`. So
 * the pairs of one s_d are adjacent in both, and s_d is one GEMM of depth pairs * terms.
 *
 * Bound: s_d is exact in int32 while that depth is at most GK_MOD_MAX_GEMM_TERMS.
 */
#include "core/modular/mul_sliced.h"

/* Finds the fewest limbs. k limbs hold the 256**k integers up to 0x7F7F...7F, which must include a
 * representative of each residue, or else every entry of a narrow dtype. */
static void choose_encoding(const gk_mod_ring *ring, gk_dtype dtype, gk_mod_encoding *encoding) {
    encoding->is_crt = false;
    for (encoding->slices = 1;; encoding->slices++) {
        int unused_bits = 64 - 8 * encoding->slices;
        encoding->max_centred = 0x7F7F7F7F7F7F7F7F >> unused_bits;
        if (ring->modulus - 1 <= UINT64_MAX >> unused_bits)
            return;
        if (gk_modular_max_entry(dtype) <= encoding->max_centred) {
            encoding->max_centred = gk_modular_half_modulus(ring);
            return;
        }
    }
}

/* The pairs of s_d are a_i @ b_(d - i), for `count` values of i from `first` up. */
typedef struct {
    int first, count;
} limb_pairs;

static limb_pairs pairs_of_sum(const gk_modular_slicing *slicing, int d) {
    int first = (int)gk_max(0, d - slicing->b.slices + 1);
    int last = (int)gk_min(d, slicing->a.slices - 1);
    return (limb_pairs){.first = first, .count = last - first + 1};
}

/* Sums whose weight alpha * 256**d is 0, as modulo a power of two, are left out. */
void gk_modular_limb_slicing(const gk_mod_product *product, gk_modular_slicing *slicing) {
    const gk_mod_ring *ring = &product->ring;
    choose_encoding(ring, product->a.dtype, &slicing->a);
    choose_encoding(ring, product->b.dtype, &slicing->b);

    gk_mod_weights *weights = &slicing->weights;
    *weights = (gk_mod_weights){.is_crt = false};
    slicing->slice_products = 0;
    uint64_t weight = product->alpha;
    do {
        slicing->slice_products += pairs_of_sum(slicing, weights->sums).count;
        weights->of_sum[weights->sums++] = weight;
        weight = gk_mod_mul(ring, weight, gk_mod_reduce(true, ring, 256));
    } while (weight != 0 && weights->sums < slicing->a.slices + slicing->b.slices - 1);
}

int64_t gk_modular_limb_max_terms(const gk_modular_slicing *slicing) {
    int64_t max_pairs = gk_min(slicing->a.slices, slicing->b.slices);
    return GK_MOD_MAX_GEMM_TERMS / max_pairs;
}

void gk_modular_limb_layout(gk_mod_split_args *split, bool is_b) {
    split->row_pitch = split->depth * split->encoding.slices;
    split->slice_pitch = is_b ? -split->depth : split->depth;
    split->target += is_b ? split->row_pitch - split->depth : 0;
}

gk_mod_gemm_args gk_modular_limb_gemm(const gk_modular_slicing *slicing, gk_mod_gemm_args gemm,
                                      int d) {
    limb_pairs pairs = pairs_of_sum(slicing, d);
    gemm.a += pairs.first * gemm.depth;
    gemm.b += (slicing->b.slices - 1 - (d - pairs.first)) * gemm.depth;
    gemm.a_pitch *= slicing->a.slices;
    gemm.b_pitch *= slicing->b.slices;
    gemm.depth *= pairs.count;
    return gemm;
}

/* Arithmetic modulo any number from 1 to 2**64, with no division.
 *
 * A word is any unsigned number that is congruent to an entry, and a residue the least of them.
 * Functions that take `wide`, always as a constant, work on 64-bit words if it is set. If not, the
 * modulus is at most 2**32 and they work on 32-bit words, which is several times faster.
 */
#ifndef GK_CORE_MODULAR_RING_H
#define GK_CORE_MODULAR_RING_H

#include "core/inline.h"

typedef struct gk_ring {
    uint64_t modulus; /* 0 stands for 2**64, and wrapping arithmetic then needs no special case. */
    uint64_t inverse; /* (2**64 - 1) / modulus */
    /* The least multiples of the modulus that make every int32 and every int64 a word. */
    uint64_t narrow_lift, wide_lift;
    int shift;           /* Takes the modulus's leading bit to bit 63. */
    uint64_t reciprocal; /* (2**128 - 1) / (modulus << shift) - 2**64 */
} gk_ring;

static inline __attribute__((unused)) gk_ring gk_ring_of(uint64_t modulus) {
    gk_ring ring = {modulus, 0, 0, 0, 0, 0};
    if (modulus == 0)
        return ring;
    ring.inverse = UINT64_MAX / modulus;
    ring.narrow_lift = (INT32_MAX / modulus + 1) * modulus;
    ring.wide_lift = (INT64_MAX / modulus + 1) * modulus;
    ring.shift = __builtin_clzll(modulus);
    ring.reciprocal = (uint64_t)(~(gk_u128)0 / (modulus << ring.shift));
    return ring;
}

GK_INLINE bool gk_is_wide(const gk_ring *ring) { return ring->modulus - 1 > UINT32_MAX; }

/* Barrett's method. The quotient falls short by at most 1. */
GK_INLINE uint64_t gk_reduce(bool wide, const gk_ring *ring, uint64_t word) {
    if (wide) {
        word -= (uint64_t)((gk_u128)word * ring->inverse >> 64) * ring->modulus;
        return word >= ring->modulus ? word - ring->modulus : word;
    }
    uint32_t modulus = (uint32_t)ring->modulus, rest = (uint32_t)word;
    rest -= (uint32_t)((uint64_t)rest * (uint32_t)(ring->inverse >> 32) >> 32) * modulus;
    return rest >= modulus ? rest - modulus : rest;
}

/* `high` is a residue. From Moller and Granlund, "Improved division by invariant integers". */
GK_INLINE uint64_t gk_reduce_pair(const gk_ring *ring, uint64_t high, uint64_t low) {
    uint64_t divisor = ring->modulus << ring->shift;
    high = high << ring->shift | low >> 1 >> (63 - ring->shift);
    low <<= ring->shift;
    gk_u128 quotient = (gk_u128)ring->reciprocal * high + ((gk_u128)high << 64 | low);
    uint64_t rest = low - ((uint64_t)(quotient >> 64) + 1) * divisor;
    rest += rest > (uint64_t)quotient ? divisor : 0;
    rest -= rest >= divisor ? divisor : 0;
    return rest >> ring->shift;
}

/* ---- Residues in, residues out ---- */

GK_INLINE uint64_t gk_minus(const gk_ring *ring, uint64_t a, uint64_t b) {
    return a - b + (a < b ? ring->modulus : 0);
}

GK_INLINE uint64_t gk_negate(const gk_ring *ring, uint64_t a) { return gk_minus(ring, 0, a); }

GK_INLINE uint64_t gk_plus(const gk_ring *ring, uint64_t a, uint64_t b) {
    return gk_minus(ring, a, gk_negate(ring, b));
}

GK_INLINE uint64_t gk_times(const gk_ring *ring, uint64_t a, uint64_t b) {
    gk_u128 product = (gk_u128)a * b;
    return gk_reduce_pair(ring, (uint64_t)(product >> 64), (uint64_t)product);
}

/* `unit` has no factor in common with the modulus. Euclid's cofactors alternate in sign. */
GK_INLINE uint64_t gk_invert(const gk_ring *ring, uint64_t unit) {
    uint64_t larger = ring->modulus, earlier = 0, cofactor = ring->modulus != 1;
    bool is_negative = false;
    for (uint64_t smaller = unit; smaller > 1; is_negative = !is_negative) {
        uint64_t quotient = (larger - smaller) / smaller + 1; /* `larger` may stand for 2**64. */
        uint64_t rest = larger - quotient * smaller, next = earlier + quotient * cofactor;
        larger = smaller, smaller = rest;
        earlier = cofactor, cofactor = next;
    }
    return is_negative ? ring->modulus - cofactor : cofactor;
}

/* ---- Dot products of words, exact for fewer than 2**32 terms ---- */

/* The carries are those out of `high`, or with narrow words out of `low`. */
typedef struct gk_dot {
    uint64_t low, high;
    uint32_t carries;
} gk_dot;

GK_INLINE gk_dot gk_dot_of(uint64_t value) {
    gk_dot dot = {value, 0, 0};
    return dot;
}

#ifdef __CUDA_ARCH__ /* The compiler would compare, and not use the carry flag. */
GK_INLINE void gk_add_product(bool wide, gk_dot *dot, uint64_t a, uint64_t b) {
    if (wide) {
        gk_u128 product = (gk_u128)a * b;
        asm("{ .reg .u64 low; add.cc.u64 low, %0, %3; addc.cc.u64 %1, %1, %4; addc.u32 %2, %2, 0;"
            "  mov.b64 %0, low; }"
            : "+l"(dot->low), "+l"(dot->high), "+r"(dot->carries)
            : "l"((uint64_t)product), "l"((uint64_t)(product >> 64)));
        return;
    }
    asm("{ .reg .u32 low, high; mov.b64 {low, high}, %0;"
        "  mad.lo.cc.u32 low, %2, %3, low; madc.hi.cc.u32 high, %2, %3, high; addc.u32 %1, %1, 0;"
        "  mov.b64 %0, {low, high}; }"
        : "+l"(dot->low), "+r"(dot->carries)
        : "r"((uint32_t)a), "r"((uint32_t)b));
}
#else
GK_INLINE void gk_add_product(bool wide, gk_dot *dot, uint64_t a, uint64_t b) {
    if (wide) {
        gk_u128 product = (gk_u128)a * b, sum = ((gk_u128)dot->high << 64 | dot->low) + product;
        dot->low = (uint64_t)sum;
        dot->high = (uint64_t)(sum >> 64);
        dot->carries += sum < product;
        return;
    }
    uint64_t product = (uint64_t)(uint32_t)a * (uint32_t)b;
    dot->low += product;
    dot->carries += dot->low < product;
}
#endif

GK_INLINE uint64_t gk_reduce_dot(bool wide, const gk_ring *ring, gk_dot dot) {
    if (wide) {
        uint64_t high = dot.carries
                            ? gk_reduce_pair(ring, gk_reduce(true, ring, dot.carries), dot.high)
                            : gk_reduce(true, ring, dot.high);
        return gk_reduce_pair(ring, high, dot.low);
    }
    if (dot.carries) {
        uint64_t upper = gk_reduce(true, ring, (uint64_t)dot.carries << 32 | dot.low >> 32);
        dot.low = upper << 32 | (uint32_t)dot.low;
    }
    return gk_reduce(true, ring, dot.low);
}

/* With narrow words, `total` is below 2**96. */
GK_INLINE gk_dot gk_dot_of_total(bool wide, gk_u128 total) {
    uint64_t upper = (uint64_t)(total >> 64);
    gk_dot dot = {(uint64_t)total, wide ? upper : 0, wide ? 0 : (uint32_t)upper};
    return dot;
}

/* Of a sum whose terms' low and high 32 bits were added apart. */
GK_INLINE gk_dot gk_dot_of_halves(bool wide, uint64_t low, uint64_t high) {
    return gk_dot_of_total(wide, ((gk_u128)high << 32) + low);
}

#endif

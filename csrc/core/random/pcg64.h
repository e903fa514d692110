/* PCG64 (O'Neill's PCG XSL RR 128/64) as numpy.random.PCG64 runs it, with jump-ahead.
 *
 * A step of the linear congruential generator is state = a * state + c (mod 2**128). Its output,
 * a 64-bit "word", is a permutation of the state after the step. Affine maps compose, so n steps
 * are one such map too, a "jump", and any distance takes O(log n) multiplications.
 */
#ifndef GK_CORE_RANDOM_PCG64_H
#define GK_CORE_RANDOM_PCG64_H

#include "core/inline.h"

/* ---- Jump-ahead ---- */

/* The map state -> multiplier * state + increment. */
typedef struct gk_pcg64_jump {
    gk_u128 multiplier, increment;
} gk_pcg64_jump;

#define GK_PCG64_MULTIPLIER ((gk_u128)0x2360ED051FC65DA4 << 64 | 0x4385DF649FCCF645)

GK_INLINE gk_pcg64_jump gk_pcg64_one_step(gk_u128 increment) {
    gk_pcg64_jump step = {GK_PCG64_MULTIPLIER, increment};
    return step;
}

GK_INLINE gk_u128 gk_pcg64_apply(gk_pcg64_jump jump, gk_u128 state) {
#ifdef __CUDA_ARCH__
    /* In 32-bit limbs. Products that start at even limbs (e) and at odd limbs (o) are summed apart,
     * so that each lo/hi pair is one wide multiply-add. That takes two thirds of the instructions
     * of the compiler's own 128-bit product. */
    uint64_t low, high;
    asm("{ .reg .u32 s<4>, m<4>, e<4>, o<4>;"
        "  mov.b64 {s0, s1}, %2; mov.b64 {m0, m1}, %4; mov.b64 {e0, e1}, %6;"
        "  mov.b64 {s2, s3}, %3; mov.b64 {m2, m3}, %5; mov.b64 {e2, e3}, %7;"
        "  mad.lo.cc.u32 e0, s0, m0, e0;  madc.hi.cc.u32 e1, s0, m0, e1;"
        "  madc.lo.cc.u32 e2, s0, m2, e2; madc.hi.u32 e3, s0, m2, e3;"
        "  mad.lo.cc.u32 e2, s1, m1, e2;  madc.hi.u32 e3, s1, m1, e3;"
        "  mad.lo.cc.u32 e2, s2, m0, e2;  madc.hi.u32 e3, s2, m0, e3;"
        "  mul.lo.u32 o1, s0, m1;         mul.hi.u32 o2, s0, m1;"
        "  mad.lo.cc.u32 o1, s1, m0, o1;  madc.hi.cc.u32 o2, s1, m0, o2;"
        "  madc.lo.u32 e3, s0, m3, e3;    mul.lo.u32 o3, s1, m2;"
        "  mad.lo.u32 o3, s2, m1, o3;     mad.lo.u32 o3, s3, m0, o3;"
        "  add.cc.u32 e1, e1, o1; addc.cc.u32 e2, e2, o2; addc.u32 e3, e3, o3;"
        "  mov.b64 %0, {e0, e1}; mov.b64 %1, {e2, e3}; }"
        : "=l"(low), "=l"(high)
        : "l"((uint64_t)state), "l"((uint64_t)(state >> 64)), "l"((uint64_t)jump.multiplier),
          "l"((uint64_t)(jump.multiplier >> 64)), "l"((uint64_t)jump.increment),
          "l"((uint64_t)(jump.increment >> 64)));
    return (gk_u128)high << 64 | low;
#else
    return state * jump.multiplier + jump.increment;
#endif
}

GK_INLINE gk_pcg64_jump gk_pcg64_compose(gk_pcg64_jump first, gk_pcg64_jump second) {
    gk_pcg64_jump both = {first.multiplier * second.multiplier,
                          gk_pcg64_apply(second, first.increment)};
    return both;
}

/* `jump` applied `count` times, by repeated squaring. */
GK_INLINE gk_pcg64_jump gk_pcg64_power(gk_pcg64_jump jump, uint64_t count) {
    gk_pcg64_jump power = {.multiplier = 1, .increment = 0};
    for (; count; count /= 2, jump = gk_pcg64_compose(jump, jump))
        if (count % 2)
            power = gk_pcg64_compose(power, jump);
    return power;
}

/* Sets `multiples[k]` to `jump` applied k times, for k < count. */
GK_INLINE void gk_pcg64_tabulate(gk_pcg64_jump jump, int count, gk_pcg64_jump *multiples) {
    gk_pcg64_jump multiple = {.multiplier = 1, .increment = 0};
    for (int k = 0; k < count; k++, multiple = gk_pcg64_compose(multiple, jump))
        multiples[k] = multiple;
}

/* The state `steps` further on. `pow2_jumps[k]` is the jump of 2**k steps. */
GK_INLINE gk_u128 gk_pcg64_advance(const gk_pcg64_jump *pow2_jumps, gk_u128 state, uint64_t steps) {
    for (; steps; steps &= steps - 1)
        state = gk_pcg64_apply(pow2_jumps[gk_lowest_bit(steps)], state);
    return state;
}

/* ---- Output ---- */

/* XSL RR: the exclusive or of the state's halves, rotated right by the state's top 6 bits. */
GK_INLINE uint64_t gk_pcg64_output(gk_u128 state) {
    uint64_t high = (uint64_t)(state >> 64);
    uint64_t folded = high ^ (uint64_t)state;
    uint32_t rotation = (uint32_t)(high >> 32) >> 26;
#ifdef __CUDA_ARCH__ /* Half the instructions of two 64-bit shifts. */
    uint32_t lower = (uint32_t)(rotation < 32 ? folded : folded >> 32);
    uint32_t upper = (uint32_t)(rotation < 32 ? folded >> 32 : folded);
    return (uint64_t)__funnelshift_r(upper, lower, rotation) << 32 |
           __funnelshift_r(lower, upper, rotation);
#else
    return folded >> rotation | folded << (-rotation & 63);
#endif
}

/* ---- NumPy's stream of draws ---- */

/* A "draw" is a uniform integer of 1, 8, 16, 32 or 64 bits, which a sampler consumes. NumPy cuts
 * each word into draws from the low end, and buffers the rest. */
typedef struct gk_pcg64_stream {
    gk_u128 state, increment;
    /* The top half of the last word that was split: NumPy's `uinteger`. It stays buffered across
     * calls, and across 64-bit draws. */
    uint32_t uinteger;
    bool has_uint32;
    /* What is left of a 32-bit half that was split further. NumPy drops this when a call ends. */
    uint32_t buffer;
    int buffered_bits;
} gk_pcg64_stream;

GK_INLINE uint64_t gk_pcg64_next64(gk_pcg64_stream *stream) {
    stream->state = gk_pcg64_apply(gk_pcg64_one_step(stream->increment), stream->state);
    return gk_pcg64_output(stream->state);
}

GK_INLINE uint32_t gk_pcg64_next32(gk_pcg64_stream *stream) {
    stream->has_uint32 = !stream->has_uint32;
    if (!stream->has_uint32)
        return stream->uinteger;
    uint64_t word = gk_pcg64_next64(stream);
    stream->uinteger = (uint32_t)(word >> 32);
    return (uint32_t)word;
}

GK_INLINE uint64_t gk_pcg64_next_draw(gk_pcg64_stream *stream, int draw_bits) {
    if (draw_bits >= 32)
        return draw_bits == 64 ? gk_pcg64_next64(stream) : gk_pcg64_next32(stream);
    if (stream->buffered_bits == 0) {
        stream->buffer = gk_pcg64_next32(stream);
        stream->buffered_bits = 32;
    }
    uint64_t draw = stream->buffer & gk_low_bits(draw_bits);
    stream->buffer >>= draw_bits;
    stream->buffered_bits -= draw_bits;
    return draw;
}

/* Whether the next draw is the first of a new word. */
GK_INLINE bool gk_pcg64_is_word_aligned(const gk_pcg64_stream *stream, int draw_bits) {
    return draw_bits == 64 || (!stream->has_uint32 && stream->buffered_bits == 0);
}

/* The stream at draw number `index` of the word that follows `state`. */
GK_INLINE gk_pcg64_stream gk_pcg64_stream_at(gk_u128 state, gk_u128 increment, int draw_bits,
                                             int index) {
    gk_pcg64_stream stream = {.state = state,
                              .increment = increment,
                              .uinteger = 0,
                              .has_uint32 = false,
                              .buffer = 0,
                              .buffered_bits = 0};
    for (int skipped = 0; skipped < index; skipped++)
        gk_pcg64_next_draw(&stream, draw_bits);
    return stream;
}

/* Moves a word-aligned stream past `draws`. The last word is generated, to buffer its top half. */
GK_INLINE void gk_pcg64_skip(gk_pcg64_stream *stream, int draw_bits, int64_t draws) {
    if (draws == 0)
        return;
    int64_t per_word = 64 / draw_bits, words = (draws - 1) / per_word;
    gk_pcg64_jump jump = gk_pcg64_power(gk_pcg64_one_step(stream->increment), (uint64_t)words);
    stream->state = gk_pcg64_apply(jump, stream->state);
    for (draws -= words * per_word; draws > 0; draws--)
        gk_pcg64_next_draw(stream, draw_bits);
}

GK_INLINE uint64_t gk_pcg64_extract_draw(uint64_t word, int draw_bits, int index) {
    return draw_bits == 64 ? word : word >> index * draw_bits & gk_low_bits(draw_bits);
}

#endif

/* Philox for many positions at once, in a file that is compiled for each SIMD level. */
#ifndef GK_CPU_PHILOX_SIMD_H
#define GK_CPU_PHILOX_SIMD_H

#include <string.h>

#include "core/philox.h"
#include "cpu/simd.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

enum { GK_PHILOX_VECTOR_BLOCKS = 128, GK_PHILOX_LANES = GK_VECTOR_BYTES / sizeof(uint32_t) };

typedef uint64_t gk_philox_vector __attribute__((vector_size(GK_VECTOR_BYTES)));

/* The 64-bit products of `b` and each lane's low 32 bits. */
GK_INLINE gk_philox_vector gk_philox_multiply(gk_philox_vector a, uint64_t b) {
#ifdef __AVX512F__
    return (gk_philox_vector)_mm512_mul_epu32((__m512i)a, _mm512_set1_epi64((long long)b));
#elif defined(__AVX2__)
    return (gk_philox_vector)_mm256_mul_epu32((__m256i)a, _mm256_set1_epi64x((long long)b));
#elif defined(__SSE2__)
    return (gk_philox_vector)_mm_mul_epu32((__m128i)a, _mm_set1_epi64x((long long)b));
#else
    return (a & UINT32_MAX) * b;
#endif
}

/* One round of gk_philox_generate in the low half of each lane. The high halves mean nothing. */
GK_INLINE void gk_philox_vector_round(gk_philox_vector state[4], const gk_philox_vector key[2]) {
    gk_philox_vector product0 = gk_philox_multiply(state[0], GK_PHILOX_MULTIPLIER_0);
    gk_philox_vector product1 = gk_philox_multiply(state[2], GK_PHILOX_MULTIPLIER_1);
    state[0] = product1 >> 32 ^ state[1] ^ key[0];
    state[1] = product1;
    state[2] = product0 >> 32 ^ state[3] ^ key[1];
    state[3] = product0;
}

typedef struct {
    gk_philox_vector round_keys[GK_PHILOX_ROUNDS][2];
} gk_philox_vector_key;

GK_INLINE void gk_philox_broadcast_key(gk_philox_vector_key *wide, const gk_philox_key *key) {
    for (int round = 0; round < GK_PHILOX_ROUNDS; round++)
        for (int half = 0; half < 2; half++)
            wide->round_keys[round][half] = (gk_philox_vector){0} + key->round_keys[round][half];
}

/* gk_philox_generate for `count` positions, rounded up to whole vectors. The even and the odd
 * positions are computed apart, and interleaved. */
GK_OUTLINE void gk_philox_generate_many(const gk_philox_vector_key *key, uint64_t position,
                                        uint64_t time, int64_t count,
                                        uint32_t random[4][GK_PHILOX_VECTOR_BLOCKS]) {
    gk_philox_vector positions, times = (gk_philox_vector){0} + time;
    for (int lane = 0; lane < GK_PHILOX_LANES / 2; lane++)
        positions[lane] = position + 2 * (uint64_t)lane;
    for (int64_t index = 0; index < count;
         index += GK_PHILOX_LANES, positions += (uint64_t)GK_PHILOX_LANES) {
        gk_philox_vector even[4] = {positions, times, times >> 32, positions >> 32};
        gk_philox_vector odd[4] = {positions + 1, times, times >> 32, (positions + 1) >> 32};
#pragma GCC unroll 10
        for (int round = 0; round < GK_PHILOX_ROUNDS; round++) {
            gk_philox_vector_round(even, key->round_keys[round]);
            gk_philox_vector_round(odd, key->round_keys[round]);
        }
        for (int word = 0; word < 4; word++) {
            gk_philox_vector both = (even[word] & UINT32_MAX) | odd[word] << 32;
            memcpy(&random[word][index], &both, sizeof both);
        }
    }
}

/* The same for any `positions`, which are offsets from `base`. Each block gives two words of 64
 * bits, with the first of each pair of 32 in the low half. */
GK_OUTLINE void gk_philox_generate_at(const gk_philox_vector_key *key, uint64_t base,
                                      const uint64_t *positions, uint64_t time, int64_t count,
                                      uint64_t *first_words, uint64_t *second_words) {
    enum { LANES = GK_PHILOX_LANES / 2, AT_ONCE = 2 };
    gk_philox_vector times = (gk_philox_vector){0} + time;
    for (int64_t index = 0; index < count; index += GK_PHILOX_LANES) {
        gk_philox_vector states[AT_ONCE][4];
        for (int64_t i = 0; i < AT_ONCE; i++) {
            gk_philox_vector at;
            memcpy(&at, positions + index + i * LANES, sizeof at);
            states[i][0] = at += base;
            states[i][1] = times;
            states[i][2] = times >> 32;
            states[i][3] = at >> 32;
        }
#pragma GCC unroll 10
        for (int round = 0; round < GK_PHILOX_ROUNDS; round++)
            for (int i = 0; i < AT_ONCE; i++)
                gk_philox_vector_round(states[i], key->round_keys[round]);
        for (int64_t i = 0; i < AT_ONCE; i++) {
            gk_philox_vector first = (states[i][0] & UINT32_MAX) | states[i][1] << 32;
            gk_philox_vector second = (states[i][2] & UINT32_MAX) | states[i][3] << 32;
            memcpy(first_words + index + i * LANES, &first, sizeof first);
            memcpy(second_words + index + i * LANES, &second, sizeof second);
        }
    }
}

#endif

/* Philox4x32-10, of Salmon, Moraes, Dror and Shaw (2011): 128 random bits for any counter. */
#ifndef GK_CORE_PHILOX_H
#define GK_CORE_PHILOX_H

#include "core/inline.h"

enum { GK_PHILOX_ROUNDS = 10 };

#define GK_PHILOX_MULTIPLIER_0 UINT64_C(0xD2511F53)
#define GK_PHILOX_MULTIPLIER_1 UINT64_C(0xCD9E8D57)

typedef struct gk_philox_key {
    uint32_t round_keys[GK_PHILOX_ROUNDS][2];
} gk_philox_key;

GK_INLINE void gk_philox_seed(gk_philox_key *key, uint64_t seed) {
    for (uint32_t round = 0; round < GK_PHILOX_ROUNDS; round++) {
        key->round_keys[round][0] = (uint32_t)seed + round * 0x9E3779B9U;
        key->round_keys[round][1] = (uint32_t)(seed >> 32) + round * 0xBB67AE85U;
    }
}

/* The counter is (position, time). Its 32-bit parts are in the order that lets neighbouring
 * positions and times share the most work in the first rounds. */
GK_INLINE void gk_philox_generate(const gk_philox_key *key, uint64_t position, uint64_t time,
                                  uint32_t random[4]) {
    random[0] = (uint32_t)position;
    random[1] = (uint32_t)time;
    random[2] = (uint32_t)(time >> 32);
    random[3] = (uint32_t)(position >> 32);
    GK_UNROLL
    for (int round = 0; round < GK_PHILOX_ROUNDS; round++) {
        uint64_t product0 = GK_PHILOX_MULTIPLIER_0 * random[0];
        uint64_t product1 = GK_PHILOX_MULTIPLIER_1 * random[2];
        random[0] = (uint32_t)(product1 >> 32) ^ random[1] ^ key->round_keys[round][0];
        random[1] = (uint32_t)product1;
        random[2] = (uint32_t)(product0 >> 32) ^ random[3] ^ key->round_keys[round][1];
        random[3] = (uint32_t)product0;
    }
}

#endif

/* A single pass: one kernel generates each draw once, and writes exactly the wanted values.
 *
 * A sampler that rejects nothing puts draw i at index i, and the host finds the final state by
 * jump-ahead, with no wait. One that rejects is compacted in the same kernel, which reports through
 * mapped memory how many draws it consumed.
 *
 * For a ziggurat the kernel speculates: it writes tails and near-ties by its own maths library, and
 * lists those that another library might change. The host checks each by its own, and patches the
 * few values that differ. If more than a value was wrong, the pass is abandoned, and a round
 * (round.h) does its work.
 */
#ifndef GK_CORE_RANDOM_PASS_H
#define GK_CORE_RANDOM_PASS_H

#include "core/random/pcg64.h"
#include "core/random/sampler.h"

enum {
    GK_RANDOM_HEAD_BYTES = 64,                /* A word's worth of bools. */
    GK_RANDOM_MAX_COMPACTED_DRAWS = 24 << 20, /* In one pass. */
    GK_RANDOM_MAX_SLOW_DRAWS = 256,           /* In a block, which has a thread for each. */
    GK_RANDOM_MAX_ATTEMPT_DRAWS = 127,        /* So that its outcome fits a byte. */
};

/* An attempt that depends on the maths library, as the kernel made it. */
typedef struct gk_random_speculation {
    uint64_t value;
    union {
        double tail_uniform; /* Unless it is a near-tie. */
        struct {
            uint32_t position; /* Of its first draw, in the pass. */
            uint32_t outcome;  /* From gk_random_outcome. */
        } near_tie;
    };
    int32_t index; /* Of its value in the result. Negative if it has none there. */
    bool is_near_tie;
} gk_random_speculation;

/* In mapped memory, which the host clears before a pass. */
typedef struct gk_random_report {
    int32_t values, draws; /* Written, and consumed by those. */
    int32_t speculation_count;
    int32_t is_abandoned;
} gk_random_report;

typedef struct gk_random_pass {
    gk_random_sampler sampler;
    gk_u128 state, increment; /* Before the step for the first word. */
    int64_t draws;            /* To generate, at least. */
    int64_t wanted_values;    /* Perhaps none. */
    void *values;
    /* What the host sampled from the buffered part of a word, to be stored just before `values`. */
    int head_bytes;
    uint64_t head[GK_RANDOM_HEAD_BYTES / sizeof(uint64_t)];
    /* Mapped memory, for samplers that reject. */
    gk_random_report *report;
    gk_random_speculation *speculations;
    /* A ziggurat's pass is abandoned if it exceeds one of these. */
    int speculation_capacity, max_slow_draws, max_attempt_draws;
} gk_random_pass;

#endif

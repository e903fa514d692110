/* The range pass: one read of the keys, which reduces their codes by min, max, OR and AND.
 *
 * The same read speculates that the range is narrow, and counts each key in a *cyclic histogram*,
 * at code % bins. If max_code - min_code < bins, no two codes share a bin there, so the counts are
 * the true histogram, rotated, and no second read is needed.
 */
#ifndef GK_CORE_COUNTING_RANGE_PASS_H
#define GK_CORE_COUNTING_RANGE_PASS_H

#include "core/counting/keys.h"

/* The minimum and the AND are stored complemented. Every field then starts as zero and only grows,
 * so that clearing the memory initialises it. */
typedef struct gk_counting_range {
    uint64_t max_code, not_min_code;
    uint64_t ones, zeros;       /* The bits that are set in some code, and clear in some. */
    uint64_t counts_incomplete; /* Nonzero if the cyclic histogram lacks some keys. */
    uint64_t finished_blocks;   /* A GPU's own count, which is zero again after each chunk. */
} gk_counting_range;

GK_INLINE void gk_counting_merge_range(gk_counting_range *range, const gk_counting_range *other) {
    range->max_code = other->max_code > range->max_code ? other->max_code : range->max_code;
    range->not_min_code =
        other->not_min_code > range->not_min_code ? other->not_min_code : range->not_min_code;
    range->ones |= other->ones;
    range->zeros |= other->zeros;
    range->counts_incomplete |= other->counts_incomplete;
}

/* Narrows the bins of `keys` to the range. */
GK_INLINE void gk_counting_apply_range(gk_counting_keys *keys, const gk_counting_range *range) {
    keys->min_code = ~range->not_min_code;
    keys->max_bin = range->max_code - keys->min_code;
}

/* How many low bits are the same in every key. */
GK_INLINE int gk_counting_common_low_bits(const gk_counting_range *range) {
    uint64_t varying_bits = range->ones & range->zeros;
    return varying_bits ? gk_lowest_bit(varying_bits) : 0;
}

#endif

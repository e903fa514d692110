/* NumPy's Fisher-Yates shuffle, and a way to the same order with no serial loop over the items.
 *
 * Step i, from n - 1 down to 1, swaps item i with its *target*: the first draw that, masked to the
 * bits of i, is at most i. The steps with one mask are a *binade*.
 *
 * Which step a draw serves depends on all the rejections before it, but lies within a few sqrt(n)
 * of its expectation. So a draw far below that is *sure* to be accepted, and one far above it to be
 * rejected. The host decides the few *doubtful* ones in order, and the last pass verifies them all.
 *
 * A stable sort then groups the steps by target. A step gives its item what its target held: the
 * target's own number, or what the latest step with that target brought, which is found by
 * following a short chain of such steps.
 */
#ifndef GK_CORE_RANDOM_PERMUTATION_H
#define GK_CORE_RANDOM_PERMUTATION_H

#include "backend.h"
#include "core/random/pcg64.h"

enum { GK_RANDOM_BINADE_TILE = 1024 /* Draws. */ };

/* A GPU takes fewer than this many items. */
#define GK_RANDOM_MAX_PARALLEL_ITEMS ((int64_t)1 << 31)

typedef enum gk_random_binade_pass {
    GK_RANDOM_COUNT_DRAWS,   /* Fills `counts`. */
    GK_RANDOM_LIST_DOUBTFUL, /* Fills `doubtful` with each one's slack. */
    GK_RANDOM_WRITE_TARGETS, /* Fills `targets` and `outcome`. */
} gk_random_binade_pass;

typedef struct gk_random_binade_outcome {
    int64_t draws_used; /* 0 if there were too few. */
    int64_t is_wrong;   /* Whether a draw that seemed sure was not. */
} gk_random_binade_outcome;

typedef struct gk_random_binade {
    int64_t first_step, last_step; /* The last is a power of two. */
    double margin;                 /* Around the expected step, within which a draw is doubtful. */
    const uint32_t *draws;
    int64_t tiles;
    /* For each tile, sure draws << 32 | doubtful draws; and then the prefix sums of that. */
    int64_t *counts;
    /* A doubtful draw's *slack* is the most doubtful ones that may be accepted before it, if it is
     * to be accepted too. The host replaces it by how many are, and appends the total. */
    int32_t *doubtful;
    uint32_t *targets; /* [step] */
    gk_random_binade_outcome *outcome;
} gk_random_binade;

typedef struct gk_random_swaps {
    int64_t count;
    const uint32_t *targets; /* Ascending. */
    const int64_t *steps;    /* The step of each, ascending for one target. */
    uint32_t *sources;       /* Cleared, for each item's latest step that is not its own. */
    int64_t *permutation;
} gk_random_swaps;

#endif

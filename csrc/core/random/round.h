/* A round: rejection sampling in parallel, by stream compaction over a stretch of PCG64's stream.
 *
 * The stretch is cut into tiles of 2048 draws, each reached by jump-ahead, and a tile into 32
 * subtiles of 64 draws, so that a uint64_t mask has a bit for each draw. A draw gives one value or
 * none. The steps, which fill.c runs and ops.h lists:
 *
 *   1. The count pass counts the values of each tile.
 *   2. An exclusive prefix sum turns the counts into offsets in the result.
 *   3. The boundary check completes the pass result, which the host downloads.
 *   4. The write pass generates the draws again, and writes the values of each tile at its offset.
 *   5. For a ziggurat, the values of the host fallback are patched in (fallback.h).
 *
 * A sampler that rejects nothing needs only step 4. A ziggurat's count pass speculates twice: on
 * the carry into a tile (ziggurat_parse.h), and on the maths library (fallback.h). Both are
 * checked. A wrong guess invalidates the tiles from there on, and the round reruns without them.
 *
 * The CPU does all its work in rounds. A GPU does only what does not suit a single pass (pass.h).
 */
#ifndef GK_CORE_RANDOM_ROUND_H
#define GK_CORE_RANDOM_ROUND_H

#include "core/random/pcg64.h"
#include "core/random/sampler.h"

enum {
    GK_RANDOM_SUBTILE_DRAWS = 64,
    GK_RANDOM_TILE_SUBTILES = 32,
    GK_RANDOM_TILE_DRAWS = GK_RANDOM_SUBTILE_DRAWS * GK_RANDOM_TILE_SUBTILES,
    GK_RANDOM_ROUND_DRAWS_LOG2 = 30, /* The longest round: some milliseconds of a GPU. */
    GK_RANDOM_POW2_JUMPS = GK_RANDOM_ROUND_DRAWS_LOG2 + 2,
};

#define GK_RANDOM_SUBTILE_WORDS(variant)                                                           \
    (GK_RANDOM_SUBTILE_DRAWS / GK_RANDOM_DRAWS_PER_WORD(variant))
#define GK_RANDOM_TILE_WORDS(variant) (GK_RANDOM_TILE_DRAWS / GK_RANDOM_DRAWS_PER_WORD(variant))

/* A ziggurat's attempt may run over the end of a tile. The carry is how many draws it consumes
 * beyond that end. */
typedef struct gk_random_tile_carry {
    int32_t in;  /* What the count pass assumed of the previous tile. */
    int32_t out; /* What follows from that for the next tile. */
} gk_random_tile_carry;

/* An attempt that the host must repeat. The host overwrites the request with the value. */
typedef union gk_random_fallback {
    struct {
        uint32_t position;           /* Of the attempt's first draw, in the round. */
        uint32_t speculated_outcome; /* From gk_random_outcome. */
    } request;
    uint64_t value;
} gk_random_fallback;

/* What the count pass and the boundary check tell the host. */
typedef struct gk_random_pass_result {
    /* The most tiles that give fewer than `wanted_values`, with the values that they give and the
     * draws that they consume, the last carry included. */
    int64_t tiles, values, draws;
    uint32_t fallbacks; /* Requests made, including those beyond `fallback_capacity`. */
    /* From the first invalidated tile to `tiles` of the round. Counted from that end, 0 means none,
     * and an atomic maximum keeps the earliest. */
    uint32_t invalid_tiles;
} gk_random_pass_result;

typedef struct gk_random_round {
    gk_random_sampler sampler;
    gk_u128 state;                                      /* Before the step for the first word. */
    gk_pcg64_jump pow2_jumps[GK_RANDOM_POW2_JUMPS];     /* Entry k jumps 2**k steps. */
    gk_pcg64_jump short_jumps[GK_RANDOM_SUBTILE_DRAWS]; /* Entry k jumps k steps. */
    int64_t tiles;         /* To count, in steps 1 to 3; and then to write. */
    int64_t wanted_values; /* What the output has room for. */

    /* All pointers are to the back end's memory. These two are null if nothing is rejected. */
    int64_t *offsets; /* `tiles` + 1 entries: first the counts, then their prefix sums. */
    gk_random_pass_result *pass_result;

    /* For ziggurats only. */
    bool look_back;         /* Guess a carry by parsing the previous tile, rather than as 0. */
    uint64_t *accept_masks; /* For each subtile, the draws that give a value. */
    gk_random_tile_carry *carries;
    gk_random_fallback *fallbacks;
    int64_t fallback_capacity;
} gk_random_round;

/* Invalidates `tile` and all later tiles. */
GK_INLINE void gk_random_invalidate(const gk_random_round *round, int64_t tile) {
    gk_atomic_max(&round->pass_result->invalid_tiles, (uint32_t)(round->tiles - tile));
}

/* Step 3, for one of the boundaries 0 to `tiles`. Boundary i is the start of tile i. */
GK_INLINE void gk_random_check_boundary(const gk_random_round *round, int64_t boundary) {
    /* The carry that a tile assumed must be the one that the previous tile produced. */
    bool is_last = boundary == round->tiles;
    int carry = round->carries && boundary > 0 ? round->carries[boundary - 1].out : 0;
    if (round->carries && !is_last && round->carries[boundary].in != carry)
        gk_random_invalidate(round, boundary);
    /* The round ends at the last boundary with fewer than `wanted_values` before it. */
    if (round->offsets[boundary] < round->wanted_values &&
        (is_last || round->offsets[boundary + 1] >= round->wanted_values)) {
        round->pass_result->tiles = boundary;
        round->pass_result->values = round->offsets[boundary];
        round->pass_result->draws = boundary * GK_RANDOM_TILE_DRAWS + carry;
    }
}

#endif

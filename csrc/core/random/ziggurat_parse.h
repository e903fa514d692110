/* The ziggurat's count pass: parses a stream of draws into attempts of varying length.
 *
 * A slow attempt consumes the draws after its first, even beyond the end of its subtile or tile:
 * the carry. So whether a draw starts an attempt depends on all earlier draws. But nearly every
 * attempt takes one draw, and a parse from a wrong start soon falls into step with the true one.
 * A task or warp therefore guesses the carry into its first tile by looking back: it parses the
 * previous tile from a carry of 0. gk_random_check_boundary verifies each guess.
 *
 * The parse leaves an accept mask for each subtile, so the write pass needs no parse of its own.
 */
#ifndef GK_CORE_RANDOM_ZIGGURAT_PARSE_H
#define GK_CORE_RANDOM_ZIGGURAT_PARSE_H

#include "core/random/fallback.h"
#include "core/random/round.h"
#include "core/random/ziggurat.h"

/* The parse of one subtile. */
typedef struct gk_ziggurat_parse {
    uint64_t discarded; /* A mask of the draws that slow attempts leave with no value. */
    int end;            /* The index after the last slow attempt, which may pass the subtile. */
} gk_ziggurat_parse;

/* A mask of the first `count` draws of a subtile, for any count. */
GK_INLINE uint64_t gk_ziggurat_first_draws(int count) {
    return count < GK_RANDOM_SUBTILE_DRAWS ? gk_low_bits(count) : ~(uint64_t)0;
}

/* Runs the slow attempts of the subtile that follows `state`.
 *
 * `slow_mask` has every draw that misses the fast path, may have others, and has none of the carry.
 * `short_jumps` is the round's table, in whichever memory is fast. A fallback that is requested by
 * a parse that proves wrong does no harm, since only accepted draws are patched. */
GK_INLINE gk_ziggurat_parse gk_ziggurat_parse_subtile(gk_random_variant variant,
                                                      const gk_random_round *round,
                                                      const gk_ziggurat_table *table,
                                                      const gk_pcg64_jump *short_jumps,
                                                      int64_t subtile, gk_u128 state,
                                                      uint64_t slow_mask, bool request_fallbacks) {
    gk_ziggurat_parse parse = {.discarded = 0, .end = 0};
    for (; slow_mask; slow_mask &= ~gk_ziggurat_first_draws(parse.end)) {
        int start = gk_lowest_bit(slow_mask), per_word = GK_RANDOM_DRAWS_PER_WORD(variant);
        gk_pcg64_stream stream = gk_pcg64_stream_at(
            gk_pcg64_apply(short_jumps[start / per_word], state), round->pow2_jumps[0].increment,
            GK_RANDOM_DRAW_BITS(variant), start % per_word);
        gk_random_attempt attempt =
            gk_ziggurat_attempt(variant, GK_ZIGGURAT_SPECULATIVE, &round->sampler, table, &stream);
        /* An accepted attempt's value belongs to its first draw. */
        parse.end = start + attempt.draws;
        parse.discarded |=
            gk_ziggurat_first_draws(parse.end) & ~gk_ziggurat_first_draws(start + attempt.accepted);
        if ((attempt.is_tail || attempt.is_near_tie) && request_fallbacks)
            gk_random_request_fallback(round, subtile * GK_RANDOM_SUBTILE_DRAWS + start, attempt);
    }
    return parse;
}

GK_INLINE uint64_t gk_ziggurat_accept_mask(gk_ziggurat_parse parse, int carry_in) {
    return ~(parse.discarded | gk_ziggurat_first_draws(carry_in));
}

GK_INLINE int gk_ziggurat_carry_out(gk_ziggurat_parse parse, int carry_in) {
    int end = parse.end > carry_in ? parse.end : carry_in;
    return end > GK_RANDOM_SUBTILE_DRAWS ? end - GK_RANDOM_SUBTILE_DRAWS : 0;
}

#endif

/* The operations that each back end provides for random numbers. */
#ifndef GK_CORE_RANDOM_OPS_H
#define GK_CORE_RANDOM_OPS_H

#include "backend.h"
#include "core/random/laws.h"
#include "core/random/pass.h"
#include "core/random/permutation.h"
#include "core/random/round.h"
#include "core/random/selection.h"
#include "core/random/xorwow.h"

typedef struct gk_random_ops {
    /* ---- NumPy's stream in a single pass, which pass.h explains. The CPU has none. ---- */

    /* Both store the head too. The first is for a sampler that rejects nothing. The second
     * waits, so that the report can be read. */
    gk_status (*transform_draws)(gk_context *context, const gk_random_pass *pass);
    gk_status (*compact_draws)(gk_context *context, const gk_random_pass *pass);
    /* Stores the values of the first `count` speculations, each at its index. */
    gk_status (*patch_speculations)(gk_context *context, const gk_random_pass *pass, int count);

    /* ---- NumPy's stream: the steps of a round, which round.h explains ---- */

    /* The count pass: puts each tile's number of values in `offsets`. For a ziggurat it also fills
     * `accept_masks` and `carries`, and requests host fallbacks. */
    gk_status (*count_values)(gk_context *context, const gk_random_round *round);
    /* Completes the pass result from the scanned offsets, and invalidates the tiles whose carry was
     * guessed wrongly. */
    gk_status (*check_boundaries)(gk_context *context, const gk_random_round *round);
    /* The write pass: compacts the values of each tile into `values`, at the tile's offset. */
    gk_status (*write_values)(gk_context *context, const gk_random_round *round, void *values);
    /* Stores the host's values. `resolved[i]` answers the request `round->fallbacks[i]`. */
    gk_status (*patch_fallbacks)(gk_context *context, const gk_random_round *round,
                                 const gk_random_fallback *resolved, int64_t count, void *values);

    /* ---- Laws with array parameters. Each checks them, and may skip what is invalid. ---- */

    gk_status (*check_parameters)(gk_context *context, const gk_random_stretch *stretch);
    /* Applies gk_random_rescaled to the values. */
    gk_status (*rescale)(gk_context *context, const gk_random_stretch *stretch);
    /* Fills the stretch with CounterGenerator's values. */
    gk_status (*sample)(gk_context *context, const gk_random_stretch *stretch,
                        const gk_random_counter *counter);

    /* ---- Choices, which selection.h explains ---- */

    gk_status (*search)(gk_context *context, const gk_random_search *search);
    gk_status (*gather)(gk_context *context, const gk_random_gather *gather);

    /* ---- A permutation in parallel, which permutation.h explains. The CPU has none. ---- */

    gk_status (*scan_draws)(gk_context *context, const gk_random_binade *binade,
                            gk_random_binade_pass pass);
    gk_status (*resolve_swaps)(gk_context *context, const gk_random_swaps *swaps);

    /* ---- XORWOW, which xorwow.h explains ---- */

    /* Jumps many states ahead by one distance. */
    gk_status (*xorwow_jump)(gk_context *context, const gk_xorwow_jump *jump);
    /* How many segments a table of this shape needs to keep the back end busy. */
    int64_t (*xorwow_choose_segments)(const gk_context *context, int64_t rows, int64_t streams);
    /* Fills the table from its `starts`, and stores the final states in its `ends`. */
    gk_status (*xorwow_fill)(gk_context *context, const gk_xorwow_table *table);
} gk_random_ops;

#endif

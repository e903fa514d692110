/* A whole histogram: the passes of histogram.h over every chunk and slice, and the finishing. */
#ifndef GK_CORE_COUNTING_REDUCTION_H
#define GK_CORE_COUNTING_REDUCTION_H

#include "core/counting/input.h"

typedef struct gk_counting_reduction {
    gk_context *context;
    /* The caller sets the lookup, the kind and the output, with the keys' total count. The pointers
     * to keys, coordinates and values come from the readers. */
    gk_counting_histogram_pass pass;
    gk_chunked_input *keys, *values; /* Null where there are none. */
    /* One for each axis; or one for all, if their stride is more than 1. */
    gk_chunked_input *coordinates;
} gk_counting_reduction;

/* For an input whose bins are settled, with `width` values for each key. */
gk_counting_reduction gk_counting_reduce_by_key(gk_counting_input *input, int64_t width);

/* Writes the output. If all the input is on the GPU, it does not wait. */
gk_status gk_counting_reduce(const gk_counting_reduction *reduction);

/* Only adds to a histogram of counts, which is `counts`. */
gk_status gk_counting_add_counts(const gk_counting_reduction *reduction, int64_t *counts);

/* Instead of finishing sums, makes the results "accumulators", as uint64 [entry][accumulator][2],
 * and "first_range". Their window has ranges of GK_COUNTING_PARTIAL_WIDTH, which start at its
 * multiples, and room for infinities. So the sums of different blocks can be added. */
enum { GK_COUNTING_PARTIAL_WIDTH = 32 };
gk_status gk_counting_partial_sums(const gk_counting_reduction *reduction);

#endif

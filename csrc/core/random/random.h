/* The entry points of the random job. A call that fails may leave `out` half written. */
#ifndef GK_CORE_RANDOM_RANDOM_H
#define GK_CORE_RANDOM_RANDOM_H

#include "core/random/pcg64.h"
#include "core/random/sampler.h"

/* ---- NumPy's stream ---- */

/* Each makes the sampler that NumPy uses for `dtype`, or returns false if NumPy has none. */
bool gk_random_float_sampler(gk_random_distribution distribution, double shift, double scale,
                             gk_dtype dtype, gk_random_sampler *sampler);
bool gk_random_integer_sampler(uint64_t low, uint64_t range, gk_dtype dtype,
                               gk_random_sampler *sampler);

/* Fills `out` in C order, and advances `stream`, whose increment is odd. Inversion needs the CPU's
 * back end. A GPU never waits for a sampler that cannot reject. */
gk_status gk_random_fill(gk_context *context, const gk_random_sampler *sampler,
                         gk_pcg64_stream *stream, const gk_array *out);

/* ---- XORWOW ---- */

/* The arguments of curand_init for the first stream, and the steps taken since. */
typedef struct gk_xorwow_position {
    uint64_t seed, first_stream, offset, steps;
} gk_xorwow_position;

/* Fills `out`, of uint32 or float32 with a column for each stream, and advances `states`, of uint32
 * with a row for each word of a state. Unless `is_seeded`, the states are first computed from
 * `position`. */
gk_status gk_random_xorwow_fill(gk_context *context, const gk_xorwow_position *position,
                                const gk_array *states, bool is_seeded, const gk_array *out);

#endif

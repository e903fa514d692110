/* The entry points of the random job. A call that fails may leave `out` half written. */
#ifndef GK_CORE_RANDOM_RANDOM_H
#define GK_CORE_RANDOM_RANDOM_H

#include "core/random/laws.h"
#include "core/random/pcg64.h"
#include "core/random/sampler.h"

/* ---- Laws with array parameters ---- */

typedef struct gk_random_request {
    gk_random_law law;
    /* Arrays that broadcast to the result, or null for the numbers in `parameters`. */
    const gk_array *arrays[2];
    gk_random_parameters parameters;
} gk_random_request;

/* Stages the arrays, and checks the parameters or arranges for kernels to. Where the call waits, an
 * `out` of the user's is not written unless all are valid. */
gk_status gk_random_open_request(gk_context *context, const gk_random_request *request,
                                 const gk_array *out, gk_random_stretch *whole);

/* `out` is cut into `rows` equal parts, whose elements have positions from their `starts` on. A GPU
 * never waits. */
gk_status gk_random_counter_fill(gk_context *context, const gk_random_request *request,
                                 const gk_random_counter *counter, const uint64_t *starts,
                                 int64_t rows, const gk_array *out);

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

/* The same for a sampler of standard float64 variates, which the request's law then rescales. */
gk_status gk_random_fill_rescaled(gk_context *context, const gk_random_sampler *sampler,
                                  const gk_random_request *request, gk_pcg64_stream *stream,
                                  const gk_array *out);

/* Fills `permutation`, on the back end, with NumPy's order of the numbers below `count`. */
gk_status gk_random_permute(gk_context *context, gk_pcg64_stream *stream, int64_t count,
                            int64_t *permutation);

/* What is permuted or chosen from: the slices of an array along an axis, or else the numbers below
 * `size`. */
typedef struct gk_random_population {
    const gk_array *array;
    int axis;
    int64_t size; /* Not 0. */
} gk_random_population;

/* For both, `out` is not empty, and may be the population's array. With no `cdf`, which is on the
 * host and ends with 1, the choice is uniform. */
gk_status gk_random_permutation(gk_context *context, gk_random_population population,
                                gk_pcg64_stream *stream, const gk_array *out);
gk_status gk_random_choice(gk_context *context, gk_random_population population, const double *cdf,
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

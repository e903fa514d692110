/* The ziggurat method (Marsaglia and Tsang, 2000) for the normal and exponential distributions, as
 * NumPy does it: rejection sampling from 256 layers of equal area that cover the density f.
 *
 * An attempt splits a draw into a layer, a magnitude and, for the normal, a sign. The candidate is
 * x = magnitude * widths[layer].
 *
 *   Fast path  magnitude < limits[layer], so x is under f at any height. About 98% of draws.
 *   Wedge      Otherwise, in layers 1 to 255: one more draw picks a height y within the layer, and
 *              x is accepted if y < f(x).
 *   Tail       Otherwise, in layer 0: x is replaced by a variate beyond R. That takes one more
 *              draw, or for the normal pairs of draws until one passes.
 *
 * Wedge and tail are the slow path. They call exp and log1p, whose last bit differs between maths
 * libraries, and NumPy uses the host's. So a kernel only speculates, and the host checks the
 * attempts that the last bit could affect: tails and near-ties. See pass.h and fallback.h.
 */
#ifndef GK_CORE_RANDOM_ZIGGURAT_H
#define GK_CORE_RANDOM_ZIGGURAT_H

#include <math.h>

#include "core/random/floats.h"
#include "core/random/pcg64.h"

/* ---- Tables ---- */

enum { GK_ZIGGURAT_LAYERS = 256, GK_ZIGGURAT_TABLES = 4 };

/* NumPy's k, w and f. Layer i lies between heights[i] and heights[i - 1]. The widths and heights of
 * a float32 table are float32 values. */
typedef struct gk_ziggurat_table {
    uint64_t limits[GK_ZIGGURAT_LAYERS];
    double widths[GK_ZIGGURAT_LAYERS], heights[GK_ZIGGURAT_LAYERS];
} gk_ziggurat_table;

extern const gk_ziggurat_table gk_ziggurat_tables[GK_ZIGGURAT_TABLES];

/* A variant that is no ziggurat gets a valid index too, and ignores the table. */
GK_INLINE int gk_ziggurat_table_index(gk_random_variant variant) {
    return 2 * (GK_RANDOM_DISTRIBUTION(variant) == GK_RANDOM_EXPONENTIAL) +
           (GK_RANDOM_DRAW_BITS(variant) == 32);
}

/* R, where the tail begins. */
#define GK_ZIGGURAT_NORMAL_R 3.6541528853610088
#define GK_ZIGGURAT_NORMAL_INVERSE_R 0.27366123732975828
#define GK_ZIGGURAT_EXPONENTIAL_R 7.6971174701310497

/* ---- The fields of a draw ---- */

GK_INLINE uint32_t gk_ziggurat_layer(gk_random_variant variant, uint64_t draw) {
    int unused_bits = GK_RANDOM_DISTRIBUTION(variant) == GK_RANDOM_NORMAL ? 0
                      : GK_RANDOM_DRAW_BITS(variant) == 64                ? 3
                                                                          : 1;
    return (uint32_t)draw >> unused_bits & 0xFF;
}

GK_INLINE uint64_t gk_ziggurat_magnitude(gk_random_variant variant, uint64_t draw) {
    if (GK_RANDOM_DRAW_BITS(variant) == 32)
        return (uint32_t)draw >> 9;
    return GK_RANDOM_DISTRIBUTION(variant) == GK_RANDOM_NORMAL ? draw >> 9 & gk_low_bits(52)
                                                               : draw >> 11;
}

/* The bits to store for the candidate x, with its sign, shift and scale. */
GK_INLINE uint64_t gk_ziggurat_value(gk_random_variant variant, const gk_random_sampler *sampler,
                                     uint64_t draw, double layer_width) {
    double x = gk_random_multiply(variant, gk_ziggurat_magnitude(variant, draw), layer_width);
    uint32_t sign =
        GK_RANDOM_DISTRIBUTION(variant) == GK_RANDOM_NORMAL ? (uint32_t)draw >> 8 << 31 : 0;
    if (GK_RANDOM_DRAW_BITS(variant) == 32)
        return gk_bits_of_float((float)x) ^ sign;
    return gk_random_float_value(variant, sampler,
                                 gk_double_of_bits(gk_bits_of_double(x) ^ (uint64_t)sign << 32));
}

/* ---- One attempt ---- */

typedef enum gk_ziggurat_mode {
    GK_ZIGGURAT_SPECULATIVE, /* For kernels: their own exp and log1p, in double. */
    GK_ZIGGURAT_EXACT,       /* For the host: the very calls that NumPy makes. */
} gk_ziggurat_mode;

/* One attempt of rejection sampling, by the ziggurat or otherwise. */
typedef struct gk_random_attempt {
    uint64_t value;
    int draws; /* How many it consumed. */
    bool accepted;
    bool is_tail;
    bool is_near_tie;    /* Another maths library might change its draws or its acceptance. */
    bool is_robust;      /* No maths library would change it at all. */
    double tail_uniform; /* See gk_ziggurat_tail_value. */
} gk_random_attempt;

/* All of an attempt that later attempts depend on: its number of draws, and its acceptance. */
GK_INLINE uint32_t gk_random_outcome(gk_random_attempt attempt) {
    return 2 * (uint32_t)attempt.draws + attempt.accepted;
}

GK_INLINE double gk_ziggurat_next_uniform(gk_random_variant variant, gk_pcg64_stream *stream) {
    return gk_random_uniform(variant, gk_pcg64_next_draw(stream, GK_RANDOM_DRAW_BITS(variant)));
}

/* By inversion: -log(1 - U). */
GK_INLINE double gk_ziggurat_exponential(gk_random_variant variant, gk_ziggurat_mode mode,
                                         double uniform) {
    if (GK_RANDOM_DRAW_BITS(variant) == 32 && mode == GK_ZIGGURAT_EXACT)
        return -log1pf(-(float)uniform);
    return gk_random_narrow(variant, -log1p(-uniform));
}

/* How far beyond R a tail lies: an exponential variate, which the normal divides by R. */
GK_INLINE double gk_ziggurat_tail_excess(gk_random_variant variant, double exponential) {
    if (GK_RANDOM_DISTRIBUTION(variant) == GK_RANDOM_EXPONENTIAL)
        return exponential;
    return gk_random_narrow(variant,
                            gk_random_narrow(variant, GK_ZIGGURAT_NORMAL_INVERSE_R) * exponential);
}

GK_INLINE double gk_ziggurat_tail_magnitude(gk_random_variant variant, double exponential) {
    double r = GK_RANDOM_DISTRIBUTION(variant) == GK_RANDOM_NORMAL ? GK_ZIGGURAT_NORMAL_R
                                                                   : GK_ZIGGURAT_EXPONENTIAL_R;
    return gk_random_narrow(variant, gk_random_narrow(variant, r) +
                                         gk_ziggurat_tail_excess(variant, exponential));
}

/* The bits to store for a tail. `tail_uniform` is the uniform that gave `exponential`, with the
 * sign of the variate. */
GK_INLINE uint64_t gk_ziggurat_tail_value(gk_random_variant variant,
                                          const gk_random_sampler *sampler, double exponential,
                                          double tail_uniform) {
    return gk_random_float_value(
        variant, sampler, copysign(gk_ziggurat_tail_magnitude(variant, exponential), tail_uniform));
}

/* Whether a logarithm up to 2 ulps away gives the same tail, as it mostly does: adding R rounds
 * those bits away. Exactness assumes that a kernel's log1p and the host's differ by no more, as
 * they do if each is within 1 ulp. */
GK_INLINE bool gk_ziggurat_tail_is_robust(gk_random_variant variant, double exponential) {
    uint64_t bits = gk_bits_of_double(exponential);
    uint64_t margin = GK_RANDOM_DRAW_BITS(variant) == 64 ? 2 : (uint64_t)2 << (52 - 23);
    return exponential > 0 &&
           gk_ziggurat_tail_magnitude(variant, gk_double_of_bits(bits - margin)) ==
               gk_ziggurat_tail_magnitude(variant, gk_double_of_bits(bits + margin));
}

/* The exponential takes its first excess x. The normal repeats until 2 E > x**2, for another
 * exponential variate E, and takes its sign from a bit of the magnitude. */
GK_INLINE gk_random_attempt gk_ziggurat_sample_tail(gk_random_variant variant,
                                                    gk_ziggurat_mode mode,
                                                    const gk_random_sampler *sampler,
                                                    uint64_t magnitude, gk_pcg64_stream *stream) {
    bool is_normal = GK_RANDOM_DISTRIBUTION(variant) == GK_RANDOM_NORMAL, is_near_tie = false;
    double tie_tolerance = GK_RANDOM_DRAW_BITS(variant) == 64 ? 0x1p-44 : 0x1p-18;
    double uniform = 0, exponential = 0;
    int draws = 1;
    for (bool passed = false; !passed;) {
        uniform = gk_ziggurat_next_uniform(variant, stream);
        exponential = gk_ziggurat_exponential(variant, mode, uniform);
        draws += 1 + is_normal;
        if (!is_normal)
            break;
        double y =
            gk_ziggurat_exponential(variant, mode, gk_ziggurat_next_uniform(variant, stream));
        double x = gk_ziggurat_tail_excess(variant, exponential);
        double square = gk_random_narrow(variant, x * x);
        passed = y + y > square;
        is_near_tie |= fabs(y + y - square) <= tie_tolerance * square;
    }
    uniform = is_normal && magnitude >> 8 & 1 ? -uniform : uniform;
    gk_random_attempt attempt = {
        .value = gk_ziggurat_tail_value(variant, sampler, exponential, uniform),
        .draws = draws,
        .accepted = true,
        .is_tail = true,
        .is_near_tie = is_near_tie,
        .is_robust = !is_near_tie && gk_ziggurat_tail_is_robust(variant, exponential),
        .tail_uniform = uniform};
    return attempt;
}

/* Accepts x if y < f(x), for y uniform between the layer's top, `heights[0]`, and its bottom,
 * `heights[1]`. */
GK_INLINE void gk_ziggurat_test_wedge(gk_random_variant variant, gk_ziggurat_mode mode,
                                      const double *heights, double x, gk_pcg64_stream *stream,
                                      gk_random_attempt *attempt) {
    double rise = gk_random_narrow(variant, heights[0] - heights[1]) *
                  gk_ziggurat_next_uniform(variant, stream);
    double y = gk_random_narrow(variant, gk_random_narrow(variant, rise) + heights[1]);
    /* A near-tie is within hundreds of ulps of a double, or four to eight of a float. Exactness
     * assumes that a kernel's exp and the host's differ by less. NumPy's float32 normal computes
     * its density in double. */
    double density, tie_tolerance = 0x1p-44;
    if (GK_RANDOM_DISTRIBUTION(variant) == GK_RANDOM_NORMAL) {
        density = exp(-0.5 * x * x);
    } else if (GK_RANDOM_DRAW_BITS(variant) == 64) {
        density = exp(-x);
    } else {
        density = mode == GK_ZIGGURAT_EXACT ? expf(-(float)x) : (float)exp(-x);
        tie_tolerance = 0x1p-21;
    }
    attempt->draws++;
    attempt->accepted = y < density;
    attempt->is_near_tie = fabs(y - density) <= tie_tolerance * density;
    attempt->is_robust = !attempt->is_near_tie;
}

GK_INLINE gk_random_attempt gk_ziggurat_attempt(gk_random_variant variant, gk_ziggurat_mode mode,
                                                const gk_random_sampler *sampler,
                                                const gk_ziggurat_table *table,
                                                gk_pcg64_stream *stream) {
    uint64_t draw = gk_pcg64_next_draw(stream, GK_RANDOM_DRAW_BITS(variant));
    uint64_t magnitude = gk_ziggurat_magnitude(variant, draw);
    uint32_t layer = gk_ziggurat_layer(variant, draw);
    double width = table->widths[layer];
    gk_random_attempt attempt = {.value = gk_ziggurat_value(variant, sampler, draw, width),
                                 .draws = 1,
                                 .accepted = true,
                                 .is_tail = false,
                                 .is_near_tie = false,
                                 .is_robust = true,
                                 .tail_uniform = 0};
    if (magnitude < table->limits[layer])
        return attempt;
    if (layer == 0)
        return gk_ziggurat_sample_tail(variant, mode, sampler, magnitude, stream);
    gk_ziggurat_test_wedge(variant, mode, &table->heights[layer - 1],
                           gk_random_multiply(variant, magnitude, width), stream, &attempt);
    return attempt;
}

#endif

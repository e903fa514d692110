/* The laws that CounterGenerator samples. A new one needs a sampler, and a row here.
 *
 * A row has the law's name, which is also its sampler's; the elements in a group (trial.h); the
 * blocks of Philox for a trial; the type that the sampler gives; and the name and constraint of
 * each parameter. A law that rejects also says which parameters are small.
 */
#ifndef GK_CORE_RANDOM_LAWS_H
#define GK_CORE_RANDOM_LAWS_H

#include "core/philox.h"
#include "core/random/continuous.h"
#include "core/random/discrete.h"
#include "core/random/parameters.h"

/* A float64 may be stored as a float32, and an integer in any width. */
typedef enum gk_random_type { GK_GIVES_FLOAT64, GK_GIVES_FLOAT32, GK_GIVES_INTEGER } gk_random_type;

// clang-format off
#define GK_RANDOM_DIRECT_LAWS(X)                                                                   \
    X(uniform,         2, 1, FLOAT64, "low",   GK_ANY_REAL,     "high",  GK_REAL_HIGH)             \
    X(uniform32,       4, 1, FLOAT32, "low",   GK_ANY_REAL,     "high",  GK_REAL_HIGH)             \
    X(normal,          2, 1, FLOAT64, "loc",   GK_ANY_REAL,     "scale", GK_NON_NEGATIVE)          \
    X(normal32,        4, 1, FLOAT32, "loc",   GK_ANY_REAL,     "scale", GK_NON_NEGATIVE)          \
    X(lognormal,       2, 1, FLOAT64, "mean",  GK_ANY_REAL,     "sigma", GK_NON_NEGATIVE)          \
    X(exponential,     2, 1, FLOAT64, "scale", GK_NON_NEGATIVE, "",      GK_ANY_REAL)              \
    X(integers,        1, 1, INTEGER, "low",   GK_INTEGER_LOW,  "high",  GK_OPEN_HIGH)             \
    X(closed_integers, 1, 1, INTEGER, "low",   GK_INTEGER_LOW,  "high",  GK_CLOSED_HIGH)
#define GK_RANDOM_REJECTING_LAWS(X)                                                                \
    X(gamma,           1, 2, FLOAT64, "shape", GK_NON_NEGATIVE, "scale", GK_NON_NEGATIVE)          \
    X(chisquare,       1, 2, FLOAT64, "df",    GK_POSITIVE,     "",      GK_ANY_REAL)              \
    X(beta,            1, 4, FLOAT64, "a",     GK_POSITIVE,     "b",     GK_POSITIVE)              \
    X(standard_t,      1, 2, FLOAT64, "df",    GK_POSITIVE,     "",      GK_ANY_REAL)              \
    X(poisson,         1, 1, INTEGER, "lam",   GK_POISSON_MEAN, "",      GK_ANY_REAL)              \
    X(binomial,        1, 1, INTEGER, "n",     GK_COUNT,        "p",     GK_PROBABILITY)
#define GK_RANDOM_LAWS(X) GK_RANDOM_DIRECT_LAWS(X) GK_RANDOM_REJECTING_LAWS(X)
// clang-format on

#define GK_RANDOM_LAW(name, ...) GK_LAW_##name,
typedef enum gk_random_law { GK_RANDOM_LAWS(GK_RANDOM_LAW) } gk_random_law;

/* The elements from `first` to first + count - 1 of a result, in C order. */
typedef struct gk_random_stretch {
    gk_random_law law;
    gk_random_parameters parameters;
    int64_t first, count;
    void *values; /* Of element `first`. */
} gk_random_stretch;

/* Valid parameters need more with a probability below 1e-100. */
enum { GK_RANDOM_MAX_ATTEMPTS = 256 };

typedef struct gk_random_counter {
    gk_philox_key key;
    uint64_t call;
    uint64_t position; /* Of a stretch's first element. */
} gk_random_counter;

/* ---- A row's entries. Kernels pass the law as a constant, so that the rest folds away. ---- */

typedef struct gk_random_row {
    int group_size, blocks;
    gk_random_type type;
    gk_random_constraint first, second;
} gk_random_row;

GK_INLINE gk_random_row gk_random_row_of(gk_random_law law) {
#define GK_RANDOM_ROW(name, size, blocks, type, first_name, first, second_name, second)            \
    case GK_LAW_##name: {                                                                          \
        gk_random_row row = {size, blocks, GK_GIVES_##type, first, second};                        \
        return row;                                                                                \
    }
    switch (law) { GK_RANDOM_LAWS(GK_RANDOM_ROW) }
    __builtin_unreachable();
}

GK_INLINE gk_random_constraint gk_random_constraint_of(gk_random_law law, int parameter) {
    return parameter ? gk_random_row_of(law).second : gk_random_row_of(law).first;
}

GK_INLINE gk_random_variate gk_random_sample(gk_random_law law, const gk_random_trial *trial) {
#define GK_RANDOM_SAMPLE(name, ...)                                                                \
    case GK_LAW_##name: return gk_sample_##name(trial);
    switch (law) { GK_RANDOM_LAWS(GK_RANDOM_SAMPLE) }
    __builtin_unreachable();
}

GK_INLINE bool gk_random_is_small(gk_random_law law, const gk_random_trial *trial) {
#define GK_RANDOM_IS_SMALL(name, ...) law == GK_LAW_##name ? gk_##name##_is_small(trial):
    return GK_RANDOM_REJECTING_LAWS(GK_RANDOM_IS_SMALL) false;
}

/* ---- One element ---- */

/* Philox's position is the group's number, and this is its time. */
GK_INLINE uint64_t gk_random_time(const gk_random_counter *counter, int attempt, int block) {
    return counter->call << 16 | (uint32_t)(attempt << 8 | block);
}

/* Also records any fault. */
GK_INLINE bool gk_random_are_valid(gk_random_law law, const gk_random_parameters *parameters,
                                   const uint64_t values[2]) {
    if (!parameters->faults)
        return true;
    gk_random_fault first = gk_random_check(parameters, gk_random_constraint_of(law, 0), values, 0);
    gk_random_fault second =
        gk_random_check(parameters, gk_random_constraint_of(law, 1), values, 1);
    if (first || second)
        parameters->faults[first == GK_NO_FAULT][first ? first : second] = 1;
    return !(first || second);
}

/* The parameters of element `index` of a stretch. */
GK_INLINE void gk_random_read_both(gk_random_law law, const gk_random_stretch *stretch,
                                   int64_t index, uint64_t values[2]) {
    const gk_random_parameter *each = stretch->parameters.each;
    values[0] = gk_random_read(&each[0], gk_random_constraint_of(law, 0), stretch->first + index);
    values[1] = gk_random_read(&each[1], gk_random_constraint_of(law, 1), stretch->first + index);
}

/* What to store in `size` bytes. Every NaN gets the same bits, which machines do not give it. */
GK_INLINE uint64_t gk_random_stored(gk_random_law law, int size, uint64_t bits) {
    if (gk_random_row_of(law).type == GK_GIVES_INTEGER)
        return bits;
    double wide = gk_double_of_bits(bits);
    if (gk_random_row_of(law).type == GK_GIVES_FLOAT64 && size == 8)
        return wide == wide ? bits : 0x7FF8000000000000;
    float narrow = gk_random_row_of(law).type == GK_GIVES_FLOAT64
                       ? (float)wide
                       : gk_float_of_bits((uint32_t)bits);
    return narrow == narrow ? gk_bits_of_float(narrow) : 0x7FC00000;
}

/* NumPy's uniform, normal or exponential variate, from its standard one. */
GK_INLINE uint64_t gk_random_rescaled(gk_random_law law, const uint64_t parameters[2],
                                      uint64_t standard) {
    double x = gk_double_of_bits(standard);
    double a = gk_double_of_bits(parameters[0]), b = gk_double_of_bits(parameters[1]);
    double value = law == GK_LAW_exponential ? a * x : a + (law == GK_LAW_uniform ? b - a : b) * x;
    return gk_random_stored(GK_LAW_normal, 8, gk_bits_of_double(value));
}

#endif

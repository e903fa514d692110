/* Adds values to long accumulators, with one multiplication each.
 *
 * A normal float's term is its significand times a signed power of two, which a table gives for its
 * sign and exponent. A shift and a negation of 128 bits would be several times as slow.
 */
#ifndef GK_CPU_COUNTING_TERM_TABLE_H
#define GK_CPU_COUNTING_TERM_TABLE_H

#include "core/counting/long_accumulator.h"

enum { GK_COUNTING_MAX_CPU_RANGE_WIDTH = 63 }; /* So that every factor is an int64. */

typedef struct gk_counting_term_table {
    gk_counting_window window;
    gk_counting_exponents exponents; /* The window's, and those of any values outside it. */
    int64_t factors[1 << 12];        /* 0 for any other float, and for one outside the window. */
    uint8_t indices[1 << 12];
} gk_counting_term_table;

static inline void gk_counting_fill_terms(gk_dtype dtype, gk_counting_window window,
                                          gk_counting_term_table *table) {
    gk_counting_exponents taken = table->exponents = gk_counting_exponents_of(window, dtype);
    table->window = window;
    if (!gk_is_float(dtype))
        return;
    int special = gk_special_exponent(dtype);
    memset(table->factors, 0, 2 * (size_t)(special + 1) * sizeof *table->factors);
    for (int exponent = (int)~taken.not_min; taken.max && exponent <= (int)taken.max; exponent++) {
        int offset = exponent - window.min_exponent, negative = special + 1 + exponent;
        table->factors[exponent] = (int64_t)1 << offset % window.width;
        table->factors[negative] = -table->factors[exponent];
        table->indices[exponent] = table->indices[negative] = (uint8_t)(offset / window.width);
    }
}

GK_OUTLINE void gk_counting_add_unusual(gk_counting_term_table *table, gk_dtype dtype,
                                        uint64_t value, gk_counting_accumulator *sum) {
    gk_counting_note_exponent(&table->exponents, dtype, value);
    gk_counting_term term = gk_counting_make_term(table->window, dtype, value);
    sum[term.index] = gk_counting_add(sum[term.index], term.value);
}

/* `accumulators` is the window's number of them, which a caller may know to be 1. */
GK_INLINE void gk_counting_add_value(gk_counting_term_table *table, gk_dtype dtype,
                                     int accumulators, uint64_t value,
                                     gk_counting_accumulator *sum) {
    if (!gk_is_float(dtype)) {
        *sum = gk_counting_add(*sum, gk_counting_make_term(table->window, dtype, value).value);
        return;
    }
    int fraction_bits = gk_fraction_bits(dtype);
    int64_t factor = table->factors[value >> fraction_bits];
    if (__builtin_expect(factor == 0, 0)) {
        if (value)
            gk_counting_add_unusual(table, dtype, value, sum);
        return;
    }
    uint64_t significand = (value & gk_low_bits(fraction_bits)) | (uint64_t)1 << fraction_bits;
    gk_u128 term = (gk_u128)((__int128)(int64_t)significand * factor);
    sum += accumulators > 1 ? table->indices[value >> fraction_bits] : 0;
    *sum = gk_counting_add(*sum, (gk_counting_accumulator){(uint64_t)term, (uint64_t)(term >> 64)});
}

#endif

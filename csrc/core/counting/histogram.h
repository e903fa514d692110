/* A histogram pass: look up an entry for each key, and combine something into it.
 *
 * Any lookup goes with any kind of entry. Every kind combines integers by an associative and
 * commutative operation, from zero, so a back end may privatise the histogram and merge the copies
 * in any order. *Finishing* then turns each entry into an element of the result.
 */
#ifndef GK_CORE_COUNTING_HISTOGRAM_H
#define GK_CORE_COUNTING_HISTOGRAM_H

#include "core/counting/binning.h"
#include "core/counting/keys.h"
#include "core/counting/long_accumulator.h"

/* How a key finds its entry. One that has none is dropped. */
typedef enum gk_counting_lookup {
    /* row * bins + bin; or, where each key has a row of values, bin * width + column. */
    GK_COUNTING_BY_KEY,
    /* The "keys" are points, with a bin on each axis, in C order. See binning.h. */
    GK_COUNTING_BY_EDGES,
    /* The low `digit_bits` of the bin, if the rest is one of `prefixes`. See select.h. */
    GK_COUNTING_BY_PREFIX,
} gk_counting_lookup;

/* What an entry holds. */
typedef enum gk_counting_histogram_kind {
    GK_COUNTING_COUNTS, /* int64_t: the number of keys. */
    GK_COUNTING_SUMS,   /* A window's accumulators: the sum of their values. */
    GK_COUNTING_MAXIMA, /* uint64_t: the greatest code of their values, plus 1 for a float. */
    GK_COUNTING_FIRSTS, /* uint64_t: the complement of the first key's index whose value is the
                           reference. */
} gk_counting_histogram_kind;

/* The entries from `start` up to `end`, which the histogram holds now. Sums that need many
 * accumulators take several slices, one after another. */
typedef struct gk_counting_slice {
    int64_t start, end;
    gk_counting_window window; /* For other kinds, it has one accumulator. */
} gk_counting_slice;

/* A key that was dropped for being outside its range. */
typedef struct gk_counting_stray {
    uint64_t key, is_found;
} gk_counting_stray;

typedef struct gk_counting_output {
    void *data; /* For all entries. It is the histogram itself for int64 counts. */
    gk_dtype dtype;
    const int64_t *counts; /* Null, or the keys of each bin. */
    bool divides;          /* A sum by its count. */
    uint64_t fill;         /* For an entry that is known to have no keys. */
} gk_counting_output;

typedef struct gk_counting_histogram_pass {
    gk_counting_lookup lookup;
    gk_counting_histogram_kind kind;
    gk_counting_keys keys; /* A chunk, which may start and end inside a row. */
    int64_t chunk_start;   /* The index of its first key among all the keys. */
    int64_t width;         /* The values of each key: 1, unless there is one row of keys. */
    int64_t entries;

    /* By key. */
    const int64_t *order;     /* Null, or for a GPU the order that sorts the keys. */
    gk_counting_stray *stray; /* Null, or mapped memory. */
    /* By edges. */
    const char *tables;
    int64_t tables_bytes;
    int axis_count;
    /* By prefix. They ascend, and of equal ones the last counts. */
    const uint64_t *prefixes;
    int prefix_count, digit_bits;

    const void *values; /* Of the chunk. */
    gk_dtype value_dtype;
    bool descending; /* For maxima, which are then minima. */
    /* For each entry: a value to find; or a float64, from which the squared distances are summed.
     */
    const void *reference;

    void *histogram;
    int64_t capacity; /* Its room, in counts, codes or accumulators. */
    gk_counting_slice slice;
    gk_counting_exponents *exponents; /* Gets those of the slice's values, and maybe of others. */
    gk_counting_output output;
    gk_counting_axis axes[GK_COUNTING_MAX_AXES];
} gk_counting_histogram_pass;

GK_INLINE int64_t gk_counting_element_bytes(gk_counting_histogram_kind kind) {
    return kind == GK_COUNTING_SUMS ? sizeof(gk_counting_accumulator) : sizeof(int64_t);
}

/* The entries from `start` on that fit the histogram, up to `end` at most. */
GK_INLINE gk_counting_slice gk_counting_make_slice(const gk_counting_histogram_pass *pass,
                                                   int64_t start, int64_t end,
                                                   gk_counting_window window) {
    gk_counting_slice slice = {.start = start,
                               .end = gk_min(end, start + pass->capacity / window.accumulators),
                               .window = window};
    return slice;
}

/* ---- What a value contributes ---- */

GK_INLINE gk_dtype gk_counting_summed_dtype(const gk_counting_histogram_pass *pass) {
    gk_dtype float64 = {.kind = GK_FLOAT, .size = 8};
    return pass->reference ? float64 : pass->value_dtype;
}

GK_INLINE uint64_t gk_counting_squared_distance(const gk_counting_histogram_pass *pass,
                                                int64_t entry, uint64_t value) {
    double distance =
        gk_to_double(pass->value_dtype, value) - ((const double *)pass->reference)[entry];
    return gk_bits_of_double(distance * distance);
}

/* Notes the exponent of what one of a sample of the values would add. The pass has all the keys. */
GK_INLINE void gk_counting_sample_value(const gk_counting_histogram_pass *pass, int64_t index,
                                        gk_counting_exponents *exponents) {
    uint64_t value = gk_load(pass->values, pass->value_dtype.size, index);
    if (pass->reference) {
        uint64_t key = gk_load(pass->keys.data, pass->keys.key_size, index / pass->width);
        int64_t entry =
            gk_counting_clamped_bin(&pass->keys, key) * pass->width + index % pass->width;
        value = gk_counting_squared_distance(pass, entry, value);
    }
    gk_counting_note_exponent(exponents, gk_counting_summed_dtype(pass), value);
}

/* `map` is for the values. NaN has the greatest code in either direction. A float's is raised by 1,
 * so that 0 means no value. */
GK_INLINE uint64_t gk_counting_maximum_code(const gk_counting_keys *map, gk_dtype dtype,
                                            uint64_t value) {
    value = dtype.kind == GK_BOOL ? value != 0 : gk_counting_canonical_nan(map, value);
    return gk_counting_code_of_key(map, value) + (map->fraction_mask != 0);
}

/* `index` is the key's, in the chunk. */
GK_INLINE uint64_t gk_counting_first_code(const gk_counting_histogram_pass *pass,
                                          const gk_counting_keys *map, int64_t entry,
                                          uint64_t value, int64_t index) {
    uint64_t wanted = gk_load(pass->reference, map->key_size, entry);
    value = pass->value_dtype.kind == GK_BOOL ? value != 0 : gk_counting_canonical(map, value);
    return value == gk_counting_canonical(map, wanted) ? ~(uint64_t)(pass->chunk_start + index) : 0;
}

/* ---- Finishing ---- */

GK_INLINE uint64_t gk_counting_finished_sum(const gk_counting_histogram_pass *pass,
                                            const gk_counting_accumulator *accumulators,
                                            gk_counting_window window, int64_t count) {
    gk_dtype result = pass->output.dtype;
    if (gk_is_float(result))
        return gk_counting_round_sum(accumulators, window, gk_counting_summed_dtype(pass),
                                     pass->output.divides ? count : 1, result);
    return result.kind == GK_BOOL ? accumulators->low != 0 : accumulators->low; /* It may wrap. */
}

/* Writes the result of the slice's entry number `index`. `kind` is the pass's. */
GK_INLINE void gk_counting_finish_entry(gk_counting_histogram_kind kind,
                                        const gk_counting_histogram_pass *pass,
                                        const gk_counting_slice *slice, int64_t index) {
    const gk_counting_output *output = &pass->output;
    int64_t entry = slice->start + index;
    int64_t count =
        output->counts ? output->counts[pass->width == 1 ? entry : entry / pass->width] : 1;
    uint64_t result = output->fill;
    if (kind == GK_COUNTING_SUMS) {
        const gk_counting_accumulator *sums = (const gk_counting_accumulator *)pass->histogram;
        if (count > 0)
            result = gk_counting_finished_sum(pass, sums + index * slice->window.accumulators,
                                              slice->window, count);
    } else if (kind == GK_COUNTING_COUNTS) {
        result = gk_bits_of_double((double)((const int64_t *)pass->histogram)[index]);
    } else {
        uint64_t held = ((const uint64_t *)pass->histogram)[index];
        gk_counting_keys map = gk_counting_keys_of(pass->value_dtype, pass->descending);
        if (kind == GK_COUNTING_FIRSTS)
            result = ~held;
        else if (map.fraction_mask ? held > 0 : count > 0)
            result = gk_counting_key_of_code(&map, held - (map.fraction_mask != 0));
    }
    gk_store(output->data, output->dtype.size, entry, result);
}

#endif

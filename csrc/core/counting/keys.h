/* Keys as the back ends see them, and the terms that all of counting uses.
 *
 *   code       key ^ flip_mask: an unsigned integer that ascends in the wanted order. The mask
 *              flips the sign bit of a signed dtype, and then every bit for a descending sort.
 *              A negative float also has its magnitude flipped. That leaves NaNs at both ends, so
 *              the codes of floats are rotated until all NaNs come last. No two keys share a code.
 *   bin        (code - min_code) >> shift, where `shift` drops low bits that all keys share.
 *              Histograms count bins, and radix sorts take their digits from bins.
 *   histogram  One *entry* for each bin of each row: entry = row * bins + bin.
 *
 * The user may change keys between two reads. So a key need not lie in the range that was found,
 * counts need not add up to the keys, and a scatter need not meet the digits that were counted.
 * Any result will then do, but every index that comes from a key is bounded where it is used.
 */
#ifndef GK_CORE_COUNTING_KEYS_H
#define GK_CORE_COUNTING_KEYS_H

#include "core/element.h"

/* Rows of keys in C order, and the map between keys and bins. */
typedef struct gk_counting_keys {
    const void *data;
    int key_size;  /* In bytes: 1, 2, 4 or 8. */
    int64_t count; /* Of all rows together. */
    int64_t row_length;
    uint64_t fraction_mask; /* Of a float, which is also how many NaNs have each sign; or 0. */
    uint64_t flip_mask, min_code;
    int shift;
    uint64_t max_bin; /* Not a count of bins, which may be 2**64. */
} gk_counting_keys;

GK_INLINE uint64_t gk_counting_all_bits(int key_size) { return UINT64_MAX >> (64 - 8 * key_size); }

/* The map for any key of `dtype`, with no data. */
GK_INLINE gk_counting_keys gk_counting_keys_of(gk_dtype dtype, bool descending) {
    uint64_t all_bits = gk_counting_all_bits(dtype.size);
    uint64_t sign_bit = dtype.kind == GK_INT || gk_is_float(dtype) ? all_bits / 2 + 1 : 0;
    gk_counting_keys keys;
    memset(&keys, 0, sizeof keys);
    keys.key_size = dtype.size;
    keys.fraction_mask = gk_is_float(dtype) ? gk_low_bits(gk_fraction_bits(dtype)) : 0;
    keys.flip_mask = descending ? sign_bit ^ all_bits : sign_bit;
    keys.max_bin = all_bits;
    return keys;
}

/* It is its own inverse. */
GK_INLINE uint64_t gk_counting_flip_negative(int key_size, uint64_t key) {
    return key ^ (-(key >> (8 * key_size - 1)) & gk_counting_all_bits(key_size) / 2);
}

GK_INLINE uint64_t gk_counting_code_of_key(const gk_counting_keys *keys, uint64_t key) {
    if (!keys->fraction_mask)
        return key ^ keys->flip_mask;
    uint64_t ordered = gk_counting_flip_negative(keys->key_size, key) ^ keys->flip_mask;
    return (ordered - keys->fraction_mask) & gk_counting_all_bits(keys->key_size);
}

GK_INLINE uint64_t gk_counting_key_of_code(const gk_counting_keys *keys, uint64_t code) {
    if (!keys->fraction_mask)
        return code ^ keys->flip_mask;
    uint64_t ordered = (code + keys->fraction_mask) & gk_counting_all_bits(keys->key_size);
    return gk_counting_flip_negative(keys->key_size, ordered ^ keys->flip_mask);
}

GK_INLINE bool gk_counting_is_nan(const gk_counting_keys *keys, uint64_t key) {
    uint64_t magnitude_mask = gk_counting_all_bits(keys->key_size) / 2;
    return keys->fraction_mask && (key & magnitude_mask) > magnitude_mask - keys->fraction_mask;
}

/* Replaces any NaN by the one that has only the first bit of its fraction set. */
GK_INLINE uint64_t gk_counting_canonical_nan(const gk_counting_keys *keys, uint64_t key) {
    uint64_t nan = gk_counting_all_bits(keys->key_size) / 2 - keys->fraction_mask / 2;
    return gk_counting_is_nan(keys, key) ? nan : key;
}

/* Also replaces -0.0 by 0.0, so that keys which sort as equals have the same bits. */
GK_INLINE uint64_t gk_counting_canonical(const gk_counting_keys *keys, uint64_t key) {
    bool is_zero = keys->fraction_mask && (key & gk_counting_all_bits(keys->key_size) / 2) == 0;
    return is_zero ? 0 : gk_counting_canonical_nan(keys, key);
}

GK_INLINE uint64_t gk_counting_bin_of_key(const gk_counting_keys *keys, uint64_t key) {
    return (gk_counting_code_of_key(keys, key) - keys->min_code) >> keys->shift;
}

/* Safe as an index, even if the key has changed since the range pass. */
GK_INLINE int64_t gk_counting_clamped_bin(const gk_counting_keys *keys, uint64_t key) {
    uint64_t bin = gk_counting_bin_of_key(keys, key);
    return (int64_t)(bin < keys->max_bin ? bin : keys->max_bin);
}

GK_INLINE uint64_t gk_counting_key_of_bin(const gk_counting_keys *keys, uint64_t bin) {
    return gk_counting_key_of_code(keys, (bin << keys->shift) + keys->min_code);
}

/* The bins of one row. Only for a range that is narrow enough to have a histogram. */
GK_INLINE int64_t gk_counting_bins(const gk_counting_keys *keys) {
    return (int64_t)keys->max_bin + 1;
}

/* The entries of the whole histogram: rows * bins. */
GK_INLINE int64_t gk_counting_entries(const gk_counting_keys *keys) {
    return keys->count / keys->row_length * gk_counting_bins(keys);
}

#endif

/* Enumeration sort (rank sort), for the radix sort's smallest buckets and rows:
 *
 *   rank[i] = #{j : bin[j] < bin[i]} + #{j < i : bin[j] == bin[i]}
 *
 * It is stable. Its n**2 comparisons vectorise, and no branch depends on them.
 */
#include "cpu/counting/radix_kernels.h"

enum { MAX_ITEMS = GK_COUNTING_MAX_ENUMERATION_ITEMS, MAX_SCALAR_ITEMS = 5 };

/* less[i] = #{j : bin[j] < bin[i]}, for bins that differ only in the bits of a `Lane`. */
#define DEFINE_COUNT_LESS(Lane)                                                                    \
    GK_INLINE void count_less_##Lane(const uint64_t *bins, int64_t count, uint8_t *less) {         \
        typedef Lane vector __attribute__((vector_size(GK_VECTOR_BYTES)));                         \
        enum { LANES = GK_VECTOR_BYTES / sizeof(Lane) };                                           \
        Lane values[MAX_ITEMS + LANES], totals[MAX_ITEMS];                                         \
        for (int64_t i = 0; i < count; i++) /* Vector comparisons are signed. */                   \
            values[i] = (Lane)(bins[i] ^ (uint64_t)1 << (8 * sizeof(Lane) - 1));                   \
        memset(values + count, 0, sizeof(vector));                                                 \
        for (int64_t i = 0; i < count; i += LANES) {                                               \
            vector own, total = {0};                                                               \
            memcpy(&own, values + i, sizeof own);                                                  \
            for (int64_t j = 0; j < count; j++)                                                    \
                total -= own > values[j]; /* True is -1. */                                        \
            memcpy(totals + i, &total, sizeof total);                                              \
        }                                                                                          \
        for (int64_t i = 0; i < count; i++)                                                        \
            less[i] = (uint8_t)totals[i];                                                          \
    }
DEFINE_COUNT_LESS(int32_t)
DEFINE_COUNT_LESS(int64_t)

/* For so few items, a vector load would wait longer for the stores that fill it than these
 * comparisons take. */
GK_INLINE void rank_scalar(const uint64_t *bins, int64_t count, uint8_t *ranks) {
    for (int64_t i = 0; i < count; i++) {
        int rank = 0;
#pragma GCC unroll 8
        for (int64_t j = 0; j < count; j++)
            rank += (bins[j] < bins[i]) | ((bins[j] == bins[i]) & (j < i));
        ranks[i] = (uint8_t)rank;
    }
}

GK_INLINE void rank_vectorised(const uint64_t *bins, int64_t count, bool needs_64_bits,
                               uint8_t *ranks) {
    uint8_t earlier_equals[MAX_ITEMS] = {0}; /* Equal bins have the same count of lesser ones. */
    if (needs_64_bits)
        count_less_int64_t(bins, count, ranks);
    else
        count_less_int32_t(bins, count, ranks);
    for (int64_t i = 0; i < count; i++)
        ranks[i] += earlier_equals[ranks[i]]++;
}

GK_INLINE void sort_rows(int size, gk_counting_keys keys, gk_counting_items source, int64_t rows,
                         int64_t row_length, int bits, gk_counting_items target) {
    keys.key_size = size;
    uint64_t bins[MAX_ITEMS];
    int64_t indices[MAX_ITEMS];
    uint8_t ranks[MAX_ITEMS];
    for (int64_t start = 0; start < rows * row_length; start += row_length) {
        /* 1. Load the whole row, since the target may be the source. */
        for (int64_t i = 0; i < row_length; i++)
            bins[i] = gk_counting_bin_of_key(&keys, gk_load(source.keys, size, start + i));
        for (int64_t i = 0; target.indices && i < row_length; i++)
            indices[i] = source.indices ? source.indices[start + i] : i;
        /* 2. Rank. */
        if (row_length <= MAX_SCALAR_ITEMS)
            rank_scalar(bins, row_length, ranks);
        else
            rank_vectorised(bins, row_length, size > 4 && bits > 32, ranks);
        /* 3. Store each item at its rank. */
        for (int64_t i = 0; target.keys && i < row_length; i++)
            gk_store(target.keys, size, start + ranks[i], gk_counting_key_of_bin(&keys, bins[i]));
        for (int64_t i = 0; target.indices && i < row_length; i++)
            target.indices[start + ranks[i]] = indices[i];
    }
}

static void enumeration_sort(const gk_counting_keys *keys, gk_counting_items source, int64_t rows,
                             int64_t row_length, int bits, gk_counting_items target) {
    if (row_length <= MAX_SCALAR_ITEMS) /* NOLINT(bugprone-branch-clone): this copy is unrolled. */
        GK_COUNTING_WITH_SIZE(keys->key_size, sort_rows, *keys, source, rows, row_length, bits,
                              target);
    else
        GK_COUNTING_WITH_SIZE(keys->key_size, sort_rows, *keys, source, rows, row_length, bits,
                              target);
}

const gk_counting_enumeration_kernels GK_SIMD_NAME(gk_counting_enumeration_simd) = {
    .enumeration_sort = enumeration_sort,
};

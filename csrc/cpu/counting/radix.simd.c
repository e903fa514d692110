/* The loops of the radix sort. */
#include "cpu/counting/kernels.h"

/* A digit of a key's bin, with the fewest operations. */
typedef struct {
    uint64_t flip, low, mask;
    int shift;
} digit_reader;

GK_INLINE digit_reader reader_for(const gk_keys *keys, gk_digit digit) {
    return (digit_reader){keys->flip, keys->low, gk_low_bits(digit.bits),
                          keys->shift + digit.shift};
}

GK_INLINE uint64_t distance_of(digit_reader reader, uint64_t key) {
    return (key ^ reader.flip) - reader.low;
}

GK_INLINE uint64_t digit_of(digit_reader reader, uint64_t key) {
    return distance_of(reader, key) >> reader.shift & reader.mask;
}

GK_INLINE uint64_t count_as(int size, digit_reader reader, const char *from, int64_t count,
                            const char *model, int64_t *counts) {
    uint64_t usual = distance_of(reader, gk_load(model, size, 0));
    uint64_t varying = 0;
#pragma GCC unroll 4
    for (int64_t at = 0; at < count; at++) {
        uint64_t key = gk_load(from, size, at);
        varying |= distance_of(reader, key) ^ usual;
        counts[digit_of(reader, key)]++;
    }
    return varying;
}

static uint64_t count_digits(const gk_keys *keys, const char *from, int64_t count,
                             const char *model, gk_digit digit, int64_t *counts) {
    memset(counts, 0, sizeof *counts << digit.bits);
    return GK_WITH_SIZE(keys->size, count_as, reader_for(keys, digit), from, count, model,
                        counts) >>
           keys->shift;
}

/* The hardware follows only a few streams of writes, so each fetches its own next line. */
GK_INLINE void move_parts(int size, digit_reader reader, gk_items from, int64_t count,
                          int64_t *offsets, gk_items to, bool keys, bool indices, bool far) {
#pragma GCC unroll 4
    for (int64_t at = 0; at < count; at++) {
        uint64_t key = gk_load(from.keys, size, at);
        int64_t place = offsets[digit_of(reader, key)]++;
        if (keys)
            gk_store(to.keys, size, place, key);
        if (indices)
            to.indices[place] = from.indices ? from.indices[at] : from.first + at;
        if (far && keys)
            __builtin_prefetch(to.keys + place * size + GK_CACHE_LINE, 1, 2);
        if (far && indices)
            __builtin_prefetch((char *)(to.indices + place) + GK_CACHE_LINE, 1, 2);
    }
}

GK_INLINE void move_as(int size, digit_reader reader, gk_items from, int64_t count,
                       int64_t *offsets, gk_items to, bool far) {
    if (!to.indices)
        move_parts(size, reader, from, count, offsets, to, true, false, far);
    else if (!to.keys)
        move_parts(size, reader, from, count, offsets, to, false, true, far);
    else
        move_parts(size, reader, from, count, offsets, to, true, true, far);
}

static void move(const gk_keys *keys, gk_items from, int64_t count, gk_digit digit,
                 int64_t *offsets, gk_items to, bool far) {
    digit_reader reader = reader_for(keys, digit);
    if (far)
        GK_WITH_SIZE(keys->size, move_as, reader, from, count, offsets, to, true);
    else
        GK_WITH_SIZE(keys->size, move_as, reader, from, count, offsets, to, false);
}

/* ---- A few items: each one's place is the number that are less, plus its equals so far. ---- */

#define DEFINE_COUNT_LESS(Lane)                                                                    \
    GK_INLINE void count_less_##Lane(const uint64_t *bins, int64_t count, uint8_t *less) {         \
        typedef Lane lanes __attribute__((vector_size(GK_VECTOR_BYTES)));                          \
        enum { WIDTH = GK_VECTOR_BYTES / sizeof(Lane) };                                           \
        Lane values[GK_FEW_ITEMS + WIDTH], totals[GK_FEW_ITEMS];                                   \
        for (int64_t at = 0; at < count; at++) /* Vectors compare with a sign. */                  \
            values[at] = (Lane)(bins[at] ^ (uint64_t)1 << (8 * sizeof(Lane) - 1));                 \
        memset(values + count, 0, sizeof(lanes));                                                  \
        for (int64_t first = 0; first < count; first += WIDTH) {                                   \
            lanes own, total = {0};                                                                \
            memcpy(&own, values + first, sizeof own);                                              \
            for (int64_t other = 0; other < count; other++)                                        \
                total -= own > values[other];                                                      \
            memcpy(totals + first, &total, sizeof total);                                          \
        }                                                                                          \
        for (int64_t at = 0; at < count; at++)                                                     \
            less[at] = (uint8_t)totals[at];                                                        \
    }
DEFINE_COUNT_LESS(int32_t)
DEFINE_COUNT_LESS(int64_t)

GK_INLINE void sort_few_as(int size, gk_keys keys, gk_items from, int64_t count, int bits,
                           gk_items to) {
    uint64_t bins[GK_FEW_ITEMS];
    int64_t indices[GK_FEW_ITEMS];
    uint8_t less[GK_FEW_ITEMS];
    uint8_t equals[GK_FEW_ITEMS] = {0};
    for (int64_t at = 0; at < count; at++)
        bins[at] = gk_bin_of_key(&keys, gk_load(from.keys, size, at));
    for (int64_t at = 0; to.indices && at < count; at++)
        indices[at] = from.indices ? from.indices[at] : from.first + at;
    if (size <= 4 || bits <= 32)
        count_less_int32_t(bins, count, less);
    else
        count_less_int64_t(bins, count, less);
    for (int64_t at = 0; at < count; at++) {
        int place = less[at] + equals[less[at]]++;
        if (to.keys)
            gk_store(to.keys, size, place, gk_key_of_bin(&keys, bins[at]));
        if (to.indices)
            to.indices[place] = indices[at];
    }
}

static void sort_few(const gk_keys *keys, gk_items from, int64_t count, int bits, gk_items to) {
    GK_WITH_SIZE(keys->size, sort_few_as, *keys, from, count, bits, to);
}

const gk_radix_kernels GK_SIMD_NAME(gk_cpu_radix_kernels) = {count_digits, move, sort_few};

/* The two loops of a radix pass, which is a stable counting sort by one digit:
 *
 *   1. count_digits   counts[digit]++
 *   2. (the caller)   offsets = the exclusive prefix sum of the counts
 *   3. scatter        target[offsets[digit]++] = item
 */
#include "cpu/counting/radix_kernels.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

/* Takes a key to its digit with one shift, which is the bin's and the digit's together. */
typedef struct {
    gk_counting_keys keys;
    uint64_t digit_mask;
    int shift;
} digit_extractor;

GK_INLINE digit_extractor make_extractor(int size, bool is_float, const gk_counting_keys *keys,
                                         gk_counting_digit_field digit) {
    digit_extractor extractor = {
        .keys = *keys, .digit_mask = gk_low_bits(digit.bits), .shift = keys->shift + digit.shift};
    extractor.keys.key_size = size;
    extractor.keys.fraction_mask = is_float ? keys->fraction_mask | 1 : 0;
    return extractor;
}

/* Calls `function(size, extractor, ...)`, specialised for the size and for floats or integers. */
#define WITH_KIND(size, is_float, function, keys, digit, ...)                                      \
    function(size, make_extractor(size, is_float, keys, digit), __VA_ARGS__)
#define WITH_INTEGERS(size, ...) WITH_KIND(size, false, __VA_ARGS__)
#define WITH_FLOATS(size, ...) WITH_KIND(size, true, __VA_ARGS__)
#define WITH_EXTRACTOR(function, keys, ...)                                                        \
    ((keys)->fraction_mask                                                                         \
         ? GK_COUNTING_WITH_SIZE((keys)->key_size, WITH_FLOATS, function, keys, __VA_ARGS__)       \
         : GK_COUNTING_WITH_SIZE((keys)->key_size, WITH_INTEGERS, function, keys, __VA_ARGS__))

GK_INLINE uint64_t unshifted_bin(digit_extractor extractor, uint64_t key) {
    return gk_counting_code_of_key(&extractor.keys, key) - extractor.keys.min_code;
}

GK_INLINE uint64_t digit_of(digit_extractor extractor, uint64_t key) {
    return unshifted_bin(extractor, key) >> extractor.shift & extractor.digit_mask;
}

/* ---- The digit histogram ---- */

GK_INLINE uint64_t count_digits_sized(int size, digit_extractor extractor, const char *source,
                                      int64_t count, const char *base_key, int64_t *counts) {
    uint64_t base = unshifted_bin(extractor, gk_load(base_key, size, 0));
    uint64_t varying_bits = 0;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = gk_load(source, size, i);
        varying_bits |= unshifted_bin(extractor, key) ^ base;
        counts[digit_of(extractor, key)]++;
    }
    return varying_bits;
}

static uint64_t count_digits(const gk_counting_keys *keys, const char *source, int64_t count,
                             const char *base_key, gk_counting_digit_field digit, int64_t *counts) {
    memset(counts, 0, sizeof *counts << digit.bits);
    uint64_t varying_bits =
        WITH_EXTRACTOR(count_digits_sized, keys, digit, source, count, base_key, counts);
    return varying_bits >> keys->shift;
}

/* ---- The scatter ---- */

enum { BUFFER_BYTES = GK_COUNTING_WRITE_BUFFER_BYTES };

/* A write buffer mirrors the aligned block of the target that holds position `end - 1`. This writes
 * that block's positions from `start` up to `end`. A whole block takes non-temporal stores, which
 * save reading its cache lines first. */
GK_INLINE void flush_buffer(int size, const char *buffer, char *target, int64_t start,
                            int64_t end) {
    uintptr_t last_byte = (uintptr_t)target + (uintptr_t)(end * size - 1);
    int64_t filled = (int64_t)(last_byte % BUFFER_BYTES) + 1;
    int64_t bytes = gk_min(filled, (end - start) * size);
    target += end * size - bytes;
#ifdef __AVX2__
    if (bytes == BUFFER_BYTES) {
        for (size_t i = 0; i < BUFFER_BYTES / sizeof(__m256i); i++)
            _mm256_stream_si256((__m256i *)target + i, ((const __m256i *)buffer)[i]);
        return;
    }
#endif
    memcpy(target, buffer + filled - bytes, (size_t)bytes);
}

GK_INLINE void scatter_buffered(int size, digit_extractor extractor, const char *source,
                                int64_t count, int64_t *offsets, char *target, int64_t limit,
                                gk_counting_write_buffers *buffers) {
    memcpy(buffers->starts, offsets, (extractor.digit_mask + 1) * sizeof *offsets);
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = gk_load(source, size, i);
        uint64_t digit = digit_of(extractor, key);
        int64_t position = offsets[digit]++;
        int64_t byte = (int64_t)(((uintptr_t)target + (uintptr_t)(position * size)) % BUFFER_BYTES);
        gk_store(buffers->keys[digit] + byte, size, 0, key);
        if (__builtin_expect(byte == BUFFER_BYTES - size, 0) && position < limit)
            flush_buffer(size, buffers->keys[digit], target, buffers->starts[digit], position + 1);
    }
    for (uint64_t digit = 0; digit <= extractor.digit_mask; digit++)
        flush_buffer(size, buffers->keys[digit], target, buffers->starts[digit],
                     gk_min(offsets[digit], limit));
#ifdef __AVX2__
    _mm_sfence(); /* Other workers must see the non-temporal stores. */
#endif
}

GK_INLINE void scatter_keys(int size, digit_extractor extractor, const char *source, int64_t count,
                            int64_t *offsets, char *target, int64_t limit) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = gk_load(source, size, i);
        int64_t position = offsets[digit_of(extractor, key)]++;
        if (__builtin_expect(position < limit, 1))
            gk_store(target, size, position, key);
    }
}

/* With indices, write buffers are no faster than prefetching each bucket's next cache line. */
GK_INLINE void scatter_indexed(int size, digit_extractor extractor, gk_counting_items source,
                               int64_t count, int64_t *offsets, gk_counting_items target,
                               int64_t limit, bool prefetches) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = gk_load(source.keys, size, i);
        int64_t position = offsets[digit_of(extractor, key)]++;
        if (__builtin_expect(position >= limit, 0))
            continue;
        target.indices[position] = source.indices ? source.indices[i] : source.first_index + i;
        if (prefetches)
            __builtin_prefetch((char *)(target.indices + position) + GK_CACHE_LINE, 1, 2);
        if (target.keys)
            gk_store(target.keys, size, position, key);
        if (target.keys && prefetches)
            __builtin_prefetch(target.keys + position * size + GK_CACHE_LINE, 1, 2);
    }
}

static void scatter(const gk_counting_keys *keys, gk_counting_items source, int64_t count,
                    gk_counting_digit_field digit, int64_t *offsets, gk_counting_items target,
                    int64_t limit, gk_counting_write_buffers *buffers) {
    if (target.indices && buffers)
        WITH_EXTRACTOR(scatter_indexed, keys, digit, source, count, offsets, target, limit, true);
    else if (target.indices)
        WITH_EXTRACTOR(scatter_indexed, keys, digit, source, count, offsets, target, limit, false);
    else if (buffers)
        WITH_EXTRACTOR(scatter_buffered, keys, digit, source.keys, count, offsets, target.keys,
                       limit, buffers);
    else
        WITH_EXTRACTOR(scatter_keys, keys, digit, source.keys, count, offsets, target.keys, limit);
}

const gk_counting_radix_kernels GK_SIMD_NAME(gk_counting_radix_simd) = {
    .count_digits = count_digits,
    .scatter = scatter,
};

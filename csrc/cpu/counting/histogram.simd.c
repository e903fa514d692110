/* The histogram kernel. It takes blocks of values that stay in the L1 cache, so that vector loops
 * compute a block's entries and contributions, and then a scalar loop updates the histogram. */
#include "cpu/counting/kernels.h"
#include "cpu/counting/term_table.h"

enum {
    BLOCK = GK_COUNTING_BLOCK,
    CACHED_BYTES = 512 << 10, /* The entries of a larger histogram are prefetched. */
};

typedef struct {
    int count;
    int64_t entries[BLOCK]; /* Counted from the target's first, once it is filtered. */
    const uint64_t *values; /* The input's own, or else `buffer`. */
    uint64_t buffer[BLOCK];
    int64_t keys[BLOCK]; /* Only for firsts: the index of each value's key. */
} block;

/* ---- Loading a block ---- */

GK_INLINE void load_values(int size, const void *values, int64_t start, block *items) {
    gk_counting_prefetch_block(values, size, start);
    items->values = size == sizeof(uint64_t) ? (const uint64_t *)values + start : items->buffer;
    for (int i = 0, count = items->count; size < (int)sizeof(uint64_t) && i < count; i++)
        items->buffer[i] = gk_load(values, size, start + i);
}

/* For rows of values, from the one with index `start` on. */
static void find_row_entries(const gk_counting_histogram_pass *pass, int64_t start, block *items) {
    int64_t width = pass->width, first_key = start / width, column = start % width;
    int64_t bins[BLOCK];
    GK_SIMD_NAME(gk_counting_lookup_simd)
        .find_entries(pass, first_key, (int)gk_ceil_div(column + items->count, width), bins);
    for (int64_t i = 0, key = 0; i < items->count; key++, column = 0) {
        int64_t end = gk_min(i + width - column, items->count);
        int64_t offset = bins[key] * width + column - i; /* A dropped key's entries are negative. */
        for (; i < end; i++) {
            items->entries[i] = offset + i;
            items->keys[i] = first_key + key;
        }
    }
}

GK_INLINE void compact(gk_counting_histogram_kind kind, int64_t span, block *items) {
    const uint64_t *values = items->values;
    int64_t kept = 0;
    for (int i = 0, count = items->count; i < count; i++) {
        int64_t entry = items->entries[kept] = items->entries[i];
        if (kind != GK_COUNTING_COUNTS)
            items->buffer[kept] = values[i];
        if (kind == GK_COUNTING_FIRSTS)
            items->keys[kept] = items->keys[i];
        kept += (uint64_t)entry < (uint64_t)span;
    }
    items->count = (int)kept;
    items->values = items->buffer;
}

/* Keeps the items whose entries lie in the slice. */
static void filter(gk_counting_histogram_kind kind, gk_counting_slice slice, block *items) {
    int64_t span = slice.end - slice.start, outside = 0, inside = 0;
    for (int i = 0, count = items->count; i < count; i++) {
        int64_t entry = items->entries[i] -= slice.start;
        outside |= entry | (span - 1 - entry);
        inside |= ~(entry | (span - 1 - entry));
    }
    if (inside >= 0)
        items->count = 0;
    else if (outside < 0 && kind == GK_COUNTING_COUNTS)
        compact(GK_COUNTING_COUNTS, span, items);
    else if (outside < 0 && kind == GK_COUNTING_FIRSTS)
        compact(GK_COUNTING_FIRSTS, span, items);
    else if (outside < 0)
        compact(GK_COUNTING_SUMS, span, items);
}

/* The block from the value with index `start` on. */
static void load_block(const gk_counting_histogram_pass *pass, gk_counting_slice slice,
                       int64_t start, int64_t end, block *items) {
    items->count = (int)gk_min(BLOCK, end - start);
    items->values = items->buffer;
    if (pass->width > 1)
        find_row_entries(pass, start, items);
    else
        GK_SIMD_NAME(gk_counting_lookup_simd)
            .find_entries(pass, start, items->count, items->entries);
    for (int i = 0; pass->kind == GK_COUNTING_FIRSTS && pass->width == 1 && i < items->count; i++)
        items->keys[i] = start + i;
    if (pass->kind != GK_COUNTING_COUNTS)
        GK_COUNTING_WITH_SIZE(pass->value_dtype.size, load_values, pass->values, start, items);
    filter(pass->kind, slice, items);
}

/* ---- Updating the histogram ---- */

/* Each update prefetches one entry of the next block, since a Zen 4 core gains nothing from a whole
 * block's prefetches at once. */
GK_INLINE void prefetch_entry(const block *next, int i, const void *histogram, size_t entry_bytes) {
    if (next && i < next->count)
        gk_counting_prefetch((const char *)histogram + (size_t)next->entries[i] * entry_bytes);
}

GK_INLINE void add_values(gk_dtype dtype, int accumulators, const block *items, const block *next,
                          gk_counting_accumulator *sums, gk_counting_term_table *table) {
    const uint64_t *values = items->values;
#pragma GCC unroll 4
    for (int i = 0, count = items->count; i < count; i++) {
        prefetch_entry(next, i, sums, (size_t)accumulators * sizeof *sums);
        gk_counting_add_value(table, dtype, accumulators, values[i],
                              sums + items->entries[i] * accumulators);
    }
}

GK_INLINE void update_sums(const gk_counting_histogram_pass *pass, const gk_counting_target *target,
                           block *items, const block *next, gk_counting_term_table *table) {
    static const gk_dtype FLOAT64 = {GK_FLOAT, 8};
    if (pass->reference) {
        for (int i = 0; i < items->count; i++)
            items->buffer[i] = gk_counting_squared_distance(
                pass, target->slice.start + items->entries[i], items->values[i]);
        items->values = items->buffer;
    }
    gk_dtype dtype = gk_counting_summed_dtype(pass);
    int accumulators = target->slice.window.accumulators;
    gk_counting_accumulator *sums = (gk_counting_accumulator *)target->histogram;
    if (dtype.kind == GK_FLOAT && dtype.size == 8 && accumulators == 1)
        add_values(FLOAT64, 1, items, next, sums, table);
    else
        add_values(dtype, accumulators, items, next, sums, table);
}

GK_INLINE void update_maxima(const gk_counting_histogram_pass *pass,
                             const gk_counting_target *target, const block *items,
                             const block *next) {
    gk_dtype dtype = pass->value_dtype;
    gk_counting_keys map = gk_counting_keys_of(dtype, pass->descending);
    int count = items->count;
    uint64_t codes[BLOCK];
    if (pass->kind == GK_COUNTING_MAXIMA)
        for (int i = 0; i < count; i++)
            codes[i] = gk_counting_maximum_code(&map, dtype, items->values[i]);
    else
        for (int i = 0; i < count; i++)
            codes[i] = gk_counting_first_code(pass, &map, target->slice.start + items->entries[i],
                                              items->values[i], items->keys[i]);
    uint64_t *maxima = (uint64_t *)target->histogram;
    for (int i = 0; i < count; i++) {
        prefetch_entry(next, i, maxima, sizeof *maxima);
        uint64_t held = maxima[items->entries[i]];
        maxima[items->entries[i]] = codes[i] > held ? codes[i] : held;
    }
}

/* `next` is null where nothing is to be prefetched: a constant, so that its test compiles away. */
GK_INLINE void update(const gk_counting_histogram_pass *pass, const gk_counting_target *target,
                      block *items, const block *next, gk_counting_term_table *table) {
    if (pass->kind == GK_COUNTING_SUMS) {
        update_sums(pass, target, items, next, table);
    } else if (pass->kind == GK_COUNTING_COUNTS) {
        int64_t *counts = (int64_t *)target->histogram;
#pragma GCC unroll 4
        for (int i = 0, count = items->count; i < count; i++) {
            prefetch_entry(next, i, counts, sizeof *counts);
            counts[items->entries[i]]++;
        }
    } else {
        update_maxima(pass, target, items, next);
    }
}

/* Each block is loaded before the previous one is added, so that its entries can be prefetched. */
static void histogram(const gk_counting_histogram_pass *pass, int64_t start, int64_t end,
                      const gk_counting_target *target) {
    int64_t entry_bytes = gk_counting_element_bytes(pass->kind) * target->slice.window.accumulators;
    bool prefetches =
        (target->slice.end - target->slice.start) * entry_bytes > CACHED_BYTES && pass->width == 1;
    gk_counting_term_table table;
    if (pass->kind == GK_COUNTING_SUMS)
        gk_counting_fill_terms(gk_counting_summed_dtype(pass), target->slice.window, &table);
    block blocks[2];
    int last = 0;
    blocks[last].count = 0;
    blocks[last].values = NULL;
    for (start *= pass->width, end *= pass->width; start < end; start += BLOCK, last = !last) {
        block *next = &blocks[!last];
        load_block(pass, target->slice, start, end, next);
        if (prefetches) {
            /* A first block, or one longer than the last, has entries with no update to go with. */
            for (int i = blocks[last].count; i < next->count; i++)
                prefetch_entry(next, i, target->histogram, (size_t)entry_bytes);
            update(pass, target, &blocks[last], next, &table);
        } else {
            update(pass, target, &blocks[last], NULL, &table);
        }
    }
    update(pass, target, &blocks[last], NULL, &table);
    if (pass->kind == GK_COUNTING_SUMS)
        gk_counting_merge_exponents(pass->exponents, table.exponents);
}

const gk_counting_histogram_kernels GK_SIMD_NAME(gk_counting_histogram_simd) = {
    .histogram = histogram,
};

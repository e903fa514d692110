/* The histogram kernel. It takes blocks of values that stay in the L1 cache, so that vector loops
 * compute a block's entries and contributions, and then a scalar loop updates the histogram. */
#include "cpu/counting/kernels.h"

enum {
    BLOCK = GK_COUNTING_BLOCK,
    CACHED_BYTES = 512 << 10, /* The entries of a larger histogram are prefetched. */
};

typedef struct {
    int count;
    int64_t entries[BLOCK]; /* Counted from the target's first, once it is filtered. */
    uint64_t values[BLOCK];
    int64_t keys[BLOCK]; /* Only for firsts: the index of each value's key. */
} block;

/* ---- Loading a block ---- */

GK_INLINE void load_values(int size, const void *values, int64_t start, block *items) {
    gk_counting_prefetch_block(values, size, start);
    for (int i = 0, count = items->count; i < count; i++)
        items->values[i] = gk_load(values, size, start + i);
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

/* Keeps the items whose entries lie in the slice. */
static void filter(const gk_counting_histogram_pass *pass, gk_counting_slice slice, block *items) {
    int count = items->count, kept = 0;
    int64_t span = slice.end - slice.start, outside = 0, inside = 0;
    for (int i = 0; i < count; i++) {
        int64_t entry = items->entries[i] -= slice.start;
        outside |= entry | (span - 1 - entry);
        inside |= ~(entry | (span - 1 - entry));
    }
    if (outside >= 0)
        return;
    for (int i = 0; inside < 0 && i < count; i++) {
        int64_t entry = items->entries[kept] = items->entries[i];
        if (pass->kind != GK_COUNTING_COUNTS)
            items->values[kept] = items->values[i];
        if (pass->kind == GK_COUNTING_FIRSTS)
            items->keys[kept] = items->keys[i];
        kept += (uint64_t)entry < (uint64_t)span;
    }
    items->count = kept;
}

/* ---- Updating the histogram ---- */

GK_INLINE void add_terms(gk_dtype dtype, gk_counting_window window, block *items,
                         gk_counting_accumulator *sums, gk_counting_exponents *exponents) {
    int count = items->count;
    uint64_t low[BLOCK], high[BLOCK];
    int64_t targets[BLOCK];
    gk_counting_exponents found = *exponents;
    found.has_specials = 0;
    for (int i = 0; i < count; i++) {
        gk_counting_term term = gk_counting_make_term(window, dtype, items->values[i]);
        gk_counting_note_exponent(&found, dtype, items->values[i]);
        low[i] = term.value.low;
        high[i] = term.value.high;
        targets[i] = items->entries[i] * window.accumulators + term.index;
    }
    for (int i = 0; found.has_specials && i < count; i++) {
        if (gk_counting_takes_special_term(window, dtype, items->values[i])) {
            gk_counting_term term = gk_counting_special_term(window, dtype, items->values[i]);
            low[i] = term.value.low;
            high[i] = term.value.high;
            targets[i] = items->entries[i] * window.accumulators + term.index;
        }
    }
    found.has_specials |= exponents->has_specials;
    *exponents = found;
#pragma GCC unroll 4
    for (int i = 0; i < count; i++)
        sums[targets[i]] = gk_counting_add(sums[targets[i]],
                                           (gk_counting_accumulator){.low = low[i], .high = high[i]});
}

static void update_sums(const gk_counting_histogram_pass *pass, const gk_counting_target *target,
                        block *items, gk_counting_exponents *exponents) {
    static const gk_dtype FLOAT32 = {GK_FLOAT, 4}, FLOAT64 = {GK_FLOAT, 8};
    for (int i = 0; pass->reference && i < items->count; i++)
        items->values[i] = gk_counting_squared_distance(pass, target->slice.start + items->entries[i],
                                                        items->values[i]);
    gk_dtype dtype = gk_counting_summed_dtype(pass);
    gk_counting_accumulator *sums = (gk_counting_accumulator *)target->histogram;
    if (dtype.kind == GK_FLOAT && dtype.size == 8)
        add_terms(FLOAT64, target->slice.window, items, sums, exponents);
    else if (dtype.kind == GK_FLOAT && dtype.size == 4)
        add_terms(FLOAT32, target->slice.window, items, sums, exponents);
    else
        add_terms(dtype, target->slice.window, items, sums, exponents);
}

static void update_maxima(const gk_counting_histogram_pass *pass, const gk_counting_target *target,
                          block *items) {
    gk_dtype dtype = pass->value_dtype;
    gk_counting_keys map = gk_counting_keys_of(dtype, pass->descending);
    int count = items->count;
    if (pass->kind == GK_COUNTING_MAXIMA)
        for (int i = 0; i < count; i++)
            items->values[i] = gk_counting_maximum_code(&map, dtype, items->values[i]);
    else
        for (int i = 0; i < count; i++)
            items->values[i] = gk_counting_first_code(pass, &map, target->slice.start + items->entries[i],
                                                      items->values[i], items->keys[i]);
    uint64_t *maxima = (uint64_t *)target->histogram;
    for (int i = 0; i < count; i++) {
        uint64_t held = maxima[items->entries[i]];
        maxima[items->entries[i]] = items->values[i] > held ? items->values[i] : held;
    }
}

static void histogram(const gk_counting_histogram_pass *pass, int64_t start, int64_t end,
                      const gk_counting_target *target) {
    int64_t entry_bytes = gk_counting_element_bytes(pass->kind) * target->slice.window.accumulators;
    bool prefetches = (target->slice.end - target->slice.start) * entry_bytes > CACHED_BYTES &&
                      pass->width == 1;
    gk_counting_exponents exponents = {0};
    block items;
    for (start *= pass->width, end *= pass->width; start < end; start += BLOCK) {
        /* 1. Find the entries, and load the values. */
        items.count = (int)gk_min(BLOCK, end - start);
        if (pass->width > 1)
            find_row_entries(pass, start, &items);
        else
            GK_SIMD_NAME(gk_counting_lookup_simd).find_entries(pass, start, items.count, items.entries);
        for (int i = 0; pass->kind == GK_COUNTING_FIRSTS && pass->width == 1 && i < items.count; i++)
            items.keys[i] = start + i;
        if (pass->kind != GK_COUNTING_COUNTS)
            GK_COUNTING_WITH_SIZE(pass->value_dtype.size, load_values, pass->values, start, &items);
        filter(pass, target->slice, &items);
        for (int i = 0; prefetches && i < items.count; i++)
            __builtin_prefetch(target->histogram + items.entries[i] * entry_bytes, 1);

        /* 2. Update the entries. */
        if (pass->kind == GK_COUNTING_SUMS) {
            update_sums(pass, target, &items, &exponents);
        } else if (pass->kind == GK_COUNTING_COUNTS) {
#pragma GCC unroll 4
            for (int i = 0; i < items.count; i++)
                ((int64_t *)target->histogram)[items.entries[i]]++;
        } else {
            update_maxima(pass, target, &items);
        }
    }
    if (pass->kind == GK_COUNTING_SUMS)
        gk_counting_merge_exponents(pass->exponents, exponents);
}

const gk_counting_histogram_kernels GK_SIMD_NAME(gk_counting_histogram_simd) = {
    .histogram = histogram,
};

/* The lookups of core/counting/histogram.h, as vector loops over a block of keys. */
#include "cpu/counting/kernels.h"

enum { BLOCK = GK_COUNTING_BLOCK };

/* ---- By key ---- */

/* Returns whether any key is outside the bins. */
GK_INLINE bool load_bins(int size, gk_counting_keys keys, int64_t start, int count,
                         int64_t *restrict bins) {
    keys.key_size = size;
    gk_counting_prefetch_block(keys.data, size, start);
    int64_t outside = 0;
    for (int i = 0; i < count; i++) {
        uint64_t bin = gk_counting_bin_of_key(&keys, gk_load(keys.data, size, start + i));
        int64_t is_outside = -(int64_t)(bin > keys.max_bin);
        bins[i] = (int64_t)bin | is_outside;
        outside |= is_outside;
    }
    return outside;
}

static bool find_bins(const gk_counting_keys *keys, int64_t start, int count, int64_t *bins) {
    return GK_COUNTING_WITH_SIZE(keys->key_size, load_bins, *keys, start, count, bins);
}

static void report_stray(const gk_counting_histogram_pass *pass, int64_t start,
                         const int64_t *bins) {
    while (*bins++ >= 0)
        start++;
    __atomic_store_n(&pass->stray->key, gk_load(pass->keys.data, pass->keys.key_size, start),
                     __ATOMIC_RELAXED);
    __atomic_store_n(&pass->stray->is_found, true, __ATOMIC_RELAXED);
}

/* entry = row * bins + bin. `position` is the block's, among all the keys. */
static void add_row_offsets(const gk_counting_keys *keys, int64_t position, int count,
                            int64_t *entries) {
    int64_t row_offset = position / keys->row_length * gk_counting_bins(keys);
    int64_t row_end = keys->row_length - position % keys->row_length;
    for (int64_t i = 0; i < count;
         row_offset += gk_counting_bins(keys), row_end += keys->row_length)
        for (int64_t end = gk_min(row_end, count); i < end; i++)
            entries[i] += entries[i] < 0 ? 0 : row_offset;
}

static void find_by_key(const gk_counting_histogram_pass *pass, int64_t start, int count,
                        int64_t *entries) {
    if (find_bins(&pass->keys, start, count, entries) && pass->stray)
        report_stray(pass, start, entries);
    if (pass->chunk_start + start + count > pass->keys.row_length)
        add_row_offsets(&pass->keys, pass->chunk_start + start, count, entries);
}

static int find_outliers(const gk_counting_keys *keys, int64_t start, int count, int64_t *indices) {
    int64_t bins[BLOCK];
    if (!find_bins(keys, start, count, bins))
        return 0;
    int found = 0;
    for (int i = 0; i < count; i++) {
        indices[found] = start + i;
        found += bins[i] < 0;
    }
    return found;
}

/* ---- By edges ---- */

GK_INLINE void convert(int size, gk_counting_comparison comparison, const gk_counting_axis *axis,
                       const void *coordinates, int count, void *restrict converted) {
    gk_dtype dtype = {.kind = axis->dtype.kind, .size = size};
    int64_t stride = axis->stride;
    if (gk_counting_is_comparable(axis))
        for (int i = 0; i < count; i++)
            gk_store(converted, size, i, gk_load(coordinates, size, i * stride));
    else
        for (int i = 0; i < count; i++)
            gk_store(
                converted, gk_counting_threshold_size(comparison), i,
                gk_counting_comparable(comparison, dtype, gk_load(coordinates, size, i * stride)));
}

GK_INLINE void find_on_axis(gk_counting_comparison comparison, const char *tables,
                            const gk_counting_axis *axis, int64_t start, int count, int32_t *bins) {
    int64_t point_bytes = (int64_t)axis->stride * axis->dtype.size;
    const void *x = (const char *)axis->coordinates + start * point_bytes;
    gk_counting_prefetch_block(axis->coordinates, point_bytes, start);
    uint32_t narrow[BLOCK];
    uint64_t wide[BLOCK];
    if (axis->stride > 1 || !gk_counting_is_comparable(axis)) {
        void *converted = comparison == GK_COUNTING_AS_FLOAT32 ? (void *)narrow : wide;
        GK_COUNTING_WITH_SIZE(axis->dtype.size, convert, comparison, axis, x, count, converted);
        x = converted;
    }
    gk_counting_find_bins(comparison, tables + axis->table_offset, axis->bins, x, count, bins);
}

static void find_by_edges(const gk_counting_histogram_pass *pass, int64_t start, int count,
                          int64_t *entries) {
    int32_t flat[BLOCK] = {0}, bins[BLOCK];
    for (const gk_counting_axis *axis = pass->axes; axis < pass->axes + pass->axis_count; axis++) {
        if (axis->comparison == GK_COUNTING_AS_FLOAT32)
            find_on_axis(GK_COUNTING_AS_FLOAT32, pass->tables, axis, start, count, bins);
        else if (axis->comparison == GK_COUNTING_AS_FLOAT64)
            find_on_axis(GK_COUNTING_AS_FLOAT64, pass->tables, axis, start, count, bins);
        else
            find_on_axis(GK_COUNTING_AS_ORDERED_INTEGER, pass->tables, axis, start, count, bins);
        for (int i = 0; i < count; i++)
            flat[i] = (flat[i] * axis->bins + bins[i]) | (flat[i] | bins[i]) >> 31;
    }
    for (int i = 0; i < count; i++)
        entries[i] = flat[i];
}

/* ---- By prefix ---- */

enum { MAX_COMPARED_PREFIXES = 16 };

/* Most keys have none of the prefixes. A vector loop for each of a few finds that sooner than a
 * search does, and the low 32 bits are enough to rule a key out. */
static void find_by_prefix(const gk_counting_histogram_pass *pass, int64_t start, int count,
                           int64_t *entries) {
    gk_counting_keys keys = pass->keys;
    keys.max_bin = UINT64_MAX;
    find_bins(&keys, start, count, entries);
    int bits = pass->digit_bits;
    if (pass->prefix_count == 1) {
        uint64_t prefix = pass->prefixes[0];
        for (int i = 0; i < count; i++)
            entries[i] = (uint64_t)entries[i] >> bits == prefix
                             ? entries[i] & (int64_t)gk_low_bits(bits)
                             : -1;
        return;
    }
    uint32_t own[BLOCK], may_match[BLOCK];
    bool compares = pass->prefix_count <= MAX_COMPARED_PREFIXES;
    for (int i = 0; i < count; i++) {
        own[i] = (uint32_t)((uint64_t)entries[i] >> bits);
        may_match[i] = !compares;
    }
    for (int j = 0; compares && j < pass->prefix_count; j++)
        for (int i = 0; i < count; i++)
            may_match[i] |= own[i] == (uint32_t)pass->prefixes[j];
    for (int i = 0; i < count; i++) {
        uint64_t bin = (uint64_t)entries[i];
        entries[i] = -1;
        if (__builtin_expect(may_match[i], 0)) {
            int64_t found =
                gk_counting_find_prefix(pass->prefixes, pass->prefix_count, bin >> bits);
            if (pass->prefixes[found] == bin >> bits)
                entries[i] = found << bits | (int64_t)(bin & gk_low_bits(bits));
        }
    }
}

static void find_entries(const gk_counting_histogram_pass *pass, int64_t start, int count,
                         int64_t *entries) {
    switch (pass->lookup) {
    case GK_COUNTING_BY_KEY: find_by_key(pass, start, count, entries); break;
    case GK_COUNTING_BY_EDGES: find_by_edges(pass, start, count, entries); break;
    default: find_by_prefix(pass, start, count, entries); break;
    }
}

const gk_counting_lookup_kernels GK_SIMD_NAME(gk_counting_lookup_simd) = {
    .find_entries = find_entries,
    .find_outliers = find_outliers,
};

/* Finding a coordinate's bin among ascending edges, exactly, by indexed search (a guide table).
 *
 * Edges become *thresholds* of a type in which coordinates compare with them as they do in NumPy.
 * Bin j holds threshold[j] <= x < threshold[j + 1], and the last bin holds its upper edge too.
 *
 * A monotonic function takes x to a *cell*. The guide gives the last threshold whose cell is not
 * beyond that one, and a binary search of a fixed number of steps goes down from there. Only
 * comparisons decide, so it does not matter how the function rounds. Even bins need no guide: the
 * cell is the nearest threshold, and one step is enough.
 */
#ifndef GK_CORE_COUNTING_BINNING_H
#define GK_CORE_COUNTING_BINNING_H

#include <math.h>

#include "core/element.h"

enum { GK_COUNTING_MAX_AXES = 16 };

/* The type of the thresholds. An ordered integer is an int64 + 2**63, or a uint64. */
typedef enum gk_counting_comparison {
    GK_COUNTING_AS_FLOAT32,
    GK_COUNTING_AS_FLOAT64,
    GK_COUNTING_AS_ORDERED_INTEGER,
} gk_counting_comparison;

/* The head of an axis's table. The thresholds follow it, and then room for the guide. */
typedef struct __attribute__((aligned(16))) gk_counting_bin_table {
    double origin, scale, max_cell; /* cell = (position - origin) * scale, within 0 and max_cell. */
    uint64_t last;                  /* The greatest coordinate in the last bin. */
    uint32_t is_uneven, search_steps;
    uint32_t is_logarithmic; /* A position is the bits of x as a number, and else x itself. */
} gk_counting_bin_table;

typedef struct gk_counting_axis {
    const void *coordinates; /* Of the chunk. */
    gk_dtype dtype;
    int stride; /* In elements. */
    int32_t bins;
    gk_counting_comparison comparison;
    int64_t table_offset; /* In bytes, among the tables of all axes. */
} gk_counting_axis;

GK_INLINE gk_counting_comparison gk_counting_choose_comparison(gk_dtype coordinates,
                                                               gk_dtype edges) {
    if (coordinates.size <= (gk_is_float(coordinates) ? 4 : 2))
        return GK_COUNTING_AS_FLOAT32;
    /* Any other pair of dtypes is exact in float64, or NumPy casts it to that. */
    return !gk_is_float(edges) && edges.kind == coordinates.kind && edges.size == 8 &&
                   coordinates.size == 8
               ? GK_COUNTING_AS_ORDERED_INTEGER
               : GK_COUNTING_AS_FLOAT64;
}

GK_INLINE int gk_counting_threshold_size(gk_counting_comparison comparison) {
    return comparison == GK_COUNTING_AS_FLOAT32 ? 4 : 8;
}

/* A few for each bin, so that uneven bins seldom share one. A float32 holds the number exactly. */
GK_INLINE int32_t gk_counting_guide_cells(int32_t bins) {
    return (int32_t)gk_min(4 * (int64_t)bins, 1 << 22);
}

GK_INLINE int64_t gk_counting_guide_offset(gk_counting_comparison comparison, int32_t bins) {
    return (int64_t)sizeof(gk_counting_bin_table) +
           (int64_t)bins * gk_counting_threshold_size(comparison);
}

GK_INLINE int64_t gk_counting_table_bytes(gk_counting_comparison comparison, int32_t bins) {
    int64_t guide_bytes = gk_counting_guide_cells(bins) * (int64_t)sizeof(int32_t);
    return gk_round_up(gk_counting_guide_offset(comparison, bins) + guide_bytes, 16);
}

/* The bits of a coordinate in the thresholds' type. */
GK_INLINE uint64_t gk_counting_comparable(gk_counting_comparison comparison, gk_dtype dtype,
                                          uint64_t element) {
    if (comparison == GK_COUNTING_AS_ORDERED_INTEGER)
        return element ^ (uint64_t)(dtype.kind == GK_INT) << 63;
    double value = gk_to_double(dtype, element);
    return comparison == GK_COUNTING_AS_FLOAT32 ? gk_bits_of_float((float)value)
                                                : gk_bits_of_double(value);
}

GK_INLINE bool gk_counting_is_comparable(const gk_counting_axis *axis) {
    return axis->dtype.kind == GK_FLOAT && axis->dtype.size >= 4;
}

/* a <= b, which is false for a NaN. */
GK_INLINE bool gk_counting_is_ordered(gk_counting_comparison comparison, uint64_t a, uint64_t b) {
    switch (comparison) {
    case GK_COUNTING_AS_FLOAT32:
        return gk_float_of_bits((uint32_t)a) <= gk_float_of_bits((uint32_t)b);
    case GK_COUNTING_AS_FLOAT64: return gk_double_of_bits(a) <= gk_double_of_bits(b);
    default: return a <= b;
    }
}

GK_INLINE float gk_counting_position32(bool is_logarithmic, uint32_t x) {
    return is_logarithmic ? (float)((int32_t)x < 0 ? 0 : (int32_t)x) : gk_float_of_bits(x);
}

GK_INLINE double gk_counting_position(gk_counting_comparison comparison, bool is_logarithmic,
                                      uint64_t x) {
    switch (comparison) {
    case GK_COUNTING_AS_FLOAT32: return gk_counting_position32(is_logarithmic, (uint32_t)x);
    case GK_COUNTING_AS_FLOAT64:
        return is_logarithmic ? (double)((int64_t)x < 0 ? 0 : (int32_t)(x >> 32))
                              : gk_double_of_bits(x);
    default: return (double)(int64_t)(x ^ (uint64_t)1 << 63);
    }
}

/* A NaN goes to cell 0, so the function is monotonic even if `origin` or `scale` is not finite.
 * The host bounds it from above first: in the other order, gcc 12 converts it before that bound. */
GK_INLINE int32_t gk_counting_cell(gk_counting_comparison comparison,
                                   const gk_counting_bin_table *table, bool is_logarithmic,
                                   uint64_t x) {
    if (comparison == GK_COUNTING_AS_FLOAT32) {
        float cell = (gk_counting_position32(is_logarithmic, (uint32_t)x) - (float)table->origin) *
                     (float)table->scale;
        float max_cell = (float)table->max_cell;
        cell = GK_HOST_OR_GPU(cell > max_cell ? max_cell : cell, fminf(fmaxf(cell, 0), max_cell));
        return (int32_t)(GK_HOST_OR_GPU(cell > 0 ? cell : 0, cell));
    }
    double cell =
        (gk_counting_position(comparison, is_logarithmic, x) - table->origin) * table->scale;
    cell = cell > table->max_cell ? table->max_cell : cell;
    return (int32_t)(cell > 0 ? cell : 0);
}

/* The bins of `count` comparable coordinates, or -1 for those that have none. Each step is a loop
 * of its own, which a CPU vectorises and a GPU unrolls. */
GK_INLINE void gk_counting_find_bins(gk_counting_comparison comparison, const char *table,
                                     int32_t bins, const void *x, int count,
                                     int32_t *__restrict__ found) {
    int size = gk_counting_threshold_size(comparison);
    gk_counting_bin_table head = *(const gk_counting_bin_table *)table;
    const void *thresholds = table + sizeof head;
    if (!head.is_uneven) {
        GK_UNROLL
        for (int i = 0; i < count; i++) {
            uint64_t own = gk_load(x, size, i);
            int32_t bin = gk_counting_cell(comparison, &head, false, own);
            bin -= !gk_counting_is_ordered(comparison, gk_load(thresholds, size, bin), own);
            found[i] = gk_counting_is_ordered(comparison, own, head.last) ? bin : -1;
        }
        return;
    }
    const int32_t *guide = (const int32_t *)(table + gk_counting_guide_offset(comparison, bins));
    GK_UNROLL
    for (int i = 0; i < count; i++) {
        uint64_t own = gk_load(x, size, i);
        int32_t bin = guide[gk_counting_cell(comparison, &head, head.is_logarithmic, own)];
        found[i] = gk_counting_is_ordered(comparison, own, head.last) ? bin : -1;
    }
    for (int32_t step = (int32_t)(1U << head.search_steps >> 1); step > 0; step /= 2) {
        GK_UNROLL
        for (int i = 0; i < count; i++) {
            int32_t probe = found[i] < step ? 0 : found[i] - step + 1;
            uint64_t threshold = gk_load(thresholds, size, probe);
            found[i] = gk_counting_is_ordered(comparison, threshold, gk_load(x, size, i))
                           ? found[i]
                           : probe - 1;
        }
    }
}

/* ---- Making the tables ---- */

typedef struct gk_counting_edges {
    const void *data; /* One more than there are bins. */
    gk_dtype dtype;
} gk_counting_edges;

typedef struct gk_counting_table_plan {
    gk_counting_axis axis;
    gk_counting_edges cuts; /* What the thresholds are made from: mostly the same as `edges`. */
    gk_counting_edges edges;
    void *edges_copy;
} gk_counting_table_plan;

typedef struct gk_counting_table_plans {
    int count;
    gk_counting_table_plan plans[GK_COUNTING_MAX_AXES];
    char *tables;
    uint32_t *unordered_axis; /* In mapped memory: 1 + an axis whose edges do not ascend. */
} gk_counting_table_plans;

#endif

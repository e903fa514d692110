/* The pointwise steps of a choice: from uniform variates to indices, and from those to items. */
#ifndef GK_CORE_RANDOM_SELECTION_H
#define GK_CORE_RANDOM_SELECTION_H

#include "core/element.h"

/* Inversion with a guide table (Chen and Asau, 1974), which narrows a binary search. */
typedef struct gk_random_search {
    const double *cdf;
    const int64_t *guide; /* For each cell and the end: the answer for cell / cells. */
    int64_t cells;        /* A power of two, so that a variate's cell is exact. */
    int64_t count;
    int64_t *values; /* The bits of a variate, and then the first index whose cdf is above it. */
} gk_random_search;

GK_INLINE void gk_random_search_one(const gk_random_search *search, int64_t index) {
    double uniform = gk_double_of_bits((uint64_t)search->values[index]);
    int64_t cell = gk_clamp((int64_t)(uniform * (double)search->cells), 0, search->cells - 1);
    int64_t low = search->guide[cell], high = search->guide[cell + 1];
    while (low < high) {
        int64_t middle = (low + high) / 2;
        bool is_beyond = search->cdf[middle] <= uniform;
        low = is_beyond ? middle + 1 : low;
        high = is_beyond ? high : middle;
    }
    search->values[index] = low;
}

/* target[block][i] = source[block][indices[i]], where each of those is an item. */
typedef struct gk_random_gather {
    const void *source;
    void *target;
    const int64_t *indices;
    int64_t blocks, source_items, target_items;
    int unit; /* In bytes: 1, 2, 4 or 8. */
    int64_t item_units;
} gk_random_gather;

/* Where the target's item number `item`, counted over all blocks, starts in the source. */
GK_INLINE int64_t gk_random_source_unit(const gk_random_gather *gather, int64_t item) {
    int64_t block = gather->blocks > 1 ? item / gather->target_items : 0;
    int64_t index = gather->indices[item - block * gather->target_items];
    return (block * gather->source_items + index) * gather->item_units;
}

#endif

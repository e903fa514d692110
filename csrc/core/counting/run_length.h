/* Run-length encoding, by stream compaction, which lists the distinct keys and their counts.
 *
 * The *items* are either sorted keys, where each run of equal keys is one distinct value, or the
 * entries of a histogram, where each nonzero count is a run by itself. A run's *head* is its first
 * item.
 *
 *   1. `count_runs` counts the heads in each tile of items.
 *   2. An exclusive prefix sum of those counts gives the index of each tile's first run.
 *   3. `encode_runs` finds the heads again, and writes each run at its index.
 */
#ifndef GK_CORE_COUNTING_RUN_LENGTH_H
#define GK_CORE_COUNTING_RUN_LENGTH_H

#include "core/counting/keys.h"

enum { GK_COUNTING_RLE_TILE = 1024 };

typedef struct gk_counting_rle {
    gk_counting_keys keys;    /* Sorted, unless the items are a histogram's. */
    const int64_t *histogram; /* Null if the items are keys. */
    int64_t items;
    int64_t *tile_runs; /* The heads in each tile, and after step 2 the heads before it. */

    void *values;         /* The key of each run. */
    int64_t *counts;      /* The length of each run; or null. */
    int64_t *run_indices; /* The run of each item; or null. */
    const int64_t *order; /* Unless null, item i's run goes to run_indices[order[i]]. */
} gk_counting_rle;

GK_INLINE uint64_t gk_counting_sorted_key(const gk_counting_rle *rle, int64_t item) {
    return gk_load(rle->keys.data, rle->keys.key_size, item);
}

/* As in NumPy, -0.0 equals 0.0, and a NaN equals nothing. */
GK_INLINE bool gk_counting_equals(const gk_counting_rle *rle, int64_t item, uint64_t key) {
    const gk_counting_keys *keys = &rle->keys;
    uint64_t own = gk_counting_sorted_key(rle, item);
    if (!keys->fraction_mask)
        return own == key;
    return gk_counting_canonical(keys, own) == gk_counting_canonical(keys, key) &&
           !gk_counting_is_nan(keys, key);
}

GK_INLINE bool gk_counting_is_run_head(const gk_counting_rle *rle, int64_t item) {
    if (rle->histogram)
        return rle->histogram[item] != 0;
    return item == 0 || !gk_counting_equals(rle, item - 1, gk_counting_sorted_key(rle, item));
}

/* By galloping search, since most runs are short and a few are very long. */
GK_INLINE int64_t gk_counting_run_length(const gk_counting_rle *rle, int64_t head) {
    uint64_t key = gk_counting_sorted_key(rle, head);
    int64_t last = head;
    int64_t step = 1;
    for (; last + step < rle->items && gk_counting_equals(rle, last + step, key); step *= 2)
        last += step;
    for (step /= 2; step > 0; step /= 2)
        if (last + step < rle->items && gk_counting_equals(rle, last + step, key))
            last += step;
    return last - head + 1;
}

/* Step 3 for one item, which belongs to the run with index `run`. For a head, `length` is
 * the run's length in items, or 0 to search for it. */
GK_INLINE void gk_counting_encode_item(const gk_counting_rle *rle, int64_t item, bool is_head,
                                       int64_t run, int64_t length) {
    int64_t position = rle->order ? rle->order[item] : item;
    if (rle->run_indices && (uint64_t)position < (uint64_t)rle->items)
        rle->run_indices[position] = run;
    if (!is_head)
        return;
    uint64_t key = rle->histogram ? gk_counting_key_of_bin(&rle->keys, (uint64_t)item)
                                  : gk_counting_sorted_key(rle, item);
    gk_store(rle->values, rle->keys.key_size, run, key);
    if (rle->counts)
        rle->counts[run] = rle->histogram ? rle->histogram[item]
                           : length       ? length
                                          : gk_counting_run_length(rle, item);
}

#endif

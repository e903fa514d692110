/* Radix select: the keys of several ranks, found digit by digit from the most significant.
 *
 * Each wanted key has a *prefix*, the digits of its bin that are known so far, and a rank among the
 * keys that share it. A histogram pass counts the next digit of the keys with any of these
 * prefixes. Its exclusive prefix sum then tells which digit holds each rank. No key is moved.
 */
#ifndef GK_CORE_COUNTING_SELECT_H
#define GK_CORE_COUNTING_SELECT_H

#include "core/counting/counting_sort.h"
#include "core/counting/keys.h"

/* The step from one pass's histogram to the prefixes and ranks of the next. */
typedef struct gk_counting_selection {
    gk_counting_keys keys;
    const uint64_t *prefixes;
    int prefix_count; /* 1 at first, and then one for each rank. */
    int digit_bits;
    int64_t digits; /* The entries for each prefix. */
    const int64_t *offsets;
    int64_t *ranks;
    uint64_t *next_prefixes;
    void *selected; /* Null, until the last step writes the keys here. */
} gk_counting_selection;

/* The last of the ascending `prefixes` that is at most `prefix`, or else the first. */
GK_INLINE int gk_counting_find_prefix(const uint64_t *prefixes, int count, uint64_t prefix) {
    int found = 0;
    for (int left = count; left > 1; left -= left / 2)
        found += prefixes[found + left / 2] <= prefix ? left / 2 : 0;
    return found;
}

GK_INLINE void gk_counting_select_digit(const gk_counting_selection *step, int64_t index) {
    uint64_t prefix = step->prefixes[gk_min(index, step->prefix_count - 1)];
    int64_t first =
        gk_counting_find_prefix(step->prefixes, step->prefix_count, prefix) * step->digits;
    int64_t position = step->offsets[first] + step->ranks[index];
    int64_t entry =
        gk_counting_find_entry(step->offsets, first, first + step->digits - 1, position);
    step->ranks[index] = position - step->offsets[entry];
    prefix = step->next_prefixes[index] = prefix << step->digit_bits | (uint64_t)(entry - first);
    if (step->selected)
        gk_store(step->selected, step->keys.key_size, index,
                 gk_counting_key_of_bin(&step->keys, prefix));
}

#endif

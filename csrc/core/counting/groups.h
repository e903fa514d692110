/* Keys that are numbers of groups: bincount, group and aggregate have a bin for every number from 0
 * up, whether or not it occurs. */
#ifndef GK_CORE_COUNTING_GROUPS_H
#define GK_CORE_COUNTING_GROUPS_H

#include "core/counting/input.h"

/* More than any machine has memory for, and few enough that their bytes do not overflow. */
static const uint64_t GK_COUNTING_MAX_BINS = (uint64_t)1 << 56;

/* Opens rows of keys along the last axis. An empty input stays unopened, with a count of 0. */
gk_status gk_counting_open_rows(gk_context *context, const gk_array *rows,
                                gk_counting_input *input);

/* Computes the key statistics, and refuses negative keys. */
gk_status gk_counting_find_range(gk_counting_input *input, bool wants_counts);

uint64_t gk_counting_max_key(const gk_counting_keys *keys);
bool gk_counting_has_key_at_least(const gk_counting_keys *keys, int64_t bound);

/* Refuses a range with a negative key, or one of `num_groups` or more unless that is inferred. */
gk_status gk_counting_check_groups(gk_context *context, const gk_counting_keys *keys,
                                   int64_t num_groups);

/* bins = max(min_bins, greatest key + 1). */
gk_status gk_counting_choose_bins(const gk_counting_input *input, int64_t min_bins, int64_t *bins);

/* `num_groups`, unless it is to be inferred from the range. */
gk_status gk_counting_choose_groups(const gk_counting_input *input, int64_t num_groups,
                                    int64_t *groups);

/* Makes bin b the key b, for `bins` of them. */
void gk_counting_number_bins(gk_counting_keys *keys, int64_t bins);

/* Opens 1-D keys, with a bin for each of `groups`. If `num_groups` is given they are not read yet,
 * and a key that a pass reports in `stray` becomes the call's error. */
gk_status gk_counting_open_groups(gk_context *context, const gk_array *keys, int64_t num_groups,
                                  gk_counting_input *input, int64_t *groups,
                                  gk_counting_stray **stray);

/* Adds the greatest key to a memory error, since one stray key is the usual cause. */
gk_status gk_counting_explain_memory_error(gk_context *context, const gk_counting_keys *keys,
                                           int64_t min_bins, gk_status status);

#endif

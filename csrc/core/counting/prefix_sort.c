/* For one row of 64-bit keys whose high bits nearly tell them apart. A radix sort of those leaves
 * short runs, which one more pass puts in order. */
#include "core/counting/input.h"
#include "core/tunable.h"

GK_TUNABLE(counting_min_prefix_sort_keys, 1 << 21)
GK_COUNTER(counting_prefix_sorts)

enum {
    PREFIX_SAMPLE = 4096,
    /* With 2**16 keys, about this many neighbours in the sample share a prefix if runs average 2
     * keys. With more keys, they share one that is shorter in proportion. */
    MAX_NEAR_PAIRS = PREFIX_SAMPLE * PREFIX_SAMPLE >> 16,
};

/* A key that is sampled twice, and no more, stands for many that are repeated. Two of those would
 * share a prefix, and make a long run. */
static bool has_pair(const gk_counting_keys *sample) {
    for (int64_t start = 0, end = 0; start < sample->count; start = end) {
        while (end < sample->count &&
               gk_counting_bin_at(sample, end) == gk_counting_bin_at(sample, start))
            end++;
        if (end - start == 2)
            return true;
    }
    return false;
}

/* The neighbours in the sample that differ, but only in their low `bits`. */
static int64_t count_near_pairs(const gk_counting_keys *sample, int bits) {
    int64_t pairs = 0;
    for (int64_t i = 1; i < sample->count; i++) {
        uint64_t difference = gk_counting_bin_at(sample, i) ^ gk_counting_bin_at(sample, i - 1);
        pairs += difference != 0 && gk_bit_length(difference) <= bits;
    }
    return pairs;
}

gk_status gk_counting_prefix_sort(gk_counting_input *input, void *sorted, bool *is_done) {
    enum { DIGIT_BITS = 8, MIN_SAVED_BITS = 2 * DIGIT_BITS - 7 };
    gk_context *context = input->context;
    gk_counting_keys keys = input->keys, sample;
    int count_bits = gk_bit_length((uint64_t)keys.count - 1);
    int low_bits = gk_bit_length(keys.max_bin) - (int)gk_round_up(count_bits + 1, DIGIT_BITS);
    *is_done = false;
    if (!input->ops->prefix_sort || keys.key_size < 8 || keys.row_length < keys.count ||
        keys.count < gk_tunable_get(&counting_min_prefix_sort_keys) || low_bits < MIN_SAVED_BITS ||
        (context->deferred && context->never_waits))
        return GK_OK;
    GK_TRY(gk_counting_take_sample(input, PREFIX_SAMPLE, &sample));
    while (low_bits >= MIN_SAVED_BITS &&
           (count_near_pairs(&sample, low_bits) > 0 ||
            count_near_pairs(&sample, low_bits + count_bits - 16) > MAX_NEAR_PAIRS))
        low_bits -= DIGIT_BITS;
    if (low_bits < MIN_SAVED_BITS || has_pair(&sample))
        return GK_OK;

    uint32_t *has_failed;
    GK_TRY(gk_mapped_scratch(context, sizeof *has_failed, (void **)&has_failed));
    *has_failed = false;
    GK_TRY(gk_chunked_input_read_all(context, &input->reader, &keys.data));
    GK_TRY(input->ops->prefix_sort(context, &keys, low_bits, sorted, has_failed));
    GK_TRY(context->backend->wait(context));
    *is_done = !*has_failed;
    gk_counter_add(&counting_prefix_sorts, *is_done);
    return GK_OK;
}

/* What the files of the CPU's radix sort share. radix_sort.c describes the algorithm. */
#ifndef GK_CPU_COUNTING_RADIX_SORT_H
#define GK_CPU_COUNTING_RADIX_SORT_H

#include "cpu/counting/radix_kernels.h"

/* The parameters and scratch of one sort. */
typedef struct gk_counting_sorter {
    gk_context *context;
    const gk_counting_keys *keys;
    const gk_counting_radix_kernels *pass_kernels;
    const gk_counting_enumeration_kernels *enumeration;
    bool wants_keys; /* Whether the result has keys, and not only indices. */

    int64_t max_cached_items; /* The largest bucket that is sorted inside the cache. */
    int64_t min_task_items;   /* The fewest items that are worth a task. */
    int64_t max_serial_items; /* All workers share the pass over a larger bucket. */
    int workers;

    /* Digit counts, used as stacks: the passes over a bucket's sub-buckets count above its own. */
    int64_t counts_per_worker;
    int64_t *serial_counts, *parallel_counts;
    gk_counting_write_buffers *write_buffers; /* For each worker; or null. */
    gk_counting_items cache_buffers;          /* Two of `max_cached_items` for each worker. */
} gk_counting_sorter;

/* Items that are still to be sorted by the low `bits` of their bins, and agree in all higher bits:
 * a row, or the items of one digit after an MSD pass. */
typedef struct gk_counting_bucket {
    gk_counting_items source;       /* Where they are now, which may be any of the arrays below. */
    gk_counting_items result;       /* Where they must end. */
    gk_counting_items ping_pong[2]; /* Where passes write in turn on the way. */
    int64_t count;
    int bits;
} gk_counting_bucket;

/* radix_serial.c: sorts one bucket on the calling worker. */
void gk_counting_sort_serial(const gk_counting_sorter *sorter, const gk_counting_bucket *bucket,
                             int worker);

/* radix_parallel.c: sorts every row of `rows`, on all workers. */
gk_status gk_counting_sort_parallel(const gk_counting_sorter *sorter,
                                    const gk_counting_bucket *rows);

/* The chunks into which a parallel pass may divide a bucket. Each has digit counts of its own. */
static inline int64_t gk_counting_max_chunks(const gk_counting_sorter *sorter) {
    return gk_max(4 * (int64_t)sorter->workers,
                  gk_ceil_div(sorter->keys->row_length, sorter->max_serial_items));
}

/* ---- Buckets ---- */

static inline gk_counting_items gk_counting_items_from(const gk_counting_sorter *sorter,
                                                       gk_counting_items items, int64_t start) {
    return (gk_counting_items){
        .keys = items.keys ? items.keys + start * sorter->keys->key_size : NULL,
        .indices = items.indices ? items.indices + start : NULL,
        .first_index = items.first_index + start,
    };
}

static inline gk_counting_bucket gk_counting_sub_bucket(const gk_counting_sorter *sorter,
                                                        const gk_counting_bucket *bucket,
                                                        int64_t start, int64_t end) {
    return (gk_counting_bucket){
        .source = gk_counting_items_from(sorter, bucket->source, start),
        .result = gk_counting_items_from(sorter, bucket->result, start),
        .ping_pong = {gk_counting_items_from(sorter, bucket->ping_pong[0], start),
                      gk_counting_items_from(sorter, bucket->ping_pong[1], start)},
        .count = end - start,
        .bits = bucket->bits,
    };
}

/* The result, without its keys if they are only scratch. */
static inline gk_counting_items gk_counting_wanted_result(const gk_counting_sorter *sorter,
                                                          const gk_counting_bucket *bucket) {
    return (gk_counting_items){.keys = sorter->wants_keys ? bucket->result.keys : NULL,
                               .indices = bucket->result.indices};
}

/* Finishes a sorted bucket: copies to its result whatever is wanted and not there yet. */
static inline void gk_counting_copy_to_result(const gk_counting_sorter *sorter,
                                              const gk_counting_bucket *bucket) {
    gk_counting_items source = bucket->source;
    gk_counting_items result = bucket->result;
    if (sorter->wants_keys && source.keys && source.keys != result.keys)
        memcpy(result.keys, source.keys, (size_t)(bucket->count * sorter->keys->key_size));
    for (int64_t i = 0; result.indices != source.indices && i < bucket->count; i++)
        result.indices[i] = source.indices ? source.indices[i] : source.first_index + i;
}

/* ---- The parts of a radix pass that are not kernels ---- */

/* The widest digit whose counts cost less than `count` items do. */
static inline int gk_counting_max_digit_bits(int64_t count) {
    return (int)gk_clamp(gk_bit_length(count) - 1, 1, GK_COUNTING_MAX_DIGIT_BITS);
}

/* All the remaining bits if one digit holds them. Otherwise, enough high bits to leave buckets that
 * fit the cache, or, inside the cache, that suit the enumeration sort. */
static inline gk_counting_digit_field gk_counting_msd_digit(const gk_counting_sorter *sorter,
                                                            const gk_counting_bucket *bucket) {
    int max_bits = gk_counting_max_digit_bits(bucket->count);
    int64_t wanted_items = bucket->count > sorter->max_cached_items
                               ? sorter->max_cached_items
                               : GK_COUNTING_MAX_ENUMERATION_ITEMS / 4;
    int bits = (int)gk_clamp(gk_bit_length(bucket->count / wanted_items) + 1, 1, max_bits);
    bits = bucket->bits <= max_bits ? bucket->bits : bits;
    return (gk_counting_digit_field){.shift = bucket->bits - bits, .bits = bits};
}

/* The exclusive prefix sum of counts[chunk][digit], in the order (digit, chunk). In each bucket a
 * chunk's items then follow those of earlier chunks, which keeps the sort stable. */
static inline void gk_counting_scan_digit_counts(int64_t *counts, gk_counting_digit_field digit,
                                                 int64_t chunks) {
    int64_t total = 0;
    for (int64_t value = 0; value < (int64_t)1 << digit.bits; value++) {
        for (int64_t chunk = 0; chunk < chunks; chunk++) {
            int64_t count = counts[(chunk << digit.bits) + value];
            counts[(chunk << digit.bits) + value] = total;
            total += count;
        }
    }
}

/* The last pass scatters to the result, unless it reads from there. Any other scatters to the
 * ping-pong buffer that it does not read. */
static inline gk_counting_items gk_counting_scatter_target(const gk_counting_sorter *sorter,
                                                           const gk_counting_bucket *bucket,
                                                           bool is_last_pass) {
    if (!is_last_pass || bucket->source.keys == bucket->result.keys)
        return bucket->ping_pong[bucket->source.keys == bucket->ping_pong[0].keys];
    return gk_counting_wanted_result(sorter, bucket);
}

static inline gk_counting_write_buffers *
gk_counting_worker_buffers(const gk_counting_sorter *sorter, int worker) {
    return sorter->write_buffers ? &sorter->write_buffers[worker] : NULL;
}

/* After a scatter, the offsets are the ends of the buckets. This makes them ascend and stay within
 * `count` even if keys have changed since their digits were counted. */
static inline void gk_counting_clamp_bucket_ends(int64_t *ends, int64_t buckets, int64_t count) {
    for (int64_t i = 0, start = 0; i < buckets; start = ends[i++])
        ends[i] = gk_clamp(ends[i], start, count);
}

#endif

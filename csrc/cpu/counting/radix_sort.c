/* The CPU's radix sort: a stable, out-of-place hybrid of MSD and LSD radix sort.
 *
 * MSD passes partition a row by its highest digits until the buckets fit in the cache, so most keys
 * cross main memory in one pass only. A bucket with few digits left is finished by LSD passes
 * inside the cache, and a very small one by enumeration sort.
 *
 *   radix_sort.c              the thresholds and the scratch
 *   radix_parallel.c          MSD passes that all workers share
 *   radix_serial.c            MSD and LSD passes on one worker
 *   radix_pass.simd.c         the loops of a pass: count the digits, and scatter
 *   enumeration_sort.simd.c   the base case
 */
#include "cpu/counting/radix_sort.h"
#include "core/tunable.h"

/* About a core's L2 cache. Half or twice as much makes little difference. */
GK_TUNABLE(counting_cache_bytes, 384 << 10)

enum {
    /* A row of more cache-sized buckets than this is outside the last-level cache too. */
    LAST_LEVEL_CACHE_BUCKETS = 16,
    /* The entries in a stack of digit counts. Each nested pass has 2**bits, and their bits add up
     * to at most 64. */
    MAX_STACKED_COUNTS = (64 / GK_COUNTING_MAX_DIGIT_BITS + 2) << GK_COUNTING_MAX_DIGIT_BITS,
};

static gk_status allocate_items(const gk_counting_sorter *sorter, int64_t count, bool with_indices,
                                gk_counting_items *items) {
    gk_context *context = sorter->context;
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, count * sorter->keys->key_size, items->keys));
    return with_indices ? GK_SCRATCH(context, &gk_cpu_backend, count, items->indices) : GK_OK;
}

static gk_status allocate_scratch(gk_counting_sorter *sorter, gk_counting_bucket *rows) {
    gk_context *context = sorter->context;
    const gk_counting_keys *keys = sorter->keys;
    bool with_indices = rows->result.indices;
    if (keys->row_length <= GK_COUNTING_MAX_ENUMERATION_ITEMS)
        return GK_OK;

    /* For any radix pass. One of b bits has no more counts than items, and so at most
     * b * row_length / 4. Over 64 bits that is 16 for each key. */
    sorter->counts_per_worker = gk_min(MAX_STACKED_COUNTS, 16 * keys->row_length);
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, sorter->workers * sorter->counts_per_worker,
                      sorter->serial_counts));
    GK_TRY(allocate_items(sorter, 2 * sorter->max_cached_items * sorter->workers, with_indices,
                          &sorter->cache_buffers));
    if (keys->row_length > sorter->max_serial_items) {
        int64_t chunk_counts = gk_counting_max_chunks(sorter) << GK_COUNTING_MAX_DIGIT_BITS;
        GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, MAX_STACKED_COUNTS + chunk_counts,
                          sorter->parallel_counts));
    }
    if (keys->row_length <= sorter->max_cached_items)
        return GK_OK;

    /* For a pass outside the cache. */
    if (keys->row_length > LAST_LEVEL_CACHE_BUCKETS * sorter->max_cached_items)
        GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, sorter->workers, sorter->write_buffers));
    if (rows->bits <= gk_counting_max_digit_bits(keys->row_length))
        return GK_OK;

    /* For several such passes, which alternate between the result and one spare array. Only keys
     * that are very many, or clustered, ever touch the spare. */
    if (!rows->result.keys)
        GK_TRY(allocate_items(sorter, keys->count, false, &rows->result));
    rows->ping_pong[0] = rows->result;
    return allocate_items(sorter, keys->count, with_indices, &rows->ping_pong[1]);
}

/* ---- Keys that are sorted already ---- */

typedef struct {
    const gk_counting_keys *keys;
    _Atomic bool has_descent;
} order_check;

GK_INLINE bool find_descent(int size, gk_counting_keys keys, int64_t start, int64_t end) {
    keys.key_size = size;
    for (int64_t i = start; i < end; i++)
        if (gk_counting_code_of_key(&keys, gk_load(keys.data, size, i)) >
            gk_counting_code_of_key(&keys, gk_load(keys.data, size, i + 1)))
            return true;
    return false;
}

static void check_order_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    order_check *check = argument;
    if (!check->has_descent &&
        GK_COUNTING_WITH_SIZE(check->keys->key_size, find_descent, *check->keys, start, end))
        check->has_descent = true;
}

/* Most keys show a descent at once, before any worker is woken. */
static gk_status check_order(gk_context *context, const gk_counting_keys *keys, bool *is_sorted) {
    order_check check = {.keys = keys};
    check_order_task(&check, 0, gk_min(keys->count - 1, 64), 0);
    if (!check.has_descent)
        GK_TRY(gk_counting_parallel_loop(context, keys->count - 1, keys->key_size, check_order_task,
                                         &check));
    *is_sorted = !check.has_descent;
    return GK_OK;
}

/* ---- The sort ---- */

gk_status gk_counting_cpu_radix_sort(gk_context *context, const gk_counting_keys *keys,
                                     void *sorted, int64_t *order) {
    gk_counting_sorter sorter = {.context = context,
                                 .keys = keys,
                                 .pass_kernels = GK_SIMD_SELECT(gk_counting_radix_simd),
                                 .enumeration = GK_SIMD_SELECT(gk_counting_enumeration_simd),
                                 .wants_keys = sorted,
                                 .min_task_items = gk_ceil_div(gk_cpu_task_bytes(), 32)};
    /* A worker needs several tasks to repay the page faults of its buffers. */
    sorter.workers = gk_workers_for(keys->count / (4 * sorter.min_task_items));
    int item_bytes = keys->key_size + (order ? 8 : 0);
    int64_t cache_items = gk_tunable_get(&counting_cache_bytes) / item_bytes;
    sorter.max_cached_items =
        gk_min(gk_max(cache_items, GK_COUNTING_MAX_ENUMERATION_ITEMS), keys->row_length);
    /* No serial task may be so long that it holds up the other workers, or Ctrl-C. */
    int64_t share = sorter.workers > 1 ? keys->count / (4 * (int64_t)sorter.workers) : keys->count;
    sorter.max_serial_items = gk_clamp(share, sorter.max_cached_items, 1 << 23);

    bool is_sorted = false;
    if (keys->row_length > GK_COUNTING_MAX_ENUMERATION_ITEMS)
        GK_TRY(check_order(context, keys, &is_sorted));
    gk_counting_bucket rows = {.source = {.keys = (char *)keys->data},
                               .result = {.keys = sorted, .indices = order},
                               .count = keys->count,
                               .bits = is_sorted ? 0 : gk_bit_length(keys->max_bin)};
    const struct gk_scratch_block *mark = context->scratch;
    GK_TRY(allocate_scratch(&sorter, &rows));
    GK_TRY(gk_counting_sort_parallel(&sorter, &rows));
    gk_rewind_scratch(context, mark);
    return GK_OK;
}

/* Stream compaction of the keys outside a range. Each task lists them in a buffer of its own, and
 * reserves room in the result whenever that is full. */
#include "cpu/counting/kernels.h"

enum { BUFFER_KEYS = 16 * GK_COUNTING_BLOCK };

typedef struct {
    const gk_counting_pairs *pairs;
    char *keys;
    int64_t *values;
    int64_t room;
    _Atomic int64_t reserved;
} outlier_job;

GK_INLINE void gather(int size, const void *source, const int64_t *indices, int64_t count,
                      int target_size, void *target) {
    for (int64_t i = 0; i < count; i++)
        gk_store(target, target_size ? target_size : size, i, gk_load(source, size, indices[i]));
}

static void compact_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    outlier_job *job = argument;
    const gk_counting_keys *keys = &job->pairs->keys;
    const gk_counting_lookup_kernels *kernels = GK_SIMD_SELECT(gk_counting_lookup_simd);
    int64_t indices[BUFFER_KEYS];
    while (start < end) {
        int64_t count = 0;
        for (; start < end && count + GK_COUNTING_BLOCK <= BUFFER_KEYS; start += GK_COUNTING_BLOCK)
            count += kernels->find_outliers(keys, start, (int)gk_min(GK_COUNTING_BLOCK, end - start),
                                            indices + count);
        int64_t position = gk_min((job->reserved += count) - count, job->room);
        count = gk_min(count, job->room - position); /* There are more only if keys have changed. */
        GK_COUNTING_WITH_SIZE(keys->key_size, gather, keys->data, indices, count, 0,
                              job->keys + position * keys->key_size);
        if (job->values)
            GK_COUNTING_WITH_SIZE(job->pairs->value_dtype.size, gather, job->pairs->values, indices,
                                  count, sizeof(int64_t), job->values + position);
    }
}

gk_status gk_counting_cpu_compact_outliers(gk_context *context, const gk_counting_pairs *pairs,
                                           void *keys, int64_t *values, int64_t *count) {
    outlier_job job = {.pairs = pairs, .keys = keys, .values = values, .room = *count};
    GK_TRY(gk_counting_parallel_loop(context, pairs->keys.count, pairs->keys.key_size, compact_task, &job));
    *count = gk_min(job.reserved, job.room);
    return GK_OK;
}

gk_status gk_counting_cpu_copy_outliers(gk_context *context, const gk_counting_keys *keys,
                                        void *outliers, int64_t count) {
    int64_t copied = count;
    GK_TRY(gk_counting_cpu_compact_outliers(context, &(gk_counting_pairs){.keys = *keys}, outliers, NULL, &copied));
    return gk_cpu_clear(context, (char *)outliers + copied * keys->key_size,
                        (size_t)((count - copied) * keys->key_size));
}

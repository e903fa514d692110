/* Stream compaction of the keys outside a range. Each task lists them in a buffer of its own, and
 * reserves room in the result whenever that is full. */
#include "cpu/counting/kernels.h"

enum { BUFFER_KEYS = 16 * GK_COUNTING_BLOCK };

typedef struct {
    const gk_counting_keys *keys;
    char *outliers;
    int64_t room;
    _Atomic int64_t reserved;
} outlier_job;

GK_INLINE void gather(int size, const void *keys, const int64_t *indices, int64_t count,
                      void *target) {
    for (int64_t i = 0; i < count; i++)
        gk_store(target, size, i, gk_load(keys, size, indices[i]));
}

static void copy_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    outlier_job *job = argument;
    const gk_counting_keys *keys = job->keys;
    const gk_counting_lookup_kernels *kernels = GK_SIMD_SELECT(gk_counting_lookup_simd);
    int64_t indices[BUFFER_KEYS];
    while (start < end) {
        int64_t count = 0;
        for (; start < end && count + GK_COUNTING_BLOCK <= BUFFER_KEYS; start += GK_COUNTING_BLOCK)
            count += kernels->find_outliers(
                keys, start, (int)gk_min(GK_COUNTING_BLOCK, end - start), indices + count);
        int64_t position = gk_min((job->reserved += count) - count, job->room);
        count = gk_min(count, job->room - position); /* There are more only if keys have changed. */
        GK_COUNTING_WITH_SIZE(keys->key_size, gather, keys->data, indices, count,
                              job->outliers + position * keys->key_size);
    }
}

gk_status gk_counting_cpu_copy_outliers(gk_context *context, const gk_counting_keys *keys,
                                        void *outliers, int64_t count) {
    outlier_job job = {.keys = keys, .outliers = outliers, .room = count};
    GK_TRY(gk_counting_parallel_loop(context, keys->count, keys->key_size, copy_task, &job));
    int64_t copied = gk_min(job.reserved, count);
    return gk_cpu_clear(context, job.outliers + copied * keys->key_size,
                        (size_t)((count - copied) * keys->key_size));
}

/* Stream compaction of the keys outside a range. Each task collects them in a buffer of its own, and
 * reserves room in the result whenever that is full. */
#include "cpu/counting/kernels.h"

enum { BUFFER_KEYS = 16 * GK_COUNTING_BLOCK };

typedef struct {
    const gk_counting_keys *keys;
    char *outliers;
    int64_t room;
    _Atomic int64_t reserved;
} outlier_job;

static void copy_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    outlier_job *job = argument;
    const gk_counting_lookup_kernels *kernels = GK_SIMD_SELECT(gk_counting_lookup_simd);
    int64_t size = job->keys->key_size;
    uint64_t buffer[BUFFER_KEYS];
    while (start < end) {
        int64_t count = 0;
        for (; start < end && count + GK_COUNTING_BLOCK <= BUFFER_KEYS; start += GK_COUNTING_BLOCK)
            count += kernels->copy_outliers(job->keys, start, (int)gk_min(GK_COUNTING_BLOCK, end - start),
                                            (char *)buffer + count * size);
        int64_t position = (job->reserved += count) - count;
        if (position < job->room) /* There are more only if keys have changed. */
            memcpy(job->outliers + position * size, buffer,
                   (size_t)(gk_min(count, job->room - position) * size));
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

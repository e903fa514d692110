/* The loop of the range pass. It takes blocks of keys that stay in the L1 cache, so that a vector
 * loop finds a block's range and then a scalar loop counts it. */
#include "cpu/counting/kernels.h"

enum { BLOCK_BYTES = 2048 };

#define DEFINE_BLOCK_RANGE(Key)                                                                    \
    GK_INLINE gk_counting_range block_range_##Key(const Key *block, int64_t count,                 \
                                                  gk_counting_keys keys) {                         \
        keys.key_size = sizeof(Key);                                                               \
        Key min = (Key)UINT64_MAX, max = 0, any = 0, all = (Key)UINT64_MAX;                        \
        for (int64_t i = 0; i < count; i++) {                                                      \
            Key code = (Key)gk_counting_code_of_key(&keys, block[i]);                              \
            min = code < min ? code : min;                                                         \
            max = code > max ? code : max;                                                         \
            any |= code;                                                                           \
            all &= code;                                                                           \
        }                                                                                          \
        return (gk_counting_range){.max_code = max,                                                \
                                   .not_min_code = ~(uint64_t)min,                                 \
                                   .ones = any,                                                    \
                                   .zeros = ~(uint64_t)all};                                       \
    }
DEFINE_BLOCK_RANGE(uint8_t)
DEFINE_BLOCK_RANGE(uint16_t)
DEFINE_BLOCK_RANGE(uint32_t)
DEFINE_BLOCK_RANGE(uint64_t)

GK_INLINE gk_counting_range block_range(int size, const void *block, int64_t count,
                                        const gk_counting_keys *keys) {
    return size == 1   ? block_range_uint8_t(block, count, *keys)
           : size == 2 ? block_range_uint16_t(block, count, *keys)
           : size == 4 ? block_range_uint32_t(block, count, *keys)
                       : block_range_uint64_t(block, count, *keys);
}

/* Prefetches the next block meanwhile, since memory would otherwise be idle. */
GK_INLINE void count_block(int size, const char *keys, int64_t count,
                           const gk_counting_worker_range *worker) {
    uint64_t mask = (uint64_t)worker->bins - 1;
    uint32_t *replicas[GK_COUNTING_REPLICAS];
    for (int replica = 0; replica < GK_COUNTING_REPLICAS; replica++)
        replicas[replica] = worker->counts + replica * (worker->bins + GK_COUNTING_REPLICA_PADDING);
    int line_keys = GK_CACHE_LINE / size;
    int64_t i = 0;
    for (; i + line_keys <= count; i += line_keys) {
        __builtin_prefetch(keys + i * size + BLOCK_BYTES);
#pragma GCC unroll 16
        for (int j = 0; j < line_keys; j++)
            replicas[j % GK_COUNTING_REPLICAS][gk_load(keys, size, i + j) & mask]++;
    }
    for (; i < count; i++)
        replicas[0][gk_load(keys, size, i) & mask]++;
}

GK_INLINE void range_pass_sized(int size, const gk_counting_keys *keys, int64_t start, int64_t end,
                                gk_counting_worker_range *worker) {
    gk_counting_range range = worker->range;
    for (; start < end; start += BLOCK_BYTES / size) {
        const char *block = (const char *)keys->data + start * size;
        int64_t count = gk_min(BLOCK_BYTES / size, end - start);
        gk_counting_range of_block = block_range(size, block, count, keys);
        gk_counting_merge_range(&range, &of_block);
        if (range.max_code - ~range.not_min_code >= (uint64_t)worker->bins)
            range.counts_incomplete = true;
        else if (of_block.max_code == ~of_block.not_min_code) /* The block's keys are all equal. */
            worker->counts[gk_load(block, size, 0) & (worker->bins - 1)] += (uint32_t)count;
        else
            count_block(size, block, count, worker);
    }
    worker->range = range;
}

static void range_pass(const gk_counting_keys *keys, int64_t start, int64_t end,
                       gk_counting_worker_range *worker) {
    GK_COUNTING_WITH_SIZE(keys->key_size, range_pass_sized, keys, start, end, worker);
}

const gk_counting_range_kernels GK_SIMD_NAME(gk_counting_range_simd) = {.range_pass = range_pass};

/* Run-length encoding: the two passes of core/counting/run_length.h, with whole tiles to a task. */
#include "core/counting/run_length.h"
#include "cpu/counting/counting.h"

/* Finds the heads of the runs in each tile, and either encodes the runs or only counts them. */
GK_INLINE void find_heads(int size, gk_counting_rle rle, int64_t tile, int64_t end_tile,
                          bool encodes) {
    rle.keys.key_size = size;
    for (; tile < end_tile; tile++) {
        int64_t heads = encodes ? rle.tile_runs[tile] : 0;
        int64_t end = gk_min((tile + 1) * GK_COUNTING_RLE_TILE, rle.items);
        for (int64_t item = tile * GK_COUNTING_RLE_TILE; item < end; item++) {
            bool is_head = gk_counting_is_run_head(&rle, item);
            heads += is_head;
            if (encodes)
                gk_counting_encode_item(&rle, item, is_head, heads - 1, 0);
        }
        if (!encodes)
            rle.tile_runs[tile] = heads;
    }
}

static void count_runs_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const gk_counting_rle *rle = argument;
    GK_COUNTING_WITH_SIZE(rle->keys.key_size, find_heads, *rle, start, end, false);
}

static void encode_runs_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const gk_counting_rle *rle = argument;
    GK_COUNTING_WITH_SIZE(rle->keys.key_size, find_heads, *rle, start, end, true);
}

static gk_status for_all_tiles(gk_context *context, gk_counting_rle rle, gk_range_task task) {
    return gk_counting_parallel_loop(context, gk_ceil_div(rle.items, GK_COUNTING_RLE_TILE),
                                     GK_COUNTING_RLE_TILE * sizeof(int64_t), task, &rle);
}

gk_status gk_counting_cpu_count_runs(gk_context *context, const gk_counting_rle *rle) {
    return for_all_tiles(context, *rle, count_runs_task);
}

gk_status gk_counting_cpu_encode_runs(gk_context *context, const gk_counting_rle *rle) {
    return for_all_tiles(context, *rle, encode_runs_task);
}

/* Divides the random job's operations into tasks for the thread pool. */
#include "core/random/ops.h"
#include "core/random/fallback.h"
#include "cpu/cpu.h"
#include "cpu/random/kernels.h"

/* ---- NumPy's stream ---- */

typedef struct {
    const gk_random_round *round;
    void *values;
    const gk_random_fallback *resolved;
} round_job;

static gk_status parallel_tiles(gk_context *context, gk_range_task task, round_job job) {
    int64_t tiles = job.round->tiles;
    int64_t min_task_tiles =
        gk_ceil_div(gk_cpu_task_bytes(), GK_RANDOM_TILE_DRAWS * (int64_t)sizeof(uint64_t));
    int workers = gk_workers_for(gk_ceil_div(tiles, min_task_tiles));
    /* Long tasks keep threads from waiting for each other to clear a new huge page. */
    int64_t task_tiles = gk_clamp(tiles / workers / 8, min_task_tiles, 16 * min_task_tiles);
    return gk_parallel_ranges(context, tiles, task_tiles, workers, task, &job);
}

static void count_values_task(void *job, int64_t start, int64_t end, int worker) {
    (void)worker;
    GK_SIMD_SELECT(gk_random_tile_simd)->count_values(((round_job *)job)->round, start, end);
}

static gk_status count_values(gk_context *context, const gk_random_round *round) {
    return parallel_tiles(context, count_values_task, (round_job){.round = round});
}

static gk_status check_boundaries(gk_context *context, const gk_random_round *round) {
    (void)context;
    for (int64_t boundary = 0; boundary <= round->tiles; boundary++)
        gk_random_check_boundary(round, boundary);
    return GK_OK;
}

static void write_values_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const round_job *job = argument;
    GK_SIMD_SELECT(gk_random_tile_simd)->write_values(job->round, start, end, job->values);
}

static gk_status write_values(gk_context *context, const gk_random_round *round, void *values) {
    return parallel_tiles(context, write_values_task,
                          (round_job){.round = round, .values = values});
}

static void patch_fallbacks_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const round_job *job = argument;
    for (int64_t i = start; i < end; i++)
        gk_random_patch_fallback(job->round, job->resolved, i, job->values);
}

static gk_status patch_fallbacks(gk_context *context, const gk_random_round *round,
                                 const gk_random_fallback *resolved, int64_t count, void *values) {
    /* Each patch reads its tile's accept masks: a bit for each draw. */
    int64_t per_task = gk_ceil_div(gk_cpu_task_bytes(), GK_RANDOM_TILE_DRAWS / 8);
    round_job job = {.round = round, .values = values, .resolved = resolved};
    return gk_parallel_chunks(context, count, per_task, patch_fallbacks_task, &job);
}

/* ---- Laws ---- */

typedef struct {
    const gk_random_stretch *stretch;
    const gk_random_counter *counter;
} sampling_job;

static int64_t task_words(void) { return gk_max(gk_cpu_task_bytes() / 8, 1); }

static void check_task(void *stretch, int64_t start, int64_t end, int worker) {
    (void)worker;
    GK_SIMD_SELECT(gk_random_law_simd)->check_parameters(stretch, start, end);
}

static gk_status check_parameters(gk_context *context, const gk_random_stretch *stretch) {
    return gk_parallel_chunks(context, stretch->count, task_words(), check_task, (void *)stretch);
}

static void rescale_task(void *stretch, int64_t start, int64_t end, int worker) {
    (void)worker;
    GK_SIMD_SELECT(gk_random_law_simd)->rescale(stretch, start, end);
}

static gk_status rescale(gk_context *context, const gk_random_stretch *stretch) {
    return gk_parallel_chunks(context, stretch->count, task_words(), rescale_task, (void *)stretch);
}

static void sample_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const sampling_job *job = argument;
    GK_SIMD_SELECT(gk_random_law_simd)->sample(job->stretch, job->counter, start, end);
}

/* Sampling takes several times as long as a pass over the same memory. */
static gk_status sample(gk_context *context, const gk_random_stretch *stretch,
                        const gk_random_counter *counter) {
    sampling_job job = {stretch, counter};
    return gk_parallel_chunks(context, stretch->count, gk_ceil_div(task_words(), 4), sample_task,
                              &job);
}

/* ---- Choices ---- */

static void search_task(void *job, int64_t start, int64_t end, int worker) {
    (void)worker;
    gk_random_search search = *(const gk_random_search *)job;
    for (int64_t index = start; index < end; index++)
        gk_random_search_one(&search, index);
}

static gk_status search(gk_context *context, const gk_random_search *search) {
    return gk_parallel_chunks(context, search->count, task_words(), search_task, (void *)search);
}

static void gather_task(void *job, int64_t start, int64_t end, int worker) {
    (void)worker;
    gk_random_gather gather = *(const gk_random_gather *)job;
    int64_t item_bytes = gather.item_units * gather.unit;
    for (int64_t item = start; item < end; item++) {
        int64_t unit = gk_random_source_unit(&gather, item);
        if (gather.item_units == 1)
            gk_store(gather.target, gather.unit, item, gk_load(gather.source, gather.unit, unit));
        else
            memcpy((char *)gather.target + item * item_bytes,
                   (const char *)gather.source + unit * gather.unit, (size_t)item_bytes);
    }
}

static gk_status gather(gk_context *context, const gk_random_gather *gather) {
    return gk_parallel_chunks(context, gather->blocks * gather->target_items,
                              gk_ceil_div(task_words(), gather->item_units), gather_task,
                              (void *)gather);
}

/* ---- XORWOW ---- */

static void xorwow_jump_task(void *job, int64_t start, int64_t end, int worker) {
    (void)worker;
    GK_SIMD_SELECT(gk_xorwow_simd)->xorwow_jump(job, start, end);
}

static gk_status xorwow_jump(gk_context *context, const gk_xorwow_jump *jump) {
    int workers = gk_workers_for(gk_ceil_div(jump->count, GK_XORWOW_TASK_STATES));
    return gk_parallel_ranges(context, jump->count, GK_XORWOW_TASK_STATES, workers,
                              xorwow_jump_task, (void *)jump);
}

/* The jump to a segment's start costs about as much as 100 of its rows. */
enum { MIN_SEGMENT_ROWS = 10 * GK_XORWOW_SEGMENT_MULTIPLE };

static int64_t xorwow_choose_segments(const gk_context *context, int64_t rows, int64_t streams) {
    (void)context;
    int64_t row_bytes = gk_min(streams, GK_XORWOW_TASK_STATES) * (int64_t)sizeof(uint32_t);
    return gk_ceil_div(rows, gk_max(gk_cpu_task_bytes() / row_bytes, MIN_SEGMENT_ROWS));
}

static void xorwow_fill_task(void *job, int64_t task, int worker) {
    (void)worker;
    const gk_xorwow_table *table = job;
    int64_t tasks_per_segment = gk_ceil_div(table->streams, GK_XORWOW_TASK_STATES);
    int64_t start = task % tasks_per_segment * GK_XORWOW_TASK_STATES;
    int64_t end = gk_min(start + GK_XORWOW_TASK_STATES, table->streams);
    GK_SIMD_SELECT(gk_xorwow_simd)->xorwow_fill(table, task / tasks_per_segment, start, end);
}

static gk_status xorwow_fill(gk_context *context, const gk_xorwow_table *table) {
    int64_t tasks = table->segments * gk_ceil_div(table->streams, GK_XORWOW_TASK_STATES);
    int64_t bytes = table->rows * table->streams * (int64_t)sizeof(uint32_t);
    int workers = gk_workers_for(gk_min(tasks, gk_ceil_div(bytes, gk_cpu_task_bytes())));
    return gk_parallel_for(context, tasks, workers, xorwow_fill_task, (void *)table);
}

const gk_random_ops gk_cpu_random_ops = {
    .count_values = count_values,
    .check_boundaries = check_boundaries,
    .write_values = write_values,
    .patch_fallbacks = patch_fallbacks,
    .check_parameters = check_parameters,
    .rescale = rescale,
    .sample = sample,
    .search = search,
    .gather = gather,
    .xorwow_jump = xorwow_jump,
    .xorwow_choose_segments = xorwow_choose_segments,
    .xorwow_fill = xorwow_fill,
};

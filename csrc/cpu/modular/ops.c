/* The CPU's table of modular operations, which divide their work into tasks for the pool. */
#include "core/modular/ops.h"

#include <stdatomic.h>

#include "core/modular/mul_classical.h"
#include "cpu/cpu.h"
#include "cpu/modular/kernels.h"

#define GK_TEAM_BARRIER() ((void)0) /* The team is one thread. */
#include "core/modular/pivot_search.inc"

/* ---- A parallel loop over the blocks of a batch of matrices ---- */

typedef struct block_grid {
    void (*kernel)(const struct block_grid *grid, gk_modular_block block, int worker);
    const void *args;
    int64_t batch, rows, columns;
    int64_t block_rows, block_columns;
    /* The work for one entry, as the bytes of memory that could be passed over in that time. */
    int64_t entry_bytes;
    /* Only for the GEMM: scratch, of `packed_dwords` for each worker. */
    uint32_t *packed;
    int64_t packed_dwords;
} block_grid;

static int64_t count_blocks(const block_grid *grid) {
    return grid->batch * gk_ceil_div(grid->rows, grid->block_rows) *
           gk_ceil_div(grid->columns, grid->block_columns);
}

static int64_t blocks_per_task(const block_grid *grid) {
    int64_t entries =
        gk_min(grid->block_rows, grid->rows) * gk_min(grid->block_columns, grid->columns);
    return gk_ceil_div(gk_cpu_task_bytes(), entries * grid->entry_bytes);
}

static int count_workers(const block_grid *grid) {
    return gk_workers_for(gk_ceil_div(count_blocks(grid), blocks_per_task(grid)));
}

static void blocks_task(void *job, int64_t start, int64_t end, int worker) {
    const block_grid *grid = job;
    int64_t down = gk_ceil_div(grid->rows, grid->block_rows);
    int64_t across = gk_ceil_div(grid->columns, grid->block_columns);
    for (int64_t index = start; index < end; index++) {
        int64_t row = index / across % down * grid->block_rows;
        int64_t column = index % across * grid->block_columns;
        gk_modular_block block = {.batch = index / across / down,
                                  .row = row,
                                  .rows = gk_min(grid->block_rows, grid->rows - row),
                                  .column = column,
                                  .columns = gk_min(grid->block_columns, grid->columns - column)};
        grid->kernel(grid, block, worker);
    }
}

static gk_status for_each_block(gk_context *context, block_grid *grid, int workers) {
    return gk_parallel_ranges(context, count_blocks(grid), blocks_per_task(grid), workers,
                              blocks_task, grid);
}

/* ---- Products by int8 slices ---- */

/* Blocks this wide read whole pages, and keep a task short. */
enum { PASS_COLUMNS = 4096 };

static void split_block(const block_grid *grid, gk_modular_block block, int worker) {
    (void)worker;
    GK_SIMD_SELECT(gk_modular_split)->split(grid->args, block);
}

static gk_status split_one(gk_context *context, const gk_mod_split_args *args) {
    block_grid grid = {.kernel = split_block,
                       .args = args,
                       .batch = args->batch,
                       .rows = args->padded_rows,
                       .columns = args->depth,
                       .block_rows = GK_MODULAR_SPLIT_ROWS,
                       .block_columns = PASS_COLUMNS,
                       .entry_bytes = 8 + 2 * args->encoding.slices};
    return for_each_block(context, &grid, count_workers(&grid));
}

static gk_status split(gk_context *context, const gk_mod_split_args *a,
                       const gk_mod_split_args *b) {
    GK_TRY(split_one(context, a));
    return b ? split_one(context, b) : GK_OK;
}

static void gemm_block(const block_grid *grid, gk_modular_block block, int worker) {
    uint32_t *packed = grid->packed + worker * grid->packed_dwords;
    GK_SIMD_SELECT(gk_modular_gemm)->gemm_int8(grid->args, block, packed);
}

/* A full block's packed rows and sums stay in the L2 cache. Smaller blocks pack more often, and
 * serve only to keep every worker busy, or a task of very long rows short. */
enum { GEMM_BLOCK_SIDE = 512, MIN_GEMM_BLOCK_SIDE = 64, TASKS_PER_THREAD = 4, TERMS_PER_BYTE = 16 };
static const int64_t MAX_GEMM_BLOCK_WORK = (int64_t)1 << 32; /* Multiply-adds. */

static gk_status gemm_int8(gk_context *context, const gk_mod_gemm_args *args) {
    block_grid grid = {.kernel = gemm_block,
                       .args = args,
                       .batch = args->batch,
                       .rows = args->rows,
                       .columns = args->columns,
                       .block_rows = GEMM_BLOCK_SIDE,
                       .block_columns = GEMM_BLOCK_SIDE,
                       .entry_bytes = 4 + args->depth / TERMS_PER_BYTE};
    while (grid.block_rows > MIN_GEMM_BLOCK_SIDE &&
           (count_blocks(&grid) < (int64_t)TASKS_PER_THREAD * (gk_thread_count() - 1) ||
            grid.block_rows * grid.block_columns * args->depth > MAX_GEMM_BLOCK_WORK))
        *(grid.block_columns < grid.block_rows ? &grid.block_rows : &grid.block_columns) /= 2;
    int workers = count_workers(&grid);
    grid.packed_dwords = gk_modular_gemm_packed_dwords(gk_min(grid.block_rows, grid.rows));
    const struct gk_scratch_block *mark = context->scratch;
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, workers * grid.packed_dwords, grid.packed));
    GK_TRY(for_each_block(context, &grid, workers));
    gk_rewind_scratch(context, mark);
    return GK_OK;
}

static void recombine_block(const block_grid *grid, gk_modular_block block, int worker) {
    (void)worker;
    GK_SIMD_SELECT(gk_modular_recombine)->recombine(grid->args, block);
}

static gk_status recombine(gk_context *context, const gk_mod_recombine_args *args) {
    gk_mod_dims dims = args->product.dims;
    block_grid grid = {.kernel = recombine_block,
                       .args = args,
                       .batch = dims.batch,
                       .rows = dims.rows,
                       .columns = dims.columns,
                       .block_rows = 4,
                       .block_columns = PASS_COLUMNS,
                       .entry_bytes = 16 + 4 * args->weights.sums};
    return for_each_block(context, &grid, count_workers(&grid));
}

/* ---- Products by dot products ---- */

static void classical_task(void *job, int64_t start, int64_t end, int worker) {
    (void)worker;
    GK_SIMD_SELECT(gk_modular_classical)->mul_classical(job, start, end);
}

static gk_status mul_classical(gk_context *context, const gk_mod_product *product) {
    /* With no terms only the epilogue is left, and `recombine` vectorizes that along rows. */
    if (product->dims.inner == 0 && product->dims.columns >= GK_MOD_SLICE_ALIGNMENT)
        return recombine(context, &(gk_mod_recombine_args){.product = *product});
    int64_t tiles = gk_mod_count_tiles(&product->dims, GK_MOD_TILE);
    int64_t tiles_per_task =
        gk_ceil_div(gk_cpu_task_bytes(), (product->dims.inner + 4) * 8 * GK_MOD_TILE);
    return gk_parallel_chunks(context, tiles, tiles_per_task, classical_task, (void *)product);
}

static void skinny_block(const block_grid *grid, gk_modular_block block, int worker) {
    (void)worker;
    GK_SIMD_SELECT(gk_modular_skinny)->mul_skinny(grid->args, block);
}

static gk_status mul_skinny(gk_context *context, const gk_mod_product *product) {
    gk_mod_dims dims = product->dims;
    /* A column-major `a` is read a block's height at a time: as high as the threads allow. */
    int64_t rows = product->a.column_stride == 1
                       ? gk_cpu_task_bytes() / dims.inner
                       : gk_round_up(gk_ceil_div(dims.rows, gk_thread_count()), GK_CACHE_LINE);
    block_grid grid = {.kernel = skinny_block,
                       .args = product,
                       .batch = dims.batch,
                       .rows = dims.rows,
                       .columns = dims.columns,
                       .block_rows = gk_clamp(rows, 1, GK_MODULAR_SKINNY_ROWS),
                       .block_columns = GK_MODULAR_SKINNY_COLUMNS,
                       .entry_bytes = 2 * dims.inner};
    return for_each_block(context, &grid, count_workers(&grid));
}

/* ---- Checking floats ---- */

typedef struct {
    gk_dtype dtype;
    const void *values;
    _Atomic int64_t first;
} inexact_search;

static void inexact_task(void *job, int64_t start, int64_t end, int worker) {
    (void)worker;
    inexact_search *search = job;
    gk_dtype dtype = search->dtype;
    while (start < end &&
           gk_mod_is_exact_integer(dtype, gk_load(search->values, dtype.size, start)))
        start++;
    for (int64_t seen = search->first; start < end && start < seen;) /* An atomic minimum. */
        if (atomic_compare_exchange_weak(&search->first, &seen, start))
            break;
}

static gk_status find_inexact(gk_context *context, gk_dtype dtype, const void *values,
                              int64_t count, int64_t *first) {
    inexact_search search = {.dtype = dtype, .values = values, .first = count};
    int64_t values_per_task = gk_ceil_div(gk_cpu_task_bytes(), 8);
    GK_TRY(gk_parallel_chunks(context, count, values_per_task, inexact_task, &search));
    *first = search.first;
    return GK_OK;
}

/* ---- Elimination, on the calling thread ---- */

static gk_status is_zero(gk_context *context, const gk_mod_matrix *matrix, int64_t rows,
                         int64_t columns, bool *result) {
    char bits = 0;
    for (int64_t row = 0; row < rows && !bits; row++) {
        const char *bytes = gk_mod_address(matrix, 0, row, 0);
        for (int64_t i = 0; i < columns * matrix->dtype.size; i++)
            bits = (char)(bits | bytes[i]);
        if (row % GK_MOD_PANEL_WIDTH == 0)
            GK_TRY(gk_poll(context));
    }
    *result = !bits;
    return GK_OK;
}

static gk_status find_pivots(gk_context *context, const gk_mod_panel *panel) {
    (void)context;
    gk_mod_tableau tableau;
    if (gk_mod_ring_is_wide(&panel->ring))
        gk_mod_find_pivots(true, panel, &tableau, 0, 1);
    else
        gk_mod_find_pivots(false, panel, &tableau, 0, 1);
    return GK_OK;
}

static gk_status swap_rows(gk_context *context, const gk_mod_row_swaps *swaps) {
    (void)context;
    for (int i = 0; i < swaps->count; i++)
        for (int64_t column = 0; column < swaps->columns; column++)
            gk_mod_swap_entries(swaps, i, column);
    return GK_OK;
}

/* ---- The table ---- */

/* The int8 GEMM gains far more from wide instructions than the other kernels do. */
static gk_modular_costs costs(void) {
    static const double GEMM_TERM[] = {[GK_BASELINE] = 16, [GK_AVX2] = 3, [GK_AVX512] = 1};
    return (gk_modular_costs){.gemm_term = GEMM_TERM[gk_simd_level()],
                              .classical_term = 200,
                              .classical_read = 100,
                              .classical_latency = 0,
                              .skinny_term = 70,
                              .split_byte = 250,
                              .recombine_sum = 300,
                              .launch = 3e5};
}

const gk_modular_ops gk_cpu_modular_ops = {
    .find_inexact = find_inexact,
    .mul_classical = mul_classical,
    .mul_skinny = mul_skinny,
    .split = split,
    .gemm_int8 = gemm_int8,
    .recombine = recombine,
    .is_zero = is_zero,
    .find_pivots = find_pivots,
    .swap_rows = swap_rows,
    .costs = costs,
    .max_dot_terms = 1 << 16,
    .max_scratch_bytes = 1 << 30,
    .max_sum_bytes = 1 << 26,
    .max_gemm_outputs = GK_MOD_MAX_OUTPUTS,
};

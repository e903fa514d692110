/* Gauss-Seidel in row order, on one thread; and block Jacobi. */
#include "cpu/poisson/poisson.h"

/* ---- Gauss-Seidel ---- */

enum { STRIP_POINTS = 512, POLL_POINTS = 1 << 16 };

/* Sweeps `count` points of a row, and returns their squared residual before the sweep. All points
 * before them are in `next_u` already. */
static double sweep_strip(const gk_poisson_sweeps *sweeps, gk_point first, int64_t count) {
    const gk_box *box = &sweeps->grid.box;
    const double *conductance = sweeps->grid.conductance;
    double square = 0, previous_change = 0;
    if (first.coord[2] > 0)
        previous_change = sweeps->next_u[first.index - 1] - sweeps->u[first.index - 1];
    for (int64_t column = first.coord[2]; column < first.coord[2] + count; column++) {
        int64_t index = first.index + column - first.coord[2];
        double residual = sweeps->b[index] - sweeps->diagonal * sweeps->u[index];
        residual += conductance[2] * ((column > 0 ? sweeps->u[index - 1] : 0) +
                                      (column + 1 < box->shape[2] ? sweeps->u[index + 1] : 0));
        double update = 0; /* To the residual, from the neighbours that this sweep has changed. */
        for (int axis = 0; axis < 2; axis++) {
            int64_t low = index + first.offset[axis][GK_LOW];
            if (!first.outermost[axis][GK_LOW]) {
                residual += conductance[axis] * sweeps->u[low];
                update += conductance[axis] * (sweeps->next_u[low] - sweeps->u[low]);
            }
            if (!first.outermost[axis][GK_HIGH])
                residual += conductance[axis] * sweeps->u[index + first.offset[axis][GK_HIGH]];
        }
        double factor = gk_poisson_resistivity_at(&sweeps->grid, index) > 0 ? sweeps->factor : 0;
        previous_change = factor * (residual + update) + factor * conductance[2] * previous_change;
        sweeps->next_u[index] = sweeps->u[index] + previous_change;
        square +=
            factor > 0 ? (residual * sweeps->norm_scale) * (residual * sweeps->norm_scale) : 0;
    }
    return square;
}

gk_status gk_cpu_poisson_gauss_seidel(gk_context *context, const gk_poisson_sweeps *sweeps) {
    const gk_box *box = &sweeps->grid.box;
    *sweeps->squared_norms = 0;
    for (int64_t index = 0, count; index < box->points; index += count) {
        gk_point first = gk_point_at_index(box, 0, index);
        count = gk_min(box->shape[2] - first.coord[2], STRIP_POINTS);
        *sweeps->squared_norms += sweep_strip(sweeps, first, count);
        if (index % POLL_POINTS < count)
            GK_TRY(gk_poll(context));
    }
    return GK_OK;
}

/* ---- Block Jacobi ---- */

enum { TILE = GK_POISSON_BLOCK_JACOBI_TILE, WITH_HALO = TILE + 2 };

static double sweep_tile(const gk_poisson_sweeps *sweeps, int64_t top, int64_t left) {
    int64_t columns = sweeps->grid.box.shape[2];
    double u[2][WITH_HALO][WITH_HALO], b[WITH_HALO][WITH_HALO], factor[WITH_HALO][WITH_HALO],
        square = 0;
    for (int i = 0; i < WITH_HALO; i++) {
        for (int j = 0; j < WITH_HALO; j++) {
            int64_t index = (top + i - 1) * columns + left + j - 1;
            bool is_free = gk_poisson_is_inside_2d(sweeps, top + i - 1, left + j - 1) &&
                           gk_poisson_resistivity_at(&sweeps->grid, index) > 0;
            u[0][i][j] = u[1][i][j] = is_free ? sweeps->u[index] : 0;
            b[i][j] = is_free ? sweeps->b[index] : 0;
            factor[i][j] = is_free ? sweeps->factor : 0;
        }
    }
    for (int sweep = 0; sweep < GK_POISSON_BLOCK_JACOBI_SWEEPS; sweep++) {
        double (*old)[WITH_HALO] = u[sweep % 2], (*new)[WITH_HALO] = u[1 - sweep % 2];
        for (int i = 1; i <= TILE; i++) {
            double residuals[WITH_HALO];
            for (int j = 1; j <= TILE; j++)
                residuals[j] = gk_poisson_residual_2d(sweeps, b[i][j], old[i][j],
                                                      old[i - 1][j] + old[i + 1][j],
                                                      old[i][j - 1] + old[i][j + 1]);
            for (int j = 1; j <= TILE; j++)
                new[i][j] = old[i][j] + factor[i][j] * residuals[j];
            for (int j = 1; sweep == 0 && j <= TILE; j++)
                if (factor[i][j] > 0)
                    square +=
                        (residuals[j] * sweeps->norm_scale) * (residuals[j] * sweeps->norm_scale);
        }
    }
    for (int i = 0; i < TILE; i++)
        for (int j = 0; j < TILE; j++)
            if (gk_poisson_is_inside_2d(sweeps, top + i, left + j))
                sweeps->next_u[(top + i) * columns + left + j] =
                    u[GK_POISSON_BLOCK_JACOBI_SWEEPS % 2][i + 1][j + 1];
    return square;
}

typedef struct {
    const gk_poisson_sweeps *sweeps;
    int64_t row_tiles, part_tiles;
} tile_job;

static void sweep_part(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const tile_job *job = argument;
    double square = 0;
    for (int64_t tile = start; tile < end; tile++)
        square +=
            sweep_tile(job->sweeps, tile / job->row_tiles * TILE, tile % job->row_tiles * TILE);
    job->sweeps->partial_sums[start / job->part_tiles] = square;
}

gk_status gk_cpu_poisson_block_jacobi(gk_context *context, const gk_poisson_sweeps *sweeps) {
    enum { MIN_PART_TILES = 8 };
    const gk_box *box = &sweeps->grid.box;
    tile_job job = {sweeps, gk_ceil_div(box->shape[2], TILE), 0};
    int64_t tiles = gk_ceil_div(box->shape[1], TILE) * job.row_tiles;
    job.part_tiles = gk_max(gk_ceil_div(tiles, gk_poisson_max_parts(box)), MIN_PART_TILES);
    int64_t parts = gk_ceil_div(tiles, job.part_tiles);
    GK_TRY(gk_parallel_ranges(context, tiles, job.part_tiles, gk_workers_for(parts), sweep_part,
                              &job));
    *sweeps->squared_norms = gk_cpu_poisson_sum(sweeps->partial_sums, (int)parts);
    return GK_OK;
}

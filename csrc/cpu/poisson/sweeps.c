/* Gauss-Seidel, and block Jacobi. */
#include "core/poisson/step.h"
#include "cpu/cpu.h"
#include "cpu/poisson/kernels.h"

enum { POLL_POINTS = 1 << 16 };

/* Returns the squared residual, before the sweep, of a run of points. Those before it are in `to`.
 */
static double sweep_run(const gk_sweeps *sweeps, gk_point first, int64_t count) {
    const gk_box *box = &sweeps->grid.box;
    const double *link = sweeps->grid.link;
    double square = 0, previous_change = 0;
    if (first.at[2] > 0)
        previous_change = sweeps->to[first.index - 1] - sweeps->from[first.index - 1];
    for (int64_t column = first.at[2]; column < first.at[2] + count; column++) {
        int64_t index = first.index + column - first.at[2];
        double residual = sweeps->source[index] - sweeps->diagonal * sweeps->from[index];
        residual += link[2] * ((column > 0 ? sweeps->from[index - 1] : 0) +
                               (column + 1 < box->shape[2] ? sweeps->from[index + 1] : 0));
        double gained = 0; /* From the neighbours that this sweep has moved. */
        for (int axis = 0; axis < 2; axis++) {
            int64_t low = index + first.toward[axis][GK_LOW];
            if (!first.outermost[axis][GK_LOW]) {
                residual += link[axis] * sweeps->from[low];
                gained += link[axis] * (sweeps->to[low] - sweeps->from[low]);
            }
            if (!first.outermost[axis][GK_HIGH])
                residual += link[axis] * sweeps->from[index + first.toward[axis][GK_HIGH]];
        }
        double rate = gk_medium_at(sweeps->medium, index) > 0 ? sweeps->rate : 0;
        previous_change = rate * (residual + gained) + rate * link[2] * previous_change;
        sweeps->to[index] = sweeps->from[index] + previous_change;
        square += rate > 0 ? (residual * sweeps->scale) * (residual * sweeps->scale) : 0;
    }
    return square;
}

gk_status gk_cpu_sweep_in_order(gk_context *context, const gk_sweeps *sweeps) {
    const gk_box *box = &sweeps->grid.box;
    *sweeps->records = 0;
    for (int64_t index = 0, count; index < box->points; index += count) {
        gk_point first = gk_point_of(box, 0, index);
        count = gk_min(box->shape[2] - first.at[2], GK_RUN_POINTS);
        *sweeps->records += sweep_run(sweeps, first, count);
        if (index % POLL_POINTS < count)
            GK_TRY(gk_poll(context));
    }
    return GK_OK;
}

enum { TILE = GK_JACOBI_TILE, FRAMED = TILE + 2 };

static double sweep_tile(const gk_sweeps *sweeps, int64_t top, int64_t left) {
    int64_t columns = sweeps->grid.box.shape[2];
    double u[2][FRAMED][FRAMED], source[FRAMED][FRAMED], rate[FRAMED][FRAMED], square = 0;
    for (int i = 0; i < FRAMED; i++) {
        for (int j = 0; j < FRAMED; j++) {
            int64_t index = (top + i - 1) * columns + left + j - 1;
            bool is_free = gk_is_inside(sweeps, top + i - 1, left + j - 1) &&
                           gk_medium_at(sweeps->medium, index) > 0;
            u[0][i][j] = u[1][i][j] = is_free ? sweeps->from[index] : 0;
            source[i][j] = is_free ? sweeps->source[index] : 0;
            rate[i][j] = is_free ? sweeps->rate : 0;
        }
    }
    for (int sweep = 0; sweep < GK_TILE_SWEEPS; sweep++) {
        double (*old)[FRAMED] = u[sweep % 2], (*new)[FRAMED] = u[1 - sweep % 2];
        for (int i = 1; i <= TILE; i++) {
            double residuals[FRAMED];
            for (int j = 1; j <= TILE; j++)
                residuals[j] =
                    gk_flat_residual(sweeps, source[i][j], old[i][j], old[i - 1][j] + old[i + 1][j],
                                     old[i][j - 1] + old[i][j + 1]);
            for (int j = 1; j <= TILE; j++)
                new[i][j] = old[i][j] + rate[i][j] * residuals[j];
            for (int j = 1; sweep == 0 && j <= TILE; j++)
                if (rate[i][j] > 0)
                    square += (residuals[j] * sweeps->scale) * (residuals[j] * sweeps->scale);
        }
    }
    for (int i = 0; i < TILE; i++)
        for (int j = 0; j < TILE; j++)
            if (gk_is_inside(sweeps, top + i, left + j))
                sweeps->to[(top + i) * columns + left + j] = u[GK_TILE_SWEEPS % 2][i + 1][j + 1];
    return square;
}

typedef struct {
    const gk_sweeps *sweeps;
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

gk_status gk_cpu_sweep_tiles(gk_context *context, const gk_sweeps *sweeps) {
    enum { LEAST_PART_TILES = 8 };
    const gk_box *box = &sweeps->grid.box;
    tile_job job = {sweeps, gk_ceil_div(box->shape[2], TILE), 0};
    int64_t tiles = gk_ceil_div(box->shape[1], TILE) * job.row_tiles;
    job.part_tiles = gk_max(gk_ceil_div(tiles, gk_most_parts(box)), LEAST_PART_TILES);
    int64_t parts = gk_ceil_div(tiles, job.part_tiles);
    GK_TRY(gk_parallel_ranges(context, tiles, job.part_tiles, gk_workers_for(parts), sweep_part,
                              &job));
    *sweeps->records = GK_SIMD_SELECT(gk_step_kernels)->sum(sweeps->partial_sums, (int)parts);
    return GK_OK;
}

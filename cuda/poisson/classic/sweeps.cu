/* Classic iterations in 2D that do many sweeps for each pass over memory. */
#include "poisson/poisson.cuh"

namespace gk::poisson {
namespace {

struct Tiles {
    int height;
    unsigned across, count, parts;
};

Tiles cover(const gk_box &box, int height, int width) {
    Tiles tiles;
    tiles.height = height;
    tiles.across = gk_ceil_div(box.shape[2], width);
    tiles.count = tiles.across * gk_ceil_div(box.shape[1], height);
    tiles.parts = gk_ceil_div(tiles.count, gk_ceil_div(tiles.count, gk_poisson_max_parts(&box)));
    return tiles;
}

/* ---- Fused sweeps, by temporal blocking ----
 *
 * A warp streams down a tile and its halo, through a pipeline in registers with a stage for each
 * sweep. Each stage works one row behind the one before, and spoils one more ring of the halo, so
 * the tile itself stays right.
 */

constexpr int STAGES = MAX_FUSED_SWEEPS;
constexpr int COLUMNS = 2; /* For each lane. */
constexpr int HALO = STAGES, WIDTH = WARP * COLUMNS - 2 * HALO;
constexpr int ROWS_AHEAD = 3;
constexpr int RESIDENT_WARPS = 8; /* So few can have all the registers that a thread may. */
static_assert(STAGES <= GK_POISSON_SUMS_PER_PART && STAGES % 2 == 0 && HALO % COLUMNS == 0);

/* A tall tile spends less on its halo, so long as there are enough tiles to fill a GPU. */
constexpr int MIN_HEIGHT = 8, MAX_HEIGHT = 128;
GK_TUNABLE(poisson_busy_warps, 1024)

struct Row {
    double u[COLUMNS], b[COLUMNS], resistivity[COLUMNS];
};

/* Points outside the grid are fixed at 0. */
__device__ __forceinline__ Row read_row(const gk_poisson_sweeps &sweeps, int64_t first,
                                        unsigned inside) {
    Row row;
#pragma unroll
    for (int k = 0; k < COLUMNS; k++) {
        bool is_inside = inside >> k & 1;
        row.u[k] = is_inside ? sweeps.u[first + k] : 0;
        row.b[k] = is_inside ? sweeps.b[first + k] : 0;
        row.resistivity[k] =
            is_inside && sweeps.grid.resistivity ? sweeps.grid.resistivity[first + k] : is_inside;
    }
    return row;
}

struct Pipeline {
    double above[STAGES][COLUMNS], centre[STAGES][COLUMNS];
    double b[STAGES][COLUMNS];
    unsigned free[COLUMNS], updated[COLUMNS],
        counted[COLUMNS]; /* A bit for each stage's centre row. */

    /* Takes `row` in, and leaves there what the last stage makes of the row HALO above it. */
    __device__ __forceinline__ void advance(const gk_poisson_sweeps &sweeps, Row &row,
                                            double *squares) {
#pragma unroll
        for (int stage = 0; stage < STAGES; stage++) {
            double left = __shfl_up_sync(ALL_LANES, centre[stage][COLUMNS - 1], 1);
            double beyond = __shfl_down_sync(ALL_LANES, centre[stage][0], 1);
#pragma unroll
            for (int k = 0; k < COLUMNS; k++) {
                double u = centre[stage][k], own_b = b[stage][k];
                double right = k + 1 < COLUMNS ? centre[stage][k + 1] : beyond;
                double residual = gk_poisson_residual_2d(&sweeps, own_b, u,
                                                         above[stage][k] + row.u[k], left + right);
                centre[stage][k] = row.u[k];
                b[stage][k] = row.b[k];
                row.u[k] = above[stage][k] = left = u;
                row.b[k] = own_b;
                if (updated[k] >> stage & 1)
                    row.u[k] = GK_MULTIPLY_ADD(sweeps.factor, residual, u);
                residual *= sweeps.norm_scale;
                if (counted[k] >> stage & 1)
                    squares[stage] = GK_MULTIPLY_ADD(residual, residual, squares[stage]);
            }
        }
    }

    /* Shifts in the bits of the row just taken in. Colours alternate both by row and by stage, so
     * all the stages of a column update together. `diagonal` is the row plus the lane's first
     * column. */
    __device__ __forceinline__ void shift_masks(const gk_poisson_sweeps &sweeps, const Row &row,
                                                int64_t diagonal, bool is_in_tile) {
#pragma unroll
        for (int k = 0; k < COLUMNS; k++) {
            bool is_free = row.resistivity[k] > 0,
                 is_other_colour = sweeps.red_black && (diagonal + k) & 1;
            free[k] = free[k] << 1 | is_free;
            updated[k] = is_other_colour ? 0 : free[k] & ((1u << sweeps.count) - 1);
            counted[k] = counted[k] << 1 | (is_free && is_in_tile);
        }
    }
};

__device__ __forceinline__ void stream_tile(const gk_poisson_sweeps &sweeps, int64_t top,
                                            int64_t left, int height, double *squares) {
    int64_t rows = sweeps.grid.box.shape[1], columns = sweeps.grid.box.shape[2];
    int x = lane_index() * COLUMNS - HALO;
    int64_t column = left + x;
    bool is_in_width = x >= 0 && x < WIDTH;
    unsigned inside = 0;
#pragma unroll
    for (int k = 0; k < COLUMNS; k++)
        inside |= unsigned{gk_poisson_is_inside_2d(&sweeps, top, column + k)} << k;
    int start = int(-gk_min(HALO, top)), end = int(gk_min(height + HALO, rows - top));
    auto read = [&](int y) {
        return read_row(sweeps, (top + y) * columns + column, y < end ? inside : 0);
    };

    Row prefetched[ROWS_AHEAD];
#pragma unroll
    for (int ahead = 0; ahead < ROWS_AHEAD; ahead++)
        prefetched[ahead] = read(start + ahead);
    Pipeline pipeline = {};
    /* Unrolled so far, values pass down the stages with no moves between registers. */
#pragma unroll STAGES
    for (int y = start; y < height + HALO; y++) {
        Row row = prefetched[0];
#pragma unroll
        for (int ahead = 1; ahead < ROWS_AHEAD; ahead++)
            prefetched[ahead - 1] = prefetched[ahead];
        prefetched[ROWS_AHEAD - 1] = read(y + ROWS_AHEAD);
        pipeline.advance(sweeps, row, squares);
        pipeline.shift_masks(sweeps, row, top + y + column, is_in_width && y >= 0 && y < height);
#pragma unroll
        for (int k = 0; k < COLUMNS; k++)
            if (y >= HALO && is_in_width && inside >> k & 1)
                sweeps.next_u[(top + y - HALO) * columns + column + k] = row.u[k];
    }
}

__global__ void __launch_bounds__(WARP, RESIDENT_WARPS)
    sweep_pipelined(const __grid_constant__ gk_poisson_sweeps sweeps, Tiles tiles) {
    double squares[STAGES] = {};
    for (unsigned tile = blockIdx.x; tile < tiles.count; tile += tiles.parts) {
        int64_t top = int64_t{tile / tiles.across} * tiles.height;
        int height = int(gk_min(tiles.height, sweeps.grid.box.shape[1] - top));
        stream_tile(sweeps, top, int64_t{tile % tiles.across} * WIDTH, height, squares);
    }
#pragma unroll
    for (int stage = 0; stage < STAGES; stage++) {
        double square = warp_reduce(squares[stage], Sum());
        if (lane_index() == 0)
            sweeps.partial_sums[stage * tiles.parts + blockIdx.x] = square;
    }
}

/* ---- Block Jacobi ---- */

constexpr int TILE = GK_POISSON_BLOCK_JACOBI_TILE, WITH_HALO = TILE + 2;
static_assert(TILE * TILE == BLOCK_THREADS);

__global__ void sweep_within_tiles(const __grid_constant__ gk_poisson_sweeps sweeps, Tiles tiles) {
    __shared__ double tile_u[2][WITH_HALO][WITH_HALO];
    int x = threadIdx.x % TILE + 1, y = threadIdx.x / TILE + 1;
    int64_t columns = sweeps.grid.box.shape[2];
    double square = 0;
    for (unsigned tile = blockIdx.x; tile < tiles.count; tile += tiles.parts) {
        int64_t top = int64_t{tile / tiles.across} * TILE - 1;
        int64_t left = int64_t{tile % tiles.across} * TILE - 1;
        for (int k = threadIdx.x; k < WITH_HALO * WITH_HALO; k += BLOCK_THREADS) {
            int i = k / WITH_HALO, j = k % WITH_HALO;
            bool inside = gk_poisson_is_inside_2d(&sweeps, top + i, left + j);
            tile_u[0][i][j] = tile_u[1][i][j] =
                inside ? sweeps.u[(top + i) * columns + left + j] : 0;
        }
        __syncthreads();
        int64_t index = (top + y) * columns + left + x;
        bool inside = gk_poisson_is_inside_2d(&sweeps, top + y, left + x);
        bool free = inside && gk_poisson_resistivity_at(&sweeps.grid, index) > 0;
        double u = tile_u[0][y][x], b = free ? sweeps.b[index] : 0;
        for (int sweep = 0; sweep < GK_POISSON_BLOCK_JACOBI_SWEEPS; sweep++) {
            const auto &old = tile_u[sweep % 2];
            double residual = gk_poisson_residual_2d(&sweeps, b, u, old[y - 1][x] + old[y + 1][x],
                                                     old[y][x - 1] + old[y][x + 1]);
            residual = free ? residual : 0;
            square +=
                sweep == 0 ? (residual * sweeps.norm_scale) * (residual * sweeps.norm_scale) : 0;
            tile_u[1 - sweep % 2][y][x] = u = GK_MULTIPLY_ADD(sweeps.factor, residual, u);
            __syncthreads();
        }
        if (inside)
            sweeps.next_u[index] = u;
    }
    square = block_reduce<BLOCK_THREADS>(square, Sum());
    if (threadIdx.x == 0)
        sweeps.partial_sums[blockIdx.x] = square;
}

/* A block for each iteration. */
__global__ void add_parts(const double *partial_sums, int parts, int sweeps_per_iteration,
                          double *squared_norms) {
    double square = sum_of_parts(partial_sums + blockIdx.x * sweeps_per_iteration * parts, parts);
    if (threadIdx.x == 0)
        squared_norms[blockIdx.x] = square;
}

gk_status sweep(gk_context *context, void (*kernel)(gk_poisson_sweeps, Tiles), Tiles tiles,
                int threads, const gk_poisson_sweeps &sweeps) {
    int per_iteration = sweeps.red_black ? 2 : 1;
    GK_TRY(launch(context, kernel, Grid{tiles.parts, threads}, sweeps, tiles));
    return launch(context, add_parts, Grid{sweeps.count / per_iteration}, sweeps.partial_sums,
                  static_cast<int>(tiles.parts), per_iteration, sweeps.squared_norms);
}

} // namespace

gk_status fused_sweeps(gk_context *context, const gk_poisson_sweeps *sweeps) {
    const gk_box &box = sweeps->grid.box;
    int64_t strip_rows = gk_ceil_div(box.shape[2], WIDTH) * box.shape[1];
    int64_t height = gk_ceil_div(strip_rows, gk_tunable_get(&poisson_busy_warps));
    Tiles tiles = cover(box, int(gk_clamp(height, MIN_HEIGHT, MAX_HEIGHT)), WIDTH);
    return sweep(context, sweep_pipelined, tiles, WARP, *sweeps);
}

gk_status block_jacobi(gk_context *context, const gk_poisson_sweeps *sweeps) {
    return sweep(context, sweep_within_tiles, cover(sweeps->grid.box, TILE, TILE), BLOCK_THREADS,
                 *sweeps);
}

} // namespace gk::poisson

/* Classic iterations in 2D that do many sweeps for each pass over memory.
 *
 * A fused pass loads a tile with a margin. Each stage spoils one more ring of the margin, and the
 * core is still right after the last. A thread keeps a strip of one column in registers, so only
 * the neighbours to its sides come from shared memory.
 */
#include "poisson/poisson.cuh"

namespace gk {
namespace {

constexpr int SIDE = 64, STRIP = SIDE * SIDE / BLOCK_THREADS;
constexpr int MARGIN = FUSED_STAGES, CORE = SIDE - 2 * MARGIN;
constexpr int WARPS = BLOCK_THREADS / WARP;
constexpr unsigned EVEN_ROWS = 0x55555555;
static_assert(FUSED_STAGES <= GK_PART_SUMS && FUSED_STAGES % 2 == 0);

struct Tiles {
    unsigned across, count, parts;
};

Tiles cover(const gk_box &box, int side) {
    Tiles tiles;
    tiles.across = gk_ceil_div(box.shape[2], side);
    tiles.count = tiles.across * gk_ceil_div(box.shape[1], side);
    tiles.parts = gk_ceil_div(tiles.count, gk_ceil_div(tiles.count, gk_most_parts(&box)));
    return tiles;
}

__device__ __forceinline__ bool is_in_core(int at) { return at >= MARGIN && at < MARGIN + CORE; }

__global__ __launch_bounds__(BLOCK_THREADS,
                             2) void sweep_strips(const __grid_constant__ gk_sweeps sweeps,
                                                  Tiles tiles) {
    __shared__ double cells[SIDE][SIDE], squares[FUSED_STAGES][WARPS];
    int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE * STRIP;
    int left = x > 0 ? x - 1 : x, right = x + 1 < SIDE ? x + 1 : x;
    int64_t columns = sweeps.grid.box.shape[2];
    if (lane_index() < FUSED_STAGES)
        squares[lane_index()][warp_index()] = 0;
    for (unsigned tile = blockIdx.x; tile < tiles.count; tile += tiles.parts) {
        int64_t row = int64_t{tile / tiles.across} * CORE - MARGIN + y;
        int64_t column = int64_t{tile % tiles.across} * CORE - MARGIN + x;
        int64_t first = row * columns + column;
        double u[STRIP], source[STRIP];
        unsigned free = 0, kept = 0; /* A bit for each point of the strip. */
#pragma unroll
        for (int at = 0; at < STRIP; at++) {
            bool inside = gk_is_inside(&sweeps, row + at, column);
            u[at] = inside ? sweeps.from[first + at * columns] : 0;
            source[at] = inside ? sweeps.source[first + at * columns] : 0;
            free |= unsigned{inside} << at;
            kept |= unsigned{inside && is_in_core(x) && is_in_core(y + at)} << at;
        }
        if (sweeps.medium) {
#pragma unroll
            for (int at = 0; at < STRIP; at++)
                if (free >> at & 1 && sweeps.medium[first + at * columns] == 0)
                    free ^= 1 << at;
        }
        for (int stage = 0; stage < sweeps.stages; stage++) {
#pragma unroll
            for (int at = 0; at < STRIP; at++)
                cells[y + at][x] = u[at];
            __syncthreads();
            unsigned moving = free;
            if (sweeps.red_black)
                moving &= EVEN_ROWS << ((row + column + stage) & 1);
            double above = cells[y > 0 ? y - 1 : y][x], square = 0;
#pragma unroll
            for (int at = 0; at < STRIP; at++) {
                double below = at + 1 < STRIP ? u[at + 1] : cells[min(y + STRIP, SIDE - 1)][x];
                double residual = gk_flat_residual(&sweeps, source[at], u[at], above + below,
                                                   cells[y + at][left] + cells[y + at][right]);
                above = u[at];
                if (moving >> at & 1)
                    u[at] = GK_MULTIPLY_ADD(sweeps.rate, residual, u[at]);
                residual *= sweeps.scale;
                if ((free & kept) >> at & 1)
                    square = GK_MULTIPLY_ADD(residual, residual, square);
            }
            square = warp_reduce(square, Sum());
            if (lane_index() == 0)
                squares[stage][warp_index()] += square;
            __syncthreads();
        }
#pragma unroll
        for (int at = 0; at < STRIP; at++)
            if (kept >> at & 1)
                sweeps.to[first + at * columns] = u[at];
    }
    if (threadIdx.x < FUSED_STAGES) {
        double square = 0;
        for (int warp = 0; warp < WARPS; warp++)
            square += squares[threadIdx.x][warp];
        sweeps.partial_sums[threadIdx.x * tiles.parts + blockIdx.x] = square;
    }
}

constexpr int TILE = GK_JACOBI_TILE, FRAMED = TILE + 2;
static_assert(TILE * TILE == BLOCK_THREADS);

__global__ void sweep_within_tiles(const __grid_constant__ gk_sweeps sweeps, Tiles tiles) {
    __shared__ double cells[2][FRAMED][FRAMED];
    int x = threadIdx.x % TILE + 1, y = threadIdx.x / TILE + 1;
    int64_t columns = sweeps.grid.box.shape[2];
    double square = 0;
    for (unsigned tile = blockIdx.x; tile < tiles.count; tile += tiles.parts) {
        int64_t top = int64_t{tile / tiles.across} * TILE - 1;
        int64_t left = int64_t{tile % tiles.across} * TILE - 1;
        for (int at = threadIdx.x; at < FRAMED * FRAMED; at += BLOCK_THREADS) {
            int i = at / FRAMED, j = at % FRAMED;
            bool inside = gk_is_inside(&sweeps, top + i, left + j);
            cells[0][i][j] = cells[1][i][j] =
                inside ? sweeps.from[(top + i) * columns + left + j] : 0;
        }
        __syncthreads();
        int64_t index = (top + y) * columns + left + x;
        bool inside = gk_is_inside(&sweeps, top + y, left + x);
        bool free = inside && gk_medium_at(sweeps.medium, index) > 0;
        double u = cells[0][y][x], source = free ? sweeps.source[index] : 0;
        for (int sweep = 0; sweep < GK_TILE_SWEEPS; sweep++) {
            const auto &old = cells[sweep % 2];
            double residual = gk_flat_residual(&sweeps, source, u, old[y - 1][x] + old[y + 1][x],
                                               old[y][x - 1] + old[y][x + 1]);
            residual = free ? residual : 0;
            square += sweep == 0 ? (residual * sweeps.scale) * (residual * sweeps.scale) : 0;
            cells[1 - sweep % 2][y][x] = u = GK_MULTIPLY_ADD(sweeps.rate, residual, u);
            __syncthreads();
        }
        if (inside)
            sweeps.to[index] = u;
    }
    square = block_reduce<BLOCK_THREADS>(square, Sum());
    if (threadIdx.x == 0)
        sweeps.partial_sums[blockIdx.x] = square;
}

/* A block for each iteration. */
__global__ void record_squares(const double *partial_sums, int parts, int stages, double *records) {
    double square = sum_of_parts(partial_sums + blockIdx.x * stages * parts, parts);
    if (threadIdx.x == 0)
        records[blockIdx.x] = square;
}

gk_status sweep(gk_context *context, void (*kernel)(gk_sweeps, Tiles), int side,
                const gk_sweeps &sweeps) {
    Tiles tiles = cover(sweeps.grid.box, side);
    int each = sweeps.red_black ? 2 : 1;
    GK_TRY(launch(context, kernel, Grid{tiles.parts}, sweeps, tiles));
    return launch(context, record_squares, Grid{sweeps.stages / each}, sweeps.partial_sums,
                  static_cast<int>(tiles.parts), each, sweeps.records);
}

} // namespace

gk_status sweep_fused(gk_context *context, const gk_sweeps *sweeps) {
    return sweep(context, sweep_strips, CORE, *sweeps);
}

gk_status sweep_tiles(gk_context *context, const gk_sweeps *sweeps) {
    return sweep(context, sweep_within_tiles, TILE, *sweeps);
}

} // namespace gk

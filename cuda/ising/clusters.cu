/* Swendsen-Wang's bonds, and most of its joins.
 *
 * A block takes a tile: one string from each of some successive rows. It joins them in shared
 * memory, by pairs and then by pairs of pairs, so that no two threads ever meet in a set.
 */
#include "ising/ising.cuh"

namespace gk {
namespace {

constexpr int TILE = CLUSTER_TILE_ROWS;
constexpr int PITCH = 34; /* An odd number of banks. */

/* A union-find over the runs. Item 0, before them all, stands for the field. */
struct Tile {
    uint16_t parents[(TILE + 1) * PITCH];
    uint32_t along[TILE], across[TILE];
    int runs[TILE];

    __device__ static int item(int row, int run) { return (row + 1) * PITCH + run; }

    __device__ int root(int item) const {
        while (parents[item] != item)
            item = parents[item];
        return item;
    }

    __device__ void join_to_next(int row) {
        uint32_t own = along[row], next = along[row + 1];
        for (uint32_t left = gk_ising_needed_bonds(across[row], own, next); left;
             left &= left - 1) {
            int bit = gk_lowest_bit(left);
            int a = root(item(row, gk_ising_run_at(own, bit)));
            int b = root(item(row + 1, gk_ising_run_at(next, bit)));
            if (a != b)
                parents[a > b ? a : b] = static_cast<uint16_t>(min(a, b));
        }
    }
};

__global__ void __launch_bounds__(TILE) bond_tiles(__grid_constant__ const gk_ising_pass pass) {
    __shared__ Tile tile;
    const gk_ising_board &board = pass.system.board;
    const gk_ising_clusters &clusters = pass.clusters;
    int64_t stride = board.strings_in_row;
    int64_t first = blockIdx.x / stride * TILE * stride + blockIdx.x % stride;
    int row = static_cast<int>(threadIdx.x);

    gk_ising_runs runs = {0, 0};
    tile.along[row] = tile.across[row] = 0;
    if (int64_t index = first + row * stride; index < gk_ising_strings(&board)) {
        gk_ising_string string = gk_ising_string_at(&board, index);
        runs = gk_ising_bond(&pass.system, &clusters, string);
        tile.along[row] = clusters.bonds[GK_ISING_COLUMNS][index];
        if (gk_ising_next_is_in_tile(&board, string, TILE))
            tile.across[row] = clusters.bonds[gk_ising_tile_axis(&board)][index];
    }
    tile.runs[row] = runs.count;
    for (int run = 0; run < runs.count; run++)
        tile.parents[Tile::item(row, run)] = runs.tied >> run & 1 ? 0 : Tile::item(row, run);
    if (row == 0)
        tile.parents[0] = 0;
    __syncthreads();

    for (int joined = 1; joined < TILE; joined *= 2) {
        if (int last = (2 * row + 1) * joined - 1; last < TILE - 1)
            tile.join_to_next(last);
        __syncthreads();
    }

    auto label = [&](int row, int run) {
        return ((first + row * stride) << clusters.run_bits) + run;
    };
    int run = row % 32;
    for (row /= 32; row < TILE; row += TILE / 32)
        if (run < tile.runs[row]) {
            int root = tile.root(Tile::item(row, run));
            clusters.labels[label(row, run)] =
                root == 0 ? int64_t{GK_HELD} : label(root / PITCH - 1, root % PITCH);
        }
}

} // namespace

gk_status bond_clusters(gk_context *context, const gk_ising_pass *pass) {
    const gk_ising_board &board = pass->system.board;
    int64_t tiles_down = gk_ceil_div(board.lattices * board.layers * board.rows, TILE);
    return launch(context, bond_tiles, Grid{tiles_down * board.strings_in_row, TILE}, *pass);
}

} // namespace gk

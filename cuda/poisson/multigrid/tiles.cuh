/* A 2D level's steps in two passes, by overlapped tiling: one on the way down the V-cycle, and one
 * on the way up.
 *
 * A block takes a window of the level: a tile, and a halo around it. Each thread has one point,
 * with its row of the matrix in registers, and only the iterate goes through shared memory. The
 * window wraps around like any box, so each sweep spoils one more ring of the halo. Along an axis
 * that fits in the window, wrapping is right, and there is no halo. Small windows go side by side
 * in a block.
 *
 * The way up repeats the presmoothing. That is cheaper than storing z, which other blocks would
 * then be overwriting while this one read its halo.
 */
#pragma once

#include "poisson/multigrid/points.cuh"
#include "poisson/multigrid/transfers.cuh"

namespace gk::poisson {
namespace {

constexpr int ROW_AXIS = 1, COLUMN_AXIS = 2;
constexpr int DESCENT_HALO = 2, ASCENT_HALO = 3; /* The stencils that each applies. */

struct Tiling {
    Locator window, tiles;
    int halo[GK_AXES];
    int windows; /* In a block. */

    static __device__ Tiling of(const gk_box &box, int halo) {
        int rows = box.shape[ROW_AXIS], columns = box.shape[COLUMN_AXIS], threads = blockDim.x;
        int width = min(columns, rows <= WARP ? threads / rows : WARP);
        int height = min(rows, threads / width);
        int above = height < rows ? halo : 0, beside = width < columns ? halo : 0;
        return {Locator::of(gk_box_of(1, height, width)),
                Locator::of(gk_box_of(1, (rows - 1) / (height - 2 * above) + 1,
                                      (columns - 1) / (width - 2 * beside) + 1)),
                {0, above, beside},
                threads / (height * width)};
    }
};

/* One thread's point. */
struct Cell {
    gk_point in_window, in_level;
    bool is_active, is_in_tile;
};

/* The block takes the batch's tiles from `first`, as many as it has windows, but none from `end`.
 */
__device__ __forceinline__ Cell cell_of(const Tiling &tiling, const gk_box &box, int first,
                                        int end) {
    Cell cell;
    cell.in_window = tiling.window.point_at<ROW_AXIS>(threadIdx.x);
    int window = cell.in_window.system, coord[GK_AXES];
    cell.is_active = cell.is_in_tile = window < tiling.windows && first + window < end;
    gk_point tile = tiling.tiles.point_at<ROW_AXIS>(first + window);
    GK_EACH_AXIS (axis, ROW_AXIS) {
        int length = box.shape[axis], inside = cell.in_window.coord[axis] - tiling.halo[axis];
        int side = static_cast<int>(tiling.window.box.shape[axis]) - 2 * tiling.halo[axis];
        int at = tile.coord[axis] * side + inside;
        cell.is_in_tile &= inside >= 0 && inside < side && at < length;
        coord[axis] = at < 0 ? at + length : at >= length ? at - length : at;
    }
    cell.in_level = gk_point_at(&box, tile.system, 0, coord[ROW_AXIS], coord[COLUMN_AXIS]);
    return cell;
}

/* One for each stencil of a pass, so that a single barrier between two of them is enough. */
using Iterates = float[ASCENT_HALO][MAX_THREADS];

/* Both sweeps. The whole block must call. */
__device__ __forceinline__ float presmooth(const Cell &cell, const gk_poisson_matrix_row &row,
                                           float r, const float omega[2], float *scaled_r) {
    float inverse = gk_mg_inverse(gk_poisson_row_diagonal(&row));
    scaled_r[threadIdx.x] = inverse * r;
    __syncthreads();
    if (!cell.is_active)
        return 0;
    gk_poisson_per_face beyond = gk_poisson_beyond_faces(scaled_r, &cell.in_window, ROW_AXIS);
    return gk_mg_presmoothed(&row, inverse, r, &beyond, omega);
}

/* From `step`, which presmooths, to the residual. It may take in the two restrictions before. */
__device__ __forceinline__ void descend(const gk_mg_step *step, bool restricts, const Cell &cell,
                                        Iterates &iterates) {
    const gk_mg_presmooth_args &args = step->presmooth;
    int index = cell.in_level.batch_index;
    gk_poisson_matrix_row row = {ROW_AXIS, 0, {}};
    float r = 0;
    if (cell.is_active) {
        row = gk_poisson_matrix_row_at(&args.A, &cell.in_level, ROW_AXIS);
        r = restricts ? restricted<ROW_AXIS, COLUMN_AXIS>(step - 2, cell.in_level) : args.r[index];
    }
    iterates[1][threadIdx.x] = presmooth(cell, row, r, args.omega, iterates[0]);
    __syncthreads();
    if (!cell.is_in_tile)
        return;
    step[1].residual.residual[index] = r - gk_poisson_row_times(&row, iterates[1], &cell.in_window);
    if (restricts)
        step[-1].restriction.coarse[index] = r;
}

/* The two prolongations from `step` on, and the two sweeps after them. Given the last direction of
 * conjugate gradients, it returns the point's term of beta. */
__device__ __forceinline__ float ascend(const gk_mg_step *step, const Cell &cell,
                                        Iterates &iterates, const float *p = nullptr) {
    const gk_mg_postsmooth_args &args = step[3].postsmooth;
    const float omega[] = {step[2].postsmooth.omega, args.omega};
    gk_poisson_matrix_row row = {ROW_AXIS, 0, {}};
    float r = 0, correction = 0, Ap = 0;
    if (cell.is_active) {
        row = gk_poisson_matrix_row_at(&args.A, &cell.in_level, ROW_AXIS);
        r = args.r[cell.in_level.batch_index];
        correction = prolonged<ROW_AXIS>(step + 1, cell.in_level);
        Ap = p ? gk_poisson_row_times(&row, p, &cell.in_level) : 0;
    }
    iterates[1][threadIdx.x] = presmooth(cell, row, r, omega, iterates[0]) + correction;
    __syncthreads();
    if (cell.is_active)
        iterates[2][threadIdx.x] =
            gk_mg_postsmoothed(&row, r, iterates[1], &cell.in_window, omega[0]);
    __syncthreads();
    if (!cell.is_in_tile)
        return 0;
    float z = gk_mg_postsmoothed(&row, r, iterates[2], &cell.in_window, omega[1]);
    args.next_z[cell.in_level.batch_index] = z;
    return z * Ap;
}

} // namespace
} // namespace gk::poisson

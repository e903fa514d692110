/* How the blocks of a persistent kernel share out points, and wait for each other. */
#pragma once

#include "block.cuh"
#include "cooperative.cuh"
#include "core/poisson/kernel.h"
#include "poisson/divisor.cuh"

namespace gk::poisson {
namespace {

constexpr int MAX_THREADS = 1024; /* Of a block. */

/* Finds the point at an index of the batch. */
struct Locator {
    gk_box box;
    Divisor by_length[GK_AXES];

    static __host__ __device__ Locator of(const gk_box &box) {
        return {box,
                {Divisor::of(box.shape[0]), Divisor::of(box.shape[1]), Divisor::of(box.shape[2])}};
    }

    template <int FIRST_AXIS> __device__ __forceinline__ gk_point point_at(int batch_index) const {
        int coord[GK_AXES] = {}, rest = batch_index;
#pragma unroll
        for (int axis = GK_AXES - 1; axis >= FIRST_AXIS; axis--) {
            int outer = by_length[axis].quotient(rest);
            coord[axis] = rest - outer * static_cast<int>(box.shape[axis]);
            rest = outer;
        }
        gk_point point = gk_point_at(&box, rest, coord[0], coord[1], coord[2]);
        point.batch_index = batch_index; /* The same, without the arithmetic. */
        return point;
    }
};

/* Points are dealt out in turn, in runs that are long enough for most neighbours to come from L1,
 * and short enough for the rest to come from L2. */
constexpr int MAX_RUN = 4096;

__host__ __device__ inline int run_length(int points, int takers) {
    int turns = (points - 1) / (takers * MAX_RUN) + 1;
    return ((points - 1) / (takers * turns * WARP) + 1) * WARP;
}

/* Passes over a level take turns in their order, so that each starts with what is still in L2. */
enum Order { RISING, FALLING };

/* The block visits the runs that fall to `taker`, of the indices from `start` to before `end`. */
template <class Visit>
__device__ __forceinline__ void for_each_index(int start, int end, int run, int taker, int takers,
                                               Order order, Visit visit) {
    for (int first = start + taker * run; first < end; first += takers * run) {
#pragma unroll 1
        for (int at = first + threadIdx.x; at < min(first + run, end); at += blockDim.x)
            visit(order == RISING ? at : end - 1 - (at - start));
    }
}

__device__ __forceinline__ void barrier(bool across_blocks) {
    if (across_blocks && gridDim.x > 1)
        grid_barrier();
    else
        __syncthreads();
}

} // namespace
} // namespace gk::poisson

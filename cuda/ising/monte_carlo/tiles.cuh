/* What the kernels share that keep a tile of a lattice in shared memory for a range of sweeps.
 *
 * A tile is some successive slabs or layers, and a block has one. Tiles that exchange their edges
 * meet at grid barriers, so there are then no more of them than multiprocessors.
 */
#pragma once

#include "cooperative.cuh"
#include "ising/monte_carlo/monte_carlo.cuh"

namespace gk::mc {

/* The least height at which every tile of the batch has a multiprocessor, or 0 if there is none. */
inline int64_t least_tile_height(const Hardware &gpu, int64_t lattices, int64_t lattice_height) {
    int64_t tiles = gpu.multiprocessors / lattices;
    return tiles ? gk_ceil_div(lattice_height, tiles) : 0;
}

/* Where this block's tile is. A lattice's last tile may be lower than the others. */
struct TilePlace {
    int64_t lattice;
    int first, height;

    __device__ TilePlace(int lattice_height, int tile_height) {
        unsigned tiles = (lattice_height + tile_height - 1) / tile_height;
        lattice = blockIdx.x / tiles;
        first = static_cast<int>(blockIdx.x % tiles) * tile_height;
        height = min(tile_height, lattice_height - first);
    }
};

/* For a copy in shared memory, since a grid barrier empties the L1 cache. A barrier must follow. */
__device__ __forceinline__ void copy_acceptance(gk_mc_acceptance *target,
                                                const gk_mc_acceptance *source) {
    static_assert(sizeof *source <= WARP * sizeof(uint4), "one warp copies it");
    if (threadIdx.x < sizeof *source / sizeof(uint4))
        __builtin_memcpy(reinterpret_cast<uint4 *>(target) + threadIdx.x,
                         reinterpret_cast<const uint4 *>(source) + threadIdx.x, sizeof(uint4));
}

__device__ __forceinline__ uint32_t warp_sum(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(ALL_LANES, value);
#else
    return warp_reduce(value, [](uint32_t a, uint32_t b) { return a + b; });
#endif
}

} // namespace gk::mc

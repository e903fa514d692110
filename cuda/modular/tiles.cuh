/* A product's outputs as square tiles, one for each block, in row-major order. */
#pragma once

#include "common.cuh"
#include "core/modular/product.h"

namespace gk::modular {

struct TileOrigin {
    int64_t batch, row, column;

    /* Up to `height` outputs of a column, from this place in the tile down. Past the matrix's edge
     * its count is 0 or less. */
    __device__ __forceinline__ gk_mod_segment segment(const gk_mod_dims &dims, int down, int across,
                                                      int height) const {
        int64_t count = column + across < dims.columns ? gk_min(dims.rows - row - down, height) : 0;
        return gk_mod_column_segment(batch, row + down, column + across, static_cast<int>(count));
    }
};

template <int SIDE> struct Tiles {
    uint32_t down, across; /* In one matrix. */
    int64_t count;

    explicit Tiles(const gk_mod_dims &dims)
        : down(gk_ceil_div(dims.rows, SIDE)), across(gk_ceil_div(dims.columns, SIDE)),
          count(dims.batch * down * across) {}

    __device__ __forceinline__ TileOrigin of_this_block() const {
        uint32_t tile_row = blockIdx.x / across;
        return {.batch = tile_row / down,
                .row = tile_row % down * SIDE,
                .column = blockIdx.x % across * SIDE};
    }
};

} // namespace gk::modular

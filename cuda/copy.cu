/* Copies within a GPU. */
#include <cstdlib>

#include "common.cuh"

namespace gk {
namespace {

/* A thread finds its place by division once, then walks this many units along the last axis. */
constexpr int UNITS_PER_THREAD = 8;

/* `lanes` neighbouring threads take turns along a line, so that their accesses coalesce. */
template <class Unit>
__global__ void copy_units(const __grid_constant__ gk_strided_copy copy, int64_t lanes,
                           int64_t threads) {
    int64_t index = thread_index();
    if (index >= threads)
        return;
    int last = copy.ndim - 1;
    int64_t first = index % lanes;
    index /= lanes;
    char *target = copy.target;
    const char *source = copy.source;
    for (int axis = last - 1; axis >= 0; axis--) {
        int64_t position = index % copy.shape[axis];
        index /= copy.shape[axis];
        target += position * copy.target_strides[axis];
        source += position * copy.source_strides[axis];
    }
#pragma unroll 4
    for (int64_t i = first; i < copy.shape[last]; i += lanes)
        *reinterpret_cast<Unit *>(target + i * copy.target_strides[last]) =
            __ldg(reinterpret_cast<const Unit *>(source + i * copy.source_strides[last]));
}

constexpr int TILE_BITS = 11, TILE_UNITS = 1 << TILE_BITS;

/* One of the two axes of a tile. */
struct TileAxis {
    int axis, bits;
    int64_t tiles;
};

/* For a source that runs along one axis and a target that runs along another. A tile is read along
 * the first and written along the second, so that both coalesce. */
template <class Unit>
__global__ void transpose_units(const __grid_constant__ gk_strided_copy copy, TileAxis read,
                                TileAxis written) {
    __shared__ Unit tile[TILE_UNITS + TILE_UNITS / 32];
    auto slot = [&](int along_read, int along_written) {
        int i = (along_written << read.bits) + along_read;
        return i + i / 32; /* Spreads the banks. */
    };
    char *target = copy.target;
    const char *source = copy.source;
    int read_length = 0, written_length = 0;
    uint32_t index = blockIdx.x;
    for (int axis = copy.ndim - 1; axis >= 0; axis--) {
        TileAxis cut = axis == read.axis      ? read
                       : axis == written.axis ? written
                                              : TileAxis{axis, 0, copy.shape[axis]};
        int64_t position = int64_t{index % uint32_t(cut.tiles)} << cut.bits;
        index /= uint32_t(cut.tiles);
        int length = int(gk_min(1 << cut.bits, copy.shape[axis] - position));
        read_length = axis == read.axis ? length : read_length;
        written_length = axis == written.axis ? length : written_length;
        target += position * copy.target_strides[axis];
        source += position * copy.source_strides[axis];
    }
#pragma unroll
    for (int first = 0; first < TILE_UNITS; first += BLOCK_THREADS) {
        int i = first + threadIdx.x, r = i & ((1 << read.bits) - 1), w = i >> read.bits;
        if (r < read_length && w < written_length)
            tile[slot(r, w)] =
                __ldg(reinterpret_cast<const Unit *>(source + r * copy.source_strides[read.axis] +
                                                     w * copy.source_strides[written.axis]));
    }
    __syncthreads();
#pragma unroll
    for (int first = 0; first < TILE_UNITS; first += BLOCK_THREADS) {
        int i = first + threadIdx.x, w = i & ((1 << written.bits) - 1), r = i >> written.bits;
        if (r < read_length && w < written_length)
            *reinterpret_cast<Unit *>(target + r * copy.target_strides[read.axis] +
                                      w * copy.target_strides[written.axis]) = tile[slot(r, w)];
    }
}

int fastest_axis(const gk_strided_copy &copy, const int64_t *strides) {
    int fastest = copy.ndim - 1;
    for (int axis = 0; axis < copy.ndim; axis++)
        if (copy.shape[axis] > 1 && std::abs(strides[axis]) < std::abs(strides[fastest]))
            fastest = axis;
    return fastest;
}

/* Tiles are near to square, unless one axis is too short. */
gk_status transpose(gk_context *context, const gk_strided_copy &copy, int read_axis,
                    int written_axis) {
    int64_t reads = copy.shape[read_axis], writes = copy.shape[written_axis];
    int read_bits = int(gk_min(gk_bit_length(reads - 1),
                               gk_max(TILE_BITS / 2, TILE_BITS - gk_bit_length(writes - 1))));
    TileAxis read = {read_axis, read_bits, gk_ceil_div(reads, 1 << read_bits)};
    TileAxis written = {written_axis, TILE_BITS - read_bits,
                        gk_ceil_div(writes, TILE_UNITS >> read_bits)};
    Grid grid = {read.tiles * written.tiles};
    for (int axis = 0; axis < copy.ndim; axis++)
        grid.blocks *= axis == read_axis || axis == written_axis ? 1 : copy.shape[axis];
    return with_unsigned(copy.unit, [&](auto unit) {
        return launch(context, transpose_units<decltype(unit)>, grid, copy, read, written);
    });
}

} // namespace

gk_status copy_strided(gk_context *context, const gk_strided_copy *copy) {
    int read = fastest_axis(*copy, copy->source_strides);
    int written = fastest_axis(*copy, copy->target_strides);
    if (read != written && copy->shape[read] * copy->shape[written] >= TILE_UNITS / 2)
        return transpose(context, *copy, read, written);
    int64_t lanes = gk_ceil_div(copy->shape[copy->ndim - 1], UNITS_PER_THREAD);
    int64_t threads = lanes;
    for (int axis = 0; axis < copy->ndim - 1; axis++)
        threads *= copy->shape[axis];
    return with_unsigned(copy->unit, [&](auto unit) {
        return launch(context, copy_units<decltype(unit)>, threads, *copy, lanes, threads);
    });
}

gk_status copy(gk_context *context, void *target, const void *source, size_t bytes) {
    return check(context,
                 cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, stream(context)),
                 "a copy");
}

gk_status clear(gk_context *context, void *memory, size_t bytes) {
    return check(context, cudaMemsetAsync(memory, 0, bytes, stream(context)), "clearing memory");
}

} // namespace gk

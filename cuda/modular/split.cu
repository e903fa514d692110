/* Splits operands into int8 slices of limbs or of CRT residues: pass 1 of core/modular/slices.h.
 *
 * A thread turns a segment of 16 entries of a row into one 16-byte vector of each slice. One
 * launch serves both operands: the first blocks take `a`, and the rest `b`.
 */
#include <cstdlib>

#include "modular/modular.cuh"

namespace gk::modular {
namespace {

constexpr int SEGMENT_LENGTH = sizeof(uint4);
static_assert(SEGMENT_LENGTH == GK_MOD_SLICE_ALIGNMENT);

/* Consecutive threads go down a tile of 2**height_log2 rows by one segment, and tiles are numbered
 * in row-major order. For a column-major source, a tile is high enough that a warp reads whole
 * sectors. For a row-major one it is one row. */
struct Tiling {
    int height_log2;
    uint32_t tile_columns, tile_rows; /* In one matrix. */
    int64_t threads;
};

struct Operand {
    gk_mod_split_args args;
    Tiling tiling;
};

/* Packs byte_of(0) to byte_of(15) into one store. */
template <class Byte> __device__ __forceinline__ void store_bytes(int8_t *target, Byte byte_of) {
    uint32_t packed[SEGMENT_LENGTH / 4];
    GK_MOD_FOR (i, SEGMENT_LENGTH / 4) {
        uint32_t low = __byte_perm(byte_of(4 * i), byte_of(4 * i + 1), 0x40);
        uint32_t high = __byte_perm(byte_of(4 * i + 2), byte_of(4 * i + 3), 0x40);
        packed[i] = __byte_perm(low, high, 0x5410);
    }
    *reinterpret_cast<uint4 *>(target) = {packed[0], packed[1], packed[2], packed[3]};
}

/* The compiler joins the loads of an aligned segment into vectors, and leaves the bounds checks out
 * of any whole one. */
template <bool WIDE>
__device__ __forceinline__ void read_segment(const gk_mod_split_args &args, gk_mod_segment segment,
                                             uint64_t *words) {
    if (segment.count < SEGMENT_LENGTH)
        return gk_mod_read_padded(WIDE, &args.ring, &args.source, segment, SEGMENT_LENGTH, words);
    gk_mod_matrix source = gk_mod_window(args.source, segment.batch, segment.row, segment.column);
    gk_mod_segment whole = gk_mod_row_segment(0, 0, 0, SEGMENT_LENGTH);
    if (source.column_stride != 1 || reinterpret_cast<uintptr_t>(source.data) % sizeof(uint4) != 0)
        return gk_mod_read(WIDE, &args.ring, source, whole, words);
    source.data = static_cast<char *>(__builtin_assume_aligned(source.data, sizeof(uint4)));
    source.column_stride = 1;
    gk_mod_read_padded(WIDE, &args.ring, &source, whole, SEGMENT_LENGTH, words);
}

template <bool WIDE>
__device__ __forceinline__ void split_segment(const gk_mod_split_args &args, const Tiling &tiling,
                                              uint32_t index) {
    /* 1. Locate the segment. */
    if (index >= tiling.threads)
        return;
    uint32_t tile = index >> tiling.height_log2, tile_row = tile / tiling.tile_columns;
    int64_t column = int64_t{tile % tiling.tile_columns} * SEGMENT_LENGTH;
    int64_t batch = tile_row / tiling.tile_rows;
    int64_t row = (tile_row % tiling.tile_rows << tiling.height_log2) +
                  (index & ((1u << tiling.height_log2) - 1));

    /* 2. Read and centre its entries, which are 0 in the padding. */
    uint64_t centred[SEGMENT_LENGTH];
    int count =
        row < args.rows ? static_cast<int>(gk_clamp(args.inner - column, 0, SEGMENT_LENGTH)) : 0;
    read_segment<WIDE>(args, gk_mod_row_segment(batch, row, column, count), centred);
    GK_MOD_FOR (k, SEGMENT_LENGTH)
        centred[k] = gk_mod_centre(WIDE, &args, centred[k]);

    /* 3. Write their bytes in each slice. */
    int8_t *target = args.target + (batch * args.padded_rows + row) * args.row_pitch + column;
    for (int slice = 0; slice < args.encoding.slices; slice++) {
        if (args.encoding.is_crt)
            store_bytes(target + slice * args.slice_pitch, [&](int k) {
                return gk_mod_crt_residue(WIDE, centred[k], &args.encoding.crt_moduli[slice]);
            });
        else
            store_bytes(target + slice * args.slice_pitch,
                        [&](int k) { return gk_mod_limb(WIDE, centred[k], slice); });
    }
}

struct Operands {
    Operand both[2];
    uint32_t blocks_of_a;
};

/* Four blocks to a multiprocessor split two 1024 x 1024 matrices in one wave on an H100. */
template <bool WIDE>
__global__ void __launch_bounds__(BLOCK_THREADS, WIDE ? 2 : 4)
    split_kernel(const __grid_constant__ Operands operands) {
    bool is_b = blockIdx.x >= operands.blocks_of_a;
    uint32_t block = blockIdx.x - (is_b ? operands.blocks_of_a : 0);
    const Operand &operand = operands.both[is_b];
    split_segment<WIDE>(operand.args, operand.tiling, block * BLOCK_THREADS + threadIdx.x);
}

Operand with_tiling(const gk_mod_split_args &args) {
    const gk_mod_matrix &source = args.source;
    bool is_column_major = llabs(source.row_stride) < llabs(source.column_stride);
    int height_log2 = !is_column_major ? 0 : source.dtype.size < 4 ? 4 : 3;
    int64_t segments = args.depth / SEGMENT_LENGTH; /* In a row. */
    return {.args = args,
            .tiling = {.height_log2 = height_log2,
                       .tile_columns = static_cast<uint32_t>(segments),
                       .tile_rows = static_cast<uint32_t>(args.padded_rows >> height_log2),
                       .threads = args.batch * args.padded_rows * segments}};
}

int64_t count_blocks(const Operand &operand) {
    return gk_ceil_div(operand.tiling.threads, BLOCK_THREADS);
}

} // namespace

gk_status split(gk_context *context, const gk_mod_split_args *a, const gk_mod_split_args *b) {
    bool wide = gk_mod_split_is_wide(a);
    if (b && gk_mod_split_is_wide(b) != wide) {
        GK_TRY(split(context, a, nullptr));
        return split(context, b, nullptr);
    }
    Operands operands = {.both = {with_tiling(*a), b ? with_tiling(*b) : Operand{}},
                         .blocks_of_a = 0};
    operands.blocks_of_a = static_cast<uint32_t>(count_blocks(operands.both[0]));
    Grid grid = {operands.blocks_of_a + count_blocks(operands.both[1])};
    return launch(context, wide ? split_kernel<true> : split_kernel<false>, grid, operands);
}

} // namespace gk::modular

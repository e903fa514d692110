/* The int8 GEMMs and the recombination in one kernel: passes 2 and 3 of core/modular/slices.h.
 *
 * It is for products that are too small to repay cuBLASLt's calls, and the sums' trip through
 * memory. A block computes one square tile of outputs:
 *
 *   1. The depths of all its GEMMs, laid end to end, are shared evenly among the warps (split-K).
 *      A warp loads fragments straight from the slices, and multiplies them on the tensor cores.
 *   2. The warps add their parts of each sum in shared memory. A part has some of the sum's terms,
 *      so it is exact in int32 too.
 *   3. The threads recombine the sums.
 */
#include "modular/mma.cuh"
#include "modular/modular.cuh"
#include "modular/recombine.cuh"
#include "modular/tiles.cuh"

namespace gk::modular {
namespace {

constexpr int TILE = GK_MOD_FUSED_TILE, FRAGMENTS = TILE / FRAGMENT_ROWS;
constexpr int WARPS = BLOCK_THREADS / WARP;
constexpr int HEIGHT = TILE * TILE / BLOCK_THREADS; /* Of a thread's outputs. */
constexpr int STEPS_IN_FLIGHT = 2;
/* Of the sums in shared memory. With the padding, a warp's additions fall in 32 different banks. */
constexpr int ROW_PITCH = TILE + GROUP_LANES, SUM_PITCH = TILE * ROW_PITCH;
constexpr int SUM_BYTES = SUM_PITCH * sizeof(int32_t);
static_assert(GK_MOD_FUSED_DEPTH == FRAGMENT_DEPTH);

__host__ __device__ int count_steps(const gk_mod_sum_operands &operands) {
    return static_cast<int>(operands.depth) / FRAGMENT_DEPTH;
}

/* A step's fragments from `row` down. Those from number `count` on are 0. */
__device__ __forceinline__ void load_fragments(const int8_t *row, int64_t pitch, int step,
                                               int count, uint4 (&fragments)[FRAGMENTS]) {
    GK_MOD_FOR (i, FRAGMENTS) {
        auto *vectors = reinterpret_cast<const uint4 *>(row + i * FRAGMENT_ROWS * pitch);
        fragments[i] = i < count ? __ldg(vectors + step * GROUP_LANES + lane_in_group()) : uint4{};
    }
}

/* Adds steps [first, end) of one GEMM to its sum. */
__device__ __forceinline__ void add_steps(const gk_mod_fused_args &args,
                                          const gk_mod_sum_operands &operands, TileOrigin tile,
                                          int first, int end, int32_t *sum) {
    /* In this order of `b`'s rows, lane t gets columns t and t + 4, rather than 2t and 2t + 1. */
    int a_row = fragment_row(), b_row = a_row / 2 + a_row % 2 * GROUP_LANES;
    int64_t rows = args.recombine.padded_rows, columns = args.recombine.padded_columns;
    const int8_t *a = operands.a + (tile.batch * rows + tile.row + a_row) * args.a_pitch;
    const int8_t *b = operands.b + (tile.batch * columns + tile.column + b_row) * args.b_pitch;
    int a_fragments = static_cast<int>(gk_min(rows - tile.row, TILE)) / FRAGMENT_ROWS;
    int b_fragments = static_cast<int>(gk_min(columns - tile.column, TILE)) / FRAGMENT_ROWS;

    SumPair sums[FRAGMENTS][FRAGMENTS] = {};
    for (int step = first; step < end; step += STEPS_IN_FLIGHT) {
        uint4 of_a[STEPS_IN_FLIGHT][FRAGMENTS], of_b[STEPS_IN_FLIGHT][FRAGMENTS];
        GK_MOD_FOR (k, STEPS_IN_FLIGHT) {
            load_fragments(a, args.a_pitch, step + k, step + k < end ? a_fragments : 0, of_a[k]);
            load_fragments(b, args.b_pitch, step + k, step + k < end ? b_fragments : 0, of_b[k]);
        }
        GK_MOD_FOR (k, STEPS_IN_FLIGHT) {
            GK_MOD_FOR (pair, FRAGMENTS / 2)
                interleave(of_a[k][2 * pair], of_a[k][2 * pair + 1]);
            if (step + k < end)
                multiply_fragments(of_a[k], of_b[k], sums);
        }
    }

    sum += fragment_row() * ROW_PITCH + lane_in_group();
    GK_MOD_FOR (i, FRAGMENTS) {
        GK_MOD_FOR (j, FRAGMENTS) {
            int32_t *target = sum + (i * ROW_PITCH + j) * FRAGMENT_ROWS;
            atomicAdd(target, sums[i][j].even);
            atomicAdd(target + GROUP_LANES, sums[i][j].odd);
        }
    }
}

template <bool WIDE>
__global__ void __launch_bounds__(BLOCK_THREADS, 2)
    fused_kernel(const __grid_constant__ gk_mod_fused_args args, Tiles<TILE> tiles,
                 int steps_per_warp) {
    int sum_count = args.recombine.weights.sums;
    for (unsigned i = threadIdx.x; i < sum_count * SUM_BYTES / sizeof(uint4); i += BLOCK_THREADS)
        shared_memory<uint4>()[i] = {};
    __syncthreads();

    auto *sums = shared_memory<int32_t>();
    TileOrigin tile = tiles.of_this_block();
    /* The warp's steps, counted from the start of GEMM i. */
    int first = warp_index() * steps_per_warp, end = first + steps_per_warp;
    for (int i = 0; i < sum_count && end > 0; i++) {
        int steps = count_steps(args.of_sum[i]);
        if (first < steps)
            add_steps(args, args.of_sum[i], tile, first > 0 ? first : 0, min(end, steps),
                      sums + i * SUM_PITCH);
        first -= steps;
        end -= steps;
    }
    __syncthreads();

    int row = warp_index() * HEIGHT, column = lane_index();
    gk_mod_segment outputs = tile.segment(args.recombine.product.dims, row, column, HEIGHT);
    if (outputs.count > 0)
        recombine_tile<WIDE, HEIGHT>(args.recombine, outputs, sums + row * ROW_PITCH + column,
                                     ROW_PITCH, SUM_PITCH);
}

} // namespace

int max_fused_sums(const gk_context *context) { return hardware(context).shared_bytes / SUM_BYTES; }

gk_status gemm_fused(gk_context *context, const gk_mod_fused_args *args) {
    const gk_mod_product &product = args->recombine.product;
    int sum_count = args->recombine.weights.sums, steps = 0;
    for (int i = 0; i < sum_count; i++)
        steps += count_steps(args->of_sum[i]);
    Tiles<TILE> tiles(product.dims);
    Grid grid = {.blocks = tiles.count, .shared_bytes = static_cast<size_t>(sum_count * SUM_BYTES)};
    auto kernel = gk_mod_epilogue_is_wide(&product) ? fused_kernel<true> : fused_kernel<false>;
    return launch(context, kernel, grid, *args, tiles, static_cast<int>(gk_ceil_div(steps, WARPS)));
}

} // namespace gk::modular

/* The kernel that recombines sums from global memory. A thread computes a tile of a few rows of one
 * column, so that a warp reads and writes along rows. */
#include "modular/modular.cuh"
#include "modular/recombine.cuh"

namespace gk::modular {
namespace {

template <bool WIDE> constexpr int TILE_HEIGHT = WIDE ? 4 : 8;
/* Allowed the registers of so few blocks, the compiler issues all a tile's reads of s_i at once. */
constexpr int RESIDENT_BLOCKS = 4;

template <bool WIDE>
__global__ void __launch_bounds__(BLOCK_THREADS, RESIDENT_BLOCKS)
    recombine_kernel(const __grid_constant__ gk_mod_recombine_args args, int64_t tiles) {
    if (thread_index() >= tiles)
        return;
    constexpr int HEIGHT = TILE_HEIGHT<WIDE>;
    static_assert(GK_MOD_SLICE_ALIGNMENT % HEIGHT == 0);
    gk_mod_segment tile =
        gk_mod_tile(&args.product.dims, HEIGHT, static_cast<uint32_t>(thread_index()));
    recombine_tile<WIDE, HEIGHT>(args, tile, gk_mod_first_sum(&args, tile), args.padded_columns,
                                 args.sum_pitch);
}

template <bool WIDE>
gk_status launch_recombine(gk_context *context, const gk_mod_recombine_args &args) {
    int64_t tiles = gk_mod_count_tiles(&args.product.dims, TILE_HEIGHT<WIDE>);
    return launch(context, recombine_kernel<WIDE>, tiles, args, tiles);
}

} // namespace

gk_status recombine(gk_context *context, const gk_mod_recombine_args *args) {
    return gk_mod_epilogue_is_wide(&args->product) ? launch_recombine<true>(context, *args)
                                                   : launch_recombine<false>(context, *args);
}

} // namespace gk::modular

/* The histogram pass of core/counting/histogram.h, with a block for each tile of keys. */
#include "counting/histogram_tile.cuh"

namespace gk::counting {
namespace {

using namespace histogram_tile;

template <class Kind, class Key>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR)
    histogram_kernel(const __grid_constant__ Pass pass, int tile_keys) {
    add_tile<Kind>(pass, Tile<Key>(pass, blockIdx.x, tile_keys), [](Key) {});
}

template <class Kind> gk_status launch_histogram(gk_context *context, const Pass &pass) {
    int tile_keys = choose_tile_keys<Kind>(context, pass.keys);
    Grid grid = {.blocks = gk_ceil_div(pass.keys.count, tile_keys),
                 .threads = THREADS,
                 .shared_bytes = sizeof(PrivateHistogram<Kind>)};
    return with_unsigned(pass.keys.key_size, [&](auto key) {
        return launch(context, histogram_kernel<Kind, decltype(key)>, grid, pass, tile_keys);
    });
}

} // namespace

gk_status histogram(gk_context *context, const gk_counting_histogram_pass *pass) {
    switch (pass->kind) {
    case GK_COUNTING_COUNTS: return launch_histogram<Counts>(context, *pass);
    case GK_COUNTING_MAX_EXPONENTS: return launch_histogram<MaxExponents>(context, *pass);
    default: return launch_histogram<Sums>(context, *pass);
    }
}

} // namespace gk::counting

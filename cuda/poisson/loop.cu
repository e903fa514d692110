/* Runs pointwise kernels.
 *
 * A block takes tiles of one system's box, and each thread a few rows of its tile, so most
 * neighbours come from L1. In a reduction each block is one part, and a second kernel adds the
 * parts.
 */
#include "poisson/poisson.cuh"
#include "poisson/sums.cuh"

namespace gk::poisson {
namespace {

/* Threads take more than one row only while this many blocks remain. */
GK_TUNABLE(poisson_busy_blocks, 2048)

constexpr int MAX_ROWS = 8;
constexpr int RESIDENT_BLOCKS = 4; /* More would spill registers, and fewer hide less latency. */
constexpr int BLOCK_BITS = 8;
static_assert(1 << BLOCK_BITS == BLOCK_THREADS);

struct Tiling {
    int column_bits, row_bits;    /* Of a block's threads. The rest go to planes. */
    int rows;                     /* For each thread. */
    unsigned across, down, count; /* Tiles. */
    unsigned parts;               /* Blocks for each system. */
};

int bits_to_cover(int64_t length, int limit) {
    return static_cast<int>(gk_min(gk_bit_length(length - 1), limit));
}

Tiling choose_tiling(const gk_box &box) {
    Tiling tiling;
    tiling.column_bits = bits_to_cover(box.shape[2], BLOCK_BITS);
    tiling.row_bits = bits_to_cover(box.shape[1], BLOCK_BITS - tiling.column_bits);
    int64_t spare = box.points / (BLOCK_THREADS * gk_tunable_get(&poisson_busy_blocks));
    tiling.rows =
        static_cast<int>(gk_clamp(gk_min(spare, box.shape[1] >> tiling.row_bits), 1, MAX_ROWS));
    int planes = BLOCK_THREADS >> (tiling.column_bits + tiling.row_bits);
    tiling.across = gk_ceil_div(box.shape[2], 1 << tiling.column_bits);
    tiling.down = gk_ceil_div(box.shape[1], tiling.rows << tiling.row_bits);
    tiling.count = tiling.across * tiling.down * gk_ceil_div(box.shape[0], planes);
    tiling.parts = gk_ceil_div(tiling.count, gk_ceil_div(tiling.count, gk_poisson_max_parts(&box)));
    return tiling;
}

/* A Kernel is one of the structs that DEFINE_MAP and DEFINE_REDUCE make below. */
template <class Kernel, int FIRST_AXIS, int COARSENED_AXIS, int FORM>
__global__ __launch_bounds__(BLOCK_THREADS, RESIDENT_BLOCKS) void run_tiles(
    const __grid_constant__ gk_poisson_loop loop,
    const __grid_constant__ typename Kernel::Args args, Tiling tiling) {
    const gk_box &box = loop.box;
    unsigned block = loop.runs_backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
    unsigned system = block / tiling.parts, part = block % tiling.parts;
    gk_poisson_state state = {};
    if (loop.states)
        state = loop.states[system];

    int plane_bits = BLOCK_BITS - tiling.column_bits - tiling.row_bits;
    unsigned line = threadIdx.x >> tiling.column_bits;
    double sums[GK_POISSON_MAX_SUMS] = {};
    for (unsigned tile = part; tile < tiling.count; tile += tiling.parts) {
        int64_t across = tile % tiling.across, down = tile / tiling.across % tiling.down;
        int64_t deep = tile / tiling.across / tiling.down;
        int64_t column =
            across << tiling.column_bits | (threadIdx.x - (line << tiling.column_bits));
        int64_t row =
            (down << tiling.row_bits | (line & ((1 << tiling.row_bits) - 1))) * tiling.rows;
        int64_t plane = deep << plane_bits | line >> tiling.row_bits;
        if (column >= box.shape[2] || plane >= box.shape[0])
            continue;
#pragma unroll 1
        for (int64_t end = gk_min(row + tiling.rows, box.shape[1]); row < end; row++) {
            gk_point point = gk_point_at(&box, system, plane, row, column);
            Kernel::run(args,
                        gk_poisson_site_at(&loop, &state, FIRST_AXIS, COARSENED_AXIS, FORM, point),
                        sums);
        }
    }

    if constexpr (Kernel::SUMS > 0) {
        for (int i = 0; i < Kernel::SUMS; i++) {
            sums[i] = block_reduce<BLOCK_THREADS>(sums[i], Kernel::join(i));
            if (threadIdx.x == 0)
                loop.partial_sums[(int64_t{system} * Kernel::SUMS + i) * tiling.parts + part] =
                    sums[i];
        }
        if (tiling.parts == 1 && threadIdx.x == 0)
            Kernel::finish(args, sums, loop.states, system);
    }
}

/* A block for each system. */
template <class Kernel>
__global__ void add_parts(const __grid_constant__ typename Kernel::Args args,
                          const double *partial_sums, int parts, gk_poisson_state *states) {
    double sums[Kernel::SUMS];
    for (int i = 0; i < Kernel::SUMS; i++)
        sums[i] = sum_of_parts(partial_sums + (int64_t{blockIdx.x} * Kernel::SUMS + i) * parts,
                               parts, Kernel::join(i));
    if (threadIdx.x == 0)
        Kernel::finish(args, sums, states, blockIdx.x);
}

template <class Kernel, int FIRST_AXIS, int COARSENED_AXIS, int FORM>
gk_status run_loop(gk_context *context, const gk_poisson_loop &loop,
                   const typename Kernel::Args &args) {
    Tiling tiling = choose_tiling(loop.box);
    GK_TRY(launch(context, run_tiles<Kernel, FIRST_AXIS, COARSENED_AXIS, FORM>,
                  Grid{loop.systems * tiling.parts}, loop, args, tiling));
    if constexpr (Kernel::SUMS > 0) {
        if (tiling.parts > 1)
            return launch(context, add_parts<Kernel>, Grid{loop.systems}, args, loop.partial_sums,
                          static_cast<int>(tiling.parts), loop.states);
    }
    return GK_OK;
}

#define DEFINE_MAP(name, VARIANTS)                                                                 \
    struct name##_kernel {                                                                         \
        using Args = name##_args;                                                                  \
        static constexpr int SUMS = 0;                                                             \
        static __device__ __forceinline__ void run(const Args &args, gk_poisson_site site,         \
                                                   double *) {                                     \
            name(&args, &site);                                                                    \
        }                                                                                          \
    };

#define DEFINE_REDUCE(name, VARIANTS, Sums, maxima)                                                \
    struct name##_kernel : Reduction<Sums, maxima> {                                               \
        using Args = name##_args;                                                                  \
        static __device__ __forceinline__ void run(const Args &args, gk_poisson_site site,         \
                                                   double *sums) {                                 \
            accumulate(sums, name(&args, &site));                                                  \
        }                                                                                          \
        static __device__ __forceinline__ void finish(const Args &args, const double *sums,        \
                                                      gk_poisson_state *states, int64_t system) {  \
            name##_finish(&args, named(sums), states ? states + system : nullptr, system);         \
        }                                                                                          \
    };

GK_POISSON_KERNELS(DEFINE_MAP, DEFINE_REDUCE)

/* ---- The sums over connected components ---- */

constexpr int64_t MIN_THREAD_POINTS = 2, MAX_SYSTEM_BLOCKS = 1024;

/* Most threads of a block end on the same component, where their atomics would take turns. So the
 * block picks one component, and adds its subtotals together first. */
__global__ void sum_component_points(const __grid_constant__ gk_poisson_loop loop,
                                     const __grid_constant__ gk_poisson_sum_components_args args,
                                     unsigned system_blocks) {
    gk_poisson_subtotal own =
        gk_poisson_sum_components(&args, &loop, blockIdx.x / system_blocks,
                                  blockIdx.x % system_blocks * BLOCK_THREADS + threadIdx.x,
                                  loop.box.points, system_blocks * BLOCK_THREADS);

    gk_poisson_component *totals = args.components.totals;
    int64_t own_rank = own.component ? own.component - totals + 1 : 0;
    int64_t rank =
        block_reduce<BLOCK_THREADS>(own_rank, [](int64_t a, int64_t b) { return gk_max(a, b); });
    auto merge = [&](int64_t term) {
        return block_reduce<BLOCK_THREADS>(own_rank == rank ? term : 0,
                                           [](int64_t a, int64_t b) { return a + b; });
    };
    gk_poisson_subtotal merged = {rank ? totals + rank - 1 : nullptr,
                                  {merge(own.sums.sum_high), merge(own.sums.sum_low),
                                   merge(own.sums.abs_sum), merge(own.sums.volume_high),
                                   merge(own.sums.volume_low), 0}};
    if (own_rank != rank)
        gk_poisson_add_subtotal(&own);
    if (threadIdx.x == 0)
        gk_poisson_add_subtotal(&merged);
}

} // namespace

gk_status sum_components(gk_context *context, const gk_poisson_loop *loop,
                         const gk_poisson_sum_components_args *args) {
    auto blocks = static_cast<unsigned>(gk_min(
        gk_ceil_div(loop->box.points, MIN_THREAD_POINTS * BLOCK_THREADS), MAX_SYSTEM_BLOCKS));
    return launch(context, sum_component_points, Grid{loop->systems * blocks}, *loop, *args,
                  blocks);
}

/* ---- `name`_on_gpu, for each entry of kernel_list.h ---- */

#define RUN_IF_FITS(first_axis, coarsened_axis, form, Kernel)                                      \
    if (gk_poisson_variant_fits(loop, first_axis, coarsened_axis, form))                           \
        return run_loop<Kernel, first_axis, coarsened_axis, form>(context, *loop, *args);

#define DEFINE_ON_GPU(name, VARIANTS, ...)                                                         \
    gk_status name##_on_gpu(gk_context *context, const gk_poisson_loop *loop,                      \
                            const name##_args *args) {                                             \
        VARIANTS(RUN_IF_FITS, name##_kernel)                                                       \
        return gk_fail(context, GK_BACKEND_ERROR, #name " has no variant for this loop");          \
    }

GK_POISSON_KERNELS(DEFINE_ON_GPU, DEFINE_ON_GPU)

} // namespace gk::poisson

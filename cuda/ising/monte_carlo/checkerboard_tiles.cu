/* The heat bath and Metropolis with each lattice spread over blocks, and many sweeps in a launch.
 *
 * This is overlapped tiling. A block keeps a tile in shared memory, with a halo of its neighbours'
 * slabs on each side. It updates the halos too, and gets what their owners get, since random
 * numbers depend only on the position and the sweep. Each colour's update leaves one more slab at
 * either end out of date, so the blocks exchange halos only after several sweeps.
 *
 * The time goes to latency, so a thread takes one word at a time and breaks its ties at once.
 */
#include <cmath>

#include "core/ising/monte_carlo/checkerboard.h"
#include "ising/monte_carlo/tiles.cuh"

namespace gk::mc {
namespace {

constexpr int MAX_THREADS = CHECKERBOARD_TILE_THREADS;

/* With more words of one colour in a tile, the strips of checkerboard.cu are faster. */
GK_TUNABLE(mc_tile_words, 6144)
/* An exchange of halos takes as long as a block needs to update this many words. */
GK_TUNABLE(mc_exchange_words, 800)

/* The start of a block's shared memory, which the tile follows. */
struct Header {
    gk_mc_acceptance acceptance;
    uint32_t down_spins, down_bonds;

    /* Adds every thread's `sum` to `total`. It is a barrier, and another must come between calls.
     */
    __device__ void report(gk_mc_observables sum, gk_mc_observables *total) {
        uint32_t spins = warp_sum(static_cast<uint32_t>(sum.down_spins));
        uint32_t bonds = warp_sum(static_cast<uint32_t>(sum.bonds));
        if (lane_index() == 0) {
            atomicAdd(&down_spins, spins);
            atomicAdd(&down_bonds, bonds);
        }
        __syncthreads();
        if (threadIdx.x == blockDim.x - 1) { /* The last warp has the least to do. */
            atomic_add(&total->down_spins, down_spins);
            atomic_add(&total->bonds, down_bonds);
            down_spins = down_bonds = 0;
        }
    }
};

/* A thread's view of its block's tile. Slabs are counted from the tile's first, so the halo before
 * it has negative ones. The thread takes the same word of every `slab_step`-th slab. */
template <int DIMENSIONS> struct Tile {
    const gk_mc_system &system;
    TilePlace place;
    int slabs, slab_words, colour_words; /* The last is of the tile with its halos. */
    int first_slab, slab_step, word, row;
    uint32_t site_mask;
    gk_mc_neighbour_shift shifts[2]; /* Where the colour plus the slab is even, and odd. */
    Header *header;
    uint32_t *spins; /* The thread's word in slab 0 of colour 0. */

    __device__ Tile(const gk_mc_system &system, const gk_mc_plan &plan)
        : system(system), place(static_cast<int>(system.layout.slabs), plan.tile_height) {
        const gk_mc_layout &layout = system.layout;
        int thread = static_cast<int>(threadIdx.x), row_words = static_cast<int>(layout.row_words);
        slabs = static_cast<int>(layout.slabs);
        slab_words = static_cast<int>(layout.slab_words);
        colour_words = (place.height + 2 * plan.halo_height) * slab_words;
        slab_step = static_cast<int>(blockDim.x) / slab_words;
        /* The threads that are left over start beyond every slab. */
        first_slab = thread < slab_step * slab_words ? thread / slab_words : colour_words;
        word = thread % slab_words;
        row = DIMENSIONS == 3 ? word / row_words : 0;
        site_mask = gk_mc_site_mask(&layout, word % row_words);
        for (int odd = 0; odd < 2; odd++)
            shifts[odd] = gk_mc_make_neighbour_shift(&layout, word % row_words, row + odd);
        header = shared_memory<Header>();
        spins = reinterpret_cast<uint32_t *>(header + 1) + plan.halo_height * slab_words + word;
    }

    __device__ int slab_in_lattice(int slab) const {
        slab += place.first;
        return slab < 0 ? slab + slabs : slab < slabs ? slab : slab - slabs;
    }

    __device__ uint32_t *in_tile(int colour, int slab) const {
        return spins + colour * colour_words + slab * slab_words;
    }

    __device__ int64_t index_in_batch(int colour, int slab) const {
        return (2 * place.lattice + colour) * system.layout.colour_words +
               (slab_in_lattice(slab) * slab_words + word);
    }

    __device__ void load_slab(const uint32_t *batch, int slab) const {
        uint32_t both[2] = {batch[index_in_batch(0, slab)], batch[index_in_batch(1, slab)]};
        for (int colour = 0; colour < 2; colour++)
            *in_tile(colour, slab) = both[colour];
    }

    __device__ void load(const uint32_t *batch) const {
        for (int slab = first_slab; slab < place.height; slab += slab_step)
            load_slab(batch, slab);
    }

    __device__ void load_halos(const uint32_t *batch, int depth) const {
        for (int slab = first_slab - depth; slab < depth; slab += slab_step)
            load_slab(batch, slab < 0 ? slab : place.height + slab);
    }

    __device__ void store(uint32_t *batch) const {
        for (int slab = first_slab; slab < place.height; slab += slab_step)
            for (int colour = 0; colour < 2; colour++)
                batch[index_in_batch(colour, slab)] = *in_tile(colour, slab);
    }

    __device__ gk_mc_neighbour_count count_neighbours(int colour, int slab) const {
        const gk_mc_layout &layout = system.layout;
        const uint32_t *opposite = in_tile(1 - colour, slab);
        uint32_t before = opposite[-slab_words], after = opposite[slab_words];
        int in_lattice = slab_in_lattice(slab);
        if (in_lattice == 0)
            before = gk_mc_from_previous_band(&layout, before);
        if (in_lattice == slabs - 1)
            after = gk_mc_from_next_band(&layout, after);
        return gk_mc_add_neighbours(&layout, DIMENSIONS, opposite, nullptr, row,
                                    (colour + in_lattice) & 1 ? shifts[1] : shifts[0], before,
                                    after);
    }

    /* Updates the tile and `depth` slabs of each halo. If it `measures`, it gives this thread's
     * share of the tile's new observables. */
    __device__ __forceinline__ gk_mc_observables update_colour(const gk_mc_acceptance_masks &masks,
                                                               int64_t sweep, int colour, int depth,
                                                               bool measures) const {
        gk_mc_observables sum = {0, 0};
        uint64_t time = gk_mc_philox_time(sweep, GK_MC_FOR_SPINS);
#pragma unroll 1
        for (int slab = first_slab - depth; slab < place.height + depth; slab += slab_step) {
            gk_mc_neighbour_count count = count_neighbours(colour, slab);
            uint64_t position = system.first_word + index_in_batch(colour, slab);
            uint32_t random[GK_MC_BIT_PLANES], *own = in_tile(colour, slab);
            gk_mc_draw_bit_planes(&system.key, position, time, random);
            gk_mc_updated_word updated =
                gk_mc_multispin_update(&masks, DIMENSIONS, gk_mc_metropolis_mask(&system), count,
                                       *own, site_mask, random, 1);
            while (updated.tied) {
                int bit = highest_bit(updated.tied);
                uint64_t threshold = header->acceptance.thresholds[gk_mc_count_of_site(count, bit)];
                updated.tied ^= 1u << bit;
                updated.spins ^=
                    uint32_t{gk_mc_break_tie(&system.key, position, time, bit, threshold)} << bit;
            }
            *own = updated.spins;
            if (measures && slab >= 0 && slab < place.height)
                gk_mc_measure_word(&sum, updated.spins, *in_tile(1 - colour, slab), count);
        }
        return sum;
    }
};

/* Exchanges go through the workspace and the spins in turn, so that a block never overwrites what
 * a slower one has yet to read. */
template <int DIMENSIONS>
__global__ void __launch_bounds__(MAX_THREADS)
    sweep_tiles_kernel(__grid_constant__ const gk_mc_system system, gk_mc_plan plan,
                       gk_mc_sweep_range range) {
    const Tile<DIMENSIONS> tile(system, plan);
    const gk_mc_acceptance &acceptance = system.acceptance[tile.place.lattice];
    const gk_mc_acceptance_masks masks = acceptance.masks;
    copy_acceptance(&tile.header->acceptance, &acceptance);
    if (threadIdx.x == 0)
        tile.header->down_spins = tile.header->down_bonds = 0;
    uint32_t *latest = system.spins;
    tile.load(latest);

    for (int64_t sweep = range.first; sweep <= range.last;) {
        int depth = static_cast<int>(gk_min(plan.halo_height, 2 * (range.last - sweep + 1)));
        tile.load_halos(latest, depth);
        __syncthreads();
        for (; depth > 0; sweep++) {
            tile.update_colour(masks, sweep, 0, --depth, false);
            __syncthreads();
            gk_mc_observables *row = gk_mc_claim_measurement(&range, sweep, system.layout.lattices);
            gk_mc_observables sum = tile.update_colour(masks, sweep, 1, --depth, row);
            if (row)
                tile.header->report(sum, &row[tile.place.lattice]);
            else
                __syncthreads();
        }
        latest = latest == system.spins ? static_cast<uint32_t *>(plan.workspace) : system.spins;
        tile.store(latest);
        grid_barrier();
    }
    if (latest != system.spins)
        tile.store(system.spins);
}

int64_t words_with_halos(const gk_mc_layout &layout, const gk_mc_plan &plan) {
    return (plan.tile_height + 2 * plan.halo_height) * layout.slab_words;
}

size_t shared_bytes_for(const gk_mc_layout &layout, const gk_mc_plan &plan) {
    return sizeof(Header) + gk_round_up(2 * words_with_halos(layout, plan), 4) * sizeof(uint32_t);
}

} // namespace

gk_mc_plan plan_checkerboard_tiles(const Hardware &gpu, const gk_mc_layout &layout) {
    int64_t height = least_tile_height(gpu, layout.lattices, layout.slabs);
    if (height == 0 || layout.slab_words > MAX_THREADS ||
        height * layout.slab_words > gk_tunable_get(&mc_tile_words))
        return plan_for(GK_MC_BY_PASS);
    /* With k sweeps to an exchange, each pays for 1/k of it, and for 4k slabs of the halos. */
    int64_t sweeps =
        std::lround(std::sqrt(gk_tunable_get(&mc_exchange_words) / (4.0 * layout.slab_words)));
    gk_mc_plan plan = {.method = GK_MC_BY_TILE,
                       .workspace_bytes = gk_mc_total_words(&layout) * sizeof(uint32_t),
                       .workspace = nullptr,
                       .tile_height = static_cast<int>(height),
                       .halo_height = static_cast<int>(gk_clamp(2 * sweeps, 2, layout.slabs))};
    return shared_bytes_for(layout, plan) <= size_t(gpu.shared_bytes) ? plan
                                                                      : plan_for(GK_MC_BY_PASS);
}

gk_status sweep_checkerboard_tiles(gk_context *context, const gk_mc_system &system,
                                   const gk_mc_plan &plan, const gk_mc_sweep_range &range) {
    const gk_mc_layout &layout = system.layout;
    int64_t threads = gk_round_up(words_with_halos(layout, plan), WARP);
    Grid grid = {.blocks = layout.lattices * gk_ceil_div(layout.slabs, plan.tile_height),
                 .threads = static_cast<int>(gk_min(threads, MAX_THREADS)),
                 .shared_bytes = shared_bytes_for(layout, plan),
                 .cooperative = true};
    return launch(context, layout.dimensions == 2 ? sweep_tiles_kernel<2> : sweep_tiles_kernel<3>,
                  grid, system, plan, range);
}

} // namespace gk::mc

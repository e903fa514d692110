/* Swendsen-Wang with the lattices in shared memory, and many sweeps in a launch.
 *
 * A block finds the clusters of its tile, as cluster_tile.cuh describes. A small lattice is one
 * tile, and that is all. The tiles of a larger one copy their labels into one union-find in global
 * memory, unite the clusters that cross their edges there, and read back their fates.
 */
#include "ising/monte_carlo/cluster_tile.cuh"

namespace gk::mc {
namespace {

constexpr int MAX_THREADS = 1024;

/* Joining tiles takes as long as a block needs to sweep this many packed words. */
GK_TUNABLE(mc_cluster_join_words, 384)
/* The most in a tile. There is a thread for each. */
GK_TUNABLE(mc_cluster_tile_words, MAX_THREADS)

/* The steps that join a tile to the one before it, by the bonds of its first layer. */
template <int DIMENSIONS> struct Edges {
    const ClusterTile<DIMENSIONS> &tile;
    Share share; /* Of a layer. */
    int item_offset;
    /* The workspace. These two have an entry for each packed word, but only the last layers' are
     * used. */
    uint32_t *row_bonds, *spins;
    Forest forest;

    static size_t workspace_bytes(int64_t words) { return words * (2 + LABEL_PITCH) * sizeof(int); }

    __device__ Edges(const ClusterTile<DIMENSIONS> &tile, void *workspace)
        : tile(tile), share(tile.layer_words),
          item_offset(static_cast<int>(tile.first_index) * LABEL_PITCH) {
        int64_t words = workspace ? gk_mc_total_packed_words(&tile.system.layout) : 0;
        row_bonds = static_cast<uint32_t *>(workspace);
        spins = row_bonds + words;
        forest.labels = reinterpret_cast<int *>(spins + words);
    }

    /* The ghost and the fates are the same everywhere. */
    __device__ int in_batch(int label) const { return label > GHOST ? label + item_offset : label; }

    __device__ int in_last_layer() const { return tile.count - tile.layer_words + share.word; }

    /* Sites that start no segment have stale labels, to which nothing leads. */
    __device__ void publish_labels() const {
        if (share.part == 0)
            row_bonds[tile.first_index + in_last_layer()] =
                tile.words[in_last_layer()].bonds[GK_MC_AXIS_COLUMNS];
        for (int item = threadIdx.x; item < tile.count * LABEL_PITCH; item += blockDim.x)
            forest.labels[in_batch(item)] = in_batch(tile.forest.labels[item]);
    }

    /* The next tile starts its unions here, and a hop costs it far more. */
    __device__ void compress_last_layer() const {
        for (uint32_t starts = tile.words[in_last_layer()].starts & share.sites; any_lane(starts);)
            tile.forest.compress(starts ? item_at(in_last_layer(), pop_bit(starts)) : GHOST);
    }

    __device__ void merge() const {
        const ClusterWord &word = tile.words[share.word];
        int across = static_cast<int>(tile.halo_index) + share.word;
        uint32_t bonds_across = row_bonds[across];
        uint32_t bonds =
            share.sites & gk_mc_first_cross_bonds(word.bonds[GK_MC_AXIS_LAYERS],
                                                  word.bonds[GK_MC_AXIS_COLUMNS], bonds_across);
        auto next_union = [&] {
            int bit = pop_bit(bonds);
            int root = tile.forest.find(tile.segment_at(share.word, bit)).item;
            return Forest::Union{in_batch(root),
                                 item_at(across, segment_start(~(bonds_across << 1), bit))};
        };
        forest.unite_all([&] { return bonds != 0; }, next_union);
    }

    /* Gives the roots of the segments at both edges the fates of their whole clusters. */
    __device__ void adopt_fates() const {
        const ClusterWord &word = tile.words[share.word];
        uint32_t row_bonds = word.bonds[GK_MC_AXIS_COLUMNS];
        uint32_t first =
            gk_mc_first_cross_bonds(word.bonds[GK_MC_AXIS_LAYERS], row_bonds, row_bonds) &
            share.sites;
        uint32_t last = tile.words[in_last_layer()].starts & share.sites;
        if (tile.place.height == 1) /* The first layer is the last. */
            first = 0;
        while (any_lane(first | last)) {
            int segment = first  ? tile.segment_at(share.word, pop_bit(first))
                          : last ? item_at(in_last_layer(), pop_bit(last))
                                 : GHOST;
            Forest::Root root = tile.forest.find(segment);
            int fate = forest.find(in_batch(root.item)).fate;
            if (fate != root.fate)
                tile.forest.set_fate(root.item, fate);
        }
    }

    __device__ void exchange_spins() const {
        if (share.part == 0)
            spins[tile.first_index + in_last_layer()] = tile.words[in_last_layer()].spins;
        grid_barrier();
        if (share.part == 0)
            tile.words[tile.count + share.word].spins = spins[tile.halo_index + share.word];
    }
};

template <int DIMENSIONS, bool HAS_EDGES>
__global__ void __launch_bounds__(MAX_THREADS)
    sweep_clusters_kernel(__grid_constant__ const gk_mc_system system, gk_mc_plan plan,
                          gk_mc_sweep_range range) {
    const ClusterTile<DIMENSIONS> tile(system, plan);
    const Edges<DIMENSIONS> edges(tile, plan.workspace);
    tile.load();
    __syncthreads();
    for (int64_t sweep = range.first; sweep <= range.last; sweep++) {
        tile.draw(sweep);
        __syncthreads();
        Bonds left = tile.label_segments();
        __syncthreads();
        tile.merge(left);
        __syncthreads();
        if constexpr (HAS_EDGES) {
            edges.compress_last_layer();
            __syncthreads();
            edges.publish_labels();
            grid_barrier();
            edges.merge();
            grid_barrier();
            edges.adopt_fates();
            __syncthreads();
        }
        tile.flip();
        __syncthreads();
        if constexpr (HAS_EDGES) {
            edges.exchange_spins();
            __syncthreads();
        }
        if (gk_mc_observables *row = gk_mc_claim_measurement(&range, sweep, system.layout.lattices))
            tile.measure(&row[tile.place.lattice]);
    }
    tile.store();
}

int64_t words_in(const gk_mc_layout &layout, int64_t layers) {
    return layers * layout.rows * layout.row_packed_words;
}

int64_t shared_bytes_for(const gk_mc_layout &layout, int64_t height, int64_t halo_height) {
    return ClusterTile<2>::shared_bytes(words_in(layout, height), words_in(layout, halo_height));
}

} // namespace

gk_mc_plan plan_cluster_tiles(const Hardware &gpu, const gk_mc_layout &layout) {
    auto fits = [&](int64_t height, int64_t halo_height) {
        return words_in(layout, height) <=
                   gk_min(gk_tunable_get(&mc_cluster_tile_words), MAX_THREADS) &&
               shared_bytes_for(layout, height, halo_height) <= gpu.shared_bytes;
    };
    int64_t height = least_tile_height(gpu, layout.lattices, layout.layers);
    bool can_cut = height > 0 && height < layout.layers && fits(height, 1);
    bool cut_pays =
        words_in(layout, layout.layers - height) > gk_tunable_get(&mc_cluster_join_words);
    if (fits(layout.layers, 0) && !(can_cut && cut_pays)) {
        gk_mc_plan plan = plan_for(GK_MC_BY_LATTICE);
        plan.tile_height = static_cast<int>(layout.layers);
        return plan;
    }
    if (!can_cut)
        return plan_for(GK_MC_BY_PASS);
    return {.method = GK_MC_BY_TILE,
            .workspace_bytes = Edges<2>::workspace_bytes(gk_mc_total_packed_words(&layout)),
            .workspace = nullptr,
            .tile_height = static_cast<int>(height),
            .halo_height = 1};
}

gk_status sweep_cluster_tiles(gk_context *context, const gk_mc_system &system,
                              const gk_mc_plan &plan, const gk_mc_sweep_range &range) {
    const gk_mc_layout &layout = system.layout;
    int64_t words = words_in(layout, plan.tile_height);
    int64_t blocks = layout.lattices * gk_ceil_div(layout.layers, plan.tile_height);
    /* Threads share words only so far as the GPU has threads to spare. */
    int64_t spare =
        gk_min(int64_t{MAX_THREADS} * hardware(context).multiprocessors / blocks, MAX_THREADS);
    int64_t parts = gk_clamp(spare / words, 1, gk_min(layout.columns, 32));
    Grid grid = {.blocks = blocks,
                 .threads = static_cast<int>(gk_round_up(parts * words, WARP)),
                 .shared_bytes =
                     size_t(shared_bytes_for(layout, plan.tile_height, plan.halo_height)),
                 .cooperative = plan.method == GK_MC_BY_TILE};
    const decltype(&sweep_clusters_kernel<2, false>) kernels[2][2] = {
        {sweep_clusters_kernel<2, false>, sweep_clusters_kernel<2, true>},
        {sweep_clusters_kernel<3, false>, sweep_clusters_kernel<3, true>}};
    return launch(context, kernels[layout.dimensions - 2][grid.cooperative], grid, system, plan,
                  range);
}

} // namespace gk::mc

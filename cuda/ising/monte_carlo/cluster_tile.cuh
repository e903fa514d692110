/* Swendsen-Wang's clusters within a tile of whole layers, in shared memory.
 *
 * The items of the union-find are the segments of core/ising/monte_carlo/swendsen_wang.h, each at
 * its first site. A segment starts as the child of an earlier one that it is bonded to, if there is
 * one. That needs no atomics, and leaves only a small part of the bonds for unions.
 *
 * A thread has one packed word. Several share its sites if the tile would not fill the block.
 */
#pragma once

#include "ising/monte_carlo/cluster_forest.cuh"
#include "ising/monte_carlo/tiles.cuh"

namespace gk::mc {

__device__ __forceinline__ int pop_bit(uint32_t &bits) {
    int bit = highest_bit(bits);
    bits ^= 1u << bit;
    return bit;
}

/* The first site of the segment that holds `bit`. */
__device__ __forceinline__ int segment_start(uint32_t starts, int bit) {
    return highest_bit(starts & ((2u << bit) - 1));
}

/* What the threads of a tile know of each packed word. */
struct ClusterWord {
    uint32_t spins;
    /* The active bonds: to the previous layer, to the previous row, and to the next column. */
    uint32_t bonds[GK_MC_AXES];
    uint32_t ghost_bonds, flips;
    uint32_t starts; /* Of its segments. */
};
static_assert(sizeof(ClusterWord) % 8 == 4, "an odd number of banks");

/* A thread's share of some words: every `parts`-th site of one of them, or nothing if the thread is
 * left over. A warp's lanes have different words, or their atomics would queue. */
struct Share {
    int word, part, parts;
    uint32_t sites = 0;

    __device__ explicit Share(int words)
        : word(static_cast<int>(threadIdx.x) % words), part(static_cast<int>(threadIdx.x) / words),
          parts(min(static_cast<int>(blockDim.x) / words, 32)) {
        for (int bit = part; part < parts && bit < 32; bit += parts)
            sites |= 1u << bit;
    }
};

/* The bonds of a thread's share that need a union. */
struct Bonds {
    uint32_t to_layer, to_row, to_next_word, to_ghost;

    __device__ bool any() const { return to_layer | to_row | to_next_word | to_ghost; }
};

/* A thread's view of its block's tile, and the steps of a sweep. Barriers go between them.
 *
 * Shared memory holds the acceptance table, the words, and the labels. Unless the tile is a whole
 * lattice, its words are followed by a halo: the layer before it, of which only spins are kept. */
template <int DIMENSIONS> struct ClusterTile {
    const gk_mc_system &system;
    TilePlace place;
    int layer_words, count, halo_count;
    int64_t first_index, halo_index; /* Among the packed words of the batch. */
    Share share;
    int layer_before, row_before, next_word; /* The other ends of the word's bonds. */
    int last_bit;
    uint32_t site_mask;
    gk_mc_acceptance *acceptance;
    ClusterWord *words;
    Forest forest;

    static int64_t shared_bytes(int64_t count, int64_t halo_count) {
        return gk_round_up(sizeof(gk_mc_acceptance) + (count + halo_count) * sizeof(ClusterWord) +
                               count * LABEL_PITCH * sizeof(int),
                           16);
    }

    __device__ ClusterTile(const gk_mc_system &system, const gk_mc_plan &plan)
        : system(system), place(static_cast<int>(system.layout.layers), plan.tile_height),
          layer_words(static_cast<int>(system.layout.rows * system.layout.row_packed_words)),
          count(place.height * layer_words), halo_count(plan.halo_height * layer_words),
          share(count) {
        const gk_mc_layout &layout = system.layout;
        first_index = (place.lattice * layout.layers + place.first) * layer_words;
        halo_index = first_index + ((place.first ? 0 : layout.layers) - 1) * layer_words;
        int at = share.word, row_words = static_cast<int>(layout.row_packed_words);
        bool ends_row = at % row_words == row_words - 1;
        layer_before = at - layer_words + (at < layer_words ? count + halo_count : 0);
        row_before = at - row_words + (at % layer_words < row_words ? layer_words : 0);
        next_word = at + 1 - (ends_row ? row_words : 0);
        last_bit = ends_row ? static_cast<int>(layout.columns - 1) % 32 : 31;
        site_mask = (2u << last_bit) - 1;
        acceptance = shared_memory<gk_mc_acceptance>();
        words = reinterpret_cast<ClusterWord *>(acceptance + 1);
        forest.labels = reinterpret_cast<int *>(words + count + halo_count);
    }

    __device__ int64_t index_in_batch(int word) const {
        return word < count ? first_index + word : halo_index + (word - count);
    }

    __device__ int segment_at(int word, int bit) const {
        return item_at(word, segment_start(words[word].starts, bit));
    }

    /* Every label is set, and not only the ghost's, because a cut lattice copies them all. */
    __device__ void load() const {
        copy_acceptance(acceptance, &system.acceptance[place.lattice]);
        for (int at = threadIdx.x; at < count + halo_count; at += blockDim.x) {
            gk_mc_packed_word word = gk_mc_packed_word_at(&system.layout, index_in_batch(at));
            words[at] = {};
            words[at].spins = gk_mc_read_packed_word(&system.layout, system.spins, word);
        }
        for (int item = threadIdx.x; item < count * LABEL_PITCH; item += blockDim.x)
            forest.labels[item] = STAYS;
    }

    __device__ void store() const {
        if (share.part != 0)
            return;
        gk_mc_packed_word word = gk_mc_packed_word_at(&system.layout, first_index + share.word);
        uint32_t before = gk_mc_read_packed_word(&system.layout, system.spins, word);
        gk_mc_flip_packed_word(&system.layout, system.spins, word,
                               before ^ words[share.word].spins);
    }

    __device__ uint32_t spins_of_next_columns(uint32_t spins) const {
        return spins >> 1 | words[next_word].spins << last_bit;
    }

    /* The threads that share a word take its bonds in turn: the axes', and then the ghost's. */
    __device__ void draw(int64_t sweep) const {
        ClusterWord &word = words[share.word];
        uint64_t own_position = system.first_packed_word + first_index + share.word;
        if (share.part == share.parts - 1)
            word.flips = gk_mc_draw_flips(&system.key, own_position, sweep);
#pragma unroll 1
        for (int turn = share.part; share.sites && turn <= DIMENSIONS; turn += share.parts) {
            uint64_t position = own_position;
            int purpose = GK_MC_FOR_GHOST_BONDS;
            uint32_t negative = word.spins, *bonds = &word.ghost_bonds;
            if (turn == DIMENSIONS - 1) {
                purpose = GK_MC_FOR_BONDS + int{GK_MC_AXIS_COLUMNS};
                negative ^= spins_of_next_columns(negative);
                bonds = &word.bonds[GK_MC_AXIS_COLUMNS];
            } else if (turn < DIMENSIONS) { /* Such a bond's random number is the other word's. */
                int other = turn == GK_MC_AXIS_LAYERS ? layer_before : row_before;
                position = system.first_packed_word + index_in_batch(other);
                purpose = GK_MC_FOR_BONDS + turn;
                negative ^= words[other].spins;
                bonds = &word.bonds[turn];
            }
            *bonds = gk_mc_draw_active_bonds(&system.key, position, sweep, purpose, acceptance,
                                             site_mask, negative);
            if (turn == DIMENSIONS - 1)
                word.starts = ~(*bonds << 1) & site_mask;
        }
    }

    /* The bonds to another word, with one for each pair of segments. None for the halo. */
    __device__ uint32_t first_bonds(const ClusterWord &word, int axis, int other) const {
        if (other >= count)
            return 0;
        return gk_mc_first_cross_bonds(word.bonds[axis], word.bonds[GK_MC_AXIS_COLUMNS],
                                       words[other].bonds[GK_MC_AXIS_COLUMNS]);
    }

    /* A segment's parent is across its first bond to an earlier item. If that site has several, the
     * ghost's comes first, and then the layer's. Returns the other bonds. */
    __device__ Bonds label_segments() const {
        const ClusterWord word = words[share.word];
        uint32_t row_bonds = word.bonds[GK_MC_AXIS_COLUMNS];
        uint32_t to_ghost = gk_mc_first_cross_bonds(word.ghost_bonds, row_bonds, row_bonds);
        uint32_t to_layer = first_bonds(word, GK_MC_AXIS_LAYERS, layer_before);
        uint32_t to_row = DIMENSIONS == 3 ? first_bonds(word, GK_MC_AXIS_ROWS, row_before) : 0;
        uint32_t by_layer = layer_before < share.word ? to_layer & ~to_ghost : 0;
        uint32_t by_row = row_before < share.word ? to_row & ~to_ghost & ~by_layer : 0;
        uint32_t to_parent =
            gk_mc_first_cross_bonds(to_ghost | by_layer | by_row, row_bonds, row_bonds);
        for (uint32_t bonds = to_parent & share.sites; bonds;) {
            int bit = pop_bit(bonds), start = segment_start(word.starts, bit);
            int parent = segment_at(by_row >> bit & 1 ? row_before : layer_before, bit);
            forest.labels[item_at(share.word, start)] = to_ghost >> bit & 1 ? GHOST : parent;
        }
        /* The rest are roots. An addition's carry runs from a bond to its segment's last site. */
        uint32_t ends = word.starts >> 1 | 1u << last_bit;
        for (ends &= ~((row_bonds + to_parent) ^ row_bonds) & share.sites; ends;) {
            int start = segment_start(word.starts, pop_bit(ends));
            forest.labels[item_at(share.word, start)] = word.flips >> start & 1 ? FLIPS : STAYS;
        }
        return {.to_layer = to_layer & ~(to_parent & by_layer) & share.sites,
                .to_row = to_row & ~(to_parent & by_row) & share.sites,
                .to_next_word = row_bonds & 1u << last_bit & share.sites,
                .to_ghost = to_ghost & ~to_parent & share.sites};
    }

    /* One loop takes every kind of bond, so that a warp's unions run side by side. */
    __device__ void merge(Bonds left) const {
        auto next_union = [&] {
            int bit, other;
            if (left.to_layer) {
                bit = pop_bit(left.to_layer);
                other = segment_at(layer_before, bit);
            } else if (left.to_row) {
                bit = pop_bit(left.to_row);
                other = segment_at(row_before, bit);
            } else if (left.to_next_word) {
                bit = pop_bit(left.to_next_word);
                other = item_at(next_word, 0);
            } else {
                bit = pop_bit(left.to_ghost);
                other = GHOST;
            }
            return Forest::Union{segment_at(share.word, bit), other};
        };
        forest.unite_all([&] { return left.any(); }, next_union);
    }

    __device__ void flip() const {
        ClusterWord &word = words[share.word];
        uint32_t flipped = 0, row_bonds = word.bonds[GK_MC_AXIS_COLUMNS];
        for (uint32_t starts = word.starts & share.sites; any_lane(starts);) {
            uint32_t before = starts;
            int segment = starts ? item_at(share.word, pop_bit(starts)) : GHOST;
            if (forest.compress(segment).fate == FLIPS)
                flipped |= before ^ starts;
        }
        if (flipped)
            atomicXor(&word.spins, ((row_bonds + flipped) ^ row_bonds) & site_mask);
    }

    /* By the last of the threads that share a word, which has the least to draw next. */
    __device__ void measure(gk_mc_observables *total) const {
        uint32_t spins = share.part == share.parts - 1 ? words[share.word].spins : 0;
        if (!any_lane(spins))
            return;
        int bonds = __popc(spins & spins_of_next_columns(spins)) +
                    __popc(spins & words[layer_before].spins);
        if (DIMENSIONS == 3)
            bonds += __popc(spins & words[row_before].spins);
        uint32_t both = warp_sum(__popc(spins) << 16 | bonds);
        if (lane_index() == 0) {
            atomic_add(&total->down_spins, both >> 16);
            atomic_add(&total->bonds, both & 0xFFFF);
        }
    }
};

} // namespace gk::mc

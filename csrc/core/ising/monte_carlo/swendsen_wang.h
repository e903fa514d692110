/* A Swendsen-Wang sweep, in three passes over the packed words: activate bonds, merge clusters,
 * and flip them.
 *
 * A satisfied bond is active with the probability 1 - exp(-2 |coupling| / T). The field is a
 * ghost spin with a bond to every site, which is activated likewise. Successive sites of a
 * packed word that active bonds connect are a segment, and segments are the items of a
 * union-find. The ghost spin's cluster stays. Any other flips by the random bit of its first
 * site, so the order of merging does not matter.
 */
#ifndef GK_CORE_ISING_MONTE_CARLO_SWENDSEN_WANG_H
#define GK_CORE_ISING_MONTE_CARLO_SWENDSEN_WANG_H

#include "core/ising/monte_carlo/acceptance.h"
#include "core/union_find.h"

/* The workspace of a sweep. The bonds and the flip bits have an entry for each packed word. */
typedef struct gk_mc_clusters {
    int64_t sweep;
    uint32_t
        *bonds[GK_MC_AXES]; /* Bit i: the bond from site i to the next on the axis is active. */
    uint32_t *flip_bits;    /* Bit s: the random bit of segment s's first site. */
    int64_t *labels;        /* Segment s of packed word w is item (w << segment_bits) + s. */
    int segment_bits;
    /* The first pass has already merged each row with the next, by gk_mc_batch_row, within tiles of
     * this many rows, a power of two. */
    int tile_rows;
} gk_mc_clusters;

/* ---- Segments. `row_bonds` are a packed word's active bonds between columns. ---- */

/* Removes the first of the segments' `starts`, and gives the bits from it up to the next. */
GK_INLINE uint32_t gk_mc_pop_segment(uint32_t *starts) {
    uint32_t first = *starts & (0 - *starts);
    *starts ^= first;
    return (*starts & (0 - *starts)) - first;
}

GK_INLINE int gk_mc_segment_of_site(uint32_t row_bonds, int bit) {
    return gk_count_bits(~row_bonds & gk_low_bits(bit));
}

/* ---- Pass 1: activate bonds ---- */

/* Which of the bonds from `sites` are active. `negative` has a bit set where the product of a
 * bond's two spins is -1. The ghost spin is up. */
GK_INLINE uint32_t gk_mc_draw_active_bonds(const gk_philox_key *key, uint64_t position,
                                           int64_t sweep, int purpose,
                                           const gk_mc_acceptance *acceptance, uint32_t sites,
                                           uint32_t negative) {
    int case_index = purpose == GK_MC_FOR_GHOST_BONDS ? GK_MC_CASE_GHOST_BOND : GK_MC_CASE_BOND;
    uint32_t satisfied = ~(negative ^ acceptance->masks.default_down[case_index]) & sites;
    if (acceptance->thresholds[case_index] == UINT64_MAX)
        return 0;
    return satisfied ^ gk_mc_successful_trials(key, position, gk_mc_philox_time(sweep, purpose),
                                               acceptance, case_index, satisfied);
}

/* Bit i: a cluster whose first site is site i of the packed word flips. */
GK_INLINE uint32_t gk_mc_draw_flips(const gk_philox_key *key, uint64_t position, int64_t sweep) {
    uint32_t random[4];
    gk_philox_generate(key, position, gk_mc_philox_time(sweep, GK_MC_FOR_CLUSTER_FLIPS), random);
    return random[0];
}

typedef struct gk_mc_segments {
    int count;
    uint32_t ghost_bonds; /* Bit s: segment s has an active bond to the ghost spin. */
} gk_mc_segments;

/* Writes the word's bonds and flip bits, and leaves its segments' labels to the caller. */
GK_INLINE gk_mc_segments gk_mc_activate_bonds(const gk_mc_system *system,
                                              const gk_mc_clusters *clusters,
                                              gk_mc_packed_word word) {
    const gk_mc_layout *layout = &system->layout;
    const gk_mc_acceptance *acceptance = &system->acceptance[word.lattice];
    uint64_t position = gk_mc_philox_position(system, word);
    uint32_t sites = gk_mc_packed_site_mask(layout, word);
    uint32_t spins = gk_mc_read_packed_word(layout, system->spins, word), active = 0;
    GK_UNROLL
    for (int axis = 0; axis < GK_MC_AXES; axis++) {
        if (!gk_mc_has_axis(layout, axis))
            continue;
        uint32_t next = gk_mc_read_packed_word(layout, system->spins,
                                               gk_mc_next_packed_word(layout, word, axis));
        if (axis == GK_MC_AXIS_COLUMNS)
            next = spins >> 1 | next << (gk_mc_packed_sites(layout, word) - 1);
        active = gk_mc_draw_active_bonds(&system->key, position, clusters->sweep,
                                         GK_MC_FOR_BONDS + axis, acceptance, sites, spins ^ next);
        clusters->bonds[axis][word.index] = active;
    }

    /* The last axis was the columns', so `active` cuts the word into segments. */
    uint32_t starts = ~(active << 1) & sites;
    uint32_t ghost_bonds = gk_mc_draw_active_bonds(&system->key, position, clusters->sweep,
                                                   GK_MC_FOR_GHOST_BONDS, acceptance, sites, spins);
    uint32_t flips = gk_mc_draw_flips(&system->key, position, clusters->sweep), flip_bits = 0;
    gk_mc_segments segments = {0, 0};
    for (; starts; segments.count++) {
        flip_bits |= (uint32_t)((flips & starts & (0 - starts)) != 0) << segments.count;
        segments.ghost_bonds |= (uint32_t)((gk_mc_pop_segment(&starts) & ghost_bonds) != 0)
                                << segments.count;
    }
    clusters->flip_bits[word.index] = flip_bits;
    return segments;
}

/* ---- Pass 2: merge clusters ---- */

/* Of the `cross_bonds` between two packed words, keeps only the first for each pair of segments.
 * The carry of an addition runs along the pair's overlap, and clears the rest. */
GK_INLINE uint32_t gk_mc_first_cross_bonds(uint32_t cross_bonds, uint32_t row_bonds,
                                           uint32_t next_row_bonds) {
    uint32_t propagate = row_bonds & next_row_bonds, generate = cross_bonds & propagate;
    return cross_bonds & ~((propagate + generate) ^ propagate ^ generate);
}

/* The axis on which a row is followed by the next in memory. */
GK_INLINE int gk_mc_tile_axis(const gk_mc_layout *layout) {
    return layout->dimensions == 3 ? GK_MC_AXIS_ROWS : GK_MC_AXIS_LAYERS;
}

GK_INLINE bool gk_mc_next_row_is_in_tile(const gk_mc_layout *layout, gk_mc_packed_word word,
                                         int tile_rows) {
    int64_t row = gk_mc_batch_row(layout, word);
    return (row + 1) & (tile_rows - 1) &&
           gk_mc_next_packed_word(layout, word, gk_mc_tile_axis(layout)).index > word.index;
}

/* Unites the word's segments with those of the next packed word on each axis. */
GK_INLINE void gk_mc_merge_clusters(const gk_mc_layout *layout, const gk_mc_clusters *clusters,
                                    gk_mc_packed_word word) {
    uint32_t row_bonds = clusters->bonds[GK_MC_AXIS_COLUMNS][word.index];
    int64_t first_item = word.index << clusters->segment_bits;
    int last_bit = gk_mc_packed_sites(layout, word) - 1;
    if (row_bonds >> last_bit)
        gk_unite(clusters->labels, first_item + gk_mc_segment_of_site(row_bonds, last_bit),
                 gk_mc_next_packed_word(layout, word, GK_MC_AXIS_COLUMNS).index
                     << clusters->segment_bits,
                 GK_CACHED);
    bool merged_in_tile = gk_mc_next_row_is_in_tile(layout, word, clusters->tile_rows);
    GK_UNROLL
    for (int axis = 0; axis < GK_MC_AXIS_COLUMNS; axis++) {
        if (!gk_mc_has_axis(layout, axis) || (merged_in_tile && axis == gk_mc_tile_axis(layout)))
            continue;
        int64_t next = gk_mc_next_packed_word(layout, word, axis).index;
        uint32_t next_row_bonds = clusters->bonds[GK_MC_AXIS_COLUMNS][next];
        uint32_t cross_bonds = clusters->bonds[axis][word.index];
        for (cross_bonds = gk_mc_first_cross_bonds(cross_bonds, row_bonds, next_row_bonds);
             cross_bonds; cross_bonds &= cross_bonds - 1) {
            int bit = gk_lowest_bit(cross_bonds);
            gk_unite(clusters->labels, first_item + gk_mc_segment_of_site(row_bonds, bit),
                     (next << clusters->segment_bits) + gk_mc_segment_of_site(next_row_bonds, bit),
                     GK_CACHED);
        }
    }
}

/* ---- Pass 3: flip clusters ---- */

/* 1 if the cluster with this root flips, and else 0. */
GK_INLINE uint32_t gk_mc_flip_bit(const gk_mc_clusters *clusters, int64_t root) {
    uint64_t segment = (uint64_t)root & gk_low_bits(clusters->segment_bits);
    return root == GK_ANCHORED ? 0
                               : clusters->flip_bits[root >> clusters->segment_bits] >> segment & 1;
}

GK_INLINE void gk_mc_flip_clusters(const gk_mc_system *system, const gk_mc_clusters *clusters,
                                   gk_mc_packed_word word) {
    uint32_t row_bonds = clusters->bonds[GK_MC_AXIS_COLUMNS][word.index], flips = 0;
    uint32_t starts = ~(row_bonds << 1) & gk_mc_packed_site_mask(&system->layout, word);
    for (int64_t item = word.index << clusters->segment_bits; starts; item++) {
        /* Starting from the parent spares a write to a label that may not be read again. */
        int64_t parent = gk_load_label(&clusters->labels[item], GK_CACHED);
        int64_t root = gk_find_root(clusters->labels, parent, GK_CACHED);
        flips |= gk_mc_pop_segment(&starts) * gk_mc_flip_bit(clusters, root);
    }
    gk_mc_flip_packed_word(&system->layout, system->spins, word, flips);
}

#endif

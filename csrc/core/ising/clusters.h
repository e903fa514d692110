/* A Swendsen-Wang sweep, in three passes over the strings, whose index is Philox's place.
 *
 * Satisfied bonds hold unless they have an event, and so do ties from spins to the field. Sites
 * that hold together within a string are a run, and runs are the items of a union-find. A cluster
 * that is tied to the field stays; any other flips by the coin of its first site.
 */
#ifndef GK_CORE_ISING_CLUSTERS_H
#define GK_CORE_ISING_CLUSTERS_H

#include "core/ising/system.h"
#include "core/union.h"

/* The cases of the odds. */
enum { GK_BOND_BREAKS, GK_TIE_BREAKS };

typedef struct gk_ising_clusters {
    int64_t sweep;
    uint32_t *bonds[GK_ISING_AXES]; /* Bit i of a string: site i holds to the next on the axis. */
    uint32_t *coins;                /* Bit r of a string: the coin of run r's first site. */
    int64_t *labels;                /* Run r of string s is item (s << run_bits) + r. */
    int run_bits;
} gk_ising_clusters;

GK_INLINE bool gk_ising_has_axis(const gk_ising_board *board, int axis) {
    return axis != GK_ISING_ROWS || board->dimensions == 3;
}

GK_INLINE uint32_t gk_ising_string_sites(const gk_ising_board *board, gk_ising_string string) {
    return (uint32_t)gk_low_bits(gk_ising_string_length(board, string));
}

/* Removes the first of `starts`, and gives the bits from it up to the next. */
GK_INLINE uint32_t gk_ising_take_run(uint32_t *starts) {
    uint32_t first = *starts & (0 - *starts);
    *starts ^= first;
    return (*starts & (0 - *starts)) - first;
}

/* `along` is the string's bonds between columns. */
GK_INLINE int64_t gk_ising_run_at(const gk_ising_clusters *clusters, int64_t string, uint32_t along,
                                  int bit) {
    return (string << clusters->run_bits) + gk_count_bits(~along & gk_low_bits(bit));
}

GK_INLINE uint32_t gk_ising_holding(const gk_ising_system *system,
                                    const gk_ising_clusters *clusters, gk_ising_string string,
                                    int purpose, int which, uint32_t down_or_unlike) {
    const gk_ising_odds *odds = &system->odds[string.lattice];
    uint32_t satisfied = ~(down_or_unlike ^ odds->masks.favours_down[which]) &
                         gk_ising_string_sites(&system->board, string);
    if (odds->thresholds[which] == UINT64_MAX)
        return 0;
    return satisfied ^ gk_ising_events(&system->key, (uint64_t)string.index,
                                       gk_ising_time(clusters->sweep, purpose), odds, which,
                                       satisfied);
}

GK_INLINE void gk_ising_bond(const gk_ising_system *system, const gk_ising_clusters *clusters,
                             gk_ising_string string) {
    const gk_ising_board *board = &system->board;
    uint32_t spins = gk_ising_read_string(board, system->spins, string), holding = 0;
    GK_UNROLL
    for (int axis = 0; axis < GK_ISING_AXES; axis++) {
        if (!gk_ising_has_axis(board, axis))
            continue;
        uint32_t next =
            gk_ising_read_string(board, system->spins, gk_ising_next_string(board, string, axis));
        if (axis == GK_ISING_COLUMNS)
            next = spins >> 1 | next << (gk_ising_string_length(board, string) - 1);
        holding = gk_ising_holding(system, clusters, string, GK_FOR_BONDS + axis, GK_BOND_BREAKS,
                                   spins ^ next);
        clusters->bonds[axis][string.index] = holding;
    }

    uint32_t starts = ~(holding << 1) & gk_ising_string_sites(board, string);
    uint32_t tied = gk_ising_holding(system, clusters, string, GK_FOR_FIELD, GK_TIE_BREAKS, spins);
    uint32_t random[4], coins = 0;
    gk_philox(&system->key, (uint64_t)string.index, gk_ising_time(clusters->sweep, GK_FOR_COINS),
              random);
    for (int run = 0; starts; run++) {
        int64_t item = (string.index << clusters->run_bits) + run;
        coins |= (uint32_t)((random[0] & starts & (0 - starts)) != 0) << run;
        clusters->labels[item] = gk_ising_take_run(&starts) & tied ? (int64_t)GK_HELD : item;
    }
    clusters->coins[string.index] = coins;
}

GK_INLINE void gk_ising_join(const gk_ising_board *board, const gk_ising_clusters *clusters,
                             gk_ising_string string) {
    uint32_t along = clusters->bonds[GK_ISING_COLUMNS][string.index];
    int end = gk_ising_string_length(board, string) - 1;
    if (along >> end)
        gk_unite(clusters->labels, gk_ising_run_at(clusters, string.index, along, end),
                 gk_ising_next_string(board, string, GK_ISING_COLUMNS).index << clusters->run_bits);
    GK_UNROLL
    for (int axis = 0; axis < GK_ISING_COLUMNS; axis++) {
        if (!gk_ising_has_axis(board, axis))
            continue;
        int64_t next = gk_ising_next_string(board, string, axis).index;
        uint32_t next_along = clusters->bonds[GK_ISING_COLUMNS][next];
        uint32_t across = clusters->bonds[axis][string.index];
        /* Two runs need only their first bond. A carry from it passes over the others. */
        uint32_t both = along & next_along, carried = across & both;
        for (across &= ~((both + carried) ^ both ^ carried); across; across &= across - 1) {
            int bit = gk_lowest_bit(across);
            gk_unite(clusters->labels, gk_ising_run_at(clusters, string.index, along, bit),
                     gk_ising_run_at(clusters, next, next_along, bit));
        }
    }
}

GK_INLINE void gk_ising_flip(const gk_ising_system *system, const gk_ising_clusters *clusters,
                             gk_ising_string string) {
    uint32_t along = clusters->bonds[GK_ISING_COLUMNS][string.index], flips = 0;
    uint32_t starts = ~(along << 1) & gk_ising_string_sites(&system->board, string);
    for (int64_t item = string.index << clusters->run_bits; starts; item++) {
        uint32_t run = gk_ising_take_run(&starts);
        int64_t root = gk_find_root(clusters->labels, item);
        if (root != GK_HELD && clusters->coins[root >> clusters->run_bits] >>
                                       ((uint64_t)root & gk_low_bits(clusters->run_bits)) &
                                   1)
            flips |= run;
    }
    gk_ising_flip_string(&system->board, system->spins, string, flips);
}

#endif

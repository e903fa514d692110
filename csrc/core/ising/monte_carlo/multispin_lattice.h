/* Multi-spin coding of a batch of periodic lattices: one bit a spin, set where the spin is down,
 * so that one logical instruction works on 32 sites.
 *
 * A lattice has layers, rows and columns; in 2D a layer is one row. The two colours of the
 * checkerboard (the sublattices) are stored apart, so a row of one colour holds every other
 * column. Where such a row fills half a word or less, the layers are cut into bands that share the
 * words. The words are indexed [lattice][colour][slab][row][word], where a slab is one layer of
 * each band. Bits that are no site are zero. With bands,
 *
 *     layer = band * slabs + slab,    bit = band * columns / 2 + column / 2.
 *
 * So an 8x8 lattice has 8 layers of one row, as 2 slabs, each one word of 4 bands of 4 bits.
 *
 * Random numbers are addressed by word and bit, so this layout is part of what a seed means.
 * checkerboard.h has the multi-spin update.
 */
#ifndef GK_CORE_ISING_MONTE_CARLO_MULTISPIN_LATTICE_H
#define GK_CORE_ISING_MONTE_CARLO_MULTISPIN_LATTICE_H

#include "core/inline.h"

typedef struct gk_mc_layout {
    int dimensions;
    int64_t lattices, layers, rows, columns;
    int64_t slabs; /* Even, so that a slab's layers are coloured alike. */
    int64_t row_words, slab_words, colour_words; /* In one colour of a row, slab and lattice. */
    int last_word_sites;                         /* The sites of one band in a row's last word. */
    uint32_t band_starts;                        /* The first bit of each band. */
    /* The bits from the first band to the second and to the last, or 0 if there is one band. */
    int next_band_shift, last_band_shift;
    int64_t row_packed_words; /* See packed_words.h. */
} gk_mc_layout;

/* The lengths are even. */
GK_INLINE gk_mc_layout gk_mc_make_layout(int64_t lattices, int dimensions, const int64_t *lengths) {
    gk_mc_layout layout;
    layout.dimensions = dimensions;
    layout.lattices = lattices;
    layout.layers = lengths[0];
    layout.rows = dimensions == 3 ? lengths[1] : 1;
    layout.columns = lengths[dimensions - 1];
    int64_t colour_columns = layout.columns / 2;
    int bands = (int)gk_max(32 / colour_columns, 1);
    while (layout.layers / 2 % bands)
        bands--;
    layout.slabs = layout.layers / bands;
    layout.row_words = gk_ceil_div(colour_columns, 32);
    layout.slab_words = layout.rows * layout.row_words;
    layout.colour_words = layout.slabs * layout.slab_words;
    layout.last_word_sites = (int)(colour_columns - 32 * (layout.row_words - 1));
    layout.band_starts = 0;
    for (int band = 0; band < bands; band++)
        layout.band_starts |= 1U << band * layout.last_word_sites;
    layout.next_band_shift = bands > 1 ? layout.last_word_sites : 0;
    layout.last_band_shift = (bands - 1) * layout.last_word_sites;
    layout.row_packed_words = gk_ceil_div(layout.columns, 32);
    return layout;
}

GK_INLINE int64_t gk_mc_lattice_sites(const gk_mc_layout *layout) {
    return layout->layers * layout->rows * layout->columns;
}

GK_INLINE int64_t gk_mc_total_words(const gk_mc_layout *layout) {
    return layout->lattices * 2 * layout->colour_words;
}

/* The sites of one band in the given word of a row. */
GK_INLINE int gk_mc_band_sites(const gk_mc_layout *layout, int64_t word) {
    return word == layout->row_words - 1 ? layout->last_word_sites : 32;
}

/* The bits that are sites in the given word of a row. */
GK_INLINE uint32_t gk_mc_site_mask(const gk_mc_layout *layout, int64_t word) {
    return (uint32_t)gk_low_bits(layout->last_band_shift + gk_mc_band_sites(layout, word));
}

/* ---- Bit-sliced arithmetic ---- */

GK_INLINE uint32_t gk_mc_rotate_right(uint32_t bits, int count) {
    return GK_HOST_OR_GPU(bits >> count | bits << (-count & 31),
                          __funnelshift_r(bits, bits, count));
}

#define GK_MC_SELECT(mask, if_clear, if_set) ((if_clear) ^ ((mask) & ((if_clear) ^ (if_set))))
#define GK_MC_CARRY(a, b, c) GK_MC_SELECT((a) ^ (b), a, c)

GK_INLINE uint32_t gk_mc_select(uint32_t mask, uint32_t if_clear, uint32_t if_set) {
    return GK_GATE(GK_MC_SELECT, mask, if_clear, if_set);
}

/* The carry of a full adder, whose sum is a ^ b ^ c. */
GK_INLINE uint32_t gk_mc_carry(uint32_t a, uint32_t b, uint32_t c) {
    return GK_GATE(GK_MC_CARRY, a, b, c);
}

/* For each site of a word, the number of its neighbours that are down, as three bit planes. */
typedef struct gk_mc_neighbour_count {
    uint32_t ones, twos, fours;
} gk_mc_neighbour_count;

GK_INLINE int gk_mc_count_of_site(gk_mc_neighbour_count count, int bit) {
    return (int)((count.ones >> bit & 1) | (count.twos >> bit & 1) << 1 |
                 (count.fours >> bit & 1) << 2);
}

/* ---- Neighbours. All are in the other colour, at or next to the "opposite" word: the one with the
 * same slab, row and word. ---- */

/* Along the row, one neighbour of a site is the same bit of the opposite word. The shifted
 * neighbour is one bit further: in that word, or for the sites in `edge_mask` in the word
 * `edge_offset` from it. The rotations, to the right, bring the shifted neighbours to their sites'
 * bits. */
typedef struct gk_mc_neighbour_shift {
    int64_t edge_offset;
    uint32_t edge_mask;
    int rotation, edge_rotation;
} gk_mc_neighbour_shift;

/* `parity` is that of colour + slab + row, and so of the sites' columns. */
GK_INLINE gk_mc_neighbour_shift gk_mc_make_neighbour_shift(const gk_mc_layout *layout, int64_t word,
                                                           int64_t parity) {
    gk_mc_neighbour_shift shift;
    int64_t last = layout->row_words - 1;
    if (parity & 1) {
        int last_bit = gk_mc_band_sites(layout, word) - 1;
        shift.edge_offset = word == last ? -last : 1;
        shift.edge_mask = layout->band_starts << last_bit;
        shift.rotation = 1;
        shift.edge_rotation = -last_bit & 31;
    } else {
        shift.edge_offset = word == 0 ? last : -1;
        shift.edge_mask = layout->band_starts;
        shift.rotation = 31;
        shift.edge_rotation = gk_mc_band_sites(layout, word + shift.edge_offset) - 1;
    }
    return shift;
}

/* The order of the neighbours. A 2D lattice has the first four. */
enum {
    GK_MC_LAYER_BEFORE,
    GK_MC_LAYER_AFTER,
    GK_MC_OPPOSITE,
    GK_MC_SHIFTED,
    GK_MC_ROW_BEFORE,
    GK_MC_ROW_AFTER
};

/* The bits whose bond to one neighbour is negative. `signs` is the word for the first, or null. */
GK_INLINE uint32_t gk_mc_signs_to(const gk_mc_layout *layout, const uint32_t *signs,
                                  int neighbour) {
    return signs ? signs[2 * layout->colour_words * neighbour] : 0;
}

/* A bit-sliced adder of the four or six neighbours, in which one beyond a negative bond counts as
 * reversed. `before` and `after` are the neighbours in the two adjacent layers. */
GK_INLINE gk_mc_neighbour_count gk_mc_add_neighbours(const gk_mc_layout *layout, int dimensions,
                                                     const uint32_t *opposite,
                                                     const uint32_t *signs, int64_t row,
                                                     gk_mc_neighbour_shift shift, uint32_t before,
                                                     uint32_t after) {
    uint32_t beside = *opposite ^ gk_mc_signs_to(layout, signs, GK_MC_OPPOSITE);
    uint32_t shifted =
        gk_mc_select(shift.edge_mask, gk_mc_rotate_right(*opposite, shift.rotation),
                     gk_mc_rotate_right(opposite[shift.edge_offset], shift.edge_rotation));
    shifted ^= gk_mc_signs_to(layout, signs, GK_MC_SHIFTED);
    before ^= gk_mc_signs_to(layout, signs, GK_MC_LAYER_BEFORE);
    after ^= gk_mc_signs_to(layout, signs, GK_MC_LAYER_AFTER);
    uint32_t ones = before ^ after ^ beside, twos = gk_mc_carry(before, after, beside);
    uint32_t more_ones = shifted, more_twos = 0;
    if (dimensions == 3) {
        int64_t wrap = layout->slab_words - layout->row_words;
        uint32_t above = opposite[row == 0 ? wrap : -layout->row_words] ^
                         gk_mc_signs_to(layout, signs, GK_MC_ROW_BEFORE);
        uint32_t below = opposite[row == layout->rows - 1 ? -wrap : layout->row_words] ^
                         gk_mc_signs_to(layout, signs, GK_MC_ROW_AFTER);
        more_ones = shifted ^ above ^ below;
        more_twos = gk_mc_carry(shifted, above, below);
    }
    uint32_t carry = ones & more_ones;
    gk_mc_neighbour_count count = {.ones = ones ^ more_ones,
                                   .twos = twos ^ more_twos ^ carry,
                                   .fours = gk_mc_carry(twos, more_twos, carry)};
    return count;
}

/* Before the first slab is the last, and after the last the first, but of the adjacent band. */
GK_INLINE uint32_t gk_mc_from_previous_band(const gk_mc_layout *layout, uint32_t word) {
    return word << layout->next_band_shift | word >> layout->last_band_shift;
}

GK_INLINE uint32_t gk_mc_from_next_band(const gk_mc_layout *layout, uint32_t word) {
    return word >> layout->next_band_shift | word << layout->last_band_shift;
}

/* For any word. */
GK_INLINE gk_mc_neighbour_count gk_mc_count_neighbours(const gk_mc_layout *layout, int dimensions,
                                                       const uint32_t *opposite,
                                                       const uint32_t *signs, int64_t slab,
                                                       int64_t row, gk_mc_neighbour_shift shift) {
    int64_t wrap = layout->colour_words - layout->slab_words;
    bool is_first = slab == 0;
    bool is_last = slab & 1 && slab == layout->slabs - 1; /* A known parity drops the test. */
    uint32_t before = opposite[is_first ? wrap : -layout->slab_words];
    uint32_t after = opposite[is_last ? -wrap : layout->slab_words];
    if (is_first)
        before = gk_mc_from_previous_band(layout, before);
    if (is_last)
        after = gk_mc_from_next_band(layout, after);
    return gk_mc_add_neighbours(layout, dimensions, opposite, signs, row, shift, before, after);
}

#endif

/* A view of the multi-spin lattice in natural order, for starts, checkpoints and Swendsen-Wang.
 *
 * A packed word is up to 32 successive columns of a row, of both colours, lowest bit first.
 * Packed words are numbered in C order over the batch. Each interleaves up to 16 bits of two
 * stored words.
 */
#ifndef GK_CORE_ISING_MONTE_CARLO_PACKED_WORDS_H
#define GK_CORE_ISING_MONTE_CARLO_PACKED_WORDS_H

#include "core/ising/monte_carlo/batch.h"
#include "core/ising/monte_carlo/multispin_lattice.h"

enum { GK_MC_AXIS_LAYERS, GK_MC_AXIS_ROWS, GK_MC_AXIS_COLUMNS, GK_MC_AXES };

GK_INLINE bool gk_mc_has_axis(const gk_mc_layout *layout, int axis) {
    return axis != GK_MC_AXIS_ROWS || layout->dimensions == 3;
}

/* Where a packed word is. Its first column is 32 * in_row. */
typedef struct gk_mc_packed_word {
    int64_t index, lattice, layer, row, in_row;
} gk_mc_packed_word;

GK_INLINE int64_t gk_mc_total_packed_words(const gk_mc_layout *layout) {
    return layout->lattices * layout->layers * layout->rows * layout->row_packed_words;
}

GK_INLINE gk_mc_packed_word gk_mc_packed_word_at(const gk_mc_layout *layout, int64_t index) {
    int64_t row = index / layout->row_packed_words, layer = row / layout->rows;
    gk_mc_packed_word word = {.index = index,
                              .lattice = layer / layout->layers,
                              .layer = layer % layout->layers,
                              .row = row % layout->rows,
                              .in_row = index % layout->row_packed_words};
    return word;
}

/* The word's row, counting those of all layers and lattices in turn. */
GK_INLINE int64_t gk_mc_batch_row(const gk_mc_layout *layout, gk_mc_packed_word word) {
    return (word.lattice * layout->layers + word.layer) * layout->rows + word.row;
}

/* The periodic neighbour along `axis`. */
GK_INLINE gk_mc_packed_word gk_mc_next_packed_word(const gk_mc_layout *layout,
                                                   gk_mc_packed_word word, int axis) {
    if (axis == GK_MC_AXIS_LAYERS)
        word.layer = word.layer + 1 < layout->layers ? word.layer + 1 : 0;
    else if (axis == GK_MC_AXIS_ROWS)
        word.row = word.row + 1 < layout->rows ? word.row + 1 : 0;
    else
        word.in_row = word.in_row + 1 < layout->row_packed_words ? word.in_row + 1 : 0;
    int64_t row = gk_mc_batch_row(layout, word);
    word.index = row * layout->row_packed_words + word.in_row;
    return word;
}

GK_INLINE int gk_mc_packed_sites(const gk_mc_layout *layout, gk_mc_packed_word word) {
    return (int)gk_min(layout->columns - 32 * word.in_row, 32);
}

GK_INLINE uint32_t gk_mc_packed_site_mask(const gk_mc_layout *layout, gk_mc_packed_word word) {
    return (uint32_t)gk_low_bits(gk_mc_packed_sites(layout, word));
}

/* The index of the stored word that holds the even or the odd columns, from `first_bit` on. */
GK_INLINE int64_t gk_mc_stored_index(const gk_mc_layout *layout, gk_mc_packed_word word, int odd,
                                     int *first_bit) {
    int64_t band = layout->next_band_shift ? word.layer / layout->slabs : 0;
    int64_t slab = word.layer - band * layout->slabs, colour = (slab + word.row + odd) & 1;
    *first_bit = (int)(band * layout->next_band_shift + 16 * (word.in_row & 1));
    return (2 * word.lattice + colour) * layout->colour_words + slab * layout->slab_words +
           word.row * layout->row_words + (word.in_row >> 1);
}

GK_INLINE uint32_t gk_mc_spread_to_even_bits(uint32_t bits) {
    bits = (bits | bits << 8) & 0x00FF00FF;
    bits = (bits | bits << 4) & 0x0F0F0F0F;
    bits = (bits | bits << 2) & 0x33333333;
    return (bits | bits << 1) & 0x55555555;
}

GK_INLINE uint32_t gk_mc_gather_even_bits(uint32_t bits) {
    bits &= 0x55555555;
    bits = (bits | bits >> 1) & 0x33333333;
    bits = (bits | bits >> 2) & 0x0F0F0F0F;
    bits = (bits | bits >> 4) & 0x00FF00FF;
    return (bits | bits >> 8) & 0xFFFF;
}

GK_INLINE uint32_t gk_mc_read_packed_word(const gk_mc_layout *layout, const uint32_t *spins,
                                          gk_mc_packed_word word) {
    uint32_t half_mask = (uint32_t)gk_low_bits(gk_mc_packed_sites(layout, word) / 2), bits = 0;
    for (int odd = 0, first_bit; odd < 2; odd++) {
        uint32_t stored = spins[gk_mc_stored_index(layout, word, odd, &first_bit)];
        bits |= gk_mc_spread_to_even_bits(stored >> first_bit & half_mask) << odd;
    }
    return bits;
}

/* Atomic, since packed words share stored words. */
GK_INLINE void gk_mc_flip_packed_word(const gk_mc_layout *layout, uint32_t *spins,
                                      gk_mc_packed_word word, uint32_t flips) {
    flips &= gk_mc_packed_site_mask(layout, word);
    for (int odd = 0, first_bit; odd < 2; odd++) {
        uint32_t *stored = &spins[gk_mc_stored_index(layout, word, odd, &first_bit)];
        gk_mc_atomic_xor(stored, gk_mc_gather_even_bits(flips >> odd) << first_bit);
    }
}

#endif

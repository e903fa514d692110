/* How a simulation's lattices are stored: one bit a spin, set where the spin is down.
 *
 * A lattice has layers, rows and columns; in 2D a layer is one row. The two colours of the
 * checkerboard lie apart, so a row of one colour holds every other column. Where such a row fills
 * half a word or less, the layers are cut into bands that share the words, side by side. The words
 * are indexed [lattice][colour][slab][row][word], where a slab is one layer of each band. Bits that
 * are no site are zero.
 *
 * Random numbers are addressed by word and bit, so this layout is part of what a seed means.
 */
#ifndef GK_CORE_ISING_BOARD_H
#define GK_CORE_ISING_BOARD_H

#include "core/inline.h"

typedef struct gk_ising_board {
    int dimensions;
    int64_t lattices, layers, rows, columns;
    int64_t slabs; /* Even, so that a slab's layers are coloured alike. */
    int64_t row_words, slab_words, colour_words;
    int last_sites;         /* Of one band, in a row's last word. */
    uint32_t band_starts;   /* The first bit of each band. */
    int to_next, to_last;   /* The bits from the first band to those, or 0 if it is alone. */
    int64_t strings_in_row; /* See gk_ising_string. */
} gk_ising_board;

/* The sides are even. */
GK_INLINE gk_ising_board gk_ising_lay_out(int64_t lattices, int dimensions, const int64_t *sides) {
    gk_ising_board board;
    board.dimensions = dimensions;
    board.lattices = lattices;
    board.layers = sides[0];
    board.rows = dimensions == 3 ? sides[1] : 1;
    board.columns = sides[dimensions - 1];
    int64_t half = board.columns / 2;
    int bands = (int)gk_max(32 / half, 1);
    while (board.layers / 2 % bands)
        bands--;
    board.slabs = board.layers / bands;
    board.row_words = gk_ceil_div(half, 32);
    board.slab_words = board.rows * board.row_words;
    board.colour_words = board.slabs * board.slab_words;
    board.last_sites = (int)(half - 32 * (board.row_words - 1));
    board.band_starts = 0;
    for (int band = 0; band < bands; band++)
        board.band_starts |= 1U << band * board.last_sites;
    board.to_next = bands > 1 ? board.last_sites : 0;
    board.to_last = (bands - 1) * board.last_sites;
    board.strings_in_row = gk_ceil_div(board.columns, 32);
    return board;
}

GK_INLINE int64_t gk_ising_sites(const gk_ising_board *board) {
    return board->layers * board->rows * board->columns;
}

GK_INLINE int64_t gk_ising_board_words(const gk_ising_board *board) {
    return board->lattices * 2 * board->colour_words;
}

/* ---- The neighbours of a word, which are in the other colour ---- */

GK_INLINE int gk_ising_band_sites(const gk_ising_board *board, int64_t word) {
    return word == board->row_words - 1 ? board->last_sites : 32;
}

GK_INLINE uint32_t gk_ising_sites_in(const gk_ising_board *board, int64_t word) {
    return (uint32_t)gk_low_bits(board->to_last + gk_ising_band_sites(board, word));
}

/* Along the row, one neighbour is the same bit of the facing word. The other is a bit further: in
 * that word, or for the sites at `edge` in the word at `offset` from it. */
typedef struct gk_ising_beside {
    int64_t offset;
    uint32_t edge;
    int turn, edge_turn;
} gk_ising_beside;

/* `parity` is that of colour + slab + row, and so of the sites' columns. */
GK_INLINE gk_ising_beside gk_ising_beside_of(const gk_ising_board *board, int64_t word,
                                             int64_t parity) {
    gk_ising_beside beside;
    int64_t last = board->row_words - 1;
    if (parity & 1) {
        int end = gk_ising_band_sites(board, word) - 1;
        beside.offset = word == last ? -last : 1;
        beside.edge = board->band_starts << end;
        beside.turn = 1;
        beside.edge_turn = -end & 31;
    } else {
        beside.offset = word == 0 ? last : -1;
        beside.edge = board->band_starts;
        beside.turn = 31;
        beside.edge_turn = gk_ising_band_sites(board, word + beside.offset) - 1;
    }
    return beside;
}

GK_INLINE uint32_t gk_turn_right(uint32_t bits, int turn) {
    return GK_HOST_OR_GPU(bits >> turn | bits << (-turn & 31), __funnelshift_r(bits, bits, turn));
}

#define GK_PICK(mask, if_clear, if_set) ((if_clear) ^ ((mask) & ((if_clear) ^ (if_set))))
#define GK_MAJORITY(a, b, c) GK_PICK((a) ^ (b), a, c)

GK_INLINE uint32_t gk_pick_bits(uint32_t mask, uint32_t if_clear, uint32_t if_set) {
    return GK_GATE(GK_PICK, mask, if_clear, if_set);
}

GK_INLINE uint32_t gk_majority(uint32_t a, uint32_t b, uint32_t c) {
    return GK_GATE(GK_MAJORITY, a, b, c);
}

/* For each site of a word, how many neighbours are down, in binary. */
typedef struct gk_ising_count {
    uint32_t ones, twos, fours;
} gk_ising_count;

GK_INLINE int gk_ising_count_at(gk_ising_count count, int bit) {
    return (int)((count.ones >> bit & 1) | (count.twos >> bit & 1) << 1 |
                 (count.fours >> bit & 1) << 2);
}

/* `before` and `after` are the neighbours in the layers on either side. */
GK_INLINE gk_ising_count gk_ising_add_up(const gk_ising_board *board, int dimensions,
                                         const uint32_t *facing, int64_t row,
                                         gk_ising_beside beside, uint32_t before, uint32_t after) {
    uint32_t further = gk_pick_bits(beside.edge, gk_turn_right(*facing, beside.turn),
                                    gk_turn_right(facing[beside.offset], beside.edge_turn));
    uint32_t ones = before ^ after ^ *facing, twos = gk_majority(before, after, *facing);
    uint32_t more_ones = further, more_twos = 0;
    if (dimensions == 3) {
        int64_t across = board->slab_words - board->row_words;
        uint32_t above = facing[row == 0 ? across : -board->row_words];
        uint32_t below = facing[row == board->rows - 1 ? -across : board->row_words];
        more_ones = further ^ above ^ below;
        more_twos = gk_majority(further, above, below);
    }
    uint32_t carry = ones & more_ones;
    gk_ising_count count = {ones ^ more_ones, twos ^ more_twos ^ carry,
                            gk_majority(twos, more_twos, carry)};
    return count;
}

GK_INLINE gk_ising_count gk_ising_neighbours(const gk_ising_board *board, int dimensions,
                                             const uint32_t *facing, int64_t slab, int64_t row,
                                             gk_ising_beside beside) {
    int64_t across = board->colour_words - board->slab_words;
    bool is_first = slab == 0;
    bool is_last = slab & 1 && slab == board->slabs - 1; /* A known parity drops the test. */
    uint32_t before = facing[is_first ? across : -board->slab_words];
    uint32_t after = facing[is_last ? -across : board->slab_words];
    if (is_first)
        before = before << board->to_next | before >> board->to_last;
    if (is_last)
        after = after >> board->to_next | after << board->to_last;
    return gk_ising_add_up(board, dimensions, facing, row, beside, before, after);
}

/* ---- Strings: up to 32 successive columns, of both colours, numbered in C order ---- */

enum { GK_ISING_LAYERS, GK_ISING_ROWS, GK_ISING_COLUMNS, GK_ISING_AXES };

typedef struct gk_ising_string {
    int64_t index, lattice, layer, row, part;
} gk_ising_string;

GK_INLINE int64_t gk_ising_strings(const gk_ising_board *board) {
    return board->lattices * board->layers * board->rows * board->strings_in_row;
}

GK_INLINE gk_ising_string gk_ising_string_at(const gk_ising_board *board, int64_t index) {
    int64_t row = index / board->strings_in_row, layer = row / board->rows;
    gk_ising_string string = {index, layer / board->layers, layer % board->layers,
                              row % board->rows, index % board->strings_in_row};
    return string;
}

GK_INLINE gk_ising_string gk_ising_next_string(const gk_ising_board *board, gk_ising_string string,
                                               int axis) {
    if (axis == GK_ISING_LAYERS)
        string.layer = string.layer + 1 < board->layers ? string.layer + 1 : 0;
    else if (axis == GK_ISING_ROWS)
        string.row = string.row + 1 < board->rows ? string.row + 1 : 0;
    else
        string.part = string.part + 1 < board->strings_in_row ? string.part + 1 : 0;
    int64_t row = (string.lattice * board->layers + string.layer) * board->rows + string.row;
    string.index = row * board->strings_in_row + string.part;
    return string;
}

GK_INLINE int gk_ising_string_length(const gk_ising_board *board, gk_ising_string string) {
    return (int)gk_min(board->columns - 32 * string.part, 32);
}

/* Where the string's even or odd columns are: their word, and their first bit in it. */
GK_INLINE int64_t gk_ising_locate(const gk_ising_board *board, gk_ising_string string, int odd,
                                  int *first_bit) {
    int64_t band = board->to_next ? string.layer / board->slabs : 0;
    int64_t slab = string.layer - band * board->slabs, colour = (slab + string.row + odd) & 1;
    *first_bit = (int)(band * board->to_next + 16 * (string.part & 1));
    return (2 * string.lattice + colour) * board->colour_words + slab * board->slab_words +
           string.row * board->row_words + (string.part >> 1);
}

GK_INLINE uint32_t gk_spread_to_even_bits(uint32_t bits) {
    bits = (bits | bits << 8) & 0x00FF00FF;
    bits = (bits | bits << 4) & 0x0F0F0F0F;
    bits = (bits | bits << 2) & 0x33333333;
    return (bits | bits << 1) & 0x55555555;
}

GK_INLINE uint32_t gk_gather_even_bits(uint32_t bits) {
    bits &= 0x55555555;
    bits = (bits | bits >> 1) & 0x33333333;
    bits = (bits | bits >> 2) & 0x0F0F0F0F;
    bits = (bits | bits >> 4) & 0x00FF00FF;
    return (bits | bits >> 8) & 0xFFFF;
}

GK_INLINE uint32_t gk_ising_read_string(const gk_ising_board *board, const uint32_t *spins,
                                        gk_ising_string string) {
    uint32_t half = (uint32_t)gk_low_bits(gk_ising_string_length(board, string) / 2), bits = 0;
    for (int odd = 0, first_bit; odd < 2; odd++) {
        uint32_t word = spins[gk_ising_locate(board, string, odd, &first_bit)];
        bits |= gk_spread_to_even_bits(word >> first_bit & half) << odd;
    }
    return bits;
}

/* Atomic, since strings share words. */
GK_INLINE void gk_ising_flip_string(const gk_ising_board *board, uint32_t *spins,
                                    gk_ising_string string, uint32_t flips) {
    flips &= (uint32_t)gk_low_bits(gk_ising_string_length(board, string));
    for (int odd = 0, first_bit; odd < 2; odd++) {
        uint32_t *word = &spins[gk_ising_locate(board, string, odd, &first_bit)];
        uint32_t bits = gk_gather_even_bits(flips >> odd) << first_bit;
        if (bits)
            GK_HOST_OR_GPU(__atomic_fetch_xor(word, bits, __ATOMIC_RELAXED), atomicXor(word, bits));
    }
}

#endif

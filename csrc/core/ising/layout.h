/* How lattices are stored: one bit a spin, set where the spin is down.
 *
 * The rows of all lattices are stacked. Row r starts at bit r * pitch of an array of 32-bit
 * words, lowest bit first. The pitch is a multiple of 32, or, for up to 16 columns, a power of
 * two, so that a row takes less than twice its columns and a short row never straddles words.
 * The bits between a row's end and the pitch mean nothing.
 */
#ifndef GK_CORE_ISING_LAYOUT_H
#define GK_CORE_ISING_LAYOUT_H

#include "core/inline.h"

enum {
    GK_ISING_REACH = 2,
    GK_ISING_SIDE = 2 * GK_ISING_REACH + 1,
    GK_ISING_SITES = GK_ISING_SIDE * GK_ISING_SIDE,
    GK_ISING_CENTRE = GK_ISING_SITES / 2,
};

typedef struct gk_ising_layout {
    int64_t lattices, rows, columns;
    int64_t pitch;
    int64_t row_words; /* The words that a row touches. */
} gk_ising_layout;

/* The last steps after which a lattice differed from its state one and two steps earlier. */
typedef struct gk_ising_changes {
    int64_t since_one, since_two;
} gk_ising_changes;

/* One step of every lattice. If `changes` is set, `target` must hold the state before `source`,
 * and lattice i reports to changes[i * changes_stride]; the stride is 1, or 0 for a joint record.
 */
typedef struct gk_ising_step {
    gk_ising_layout layout;
    const uint32_t *source;
    uint32_t *target;
    gk_ising_changes *changes;
    int64_t changes_stride;
    int64_t number;
} gk_ising_step;

/* `count` steps, from `first` on, that go back and forth between its two buffers. */
typedef struct gk_ising_run {
    gk_ising_step first;
    int64_t count;
} gk_ising_run;

GK_INLINE gk_ising_step gk_ising_following(gk_ising_step step) {
    uint32_t *written = step.target;
    step.target = (uint32_t *)step.source;
    step.source = written;
    step.number++;
    return step;
}

/* Whether the step can pass over a lattice: the step before found it as it was two steps earlier,
 * so the target already holds its next state. The record may change during the step, but only
 * for a lattice that is not resting, and not so as to change this answer. */
GK_INLINE bool gk_ising_is_resting(const gk_ising_step *step, int64_t lattice) {
    return step->changes_stride &&
           *(const volatile int64_t *)&step->changes[lattice].since_two < step->number - 1;
}

/* The topmost row that `row` sees. */
GK_INLINE int64_t gk_ising_first_read(const gk_ising_layout *layout, int64_t row) {
    for (int up = 0; up < GK_ISING_REACH; up++)
        row = (row > 0 ? row : layout->rows) - 1;
    return row;
}

GK_INLINE int64_t gk_ising_words(const gk_ising_layout *layout, int64_t pitch) {
    return gk_ceil_div(layout->lattices * layout->rows * pitch, 32);
}

/* Word updates in one step: the measure of its cost. */
GK_INLINE int64_t gk_ising_step_words(const gk_ising_layout *layout) {
    return layout->lattices * layout->rows * layout->row_words;
}

/* The bits of a row's word that are sites. */
GK_INLINE uint32_t gk_ising_site_mask(const gk_ising_layout *layout, int64_t word) {
    return (uint32_t)gk_low_bits(gk_min(layout->columns - 32 * word, 32));
}

/* `count` bits, from 1 to 32, starting at bit `first`. */
GK_INLINE uint64_t gk_ising_field(const uint32_t *bits, int64_t first, int64_t count) {
    const uint32_t *word = bits + (first >> 5);
    uint64_t pair = word[0];
    if ((first & 31) + count > 32)
        pair |= (uint64_t)word[1] << 32;
    return pair >> (first & 31) & gk_low_bits(count);
}

/* What the sites of one word see of a row, with wrap-around: bit k is column 32 * word + k - 2.
 * The row starts at bit `start`. Bits that no site sees mean nothing. */
GK_INLINE uint64_t gk_ising_window(const gk_ising_layout *layout, const uint32_t *bits,
                                   int64_t start, int64_t word) {
    int64_t columns = layout->columns;
    const uint32_t *row = bits + (start >> 5);
    if (columns <= 32) {
        uint64_t sites = row[0] >> (start & 31) & gk_low_bits(columns);
        return columns == 1 ? 0 - sites
                            : sites >> (columns - 2) | sites << 2 | sites << (columns + 2);
    }
    uint64_t before = word > 0 ? row[word - 1] >> 30 : gk_ising_field(row, columns - 2, 2);
    int64_t remaining = columns - 32 * word;
    uint64_t sites = row[word];
    if (remaining > 32)
        sites |= (uint64_t)row[word + 1] << 32;
    if (remaining < 34)
        sites = (sites & gk_low_bits(remaining)) | (uint64_t)row[0] << remaining;
    return before | sites << 2;
}

/* A copy that changes the pitch. Where `picks` is set, the lattices that it marks come from
 * `alternative` instead of `source`. */
typedef struct gk_ising_repitch {
    gk_ising_layout layout;
    uint32_t *target;
    int64_t target_pitch;
    const uint32_t *source, *alternative;
    int64_t source_pitch;
    const uint8_t *picks;
} gk_ising_repitch;

GK_INLINE uint32_t gk_ising_repitched_word(const gk_ising_repitch *repitch, int64_t word) {
    const gk_ising_layout *layout = &repitch->layout;
    int64_t row = 32 * word / repitch->target_pitch;
    int64_t column = 32 * word - row * repitch->target_pitch;
    uint64_t sites = 0;
    for (int64_t filled = 0; filled < 32 && row < layout->lattices * layout->rows; row++) {
        bool picked = repitch->picks && repitch->picks[row / layout->rows];
        sites |= gk_ising_field(picked ? repitch->alternative : repitch->source,
                                row * repitch->source_pitch + column,
                                gk_min(layout->columns - column, 32 - filled))
                 << filled;
        filled += repitch->target_pitch - column;
        column = 0;
    }
    return (uint32_t)sites;
}

#endif

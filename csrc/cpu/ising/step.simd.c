/* One step of one tile, by interpreting the rule's circuit over blocks of vectors.
 *
 * The tile's rows, with two more above and below each lattice's part, are written out five times:
 * plane j is shifted by j - 2 columns. The stencil site (i, j) of word k is then word
 * k + i * tile.words of plane j, so the interpreter runs over flat arrays and knows nothing of
 * rows or edges. What it computes for the added rows is dropped.
 */
#include <string.h>

#include "cpu/ising/interpreter.h"
#include "cpu/ising/kernels.h"

enum {
    HALO_ROWS = 2 * GK_ISING_REACH,
    /* In shorter rows the ends would cost more than the rest, so many are shifted at once. */
    LONG_ROW_WORDS = 64,
};

/* ---- The workspace ---- */

typedef struct {
    uint32_t *shifted; /* Five planes. */
    int64_t plane_words;
    uint32_t *result; /* A sixth, which holds short rows until they are shifted. */
    uint32_t *temporaries;
} planes;

/* An odd number of cache lines, so that the planes do not compete for the same cache sets. */
static int64_t plane_words(const gk_ising_layout *layout, gk_ising_tile tile) {
    int64_t parts = gk_min(gk_ceil_div(tile.rows - 1, layout->rows) + 1, layout->lattices);
    return gk_round_up((tile.rows + parts * HALO_ROWS) * tile.words + BLOCK_WORDS + LONG_ROW_WORDS,
                       32) +
           16;
}

static int64_t workspace_words(const gk_ising_layout *layout, const gk_circuit *circuit,
                               gk_ising_tile tile) {
    return (GK_ISING_SIDE + 1) * plane_words(layout, tile) +
           (int64_t)(circuit->slot_count - GK_SLOT_ZERO) * BLOCK_WORDS;
}

/* ---- Rows in ---- */

GK_INLINE vector load(const uint32_t *words) { return *(const vector *)words; }

GK_INLINE vector choose(vector where, vector then, vector otherwise) {
    return (where & then) | (~where & otherwise);
}

GK_INLINE void store_shifts(vector left, vector own, vector right, uint32_t *target,
                            int64_t plane_stride) {
    *(vector *)target = own << 2 | left >> 30;
    *(vector *)(target + plane_stride) = own << 1 | left >> 31;
    *(vector *)(target + 2 * plane_stride) = own;
    *(vector *)(target + 3 * plane_stride) = own >> 1 | right << 31;
    *(vector *)(target + 4 * plane_stride) = own >> 2 | right << 30;
}

GK_INLINE void shift_word(const gk_ising_step *step, int64_t start, int64_t word, uint32_t *target,
                          int64_t plane_stride) {
    uint64_t window = gk_ising_window(&step->layout, step->source, start, word);
    for (int plane = 0; plane < GK_ISING_SIDE; plane++)
        target[plane * plane_stride] = (uint32_t)(window >> plane);
}

GK_INLINE void shift_vector(const uint32_t *source, uint32_t *target, int64_t plane_stride) {
    store_shifts(load(source - 1), load(source), load(source + 1), target, plane_stride);
}

GK_INLINE void shift_long_row(const gk_ising_step *step, gk_ising_tile tile, int64_t row,
                              uint32_t *target, int64_t plane_stride) {
    int64_t start = row * step->layout.pitch;
    const uint32_t *source = step->source + (start >> 5) + tile.first_word;
    /* The words from `begin` to `end` see no wrap-around. */
    int64_t begin = tile.first_word == 0;
    int64_t end =
        gk_min(tile.words, (step->layout.columns - GK_ISING_REACH) / 32 - tile.first_word);
    int64_t at = 0;
    if (end - begin >= VECTOR_WORDS) {
        if (begin)
            shift_word(step, start, 0, target, plane_stride);
        shift_vector(source + begin, target + begin, plane_stride);
        for (at = VECTOR_WORDS; at + VECTOR_WORDS < end; at += VECTOR_WORDS)
            shift_vector(source + at, target + at, plane_stride);
        shift_vector(source + end - VECTOR_WORDS, target + end - VECTOR_WORDS, plane_stride);
        at = end;
    }
    for (; at < tile.words; at++)
        shift_word(step, start, tile.first_word + at, target + at, plane_stride);
}

/* Gives each row words of its own. A single column fills its word. */
GK_INLINE void copy_short_rows(const gk_ising_step *step, int64_t first, int64_t count,
                               uint32_t *target) {
    int64_t pitch = step->layout.pitch;
    if (pitch >= 32) {
        memcpy(target, step->source + first * pitch / 32, (size_t)(count * pitch / 8));
        return;
    }
    for (int64_t start = first * pitch; start < (first + count) * pitch; start += pitch) {
        uint32_t sites = step->source[start >> 5] >> (start & 31);
        *target++ = pitch == 1 ? 0 - (sites & 1) : sites;
    }
}

/* gk_ising_window for a vector of words that may span rows. Lanes that are not at a row's end
 * load up to a row beyond `rows` on either side, and discard that. */
static void shift_short_rows(const gk_ising_layout *layout, const uint32_t *rows, int64_t words,
                             planes space) {
    uint32_t width = (uint32_t)layout->row_words;
    uint32_t spare =
        layout->columns == 1 ? 0 : (uint32_t)(32 * layout->row_words - layout->columns);
    vector place;
    for (uint32_t lane = 0; lane < VECTOR_WORDS; lane++)
        place[lane] = lane % width;
    for (int64_t at = 0; at < words; at += VECTOR_WORDS) {
        const uint32_t *own = rows + at;
        vector row_end =
            load(own + width - 1) << spare | load(own + width - 2) >> 1 >> (31 - spare);
        vector row_start = load(own - width + 1);
        vector is_last = (vector)(place == width - 1);
        vector wrapped = (load(own) & UINT32_MAX >> spare) | row_start << 1 << (31 - spare);
        vector right = choose(is_last, row_start >> spare, load(own + 1));
        if (spare == 31) /* The last word has one column, so the one before it wraps too. */
            right = choose((vector)(place == width - 2), (right & 1) | load(own - width + 2) << 1,
                           right);
        store_shifts(choose((vector)(place == 0), row_end, load(own - 1)),
                     choose(is_last, wrapped, load(own)), right, space.shifted + at,
                     space.plane_words);
        place += VECTOR_WORDS % width;
        place -= (vector)(place >= width) & width;
    }
}

/* The rows that are in both the tile and one lattice. */
typedef struct {
    int64_t lattice, first_row, rows; /* `first_row` counts from the lattice's top. */
} part;

/* Moves to the tile's next part that needs the step. Start with no rows. */
GK_INLINE bool next_part(const gk_ising_step *step, gk_ising_tile tile, part *current) {
    int64_t height = step->layout.rows;
    do {
        *current = current->rows ? (part){current->lattice + 1, 0, 0}
                                 : (part){tile.first_row / height, tile.first_row % height, 0};
        int64_t end = gk_min(tile.first_row + tile.rows - current->lattice * height, height);
        current->rows = end - current->first_row;
    } while (current->rows > 0 && gk_ising_is_resting(step, current->lattice));
    return current->rows > 0;
}

/* Returns how many words each plane then has. */
static int64_t shift_tile(const gk_ising_step *shared, gk_ising_tile tile, planes space) {
    const gk_ising_step step = *shared; /* A copy that stores to the planes cannot alias. */
    int64_t height = step.layout.rows;
    bool is_short = tile.words == step.layout.row_words && tile.words < LONG_ROW_WORDS;
    int64_t words = 0;
    for (part current = {0}; next_part(&step, tile, &current);) {
        int64_t row = gk_ising_first_read(&step.layout, current.first_row);
        for (int64_t remaining = current.rows + HALO_ROWS, count; remaining; remaining -= count) {
            int64_t stacked = current.lattice * height + row;
            count = is_short ? gk_min(remaining, height - row) : 1;
            if (is_short)
                copy_short_rows(&step, stacked, count, space.result + words);
            else
                shift_long_row(&step, tile, stacked, space.shifted + words, space.plane_words);
            words += count * tile.words;
            row = row + count == height ? 0 : row + count;
        }
    }
    if (is_short)
        shift_short_rows(&step.layout, space.result, words, space);
    return words;
}

/* ---- Rows out ---- */

GK_INLINE bool differs(const uint32_t *a, const uint32_t *b, int64_t words, uint32_t last_mask) {
    uint32_t difference = (a[words - 1] ^ b[words - 1]) & last_mask;
    for (int64_t at = 0; at < words - 1; at++)
        difference |= a[at] ^ b[at];
    return difference != 0;
}

/* Several tiles may report one lattice, all with the same number. */
static void report_changes(gk_ising_changes *changes, bool since_one, bool since_two,
                           int64_t number) {
    if (since_one && __atomic_load_n(&changes->since_one, __ATOMIC_RELAXED) != number)
        __atomic_store_n(&changes->since_one, number, __ATOMIC_RELAXED);
    if (since_two && __atomic_load_n(&changes->since_two, __ATOMIC_RELAXED) != number)
        __atomic_store_n(&changes->since_two, number, __ATOMIC_RELAXED);
}

static void store_part(const gk_ising_step *shared, gk_ising_tile tile, part stored,
                       const uint32_t *after, const uint32_t *before) {
    const gk_ising_step step = *shared;
    int64_t first = stored.lattice * step.layout.rows + stored.first_row;
    if (!step.changes && step.layout.pitch == 32 * tile.words) {
        memcpy(step.target + first * tile.words, after,
               (size_t)(stored.rows * tile.words) * sizeof *after);
        return;
    }
    uint32_t mask = gk_ising_site_mask(&step.layout, tile.first_word + tile.words - 1);
    bool since_one = false;
    bool since_two = false;
    for (int64_t row = first; row < first + stored.rows; row++) {
        int64_t start = row * step.layout.pitch;
        uint32_t *target = step.target + (start >> 5) + tile.first_word;
        if (step.changes)
            since_one = since_one || differs(after, before, tile.words, mask);
        if (step.layout.pitch <= 32) {
            uint32_t flips = (*target ^ *after << (start & 31)) & mask << (start & 31);
            since_two |= flips != 0;
            *target ^= flips;
        } else {
            if (step.changes)
                since_two = since_two || differs(after, target, tile.words, mask);
            memcpy(target, after, (size_t)tile.words * sizeof *target);
        }
        after += tile.words;
        before += tile.words;
    }
    if (step.changes)
        report_changes(step.changes + stored.lattice * step.changes_stride, since_one, since_two,
                       step.number);
}

/* ---- The step ---- */

static void decide(const gk_circuit *circuit, planes space, int64_t row_words, int64_t words) {
    vector *slots[GK_SLOT_CHAIN];
    for (int site = 0; site < GK_ISING_SITES; site++)
        slots[site] = (vector *)(space.shifted + site % GK_ISING_SIDE * space.plane_words +
                                 site / GK_ISING_SIDE * row_words);
    for (int slot = GK_SLOT_ZERO; slot < circuit->slot_count; slot++)
        slots[slot] =
            (vector *)space.temporaries + (ptrdiff_t)(slot - GK_SLOT_ZERO) * BLOCK_VECTORS;
    memset(space.temporaries, 0, BLOCK_VECTORS * sizeof(vector));

    for (int64_t done = 0; done < words; done += BLOCK_WORDS) {
        interpret(circuit, slots, (vector *)(space.result + done));
        for (int site = 0; site < GK_ISING_SITES; site++)
            slots[site] += BLOCK_VECTORS;
    }
}

static void step_tile(const gk_ising_step *step, const gk_circuit *circuit, gk_ising_tile tile,
                      uint32_t *workspace) {
    int64_t stride = plane_words(&step->layout, tile);
    uint32_t *result = workspace + GK_ISING_SIDE * stride;
    planes space = {workspace, stride, result, result + stride};
    int64_t words = shift_tile(step, tile, space);
    if (words == 0)
        return;
    decide(circuit, space, tile.words, words - HALO_ROWS * tile.words);

    const uint32_t *centres = workspace + GK_ISING_REACH * (stride + tile.words);
    int64_t at = 0;
    for (part current = {0}; next_part(step, tile, &current);) {
        store_part(step, tile, current, result + at, centres + at);
        at += (current.rows + HALO_ROWS) * tile.words;
    }
}

const gk_ising_stepper GK_SIMD_NAME(gk_ising_stepper) = {workspace_words, step_tile};

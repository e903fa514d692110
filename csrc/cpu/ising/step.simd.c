/* One step of one tile, by interpreting the rule's circuit over blocks of vectors.
 *
 * The tile's rows, with two more above and below each lattice's part, are written out five times:
 * plane j is shifted by j - 2 columns. The stencil site (i, j) of word k is then word
 * k + i * tile.words of plane j, so the interpreter runs over flat arrays and knows nothing of
 * rows or edges. What it computes for the added rows is dropped.
 */
#include <string.h>

#include "cpu/ising/kernels.h"

#ifdef __AVX512F__
#include <immintrin.h>
#endif

typedef uint32_t vector __attribute__((vector_size(GK_VECTOR_BYTES), aligned(4), may_alias));

enum {
    VECTOR_WORDS = GK_VECTOR_BYTES / 4,
    /* Enough to hide the decoding of a gate, and few enough for its chain to stay in registers. */
    BLOCK_VECTORS = 8,
    BLOCK_WORDS = BLOCK_VECTORS * VECTOR_WORDS,
    HALO_ROWS = 2 * GK_ISING_REACH,
};

/* ---- The interpreter ---- */

/* Holds a value in a register at this point. Left alone, gcc loads operands twice, and puts off
 * the sums until it has to spill their parts. */
#ifdef __x86_64__
#define PIN(value) __asm__ volatile("" : "+v"(value))
#else
#define PIN(value) (void)(value)
#endif

#ifdef __AVX512F__
#define LOGIC(a, b, c, table)                                                                      \
    (vector) _mm512_ternarylogic_epi32((__m512i)(a), (__m512i)(b), (__m512i)(c), table)
#endif

GK_INLINE vector parity(vector a, vector b, vector c) {
#ifdef LOGIC
    return LOGIC(a, b, c, 0x96);
#else
    return a ^ b ^ c;
#endif
}

GK_INLINE vector majority(vector a, vector b, vector c, gk_negation negation) {
#ifdef LOGIC
    return negation == GK_NEGATE_NONE    ? LOGIC(a, b, c, 0xE8)
           : negation == GK_NEGATE_FIRST ? LOGIC(a, b, c, 0x8E)
                                         : LOGIC(a, b, c, 0xD4);
#else
    vector differ = a ^ b; /* Shared with the parity. */
    return negation == GK_NEGATE_NONE    ? (a & b) | (c & differ)
           : negation == GK_NEGATE_FIRST ? (b & differ) | (c & ~differ)
                                         : (a & b) | (~c & differ);
#endif
}

typedef enum { ADD, VOTE, VOTE_WITH_CONSTANT } gate_form;

/* `chain` is the first input, and becomes the sum or, if that is not wanted, the carry. */
GK_INLINE void run_form(gate_form form, gk_negation negation, gk_gate gate, vector *const *slots,
                        vector *chain) {
    const vector *second = slots[gate.inputs[1]];
    const vector *last = slots[gate.inputs[2]];
    vector *carries = form == ADD ? slots[gate.carry] : NULL;
#pragma GCC unroll 8
    for (int at = 0; at < BLOCK_VECTORS; at++) {
        vector b = second[at];
        vector c = {0};
        if (form != VOTE_WITH_CONSTANT) {
            c = last[at];
            PIN(b);
            PIN(c);
        }
        vector kept = majority(chain[at], b, c, negation);
        if (form == ADD) {
            carries[at] = kept;
            kept = parity(chain[at], b, c);
        }
        PIN(kept);
        chain[at] = kept;
    }
}

GK_INLINE void run_gate(gk_negation negation, gk_gate gate, vector *const *slots, vector *chain) {
    if (gate.sum != GK_SLOT_NONE)
        run_form(ADD, negation, gate, slots, chain);
    else if (gate.inputs[2] != GK_SLOT_ZERO)
        run_form(VOTE, negation, gate, slots, chain);
    else
        run_form(VOTE_WITH_CONSTANT, negation, gate, slots, chain);
}

GK_INLINE void copy_block(vector *target, const vector *source, uint32_t flip) {
#pragma GCC unroll 8
    for (int at = 0; at < BLOCK_VECTORS; at++)
        target[at] = source[at] ^ flip;
}

static void interpret(const gk_circuit *circuit, vector *const *slots, vector *output) {
    vector chain[BLOCK_VECTORS] = {{0}};
    const gk_gate *end = circuit->gates + circuit->gate_count;
    for (const gk_gate *next = circuit->gates; next < end; next++) {
        gk_gate gate = *next;
        if (gate.inputs[0] != GK_SLOT_CHAIN)
            copy_block(chain, slots[gate.inputs[0]], 0);
        if (gate.negation == GK_NEGATE_NONE)
            run_gate(GK_NEGATE_NONE, gate, slots, chain);
        else if (gate.negation == GK_NEGATE_FIRST)
            run_gate(GK_NEGATE_FIRST, gate, slots, chain);
        else
            run_gate(GK_NEGATE_LAST, gate, slots, chain);
        uint8_t kept = gate.sum != GK_SLOT_NONE ? gate.sum : gate.carry;
        if (kept != GK_SLOT_CHAIN)
            copy_block(slots[kept], chain, 0);
    }
    copy_block(output, slots[circuit->output], circuit->output_negated ? UINT32_MAX : 0);
}

/* ---- The workspace ---- */

typedef struct {
    uint32_t *shifted; /* Five planes, and a sixth for the result. */
    int64_t plane_words;
    uint32_t *temporaries;
} planes;

/* An odd number of cache lines, so that the planes do not compete for the same cache sets. */
static int64_t plane_words(const gk_ising_layout *layout, gk_ising_tile tile) {
    int64_t parts = gk_min(gk_ceil_div(tile.rows - 1, layout->rows) + 1, layout->lattices);
    return gk_round_up((tile.rows + parts * HALO_ROWS) * tile.words + BLOCK_WORDS, 32) + 16;
}

static int64_t workspace_words(const gk_ising_layout *layout, const gk_circuit *circuit,
                               gk_ising_tile tile) {
    return (GK_ISING_SIDE + 1) * plane_words(layout, tile) +
           (int64_t)(circuit->slot_count - GK_SLOT_ZERO) * BLOCK_WORDS;
}

/* ---- Rows in ---- */

GK_INLINE void shift_word(const gk_ising_step *step, int64_t start, int64_t word, uint32_t *target,
                          int64_t plane_stride) {
    uint64_t window = gk_ising_window(&step->layout, step->source, start, word);
    for (int plane = 0; plane < GK_ISING_SIDE; plane++)
        target[plane * plane_stride] = (uint32_t)(window >> plane);
}

GK_INLINE void shift_vector(const uint32_t *source, uint32_t *target, int64_t plane_stride) {
    vector left = *(const vector *)(source - 1);
    vector own = *(const vector *)source;
    vector right = *(const vector *)(source + 1);
    *(vector *)target = own << 2 | left >> 30;
    *(vector *)(target + plane_stride) = own << 1 | left >> 31;
    *(vector *)(target + 2 * plane_stride) = own;
    *(vector *)(target + 3 * plane_stride) = own >> 1 | right << 31;
    *(vector *)(target + 4 * plane_stride) = own >> 2 | right << 30;
}

GK_INLINE void shift_row(const gk_ising_step *step, gk_ising_tile tile, int64_t row,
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

/* The rows from `first` on that are in both the tile and one lattice. */
static int64_t part_rows(const gk_ising_layout *layout, gk_ising_tile tile, int64_t first) {
    return gk_min(layout->rows - first % layout->rows, tile.first_row + tile.rows - first);
}

/* Returns how many rows each plane then has. */
static int64_t shift_tile(const gk_ising_step *shared, gk_ising_tile tile, planes space) {
    const gk_ising_step step = *shared; /* A copy that stores to the planes cannot alias. */
    int64_t height = step.layout.rows;
    int64_t written = 0;
    for (int64_t first = tile.first_row, count; first < tile.first_row + tile.rows;
         first += count) {
        count = part_rows(&step.layout, tile, first);
        int64_t top = first - first % height;
        int64_t row = (first + GK_ISING_REACH * (height - 1)) % height;
        for (int64_t end = written + count + HALO_ROWS; written < end; written++) {
            shift_row(&step, tile, top + row, space.shifted + written * tile.words,
                      space.plane_words);
            row = row + 1 == height ? 0 : row + 1;
        }
    }
    return written;
}

/* ---- Rows out ---- */

GK_INLINE bool differs(const uint32_t *a, const uint32_t *b, int64_t words, uint32_t last_mask) {
    uint32_t difference = (a[words - 1] ^ b[words - 1]) & last_mask;
    for (int64_t at = 0; at < words - 1; at++)
        difference |= a[at] ^ b[at];
    return difference != 0;
}

/* Several tiles may report one lattice, all with the same number. */
static void report_change(int64_t *last_change, int64_t number) {
    if (__atomic_load_n(last_change, __ATOMIC_RELAXED) != number)
        __atomic_store_n(last_change, number, __ATOMIC_RELAXED);
}

static void store_part(const gk_ising_step *shared, gk_ising_tile tile, int64_t first,
                       int64_t count, const uint32_t *after, const uint32_t *before) {
    const gk_ising_step step = *shared;
    uint32_t mask = gk_ising_site_mask(&step.layout, tile.first_word + tile.words - 1);
    bool since_one = false;
    bool since_two = false;
    for (int64_t row = first; row < first + count; row++) {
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
    if (!step.changes)
        return;
    gk_ising_changes *changes = step.changes + first / step.layout.rows * step.changes_stride;
    if (since_one)
        report_change(&changes->since_one, step.number);
    if (since_two)
        report_change(&changes->since_two, step.number);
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

    uint32_t *result = space.shifted + GK_ISING_SIDE * space.plane_words;
    for (int64_t done = 0; done < words; done += BLOCK_WORDS) {
        interpret(circuit, slots, (vector *)(result + done));
        for (int site = 0; site < GK_ISING_SITES; site++)
            slots[site] += BLOCK_VECTORS;
    }
}

static void step_tile(const gk_ising_step *step, const gk_circuit *circuit, gk_ising_tile tile,
                      uint32_t *workspace) {
    int64_t stride = plane_words(&step->layout, tile);
    planes space = {workspace, stride, workspace + (GK_ISING_SIDE + 1) * stride};
    int64_t rows = shift_tile(step, tile, space);
    decide(circuit, space, tile.words, (rows - HALO_ROWS) * tile.words);

    const uint32_t *after = workspace + GK_ISING_SIDE * stride;
    const uint32_t *before = workspace + GK_ISING_REACH * (stride + tile.words);
    for (int64_t first = tile.first_row, count; first < tile.first_row + tile.rows;
         first += count) {
        count = part_rows(&step->layout, tile, first);
        store_part(step, tile, first, count, after, before);
        after += (count + HALO_ROWS) * tile.words;
        before += (count + HALO_ROWS) * tile.words;
    }
}

const gk_ising_stepper GK_SIMD_NAME(gk_ising_stepper) = {workspace_words, step_tile};

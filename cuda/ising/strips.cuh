/* The walk over the lattices that every step kernel shares.
 *
 * A thread owns one word's 32 columns over a strip of rows. Going down, it keeps the last five
 * rows in registers, each at five shifts, so a word of 32 updates costs one row's loads and four
 * shifts besides the vote itself. Neighbouring threads own neighbouring words.
 */
#ifndef GK_CUDA_ISING_STRIPS_CUH
#define GK_CUDA_ISING_STRIPS_CUH

#include "core/ising/layout.h"
#include "device.cuh"

namespace gk {

struct Strips {
    gk_ising_step step;
    int height;
    int64_t per_lattice;
    int64_t threads;
    bool wide; /* Whether WideRows can walk them. */
};

/* One thread's share. */
struct Strip {
    int64_t lattice, word;
    int64_t first_row; /* Within the lattice, as is the next. */
    int64_t first_read;
    int rows;
};

/* A word of a row, and the words that hold the two columns on either side of it. */
struct Row {
    uint32_t left, own, right;
};

__device__ __forceinline__ Row row_in(uint64_t window) {
    return {static_cast<uint32_t>(window << 30), static_cast<uint32_t>(window >> 2),
            static_cast<uint32_t>(window >> 34)};
}

/* Bit k of sites[5 * i + j] is the spin i - 2 rows and j - 2 columns from the word's site k. */
struct Stencil {
    uint32_t sites[GK_ISING_SITES];

    __device__ __forceinline__ void push(Row row) {
        constexpr int LAST_ROW = GK_ISING_SITES - GK_ISING_SIDE;
#pragma unroll
        for (int site = 0; site < LAST_ROW; site++)
            sites[site] = sites[site + GK_ISING_SIDE];
        sites[LAST_ROW] = __funnelshift_r(row.left, row.own, 30);
        sites[LAST_ROW + 1] = __funnelshift_r(row.left, row.own, 31);
        sites[LAST_ROW + 2] = row.own;
        sites[LAST_ROW + 3] = __funnelshift_r(row.own, row.right, 1);
        sites[LAST_ROW + 4] = __funnelshift_r(row.own, row.right, 2);
    }
};

/* The usual case: every row has words of its own, and 32 bits can count all words. */
struct WideRows {
    const gk_ising_step &step;
    uint32_t word, stride, to_left, to_right, top, end, reading, writing;
    bool ragged;

    __device__ __forceinline__ WideRows(const gk_ising_step &step, const Strip &strip)
        : step(step), word(strip.word), stride(step.layout.row_words) {
        top = strip.lattice * step.layout.rows * stride + word;
        end = top + step.layout.rows * stride;
        reading = top + strip.first_read * stride;
        writing = top + strip.first_row * stride;
        /* In rows of whole words, wrapping around is only a matter of which word is next. */
        to_left = word == 0 ? stride - 1 : -1U;
        to_right = word == stride - 1 ? -word : 1;
        int64_t columns = step.layout.columns;
        ragged = columns % 32 != 0 && (word == 0 || 32 * strip.word + 34 > columns);
    }

    __device__ __forceinline__ Row read() {
        uint32_t at = reading;
        reading = at + stride == end ? top : at + stride;
        if (ragged)
            return row_in(gk_ising_window(&step.layout, step.source + (at - word), 0, word));
        return {__ldg(step.source + (at + to_left)), __ldg(step.source + at),
                __ldg(step.source + (at + to_right))};
    }

    /* Returns what was there, if changes are being recorded. */
    __device__ __forceinline__ uint32_t write(uint32_t spins) {
        uint32_t replaced = step.changes ? step.target[writing] : 0;
        /* The comparison makes the store wait for the load; overlapping them is ten times slower.
         */
        if (!step.changes || spins != replaced)
            step.target[writing] = spins;
        writing += stride;
        return replaced;
    }
};

/* Any lattices, even those with several rows in a word. Offsets count bits. */
struct AnyRows {
    const gk_ising_step &step;
    int64_t word, top, end, reading, writing;

    __device__ __forceinline__ AnyRows(const gk_ising_step &step, const Strip &strip)
        : step(step), word(strip.word) {
        int64_t pitch = step.layout.pitch;
        top = strip.lattice * step.layout.rows * pitch;
        end = top + step.layout.rows * pitch;
        reading = top + strip.first_read * pitch;
        writing = top + strip.first_row * pitch;
    }

    __device__ __forceinline__ Row read() {
        int64_t at = reading;
        reading = at + step.layout.pitch == end ? top : at + step.layout.pitch;
        return row_in(gk_ising_window(&step.layout, step.source, at, word));
    }

    __device__ __forceinline__ uint32_t write(uint32_t spins) {
        uint32_t *target = step.target + (writing >> 5) + word;
        int shift = writing & 31;
        uint32_t replaced = *target >> shift;
        atomicXor(target, ((spins ^ replaced) & gk_ising_site_mask(&step.layout, word)) << shift);
        writing += step.layout.pitch;
        return replaced;
    }
};

template <class Rows, class Vote>
__device__ __forceinline__ void walk(const gk_ising_step &step, const Strip &strip, Vote vote) {
    Rows rows(step, strip);
    Stencil stencil = {};
#pragma unroll
    for (int row = 0; row < 2 * GK_ISING_REACH; row++)
        stencil.push(rows.read());

    uint32_t since_one = 0, since_two = 0;
    Row next = rows.read(); /* Each row is on its way while the one before is voted on. */
#pragma unroll 1
    for (int remaining = strip.rows; remaining > 0; remaining--) {
        stencil.push(next);
        next = rows.read();
        uint32_t spins = vote(stencil);
        since_one |= spins ^ stencil.sites[GK_ISING_CENTRE];
        since_two |= spins ^ rows.write(spins);
    }

    if (step.changes) {
        uint32_t mask = gk_ising_site_mask(&step.layout, strip.word);
        gk_ising_changes *changes = step.changes + strip.lattice * step.changes_stride;
        if (since_one & mask && changes->since_one != step.number)
            changes->since_one = step.number;
        if (since_two & mask && changes->since_two != step.number)
            changes->since_two = step.number;
    }
}

/* `vote` gives the new word for a Stencil. */
template <class Rows, class Vote>
__device__ __forceinline__ void walk_strip(const Strips &strips, Vote vote) {
    const gk_ising_layout &layout = strips.step.layout;
    int64_t thread = thread_index();
    if (thread >= strips.threads)
        return;
    int64_t number = thread / layout.row_words;
    Strip strip;
    strip.word = thread - number * layout.row_words;
    strip.lattice = number / strips.per_lattice;
    strip.first_row = (number - strip.lattice * strips.per_lattice) * strips.height;
    strip.rows = static_cast<int>(gk_min(strips.height, layout.rows - strip.first_row));
    strip.first_read = gk_ising_first_read(&layout, strip.first_row);
    if (!gk_ising_is_resting(&strips.step, strip.lattice))
        walk<Rows>(strips.step, strip, vote);
}

} // namespace gk

#endif

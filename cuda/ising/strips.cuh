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
};

/* Bit k of sites[5 * i + j] is the spin i - 2 rows and j - 2 columns from the word's site k. */
struct Stencil {
    uint32_t sites[GK_ISING_SITES];

    __device__ __forceinline__ void push_row(uint32_t left, uint32_t own, uint32_t right) {
        constexpr int LAST_ROW = GK_ISING_SITES - GK_ISING_SIDE;
#pragma unroll
        for (int site = 0; site < LAST_ROW; site++)
            sites[site] = sites[site + GK_ISING_SIDE];
        sites[LAST_ROW] = __funnelshift_r(left, own, 30);
        sites[LAST_ROW + 1] = __funnelshift_r(left, own, 31);
        sites[LAST_ROW + 2] = own;
        sites[LAST_ROW + 3] = __funnelshift_r(own, right, 1);
        sites[LAST_ROW + 4] = __funnelshift_r(own, right, 2);
    }
};

/* `vote` gives the new word for a Stencil. */
template <class Vote> __device__ __forceinline__ void walk_strip(const Strips &strips, Vote vote) {
    const gk_ising_step &step = strips.step;
    const gk_ising_layout &layout = step.layout;
    int64_t thread = thread_index();
    if (thread >= strips.threads)
        return;
    int64_t strip = thread / layout.row_words;
    int64_t word = thread - strip * layout.row_words;
    int64_t lattice = strip / strips.per_lattice;
    int64_t first = (strip - lattice * strips.per_lattice) * strips.height;
    int rows = static_cast<int>(gk_min(strips.height, layout.rows - first));

    /* In rows of whole words, wrapping around is only a matter of which word is next. */
    bool ragged = layout.columns % 32 != 0 && (word == 0 || 32 * word + 34 > layout.columns);
    int64_t left = word == 0 ? layout.row_words - 1 : word - 1;
    int64_t right = word == layout.row_words - 1 ? 0 : word + 1;
    uint32_t mask = gk_ising_site_mask(&layout, word);

    int64_t top = lattice * layout.rows * layout.pitch;
    int64_t bottom = top + layout.rows * layout.pitch;
    int64_t above = first - GK_ISING_REACH;
    while (above < 0)
        above += layout.rows;
    int64_t reading = top + above * layout.pitch;
    int64_t writing = top + first * layout.pitch;

    Stencil stencil = {};
    uint32_t since_one = 0, since_two = 0;
#pragma unroll 1
    for (int row = -2 * GK_ISING_REACH; row < rows; row++) {
        if (ragged) {
            uint64_t window = gk_ising_window(&layout, step.source, reading, word);
            stencil.push_row(static_cast<uint32_t>(window << 30),
                             static_cast<uint32_t>(window >> 2),
                             static_cast<uint32_t>(window >> 34));
        } else {
            const uint32_t *words = step.source + (reading >> 5);
            stencil.push_row(__ldg(words + left), __ldg(words + word), __ldg(words + right));
        }
        reading += layout.pitch;
        if (reading == bottom)
            reading = top;
        if (row < 0)
            continue;

        uint32_t spins = vote(stencil);
        uint32_t *target = step.target + (writing >> 5) + word;
        since_one |= spins ^ stencil.sites[GK_ISING_CENTRE];
        if (layout.pitch < 32) { /* Other threads own the word's other rows. */
            uint32_t flips = (spins ^ *target >> (writing & 31)) & mask;
            since_two |= flips;
            atomicXor(target, flips << (writing & 31));
        } else {
            if (step.changes)
                since_two |= spins ^ *target;
            *target = spins;
        }
        writing += layout.pitch;
    }

    if (step.changes) {
        gk_ising_changes *changes = step.changes + lattice * step.changes_stride;
        if (since_one & mask && changes->since_one != step.number)
            changes->since_one = step.number;
        if (since_two & mask && changes->since_two != step.number)
            changes->since_two = step.number;
    }
}

} // namespace gk

#endif

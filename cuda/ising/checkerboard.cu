/* Heat bath and Metropolis, and the tallies of any algorithm.
 *
 * A thread goes down a column: the words at one place of successive slabs. It updates them in
 * strips of four, so that a warp waits once for the ties of all four.
 */
#include "block.cuh"
#include "ising/ising.cuh"

namespace gk {
namespace {

constexpr int STRIP = 4;
#ifndef SWEEP_THREADS
#define SWEEP_THREADS 128
#endif
#ifndef SWEEP_BLOCKS
#define SWEEP_BLOCKS 4
#endif
constexpr int WHOLE_THREADS = 512;

/* A taller column loads its odds for more words, but short ones spread more evenly. */
GK_DIAL(ising_column_strips, 8)
GK_DIAL(ising_busy_columns, 1 << 18)
GK_DIAL(ising_whole_strips, WHOLE_THREADS)

/* How each colour of a lattice is cut into columns. */
struct Cut {
    int height;
    int64_t down, columns;
};

Cut cut_every(const gk_ising_board &board, int64_t strips) {
    int64_t down = gk_ceil_div(board.slabs, STRIP * strips);
    return {static_cast<int>(gk_round_up(gk_ceil_div(board.slabs, down), STRIP)), down,
            down * board.slab_words};
}

Cut cut_to_fill(const gk_ising_board &board) {
    int64_t strips = board.lattices * cut_every(board, 1).columns;
    return cut_every(
        board, gk_clamp(strips / gk_read(&ising_busy_columns), 1, gk_read(&ising_column_strips)));
}

struct Column {
    int64_t lattice, slab, row;
    int64_t offset; /* Of its first word, within the colour. */
    int height;
    uint32_t sites;
    gk_ising_beside beside[2]; /* In even and odd slabs. */

    __device__ Column(const gk_ising_board &board, int dimensions, Cut cut, int64_t index,
                      int colour) {
        int64_t stretch = index / board.slab_words, word = index - stretch * board.slab_words;
        lattice = stretch / cut.down;
        slab = (stretch - lattice * cut.down) * cut.height & ~int64_t{1}; /* Known to be even. */
        offset = slab * board.slab_words + word;
        height = static_cast<int>(gk_min(cut.height, board.slabs - slab));
        row = dimensions == 3 ? word / board.row_words : 0;
        word -= row * board.row_words;
        sites = gk_ising_sites_in(&board, word);
        beside[0] = gk_ising_beside_of(&board, word, colour + row);
        beside[1] = gk_ising_beside_of(&board, word, colour + row + 1);
    }

    __device__ void change_colour() {
        gk_ising_beside even = beside[1];
        beside[1] = beside[0];
        beside[0] = even;
    }
};

struct Word {
    gk_ising_outcome outcome;
    gk_ising_count count;
    int depth; /* In the strip. */
};

__device__ __forceinline__ void settle_ties(const gk_ising_system &system, const Column &column,
                                            uint64_t place, uint64_t time, Word (&words)[STRIP]) {
    const uint64_t *thresholds = system.odds[column.lattice].thresholds;
    for (;;) {
        Word chosen = words[0];
        int which = 0;
#pragma unroll
        for (int at = 1; at < STRIP; at++)
            if (words[at].outcome.tied) {
                chosen = words[at];
                which = at;
            }
        if (!chosen.outcome.tied)
            return;
        int bit = 31 - __clz(static_cast<int>(chosen.outcome.tied));
        bool wins = gk_ising_wins_tie(&system.key, place + chosen.depth * system.board.slab_words,
                                      time, bit, thresholds[gk_ising_count_at(chosen.count, bit)]);
#pragma unroll
        for (int at = 0; at < STRIP; at++)
            if (at == which) {
                words[at].outcome.tied ^= 1u << bit;
                words[at].outcome.spins ^= uint32_t{wins} << bit;
            }
    }
}

/* `spins` is the column's lattice. A strip of only two words does each twice. */
template <int DIMENSIONS>
__device__ __forceinline__ void update_strip(const gk_ising_system &system, const Column &column,
                                             const gk_ising_masks &masks, uint32_t *spins,
                                             int64_t sweep, int colour, int depth) {
    const gk_ising_board &board = system.board;
    int64_t offset = column.offset + depth * board.slab_words;
    uint32_t *own = spins + colour * board.colour_words + offset;
    const uint32_t *facing = spins + (1 - colour) * board.colour_words + offset;
    uint64_t place = (2 * column.lattice + colour) * board.colour_words + offset;
    uint64_t time = gk_ising_time(sweep, GK_FOR_SPINS);
    int second_pair = depth + 2 < column.height ? 2 : 0;

    Word words[STRIP];
#pragma unroll
    for (int at = 0; at < STRIP; at++) {
        Word &word = words[at];
        word.depth = (at < 2 ? 0 : second_pair) + at % 2;
        int64_t step = word.depth * board.slab_words;
        word.count =
            gk_ising_neighbours(&board, DIMENSIONS, facing + step, column.slab + depth + word.depth,
                                column.row, column.beside[at % 2]);
        uint32_t random[GK_ISING_PLANES];
        gk_ising_draw_planes(&system.key, place + step, time, random);
        word.outcome = gk_ising_decide(&masks, DIMENSIONS, gk_ising_metropolis_mask(&system),
                                       word.count, own[step], column.sites, random, 1);
    }
    settle_ties(system, column, place, time, words);
#pragma unroll
    for (const Word &word : words)
        own[word.depth * board.slab_words] = word.outcome.spins;
}

/* The column is of colour 0. Every lane must call, and one that is not `active` adds nothing. */
template <int DIMENSIONS>
__device__ __forceinline__ void tally_column(const gk_ising_board &board, const Column &column,
                                             const uint32_t *spins, bool active,
                                             gk_ising_tally *tallies) {
    gk_ising_tally sum = {0, 0};
    for (int depth = 0; active && depth < column.height; depth += 2)
#pragma unroll
        for (int odd = 0; odd < 2; odd++) {
            const uint32_t *own = spins + column.offset + (depth + odd) * board.slab_words;
            const uint32_t *facing = own + board.colour_words;
            gk_ising_tally_word(&sum, *own, *facing,
                                gk_ising_neighbours(&board, DIMENSIONS, facing,
                                                    column.slab + depth + odd, column.row,
                                                    column.beside[odd]));
        }
    if (!__ballot_sync(ALL_LANES, column.lattice != __shfl_sync(ALL_LANES, column.lattice, 0))) {
        int64_t both =
            warp_reduce(sum.spins << 32 | sum.bonds, [](int64_t a, int64_t b) { return a + b; });
        sum = {both >> 32, both & UINT32_MAX};
        active = active && lane_index() == 0;
    }
    if (active) {
        atomic_add(&tallies[column.lattice].spins, sum.spins);
        atomic_add(&tallies[column.lattice].bonds, sum.bonds);
    }
}

template <int DIMENSIONS>
__global__ void __launch_bounds__(SWEEP_THREADS, SWEEP_BLOCKS)
    update_columns(__grid_constant__ const gk_ising_system system, Cut cut, int64_t sweep,
                   int colour) {
    const gk_ising_board &board = system.board;
    Column column(board, DIMENSIONS, cut, int64_t{blockIdx.x} * SWEEP_THREADS + threadIdx.x,
                  colour);
    if (column.lattice >= board.lattices)
        return;
    const gk_ising_masks masks = system.odds[column.lattice].masks;
    uint32_t *spins = system.spins + 2 * column.lattice * board.colour_words;
    for (int depth = 0; depth < column.height; depth += STRIP)
        update_strip<DIMENSIONS>(system, column, masks, spins, sweep, colour, depth);
}

template <int DIMENSIONS>
__global__ void tally_columns(__grid_constant__ const gk_ising_system system, Cut cut,
                              gk_ising_tally *tallies) {
    const gk_ising_board &board = system.board;
    Column column(board, DIMENSIONS, cut, thread_index(), 0);
    bool active = column.lattice < board.lattices;
    const uint32_t *spins = system.spins + (active ? 2 * column.lattice * board.colour_words : 0);
    tally_column<DIMENSIONS>(board, column, spins, active, tallies);
}

/* Each lattice stays in shared memory, with a thread for each strip. An odd pitch puts the
 * lattices of a warp in different banks. */
template <int DIMENSIONS>
__global__ void __launch_bounds__(WHOLE_THREADS)
    sweep_lattices(__grid_constant__ const gk_ising_system system, Cut cut, int per_block,
                   gk_ising_round round) {
    const gk_ising_board &board = system.board;
    Column column(board, DIMENSIONS, cut, threadIdx.x, 0);
    int words = static_cast<int>(2 * board.colour_words), slot = static_cast<int>(column.lattice);
    column.lattice += int64_t{blockIdx.x} * per_block;
    bool active = slot < per_block && column.lattice < board.lattices;
    int64_t lattice = active ? column.lattice : 0;
    uint32_t *stored = system.spins + lattice * words;
    uint32_t *spins = shared_memory<uint32_t>() + slot * (words + 1);
    int first = active ? static_cast<int>(threadIdx.x % cut.columns) : words;

    for (int64_t word = first; word < words; word += cut.columns)
        spins[word] = stored[word];
    const gk_ising_masks masks = system.odds[lattice].masks;
    __syncthreads();
    for (int64_t sweep = round.first; sweep <= round.last; sweep++) {
#pragma unroll 1
        for (int colour = 0; colour < 2; colour++) {
            if (active)
                update_strip<DIMENSIONS>(system, column, masks, spins, sweep, colour, 0);
            column.change_colour();
            __syncthreads();
        }
        if (gk_ising_tally *row = gk_ising_take_row(&round, sweep, board.lattices)) {
            tally_column<DIMENSIONS>(board, column, spins, active, row);
            __syncthreads();
        }
    }
    for (int64_t word = first; word < words; word += cut.columns)
        stored[word] = spins[word];
}

} // namespace

gk_status update_colour(gk_context *context, const gk_ising_system *system, int64_t sweep,
                        int colour) {
    const gk_ising_board &board = system->board;
    Cut cut = cut_to_fill(board);
    Grid grid = {gk_ceil_div(board.lattices * cut.columns, SWEEP_THREADS), SWEEP_THREADS};
    return launch(context, board.dimensions == 2 ? update_columns<2> : update_columns<3>, grid,
                  *system, cut, sweep, colour);
}

gk_status tally_spins(gk_context *context, const gk_ising_system *system, gk_ising_tally *tallies) {
    const gk_ising_board &board = system->board;
    Cut cut = cut_to_fill(board);
    return launch(context, board.dimensions == 2 ? tally_columns<2> : tally_columns<3>,
                  board.lattices * cut.columns, *system, cut, tallies);
}

bool sweeps_whole(const gk_ising_board *board) {
    return cut_every(*board, 1).columns <= gk_read(&ising_whole_strips);
}

gk_status sweep_whole(gk_context *context, const gk_ising_system *system,
                      const gk_ising_round *round) {
    const gk_ising_board &board = system->board;
    Cut cut = cut_every(board, 1);
    int per_block = static_cast<int>(gk_clamp(SWEEP_THREADS / cut.columns, 1, board.lattices));
    auto bytes = [](int64_t words) { return static_cast<size_t>(words) * sizeof(uint32_t); };
    Grid grid = {gk_ceil_div(board.lattices, per_block),
                 static_cast<int>(gk_round_up(per_block * cut.columns, WARP)),
                 bytes(per_block * (2 * board.colour_words + 1)),
                 bytes(WHOLE_THREADS * (2 * STRIP + 1))};
    return launch(context, board.dimensions == 2 ? sweep_lattices<2> : sweep_lattices<3>, grid,
                  *system, cut, per_block, *round);
}

} // namespace gk

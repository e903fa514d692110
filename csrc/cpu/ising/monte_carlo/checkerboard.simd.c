/* The multi-spin update of the heat bath and Metropolis, and the observables, on the CPU.
 *
 * Each step of core/ising/monte_carlo/checkerboard.h is a loop of its own over a block of
 * successive words, so that it vectorises across words.
 */
#include "core/ising/monte_carlo/checkerboard.h"
#include "cpu/ising/monte_carlo/kernels.h"
#include "cpu/philox_simd.h"

enum { BLOCK_WORDS = GK_PHILOX_VECTOR_BLOCKS };

/* A block's gk_mc_neighbour_count and site masks, as a structure of arrays. */
typedef struct {
    uint32_t ones[BLOCK_WORDS], twos[BLOCK_WORDS], fours[BLOCK_WORDS], site_mask[BLOCK_WORDS];
} block_neighbours;

/* ---- Neighbours ---- */

/* A word of one colour of a lattice. */
typedef struct {
    const gk_mc_layout *layout;
    const uint32_t *opposite, *signs;
    int colour;
    int64_t slab, row, word;
    gk_mc_neighbour_shift end_sides[2][2]; /* Of a row's end words: [is_last][parity]. */
} cursor;

static cursor cursor_at(const gk_mc_system *system, gk_mc_chunk chunk, int colour) {
    const gk_mc_layout *layout = &system->layout;
    const uint32_t *lattice = system->spins + 2 * chunk.lattice * layout->colour_words;
    int64_t offset = chunk.start;
    cursor here = {.layout = layout,
                   .opposite = lattice + (1 - colour) * layout->colour_words + offset,
                   .colour = colour};
    if (system->signs)
        here.signs = gk_mc_signs_of(system, chunk.lattice) + colour * layout->colour_words + offset;
    if (offset > 0) {
        here.slab = offset / layout->slab_words;
        here.row = offset % layout->slab_words / layout->row_words;
        here.word = offset % layout->row_words;
    }
    for (int parity = 0; parity < 2; parity++) {
        here.end_sides[0][parity] = gk_mc_make_neighbour_shift(layout, 0, parity);
        here.end_sides[1][parity] =
            gk_mc_make_neighbour_shift(layout, layout->row_words - 1, parity);
    }
    return here;
}

GK_INLINE void store_count(block_neighbours *neighbours, int64_t index, gk_mc_neighbour_count count,
                           uint32_t site_mask) {
    neighbours->ones[index] = count.ones;
    neighbours->twos[index] = count.twos;
    neighbours->fours[index] = count.fours;
    neighbours->site_mask[index] = site_mask;
}

GK_INLINE gk_mc_neighbour_count load_count(const block_neighbours *neighbours, int64_t index) {
    return (gk_mc_neighbour_count){neighbours->ones[index], neighbours->twos[index],
                                   neighbours->fours[index]};
}

/* Words between a row's ends are full and in one band, so they all have the same neighbour shift.
 */
GK_INLINE void count_inside_row(const cursor *here, int dimensions, bool is_signed, int64_t count,
                                block_neighbours *restrict neighbours, int64_t first) {
    const gk_mc_layout layout = *here->layout;
    gk_mc_neighbour_shift shift =
        gk_mc_make_neighbour_shift(&layout, here->word, here->colour + here->slab + here->row);
    int64_t wrap = layout.colour_words - layout.slab_words, row = here->row;
    const uint32_t *opposite = here->opposite, *signs = here->signs;
    const uint32_t *before = opposite + (here->slab == 0 ? wrap : -layout.slab_words);
    const uint32_t *after = opposite + (here->slab == layout.slabs - 1 ? -wrap : layout.slab_words);
    for (int64_t i = 0; i < count; i++)
        store_count(neighbours, first + i,
                    gk_mc_add_neighbours(&layout, dimensions, opposite + i,
                                         is_signed ? signs + i : NULL, row, shift, before[i],
                                         after[i]),
                    ~0U);
}

/* Counts the neighbours of the next `count` words, and moves the cursor past them. */
GK_INLINE void count_neighbours(cursor *saved, int dimensions, bool is_signed, int64_t count,
                                block_neighbours *neighbours) {
    const gk_mc_layout *layout = saved->layout;
    const int64_t last = layout->row_words - 1;
    const uint32_t end_masks[2] = {gk_mc_site_mask(layout, 0), gk_mc_site_mask(layout, last)};
    cursor here = *saved;
    if (is_signed && !here.signs)
        __builtin_unreachable();
    for (int64_t index = 0, words; index < count; index += words) {
        if (here.word == 0 || here.word == last) {
            int is_last = here.word != 0;
            gk_mc_neighbour_shift shift =
                saved->end_sides[is_last][(here.colour + here.slab + here.row) & 1];
            words = 1;
            store_count(neighbours, index,
                        gk_mc_count_neighbours(layout, dimensions, here.opposite,
                                               is_signed ? here.signs : NULL, here.slab, here.row,
                                               shift),
                        end_masks[is_last]);
        } else {
            words = gk_min(last - here.word, count - index);
            count_inside_row(&here, dimensions, is_signed, words, neighbours, index);
        }
        here.opposite += words;
        here.signs = is_signed ? here.signs + words : NULL;
        here.word += words;
        if (here.word > last) {
            here.word = 0;
            here.row = dimensions == 3 && here.row + 1 < layout->rows ? here.row + 1 : 0;
            here.slab += here.row == 0;
        }
    }
    *saved = here;
}

/* ---- The kernels ---- */

GK_INLINE void update_words(const gk_mc_system *system, const gk_mc_acceptance *acceptance,
                            int dimensions, const block_neighbours *neighbours,
                            const uint32_t *random, int64_t count, uint32_t *restrict spins,
                            uint32_t *restrict tied) {
    uint32_t metropolis = gk_mc_metropolis_mask(system);
    for (int64_t index = 0; index < count; index++) {
        gk_mc_updated_word updated = gk_mc_multispin_update(
            &acceptance->masks, dimensions, metropolis, load_count(neighbours, index), spins[index],
            neighbours->site_mask[index], random + index, BLOCK_WORDS);
        spins[index] = updated.spins;
        tied[index] = updated.tied;
    }
}

static void break_ties(const gk_mc_system *system, const gk_mc_acceptance *acceptance,
                       const block_neighbours *neighbours, uint64_t position, uint64_t time,
                       int64_t count, uint32_t *spins, uint32_t *tied) {
    _Static_assert(BLOCK_WORDS <= 256, "an index must fit a byte");
    uint8_t tied_words[BLOCK_WORDS] = {0};
    int tied_word_count = 0;
    for (int index = 0; index < count; index++) { /* A branch here could not be predicted. */
        tied_words[tied_word_count] = (uint8_t)index;
        tied_word_count += tied[index] != 0;
    }
    for (int i = 0; i < tied_word_count; i++)
        for (int index = tied_words[i]; tied[index]; tied[index] &= tied[index] - 1) {
            int bit = gk_lowest_bit(tied[index]);
            uint64_t threshold =
                acceptance->thresholds[gk_mc_count_of_site(load_count(neighbours, index), bit)];
            bool succeeds =
                gk_mc_break_tie(&system->key, position + (uint64_t)index, time, bit, threshold);
            spins[index] ^= (uint32_t)succeeds << bit;
        }
}

GK_INLINE void update_chunk(int dimensions, bool is_signed, const gk_mc_system *system,
                            gk_mc_chunk chunk, int64_t sweep, int colour) {
    const gk_mc_layout *layout = &system->layout;
    const gk_mc_acceptance *acceptance = &system->acceptance[chunk.lattice];
    int64_t lattice_start = 2 * chunk.lattice * layout->colour_words;
    uint64_t time = gk_mc_philox_time(sweep, GK_MC_FOR_SPINS);
    cursor here = cursor_at(system, chunk, colour);
    gk_philox_vector_key key;
    gk_philox_broadcast_key(&key, &system->key);

    for (int64_t offset = chunk.start; offset < chunk.end; offset += BLOCK_WORDS) {
        int64_t count = gk_min(chunk.end - offset, BLOCK_WORDS);
        int64_t word = lattice_start + colour * layout->colour_words + offset;
        uint64_t position = system->first_word + (uint64_t)word;
        block_neighbours neighbours;
        uint32_t random[GK_MC_BIT_PLANES][BLOCK_WORDS], tied[BLOCK_WORDS];
        count_neighbours(&here, dimensions, is_signed, count, &neighbours);
        gk_philox_generate_many(&key, position, time, count, random);
        gk_philox_generate_many(&key, position, time | 1, count, random + 4);
        update_words(system, acceptance, dimensions, &neighbours, (const uint32_t *)random, count,
                     system->spins + word, tied);
        break_ties(system, acceptance, &neighbours, position, time, count, system->spins + word,
                   tied);
    }
}

static void update_colour(const gk_mc_system *system, gk_mc_chunk chunk, int64_t sweep,
                          int colour) {
    if (system->layout.dimensions == 2 && !system->signs)
        update_chunk(2, false, system, chunk, sweep, colour);
    else if (system->layout.dimensions == 2)
        update_chunk(2, true, system, chunk, sweep, colour);
    else if (!system->signs)
        update_chunk(3, false, system, chunk, sweep, colour);
    else
        update_chunk(3, true, system, chunk, sweep, colour);
}

GK_INLINE gk_mc_observables measure_chunk(bool is_signed, const gk_mc_system *system,
                                          gk_mc_chunk chunk) {
    const gk_mc_layout *layout = &system->layout;
    const uint32_t *spins = system->spins + 2 * chunk.lattice * layout->colour_words;
    cursor here = cursor_at(system, chunk, 0);
    gk_mc_observables sum = {0, 0};
    for (int64_t offset = chunk.start; offset < chunk.end; offset += BLOCK_WORDS) {
        int64_t count = gk_min(chunk.end - offset, BLOCK_WORDS);
        block_neighbours neighbours;
        if (layout->dimensions == 2)
            count_neighbours(&here, 2, is_signed, count, &neighbours);
        else
            count_neighbours(&here, 3, is_signed, count, &neighbours);
        const uint32_t *own = spins + offset, *opposite = own + layout->colour_words;
        for (int64_t i = 0; i < count; i++)
            if (is_signed)
                gk_mc_measure_signed_word(&sum, layout->dimensions, own[i], opposite[i],
                                          neighbours.site_mask[i], load_count(&neighbours, i));
            else
                gk_mc_measure_word(&sum, own[i], opposite[i], load_count(&neighbours, i));
    }
    return sum;
}

static gk_mc_observables measure(const gk_mc_system *system, gk_mc_chunk chunk) {
    return system->signs ? measure_chunk(true, system, chunk) : measure_chunk(false, system, chunk);
}

const gk_mc_kernels GK_SIMD_NAME(gk_mc_kernels) = {.update_colour = update_colour,
                                                   .measure = measure};

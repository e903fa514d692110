/* The multi-spin update of the heat bath and Metropolis, and the observables, on the GPU.
 *
 * A thread goes down a strip: the words with the same row and index in successive slabs. It does
 * steps 1 to 3 of core/ising/monte_carlo/checkerboard.h for each word, and breaks all ties at
 * the end, since a warp waits for the lane that has the most.
 */
#include "block.cuh"
#include "core/ising/monte_carlo/checkerboard.h"
#include "ising/monte_carlo/monte_carlo.cuh"

namespace gk::mc {
namespace {

/* Eight blocks leave a thread the 128 registers that hold its lattice's acceptance masks, and
 * their tied words fill a Hopper multiprocessor's shared memory. */
constexpr int UPDATE_THREADS = 64, UPDATE_BLOCKS = 8, MAX_STRIP_HEIGHT = 24;
static_assert(MAX_STRIP_HEIGHT <= 32, "a strip has one bit of a word for each tied word");
/* A block that sweeps whole lattices stays within the 64 KiB of shared memory that any card has. */
constexpr int BY_LATTICE_THREADS = 512, BY_LATTICE_MAX_HEIGHT = 4;

/* Strips are made taller, and so cheaper for each word, while there are still this many. */
GK_TUNABLE(mc_min_strips, 1 << 16)
/* A lattice of up to this many strips is swept by one block. */
GK_TUNABLE(mc_block_strips, BY_LATTICE_THREADS)

/* How each colour of a lattice is cut into strips, of an even height. */
struct Strips {
    int height;
    int64_t vertical; /* The strips that together reach through all slabs. */
    int64_t per_lattice;
};

Strips strips_up_to(const gk_mc_layout &layout, int64_t height) {
    int64_t pairs = layout.slabs / 2, vertical = gk_ceil_div(pairs, height / 2);
    return {.height = static_cast<int>(2 * gk_ceil_div(pairs, vertical)),
            .vertical = vertical,
            .per_lattice = vertical * layout.slab_words};
}

Strips strips_to_fill_gpu(const gk_mc_layout &layout, int max_height) {
    int64_t words = layout.lattices * layout.colour_words;
    return strips_up_to(layout, gk_clamp(words / gk_tunable_get(&mc_min_strips), 2, max_height));
}

struct Strip {
    int64_t lattice, slab, row;
    int64_t offset; /* Of its first word, within the colour. */
    int height;
    uint32_t site_mask;
    gk_mc_neighbour_shift shift[2]; /* In even and odd slabs. */

    __device__ Strip(const gk_mc_layout &layout, int dimensions, Strips strips, int64_t index,
                     int colour) {
        int64_t slab_group = index / layout.slab_words;
        int64_t word = index - slab_group * layout.slab_words;
        lattice = slab_group / strips.vertical;
        slab = (slab_group - lattice * strips.vertical) * strips.height;
        offset = slab * layout.slab_words + word;
        height = static_cast<int>(gk_min(strips.height, layout.slabs - slab));
        row = dimensions == 3 ? word / layout.row_words : 0;
        word -= row * layout.row_words;
        site_mask = gk_mc_site_mask(&layout, word);
        shift[0] = gk_mc_make_neighbour_shift(&layout, word, colour + row);
        shift[1] = gk_mc_make_neighbour_shift(&layout, word, colour + row + 1);
    }

    /* For the word at depth + odd. `depth` is even, `opposite` is the opposite word there, and
     * `signs` are those of the strip's first word. */
    template <int DIMENSIONS, bool SIGNED>
    __device__ gk_mc_neighbour_count count_neighbours(const gk_mc_layout &layout,
                                                      const uint32_t *opposite,
                                                      const uint32_t *signs, int depth,
                                                      int odd) const {
        if constexpr (SIGNED)
            __builtin_assume(signs != nullptr);
        /* The slab is slab + depth + odd, written so that the compiler knows its parity. */
        return gk_mc_count_neighbours(&layout, DIMENSIONS, opposite + odd * layout.slab_words,
                                      SIGNED ? signs + (depth + odd) * layout.slab_words : nullptr,
                                      ((slab + depth) & ~int64_t{1}) | odd, row, shift[odd]);
    }

    __device__ void change_colour() {
        gk_mc_neighbour_shift even = shift[1];
        shift[1] = shift[0];
        shift[0] = even;
    }
};

template <bool SIGNED>
__device__ __forceinline__ const uint32_t *signs_of(const gk_mc_system &system, int64_t lattice) {
    return SIGNED ? gk_mc_signs_of(&system, lattice) : nullptr;
}

/* What breaking a word's ties needs. A thread has one for each word of its strip, and a spare
 * that spreads the threads over the banks of shared memory. */
struct alignas(16) TiedWord {
    uint32_t tied;
    gk_mc_neighbour_count count;
};

/* Counts neighbours, draws and compares, for two words at a time. Bit d of the result is set if
 * the word at depth d has ties. */
template <int DIMENSIONS, bool SIGNED>
__device__ __forceinline__ uint32_t update_words(const gk_mc_system &system, const Strip &strip,
                                                 const gk_mc_acceptance_masks &masks,
                                                 uint32_t *__restrict__ own,
                                                 const uint32_t *__restrict__ opposite,
                                                 const uint32_t *signs, uint64_t position,
                                                 uint64_t time, TiedWord *__restrict__ ties) {
    const gk_mc_layout &layout = system.layout;
    uint32_t tied_words = 0;
#pragma unroll 1
    for (int depth = 0; depth < strip.height; depth += 2) {
        gk_mc_neighbour_count counts[2];
        uint32_t spins[2];
#pragma unroll
        for (int odd = 0; odd < 2; odd++) {
            counts[odd] =
                strip.count_neighbours<DIMENSIONS, SIGNED>(layout, opposite, signs, depth, odd);
            spins[odd] = own[odd * layout.slab_words];
        }
#pragma unroll
        for (int odd = 0; odd < 2; odd++) {
            uint32_t random[GK_MC_BIT_PLANES];
            gk_mc_draw_bit_planes(&system.key, position, time, random);
            gk_mc_updated_word updated =
                gk_mc_multispin_update(&masks, DIMENSIONS, gk_mc_metropolis_mask(&system),
                                       counts[odd], spins[odd], strip.site_mask, random, 1);
            *own = updated.spins;
            ties[depth + odd] = {updated.tied, counts[odd]};
            tied_words |= uint32_t{updated.tied != 0} << (depth + odd);
            own += layout.slab_words;
            opposite += layout.slab_words;
            position += layout.slab_words;
        }
    }
    return tied_words;
}

/* `spins` and `signs` are the strip's lattice's. */
template <int DIMENSIONS, bool SIGNED>
__device__ __forceinline__ void
update_strip(const gk_mc_system &system, const Strip &strip, const gk_mc_acceptance_masks &masks,
             uint32_t *spins, const uint32_t *signs, int64_t sweep, int colour, TiedWord *ties) {
    const gk_mc_layout &layout = system.layout;
    const uint64_t *thresholds = system.acceptance[strip.lattice].thresholds;
    uint32_t *own = spins + colour * layout.colour_words + strip.offset;
    const uint32_t *opposite = spins + (1 - colour) * layout.colour_words + strip.offset;
    uint64_t position =
        system.first_word + (2 * strip.lattice + colour) * layout.colour_words + strip.offset;
    uint64_t time = gk_mc_philox_time(sweep, GK_MC_FOR_SPINS);
    if constexpr (SIGNED)
        signs += colour * layout.colour_words + strip.offset;
    uint32_t tied_words = update_words<DIMENSIONS, SIGNED>(system, strip, masks, own, opposite,
                                                           signs, position, time, ties);

    /* Break the ties, one site at a time. */
    while (tied_words) {
        int depth = highest_bit(tied_words);
        TiedWord word = ties[depth];
        int bit = highest_bit(word.tied);
        ties[depth].tied = word.tied ^= 1u << bit;
        tied_words ^= uint32_t{word.tied == 0} << depth;
        uint64_t offset = static_cast<uint32_t>(depth) * static_cast<uint64_t>(layout.slab_words);
        uint64_t threshold = thresholds[gk_mc_count_of_site(word.count, bit)];
        if (gk_mc_break_tie(&system.key, position + offset, time, bit, threshold))
            atomicXor(own + offset, 1u << bit); /* Atomic only so as not to wait for a load. */
    }
}

/* The strip is of colour 0. Every lane must call, and one that is not `active` adds nothing. */
template <int DIMENSIONS, bool SIGNED>
__device__ __forceinline__ void measure_strip(const gk_mc_layout &layout, const Strip &strip,
                                              const uint32_t *spins, const uint32_t *signs,
                                              bool active, gk_mc_observables *observables) {
    gk_mc_observables sum = {0, 0};
    if constexpr (SIGNED)
        signs += strip.offset;
    for (int depth = 0; active && depth < strip.height; depth += 2) {
        const uint32_t *own = spins + strip.offset + depth * layout.slab_words;
        const uint32_t *opposite = own + layout.colour_words;
#pragma unroll
        for (int odd = 0; odd < 2; odd++) {
            int64_t word = odd * layout.slab_words;
            gk_mc_neighbour_count count =
                strip.count_neighbours<DIMENSIONS, SIGNED>(layout, opposite, signs, depth, odd);
            if constexpr (SIGNED)
                gk_mc_measure_signed_word(&sum, DIMENSIONS, own[word], opposite[word],
                                          strip.site_mask, count);
            else
                gk_mc_measure_word(&sum, own[word], opposite[word], count);
        }
    }
    /* A warp that is all in one lattice adds its sums first, both in one integer. */
    if (!__ballot_sync(ALL_LANES, strip.lattice != __shfl_sync(ALL_LANES, strip.lattice, 0))) {
        int64_t both = warp_reduce(sum.down_spins << 32 | sum.bonds,
                                   [](int64_t a, int64_t b) { return a + b; });
        sum = {both >> 32, both & UINT32_MAX};
        active = active && lane_index() == 0;
    }
    if (active) {
        atomic_add(&observables[strip.lattice].down_spins, sum.down_spins);
        atomic_add(&observables[strip.lattice].bonds, sum.bonds);
    }
}

template <int DIMENSIONS, bool SIGNED>
__global__ void __launch_bounds__(UPDATE_THREADS, UPDATE_BLOCKS)
    update_colour_kernel(__grid_constant__ const gk_mc_system system, Strips strips, int64_t sweep,
                         int colour) {
    const gk_mc_layout &layout = system.layout;
    Strip strip(layout, DIMENSIONS, strips, int64_t{blockIdx.x} * UPDATE_THREADS + threadIdx.x,
                colour);
    if (strip.lattice >= layout.lattices)
        return;
    const gk_mc_acceptance_masks masks = system.acceptance[strip.lattice].masks;
    uint32_t *spins = system.spins + 2 * strip.lattice * layout.colour_words;
    __shared__ TiedWord ties[UPDATE_THREADS][MAX_STRIP_HEIGHT + 1];
    update_strip<DIMENSIONS, SIGNED>(system, strip, masks, spins,
                                     signs_of<SIGNED>(system, strip.lattice), sweep, colour,
                                     ties[threadIdx.x]);
}

template <int DIMENSIONS, bool SIGNED>
__global__ void measure_kernel(__grid_constant__ const gk_mc_system system, Strips strips,
                               gk_mc_observables *observables) {
    const gk_mc_layout &layout = system.layout;
    Strip strip(layout, DIMENSIONS, strips, thread_index(), 0);
    bool active = strip.lattice < layout.lattices;
    const uint32_t *spins = system.spins + (active ? 2 * strip.lattice * layout.colour_words : 0);
    measure_strip<DIMENSIONS, SIGNED>(layout, strip, spins,
                                      signs_of<SIGNED>(system, active ? strip.lattice : 0), active,
                                      observables);
}

/* Each lattice stays in shared memory for the whole range, after the tied words of all
 * `threads`. An odd pitch puts the lattices of a warp in different banks. */
template <int DIMENSIONS, bool SIGNED>
__global__ void __launch_bounds__(BY_LATTICE_THREADS)
    sweep_by_lattice_kernel(__grid_constant__ const gk_mc_system system, Strips strips,
                            int per_block, int threads, gk_mc_sweep_range range) {
    const gk_mc_layout &layout = system.layout;
    Strip strip(layout, DIMENSIONS, strips, threadIdx.x, 0);
    int words = static_cast<int>(2 * layout.colour_words), slot = static_cast<int>(strip.lattice);
    strip.lattice += int64_t{blockIdx.x} * per_block;
    bool active = slot < per_block && strip.lattice < layout.lattices;
    int64_t lattice = active ? strip.lattice : 0;
    uint32_t *global_spins = system.spins + lattice * words;
    TiedWord *ties = shared_memory<TiedWord>() + threadIdx.x * (strips.height + 1);
    uint32_t *spins =
        reinterpret_cast<uint32_t *>(shared_memory<TiedWord>() + threads * (strips.height + 1)) +
        slot * (words + 1);
    int first = active ? static_cast<int>(threadIdx.x % strips.per_lattice) : words;

    /* Load the lattice. */
    for (int64_t word = first; word < words; word += strips.per_lattice)
        spins[word] = global_spins[word];
    const gk_mc_acceptance_masks masks = system.acceptance[lattice].masks;
    const uint32_t *signs = signs_of<SIGNED>(system, lattice);
    __syncthreads();

    /* Sweep and measure. */
    for (int64_t sweep = range.first; sweep <= range.last; sweep++) {
#pragma unroll 1
        for (int colour = 0; colour < 2; colour++) {
            if (active)
                update_strip<DIMENSIONS, SIGNED>(system, strip, masks, spins, signs, sweep, colour,
                                                 ties);
            strip.change_colour();
            __syncthreads();
        }
        if (gk_mc_observables *row = gk_mc_claim_measurement(&range, sweep, layout.lattices)) {
            measure_strip<DIMENSIONS, SIGNED>(layout, strip, spins, signs, active, row);
            __syncthreads();
        }
    }

    /* Store the lattice. */
    for (int64_t word = first; word < words; word += strips.per_lattice)
        global_spins[word] = spins[word];
}

#define KERNEL_FOR(system, kernel)                                                                 \
    ((system)->layout.dimensions == 2 ? ((system)->signs ? kernel<2, true> : kernel<2, false>)     \
                                      : ((system)->signs ? kernel<3, true> : kernel<3, false>))

} // namespace

gk_status update_colour(gk_context *context, const gk_mc_system *system, int64_t sweep,
                        int colour) {
    const gk_mc_layout &layout = system->layout;
    Strips strips = strips_to_fill_gpu(layout, MAX_STRIP_HEIGHT);
    Grid grid = {gk_ceil_div(layout.lattices * strips.per_lattice, UPDATE_THREADS), UPDATE_THREADS};
    return launch(context, KERNEL_FOR(system, update_colour_kernel), grid, *system, strips, sweep,
                  colour);
}

gk_status measure(gk_context *context, const gk_mc_system *system, gk_mc_observables *observables) {
    const gk_mc_layout &layout = system->layout;
    Strips strips = strips_to_fill_gpu(layout, MAX_STRIP_HEIGHT);
    return launch(context, KERNEL_FOR(system, measure_kernel), layout.lattices * strips.per_lattice,
                  *system, strips, observables);
}

bool fits_in_block(const gk_mc_layout &layout) {
    return strips_up_to(layout, BY_LATTICE_MAX_HEIGHT).per_lattice <=
           gk_tunable_get(&mc_block_strips);
}

gk_status sweep_by_lattice(gk_context *context, const gk_mc_system *system,
                           const gk_mc_sweep_range *range) {
    const gk_mc_layout &layout = system->layout;
    Strips strips = strips_to_fill_gpu(layout, BY_LATTICE_MAX_HEIGHT);
    if (strips.per_lattice > BY_LATTICE_THREADS)
        strips = strips_up_to(layout, BY_LATTICE_MAX_HEIGHT);
    int per_block =
        static_cast<int>(gk_clamp(UPDATE_THREADS / strips.per_lattice, 1, layout.lattices));
    int threads = static_cast<int>(gk_round_up(per_block * strips.per_lattice, WARP));
    size_t bytes_each =
        (strips.height + 1) * sizeof(TiedWord) + (2 * strips.height + 1) * sizeof(uint32_t);
    Grid grid = {.blocks = gk_ceil_div(layout.lattices, per_block),
                 .threads = threads,
                 .shared_bytes = threads * bytes_each};
    return launch(context, KERNEL_FOR(system, sweep_by_lattice_kernel), grid, *system, strips,
                  per_block, threads, *range);
}

} // namespace gk::mc

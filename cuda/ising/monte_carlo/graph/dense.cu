/* Sweeps of a dense graph, whose colour classes are too small to keep a GPU busy.
 *
 * A block takes one lattice, and keeps its local fields in shared memory. Its first warp tries 32
 * successive sites at once. The first that flips changes the fields of the others, which then try
 * again with the same random numbers: so the outcome is that of trying them in turn. Then the whole
 * block adds the rows of the flipped sites to all fields.
 */
#include "block.cuh"
#include "ising/monte_carlo/graph/graph.cuh"

namespace gk::mc {
namespace {

constexpr int WIDE_THREADS = 256, NARROW_THREADS = 64, RESIDENT_THREADS = 512;
constexpr int BATCH = 8;               /* The rows whose loads a thread has in flight. */
constexpr int DOWN = 1, BEST_DOWN = 2; /* The bits of a site's state. */

/* With more lattices than this for each multiprocessor, sparse.cu is the faster, unless colour
 * classes are too small for it. 0 leaves every graph to it. */
GK_TUNABLE(mc_dense_lattices, 4)
constexpr int SMALL_CLASS_SITES = 8;
/* With more than this for each, short rows take narrow blocks, of which more run at once. */
GK_TUNABLE(mc_wide_lattices, RESIDENT_THREADS / WIDE_THREADS)
constexpr int SHORT_ROW_SITES = 1024;
GK_COUNTER(mc_dense_calls)

/* The start of shared memory. Each site's field, top random bits and state follow. */
struct alignas(16) Header {
    int32_t couplings[WARP][WARP]; /* Among the 32 sites. */
    uint32_t flips, now_down;      /* Of those. */
    bool has_improved;
};

size_t shared_bytes(const gk_mc_graph &graph) {
    return sizeof(Header) +
           gk_round_up(gk_mc_padded_sites(&graph) * (sizeof(int32_t) + sizeof(uint16_t) + 1), 16);
}

template <int THREADS> struct Lattice {
    static constexpr int WARPS = THREADS / WARP;
    const gk_mc_graph_system &system;
    int sites, pitch, slot;
    int64_t index; /* Of its group. */
    gk_mc_group group;
    const int32_t *matrix;
    Header *header;
    int32_t *fields;
    uint16_t *top_bits;
    uint8_t *states;

    __device__ explicit Lattice(const gk_mc_graph_system &system) : system(system) {
        int64_t place = gk_mc_slot_of(&system.batch, blockIdx.x);
        sites = system.graph.sites;
        pitch = static_cast<int>(gk_mc_padded_sites(&system.graph));
        slot = static_cast<int>(place % GK_MC_SLOTS);
        index = place / GK_MC_SLOTS;
        group = gk_mc_group_at(&system.batch, index);
        matrix = gk_mc_matrix_of(&system.graph, group.sample);
        header = shared_memory<Header>();
        fields = reinterpret_cast<int32_t *>(header + 1);
        top_bits = reinterpret_cast<uint16_t *>(fields + pitch);
        states = reinterpret_cast<uint8_t *>(top_bits + pitch);
    }

    /* ---- In and out. Each thread has four sites at a time. ---- */

    __device__ gk_mc_slot_words words_in(uint8_t *spins) const {
        return {reinterpret_cast<uint32_t *>(spins + index * pitch), slot};
    }

    __device__ uint32_t &state_word(int word) const {
        return reinterpret_cast<uint32_t *>(states)[word];
    }

    __device__ void load(const gk_mc_best &best) const {
        for (int site = threadIdx.x; site < pitch; site += THREADS)
            fields[site] = gk_mc_local_fields_of(&system, index, slot)[site];
        for (int word = threadIdx.x; word < pitch / 4; word += THREADS)
            state_word(word) =
                DOWN * gk_mc_down_bits(words_in(system.spins), word) |
                (best.spins ? BEST_DOWN * gk_mc_down_bits(words_in(best.spins), word) : 0);
    }

    /* Other blocks have the words' other slots. */
    __device__ void store_bit(uint8_t *spins, int bit) const {
        gk_mc_slot_words target = words_in(spins);
        for (int word = threadIdx.x; word < pitch / 4; word += THREADS) {
            uint32_t down = state_word(word) / bit & GK_MC_FIRST_SLOTS;
            gk_mc_atomic_xor(&target.words[word], (down ^ gk_mc_down_bits(target, word)) << slot);
        }
    }

    __device__ void store(const gk_mc_best &best) const {
        for (int site = threadIdx.x; site < pitch; site += THREADS)
            gk_mc_local_fields_of(&system, index, slot)[site] = fields[site];
        store_bit(system.spins, DOWN);
        if (best.spins)
            store_bit(best.spins, BEST_DOWN);
    }

    /* ---- A sweep ---- */

    __device__ void draw(gk_mc_trials trials) const {
        for (int site = threadIdx.x; site < sites; site += THREADS) {
            uint32_t random[4];
            gk_mc_draw_block(trials, group.position | site, 0, random);
            uint32_t word =
                slot & 4 ? (slot & 2 ? random[3] : random[2]) : (slot & 2 ? random[1] : random[0]);
            top_bits[site] = static_cast<uint16_t>(word >> slot % 2 * 16);
        }
    }

    /* A thread's share of the couplings among the sites from `first` on. */
    __device__ void fetch_couplings(int first, int32_t (&share)[WARP / WARPS]) const {
#pragma unroll
        for (int i = 0; i < WARP / WARPS; i++) {
            int row = first + i * WARPS + warp_index(), column = first + lane_index();
            share[i] = row < sites && column < sites ? matrix[int64_t{row} * pitch + column] : 0;
        }
    }

    __device__ void publish_couplings(const int32_t (&share)[WARP / WARPS]) const {
#pragma unroll
        for (int i = 0; i < WARP / WARPS; i++)
            header->couplings[i * WARPS + warp_index()][lane_index()] = share[i];
    }

    /* By the first warp. Returns the cost of the lane's flip, if it made one. */
    __device__ int32_t try_sites(int first, gk_mc_trials trials, gk_mc_trial_rule rule) const {
        bool is_waiting = first + lane_index() < sites;
        int site = min(first + lane_index(), sites - 1), state = is_waiting ? states[site] : 0;
        int32_t field = fields[site], random = top_bits[site], change = 0;
        uint32_t was_down = __ballot_sync(ALL_LANES, state & DOWN), flips = 0;
        while (true) {
            int32_t cost = gk_mc_times_spin(field, state, 0);
            gk_mc_verdict verdict = gk_mc_quick_trial(rule.slope, rule.weak_limit, cost, random);
            if (is_waiting && verdict.may_succeed && !verdict.succeeds)
                verdict.succeeds = gk_mc_exact_trial(trials, slot, site, cost, random);
            uint32_t succeeding = __ballot_sync(ALL_LANES, is_waiting && verdict.succeeds);
            if (!succeeding)
                break;
            int lane = gk_lowest_bit(succeeding);
            flips |= 1u << lane;
            change = lane == lane_index() ? cost : change;
            is_waiting &= lane_index() > lane;
            field = gk_mc_local_field(
                field, gk_mc_times_spin(header->couplings[lane][lane_index()], was_down, lane));
        }
        if (flips >> lane_index() & 1)
            states[site] = static_cast<uint8_t>(state ^ DOWN);
        if (lane_index() == 0)
            header->flips = flips, header->now_down = was_down ^ flips;
        return change;
    }

    __device__ void add_flipped_rows(int first) const {
        const uint4 *rows = reinterpret_cast<const uint4 *>(matrix + int64_t{first} * pitch);
        uint32_t now_down = header->now_down, all_flips = header->flips;
        for (int column = threadIdx.x; all_flips && column < pitch / 4; column += THREADS) {
            uint4 sum = reinterpret_cast<uint4 *>(fields)[column];
            for (uint32_t flips = all_flips; flips;) {
                uint4 terms[BATCH];
                uint32_t changes[BATCH];
#pragma unroll
                for (int i = 0; i < BATCH; i++, flips &= flips - 1) {
                    int row = flips ? gk_lowest_bit(flips) : 0;
                    terms[i] = flips ? rows[row * (pitch / 4) + column] : uint4{};
                    changes[i] = gk_mc_times_spin(2, now_down, row);
                }
#pragma unroll
                for (int i = 0; i < BATCH; i++)
                    sum = {sum.x + changes[i] * terms[i].x, sum.y + changes[i] * terms[i].y,
                           sum.z + changes[i] * terms[i].z, sum.w + changes[i] * terms[i].w};
            }
            reinterpret_cast<uint4 *>(fields)[column] = sum;
        }
    }

    /* Each lane of the first warp gets the cost of its own flips. */
    __device__ int64_t sweep(gk_mc_trials trials) const {
        gk_mc_trial_rule rule = gk_mc_rule_for(trials, &group, slot);
        int32_t couplings[WARP / WARPS];
        int64_t change = 0;
        fetch_couplings(0, couplings);
        draw(trials);
        publish_couplings(couplings);
        __syncthreads();
        for (int first = 0; first < sites; first += WARP) {
            fetch_couplings(first + WARP, couplings);
            if (warp_index() == 0)
                change += try_sites(first, trials, rule);
            __syncthreads();
            publish_couplings(couplings);
            add_flipped_rows(first);
            __syncthreads();
        }
        return change;
    }

    /* ---- After a sweep ---- */

    __device__ void measure(gk_mc_observables *observables) const {
        const int32_t *own_fields = gk_mc_sample_at(&system.graph, group.sample).fields;
        gk_mc_observables sum = {0, 0};
        for (int site = threadIdx.x; site < sites; site += THREADS) {
            sum.down_spins += states[site] & DOWN;
            sum.bonds += gk_mc_site_bonds(fields[site], own_fields[site], states[site], 0);
        }
        sum = {warp_total(sum.down_spins), warp_total(sum.bonds)};
        if (lane_index() == 0)
            gk_mc_add_observables(&observables[blockIdx.x], sum);
    }

    __device__ void keep_best(int64_t *all_above_best, int64_t change) const {
        change = warp_total(change);
        if (threadIdx.x == 0) {
            int64_t &above_best = all_above_best[index * GK_MC_SLOTS + slot];
            header->has_improved = above_best + change < 0;
            above_best = gk_max(above_best + change, 0);
        }
        __syncthreads();
        for (int word = threadIdx.x; header->has_improved && word < pitch / 4; word += THREADS)
            state_word(word) = (state_word(word) & DOWN * GK_MC_FIRST_SLOTS) * (DOWN | BEST_DOWN);
    }

    static __device__ int64_t warp_total(int64_t value) {
        return warp_reduce(value, [](int64_t a, int64_t b) { return a + b; });
    }
};

template <int THREADS>
__global__ void __launch_bounds__(THREADS, RESIDENT_THREADS / THREADS)
    sweep_kernel(__grid_constant__ const gk_mc_graph_system system, gk_mc_sweep_range range,
                 gk_mc_best best) {
    const Lattice<THREADS> lattice(system);
    lattice.load(best);
    for (int64_t sweep = range.first; sweep <= range.last; sweep++) {
        int64_t change = lattice.sweep({&system, lattice.index, sweep, GK_MC_FOR_SPINS});
        if (system.anneals)
            lattice.keep_best(best.above_best, change);
        else if (gk_mc_observables *row =
                     gk_mc_claim_measurement(&range, sweep, system.batch.lattices))
            lattice.measure(row);
    }
    lattice.store(best);
}

} // namespace

bool keeps_local_fields(const gk_context *context, const gk_mc_graph_system *system) {
    const Hardware &gpu = hardware(context);
    const gk_mc_graph &graph = system->graph;
    int64_t most = gk_tunable_get(&mc_dense_lattices) * gpu.multiprocessors;
    return most > 0 && shared_bytes(graph) <= size_t(gpu.shared_bytes) &&
           (system->batch.lattices <= most || graph.sites < SMALL_CLASS_SITES * graph.colour_count);
}

gk_status sweep_dense(gk_context *context, const gk_mc_graph_system &system,
                      const gk_mc_sweep_range &range, const gk_mc_best &best) {
    gk_counter_add(&mc_dense_calls, 1);
    int64_t most_wide = gk_tunable_get(&mc_wide_lattices) * hardware(context).multiprocessors;
    bool is_narrow = system.batch.lattices > most_wide && system.graph.sites <= SHORT_ROW_SITES;
    Grid grid = {system.batch.lattices, is_narrow ? NARROW_THREADS : WIDE_THREADS,
                 shared_bytes(system.graph)};
    return launch(context, is_narrow ? sweep_kernel<NARROW_THREADS> : sweep_kernel<WIDE_THREADS>,
                  grid, system, range, best);
}

} // namespace gk::mc

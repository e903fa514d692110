/* Sweeps of a sparse graph, many in one launch, with a barrier after each colour class.
 *
 * A team of threads takes up to 32 groups. It is one block, which keeps their spins in shared
 * memory if they fit; or for a few large lattices, several blocks that share one group. Successive
 * lanes take one site of successive groups, so that they load the same edges. Where a class leaves
 * threads to spare, several lanes share each site's edges, and add their sums by shuffles.
 */
#include "cooperative.cuh"
#include "ising/monte_carlo/graph/graph.cuh"

namespace gk::mc {
namespace {

constexpr int MAX_THREADS = 512;
constexpr int BATCH = 4;            /* The edges whose loads a thread has in flight. */
constexpr int MEASURED_EDGES = 256; /* The most of one site's that one thread measures. */

/* If it is not 0, the groups of each team, as far as they fit. */
GK_TUNABLE(mc_team_groups, 0)
GK_TUNABLE(mc_team_threads, MAX_THREADS)
/* Lowers the sites that may be in shared memory. */
GK_TUNABLE(mc_shared_sites, INT32_MAX)
/* Blocks share a group if its largest class would give each thread of one more sites than this. */
GK_TUNABLE(mc_thread_sites, 12)
GK_COUNTER(mc_cooperative_calls)

struct Teams {
    int group_bits; /* Of the groups in each. */
    int blocks;     /* In each. */
    int pitch;      /* Of the groups in shared memory, or 0. It puts each in a bank of its own. */
};

template <class T>
__device__ __forceinline__ T sum_over_lanes(T value, int first_bit, int end_bit) {
    for (int bit = first_bit; bit < end_bit; bit++)
        value += __shfl_xor_sync(ALL_LANES, value, 1 << bit);
    return value;
}

constexpr int LANE_BITS = 5;

/* One predicated instruction, where nvcc would take four to mask the term. */
__device__ __forceinline__ void add_if(int32_t &sum, int32_t term, uint32_t condition) {
#ifdef __CUDA_ARCH__
    asm("{ .reg .pred set; setp.ne.u32 set, %2, 0; @set add.s32 %0, %0, %1; }"
        : "+r"(sum)
        : "r"(term), "r"(condition));
#else
    sum += condition ? term : 0;
#endif
}

/* Keeps nvcc from computing a value again at each use. */
__device__ __forceinline__ int in_register(int value) {
#ifdef __CUDA_ARCH__
    value = __shfl_sync(ALL_LANES, value, lane_index());
#endif
    return value;
}

/* A thread's view of its team. `rank` counts the `size` threads that have its group. */
template <bool IN_SHARED> struct Member {
    const gk_mc_graph_system &system;
    Teams teams;
    int rank, size;
    int64_t first_group, index;
    bool is_spare; /* The last team may have too few groups. A spare sweeps a copy, for nothing. */
    gk_mc_group group;
    gk_mc_sample sample;
    uint8_t *spins;

    __device__ Member(const gk_mc_graph_system &system, Teams teams)
        : system(system), teams(teams) {
        int place = threadIdx.x & ((1 << teams.group_bits) - 1);
        rank = (blockIdx.x % teams.blocks * blockDim.x + threadIdx.x) >> teams.group_bits;
        size = teams.blocks * blockDim.x >> teams.group_bits;
        first_group = int64_t{blockIdx.x / teams.blocks} << teams.group_bits;
        is_spare = first_group + place >= system.groups;
        index = gk_min(first_group + place, system.groups - 1);
        group = gk_mc_group_at(&system.batch, index);
        sample = gk_mc_sample_at(&system.graph, group.sample);
        spins =
            IN_SHARED ? shared_memory<uint8_t>() + in_register(place * teams.pitch) : spins_at(0);
    }

    __device__ uint8_t *spins_at(int place) const {
        return IN_SHARED ? shared_memory<uint8_t>() + place * teams.pitch
                         : gk_mc_spins_of(&system, first_group);
    }

    __device__ void barrier() const {
        if (!IN_SHARED && teams.blocks > 1)
            grid_barrier();
        else
            __syncthreads();
    }

    /* Whether it is the first of its warp to have its group. */
    __device__ bool leads_warp() const {
        return lane_index() >> teams.group_bits == 0 && !is_spare;
    }

    /* ---- Copies, in which successive threads take successive words of one group ---- */

    __device__ int copied_place() const { return IN_SHARED ? threadIdx.x / size : 0; }

    /* `copy` gets a word of the team's spins, and its index in the system's. */
    template <class Copy> __device__ void for_each_word(Copy copy) const {
        int words = static_cast<int>(gk_mc_padded_sites(&system.graph) / 4), place = copied_place();
        auto *own = reinterpret_cast<uint32_t *>(spins_at(place));
        int64_t first = gk_min(first_group + place, system.groups - 1) * words;
#pragma unroll 4
        for (int word = IN_SHARED ? threadIdx.x % size : rank; word < words; word += size)
            copy(own[word], first + word);
    }

    __device__ void load() const {
        auto *all = reinterpret_cast<const uint32_t *>(system.spins);
        if constexpr (IN_SHARED) {
            for_each_word([&](uint32_t &own, int64_t word) { own = all[word]; });
            __syncthreads();
        }
    }

    __device__ void store() const {
        auto *all = reinterpret_cast<uint32_t *>(system.spins);
        if (IN_SHARED && first_group + copied_place() < system.groups)
            for_each_word([&](uint32_t own, int64_t word) { all[word] = own; });
    }

    /* ---- One site ---- */

    template <int COUNT>
    __device__ __forceinline__ void add_edges(const gk_mc_edge *first, uint32_t step,
                                              int32_t (&sums)[GK_MC_SLOTS]) const {
        gk_mc_edge edges[COUNT];
        uint32_t down[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            edges[i] = first[i * step];
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            down[i] = spins[edges[i].site];
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            GK_MC_EACH_SLOT (slot) {
                add_if(sums[slot], edges[i].coupling, down[i] & 1 << slot);
            }
    }

    __device__ __forceinline__ void add_strided_edges(int first, int end, int bits,
                                                      int32_t (&sums)[GK_MC_SLOTS]) const {
        const gk_mc_edge *edge = sample.edges + first;
        uint32_t step = 1 << bits, left = static_cast<uint32_t>(end - first + step - 1) >> bits;
#pragma unroll 1
        for (; left >= BATCH; left -= BATCH, edge += BATCH * step)
            add_edges<BATCH>(edge, step, sums);
        if (left & 2)
            add_edges<2>(edge, step, sums), edge += 2 * step;
        if (left & 1)
            add_edges<1>(edge, step, sums);
    }

    /* Adds the couplings of every 2**bits-th edge, from `first` on, whose other spin is down. */
    __device__ __forceinline__ void add_down_couplings(int first, int end, int bits,
                                                       int32_t (&sums)[GK_MC_SLOTS]) const {
        if (bits == 0) /* Its loads then have constant offsets. */
            add_strided_edges(first, end, 0, sums);
        else
            add_strided_edges(first, end, bits, sums);
    }

    /* ---- One class ---- */

    /* A class of high degree is shared out even with no threads to spare, for contiguous loads. */
    __device__ int sharing_bits(int sites, int degree) const {
        int bits = 0;
        while (teams.group_bits + bits < LANE_BITS && degree > BATCH << bits &&
               (sites <= size >> (bits + 1) || degree >= 64 << bits))
            bits++;
        return bits;
    }

    /* Adds the costs of the flips to `change`. */
    __device__ __forceinline__ void update_class(int first, gk_mc_colour colour,
                                                 gk_mc_trials trials,
                                                 const gk_mc_trial_rules &rules,
                                                 int64_t (&change)[GK_MC_SLOTS]) const {
        const int32_t *edge_starts = system.graph.edge_starts;
        int bits = sharing_bits(colour.end - first, colour.degree),
            share = rank & ((1 << bits) - 1);
        uint32_t in_warp = lane_index() >> (teams.group_bits + bits);
        for (uint32_t site = first + (rank >> bits); site - in_warp < uint32_t(colour.end);
             site += size >> bits) {
            bool exists = site < uint32_t(colour.end);
            uint32_t edge = exists ? edge_starts[site] + share : 0,
                     end = exists ? edge_starts[site + 1] : 0;
            int32_t all_up = exists ? sample.all_up_fields[site] : 0, costs[GK_MC_SLOTS] = {};
            uint32_t random[4];
            gk_mc_draw_block(trials, group.position | site, 0, random);
            add_down_couplings(edge, end, bits, costs);
#pragma unroll 1
            for (int bit = teams.group_bits; bit < teams.group_bits + bits; bit++)
                GK_MC_EACH_SLOT (slot) {
                    costs[slot] += __shfl_xor_sync(ALL_LANES, costs[slot], 1 << bit);
                }
            if (!exists || share > 0)
                continue;
            uint32_t own = spins[site];
            int32_t top_bits[GK_MC_SLOTS];
            gk_mc_split_top_bits(random, top_bits);
            GK_MC_EACH_SLOT (slot) {
                costs[slot] = gk_mc_times_spin(gk_mc_local_field(all_up, costs[slot]), own, slot);
            }
            uint32_t flips = gk_mc_successful_slots(trials, &rules, site, costs, top_bits);
            spins[site] = static_cast<uint8_t>(own ^ flips);
            GK_MC_EACH_SLOT (slot) {
                change[slot] += int64_t{costs[slot]} * static_cast<int32_t>(flips >> slot & 1);
            }
        }
    }

    /* ---- After a sweep. Both end with a barrier. ---- */

    /* The energy is linear in a site's edges, so any threads may each add a share of them. */
    __device__ __forceinline__ void measure_share(uint32_t site, uint32_t share, int bits,
                                                  int32_t (&down_spins)[GK_MC_SLOTS],
                                                  int64_t (&bonds)[GK_MC_SLOTS]) const {
        const int32_t *edge_starts = system.graph.edge_starts;
        int32_t sums[GK_MC_SLOTS] = {};
        int64_t if_all_up = share ? 0 : int64_t{sample.all_up_fields[site]} + sample.fields[site];
        add_down_couplings(edge_starts[site] + share, edge_starts[site + 1], bits, sums);
        uint32_t own = spins[site];
        GK_MC_EACH_SLOT (slot) {
            int64_t term = if_all_up - 2 * int64_t{sums[slot]};
            down_spins[slot] += own >> slot & (share == 0);
            bonds[slot] += own >> slot & 1 ? -term : term;
        }
    }

    __device__ __forceinline__ void measure(gk_mc_observables *observables) const {
        int32_t down_spins[GK_MC_SLOTS] = {};
        int64_t bonds[GK_MC_SLOTS] = {};
        uint32_t item = rank; /* It carries over, so that small classes go to different threads. */
        for (int i = 0, first = 0; i < system.graph.colour_count; i++) {
            gk_mc_colour colour = system.graph.colours[i];
            int bits = 32 - __clz(colour.degree / MEASURED_EDGES);
            uint32_t items = static_cast<uint32_t>(colour.end - first) << bits;
            for (; item < items; item += size)
                measure_share(first + (item >> bits), item & ((1 << bits) - 1), bits, down_spins,
                              bonds);
            item -= items;
            first = colour.end;
        }
        GK_MC_EACH_SLOT (slot) {
            gk_mc_observables sum = {sum_over_lanes(down_spins[slot], teams.group_bits, LANE_BITS),
                                     sum_over_lanes(bonds[slot], teams.group_bits, LANE_BITS)};
            if (leads_warp() && gk_mc_has_lattice(&group, slot))
                gk_mc_add_observables(&observables[group.first_lattice + slot], sum);
        }
        barrier();
    }

    __device__ __forceinline__ void keep_best(const gk_mc_best &best,
                                              int64_t (&change)[GK_MC_SLOTS]) const {
#pragma unroll 1
        for (int bit = teams.group_bits; bit < LANE_BITS; bit++)
            GK_MC_EACH_SLOT (slot) {
                change[slot] += __shfl_xor_sync(ALL_LANES, change[slot], 1 << bit);
            }
        GK_MC_EACH_SLOT (slot) {
            if (leads_warp() && change[slot] != 0)
                atomic_add(&best.above_best[index * GK_MC_SLOTS + slot], change[slot]);
        }
        barrier();
        int64_t copied = first_group + copied_place();
        int64_t *above_best = best.above_best + gk_min(copied, system.groups - 1) * GK_MC_SLOTS;
        uint32_t slots = copied < system.groups ? gk_mc_improved_slots(above_best) : 0;
        auto *kept = reinterpret_cast<uint32_t *>(best.spins);
        if (slots)
            for_each_word([&](uint32_t own, int64_t word) {
                kept[word] = gk_mc_take_slots(kept[word], own, slots);
            });
        barrier();
        if ((IN_SHARED ? threadIdx.x % size : rank) == 0)
            gk_mc_reset_above_best(above_best, slots);
    }
};

template <bool IN_SHARED, bool ANNEALS>
__global__ void __launch_bounds__(MAX_THREADS)
    sweep_kernel(__grid_constant__ const gk_mc_graph_system system, Teams teams,
                 gk_mc_sweep_range range, gk_mc_best best) {
    const Member<IN_SHARED> self(system, teams);
    gk_mc_trials trials = {&system, self.index, range.first, GK_MC_FOR_SPINS};
    gk_mc_trial_rules rules;
    self.load();
    for (; trials.sweep <= range.last; trials.sweep++) {
        if (ANNEALS || trials.sweep == range.first)
            gk_mc_set_rules(&rules, trials, &self.group, ANNEALS);
        int64_t change[GK_MC_SLOTS] = {};
        for (int i = 0, first = 0; i < system.graph.colour_count; i++) {
            gk_mc_colour colour = system.graph.colours[i];
            self.update_class(first, colour, trials, rules, change);
            first = colour.end;
            self.barrier();
        }
        if constexpr (ANNEALS)
            self.keep_best(best, change);
        else if (gk_mc_observables *row =
                     gk_mc_claim_measurement(&range, trials.sweep, system.batch.lattices))
            self.measure(row);
    }
    self.store();
}

template <bool IN_SHARED>
__global__ void __launch_bounds__(MAX_THREADS)
    measure_kernel(__grid_constant__ const gk_mc_graph_system system, Teams teams,
                   gk_mc_observables *observables) {
    const Member<IN_SHARED> self(system, teams);
    self.load();
    self.measure(observables);
}

/* ---- The choice of teams ---- */

/* More groups in a block share more loads, but fewer blocks may leave multiprocessors idle. A
 * block's loads take as long as one more group for every eight edges of a site. */
int choose_group_bits(const Hardware &gpu, const gk_mc_graph_system &system, int pitch) {
    int64_t forced = gk_tunable_get(&mc_team_groups), least = INT64_MAX;
    int chosen = 0, loads = system.graph.edge_count / system.graph.sites / 8;
    for (int bits = 0; bits <= LANE_BITS && pitch << bits <= gpu.shared_bytes; bits++) {
        int64_t waves = gk_ceil_div(system.groups, int64_t{gpu.multiprocessors} << bits);
        int64_t time = waves * ((1 << bits) + loads);
        if (forced ? 1 << bits <= forced : time <= least)
            chosen = bits, least = time;
    }
    return chosen;
}

/* `global_kernel` is the one that works in global memory. */
template <class Kernel>
gk_status choose_teams(gk_context *context, const gk_mc_graph_system &system, Kernel global_kernel,
                       Teams *teams, Grid *grid) {
    const Hardware &gpu = hardware(context);
    const gk_mc_graph &graph = system.graph;
    int threads = static_cast<int>(gk_tunable_get(&mc_team_threads));
    *teams = {.group_bits = 0, .blocks = 1, .pitch = 0};
    *grid = {.blocks = system.groups, .threads = threads};
    if (2 * system.groups <= gpu.multiprocessors &&
        graph.largest_class > threads * gk_tunable_get(&mc_thread_sites)) {
        int resident;
        GK_TRY(resident_blocks(context, global_kernel, *grid, &resident));
        teams->blocks = static_cast<int>(
            gk_min(resident / system.groups, gk_ceil_div(graph.largest_class, threads)));
        grid->blocks *= teams->blocks;
        grid->cooperative = true;
        gk_counter_add(&mc_cooperative_calls, 1);
        return GK_OK;
    }
    int64_t pitch = gk_round_up(graph.sites, 4 * WARP) + 4;
    if (pitch > gpu.shared_bytes || graph.sites > gk_tunable_get(&mc_shared_sites))
        return GK_OK;
    teams->pitch = static_cast<int>(pitch);
    teams->group_bits = choose_group_bits(gpu, system, teams->pitch);
    int64_t sharers =
        gk_clamp(graph.edge_count / graph.sites / BATCH, 1, WARP >> teams->group_bits);
    int64_t useful = gk_round_up(sharers * graph.largest_class << teams->group_bits, WARP);
    *grid = {.blocks = gk_ceil_div(system.groups, 1 << teams->group_bits),
             .threads = static_cast<int>(gk_min(useful, threads)),
             .shared_bytes = static_cast<size_t>(gk_round_up(pitch << teams->group_bits, 16))};
    return GK_OK;
}

template <class Kernel, class... Arguments>
gk_status launch_teams(gk_context *context, const gk_mc_graph_system &system, Kernel shared_kernel,
                       Kernel global_kernel, Arguments... arguments) {
    Teams teams;
    Grid grid;
    GK_TRY(choose_teams(context, system, global_kernel, &teams, &grid));
    return launch(context, teams.pitch ? shared_kernel : global_kernel, grid, system, teams,
                  arguments...);
}

} // namespace

gk_status sweep_sparse(gk_context *context, const gk_mc_graph_system &system,
                       const gk_mc_sweep_range &range, const gk_mc_best &best) {
    if (system.anneals)
        return launch_teams(context, system, sweep_kernel<true, true>, sweep_kernel<false, true>,
                            range, best);
    return launch_teams(context, system, sweep_kernel<true, false>, sweep_kernel<false, false>,
                        range, best);
}

gk_status measure_graph(gk_context *context, const gk_mc_graph_system *system,
                        gk_mc_observables *observables) {
    return launch_teams(context, *system, measure_kernel<true>, measure_kernel<false>, observables);
}

} // namespace gk::mc

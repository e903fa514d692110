/* The steps of the K-cycle on its small levels, in one persistent cooperative kernel.
 *
 * A step's nodes are cut into parts by their number alone, so sums do not depend on the batch. A
 * barrier over the grid follows each step. But where a system is one part, its block keeps it from
 * step to step, and waits only for its own threads.
 */
#define GK_AGG_BATCH 12 /* Coarse nodes have many edges, and latency is all that counts here. */

#include "cooperative.cuh"
#include "core/poisson/aggregation/step.h"
#include "poisson/poisson.cuh"
#include "poisson/sums.cuh"

namespace gk::poisson {
namespace {

/* More threads would leave too few registers for a batch of loads. */
constexpr int THREADS = 512, WARPS = THREADS / WARP;
constexpr int MAX_STEPS = 320; /* They are copied to shared memory. */
constexpr int MAX_PARTS = 128, MIN_PART_NODES = 128;

/* Up to this many nodes, one multiprocessor is done sooner than a barrier over the grid. */
GK_TUNABLE(poisson_block_nodes, 512)

using DotProducts = Reduction<gk_agg_dot_products, 0>;
constexpr int SUMS = DotProducts::SUMS;
/* The partial sums fit in the room that the grid's have. */
static_assert(SUMS * (GK_POISSON_MIN_PART_POINTS / MIN_PART_NODES) <= GK_POISSON_SUMS_PER_PART);

struct Problem {
    const gk_agg_step *steps;
    int step_count, systems, block_nodes;
    double *partial_sums;
};

/* How a step's nodes are shared out. It is worked out once, and not by every thread. */
struct Parts {
    int nodes, count, length;

    static __host__ __device__ Parts of(int nodes, int block_nodes) {
        int count =
            nodes <= block_nodes ? 1 : int(gk_min(gk_ceil_div(nodes, MIN_PART_NODES), MAX_PARTS));
        return {nodes, count, ((nodes - 1) / (count * WARP) + 1) * WARP};
    }
};

struct Shared {
    double warp_sums[SUMS][WARPS];
    gk_agg_step steps[MAX_STEPS];
    Parts parts[MAX_STEPS];
};
static_assert(sizeof(Shared) <= 48 << 10, "every GPU gives a block this much");

/* Calls `visit(site)` for the thread's share of one part of one system. */
template <class Visit>
__device__ __forceinline__ void for_each_node(Parts parts, int item, Visit visit) {
    int system = item < parts.count ? 0 : item / parts.count;
    int start = (item - system * parts.count) * parts.length,
        end = min(start + parts.length, parts.nodes);
#pragma unroll 1
    for (int node = start + threadIdx.x; node < end; node += THREADS) {
        gk_poisson_site site = {}; /* A node has no grid, state or stencil. */
        site.point.system = system;
        site.point.index = node;
        site.point.batch_index = int64_t{system} * parts.nodes + node;
        visit(&site);
    }
}

/* `args` are copied, or they would be read again after each store. */
template <auto KERNEL, class Args>
__device__ __forceinline__ void map(const Problem &problem, Parts parts, Args args) {
    for (int item = blockIdx.x; item < problem.systems * parts.count; item += gridDim.x)
        for_each_node(parts, item, [&](const gk_poisson_site *site) { KERNEL(&args, site); });
}

/* The block's first warp gets the sums. */
__device__ __forceinline__ void add_over_block(double (&sums)[SUMS]) {
    auto &warp_sums = shared_memory<Shared>()->warp_sums;
    for (int i = 0; i < SUMS; i++)
        if (double sum = warp_reduce(sums[i], Sum()); lane_index() == 0)
            warp_sums[i][warp_index()] = sum;
    __syncthreads();
    for (int i = 0; i < SUMS && warp_index() == 0; i++)
        sums[i] = warp_reduce(lane_index() < WARPS ? warp_sums[i][lane_index()] : 0, Sum());
    __syncthreads();
}

__device__ __forceinline__ void search(const Problem &problem, Parts parts,
                                       gk_agg_search_args args) {
    for (int item = blockIdx.x; item < problem.systems * parts.count; item += gridDim.x) {
        double sums[SUMS] = {};
        for_each_node(parts, item, [&](const gk_poisson_site *site) {
            DotProducts::accumulate(sums, gk_agg_search(&args, site));
        });
        add_over_block(sums);
        if (threadIdx.x == 0 && parts.count == 1)
            gk_agg_search_finish(&args, DotProducts::named(sums), nullptr, item);
        for (int i = 0; i < SUMS && threadIdx.x == 0 && parts.count > 1; i++)
            problem.partial_sums[item * SUMS + i] = sums[i];
    }
    if (parts.count == 1)
        return;
    grid_barrier();
    for (int system = warp_index() * gridDim.x + blockIdx.x; system < problem.systems;
         system += WARPS * gridDim.x) {
        double sums[SUMS] = {};
#pragma unroll
        for (int part = lane_index(); part < MAX_PARTS; part += WARP)
            for (int i = 0; i < SUMS; i++)
                sums[i] += part < parts.count
                               ? problem.partial_sums[(system * parts.count + part) * SUMS + i]
                               : 0;
        for (double &sum : sums)
            sum = warp_reduce(sum, Sum());
        if (lane_index() == 0)
            gk_agg_search_finish(&args, DotProducts::named(sums), nullptr, system);
    }
}

__global__ __launch_bounds__(THREADS,
                             1) void run_each_step(const __grid_constant__ Problem problem) {
    gk_agg_step *steps = shared_memory<Shared>()->steps;
    int words = problem.step_count * sizeof(gk_agg_step) / sizeof(uint64_t);
    for (int i = threadIdx.x; i < words; i += THREADS)
        reinterpret_cast<uint64_t *>(steps)[i] =
            reinterpret_cast<const uint64_t *>(problem.steps)[i];

    Parts *all_parts = shared_memory<Shared>()->parts;
    for (int i = threadIdx.x; i < problem.step_count; i += THREADS)
        all_parts[i] = Parts::of(problem.steps[i].nodes, problem.block_nodes);
    __syncthreads();

    for (int i = 0; i < problem.step_count; i++) {
        const gk_agg_step &step = steps[i];
        Parts parts = all_parts[i];
        if (i > 0 && (parts.count > 1 || all_parts[i - 1].count > 1))
            grid_barrier();
        else
            __syncthreads();
        switch (step.kind) {
#define MAP(kernel, member)                                                                        \
    case kernel##_kind: map<kernel>(problem, parts, step.member); break;
            GK_AGG_MAP_STEPS(MAP)
        case gk_agg_search_kind: search(problem, parts, step.search);
        }
    }
}

gk_status run_steps(gk_context *context, const gk_poisson_loop *loop, const gk_agg_step *steps,
                    int count) {
    Problem problem = {.steps = steps,
                       .step_count = count,
                       .systems = static_cast<int>(loop->systems),
                       .block_nodes = static_cast<int>(gk_tunable_get(&poisson_block_nodes)),
                       .partial_sums = loop->partial_sums};
    Grid grid = {0, THREADS, sizeof(Shared), true};
    int resident;
    GK_TRY(resident_blocks(context, run_each_step, grid, &resident));
    int parts = Parts::of(static_cast<int>(loop->box.points), problem.block_nodes).count;
    grid.blocks = gk_min(loop->systems * parts, resident);
    return launch(context, run_each_step, grid, problem);
}

} // namespace

const gk_agg_ops aggregation_ops = {
    .run_steps = run_steps, .max_steps = MAX_STEPS, .slice_rows = WARP};

} // namespace gk::poisson

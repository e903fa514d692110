/* Shares the Monte Carlo operations out among the workers. */
#include "core/ising/monte_carlo/ops.h"
#include "core/tunable.h"
#include "cpu/ising/monte_carlo/graph/graph.h"
#include "cpu/ising/monte_carlo/kernels.h"
#include "cpu/ising/monte_carlo/passes.h"
#include "cpu/ising/packing.h"

/* Several microseconds of work: the least that repays a worker's joining each update. */
GK_TUNABLE(mc_task_words, 1024)
/* With this many lattices for each worker, none waits long for another. */
GK_TUNABLE(mc_worker_lattices, 4)

typedef struct {
    const gk_mc_kernels *kernels;
    const gk_mc_system *system;
    int64_t sweep;
    int colour;
    gk_mc_observables *observables;
    const gk_mc_sweep_range *range;
} sweep_job;

/* ---- One colour at a time. A task's range counts that colour's words over all lattices. ---- */

/* Removes the part of the range that is in its first lattice. */
static gk_mc_chunk pop_chunk(const gk_mc_layout *layout, int64_t *start, int64_t end) {
    int64_t offset = *start % layout->colour_words;
    gk_mc_chunk chunk = {.lattice = *start / layout->colour_words,
                         .start = offset,
                         .end = gk_min(offset + end - *start, layout->colour_words)};
    *start += chunk.end - chunk.start;
    return chunk;
}

static void update_colour_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const sweep_job *job = argument;
    while (start < end)
        job->kernels->update_colour(job->system, pop_chunk(&job->system->layout, &start, end),
                                    job->sweep, job->colour);
}

static void measure_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const sweep_job *job = argument;
    while (start < end) {
        gk_mc_chunk chunk = pop_chunk(&job->system->layout, &start, end);
        gk_mc_add_observables(&job->observables[chunk.lattice],
                              job->kernels->measure(job->system, chunk));
    }
}

static gk_status update_colour(gk_context *context, const gk_mc_system *system, int64_t sweep,
                               int colour) {
    sweep_job job = {.kernels = GK_SIMD_SELECT(gk_mc_kernels),
                     .system = system,
                     .sweep = sweep,
                     .colour = colour};
    return gk_parallel_chunks(context, gk_mc_total_words(&system->layout) / 2,
                              gk_tunable_get(&mc_task_words), update_colour_task, &job);
}

static gk_status measure(gk_context *context, const gk_mc_system *system,
                         gk_mc_observables *observables) {
    sweep_job job = {
        .kernels = GK_SIMD_SELECT(gk_mc_kernels), .system = system, .observables = observables};
    return gk_parallel_chunks(context, gk_mc_total_words(&system->layout) / 2,
                              4 * gk_tunable_get(&mc_task_words), measure_task, &job);
}

/* ---- One lattice at a time ---- */

static gk_mc_plan choose_plan(const gk_context *context, const gk_mc_system *system) {
    (void)context;
    const gk_mc_layout *layout = &system->layout;
    bool by_lattice = system->algorithm != GK_MC_SWENDSEN_WANG &&
                      (layout->colour_words < 2 * gk_tunable_get(&mc_task_words) ||
                       layout->lattices >= gk_tunable_get(&mc_worker_lattices) * gk_thread_count());
    return (gk_mc_plan){.method = by_lattice ? GK_MC_BY_LATTICE : GK_MC_BY_PASS};
}

static void sweep_by_lattice_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const sweep_job *job = argument;
    const gk_mc_layout *layout = &job->system->layout;
    for (int64_t lattice = start; lattice < end; lattice++) {
        gk_mc_chunk whole = {.lattice = lattice, .start = 0, .end = layout->colour_words};
        gk_mc_sweep_range range = *job->range;
        for (int64_t sweep = range.first; sweep <= range.last; sweep++) {
            for (int colour = 0; colour < 2; colour++)
                job->kernels->update_colour(job->system, whole, sweep, colour);
            gk_mc_observables *row = gk_mc_claim_measurement(&range, sweep, layout->lattices);
            if (row)
                row[lattice] = job->kernels->measure(job->system, whole);
        }
    }
}

static gk_status sweep_by_lattice(gk_context *context, const gk_mc_system *system,
                                  const gk_mc_plan *plan, const gk_mc_sweep_range *range) {
    (void)plan;
    sweep_job job = {.kernels = GK_SIMD_SELECT(gk_mc_kernels), .system = system, .range = range};
    int64_t words = (range->last - range->first + 1) * system->layout.colour_words;
    return gk_parallel_chunks(context, system->layout.lattices,
                              gk_ceil_div(gk_tunable_get(&mc_task_words), words),
                              sweep_by_lattice_task, &job);
}

/* ---- Passes ---- */

GK_MC_DEFINE_PASS(apply_pass, gk_mc_pass_kind, gk_mc_pass, gk_mc_apply_to_item)
GK_MC_DEFINE_PASS(apply_to_ensemble, gk_mc_ensemble_pass_kind, gk_mc_ensemble,
                  gk_mc_apply_to_ensemble)

static void activate_bonds_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const gk_mc_pass *pass = argument;
    const gk_mc_clusters *clusters = &pass->clusters;
    for (int64_t word = start; word < end; word++) {
        gk_mc_segments segments = gk_mc_activate_bonds(
            &pass->system, clusters, gk_mc_packed_word_at(&pass->system.layout, word));
        int64_t first = word << clusters->segment_bits;
        for (int segment = 0; segment < segments.count; segment++)
            clusters->labels[first + segment] =
                segments.ghost_bonds >> segment & 1 ? GK_ANCHORED : first + segment;
    }
}

int64_t gk_mc_task_items(void) { return gk_ceil_div(gk_tunable_get(&mc_task_words), 4); }

static gk_status activate_bonds(gk_context *context, const gk_mc_pass *pass) {
    return gk_parallel_chunks(context, gk_mc_total_packed_words(&pass->system.layout),
                              gk_mc_task_items(), activate_bonds_task, (void *)pass);
}

const gk_mc_ops gk_cpu_mc_ops = {
    .graph = &gk_cpu_mc_graph_ops,
    .apply_to_ensemble = apply_to_ensemble,
    .packing = &gk_ising_cpu_packing_ops,
    .update_colour = update_colour,
    .measure = measure,
    .plan = choose_plan,
    .sweep_range = sweep_by_lattice,
    .apply_pass = apply_pass,
    .activate_bonds = activate_bonds,
    .cluster_tile_rows = 1,
    .words_per_round = 1 << 22,
};

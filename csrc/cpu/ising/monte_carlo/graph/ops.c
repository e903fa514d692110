/* Shares the general engine's work out among the workers: whole groups if there are enough, and
 * otherwise the sites of each colour class. */
#include "core/tunable.h"
#include "cpu/ising/monte_carlo/graph/graph.h"
#include "cpu/ising/monte_carlo/passes.h"

/* The edges that take about ten microseconds: the least that repays a worker's joining in. */
GK_TUNABLE(mc_task_edges, 1 << 14)
GK_COUNTER(mc_by_class_calls)
/* An edge takes as long as this many sites of a row, given that about one trial in ten flips. */
enum { ROW_SITES_PER_EDGE = 32 };

typedef struct {
    const gk_mc_graph_kernels *kernels;
    const gk_mc_graph_system *system;
    const gk_mc_sweep_range *range;
    const gk_mc_best *best;
    /* For one step over the sites from `first` up to `last` of every group. */
    int64_t first, last, sweep;
    gk_mc_observables *observables;
} sweep_job;

static int64_t task_sites(const gk_mc_graph *graph) {
    return gk_ceil_div(gk_tunable_get(&mc_task_edges),
                       graph->edge_count / graph->sites + GK_MC_TRIAL_EDGES);
}

static void keep_best(const sweep_job *job, int64_t group) {
    int64_t *above_best = job->best->above_best + group * GK_MC_SLOTS;
    int64_t sites = gk_mc_padded_sites(&job->system->graph);
    uint32_t slots = gk_mc_improved_slots(above_best);
    const uint8_t *restrict latest = gk_mc_spins_of(job->system, group);
    uint8_t *restrict kept = job->best->spins + group * sites;
    for (int64_t site = 0; slots && site < sites; site++)
        kept[site] = (uint8_t)gk_mc_take_slots(kept[site], latest[site], slots);
    gk_mc_reset_above_best(above_best, slots);
}

/* ---- One step at a time. A task's range counts the step's sites over all groups. ---- */

static void step_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const sweep_job *job = argument;
    for (int64_t each = job->last - job->first, count; start < end; start += count) {
        count = gk_min(end - start, each - start % each);
        gk_mc_sites sites = {start / each, job->first + start % each,
                             job->first + start % each + count};
        if (job->observables)
            job->kernels->measure(job->system, sites, job->observables);
        else
            job->kernels->update(job->system, sites, job->sweep, job->best->above_best);
    }
}

static gk_status run_step(gk_context *context, sweep_job *job) {
    return gk_parallel_chunks(context, job->system->groups * (job->last - job->first),
                              task_sites(&job->system->graph), step_task, job);
}

static gk_status measure(gk_context *context, const gk_mc_graph_system *system,
                         gk_mc_observables *observables) {
    gk_mc_graph_system by_edges = *system;
    by_edges.local_fields = NULL; /* Clusters may have left them stale. */
    return run_step(context, &(sweep_job){.kernels = GK_SIMD_SELECT(gk_mc_graph_kernels),
                                          .system = &by_edges,
                                          .last = system->graph.sites,
                                          .observables = observables});
}

static gk_status sweep_by_class(gk_context *context, sweep_job *job) {
    const gk_mc_graph_system *system = job->system;
    gk_mc_sweep_range range = *job->range;
    gk_counter_add(&mc_by_class_calls, 1);
    for (job->sweep = range.first; job->sweep <= range.last; job->sweep++) {
        job->first = 0;
        for (int colour = 0; colour < system->graph.colour_count;
             colour++, job->first = job->last) {
            job->last = system->graph.colours[colour].end;
            GK_TRY(run_step(context, job));
        }
        for (int64_t group = 0; system->anneals && group < system->groups; group++)
            keep_best(job, group);
        gk_mc_observables *row =
            gk_mc_claim_measurement(&range, job->sweep, system->batch.lattices);
        if (row)
            GK_TRY(measure(context, system, row));
    }
    return GK_OK;
}

/* ---- One group at a time ---- */

static void sweep_groups_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    const sweep_job *job = argument;
    const gk_mc_graph_system *system = job->system;
    for (int64_t group = start; group < end; group++) {
        gk_mc_sites all = {group, 0, system->graph.sites};
        gk_mc_sweep_range range = *job->range;
        for (int64_t sweep = range.first; sweep <= range.last; sweep++) {
            job->kernels->update(system, all, sweep, job->best->above_best);
            if (system->anneals)
                keep_best(job, group);
            gk_mc_observables *row = gk_mc_claim_measurement(&range, sweep, system->batch.lattices);
            if (row)
                job->kernels->measure(system, all, row);
        }
    }
}

static bool goes_by_class(const gk_mc_graph_system *system) {
    const gk_mc_graph *graph = &system->graph;
    return !system->local_fields && system->groups < 4 * (int64_t)gk_thread_count() &&
           graph->sites / graph->colour_count >= 2 * task_sites(graph);
}

static gk_status sweep_range(gk_context *context, const gk_mc_graph_system *system,
                             const gk_mc_sweep_range *range, const gk_mc_best *best) {
    sweep_job job = {.kernels = GK_SIMD_SELECT(gk_mc_graph_kernels),
                     .system = system,
                     .range = range,
                     .best = best};
    if (goes_by_class(system))
        return sweep_by_class(context, &job);
    int64_t updates = (range->last - range->first + 1) * system->graph.sites;
    return gk_parallel_chunks(context, system->groups,
                              gk_ceil_div(task_sites(&system->graph), updates), sweep_groups_task,
                              &job);
}

/* A flip adds a whole row for one lattice, whereas a trial reads its edges once for a group. */
static bool keeps_local_fields(const gk_context *context, const gk_mc_graph_system *system) {
    (void)context;
    int64_t sites = system->graph.sites, slots = gk_min(system->batch.sample_lattices, GK_MC_SLOTS);
    return system->graph.edge_count >= slots * sites * sites / ROW_SITES_PER_EDGE;
}

/* With local fields, for a sweep that flips every spin. */
static double sweep_seconds(const gk_mc_graph_system *system) {
    double sites = system->graph.sites, row_sites = (double)system->batch.lattices * sites * sites;
    int workers = goes_by_class(system) ? gk_thread_count() : gk_workers_for(system->groups);
    return (system->local_fields ? 0.3e-9 * row_sites : 1e-9 * gk_mc_edge_visits(system)) / workers;
}

GK_MC_DEFINE_PASS(apply_pass, gk_mc_graph_pass_kind, gk_mc_graph_pass, gk_mc_apply_to_graph)

const gk_mc_graph_ops gk_cpu_mc_graph_ops = {
    .apply_pass = apply_pass,
    .keeps_local_fields = keeps_local_fields,
    .sweep_range = sweep_range,
    .measure = measure,
    .sweep_seconds = sweep_seconds,
};

/* Simulated annealing: the general engine's sweeps, each at a temperature of its own. */
#include "core/array.h"
#include "core/ising/monte_carlo/monte_carlo.h"
#include "core/ising/monte_carlo/ops.h"
#include "core/tunable.h"

/* Lowers the sweeps between two checks for Ctrl-C. */
GK_TUNABLE(mc_anneal_round_sweeps, INT32_MAX)

gk_status gk_mc_anneal(gk_context *context, const gk_mc_graph_system *system,
                       const gk_array *temperatures) {
    const gk_backend *backend = context->backend;
    const gk_mc_graph_ops *ops = backend->monte_carlo->graph;
    gk_mc_graph_system moving = *system;
    gk_mc_best best = {.spins = system->spins};
    int64_t bytes = system->groups * gk_mc_padded_sites(&system->graph);
    int64_t slots = system->groups * GK_MC_SLOTS, sweeps = gk_array_size(temperatures);
    moving.anneals = true;
    GK_TRY(gk_stage_input(context, backend, temperatures, (const void **)&moving.temperatures));
    GK_TRY(GK_SCRATCH(context, backend, bytes, moving.spins));
    GK_TRY(GK_SCRATCH(context, backend, slots, best.above_best));
    GK_TRY(backend->clear(context, best.above_best, (size_t)slots * sizeof *best.above_best));
    GK_TRY(gk_mc_start_graph(context, &moving, NULL));
    GK_TRY(gk_mc_allocate_local_fields(context, &moving));
    GK_TRY(gk_mc_compute_local_fields(context, &moving));
    GK_TRY(backend->copy(context, best.spins, moving.spins, (size_t)bytes));

    int64_t round = gk_clamp((int64_t)(GK_MC_ROUND_SECONDS / ops->sweep_seconds(&moving)), 1,
                             gk_tunable_get(&mc_anneal_round_sweeps));
    for (int64_t done = 0; done < sweeps;) {
        gk_mc_sweep_range range = {.first = done + 1, .last = gk_min(done + round, sweeps)};
        GK_TRY(ops->sweep_range(context, &moving, &range, &best));
        context->progress = done = range.last;
        if (done < sweeps)
            GK_TRY(gk_pace(context));
    }
    return GK_OK;
}

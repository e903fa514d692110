/* Spins into the general engine and out of it, and their local fields and energies. */
#include "core/array.h"
#include "core/ising/monte_carlo/monte_carlo.h"
#include "core/ising/monte_carlo/ops.h"

static gk_status apply_pass(gk_context *context, gk_mc_graph_pass_kind kind,
                            const gk_mc_graph_pass *pass, int64_t count) {
    return context->backend->monte_carlo->graph->apply_pass(context, kind, pass, count);
}

gk_status gk_mc_start_graph(gk_context *context, const gk_mc_graph_system *system,
                            const gk_array *spins) {
    gk_mc_graph_pass pass = {.system = *system};
    if (spins)
        GK_TRY(gk_stage_input(context, context->backend, spins, (const void **)&pass.given));
    size_t bytes = (size_t)(system->groups * gk_mc_padded_sites(&system->graph));
    GK_TRY(context->backend->clear(context, system->spins, bytes));
    return apply_pass(context, GK_MC_GRAPH_START, &pass, system->groups * system->graph.sites);
}

gk_status gk_mc_read_graph(gk_context *context, const gk_mc_graph_system *system,
                           const gk_array *spins) {
    gk_mc_graph_pass pass = {.system = *system};
    GK_TRY(gk_stage_output(context, context->backend, spins, (void **)&pass.result));
    GK_TRY(apply_pass(context, GK_MC_GRAPH_READ, &pass, system->groups * system->graph.sites));
    return gk_deliver_output(context, context->backend, spins, pass.result);
}

gk_status gk_mc_allocate_local_fields(gk_context *context, gk_mc_graph_system *system) {
    const gk_backend *backend = context->backend;
    if (!system->graph.matrix || !backend->monte_carlo->graph->keeps_local_fields(context, system))
        return GK_OK;
    int64_t count = system->groups * GK_MC_SLOTS * gk_mc_padded_sites(&system->graph);
    GK_TRY(GK_SCRATCH(context, backend, count, system->local_fields));
    return backend->clear(context, system->local_fields, (size_t)count * sizeof(int32_t));
}

gk_status gk_mc_compute_local_fields(gk_context *context, const gk_mc_graph_system *system) {
    if (!system->local_fields)
        return GK_OK;
    return apply_pass(context, GK_MC_GRAPH_LOCAL_FIELDS, &(gk_mc_graph_pass){.system = *system},
                      system->groups * system->graph.sites);
}

gk_status gk_mc_total_energy(gk_context *context, const gk_mc_terms *terms, const gk_array *spins,
                             const gk_array *energies) {
    const gk_backend *backend = context->backend;
    gk_mc_graph_pass pass = {.energy = {.terms = *terms, .lattices = gk_array_size(energies)}};
    gk_mc_energy_sums *sums = &pass.energy;
    int64_t parts = sums->lattices * gk_mc_energy_parts(terms);
    GK_TRY(gk_stage_input(context, backend, spins, (const void **)&sums->spins));
    GK_TRY(gk_stage_output(context, backend, energies, (void **)&sums->totals));
    GK_TRY(GK_SCRATCH(context, backend, parts, sums->parts));
    GK_TRY(apply_pass(context, GK_MC_GRAPH_ENERGY_PARTS, &pass, parts));
    GK_TRY(apply_pass(context, GK_MC_GRAPH_ENERGY, &pass, sums->lattices));
    return gk_deliver_output(context, backend, energies, sums->totals);
}

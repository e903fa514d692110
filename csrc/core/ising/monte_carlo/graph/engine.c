/* The general engine's part in a simulation. */
#include "core/ising/monte_carlo/engine.h"

#include "core/ising/monte_carlo/ops.h"

/* A Swendsen-Wang sweep costs about as much as this many of single flips. */
enum { CLUSTER_SWEEP_COST = 32 };

typedef struct {
    gk_mc_engine base;
    const gk_mc_graph_ops *ops;
    gk_mc_graph_pass pass;
    bool has_local_fields; /* They agree with the spins. */
} graph_engine;

static gk_status prepare(gk_mc_engine *engine, int64_t cluster_every, int64_t *round_sweeps) {
    graph_engine *self = (graph_engine *)engine;
    gk_mc_graph_system *system = &self->pass.system;
    system->temperatures = engine->ensemble.temperatures;
    if (cluster_every != 1)
        GK_TRY(gk_mc_allocate_local_fields(engine->context, system));
    *round_sweeps = (int64_t)(GK_MC_ROUND_SECONDS / self->ops->sweep_seconds(system));
    if (cluster_every == 0)
        return GK_OK;
    *round_sweeps /= gk_ceil_div(CLUSTER_SWEEP_COST, cluster_every);
    return GK_SCRATCH(engine->context, engine->context->backend,
                      system->batch.lattices * system->batch.sites, self->pass.clusters.labels);
}

static gk_status apply_to_sites(graph_engine *self, gk_mc_graph_pass_kind kind) {
    const gk_mc_graph_system *system = &self->pass.system;
    return self->ops->apply_pass(self->base.context, kind, &self->pass,
                                 system->groups * system->graph.sites);
}

static gk_status apply_to_parts(graph_engine *self, gk_mc_graph_pass_kind kind) {
    const gk_mc_graph_system *system = &self->pass.system;
    int64_t parts = gk_mc_parts_of(gk_mc_padded_sites(&system->graph) / 4);
    return self->ops->apply_pass(self->base.context, kind, &self->pass,
                                 system->batch.lattices * parts);
}

static gk_status measure(gk_mc_engine *engine, gk_mc_observables *observables) {
    graph_engine *self = (graph_engine *)engine;
    return self->ops->measure(engine->context, &self->pass.system, observables);
}

static gk_status sweep(gk_mc_engine *engine, gk_mc_sweep_range *range, bool flips_clusters) {
    graph_engine *self = (graph_engine *)engine;
    if (!flips_clusters) {
        if (!self->has_local_fields)
            GK_TRY(gk_mc_compute_local_fields(engine->context, &self->pass.system));
        self->has_local_fields = true;
        engine->context->committed = true;
        return self->ops->sweep_range(engine->context, &self->pass.system, range, &(gk_mc_best){0});
    }
    self->has_local_fields = false;
    self->pass.clusters.sweep = range->last = range->first;
    GK_TRY(apply_to_sites(self, GK_MC_GRAPH_GHOST_BONDS));
    GK_TRY(apply_to_sites(self, GK_MC_GRAPH_BONDS));
    engine->context->committed = true;
    GK_TRY(apply_to_sites(self, GK_MC_GRAPH_FLIP_CLUSTERS));
    return range->first == range->next_measured ? measure(engine, range->observables) : GK_OK;
}

static gk_status count_order(gk_mc_engine *engine, gk_mc_replicas replicas) {
    graph_engine *self = (graph_engine *)engine;
    self->pass.replicas = replicas;
    self->pass.order_counts = engine->ensemble.order_counts;
    return apply_to_parts(self, GK_MC_GRAPH_COUNT_ORDER);
}

static gk_status swap(gk_mc_engine *engine) {
    graph_engine *self = (graph_engine *)engine;
    self->pass.swaps = engine->ensemble.exchange.swaps;
    return apply_to_parts(self, GK_MC_GRAPH_SWAP);
}

gk_status gk_mc_simulate_graph(gk_context *context, const gk_mc_graph_system *system,
                               const gk_array *temperatures, const gk_mc_schedule *schedule) {
    gk_mc_energy_scale scale = {.per_bond = 1,
                                .coupling = 0.5,
                                .constant = system->graph.constant,
                                .units = system->graph.units};
    graph_engine self = {
        .base = {.context = context,
                 .ensemble = {.batch = system->batch, .key = system->key, .scale = scale},
                 .algorithm = system->algorithm,
                 .prepare = prepare,
                 .sweep = sweep,
                 .measure = measure,
                 .count_order = count_order,
                 .swap = swap},
        .ops = context->backend->monte_carlo->graph,
        .pass.system = *system};
    return gk_mc_simulate(&self.base, temperatures, schedule);
}

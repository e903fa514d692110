/* The engine of multi-spin coded lattices: their checkerboard and Swendsen-Wang sweeps. */
#include "core/ising/monte_carlo/engine.h"
#include "core/ising/monte_carlo/ops.h"
#include "core/tunable.h"

GK_COUNTER(mc_by_lattice_calls)
GK_COUNTER(mc_by_tile_calls)

/* A Swendsen-Wang sweep costs about as much as this many of the checkerboard. */
enum { CLUSTER_SWEEP_COST = 64 };

/* One algorithm's sweeps of the spins. */
typedef struct {
    gk_mc_system system; /* With that algorithm's thresholds. */
    gk_mc_plan plan;
} sweeper;

typedef struct {
    gk_mc_engine base;
    const gk_mc_ops *ops;
    gk_mc_pass pass; /* Its system is Swendsen-Wang's, if any sweep is. */
    sweeper checkerboard, swendsen_wang;
} multispin_engine;

static gk_status apply_pass(multispin_engine *self, gk_mc_pass_kind kind, int64_t count) {
    return self->ops->apply_pass(self->base.context, kind, &self->pass, count);
}

static gk_status allocate(multispin_engine *self, int64_t count, size_t size, void *memory) {
    gk_context *context = self->base.context;
    return gk_scratch(context, context->backend, (size_t)count * size, memory);
}

/* ---- Setting up ---- */

static gk_status prepare_clusters(multispin_engine *self) {
    const gk_mc_layout *layout = &self->pass.system.layout;
    gk_mc_clusters *clusters = &self->pass.clusters;
    int64_t words = gk_mc_total_packed_words(layout);
    clusters->tile_rows = self->ops->cluster_tile_rows;
    clusters->segment_bits = gk_bit_length((uint64_t)gk_min(layout->columns, 32) - 1);
    GK_TRY(allocate(self, words << clusters->segment_bits, sizeof(int64_t), &clusters->labels));
    for (int axis = 0; axis < GK_MC_AXES; axis++)
        if (gk_mc_has_axis(layout, axis))
            GK_TRY(allocate(self, words, sizeof(uint32_t), &clusters->bonds[axis]));
    return allocate(self, words, sizeof(uint32_t), &clusters->flip_bits);
}

static gk_status prepare_sweeper(multispin_engine *self, gk_mc_algorithm algorithm,
                                 sweeper *sweeps) {
    gk_mc_system *system = &self->pass.system;
    system->algorithm = algorithm;
    GK_TRY(
        allocate(self, system->layout.lattices, sizeof *system->acceptance, &system->acceptance));
    *sweeps = (sweeper){.system = *system, .plan = self->ops->plan(self->base.context, system)};
    if (sweeps->plan.workspace_bytes > 0)
        GK_TRY(allocate(self, 1, sweeps->plan.workspace_bytes, &sweeps->plan.workspace));
    return apply_pass(self, GK_MC_SET_ACCEPTANCE, system->layout.lattices);
}

static gk_status prepare(gk_mc_engine *engine, int64_t cluster_every, int64_t *round_sweeps) {
    multispin_engine *self = (multispin_engine *)engine;
    int64_t sweep_cost = gk_mc_total_words(&self->pass.system.layout) *
                         (cluster_every ? gk_ceil_div(CLUSTER_SWEEP_COST, cluster_every) : 1);
    *round_sweeps = self->ops->words_per_round / sweep_cost;
    self->pass.temperatures = engine->ensemble.temperatures;
    if (cluster_every != 1)
        GK_TRY(prepare_sweeper(self, engine->algorithm, &self->checkerboard));
    if (cluster_every == 0)
        return GK_OK;
    GK_TRY(prepare_sweeper(self, GK_MC_SWENDSEN_WANG, &self->swendsen_wang));
    return self->swendsen_wang.plan.method == GK_MC_BY_PASS ? prepare_clusters(self) : GK_OK;
}

/* ---- Sweeping ---- */

static gk_status sweep_swendsen_wang(multispin_engine *self, int64_t sweep) {
    int64_t words = gk_mc_total_packed_words(&self->pass.system.layout);
    self->pass.clusters.sweep = sweep;
    GK_TRY(self->ops->activate_bonds(self->base.context, &self->pass));
    GK_TRY(apply_pass(self, GK_MC_MERGE_CLUSTERS, words));
    self->base.context->committed = true;
    return apply_pass(self, GK_MC_FLIP_CLUSTERS, words);
}

static gk_status sweep_checkerboard(multispin_engine *self, int64_t sweep) {
    gk_context *context = self->base.context;
    context->committed = true;
    for (int colour = 0; colour < 2; colour++)
        GK_TRY(self->ops->update_colour(context, &self->checkerboard.system, sweep, colour));
    return GK_OK;
}

static gk_status measure(gk_mc_engine *engine, gk_mc_observables *observables) {
    multispin_engine *self = (multispin_engine *)engine;
    return self->ops->measure(engine->context, &self->pass.system, observables);
}

static gk_status sweep(gk_mc_engine *engine, gk_mc_sweep_range *range, bool flips_clusters) {
    multispin_engine *self = (multispin_engine *)engine;
    const sweeper *sweeps = flips_clusters ? &self->swendsen_wang : &self->checkerboard;
    if (sweeps->plan.method == GK_MC_BY_PASS) {
        range->last = range->first;
        GK_TRY((flips_clusters ? sweep_swendsen_wang : sweep_checkerboard)(self, range->first));
        return range->first == range->next_measured ? measure(engine, range->observables) : GK_OK;
    }
    gk_counter_add(sweeps->plan.method == GK_MC_BY_TILE ? &mc_by_tile_calls : &mc_by_lattice_calls,
                   1);
    engine->context->committed = true;
    return self->ops->sweep_range(engine->context, &sweeps->system, &sweeps->plan, range);
}

/* ---- Between lattices ---- */

static gk_status apply_to_parts(multispin_engine *self, gk_mc_pass_kind kind) {
    const gk_mc_layout *layout = &self->pass.system.layout;
    return apply_pass(self, kind, layout->lattices * gk_mc_parts_of(2 * layout->colour_words));
}

static gk_status count_order(gk_mc_engine *engine, gk_mc_replicas replicas) {
    multispin_engine *self = (multispin_engine *)engine;
    self->pass.replicas = replicas;
    self->pass.order_counts = engine->ensemble.order_counts;
    return apply_to_parts(self, GK_MC_COUNT_ORDER);
}

static gk_status swap(gk_mc_engine *engine) {
    multispin_engine *self = (multispin_engine *)engine;
    self->pass.swaps = engine->ensemble.exchange.swaps;
    return apply_to_parts(self, GK_MC_SWAP_LATTICES);
}

gk_status gk_mc_simulate_multispin(gk_context *context, const gk_mc_system *system,
                                   const gk_array *temperatures, const gk_mc_schedule *schedule) {
    int64_t dimensions = system->layout.dimensions;
    /* checkerboard.h has the two ways to count bonds. */
    gk_mc_energy_scale scale = {.all_up = dimensions * system->batch.sites,
                                .per_down_spin = system->signs ? 0 : -4 * dimensions,
                                .per_bond = system->signs ? -2 : 4,
                                .coupling = system->coupling,
                                .field = system->field};
    multispin_engine self = {
        .base = {.context = context,
                 .ensemble = {.batch = system->batch, .key = system->key, .scale = scale},
                 .algorithm = system->algorithm,
                 .prepare = prepare,
                 .sweep = sweep,
                 .measure = measure,
                 .count_order = count_order,
                 .swap = swap},
        .ops = context->backend->monte_carlo,
        .pass.system = *system};
    return gk_mc_simulate(&self.base, temperatures, schedule);
}

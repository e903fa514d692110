/* The Monte Carlo loop: sweeps and measurements, in rounds. The host waits for the back end only at
 * the end of a round, where it collects the measurements and answers Ctrl-C. */
#include <string.h>

#include "core/array.h"
#include "core/ising/monte_carlo/monte_carlo.h"
#include "core/ising/monte_carlo/ops.h"
#include "core/tunable.h"

/* Keeps a round of small sweeps to milliseconds, and waits rare enough to cost nothing. */
GK_TUNABLE(mc_round_sweeps, 1024)
/* Measurements times lattices in one round, which bounds the scratch. */
GK_TUNABLE(mc_round_observables, 1 << 20)
/* Temperatures and a round's series that together fit in this cross in mapped memory. */
GK_TUNABLE(mc_mapped_bytes, GK_MAPPED_BYTES - 1024)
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
    gk_context *context;
    const gk_mc_ops *ops;
    gk_mc_pass pass; /* Its system is Swendsen-Wang's, if any sweep is. */
    sweeper checkerboard, swendsen_wang;
    gk_mc_schedule schedule;
    int64_t round_sweeps;
    gk_mc_observables *observables; /* Room for one round. */
    int64_t mapped_bytes_left;
    bool series_is_mapped;
} simulation;

int64_t gk_mc_count_measurements(int64_t done, int64_t last, int64_t measure_every) {
    return measure_every ? last / measure_every - done / measure_every : 0;
}

static gk_status apply_pass(simulation *sim, gk_mc_pass_kind kind, int64_t count) {
    sim->pass.kind = kind;
    return sim->ops->apply_pass(sim->context, &sim->pass, count);
}

static gk_status allocate(simulation *sim, int64_t count, size_t size, void *memory) {
    return gk_scratch(sim->context, sim->context->backend, (size_t)count * size, memory);
}

/* ---- Setting up ---- */

static bool claim_mapped(simulation *sim, size_t bytes) {
    if (sim->context->backend == &gk_cpu_backend || (int64_t)bytes > sim->mapped_bytes_left)
        return false;
    sim->mapped_bytes_left -= (int64_t)bytes;
    return true;
}

static gk_status prepare_temperatures(simulation *sim, const gk_array *temperatures) {
    gk_context *context = sim->context;
    size_t bytes = gk_array_bytes(temperatures);
    bool maps = claim_mapped(sim, bytes);
    const void *staged;
    GK_TRY(
        gk_stage_input(context, maps ? &gk_cpu_backend : context->backend, temperatures, &staged));
    if (maps) {
        void *mapped;
        GK_TRY(gk_mapped_scratch(context, bytes, &mapped));
        staged = memcpy(mapped, staged, bytes);
    }
    sim->pass.temperatures = staged;
    return GK_OK;
}

static gk_status prepare_clusters(simulation *sim) {
    const gk_mc_layout *layout = &sim->pass.system.layout;
    gk_mc_clusters *clusters = &sim->pass.clusters;
    int64_t words = gk_mc_total_packed_words(layout);
    clusters->tile_rows = sim->ops->cluster_tile_rows;
    clusters->segment_bits = GK_BIT_LENGTH((uint64_t)gk_min(layout->columns, 32) - 1);
    GK_TRY(allocate(sim, words << clusters->segment_bits, sizeof(int64_t), &clusters->labels));
    for (int axis = 0; axis < GK_MC_AXES; axis++)
        if (gk_mc_has_axis(layout, axis))
            GK_TRY(allocate(sim, words, sizeof(uint32_t), &clusters->bonds[axis]));
    return allocate(sim, words, sizeof(uint32_t), &clusters->flip_bits);
}

/* Shortens the rounds if their measurements would not fit. */
static gk_status prepare_measurements(simulation *sim, int64_t total_rows) {
    gk_mc_measurements *measurements = &sim->pass.measurements;
    int64_t lattices = sim->pass.system.layout.lattices, every = sim->schedule.measure_every;
    int64_t rows = gk_clamp(gk_tunable_get(&mc_round_observables) / lattices, 1,
                            gk_min(total_rows, gk_ceil_div(sim->round_sweeps, every)));
    if (rows < total_rows)
        sim->round_sweeps = gk_min(sim->round_sweeps, rows * every);
    GK_TRY(allocate(sim, rows * lattices, sizeof *sim->observables, &sim->observables));
    measurements->observables = sim->observables;
    if (sim->schedule.moments) {
        GK_TRY(allocate(sim, lattices, sizeof *measurements->moments, &measurements->moments));
        return sim->context->backend->clear(sim->context, measurements->moments,
                                            (size_t)lattices * sizeof *measurements->moments);
    }
    size_t bytes = (size_t)(2 * rows * lattices) * sizeof(double);
    sim->series_is_mapped = claim_mapped(sim, bytes);
    GK_TRY(sim->series_is_mapped
               ? gk_mapped_scratch(sim->context, bytes, (void **)&measurements->energy)
               : allocate(sim, 1, bytes, &measurements->energy));
    measurements->magnetization = measurements->energy + rows * lattices;
    return GK_OK;
}

static gk_status prepare_sweeper(simulation *sim, gk_mc_algorithm algorithm, sweeper *sweeps) {
    gk_mc_system *system = &sim->pass.system;
    system->algorithm = algorithm;
    GK_TRY(allocate(sim, system->layout.lattices, sizeof *system->acceptance, &system->acceptance));
    *sweeps = (sweeper){.system = *system, .plan = sim->ops->plan(sim->context, system)};
    if (sweeps->plan.workspace_bytes > 0)
        GK_TRY(allocate(sim, 1, sweeps->plan.workspace_bytes, &sweeps->plan.workspace));
    return apply_pass(sim, GK_MC_SET_ACCEPTANCE, system->layout.lattices);
}

static gk_status prepare(simulation *sim, const gk_array *temperatures, int64_t total_rows) {
    const gk_mc_system *system = &sim->pass.system;
    if (system->algorithm == GK_MC_SWENDSEN_WANG)
        sim->schedule.cluster_every = 1;
    int64_t cluster_every = sim->schedule.cluster_every;
    int64_t sweep_cost = gk_mc_total_words(&system->layout) *
                         (cluster_every ? gk_ceil_div(CLUSTER_SWEEP_COST, cluster_every) : 1);
    sim->round_sweeps =
        gk_clamp(sim->ops->words_per_round / sweep_cost, 1, gk_tunable_get(&mc_round_sweeps));
    GK_TRY(prepare_temperatures(sim, temperatures));
    if (total_rows > 0)
        GK_TRY(prepare_measurements(sim, total_rows));
    if (cluster_every != 1)
        GK_TRY(prepare_sweeper(sim, system->algorithm, &sim->checkerboard));
    if (cluster_every == 0)
        return GK_OK;
    GK_TRY(prepare_sweeper(sim, GK_MC_SWENDSEN_WANG, &sim->swendsen_wang));
    return sim->swendsen_wang.plan.method == GK_MC_BY_PASS ? prepare_clusters(sim) : GK_OK;
}

/* ---- Sweeping. `committed` holds off Ctrl-C from the first change of spins until they are
 * measured and `sweeps_done` agrees with them. ---- */

static gk_status sweep_swendsen_wang(simulation *sim, int64_t sweep) {
    int64_t words = gk_mc_total_packed_words(&sim->pass.system.layout);
    sim->pass.clusters.sweep = sweep;
    GK_TRY(sim->ops->activate_bonds(sim->context, &sim->pass));
    GK_TRY(apply_pass(sim, GK_MC_MERGE_CLUSTERS, words));
    sim->context->committed = true;
    return apply_pass(sim, GK_MC_FLIP_CLUSTERS, words);
}

static gk_status sweep_checkerboard(simulation *sim, int64_t sweep) {
    sim->context->committed = true;
    for (int colour = 0; colour < 2; colour++)
        GK_TRY(sim->ops->update_colour(sim->context, &sim->checkerboard.system, sweep, colour));
    return GK_OK;
}

/* Does the first sweep of `range`, and removes it. */
static gk_status sweep_once(simulation *sim, gk_mc_sweep_range *range, bool is_cluster_sweep) {
    int64_t sweep = range->first++;
    GK_TRY((is_cluster_sweep ? sweep_swendsen_wang : sweep_checkerboard)(sim, sweep));
    gk_mc_observables *row =
        gk_mc_claim_measurement(range, sweep, sim->pass.system.layout.lattices);
    return row ? sim->ops->measure(sim->context, &sim->pass.system, row) : GK_OK;
}

/* Does the sweeps of `range` up to `last` in one operation, and removes them. */
static gk_status sweep_up_to(simulation *sim, const sweeper *sweeps, gk_mc_sweep_range *range,
                             int64_t last) {
    gk_mc_sweep_range front = *range;
    front.last = last;
    while (range->first <= last)
        gk_mc_claim_measurement(range, range->first++, sweeps->system.layout.lattices);
    gk_counter_add(sweeps->plan.method == GK_MC_BY_TILE ? &mc_by_tile_calls : &mc_by_lattice_calls,
                   1);
    sim->context->committed = true;
    return sim->ops->sweep_range(sim->context, &sweeps->system, &sweeps->plan, &front);
}

/* The last of the sweeps from `first` on that all have its algorithm. */
static int64_t last_alike(int64_t first, int64_t cluster_every) {
    if (cluster_every <= 1)
        return INT64_MAX;
    return first % cluster_every ? gk_round_up(first, cluster_every) - 1 : first;
}

static gk_status sweep_through(simulation *sim, gk_mc_sweep_range range) {
    int64_t cluster_every = sim->schedule.cluster_every;
    while (range.first <= range.last) {
        bool is_cluster_sweep = cluster_every && range.first % cluster_every == 0;
        const sweeper *sweeps = is_cluster_sweep ? &sim->swendsen_wang : &sim->checkerboard;
        int64_t last = gk_min(range.last, last_alike(range.first, cluster_every));
        GK_TRY(sweeps->plan.method == GK_MC_BY_PASS ? sweep_once(sim, &range, is_cluster_sweep)
                                                    : sweep_up_to(sim, sweeps, &range, last));
        *sim->schedule.sweeps_done = range.first - 1;
        sim->context->committed = false;
    }
    return GK_OK;
}

/* ---- Rounds ---- */

/* Adds a round's observables to the moments, or appends them to the host's series. */
static gk_status collect_measurements(simulation *sim, int64_t rows) {
    gk_mc_schedule *schedule = &sim->schedule;
    gk_mc_measurements *measurements = &sim->pass.measurements;
    int64_t lattices = sim->pass.system.layout.lattices;
    measurements->rows = rows;
    if (schedule->moments)
        return apply_pass(sim, GK_MC_ACCUMULATE_MOMENTS, lattices);
    GK_TRY(apply_pass(sim, GK_MC_RECORD_SERIES, rows * lattices));
    const gk_backend *backend = sim->context->backend;
    size_t bytes = (size_t)(rows * lattices) * sizeof(double);
    if (sim->series_is_mapped) {
        GK_TRY(backend->wait(sim->context));
        backend = &gk_cpu_backend;
    }
    GK_TRY(backend->download(sim->context, schedule->energy, measurements->energy, bytes));
    GK_TRY(backend->download(sim->context, schedule->magnetization, measurements->magnetization,
                             bytes));
    schedule->energy += rows * lattices;
    schedule->magnetization += rows * lattices;
    *schedule->rows_done += rows;
    return GK_OK;
}

static gk_status simulate_round(simulation *sim, int64_t done, int64_t last) {
    int64_t every = sim->schedule.measure_every, rows = gk_mc_count_measurements(done, last, every);
    gk_mc_sweep_range range = {
        .first = done + 1, .last = last, .measure_every = every, .observables = sim->observables};
    if (rows == 0)
        return sweep_through(sim, range);
    range.next_measured = (done / every + 1) * every;
    size_t bytes = (size_t)(rows * sim->pass.system.layout.lattices) * sizeof *sim->observables;
    GK_TRY(sim->context->backend->clear(sim->context, sim->observables, bytes));
    gk_status swept = sweep_through(sim, range);
    rows = gk_mc_count_measurements(done, *sim->schedule.sweeps_done, every);
    if (rows == 0 || (swept != GK_OK && swept != GK_INTERRUPTED))
        return swept;
    sim->context->committed = true; /* What was measured is kept, even after Ctrl-C. */
    gk_status collected = collect_measurements(sim, rows);
    sim->context->committed = false;
    return swept != GK_OK ? swept : collected;
}

gk_status gk_mc_simulate(gk_context *context, const gk_mc_system *system,
                         const gk_array *temperatures, const gk_mc_schedule *schedule) {
    const gk_backend *backend = context->backend;
    simulation sim = {.context = context,
                      .ops = backend->monte_carlo,
                      .pass.system = *system,
                      .schedule = *schedule,
                      .mapped_bytes_left = gk_tunable_get(&mc_mapped_bytes)};
    int64_t done = *schedule->sweeps_done;
    int64_t total_rows =
        gk_mc_count_measurements(done, schedule->last_sweep, schedule->measure_every);
    context->progress = done;
    GK_TRY(prepare(&sim, temperatures, total_rows));
    while (done < schedule->last_sweep) {
        int64_t last = gk_min(done + sim.round_sweeps, schedule->last_sweep);
        GK_TRY(simulate_round(&sim, done, last));
        context->progress = done = last;
        if (done < schedule->last_sweep)
            GK_TRY(gk_pace(context));
    }
    if (!schedule->moments || total_rows == 0)
        return GK_OK;
    return backend->download(context, schedule->moments, sim.pass.measurements.moments,
                             (size_t)system->layout.lattices * sizeof *schedule->moments);
}

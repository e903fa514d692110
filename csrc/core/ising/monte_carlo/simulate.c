/* The Monte Carlo loop: sweeps, exchanges and measurements, in rounds. The host waits for the back
 * end only at the end of a round, where it collects the measurements and answers Ctrl-C. */
#include <string.h>

#include "core/array.h"
#include "core/ising/monte_carlo/engine.h"
#include "core/ising/monte_carlo/ops.h"
#include "core/tunable.h"

/* Keeps a round of small sweeps to milliseconds, and waits rare enough to cost nothing. */
GK_TUNABLE(mc_round_sweeps, 1024)
/* Measurements times lattices in one round, which bounds the scratch. */
GK_TUNABLE(mc_round_observables, 1 << 20)
/* Temperatures and a round's series that together fit in this cross in mapped memory. */
GK_TUNABLE(mc_mapped_bytes, GK_MAPPED_BYTES - 1024)

typedef struct {
    gk_context *context;
    gk_mc_engine *engine;
    gk_mc_ensemble *ensemble;
    gk_mc_schedule schedule;
    int64_t round_sweeps;
    gk_mc_observables *spare_row; /* For an exchange after a sweep that is not measured. */
    int64_t mapped_bytes_left;
    bool series_is_mapped;
} simulation;

int64_t gk_mc_count_measurements(int64_t done, int64_t last, int64_t measure_every) {
    return measure_every ? last / measure_every - done / measure_every : 0;
}

static gk_status apply_pass(simulation *sim, gk_mc_ensemble_pass_kind kind, int64_t rows) {
    return sim->context->backend->monte_carlo->apply_to_ensemble(
        sim->context, kind, sim->ensemble, rows * sim->ensemble->batch.lattices);
}

/* These two are of rows with an item for each lattice. */
static gk_status allocate(simulation *sim, int64_t rows, size_t size, void *memory) {
    return gk_scratch(sim->context, sim->context->backend,
                      (size_t)(rows * sim->ensemble->batch.lattices) * size, memory);
}

static gk_status clear(simulation *sim, int64_t rows, size_t size, void *memory) {
    return sim->context->backend->clear(sim->context, memory,
                                        (size_t)(rows * sim->ensemble->batch.lattices) * size);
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
    sim->ensemble->temperatures = staged;
    return GK_OK;
}

static gk_status prepare_moments(simulation *sim) {
    gk_mc_ensemble *ensemble = sim->ensemble;
    GK_TRY(allocate(sim, 1, sizeof *ensemble->moments, &ensemble->moments));
    GK_TRY(clear(sim, 1, sizeof *ensemble->moments, ensemble->moments));
    if (!sim->schedule.order_every)
        return GK_OK;
    GK_TRY(allocate(sim, 1, sizeof *ensemble->order_counts, &ensemble->order_counts));
    return clear(sim, 1, sizeof *ensemble->order_counts, ensemble->order_counts);
}

/* Shortens the rounds if their measurements would not fit. */
static gk_status prepare_measurements(simulation *sim, int64_t total_rows) {
    gk_mc_ensemble *ensemble = sim->ensemble;
    int64_t lattices = ensemble->batch.lattices, every = sim->schedule.measure_every;
    int64_t rows = gk_clamp(gk_tunable_get(&mc_round_observables) / lattices, 1,
                            gk_min(total_rows, gk_ceil_div(sim->round_sweeps, every)));
    if (rows < total_rows)
        sim->round_sweeps = gk_min(sim->round_sweeps, rows * every);
    GK_TRY(allocate(sim, rows, sizeof *ensemble->observables, &ensemble->observables));
    if (sim->schedule.moments)
        return prepare_moments(sim);
    size_t bytes = (size_t)(2 * rows * lattices) * sizeof(double);
    sim->series_is_mapped = claim_mapped(sim, bytes);
    GK_TRY(sim->series_is_mapped
               ? gk_mapped_scratch(sim->context, bytes, (void **)&ensemble->energy)
               : allocate(sim, 2 * rows, sizeof(double), &ensemble->energy));
    ensemble->magnetization = ensemble->energy + rows * lattices;
    return GK_OK;
}

static gk_status prepare(simulation *sim, const gk_array *temperatures, int64_t total_rows) {
    gk_mc_schedule *schedule = &sim->schedule;
    if (sim->engine->algorithm == GK_MC_SWENDSEN_WANG)
        schedule->cluster_every = 1;
    if (!schedule->moments || total_rows == 0)
        schedule->order_every = 0;
    GK_TRY(prepare_temperatures(sim, temperatures));
    GK_TRY(sim->engine->prepare(sim->engine, schedule->cluster_every, &sim->round_sweeps));
    sim->round_sweeps = gk_clamp(sim->round_sweeps, 1, gk_tunable_get(&mc_round_sweeps));
    if (total_rows > 0)
        GK_TRY(prepare_measurements(sim, total_rows));
    if (!schedule->exchange_every)
        return GK_OK;
    sim->ensemble->exchange.ladder = schedule->replicas.ladder;
    GK_TRY(allocate(sim, 1, sizeof *sim->spare_row, &sim->spare_row));
    return allocate(sim, 1, sizeof(bool), &sim->ensemble->exchange.swaps);
}

/* ---- Sweeping. `committed` holds off Ctrl-C from the first change of spins until they are
 * measured and exchanged, and `sweeps_done` agrees with them. ---- */

static bool is_due(int64_t sweep, int64_t every) { return every && sweep % every == 0; }

static int64_t next_due(int64_t first, int64_t every) {
    return every ? gk_round_up(first, every) : INT64_MAX;
}

/* The last of the sweeps from `first` on that have one algorithm, with no other work between. */
static int64_t last_unbroken(const gk_mc_schedule *schedule, int64_t first) {
    int64_t last =
        gk_min(next_due(first, schedule->exchange_every), next_due(first, schedule->order_every));
    if (schedule->cluster_every <= 1)
        return last;
    return gk_min(last, gk_max(next_due(first, schedule->cluster_every) - 1, first));
}

/* `row` is the sweep's measurement, or null. */
static gk_status exchange(simulation *sim, int64_t sweep, gk_mc_observables *row) {
    if (!row) {
        row = sim->spare_row;
        GK_TRY(clear(sim, 1, sizeof *row, row));
        GK_TRY(sim->engine->measure(sim->engine, row));
    }
    sim->ensemble->exchange.observables = row;
    sim->ensemble->exchange.sweep = sweep;
    sim->ensemble->exchange.parity = (sweep / sim->schedule.exchange_every - 1) % 2;
    GK_TRY(apply_pass(sim, GK_MC_DECIDE_EXCHANGES, 1));
    return sim->engine->swap(sim->engine);
}

static gk_status sweep_through(simulation *sim, gk_mc_sweep_range range) {
    const gk_mc_schedule *schedule = &sim->schedule;
    while (range.first <= range.last) {
        gk_mc_sweep_range front = range;
        front.last = gk_min(range.last, last_unbroken(schedule, range.first));
        GK_TRY(
            sim->engine->sweep(sim->engine, &front, is_due(range.first, schedule->cluster_every)));
        gk_mc_observables *row = NULL;
        while (range.first <= front.last)
            row = gk_mc_claim_measurement(&range, range.first++, sim->ensemble->batch.lattices);
        if (is_due(front.last, schedule->exchange_every))
            GK_TRY(exchange(sim, front.last, row));
        if (is_due(front.last, schedule->order_every)) {
            GK_TRY(sim->engine->count_order(sim->engine, schedule->replicas));
            GK_TRY(apply_pass(sim, GK_MC_ACCUMULATE_ORDER, 1));
        }
        *schedule->sweeps_done = front.last;
        sim->context->committed = false;
    }
    return GK_OK;
}

/* ---- Rounds ---- */

/* Adds a round's observables to the moments, or appends them to the host's series. */
static gk_status collect_measurements(simulation *sim, int64_t rows) {
    gk_mc_schedule *schedule = &sim->schedule;
    gk_mc_ensemble *ensemble = sim->ensemble;
    int64_t lattices = ensemble->batch.lattices;
    ensemble->rows = rows;
    if (schedule->moments)
        return apply_pass(sim, GK_MC_ACCUMULATE_MOMENTS, 1);
    GK_TRY(apply_pass(sim, GK_MC_RECORD_SERIES, rows));
    const gk_backend *backend = sim->context->backend;
    size_t bytes = (size_t)(rows * lattices) * sizeof(double);
    if (sim->series_is_mapped) {
        GK_TRY(backend->wait(sim->context));
        backend = &gk_cpu_backend;
    }
    GK_TRY(backend->download(sim->context, schedule->energy, ensemble->energy, bytes));
    GK_TRY(
        backend->download(sim->context, schedule->magnetization, ensemble->magnetization, bytes));
    schedule->energy += rows * lattices;
    schedule->magnetization += rows * lattices;
    *schedule->rows_done += rows;
    return GK_OK;
}

static gk_status simulate_round(simulation *sim, int64_t done, int64_t last) {
    int64_t every = sim->schedule.measure_every, rows = gk_mc_count_measurements(done, last, every);
    gk_mc_sweep_range range = {.first = done + 1,
                               .last = last,
                               .measure_every = every,
                               .observables = sim->ensemble->observables};
    if (rows == 0)
        return sweep_through(sim, range);
    range.next_measured = (done / every + 1) * every;
    GK_TRY(clear(sim, rows, sizeof *range.observables, range.observables));
    gk_status swept = sweep_through(sim, range);
    rows = gk_mc_count_measurements(done, *sim->schedule.sweeps_done, every);
    if (rows == 0 || (swept != GK_OK && swept != GK_INTERRUPTED))
        return swept;
    sim->context->committed = true; /* What was measured is kept, even after Ctrl-C. */
    gk_status collected = collect_measurements(sim, rows);
    sim->context->committed = false;
    return swept != GK_OK ? swept : collected;
}

gk_status gk_mc_simulate(gk_mc_engine *engine, const gk_array *temperatures,
                         const gk_mc_schedule *schedule) {
    gk_context *context = engine->context;
    simulation sim = {.context = context,
                      .engine = engine,
                      .ensemble = &engine->ensemble,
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
    return context->backend->download(context, schedule->moments, sim.ensemble->moments,
                                      (size_t)sim.ensemble->batch.lattices *
                                          sizeof *schedule->moments);
}

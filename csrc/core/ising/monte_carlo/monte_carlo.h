/* The entry points of Monte Carlo simulation. A system's spins are on the call's back end, and
 * no batch is empty. */
#ifndef GK_CORE_ISING_MONTE_CARLO_MONTE_CARLO_H
#define GK_CORE_ISING_MONTE_CARLO_MONTE_CARLO_H

#include "backend.h"
#include "core/ising/monte_carlo/ensemble.h"
#include "core/ising/monte_carlo/graph/energy.h"
#include "core/ising/monte_carlo/graph/graph.h"
#include "core/ising/monte_carlo/passes.h"

/* ---- state.c: multi-spin lattices ---- */

/* Sets the spins. `kind` is GK_MC_START_PATTERN, which uses `pattern`; GK_MC_START_RANDOM; or
 * GK_MC_START_PACKED, which uses `packed`. */
gk_status gk_mc_start(gk_context *context, const gk_mc_system *system, gk_mc_pass_kind kind,
                      uint32_t pattern, const gk_array *packed);

/* Writes the spins as packed words. */
gk_status gk_mc_read_packed(gk_context *context, const gk_mc_system *system,
                            const gk_array *packed);

/* Writes the spins as -1 and +1, on the host. */
gk_status gk_mc_read_spins(gk_context *context, const gk_mc_system *system, int8_t *spins);

/* ---- graph/state.c: any model. Spins are int8, in the user's order of sites. ---- */

/* At random, if `spins` is null. */
gk_status gk_mc_start_graph(gk_context *context, const gk_mc_graph_system *system,
                            const gk_array *spins);
gk_status gk_mc_read_graph(gk_context *context, const gk_mc_graph_system *system,
                           const gk_array *spins);
/* Gives the system scratch for its local fields, if the back end keeps them; and fills that. */
gk_status gk_mc_allocate_local_fields(gk_context *context, gk_mc_graph_system *system);
gk_status gk_mc_compute_local_fields(gk_context *context, const gk_mc_graph_system *system);
/* Of spins in [sample][lattice][site] order. The terms are on the back end. */
gk_status gk_mc_total_energy(gk_context *context, const gk_mc_terms *terms, const gk_array *spins,
                             const gk_array *energies);

/* ---- graph/anneal.c ---- */

/* Sweeps once at each temperature, from a random start. The system's spins become the best that
 * each lattice had after any sweep. */
gk_status gk_mc_anneal(gk_context *context, const gk_mc_graph_system *system,
                       const gk_array *temperatures);

/* ---- Simulating, by either engine ---- */

/* Which sweeps to do, and where their measurements go. All pointers are to host memory. */
typedef struct gk_mc_schedule {
    int64_t *sweeps_done; /* Agrees with the spins wherever the call stops. */
    int64_t last_sweep;
    int64_t measure_every;  /* Sweeps that are multiples of this are measured, or none for 0. */
    int64_t cluster_every;  /* Likewise those that are Swendsen-Wang's, whatever the algorithm. */
    int64_t exchange_every; /* Those after which a ladder's neighbours try to swap. */
    int64_t order_every;    /* Those that add to the moments of the order parameters. */
    gk_mc_replicas replicas;
    /* Either a series, [measurement][lattice], whose rows reach `sweeps_done` after Ctrl-C too...
     */
    double *energy, *magnetization;
    int64_t *rows_done;
    /* ...or only the sums of each lattice. */
    gk_mc_moments *moments;
} gk_mc_schedule;

/* The measured sweeps after `done`, up to and including `last`. */
int64_t gk_mc_count_measurements(int64_t done, int64_t last, int64_t measure_every);

gk_status gk_mc_simulate_graph(gk_context *context, const gk_mc_graph_system *system,
                               const gk_array *temperatures, const gk_mc_schedule *schedule);
gk_status gk_mc_simulate_multispin(gk_context *context, const gk_mc_system *system,
                                   const gk_array *temperatures, const gk_mc_schedule *schedule);

#endif

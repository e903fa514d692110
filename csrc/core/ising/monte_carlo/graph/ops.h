/* The operations that each back end provides for the general engine. */
#ifndef GK_CORE_ISING_MONTE_CARLO_GRAPH_OPS_H
#define GK_CORE_ISING_MONTE_CARLO_GRAPH_OPS_H

#include "backend.h"
#include "core/ising/monte_carlo/graph/best.h"
#include "core/ising/monte_carlo/graph/passes.h"

typedef struct gk_mc_graph_ops {
    /* gk_mc_apply_to_graph for the items from 0 to `count`. */
    gk_status (*apply_pass)(gk_context *context, gk_mc_graph_pass_kind kind,
                            const gk_mc_graph_pass *pass, int64_t count);
    /* Whether it would use the system's `local_fields`, which it then keeps up to date. */
    bool (*keeps_local_fields)(const gk_context *context, const gk_mc_graph_system *system);
    /* Sweeps of single flips, with their measurements; or if the system anneals, with `best`. */
    gk_status (*sweep_range)(gk_context *context, const gk_mc_graph_system *system,
                             const gk_mc_sweep_range *range, const gk_mc_best *best);
    /* Adds to the observables. gk_mc_site_bonds says what it counts. */
    gk_status (*measure)(gk_context *context, const gk_mc_graph_system *system,
                         gk_mc_observables *observables);
    /* Roughly, for one sweep. */
    double (*sweep_seconds)(const gk_mc_graph_system *system);
} gk_mc_graph_ops;

/* The work between two checks for Ctrl-C. */
#define GK_MC_ROUND_SECONDS 0.05

/* A site's trials take as long as this many edges. */
enum { GK_MC_TRIAL_EDGES = 16 };

static inline double gk_mc_edge_visits(const gk_mc_graph_system *system) {
    return (double)system->groups *
           (system->graph.edge_count + (double)GK_MC_TRIAL_EDGES * system->graph.sites);
}

#endif

/* An engine holds the spins of a batch in its own way, and sweeps them. simulate.c does the rest.
 * multispin_engine.c serves even periodic lattices whose bonds are all of one strength, and
 * graph/engine.c every other model. */
#ifndef GK_CORE_ISING_MONTE_CARLO_ENGINE_H
#define GK_CORE_ISING_MONTE_CARLO_ENGINE_H

#include "core/ising/monte_carlo/monte_carlo.h"

typedef struct gk_mc_engine gk_mc_engine;

/* An engine's own struct begins with this. */
struct gk_mc_engine {
    gk_context *context;
    gk_mc_ensemble ensemble; /* It sets the batch, the key and the scale. */
    gk_mc_algorithm algorithm;

    /* Follows the staging of the temperatures. Gives the sweeps that take some tens of
     * milliseconds, and so go between two checks for Ctrl-C. */
    gk_status (*prepare)(gk_mc_engine *engine, int64_t cluster_every, int64_t *round_sweeps);
    /* Does the sweeps of `range`, or lowers its `last` and does those, with their measurements. It
     * sets `committed` before any spin changes. */
    gk_status (*sweep)(gk_mc_engine *engine, gk_mc_sweep_range *range, bool flips_clusters);
    /* These two add to the counts. */
    gk_status (*measure)(gk_mc_engine *engine, gk_mc_observables *observables);
    gk_status (*count_order)(gk_mc_engine *engine, gk_mc_replicas replicas);
    /* Makes the swaps of the ensemble's exchange. */
    gk_status (*swap)(gk_mc_engine *engine);
};

gk_status gk_mc_simulate(gk_mc_engine *engine, const gk_array *temperatures,
                         const gk_mc_schedule *schedule);

#endif

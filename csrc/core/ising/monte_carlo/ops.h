/* The operations that each back end provides for Monte Carlo. */
#ifndef GK_CORE_ISING_MONTE_CARLO_OPS_H
#define GK_CORE_ISING_MONTE_CARLO_OPS_H

#include "backend.h"
#include "core/ising/monte_carlo/ensemble.h"
#include "core/ising/monte_carlo/graph/ops.h"
#include "core/ising/monte_carlo/passes.h"
#include "core/ising/monte_carlo/system.h"
#include "core/ising/packing_ops.h"

/* How a back end goes through a range of sweeps. */
typedef enum gk_mc_method {
    GK_MC_BY_PASS,    /* The core starts each pass of each sweep, over the whole batch. */
    GK_MC_BY_LATTICE, /* One worker or block takes a lattice through the whole range. */
    GK_MC_BY_TILE,    /* Each block does that for a part of a lattice, and they exchange edges. */
} gk_mc_method;

typedef struct gk_mc_plan {
    gk_mc_method method;
    size_t workspace_bytes;
    void *workspace; /* The core allocates it. */
    /* The back end's own: the slabs or layers of a tile, and those that it copies from another. */
    int tile_height, halo_height;
} gk_mc_plan;

typedef struct gk_mc_ops {
    const gk_mc_graph_ops *graph;
    /* gk_mc_apply_to_ensemble for the items from 0 to `count`. */
    gk_status (*apply_to_ensemble)(gk_context *context, gk_mc_ensemble_pass_kind kind,
                                   const gk_mc_ensemble *ensemble, int64_t count);

    /* The rest is for multi-spin lattices. */
    const gk_ising_packing_ops *packing;
    /* Half a sweep: the multi-spin update of checkerboard.h, on one colour of every lattice. */
    gk_status (*update_colour)(gk_context *context, const gk_mc_system *system, int64_t sweep,
                               int colour);
    /* Adds to the observables of each lattice. */
    gk_status (*measure)(gk_context *context, const gk_mc_system *system,
                         gk_mc_observables *observables);
    /* The fastest method for the system's layout and algorithm. */
    gk_mc_plan (*plan)(const gk_context *context, const gk_mc_system *system);
    /* A range of sweeps with their measurements, by any method but GK_MC_BY_PASS. */
    gk_status (*sweep_range)(gk_context *context, const gk_mc_system *system,
                             const gk_mc_plan *plan, const gk_mc_sweep_range *range);
    /* gk_mc_apply_to_item for the items from 0 to `count`. */
    gk_status (*apply_pass)(gk_context *context, gk_mc_pass_kind kind, const gk_mc_pass *pass,
                            int64_t count);
    /* Swendsen-Wang's first pass: gk_mc_activate_bonds for every packed word. It also labels the
     * segments, and merges them within tiles of `cluster_tile_rows` rows. */
    gk_status (*activate_bonds)(gk_context *context, const gk_mc_pass *pass);
    int cluster_tile_rows;
    /* Word updates that take some tens of milliseconds: the work between two checks for Ctrl-C. */
    int64_t words_per_round;
} gk_mc_ops;

#endif

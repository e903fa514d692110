/* The CPU's general engine, and its kernels that exist once for each instruction set. */
#ifndef GK_CPU_ISING_MONTE_CARLO_GRAPH_GRAPH_H
#define GK_CPU_ISING_MONTE_CARLO_GRAPH_GRAPH_H

#include "core/ising/monte_carlo/graph/ops.h"
#include "cpu/simd.h"

extern const gk_mc_graph_ops gk_cpu_mc_graph_ops;

/* The sites of one group from `start` up to `end`. */
typedef struct gk_mc_sites {
    int64_t group, start, end;
} gk_mc_sites;

/* Both add to their last argument by atomics. */
typedef struct gk_mc_graph_kernels {
    /* Tries each site in turn. `above_best` is that of a gk_mc_best, or null. */
    void (*update)(const gk_mc_graph_system *system, gk_mc_sites sites, int64_t sweep,
                   int64_t *above_best);
    /* It uses any local fields that the system has. */
    void (*measure)(const gk_mc_graph_system *system, gk_mc_sites sites,
                    gk_mc_observables *observables);
} gk_mc_graph_kernels;

GK_SIMD_DECLARE(gk_mc_graph_kernels, gk_mc_graph_kernels);

#endif

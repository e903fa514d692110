/* The CUDA back end's Monte Carlo operations. core/ising/monte_carlo/ops.h documents them. */
#pragma once

#include "common.cuh"
#include "core/ising/monte_carlo/ops.h"

namespace gk::mc {

inline gk_mc_plan plan_for(gk_mc_method method) {
    gk_mc_plan plan = {};
    plan.method = method;
    return plan;
}

__device__ __forceinline__ int highest_bit(uint32_t bits) {
    return 31 - __clz(static_cast<int>(bits));
}

/* ---- graph/ops.cu ---- */

extern const gk_mc_graph_ops graph_ops;

/* ---- checkerboard.cu ---- */

gk_status update_colour(gk_context *context, const gk_mc_system *system, int64_t sweep, int colour);
gk_status measure(gk_context *context, const gk_mc_system *system, gk_mc_observables *observables);
/* Whether sweep_by_lattice can be used. */
bool fits_in_block(const gk_mc_layout &layout);
gk_status sweep_by_lattice(gk_context *context, const gk_mc_system *system,
                           const gk_mc_sweep_range *range);

/* ---- checkerboard_tiles.cu ---- */

/* This leaves a thread the 128 registers that hold its lattice's acceptance masks. */
constexpr int CHECKERBOARD_TILE_THREADS = 512;
/* GK_MC_BY_PASS if the batch is too large. */
gk_mc_plan plan_checkerboard_tiles(const Hardware &gpu, const gk_mc_layout &layout);
gk_status sweep_checkerboard_tiles(gk_context *context, const gk_mc_system &system,
                                   const gk_mc_plan &plan, const gk_mc_sweep_range &range);

/* ---- swendsen_wang.cu ---- */

/* Taller tiles save fewer merges than their idle threads cost. */
constexpr int CLUSTER_TILE_ROWS = 32;
gk_status activate_bonds(gk_context *context, const gk_mc_pass *pass);

/* ---- swendsen_wang_tiles.cu ---- */

/* GK_MC_BY_PASS if the lattices are too large. By lattice, each is one tile. */
gk_mc_plan plan_cluster_tiles(const Hardware &gpu, const gk_mc_layout &layout);
gk_status sweep_cluster_tiles(gk_context *context, const gk_mc_system &system,
                              const gk_mc_plan &plan, const gk_mc_sweep_range &range);

} // namespace gk::mc

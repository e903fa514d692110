/* The CUDA back end's general engine. core/ising/monte_carlo/graph/ops.h documents it. */
#pragma once

#include "common.cuh"
#include "core/ising/monte_carlo/graph/ops.h"

namespace gk::mc {

/* ---- sparse.cu ---- */

gk_status sweep_sparse(gk_context *context, const gk_mc_graph_system &system,
                       const gk_mc_sweep_range &range, const gk_mc_best &best);
gk_status measure_graph(gk_context *context, const gk_mc_graph_system *system,
                        gk_mc_observables *observables);

/* ---- dense.cu ---- */

bool keeps_local_fields(const gk_context *context, const gk_mc_graph_system *system);
gk_status sweep_dense(gk_context *context, const gk_mc_graph_system &system,
                      const gk_mc_sweep_range &range, const gk_mc_best &best);

} // namespace gk::mc

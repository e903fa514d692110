/* The general engine's table of operations. */
#include "ising/monte_carlo/graph/graph.cuh"
#include "ising/monte_carlo/monte_carlo.cuh"
#include "ising/monte_carlo/passes.cuh"

namespace gk::mc {
namespace {

gk_status apply_pass(gk_context *context, gk_mc_graph_pass_kind kind, const gk_mc_graph_pass *pass,
                     int64_t count) {
    return launch_pass<GK_MC_GRAPH_PASS_KINDS, gk_mc_apply_to_graph>(context, kind, *pass, count);
}

gk_status sweep_range(gk_context *context, const gk_mc_graph_system *system,
                      const gk_mc_sweep_range *range, const gk_mc_best *best) {
    return (system->local_fields ? sweep_dense : sweep_sparse)(context, *system, *range, *best);
}

/* An H100's. A small batch is bound by the latency of each class, and of its longest row. */
double sweep_seconds(const gk_mc_graph_system *system) {
    const gk_mc_graph &graph = system->graph;
    double by_class = 2e-6 * graph.colour_count + 3e-9 * graph.serial_edges;
    double latency =
        system->local_fields ? 1e-7 * graph.sites : by_class + 1e-10 * graph.edge_count;
    return latency + 2e-12 * gk_mc_edge_visits(system);
}

} // namespace

const gk_mc_graph_ops graph_ops = {
    .apply_pass = apply_pass,
    .keeps_local_fields = keeps_local_fields,
    .sweep_range = sweep_range,
    .measure = measure_graph,
    .sweep_seconds = sweep_seconds,
};

} // namespace gk::mc

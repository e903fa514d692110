/* Two serial searches of a graph in compressed sparse rows, on the host. */
#ifndef GK_CORE_ISING_MONTE_CARLO_GRAPH_SEARCH_H
#define GK_CORE_ISING_MONTE_CARLO_GRAPH_SEARCH_H

#include "backend.h"
#include "core/ising/monte_carlo/graph/graph.h"

/* Greedy colouring: each site, in the given order, takes the least colour that no neighbour has. */
gk_status gk_mc_colour_greedily(gk_context *context, int32_t sites, const int32_t *edge_starts,
                                const int32_t *neighbours, const int32_t *order, int32_t *colours);

/* Looks for spins, [sample][site], that satisfy every bond, and if `with_fields` every field. There
 * are none if any sample is frustrated. */
gk_status gk_mc_satisfy(gk_context *context, const gk_mc_graph *graph, int64_t samples,
                        bool with_fields, int8_t *spins, bool *is_frustrated);

#endif

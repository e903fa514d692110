#include "core/ising/monte_carlo/graph/search.h"

#include <string.h>

enum { POLL_SITES = 1 << 16 };

gk_status gk_mc_colour_greedily(gk_context *context, int32_t sites, const int32_t *edge_starts,
                                const int32_t *neighbours, const int32_t *order, int32_t *colours) {
    int32_t *barred_to; /* For no colour and then each one, the last site that it was next to. */
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, (int64_t)sites + 1, barred_to));
    memset(barred_to, -1, ((size_t)sites + 1) * sizeof *barred_to);
    memset(colours, -1, (size_t)sites * sizeof *colours);
    for (int32_t i = 0; i < sites; i++) {
        int32_t site = order[i], colour = 0;
        for (int32_t edge = edge_starts[site]; edge < edge_starts[site + 1]; edge++)
            barred_to[1 + colours[neighbours[edge]]] = site;
        while (barred_to[1 + colour] == site)
            colour++;
        colours[site] = colour;
        if (i % POLL_SITES == 0)
            GK_TRY(gk_poll(context));
    }
    return GK_OK;
}

/* Breadth-first search from the `count` sites in `queue`, whose spins are set. The others' are 0
 * until they are reached. Returns whether every bond on the way is satisfied. */
static bool spread(const gk_mc_graph *graph, const gk_mc_edge *edges, int32_t *queue, int32_t count,
                   int8_t *spins) {
    for (int32_t next = 0; next < count; next++) {
        int32_t site = queue[next];
        for (int32_t i = graph->edge_starts[site]; i < graph->edge_starts[site + 1]; i++) {
            int8_t wanted = (int8_t)(edges[i].coupling > 0 ? spins[site] : -spins[site]);
            if (edges[i].coupling == 0 || spins[edges[i].site] == wanted)
                continue;
            if (spins[edges[i].site] != 0)
                return false;
            spins[edges[i].site] = wanted;
            queue[count++] = edges[i].site;
        }
    }
    return true;
}

static bool satisfy_sample(const gk_mc_graph *graph, gk_mc_sample sample, bool with_fields,
                           int32_t *queue, int8_t *spins) {
    int32_t count = 0;
    for (int32_t site = 0; site < graph->sites; site++) {
        int32_t field = with_fields ? sample.fields[site] : 0;
        spins[site] = (int8_t)((field > 0) - (field < 0));
        if (field != 0)
            queue[count++] = site;
    }
    bool is_satisfied = spread(graph, sample.edges, queue, count, spins);
    for (int32_t site = 0; is_satisfied && site < graph->sites; site++) {
        if (spins[site] != 0)
            continue;
        spins[site] = 1;
        queue[0] = site;
        is_satisfied = spread(graph, sample.edges, queue, 1, spins);
    }
    return is_satisfied;
}

gk_status gk_mc_satisfy(gk_context *context, const gk_mc_graph *graph, int64_t samples,
                        bool with_fields, int8_t *spins, bool *is_frustrated) {
    int32_t *queue;
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, graph->sites, queue));
    *is_frustrated = false;
    for (int64_t sample = 0; sample < samples && !*is_frustrated; sample++) {
        *is_frustrated = !satisfy_sample(graph, gk_mc_sample_at(graph, sample), with_fields, queue,
                                         spins + sample * graph->sites);
        GK_TRY(gk_poll(context));
    }
    return GK_OK;
}

/* Swendsen-Wang on any graph, in three passes over each site of each group.
 *
 * A satisfied bond is active unless its trial succeeds. A field is a bond to a ghost spin, whose
 * cluster stays. Any other cluster flips by the random bit of its first site, so the order of
 * merging does not matter.
 */
#ifndef GK_CORE_ISING_MONTE_CARLO_GRAPH_SWENDSEN_WANG_H
#define GK_CORE_ISING_MONTE_CARLO_GRAPH_SWENDSEN_WANG_H

#include "core/ising/monte_carlo/graph/trials.h"
#include "core/union_find.h"

typedef struct gk_mc_graph_clusters {
    int64_t sweep;
    int64_t *labels; /* [lattice][site] */
} gk_mc_graph_clusters;

/* One item of those passes. */
typedef struct gk_mc_cluster_site {
    gk_mc_trials trials;
    gk_mc_group group;
    int32_t index;
    uint8_t *spins; /* The group's. */
    int64_t *labels;
} gk_mc_cluster_site;

GK_INLINE gk_mc_cluster_site gk_mc_cluster_site_at(const gk_mc_graph_system *system,
                                                   const gk_mc_graph_clusters *clusters,
                                                   int64_t item, int purpose) {
    int64_t group = item / system->graph.sites;
    gk_mc_cluster_site site = {.trials = {system, group, clusters->sweep, purpose},
                               .group = gk_mc_group_at(&system->batch, group),
                               .index = (int32_t)(item % system->graph.sites),
                               .spins = gk_mc_spins_of(system, group),
                               .labels = clusters->labels};
    return site;
}

/* Where a slot's labels start. */
GK_INLINE int64_t gk_mc_first_label(const gk_mc_cluster_site *site, int slot) {
    return (site->group.first_lattice + slot) * site->trials.system->graph.sites;
}

/* Of one bond, whose two spins differ in the slots `unlike`. */
GK_INLINE uint32_t gk_mc_active_slots(const gk_mc_cluster_site *site,
                                      const gk_mc_trial_rules *rules, int32_t index,
                                      int32_t coupling, uint32_t unlike) {
    uint32_t random[4];
    int32_t costs[GK_MC_SLOTS], top_bits[GK_MC_SLOTS];
    gk_mc_draw_block(site->trials, site->group.position + (uint32_t)index, 0, random);
    gk_mc_split_top_bits(random, top_bits);
    GK_MC_EACH_SLOT (slot) {
        costs[slot] = gk_mc_times_spin(coupling, unlike, slot);
    }
    return ~gk_mc_successful_slots(site->trials, rules, index, costs, top_bits);
}

GK_INLINE void gk_mc_bond_to_ghost(gk_mc_cluster_site site) {
    const gk_mc_graph *graph = &site.trials.system->graph;
    int32_t field = gk_mc_sample_at(graph, site.group.sample).fields[site.index];
    uint32_t active = 0;
    if (field != 0) {
        gk_mc_trial_rules rules;
        gk_mc_set_rules(&rules, site.trials, &site.group, false);
        active = gk_mc_active_slots(&site, &rules, site.index, field, site.spins[site.index]);
    }
    for (int slot = site.group.first_slot; slot < site.group.end_slot; slot++) {
        int64_t label = gk_mc_first_label(&site, slot) + site.index;
        site.labels[label] = active >> slot & 1 ? (int64_t)GK_ANCHORED : label;
    }
}

/* A bond is tried from its later site. */
GK_INLINE void gk_mc_bond_to_neighbours(gk_mc_cluster_site site) {
    const gk_mc_graph *graph = &site.trials.system->graph;
    const gk_mc_edge *edges = gk_mc_sample_at(graph, site.group.sample).edges;
    gk_mc_trial_rules rules;
    gk_mc_set_rules(&rules, site.trials, &site.group, false);
    for (int32_t i = graph->edge_starts[site.index]; i < graph->edge_starts[site.index + 1]; i++) {
        if (edges[i].site > site.index || edges[i].coupling == 0)
            continue;
        uint32_t active = gk_mc_active_slots(&site, &rules, i, edges[i].coupling,
                                             site.spins[site.index] ^ site.spins[edges[i].site]);
        for (int slot = site.group.first_slot; slot < site.group.end_slot; slot++) {
            int64_t first = gk_mc_first_label(&site, slot);
            if (active >> slot & 1)
                gk_unite(site.labels, first + site.index, first + edges[i].site, GK_LATEST);
        }
    }
}

GK_INLINE void gk_mc_flip_with_cluster(gk_mc_cluster_site site) {
    uint32_t flips = 0, random[4];
    for (int slot = site.group.first_slot; slot < site.group.end_slot; slot++) {
        int64_t first = gk_mc_first_label(&site, slot);
        int64_t root = gk_find_root(site.labels, first + site.index, GK_CACHED);
        if (root == GK_ANCHORED)
            continue;
        gk_mc_draw_block(site.trials, site.group.position + (uint64_t)(root - first), 0, random);
        flips |= random[0] & 1U << slot;
    }
    site.spins[site.index] ^= (uint8_t)flips;
}

#endif

/* The general engine's sweeps and measurements on the CPU. A vector holds one site's eight slots.
 */
#include "cpu/ising/monte_carlo/graph/graph.h"
#include "cpu/philox_simd.h"

typedef int32_t slot_vector __attribute__((vector_size(GK_MC_SLOTS * sizeof(int32_t))));

/* For each byte of spins, all ones in the slots that are down. */
#define MASK(n, slot) (-((n) >> (slot) & 1))
#define MASKS_1(n)                                                                                 \
    {MASK(n, 0), MASK(n, 1), MASK(n, 2), MASK(n, 3), MASK(n, 4), MASK(n, 5), MASK(n, 6), MASK(n, 7)}
#define MASKS_4(n) MASKS_1(n), MASKS_1((n) + 1), MASKS_1((n) + 2), MASKS_1((n) + 3)
#define MASKS_16(n) MASKS_4(n), MASKS_4((n) + 4), MASKS_4((n) + 8), MASKS_4((n) + 12)
#define MASKS_64(n) MASKS_16(n), MASKS_16((n) + 16), MASKS_16((n) + 32), MASKS_16((n) + 48)
static const slot_vector DOWN[256] = {MASKS_64(0), MASKS_64(64), MASKS_64(128), MASKS_64(192)};

typedef struct {
    gk_mc_group group;
    gk_mc_sample sample;
    const int32_t *edge_starts;
    uint8_t *spins;
    int32_t *local_fields; /* Of slot 0, or null. */
    int64_t pitch;
} group_view;

GK_INLINE group_view view_of(const gk_mc_graph_system *system, int64_t index) {
    gk_mc_group group = gk_mc_group_at(&system->batch, index);
    return (group_view){.group = group,
                        .sample = gk_mc_sample_at(&system->graph, group.sample),
                        .edge_starts = system->graph.edge_starts,
                        .spins = gk_mc_spins_of(system, index),
                        .local_fields =
                            system->local_fields ? gk_mc_local_fields_of(system, index, 0) : NULL,
                        .pitch = gk_mc_padded_sites(&system->graph)};
}

GK_INLINE void find_local_fields(const group_view *view, int64_t site, slot_vector *fields) {
    if (view->local_fields) {
        for (int slot = 0; slot < GK_MC_SLOTS; slot++)
            (*fields)[slot] = view->local_fields[slot * view->pitch + site];
        return;
    }
    const gk_mc_edge *edges = view->sample.edges;
    slot_vector sums = {0};
#pragma GCC unroll 2
    for (int64_t i = view->edge_starts[site], end = view->edge_starts[site + 1]; i < end; i++)
        sums += DOWN[view->spins[edges[i].site]] & edges[i].coupling;
    *fields = view->sample.all_up_fields[site] - sums - sums;
}

static void add_row(int32_t *restrict fields, const int32_t *restrict row, int64_t sites,
                    bool is_down) {
    for (int64_t site = 0; site < sites; site++)
        fields[site] = gk_mc_local_field(fields[site], is_down ? row[site] : -row[site]);
}

/* After the slots `flips` of a site have flipped. Those with no lattice may go stale. */
static void update_local_fields(const gk_mc_graph *graph, const group_view *view, int64_t site,
                                uint32_t flips) {
    const int32_t *row = gk_mc_matrix_of(graph, view->group.sample) + site * view->pitch;
    for (int slot = view->group.first_slot; slot < view->group.end_slot; slot++)
        if (flips >> slot & 1)
            add_row(view->local_fields + slot * view->pitch, row, graph->sites,
                    view->spins[site] >> slot & 1);
}

enum { BATCH = GK_PHILOX_VECTOR_BLOCKS };

/* For `count` sites from `first` on. */
GK_INLINE void draw_top_bits(const gk_philox_vector_key *key, uint64_t first, int64_t sweep,
                             int64_t count, int32_t top_bits[BATCH][GK_MC_SLOTS]) {
    uint32_t words[4][BATCH];
    gk_philox_generate_many(key, first, gk_mc_philox_time(sweep, GK_MC_FOR_SPINS), count, words);
    for (int64_t i = 0; i < count; i++)
        gk_mc_split_top_bits((uint32_t[]){words[0][i], words[1][i], words[2][i], words[3][i]},
                             top_bits[i]);
}

/* The sites are of one class. A site's steps are one long chain of dependent instructions, so each
 * step is taken for all sites before the next, and their chains overlap. */
GK_INLINE void update_sites(gk_mc_trials trials, const gk_mc_trial_rules *rules,
                            const group_view *view, int64_t first, int64_t count,
                            int32_t top_bits[][GK_MC_SLOTS], int64_t change[GK_MC_SLOTS]) {
    slot_vector costs[BATCH];
    uint32_t flips[BATCH];
    for (int64_t i = 0; i < count; i++) {
        const slot_vector *own = &DOWN[view->spins[first + i]];
        find_local_fields(view, first + i, &costs[i]);
        costs[i] = (costs[i] ^ *own) - *own;
    }
    for (int64_t i = 0; i < count; i++)
        flips[i] = gk_mc_successful_slots(trials, rules, (int32_t)(first + i),
                                          (const int32_t *)&costs[i], top_bits[i]);
    for (int64_t i = 0; i < count; i++) {
        slot_vector flipped = costs[i] & DOWN[flips[i]];
        view->spins[first + i] ^= (uint8_t)flips[i];
        GK_MC_EACH_SLOT (slot) {
            change[slot] += flipped[slot];
        }
    }
    for (int64_t i = 0; view->local_fields && i < count; i++)
        update_local_fields(&trials.system->graph, view, first + i, flips[i]);
}

static void update(const gk_mc_graph_system *system, gk_mc_sites sites, int64_t sweep,
                   int64_t *above_best) {
    const group_view view = view_of(system, sites.group);
    const gk_mc_colour *colour = system->graph.colours;
    gk_mc_trials trials = {system, sites.group, sweep, GK_MC_FOR_SPINS};
    gk_mc_trial_rules rules;
    gk_philox_vector_key key;
    int64_t change[GK_MC_SLOTS] = {0};
    int32_t top_bits[BATCH][GK_MC_SLOTS] = {{0}};
    gk_mc_set_rules(&rules, trials, &view.group, system->anneals);
    gk_philox_broadcast_key(&key, &system->key);
    for (int64_t first = sites.start; first < sites.end; first += BATCH) {
        int64_t end = gk_min(sites.end, first + BATCH);
        draw_top_bits(&key, view.group.position + (uint64_t)first, sweep, end - first, top_bits);
        for (int64_t site = first, count; site < end; site += count) {
            while (colour->end <= site)
                colour++;
            count = gk_min(colour->end, end) - site;
            update_sites(trials, &rules, &view, site, count, top_bits + (site - first), change);
        }
    }
    for (int slot = view.group.first_slot; above_best && slot < view.group.end_slot; slot++)
        gk_atomic_add(&above_best[sites.group * GK_MC_SLOTS + slot], change[slot]);
}

static void measure(const gk_mc_graph_system *system, gk_mc_sites sites,
                    gk_mc_observables *observables) {
    const group_view view = view_of(system, sites.group);
    int32_t down_spins[GK_MC_SLOTS] = {0};
    int64_t bonds[GK_MC_SLOTS] = {0};
    for (int64_t site = sites.start; site < sites.end; site++) {
        slot_vector fields;
        find_local_fields(&view, site, &fields);
        GK_MC_EACH_SLOT (slot) {
            down_spins[slot] += view.spins[site] >> slot & 1;
            bonds[slot] +=
                gk_mc_site_bonds(fields[slot], view.sample.fields[site], view.spins[site], slot);
        }
    }
    for (int slot = view.group.first_slot; slot < view.group.end_slot; slot++)
        gk_mc_add_observables(&observables[view.group.first_lattice + slot],
                              (gk_mc_observables){down_spins[slot], bonds[slot]});
}

const gk_mc_graph_kernels GK_SIMD_NAME(gk_mc_graph_kernels) = {.update = update,
                                                               .measure = measure};

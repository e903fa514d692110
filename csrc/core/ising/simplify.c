/* Tries roundings of the weights at many scales, and proves each promising one right.
 *
 * A vote is symmetric under flipping all spins, so take the centre as up. The 24 neighbours then
 * either keep it or flip it. Candidate weights serve if their lowest sum over the keeping states
 * exceeds their highest over the flipping states; the centre's weight goes in the gap.
 *
 * Neighbours of equal magnitude form a group, of which only the number that agree matters. The
 * groups are split into two halves of about 2**12 states at most, each sorted by its exact sum,
 * so one sweep finds both extremes over all 2**24 states. A failed proof yields two states in the
 * wrong order, and such witnesses reject most later candidates at once.
 */
#include "core/ising/simplify.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/context.h"
#include "core/ising/circuit.h"

enum {
    MAX_GROUPS = GK_ISING_SITES - 1,
    MAX_HALF_STATES = 1 << 13, /* Balancing leaves the larger half at most twice 2**12. */
    MAX_WITNESSES = 64,
    /* The largest weight tries every value up to this, then grows by this fraction. */
    SCALE_RESOLUTION = 2048,
    /* Beyond the first scale that serves, larger ones may have fewer digits, but not for long. */
    SCALE_REACH = 8,
};

typedef struct {
    int64_t sum;
    int index; /* The groups' agreeing counts, as a mixed-radix number. */
} state;

typedef struct {
    int groups[MAX_GROUPS];
    int group_count;
    int state_count;
    state sorted[MAX_HALF_STATES];
    int64_t sums[MAX_HALF_STATES]; /* By index, for the weights being tried. */
} half;

typedef struct {
    int group_count;
    int sizes[MAX_GROUPS];
    int64_t magnitudes[MAX_GROUPS];
    int64_t centre;
    half halves[2];
    /* Per group, how many more agree in a keeping state than in a flipping one. */
    int witnesses[MAX_WITNESSES][MAX_GROUPS];
    int witness_count;
} search;

typedef struct {
    int64_t sum;
    int indices[2];
} extreme;

static int group_of(const search *s, int64_t weight) {
    int group = 0;
    while (group < s->group_count && s->magnitudes[group] != llabs(weight))
        group++;
    return group;
}

static void fill_sums(const search *s, half *part, const int64_t *magnitudes) {
    int filled = 1;
    part->sums[0] = 0;
    for (int at = 0; at < part->group_count; at++)
        part->sums[0] -= s->sizes[part->groups[at]] * magnitudes[part->groups[at]];
    for (int at = 0; at < part->group_count; at++) {
        int group = part->groups[at];
        int end = filled * (s->sizes[group] + 1);
        for (int index = filled; index < end; index++)
            part->sums[index] = part->sums[index - filled] + 2 * magnitudes[group];
        filled = end;
    }
}

static int by_sum(const void *a, const void *b) {
    const state *left = a;
    const state *right = b;
    if (left->sum != right->sum)
        return left->sum < right->sum ? -1 : 1;
    return left->index - right->index;
}

static void split_into_halves(search *s) {
    for (int side = 0; side < 2; side++) {
        s->halves[side].group_count = 0;
        s->halves[side].state_count = 1;
    }
    for (int size = MAX_GROUPS; size > 0; size--) {
        for (int group = 0; group < s->group_count; group++) {
            if (s->sizes[group] != size)
                continue;
            half *smaller = &s->halves[s->halves[1].state_count < s->halves[0].state_count];
            smaller->groups[smaller->group_count++] = group;
            smaller->state_count *= size + 1;
        }
    }
    for (half *part = s->halves; part < s->halves + 2; part++) {
        fill_sums(s, part, s->magnitudes);
        for (int index = 0; index < part->state_count; index++)
            part->sorted[index] = (state){part->sums[index], index};
        qsort(part->sorted, (size_t)part->state_count, sizeof(state), by_sum);
    }
}

static void prepare(search *s, const int64_t *weights) {
    s->group_count = 0;
    s->witness_count = 0;
    s->centre = weights[GK_ISING_CENTRE];
    memset(s->sizes, 0, sizeof s->sizes);
    for (int site = 0; site < GK_ISING_SITES; site++) {
        if (site == GK_ISING_CENTRE || weights[site] == 0)
            continue;
        int group = group_of(s, weights[site]);
        if (group == s->group_count)
            s->magnitudes[s->group_count++] = llabs(weights[site]);
        s->sizes[group]++;
    }
    split_into_halves(s);
}

/* The state with the lowest candidate sum of those whose exact sum exceeds `bound`. There must
 * be one. As the first half's sum rises, ever more of the second half's states qualify. */
static extreme lowest_above(const search *s, int64_t bound) {
    const half *first = &s->halves[0];
    const half *second = &s->halves[1];
    extreme lowest = {INT64_MAX, {0, 0}};
    int next = second->state_count - 1;
    int partner = -1;
    for (int at = 0; at < first->state_count; at++) {
        state own = first->sorted[at];
        for (; next >= 0 && own.sum + second->sorted[next].sum > bound; next--) {
            int index = second->sorted[next].index;
            if (partner < 0 || second->sums[index] < second->sums[partner])
                partner = index;
        }
        if (partner >= 0 && first->sums[own.index] + second->sums[partner] < lowest.sum)
            lowest =
                (extreme){first->sums[own.index] + second->sums[partner], {own.index, partner}};
    }
    return lowest;
}

/* The flipping state is the mirror image of `mirrored`. */
static void add_witness(search *s, extreme keeping, extreme mirrored) {
    int *witness = s->witnesses[s->witness_count++ % MAX_WITNESSES];
    for (int side = 0; side < 2; side++) {
        for (int at = 0; at < s->halves[side].group_count; at++) {
            int group = s->halves[side].groups[at];
            int radix = s->sizes[group] + 1;
            witness[group] =
                keeping.indices[side] % radix + mirrored.indices[side] % radix - s->sizes[group];
            keeping.indices[side] /= radix;
            mirrored.indices[side] /= radix;
        }
    }
}

static bool passes_witnesses(const search *s, const int64_t *magnitudes) {
    for (int at = 0; at < gk_min(s->witness_count, MAX_WITNESSES); at++) {
        int64_t margin = 0;
        for (int group = 0; group < s->group_count; group++)
            margin += s->witnesses[at][group] * magnitudes[group];
        if (margin <= 0)
            return false;
    }
    return true;
}

/* A number with few binary digits in [low, high], where high >= 0. */
static int64_t roundest_between(int64_t low, int64_t high) {
    if (low <= 0)
        return 0;
    while ((high & (high - 1)) >= low)
        high &= high - 1;
    return high;
}

/* Whether some weight for the centre makes `magnitudes` decide every state rightly. */
static bool prove(search *s, const int64_t *magnitudes, int64_t *centre) {
    fill_sums(s, &s->halves[0], magnitudes);
    fill_sums(s, &s->halves[1], magnitudes);
    extreme keeping = lowest_above(s, -s->centre);
    extreme mirrored = lowest_above(s, s->centre);
    if (keeping.sum <= -mirrored.sum) {
        add_witness(s, keeping, mirrored);
        return false;
    }
    /* All sums have one parity, so the gap has room for a whole number. */
    *centre = roundest_between(1 - keeping.sum, mirrored.sum - 1);
    return true;
}

static int estimate_gates(const search *s, const int64_t *magnitudes) {
    int gates = 0;
    for (int group = 0; group < s->group_count; group++)
        gates += gk_estimate_gates(magnitudes[group], s->sizes[group]);
    return gates;
}

static void try_scales(search *s, const int64_t *weights, int64_t *simple) {
    int64_t largest = 0;
    for (int group = 0; group < s->group_count; group++)
        largest = gk_max(largest, s->magnitudes[group]);
    int fewest = estimate_gates(s, s->magnitudes) + gk_estimate_gates(s->centre, 1);
    /* Scaling up is tried only while the sums stay far below 2**52. */
    int64_t last_scale = gk_min(SCALE_REACH * largest, (int64_t)1 << 40);

    for (int64_t scale = 1; scale <= last_scale; scale += 1 + scale / SCALE_RESOLUTION) {
        int64_t magnitudes[MAX_GROUPS + 1] = {0};
        double factor = (double)scale / (double)largest;
        for (int group = 0; group < s->group_count; group++)
            magnitudes[group] = llrint(factor * (double)s->magnitudes[group]);
        if (!passes_witnesses(s, magnitudes))
            continue;
        int gates = estimate_gates(s, magnitudes);
        int64_t centre;
        if (gates >= fewest || !prove(s, magnitudes, &centre))
            continue;
        last_scale = gk_min(last_scale, SCALE_REACH * scale);
        gates += gk_estimate_gates(centre, 1);
        if (gates >= fewest)
            continue;
        fewest = gates;
        for (int site = 0; site < GK_ISING_SITES; site++)
            simple[site] = (weights[site] < 0 ? -1 : 1) * magnitudes[group_of(s, weights[site])];
        simple[GK_ISING_CENTRE] = centre;
    }
}

gk_status gk_simplify_vote(gk_context *context, const int64_t weights[GK_ISING_SITES],
                           int64_t simple[GK_ISING_SITES]) {
    int64_t neighbours = 0;
    for (int site = 0; site < GK_ISING_SITES; site++)
        neighbours += site == GK_ISING_CENTRE ? 0 : llabs(weights[site]);
    if (weights[GK_ISING_CENTRE] > neighbours) { /* Nothing ever flips. */
        memset(simple, 0, GK_ISING_SITES * sizeof *simple);
        simple[GK_ISING_CENTRE] = 1;
        return GK_OK;
    }
    search *s;
    GK_TRY(gk_malloc(context, sizeof *s, (void **)&s));
    memcpy(simple, weights, GK_ISING_SITES * sizeof *simple);
    prepare(s, weights);
    try_scales(s, weights, simple);
    free(s);
    return GK_OK;
}

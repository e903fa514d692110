/* Tridiagonal systems, solved as chains of resistors.
 *
 * An edge joins two points, and holds a part of the excess diagonal and of the source of each.
 * Eliminating the point between two edges gives another edge, by sums and products of positive
 * numbers alone. Segments are condensed side by side, tier upon tier, until one edge is left; its
 * ends are solved, with the sides; and the tiers are expanded again.
 *
 * A back end first defines gk_lanes, the numbers of the lines that it works on at once; and
 * gk_bundle, which names those lines in `first` and holds their `excess`, with gk_read_point,
 * gk_write_point and gk_lane_of.
 */
#ifndef GK_CORE_POISSON_CHAIN_H
#define GK_CORE_POISSON_CHAIN_H

#include "core/poisson/lines.h"

typedef struct gk_edge {
    gk_lanes link, excess[2], source[2];
} gk_edge;

GK_TEAM gk_lanes *gk_in_tier(const gk_chains *chains, double *array, int64_t row,
                             const gk_bundle *bundle) {
    return (gk_lanes *)(array + row * chains->columns + bundle->first);
}

GK_TEAM double gk_end_volume(const gk_chains *chains, int end) {
    return chains->sides[end].distance == 0 ? 0.5 : 1;
}

GK_TEAM gk_edge gk_stored_edge(const gk_chains *chains, const gk_bundle *bundle, int64_t index) {
    gk_lanes terms[GK_EDGE_TERMS];
    GK_UNROLL_FULLY
    for (int term = 0; term < GK_EDGE_TERMS; term++)
        terms[term] = *gk_in_tier(chains, chains->tier.edges, index * GK_EDGE_TERMS + term, bundle);
    gk_edge edge = {terms[0], {terms[1], terms[2]}, {terms[3], terms[4]}};
    return edge;
}

typedef struct gk_segment {
    bool is_lowest;
    int64_t start, count; /* Its first edge, and how many the tier has from there on. */
    gk_lanes points[GK_SEGMENT];
} gk_segment;

/* The lowest tier's points are all read first, so that the reads overlap. */
GK_TEAM void gk_open_segment(const gk_chains *chains, bool is_lowest, const gk_bundle *bundle,
                             int64_t number, gk_segment *segment) {
    segment->is_lowest = is_lowest;
    segment->start = number * GK_SEGMENT;
    segment->count = chains->tier.edge_count - segment->start;
    GK_UNROLL
    for (int at = 0; at < GK_SEGMENT; at++)
        if (is_lowest && (at == 0 || at < segment->count))
            segment->points[at] = gk_read_point(&chains->lines, bundle, segment->start + at);
}

/* An edge of the lines themselves holds all of its low point, and nothing of its high one. */
GK_TEAM gk_edge gk_edge_at(const gk_chains *chains, const gk_bundle *bundle,
                           const gk_segment *segment, int at) {
    if (!segment->is_lowest)
        return gk_stored_edge(chains, bundle, segment->start + at);
    gk_lanes zero = {0};
    double volume = segment->start + at == 0 ? gk_end_volume(chains, GK_LOW) : 1;
    gk_lanes source = segment->points[at] * (chains->scale * volume);
    gk_edge edge = {zero + 1, {bundle->excess * volume, zero}, {source, zero}};
    return edge;
}

/* The point between two edges is own + low * (the low end) + high * (the high end). */
typedef struct gk_middle {
    gk_lanes own, low, high;
} gk_middle;

GK_TEAM gk_middle gk_eliminate(gk_edge *joined, gk_edge next) {
    gk_lanes excess = joined->excess[GK_HIGH] + next.excess[GK_LOW];
    gk_lanes source = joined->source[GK_HIGH] + next.source[GK_LOW];
    gk_lanes inverse = 1 / (joined->link + next.link + excess);
    gk_middle middle = {source * inverse, joined->link * inverse, next.link * inverse};
    joined->link *= middle.high;
    joined->excess[GK_LOW] += middle.low * excess;
    joined->source[GK_LOW] += middle.low * source;
    joined->excess[GK_HIGH] = next.excess[GK_HIGH] + middle.high * excess;
    joined->source[GK_HIGH] = next.source[GK_HIGH] + middle.high * source;
    return middle;
}

GK_TEAM void gk_condense(const gk_chains *chains, bool is_lowest, const gk_bundle *bundle,
                         int64_t number) {
    gk_segment segment;
    gk_open_segment(chains, is_lowest, bundle, number, &segment);
    gk_edge joined = gk_edge_at(chains, bundle, &segment, 0);
    GK_UNROLL
    for (int at = 1; at < GK_SEGMENT; at++)
        if (at < segment.count)
            gk_eliminate(&joined, gk_edge_at(chains, bundle, &segment, at));
    gk_lanes terms[GK_EDGE_TERMS] = {joined.link, joined.excess[GK_LOW], joined.excess[GK_HIGH],
                                     joined.source[GK_LOW], joined.source[GK_HIGH]};
    GK_UNROLL_FULLY
    for (int term = 0; term < GK_EDGE_TERMS; term++)
        *gk_in_tier(chains, chains->above.edges, number * GK_EDGE_TERMS + term, bundle) =
            terms[term];
}

GK_TEAM void gk_write_value(const gk_chains *chains, bool is_lowest, const gk_bundle *bundle,
                            int64_t index, gk_lanes value) {
    if (is_lowest)
        gk_write_point(&chains->lines, bundle, index, value);
    else
        *gk_in_tier(chains, chains->tier.values, index, bundle) = value;
}

GK_TEAM void gk_expand(const gk_chains *chains, bool is_lowest, const gk_bundle *bundle,
                       int64_t number) {
    gk_segment segment;
    gk_open_segment(chains, is_lowest, bundle, number, &segment);
    int64_t start = segment.start, count = segment.count;
    gk_lanes low = *gk_in_tier(chains, chains->above.values, number, bundle);
    gk_lanes value = *gk_in_tier(chains, chains->above.values, number + 1, bundle);
    gk_lanes known[GK_SEGMENT], high[GK_SEGMENT];
    gk_edge joined = gk_edge_at(chains, bundle, &segment, 0);
    GK_UNROLL
    for (int at = 1; at < GK_SEGMENT; at++) {
        if (at < count) {
            gk_edge next = gk_edge_at(chains, bundle, &segment, at);
            gk_middle middle = gk_eliminate(&joined, next);
            known[at] = middle.own + middle.low * low;
            high[at] = middle.high;
        }
    }
    if (count <= GK_SEGMENT)
        gk_write_value(chains, is_lowest, bundle, start + count, value);
    GK_UNROLL
    for (int at = GK_SEGMENT - 1; at > 0; at--) {
        if (at < count) {
            value = known[at] + high[at] * value;
            gk_write_value(chains, is_lowest, bundle, start + at, value);
        }
    }
    gk_write_value(chains, is_lowest, bundle, start, low);
}

/* A chain with no excess at all floats, and its low end is set to 0. */
GK_TEAM gk_lanes gk_quotient_or_zero(gk_lanes source, gk_lanes excess) {
    for (int lane = 0; lane < (int)(sizeof(gk_lanes) / sizeof(double)); lane++)
        gk_lane_of(source, lane) =
            gk_lane_of(excess, lane) > 0 ? gk_lane_of(source, lane) / gk_lane_of(excess, lane) : 0;
    return source;
}

GK_TEAM void gk_solve_ends(const gk_chains *chains, const gk_bundle *bundle) {
    bool wraps = chains->sides[GK_LOW].condition == GK_PERIODIC;
    double walls[2] = {wraps ? 0 : chains->sides[GK_LOW].wall,
                       wraps ? 0 : chains->sides[GK_HIGH].wall};
    int64_t last = chains->lines.length - 1;
    double volume = gk_end_volume(chains, GK_HIGH) * (last ? 1 : gk_end_volume(chains, GK_LOW));
    gk_lanes excess = bundle->excess * volume + walls[GK_HIGH];
    gk_lanes source = gk_read_point(&chains->lines, bundle, last) * (chains->scale * volume);
    if (last == 0) {
        gk_write_point(&chains->lines, bundle, 0,
                       gk_quotient_or_zero(source, excess + walls[GK_LOW]));
        return;
    }
    gk_edge edge = gk_stored_edge(chains, bundle, 0);
    gk_lanes link = edge.link + (wraps ? 1 : 0);
    excess += edge.excess[GK_HIGH];
    source += edge.source[GK_HIGH];
    gk_lanes share = link / (link + excess);
    gk_lanes low = gk_quotient_or_zero(edge.source[GK_LOW] + share * source,
                                       edge.excess[GK_LOW] + walls[GK_LOW] + share * excess);
    gk_write_value(chains, false, bundle, 0, low);
    gk_write_value(chains, false, bundle, 1, source / (link + excess) + share * low);
}

GK_TEAM void gk_run_chain_pass(const gk_chains *chains, gk_chain_pass pass, bool is_lowest,
                               const gk_bundle *bundle, int64_t segment) {
    if (pass == GK_CONDENSE)
        gk_condense(chains, is_lowest, bundle, segment);
    else if (pass == GK_EXPAND)
        gk_expand(chains, is_lowest, bundle, segment);
    else
        gk_solve_ends(chains, bundle);
}

#endif

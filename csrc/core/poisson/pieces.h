/* Floating pieces: parts of the domain that no Dirichlet side or fixed point holds.
 *
 * A union-find labels them; when all are joined, a root's label becomes FIRST_NUMBER less its
 * piece's number. A piece's sums are whole numbers, so the order in which threads add does not
 * matter.
 */
#ifndef GK_CORE_POISSON_PIECES_H
#define GK_CORE_POISSON_PIECES_H

#include "core/poisson/equation.h"
#include "core/union.h"

enum { GK_FIRST_NUMBER = GK_HELD - 1 };

/* Values count in units of their member's sum of magnitudes over GK_WHOLE, and what that leaves in
 * units GK_FRACTION times smaller. Neither sum overflows below 2**39 points. */
#define GK_WHOLE 0x1p61
#define GK_FRACTION 0x1p24

typedef struct gk_piece {
    int64_t whole, fraction, magnitude, eighths_of_volume;
    double mean;
} gk_piece;

/* ---- Labels ---- */

GK_INLINE void gk_label(gk_visit *visit) {
    const gk_on_grid *on = &visit->step->on_grid;
    const gk_point *point = &visit->point;
    bool is_held = !gk_is_free(on->medium[point->index]);
    GK_EACH_AXIS (axis, visit->axis) {
        GK_EACH_END (end) {
            is_held |= gk_medium_beyond(on, point, axis, end) == 0 &&
                       gk_pull(&on->grid, point, axis, end) > 0;
        }
    }
    on->pieces.labels[point->index] = is_held ? (int64_t)GK_HELD : point->index;
}

GK_INLINE void gk_join(gk_visit *visit) {
    const gk_on_grid *on = &visit->step->on_grid;
    const gk_point *point = &visit->point;
    GK_EACH_AXIS (axis, visit->axis) {
        if (gk_is_free(on->medium[point->index]) &&
            gk_is_free(gk_medium_beyond(on, point, axis, GK_LOW)))
            gk_unite(on->pieces.labels, point->index, point->index + point->toward[axis][GK_LOW],
                     GK_LATEST);
    }
}

GK_INLINE void gk_flatten(gk_visit *visit) {
    int64_t *labels = visit->step->on_grid.pieces.labels, index = visit->point.index;
    gk_atomic_min(&labels[index], gk_find_root(labels, index, GK_LATEST));
}

GK_INLINE void gk_number(gk_visit *visit) {
    const gk_pieces *pieces = &visit->step->on_grid.pieces;
    if (pieces->labels[visit->point.index] == visit->point.index)
        pieces->labels[visit->point.index] = GK_FIRST_NUMBER - gk_atomic_add(pieces->counter, 1);
}

/* Null for a point that does not float. */
GK_INLINE gk_piece *gk_piece_at(const gk_pieces *pieces, int64_t member, int64_t index) {
    int64_t label = pieces->labels ? pieces->labels[index] : (int64_t)GK_FIRST_NUMBER;
    if (label == GK_HELD)
        return NULL;
    int64_t number = GK_FIRST_NUMBER - (label >= 0 ? pieces->labels[label] : label);
    return &pieces->totals[member * pieces->count + number];
}

/* ---- Means. The step before leaves the sum of `u`'s magnitudes. ---- */

GK_INLINE void gk_hand_in(gk_piece *piece, const gk_piece *share) {
    if (!piece)
        return;
    gk_atomic_add(&piece->whole, share->whole);
    gk_atomic_add(&piece->fraction, share->fraction);
    gk_atomic_add(&piece->magnitude, share->magnitude);
    gk_atomic_add(&piece->eighths_of_volume, share->eighths_of_volume);
}

/* A source is weighted by volume; a solution is not. */
GK_INLINE void gk_total_pieces(const gk_on_grid *on, const gk_member *states, int64_t member,
                               int64_t start, int64_t end, int64_t stride) {
    const gk_grid *grid = &on->grid;
    double magnitude = states[member].sums[1] > 0 ? states[member].sums[1] : 1;
    if (!(states[member].sums[1] < INFINITY))
        return;
    bool is_weighted = false;
    GK_EACH_AXIS (axis, grid->first) {
        GK_EACH_END (side) {
            is_weighted |= grid->sides[axis][side].distance == 0;
        }
    }
    const gk_piece nothing = {0, 0, 0, 0, 0};
    gk_piece *current = NULL, share = nothing;
    for (int64_t index = start; index < end; index += stride) {
        gk_piece *piece = gk_piece_at(&on->pieces, member, index);
        if (!piece)
            continue;
        if (piece != current) {
            gk_hand_in(current, &share);
            current = piece;
            share = nothing;
        }
        double volume = 1;
        if (is_weighted && on->pieces.of_source) {
            gk_point point = gk_point_of(&grid->box, member, index);
            volume = gk_volume(grid, &point, grid->first);
        }
        double value = on->u[member * grid->box.points + index] / magnitude * (volume * GK_WHOLE);
        int64_t whole = (int64_t)value;
        share.whole += whole;
        share.fraction += (int64_t)((value - (double)whole) * GK_FRACTION);
        share.magnitude += whole < 0 ? 1 - whole : 1 + whole;
        share.eighths_of_volume += (int64_t)(8 * volume);
    }
    gk_hand_in(current, &share);
}

/* An imbalance as a word that falls as its size grows, with its sign in the lowest bit. */
GK_INLINE int64_t gk_encode_imbalance(double mean) {
    return -(int64_t)((gk_bits_of_double(fabs(mean)) & ~(uint64_t)1) | (mean < 0));
}

GK_INLINE double gk_decode_imbalance(int64_t word) {
    return gk_double_of_bits((uint64_t)-word) * (-word & 1 ? -1 : 1);
}

/* Visits pieces, not points. */
GK_INLINE void gk_average(gk_visit *visit) {
    const gk_pieces *pieces = &visit->step->on_grid.pieces;
    gk_piece *piece = &pieces->totals[visit->point.place];
    double total = (double)piece->whole + (double)piece->fraction / GK_FRACTION;
    piece->mean = 8 * total / (double)piece->eighths_of_volume / GK_WHOLE * visit->member->sums[1];
    if (pieces->of_source && fabs(total) > pieces->rounding * (double)piece->magnitude)
        gk_atomic_min(pieces->counter, gk_encode_imbalance(piece->mean));
}

GK_INLINE void gk_subtract(gk_visit *visit) {
    const gk_on_grid *on = &visit->step->on_grid;
    const gk_piece *piece = gk_piece_at(&on->pieces, visit->point.member, visit->point.index);
    double value = on->u[visit->point.place] - (piece ? piece->mean : 0);
    on->target[visit->point.place] = value;
    gk_count_value(visit, value);
}

#endif

/* The stages of a mixed-radix FFT, in place. Run forward they leave the frequencies in
 * digit-reversed order, and run backward they start from that order.
 *
 * A back end first defines gk_lanes, the numbers of the lines that it works on at once;
 * gk_cell, with a `real` and an `imaginary` gk_lanes; and gk_cell_at(gk_bank, position).
 */
#ifndef GK_CORE_POISSON_BUTTERFLY_H
#define GK_CORE_POISSON_BUTTERFLY_H

#include "core/poisson/lines.h"

GK_TEAM gk_cell gk_cell_of(gk_lanes real, gk_lanes imaginary) {
    gk_cell cell = {real, imaginary};
    return cell;
}

GK_TEAM gk_cell gk_plus(gk_cell a, gk_cell b) {
    return gk_cell_of(a.real + b.real, a.imaginary + b.imaginary);
}

GK_TEAM gk_cell gk_minus(gk_cell a, gk_cell b) {
    return gk_cell_of(a.real - b.real, a.imaginary - b.imaginary);
}

GK_TEAM gk_cell gk_times_i(gk_cell a) { return gk_cell_of(-a.imaginary, a.real); }

GK_TEAM gk_cell gk_stretched(gk_cell a, double factor) {
    return gk_cell_of(a.real * factor, a.imaginary * factor);
}

GK_TEAM gk_cell gk_plus_stretched(gk_cell sum, gk_cell a, double factor) {
    return gk_cell_of(GK_MULTIPLY_ADD(a.real, factor, sum.real),
                      GK_MULTIPLY_ADD(a.imaginary, factor, sum.imaginary));
}

GK_TEAM gk_cell gk_times(gk_cell a, gk_complex factor) {
    return gk_plus_stretched(gk_stretched(a, factor.real), gk_times_i(a), factor.imaginary);
}

/* A butterfly's cells, and the factors, if any, for what it reads and for what it writes. */
typedef struct gk_butterfly {
    gk_bank bank;
    int first, span;
    const gk_complex *before, *after;
    int factor_stride;
} gk_butterfly;

GK_TEAM void gk_put(const gk_butterfly *butterfly, int place, gk_cell cell) {
    if (butterfly->after && place > 0)
        cell = gk_times(cell, butterfly->after[(int64_t)place * butterfly->factor_stride]);
    *gk_cell_at(butterfly->bank, butterfly->first + place * butterfly->span) = cell;
}

GK_TEAM gk_cell gk_turned_by_eighths(gk_cell a, int eighths) {
    if (eighths % 2)
        a = gk_stretched(gk_plus(a, gk_times_i(a)), M_SQRT1_2);
    return eighths >= 2 ? gk_times_i(a) : a;
}

GK_TEAM void gk_even_butterfly(const gk_butterfly *butterfly, gk_cell *cells, int radix) {
    GK_UNROLL_FULLY
    for (int round = 1; round <= 3; round++) {
        int half = radix >> round;
        GK_UNROLL_FULLY
        for (int at = 0; at < radix; at++) {
            if (half == 0 || at & half)
                continue;
            gk_cell difference = gk_minus(cells[at], cells[at + half]);
            cells[at] = gk_plus(cells[at], cells[at + half]);
            cells[at + half] = gk_turned_by_eighths(difference, at % half * 4 / half);
        }
    }
    GK_UNROLL_FULLY
    for (int at = 0; at < radix; at++) {
        int reversed = (at & 1) << 2 | (at & 2) | at >> 2;
        gk_put(butterfly, reversed * radix / 8, cells[at]);
    }
}

/* Outputs k and radix - k share their sums of cosines and of sines. */
GK_TEAM void gk_odd_butterfly(const gk_butterfly *butterfly, gk_cell *cells, int radix,
                              const gk_complex *roots) {
    int half = radix / 2;
    gk_cell total = cells[0];
    GK_UNROLL_FULLY
    for (int j = 1; j <= half; j++) {
        gk_cell difference = gk_minus(cells[j], cells[radix - j]);
        cells[j] = gk_plus(cells[j], cells[radix - j]);
        cells[radix - j] = difference;
        total = gk_plus(total, cells[j]);
    }
    gk_put(butterfly, 0, total);
    GK_UNROLL
    for (int k = 1; k <= half; k++) {
        gk_cell cosines = gk_plus_stretched(cells[0], cells[1], roots[k - 1].real);
        gk_cell sines = gk_stretched(cells[radix - 1], roots[k - 1].imaginary);
        GK_UNROLL_FULLY
        for (int j = 2; j <= half; j++) {
            int turn = j * k % radix;
            if (turn == 0) {
                cosines = gk_plus(cosines, cells[j]);
                continue;
            }
            gk_complex root = roots[(turn <= half ? turn : radix - turn) - 1];
            cosines = gk_plus_stretched(cosines, cells[j], root.real);
            sines = gk_plus_stretched(sines, cells[radix - j],
                                      turn <= half ? root.imaginary : -root.imaginary);
        }
        gk_put(butterfly, k, gk_plus(cosines, gk_times_i(sines)));
        gk_put(butterfly, radix - k, gk_minus(cosines, gk_times_i(sines)));
    }
}

/* Every `step`-th butterfly from `start`. */
GK_TEAM void gk_run_butterflies(const gk_transform *transform, gk_bank bank, gk_stage stage,
                                int radix, bool backward, int start, int step) {
    int count = transform->size / radix;
    bool filters = backward && stage.span == 1;
    for (int index = start; index < count; index += step) {
        int offset = (int)((unsigned)index % (unsigned)stage.span);
        const gk_complex *factors = filters          ? transform->filter + index
                                    : stage.twiddles ? stage.twiddles + offset
                                                     : NULL;
        gk_butterfly butterfly = {bank,
                                  (index - offset) * radix + offset,
                                  stage.span,
                                  backward ? factors : NULL,
                                  backward ? NULL : factors,
                                  filters ? count : stage.span};
        gk_cell cells[GK_MAX_RADIX];
        GK_UNROLL_FULLY
        for (int at = 0; at < radix; at++) {
            cells[at] = *gk_cell_at(bank, butterfly.first + at * stage.span);
            if (butterfly.before)
                cells[at] =
                    gk_times(cells[at], butterfly.before[(int64_t)at * butterfly.factor_stride]);
        }
        if (radix % 2 == 0)
            gk_even_butterfly(&butterfly, cells, radix);
        else
            gk_odd_butterfly(&butterfly, cells, radix, transform->roots + GK_FIRST_ROOT(radix));
    }
}

GK_TEAM int gk_pass_count(const gk_transform *transform) {
    return transform->stage_count * (transform->filter ? 2 : 1);
}

GK_TEAM void gk_run_pass(const gk_transform *transform, gk_bank bank, int pass, int start,
                         int step) {
    bool backward = pass >= transform->stage_count;
    gk_stage stage = transform->stages[backward ? 2 * transform->stage_count - 1 - pass : pass];
    switch (stage.radix) {
#define GK_RADIX_CASE(radix)                                                                       \
    case radix: gk_run_butterflies(transform, bank, stage, radix, backward, start, step); break;
        GK_RADICES(GK_RADIX_CASE)
    default: break;
    }
}

GK_TEAM gk_cell gk_result_at(const gk_transform *transform, gk_bank bank, int k) {
    int mirror = k + transform->length;
    return gk_plus(gk_times(*gk_cell_at(bank, transform->picks[k]), transform->after[k]),
                   gk_times(*gk_cell_at(bank, transform->picks[mirror]), transform->after[mirror]));
}

#endif

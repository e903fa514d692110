/* The passes of a mixed-radix FFT, in place.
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

GK_TEAM gk_cell gk_multiplied(gk_cell a, gk_complex factor) {
    return gk_plus_stretched(gk_stretched(a, factor.real), gk_times_i(a), factor.imaginary);
}

typedef struct gk_butterfly {
    gk_bank bank;
    int first, span;
} gk_butterfly;

GK_TEAM gk_cell *gk_wing(const gk_butterfly *butterfly, int place) {
    return gk_cell_at(butterfly->bank, butterfly->first + place * butterfly->span);
}

GK_TEAM gk_cell gk_turned_by_sixteenths(gk_cell a, int sixteenths) {
    const double cosine = 0.92387953251128675613, sine = 0.38268343236508977173;
    if (sixteenths % 4 == 2)
        a = gk_stretched(gk_plus(a, gk_times_i(a)), M_SQRT1_2);
    if (sixteenths % 2 == 1) {
        gk_complex root = {sixteenths % 4 == 1 ? cosine : sine,
                           sixteenths % 4 == 1 ? sine : cosine};
        a = gk_multiplied(a, root);
    }
    return sixteenths >= 4 ? gk_times_i(a) : a;
}

/* A DFT of up to 16 cells that lie `stride` apart. It leaves them in bit-reversed order. */
GK_TEAM void gk_even_butterfly(gk_cell *cells, int even, int stride) {
    GK_UNROLL_FULLY
    for (int round = 1; round <= 4; round++) {
        int half = even >> round;
        GK_UNROLL_FULLY
        for (int at = 0; at < even; at++) {
            if (half == 0 || at & half)
                continue;
            int low = at * stride, high = (at + half) * stride;
            gk_cell difference = gk_minus(cells[low], cells[high]);
            cells[low] = gk_plus(cells[low], cells[high]);
            cells[high] = gk_turned_by_sixteenths(difference, at % half * 8 / half);
        }
    }
}

/* A DFT whose result k goes to place `first` + k * `even`, around the radix. Results k and odd - k
 * share their sums of cosines and of sines. */
GK_TEAM void gk_odd_butterfly(const gk_butterfly *butterfly, gk_cell *cells, int odd, int even,
                              int first, const gk_complex *roots) {
    int half = odd / 2, radix = odd * even;
    gk_cell total = cells[0];
    GK_UNROLL_FULLY
    for (int j = 1; j <= half; j++) {
        gk_cell difference = gk_minus(cells[j], cells[odd - j]);
        cells[j] = gk_plus(cells[j], cells[odd - j]);
        cells[odd - j] = difference;
        total = gk_plus(total, cells[j]);
    }
    *gk_wing(butterfly, first) = total;
    GK_UNROLL
    for (int k = 1; k <= half; k++) {
        gk_cell cosines = gk_plus_stretched(cells[0], cells[1], roots[k - 1].real);
        gk_cell sines = gk_stretched(cells[odd - 1], roots[k - 1].imaginary);
        GK_UNROLL_FULLY
        for (int j = 2; j <= half; j++) {
            int turn = j * k % odd;
            if (turn == 0) {
                cosines = gk_plus(cosines, cells[j]);
                continue;
            }
            gk_complex root = roots[(turn <= half ? turn : odd - turn) - 1];
            cosines = gk_plus_stretched(cosines, cells[j], root.real);
            sines = gk_plus_stretched(sines, cells[odd - j],
                                      turn <= half ? root.imaginary : -root.imaginary);
        }
        *gk_wing(butterfly, (first + k * even) % radix) = gk_plus(cosines, gk_times_i(sines));
        *gk_wing(butterfly, (first + (odd - k) * even) % radix) =
            gk_minus(cosines, gk_times_i(sines));
    }
}

/* The radix's odd part and its power of two are coprime, so no twiddles come between their DFTs. */
GK_TEAM void gk_run_butterfly(gk_bank bank, gk_pass pass, int radix, int number,
                              const gk_complex *roots) {
    int even = radix & -radix, odd = radix / even;
    gk_butterfly butterfly = {bank, gk_first_cell(pass, number), pass.span};
    gk_cell cells[GK_MAX_RADIX];
    GK_UNROLL_FULLY
    for (int at = 0; at < radix; at++)
        cells[at % even * odd + at % odd] = *gk_wing(&butterfly, at);
    if (pass.factors) {
        const gk_complex *factors = pass.factors + (unsigned)number % (unsigned)pass.period;
        GK_UNROLL_FULLY
        for (int at = 0; at < radix; at++) {
            gk_cell *cell = &cells[at % even * odd + at % odd];
            *cell = gk_multiplied(*cell, factors[(int64_t)at * pass.period]);
        }
    }
    GK_UNROLL_FULLY
    for (int at = 0; at < odd; at++)
        gk_even_butterfly(cells + at, even, odd);
    GK_UNROLL_FULLY
    for (int at = 0; at < even; at++) {
        int reversed = ((at & 1) << 3 | (at & 2) << 1 | (at & 4) >> 1 | at >> 3) * even / 16;
        gk_odd_butterfly(&butterfly, cells + (int64_t)at * odd, odd, even, reversed * odd,
                         roots + GK_FIRST_ROOT(odd));
    }
}

/* Every `step`-th butterfly from `start`. */
GK_TEAM void gk_run_pass(const gk_transform *transform, gk_bank bank, gk_pass pass, int start,
                         int step) {
    switch (pass.radix) {
#define GK_RADIX_CASE(radix)                                                                       \
    case radix:                                                                                    \
        for (int number = start; number < transform->size / (radix); number += step)               \
            gk_run_butterfly(bank, pass, radix, number, transform->roots);                         \
        break;
        GK_RADICES(GK_RADIX_CASE)
    default: break;
    }
}

GK_TEAM gk_cell gk_result_at(const gk_transform *transform, gk_bank bank, int k) {
    int mirror = k + transform->length;
    return gk_plus(
        gk_multiplied(*gk_cell_at(bank, transform->picks[k]), transform->after[k]),
        gk_multiplied(*gk_cell_at(bank, transform->picks[mirror]), transform->after[mirror]));
}

#endif

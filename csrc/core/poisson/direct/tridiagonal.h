/* The arguments of one pass of the tridiagonal solve, which tridiagonal.inc explains. */
#ifndef GK_CORE_POISSON_DIRECT_TRIDIAGONAL_H
#define GK_CORE_POISSON_DIRECT_TRIDIAGONAL_H

#include "core/poisson/direct/cell.h"
#include "core/poisson/direct/lines.h"

enum {
    GK_TRIDIAG_SEGMENT = 16, /* The elements that are reduced to one. */
    GK_TRIDIAG_ELEMENT_VALUES = 5,
    GK_TRIDIAG_LINE_PADDING = 8, /* The lanes of the widest vector. */
};

/* A reduction level. Level 0 is the lines themselves, and its arrays are null. */
typedef struct gk_tridiag_level {
    int64_t element_count;
    double *elements; /* [element_count][GK_TRIDIAG_ELEMENT_VALUES][padded_lines] */
    double *solution; /* [element_count + 1][padded_lines] */
} gk_tridiag_level;

typedef enum gk_tridiag_phase {
    GK_TRIDIAG_REDUCE,          /* From `level` to `reduced`. */
    GK_TRIDIAG_SOLVE_ENDS,      /* On the last level, which has one element. */
    GK_TRIDIAG_BACK_SUBSTITUTE, /* From `reduced` to `level`. */
} gk_tridiag_phase;

/* A line belongs to one Fourier mode on each of the other two axes. At its inner points,
 *
 *     -x[i - 1] + (2 + row sum) x[i] - x[i + 1] = rhs_scale * input[i].
 *
 * At an end, the side's conductance replaces the missing neighbour. An end that lies on its side
 * has a volume of 1/2, which multiplies its row sum and input. On a general axis, `cells` gives all
 * the conductances and volumes instead. */
typedef struct gk_tridiag_pass {
    gk_poisson_lines lines;
    int64_t padded_lines;
    gk_poisson_side sides[2];
    const gk_direct_cell *cells; /* May be null. */
    double cell_scale;           /* Brings their conductances to the unit above. */
    /* A line's row sum is the sum of its modes' eigenvalues on the other two axes. */
    const double *outer_eigenvalues, *inner_eigenvalues;
    int64_t inner_count;
    double rhs_scale;
    gk_tridiag_phase phase;
    gk_tridiag_level level, reduced;
} gk_tridiag_pass;

typedef struct gk_tridiag_modes {
    int64_t outer, inner;
} gk_tridiag_modes;

GK_INLINE gk_tridiag_modes gk_tridiag_modes_of(const gk_tridiag_pass *pass, int64_t line) {
    line %= pass->lines.count;
    gk_tridiag_modes modes = {line / pass->inner_count, line % pass->inner_count};
    return modes;
}

GK_INLINE double gk_tridiag_row_sum(const gk_tridiag_pass *pass, gk_tridiag_modes modes) {
    return pass->outer_eigenvalues[modes.outer] + pass->inner_eigenvalues[modes.inner];
}

/* In each line. All are independent. */
GK_INLINE int64_t gk_tridiag_segment_count(const gk_tridiag_pass *pass) {
    return pass->phase == GK_TRIDIAG_SOLVE_ENDS ? 1 : pass->reduced.element_count;
}

#endif

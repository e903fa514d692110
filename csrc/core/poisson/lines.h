/* The direct solver's two kinds of work along an axis: transforms and tridiagonal systems. */
#ifndef GK_CORE_POISSON_LINES_H
#define GK_CORE_POISSON_LINES_H

#include "core/poisson/grid.h"

/* The lines along one axis of a batch. `target` may be `source`. */
typedef struct gk_lines {
    const double *source;
    double *target;
    int64_t members, count; /* `count` is for each member. */
    int64_t length, stride;
} gk_lines;

/* Lines are numbered through all members. */
GK_INLINE int64_t gk_line_start(const gk_lines *lines, int64_t line) {
    return line / lines->stride * lines->stride * lines->length + line % lines->stride;
}

/* ---- Transforms: fourier.c says what the tables hold, and butterfly.h runs the passes ---- */

typedef struct __attribute__((aligned(16))) gk_complex {
    double real, imaginary;
} gk_complex;

/* In the order in which they are tried, from the last stage back. An odd radix there meets
 * no bank conflicts. */
#define GK_RADICES(X)                                                                              \
    X(19) X(17) X(13) X(11) X(9) X(7) X(12) X(10) X(6) X(5) X(3) X(16) X(8) X(4) X(2)

enum { GK_MAX_RADIX = 19, GK_MAX_STAGES = 16 };

/* Where root 1 of an odd number is kept. Those up to half that number follow it. */
#define GK_FIRST_ROOT(odd) ((odd) / 2 * ((odd) / 2 - 1) / 2)

/* Butterfly b joins `radix` cells that lie `span` apart, each first multiplied by its factor. */
typedef struct gk_pass {
    int radix, span, period;
    gk_complex *factors; /* [radix][b % period], or null for none. */
} gk_pass;

GK_INLINE int gk_first_cell(gk_pass pass, int butterfly) {
    int offset = (int)((unsigned)butterfly % (unsigned)pass.span);
    return (butterfly - offset) * pass.radix + offset;
}

/* Two real lines go in as one complex line: value j, times before[j], in cell j, and zeros in the
 * other cells. After the passes, result k is after[k] times the cell picks[k], plus the same with
 * k + length. */
typedef struct gk_transform {
    int length, size, pass_count;
    gk_pass passes[2 * GK_MAX_STAGES];
    gk_complex *before, *after;
    int32_t *picks;
    gk_complex roots[GK_FIRST_ROOT(GK_MAX_RADIX + 2)];
} gk_transform;

/* ---- Tridiagonal systems: chain.h ---- */

enum {
    GK_SEGMENT = 16, /* Edges that become one on the next tier. */
    GK_EDGE_TERMS = 5,
    GK_LINE_PADDING = 8, /* The widest vector. */
};

/* A tier's arrays have a column for each line. Those of tier 0 are null: it is the lines. */
typedef struct gk_tier {
    int64_t edge_count;
    double *edges;  /* [edge_count][GK_EDGE_TERMS] */
    double *values; /* [edge_count + 1] */
} gk_tier;

typedef enum gk_chain_pass { GK_CONDENSE, GK_SOLVE_ENDS, GK_EXPAND } gk_chain_pass;

typedef struct gk_chains {
    gk_lines lines;
    int64_t columns;
    gk_side sides[2];
    /* A line's diagonal exceeds its links by one eigenvalue for each of the other axes. */
    const double *outer_eigenvalues, *inner_eigenvalues;
    int64_t inner_count;
    double scale; /* For the source. */
    gk_chain_pass pass;
    gk_tier tier, above;
} gk_chains;

typedef struct gk_line_modes {
    int64_t outer, inner;
} gk_line_modes;

GK_INLINE gk_line_modes gk_modes_of_line(const gk_chains *chains, int64_t line) {
    line %= chains->lines.count;
    gk_line_modes modes = {line / chains->inner_count, line % chains->inner_count};
    return modes;
}

GK_INLINE double gk_line_excess(const gk_chains *chains, gk_line_modes modes) {
    return chains->outer_eigenvalues[modes.outer] + chains->inner_eigenvalues[modes.inner];
}

GK_INLINE int64_t gk_segment_count(const gk_chains *chains) {
    return chains->pass == GK_SOLVE_ENDS ? 1 : chains->above.edge_count;
}

#endif

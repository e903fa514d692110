/* The arguments of the back ends' operations on a panel: a few columns, eliminated together. */
#ifndef GK_CORE_MODULAR_PANEL_H
#define GK_CORE_MODULAR_PANEL_H

#include "core/modular/matrix.h"

enum { GK_MOD_PANEL_WIDTH = 32 };

/* Pivot i is at (rows[i], columns[i]) of the panel. The *pivot block* is the invertible submatrix
 * with these rows and columns. */
typedef struct gk_mod_pivots {
    int count;
    int columns[GK_MOD_PANEL_WIDTH];
    int64_t rows[GK_MOD_PANEL_WIDTH];
    /* With its rows and columns in this order, the block's determinant is the product of these
     * fractions. */
    uint64_t numerators[GK_MOD_PANEL_WIDTH], denominators[GK_MOD_PANEL_WIDTH];
} gk_mod_pivots;

/* One search for pivots. All three matrices hold residues, in one unsigned dtype. */
typedef struct gk_mod_panel {
    gk_mod_ring ring;
    gk_mod_matrix entries;
    /* The search covers `rows` rows: the first `kept_rows`, which hold the pivots of earlier
     * searches, and then those after a gap of `skipped_rows`. */
    int64_t rows, kept_rows, skipped_rows;
    int width;

    /* The results: */
    gk_mod_pivots *pivots; /* In mapped memory, which the search only writes. */
    /* The pivot-block inverse, with one row for each column of the panel: 0 for a free column. */
    gk_mod_matrix block_inverse;
    /* That inverse without the free columns' rows, minus the identity: the pivot rows of the update
     * in gauss_jordan.h. */
    gk_mod_matrix update;
} gk_mod_panel;

/* Swaps rows first[i] and second[i], for each i < count in turn. */
typedef struct gk_mod_row_swaps {
    gk_mod_matrix matrix;
    int64_t columns;
    int count;
    int64_t first[GK_MOD_PANEL_WIDTH], second[GK_MOD_PANEL_WIDTH];
} gk_mod_row_swaps;

/* Does swap i in one column. */
GK_INLINE void gk_mod_swap_entries(const gk_mod_row_swaps *swaps, int i, int64_t column) {
    int size = swaps->matrix.dtype.size;
    char *first = gk_mod_address(&swaps->matrix, 0, swaps->first[i], column);
    char *second = gk_mod_address(&swaps->matrix, 0, swaps->second[i], column);
    uint64_t saved = gk_load(first, size, 0);
    gk_store(first, size, 0, gk_load(second, size, 0));
    gk_store(second, size, 0, saved);
}

#endif

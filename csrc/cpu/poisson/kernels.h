/* The Poisson kernels that are compiled for each SIMD level, and what the operations share. */
#ifndef GK_CPU_POISSON_KERNELS_H
#define GK_CPU_POISSON_KERNELS_H

#include "core/poisson/lines.h"
#include "core/poisson/step.h"
#include "core/poisson/sweeps.h"
#include "cpu/simd.h"

/* A run is up to this many points of one row, whose terms stay in L1 until they are summed. */
enum { GK_RUN_POINTS = 512 };
typedef double gk_run_terms[GK_TERMS][GK_RUN_POINTS + 8]; /* Rows 4 KiB apart would collide. */

/* Visits `count` points from `first`. */
typedef void (*gk_visitor)(const gk_step *step, const gk_member *member, const gk_point *first,
                           int count, gk_run_terms terms);

typedef struct gk_step_kernels {
    /* Null for a step that has no vector form. */
    gk_visitor (*find_visitor)(const gk_step *step, int *term_count);
    /* In the same order on every level. */
    double (*sum)(const double *terms, int count);
} gk_step_kernels;

/* Both work on `lanes` lines, or pairs of lines, from `first`. */
typedef struct gk_line_kernels {
    int lanes;
    void (*transform)(const gk_transform *transform, const gk_lines *lines, int64_t member,
                      int64_t first, void *cells);
    void (*run_chains)(const gk_chains *chains, int64_t segment, int64_t first);
} gk_line_kernels;

GK_SIMD_DECLARE(gk_step_kernels, gk_step_kernels);
GK_SIMD_DECLARE(gk_line_kernels, gk_line_kernels);

/* Where a transform keeps a cell. Without gaps, a butterfly's cells would share one cache set. */
GK_INLINE int64_t gk_padded_position(int64_t position) {
    return position + (position >> 6) + (position >> 11);
}

/* Line p of a member is paired with line p plus this. */
GK_INLINE int64_t gk_pair_count(const gk_lines *lines) { return gk_ceil_div(lines->count, 2); }

gk_status gk_cpu_run_step(gk_context *context, const gk_step *step, const gk_batch *batch);
gk_status gk_cpu_sweep_in_order(gk_context *context, const gk_sweeps *sweeps);
gk_status gk_cpu_sweep_tiles(gk_context *context, const gk_sweeps *sweeps);

#endif

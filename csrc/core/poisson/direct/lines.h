/* The lines of a batch of grids along one axis, which the direct solver works on. */
#ifndef GK_CORE_POISSON_DIRECT_LINES_H
#define GK_CORE_POISSON_DIRECT_LINES_H

#include "core/poisson/box.h"

typedef struct gk_poisson_lines {
    const double *input;
    double *output; /* May be `input`. */
    int64_t systems;
    int64_t count; /* In each system. */
    int64_t length, stride;
    const int *is_needed; /* On a GPU, work on the lines is skipped if this points to 0. */
} gk_poisson_lines;

GK_INLINE bool gk_poisson_lines_are_skipped(const gk_poisson_lines *lines) {
    return lines->is_needed && !*lines->is_needed;
}

/* Lines are numbered through all systems. */
GK_INLINE int64_t gk_poisson_line_start(const gk_poisson_lines *lines, int64_t line) {
    return line / lines->stride * lines->stride * lines->length + line % lines->stride;
}

#endif

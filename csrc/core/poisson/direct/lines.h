/* The lines of a batch of grids along one axis, which the direct solver works on. */
#ifndef GK_CORE_POISSON_DIRECT_LINES_H
#define GK_CORE_POISSON_DIRECT_LINES_H

#include "core/poisson/box.h"

typedef struct gk_poisson_lines {
    const double *input;
    double *output; /* May be `input`, if their lines are equally long. */
    int64_t systems;
    int64_t count; /* In each system. */
    int64_t length, stride;
    /* Of a line in memory. A transform reads zeros beyond the first, and stops writing at the
     * second. */
    int64_t input_length, output_length;
    const int *is_needed; /* On a GPU, work on the lines is skipped if this points to 0. */
} gk_poisson_lines;

GK_INLINE bool gk_poisson_lines_are_skipped(const gk_poisson_lines *lines) {
    return lines->is_needed && !*lines->is_needed;
}

/* Lines are numbered through all systems. `length` is theirs in memory. */
GK_INLINE int64_t gk_poisson_line_start(const gk_poisson_lines *lines, int64_t line,
                                        int64_t length) {
    return line / lines->stride * lines->stride * length + line % lines->stride;
}

/* What a convolution multiplies the modes by, in lines along axis 2 whose systems are planes. */
typedef struct gk_fft_filter {
    const double *values; /* Over `box`, which has a point for each frequency. */
    gk_box box;
    const int32_t *frequencies[GK_AXES]; /* Of the mode in each place, with no sign. */
    int first_plane, plane_count;        /* The planes repeat after that many. */
} gk_fft_filter;

GK_INLINE const double *gk_fft_filter_row(const gk_fft_filter *filter, int plane, int64_t row) {
    int64_t deep = filter->frequencies[0][(filter->first_plane + plane) % filter->plane_count];
    return filter->values +
           (deep * filter->box.shape[1] + filter->frequencies[1][row]) * filter->box.shape[2];
}

#endif

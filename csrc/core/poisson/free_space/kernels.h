/* The pointwise kernels of convolution.c. */
#ifndef GK_CORE_POISSON_FREE_SPACE_KERNELS_H
#define GK_CORE_POISSON_FREE_SPACE_KERNELS_H

#include "core/poisson/direct/lines.h"
#include "core/poisson/field.h"
#include "core/poisson/kernel.h"

/* ---- Kernel: adds a few terms to the filter, each a product of one factor for each axis ---- */

enum { GK_POISSON_FILTER_TERMS = 8 };

typedef struct gk_poisson_add_filter_terms_args {
    const double *factors[GK_AXES]; /* [term][frequency] */
    gk_box box;
    double scale;
    double *filter;
} gk_poisson_add_filter_terms_args;

GK_INLINE void gk_poisson_add_filter_terms(const gk_poisson_add_filter_terms_args *args,
                                           const gk_poisson_site *site) {
    double sum = 0;
    GK_UNROLL_FULLY
    for (int term = 0; term < GK_POISSON_FILTER_TERMS; term++) {
        double product = args->scale;
        GK_EACH_AXIS (axis, site->first_axis) {
            product *= args->factors[axis][term * args->box.shape[axis] + site->point.coord[axis]];
        }
        sum += product;
    }
    args->filter[site->point.index] += sum;
}

/* ---- Kernel: the source in a ring of zeros. It runs over that larger box. ---- */

typedef struct gk_poisson_pad_source_args {
    gk_poisson_field rhs;
    double *padded;
} gk_poisson_pad_source_args;

GK_INLINE void gk_poisson_pad_source(const gk_poisson_pad_source_args *args,
                                     const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    bool is_in_ring = false;
    int64_t index = 0;
    GK_EACH_AXIS (axis, site->first_axis) {
        is_in_ring |= point->outermost[axis][GK_LOW] | point->outermost[axis][GK_HIGH];
        index = index * site->grid->box.shape[axis] + point->coord[axis] - 1;
    }
    args->padded[point->batch_index] =
        is_in_ring ? 0 : gk_poisson_field_at(&args->rhs, point->system, index);
}

/* ---- Kernel: multiplies modes by the filter. Each of its systems is a plane. ---- */

typedef struct gk_poisson_filter_modes_args {
    gk_fft_filter filter;
    double *modes;
} gk_poisson_filter_modes_args;

GK_INLINE void gk_poisson_filter_modes(const gk_poisson_filter_modes_args *args,
                                       const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    const double *row = gk_fft_filter_row(&args->filter, (int)point->system, point->coord[1]);
    args->modes[point->batch_index] *= row[args->filter.frequencies[2][point->coord[2]]];
}

#endif

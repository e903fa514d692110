/* Pointwise kernels. Each is written once, as a function of one point, and each back end wraps it
 * in a loop of its own: vectorised on the CPU, and tiled on the GPU. A kernel `name` is
 *
 *     name_args                              a struct of its arguments, and
 *     void name(args, site)                  what it does at one point.
 *
 * A reduction returns its terms instead, as a double or a struct of them, and has one more
 * function:
 *
 *     void name_finish(args, sums, state, system)    which stores the sums over one system.
 *
 * Its last terms may be for maxima instead of sums. They must not be negative.
 *
 * Points are taken in any order, and several at once, so no point may read what another writes,
 * except by atomics. Terms are added in an order that depends on the box alone.
 *
 * To add a kernel, write these and list it in kernel_list.h.
 */
#ifndef GK_CORE_POISSON_KERNEL_H
#define GK_CORE_POISSON_KERNEL_H

#include "core/poisson/operator.h"

/* The scalars of one system. They stay on the device, where kernels read and write them, so that
 * the host need not wait between two kernels. */
typedef struct gk_poisson_state {
    double norm_scale;       /* A power of two that keeps the squares in a norm in range. */
    double residual_norm;    /* The 2-norm of b - A u, */
    double inverse_residual; /* its reciprocal, */
    double backward_scale;   /* and the 2-norm of |A| |u| + |b|, which scales its rounding error. */
    double abs_sum;          /* The 1-norm of b, or of the vector that is about to be projected. */
    struct {
        double centre;    /* A mean of the true u, which stands for its offset. */
        double spread;    /* The largest |u - centre|. */
        double flux_norm; /* The 2-norm of what flows through each point, once it is measured. */
        /* Estimates of the largest error: now, the time before, and at the first guess. */
        double error, last_error, first_error;
    } accuracy; /* Only for multigrid: see accuracy.h. */
    struct {
        double alpha, beta, pAp;
        double r_scale; /* Brings the residual into float32's range: see cg/cg.c. */
    } cg;
    struct {
        double step; /* The largest change of the last iteration. */
        bool is_done;
    } refinement;       /* See aggregation/method.c. */
    bool starts_cold;   /* Multigrid has no first guess, or has dropped it. */
    bool has_bad_guess; /* The first guess holds a NaN or an infinity. */
    bool finished;      /* It has converged, overflowed or run out of iterations. */
} gk_poisson_state;

/* A reduction adds up a box in parts, and then the parts. */
enum {
    GK_POISSON_MAX_SUMS = 3, /* Of a pointwise kernel. */
    GK_POISSON_MIN_PART_POINTS = 256,
    GK_POISSON_MAX_PARTS = 16384,
    GK_POISSON_SUMS_PER_PART = 8, /* The room in `partial_sums`, which fused sweeps use too. */
};

/* NOLINTNEXTLINE(bugprone-sizeof-expression): a single sum is a plain double. */
#define GK_POISSON_SUM_COUNT(Sums) (sizeof(Sums) / sizeof(double))

GK_INLINE int64_t gk_poisson_max_parts(const gk_box *box) {
    return gk_min(gk_ceil_div(box->points, GK_POISSON_MIN_PART_POINTS), GK_POISSON_MAX_PARTS);
}

GK_INLINE int64_t gk_poisson_partial_sum_count(const gk_box *box, int64_t systems) {
    return systems * gk_poisson_max_parts(box) * GK_POISSON_SUMS_PER_PART;
}

/* What a kernel runs over: each point of `box`, for each system. */
typedef struct gk_poisson_loop {
    gk_poisson_grid grid;
    gk_box box;         /* The grid's own, or that of a level of multigrid. */
    int coarsened_axis; /* Only for kernels between two levels. */
    /* A hint to start at the end, where the loop before has left its data in the cache. */
    bool runs_backwards;
    int64_t systems;
    gk_poisson_state *states; /* May be null if the kernel uses none. */
    double *partial_sums;     /* Only for reductions. */
} gk_poisson_loop;

/* One point of a loop. */
typedef struct gk_poisson_site {
    const gk_poisson_grid *grid;
    const gk_poisson_state *state;
    int first_axis;     /* The grid's, as a constant in a kernel that is specialised for it. */
    int coarsened_axis; /* The loop's, as a constant. Only in a kernel between two levels. */
    bool is_general;    /* The grid's, as a constant in a kernel that is specialised for it. */
    gk_point point;
    gk_poisson_stencil
        stencil; /* Only in a loop over the grid's own box, and as if it were plain. */
} gk_poisson_site;

/* A variant of a kernel has these three as constants, or ANY where it is not specialised. */
enum { GK_POISSON_ANY = -1, GK_POISSON_PLAIN, GK_POISSON_GENERAL };

GK_INLINE bool gk_poisson_variant_fits(const gk_poisson_loop *loop, int first_axis,
                                       int coarsened_axis, int form) {
    return (first_axis == GK_POISSON_ANY || first_axis == loop->grid.first_axis) &&
           (coarsened_axis == GK_POISSON_ANY || coarsened_axis == loop->coarsened_axis) &&
           (form == GK_POISSON_ANY || (form == GK_POISSON_GENERAL) == loop->grid.is_general);
}

GK_INLINE gk_poisson_site gk_poisson_site_at(const gk_poisson_loop *loop,
                                             const gk_poisson_state *state, int first_axis,
                                             int coarsened_axis, int form, gk_point point) {
    if (first_axis == GK_POISSON_ANY)
        first_axis = loop->grid.first_axis;
    /* Between two levels the stencil is left empty, or gcc would build it for every row. */
    int first_stencil_axis = coarsened_axis == GK_POISSON_ANY ? first_axis : GK_AXES;
    gk_poisson_site site = {
        .grid = &loop->grid,
        .state = state,
        .first_axis = first_axis,
        .coarsened_axis = coarsened_axis,
        .is_general = form == GK_POISSON_ANY ? loop->grid.is_general : form == GK_POISSON_GENERAL,
        .point = point,
        .stencil = gk_poisson_stencil_at(&loop->grid, &point, first_stencil_axis)};
    return site;
}

/* The grid must have a resistivity. */
GK_INLINE bool gk_poisson_meets_fixed_point(const gk_poisson_site *site) {
    const double *resistivity = site->grid->resistivity + site->point.index;
    bool meets = false;
    GK_EACH_AXIS (axis, site->first_axis) {
        GK_EACH_END (end) {
            meets |= resistivity[site->point.offset[axis][end]] == 0;
        }
    }
    return meets;
}

/* As gk_poisson_volume, in a form that the CPU can vectorise. */
GK_INLINE double gk_poisson_site_volume(const gk_poisson_site *site) {
    double volume = site->stencil.volume;
    GK_EACH_AXIS (axis, site->is_general ? site->first_axis : GK_AXES) {
        volume *= site->grid->widths[axis][site->point.coord[axis]];
    }
    return volume;
}

#endif

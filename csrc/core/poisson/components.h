/* Kernels that label the connected components of the free points, and take means over them.
 *
 * A component floats if no side, shift or fixed point anchors it. A union-find labels the
 * floating ones, and all other points get GK_ANCHORED. Then each root's label becomes
 * GK_POISSON_FIRST_COMPONENT less its component's number.
 *
 * Sums over a component are in fixed point, so the order in which threads add does not matter.
 */
#ifndef GK_CORE_POISSON_COMPONENTS_H
#define GK_CORE_POISSON_COMPONENTS_H

#include "core/poisson/assemble.h"
#include "core/poisson/imbalance.h"
#include "core/poisson/matrix.h"
#include "core/union_find.h"

enum { GK_POISSON_FIRST_COMPONENT = GK_ANCHORED - 1 };

/* A value counts in units of its vector's 1-norm over HIGH_UNITS, and its remainder in units
 * LOW_UNITS times smaller. Neither sum overflows below 2**39 points. */
#define GK_POISSON_HIGH_UNITS 0x1p61
#define GK_POISSON_LOW_UNITS 0x1p24

typedef struct gk_poisson_component {
    int64_t sum_high, sum_low;
    int64_t abs_sum;                 /* In the units of `sum_high`, rounded up. */
    int64_t volume_high, volume_low; /* In the units below. */
    double mean;
} gk_poisson_component;

/* In a whole cell. A power of two, so that even cells add up exactly. */
GK_INLINE double gk_poisson_volume_units(const gk_poisson_grid *grid) {
    return (double)((int64_t)1 << (62 - gk_bit_length(grid->box.points)));
}

GK_INLINE void gk_poisson_add_fixed_point(int64_t *high, int64_t *low, double value) {
    int64_t whole = (int64_t)value;
    *high += whole;
    *low += (int64_t)((value - (double)whole) * GK_POISSON_LOW_UNITS);
}

GK_INLINE double gk_poisson_fixed_point_value(int64_t high, int64_t low) {
    return (double)high + (double)low / GK_POISSON_LOW_UNITS;
}

typedef struct gk_poisson_components {
    int64_t *labels; /* Null if the whole grid is one floating component. */
    int64_t count;
    gk_poisson_component *totals; /* [system][component] */
} gk_poisson_components;

/* Null for a point that does not float. */
GK_INLINE gk_poisson_component *gk_poisson_component_at(const gk_poisson_components *components,
                                                        int64_t system, int64_t index) {
    int64_t label =
        components->labels ? components->labels[index] : (int64_t)GK_POISSON_FIRST_COMPONENT;
    if (label == GK_ANCHORED)
        return NULL;
    int64_t number = GK_POISSON_FIRST_COMPONENT - (label >= 0 ? components->labels[label] : label);
    return &components->totals[system * components->count + number];
}

/* ---- Kernels that label, in the order in which they run ---- */

typedef struct {
    int64_t *labels;
} gk_poisson_init_labels_args, gk_poisson_join_labels_args;

GK_INLINE void gk_poisson_init_labels(const gk_poisson_init_labels_args *args,
                                      const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    bool is_anchored =
        !gk_poisson_is_free(site->grid->resistivity[point->index]) || gk_poisson_row_sum(site) > 0;
    args->labels[point->index] = is_anchored ? (int64_t)GK_ANCHORED : point->index;
}

GK_INLINE void gk_poisson_join_labels(const gk_poisson_join_labels_args *args,
                                      const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    GK_EACH_AXIS (axis, site->first_axis) {
        if (gk_poisson_is_edge(site, axis, GK_LOW))
            gk_unite(args->labels, point->index, point->index + point->offset[axis][GK_LOW],
                     GK_LATEST);
    }
}

typedef struct gk_poisson_flatten_labels_args {
    int64_t *labels;
} gk_poisson_flatten_labels_args;

GK_INLINE void gk_poisson_flatten_labels(const gk_poisson_flatten_labels_args *args,
                                         const gk_poisson_site *site) {
    int64_t index = site->point.index;
    gk_atomic_min(&args->labels[index], gk_find_root(args->labels, index, GK_LATEST));
}

typedef struct gk_poisson_number_roots_args {
    int64_t *labels;
    int64_t *count; /* Starts at 0. */
} gk_poisson_number_roots_args;

GK_INLINE void gk_poisson_number_roots(const gk_poisson_number_roots_args *args,
                                       const gk_poisson_site *site) {
    int64_t index = site->point.index;
    if (args->labels[index] == index)
        args->labels[index] = GK_POISSON_FIRST_COMPONENT - gk_atomic_add(args->count, 1);
}

/* ---- Kernel: the 1-norm of x, which sets the units of its sums ---- */

typedef struct gk_poisson_abs_sum_args {
    const double *x;
} gk_poisson_abs_sum_args;

GK_INLINE double gk_poisson_abs_sum(const gk_poisson_abs_sum_args *args,
                                    const gk_poisson_site *site) {
    return fabs(args->x[site->point.batch_index]);
}

GK_INLINE void gk_poisson_abs_sum_finish(const gk_poisson_abs_sum_args *args, double sum,
                                         gk_poisson_state *state, int64_t system) {
    (void)args, (void)system;
    state->abs_sum = sum;
}

/* ---- The sums of x over each component. A thread takes many points, to need few atomics. ---- */

typedef struct gk_poisson_sum_components_args {
    gk_poisson_components components; /* Their totals start at 0. */
    const double *x;
    bool weights_by_volume;
} gk_poisson_sum_components_args;

/* What a thread has summed for one component, and has yet to add to its totals. */
typedef struct gk_poisson_subtotal {
    gk_poisson_component *component; /* May be null. */
    gk_poisson_component sums;
} gk_poisson_subtotal;

GK_INLINE void gk_poisson_add_subtotal(const gk_poisson_subtotal *subtotal) {
    gk_poisson_component *component = subtotal->component;
    if (!component)
        return;
    gk_atomic_add(&component->sum_high, subtotal->sums.sum_high);
    gk_atomic_add(&component->sum_low, subtotal->sums.sum_low);
    gk_atomic_add(&component->abs_sum, subtotal->sums.abs_sum);
    gk_atomic_add(&component->volume_high, subtotal->sums.volume_high);
    gk_atomic_add(&component->volume_low, subtotal->sums.volume_low);
}

/* Adds every `stride`-th point of one system, from `start` to before `end`. The caller adds the
 * last subtotal, which it may first merge with other threads'. */
GK_INLINE gk_poisson_subtotal gk_poisson_sum_components(const gk_poisson_sum_components_args *args,
                                                        const gk_poisson_loop *loop, int64_t system,
                                                        int64_t start, int64_t end,
                                                        int64_t stride) {
    const gk_poisson_subtotal nothing = {NULL, {0, 0, 0, 0, 0, 0}};
    const gk_poisson_grid *grid = &loop->grid;
    double norm = loop->states[system].abs_sum > 0 ? loop->states[system].abs_sum : 1;
    if (!(loop->states[system].abs_sum < INFINITY))
        return nothing;
    bool has_weights = args->weights_by_volume && !gk_poisson_has_equal_volumes(grid);
    double volume_units = gk_poisson_volume_units(grid);
    gk_poisson_subtotal subtotal = nothing;
    for (int64_t index = start; index < end; index += stride) {
        gk_poisson_component *component = gk_poisson_component_at(&args->components, system, index);
        if (!component)
            continue;
        if (component != subtotal.component) {
            gk_poisson_add_subtotal(&subtotal);
            subtotal = nothing;
            subtotal.component = component;
        }
        double volume = has_weights ? gk_poisson_volume_at(grid, index) : 1;
        double value =
            args->x[system * grid->box.points + index] / norm * (volume * GK_POISSON_HIGH_UNITS);
        gk_poisson_component *sums = &subtotal.sums;
        gk_poisson_add_fixed_point(&sums->sum_high, &sums->sum_low, value);
        gk_poisson_add_fixed_point(&sums->volume_high, &sums->volume_low, volume * volume_units);
        sums->abs_sum += 1 + (int64_t)fabs(value);
    }
    return subtotal;
}

/* ---- Kernel: each component's mean. Its box has a point for each component. ---- */

/* A key that falls as |mean| grows, for an atomic minimum. The sign is in its lowest bit. */
GK_INLINE int64_t gk_poisson_key_of_mean(double mean) {
    return -(int64_t)((gk_bits_of_double(fabs(mean)) & ~(uint64_t)1) | (mean < 0));
}

GK_INLINE double gk_poisson_mean_of_key(int64_t key) {
    return gk_double_of_bits((uint64_t)-key) * (-key & 1 ? -1 : 1);
}

typedef struct gk_poisson_average_components_args {
    gk_poisson_component *totals;
    /* If this is set, it tracks the largest mean that rounding does not explain. */
    int64_t *largest_mean_key;
    gk_poisson_rounding rounding;
} gk_poisson_average_components_args;

GK_INLINE void gk_poisson_average_components(const gk_poisson_average_components_args *args,
                                             const gk_poisson_site *site) {
    gk_poisson_component *component = &args->totals[site->point.batch_index];
    double sum = gk_poisson_fixed_point_value(component->sum_high, component->sum_low);
    double volume = gk_poisson_fixed_point_value(component->volume_high, component->volume_low) /
                    gk_poisson_volume_units(site->grid);
    double norm = site->state->abs_sum;
    component->mean = volume > 0 ? sum / volume / GK_POISSON_HIGH_UNITS * norm : 0;
    double abs_sum = (double)component->abs_sum / GK_POISSON_HIGH_UNITS * norm;
    if (args->largest_mean_key &&
        gk_poisson_is_imbalanced(args->rounding, component->mean * volume, abs_sum, volume, norm))
        gk_atomic_min(args->largest_mean_key, gk_poisson_key_of_mean(component->mean));
}

/* ---- Kernel: x -= its component's mean. It stores the new norms, as if x were b. ---- */

typedef struct gk_poisson_subtract_means_args {
    gk_poisson_components components;
    double *x;
} gk_poisson_subtract_means_args;

GK_INLINE gk_poisson_vector_sums
gk_poisson_subtract_means(const gk_poisson_subtract_means_args *args, const gk_poisson_site *site) {
    const gk_point *point = &site->point;
    const gk_poisson_component *component =
        gk_poisson_component_at(&args->components, point->system, point->index);
    double x = args->x[point->batch_index] - (component ? component->mean : 0);
    args->x[point->batch_index] = x;
    return gk_poisson_vector_terms(site, x);
}

GK_INLINE void gk_poisson_subtract_means_finish(const gk_poisson_subtract_means_args *args,
                                                gk_poisson_vector_sums sums,
                                                gk_poisson_state *state, int64_t system) {
    (void)args, (void)system;
    gk_poisson_store_b_norms(state, sums);
}

#endif

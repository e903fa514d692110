/* The operations that are a function of one index, which each back end wraps in its own loop. */
#ifndef GK_CORE_COUNTING_POINTWISE_H
#define GK_CORE_COUNTING_POINTWISE_H

#include "core/counting/histogram.h"
#include "core/counting/interpolation.h"
#include "core/counting/select.h"

/* X(name, Arguments) stands for gk_counting_<name>(const Arguments *, int64_t index). */
#define GK_COUNTING_POINTWISE(X)                                                                   \
    X(canonical_copy, gk_counting_copy)                                                            \
    X(finish, gk_counting_histogram_pass)                                                          \
    X(normalise, gk_counting_density)                                                              \
    X(select_digit, gk_counting_selection)                                                         \
    X(interpolate, gk_counting_interpolation)

typedef struct gk_counting_copy {
    gk_counting_keys keys; /* Floats or bools. */
    void *target;
} gk_counting_copy;

/* Gives the same bits to keys that sort as equals. Any byte but 0 is a true bool. */
GK_INLINE void gk_counting_canonical_copy(const gk_counting_copy *copy, int64_t index) {
    const gk_counting_keys *keys = &copy->keys;
    uint64_t key = gk_load(keys->data, keys->key_size, index);
    gk_store(copy->target, keys->key_size, index,
             keys->fraction_mask ? gk_counting_canonical(keys, key) : key != 0);
}

GK_INLINE void gk_counting_finish(const gk_counting_histogram_pass *pass, int64_t index) {
    gk_counting_finish_entry(pass->kind, pass, &pass->slice, index);
}

typedef struct gk_counting_density {
    const void *histogram;
    gk_dtype dtype;
    const double *total;
    int64_t entries;
    int axis_count;
    gk_counting_edges edges[GK_COUNTING_MAX_AXES];
    int32_t bins[GK_COUNTING_MAX_AXES];
    double *density;
} gk_counting_density;

/* Divides by the bin's widths and then by the total, in NumPy's order. */
GK_INLINE void gk_counting_normalise(const gk_counting_density *job, int64_t entry) {
    double density = gk_to_double(job->dtype, gk_load(job->histogram, job->dtype.size, entry));
    int64_t stride = job->entries;
    for (int axis = 0; axis < job->axis_count; axis++) {
        gk_counting_edges edges = job->edges[axis];
        stride /= job->bins[axis];
        int64_t bin = entry / stride % job->bins[axis];
        density /= gk_counting_difference(edges.dtype, gk_load(edges.data, edges.dtype.size, bin),
                                          gk_load(edges.data, edges.dtype.size, bin + 1));
    }
    gk_dtype float64 = {.kind = GK_FLOAT, .size = 8};
    gk_store(job->density, 8, entry, gk_from_double(float64, density / *job->total));
}

#endif

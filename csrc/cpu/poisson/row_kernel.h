/* Turns a pointwise kernel into a function over a strip of one row, which gcc can vectorise. */
#ifndef GK_CPU_POISSON_ROW_KERNEL_H
#define GK_CPU_POISSON_ROW_KERNEL_H

#include "core/poisson/kernel_list.h"
#include "cpu/simd.h"

/* A strip has up to this many points, so that its terms stay in L1 until they are summed. */
enum { GK_POISSON_STRIP_POINTS = 512 };
/* Arrays exactly 4 KiB apart would collide in the cache. */
typedef double gk_poisson_strip_terms[GK_POISSON_MAX_SUMS][GK_POISSON_STRIP_POINTS + 8];

/* Runs a kernel at `count` points from `first`. `args` are the kernel's own. */
typedef void (*gk_poisson_row_kernel)(const gk_poisson_loop *loop, const void *args,
                                      const gk_poisson_state *state, const gk_point *first,
                                      int count, gk_poisson_strip_terms terms);

#define GK_POISSON_ROW_KERNEL_SLOT(name, ...) gk_poisson_row_kernel name;

typedef struct gk_poisson_simd_kernels {
    double (*sum)(const double *terms, int count);
    double (*maximum)(const double *terms, int count);
    GK_POISSON_ITERATION_KERNELS(GK_POISSON_ROW_KERNEL_SLOT, GK_POISSON_ROW_KERNEL_SLOT)
} gk_poisson_simd_kernels;

GK_SIMD_DECLARE(gk_poisson_simd_kernels, gk_poisson_simd_kernels);

GK_INLINE gk_point gk_point_along_row(gk_point point, int64_t columns) {
    point.index += columns;
    point.batch_index += columns;
    point.coord[2] += columns;
    return point;
}

GK_INLINE gk_point gk_point_with_row_ends(gk_point point, int64_t last, bool is_first,
                                          bool is_last) {
    point.outermost[2][GK_LOW] = is_first;
    point.outermost[2][GK_HIGH] = is_last;
    point.offset[2][GK_LOW] = is_first ? last : -1;
    point.offset[2][GK_HIGH] = is_last ? -last : 1;
    return point;
}

/* One variant's loop, which runs STATEMENT with `site` set to point `i` of the strip. What the
 * inner points of a row share is worked out once. The row's ends come afterwards, so that the first
 * loop has no conditions. */
#define GK_POISSON_ROW_LOOP(first_axis, coarsened_axis, form, STATEMENT)                           \
    if (gk_poisson_variant_fits(loop, first_axis, coarsened_axis, form)) {                         \
        int64_t last = loop->box.shape[2] - 1;                                                     \
        int start = first->coord[2] == 0, end = count - (first->coord[2] + count > last);          \
        const gk_poisson_site inner =                                                              \
            gk_poisson_site_at(loop, state, first_axis, coarsened_axis, form,                      \
                               gk_point_with_row_ends(*first, last, false, false));                \
        _Pragma("GCC ivdep") for (int64_t i = start; i < end; i++) {                               \
            gk_poisson_site site = inner;                                                          \
            site.point = gk_point_along_row(inner.point, i);                                       \
            STATEMENT;                                                                             \
        }                                                                                          \
        for (int64_t i = start ? 0 : end; i < count; i = gk_max(i + 1, end)) {                     \
            gk_point point = gk_point_along_row(*first, i);                                        \
            point =                                                                                \
                gk_point_with_row_ends(point, last, point.coord[2] == 0, point.coord[2] == last);  \
            gk_poisson_site site =                                                                 \
                gk_poisson_site_at(loop, state, first_axis, coarsened_axis, form, point);          \
            STATEMENT;                                                                             \
        }                                                                                          \
        return;                                                                                    \
    }

#define GK_POISSON_ROW_KERNEL(name, VARIANTS, STATEMENT)                                           \
    static void name##_row(const gk_poisson_loop *restrict loop, const void *restrict args,        \
                           const gk_poisson_state *restrict state, const gk_point *restrict first, \
                           int count, gk_poisson_strip_terms terms) {                              \
        (void)terms;                                                                               \
        VARIANTS(GK_POISSON_ROW_LOOP, STATEMENT)                                                   \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses): `Sums` is a type. */
#define GK_POISSON_STORE_TERMS(Sums, value)                                                        \
    union {                                                                                        \
        Sums named;                                                                                \
        double all[GK_POISSON_SUM_COUNT(Sums)];                                                    \
    } point_terms = {value};                                                                       \
    for (size_t sum = 0; sum < GK_POISSON_SUM_COUNT(Sums); sum++)                                  \
    terms[sum][i] = point_terms.all[sum]
/* NOLINTEND(bugprone-macro-parentheses) */

/* These define `name`_row for an entry of kernel_list.h. */
#define GK_POISSON_DEFINE_MAP_ROW(name, VARIANTS)                                                  \
    GK_POISSON_ROW_KERNEL(name, VARIANTS, name(args, &site))
#define GK_POISSON_DEFINE_REDUCE_ROW(name, VARIANTS, Sums, maxima)                                 \
    GK_POISSON_ROW_KERNEL(name, VARIANTS, GK_POISSON_STORE_TERMS(Sums, name(args, &site)))

#endif

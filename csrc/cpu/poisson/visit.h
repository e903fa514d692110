/* What the two files that define visitors share. */
#ifndef GK_CPU_POISSON_VISIT_H
#define GK_CPU_POISSON_VISIT_H

#include "core/poisson/steps.h"
#include "cpu/poisson/kernels.h"

GK_INLINE gk_point gk_point_along(gk_point point, int64_t offset) {
    point.index += offset;
    point.place += offset;
    point.at[2] += offset;
    return point;
}

GK_INLINE gk_point gk_with_row_ends(gk_point point, int64_t last, bool is_first, bool is_last) {
    point.outermost[2][GK_LOW] = is_first;
    point.outermost[2][GK_HIGH] = is_last;
    point.toward[2][GK_LOW] = is_first ? last : -1;
    point.toward[2][GK_HIGH] = is_last ? -last : 1;
    return point;
}

/* The visitor of a function. What the points inside a row share is worked out once, and the ends of
 * the row are visited apart, so that the loop between has no conditions and can be vectorised. */
#define GK_DEFINE_VISITOR(kind, function, term_count, axis)                                        \
    static void visit_##function##_##axis(                                                         \
        const gk_step *restrict step, const gk_member *restrict member,                            \
        const gk_point *restrict first, int count, gk_run_terms terms) {                           \
        int64_t last = step->box.shape[2] - 1;                                                     \
        int start = first->at[2] == 0, end = count - (first->at[2] + count > last);                \
        const gk_visit inner =                                                                     \
            gk_visit_to(step, member, axis, gk_with_row_ends(*first, last, false, false));         \
        _Pragma("GCC ivdep") for (int64_t offset = start; offset < end; offset++) {                \
            gk_visit visit = inner;                                                                \
            visit.point = gk_point_along(inner.point, offset);                                     \
            GK_VISIT(function, term_count);                                                        \
        }                                                                                          \
        for (int64_t offset = start ? 0 : end; offset < count; offset = gk_max(offset + 1, end)) { \
            gk_point point = gk_point_along(*first, offset);                                       \
            point = gk_with_row_ends(point, last, point.at[2] == 0, point.at[2] == last);          \
            gk_visit visit = gk_visit_to(step, member, axis, point);                               \
            GK_VISIT(function, term_count);                                                        \
        }                                                                                          \
    }

#define GK_VISIT(function, term_count)                                                             \
    function(&visit);                                                                              \
    for (int term = 0; term < (term_count); term++)                                                \
    terms[term][offset] = visit.terms[term]

#define GK_FIND_VISITOR(kind, function, terms, axis)                                               \
    if (gk_step_is(step, kind, axis)) {                                                            \
        *term_count = terms;                                                                       \
        return visit_##function##_##axis;                                                          \
    }

#endif

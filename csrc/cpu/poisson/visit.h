/* A run of points as a loop that the compiler can vectorise. */
#ifndef GK_CPU_POISSON_VISIT_H
#define GK_CPU_POISSON_VISIT_H

#include "core/poisson/steps.h"
#include "cpu/poisson/kernels.h"

/* `is_inner` says that the point is at neither end of its row, as a constant. */
GK_INLINE gk_point gk_point_along(const gk_box *box, gk_point point, int64_t offset,
                                  bool is_inner) {
    int64_t last = box->shape[2] - 1;
    point.index += offset;
    point.place += offset;
    point.at[2] += offset;
    point.outermost[2][GK_LOW] = !is_inner && point.at[2] == 0;
    point.outermost[2][GK_HIGH] = !is_inner && point.at[2] == last;
    point.toward[2][GK_LOW] = point.outermost[2][GK_LOW] ? last : -1;
    point.toward[2][GK_HIGH] = point.outermost[2][GK_HIGH] ? -last : 1;
    return point;
}

#define GK_VISIT(function, term_count, which_axis, offset, is_inner)                               \
    do {                                                                                           \
        gk_visit visit = {step,                                                                    \
                          member,                                                                  \
                          (which_axis) == GK_ANY_AXIS ? step->axis : (which_axis),                 \
                          gk_point_along(&step->box, *first, offset, is_inner),                    \
                          {0}};                                                                    \
        function(&visit);                                                                          \
        for (int term = 0; term < (term_count); term++)                                            \
            terms[term][offset] = visit.terms[term];                                               \
    } while (0)

#define GK_VISITOR(function, axis) visit_##function##_##axis

#define GK_VISITOR_HEAD(function, axis)                                                            \
    static void GK_VISITOR(function,                                                               \
                           axis)(const gk_step *restrict step, const gk_member *restrict member,   \
                                 const gk_point *restrict first, int count, gk_run_terms terms)

#define GK_FIND_VISITOR(kind, function, terms, axis)                                               \
    if (gk_step_is(step, kind, axis)) {                                                            \
        *term_count = terms;                                                                       \
        return GK_VISITOR(function, axis);                                                         \
    }

#endif

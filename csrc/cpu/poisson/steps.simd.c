/* The steps that run in every iteration. The two ends of a row are visited apart from the rest. */
#include "cpu/poisson/visit.h"

#define DEFINE_VISITOR(kind, function, term_count, axis)                                           \
    GK_VISITOR_HEAD(function, axis) {                                                              \
        int64_t start = first->at[2] == 0;                                                         \
        int64_t end = count - (first->at[2] + count == step->box.shape[2]);                        \
        _Pragma("GCC ivdep") for (int64_t offset = start; offset < end; offset++)                  \
            GK_VISIT(function, term_count, axis, offset, true);                                    \
        for (int64_t offset = start ? 0 : end; offset < count; offset = gk_max(offset + 1, end))   \
            GK_VISIT(function, term_count, axis, offset, false);                                   \
    }
GK_FAST_STEPS(DEFINE_VISITOR)

static gk_visitor find_visitor(const gk_step *step, int *term_count) {
    GK_FAST_STEPS(GK_FIND_VISITOR)
    return NULL;
}

static double sum(const double *terms, int count) {
    enum { LANES = 16 };
    double lanes[LANES] = {0}, total = 0;
    int at = 0;
    for (; at + LANES <= count; at += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += terms[at + lane];
    for (; at < count; at++)
        total += terms[at];
    for (int lane = 0; lane < LANES / 4; lane++)
        total += (lanes[lane] + lanes[lane + 8]) + (lanes[lane + 4] + lanes[lane + 12]);
    return total;
}

const gk_step_kernels GK_SIMD_NAME(gk_step_kernels) = {find_visitor, sum};

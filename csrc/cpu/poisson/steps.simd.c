/* The steps that run in every iteration. */
#include "cpu/poisson/visit.h"

GK_FAST_STEPS(GK_DEFINE_VISITOR)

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

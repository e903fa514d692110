/* Every kind of step, for back ends to compile. Each list calls X(kind, function, terms, axis). */
#ifndef GK_CORE_POISSON_STEPS_H
#define GK_CORE_POISSON_STEPS_H

#include "core/poisson/cycle.h"
#include "core/poisson/derived.h"
#include "core/poisson/pieces.h"

#define GK_IN_2D_AND_3D(X, kind, function, terms)                                                  \
    X(kind, function, terms, 0) X(kind, function, terms, 1)
#define GK_ALONG_EACH_AXIS(X, kind, function)                                                      \
    X(kind, function, 0, 0) X(kind, function, 0, 1) X(kind, function, 0, 2)

/* What a cycle is made of. */
#define GK_CYCLE_STEPS(X)                                                                          \
    GK_IN_2D_AND_3D(X, GK_BEGIN, gk_begin, 0)                                                      \
    GK_IN_2D_AND_3D(X, GK_SMOOTH, gk_smooth, 0)                                                    \
    GK_IN_2D_AND_3D(X, GK_DEFECT, gk_defect, 0)                                                    \
    GK_ALONG_EACH_AXIS(X, GK_RESTRICT, gk_restrict)                                                \
    GK_ALONG_EACH_AXIS(X, GK_PROLONG, gk_prolong)

/* Steps that are worth compiling for each axis. */
#define GK_FAST_STEPS(X)                                                                           \
    GK_CYCLE_STEPS(X)                                                                              \
    GK_IN_2D_AND_3D(X, GK_SMOOTH_LAST, gk_smooth_last, 1)                                          \
    GK_IN_2D_AND_3D(X, GK_TURN, gk_turn, 2)                                                        \
    GK_IN_2D_AND_3D(X, GK_UPDATE, gk_update, 2)                                                    \
    GK_IN_2D_AND_3D(X, GK_MEASURE_BOX, gk_measure_box, 2)                                          \
    GK_IN_2D_AND_3D(X, GK_RELAX, gk_relax, 1)

#define GK_OTHER_STEPS(X)                                                                          \
    X(GK_READ_MEDIUM, gk_read_medium, 3, GK_ANY_AXIS)                                              \
    X(GK_ASSEMBLE, gk_assemble, 2, GK_ANY_AXIS)                                                    \
    X(GK_READ_GUESS, gk_read_guess, 1, GK_ANY_AXIS)                                                \
    X(GK_SIZE_UP, gk_size_up, 2, GK_ANY_AXIS)                                                      \
    X(GK_MEASURE, gk_measure, 2, GK_ANY_AXIS)                                                      \
    X(GK_ADD, gk_add, 0, GK_ANY_AXIS)                                                              \
    X(GK_WRITE_RESULT, gk_write_result, 0, GK_ANY_AXIS)                                            \
    X(GK_DIFFERENTIATE, gk_differentiate, 0, GK_ANY_AXIS)                                          \
    X(GK_SUM_FLUX, gk_sum_flux, 1, GK_ANY_AXIS)                                                    \
    X(GK_LABEL, gk_label, 0, GK_ANY_AXIS)                                                          \
    X(GK_JOIN, gk_join, 0, GK_ANY_AXIS)                                                            \
    X(GK_FLATTEN, gk_flatten, 0, GK_ANY_AXIS)                                                      \
    X(GK_NUMBER, gk_number, 0, GK_ANY_AXIS)                                                        \
    X(GK_AVERAGE, gk_average, 0, GK_ANY_AXIS)                                                      \
    X(GK_SUBTRACT, gk_subtract, 2, GK_ANY_AXIS)                                                    \
    X(GK_CONDUCT, gk_conduct, 0, GK_ANY_AXIS)                                                      \
    X(GK_GAUGE, gk_gauge, 3, GK_ANY_AXIS)                                                          \
    X(GK_INVERT, gk_invert_diagonal, 0, GK_ANY_AXIS)                                               \
    GK_ALONG_EACH_AXIS(X, GK_WEIGH, gk_weigh)                                                      \
    GK_ALONG_EACH_AXIS(X, GK_COARSEN, gk_coarsen)

GK_INLINE bool gk_step_is(const gk_step *step, gk_step_kind kind, int axis) {
    return step->kind == kind && (axis == GK_ANY_AXIS || axis == step->axis);
}

GK_INLINE void gk_note_norms(gk_member *member, double squared_residual, double squared_bound) {
    member->residual = sqrt(squared_residual) / member->scale;
    member->bound = sqrt(squared_bound) / member->scale;
    member->used_gain = member->gain;
    member->gain = 1 / fmax(member->residual, 0x1p-1000);
    member->advance = 0;
}

/* What becomes of one member's sums. */
GK_INLINE void gk_conclude(const gk_step *step, const double sums[GK_TERMS], gk_member *member) {
    switch (step->kind) {
    case GK_MEASURE:
    case GK_MEASURE_BOX:
    case GK_UPDATE: gk_note_norms(member, sums[0], sums[1]); return;
    case GK_RELAX:
        if (step->on_grid.record)
            *step->on_grid.record = sums[0];
        return;
    case GK_SMOOTH_LAST: /* These forms of beta and alpha hold even for an inexact cycle. */
        member->carried = member->curvature > 0 ? -sums[0] / member->curvature : 0;
        return;
    case GK_TURN:
        member->curvature = sums[0];
        if (sums[0] > 0 && !member->finished)
            member->advance = sums[1] / sums[0] / member->used_gain / step->on_level.unit;
        return;
    case GK_ASSEMBLE:
    case GK_SUBTRACT: gk_note_norms(member, sums[0], sums[0]); break; /* As if u were 0. */
    default: break;
    }
    for (int term = 0; term < GK_TERMS; term++)
        member->sums[term] = sums[term];
}

#endif

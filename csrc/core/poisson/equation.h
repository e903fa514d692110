/* The equation at one point, in float64: shift u - div(coefficient grad u) = rhs.
 *
 * During a solve, u and b are 0 wherever a point is not free. Each face adds its conductance times
 * a difference of two values, so a large constant in u costs no accuracy.
 */
#ifndef GK_CORE_POISSON_EQUATION_H
#define GK_CORE_POISSON_EQUATION_H

#include "core/poisson/step.h"

#define GK_MAX_COEFFICIENT 1e100

GK_INLINE double gk_medium_beyond(const gk_on_grid *on, const gk_point *point, int axis, int end) {
    double beyond = on->medium[point->index + point->toward[axis][end]];
    return gk_faces_side(&on->grid, point, axis, end) ? 0 : beyond;
}

/* A free point's equation, at u or, if `moves`, at u plus a step along the direction. */
typedef struct gk_balance {
    double value, residual, bound;
} gk_balance;

GK_INLINE double gk_value(const gk_visit *visit, int64_t place, bool moves) {
    const gk_on_grid *on = &visit->step->on_grid;
    if (moves)
        return GK_MULTIPLY_ADD(visit->member->advance, (double)on->direction[place], on->u[place]);
    return on->u[place];
}

/* A point that is not free is given faces that conduct nothing. Loads are never conditional, or the
 * CPU's loops would not be vectorised. */
GK_INLINE gk_balance gk_balance_at(const gk_visit *visit, bool has_medium, bool moves) {
    const gk_on_grid *on = &visit->step->on_grid;
    const gk_point *point = &visit->point;
    double value = gk_value(visit, point->place, moves), source = on->source[point->place];
    double outflow = on->grid.shift * value, bound = fabs(outflow) + fabs(source);
    double own = has_medium ? on->medium[point->index] : 1;
    own = own > 0 ? own : INFINITY;
    GK_EACH_AXIS (axis, visit->axis) {
        GK_EACH_END (end) {
            gk_face face = visit->faces.of[axis][end];
            double pull = face.pull;
            if (has_medium)
                pull *= gk_face_coefficient(own, on->medium[point->index + face.toward]);
            double beyond = gk_value(visit, point->place + face.toward, moves) * face.openness;
            outflow = GK_MULTIPLY_ADD(pull, value - beyond, outflow);
            bound = GK_MULTIPLY_ADD(pull, fabs(value) + fabs(beyond), bound);
        }
    }
    gk_balance balance = {value, source - outflow, bound};
    return balance;
}

GK_INLINE double gk_scaled_square(const gk_visit *visit, double value) {
    return (value * visit->member->scale) * (value * visit->member->scale);
}

GK_INLINE void gk_count_balance(gk_visit *visit, gk_balance balance) {
    visit->terms[0] = gk_scaled_square(visit, balance.residual);
    visit->terms[1] = gk_scaled_square(visit, balance.bound);
}

/* ---- Reading and writing ---- */

/* Sums the coefficients of free points, to NaN if any is invalid; the insulators; and the fixed. */
GK_INLINE void gk_read_medium(gk_visit *visit) {
    const gk_on_grid *on = &visit->step->on_grid;
    int64_t index = visit->point.index;
    double coefficient = gk_field_at(&on->input, 0, index);
    bool is_fixed = gk_field_at(&on->fixed, 0, index) != 0;
    bool is_valid = coefficient >= 0 && coefficient <= GK_MAX_COEFFICIENT;
    double medium = is_fixed ? 0 : 1 / fabs(coefficient);
    on->target[index] = medium;
    visit->terms[0] = !is_valid ? NAN : is_fixed ? 0 : coefficient;
    visit->terms[1] = medium == INFINITY;
    visit->terms[2] = is_fixed;
}

/* What a side, or a fixed neighbour, adds to a point's source, for a coefficient of 1. */
GK_INLINE double gk_inflow(const gk_on_grid *on, const gk_point *point, int axis, int end) {
    const gk_grid *grid = &on->grid;
    if (!gk_faces_side(grid, point, axis, end)) {
        int64_t beyond = point->index + point->toward[axis][end];
        if (gk_medium_at(on->medium, beyond) != 0)
            return 0;
        return gk_pull(grid, point, axis, end) * gk_field_at(&on->fixed, point->member, beyond);
    }
    double value = gk_side_value(&on->sides[axis][end], &grid->box, point, axis);
    if (grid->sides[axis][end].condition == GK_DIRICHLET)
        return gk_pull(grid, point, axis, end) * value;
    return value * (grid->coefficient / grid->spacing[axis]) *
           (gk_is_halved(grid, point, axis) ? 2 : 1);
}

GK_INLINE void gk_count_value(gk_visit *visit, double value) {
    visit->terms[0] = gk_scaled_square(visit, value);
    visit->terms[1] = fabs(value);
}

/* Values that are not used are multiplied by 0, so that a NaN or an infinity still shows. */
GK_INLINE double gk_with_inflow(const gk_visit *visit, double source) {
    const gk_on_grid *on = &visit->step->on_grid;
    const gk_point *point = &visit->point;
    double inflow = 0 * gk_field_at(&on->fixed, point->member, point->index);
    GK_EACH_AXIS (axis, visit->axis) {
        GK_EACH_END (end) {
            inflow += gk_inflow(on, point, axis, end);
        }
    }
    double medium = gk_medium_at(on->medium, point->index);
    return gk_is_free(medium) ? source + inflow / medium : 0 * source + 0 * inflow;
}

GK_INLINE void gk_assemble(gk_visit *visit) {
    const gk_on_grid *on = &visit->step->on_grid;
    double source = gk_field_at(&on->input, visit->point.member, visit->point.index);
    if (__builtin_expect(on->medium || visit->faces.meets_side, false))
        source = gk_with_inflow(visit, source);
    on->target[visit->point.place] = source;
    gk_count_value(visit, source);
}

GK_INLINE void gk_read_guess(gk_visit *visit) {
    const gk_on_grid *on = &visit->step->on_grid;
    const gk_point *point = &visit->point;
    double guess = gk_field_at(&on->input, point->member, point->index);
    bool is_used = gk_is_free(gk_medium_at(on->medium, point->index)) &&
                   !(on->solves_at_once && visit->member->residual == 0);
    on->target[point->place] = is_used ? guess : 0;
    visit->terms[0] = 0 * guess;
}

GK_INLINE void gk_write_output(const gk_on_grid *on, int64_t place, double value) {
    if (on->output_size == sizeof(float))
        ((float *)on->output)[place] = (float)value;
    else
        ((double *)on->output)[place] = value;
}

GK_INLINE void gk_write_result(gk_visit *visit) {
    const gk_on_grid *on = &visit->step->on_grid;
    const gk_point *point = &visit->point;
    bool is_fixed = gk_medium_at(on->medium, point->index) == 0;
    gk_write_output(on, point->place,
                    is_fixed ? gk_field_at(&on->fixed, point->member, point->index)
                             : on->u[point->place]);
}

/* ---- Solving ---- */

GK_INLINE void gk_size_up(gk_visit *visit) {
    gk_count_value(visit, visit->step->on_grid.u[visit->point.place]);
}

GK_INLINE void gk_measure_box(gk_visit *visit) {
    gk_count_balance(visit, gk_balance_at(visit, false, false));
}

/* Also keeps the residual, if there is a target. */
GK_INLINE void gk_measure(gk_visit *visit) {
    const gk_on_grid *on = &visit->step->on_grid;
    gk_balance balance = gk_balance_at(visit, on->medium != NULL, false);
    if (on->target)
        on->target[visit->point.place] = balance.residual;
    gk_count_balance(visit, balance);
}

GK_INLINE void gk_add(gk_visit *visit) {
    const gk_on_grid *on = &visit->step->on_grid;
    if (!visit->member->finished)
        on->target[visit->point.place] += on->u[visit->point.place];
}

/* A Jacobi sweep, or half a red-black one. The coefficient is 1. */
GK_INLINE void gk_relax(gk_visit *visit) {
    const gk_on_grid *on = &visit->step->on_grid;
    const gk_point *point = &visit->point;
    gk_balance balance = gk_balance_at(visit, false, false);
    double residual = balance.residual * (on->mask[point->index] > on->masked_up_to ? 1.0 : 0.0);
    int parity = (int)(((unsigned)(point->at[0] + point->at[1]) + (unsigned)point->at[2]) & 1);
    double rate = on->rates[0] + parity * (on->rates[1] - on->rates[0]);
    on->target[point->place] = balance.value + rate * residual;
    visit->terms[0] = gk_scaled_square(visit, residual);
}

/* Moves u along the direction. The residual comes from u itself, so it cannot drift. A
 * member that has finished gives the cycle zeros, on which nothing can overflow. */
GK_INLINE void gk_update(gk_visit *visit) {
    const gk_on_grid *on = &visit->step->on_grid;
    gk_balance balance = gk_balance_at(visit, true, true);
    double gain = visit->member->gain * visit->faces.volume * !visit->member->finished;
    on->target[visit->point.place] = balance.value;
    on->rough_residual[visit->point.place] = (float)(gain * balance.residual);
    gk_count_balance(visit, balance);
}

#endif

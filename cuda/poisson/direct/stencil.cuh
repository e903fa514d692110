/* A u and |A| |u| for a constant coefficient, at the speed of memory.
 *
 * A row of A is then a sum over the axes, and an axis has only three kinds of term: for its first
 * point, its last, and those between. The host tabulates them. A general axis has a table of its
 * own, with every point. A thread takes strips of a few rows in one column, which share their
 * loads, and steps from strip to strip without dividing.
 */
#pragma once

#include <initializer_list>

#include "poisson/poisson.cuh"

namespace gk::poisson {

constexpr int STRIP_ROWS = 4;

/* One axis's share of a row of A, in a form that needs no branch:
 *
 *     row_sum u + the sum over both ends of conductance (u - u at the offset).
 *
 * A face to a side has an offset and a conductance of 0, and is in the row sum. */
struct AxisTerms {
    double conductance[2], row_sum, diagonal, volume;
    int64_t offsets[2];
};

enum { FIRST, INNER, LAST, PLACES }; /* Along an axis. */

/* Completes terms that have only their offsets, and any shift. */
GK_INLINE AxisTerms with_cell(AxisTerms terms, gk_direct_cell cell) {
    terms.volume = cell.volume;
    terms.diagonal = terms.row_sum + cell.conductance[GK_LOW] + cell.conductance[GK_HIGH];
    GK_EACH_END (end) {
        terms.conductance[end] = terms.offsets[end] ? cell.conductance[end] : 0;
        terms.row_sum += terms.offsets[end] ? 0 : cell.conductance[end];
    }
    return terms;
}

/* Axis 0 takes the shift. Those of the general axis are left incomplete. */
inline AxisTerms axis_terms(const gk_poisson_grid &grid, int general_axis, int axis,
                            int64_t coord) {
    gk_point point = gk_point_at(&grid.box, 0, axis == 0 ? coord : 0, axis == 1 ? coord : 0,
                                 axis == 2 ? coord : 0);
    double volume = gk_poisson_is_half_cell(&grid, &point, axis) ? 0.5 : 1;
    AxisTerms terms = {{}, axis == 0 ? grid.shift : 0, 0, volume, {}};
    for (int end : {GK_LOW, GK_HIGH})
        if (!gk_poisson_meets_side(&grid, &point, axis, end))
            terms.offsets[end] = point.offset[axis][end];
    if (axis == general_axis)
        return terms;
    return with_cell(terms, {volume,
                             {gk_poisson_conductance(&grid, &point, axis, GK_LOW),
                              gk_poisson_conductance(&grid, &point, axis, GK_HIGH)}});
}

struct Strip {
    int64_t plane, group, column;
};

struct Sweep {
    gk_box box;
    AxisTerms terms[GK_AXES][PLACES];
    const gk_direct_cell *cells;
    int general_axis; /* Or GK_DIRECT_NO_AXIS. */
    int parts;
    int64_t groups; /* Of rows, in a plane. */
    Strip step;
};

GK_INLINE Strip strip_at(const gk_box &box, int64_t groups, unsigned number) {
    auto columns = unsigned(gk_min(box.shape[2], INT32_MAX)),
         rows = unsigned(gk_min(groups, INT32_MAX));
    return {number / columns / rows, number / columns % rows, number % columns};
}

inline Sweep plan_sweep(const gk_direct_check_args &args, int64_t max_parts) {
    const gk_poisson_grid &grid = args.grid;
    Sweep sweep;
    sweep.cells = args.cells;
    sweep.general_axis = grid.is_general ? args.general_axis : int{GK_DIRECT_NO_AXIS};
    const gk_box &box = sweep.box = grid.box;
    for (int axis = 0; axis < GK_AXES; axis++)
        for (int64_t place : {FIRST, INNER, LAST})
            sweep.terms[axis][place] = axis_terms(grid, sweep.general_axis, axis,
                                                  place == LAST ? box.shape[axis] - 1 : place);
    sweep.groups = gk_ceil_div(box.shape[1], STRIP_ROWS);
    int64_t strips = box.shape[0] * sweep.groups * box.shape[2];
    sweep.parts = int(gk_min(gk_ceil_div(strips, BLOCK_THREADS), max_parts));
    sweep.step = strip_at(box, sweep.groups, unsigned(sweep.parts * BLOCK_THREADS));
    return sweep;
}

struct Row {
    int64_t batch_index;
    double u, b, volume;
    double Au, abs_Au; /* The second is |A| |u|. */
};

/* IS_INNER says that all the strip's rows lie between the first and the last of their plane. */
template <int FIRST_AXIS, bool IS_GENERAL, bool IS_INNER, class Visit>
__device__ __forceinline__ void visit_strip(const Sweep &sweep, const double *u, const double *rhs,
                                            int system, Strip strip, Visit visit) {
    const gk_box &box = sweep.box;
    auto tabulated_at = [&](int axis, int64_t coord) -> const AxisTerms & {
        if (axis < FIRST_AXIS)
            return sweep.terms[axis][FIRST];
        if (axis == 1 && IS_INNER)
            return sweep.terms[axis][INNER];
        return sweep.terms[axis][coord == 0 ? FIRST : coord == box.shape[axis] - 1 ? LAST : INNER];
    };
    auto terms_at = [&](int axis, int64_t coord) {
        const AxisTerms &terms = tabulated_at(axis, coord);
        return IS_GENERAL && axis == sweep.general_axis ? with_cell(terms, sweep.cells[coord])
                                                        : terms;
    };
    int64_t columns = box.shape[2], top = strip.group * STRIP_ROWS;
    int last = (IS_INNER ? STRIP_ROWS : int(gk_min(box.shape[1] - top, STRIP_ROWS))) - 1;
    int64_t first =
        system * box.points + (strip.plane * box.shape[1] + top) * columns + strip.column;
    const AxisTerms deep = terms_at(0, strip.plane), across = terms_at(2, strip.column);

    /* Beyond the last row, that is loaded again. */
    double own[STRIP_ROWS], b[STRIP_ROWS], beyond[STRIP_ROWS][GK_AXES][2];
#pragma unroll
    for (int i = 0; i < STRIP_ROWS; i++) {
        int64_t index = first + min(i, last) * columns;
        own[i] = u[index];
        b[i] = rhs[index];
        GK_EACH_END (end) {
            beyond[i][2][end] = u[index + across.offsets[end]];
            if (FIRST_AXIS == 0)
                beyond[i][0][end] = u[index + deep.offsets[end]];
        }
    }
    double above = u[first + tabulated_at(1, top).offsets[GK_LOW]];
    double below = u[first + last * columns + tabulated_at(1, top + last).offsets[GK_HIGH]];

#pragma unroll
    for (int i = 0; i < STRIP_ROWS; i++) {
        const AxisTerms down = terms_at(1, top + min(i, last));
        beyond[i][1][GK_LOW] = i == 0 ? above : own[i - 1];
        beyond[i][1][GK_HIGH] = i >= last ? below : own[(i + 1) % STRIP_ROWS];
        Row row = {.batch_index = first + i * columns,
                   .u = own[i],
                   .b = b[i],
                   .volume = deep.volume * across.volume * down.volume,
                   .Au = (deep.row_sum + across.row_sum + down.row_sum) * own[i],
                   .abs_Au = (deep.diagonal + across.diagonal + down.diagonal) * fabs(own[i])};
        GK_EACH_AXIS (axis, FIRST_AXIS) {
            GK_EACH_END (end) {
                double conductance = (axis == 0   ? deep
                                      : axis == 1 ? down
                                                  : across)
                                         .conductance[end];
                row.Au = fma(conductance, row.u - beyond[i][axis][end], row.Au);
                row.abs_Au = fma(conductance, fabs(beyond[i][axis][end]), row.abs_Au);
            }
        }
        if (i <= last)
            visit(row);
    }
}

/* Calls `visit(row)` for the thread's share of a part. FIRST_AXIS may be 0 in 2D too. */
template <int FIRST_AXIS, bool IS_GENERAL, class Visit>
__device__ __forceinline__ void for_each_row(const Sweep &sweep, const double *u, const double *rhs,
                                             int system, int part, Visit visit) {
    int64_t columns = sweep.box.shape[2];
    Strip strip = strip_at(sweep.box, sweep.groups, part * BLOCK_THREADS + threadIdx.x);
    while (strip.plane < sweep.box.shape[0]) {
        if (strip.group > 0 && strip.group < sweep.groups - 1)
            visit_strip<FIRST_AXIS, IS_GENERAL, true>(sweep, u, rhs, system, strip, visit);
        else
            visit_strip<FIRST_AXIS, IS_GENERAL, false>(sweep, u, rhs, system, strip, visit);

        bool passes_row = (strip.column += sweep.step.column) >= columns;
        strip.column -= passes_row ? columns : 0;
        bool passes_plane = (strip.group += sweep.step.group + passes_row) >= sweep.groups;
        strip.group -= passes_plane ? sweep.groups : 0;
        strip.plane += sweep.step.plane + passes_plane;
    }
}

} // namespace gk::poisson

/* Rank, determinant, echelon form, solution and null space: each is read off one elimination. */
#include "core/array.h"
#include "core/modular/assign.h"
#include "core/modular/gauss_jordan.h"
#include "core/modular/operand.h"

gk_status gk_modular_rank_and_det(gk_context *context, const gk_modular_problem *problem,
                                  int64_t *rank, uint64_t *determinant) {
    const gk_mod_ring *ring = &problem->ring;
    gk_modular_elimination elimination;
    GK_TRY(gk_modular_start_elimination(context, problem, GK_MODULAR_PIVOTS_ONLY, 0, &elimination));
    GK_TRY(gk_modular_eliminate(context, &elimination));
    *rank = elimination.rank;
    uint64_t inverse = gk_mod_inv(ring, elimination.det_denominator);
    *determinant =
        *rank < elimination.rows ? 0 : gk_mod_mul(ring, elimination.det_numerator, inverse);
    return GK_OK;
}

gk_status gk_modular_rref(gk_context *context, const gk_modular_problem *problem, gk_dtype dtype) {
    gk_array reduced = problem->a;
    reduced.dtype = dtype;
    GK_TRY(gk_new_result(context, "reduced", &reduced));
    gk_modular_elimination elimination;
    GK_TRY(gk_modular_start_elimination(context, problem, GK_MODULAR_RREF, 0, &elimination));
    GK_TRY(gk_modular_eliminate(context, &elimination));
    GK_TRY(gk_modular_assign_output(context, &problem->ring, elimination.work, &reduced));

    gk_array pivot_columns, on_host;
    GK_TRY(gk_new_vector(context, "pivot_columns", GK_INT64, elimination.rank, &pivot_columns));
    gk_array_like(&pivot_columns, elimination.pivot_columns, GK_NO_GPU, &on_host);
    return gk_copy(context, &pivot_columns, &on_host);
}

/* `target` has a row for each variable, of `width` entries. Sets target[pivot_columns[i]] to
 * source[i], and the free variables' rows to 0. Consecutive pivots are copied together. */
static gk_status scatter_to_pivot_variables(gk_context *context,
                                            const gk_modular_elimination *elimination,
                                            int64_t width, gk_mod_matrix source,
                                            gk_mod_matrix target) {
    const int64_t *pivots = elimination->pivot_columns;
    GK_TRY(gk_modular_set_zero(context, &elimination->ring, elimination->columns, width, target));
    for (int64_t start = 0, end = 0; start < elimination->rank && width > 0; start = end) {
        while (end < elimination->rank && pivots[end] - pivots[start] == end - start)
            end++;
        GK_TRY(gk_modular_assign(context, &elimination->ring, end - start, width,
                                 gk_mod_window(source, 0, start, 0),
                                 gk_mod_window(target, 0, pivots[start], 0)));
    }
    return GK_OK;
}

/* Reduces [a | b], after which the augmented columns hold the pivot variables. */
gk_status gk_modular_solve(gk_context *context, const gk_modular_problem *problem,
                           const gk_array *b, const gk_array *out, bool *exists) {
    gk_array rhs = *b, solution;
    GK_TRY(gk_modular_stage_input(context, "b", &rhs));
    GK_TRY(gk_modular_stage_output(context, out, false, &solution));
    if (b->ndim == 1) {
        gk_modular_insert_axis(&rhs, 1);
        gk_modular_insert_axis(&solution, 1);
    }
    gk_modular_elimination elimination;
    int64_t width = rhs.shape[1];
    GK_TRY(gk_modular_start_elimination(context, problem, GK_MODULAR_RREF, width, &elimination));
    gk_mod_matrix augmented = gk_modular_work_at(&elimination, 0, elimination.columns);
    GK_TRY(gk_modular_assign(context, &problem->ring, elimination.rows, width,
                             gk_modular_as_matrix(&rhs), augmented));
    GK_TRY(gk_modular_eliminate(context, &elimination));
    GK_TRY(gk_modular_is_consistent(context, &elimination, exists));
    if (!*exists)
        return GK_OK;
    GK_TRY(scatter_to_pivot_variables(context, &elimination, width, augmented,
                                      gk_modular_as_matrix(&solution)));
    return gk_deliver_output(context, context->backend, out, solution.data);
}

typedef struct {
    int64_t start, count;
} column_range;

/* The free columns between pivots i - 1 and i, for 0 <= i <= rank. Since i pivot columns precede
 * them, the first is free variable number start - i. */
static column_range free_columns_before(const gk_modular_elimination *elimination, int64_t i) {
    int64_t start = i > 0 ? elimination->pivot_columns[i - 1] + 1 : 0;
    int64_t end = i < elimination->rank ? elimination->pivot_columns[i] : elimination->columns;
    return (column_range){.start = start, .count = end - start};
}

/* Each free column j gives a basis vector x, with x[j] = 1 and x[pivot_columns] = -rref[:, j]. */
gk_status gk_modular_null_space(gk_context *context, const gk_modular_problem *problem,
                                gk_dtype dtype) {
    const gk_mod_ring *ring = &problem->ring;
    gk_modular_elimination elimination;
    GK_TRY(gk_modular_start_elimination(context, problem, GK_MODULAR_RREF, 0, &elimination));
    GK_TRY(gk_modular_eliminate(context, &elimination));
    int64_t rank = elimination.rank, nullity = elimination.columns - rank;
    gk_array basis = {.dtype = dtype, .ndim = 2, .shape = {elimination.columns, nullity}}, staged;
    GK_TRY(gk_new_result(context, "basis", &basis));
    GK_TRY(gk_modular_stage_output(context, &basis, false, &staged));

    /* The pivot variables. */
    gk_mod_matrix negated, target = gk_modular_as_matrix(&staged);
    GK_TRY(gk_modular_allocate_matrix(context, elimination.work.dtype, 1, rank, nullity, &negated));
    for (int64_t i = 0; i <= rank; i++) {
        column_range range = free_columns_before(&elimination, i);
        GK_TRY(gk_modular_scale(context, ring, 1, rank, range.count, gk_mod_neg(ring, 1),
                                gk_modular_work_at(&elimination, 0, range.start),
                                gk_mod_window(negated, 0, 0, range.start - i)));
    }
    GK_TRY(scatter_to_pivot_variables(context, &elimination, nullity, negated, target));

    /* The free variables. */
    for (int64_t i = 0; i <= rank; i++) {
        column_range range = free_columns_before(&elimination, i);
        if (range.count > 0)
            GK_TRY(gk_modular_set_unit_diagonal(
                context, ring, range.count,
                gk_mod_window(target, 0, range.start, range.start - i)));
    }
    return gk_deliver_output(context, context->backend, &basis, staged.data);
}

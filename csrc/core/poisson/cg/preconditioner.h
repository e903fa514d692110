/* What conjugate gradients need of a preconditioner M, which approximates A.
 *
 * A and r are the symmetric, scaled ones of cg.c, whose table PRECONDITIONERS chooses M.
 */
#ifndef GK_CORE_POISSON_CG_PRECONDITIONER_H
#define GK_CORE_POISSON_CG_PRECONDITIONER_H

#include "core/poisson/cg/round.h"
#include "core/poisson/memory.h"

/* `self` is the preconditioner's own data: `size` bytes, which start as zeros. */
typedef struct gk_cg_preconditioner {
    size_t size;

    /* `grid` and A's arrays outlive the preconditioner. */
    gk_status (*set_up)(gk_context *context, void *self, const gk_poisson_grid *grid,
                        const gk_poisson_matrix *A);
    /* Allocates its part of the workspace, for chunks of up to `systems`. r and z are the vectors
     * that `apply` will read and write. As memory.h explains, a dry run with nulls comes first. */
    void (*lay_out)(void *self, gk_poisson_bump *workspace, int64_t systems, float *r, float *z);
    /* Follows each move to a new workspace. May be null. */
    gk_status (*bind_workspace)(gk_context *context, void *self);

    /* Solves M z = r, and leaves r as it is. M may be nonlinear, or change from call to call.
     *
     * z must be finite, and 0 wherever a point is not free. There r and A's whole row, diagonal
     * included, are 0. A system that has finished comes with r = 0.
     *
     * It also computes beta from `p`, the last direction: see kernels.h. */
    gk_status (*apply)(gk_context *context, void *self, const gk_poisson_loop *loop,
                       const float *p);

    /* Both may be null. If the first is true after `set_up`, the second takes the place of `apply`:
     * it queues a whole round of conjugate gradients, with M inside. */
    bool (*has_rounds)(const gk_context *context, const void *self);
    gk_status (*run_round)(gk_context *context, void *self, const gk_poisson_loop *loop,
                           const gk_cg_round *round);

    /* Frees what it holds, even if `set_up` failed or never ran. */
    void (*destroy)(void *self);
} gk_cg_preconditioner;

extern const gk_cg_preconditioner gk_mg_preconditioner;

/* Allocates the arrays of a matrix whose box is set. */
static inline void gk_cg_allocate_matrix(gk_poisson_matrix *A, int first_axis,
                                         gk_poisson_bump *bump) {
    for (int axis = first_axis; axis < GK_AXES; axis++)
        A->conductance[axis] = gk_poisson_bump_allocate(bump, A->box.points, sizeof(float));
    A->row_sum = gk_poisson_bump_allocate(bump, A->box.points, sizeof(float));
}

#endif

/* The null space of A, which has a constant vector for each floating component of the domain.
 *
 * A u = b is solvable only if b sums to 0 over each such component, and u is then defined up to
 * those constants. So both are projected: each component's mean is subtracted.
 */
#ifndef GK_CORE_POISSON_NULL_SPACE_H
#define GK_CORE_POISSON_NULL_SPACE_H

#include "core/poisson/components.h"
#include "core/poisson/memory.h"
#include "core/poisson/poisson.h"

/* All zeros is an empty one. */
typedef struct gk_poisson_null_space {
    gk_poisson_components components;
    gk_poisson_buffer labels;
    int64_t *imbalance_key; /* On the device: the largest mean that was subtracted from b. */
} gk_poisson_null_space;

bool gk_poisson_has_anchoring_side(const gk_poisson_grid *grid);

gk_status gk_poisson_null_space_find(gk_context *context, gk_poisson_null_space *space,
                                     const gk_poisson_problem *problem);
void gk_poisson_null_space_lay_out(gk_poisson_null_space *space, gk_poisson_bump *workspace,
                                   int64_t systems);
void gk_poisson_null_space_free(gk_poisson_null_space *space);

static inline bool gk_poisson_is_singular(const gk_poisson_null_space *space) {
    return space->components.count > 0;
}

/* ---- Only if A is singular ---- */

/* `dtype` is that of the user's rhs. */
gk_poisson_rounding gk_poisson_rounding_of(const gk_poisson_grid *grid, gk_dtype dtype);

/* The states hold the norms of b, before and afterwards. `dtype` is that of the user's rhs. */
gk_status gk_poisson_project_b(gk_context *context, const gk_poisson_null_space *space,
                               const gk_poisson_loop *loop, double *b, gk_dtype dtype);
/* These two spoil the states' norms. */
gk_status gk_poisson_project_residual(gk_context *context, const gk_poisson_null_space *space,
                                      const gk_poisson_loop *loop, double *residual);
gk_status gk_poisson_project_u(gk_context *context, const gk_poisson_null_space *space,
                               const gk_poisson_loop *loop, double *u);

/* The imbalance is the largest mean of any b since the reset that rounding does not explain, or 0.
 */
gk_status gk_poisson_reset_imbalance(gk_context *context, const gk_poisson_null_space *space);
gk_status gk_poisson_download_imbalance(gk_context *context, const gk_poisson_null_space *space,
                                        double *imbalance);

#endif

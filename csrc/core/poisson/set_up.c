/* Makes a solver: finds the null space, and sets up the method. */
#include "core/context.h"
#include "core/poisson/solver.h"
#include "core/poisson/staging.h"

gk_status gk_poisson_create(gk_context *context, const gk_poisson_problem *problem,
                            const gk_poisson_properties *properties, gk_poisson_solver **created) {
    GK_TRY(gk_malloc(context, sizeof **created, (void **)created));
    gk_poisson_solver *solver = *created;
    *solver = (gk_poisson_solver){.problem = *problem};
    if (problem->grid.box.points == 0)
        return GK_OK;
    GK_TRY(gk_poisson_stage_properties(context, properties, &solver->problem.grid));
    GK_TRY(gk_poisson_null_space_find(context, &solver->null_space, &solver->problem));
    if (problem->method == GK_POISSON_MULTIGRID)
        return gk_poisson_set_up_multigrid(context, solver);
    bool is_direct = problem->method == GK_POISSON_DIRECT;
    return gk_poisson_set_up_method(
        context, solver, is_direct ? &gk_poisson_direct_method : &gk_poisson_classic_method);
}

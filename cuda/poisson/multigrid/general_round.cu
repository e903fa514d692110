/* Rounds of conjugate gradients on a general grid. */
#define GK_MG_MAY_HAVE_MAP true
#include "poisson/multigrid/round.inc"

namespace gk::poisson {

gk_status launch_general_round(gk_context *context, const gk_poisson_loop *loop,
                               const gk_mg_step *steps, int step_count, const gk_cg_round *round,
                               int tiled_points) {
    return launch_round(context, loop, steps, step_count, round, tiled_points);
}

} // namespace gk::poisson

/* Rounds of conjugate gradients on a plain grid, and the choice between those and general ones. */
#define GK_MG_MAY_HAVE_MAP false
#include "poisson/multigrid/round.inc"

namespace gk::poisson {
namespace {

constexpr size_t MAX_SHARED_BYTES = 64 << 10; /* On any GPU. */

/* The largest level that is tiled. Beyond it, the halos cost more than the barriers saved. */
GK_TUNABLE(poisson_tiled_points, 1 << 18)

gk_status run_round(gk_context *context, const gk_poisson_loop *loop, const gk_mg_step *steps,
                    int step_count, const gk_cg_round *round) {
    int tiled_points = static_cast<int>(gk_tunable_get(&poisson_tiled_points));
    return (loop->grid.is_general ? launch_general_round : launch_round)(
        context, loop, steps, step_count, round, tiled_points);
}

} // namespace

const gk_mg_ops multigrid_ops = {
    .run_round = run_round,
    /* Beyond this, separate kernels gain more by their occupancy than their launches cost. */
    .max_points = 1 << 25,
    .max_steps = (MAX_SHARED_BYTES - sizeof(Shared)) / STEP_BYTES,
};

} // namespace gk::poisson

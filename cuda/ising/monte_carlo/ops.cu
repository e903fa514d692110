/* The Monte Carlo passes, with a thread for each item; the choice of a method; and the table of
 * operations. */
#include "ising/monte_carlo/monte_carlo.cuh"
#include "ising/monte_carlo/passes.cuh"
#include "ising/packing.cuh"

namespace gk::mc {
namespace {

gk_status apply_pass(gk_context *context, gk_mc_pass_kind kind, const gk_mc_pass *pass,
                     int64_t count) {
    return launch_pass<GK_MC_PASS_KINDS, gk_mc_apply_to_item>(context, kind, *pass, count);
}

gk_status apply_to_ensemble(gk_context *context, gk_mc_ensemble_pass_kind kind,
                            const gk_mc_ensemble *ensemble, int64_t count) {
    return launch_pass<GK_MC_ENSEMBLE_PASS_KINDS, gk_mc_apply_to_ensemble>(context, kind, *ensemble,
                                                                           count);
}

gk_mc_plan choose_plan(const gk_context *context, const gk_mc_system *system) {
    if (system->algorithm == GK_MC_SWENDSEN_WANG)
        return plan_cluster_tiles(hardware(context), system->layout);
    if (system->signs)
        return plan_for(fits_in_block(system->layout) ? GK_MC_BY_LATTICE : GK_MC_BY_PASS);
    /* A lattice that fits in a block is still quicker in tiles if they leave a thread only one
     * word, and their halos last for more than one sweep. */
    gk_mc_plan tiled = plan_checkerboard_tiles(hardware(context), system->layout);
    bool is_quicker = tiled.halo_height > 2 &&
                      tiled.tile_height * system->layout.slab_words <= CHECKERBOARD_TILE_THREADS;
    return is_quicker || !fits_in_block(system->layout) ? tiled : plan_for(GK_MC_BY_LATTICE);
}

gk_status sweep_range(gk_context *context, const gk_mc_system *system, const gk_mc_plan *plan,
                      const gk_mc_sweep_range *range) {
    if (system->algorithm == GK_MC_SWENDSEN_WANG)
        return sweep_cluster_tiles(context, *system, *plan, *range);
    if (plan->method == GK_MC_BY_LATTICE)
        return sweep_by_lattice(context, system, range);
    return sweep_checkerboard_tiles(context, *system, *plan, *range);
}

} // namespace
} // namespace gk::mc

const gk_mc_ops gk::mc_ops = {
    .graph = &mc::graph_ops,
    .apply_to_ensemble = mc::apply_to_ensemble,
    .packing = &ising::packing_ops,
    .update_colour = mc::update_colour,
    .measure = mc::measure,
    .plan = mc::choose_plan,
    .sweep_range = mc::sweep_range,
    .apply_pass = mc::apply_pass,
    .activate_bonds = mc::activate_bonds,
    .cluster_tile_rows = mc::CLUSTER_TILE_ROWS,
    .words_per_round = int64_t{1} << 31,
};

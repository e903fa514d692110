/* The CUDA back end's table of random operations. */
#include "core/random/ops.h"
#include "random/random.cuh"

const gk_random_ops gk::random_ops = {
    .transform_draws = random::transform_draws,
    .compact_draws = random::compact_draws,
    .patch_speculations = random::patch_speculations,
    .count_values = random::count_values,
    .check_boundaries = random::check_boundaries,
    .write_values = random::write_values,
    .patch_fallbacks = random::patch_fallbacks,
    .check_parameters = random::check_parameters,
    .rescale = random::rescale,
    .sample = random::sample,
    .search = random::search,
    .gather = random::gather,
    .scan_draws = random::scan_draws,
    .resolve_swaps = random::resolve_swaps,
    .xorwow_jump = random::xorwow_jump,
    .xorwow_choose_segments = random::xorwow_choose_segments,
    .xorwow_fill = random::xorwow_fill,
};

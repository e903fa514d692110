/* Chooses the majority rule's kernel, and the shape of its strips. */
#include "ising/majority/majority.cuh"
#include "ising/packing.cuh"

namespace gk::majority {
namespace {

/* Compiling takes a fraction of a second, so it waits until a rule has proved to be in real use:
 * 2**32 site updates. */
GK_TUNABLE(majority_compile_words, 1 << 27)
/* Beyond this many gates the look-up tables are faster. */
GK_TUNABLE(majority_compile_max_gates, 200)
GK_COUNTER(majority_generated_steps)

/* A strip reads four rows more than it writes, but short strips spread more evenly. */
constexpr int MAX_STRIP_ROWS = 128;

Strips cut_into_strips(const gk_context *context, const gk_majority_step &step) {
    const gk_ising_layout &layout = step.layout;
    bool wide = layout.pitch >= 32 && gk_majority_step_words(&layout) <= INT32_MAX;
    /* Rows this short leave a warp's threads far apart, unless their strips are short too. */
    int64_t max_height = wide && layout.row_words < 4 ? 4 * layout.row_words : MAX_STRIP_ROWS;
    int64_t height =
        gk_min(gk_ceil_div(gk_majority_step_words(&layout), hardware(context).resident_threads),
               max_height);
    int64_t per_lattice = gk_ceil_div(layout.rows, height);
    return {.step = step,
            .height = static_cast<int>(gk_ceil_div(layout.rows, per_lattice)),
            .per_lattice = per_lattice,
            .threads = layout.lattices * per_lattice * layout.row_words,
            .wide = wide};
}

gk_status advance(gk_context *context, gk_majority_rule *rule,
                  const gk_majority_step_range *range) {
    const gk_majority_vote &vote = *gk_majority_best_vote(rule);
    Strips strips = cut_into_strips(context, range->first);
    Program program = {};
    int64_t words = range->count * gk_majority_step_words(&range->first.layout);
    if (__atomic_add_fetch(&rule->gpu_words_updated, words, __ATOMIC_RELAXED) >=
            gk_tunable_get(&majority_compile_words) &&
        vote.circuit.gate_count <= gk_tunable_get(&majority_compile_max_gates))
        GK_TRY(generated_kernel(context, rule, strips.wide, &program));
    if (program.kernel)
        gk_counter_add(&majority_generated_steps, range->count);

    for (int64_t done = 0; done < range->count; done++) {
        GK_TRY(program.kernel
                   ? launch_program(context, program, strips.threads, &strips, sizeof strips)
                   : step_with_tables(context, vote, strips));
        strips.step = gk_majority_next_step(strips.step);
    }
    return GK_OK;
}

} // namespace
} // namespace gk::majority

const gk_majority_ops gk::majority_ops = {
    .packing = &ising::packing_ops,
    .advance = majority::advance,
    .words_per_round = int64_t{1} << 31,
};

/* How a block of compact.cu samples its draws: each thread generates a run of 16 consecutive ones.
 *
 * About 2% of a ziggurat's draws miss its fast path. The block lists them, and a thread makes an
 * attempt from each, whether or not an earlier attempt turns out to consume that draw. Each thread
 * then parses its run from those outcomes.
 *
 * An attempt may consume draws of the next run: the carry, which passes from lane to lane. The
 * first lane of a warp is a halo. It repeats the last run of the warp before from a carry of 0,
 * only to guess the carry out. The owner of that run sees if the guess is wrong.
 */
#pragma once

#include "core/random/transform.h"
#include "random/pass.cuh"
#include "random/ziggurat.cuh"

namespace gk::random {

constexpr int RUN_DRAWS = 16;
/* The gap spreads the lanes over the banks of shared memory. */
constexpr int RUN_PITCH = RUN_DRAWS + 1;

template <gk_random_variant VARIANT> constexpr int HALO_LANES = GK_RANDOM_IS_ZIGGURAT(VARIANT);
template <gk_random_variant VARIANT>
constexpr int BLOCK_DRAWS = (WARP - HALO_LANES<VARIANT>)*BLOCK_WARPS * RUN_DRAWS;

/* The position in the pass of a thread's first draw. Negative for the first halo. */
template <gk_random_variant VARIANT> __device__ __forceinline__ int run_position(unsigned thread) {
    constexpr int HALO = HALO_LANES<VARIANT>;
    int run = static_cast<int>(thread - thread / WARP * HALO) - HALO;
    return static_cast<int>(blockIdx.x) * BLOCK_DRAWS<VARIANT> + run * RUN_DRAWS;
}

template <gk_random_variant VARIANT>
__device__ __forceinline__ gk_pcg64_stream stream_at(const gk_random_pass &pass,
                                                     uint32_t position) {
    constexpr int PER_WORD = GK_RANDOM_DRAWS_PER_WORD(VARIANT);
    return gk_pcg64_stream_at(state_after(pass.state, pass.increment, position / PER_WORD),
                              pass.increment, GK_RANDOM_DRAW_BITS(VARIANT), position % PER_WORD);
}

/* Calls `use(i, draw)` for each draw of the run that `stream` is at. */
template <gk_random_variant VARIANT, class Use>
__device__ __forceinline__ void generate_run(gk_pcg64_stream stream, Use use) {
    constexpr int PER_WORD = GK_RANDOM_DRAWS_PER_WORD(VARIANT);
#pragma unroll
    for (int i = 0; i < RUN_DRAWS; i += PER_WORD) {
        uint64_t word = gk_pcg64_next64(&stream);
#pragma unroll
        for (int j = 0; j < PER_WORD; j++)
            use(i + j, gk_pcg64_extract_draw(word, GK_RANDOM_DRAW_BITS(VARIANT), j));
    }
}

template <gk_random_variant VARIANT> struct Run {
    ValueOf<VARIANT> candidates[RUN_DRAWS];
    uint32_t accept_mask = 0;
    uint32_t slow_mask = 0; /* The draws that may miss a ziggurat's fast path. */
    int carry_out = 0;
};

template <gk_random_variant VARIANT>
__device__ __forceinline__ Run<VARIANT> sample_lemire(const gk_random_pass &pass) {
    Run<VARIANT> run;
    gk_pcg64_stream stream = stream_at<VARIANT>(pass, run_position<VARIANT>(threadIdx.x));
    generate_run<VARIANT>(stream, [&](int i, uint64_t draw) {
        run.candidates[i] = ValueOf<VARIANT>(gk_lemire_value(VARIANT, &pass.sampler, draw));
        if (gk_lemire_accepts(VARIANT, &pass.sampler, draw))
            run.accept_mask |= 1u << i;
    });
    return run;
}

/* ---- The ziggurat ---- */

/* In shared memory. A draw is named by its thread times RUN_DRAWS, plus its index in the run. */
struct SlowDraws {
    static_assert(GK_RANDOM_MAX_SLOW_DRAWS == BLOCK_THREADS);

    int count; /* Under 100 on average. */
    int speculation_count;
    uint16_t listed[BLOCK_THREADS];
    uint8_t outcomes[BLOCK_THREADS * RUN_DRAWS]; /* Of the listed draws: gk_random_outcome. */

    __device__ int draws(int i) const { return outcomes[threadIdx.x * RUN_DRAWS + i] / 2; }
    __device__ int accepted(int i) const { return outcomes[threadIdx.x * RUN_DRAWS + i] % 2; }
};

/* The attempt of this thread that the host must check, if `slot` is not negative. */
struct Speculation {
    int slot = -1; /* Among the block's. */
    gk_random_speculation record;
};

/* Makes the attempt that starts at `draw`, and puts its value among the `candidates`. */
template <gk_random_variant VARIANT>
__device__ __forceinline__ void attempt_slow_draw(const gk_random_pass &pass, unsigned draw,
                                                  SlowDraws &slow, ValueOf<VARIANT> *candidates,
                                                  Speculation &speculation) {
    unsigned owner = draw / RUN_DRAWS, i = draw % RUN_DRAWS;
    uint32_t position = run_position<VARIANT>(owner) + i;
    gk_pcg64_stream stream = stream_at<VARIANT>(pass, position);
    gk_random_attempt attempt =
        gk_ziggurat_attempt(VARIANT, GK_ZIGGURAT_SPECULATIVE, &pass.sampler,
                            &ziggurat_tables[gk_ziggurat_table_index(VARIANT)], &stream);
    uint32_t outcome = gk_random_outcome(attempt);
    if (attempt.draws > pass.max_attempt_draws)
        pass.report->is_abandoned = true;
    slow.outcomes[draw] = uint8_t(gk_min(outcome, UINT8_MAX));
    candidates[owner * RUN_PITCH + i] = ValueOf<VARIANT>(attempt.value);
    if (attempt.is_robust || owner % WARP == 0)
        return;
    speculation.slot = atomicAdd(&slow.speculation_count, 1);
    speculation.record.value = attempt.value;
    speculation.record.is_near_tie = attempt.is_near_tie;
    if (attempt.is_near_tie)
        speculation.record.near_tie = {position, outcome};
    else
        speculation.record.tail_uniform = attempt.tail_uniform;
}

/* Sets the accept mask and the carry out. An accepted attempt's value belongs to its first draw. */
template <gk_random_variant VARIANT>
__device__ __forceinline__ void parse(Run<VARIANT> &run, const SlowDraws &slow, int carry_in) {
    auto first_draws = [](int count) { return (1u << min(count, RUN_DRAWS)) - 1; };
    int end = carry_in;
    run.accept_mask = first_draws(RUN_DRAWS) & ~first_draws(end);
    for (uint32_t mask; (mask = run.slow_mask & ~first_draws(end));) {
        int start = gk_lowest_bit(mask);
        end = start + slow.draws(start);
        run.accept_mask &= ~first_draws(end) | first_draws(start + slow.accepted(start));
    }
    run.carry_out = end - min(end, RUN_DRAWS);
}

/* `candidates` is shared memory with room for every run, which keeps them out of registers while
 * the slow attempts need those. */
template <gk_random_variant VARIANT>
__device__ __forceinline__ Run<VARIANT> sample_ziggurat(const gk_random_pass &pass, SlowDraws &slow,
                                                        ValueOf<VARIANT> *candidates,
                                                        Speculation &speculation) {
    /* 1. Jump ahead, and copy to shared memory the tables that lanes index at random. */
    const gk_ziggurat_table &table = ziggurat_tables[gk_ziggurat_table_index(VARIANT)];
    __shared__ uint32_t top_limits[GK_ZIGGURAT_LAYERS];
    __shared__ WidthOf<VARIANT> widths[GK_ZIGGURAT_LAYERS];
    int position = run_position<VARIANT>(threadIdx.x);
    gk_pcg64_stream stream = stream_at<VARIANT>(pass, position);
    top_limits[threadIdx.x] = top_bits<VARIANT>(table.limits[threadIdx.x]);
    widths[threadIdx.x] = table.widths[threadIdx.x];
    if (threadIdx.x == 0)
        slow.count = slow.speculation_count = 0;
    __syncthreads();

    /* 2. Take the fast path for every draw, with no branch. */
    Run<VARIANT> run;
    ValueOf<VARIANT> *own_candidates = candidates + threadIdx.x * RUN_PITCH;
    generate_run<VARIANT>(stream, [&](int i, uint64_t draw) {
        double width = widths[gk_ziggurat_layer(VARIANT, draw)];
        own_candidates[i] =
            ValueOf<VARIANT>(gk_ziggurat_value(VARIANT, &pass.sampler, draw, width));
        if (may_be_slow<VARIANT>(top_limits, draw))
            run.slow_mask |= 1u << i;
    });
    if (position < 0)
        run.slow_mask = 0;

    /* 3. List the slow draws, and share them out. */
    for (uint32_t mask = run.slow_mask; mask; mask &= mask - 1)
        slow.listed[atomicAdd(&slow.count, 1) % BLOCK_THREADS] =
            uint16_t(threadIdx.x * RUN_DRAWS + gk_lowest_bit(mask));
    __syncthreads();
    if (slow.count > pass.max_slow_draws) {
        pass.report->is_abandoned = true;
        run.slow_mask = 0;
    } else if (static_cast<int>(threadIdx.x) < slow.count) {
        attempt_slow_draw<VARIANT>(pass, slow.listed[threadIdx.x], slow, candidates, speculation);
    }
    __syncthreads();

    /* 4. Parse, and pass each carry to the next lane, until no carry changes. */
    parse(run, slow, 0);
    int halos_guess = run.carry_out;
    for (int assumed = 0;;) {
        int from_previous_lane = __shfl_up_sync(ALL_LANES, run.carry_out, 1);
        int carry_in = lane_index() == 0 ? 0 : from_previous_lane;
        if (!__ballot_sync(ALL_LANES, carry_in != assumed))
            break;
        parse(run, slow, assumed = carry_in);
    }
    if (lane_index() == WARP - 1 && run.carry_out != halos_guess)
        pass.report->is_abandoned = true;
    if (lane_index() == 0)
        run.accept_mask = 0;
#pragma unroll
    for (int i = 0; i < RUN_DRAWS; i++)
        run.candidates[i] = own_candidates[i];
    return run;
}

} // namespace gk::random

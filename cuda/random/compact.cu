/* The single pass (core/random/pass.h) of a sampler that rejects: stream compaction. A block
 * samples its draws (runs.cuh), packs the accepted values in shared memory, finds their offset by
 * decoupled look-back (look_back.cuh), and copies them out. */
#include <atomic>

#include "random/look_back.cuh"
#include "random/runs.cuh"

namespace gk::random {
namespace {

/* Calls borrow these, since to allocate and clear one takes longer than a small kernel does. */
constexpr int KEPT_LOOK_BACKS = 4;
GK_TUNABLE(random_kept_look_backs, KEPT_LOOK_BACKS)
__device__ LookBack kept_look_backs[KEPT_LOOK_BACKS];
std::atomic<bool> is_borrowed[GK_MAX_GPUS][KEPT_LOOK_BACKS];

/* ---- What the host needs to know ---- */

/* Where a run's values lie among the block's. */
struct Ranks {
    uint16_t first, accept_mask;
};

/* `draw` names the attempt's first, as in SlowDraws. */
__device__ __forceinline__ void report_speculation(const gk_random_pass &pass,
                                                   Speculation speculation, unsigned draw,
                                                   const Ranks *ranks, Counts earlier) {
    Ranks owner = ranks[draw / RUN_DRAWS];
    uint32_t bit = 1u << draw % RUN_DRAWS;
    int index = earlier.values() + owner.first + __popc(owner.accept_mask & (bit - 1));
    speculation.record.index = owner.accept_mask & bit && index < pass.wanted_values ? index : -1;
    if (int slot = earlier.speculations() + speculation.slot; slot < pass.speculation_capacity)
        pass.speculations[slot] = speculation.record;
    else
        pass.report->is_abandoned = true;
}

__device__ __forceinline__ bool is_last_thread() {
    return blockIdx.x == gridDim.x - 1 && threadIdx.x == BLOCK_THREADS - 1;
}

/* The pass ends with the last wanted value's attempt, or else with the last run. `offset` is the
 * index of this run's first value. */
template <gk_random_variant VARIANT>
__device__ __forceinline__ void report_end(const gk_random_pass &pass, const Run<VARIANT> &run,
                                           const SlowDraws &slow, int offset) {
    int wanted = static_cast<int>(pass.wanted_values) - offset, count = __popc(run.accept_mask);
    int position = run_position<VARIANT>(threadIdx.x);
    if (wanted > 0 && wanted <= count) {
        uint32_t mask = run.accept_mask;
        for (int skipped = 1; skipped < wanted; skipped++)
            mask &= mask - 1;
        int last = gk_lowest_bit(mask);
        pass.report->values = offset + wanted;
        pass.report->draws = position + last + (run.slow_mask >> last & 1 ? slow.draws(last) : 1);
    } else if (wanted > count && is_last_thread()) {
        pass.report->values = offset + count;
        pass.report->draws = position + RUN_DRAWS + run.carry_out;
    }
}

/* ---- The kernel ---- */

__device__ __forceinline__ int padded(int index) { return index + uint32_t(index) / RUN_DRAWS; }

/* With no `scratch`, it uses the kept look-back number `kept`. */
template <gk_random_variant VARIANT>
__global__ void __launch_bounds__(BLOCK_THREADS, 4)
    compact_kernel(const __grid_constant__ gk_random_pass pass, LookBack *scratch, int kept) {
    using Value = ValueOf<VARIANT>;
    constexpr bool IS_ZIGGURAT = GK_RANDOM_IS_ZIGGURAT(VARIANT);
    __shared__ Value staged[BLOCK_THREADS * RUN_PITCH];
    __shared__ SlowDraws slow;
    __shared__ Ranks ranks[BLOCK_THREADS];
    __shared__ int block_values;
    LookBack &look_back = scratch ? *scratch : kept_look_backs[kept];

    /* 1. Sample the thread's run. */
    Run<VARIANT> run;
    Speculation speculation;
    if constexpr (IS_ZIGGURAT)
        run = sample_ziggurat<VARIANT>(pass, slow, staged, speculation);
    else
        run = sample_lemire<VARIANT>(pass);

    /* 2. Rank the values within the block, and publish their number. */
    int count = __popc(run.accept_mask), end = warp_inclusive_sum(count);
    end += sum_of_earlier_warps<BLOCK_THREADS>(end);
    int rank = end - count, speculations = IS_ZIGGURAT ? slow.speculation_count : 0;
    if (threadIdx.x == BLOCK_THREADS - 1)
        look_back.publish(Counts::of_block(block_values = end, speculations));
    if (IS_ZIGGURAT)
        ranks[threadIdx.x] = {uint16_t(rank), uint16_t(run.accept_mask)};

    /* 3. Pack them in shared memory. */
#pragma unroll
    for (int i = 0, index = rank; i < RUN_DRAWS; i++)
        if (run.accept_mask >> i & 1)
            staged[padded(index++)] = run.candidates[i];

    /* 4. Find the block's offset, and report to the host. */
    Counts earlier = look_back.sum_of_earlier_blocks();
    if (warp_index() == BLOCK_WARPS - 1)
        look_back.finish();
    report_end(pass, run, slow, earlier.values() + rank);
    if (speculation.slot >= 0)
        report_speculation(pass, speculation, slow.listed[threadIdx.x], ranks, earlier);
    if (IS_ZIGGURAT && is_last_thread())
        pass.report->speculation_count = earlier.speculations() + speculations;

    /* 5. Copy the values out, with each warp's stores aligned. */
    store_head(pass);
    Value *target = static_cast<Value *>(pass.values) + earlier.values();
    int limit = min(block_values, static_cast<int>(pass.wanted_values) - earlier.values());
    int skew = static_cast<int>(reinterpret_cast<uintptr_t>(target) / sizeof(Value) % WARP);
    int first = static_cast<int>(threadIdx.x) - skew;
    first += first < 0 ? BLOCK_THREADS : 0;
    const Value *source = staged + padded(first);
#pragma unroll
    for (int i = 0; i < RUN_DRAWS; i++)
        if (first + i * BLOCK_THREADS < limit)
            target[first + i * BLOCK_THREADS] = source[padded(i * BLOCK_THREADS)];
}

template <gk_random_variant VARIANT>
gk_status launch_compaction(gk_context *context, const gk_random_pass &pass, LookBack *scratch,
                            int kept) {
    static_assert(GK_RANDOM_MAX_COMPACTED_DRAWS <= LookBack::MAX_BLOCKS * BLOCK_DRAWS<VARIANT>);
    int64_t blocks = gk_max(gk_ceil_div(pass.draws, BLOCK_DRAWS<VARIANT>), 1);
    return launch(context, compact_kernel<VARIANT>, Grid{blocks}, pass, scratch, kept);
}

gk_status compact_and_wait(gk_context *context, const gk_random_pass &pass, LookBack *scratch,
                           int kept) {
#define COMPACT(variant)                                                                           \
    case variant: GK_TRY(launch_compaction<variant>(context, pass, scratch, kept)); break;
    switch (pass.sampler.variant) {
        GK_RANDOM_REJECTING_VARIANTS(COMPACT)
    default: __builtin_unreachable();
    }
    return wait(context);
}

__global__ void patch_speculations_kernel(const gk_random_speculation *patches, int count,
                                          void *values, int value_bytes) {
    if (int64_t i = thread_index(); i < count)
        gk_store(values, value_bytes, patches[i].index, patches[i].value);
}

} // namespace

gk_status compact_draws(gk_context *context, const gk_random_pass *pass) {
    for (int kept = 0; kept < gk_min(gk_tunable_get(&random_kept_look_backs), KEPT_LOOK_BACKS);
         kept++) {
        if (!is_borrowed[context->gpu][kept].exchange(true)) {
            gk_status status = compact_and_wait(context, *pass, nullptr, kept);
            is_borrowed[context->gpu][kept] = false;
            return status;
        }
    }
    const gk_scratch_block *mark = context->scratch;
    LookBack *scratch;
    GK_TRY(GK_SCRATCH(context, &backend, 1, scratch));
    GK_TRY(clear(context, scratch, sizeof *scratch));
    GK_TRY(compact_and_wait(context, *pass, scratch, 0));
    gk_rewind_scratch(context, mark);
    return GK_OK;
}

gk_status patch_speculations(gk_context *context, const gk_random_pass *pass, int count) {
    return launch(context, patch_speculations_kernel, count, pass->speculations, count,
                  pass->values, GK_RANDOM_VALUE_BYTES(pass->sampler.variant));
}

} // namespace gk::random

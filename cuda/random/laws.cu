/* The kernels of the laws in core/random/laws.h. */
#include "random/random.cuh"

namespace gk::random {
namespace {

/* The most for one thread, and for one warp. A small result is first spread over the whole GPU. */
GK_TUNABLE(random_thread_groups, 8)
GK_TUNABLE(random_warp_elements, 2048)

int64_t share_of(const gk_context *context, int64_t count, int threads, int64_t most) {
    return gk_clamp(count * threads / hardware(context).resident_threads, threads, most);
}

__device__ __forceinline__ void store(gk_random_law law, const gk_random_stretch &stretch,
                                      int64_t index, uint64_t bits) {
    int size = gk_random_row_of(law).type == GK_GIVES_FLOAT32 ? 4 : stretch.parameters.result.size;
    if (size == 8)
        gk_store(stretch.values, 8, index, gk_random_stored(law, 8, bits));
    else
        gk_store(stretch.values, size, index, gk_random_stored(law, 4, bits));
}

template <gk_random_law LAW>
__device__ __forceinline__ void generate_words(const gk_random_counter &counter, uint64_t group,
                                               int attempt, gk_random_trial &trial) {
#pragma unroll
    for (int block = 0; block < gk_random_row_of(LAW).blocks; block++) {
        uint32_t halves[4];
        gk_philox_generate(&counter.key, group, gk_random_time(&counter, attempt, block), halves);
        trial.words[2 * block] = uint64_t{halves[1]} << 32 | halves[0];
        trial.words[2 * block + 1] = uint64_t{halves[3]} << 32 | halves[2];
    }
}

/* ---- NumPy's stream ---- */

template <bool RESCALES>
__global__ void __launch_bounds__(BLOCK_THREADS)
    check_kernel(const __grid_constant__ gk_random_stretch stretch, gk_random_law law) {
    int64_t index = thread_index();
    if (index >= stretch.count)
        return;
    auto *values = static_cast<uint64_t *>(stretch.values);
    uint64_t standard = RESCALES ? values[index] : 0, parameters[2];
    law = !RESCALES || law == GK_LAW_uniform ? law
          : law == GK_LAW_normal             ? GK_LAW_normal
                                             : GK_LAW_exponential;
    gk_random_read_both(law, &stretch, index, parameters);
    if (gk_random_are_valid(law, &stretch.parameters, parameters) && RESCALES)
        values[index] = gk_random_rescaled(law, parameters, standard);
}

/* ---- With no rejection. A thread takes a group at a time. ---- */

/* With NUMBERS for parameters, whole groups of 16 aligned bytes are stored at once. */
template <gk_random_law LAW, int SIZE, bool NUMBERS>
__global__ void __launch_bounds__(BLOCK_THREADS)
    direct_kernel(const __grid_constant__ gk_random_stretch stretch,
                  const __grid_constant__ gk_random_counter counter, int thread_groups) {
    constexpr int VALUE_BYTES = 16 / SIZE;
    int64_t group = int64_t(blockIdx.x) * BLOCK_THREADS * thread_groups + threadIdx.x;
    for (int turn = 0; turn < thread_groups; turn++, group += BLOCK_THREADS) {
        int64_t first = group * SIZE - int64_t(counter.position % SIZE);
        if (first >= stretch.count)
            return;
        gk_random_trial shared = {}, trials[SIZE];
        generate_words<LAW>(counter, counter.position / SIZE + group, 0, shared);
        bool is_wanted[SIZE];
#pragma unroll
        for (int member = 0; member < SIZE; member++) {
            gk_random_trial &trial = trials[member] = shared;
            trial.member = member;
            trial.parameters[0] = stretch.parameters.each[0].element;
            trial.parameters[1] = stretch.parameters.each[1].element;
            is_wanted[member] = uint64_t(first + member) < uint64_t(stretch.count);
            if (!NUMBERS && is_wanted[member]) {
                gk_random_read_both(LAW, &stretch, first + member, trial.parameters);
                is_wanted[member] = gk_random_are_valid(LAW, &stretch.parameters, trial.parameters);
            }
        }
        uint64_t bits[SIZE];
#pragma unroll
        for (int member = 0; member < SIZE; member++)
            bits[member] = gk_random_sample(LAW, &trials[member]).bits;

        if constexpr (NUMBERS && SIZE > 1) {
            auto *target = static_cast<Unsigned<VALUE_BYTES> *>(stretch.values) + first;
            if (stretch.parameters.result.size == VALUE_BYTES && is_wanted[0] &&
                is_wanted[SIZE - 1] && reinterpret_cast<uintptr_t>(target) % 16 == 0) {
                struct alignas(16) Group {
                    Unsigned<VALUE_BYTES> values[SIZE];
                } packed;
#pragma unroll
                for (int member = 0; member < SIZE; member++)
                    packed.values[member] = gk_random_stored(LAW, VALUE_BYTES, bits[member]);
                *reinterpret_cast<Group *>(target) = packed;
                continue;
            }
        }
#pragma unroll
        for (int member = 0; member < SIZE; member++)
            if (is_wanted[member])
                store(LAW, stretch, first + member, bits[member]);
    }
}

template <gk_random_law LAW, int SIZE>
gk_status launch_direct(gk_context *context, const gk_random_stretch &stretch,
                        const gk_random_counter &counter) {
    int64_t groups = gk_ceil_div(stretch.count + int64_t(counter.position % SIZE), SIZE);
    int64_t share = share_of(context, groups, 1, gk_tunable_get(&random_thread_groups));
    auto kernel = stretch.parameters.faults ? direct_kernel<LAW, SIZE, false>
                                            : direct_kernel<LAW, SIZE, true>;
    return launch(context, kernel, gk_ceil_div(groups, share), stretch, counter, int(share));
}

/* ---- With rejection ---- */

/* A lane whose trial is accepted takes the warp's next element, while the others try again. If it
 * waited for them, each element would cost the most attempts of 32, not the mean. */
template <gk_random_law LAW>
__global__ void __launch_bounds__(BLOCK_THREADS)
    rejecting_kernel(const __grid_constant__ gk_random_stretch stretch,
                     const __grid_constant__ gk_random_counter counter, int warp_elements) {
    int64_t first = thread_index() / WARP * warp_elements;
    int count = int(gk_clamp(stretch.count - first, 0, warp_elements)), taken = 0, own = 0;
    gk_random_trial trial = {};
    for (int attempt = GK_RANDOM_MAX_ATTEMPTS;;) {
        bool is_free = attempt == GK_RANDOM_MAX_ATTEMPTS;
        uint32_t free_lanes = __ballot_sync(ALL_LANES, is_free);
        if (free_lanes == ALL_LANES && taken >= count)
            return;
        if (is_free && (own = taken + __popc(free_lanes & ((1u << lane_index()) - 1))) < count) {
            gk_random_read_both(LAW, &stretch, first + own, trial.parameters);
            if (gk_random_are_valid(LAW, &stretch.parameters, trial.parameters))
                attempt = 0;
        }
        taken += __popc(free_lanes);
        if (attempt == GK_RANDOM_MAX_ATTEMPTS)
            continue;
        generate_words<LAW>(counter, counter.position + uint64_t(first + own), attempt++, trial);
        trial.is_small = gk_random_is_small(LAW, &trial);
        gk_random_variate variate = gk_random_sample(LAW, &trial);
        attempt = variate.is_accepted ? int{GK_RANDOM_MAX_ATTEMPTS} : attempt;
        if (attempt == GK_RANDOM_MAX_ATTEMPTS)
            store(LAW, stretch, first + own, variate.bits);
    }
}

template <gk_random_law LAW>
gk_status launch_rejecting(gk_context *context, const gk_random_stretch &stretch,
                           const gk_random_counter &counter) {
    int64_t share = share_of(context, stretch.count, WARP, gk_tunable_get(&random_warp_elements));
    return launch(context, rejecting_kernel<LAW>, gk_ceil_div(stretch.count, share) * WARP, stretch,
                  counter, int(share));
}

} // namespace

gk_status check_parameters(gk_context *context, const gk_random_stretch *stretch) {
    return launch(context, check_kernel<false>, stretch->count, *stretch, stretch->law);
}

gk_status rescale(gk_context *context, const gk_random_stretch *stretch) {
    return launch(context, check_kernel<true>, stretch->count, *stretch, stretch->law);
}

gk_status sample(gk_context *context, const gk_random_stretch *stretch,
                 const gk_random_counter *counter) {
#define DIRECT(name, size, ...)                                                                    \
    case GK_LAW_##name: return launch_direct<GK_LAW_##name, size>(context, *stretch, *counter);
#define REJECTING(name, ...)                                                                       \
    case GK_LAW_##name: return launch_rejecting<GK_LAW_##name>(context, *stretch, *counter);
    switch (stretch->law) {
        GK_RANDOM_DIRECT_LAWS(DIRECT)
        GK_RANDOM_REJECTING_LAWS(REJECTING)
    }
    __builtin_unreachable();
}

} // namespace gk::random

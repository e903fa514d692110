/* The loops of the laws in core/random/laws.h. Each step runs over a batch, so that the compiler
 * can vectorise it. Rejected elements are compacted, and tried again together. */
#include "cpu/philox_simd.h"
#include "cpu/random/kernels.h"

/* Loops run over whole vectors, since a remainder would take one element at a time. The elements
 * beyond the end are stale, and their results unused. */
enum { BATCH = 256, ROOM = BATCH + 4 * GK_PHILOX_LANES };

typedef struct {
    uint64_t parameters[2][ROOM];
    uint64_t bits[ROOM];
} batch;

/* The groups of a batch that have no value yet. */
typedef struct {
    gk_philox_vector_key key;
    uint64_t places[ROOM], words[2 * GK_RANDOM_MAX_BLOCKS][ROOM];
    batch own;
    uint64_t is_accepted[ROOM];
} pending;

/* ---- Parameters and values ---- */

/* A broadcast array is read in parts that are either consecutive or constant. */
static void read_parameter(const gk_random_parameter *given, gk_random_constraint constraint,
                           int64_t first, int count, uint64_t *restrict values) {
    const gk_random_parameter parameter = *given;
    int64_t last_run = gk_min(parameter.runs, GK_RANDOM_MAX_RUNS) - 1;
    for (int done = 0, length; done < count; done += length) {
        int64_t index = first + done, own = gk_random_broadcast_index(given, index);
        bool varies = last_run >= 0 && parameter.divisors[last_run] == 1;
        int64_t period = last_run < 0 ? INT64_MAX
                         : varies     ? parameter.lengths[last_run]
                                      : parameter.divisors[last_run];
        length = (int)gk_min(count - done, period - index % period);
        if (varies) {
            for (int i = 0; i < length; i++)
                values[done + i] = gk_random_read_own(&parameter, constraint, own + i);
        } else {
            uint64_t value = parameter.data ? gk_random_read_own(&parameter, constraint, own)
                                            : parameter.element;
            for (int i = 0; i < length; i++)
                values[done + i] = value;
        }
    }
}

/* Puts the parameters of `count` elements from `start` on at `offset` in the batch. */
GK_INLINE bool read_valid(gk_random_law law, const gk_random_stretch *stretch, int64_t start,
                          int count, int offset, batch *restrict batch) {
    const gk_random_parameters *parameters = &stretch->parameters;
    for (int which = 0; which < 2; which++)
        read_parameter(&parameters->each[which], gk_random_constraint_of(law, which),
                       stretch->first + start, count, batch->parameters[which] + offset);
    if (!parameters->faults)
        return true;
    uint64_t faults = 0;
    for (int i = offset; i < offset + count; i++) {
        uint64_t values[] = {batch->parameters[0][i], batch->parameters[1][i]};
        faults |= gk_random_check(parameters, gk_random_constraint_of(law, 0), values, 0) |
                  gk_random_check(parameters, gk_random_constraint_of(law, 1), values, 1);
    }
    for (int i = offset; faults && i < offset + count; i++)
        gk_random_are_valid(law, parameters,
                            (uint64_t[]){batch->parameters[0][i], batch->parameters[1][i]});
    return !faults;
}

GK_INLINE void store_sized(gk_random_law law, int size, const uint64_t *restrict bits, int count,
                           void *restrict values, int64_t start) {
    for (int i = 0; i < count; i++)
        gk_store(values, size, start + i, gk_random_stored(law, size, bits[i]));
}

GK_INLINE void store(gk_random_law law, const gk_random_stretch *stretch, int64_t start, int count,
                     const uint64_t *bits) {
    int size = stretch->parameters.result.size;
    if (size == 8)
        store_sized(law, 8, bits, count, stretch->values, start);
    else if (size == 4 || gk_random_row_of(law).type != GK_GIVES_INTEGER)
        store_sized(law, 4, bits, count, stretch->values, start);
    else
        store_sized(law, size, bits, count, stretch->values, start);
}

/* ---- Trials ---- */

GK_INLINE void generate_words(gk_random_law law, const gk_random_counter *counter,
                              uint64_t first_group, int attempt, int64_t count, pending *left) {
    for (int64_t block = 0; block < gk_random_row_of(law).blocks; block++)
        gk_philox_generate_at(&left->key, first_group, left->places,
                              gk_random_time(counter, attempt, (int)block), count,
                              left->words[2 * block], left->words[2 * block + 1]);
}

GK_INLINE bool run_trial(gk_random_law law, bool is_small, const pending *left, int64_t group,
                         int member, batch *batch) {
    if (member >= gk_random_row_of(law).group_size)
        return false;
    int64_t i = group * gk_random_row_of(law).group_size + member;
    gk_random_trial trial = {.member = member,
                             .parameters = {batch->parameters[0][i], batch->parameters[1][i]},
                             .is_small = is_small};
#pragma GCC unroll 8
    for (int word = 0; word < 2 * gk_random_row_of(law).blocks; word++)
        trial.words[word] = left->words[word][group];
    gk_random_variate variate = gk_random_sample(law, &trial);
    batch->bits[i] = variate.bits;
    return variate.is_accepted;
}

GK_INLINE void sample_directly(gk_random_law law, const gk_random_stretch *stretch,
                               const gk_random_counter *counter, int64_t start, int count,
                               batch *restrict batch, pending *restrict left) {
    int size = gk_random_row_of(law).group_size;
    uint64_t position = counter->position + (uint64_t)start;
    int offset = (int)(position % (uint64_t)size);
    if (!read_valid(law, stretch, start, count, offset, batch))
        return;
    int64_t groups = gk_round_up(gk_ceil_div(offset + count, size), GK_PHILOX_LANES);
    for (int64_t group = 0; group < groups; group++)
        left->places[group] = (uint64_t)group;
    generate_words(law, counter, position / (uint64_t)size, 0, groups, left);
    for (int64_t group = 0; group < groups; group++) {
        run_trial(law, false, left, group, 0, batch);
        run_trial(law, false, left, group, 1, batch);
        run_trial(law, false, left, group, 2, batch);
        run_trial(law, false, left, group, 3, batch);
    }
    store(law, stretch, start, count, batch->bits + offset);
}

GK_INLINE void sample_by_method(gk_random_law law, bool is_small, const gk_random_counter *counter,
                                int64_t start, int count, batch *restrict batch,
                                pending *restrict left) {
    int64_t left_count = 0;
    for (int i = 0; i < count; i++) {
        gk_random_trial trial = {.parameters = {batch->parameters[0][i], batch->parameters[1][i]}};
        left->places[left_count] = (uint64_t)i;
        left_count += gk_random_is_small(law, &trial) == is_small;
    }
    for (int attempt = 0; left_count > 0 && attempt < GK_RANDOM_MAX_ATTEMPTS; attempt++) {
        for (int64_t i = 0; i < left_count; i++)
            for (int which = 0; which < 2; which++)
                left->own.parameters[which][i] = batch->parameters[which][left->places[i]];
        generate_words(law, counter, counter->position + (uint64_t)start, attempt, left_count,
                       left);
        bool searches =
            is_small && gk_random_row_of(law).type == GK_GIVES_INTEGER; /* No vectors. */
        int64_t end = searches ? left_count : gk_round_up(left_count, GK_PHILOX_LANES), kept = 0;
        for (int64_t i = 0; i < end; i++)
            left->is_accepted[i] = run_trial(law, is_small, left, i, 0, &left->own);
        for (int64_t i = 0; i < left_count; i++) {
            batch->bits[left->places[kept] = left->places[i]] = left->own.bits[i];
            kept += !left->is_accepted[i];
        }
        left_count = kept;
    }
}

GK_INLINE void sample_by_rejection(gk_random_law law, const gk_random_stretch *stretch,
                                   const gk_random_counter *counter, int64_t start, int count,
                                   batch *restrict batch, pending *restrict left) {
    if (!read_valid(law, stretch, start, count, 0, batch))
        return;
    sample_by_method(law, false, counter, start, count, batch, left);
    sample_by_method(law, true, counter, start, count, batch, left);
    store(law, stretch, start, count, batch->bits);
}

/* ---- The kernels ---- */

#define DEFINE(name, method)                                                                       \
    static void sample_##name(const gk_random_stretch *stretch, const gk_random_counter *counter,  \
                              int64_t start, int count, batch *restrict batch,                     \
                              pending *restrict left) {                                            \
        method(GK_LAW_##name, stretch, counter, start, count, batch, left);                        \
    }
#define DEFINE_DIRECT(name, ...) DEFINE(name, sample_directly)
#define DEFINE_REJECTING(name, ...) DEFINE(name, sample_by_rejection)
GK_RANDOM_DIRECT_LAWS(DEFINE_DIRECT)
GK_RANDOM_REJECTING_LAWS(DEFINE_REJECTING)

static void sample(const gk_random_stretch *stretch, const gk_random_counter *counter,
                   int64_t start, int64_t end) {
#define SAMPLER(name, ...) sample_##name,
    static __typeof__(sample_uniform) *const samplers[] = {GK_RANDOM_LAWS(SAMPLER)};
    batch batch = {0};
    pending left = {0};
    gk_philox_broadcast_key(&left.key, &counter->key);
    for (; start < end; start += BATCH)
        samplers[stretch->law](stretch, counter, start, (int)gk_min(end - start, BATCH), &batch,
                               &left);
}

GK_INLINE void rescale_batch(gk_random_law law, const gk_random_stretch *stretch, int64_t start,
                             int count) {
    batch batch;
    uint64_t *values = (uint64_t *)stretch->values + start;
    if (read_valid(law, stretch, start, count, 0, &batch))
        for (int i = 0; i < count; i++)
            values[i] = gk_random_rescaled(
                law, (uint64_t[]){batch.parameters[0][i], batch.parameters[1][i]}, values[i]);
}

static void rescale(const gk_random_stretch *stretch, int64_t start, int64_t end) {
    for (; start < end; start += BATCH) {
        int count = (int)gk_min(end - start, BATCH);
        switch (stretch->law) {
        case GK_LAW_uniform: rescale_batch(GK_LAW_uniform, stretch, start, count); break;
        case GK_LAW_normal: rescale_batch(GK_LAW_normal, stretch, start, count); break;
        default: rescale_batch(GK_LAW_exponential, stretch, start, count);
        }
    }
}

static void check_parameters(const gk_random_stretch *stretch, int64_t start, int64_t end) {
#define CHECK(name, ...)                                                                           \
    case GK_LAW_##name:                                                                            \
        read_valid(GK_LAW_##name, stretch, start, (int)gk_min(end - start, BATCH), 0, &batch);     \
        break;
    for (batch batch; start < end; start += BATCH)
        switch (stretch->law) { GK_RANDOM_LAWS(CHECK) }
}

const gk_random_law_kernels GK_SIMD_NAME(gk_random_law_simd) = {
    .check_parameters = check_parameters,
    .rescale = rescale,
    .sample = sample,
};

/* Sums for about as many bins as there are keys, or more, where a histogram would miss the cache at
 * every key and be mostly empty.
 *
 * One radix pass partitions the pairs into buckets by the high bits of their bins. A worker then
 * sums a bucket inside its cache, and gives accumulators only to the *crowded* bins. For the rest,
 * which have one value or two floats, float64 addition is correctly rounded already.
 */
#include "cpu/counting/counting.h"
#include "cpu/counting/term_table.h"

enum {
    MAX_BUCKET_BITS = 10, /* With more buckets, the scatter misses the cache too. */
    MAX_BIN_BITS = 31,
    CROWDED = 3,
    CHUNKS_PER_WORKER = 4,
    MAX_CHUNK_KEYS = 1 << 22, /* For Ctrl-C. */
};

static const gk_dtype FLOAT64 = {GK_FLOAT, 8};

typedef struct __attribute__((packed)) {
    uint32_t bin; /* In its bucket. */
    uint64_t value;
} pair;

typedef struct {
    gk_counting_pairs given;
    uint64_t first_skipped, skipped_bins;
    int bin_bits; /* Of a bucket. */
    int64_t buckets, chunks, chunk_keys;
    int64_t *offsets; /* [chunk][bucket]: counts at first, and then where its pairs go. */
    int64_t *starts;  /* Of each bucket, and the end of the last. */
    gk_counting_exponents exponents;

    pair *pairs;
    int64_t pair_count;

    gk_counting_term_table *tables; /* [worker] */
    int64_t max_crowded;            /* In any bucket. */
    /* [worker][bin]: its values, up to CROWDED; and then CROWDED + 1 + its place in `crowded`. */
    uint32_t *slots;
    uint32_t *crowded;                     /* [worker][max_crowded + 1] */
    gk_counting_accumulator *accumulators; /* [worker][max_crowded][the window's] */
    double *sums;
} sparse_job;

/* Calls an inline function with the keys' size and the values' dtype, as constants if usual. */
#define WITH_TYPES(job, function, ...)                                                             \
    ((job)->given.value_dtype.kind == GK_FLOAT && (job)->given.value_dtype.size == 8               \
         ? GK_COUNTING_WITH_SIZE((job)->given.keys.key_size, function, FLOAT64, __VA_ARGS__)       \
         : GK_COUNTING_WITH_SIZE((job)->given.keys.key_size, function, (job)->given.value_dtype,   \
                                 __VA_ARGS__))

/* ---- The partition ---- */

/* Counts a chunk's pairs and notes their exponents, or else scatters them. */
GK_INLINE void partition(int size, gk_dtype dtype, sparse_job *shared, int64_t start, int64_t end,
                         bool scatters) {
    sparse_job job = *shared;
    job.given.keys.fraction_mask = 0;
    int64_t *offsets = job.offsets + start / job.chunk_keys * job.buckets;
    gk_counting_exponents exponents = {0};
    for (int64_t i = start; i < end; i++) {
        int64_t bin =
            gk_counting_clamped_bin(&job.given.keys, gk_load(job.given.keys.data, size, i));
        if ((uint64_t)bin - job.first_skipped < job.skipped_bins)
            continue;
        uint64_t value = gk_load(job.given.values, dtype.size, i);
        int64_t position = offsets[bin >> job.bin_bits]++;
        if (!scatters) {
            gk_counting_note_exponent(&exponents, dtype, value);
        } else if (position < job.pair_count) { /* It is beyond only if keys have changed. */
            job.pairs[position] =
                (pair){(uint32_t)(bin & (int64_t)gk_low_bits(job.bin_bits)), value};
            __builtin_prefetch((char *)&job.pairs[position] + GK_CACHE_LINE, 1);
        }
    }
    gk_counting_merge_exponents(&shared->exponents, exponents);
}

static void count_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    sparse_job *job = argument;
    WITH_TYPES(job, partition, job, start, end, false);
}

static void scatter_task(void *argument, int64_t start, int64_t end, int worker) {
    (void)worker;
    sparse_job *job = argument;
    WITH_TYPES(job, partition, job, start, end, true);
}

/* The exclusive prefix sum, in the order (bucket, chunk). */
static void scan_counts(sparse_job *job) {
    for (int64_t bucket = 0; bucket < job->buckets; bucket++) {
        int64_t first = job->starts[bucket] = job->pair_count;
        for (int64_t chunk = 0; chunk < job->chunks; chunk++) {
            int64_t *offset = &job->offsets[chunk * job->buckets + bucket];
            job->pair_count += *offset;
            *offset = job->pair_count - *offset;
        }
        job->max_crowded = gk_max(
            job->max_crowded, gk_min((job->pair_count - first) / 2, (int64_t)1 << job->bin_bits));
    }
    job->starts[job->buckets] = job->pair_count;
}

/* ---- A bucket's sums ---- */

/* Writes the sums of the bins that are not crowded. Moves the pairs of the others to the front,
 * with their slots left at CROWDED, and returns how many there are. */
GK_INLINE int64_t sum_uncrowded(gk_dtype dtype, pair *pairs, int64_t count, uint32_t max_bin,
                                uint32_t *slots, double *sums) {
    uint32_t step = gk_is_float(dtype) ? 1 : 2;
    for (int64_t i = 0; i < count; i++) {
        uint32_t bin = pairs[i].bin = pairs[i].bin < max_bin ? pairs[i].bin : max_bin;
        slots[bin] = (uint32_t)gk_min(slots[bin] + step, CROWDED);
        sums[bin] = 0; /* If a read came first, a new page would fault twice. */
    }
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        uint32_t bin = pairs[kept].bin =
            pairs[i].bin; /* A copy of the whole would stall the loads. */
        uint64_t value = pairs[kept].value = pairs[i].value;
        uint32_t slot = slots[bin], is_crowded = slot == CROWDED;
        double sum = sums[bin] + gk_to_double(dtype, value);
        sums[bin] = sum == sum ? sum : gk_double_of_bits(gk_from_double(FLOAT64, NAN));
        slots[bin] = slot & -is_crowded;
        kept += is_crowded;
    }
    return kept;
}

GK_INLINE void sum_bucket(gk_dtype dtype, int per_bin, const sparse_job *job, int64_t bucket,
                          int64_t worker) {
    int64_t start = job->starts[bucket], end = job->starts[bucket + 1];
    int64_t first_bin = bucket << job->bin_bits;
    int64_t max_bin =
        gk_min((int64_t)gk_low_bits(job->bin_bits), (int64_t)job->given.keys.max_bin - first_bin);
    pair *pairs = job->pairs + start;
    uint32_t *slots = job->slots + (worker << job->bin_bits);
    double *sums = job->sums + first_bin;
    int64_t count = sum_uncrowded(dtype, pairs, end - start, (uint32_t)max_bin, slots, sums);

    uint32_t *crowded = job->crowded + worker * (job->max_crowded + 1), used = 0;
    gk_counting_accumulator *accumulators = job->accumulators + worker * job->max_crowded * per_bin;
    gk_counting_term_table *table = &job->tables[worker];
    gk_counting_window window = table->window;
    window.accumulators = per_bin;
    for (int64_t i = 0; i < count; i++) {
        uint32_t bin = crowded[used] = pairs[i].bin, is_new = slots[bin] == CROWDED;
        used += is_new;
        int64_t place = (slots[bin] += used & -is_new) - CROWDED - 1;
        gk_counting_add_value(table, dtype, per_bin, pairs[i].value,
                              accumulators + place * per_bin);
    }
    for (int64_t i = 0; i < used; i++) {
        gk_store(sums, sizeof *sums, crowded[i],
                 gk_counting_round_sum(accumulators + i * per_bin, window, dtype, 1, FLOAT64));
        slots[crowded[i]] = 0;
    }
    memset(accumulators, 0, (size_t)used * (size_t)per_bin * sizeof *accumulators);
}

static void sum_task(void *argument, int64_t bucket, int worker) {
    const sparse_job *job = argument;
    gk_dtype dtype = job->given.value_dtype;
    int per_bin = job->tables[worker].window.accumulators;
    if (dtype.kind == GK_FLOAT && dtype.size == 8 && per_bin == 1)
        sum_bucket(FLOAT64, 1, job, bucket, worker);
    else
        sum_bucket(dtype, per_bin, job, bucket, worker);
}

/* ---- The steps ---- */

static gk_status allocate_zeros(gk_context *context, int64_t bytes, void *pointer) {
    void **memory = pointer;
    GK_TRY(gk_scratch(context, &gk_cpu_backend, (size_t)bytes, memory));
    return gk_cpu_clear(context, *memory, (size_t)bytes);
}

static gk_status sum_buckets(gk_context *context, sparse_job *job) {
    gk_dtype dtype = job->given.value_dtype;
    int width = (int)gk_min(gk_counting_range_width(dtype, job->pair_count),
                            GK_COUNTING_MAX_CPU_RANGE_WIDTH);
    gk_counting_window window = gk_is_float(dtype) ? gk_counting_fit_window(job->exponents, width)
                                                   : gk_counting_make_window(0, 1, 1, false);
    /* A pair may fault in a page of the sums, so a thousand are worth a worker. Each worker needs
     * room for the fullest bucket, and more of them would only wait for it. */
    int64_t pairs_per_worker = gk_max(1024, 2 * job->max_crowded);
    int64_t workers = gk_workers_for(gk_min(job->buckets, job->pair_count / pairs_per_worker));
    int64_t word = sizeof(uint32_t),
            bin_bytes = window.accumulators * (int64_t)sizeof *job->accumulators;
    GK_TRY(allocate_zeros(context, word * workers << job->bin_bits, &job->slots));
    GK_TRY(allocate_zeros(context, workers * job->max_crowded * bin_bytes, &job->accumulators));
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, workers * (job->max_crowded + 1), job->crowded));
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, workers, job->tables));
    for (int worker = 0; worker < workers; worker++)
        gk_counting_fill_terms(dtype, window, &job->tables[worker]);
    return gk_parallel_for(context, job->buckets, (int)workers, sum_task, job);
}

gk_status gk_counting_cpu_sparse_sums(gk_context *context, const gk_counting_pairs *pairs,
                                      const gk_counting_keys *skipped, double *sums) {
    const gk_counting_keys *keys = &pairs->keys;
    int bits = gk_bit_length(keys->max_bin);
    int bucket_bits = (int)gk_min(bits / 2, MAX_BUCKET_BITS);
    sparse_job job = {.given = *pairs,
                      .first_skipped = skipped ? skipped->min_code - keys->min_code : 0,
                      .skipped_bins = skipped ? (uint64_t)gk_counting_bins(skipped) : 0,
                      .bin_bits = (int)gk_min(bits - bucket_bits, MAX_BIN_BITS),
                      .sums = sums};
    job.buckets = (int64_t)(keys->max_bin >> job.bin_bits) + 1;
    int workers = gk_workers_for(keys->count * (int64_t)sizeof(pair) / gk_cpu_task_bytes());
    job.chunk_keys =
        gk_min(gk_ceil_div(keys->count, (int64_t)workers * CHUNKS_PER_WORKER), MAX_CHUNK_KEYS);
    job.chunks = gk_ceil_div(keys->count, job.chunk_keys);

    GK_TRY(allocate_zeros(context, job.chunks * job.buckets * (int64_t)sizeof *job.offsets,
                          &job.offsets));
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, job.buckets + 1, job.starts));
    GK_TRY(gk_parallel_ranges(context, keys->count, job.chunk_keys, workers, count_task, &job));
    scan_counts(&job);
    if (job.pair_count == 0)
        return GK_OK;
    GK_TRY(allocate_zeros(context, job.pair_count * (int64_t)sizeof(pair), &job.pairs));
    GK_TRY(gk_parallel_ranges(context, keys->count, job.chunk_keys, workers, scatter_task, &job));
    return sum_buckets(context, &job);
}

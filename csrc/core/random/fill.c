/* Fills an array from NumPy's stream: by single passes where a GPU can (pass.h), and otherwise in
 * parallel rounds of whole tiles (round.h).
 *
 * Between rounds the host samples serially whatever is irregular: the half word that an earlier
 * call left buffered, the last tile, which fixes the final state, and any invalidated tile.
 */
#include "core/array.h"
#include "core/chunked_output.h"
#include "core/counting/ops.h"
#include "core/random/fallback_batch.h"
#include "core/random/ops.h"
#include "core/random/random.h"
#include "core/random/serial.h"
#include "core/random/single_pass.h"
#include "core/tunable.h"

/* The most tiles in one round. */
GK_TUNABLE(random_round_tiles, (1 << GK_RANDOM_ROUND_DRAWS_LOG2) / GK_RANDOM_TILE_DRAWS)
/* Room for host fallbacks, for each tile. The exponential needs the most: 0.9 on average. */
GK_TUNABLE(random_tile_fallbacks, 2)
/* At 0, a test can make the guess of a tile's carry wrong. */
GK_TUNABLE(random_look_back, 1)
GK_COUNTER(random_tiles_written)
GK_COUNTER(random_rounds_invalidated)

enum {
    SPARE_FALLBACK_TILES = 8, /* A short round's fallbacks may be far above their average. */
    MAX_SERIAL_VALUES = GK_RANDOM_TILE_DRAWS + GK_RANDOM_SUBTILE_DRAWS,
};

/* ---- Setting up a round ---- */

/* A shortfall only costs one more round. With no rejection, the last tile is left out. */
static int64_t estimate_tiles(const gk_random_sampler *sampler, int64_t wanted_values) {
    int64_t tiles = (gk_random_estimate_draws(sampler, wanted_values) - 1) / GK_RANDOM_TILE_DRAWS;
    return gk_min(tiles, gk_tunable_get(&random_round_tiles));
}

static void tabulate_jumps(gk_u128 increment, gk_random_round *round) {
    gk_pcg64_jump *pow2_jumps = round->pow2_jumps;
    pow2_jumps[0] = gk_pcg64_one_step(increment);
    for (int k = 1; k < GK_RANDOM_POW2_JUMPS; k++)
        pow2_jumps[k] = gk_pcg64_compose(pow2_jumps[k - 1], pow2_jumps[k - 1]);
    gk_pcg64_tabulate(pow2_jumps[0], GK_RANDOM_SUBTILE_DRAWS, round->short_jumps);
}

/* ---- Running a round ---- */

/* Steps 1 to 3 of round.h: the count pass, the prefix sum and the boundary check. */
static gk_status count_and_scan(gk_context *context, gk_random_round *round,
                                gk_random_pass_result *result) {
    const gk_backend *backend = context->backend;
    GK_TRY(GK_SCRATCH(context, backend, round->tiles + 1, round->offsets));
    GK_TRY(GK_SCRATCH(context, backend, 1, round->pass_result));
    if (GK_RANDOM_IS_ZIGGURAT(round->sampler.variant)) {
        round->look_back = gk_tunable_get(&random_look_back);
        round->fallback_capacity =
            (round->tiles + SPARE_FALLBACK_TILES) * gk_tunable_get(&random_tile_fallbacks);
        int64_t subtiles = round->tiles * GK_RANDOM_TILE_SUBTILES;
        GK_TRY(GK_SCRATCH(context, backend, subtiles, round->accept_masks));
        GK_TRY(GK_SCRATCH(context, backend, round->tiles, round->carries));
        /* The capacity may be 0, but scratch cannot be empty. */
        GK_TRY(GK_SCRATCH(context, backend, round->fallback_capacity + 1, round->fallbacks));
    }
    GK_TRY(backend->clear(context, round->pass_result, sizeof *result));
    GK_TRY(backend->random->count_values(context, round));
    GK_TRY(backend->counting->exclusive_scan(context, round->offsets, round->tiles));
    GK_TRY(backend->random->check_boundaries(context, round));
    return backend->download(context, result, round->pass_result, sizeof *result);
}

/* Steps 4 and 5. The host resolves the `count` fallbacks while a GPU runs the write pass. */
static gk_status write_with_fallbacks(gk_context *context, const gk_random_round *round,
                                      int64_t count, void *values, int64_t *valid_tiles) {
    const gk_backend *backend = context->backend;
    gk_random_fallback *on_host, *resolved;
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, count, on_host));
    GK_TRY(GK_SCRATCH(context, backend, count, resolved));
    size_t bytes = (size_t)count * sizeof *on_host;
    GK_TRY(backend->download(context, on_host, round->fallbacks, bytes));
    GK_TRY(backend->random->write_values(context, round, values));
    GK_TRY(gk_random_resolve_fallbacks(context, round, on_host, count, valid_tiles));
    GK_TRY(backend->upload(context, resolved, on_host, bytes));
    return backend->random->patch_fallbacks(context, round, resolved, count, values);
}

/* Runs the round on `valid_tiles` tiles. If it invalidates some, it lowers that number, and the
 * pass result and the values must be discarded. */
static gk_status try_round(gk_context *context, gk_random_round *round, void *values,
                           gk_random_pass_result *result, int64_t *valid_tiles) {
    round->tiles = *valid_tiles;
    int64_t draws = round->tiles * GK_RANDOM_TILE_DRAWS;
    *result = (gk_random_pass_result){.tiles = round->tiles, .values = draws, .draws = draws};
    if (round->tiles > 0 && gk_random_can_reject(&round->sampler))
        GK_TRY(count_and_scan(context, round, result));
    *valid_tiles -= result->invalid_tiles;
    if (result->invalid_tiles > 0 || result->tiles == 0)
        return GK_OK;
    round->tiles = result->tiles; /* From here on: those to write, which may be fewer. */
    gk_counter_add(&random_tiles_written, round->tiles);
    /* A request beyond the capacity would have invalidated its tile, so all are in the list. */
    if (result->fallbacks > 0)
        return write_with_fallbacks(context, round, result->fallbacks, values, valid_tiles);
    return context->backend->random->write_values(context, round, values);
}

/* Writes fewer than `wanted_values`, and perhaps none. `stream` is word-aligned. */
static gk_status fill_round(gk_context *context, const gk_random_sampler *sampler,
                            gk_pcg64_stream *stream, int64_t wanted_values, void *values,
                            int64_t *written) {
    gk_random_round round = {
        .sampler = *sampler, .state = stream->state, .wanted_values = wanted_values};
    tabulate_jumps(stream->increment, &round);
    gk_random_pass_result result;
    const struct gk_scratch_block *mark = context->scratch;
    for (int64_t valid_tiles = estimate_tiles(sampler, wanted_values);;) {
        int64_t tried_tiles = valid_tiles;
        GK_TRY(try_round(context, &round, values, &result, &valid_tiles));
        gk_rewind_scratch(context, mark);
        if (valid_tiles == tried_tiles)
            break;
        gk_counter_add(&random_rounds_invalidated, 1);
    }
    gk_pcg64_skip(stream, GK_RANDOM_DRAW_BITS(sampler->variant), result.draws);
    *written = result.values;
    return GK_OK;
}

/* A round, and then one tile's worth of serial sampling, which makes progress even if the round's
 * first tile is invalidated. In the middle of a word, only serial sampling up to the next. */
static gk_status fill_round_and_tile(gk_context *context, const gk_random_sampler *sampler,
                                     gk_pcg64_stream *stream, int64_t count, char *values,
                                     int64_t *written) {
    int64_t value_bytes = GK_RANDOM_VALUE_BYTES(sampler->variant), parallel_count = 0;
    bool is_aligned = gk_pcg64_is_word_aligned(stream, GK_RANDOM_DRAW_BITS(sampler->variant));
    if (is_aligned && count > GK_RANDOM_TILE_DRAWS)
        GK_TRY(fill_round(context, sampler, stream, count, values, &parallel_count));
    uint64_t serial_values[MAX_SERIAL_VALUES];
    int64_t serial_count =
        gk_random_fill_serial(sampler, stream, is_aligned ? GK_RANDOM_TILE_DRAWS : 0,
                              gk_min(count - parallel_count, MAX_SERIAL_VALUES), serial_values);
    *written = parallel_count + serial_count;
    return context->backend->upload(context, values + parallel_count * value_bytes, serial_values,
                                    (size_t)(serial_count * value_bytes));
}

/* ---- The whole array ---- */

typedef struct {
    gk_random_pass pass;
    gk_pcg64_stream *stream;
} fill_job;

static gk_status fill_chunk(gk_context *context, void *argument, int64_t count, void *values) {
    fill_job *job = argument;
    const gk_random_sampler *sampler = &job->pass.sampler;
    int64_t max_draws = gk_tunable_get(&random_round_tiles) * GK_RANDOM_TILE_DRAWS;
    for (char *next = values; count > 0;) {
        int64_t written = 0;
        if (gk_random_suits_single_pass(context, sampler, count))
            GK_TRY(gk_random_single_pass(context, &job->pass, job->stream, max_draws, count, next,
                                         &written));
        if (written == 0)
            GK_TRY(fill_round_and_tile(context, sampler, job->stream, count, next, &written));
        next += written * GK_RANDOM_VALUE_BYTES(sampler->variant);
        count -= written;
        GK_TRY(gk_poll(context));
    }
    return GK_OK;
}

gk_status gk_random_fill(gk_context *context, const gk_random_sampler *sampler,
                         gk_pcg64_stream *stream, const gk_array *out) {
    /* NumPy consumes no draws for integers that have one possible value. */
    bool is_constant =
        GK_RANDOM_DISTRIBUTION(sampler->variant) == GK_RANDOM_INTEGERS && sampler->range == 0;
    gk_pcg64_stream throwaway = *stream;
    fill_job job = {.pass.sampler = *sampler, .stream = is_constant ? &throwaway : stream};
    return gk_chunked_output(context, out, 1, fill_chunk, &job);
}

typedef struct {
    fill_job fill;
    gk_random_stretch stretch;
} rescaling_job;

static gk_status fill_and_rescale(gk_context *context, void *argument, int64_t count,
                                  void *values) {
    rescaling_job *job = argument;
    GK_TRY(fill_chunk(context, &job->fill, count, values));
    job->stretch.count = count;
    job->stretch.values = values;
    GK_TRY(context->backend->random->rescale(context, &job->stretch));
    job->stretch.first += count;
    return GK_OK;
}

gk_status gk_random_fill_rescaled(gk_context *context, const gk_random_sampler *sampler,
                                  const gk_random_request *request, gk_pcg64_stream *stream,
                                  const gk_array *out) {
    rescaling_job job = {.fill = {.pass.sampler = *sampler, .stream = stream}};
    GK_TRY(gk_random_open_request(context, request, out, &job.stretch));
    return gk_chunked_output(context, out, 1, fill_and_rescale, &job);
}

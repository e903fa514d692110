/* Reading the keys, chunk by chunk. */
#include "core/counting/input.h"

#include "core/array.h"
#include "core/tunable.h"

/* Lowers the back end's own limit. */
GK_TUNABLE(counting_max_chunk_keys, INT64_MAX)

gk_status gk_counting_open_input(gk_context *context, const gk_array *array, int64_t row_length,
                                 bool descending, gk_counting_input *input) {
    int key_size = array->dtype.size;
    uint64_t all_bits = UINT64_MAX >> (64 - 8 * key_size);
    uint64_t sign_bit = array->dtype.kind == GK_INT ? all_bits / 2 + 1 : 0;
    *input = (gk_counting_input){
        .context = context,
        .ops = context->backend->counting,
        .is_bool = array->dtype.kind == GK_BOOL,
        .keys = {.key_size = key_size,
                 .count = gk_array_size(array),
                 .row_length = row_length,
                 .flip_mask = descending ? sign_bit ^ all_bits : sign_bit,
                 .max_bin = all_bits},
    };
    return gk_chunked_input_open(context, array, &input->reader);
}

gk_status gk_counting_read_chunk(gk_counting_input *input, int64_t start, int64_t limit,
                                 gk_counting_keys *chunk) {
    limit = gk_min(limit, input->reader.chunk_length);
    limit = gk_min(limit, input->ops->max_chunk_keys);
    limit = gk_min(limit, gk_tunable_get(&counting_max_chunk_keys));
    *chunk = input->keys;
    chunk->count = gk_min(limit, input->keys.count - start);
    GK_TRY(gk_poll(input->context));
    return gk_chunked_input_read(input->context, &input->reader, start, chunk->count, &chunk->data);
}

bool gk_counting_is_ready_on_gpu(const gk_counting_input *input) {
    return input->context->backend != &gk_cpu_backend && !input->reader.buffer && !input->is_bool;
}

/* Gathers each byte's truth value from a table of int64, and narrows it to a byte again. */
gk_status gk_counting_normalise_bools(gk_counting_input *input) {
    gk_context *context = input->context;
    const gk_backend *backend = context->backend;
    int64_t truth_values[256] = {0};
    for (int byte = 1; byte < 256; byte++)
        truth_values[byte] = 0x0101010101010101; /* Its first byte is 1 in either byte order. */
    int64_t count = input->keys.count;
    int64_t chunk_limit = gk_min(count, 1 << 22);
    char *normalised;
    int64_t *table;
    GK_TRY(GK_SCRATCH(context, backend, count, normalised));
    GK_TRY(GK_SCRATCH(context, backend, 256 + chunk_limit, table));
    GK_TRY(backend->upload(context, table, truth_values, sizeof truth_values));
    int64_t *gathered = table + 256;

    gk_counting_keys chunk;
    for (int64_t start = 0; start < count; start += chunk.count) {
        GK_TRY(gk_counting_read_chunk(input, start, chunk_limit, &chunk));
        chunk.flip_mask = chunk.min_code = 0; /* Each byte is its own bin. */
        chunk.max_bin = UINT8_MAX;
        GK_TRY(input->ops->gather(context, &chunk, table, gathered));
        gk_strided_copy narrowing = {.target = normalised + start,
                                     .source = (char *)gathered,
                                     .unit = 1,
                                     .ndim = 2,
                                     .shape = {1, chunk.count},
                                     .target_strides = {0, 1},
                                     .source_strides = {0, sizeof *gathered}};
        GK_TRY(backend->copy_strided(context, &narrowing));
    }
    input->reader = (gk_chunked_input){
        .data = normalised, .item_size = 1, .count = count, .chunk_length = count, .fits = true};
    input->keys.max_bin = UINT8_MAX;
    input->counts = NULL;
    return GK_OK;
}

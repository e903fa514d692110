/* Reading the keys, chunk by chunk. */
#include "core/counting/input.h"

#include "core/array.h"
#include "core/tunable.h"

/* Lowers the back end's own limit. */
GK_TUNABLE(counting_max_chunk_keys, INT64_MAX)

gk_status gk_counting_open_input(gk_context *context, const gk_array *array, int64_t row_length,
                                 bool descending, gk_counting_input *input) {
    *input = (gk_counting_input){.context = context,
                                 .ops = context->backend->counting,
                                 .is_bool = array->dtype.kind == GK_BOOL,
                                 .keys = gk_counting_keys_of(array->dtype, descending)};
    input->keys.count = gk_array_size(array);
    input->keys.row_length = row_length;
    return gk_chunked_input_open(context, array, &input->reader);
}

int64_t gk_counting_max_chunk_keys(const gk_context *context) {
    return gk_min(context->backend->counting->max_chunk_keys,
                  gk_tunable_get(&counting_max_chunk_keys));
}

gk_status gk_counting_read_chunk(gk_counting_input *input, int64_t start, int64_t limit,
                                 gk_counting_keys *chunk) {
    limit = gk_min(limit, input->reader.chunk_length);
    limit = gk_min(limit, gk_counting_max_chunk_keys(input->context));
    *chunk = input->keys;
    chunk->count = gk_min(limit, input->keys.count - start);
    GK_TRY(gk_poll(input->context));
    return gk_chunked_input_read(input->context, &input->reader, start, chunk->count, &chunk->data);
}

bool gk_counting_is_ready_on_gpu(const gk_counting_input *input) {
    return input->context->backend != &gk_cpu_backend && !input->reader.buffer && !input->is_bool;
}

gk_status gk_counting_canonicalise(gk_counting_input *input) {
    gk_context *context = input->context;
    gk_counting_keys *keys = &input->keys, chunk;
    char *copy;
    GK_TRY(GK_SCRATCH(context, context->backend, keys->count * keys->key_size, copy));
    for (int64_t start = 0; start < keys->count; start += chunk.count) {
        GK_TRY(gk_counting_read_chunk(input, start, INT64_MAX, &chunk));
        gk_counting_copy job = {.keys = chunk, .target = copy + start * keys->key_size};
        GK_TRY(input->ops->canonical_copy(context, &job, chunk.count));
    }
    input->reader = gk_chunked_input_of(copy, keys->key_size, keys->count);
    input->is_bool = false;
    input->counts = NULL;
    keys->min_code = 0;
    keys->max_bin = gk_counting_all_bits(keys->key_size);
    return GK_OK;
}

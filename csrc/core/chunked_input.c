#include "core/chunked_input.h"

#include "core/array.h"
#include "core/inline.h"
#include "core/tunable.h"

/* Several turns of the pinned ring, so that the pause between two chunks does not show. */
GK_TUNABLE(input_chunk_bytes, 256 << 20)
GK_COUNTER(input_bytes_uploaded)

static gk_status allocate_buffer(gk_context *context, gk_chunked_input *input) {
    size_t bytes = (size_t)((input->fits ? input->count : input->chunk_length) * input->item_size);
    return gk_scratch(context, context->backend, bytes, (void **)&input->buffer);
}

gk_chunked_input gk_chunked_input_of(const void *data, int item_size, int64_t count) {
    return (gk_chunked_input){
        .data = data, .item_size = item_size, .count = count, .chunk_length = count, .fits = true};
}

gk_status gk_chunked_input_open(gk_context *context, const gk_array *array,
                                gk_chunked_input *input) {
    int64_t count = gk_array_size(array);
    *input = gk_chunked_input_of(NULL, array->dtype.size, count);
    bool must_upload = context->backend != &gk_cpu_backend && array->gpu == GK_NO_GPU;
    GK_TRY(gk_stage_input(context, must_upload ? &gk_cpu_backend : context->backend, array,
                          (const void **)&input->data));
    if (!must_upload)
        return GK_OK;
    input->chunk_length = gk_min(count, gk_tunable_get(&input_chunk_bytes) / input->item_size);
    if (input->chunk_length < count) {
        size_t room;
        GK_TRY(gk_gpu.room(context, &room));
        input->fits = gk_array_bytes(array) <= room / 2; /* The job needs memory too. */
    }
    return allocate_buffer(context, input);
}

gk_status gk_chunked_input_read(gk_context *context, gk_chunked_input *input, int64_t first,
                                int64_t count, const void **data) {
    const char *source = input->data + first * input->item_size;
    if (!input->buffer) {
        *data = source;
        return GK_OK;
    }
    char *target = input->buffer + (input->fits ? first * input->item_size : 0);
    *data = target;
    if (first + count <= input->uploaded)
        return GK_OK;
    if (input->fits)
        input->uploaded = first + count;
    gk_counter_add(&input_bytes_uploaded, count * input->item_size);
    return context->backend->upload(context, target, source, (size_t)(count * input->item_size));
}

gk_status gk_chunked_input_read_all(gk_context *context, gk_chunked_input *input,
                                    const void **data) {
    if (!input->fits) {
        input->fits = true;
        GK_TRY(allocate_buffer(context, input));
    }
    return gk_chunked_input_read(context, input, 0, input->count, data);
}

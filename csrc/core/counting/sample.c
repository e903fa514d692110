/* A sample of the keys, which chooses among sorts. Only their speed depends on it. */
#include "core/array.h"
#include "core/counting/input.h"

gk_status gk_counting_take_sample(gk_counting_input *input, int64_t wanted,
                                  gk_counting_keys *sample) {
    gk_context *context = input->context;
    const gk_counting_keys *keys = &input->keys;
    int64_t stride = keys->count / wanted | 1; /* An even one could miss a column of a table. */
    *sample = *keys;
    sample->count = sample->row_length = gk_ceil_div(keys->count, stride);
    bool is_on_gpu = context->backend != &gk_cpu_backend && !input->reader.buffer;
    gk_array spaced = {.data = (char *)input->reader.data,
                       .gpu = is_on_gpu ? context->gpu : GK_NO_GPU,
                       .dtype = {.kind = GK_UINT, .size = keys->key_size},
                       .ndim = 1,
                       .shape = {sample->count},
                       .strides = {stride * keys->key_size}};
    GK_TRY(gk_stage_input(context, &gk_cpu_backend, &spaced, &sample->data));
    void *sorted;
    GK_TRY(gk_scratch(context, &gk_cpu_backend, gk_array_bytes(&spaced), &sorted));
    GK_TRY(gk_cpu_backend.counting->radix_sort(context, sample, sorted, NULL));
    sample->data = sorted;
    return GK_OK;
}

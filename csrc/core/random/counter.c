/* Fills an array with CounterGenerator's values. laws.h has the laws. */
#include "core/array.h"
#include "core/chunked_output.h"
#include "core/random/ops.h"
#include "core/random/random.h"

typedef struct {
    gk_random_stretch stretch;
    gk_random_counter counter;
    const uint64_t *starts;
    int64_t row_length;
} counter_job;

static gk_status fill_chunk(gk_context *context, void *argument, int64_t count, void *values) {
    counter_job *job = argument;
    gk_random_stretch *stretch = &job->stretch;
    for (int64_t done = 0; done < count; done += stretch->count) {
        int64_t column = stretch->first % job->row_length;
        job->counter.position = job->starts[stretch->first / job->row_length] + (uint64_t)column;
        stretch->count = gk_min(count - done, job->row_length - column);
        stretch->values = (char *)values + done * stretch->parameters.result.size;
        GK_TRY(context->backend->random->sample(context, stretch, &job->counter));
        stretch->first += stretch->count;
        GK_TRY(gk_poll(context));
    }
    return GK_OK;
}

gk_status gk_random_counter_fill(gk_context *context, const gk_random_request *request,
                                 const gk_random_counter *counter, const uint64_t *starts,
                                 int64_t rows, const gk_array *out) {
    counter_job job = {
        .counter = *counter, .starts = starts, .row_length = gk_array_size(out) / rows};
    GK_TRY(gk_random_open_request(context, request, out, &job.stretch));
    return gk_chunked_output(context, out, 1, fill_chunk, &job);
}

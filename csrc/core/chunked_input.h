/* An input that the back end reads chunk by chunk, in one pass or several.
 *
 * A host array goes to the GPU a chunk at a time, so that one chunk is worked on while the next is
 * staged. If the card has room it stays there. If not, every pass sends it again.
 */
#ifndef GK_CORE_CHUNKED_INPUT_H
#define GK_CORE_CHUNKED_INPUT_H

#include "backend.h"

typedef struct gk_chunked_input {
    const char *data; /* In C order, on the back end unless `buffer` is set. */
    int64_t count;
    int64_t chunk_length; /* The most elements to ask for at once. */
    char *buffer;
    int64_t uploaded; /* How much of it is on the back end, if it `fits` there. */
    bool fits;
    int item_size;
} gk_chunked_input;

gk_status gk_chunked_input_open(gk_context *context, const gk_array *array,
                                gk_chunked_input *input);

/* For a buffer that is on the back end already. */
gk_chunked_input gk_chunked_input_of(const void *data, int item_size, int64_t count);

/* A pass asks for its chunks in order. Each is valid for work queued before the next. */
gk_status gk_chunked_input_read(gk_context *context, gk_chunked_input *input, int64_t first,
                                int64_t count, const void **data);
gk_status gk_chunked_input_read_all(gk_context *context, gk_chunked_input *input,
                                    const void **data);

#endif

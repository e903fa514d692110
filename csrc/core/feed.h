/* An input that the back end reads piece by piece, in one pass or several.
 *
 * A host array goes to the GPU a piece at a time, so that one piece is worked on while the next is
 * staged. If the card has room it stays there. If not, every pass sends it again.
 */
#ifndef GK_CORE_FEED_H
#define GK_CORE_FEED_H

#include "backend.h"

typedef struct gk_feed {
    const char *data; /* In C order, on the back end unless `buffer` is set. */
    int size;
    int64_t count;
    int64_t piece; /* The most elements to ask for at once. */
    char *buffer;
    bool stays;   /* Whether the back end has room for all of it. */
    int64_t sent; /* How much of that is there. */
} gk_feed;

gk_status gk_feed_open(gk_context *context, const gk_array *array, gk_feed *feed);

/* A pass asks for its pieces in order. Each is valid for work queued before the next. */
gk_status gk_feed_piece(gk_context *context, gk_feed *feed, int64_t first, int64_t count,
                        const void **data);
gk_status gk_feed_whole(gk_context *context, gk_feed *feed, const void **data);

#endif

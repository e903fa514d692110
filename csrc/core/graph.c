#include "core/graph.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "core/context.h"

typedef struct kept {
    struct kept *next;
    void (*release)(void *object);
    void *object;
} kept;

static _Atomic(kept *) orphans;

/* A release needs CUDA, which this thread may not call, so a later call of ours does it. */
static void add_orphan(void *address) {
    kept *orphan = address;
    orphan->next = orphans;
    while (!atomic_compare_exchange_weak(&orphans, &orphan->next, orphan)) {
    }
}

gk_status gk_keep_for_graph(gk_context *context, void (*release)(void *object), void *object) {
    kept *entry;
    gk_status status = gk_malloc(context, sizeof *entry, (void **)&entry);
    if (status != GK_OK) {
        release(object);
        return status;
    }
    *entry = (kept){.release = release, .object = object};
    return gk_gpu.attach_to_graph(context, add_orphan, entry);
}

void gk_release_orphans(void) {
    for (kept *orphan = orphans ? atomic_exchange(&orphans, NULL) : NULL, *next; orphan;
         orphan = next) {
        next = orphan->next;
        orphan->release(orphan->object);
        free(orphan);
    }
}

#include "core/mailbox.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/context.h"
#include "core/inline.h"
#include "core/tunable.h"

enum { ALIGNMENT = 64, MAILBOX_BYTES = 2 * GK_MAPPED_BYTES };

/* A mailbox takes calls until it has this much in it, which leaves room for any one more. */
GK_TUNABLE(mailbox_full_bytes, GK_MAPPED_BYTES)
/* Thousands of calls, far more than the driver queues before a launch blocks. */
GK_TUNABLE(mailboxes_per_block, 64)

/* The header of an allocation, whose contents start ALIGNMENT bytes on. */
typedef struct gk_record {
    struct gk_record *earlier;
    gk_checker check; /* May be null. */
} gk_record;

typedef struct gk_mailbox {
    struct gk_mailbox *next; /* In its block, from the oldest, or among the idle ones. */
    int gpu;
    uint64_t stream_id;
    void *event;
    _Atomic uint64_t generation; /* Rises when all its work is done. */
    char *memory;                /* Null until a call needs it. */
    size_t used;
    gk_record *records;
} gk_mailbox;

static pthread_mutex_t idle_mutex = PTHREAD_MUTEX_INITIALIZER;
static gk_mailbox *idle[GK_MAX_GPUS];

static _Thread_local struct {
    int depth;
    bool is_busy; /* With a call, or with ending. A signal handler must leave it alone. */
    gk_mailbox *oldest;
    gk_status status; /* Of the first check that failed. */
    char message[sizeof((gk_context *)0)->message];
} block;

/* ---- The pool of mailboxes ---- */

static gk_status take_mailbox(gk_context *context) {
    pthread_mutex_lock(&idle_mutex);
    gk_mailbox *mailbox = idle[context->gpu];
    if (mailbox)
        idle[context->gpu] = mailbox->next;
    pthread_mutex_unlock(&idle_mutex);
    if (!mailbox) {
        GK_TRY(gk_malloc(context, sizeof *mailbox, (void **)&mailbox));
        *mailbox = (gk_mailbox){.gpu = context->gpu};
    }
    mailbox->next = NULL;
    context->mailbox = mailbox;
    return GK_OK;
}

static void return_mailbox(gk_mailbox *mailbox) {
    mailbox->generation++;
    mailbox->used = 0;
    mailbox->records = NULL;
    pthread_mutex_lock(&idle_mutex);
    mailbox->next = idle[mailbox->gpu];
    idle[mailbox->gpu] = mailbox;
    pthread_mutex_unlock(&idle_mutex);
}

void gk_release_idle_mailboxes(void) {
    for (int gpu = 0; gpu < GK_MAX_GPUS; gpu++) {
        pthread_mutex_lock(&idle_mutex);
        gk_mailbox *mailbox = idle[gpu];
        idle[gpu] = NULL;
        pthread_mutex_unlock(&idle_mutex);
        for (gk_mailbox *next; mailbox; mailbox = next) {
            next = mailbox->next;
            if (mailbox->memory)
                gk_gpu.release_pinned(mailbox->memory);
            mailbox->memory = NULL;
            return_mailbox(mailbox);
        }
    }
}

/* ---- Records ---- */

static void *contents_of(gk_record *record) { return (char *)record + ALIGNMENT; }

static gk_status allocate_mapped(gk_context *context, size_t bytes, void **memory) {
    if (context->capturing || context->mapped_bytes + bytes > GK_MAPPED_BYTES) {
        gk_fail(context, GK_BACKEND_ERROR, "internal error: no mapped memory for %zu bytes", bytes);
        return GK_BACKEND_ERROR;
    }
    if (!context->mailbox)
        GK_TRY(take_mailbox(context));
    gk_mailbox *mailbox = context->mailbox;
    if (!mailbox->memory) {
        GK_TRY(gk_gpu.allocate_pinned(context, MAILBOX_BYTES, memory));
        mailbox->memory = *memory;
    }
    *memory = mailbox->memory + mailbox->used;
    mailbox->used += bytes;
    context->mapped_bytes += bytes;
    return GK_OK;
}

static gk_status add_record(gk_context *context, gk_checker check, size_t bytes, void **contents) {
    size_t size = ALIGNMENT + (size_t)gk_round_up((int64_t)bytes, ALIGNMENT);
    gk_record *record;
    if (context->backend != &gk_cpu_backend)
        GK_TRY(allocate_mapped(context, size, (void **)&record));
    else if (posix_memalign((void **)&record, ALIGNMENT, size) != 0)
        return gk_fail(context, GK_MEMORY_ERROR, "cannot allocate %zu bytes of host memory", size);
    *record = (gk_record){.earlier = context->records, .check = check};
    context->records = record;
    *contents = contents_of(record);
    return GK_OK;
}

gk_status gk_mapped_scratch(gk_context *context, size_t bytes, void **memory) {
    return add_record(context, NULL, bytes, memory);
}

/* All graphs write their findings to one place, which nothing reads. */
static gk_status unread_record(gk_context *context, void **record) {
    static _Atomic(void *) shared;
    if (!shared) {
        GK_TRY(gk_gpu.allocate_pinned(context, GK_MAX_RECORD_BYTES, record));
        shared = *record;
    }
    *record = shared;
    return GK_OK;
}

gk_status gk_check_later(gk_context *context, gk_checker check, size_t bytes, void **record) {
    GK_TRY(context->capturing ? unread_record(context, record)
                              : add_record(context, check, bytes, record));
    memset(*record, 0, bytes);
    return GK_OK;
}

/* Each check is made once. The earliest failure comes last, and so leaves its message. */
static gk_status make_checks(gk_context *context, gk_record *latest) {
    gk_status status = GK_OK;
    for (gk_record *record = latest; record; record = record->earlier) {
        gk_status found = record->check ? record->check(context, contents_of(record)) : GK_OK;
        record->check = NULL;
        if (found != GK_OK)
            status = found;
    }
    return status;
}

gk_status gk_check_unless_deferred(gk_context *context) {
    if (context->deferred)
        return GK_OK;
    GK_TRY(context->backend->wait(context));
    return make_checks(context, context->records);
}

static void hand_over_records(gk_context *context) {
    gk_record **link = &context->records;
    while (*link)
        link = &(*link)->earlier;
    *link = context->mailbox->records;
    context->mailbox->records = context->records;
}

gk_status gk_close_records(gk_context *context, gk_status status) {
    if (status == GK_OK && !context->deferred)
        status = make_checks(context, context->records);
    if (context->backend == &gk_cpu_backend) {
        for (gk_record *record = context->records, *earlier; record; record = earlier) {
            earlier = record->earlier;
            free(record);
        }
    } else if (context->mailbox && !context->deferred) {
        return_mailbox(context->mailbox);
    } else if (context->mailbox) {
        block.is_busy = false;
        if (status == GK_OK)
            hand_over_records(context);
    }
    context->records = NULL;
    context->mailbox = NULL;
    context->mapped_bytes = 0;
    return status;
}

/* ---- Asynchronous blocks ---- */

void *gk_pending_event(gk_pending pending) {
    const gk_mailbox *mailbox = pending.mailbox;
    return mailbox && mailbox->generation == pending.generation ? mailbox->event : NULL;
}

gk_status gk_record_pending(gk_context *context, gk_pending *pending) {
    gk_mailbox *mailbox = context->mailbox;
    *pending = (gk_pending){mailbox, mailbox->generation};
    return gk_gpu.record_event(context, &mailbox->event);
}

static void note_in_block(const gk_context *context, gk_status status) {
    if (status != GK_OK && block.status == GK_OK) {
        block.status = status;
        memcpy(block.message, context->message, sizeof block.message);
    }
}

static void collect_oldest(gk_context *context) {
    gk_mailbox *mailbox = block.oldest;
    block.oldest = mailbox->next;
    gk_status status = mailbox->event ? gk_gpu.wait_for_event(context, mailbox->event) : GK_OK;
    note_in_block(context, status == GK_OK ? make_checks(context, mailbox->records) : status);
    return_mailbox(mailbox);
}

/* A failed query counts as done, and the wait that follows reports it. */
static bool is_done(gk_context *context, const gk_mailbox *mailbox) {
    bool done = true;
    return !mailbox->event || gk_gpu.query_event(context, mailbox->event, &done) != GK_OK || done;
}

static gk_status defer(gk_context *context) {
    uint64_t stream_id;
    GK_TRY(gk_gpu.identify_stream(context, &stream_id));
    int count = 0;
    for (gk_mailbox *mailbox = block.oldest; mailbox; mailbox = mailbox->next, count++)
        if (mailbox->gpu == context->gpu && mailbox->stream_id == stream_id)
            context->mailbox = mailbox;
    if (context->mailbox && context->mailbox->used <= (size_t)gk_tunable_get(&mailbox_full_bytes))
        return GK_OK;
    context->mailbox = NULL;
    while (block.oldest &&
           (count-- >= gk_tunable_get(&mailboxes_per_block) || is_done(context, block.oldest)))
        collect_oldest(context);
    GK_TRY(take_mailbox(context));
    context->mailbox->stream_id = stream_id;
    gk_mailbox **link = &block.oldest;
    while (*link)
        link = &(*link)->next;
    *link = context->mailbox;
    return GK_OK;
}

gk_status gk_defer_if_asynchronous(gk_context *context) {
    if (block.depth == 0 || block.is_busy)
        return GK_OK;
    GK_TRY(defer(context));
    context->deferred = block.is_busy = true;
    return GK_OK;
}

void gk_begin_asynchronous(void) { block.depth++; }

bool gk_in_asynchronous_block(void) { return block.depth > 0; }

/* The queue may hold minutes of work, so after a short spin this sleeps between polls. */
static gk_status await_oldest(gk_context *context) {
    const double spin_until = gk_seconds() + 5e-3;
    while (!is_done(context, block.oldest)) {
        if (gk_seconds() > spin_until)
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
        GK_TRY(gk_poll(context));
    }
    collect_oldest(context);
    gk_gpu.trim(context);
    return GK_OK;
}

static gk_status collect_all(gk_context *context) {
    gk_status status = GK_OK;
    while (block.oldest && status == GK_OK) {
        context->gpu = block.oldest->gpu;
        GK_TRY(gk_gpu.enter(context));
        status = await_oldest(context);
        gk_gpu.leave(context);
    }
    return status;
}

gk_status gk_end_asynchronous(gk_context *context) {
    if (block.depth == 0)
        return gk_fail(context, GK_BACKEND_ERROR,
                       "an asynchronous block must end on the thread where it began");
    if (block.depth > 1) {
        block.depth--;
        return GK_OK;
    }
    if (!gk_gpu.started()) /* In a forked child, the work is the parent's. */
        block.oldest = NULL;
    block.is_busy = true;
    gk_status status = collect_all(context);
    block.is_busy = false;
    block.depth = 0;
    /* After Ctrl-C the rest stay for a later block to reclaim, but their errors are not its. */
    for (gk_mailbox *mailbox = block.oldest; mailbox; mailbox = mailbox->next)
        mailbox->records = NULL;
    if (status == GK_OK && block.status != GK_OK)
        status = gk_fail(context, block.status, "%s", block.message);
    block.status = GK_OK;
    return status;
}

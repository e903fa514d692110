/* Mailboxes, and the asynchronous blocks that hold them.
 *
 * A mailbox is the mapped memory through which kernels report to the host, with an event that
 * tells when they have. A call that waits borrows one until it ends. An asynchronous block keeps
 * one for each stream that it uses, takes another when that is full, and makes a mailbox's checks
 * when its work is done. Mailboxes are reused and never destroyed, so anything may point to one.
 */
#ifndef GK_CORE_MAILBOX_H
#define GK_CORE_MAILBOX_H

#include "backend.h"

/* The work queued so far through a mailbox, or none if that is null. */
typedef struct gk_pending {
    const struct gk_mailbox *mailbox;
    uint64_t generation;
} gk_pending;

/* The event that follows that work, or null if it is known to be done. */
void *gk_pending_event(gk_pending pending);

/* In an asynchronous block, makes the call deferred, and gives it the mailbox of its stream. */
gk_status gk_defer_if_asynchronous(gk_context *context);
/* Records the mailbox's event after a deferred call's work. */
gk_status gk_record_pending(gk_context *context, gk_pending *pending);
/* Makes the checks of a call whose work is done, or leaves them to its block. */
gk_status gk_close_records(gk_context *context, gk_status status);

/* Blocks belong to a thread, and nest. The end of the outermost waits, and returns the first
 * failure among its checks. Its context is open, with no GPU. */
void gk_begin_asynchronous(void);
gk_status gk_end_asynchronous(gk_context *context);
bool gk_in_asynchronous_block(void);

/* Frees the pinned memory of the mailboxes that are not in use. */
void gk_release_idle_mailboxes(void);

#endif

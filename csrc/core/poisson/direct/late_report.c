/* A late report's outcome lies in pinned memory, so reading it takes a wait and no copy. The rest
 * does not, since a forked child may share that memory with its parent.
 *
 * The caller owns a report jointly with the thread that left its solve queued, or with the graph
 * that captured it. Then it is reused, and never freed.
 */
#include "core/poisson/direct/late_report.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/context.h"
#include "core/mailbox.h"
#include "core/tunable.h"

GK_COUNTER(poisson_late_reports)

enum { REPORTS_PER_ALLOCATION = 256 };

struct gk_poisson_late_report {
    gk_direct_outcome *outcome;
    gk_poisson_report known; /* What the host knew beforehand. */
    int gpu;
    gk_pending pending;
    bool is_deferred, is_captured;
    atomic_bool was_read;
    atomic_int owners;
    struct gk_poisson_late_report *next; /* Among the idle ones, or the queued ones. */
};

static pthread_mutex_t idle_mutex = PTHREAD_MUTEX_INITIALIZER;
static gk_poisson_late_report *idle;

/* The reports of this thread's deferred solves, from the oldest. A check cannot own them, since it
 * is never made after a failure or Ctrl-C. */
static _Thread_local struct {
    gk_poisson_late_report *first, *last;
} queued;

/* From this thread's asynchronous block, the first report of each kind that nobody has read. */
enum { IMBALANCED, UNCONVERGED, KINDS };
static _Thread_local gk_poisson_late_report *unread[KINDS];

/* ---- The pool ---- */

static void make_idle(gk_poisson_late_report *late) {
    pthread_mutex_lock(&idle_mutex);
    late->next = idle;
    idle = late;
    pthread_mutex_unlock(&idle_mutex);
}

/* Gives one, and leaves the others idle. */
static gk_status allocate_reports(gk_context *context, gk_poisson_late_report **first) {
    gk_poisson_late_report *reports;
    gk_direct_outcome *outcomes;
    GK_TRY(gk_malloc(context, REPORTS_PER_ALLOCATION * sizeof *reports, (void **)&reports));
    gk_status status = gk_gpu.allocate_pinned(context, REPORTS_PER_ALLOCATION * sizeof *outcomes,
                                              (void **)&outcomes);
    if (status != GK_OK) {
        free(reports);
        return status;
    }
    for (int i = 0; i < REPORTS_PER_ALLOCATION; i++) {
        reports[i].outcome = outcomes + i;
        if (i > 0)
            make_idle(reports + i);
    }
    *first = reports;
    return GK_OK;
}

static gk_status take_idle(gk_context *context, gk_poisson_late_report **late) {
    pthread_mutex_lock(&idle_mutex);
    *late = idle;
    if (idle)
        idle = idle->next;
    pthread_mutex_unlock(&idle_mutex);
    return *late ? GK_OK : allocate_reports(context, late);
}

static gk_poisson_late_report *retain(gk_poisson_late_report *late) {
    late->owners++;
    return late;
}

void gk_poisson_release_report(gk_poisson_late_report *late) {
    if (!late || --late->owners > 0)
        return;
    gk_counter_add(&poisson_late_reports, -1);
    make_idle(late);
}

static void release_share(void *late) { gk_poisson_release_report(late); }

static void keep_while_queued(gk_poisson_late_report *late) {
    *(queued.first ? &queued.last->next : &queued.first) = retain(late);
    queued.last = late;
}

/* Work is known to be done only after its checks were made, or dropped. */
static void release_finished(void) {
    while (queued.first && !gk_pending_event(queued.first->pending)) {
        gk_poisson_late_report *late = queued.first;
        queued.first = late->next;
        gk_poisson_release_report(late);
    }
}

/* ---- Writing ---- */

gk_status gk_direct_open_report(gk_context *context, gk_poisson_report *report,
                                gk_direct_outcome **outcome) {
    if (context->deferred)
        release_finished();
    gk_poisson_late_report *late;
    GK_TRY(take_idle(context, &late));
    gk_counter_add(&poisson_late_reports, 1);
    *outcome = late->outcome;
    **outcome = (gk_direct_outcome){.history = {NAN}, .has_failed = true};
    *late = (gk_poisson_late_report){.outcome = *outcome,
                                     .known = *report,
                                     .gpu = context->gpu,
                                     .is_deferred = context->deferred,
                                     .is_captured = context->capturing,
                                     .owners = 1};
    report->late = late;
    return context->capturing ? gk_keep_for_graph(context, release_share, retain(late)) : GK_OK;
}

static void keep_if_first_unread(gk_poisson_late_report *late, int kind) {
    if (late->was_read || (unread[kind] && !unread[kind]->was_read))
        return;
    gk_poisson_release_report(unread[kind]);
    unread[kind] = retain(late);
}

static gk_status check_outcome(gk_context *context, const void *record) {
    gk_poisson_late_report *late = *(gk_poisson_late_report *const *)record;
    gk_direct_outcome outcome = *late->outcome;
    if (outcome.has_bad_b)
        return gk_fail(context, GK_VALUE_ERROR,
                       "rhs must be finite, but it and the boundary values hold NaN or infinity, "
                       "or add up to more than float64 holds: replace such values, or choose "
                       "units that make them smaller");
    if (outcome.has_bad_guess)
        return gk_fail(context, GK_VALUE_ERROR,
                       "x0 must be finite, but holds NaN or infinity: replace such values");
    if (late->is_deferred && (outcome.has_failed || outcome.surplus > 0 || outcome.deficit > 0))
        keep_if_first_unread(late, outcome.has_failed ? UNCONVERGED : IMBALANCED);
    return GK_OK;
}

gk_status gk_direct_close_report(gk_context *context, gk_poisson_late_report *late,
                                 gk_status status) {
    if (context->capturing)
        return status;
    if (context->deferred) { /* Even after a failure, the GPU may still write the outcome. */
        keep_while_queued(late);
        GK_TRY(gk_record_pending(context, &late->pending));
    }
    GK_TRY(status);
    gk_poisson_late_report **record;
    GK_TRY(gk_check_later(context, check_outcome, sizeof(void *), (void **)&record));
    *record = late;
    return GK_OK;
}

/* ---- Reading ---- */

int gk_poisson_gpu_to_await(const gk_poisson_late_report *late) {
    return late->is_deferred ? late->gpu : GK_NO_GPU;
}

gk_status gk_poisson_await_report(gk_context *context, const gk_poisson_late_report *late) {
    if (late->is_captured) /* It is replayed on streams that we cannot know. */
        return gk_gpu.wait_for_all(context);
    void *event = gk_pending_event(late->pending);
    return event ? gk_gpu.wait_for_event(context, event) : GK_OK;
}

gk_status gk_poisson_read_report(gk_context *context, gk_poisson_late_report *late,
                                 gk_poisson_report *report) {
    gk_direct_outcome outcome = *late->outcome;
    *report = late->known;
    GK_TRY(gk_malloc(context, sizeof outcome.history, (void **)&report->history));
    memcpy(report->history, outcome.history, sizeof outcome.history);
    report->iterations = (int64_t)outcome.iterations;
    report->converged = !outcome.has_failed;
    report->imbalance = outcome.surplus >= outcome.deficit ? outcome.surplus : -outcome.deficit;
    report->has_bad_input = outcome.has_bad_b || outcome.has_bad_guess;
    report->may_change = late->is_captured;
    /* A graph that has not run has nothing to warn of. */
    report->is_new =
        late->is_captured ? !isnan(outcome.history[0]) : !atomic_exchange(&late->was_read, true);
    return GK_OK;
}

gk_poisson_late_report *gk_poisson_take_unread_report(void) {
    release_finished();
    for (int kind = 0; kind < KINDS; kind++) {
        gk_poisson_late_report *late = unread[kind];
        unread[kind] = NULL;
        if (late)
            return late;
    }
    return NULL;
}

/* Releasing the GIL, and letting the threads that have done so stop before the process exits. */
#include "python/python.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "core/context.h"

/* Longer than starting CUDA or compiling a kernel. A stream may be stuck for good. */
#define MAX_EXIT_SECONDS 5.0

static atomic_int threads_without_gil;

PyThreadState *gk_release_gil(void) {
    threads_without_gil++;
    return PyEval_SaveThread();
}

void gk_acquire_gil(PyThreadState *thread) {
    threads_without_gil--;
    PyEval_RestoreThread(thread);
}

/* The exit handlers of CUDA and NVRTC free what a daemon thread may be using. Python stops such a
 * thread when it next asks for the GIL, as a long call does at each poll. */
static void wait_for_threads(void) {
    double deadline = gk_seconds() + MAX_EXIT_SECONDS;
    while (threads_without_gil > 0 && gk_seconds() < deadline)
        usleep(1000);
}

static void forget_threads(void) { threads_without_gil = 0; }

void gk_wait_for_threads_at_exit(void) {
    pthread_atfork(NULL, NULL, forget_threads);
    Py_AtExit(wait_for_threads);
}

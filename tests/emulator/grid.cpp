/* Runs a grid, one block at a time, with a fibre for each thread that has to wait.
 *
 * A thread runs until it ends or reaches a barrier or shuffle, so a missing barrier shows as a
 * read of what a later thread has yet to write.
 */
#include <ucontext.h>

#include <deque>
#include <mutex>
#include <vector>

#include "cuda_runtime.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(saved, bottom, size) (void)(saved), (void)(bottom)
#define __sanitizer_finish_switch_fiber(saved, bottom, size) (void)(saved), (void)(bottom)
#endif

namespace emulator {
namespace {

constexpr size_t STACK_BYTES = 128 << 10;
constexpr unsigned MAX_THREADS = 1024;

struct Fibre {
    ucontext_t context;
    const void *stack;
    size_t stack_bytes;
};

struct Meeting {
    unsigned expected;
    std::vector<Fibre *> waiting;
};

struct Scheduler {
    std::mutex mutex;
    Machine machine;
    const std::function<void()> *kernel;
    unsigned started, finished;
    Fibre main, *running;
    std::deque<Fibre *> ready;
    std::vector<Fibre *> idle;
    Meeting block, warps[MAX_THREADS / 32];
    uint32_t offered[2][MAX_THREADS];
    unsigned shuffles[MAX_THREADS];
};

Scheduler &all = *new Scheduler;

/* Unlike swapcontext, this does not have AddressSanitizer clear the whole stack's shadow. */
void switch_to(Fibre *next) {
    Fibre *own = all.running;
    all.running = next;
    void *saved = nullptr;
    volatile bool resumed = false;
    getcontext(&own->context);
    if (!resumed) {
        resumed = true;
        __sanitizer_start_switch_fiber(&saved, next->stack, next->stack_bytes);
        setcontext(&next->context);
    }
    /* A fibre is always entered from the main stack, which differs between host threads. */
    bool from_main = own != &all.main;
    __sanitizer_finish_switch_fiber(saved, from_main ? &all.main.stack : nullptr,
                                    from_main ? &all.main.stack_bytes : nullptr);
}

void open_if_complete(Meeting &meeting) {
    if (meeting.waiting.size() < meeting.expected)
        return;
    all.ready.insert(all.ready.end(), meeting.waiting.begin(), meeting.waiting.end());
    meeting.waiting.clear();
}

void attend(Meeting &meeting) {
    dim3 thread = threadIdx;
    meeting.waiting.push_back(all.running);
    open_if_complete(meeting);
    switch_to(&all.main);
    threadIdx = thread;
}

void barrier() { attend(all.block); }

uint32_t exchange(uint32_t value, unsigned lane) {
    unsigned thread = threadIdx.x;
    uint32_t *offered = all.offered[all.shuffles[thread]++ % 2];
    offered[thread] = value;
    attend(all.warps[thread / 32]);
    return offered[thread / 32 * 32 + lane];
}

void run_threads() {
    __sanitizer_finish_switch_fiber(nullptr, &all.main.stack, &all.main.stack_bytes);
    for (;;) {
        while (all.started < machine->block_size.x) {
            all.shuffles[all.started] = 0;
            threadIdx = dim3(all.started++, 0, 0);
            (*all.kernel)();
            all.finished++;
            all.block.expected--; /* A barrier does not wait for threads that have ended. */
            open_if_complete(all.block);
        }
        all.idle.push_back(all.running);
        switch_to(&all.main);
    }
}

__attribute__((noinline)) Fibre *new_fibre() {
    auto *fibre = new Fibre{{}, new char[STACK_BYTES], STACK_BYTES};
    getcontext(&fibre->context);
    fibre->context.uc_stack = {const_cast<void *>(fibre->stack), 0, STACK_BYTES};
    makecontext(&fibre->context, run_threads, 0);
    return fibre;
}

Fibre *idle_fibre() {
    if (all.idle.empty())
        return new_fibre();
    Fibre *fibre = all.idle.back();
    all.idle.pop_back();
    return fibre;
}

/* False if threads are left waiting for others that never come. */
bool run_block() {
    all.started = all.finished = 0;
    all.block = {machine->block_size.x, {}};
    for (Meeting &warp : all.warps)
        warp = {32, {}};
    while (!all.ready.empty() || all.started < machine->block_size.x) {
        if (all.ready.empty())
            all.ready.push_back(idle_fibre());
        Fibre *next = all.ready.front();
        all.ready.pop_front();
        switch_to(next);
    }
    return all.finished == machine->block_size.x;
}

} // namespace

Machine *machine = &all.machine;

cudaError_t run_grid(unsigned blocks, unsigned threads, const std::function<void()> &kernel) {
    if (blocks == 0 || threads == 0 || threads > MAX_THREADS)
        return cudaErrorInvalidValue;
    std::lock_guard<std::mutex> lock(all.mutex);
    all.machine = {{}, {}, dim3(threads), barrier, exchange};
    all.kernel = &kernel;
    all.running = &all.main;
    for (unsigned block = 0; block < blocks; block++) {
        blockIdx = dim3(block, 0, 0);
        if (!run_block())
            return cudaErrorInvalidValue;
    }
    return cudaSuccess;
}

} // namespace emulator

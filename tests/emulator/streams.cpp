/* The queue of all streams, and one CUDA graph.
 *
 * Work runs only when the host waits, so a missing wait shows as a stale value, and a pointer to
 * the host's stack as a use after return. What is queued on CAPTURED_STREAM goes into the graph.
 */
#include <mutex>
#include <vector>

#include "core/tunable.h"
#include "cuda_runtime.h"

namespace emulator {
namespace {

constexpr uintptr_t CAPTURED_STREAM = 3, LAST_LIBRARY_STREAM = 64;
constexpr size_t LONGEST_QUEUE = 256;

using Work = std::function<cudaError_t()>;

struct Streams {
    std::recursive_mutex mutex;
    std::vector<Work> queue, graph;
    std::vector<std::function<void()>> graph_owns;
    cudaError_t failure;
};

Streams &all = *new Streams{};

void run_queue() {
    for (const Work &work : all.queue)
        if (cudaError_t error = work(); all.failure == cudaSuccess)
            all.failure = error;
    all.queue.clear();
}

void replay_graph() {
    std::lock_guard lock(all.mutex);
    all.queue.insert(all.queue.end(), all.graph.begin(), all.graph.end());
}

void destroy_graph() {
    std::lock_guard lock(all.mutex);
    run_queue();
    for (const auto &action : all.graph_owns)
        action();
    all.graph.clear();
    all.graph_owns.clear();
}

/* The extension exports nothing, so tests read these addresses as counters. */
GK_DEFINE_NAMED(gk_counters, emulator_replay_graph, reinterpret_cast<intptr_t>(replay_graph))
GK_DEFINE_NAMED(gk_counters, emulator_destroy_graph, reinterpret_cast<intptr_t>(destroy_graph))
/* Kernels, copies and fills. */
GK_COUNTER(emulator_operations)

} // namespace

Gpu *gpu_of(Gpu *stream) {
    return reinterpret_cast<uintptr_t>(stream) <= LAST_LIBRARY_STREAM ? current_gpu() : stream;
}

bool is_captured(Gpu *stream) { return reinterpret_cast<uintptr_t>(stream) == CAPTURED_STREAM; }

cudaError_t enqueue(Gpu *stream, Work work, bool is_operation) {
    if (gpu_of(stream) != current_gpu())
        return cudaErrorInvalidValue;
    gk_counter_add(&emulator_operations, is_operation);
    std::lock_guard lock(all.mutex);
    (is_captured(stream) ? all.graph : all.queue).push_back(std::move(work));
    if (all.queue.size() > LONGEST_QUEUE)
        run_queue();
    return cudaSuccess;
}

cudaError_t drain() {
    std::lock_guard lock(all.mutex);
    run_queue();
    cudaError_t failure = all.failure;
    all.failure = cudaSuccess;
    return failure;
}

void when_graph_is_destroyed(std::function<void()> action) {
    std::lock_guard lock(all.mutex);
    all.graph_owns.push_back(std::move(action));
}

} // namespace emulator

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return emulator::is_captured(stream) ? cudaErrorInvalidValue : emulator::drain();
}

cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t stream) {
    return emulator::is_captured(stream) ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    return cudaEventRecord(event, stream);
}

/* The work gets done while the host asks, but not before the first answer. */
cudaError_t cudaEventQuery(cudaEvent_t) {
    std::lock_guard lock(emulator::all.mutex);
    bool was_done = emulator::all.queue.empty();
    emulator::run_queue();
    return was_done ? cudaSuccess : cudaErrorNotReady;
}

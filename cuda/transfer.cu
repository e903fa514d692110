/* Copies between the host and a GPU.
 *
 * The link only reaches pinned memory, and the driver's own staging of ordinary memory is one
 * thread's work. Here each chunk of an array takes the next slot of a pinned ring, and the pool's
 * threads fill or drain their slots while the link carries the others.
 */
#include <atomic>
#include <cstring>
#include <mutex>

#include "streams.cuh"

namespace gk {
namespace {

constexpr int SLOTS = 32;
/* Long enough for the link's full speed, and short enough to stay in a core's cache. */
constexpr int64_t SLOT_BYTES = 2 << 20;
/* More threads than this only queue for the link. */
constexpr int MAX_WORKERS = 16;

/* Below this size the driver's copy is done before the threads would be awake. */
GK_TUNABLE(ring_min_bytes, 2 << 20)
/* Each chunk costs a few driver calls, which take turns at one lock. */
GK_TUNABLE(ring_min_chunk_bytes, 512 << 10)
GK_COUNTER(ring_chunks)
/* Pinned arrays skip the ring, and go in chunks only so that Ctrl-C is seen. */
GK_TUNABLE(direct_chunk_bytes, 1 << 30)

struct Slot {
    std::mutex mutex;
    void *memory;
    cudaEvent_t idle;
};

Slot rings[GK_MAX_GPUS][SLOTS];

struct Transfer {
    gk_context *context;
    char *target;
    const char *source;
    cudaMemcpyKind direction;
    int64_t bytes, chunk_bytes = 0;
    std::atomic<cudaError_t> error{cudaSuccess};
    /* From 0, so that only the first transfer of a size waits for its slots to be pinned. */
    std::atomic<unsigned> next_slot{0};
};

#define RETURN_IF_FAILED(call)                                                                     \
    if (cudaError_t error = (call); error != cudaSuccess)                                          \
    return error

cudaError_t move_through(Slot &slot, const Transfer &transfer, int64_t start, size_t bytes) {
    cudaStream_t queue = stream(transfer.context);
    RelaxedCapture relaxed;
    RETURN_IF_FAILED(cudaSetDevice(transfer.context->gpu));
    char *target = transfer.target + start;
    const char *source = transfer.source + start;
    if (!slot.memory &&
        cudaHostAlloc(&slot.memory, SLOT_BYTES, cudaHostAllocDefault) != cudaSuccess) {
        cudaGetLastError(); /* To fail for want of a slot would leave `out=` half written. */
        slot.memory = nullptr;
        return cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, queue);
    }
    if (!slot.idle)
        RETURN_IF_FAILED(cudaEventCreateWithFlags(&slot.idle, cudaEventDisableTiming));
    RETURN_IF_FAILED(cudaEventSynchronize(slot.idle));

    if (transfer.direction == cudaMemcpyHostToDevice) {
        memcpy(slot.memory, source, bytes);
        RETURN_IF_FAILED(cudaMemcpyAsync(target, slot.memory, bytes, cudaMemcpyDefault, queue));
        return cudaEventRecord(slot.idle, queue);
    }
    RETURN_IF_FAILED(cudaMemcpyAsync(slot.memory, source, bytes, cudaMemcpyDefault, queue));
    RETURN_IF_FAILED(cudaEventRecord(slot.idle, queue));
    RETURN_IF_FAILED(cudaEventSynchronize(slot.idle));
    memcpy(target, slot.memory, bytes);
    return cudaSuccess;
}

void move_chunk(void *job, int64_t index, int) {
    Transfer &transfer = *static_cast<Transfer *>(job);
    if (transfer.error != cudaSuccess)
        return;
    Slot &slot = rings[transfer.context->gpu][transfer.next_slot++ % SLOTS];
    std::lock_guard<std::mutex> lock(slot.mutex);
    int64_t start = index * transfer.chunk_bytes;
    size_t bytes = gk_min(transfer.chunk_bytes, transfer.bytes - start);
    if (cudaError_t error = move_through(slot, transfer, start, bytes); error != cudaSuccess)
        transfer.error = error;
}

gk_status move_through_ring(Transfer &transfer) {
    transfer.chunk_bytes =
        gk_clamp(transfer.bytes / SLOTS, gk_tunable_get(&ring_min_chunk_bytes), SLOT_BYTES);
    int64_t chunks = gk_ceil_div(transfer.bytes, transfer.chunk_bytes);
    gk_counter_add(&ring_chunks, chunks);
    /* That handle means another stream on each thread. */
    int64_t workers = stream(transfer.context) == cudaStreamPerThread ? 1 : MAX_WORKERS;
    GK_TRY(gk_parallel_for(transfer.context, chunks, gk_workers_for(gk_min(chunks, workers)),
                           move_chunk, &transfer));
    return check(transfer.context, transfer.error, "a transfer");
}

gk_status move_directly(Transfer &transfer) {
    gk_context *context = transfer.context;
    int64_t chunk_bytes = gk_tunable_get(&direct_chunk_bytes);
    for (int64_t start = 0; start < transfer.bytes; start += chunk_bytes) {
        GK_TRY(copy(context, transfer.target + start, transfer.source + start,
                    gk_min(chunk_bytes, transfer.bytes - start)));
        GK_TRY(wait(context));
        GK_TRY(gk_poll(context));
    }
    return GK_OK;
}

bool is_pinned(const char *memory) {
    cudaPointerAttributes attributes;
    return cudaPointerGetAttributes(&attributes, memory) == cudaSuccess &&
           attributes.type == cudaMemoryTypeHost;
}

gk_status move(gk_context *context, void *target, const void *source, size_t bytes,
               cudaMemcpyKind direction) {
    GK_TRY(check_may_wait(context));
    Transfer transfer = {.context = context,
                         .target = static_cast<char *>(target),
                         .source = static_cast<const char *>(source),
                         .direction = direction,
                         .bytes = static_cast<int64_t>(bytes)};
    const char *host = direction == cudaMemcpyHostToDevice ? transfer.source : transfer.target;
    if (transfer.bytes < gk_tunable_get(&ring_min_bytes) ||
        (is_pinned(host) && is_pinned(host + bytes - 1)))
        return move_directly(transfer);
    return move_through_ring(transfer);
}

} // namespace

gk_status upload(gk_context *context, void *target, const void *source, size_t bytes) {
    return move(context, target, source, bytes, cudaMemcpyHostToDevice);
}

gk_status download(gk_context *context, void *target, const void *source, size_t bytes) {
    return move(context, target, source, bytes, cudaMemcpyDeviceToHost);
}

void empty_ring(gk_context *context) {
    for (Slot &slot : rings[context->gpu]) {
        std::lock_guard<std::mutex> lock(slot.mutex);
        if (slot.idle)
            cudaEventSynchronize(slot.idle);
        cudaFreeHost(slot.memory);
        slot.memory = nullptr;
    }
}

} // namespace gk

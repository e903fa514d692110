/* Device memory, from one stream-ordered pool for each GPU, and pinned host memory.
 *
 * When another library drops one of our buffers, its kernels may still be queued, on streams that
 * we cannot know. Such a buffer waits in quarantine, and the next allocation that may wait does so
 * for the whole GPU before it takes it back. Dropping an array therefore does not block, unless
 * the pool has to shrink. Under capture, scratch becomes the graph's own memory.
 */
#include <atomic>
#include <new>

#include "streams.cuh"

namespace gk {
namespace {

/* Mapping memory costs far more than using it, so the pool keeps this share of the card. */
GK_TUNABLE(gpu_kept_percent, 25)
GK_TUNABLE(gpu_budget_bytes, INT64_MAX)
GK_COUNTER(gpu_live_bytes)

struct Quarantined {
    Quarantined *next;
    void *memory;
};

struct Pool {
    cudaMemPool_t handle;
    std::atomic<size_t> live_bytes;
    std::atomic<Quarantined *> quarantine;
};

Pool pools[GK_MAX_GPUS];

void account(Pool &pool, int64_t bytes) {
    pool.live_bytes += static_cast<size_t>(bytes);
    gk_counter_add(&gpu_live_bytes, bytes);
}

void end_quarantine(gk_context *context) {
    Quarantined *waiting = pools[context->gpu].quarantine.exchange(nullptr);
    if (waiting)
        wait_for_all(context);
    while (waiting) {
        Quarantined *next = waiting->next;
        cudaFreeAsync(waiting->memory, stream(context));
        delete waiting;
        waiting = next;
    }
}

void trim(gk_context *context, size_t kept_bytes) {
    end_quarantine(context);
    cudaStreamSynchronize(stream(context));
    cudaMemPoolTrimTo(pools[context->gpu].handle, kept_bytes);
}

void quarantine(gk_context *context, void *memory, size_t bytes) {
    Pool &pool = pools[context->gpu];
    auto *waiting = new (std::nothrow) Quarantined{pool.quarantine, memory};
    if (!waiting) {
        wait_for_all(context);
        return release(context, memory, bytes);
    }
    while (!pool.quarantine.compare_exchange_weak(waiting->next, waiting)) {
    }
    account(pool, -static_cast<int64_t>(bytes));
    trim_if_too_large(context);
}

} // namespace

void trim_if_too_large(gk_context *context) {
    Pool &pool = pools[context->gpu];
    size_t allowed =
        pool.live_bytes + hardware(context).memory / 100 * gk_tunable_get(&gpu_kept_percent);
    uint64_t reserved = 0;
    cudaMemPoolGetAttribute(pool.handle, cudaMemPoolAttrReservedMemCurrent, &reserved);
    if (reserved > allowed)
        trim(context, allowed);
}

gk_status create_pool(gk_context *context) {
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = context->gpu;
    cudaMemPool_t *handle = &pools[context->gpu].handle;
    GK_CUDA(context, cudaMemPoolCreate(handle, &properties));
    /* CUDA's own threshold counts live arrays too, and beside large ones would keep nothing. */
    uint64_t never = UINT64_MAX;
    GK_CUDA(context, cudaMemPoolSetAttribute(*handle, cudaMemPoolAttrReleaseThreshold, &never));
    return GK_OK;
}

gk_status allocate(gk_context *context, size_t bytes, void **memory) {
    Pool &pool = pools[context->gpu];
    if (!context->deferred)
        end_quarantine(context);
    size_t capacity = gk_min(hardware(context).memory, gk_tunable_get(&gpu_budget_bytes));
    cudaError_t error = cudaErrorMemoryAllocation;
    if (bytes + pool.live_bytes <= capacity)
        error = cudaMallocFromPoolAsync(memory, gk_max(bytes, 1), pool.handle, stream(context));
    if (error == cudaErrorMemoryAllocation) {
        cudaGetLastError();
        bool may_fit_after = pool.quarantine && !context->capturing;
        if (!context->capturing)
            empty_pool(context);
        if (may_fit_after)
            return allocate(context, bytes, memory);
        return gk_fail(context, GK_MEMORY_ERROR,
                       "cannot allocate %zu bytes on cuda:%d, which has %zu in all, %zu of them "
                       "in use by gpukit",
                       bytes, context->gpu, capacity, pool.live_bytes.load());
    }
    GK_TRY(check(context, error, "an allocation"));
    account(pool, static_cast<int64_t>(bytes));
    return GK_OK;
}

void release(gk_context *context, void *memory, size_t bytes) {
    cudaFreeAsync(memory, stream(context));
    account(pools[context->gpu], -static_cast<int64_t>(bytes));
    if (!context->deferred)
        trim_if_too_large(context);
}

gk_status allocate_lasting(gk_context *context, size_t bytes, void **memory) {
    if (!context->capturing)
        return allocate(context, bytes, memory);
    void *captured = context->stream;
    context->stream = own_stream(context);
    gk_status status = allocate(context, bytes, memory);
    cudaStreamSynchronize(stream(context));
    context->stream = captured;
    return status;
}

gk_status room(gk_context *context, size_t *bytes) {
    Pool &pool = pools[context->gpu];
    size_t unused, total;
    uint64_t reserved;
    GK_CUDA(context, cudaMemGetInfo(&unused, &total));
    GK_CUDA(context,
            cudaMemPoolGetAttribute(pool.handle, cudaMemPoolAttrReservedMemCurrent, &reserved));
    int64_t ours = gk_min(unused + reserved, gk_tunable_get(&gpu_budget_bytes));
    *bytes = gk_max(ours - static_cast<int64_t>(pool.live_bytes), 0);
    return GK_OK;
}

void retire(int gpu, void *memory, size_t bytes, void *event, bool shared) {
    on_gpu(gpu, [=](gk_context *context) {
        if (event)
            follow_event(context, event);
        (shared ? quarantine : release)(context, memory, bytes);
    });
}

void empty_pool(gk_context *context) { trim(context, 0); }

gk_status allocate_pinned(gk_context *context, size_t bytes, void **memory) {
    GK_TRY(gk_claim_host_memory(context, bytes));
    cudaError_t error = cudaHostAlloc(memory, gk_max(bytes, 1), cudaHostAllocPortable);
    if (check(context, error, "pinning memory") == GK_MEMORY_ERROR)
        return gk_fail(context, GK_MEMORY_ERROR, "cannot pin %zu bytes of host memory", bytes);
    return error == cudaSuccess ? GK_OK : GK_BACKEND_ERROR;
}

void release_pinned(void *memory) {
    if (!started())
        return;
    RelaxedCapture relaxed;
    cudaFreeHost(memory);
}

} // namespace gk

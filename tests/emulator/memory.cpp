/* The emulated GPUs and their memory. New memory holds rubbish, and guard bytes follow it. */
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "core/tunable.h"
#include "cuda_runtime.h"

namespace {

constexpr int GPUS = 2;
constexpr size_t GPU_MEMORY = size_t{1} << 30;
#ifdef __SANITIZE_ADDRESS__ /* It has its own guards, which catch reads too. */
constexpr size_t GUARD_BYTES = 0;
#else
constexpr size_t GUARD_BYTES = 256;
#endif
constexpr char RUBBISH = 0x5A;

/* Each has a bit for each GPU. */
GK_TUNABLE(emulated_old_gpus, 0)
GK_TUNABLE(emulated_gpus_without_pools, 0)

struct Block {
    size_t bytes;
    cudaPointerAttributes attributes;
};

emulator::Gpu gpus[GPUS] = {{0, 0, 0}, {1, 0, 0}};
thread_local int current;
std::mutex mutex;
auto &blocks = *new std::map<const char *, Block>;

cudaError_t allocate(void **memory, size_t bytes, cudaPointerAttributes attributes) {
    if (bytes > GPU_MEMORY || posix_memalign(memory, 256, bytes + GUARD_BYTES) != 0)
        return cudaErrorMemoryAllocation;
    memset(*memory, RUBBISH, bytes + GUARD_BYTES);
    if (blocks.size() % 2) /* Negative words, which pass a bound that is only from above. */
        memset(*memory, ~RUBBISH, bytes);
    blocks[static_cast<char *>(*memory)] = {bytes, attributes};
    return cudaSuccess;
}

size_t release(void *memory) {
    char *start = static_cast<char *>(memory);
    size_t bytes = blocks.at(start).bytes;
    if (std::any_of(start + bytes, start + bytes + GUARD_BYTES,
                    [](char c) { return c != RUBBISH; })) {
        fprintf(stderr, "emulator: a write went past the end of %zu bytes\n", bytes);
        abort();
    }
    blocks.erase(start);
    free(memory);
    return bytes;
}

} // namespace

emulator::Gpu *emulator::current_gpu() { return &gpus[current]; }

cudaError_t cudaGetDeviceCount(int *count) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    *count = visible && !*visible ? 0 : GPUS;
    return *count ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int gpu) {
    *properties = {"Emulated GPU",        GPU_MEMORY, 9, 0, emulator::MULTIPROCESSORS, 8,
                   emulator::SHARED_BYTES};
    return gpu < GPUS ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int gpu) {
    const int values[] = {gk_tunable_get(&emulated_old_gpus) >> gpu & 1 ? 7 : 9, 0,
                          !(gk_tunable_get(&emulated_gpus_without_pools) >> gpu & 1)};
    *value = values[attribute];
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int gpu) {
    if (gpu < 0 || gpu >= GPUS)
        return cudaErrorInvalidValue;
    current = gpu;
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *memory) {
    std::lock_guard<std::mutex> lock(mutex);
    const char *address = static_cast<const char *>(memory);
    auto block = blocks.upper_bound(address);
    bool known = block != blocks.begin() && (--block, address < block->first + block->second.bytes);
    *attributes = known ? block->second.attributes : cudaPointerAttributes{};
    return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void **memory, size_t bytes, cudaMemPool_t pool, cudaStream_t) {
    std::lock_guard<std::mutex> lock(mutex);
    cudaError_t error = allocate(memory, bytes, {cudaMemoryTypeDevice, pool->number});
    if (error == cudaSuccess)
        pool->reserved = std::max(pool->reserved, pool->used += bytes);
    return error;
}

cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream) {
    auto free_now = [=] {
        std::lock_guard<std::mutex> lock(mutex);
        release(memory);
        return cudaSuccess;
    };
    {
        std::lock_guard<std::mutex> lock(mutex);
        emulator::gpu_of(stream)->used -= blocks.at(static_cast<char *>(memory)).bytes;
    }
    if (!emulator::is_captured(stream))
        return emulator::enqueue(stream, free_now, false);
    emulator::when_graph_is_destroyed(free_now);
    return cudaSuccess;
}

/* gpukit never touches what it allocates this way. */
cudaError_t cudaMalloc(void **memory, size_t) {
    *memory = gpus;
    return cudaSuccess;
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes) {
    std::lock_guard<std::mutex> lock(mutex);
    pool->reserved = std::clamp(bytes, pool->used, pool->reserved);
    return cudaSuccess;
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr, void *value) {
    std::lock_guard<std::mutex> lock(mutex);
    *static_cast<uint64_t *>(value) = pool->reserved;
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *unused, size_t *total) {
    std::lock_guard<std::mutex> lock(mutex);
    *total = GPU_MEMORY;
    *unused = GPU_MEMORY - gpus[current].reserved;
    return cudaSuccess;
}

cudaError_t cudaHostAlloc(void **memory, size_t bytes, unsigned) {
    std::lock_guard<std::mutex> lock(mutex);
    return allocate(memory, bytes, {cudaMemoryTypeHost, current});
}

cudaError_t cudaFreeHost(void *memory) {
    emulator::drain();
    std::lock_guard<std::mutex> lock(mutex);
    if (memory)
        release(memory);
    return cudaSuccess;
}

/* A copy to or from ordinary host memory waits, as it may on a real GPU. */
cudaError_t cudaMemcpyAsync(void *target, const void *source, size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
    cudaPointerAttributes to, from;
    cudaPointerGetAttributes(&to, target);
    cudaPointerGetAttributes(&from, source);
    cudaError_t error = emulator::enqueue(stream, [=] {
        memcpy(target, source, bytes);
        return cudaSuccess;
    });
    bool waits = to.type == cudaMemoryTypeUnregistered || from.type == cudaMemoryTypeUnregistered;
    return error == cudaSuccess && waits ? cudaStreamSynchronize(stream) : error;
}

cudaError_t cudaMemsetAsync(void *memory, int value, size_t bytes, cudaStream_t stream) {
    return emulator::enqueue(stream, [=] {
        memset(memory, value, bytes);
        return cudaSuccess;
    });
}

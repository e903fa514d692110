/* What the driver has been told and asked about each kernel, so that a launch need not ask again.
 */
#include <mutex>

#include "common.cuh"

namespace gk {
namespace {

struct Kernel {
    const void *function;
    int gpu;
    size_t allowed_shared_bytes; /* It only rises, since threads share it. */
    /* The latest question about occupancy, and its answer. */
    int threads;
    size_t shared_bytes;
    int resident_blocks;
};

/* A hash table with linear probing, for far more kernels than all GPUs together use. */
constexpr size_t SLOTS = 1 << 14;
Kernel kernels[SLOTS];
std::mutex mutex;

Kernel &entry_for(const void *function, int gpu) {
    size_t slot = (reinterpret_cast<uintptr_t>(function) / 16 * GK_MAX_GPUS + gpu) % (SLOTS - 1);
    while (kernels[slot].function &&
           (kernels[slot].function != function || kernels[slot].gpu != gpu))
        slot = (slot + 1) % SLOTS;
    kernels[slot].function = function;
    kernels[slot].gpu = gpu;
    return kernels[slot];
}

gk_status allow(gk_context *context, Kernel &kernel, size_t bytes) {
    if (bytes <= kernel.allowed_shared_bytes)
        return GK_OK;
    GK_CUDA(context, cudaFuncSetAttribute(kernel.function,
                                          cudaFuncAttributeMaxDynamicSharedMemorySize, int(bytes)));
    kernel.allowed_shared_bytes = bytes;
    return GK_OK;
}

} // namespace

gk_status allow_shared_bytes(gk_context *context, const void *function, size_t bytes) {
    std::lock_guard<std::mutex> lock(mutex);
    return allow(context, entry_for(function, context->gpu), bytes);
}

gk_status resident_blocks_of(gk_context *context, const void *function, Grid grid, int *blocks) {
    std::lock_guard<std::mutex> lock(mutex);
    Kernel &kernel = entry_for(function, context->gpu);
    if (kernel.threads != grid.threads || kernel.shared_bytes != grid.shared_bytes) {
        GK_TRY(allow(context, kernel, grid.shared_bytes));
        int each;
        GK_CUDA(context, cudaOccupancyMaxActiveBlocksPerMultiprocessor(
                             &each, function, grid.threads, grid.shared_bytes));
        kernel.threads = grid.threads;
        kernel.shared_bytes = grid.shared_bytes;
        kernel.resident_blocks = each * hardware(context).multiprocessors;
    }
    *blocks = kernel.resident_blocks;
    return GK_OK;
}

} // namespace gk

/* Starting CUDA, choosing a GPU and a stream, and reporting errors.
 *
 * No object here has a destructor, since arrays may be dropped at any point of the exit.
 */
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <mutex>

#include "common.cuh"
#include "driver.cuh"
#include "streams.cuh"

namespace gk {
namespace {

/* Threads take these in turn, so none has a stream to destroy when it ends. */
constexpr int STREAMS = 16;
constexpr int OLDEST_ARCHITECTURE = 75;

struct Gpu {
    std::mutex mutex;
    std::atomic<bool> ready;
    Hardware hardware;
    cudaStream_t streams[STREAMS];
    void *anchor; /* Keeps mapped the page in which `wait_for_all` allocates. */
};

Gpu gpus[GK_MAX_GPUS];
int gpu_count;
std::atomic<cudaError_t> start_error;
std::atomic<bool> running, forked;

const char *const AFTER_FORK =
    "CUDA cannot be used in a process forked after CUDA started: start workers with "
    "multiprocessing's \"spawn\" method, or use backend=\"cpu\"";

/* Says why gpukit cannot use a GPU, or gives null. */
const char *drawback_of(int gpu) {
    int major = 0, minor = 0, has_pools = 0;
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu);
    cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, gpu);
    cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, gpu);
    if (10 * major + minor < OLDEST_ARCHITECTURE)
        return "has a compute capability below 7.5";
    return has_pools ? nullptr : "has no memory pools, as some virtual GPUs do not";
}

gk_status check_usable(gk_context *context, int gpu) {
    const char *drawback = drawback_of(gpu);
    return !drawback
               ? GK_OK
               : gk_fail(context, GK_BACKEND_ERROR,
                         "cuda:%d %s: choose another GPU, or use backend=\"cpu\"", gpu, drawback);
}

void start() {
    pthread_atfork(nullptr, nullptr, [] { forked = start_error == cudaSuccess; });
    start_error = cudaGetDeviceCount(&gpu_count);
    for (int gpu = 0; start_error == cudaSuccess && gpu < gpu_count && !running; gpu++)
        running = !drawback_of(gpu);
}

gk_status count_gpus(gk_context *context, int *count) {
    if (forked)
        return gk_fail(context, GK_BACKEND_ERROR, "%s", AFTER_FORK);
    static std::once_flag once;
    std::call_once(once, start);
    switch (start_error) {
    case cudaSuccess:
        *count = static_cast<int>(gk_min(gpu_count, GK_MAX_GPUS));
        return running ? GK_OK : check_usable(context, 0);
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
        return gk_fail(context, GK_BACKEND_ERROR,
                       "no NVIDIA driver for CUDA %d was found: install one, or use "
                       "backend=\"cpu\"",
                       CUDART_VERSION / 1000);
    case cudaErrorNoDevice:
        return gk_fail(context, GK_BACKEND_ERROR,
                       "the NVIDIA driver sees no GPU: check CUDA_VISIBLE_DEVICES, or use "
                       "backend=\"cpu\"");
    case cudaErrorInitializationError: /* Another library started CUDA before the fork. */
        return gk_fail(context, GK_BACKEND_ERROR, "CUDA did not start. %s", AFTER_FORK);
    default: return check(context, start_error, "starting CUDA");
    }
}

gk_status describe(gk_context *context, int gpu, gk_gpu_properties *properties) {
    cudaDeviceProp found;
    GK_CUDA(context, cudaGetDeviceProperties(&found, gpu));
    snprintf(properties->name, sizeof properties->name, "%s", found.name);
    properties->memory = found.totalGlobalMem;
    properties->major = found.major;
    properties->minor = found.minor;
    GK_CUDA(context, cudaDriverGetVersion(&properties->driver_version));
    return GK_OK;
}

gk_status locate(gk_context *context, const void *memory, int *gpu) {
    cudaPointerAttributes attributes;
    GK_CUDA(context, cudaPointerGetAttributes(&attributes, memory));
    *gpu = attributes.type == cudaMemoryTypeUnregistered ? GK_NO_GPU : attributes.device;
    return GK_OK;
}

gk_status select_gpu(gk_context *context) {
    GK_CUDA(context, cudaSetDevice(context->gpu));
    Gpu &gpu = gpus[context->gpu];
    if (gpu.ready)
        return GK_OK;
    std::lock_guard<std::mutex> lock(gpu.mutex);
    if (gpu.ready)
        return GK_OK;
    GK_TRY(check_usable(context, context->gpu));
    cudaDeviceProp found;
    GK_CUDA(context, cudaGetDeviceProperties(&found, context->gpu));
    gpu.hardware = {
        .memory = found.totalGlobalMem,
        .architecture = 10 * found.major + found.minor,
        .multiprocessors = found.multiProcessorCount,
        .resident_threads = found.multiProcessorCount * found.maxThreadsPerMultiProcessor,
        .shared_bytes = static_cast<int>(found.sharedMemPerBlockOptin),
    };
    for (cudaStream_t &stream : gpu.streams)
        if (!stream)
            GK_CUDA(context, cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    if (!gpu.anchor)
        GK_CUDA(context, cudaMalloc(&gpu.anchor, 1));
    GK_TRY(create_pool(context));
    gpu.ready = true;
    return GK_OK;
}

void leave(gk_context *context) {
    restore_capture_mode(context->outer_capture_mode);
    restore_driver_context(context->outer_gpu_state);
    context->stream = nullptr;
}

gk_status enter(gk_context *context) {
    context->outer_gpu_state = current_driver_context();
    context->outer_capture_mode = relax_capture_mode();
    gk_status status = select_gpu(context);
    void *of_library = context->after.library_streams[0];
    if (status == GK_OK)
        context->stream = of_library ? of_library : own_stream(context);
    else
        leave(context);
    return status;
}

const char *cure_for(cudaError_t error) {
    switch (error) {
    case cudaErrorNoKernelImageForDevice:
        return "reinstall gpukit with this GPU in GPUKIT_CUDA_ARCHS";
    case cudaErrorJitCompilerNotFound:
    case cudaErrorUnsupportedPtxVersion:
        return "update the driver, reinstall gpukit with this GPU in GPUKIT_CUDA_ARCHS";
    case cudaErrorStreamCaptureImplicit: return "make the call on a stream other than the default";
    default: return "check the GPU with nvidia-smi and restart Python";
    }
}

void release_unused() {
    for (int gpu = 0; gpu < gpu_count; gpu++) {
        if (gpus[gpu].ready) {
            on_gpu(gpu, [](gk_context *context) {
                /* The pool keeps what a stream has freed until the host has waited for that. */
                for (cudaStream_t stream : gpus[context->gpu].streams)
                    cudaStreamSynchronize(stream);
                empty_pool(context);
                cudaDeviceGraphMemTrim(context->gpu); /* The scratch of graphs that are gone. */
            });
            on_gpu(gpu, empty_ring);
        }
    }
}

} // namespace

gk_status check(gk_context *context, cudaError_t error, const char *what) {
    if (error == cudaSuccess)
        return GK_OK;
    cudaGetLastError(); /* Or the next launch would report it again. */
    if (error == cudaErrorMemoryAllocation)
        return gk_fail(context, GK_MEMORY_ERROR, "cuda:%d has no memory left for %s", context->gpu,
                       what);
    return gk_fail(context, GK_BACKEND_ERROR,
                   "CUDA reported \"%s\" for %s: %s, or use "
                   "backend=\"cpu\"",
                   cudaGetErrorString(error), what, cure_for(error));
}

const Hardware &hardware(const gk_context *context) { return gpus[context->gpu].hardware; }

cudaStream_t own_stream(const gk_context *context) {
    static std::atomic<unsigned> threads_seen;
    thread_local unsigned index = threads_seen++ % STREAMS;
    return gpus[context->gpu].streams[index];
}

bool started() { return running && !forked; }

} // namespace gk

const gk_gpu_runtime gk_gpu = {
    .version = CUDART_VERSION,
    .backend = &gk::backend,
    .count = gk::count_gpus,
    .started = gk::started,
    .describe = gk::describe,
    .locate = gk::locate,
    .enter = gk::enter,
    .leave = gk::leave,
    .follow = gk::follow,
    .follow_event = gk::follow_event,
    .finish = gk::finish,
    .wait_for_all = gk::wait_for_all,
    .wait_for_event = gk::wait_for_event,
    .identify_stream = gk::identify_stream,
    .record_event = gk::record_event,
    .query_event = gk::query_event,
    .relax_capture_mode = gk::relax_capture_mode,
    .restore_capture_mode = gk::restore_capture_mode,
    .is_capturing = gk::is_capturing,
    .attach_to_graph = gk::attach_to_graph,
    .room = gk::room,
    .allocate_lasting = gk::allocate_lasting,
    .retire = gk::retire,
    .trim = gk::trim_if_too_large,
    .allocate_pinned = gk::allocate_pinned,
    .release_pinned = gk::release_pinned,
    .release_unused = gk::release_unused,
};

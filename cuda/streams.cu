#include "streams.cuh"

namespace gk {
namespace {

/* A call's waits before its end, at its end, and for the whole GPU. */
GK_COUNTER(early_waits)
GK_COUNTER(final_waits)
GK_COUNTER(whole_gpu_waits)

cudaEvent_t as_event(void *event) { return static_cast<cudaEvent_t>(event); }

gk_status synchronize(gk_context *context, cudaStream_t queue) {
    return check(context, cudaStreamSynchronize(queue), "the work of this call");
}

} // namespace

int relax_capture_mode() {
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

void restore_capture_mode(int mode) {
    auto outer = static_cast<cudaStreamCaptureMode>(mode);
    cudaThreadExchangeStreamCaptureMode(&outer);
}

gk_status check_may_wait(gk_context *context) {
    if (context->deferred && context->never_waits)
        return gk_fail(context, GK_BACKEND_ERROR,
                       "internal error: a call that never waits has tried to wait or transfer");
    return GK_OK;
}

gk_status wait(gk_context *context) {
    GK_TRY(check_may_wait(context));
    gk_counter_add(&early_waits, 1);
    return synchronize(context, stream(context));
}

gk_status finish(gk_context *context) {
    gk_counter_add(&final_waits, 1);
    return synchronize(context, stream(context));
}

/* cudaDeviceSynchronize would spoil a capture on any thread, and nothing tells whether there is
 * one. cudaFree also waits for all that the GPU has been given, and leaves captures alone. */
gk_status wait_for_all(gk_context *context) {
    gk_counter_add(&whole_gpu_waits, 1);
    void *byte;
    cudaError_t error = cudaMalloc(&byte, 1);
    if (error == cudaSuccess) {
        error = cudaFree(byte);
    } else {
        cudaGetLastError();
        error = cudaDeviceSynchronize();
    }
    return check(context, error, "earlier work on the GPU");
}

gk_status wait_for_event(gk_context *context, void *event) {
    return check(context, cudaEventSynchronize(as_event(event)), "asynchronous work");
}

/* A graph cannot depend on work outside it, so under capture the host waits. */
gk_status follow_event(gk_context *context, void *event) {
    if (context->capturing)
        return wait_for_event(context, event);
    return check(context, cudaStreamWaitEvent(stream(context), as_event(event), 0),
                 "waiting for an array's stream");
}

gk_status follow(gk_context *context, void *other) {
    cudaEvent_t event;
    GK_CUDA(context, cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    cudaStream_t earlier = other ? static_cast<cudaStream_t>(other) : own_stream(context);
    gk_status status =
        check(context, cudaEventRecord(event, earlier), "waiting for an array's stream");
    if (status == GK_OK)
        status = follow_event(context, event);
    cudaEventDestroy(event);
    return status;
}

gk_status identify_stream(gk_context *context, uint64_t *id) {
    unsigned long long found;
    GK_TRY(check(context, cudaStreamGetId(stream(context), &found), "an array's stream"));
    *id = found;
    return GK_OK;
}

gk_status record_event(gk_context *context, void **event) {
    if (!*event) {
        cudaEvent_t created;
        GK_CUDA(context, cudaEventCreateWithFlags(&created, cudaEventDisableTiming));
        *event = created;
    }
    return check(context, cudaEventRecord(as_event(*event), stream(context)), "an event");
}

gk_status query_event(gk_context *context, void *event, bool *is_done) {
    cudaError_t error = cudaEventQuery(as_event(event));
    *is_done = error == cudaSuccess;
    return error == cudaErrorNotReady ? GK_OK : check(context, error, "asynchronous work");
}

gk_status is_capturing(gk_context *context, void *other, bool *capturing) {
    cudaStreamCaptureStatus status;
    GK_TRY(check(context, cudaStreamIsCapturing(static_cast<cudaStream_t>(other), &status),
                 "an array's stream"));
    *capturing = status != cudaStreamCaptureStatusNone;
    return GK_OK;
}

gk_status attach_to_graph(gk_context *context, void (*destroy)(void *), void *object) {
    cudaStreamCaptureStatus status;
    cudaGraph_t graph = nullptr;
    cudaUserObject_t owner;
    cudaError_t error = cudaStreamGetCaptureInfo(stream(context), &status, nullptr, &graph);
    if (error == cudaSuccess)
        error = cudaUserObjectCreate(&owner, object, destroy, 1, cudaUserObjectNoDestructorSync);
    if (error != cudaSuccess) {
        destroy(object);
    } else {
        error = cudaGraphRetainUserObject(graph, owner, 1, 0);
        cudaUserObjectRelease(owner, 1);
    }
    return check(context, error, "a capture");
}

} // namespace gk

/* Ordering streams, waiting for them, and capture. gk_gpu_runtime describes most of these. */
#pragma once

#include "common.cuh"

namespace gk {

cudaStream_t own_stream(const gk_context *context);

int relax_capture_mode();
void restore_capture_mode(int mode);

/* For CUDA calls outside `enter` and `leave`. */
class RelaxedCapture {
  public:
    RelaxedCapture() : outer(relax_capture_mode()) {}
    RelaxedCapture(const RelaxedCapture &) = delete;
    ~RelaxedCapture() { restore_capture_mode(outer); }

  private:
    int outer;
};

/* Fails if the call has promised not to wait, and is deferred. */
gk_status check_may_wait(gk_context *context);

gk_status follow(gk_context *context, void *other);
gk_status follow_event(gk_context *context, void *event);
gk_status finish(gk_context *context);
gk_status wait_for_all(gk_context *context);
gk_status wait_for_event(gk_context *context, void *event);
gk_status identify_stream(gk_context *context, uint64_t *id);
gk_status record_event(gk_context *context, void **event);
gk_status query_event(gk_context *context, void *event, bool *is_done);
gk_status is_capturing(gk_context *context, void *other, bool *capturing);
gk_status attach_to_graph(gk_context *context, void (*destroy)(void *), void *object);

} // namespace gk

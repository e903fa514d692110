/* Stands in for cuda/ in a build without nvcc. */
#include "backend.h"

static gk_status count_gpus(gk_context *context, int *count) {
    *count = 0;
    return gk_fail(context, GK_BACKEND_ERROR,
                   "gpukit was built without CUDA: reinstall it on a machine with a GPU or with "
                   "GPUKIT_CUDA_ARCHS set, or use backend=\"cpu\"");
}

static bool started(void) { return false; }

const gk_gpu_runtime gk_gpu = {.count = count_gpus, .started = started};

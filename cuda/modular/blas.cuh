/* The one use of cuBLASLt, which loads on first use. The emulator has a stand-in. */
#pragma once

#include "backend.h"
#include "core/modular/slices.h"

namespace gk::modular {

/* The name on PyPI of cuBLASLt for a major version of CUDA. */
inline const char *blas_package(int64_t major) {
    return major == 12 ? "nvidia-cublas-cu12" : "nvidia-cublas";
}

gk_status gemm_int8(gk_context *context, const gk_mod_gemm_args *args);

/* Fails if this release is known to give wrong int8 products on the context's GPU. `version` is
 * 10000 * major + 100 * minor + patch. */
gk_status check_blas_release(gk_context *context, int64_t version);

} // namespace gk::modular

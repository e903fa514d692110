/* What a back end provides if it runs a whole direct solve without waiting for the host. */
#ifndef GK_CORE_POISSON_DIRECT_OPS_H
#define GK_CORE_POISSON_DIRECT_OPS_H

#include "backend.h"
#include "core/poisson/direct/check.h"
#include "core/poisson/direct/real_fft.h"

typedef struct gk_direct_ops {
    /* The most complex values that a pair of lines may need in `real_fft`. */
    int64_t (*real_fft_buffer_values)(const gk_context *context);
    gk_status (*real_fft)(gk_context *context, const gk_real_fft_plan *plan,
                          const gk_real_fft_args *args);
    gk_status (*assemble)(gk_context *context, const gk_direct_assemble_args *args);
    gk_status (*check)(gk_context *context, const gk_direct_check_args *args);
} gk_direct_ops;

#endif

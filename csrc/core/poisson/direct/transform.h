/* The transform along one axis, by the short FFT of real_fft.h where that applies, and otherwise by
 * the general one of fft.h. All zeros stands for no transform.
 */
#ifndef GK_CORE_POISSON_DIRECT_TRANSFORM_H
#define GK_CORE_POISSON_DIRECT_TRANSFORM_H

#include "core/poisson/direct/real_fft_plan.h"

typedef enum gk_fft_direction { GK_FFT_FORWARD, GK_FFT_INVERSE } gk_fft_direction;

typedef struct gk_fft_transform {
    gk_fft_basis basis;
    gk_real_fft_plan real_plan; /* With no passes if it takes `plans`. */
    gk_fft_plan plans[2];
} gk_fft_transform;

static inline bool gk_fft_has_transform(const gk_fft_transform *transform) {
    return transform->basis.length > 0;
}

static inline bool gk_fft_is_real(const gk_fft_transform *transform) {
    return transform->real_plan.pass_count > 0;
}

/* A transform is made by these three in turn. `points` is the most that one system will have. */
void gk_fft_choose_transform(const gk_context *context, gk_fft_basis basis, int64_t points,
                             gk_fft_transform *transform);
void gk_fft_allocate_transform(gk_fft_transform *transform, gk_poisson_bump *bump);
/* The tables must be on the host. `modes` is scratch there, with the mode in each place. */
gk_status gk_fft_fill_transform(gk_context *context, gk_fft_transform *transform, int32_t **modes);

/* What the transform and then its inverse multiply by. */
double gk_fft_gain(const gk_fft_transform *transform);

/* Only the CPU uses `workspace`. */
gk_status gk_fft_run_transform(gk_context *context, const gk_fft_transform *transform,
                               gk_fft_direction direction, const gk_poisson_lines *lines,
                               gk_poisson_buffer *workspace);

#endif

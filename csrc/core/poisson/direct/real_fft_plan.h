/* Plans the transforms of real_fft.h. */
#ifndef GK_CORE_POISSON_DIRECT_REAL_FFT_PLAN_H
#define GK_CORE_POISSON_DIRECT_REAL_FFT_PLAN_H

#include "core/poisson/direct/fft_plan.h"
#include "core/poisson/direct/real_fft.h"

/* A plan is made by these three in turn. The first leaves it with no passes, if the basis is none
 * of real_fft.h, or its length has a prime factor above 7, or its buffer would not fit. */
void gk_real_fft_choose_passes(gk_fft_basis basis, int64_t buffer_values, gk_real_fft_plan *plan);
void gk_real_fft_allocate_tables(gk_real_fft_plan *plan, gk_poisson_bump *bump);
/* The tables must be on the host. `modes` gets the number of the mode in each place. */
void gk_real_fft_fill_tables(gk_real_fft_plan *plan, int32_t *modes);

#endif

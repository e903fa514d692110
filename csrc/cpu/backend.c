#include "cpu/cpu.h"

static gk_status nothing_is_queued(gk_context *context) {
    (void)context;
    return GK_OK;
}

const gk_backend gk_cpu_backend = {
    .allocate = gk_cpu_allocate,
    .release = gk_cpu_release,
    .upload = gk_cpu_copy,
    .download = gk_cpu_copy,
    .copy = gk_cpu_copy,
    .copy_strided = gk_cpu_copy_strided,
    .clear = gk_cpu_clear,
    .wait = nothing_is_queued,
    .ising = &gk_cpu_ising,
    .thermal = &gk_cpu_thermal,
    .counting = &gk_cpu_counting,
    .random = &gk_cpu_random,
    .modular = &gk_cpu_modular,
    .poisson = &gk_cpu_poisson,
};

/* Refuses the releases of cuBLASLt that NVIDIA's notes say can give wrong int8 products. */
#include "common.cuh"
#include "modular/blas.cuh"

namespace gk::modular {
namespace {

/* Unless 0, these override the actual version and architecture, so that tests reach every case. */
GK_TUNABLE(modular_blas_version, 0)
GK_TUNABLE(modular_blas_architecture, 0)

/* Wrong in the versions [first, fixed), on the architectures [first, last]. */
struct Fault {
    int64_t first_version, fixed_version;
    int64_t first_sm, last_sm;
};

constexpr Fault FAULTS[] = {
    /* CUB-8874: int8 products in row or column order. */
    {.first_version = 130000, .fixed_version = 130002, .first_sm = 0, .last_sm = INT64_MAX},
    /* 5807900: products beside another kernel that uses tensor memory. Each branch has a patch. */
    {.first_version = 120800, .fixed_version = 120805, .first_sm = 100, .last_sm = 119},
    {.first_version = 120900, .fixed_version = 120902, .first_sm = 100, .last_sm = 119},
    {.first_version = 130000, .fixed_version = 130101, .first_sm = 100, .last_sm = 119},
    {.first_version = 130200, .fixed_version = 130202, .first_sm = 100, .last_sm = 119},
};

int64_t overridden(const gk_tunable &tunable, int64_t actual) {
    return gk_tunable_get(&tunable) ? gk_tunable_get(&tunable) : actual;
}

} // namespace

gk_status check_blas_release(gk_context *context, int64_t version) {
    version = overridden(modular_blas_version, version);
    int64_t architecture = overridden(modular_blas_architecture, hardware(context).architecture);
    int64_t safe_version = version;
    for (const Fault &fault : FAULTS)
        if (fault.first_version <= safe_version && safe_version < fault.fixed_version &&
            fault.first_sm <= architecture && architecture <= fault.last_sm)
            safe_version = fault.fixed_version;
    if (safe_version == version)
        return GK_OK;
    return gk_fail(context, GK_BACKEND_ERROR,
                   "cuBLASLt %ld.%ld.%ld can multiply wrongly on this GPU: run pip install "
                   "--upgrade %s (%ld.%ld.%ld has the fix), or use backend=\"cpu\"",
                   version / 10000, version / 100 % 100, version % 100,
                   blas_package(version / 10000), safe_version / 10000, safe_version / 100 % 100,
                   safe_version % 100);
}

} // namespace gk::modular

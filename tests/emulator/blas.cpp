/* Stands in for cuda/modular/blas.cu. It refuses what cuBLASLt would, and sums that overflow. */
#include "modular/blas.cuh"

#include "common.cuh"

static cudaError_t multiply(const gk_mod_gemm_args &args) {
    for (int64_t i = 0; i < args.batch * args.rows; i++) {
        for (int64_t j = 0; j < args.columns; j++) {
            const int8_t *a = args.a + i * args.a_pitch;
            const int8_t *b = args.b + (i / args.rows * args.columns + j) * args.b_pitch;
            int64_t sum = 0;
            for (int64_t k = 0, depth = args.depth; k < depth; k++)
                sum += a[k] * b[k];
            if (sum < INT32_MIN || sum > INT32_MAX)
                return cudaErrorInvalidValue;
            args.sums[i * args.columns + j] = static_cast<int32_t>(sum);
        }
    }
    return cudaSuccess;
}

gk_status gk::modular::gemm_int8(gk_context *context, const gk_mod_gemm_args *args) {
    GK_TRY(check_blas_release(context, 130300));
    auto alignment_bits = reinterpret_cast<intptr_t>(args->a) |
                          reinterpret_cast<intptr_t>(args->b) |
                          reinterpret_cast<intptr_t>(args->sums) | args->rows | args->columns |
                          args->depth | args->a_pitch | args->b_pitch;
    if (alignment_bits % GK_MOD_SLICE_ALIGNMENT != 0)
        return gk_fail(context, GK_BACKEND_ERROR, "the slices are not aligned");
    auto work = [copied = *args] { return multiply(copied); };
    return check(context, emulator::enqueue(stream(context), work), "a product");
}

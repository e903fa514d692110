/* The int8 GEMM of large products, on the tensor cores through cuBLASLt.
 *
 * cuBLASLt's matrices are column-major, so it is asked for the transpose of the sums,
 * transpose(b) @ a. That "TN" form is the one layout that its int8 kernels take unpacked.
 */
#include "modular/blas.cuh"

#include <cublasLt.h>

#include <array>
#include <atomic>
#include <initializer_list>
#include <new>

#include "common.cuh"
#include "library.cuh"

namespace gk::modular {
namespace {

/* Tests lower this, so that cuBLASLt seems to refuse a GEMM with more rows in all. */
GK_TUNABLE(modular_blas_max_rows, INT64_MAX)

constexpr size_t MAX_WORKSPACE_BYTES = 32 << 20; /* What NVIDIA advises for Hopper. */
constexpr int FAULTY_SPLIT_K_ALGORITHM = 66;
/* From this many multiply-adds on, it pays to compare several candidates of the heuristic. */
constexpr double LARGE_GEMM_WORK = 0x1p35;
constexpr int MAX_CANDIDATES = 8;
constexpr unsigned CACHED_CHOICES = 32;

struct Blas {
    void *library;
    GK_FUNCTION(cublasLtCreate);
    GK_FUNCTION(cublasLtDestroy);
    GK_FUNCTION(cublasLtGetStatusString);
    GK_FUNCTION(cublasLtGetVersion);
    GK_FUNCTION(cublasLtMatmul);
    GK_FUNCTION(cublasLtMatmulAlgoConfigGetAttribute);
    GK_FUNCTION(cublasLtMatmulAlgoConfigSetAttribute);
    GK_FUNCTION(cublasLtMatmulAlgoGetHeuristic);
    GK_FUNCTION(cublasLtMatmulDescInit_internal);
    GK_FUNCTION(cublasLtMatmulDescSetAttribute);
    GK_FUNCTION(cublasLtMatmulPreferenceInit_internal);
    GK_FUNCTION(cublasLtMatmulPreferenceSetAttribute);
    GK_FUNCTION(cublasLtMatrixLayoutInit_internal);
    GK_FUNCTION(cublasLtMatrixLayoutSetAttribute);
    cublasLtHandle_t handle = nullptr;
};

gk_status check_blas(gk_context *context, const Blas &blas, cublasStatus_t status) {
    if (status == CUBLAS_STATUS_SUCCESS)
        return GK_OK;
    if (status == CUBLAS_STATUS_ALLOC_FAILED)
        return gk_fail(context, GK_MEMORY_ERROR, "cuBLASLt cannot allocate the memory it needs");
    return gk_fail(context, GK_BACKEND_ERROR,
                   "cuBLASLt reported \"%s\": upgrade %s, or use backend=\"cpu\"",
                   blas.cublasLtGetStatusString(status), blas_package(CUDART_VERSION / 1000));
}

#define GK_BLAS(call) GK_TRY(check_blas(context, blas, blas.call))

/* Finding the library takes the GIL, so no lock is held: threads may race, and one of them wins. */
gk_status open_blas(gk_context *context, const Blas **opened) {
    static std::atomic<const Blas *> of_gpu[GK_MAX_GPUS];
    if ((*opened = of_gpu[context->gpu]))
        return GK_OK;
    void *library;
    GK_TRY(open_library(context, "cublasLt", &library));
    if (!library)
        return gk_fail(context, GK_BACKEND_ERROR,
                       "this product needs cuBLASLt for CUDA %d, which was not found: install the "
                       "%s package, or use backend=\"cpu\"",
                       CUDART_VERSION / 1000, blas_package(CUDART_VERSION / 1000));
    Blas blas = {library};
    GK_BLAS(cublasLtCreate(&blas.handle));
    const Blas *created = new (std::nothrow) Blas(blas);
    if (!created || !of_gpu[context->gpu].compare_exchange_strong(*opened, created)) {
        blas.cublasLtDestroy(blas.handle);
        delete created;
    }
    *opened = of_gpu[context->gpu];
    return *opened ? GK_OK : gk_fail(context, GK_MEMORY_ERROR, "cannot allocate host memory");
}

struct Descriptors {
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t b, a, sums;
};

/* A batch of column-major matrices, each straight after the last. */
gk_status init_layout(gk_context *context, const Blas &blas, cublasLtMatrixLayoutOpaque_t *layout,
                      cudaDataType type, int64_t rows, int64_t columns, int64_t pitch,
                      int32_t batch) {
    int64_t batch_stride = columns * pitch;
    GK_BLAS(cublasLtMatrixLayoutInit_internal(layout, sizeof *layout, type, rows, columns, pitch));
    GK_BLAS(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch,
                                             sizeof batch));
    GK_BLAS(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                             &batch_stride, sizeof batch_stride));
    return GK_OK;
}

gk_status init_descriptors(gk_context *context, const Blas &blas, const gk_mod_gemm_args &args,
                           Descriptors *descriptors) {
    auto batch = static_cast<int32_t>(args.batch);
    int32_t transposed = CUBLAS_OP_T;
    GK_BLAS(cublasLtMatmulDescInit_internal(&descriptors->operation, sizeof descriptors->operation,
                                            CUBLAS_COMPUTE_32I, CUDA_R_32I));
    GK_BLAS(cublasLtMatmulDescSetAttribute(&descriptors->operation, CUBLASLT_MATMUL_DESC_TRANSA,
                                           &transposed, sizeof transposed));
    GK_TRY(init_layout(context, blas, &descriptors->b, CUDA_R_8I, args.depth, args.columns,
                       args.b_pitch, batch));
    GK_TRY(init_layout(context, blas, &descriptors->a, CUDA_R_8I, args.depth, args.rows,
                       args.a_pitch, batch));
    return init_layout(context, blas, &descriptors->sums, CUDA_R_32I, args.columns, args.rows,
                       args.columns, batch);
}

template <typename Value>
gk_status read_config(gk_context *context, const Blas &blas, const cublasLtMatmulAlgo_t *algorithm,
                      cublasLtMatmulAlgoConfigAttributes_t attribute, Value *value) {
    GK_BLAS(
        cublasLtMatmulAlgoConfigGetAttribute(algorithm, attribute, value, sizeof *value, nullptr));
    return GK_OK;
}

/* One algorithm can sum wrongly unless its split-K count divides the depth: NVIDIA's bug 6580689,
 * in the release notes of CUDA 13.4. */
gk_status fix_split_k(gk_context *context, const Blas &blas, int64_t depth,
                      cublasLtMatmulAlgo_t *algorithm) {
    int32_t id, splits;
    GK_TRY(read_config(context, blas, algorithm, CUBLASLT_ALGO_CONFIG_ID, &id));
    GK_TRY(read_config(context, blas, algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, &splits));
    if (id != FAULTY_SPLIT_K_ALGORITHM || splits < 2 || depth % splits == 0)
        return GK_OK;
    while (depth % splits)
        splits--;
    GK_BLAS(cublasLtMatmulAlgoConfigSetAttribute(algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM,
                                                 &splits, sizeof splits));
    return GK_OK;
}

/* On an H100 the heuristic's first choice for a large batch runs at two thirds of the speed of the
 * kernel with 128 x 256 tiles in clusters of two. If no kernel will do, `chosen` stays null. */
gk_status choose_algorithm(gk_context *context, const Blas &blas, Descriptors &descriptors,
                           int requested, cublasLtMatmulHeuristicResult_t *candidates,
                           cublasLtMatmulHeuristicResult_t **chosen) {
    cublasLtMatmulPreferenceOpaque_t preference;
    uint64_t workspace = MAX_WORKSPACE_BYTES;
    uint32_t alignment = GK_MOD_SLICE_ALIGNMENT;
    GK_BLAS(cublasLtMatmulPreferenceInit_internal(&preference, sizeof preference));
    GK_BLAS(cublasLtMatmulPreferenceSetAttribute(
        &preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace, sizeof workspace));
    for (auto operand :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES})
        GK_BLAS(cublasLtMatmulPreferenceSetAttribute(&preference, operand, &alignment,
                                                     sizeof alignment));
    int count = 0;
    cublasStatus_t status = blas.cublasLtMatmulAlgoGetHeuristic(
        blas.handle, &descriptors.operation, &descriptors.b, &descriptors.a, &descriptors.sums,
        &descriptors.sums, &preference, requested, candidates, &count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED)
        return GK_OK;
    GK_TRY(check_blas(context, blas, status));
    for (int i = 0; i < count; i++) {
        if (candidates[i].state != CUBLAS_STATUS_SUCCESS)
            continue;
        cublasLtMatmulAlgo_t *algorithm = &candidates[i].algo;
        uint32_t tile;
        uint16_t cluster;
        GK_TRY(read_config(context, blas, algorithm, CUBLASLT_ALGO_CONFIG_TILE_ID, &tile));
        GK_TRY(
            read_config(context, blas, algorithm, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, &cluster));
        bool is_preferred =
            tile == CUBLASLT_MATMUL_TILE_128x256 && cluster == CUBLASLT_CLUSTER_SHAPE_2x1x1;
        if (is_preferred || !*chosen)
            *chosen = &candidates[i];
        if (is_preferred)
            break;
    }
    return GK_OK;
}

/* What the heuristic chose for one shape of GEMM. */
struct Choice {
    using Key = std::array<int64_t, 7>;
    Key key;
    bool is_supported;
    cublasLtMatmulHeuristicResult_t kernel;
};

gk_status make_choice(gk_context *context, const Blas &blas, const gk_mod_gemm_args &args,
                      Descriptors &descriptors, Choice *choice) {
    cublasLtMatmulHeuristicResult_t candidates[MAX_CANDIDATES], *chosen = nullptr;
    bool is_large = double(args.batch) * args.rows * args.columns * args.depth >= LARGE_GEMM_WORK;
    GK_TRY(choose_algorithm(context, blas, descriptors, is_large ? MAX_CANDIDATES : 1, candidates,
                            &chosen));
    choice->is_supported = chosen;
    if (!chosen)
        return GK_OK;
    choice->kernel = *chosen;
    return fix_split_k(context, blas, args.depth, &choice->kernel.algo);
}

/* The heuristic takes longer than a launch, so each thread remembers its latest choices. */
gk_status cached_choice(gk_context *context, const Blas &blas, const gk_mod_gemm_args &args,
                        Descriptors &descriptors, Choice *choice) {
    thread_local Choice cache[CACHED_CHOICES];
    thread_local unsigned oldest;
    Choice::Key key = {context->gpu, args.batch,   args.rows,   args.columns,
                       args.depth,   args.a_pitch, args.b_pitch};
    for (const Choice &cached : cache) {
        if (cached.key == key) {
            *choice = cached;
            return GK_OK;
        }
    }
    choice->key = key;
    GK_TRY(make_choice(context, blas, args, descriptors, choice));
    cache[oldest++ % CACHED_CHOICES] = *choice;
    return GK_OK;
}

/* Cuts `first` down to half its batch, or else half its rows, and returns the other half. */
gk_mod_gemm_args split_off_half(gk_mod_gemm_args &first) {
    gk_mod_gemm_args second = first;
    if (first.batch > 1) {
        second.batch -= first.batch /= 2;
        second.b += first.batch * first.columns * first.b_pitch;
    } else {
        second.rows -= first.rows = gk_round_up(first.rows / 2, GK_MOD_SLICE_ALIGNMENT);
    }
    second.a += first.batch * first.rows * first.a_pitch;
    second.sums += first.batch * first.rows * first.columns;
    return second;
}

/* A GEMM that cuBLASLt refuses is done in halves. Some releases refuse batches, or over 65,536
 * rows: NVIDIA's bug 5541380, in the release notes of CUDA 13.0 Update 2. */
gk_status run_gemm(gk_context *context, const Blas &blas, gk_mod_gemm_args args) {
    Descriptors descriptors;
    Choice choice = {};
    GK_TRY(init_descriptors(context, blas, args, &descriptors));
    GK_TRY(cached_choice(context, blas, args, descriptors, &choice));

    int32_t one = 1, zero = 0;
    int64_t rows = args.batch * args.rows;
    cublasStatus_t status = CUBLAS_STATUS_NOT_SUPPORTED;
    if (choice.is_supported && rows <= gk_tunable_get(&modular_blas_max_rows)) {
        const gk_scratch_block *mark = context->scratch;
        void *workspace = nullptr;
        size_t bytes = choice.kernel.workspaceSize;
        if (bytes > 0)
            GK_TRY(gk_scratch(context, &backend, bytes, &workspace));
        status = blas.cublasLtMatmul(blas.handle, &descriptors.operation, &one, args.b,
                                     &descriptors.b, args.a, &descriptors.a, &zero, args.sums,
                                     &descriptors.sums, args.sums, &descriptors.sums,
                                     &choice.kernel.algo, workspace, bytes, stream(context));
        gk_rewind_scratch(context, mark);
    }
    if (status != CUBLAS_STATUS_NOT_SUPPORTED || rows == GK_MOD_SLICE_ALIGNMENT)
        return check_blas(context, blas, status);
    gk_mod_gemm_args second = split_off_half(args);
    GK_TRY(run_gemm(context, blas, args));
    return run_gemm(context, blas, second);
}

} // namespace

gk_status gemm_int8(gk_context *context, const gk_mod_gemm_args *args) {
    const Blas *blas;
    GK_TRY(open_blas(context, &blas));
    GK_TRY(check_blas_release(context, static_cast<int64_t>(blas->cublasLtGetVersion())));
    return run_gemm(context, *blas, *args);
}

} // namespace gk::modular

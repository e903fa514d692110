#include "driver.cuh"

#include <cuda.h>
#include <nvrtc.h>

#include <cstdio>
#include <cstdlib>

#include "common.cuh"
#include "library.cuh"

namespace gk {
namespace {

struct Driver {
    /* The CUDA runtime has loaded it by the time any of this runs. */
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    GK_FUNCTION(cuCtxGetCurrent);
    GK_FUNCTION(cuCtxSetCurrent);
    GK_FUNCTION(cuGetErrorString);
    GK_FUNCTION(cuLaunchKernel);
    GK_FUNCTION(cuModuleGetFunction);
    GK_FUNCTION(cuModuleLoadData);
    GK_FUNCTION(cuModuleUnload);
};

const Driver &driver() {
    static const Driver loaded = {};
    return loaded;
}

struct Nvrtc {
    void *library;
    GK_FUNCTION(nvrtcCompileProgram);
    GK_FUNCTION(nvrtcCreateProgram);
    GK_FUNCTION(nvrtcDestroyProgram);
    GK_FUNCTION(nvrtcGetCUBIN);
    GK_FUNCTION(nvrtcGetCUBINSize);
    GK_FUNCTION(nvrtcGetErrorString);
};

gk_status check_driver(gk_context *context, CUresult result, const char *what) {
    if (result == CUDA_SUCCESS)
        return GK_OK;
    const char *text;
    if (driver().cuGetErrorString(result, &text) != CUDA_SUCCESS)
        text = "an unknown error";
    return gk_fail(context, result == CUDA_ERROR_OUT_OF_MEMORY ? GK_MEMORY_ERROR : GK_BACKEND_ERROR,
                   "CUDA reported \"%s\" for %s: check the GPU with nvidia-smi, or use "
                   "backend=\"cpu\"",
                   text, what);
}

/* `binary` is from malloc. */
nvrtcResult build(const Nvrtc &nvrtc, nvrtcProgram unit, int architecture, char **binary) {
    char target[32];
    snprintf(target, sizeof target, "-arch=sm_%d", architecture);
    const char *options[] = {target, "-std=c++17", "--fmad=false"};
    nvrtcResult result = nvrtc.nvrtcCompileProgram(unit, 3, options);
    size_t size = 0;
    if (result == NVRTC_SUCCESS)
        result = nvrtc.nvrtcGetCUBINSize(unit, &size);
    if (result != NVRTC_SUCCESS)
        return result;
    *binary = static_cast<char *>(malloc(size));
    return *binary ? nvrtc.nvrtcGetCUBIN(unit, *binary) : NVRTC_ERROR_OUT_OF_MEMORY;
}

gk_status load(gk_context *context, const char *binary, Program *program) {
    CUmodule module;
    GK_TRY(check_driver(context, driver().cuModuleLoadData(&module, binary), "loading a kernel"));
    CUfunction kernel;
    CUresult result = driver().cuModuleGetFunction(&kernel, module, "generated");
    if (result == CUDA_SUCCESS)
        *program = {module, kernel};
    else
        driver().cuModuleUnload(module);
    return check_driver(context, result, "loading a kernel");
}

} // namespace

void *current_driver_context() {
    CUcontext current = nullptr;
    driver().cuCtxGetCurrent(&current);
    return current;
}

void restore_driver_context(void *driver_context) {
    driver().cuCtxSetCurrent(static_cast<CUcontext>(driver_context));
}

gk_status compile(gk_context *context, const char *source, Headers headers, Program *program) {
    *program = {};
    /* NVRTC asks for its builtins by bare name, which only works once they are loaded. */
    void *library;
    GK_TRY(open_library(context, "nvrtc-builtins", &library));
    if (library)
        GK_TRY(open_library(context, "nvrtc", &library));
    if (!library)
        return GK_OK;
    const Nvrtc nvrtc = {library};

    nvrtcProgram unit = nullptr;
    char *binary = nullptr;
    nvrtcResult result = nvrtc.nvrtcCreateProgram(&unit, source, "generated.cu", headers.count,
                                                  headers.texts, headers.names);
    if (result == NVRTC_SUCCESS) {
        result = build(nvrtc, unit, hardware(context).architecture, &binary);
        nvrtc.nvrtcDestroyProgram(&unit);
    }
    gk_status status = GK_OK;
    if (result == NVRTC_SUCCESS)
        status = load(context, binary, program);
    else if (result != NVRTC_ERROR_INVALID_OPTION) /* The only option that varies is the GPU. */
        status = gk_fail(context,
                         result == NVRTC_ERROR_OUT_OF_MEMORY ? GK_MEMORY_ERROR : GK_BACKEND_ERROR,
                         "NVRTC could not compile a kernel (%s): reinstall it, or use "
                         "backend=\"cpu\"",
                         nvrtc.nvrtcGetErrorString(result));
    free(binary);
    return status;
}

gk_status launch_program(gk_context *context, Program program, int64_t threads, void *argument,
                         size_t) {
    auto blocks = static_cast<unsigned>(gk_ceil_div(threads, BLOCK_THREADS));
    CUresult result =
        driver().cuLaunchKernel(static_cast<CUfunction>(program.kernel), blocks, 1, 1,
                                BLOCK_THREADS, 1, 1, 0, stream(context), &argument, nullptr);
    return check_driver(context, result, "a kernel launch");
}

void unload(Program program) { driver().cuModuleUnload(static_cast<CUmodule>(program.module)); }

} // namespace gk

/* What the machine offers, and the settings. gpukit/_core/__init__.pyi has the signatures. */
#include "python/python.h"

#include "core/graph.h"
#include "core/tunable.h"

static PyObject *gpu_count(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    gk_call call;
    gk_call_init(&call, GK_NO_GPU);
    int count = 0;
    return GK_RUN(&call, gk_gpu.count(&call.context, &count)) ? PyLong_FromLong(count) : NULL;
}

static gk_status describe(gk_context *context, int gpu, gk_gpu_properties *properties) {
    int count;
    GK_TRY(gk_gpu.count(context, &count));
    return gk_gpu.describe(context, gpu, properties);
}

static PyObject *describe_gpu(PyObject *Py_UNUSED(module), PyObject *args) {
    int gpu;
    gk_call call;
    gk_call_init(&call, GK_NO_GPU);
    gk_gpu_properties found = {0};
    if (!PyArg_ParseTuple(args, "i", &gpu) || !GK_RUN(&call, describe(&call.context, gpu, &found)))
        return NULL;
    return Py_BuildValue("{s:s,s:K,s:i,s:i,s:i}", "name", found.name, "memory",
                         (unsigned long long)found.memory, "major", found.major, "minor",
                         found.minor, "driver_version", found.driver_version);
}

static PyObject *preferred_backend(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    const char *value = getenv("GPUKIT_BACKEND");
    return value ? PyUnicode_DecodeFSDefault(value) : Py_NewRef(Py_None);
}

static PyObject *cuda_started(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return PyBool_FromLong(gk_gpu.started());
}

static PyObject *begin_asynchronous(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    gk_begin_asynchronous();
    Py_RETURN_NONE;
}

static PyObject *end_asynchronous(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    gk_call call;
    gk_call_init(&call, GK_NO_GPU);
    return GK_RUN(&call, gk_end_asynchronous(&call.context)) ? Py_NewRef(Py_None) : NULL;
}

static void release_unused(void) {
    gk_release_orphans();
    gk_release_idle_mailboxes();
    gk_gpu.release_unused();
}

static PyObject *release_memory(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    if (gk_gpu.started())
        GK_WITHOUT_GIL(release_unused());
    Py_RETURN_NONE;
}

static PyObject *check_host_memory(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "n", &bytes))
        return NULL;
    gk_call call;
    gk_call_init(&call, GK_NO_GPU);
    gk_status status = gk_claim_host_memory(&call.context, (size_t)bytes);
    return status == GK_OK ? Py_NewRef(Py_None) : gk_raise(&call.context, status);
}

static PyObject *thread_count(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return PyLong_FromLong(gk_thread_count());
}

static PyObject *set_thread_count(PyObject *Py_UNUSED(module), PyObject *args) {
    int count;
    if (!PyArg_ParseTuple(args, "i", &count))
        return NULL;
    gk_set_thread_count(count);
    Py_RETURN_NONE;
}

static const char *const SIMD_NAMES[] = {
    [GK_BASELINE] = "baseline", [GK_AVX2] = "avx2", [GK_AVX512] = "avx512"};

static PyObject *simd_level(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return PyUnicode_FromString(SIMD_NAMES[gk_simd_level()]);
}

static PyObject *cap_simd_level(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *name;
    int level = PyArg_ParseTuple(args, "s", &name) ? GK_ENUM_FROM_NAME(name, SIMD_NAMES) : -1;
    if (level < 0)
        return NULL;
    gk_cap_simd_level((gk_simd)level);
    Py_RETURN_NONE;
}

static PyObject *counter(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *name;
    if (!PyArg_ParseTuple(args, "s", &name))
        return NULL;
    const gk_counter *found = gk_find_named(gk_counters, name);
    return found ? PyLong_FromLongLong(gk_counter_get(found))
                 : PyErr_Format(PyExc_KeyError, "%s", name);
}

static PyObject *set_tunable(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *name;
    long long value;
    if (!PyArg_ParseTuple(args, "sL", &name, &value))
        return NULL;
    gk_tunable *found = gk_find_named(gk_tunables, name);
    if (!found)
        return PyErr_Format(PyExc_KeyError, "%s", name);
    int64_t before = gk_tunable_get(found);
    gk_tunable_set(found, value);
    return PyLong_FromLongLong(before);
}

static PyMethodDef functions[] = {
    {"gpu_count", gpu_count, METH_NOARGS, NULL},
    {"describe_gpu", describe_gpu, METH_VARARGS, NULL},
    {"preferred_backend", preferred_backend, METH_NOARGS, NULL},
    {"cuda_started", cuda_started, METH_NOARGS, NULL},
    {"begin_asynchronous", begin_asynchronous, METH_NOARGS, NULL},
    {"end_asynchronous", end_asynchronous, METH_NOARGS, NULL},
    {"release_memory", release_memory, METH_NOARGS, NULL},
    {"check_host_memory", check_host_memory, METH_VARARGS, NULL},
    {"thread_count", thread_count, METH_NOARGS, NULL},
    {"set_thread_count", set_thread_count, METH_VARARGS, NULL},
    {"simd_level", simd_level, METH_NOARGS, NULL},
    {"cap_simd_level", cap_simd_level, METH_VARARGS, NULL},
    {"counter", counter, METH_VARARGS, NULL},
    {"set_tunable", set_tunable, METH_VARARGS, NULL},
    {0},
};

bool gk_add_runtime(PyObject *module) {
    PyObject *levels =
        Py_BuildValue("sss", SIMD_NAMES[GK_BASELINE], SIMD_NAMES[GK_AVX2], SIMD_NAMES[GK_AVX512]);
    bool added = PyModule_AddObjectRef(module, "SIMD_LEVELS", levels) == 0;
    Py_XDECREF(levels);
    return added && PyModule_AddFunctions(module, functions) == 0 &&
           PyModule_AddIntConstant(module, "CUDA_VERSION", gk_gpu.version) == 0 &&
           PyModule_AddIntConstant(module, "MAX_THREADS", GK_MAX_THREADS) == 0 &&
           PyModule_AddIntConstant(module, "NO_GPU", GK_NO_GPU) == 0;
}

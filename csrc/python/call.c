/* One call into the core: its errors, Ctrl-C and progress. */
#include "python/python.h"

#include "core/call.h"

PyObject *gk_backend_error;

static gk_status report(gk_context *context) {
    gk_call *call = (gk_call *)context;
    gk_acquire_gil(call->thread);
    bool stop = PyErr_CheckSignals() < 0;
    if (!stop && call->progress) {
        PyObject *returned =
            PyObject_CallFunction(call->progress, "L", (long long)context->progress);
        stop = !returned;
        Py_XDECREF(returned);
    }
    call->thread = gk_release_gil();
    return stop ? GK_INTERRUPTED : GK_OK;
}

static gk_status find_library(gk_context *context, const char *name, char *path, size_t size) {
    gk_call *call = (gk_call *)context;
    gk_acquire_gil(call->thread);
    PyObject *module = PyImport_ImportModule("gpukit._libraries");
    PyObject *found = module ? PyObject_CallMethod(module, "encoded_path", "s", name) : NULL;
    const char *text = found ? PyBytes_AsString(found) : NULL;
    if (text)
        snprintf(path, size, "%s", text);
    Py_XDECREF(found);
    Py_XDECREF(module);
    call->thread = gk_release_gil();
    return text ? GK_OK : GK_INTERRUPTED;
}

static const gk_caller python_caller = {
    .report = report,
    .find_library = find_library,
    .add_result = gk_result_add,
};

void gk_call_init(gk_call *call, int gpu) {
    *call = (gk_call){.context = {.backend = &gk_cpu_backend,
                                  .caller = &python_caller,
                                  .gpu = gpu,
                                  .must_complete = true}};
}

int gk_address_from_int(PyObject *number, void *address) {
    void *value = PyLong_AsVoidPtr(number);
    memcpy(address, (const void *)&value, sizeof value);
    return value || !PyErr_Occurred();
}

int gk_call_from_dispatch(PyObject *dispatch, void *address) {
    gk_call *call = address;
    int gpu, work_on_gpu, result_on_gpu;
    void *stream;
    PyObject *allocate, *progress;
    if (!gk_parse_record(
            dispatch, "ippO&OO",
            GK_KEYS("gpu", "work_on_gpu", "result_on_gpu", "stream", "allocate", "progress"), &gpu,
            &work_on_gpu, &result_on_gpu, gk_address_from_int, &stream, &allocate, &progress))
        return 0;
    gk_call_init(call, gpu);
    call->context.must_complete = false;
    if (work_on_gpu)
        call->context.backend = gk_gpu.backend;
    else
        gk_require_completion(&call->context, "it works on the CPU");
    if (stream)
        gk_depend_on_stream(&call->context, stream);
    call->result_on_gpu = result_on_gpu;
    call->allocate = allocate == Py_None ? NULL : allocate;
    call->progress = progress == Py_None ? NULL : progress;
    return 1;
}

static bool resume_python(gk_call *call, gk_status status) {
    gk_acquire_gil(call->thread);
    if (status != GK_OK)
        gk_raise(&call->context, status);
    return status == GK_OK;
}

/* Another library may have made this thread flush subnormal numbers to zero, which would change
 * results. The pool's threads start inside a call, and so inherit the default mode too. */
bool gk_call_enter(gk_call *call) {
    call->thread = gk_release_gil();
    fegetmode(&call->float_mode);
    fesetmode(FE_DFL_MODE);
    gk_status status = gk_open(&call->context);
    return status == GK_OK || gk_call_leave(call, status);
}

bool gk_call_leave(gk_call *call, gk_status status) {
    status = gk_close(&call->context, status);
    fesetmode(&call->float_mode);
    return resume_python(call, status);
}

bool gk_call_select(gk_call *call) {
    call->thread = gk_release_gil();
    gk_status status = gk_select_gpu(&call->context);
    return status == GK_OK || resume_python(call, status);
}

bool gk_call_deselect(gk_call *call, gk_status status) {
    gk_gpu.leave(&call->context);
    return resume_python(call, status);
}

PyObject *gk_call_results(gk_call *call, bool succeeded) {
    return gk_result_if(succeeded, call->results);
}

PyObject *gk_raise(const gk_context *context, gk_status status) {
    if (status != GK_INTERRUPTED) /* Then Python code has raised already. */
        PyErr_Format(status == GK_VALUE_ERROR      ? PyExc_ValueError
                     : status == GK_OVERFLOW_ERROR ? PyExc_OverflowError
                     : status == GK_MEMORY_ERROR   ? PyExc_MemoryError
                                                   : gk_backend_error,
                     "%s", context->message);
    return NULL;
}

bool gk_expect(bool holds, const char *what) {
    if (!holds)
        PyErr_Format(PyExc_TypeError, "expected %s", what);
    return holds;
}

PyObject *gk_result_if(bool succeeded, PyObject *result) {
    if (succeeded)
        return result;
    Py_XDECREF(result);
    return NULL;
}

/* Results get their memory from NumPy, from the library of the call's arrays, or from our pool. */
#include "python/python.h"

#include "core/array.h"
#include "core/call.h"

bool gk_import_shape(PyObject *shape, gk_dtype dtype, gk_array *model) {
    npy_intp lengths[GK_MAX_DIMS];
    *model =
        (gk_array){.dtype = dtype, .ndim = PyArray_IntpFromSequence(shape, lengths, GK_MAX_DIMS)};
    if (model->ndim > GK_MAX_DIMS)
        PyErr_Format(PyExc_ValueError, "a shape has %d axes, but at most %d are allowed",
                     model->ndim, GK_MAX_DIMS);
    if (model->ndim < 0 || model->ndim > GK_MAX_DIMS)
        return false;
    memcpy(model->shape, lengths, (size_t)model->ndim * sizeof *lengths);
    return true;
}

bool gk_import_model(PyObject *shape, PyArray_Descr *descr, gk_array *model) {
    gk_dtype dtype;
    return gk_dtype_from_numpy("the result", descr, &dtype) && gk_import_shape(shape, dtype, model);
}

static gk_status check_size(gk_context *context, const gk_array *model) {
    if (gk_array_fits(model))
        return GK_OK;
    gk_fail(context, GK_MEMORY_ERROR, "the result needs over 2**63 bytes");
    return GK_MEMORY_ERROR;
}

static gk_status claim_on_host(gk_context *context, const gk_array *model) {
    GK_TRY(check_size(context, model));
    return gk_claim_host_memory(context, gk_array_bytes(model));
}

static PyObject *new_numpy(const gk_array *model, bool zeroed, gk_array *array) {
    PyArray_Descr *descr = gk_dtype_to_numpy(model->dtype);
    PyObject *object = !descr   ? NULL
                       : zeroed ? PyArray_Zeros(model->ndim, model->shape, descr, 0)
                                : PyArray_Empty(model->ndim, model->shape, descr, 0);
    if (object)
        gk_array_like(model, PyArray_DATA((PyArrayObject *)object), GK_NO_GPU, array);
    return object;
}

PyObject *gk_operand_host(gk_call *call, const gk_array *model, gk_array *array) {
    gk_require_completion(&call->context, "a result is on the host");
    gk_status status = claim_on_host(&call->context, model);
    return status == GK_OK ? new_numpy(model, false, array) : gk_raise(&call->context, status);
}

static gk_status allocate_buffer(gk_context *context, const gk_array *model, gk_buffer **buffer) {
    GK_TRY(check_size(context, model));
    return gk_buffer_create(context, gk_array_bytes(model), buffer);
}

/* Takes over `buffer`, even if it fails. */
static PyObject *wrap_buffer(gk_call *call, gk_buffer *buffer, const gk_array *model,
                             gk_array *array) {
    gk_device_array *object = gk_device_array_new();
    if (!object) {
        GK_WITHOUT_GIL(gk_buffer_release(buffer));
        return NULL;
    }
    object->buffer = buffer;
    gk_array_like(model, buffer->data, buffer->gpu, &object->view);
    *array = object->view;
    gk_status status = gk_use_buffer(&call->context, buffer, true);
    return gk_result_if(status == GK_OK || gk_raise(&call->context, status), (PyObject *)object);
}

/* The call's stream is not yet settled, so this allocates on the thread's own. */
static PyObject *new_device_array(gk_call *call, const gk_array *model, gk_array *array) {
    gk_call allocation;
    gk_call_init(&allocation, call->context.gpu);
    allocation.context.deferred = gk_in_asynchronous_block();
    gk_buffer *buffer = NULL;
    if (!GK_RUN_UNORDERED(&allocation, allocate_buffer(&allocation.context, model, &buffer)) ||
        !buffer)
        return NULL;
    call->context.after.own_stream = true;
    return wrap_buffer(call, buffer, model, array);
}

/* A view of what a gpukit._places.Allocator gives, on the stream that the dispatch named. */
static PyObject *new_library_array(gk_call *call, const gk_array *model, gk_array *array) {
    gk_context *context = &call->context;
    int gpus;
    gk_status status = check_size(context, model);
    if (status == GK_OK)
        status = gk_gpu.count(context, &gpus);
    if (status != GK_OK)
        return gk_raise(context, status);
    gk_array_like(model, NULL, context->gpu, array);
    int64_t steps[GK_MAX_DIMS];
    for (int axis = 0; axis < array->ndim; axis++)
        steps[axis] = array->strides[axis] / array->dtype.size;
    int capture_mode = gk_gpu.relax_capture_mode();
    PyObject *made = PyObject_CallFunction(
        call->allocate, "NNsi", gk_tuple_of(array->shape, array->ndim),
        gk_tuple_of(steps, array->ndim), gk_dtype_name(array->dtype), context->gpu);
    gk_gpu.restore_capture_mode(capture_mode);
    PyObject *owner;
    gk_device_array *view =
        made && PyArg_ParseTuple(made, "OO&", &owner, gk_address_from_int, &array->data)
            ? gk_device_array_new()
            : NULL;
    if (view) {
        view->view = *array;
        view->owner = Py_NewRef(owner);
        view->ordering = GK_LIBRARY_STREAM;
        view->stream = context->after.library_streams[0];
        view->is_library_result = true;
    }
    Py_XDECREF(made);
    return (PyObject *)view;
}

PyObject *gk_result_new(gk_call *call, const gk_array *model, gk_array *array) {
    if (!call->result_on_gpu)
        return gk_operand_host(call, model, array);
    return (call->allocate ? new_library_array : new_device_array)(call, model, array);
}

gk_status gk_result_add(gk_context *context, const char *name, bool zeroed, gk_array *array) {
    gk_call *call = (gk_call *)context;
    gk_buffer *buffer = NULL;
    if (!call->result_on_gpu)
        GK_TRY(claim_on_host(context, array));
    else if (!call->allocate)
        GK_TRY(allocate_buffer(context, array, &buffer));
    gk_acquire_gil(call->thread);
    PyObject *object = buffer                ? wrap_buffer(call, buffer, array, array)
                       : call->result_on_gpu ? new_library_array(call, array, array)
                                             : new_numpy(array, zeroed, array);
    bool added = object && PyDict_SetItemString(call->results, name, object) == 0;
    Py_XDECREF(object);
    call->thread = gk_release_gil();
    return added ? GK_OK : GK_INTERRUPTED;
}

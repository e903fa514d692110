/* The one place where arrays enter the core. */
#include "python/python.h"

#include "core/array.h"
#include "core/call.h"
#include "core/context.h"

static bool is_device_array(PyObject *object) { return Py_IS_TYPE(object, gk_device_array_type); }

static bool view_numpy(const char *name, PyArrayObject *object, gk_array *array) {
    array->data = PyArray_DATA(object);
    array->gpu = GK_NO_GPU;
    array->swapped = PyArray_ISBYTESWAPPED(object);
    array->ndim = PyArray_NDIM(object);
    for (int axis = 0; axis < array->ndim; axis++) {
        array->shape[axis] = PyArray_DIM(object, axis);
        array->strides[axis] = PyArray_STRIDE(object, axis);
    }
    return gk_dtype_from_numpy(name, PyArray_DESCR(object), &array->dtype);
}

static gk_status depend_on(gk_context *context, const gk_device_array *array, bool writes) {
    switch (array->ordering) {
    case GK_BY_BUFFER: return gk_use_buffer(context, array->buffer, writes);
    case GK_LIBRARY_STREAM: gk_depend_on_stream(context, array->stream); return GK_OK;
    case GK_OWN_STREAM: context->after.own_stream = true; break;
    case GK_UNORDERED: context->after.unknown_streams = true; break;
    }
    gk_require_completion(context, GK_FOREIGN_ARRAY);
    return GK_OK;
}

static bool import(gk_call *call, const char *name, PyObject *object, bool writes,
                   gk_array *array) {
    if (PyArray_Check(object)) {
        gk_require_completion(&call->context, "an array is on the host");
        return view_numpy(name, (PyArrayObject *)object, array);
    }
    const gk_device_array *device = (gk_device_array *)object;
    if (!gk_expect(is_device_array(object) && device->view.gpu == call->context.gpu,
                   "a NumPy array, or one on the call's GPU"))
        return false;
    *array = device->view;
    gk_status status = depend_on(&call->context, device, writes);
    return status == GK_OK || gk_raise(&call->context, status);
}

bool gk_operand_input(gk_call *call, const char *name, PyObject *object, gk_array *array) {
    return import(call, name, object, false, array);
}

/* ---- out= ---- */

static bool is_writable(PyObject *out) {
    return is_device_array(out) ? !((gk_device_array *)out)->read_only
                                : PyArray_ISWRITEABLE((PyArrayObject *)out);
}

static bool is_broadcast(const gk_array *array) {
    for (int axis = 0; axis < array->ndim; axis++)
        if (array->shape[axis] > 1 && array->strides[axis] == 0)
            return gk_array_size(array) > 0;
    return false;
}

static bool check_out(PyObject *out, const gk_array *array, const gk_array *model) {
    if (array->dtype.kind != model->dtype.kind || array->dtype.size != model->dtype.size) {
        PyErr_Format(PyExc_TypeError, "out has dtype %s, but the result has dtype %s",
                     gk_dtype_name(array->dtype), gk_dtype_name(model->dtype));
    } else if (!gk_same_shape(array, model)) {
        PyObject *given = gk_tuple_of(array->shape, array->ndim);
        PyObject *needed = given ? gk_tuple_of(model->shape, model->ndim) : NULL;
        if (needed)
            PyErr_Format(PyExc_ValueError, "out has shape %R, but the result has shape %R", given,
                         needed);
        Py_XDECREF(given);
        Py_XDECREF(needed);
    } else if (!is_writable(out)) {
        PyErr_SetString(PyExc_ValueError, "out is read-only, but must be writable");
    } else if (is_broadcast(array)) {
        PyErr_SetString(PyExc_ValueError,
                        "out is broadcast, but each element needs its own memory");
    } else {
        return true;
    }
    return false;
}

PyObject *gk_operand_output(gk_call *call, PyObject *out, const gk_array *model, gk_array *array) {
    if (out == Py_None)
        return gk_result_new(call, model, array);
    if (!import(call, "out", out, true, array) || !check_out(out, array, model))
        return NULL;
    call->context.writes_in_place = true;
    return Py_NewRef(out);
}

/* ---- Functions of the module ---- */

static gk_status copy_whole(gk_context *context, const gk_array *target, const gk_array *source) {
    gk_commit(context);
    return gk_copy(context, target, source);
}

static PyObject *copy(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *input, *out;
    gk_array source, target;
    if (!PyArg_ParseTuple(args, "O&OO", gk_call_from_dispatch, &call, &input, &out) ||
        !gk_operand_input(&call, "array", input, &source))
        return NULL;
    call.context.never_waits = true; /* Within a GPU. Any other copy is not deferred. */
    PyObject *result = gk_operand_output(&call, out, &source, &target);
    return gk_result_if(result && GK_RUN(&call, copy_whole(&call.context, &target, &source)),
                        result);
}

static void release_pinned(PyObject *capsule) {
    void *memory = PyCapsule_GetPointer(capsule, NULL);
    GK_WITHOUT_GIL(gk_gpu.release_pinned(memory));
}

static PyObject *pinned_bytes(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "n", &bytes))
        return NULL;
    gk_call call;
    gk_call_init(&call, 0);
    void *memory = NULL;
    if (!GK_RUN(&call, gk_gpu.allocate_pinned(&call.context, (size_t)bytes, &memory)))
        return NULL;
    PyObject *owner = PyCapsule_New(memory, NULL, release_pinned);
    if (!owner) {
        gk_gpu.release_pinned(memory);
        return NULL;
    }
    PyObject *array = PyArray_SimpleNewFromData(1, &bytes, NPY_UINT8, memory);
    if (!array)
        return gk_result_if(false, owner);
    return gk_result_if(PyArray_SetBaseObject((PyArrayObject *)array, owner) == 0, array);
}

PyMethodDef gk_operand_functions[] = {
    {"copy", copy, METH_VARARGS, NULL},
    {"pinned_bytes", pinned_bytes, METH_VARARGS, NULL},
    {0},
};

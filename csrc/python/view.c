/* Views of GPU memory that another object owns. */
#include "python/python.h"

#include "core/array.h"
#include "core/call.h"

/* Much quicker than NumPy's converter, which takes any sequence. Returns -1 on failure. */
static int read_tuple(PyObject *tuple, int64_t *values) {
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count > GK_MAX_DIMS) {
        PyErr_Format(PyExc_ValueError, "a GPU array has %zd axes, but at most %d are allowed",
                     count, GK_MAX_DIMS);
        return -1;
    }
    for (int i = 0; i < count; i++)
        values[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, i));
    return PyErr_Occurred() ? -1 : (int)count;
}

static bool read_layout(PyObject *shape, PyObject *strides, bool in_elements, gk_array *array) {
    array->ndim = read_tuple(shape, array->shape);
    int stride_count = array->ndim < 0 ? -1 : read_tuple(strides, array->strides);
    if (stride_count < 0 || !gk_expect(stride_count == array->ndim, "a stride for each axis"))
        return false;
    if (!gk_array_fits(array)) {
        PyErr_SetString(PyExc_ValueError, "a GPU array has an impossible shape");
        return false;
    }
    for (int axis = 0; in_elements && axis < array->ndim; axis++)
        array->strides[axis] = (int64_t)((uint64_t)array->strides[axis] * array->dtype.size);
    return true;
}

static PyObject *view_memory(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *owner, *shape, *strides;
    int in_elements;
    gk_device_array *view = gk_device_array_new();
    if (!view)
        return NULL;
    gk_array *array = &view->view;
    if (!PyArg_ParseTuple(args, "OO&OOpO&iO&", &owner, gk_address_from_int, &array->data, &shape,
                          &strides, &in_elements, gk_dtype_from_name, &array->dtype, &array->gpu,
                          gk_address_from_int, &view->stream) ||
        !gk_expect(array->gpu >= 0 && view->stream, "a GPU and a stream") ||
        !read_layout(shape, strides, in_elements, array))
        return gk_result_if(false, (PyObject *)view);
    view->owner = Py_NewRef(owner);
    view->ordering = GK_LIBRARY_STREAM;
    return (PyObject *)view;
}

static PyObject *view_dlpack(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *producer;
    int gpu, capturing;
    if (!PyArg_ParseTuple(args, "Oip", &producer, &gpu, &capturing))
        return NULL;
    if (capturing) { /* The producer might draw our stream into the graph. */
        gk_context context = {0};
        return gk_raise(&context, gk_refuse_capture(&context, GK_FOREIGN_ARRAY));
    }
    if (gpu < 0)
        return PyErr_Format(PyExc_ValueError, "an array says that it is on GPU %d", gpu);
    gk_device_array *view = gk_device_array_new();
    return gk_result_if(view && gk_dlpack_import(producer, gpu, view), (PyObject *)view);
}

static PyObject *view_array_interface(PyObject *Py_UNUSED(module), PyObject *producer) {
    gk_device_array *view = gk_device_array_new();
    return gk_result_if(view && gk_array_interface_import(producer, view), (PyObject *)view);
}

static PyObject *view_part(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_device_array *whole;
    PyObject *cuts;
    if (!PyArg_ParseTuple(args, "O!O!", gk_device_array_type, &whole, &PyTuple_Type, &cuts))
        return NULL;
    gk_array part = whole->view;
    if (!gk_expect(PyTuple_Size(cuts) == part.ndim, "a cut for each axis"))
        return NULL;
    for (int to = 0; to < part.ndim; to++) {
        int from;
        int64_t start;
        if (!gk_parse_record(PyTuple_GetItem(cuts, to), "ill", GK_KEYS("axis", "start", "length"),
                             &from, &start, &part.shape[to]))
            return NULL;
        if (from < 0 || from >= part.ndim || start < 0 || part.shape[to] < 0 ||
            part.shape[to] > whole->view.shape[from] - start)
            return PyErr_Format(PyExc_ValueError, "expected a cut within the array");
        part.strides[to] = whole->view.strides[from];
        part.data += start * part.strides[to];
    }
    gk_device_array *view = gk_device_array_new();
    if (view) {
        view->view = part;
        view->owner = Py_NewRef((PyObject *)whole);
        view->read_only = true;
        view->ordering = whole->ordering;
        view->buffer = whole->buffer;
        view->stream = whole->stream;
    }
    return (PyObject *)view;
}

PyMethodDef gk_view_functions[] = {
    {"view_memory", view_memory, METH_VARARGS, NULL},
    {"view_dlpack", view_dlpack, METH_VARARGS, NULL},
    {"view_array_interface", view_array_interface, METH_O, NULL},
    {"view_part", view_part, METH_VARARGS, NULL},
    {0},
};

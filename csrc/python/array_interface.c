/* Exchange of GPU arrays by version 3 of the CUDA array interface. */
#include "python/python.h"

#include "core/array.h"
#include "core/call.h"

/* No work is pending on the array once it is shared, which a stream of None says. */
PyObject *gk_array_interface_export(PyObject *self, void *Py_UNUSED(closure)) {
    gk_device_array *array = (gk_device_array *)self;
    const gk_array *view = &array->view;
    if (view->dtype.kind == GK_BFLOAT) {
        PyErr_SetString(PyExc_AttributeError, "__cuda_array_interface__ cannot describe bfloat16");
        return NULL;
    }
    PyObject *descr =
        gk_device_array_share(array) ? (PyObject *)gk_dtype_to_numpy(view->dtype) : NULL;
    if (!descr)
        return NULL;
    unsigned long long address = gk_array_size(view) ? (uintptr_t)view->data : 0;
    PyObject *interface =
        Py_BuildValue("{sNsNs(KO)sOsOsi}", "shape", gk_tuple_of(view->shape, view->ndim), "typestr",
                      PyObject_GetAttrString(descr, "str"), "data", address, Py_False, "strides",
                      Py_None, "stream", Py_None, "version", 3);
    Py_DECREF(descr);
    return interface;
}

static bool refuse(const char *problem) {
    PyErr_Format(PyExc_ValueError, "the __cuda_array_interface__ of an array %s", problem);
    return false;
}

/* Borrowed; null if absent or None. */
static PyObject *entry(PyObject *interface, const char *key) {
    PyObject *value = PyDict_GetItemString(interface, key);
    return value == Py_None ? NULL : value;
}

static bool read_layout(PyObject *interface, char *data, gk_array *view) {
    gk_array model = {0};
    PyArray_Descr *descr;
    if (!PyArray_DescrConverter(entry(interface, "typestr"), &descr))
        return false;
    bool known = gk_dtype_from_numpy("a GPU array", descr, &model.dtype);
    bool swapped = !PyArray_ISNBO(descr->byteorder);
    Py_DECREF(descr);
    if (!known)
        return false;

    model.ndim = PyArray_IntpFromSequence(entry(interface, "shape"), model.shape, GK_MAX_DIMS);
    if (model.ndim < 0 || model.ndim > GK_MAX_DIMS || !gk_array_fits(&model))
        return refuse("has an impossible shape");
    gk_array_like(&model, data, 0, view);
    view->swapped = swapped;
    PyObject *strides = entry(interface, "strides");
    if (strides && PyArray_IntpFromSequence(strides, view->strides, GK_MAX_DIMS) != view->ndim)
        return refuse("has strides that do not match its shape");
    return true;
}

static gk_status locate(gk_context *context, gk_array *view) {
    int count;
    GK_TRY(gk_gpu.count(context, &count));
    return gk_array_size(view) ? gk_gpu.locate(context, view->data, &view->gpu) : GK_OK;
}

/* To follow a captured stream would draw our own into its graph. */
static gk_status follow_unless_captured(gk_context *context, void *stream) {
    bool capturing;
    GK_TRY(gk_gpu.is_capturing(context, stream, &capturing));
    return capturing ? gk_refuse_capture(context, GK_FOREIGN_ARRAY)
                     : gk_gpu.follow(context, stream);
}

/* The streams 1 and 2 are CUDA's own handles for the legacy and the per-thread default stream. */
static bool follow_stream(PyObject *number, int gpu) {
    void *stream = PyLong_AsVoidPtr(number);
    if ((intptr_t)stream <= 0)
        return refuse("has a stream that is neither None nor a positive int");
    gk_call call;
    gk_call_init(&call, gpu);
    return GK_RUN_UNORDERED(&call, follow_unless_captured(&call.context, stream));
}

static bool read_interface(PyObject *interface, gk_device_array *array) {
    if (!PyDict_Check(interface) || !entry(interface, "shape") || !entry(interface, "typestr") ||
        !entry(interface, "data"))
        return refuse("is not a dict with shape, typestr and data");
    if (entry(interface, "mask"))
        return refuse("has a mask: fill the masked entries first");
    PyObject *address;
    int read_only;
    if (!PyArg_Parse(entry(interface, "data"), "(O!p);data must be (address, read_only)",
                     &PyLong_Type, &address, &read_only))
        return false;
    array->read_only = read_only;
    char *data = PyLong_AsVoidPtr(address);
    if (PyErr_Occurred() || !read_layout(interface, data, &array->view))
        return false;

    gk_call call;
    gk_call_init(&call, GK_NO_GPU);
    if (!GK_RUN(&call, locate(&call.context, &array->view)))
        return false;
    if (array->view.gpu == GK_NO_GPU)
        return refuse("points to memory that is on no GPU");
    /* None should mean that no work is pending, but Numba says it of its default stream too. */
    PyObject *stream = entry(interface, "stream");
    array->ordering = stream ? GK_OWN_STREAM : GK_UNORDERED;
    return !stream || gk_array_size(&array->view) == 0 || follow_stream(stream, array->view.gpu);
}

bool gk_array_interface_import(PyObject *producer, gk_device_array *view) {
    view->owner = Py_NewRef(producer);
    PyObject *interface = PyObject_GetAttrString(producer, "__cuda_array_interface__");
    bool read = interface && read_interface(interface, view);
    Py_XDECREF(interface);
    return read;
}

/* gpukit.DeviceArray. */
#include "python/python.h"

#include "core/array.h"

PyTypeObject *gk_device_array_type;

static gk_array *view_of(PyObject *self) { return &((gk_device_array *)self)->view; }

gk_device_array *gk_device_array_new(void) {
    return (gk_device_array *)PyType_GenericAlloc(gk_device_array_type, 0);
}

static void dealloc(PyObject *self) {
    gk_device_array *array = (gk_device_array *)self;
    if (array->buffer && !array->owner)
        GK_WITHOUT_GIL(gk_buffer_release(array->buffer));
    Py_XDECREF(array->owner);
    PyObject_Free(self);
    Py_DECREF((PyObject *)gk_device_array_type);
}

bool gk_device_array_share(gk_device_array *array) {
    if (array->owner) {
        PyErr_SetString(PyExc_BufferError, "a view of another library's array cannot be exported");
        return false;
    }
    gk_call call;
    gk_call_init(&call, array->view.gpu);
    gk_use_buffer(&call.context, array->buffer, false);
    array->buffer->shared = true;
    return GK_RUN(&call, GK_OK);
}

PyObject *gk_tuple_of(const int64_t *values, int count) {
    return PyArray_IntTupleFromIntp(count, values);
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(closure)) {
    return gk_tuple_of(view_of(self)->shape, view_of(self)->ndim);
}

static PyObject *get_dtype(PyObject *self, void *Py_UNUSED(closure)) {
    return (PyObject *)gk_dtype_to_numpy(view_of(self)->dtype);
}

static PyObject *get_dtype_name(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromString(gk_dtype_name(view_of(self)->dtype));
}

static PyObject *get_dense_order(PyObject *self, void *Py_UNUSED(closure)) {
    if (gk_array_size(view_of(self)) == 0 || gk_is_clean(view_of(self)))
        return PyUnicode_FromOrdinal('C');
    gk_array reversed;
    gk_reverse_axes(view_of(self), &reversed);
    return gk_is_clean(&reversed) ? PyUnicode_FromOrdinal('F') : Py_NewRef(Py_None);
}

static PyObject *get_kind(PyObject *self, void *Py_UNUSED(closure)) {
    static const char LETTERS[] = {[GK_INT] = 'i',    [GK_UINT] = 'u',    [GK_FLOAT] = 'f',
                                   [GK_BFLOAT] = 'f', [GK_COMPLEX] = 'c', [GK_BOOL] = 'b'};
    return PyUnicode_FromOrdinal(LETTERS[view_of(self)->dtype.kind]);
}

static PyObject *get_gpu(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(view_of(self)->gpu);
}

static PyObject *get_library_result(PyObject *self, void *Py_UNUSED(closure)) {
    const gk_device_array *array = (gk_device_array *)self;
    return Py_NewRef(array->is_library_result ? array->owner : Py_None);
}

static PyObject *get_ndim(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(view_of(self)->ndim);
}

static PyObject *get_size(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLongLong(gk_array_size(view_of(self)));
}

static PyObject *get_nbytes(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromSize_t(gk_array_bytes(view_of(self)));
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromFormat("cuda:%d", view_of(self)->gpu);
}

static PyObject *repr(PyObject *self) {
    PyObject *shape = get_shape(self, NULL);
    if (!shape)
        return NULL;
    PyObject *text =
        PyUnicode_FromFormat("DeviceArray(shape=%R, dtype=%s, device='cuda:%d')", shape,
                             gk_dtype_name(view_of(self)->dtype), view_of(self)->gpu);
    Py_DECREF(shape);
    return text;
}

static PyObject *refuse_numpy(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(args),
                              PyObject *Py_UNUSED(kwargs)) {
    PyErr_SetString(PyExc_TypeError,
                    "a DeviceArray is on the GPU: copy it to the host with gpukit.to_numpy(array)");
    return NULL;
}

/* Pickles name only the public gpukit.to_device, so that every later release opens them. */
static PyObject *reduce(PyObject *self, PyObject *Py_UNUSED(args)) {
    PyObject *package = PyImport_ImportModule("gpukit");
    PyObject *host = package ? PyObject_CallMethod(package, "to_numpy", "O", self) : NULL;
    PyObject *recipe = host ? Py_BuildValue("N(ON)", PyObject_GetAttrString(package, "to_device"),
                                            host, get_device(self, NULL))
                            : NULL;
    Py_XDECREF(host);
    Py_XDECREF(package);
    return recipe;
}

static PyGetSetDef properties[] = {
    {"shape", get_shape, NULL, "The length of each axis.", NULL},
    {"dtype", get_dtype, NULL, "The elements' NumPy dtype.", NULL},
    {"ndim", get_ndim, NULL, "The number of axes.", NULL},
    {"size", get_size, NULL, "The number of elements.", NULL},
    {"nbytes", get_nbytes, NULL, "The bytes that the elements take.", NULL},
    {"device", get_device, NULL, "The GPU that holds them, such as 'cuda:0'.", NULL},
    {"_dtype_name", get_dtype_name, NULL, NULL, NULL},
    {"_kind", get_kind, NULL, NULL, NULL},
    {"_gpu", get_gpu, NULL, NULL, NULL},
    {"_library_result", get_library_result, NULL, NULL, NULL},
    {"_dense_order", get_dense_order, NULL, NULL, NULL},
    {"__cuda_array_interface__", gk_array_interface_export, NULL, NULL, NULL},
    {0},
};

#define WITH_KEYWORDS(function)                                                                    \
    (PyCFunction)(void (*)(void))(function), METH_VARARGS | METH_KEYWORDS

static PyMethodDef methods[] = {
    {"__dlpack__", WITH_KEYWORDS(gk_dlpack_export), "Export the array as a DLPack capsule."},
    {"__dlpack_device__", gk_dlpack_device, METH_NOARGS, "The DLPack device type and number."},
    {"__array__", WITH_KEYWORDS(refuse_numpy), NULL},
    {"__reduce__", reduce, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "A C-ordered array in GPU memory, made by gpukit.to_device.\n\n"
                "It is a container with no arithmetic. Pass it to gpukit, copy it back with\n"
                "gpukit.to_numpy, or view it with another library's from_dlpack."},
    {Py_tp_dealloc, dealloc},
    {Py_tp_repr, repr},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec gk_device_array_spec = {
    .name = "gpukit.DeviceArray",
    .basicsize = sizeof(gk_device_array),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};

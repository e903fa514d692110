/* Exchange of GPU arrays by DLPack 1.0, and by the unversioned capsule that came before it. */
#include "python/python.h"

#include "core/array.h"

/* ---- The binary interface ---- */

enum { DLPACK_MAJOR = 1, DLPACK_MINOR = 0 };
enum { DEVICE_CPU = 1, DEVICE_CUDA = 2 };
enum { FLAG_READ_ONLY = 1, FLAG_COPIED = 2 };

typedef struct {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; /* In elements; null for C order. */
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_legacy {
    dl_tensor tensor;
    void *manager;
    void (*deleter)(struct dl_legacy *self);
} dl_legacy;

typedef struct dl_versioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

/* A consumer renames the capsule to "used_..." when it takes over the call of the deleter. */
static const char LEGACY[] = "dltensor";
static const char VERSIONED[] = "dltensor_versioned";

static void delete_unused(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, VERSIONED)) {
        dl_versioned *managed = PyCapsule_GetPointer(capsule, VERSIONED);
        GK_WITHOUT_GIL(managed->deleter(managed));
    } else if (PyCapsule_IsValid(capsule, LEGACY)) {
        dl_legacy *managed = PyCapsule_GetPointer(capsule, LEGACY);
        GK_WITHOUT_GIL(managed->deleter(managed));
    }
}

/* ---- Export ---- */

/* Holds no Python object, since a deleter may run on any thread, and after Python has ended. */
typedef struct {
    union {
        dl_legacy legacy;
        dl_versioned versioned;
    };
    gk_buffer *buffer;
    int64_t shape[GK_MAX_DIMS], strides[GK_MAX_DIMS];
} exported;

static void delete_export(exported *export) {
    gk_buffer_release(export->buffer);
    free(export);
}

static void delete_legacy(dl_legacy *managed) { delete_export(managed->manager); }

static void delete_versioned(dl_versioned *managed) { delete_export(managed->manager); }

static PyObject *make_capsule(gk_device_array *array, bool versioned, uint64_t flags) {
    if (!gk_device_array_share(array))
        return NULL;
    exported *export = malloc(sizeof *export);
    if (!export)
        return PyErr_NoMemory();
    const gk_array *view = &array->view;
    for (int axis = 0; axis < view->ndim; axis++) {
        export->shape[axis] = view->shape[axis];
        export->strides[axis] = view->strides[axis] / view->dtype.size;
    }
    dl_tensor tensor = {.data = gk_array_size(view) ? view->data : NULL,
                        .device_type = DEVICE_CUDA,
                        .device_id = view->gpu,
                        .ndim = view->ndim,
                        .code = (uint8_t)view->dtype.kind,
                        .bits = (uint8_t)(8 * view->dtype.size),
                        .lanes = 1,
                        .shape = export->shape,
                        .strides = export->strides};
    if (versioned)
        export->versioned =
            (dl_versioned){DLPACK_MAJOR, DLPACK_MINOR, export, delete_versioned, flags, tensor};
    else
        export->legacy = (dl_legacy){tensor, export, delete_legacy};
    export->buffer = array->buffer;
    gk_buffer_retain(export->buffer);
    PyObject *capsule = PyCapsule_New(export, versioned ? VERSIONED : LEGACY, delete_unused);
    if (!capsule)
        delete_export(export);
    return capsule;
}

static bool read_pair(PyObject *pair, const char *format, int *first, int *second) {
    return pair == Py_None || PyArg_Parse(pair, format, first, second);
}

static PyObject *copy_with(const char *function, PyObject *array) {
    PyObject *package = PyImport_ImportModule("gpukit");
    PyObject *copy = package ? PyObject_CallMethod(package, function, "O", array) : NULL;
    Py_XDECREF(package);
    return copy;
}

static PyObject *call_dlpack(PyObject *producer, PyObject *keywords) {
    PyObject *method = keywords ? PyObject_GetAttrString(producer, "__dlpack__") : NULL;
    PyObject *no_arguments = method ? PyTuple_New(0) : NULL;
    PyObject *capsule = no_arguments ? PyObject_Call(method, no_arguments, keywords) : NULL;
    Py_XDECREF(no_arguments);
    Py_XDECREF(method);
    Py_XDECREF(keywords);
    return capsule;
}

static PyObject *export_to_host(PyObject *self, PyObject *max_version) {
    PyObject *host = copy_with("to_numpy", self);
    PyObject *capsule =
        host ? call_dlpack(host, max_version == Py_None
                                     ? PyDict_New()
                                     : Py_BuildValue("{sO}", "max_version", max_version))
             : NULL;
    if (capsule && PyCapsule_IsValid(capsule, VERSIONED))
        ((dl_versioned *)PyCapsule_GetPointer(capsule, VERSIONED))->flags |= FLAG_COPIED;
    Py_XDECREF(host);
    return capsule;
}

/* No work is pending on the array once it is shared, so it is safe on whichever `stream`. */
PyObject *gk_dlpack_export(PyObject *self, PyObject *args, PyObject *kwargs) {
    static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
    gk_device_array *array = (gk_device_array *)self;
    PyObject *stream = Py_None, *max_version = Py_None, *device = Py_None, *copy = Py_None;
    int major = 0, minor = 0, device_type = DEVICE_CUDA, device_id = array->view.gpu;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|$OOOO:__dlpack__", names, &stream,
                                     &max_version, &device, &copy) ||
        !read_pair(max_version, "(ii);max_version must be (major, minor)", &major, &minor) ||
        !read_pair(device, "(ii);dl_device must be (type, number)", &device_type, &device_id))
        return NULL;
    if (stream != Py_None && !PyLong_Check(stream))
        return PyErr_Format(PyExc_TypeError, "stream must be an int or None, not %.120R", stream);
    if (device_type == DEVICE_CPU && copy != Py_False)
        return export_to_host(self, max_version);
    if (device_type != DEVICE_CUDA || device_id != array->view.gpu)
        return PyErr_Format(PyExc_BufferError,
                            "an array on cuda:%d cannot be exported to device %.120R: move it with "
                            "gpukit.to_numpy or gpukit.to_device",
                            array->view.gpu, device);
    if (copy != Py_True)
        return make_capsule(array, major >= DLPACK_MAJOR, 0);
    PyObject *copied = copy_with("to_device", self);
    PyObject *capsule =
        copied ? make_capsule((gk_device_array *)copied, major >= DLPACK_MAJOR, FLAG_COPIED) : NULL;
    Py_XDECREF(copied);
    return capsule;
}

PyObject *gk_dlpack_device(PyObject *self, PyObject *Py_UNUSED(args)) {
    return Py_BuildValue("ii", DEVICE_CUDA, ((gk_device_array *)self)->view.gpu);
}

/* ---- Import ---- */

/* The producer orders this thread's stream, which the coming call will use, after its own work.
 * Libraries expect the array's GPU to be the current one meanwhile. */
static PyObject *request_capsule(PyObject *producer, int gpu, gk_ordering *ordering) {
    gk_call call;
    gk_call_init(&call, gpu);
    if (!gk_call_select(&call))
        return NULL;
    gk_acquire_gil(call.thread);
    *ordering = GK_OWN_STREAM;
    unsigned long long stream = (uintptr_t)call.context.stream;
    PyObject *capsule =
        call_dlpack(producer, Py_BuildValue("{sKs(ii)}", "stream", stream, "max_version",
                                            DLPACK_MAJOR, DLPACK_MINOR));
    if (!capsule && PyErr_ExceptionMatches(PyExc_TypeError)) { /* It predates max_version. */
        PyErr_Clear();
        capsule = call_dlpack(producer, Py_BuildValue("{sK}", "stream", stream));
    }
    if (!capsule && PyErr_ExceptionMatches(PyExc_RuntimeError)) { /* TensorFlow takes no stream. */
        PyErr_Clear();
        capsule = call_dlpack(producer, PyDict_New());
        *ordering = GK_UNORDERED;
    }
    gk_gpu.leave(&call.context);
    return capsule;
}

static bool read_tensor(const dl_tensor *tensor, int gpu, gk_array *view) {
    gk_array model = {.dtype = {tensor->code, tensor->bits / 8}, .ndim = tensor->ndim};
    if (tensor->lanes != 1 || tensor->bits % 8 || !gk_dtype_name(model.dtype)) {
        PyErr_Format(PyExc_TypeError,
                     "a GPU array has %d-bit elements of DLPack type %d, but gpukit takes only "
                     "bool, integers and floats of 16 bits or more",
                     tensor->bits * tensor->lanes, tensor->code);
        return false;
    }
    if (tensor->ndim < 0 || tensor->ndim > GK_MAX_DIMS) {
        PyErr_Format(PyExc_ValueError, "a GPU array has %d axes, but at most %d are allowed",
                     tensor->ndim, GK_MAX_DIMS);
        return false;
    }
    for (int axis = 0; axis < tensor->ndim; axis++)
        model.shape[axis] = tensor->shape[axis];
    if (!gk_array_fits(&model)) {
        PyErr_SetString(PyExc_ValueError, "a GPU array has an impossible shape");
        return false;
    }
    char *data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    gk_array_like(&model, data, gpu, view);
    /* Unsigned, since CuPy has written negative strides as huge quotients. */
    for (int axis = 0; tensor->strides && axis < tensor->ndim; axis++)
        view->strides[axis] =
            (int64_t)((uint64_t)tensor->strides[axis] * (uint64_t)model.dtype.size);
    return true;
}

/* The capsule keeps its name and lives as long as the view, so its own destructor frees it. */
bool gk_dlpack_import(PyObject *producer, int gpu, gk_device_array *view) {
    PyObject *capsule = request_capsule(producer, gpu, &view->ordering);
    if (!capsule)
        return false;
    view->owner = capsule;
    if (PyCapsule_IsValid(capsule, LEGACY)) {
        const dl_legacy *managed = PyCapsule_GetPointer(capsule, LEGACY);
        return read_tensor(&managed->tensor, gpu, &view->view);
    }
    const dl_versioned *managed = PyCapsule_GetPointer(capsule, VERSIONED);
    if (!managed || managed->major != DLPACK_MAJOR) {
        PyErr_Format(PyExc_TypeError,
                     "__dlpack__ of %.120R gave no unused capsule of DLPack 0 or 1",
                     (PyObject *)Py_TYPE(producer));
        return false;
    }
    /* Writing to a copy would not reach the user's array. */
    view->read_only = managed->flags & (FLAG_READ_ONLY | FLAG_COPIED);
    return read_tensor(&managed->tensor, gpu, &view->view);
}

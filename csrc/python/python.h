/* Every file of the wrappers includes this first, and finds the others here. */
#ifndef GK_PYTHON_PYTHON_H
#define GK_PYTHON_PYTHON_H

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL gk_numpy_api
#ifndef GK_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend.h"
#include "core/buffer.h"

/* ---- gil.c ---- */

PyThreadState *gk_release_gil(void);
void gk_acquire_gil(PyThreadState *thread);
void gk_wait_for_threads_at_exit(void);

/* Freeing anything on a GPU may wait for it, and its queue may be waiting for the GIL. */
#define GK_WITHOUT_GIL(statement)                                                                  \
    do {                                                                                           \
        PyThreadState *paused = gk_release_gil();                                                  \
        statement;                                                                                 \
        gk_acquire_gil(paused);                                                                    \
    } while (0)

/* ---- call.c: one call from Python into the core ---- */

extern PyObject *gk_backend_error;

typedef struct gk_call {
    gk_context context; /* First, so that callbacks find the call from it. */
    bool result_on_gpu;
    PyObject *allocate; /* Borrowed; the allocator of the results' library, unless null. */
    PyObject *progress; /* Borrowed; called with the job's progress unless null. */
    PyObject *results;  /* A dict of those that the core asked for, during GK_RUN_FOR_RESULTS. */
    PyThreadState *thread;
    femode_t float_mode; /* The caller's, while the call runs. */
} gk_call;

/* A call on the CPU's back end, whose GPU, unless GK_NO_GPU, is `gpu`. It is never deferred. */
void gk_call_init(gk_call *call, int gpu);

/* An O& converter to a pointer of any type. */
int gk_address_from_int(PyObject *number, void *address);

/* An O& converter from a gpukit._places.Dispatch. */
int gk_call_from_dispatch(PyObject *dispatch, void *address);

/* Evaluates `work`, a gk_status, with the context open and the GIL released. Gives false, with an
 * exception set, if it failed. */
#define GK_RUN(call, work) (gk_call_enter(call) && gk_call_leave((call), (work)))
bool gk_call_enter(gk_call *call);
bool gk_call_leave(gk_call *call, gk_status status);

/* GK_RUN for work that needs only the GPU selected, with the thread's own stream. It waits for
 * nothing. */
#define GK_RUN_UNORDERED(call, work) (gk_call_select(call) && gk_call_deselect((call), (work)))
bool gk_call_select(gk_call *call);
bool gk_call_deselect(gk_call *call, gk_status status);

/* GK_RUN for work that makes its own results. Gives a dict of them, or null. */
#define GK_RUN_FOR_RESULTS(call, work)                                                             \
    (((call)->results = PyDict_New()) ? gk_call_results((call), GK_RUN(call, work)) : NULL)
PyObject *gk_call_results(gk_call *call, bool succeeded);

/* Sets the exception for a failed status, and returns null. */
PyObject *gk_raise(const gk_context *context, gk_status status);

/* Raises a TypeError unless `holds`: for what the Python package has checked already. */
bool gk_expect(bool holds, const char *what);

/* Returns `result` if `succeeded`; else drops it and returns null. */
PyObject *gk_result_if(bool succeeded, PyObject *result);

/* ---- named.c: records and enums ---- */

/* Reads a dict, which is a TypedDict in the stubs, as PyArg_ParseTuple reads a tuple. GK_KEYS gives
 * `keys` and `count`, in the order of `format`. A missing or unknown key is an error. */
bool gk_parse_record(PyObject *record, const char *format, const char *const *keys, size_t count,
                     ...);
#define GK_KEYS(...)                                                                               \
    (const char *[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)

/* The index of `name` in `names`, an array indexed by an enum. -1, with an exception, if absent. */
int gk_enum_from_name(const char *name, const char *const *names, size_t count);
#define GK_ENUM_FROM_NAME(name, names)                                                             \
    gk_enum_from_name(name, names, sizeof(names) / sizeof *(names))

/* ---- locks.c ---- */

/* gpukit._core.with_lock, for work in C. */
typedef PyObject *(*gk_locked_work)(void *job);
PyObject *gk_with_lock(PyObject *lock, PyObject *busy, gk_locked_work work, void *job);

/* ---- dtype.c ---- */

/* Both fail with a TypeError for a dtype that the other side lacks. */
bool gk_dtype_from_numpy(const char *name, PyArray_Descr *descr, gk_dtype *dtype);
PyArray_Descr *gk_dtype_to_numpy(gk_dtype dtype);
/* Null for a dtype that gpukit lacks. */
const char *gk_dtype_name(gk_dtype dtype);
/* An O& converter from such a name. */
int gk_dtype_from_name(PyObject *name, void *dtype);

/* ---- device_array.c ---- */

/* How a call's work is put in order with the other users of an array. */
typedef enum gk_ordering {
    GK_BY_BUFFER,      /* The memory is ours, and its buffer knows. */
    GK_LIBRARY_STREAM, /* The work runs on the current stream of the array's library. */
    GK_OWN_STREAM,     /* Its library has made the thread's own stream wait, and expects no more. */
    GK_UNORDERED,      /* Its library did not say which stream it is used on. */
} gk_ordering;

/* One with an owner is a view, which users never see, and which lasts for one call. */
typedef struct gk_device_array {
    PyObject ob_base;
    gk_array view;
    PyObject *owner; /* What keeps a view's memory alive. */
    gk_ordering ordering;
    gk_buffer *buffer; /* For GK_BY_BUFFER. A view borrows its owner's. */
    void *stream;      /* For GK_LIBRARY_STREAM. */
    bool read_only;
    bool is_library_result; /* The owner is a result that its library has allocated. */
} gk_device_array;

extern PyTypeObject *gk_device_array_type;
extern PyType_Spec gk_device_array_spec;

gk_device_array *gk_device_array_new(void);
PyObject *gk_tuple_of(const int64_t *values, int count);

/* Marks the buffer as seen by another library, after all the work that is queued on it. */
bool gk_device_array_share(gk_device_array *array);

/* ---- dlpack.c and array_interface.c: the two ways to exchange GPU arrays ---- */

PyObject *gk_dlpack_export(PyObject *self, PyObject *args, PyObject *kwargs);
PyObject *gk_dlpack_device(PyObject *self, PyObject *Py_UNUSED(args));
bool gk_dlpack_import(PyObject *producer, int gpu, gk_device_array *view);

PyObject *gk_array_interface_export(PyObject *self, void *Py_UNUSED(closure));
bool gk_array_interface_import(PyObject *producer, gk_device_array *view);

/* ---- operand.c: arrays in, and out= ---- */

/* Why a call on any other library's array must complete. */
#define GK_FOREIGN_ARRAY "an array is not PyTorch's, CuPy's or a DeviceArray"

/* `object` is a NumPy array or a DeviceArray, and outlives `array`. */
bool gk_operand_input(gk_call *call, const char *name, PyObject *object, gk_array *array);

/* The result, with the shape and dtype of `model`: `out` once checked, or if that is None a new
 * array where the call wants it. Returns a new reference. */
PyObject *gk_operand_output(gk_call *call, PyObject *out, const gk_array *model, gk_array *array);

/* ---- result.c: new arrays ---- */

/* A model with this shape and dtype, which may be too large to exist. */
bool gk_import_shape(PyObject *shape, gk_dtype dtype, gk_array *model);
bool gk_import_model(PyObject *shape, PyArray_Descr *descr, gk_array *model);

/* A new array where the call's results go, before it runs; and a new NumPy array. */
PyObject *gk_result_new(gk_call *call, const gk_array *model, gk_array *array);
PyObject *gk_operand_host(gk_call *call, const gk_array *model, gk_array *array);

/* The `add_result` of gk_caller. */
gk_status gk_result_add(gk_context *context, const char *name, bool zeroed, gk_array *array);

/* ---- The module's contents, by topic ---- */

bool gk_add_runtime(PyObject *module);

extern PyMethodDef gk_operand_functions[], gk_view_functions[], gk_lock_functions[],
    gk_majority_functions[], gk_mc_functions[], gk_ising_graph_functions[], gk_counting_functions[],
    gk_random_functions[], gk_modular_functions[], gk_poisson_functions[],
    gk_poisson_solution_functions[], gk_poisson_free_space_functions[];

#endif

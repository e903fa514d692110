/* The random job's wrappers. gpukit/_core/random.pyi has the signatures and the records. */
#include "python/python.h"

#include <numpy/random/bitgen.h>

#include "core/array.h"
#include "core/call.h"
#include "core/random/random.h"
#include "core/random/xorwow.h"

static const char REPLAYS_REPEAT[] = "its replays would repeat the same random numbers";

/* ---- NumPy's stream ---- */

static const char *const DISTRIBUTIONS[] = {
    [GK_RANDOM_UNIFORM] = "uniform",
    [GK_RANDOM_INTEGERS] = "integers",
    [GK_RANDOM_NORMAL] = "normal",
    [GK_RANDOM_EXPONENTIAL] = "exponential",
    [GK_RANDOM_EXPONENTIAL_INV] = "exponential_inv",
};

typedef struct {
    gk_random_sampler sampler;
    PyArray_Descr *descr; /* Borrowed. */
    gk_dtype dtype;
} typed_sampler;

/* An O& converter from a _Sampler. */
static int import_sampler(PyObject *tuple, void *address) {
    typed_sampler *typed = address;
    const char *name;
    PyObject *parameters;
    if (!PyArg_ParseTuple(tuple, "sO!O", &name, &PyArrayDescr_Type, &typed->descr, &parameters) ||
        !gk_dtype_from_numpy("the result", typed->descr, &typed->dtype))
        return 0;
    int distribution = GK_ENUM_FROM_NAME(name, DISTRIBUTIONS);
    if (distribution < 0)
        return 0;
    if (distribution == GK_RANDOM_INTEGERS) {
        unsigned long long low, range;
        return gk_parse_record(parameters, "KK", GK_KEYS("low", "range"), &low, &range) &&
               gk_expect(gk_random_integer_sampler(low, range, typed->dtype, &typed->sampler),
                         "a sampler of integers");
    }
    double shift, scale;
    return gk_parse_record(parameters, "dd", GK_KEYS("shift", "scale"), &shift, &scale) &&
           gk_expect(
               gk_random_float_sampler(distribution, shift, scale, typed->dtype, &typed->sampler),
               "a sampler of floats");
}

/* The bytes of a _Stream, as gpukit/random/_streams.py packs them. */
typedef struct __attribute__((packed)) {
    gk_u128 state, increment;
    uint32_t has_uint32, uinteger;
} packed_stream;

/* What `fill` and `draw` are asked for. */
typedef struct {
    gk_call call;
    typed_sampler sampler;
    gk_array model;
    PyObject *out;
    bool transposed;
} request;

/* Returns the values, and advances `packed`, whose increment is odd. */
static PyObject *fill_from(request *request, packed_stream *packed) {
    gk_call *call = &request->call;
    const gk_random_sampler *sampler = &request->sampler.sampler;
    if (!gk_array_fits(&request->model)) { /* As NumPy refuses it. */
        PyObject *shape = gk_tuple_of(request->model.shape, request->model.ndim);
        if (shape)
            PyErr_Format(PyExc_ValueError,
                         "an array of shape %R is too big: its bytes must be below 2**63", shape);
        return gk_result_if(false, shape);
    }
    call->context.uncapturable = REPLAYS_REPEAT;
    call->context.never_waits = !gk_random_can_reject(sampler);
    if (GK_RANDOM_DISTRIBUTION(sampler->variant) == GK_RANDOM_EXPONENTIAL_INV) {
        call->context.backend = &gk_cpu_backend; /* Every value would be a host fallback. */
        gk_require_completion(&call->context, "it works on the CPU");
    }
    gk_array values, reversed;
    PyObject *result = gk_operand_output(call, request->out, &request->model, &values);
    if (!result)
        return NULL;
    if (request->transposed)
        gk_reverse_axes(&values, &reversed);
    gk_pcg64_stream stream = {.state = packed->state,
                              .increment = packed->increment,
                              .has_uint32 = packed->has_uint32,
                              .uinteger = packed->uinteger};
    bool succeeded = GK_RUN(call, gk_random_fill(&call->context, sampler, &stream,
                                                 request->transposed ? &reversed : &values));
    *packed = (packed_stream){stream.state, stream.increment, stream.has_uint32, stream.uinteger};
    return gk_result_if(succeeded, result);
}

static PyObject *fill(PyObject *Py_UNUSED(module), PyObject *args) {
    request request;
    packed_stream stream;
    const char *bytes;
    Py_ssize_t length;
    PyObject *shape;
    int transposed;
    if (!PyArg_ParseTuple(args, "O&y#O&OOp", gk_call_from_dispatch, &request.call, &bytes, &length,
                          import_sampler, &request.sampler, &shape, &request.out, &transposed) ||
        !gk_import_model(shape, request.sampler.descr, &request.model) ||
        !gk_expect(length == sizeof stream, "a stream"))
        return NULL;
    memcpy(&stream, bytes, sizeof stream);
    request.transposed = transposed;
    PyObject *values =
        gk_expect(stream.increment & 1, "an odd increment") ? fill_from(&request, &stream) : NULL;
    return values ? Py_BuildValue("Ny#", values, &stream, length) : NULL;
}

/* ---- NumPy's stream, in a PCG64's own memory ---- */

/* What its `bitgen_t` points to, in the releases of NumPy that we know. The package verifies this
 * with `load_stream` before it calls `draw`. */
typedef struct {
    void *state_and_increment;
    uint32_t has_uint32, uinteger;
} numpy_pcg64;

static numpy_pcg64 *pcg64_in(PyObject *capsule) {
    const bitgen_t *bit_generator = PyCapsule_GetPointer(capsule, "BitGenerator");
    return bit_generator ? bit_generator->state : NULL;
}

static packed_stream load(const numpy_pcg64 *pcg64) {
    packed_stream stream = {.has_uint32 = pcg64->has_uint32, .uinteger = pcg64->uinteger};
    memcpy(&stream, pcg64->state_and_increment, 2 * sizeof(gk_u128));
    return stream;
}

static void store(numpy_pcg64 *pcg64, packed_stream stream) {
    memcpy(pcg64->state_and_increment, &stream, 2 * sizeof(gk_u128));
    pcg64->has_uint32 = stream.has_uint32;
    pcg64->uinteger = stream.uinteger;
}

static PyObject *load_stream(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const numpy_pcg64 *pcg64 = pcg64_in(capsule);
    if (!pcg64)
        return NULL;
    packed_stream stream = load(pcg64);
    return PyBytes_FromStringAndSize((const char *)&stream, sizeof stream);
}

typedef struct {
    request request;
    numpy_pcg64 *pcg64;
    PyObject *busy;
} draw_job;

/* The state changes last, and after any signal's handler, so that a call that fails leaves it. */
static PyObject *fill_and_advance(void *argument) {
    draw_job *job = argument;
    packed_stream before = load(job->pcg64), after = before;
    if (!(before.increment & 1))
        Py_RETURN_NONE;
    PyObject *values = fill_from(&job->request, &after);
    if (!values || PyErr_CheckSignals() < 0)
        return gk_result_if(false, values);
    packed_stream found = load(job->pcg64);
    if (memcmp(&found, &before, sizeof found) != 0) { /* Some releases' lock lets a handler in. */
        PyErr_Format(PyExc_RuntimeError, "a signal handler drew from the stream of %S", job->busy);
        return gk_result_if(false, values);
    }
    store(job->pcg64, after);
    return values;
}

static PyObject *draw(PyObject *Py_UNUSED(module), PyObject *args) {
    draw_job job;
    request *request = &job.request;
    PyObject *lock, *capsule, *shape;
    int in_memory_order;
    if (!PyArg_ParseTuple(args, "O&(OOO)O&OOp", gk_call_from_dispatch, &request->call, &capsule,
                          &lock, &job.busy, import_sampler, &request->sampler, &shape,
                          &request->out, &in_memory_order))
        return NULL;
    job.pcg64 = pcg64_in(capsule);
    if (!job.pcg64)
        return NULL;
    const gk_array *out = Py_IS_TYPE(request->out, gk_device_array_type)
                              ? &((gk_device_array *)request->out)->view
                              : NULL;
    if (out && shape == Py_None) {
        request->model = *out;
        request->model.dtype = request->sampler.dtype;
    } else if (!gk_import_model(shape, request->sampler.descr, &request->model)) {
        return NULL;
    }
    if ((out && in_memory_order && !gk_is_clean(out)) ||
        (gk_array_fits(&request->model) && gk_array_size(&request->model) == 0))
        Py_RETURN_NONE;
    request->transposed = false;
    return gk_with_lock(lock, job.busy, fill_and_advance, &job);
}

/* ---- XORWOW ---- */

/* An O& converter from an _XorwowPosition. */
static int import_position(PyObject *record, void *address) {
    gk_xorwow_position *position = address;
    return gk_parse_record(record, "KKKK", GK_KEYS("seed", "first_stream", "offset", "steps"),
                           &position->seed, &position->first_stream, &position->offset,
                           &position->steps);
}

static PyObject *xorwow_fill(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *shape, *saved_states;
    PyArray_Descr *descr;
    gk_xorwow_position position;
    gk_array model, values, states;
    if (!PyArg_ParseTuple(args, "O&O&OO!O", gk_call_from_dispatch, &call, import_position,
                          &position, &saved_states, &PyArrayDescr_Type, &descr, &shape) ||
        !gk_import_model(shape, descr, &model) ||
        !gk_expect(model.ndim == 2 && model.shape[1] > 0 && model.dtype.size == 4, "a table"))
        return NULL;
    gk_array states_model = {
        .dtype = {GK_UINT, 4}, .ndim = 2, .shape = {GK_XORWOW_WORDS, model.shape[1]}};
    bool is_seeded = saved_states != Py_None;
    call.context.uncapturable = REPLAYS_REPEAT;
    call.context.never_waits = is_seeded;
    PyObject *new_states = gk_operand_output(&call, saved_states, &states_model, &states);
    PyObject *table = new_states ? gk_operand_output(&call, Py_None, &model, &values) : NULL;
    bool succeeded = table && GK_RUN(&call, gk_random_xorwow_fill(&call.context, &position, &states,
                                                                  is_seeded, &values));
    PyObject *result =
        succeeded ? Py_BuildValue("{s:O,s:O}", "values", table, "states", new_states) : NULL;
    Py_XDECREF(table);
    Py_XDECREF(new_states);
    return result;
}

static PyObject *xorwow_state_bytes(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return PyLong_FromSize_t(sizeof(gk_xorwow_vector));
}

PyMethodDef gk_random_functions[] = {
    {"load_stream", load_stream, METH_O, NULL},
    {"draw", draw, METH_VARARGS, NULL},
    {"fill", fill, METH_VARARGS, NULL},
    {"xorwow_fill", xorwow_fill, METH_VARARGS, NULL},
    {"xorwow_state_bytes", xorwow_state_bytes, METH_NOARGS, NULL},
    {0},
};

/* The random job's wrappers. gpukit/_core/random.pyi has the signatures and the records. */
#include "python/python.h"

#include <numpy/random/bitgen.h>

#include "core/array.h"
#include "core/call.h"
#include "core/random/serial.h"
#include "core/random/xorwow.h"
#include "python/random_arguments.h"

/* ---- NumPy's stream ---- */

/* What `fill` and `draw` are asked for. */
typedef struct {
    gk_call call;
    gk_typed_sampler sampler;
    const gk_random_request *rescaling; /* Unless null. */
    gk_array model;
    PyObject *out;
    bool transposed;
} request;

/* Returns the values, and advances `stream`, whose increment is odd. */
static PyObject *fill_from(request *request, gk_pcg64_stream *stream) {
    gk_call *call = &request->call;
    gk_context *context = &call->context;
    const gk_random_sampler *sampler = &request->sampler.sampler;
    context->never_waits = !gk_random_can_reject(sampler);
    if (GK_RANDOM_DISTRIBUTION(sampler->variant) == GK_RANDOM_EXPONENTIAL_INV) {
        context->backend = &gk_cpu_backend; /* Every value would be a host fallback. */
        gk_require_completion(context, "it works on the CPU");
    }
    gk_array values, reversed;
    PyObject *result = gk_random_output(call, request->out, &request->model, &values);
    if (!result)
        return NULL;
    if (request->transposed)
        gk_reverse_axes(&values, &reversed);
    const gk_array *target = request->transposed ? &reversed : &values;
    bool succeeded = GK_RUN(
        call, request->rescaling
                  ? gk_random_fill_rescaled(context, sampler, request->rescaling, stream, target)
                  : gk_random_fill(context, sampler, stream, target));
    return gk_result_if(succeeded, result);
}

static PyObject *with_stream(PyObject *values, const gk_pcg64_stream *stream) {
    return values ? Py_BuildValue("NN", values, gk_export_stream(*stream)) : NULL;
}

static PyObject *fill(PyObject *Py_UNUSED(module), PyObject *args) {
    request request;
    gk_pcg64_stream stream;
    gk_imported_law law;
    PyObject *shape, *rescaling = NULL;
    int transposed;
    if (!PyArg_ParseTuple(args, "O&O&O&OOp|O", gk_call_from_dispatch, &request.call,
                          gk_import_stream, &stream, gk_import_sampler, &request.sampler, &shape,
                          &request.out, &transposed, &rescaling) ||
        !gk_import_model(shape, request.sampler.descr, &request.model) ||
        (rescaling && !gk_import_law(&request.call, rescaling, &law)))
        return NULL;
    request.transposed = transposed;
    request.rescaling = rescaling ? &law.request : NULL;
    return with_stream(fill_from(&request, &stream), &stream);
}

/* ---- Permutations and choices ---- */

typedef struct {
    gk_call call;
    gk_pcg64_stream stream;
    gk_random_population population;
    gk_array items;
} selection;

static bool import_population(PyObject *given, int axis, selection *job) {
    job->population = (gk_random_population){.axis = axis};
    if (PyLong_Check(given)) {
        job->population.size = PyLong_AsLongLong(given);
        return !PyErr_Occurred() && gk_expect(job->population.size > 0, "a population");
    }
    if (!gk_operand_input(&job->call, "the population", given, &job->items))
        return false;
    if (axis < 0 || axis >= job->items.ndim || gk_array_size(&job->items) == 0) {
        gk_expect(false, "some items along an axis");
        return false;
    }
    job->population.array = &job->items;
    job->population.size = job->items.shape[axis];
    return true;
}

/* The axes of `picks` take the place of the population's axis. */
static PyObject *new_selection(selection *job, const gk_array *picks, PyObject *out,
                               gk_array *values) {
    const gk_array *items = job->population.array;
    if (!items)
        return gk_random_output(&job->call, out, picks, values);
    if (!gk_expect(items->ndim - 1 + picks->ndim <= GK_MAX_DIMS, "a result of at most 64 axes"))
        return NULL;
    gk_array model = {.dtype = items->dtype};
    for (int axis = 0; axis < items->ndim; axis++) {
        int count = axis == job->population.axis ? picks->ndim : 1;
        memcpy(model.shape + model.ndim,
               axis == job->population.axis ? picks->shape : items->shape + axis,
               (size_t)count * sizeof *model.shape);
        model.ndim += count;
    }
    return gk_random_output(&job->call, out, &model, values);
}

static PyObject *permute(PyObject *Py_UNUSED(module), PyObject *args) {
    selection job;
    PyObject *population, *out;
    int axis;
    if (!PyArg_ParseTuple(args, "O&O&OiO", gk_call_from_dispatch, &job.call, gk_import_stream,
                          &job.stream, &population, &axis, &out) ||
        !import_population(population, axis, &job))
        return NULL;
    gk_array picks = {.dtype = GK_INT64, .ndim = 1, .shape = {job.population.size}}, values;
    PyObject *result = new_selection(&job, &picks, out, &values);
    bool succeeded =
        result && GK_RUN(&job.call, gk_random_permutation(&job.call.context, job.population,
                                                          &job.stream, &values));
    return with_stream(gk_result_if(succeeded, result), &job.stream);
}

static PyObject *choose(PyObject *Py_UNUSED(module), PyObject *args) {
    selection job;
    PyObject *population, *out, *shape;
    const char *cdf;
    Py_ssize_t cdf_bytes;
    int axis;
    gk_array picks, values;
    if (!PyArg_ParseTuple(args, "O&O&OiOOz#", gk_call_from_dispatch, &job.call, gk_import_stream,
                          &job.stream, &population, &axis, &out, &shape, &cdf, &cdf_bytes) ||
        !import_population(population, axis, &job) || !gk_import_shape(shape, GK_INT64, &picks) ||
        !gk_expect(!cdf || cdf_bytes / 8 == job.population.size, "a probability for each item"))
        return NULL;
    if (cdf)
        gk_require_completion(&job.call.context, "its probabilities are on the host");
    PyObject *result = new_selection(&job, &picks, out, &values);
    bool succeeded = result && gk_expect(gk_array_size(&values) > 0, "some picks") &&
                     GK_RUN(&job.call, gk_random_choice(&job.call.context, job.population,
                                                        (const double *)cdf, &job.stream, &values));
    return with_stream(gk_result_if(succeeded, result), &job.stream);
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

static gk_pcg64_stream load(const numpy_pcg64 *pcg64) {
    gk_u128 numbers[2];
    memcpy(numbers, pcg64->state_and_increment, sizeof numbers);
    return (gk_pcg64_stream){.state = numbers[0],
                             .increment = numbers[1],
                             .has_uint32 = pcg64->has_uint32,
                             .uinteger = pcg64->uinteger};
}

static void store(numpy_pcg64 *pcg64, gk_pcg64_stream stream) {
    memcpy(pcg64->state_and_increment, &stream.state, sizeof stream.state);
    pcg64->has_uint32 = stream.has_uint32;
    pcg64->uinteger = stream.uinteger;
}

static bool is_at(const numpy_pcg64 *pcg64, gk_pcg64_stream stream) {
    gk_pcg64_stream found = load(pcg64);
    return found.state == stream.state && found.increment == stream.increment &&
           found.has_uint32 == stream.has_uint32 && found.uinteger == stream.uinteger;
}

static PyObject *load_stream(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const numpy_pcg64 *pcg64 = pcg64_in(capsule);
    return pcg64 ? gk_export_stream(load(pcg64)) : NULL;
}

typedef struct {
    request request;
    numpy_pcg64 *pcg64;
    PyObject *busy;
} draw_job;

/* The state changes last, and after any signal's handler, so that a call that fails leaves it. */
static PyObject *fill_and_advance(void *argument) {
    draw_job *job = argument;
    gk_pcg64_stream before = load(job->pcg64), after = before;
    if (!(before.increment & 1))
        Py_RETURN_NONE;
    PyObject *values = fill_from(&job->request, &after);
    if (!values || PyErr_CheckSignals() < 0)
        return gk_result_if(false, values);
    if (!is_at(job->pcg64, before)) { /* Some releases' lock lets a handler in. */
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
                          &lock, &job.busy, gk_import_sampler, &request->sampler, &shape,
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
    request->rescaling = NULL;
    return gk_with_lock(lock, job.busy, fill_and_advance, &job);
}

/* ---- One number, which must take no longer than NumPy's does ---- */

typedef struct {
    gk_random_sampler sampler;
    numpy_pcg64 *pcg64;
} number_job;

static PyObject *draw_number(void *argument) {
    number_job *job = argument;
    gk_pcg64_stream stream = load(job->pcg64);
    uint64_t bits;
    if (!(stream.increment & 1))
        Py_RETURN_NONE;
    gk_random_fill_serial(&job->sampler, &stream, INT64_MAX, 1, &bits);
    store(job->pcg64, stream);
    if (GK_RANDOM_DISTRIBUTION(job->sampler.variant) != GK_RANDOM_INTEGERS)
        return PyFloat_FromDouble(gk_double_of_bits(bits));
    PyArray_Descr *descr = PyArray_DescrFromType(NPY_INT64);
    PyObject *number = PyArray_Scalar(&bits, descr, NULL);
    Py_DECREF(descr);
    return number;
}

static bool read_integer(PyObject *number, int64_t *value) {
    int overflow = 1;
    if (PyLong_CheckExact(number))
        *value = PyLong_AsLongLongAndOverflow(number, &overflow);
    return !overflow;
}

static bool read_real(PyObject *number, double *value) {
    int64_t whole = 0;
    bool is_float = PyFloat_CheckExact(number) || Py_IS_TYPE(number, &PyDoubleArrType_Type);
    bool is_read = is_float || read_integer(number, &whole);
    *value = is_float ? PyFloat_AsDouble(number) : (double)whole;
    return is_read && isfinite(*value);
}

/* The parameters follow the generator in `args`. False for all but valid ints and floats. */
static bool read_sampler(gk_random_distribution distribution, PyObject *args, double shift,
                         gk_random_sampler *sampler) {
    Py_ssize_t count = PyTuple_Size(args) - 1;
    if (distribution == GK_RANDOM_INTEGERS) {
        int64_t low = 0, high;
        if (count == 0 || !read_integer(PyTuple_GetItem(args, count), &high) ||
            (count == 2 && !read_integer(PyTuple_GetItem(args, 1), &low)))
            return false;
        uint64_t range = (uint64_t)high - (uint64_t)low - 1;
        return low < high && range > 0 && /* NumPy consumes no draw for one possible value. */
               gk_random_integer_sampler((uint64_t)low, range, GK_INT64, sampler);
    }
    double scale = 1, *parameters[] = {&shift, &scale};
    for (Py_ssize_t i = 0; i < count; i++)
        if (!read_real(PyTuple_GetItem(args, i + 1),
                       distribution == GK_RANDOM_EXPONENTIAL ? &scale : parameters[i % 2]))
            return false;
    scale -= distribution == GK_RANDOM_UNIFORM ? shift : 0;
    return isfinite(scale) && !signbit(scale) &&
           gk_random_float_sampler(distribution, shift, scale, GK_FLOAT64, sampler);
}

static PyObject *draw_one_from(PyObject *source, PyObject *args, double default_shift) {
    number_job job = {.pcg64 = pcg64_in(PyTuple_GetItem(source, 0))};
    int distribution = gk_distribution_named(PyTuple_GetItem(source, 3));
    if (!job.pcg64 || distribution < 0)
        return NULL;
    if (!read_sampler(distribution, args, default_shift, &job.sampler))
        Py_RETURN_NONE;
    return gk_with_lock(PyTuple_GetItem(source, 1), PyTuple_GetItem(source, 2), draw_number, &job);
}

static PyObject *draw_one(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    if (!gk_expect(count == 3, "three arguments"))
        return NULL;
    Py_ssize_t parameters = PyTuple_Size(args[2]) - 1, most = PyLong_AsSsize_t(args[1]);
    if (parameters < 0 || parameters > most)
        Py_RETURN_NONE;
    PyObject *source = PyObject_GetAttr(PyTuple_GetItem(args[2], 0), args[0]);
    if (!source || source == Py_None)
        return source;
    PyObject *number = draw_one_from(source, args[2], most == 2 ? 0.0 : -0.0);
    Py_DECREF(source);
    return number;
}

/* ---- CounterGenerator ---- */

static PyObject *counter_fill(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_imported_law law;
    gk_random_counter counter;
    gk_array model, values;
    PyObject *law_tuple, *shape, *out;
    const char *starts;
    Py_ssize_t starts_bytes;
    uint64_t key;
    if (!PyArg_ParseTuple(args, "O&OKKy#OO", gk_call_from_dispatch, &call, &law_tuple, &key,
                          &counter.call, &starts, &starts_bytes, &shape, &out) ||
        !gk_import_law(&call, law_tuple, &law) || !gk_import_model(shape, law.descr, &model))
        return NULL;
    gk_philox_seed(&counter.key, key);
    call.context.never_waits = true;
    int64_t rows = starts_bytes / 8;
    PyObject *result = gk_random_output(&call, out, &model, &values);
    bool succeeded = result && gk_expect(rows > 0 && gk_array_size(&model) % rows == 0, "rows") &&
                     GK_RUN(&call, gk_random_counter_fill(&call.context, &law.request, &counter,
                                                          (const uint64_t *)starts, rows, &values));
    return gk_result_if(succeeded, result);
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
    call.context.uncapturable = GK_REPLAYS_REPEAT;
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
    {"draw_one", (PyCFunction)(void (*)(void))draw_one, METH_FASTCALL, NULL},
    {"fill", fill, METH_VARARGS, NULL},
    {"permute", permute, METH_VARARGS, NULL},
    {"choose", choose, METH_VARARGS, NULL},
    {"counter_fill", counter_fill, METH_VARARGS, NULL},
    {"xorwow_fill", xorwow_fill, METH_VARARGS, NULL},
    {"xorwow_state_bytes", xorwow_state_bytes, METH_NOARGS, NULL},
    {0},
};

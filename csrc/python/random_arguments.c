#include "python/random_arguments.h"

#include "core/array.h"

/* ---- NumPy's stream ---- */

static const char *const DISTRIBUTIONS[] = {
    [GK_RANDOM_UNIFORM] = "uniform",
    [GK_RANDOM_INTEGERS] = "integers",
    [GK_RANDOM_NORMAL] = "normal",
    [GK_RANDOM_EXPONENTIAL] = "exponential",
    [GK_RANDOM_EXPONENTIAL_INV] = "exponential_inv",
};

int gk_distribution_named(PyObject *name) {
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    return text ? GK_ENUM_FROM_NAME(text, DISTRIBUTIONS) : -1;
}

int gk_import_sampler(PyObject *tuple, void *address) {
    gk_typed_sampler *typed = address;
    PyObject *name, *parameters;
    if (!PyArg_ParseTuple(tuple, "OO!O", &name, &PyArrayDescr_Type, &typed->descr, &parameters) ||
        !gk_dtype_from_numpy("the result", typed->descr, &typed->dtype))
        return 0;
    int distribution = gk_distribution_named(name);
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

int gk_import_stream(PyObject *bytes, void *address) {
    packed_stream packed;
    if (!gk_expect(PyBytes_Check(bytes) && PyBytes_Size(bytes) == sizeof packed, "a stream"))
        return 0;
    memcpy(&packed, PyBytes_AsString(bytes), sizeof packed);
    *(gk_pcg64_stream *)address = (gk_pcg64_stream){.state = packed.state,
                                                    .increment = packed.increment,
                                                    .has_uint32 = packed.has_uint32,
                                                    .uinteger = packed.uinteger};
    return gk_expect(packed.increment & 1, "an odd increment");
}

PyObject *gk_export_stream(gk_pcg64_stream stream) {
    packed_stream packed = {stream.state, stream.increment, stream.has_uint32, stream.uinteger};
    return PyBytes_FromStringAndSize((const char *)&packed, sizeof packed);
}

/* ---- Laws ---- */

static bool import_parameter(gk_call *call, PyObject *given, int which, gk_imported_law *law) {
    gk_random_parameter *parameter = &law->request.parameters.each[which];
    if (PyFloat_Check(given)) {
        parameter->element = gk_bits_of_double(PyFloat_AsDouble(given));
    } else if (PyLong_Check(given)) {
        int overflow;
        PyLong_AsLongLongAndOverflow(given, &overflow);
        parameter->dtype = (gk_dtype){overflow ? GK_UINT : GK_INT, 8};
        parameter->element = PyLong_AsUnsignedLongLongMask(given);
    } else if (gk_operand_input(call, "a parameter", given, &law->arrays[which])) {
        law->request.arrays[which] = &law->arrays[which];
        parameter->dtype = law->arrays[which].dtype;
        return gk_expect(parameter->dtype.kind != GK_COMPLEX, "a real parameter");
    }
    return !PyErr_Occurred();
}

bool gk_import_law(gk_call *call, PyObject *tuple, gk_imported_law *law) {
#define NAME(law, ...) #law,
    static const char *const names[] = {GK_RANDOM_LAWS(NAME)};
    const char *name;
    PyObject *first, *second;
    gk_random_request *request = &law->request;
    *request = (gk_random_request){0};
    if (!PyArg_ParseTuple(tuple, "sO!OO", &name, &PyArrayDescr_Type, &law->descr, &first,
                          &second) ||
        !gk_dtype_from_numpy("the result", law->descr, &request->parameters.result))
        return false;
    int number = GK_ENUM_FROM_NAME(name, names);
    request->law = number;
    return number >= 0 && import_parameter(call, first, 0, law) &&
           import_parameter(call, second, 1, law);
}

/* ---- Results ---- */

PyObject *gk_random_output(gk_call *call, PyObject *out, const gk_array *model, gk_array *values) {
    call->context.uncapturable = GK_REPLAYS_REPEAT;
    if (gk_array_fits(model))
        return gk_operand_output(call, out, model, values);
    PyObject *shape = gk_tuple_of(model->shape, model->ndim);
    if (shape)
        PyErr_Format(PyExc_ValueError,
                     "an array of shape %R is too big: its bytes must be below 2**63", shape);
    return gk_result_if(false, shape);
}

/* The counting job's wrappers. gpukit/_core/counting.pyi has the signatures. */
#include "python/python.h"

#include "core/array.h"
#include "core/counting/counting.h"

/* An O& converter to an axis, where None flattens the keys. */
static int parse_axis(PyObject *object, void *address) {
    int *axis = address;
    *axis = GK_COUNTING_FLATTEN;
    return object == Py_None ||
           (PyArg_Parse(object, "i", axis) && gk_expect(*axis >= 0, "an axis of the keys"));
}

/* An O& converter to a number of groups, where None leaves it to the keys. */
static int parse_num_groups(PyObject *object, void *address) {
    long long *num_groups = address;
    *num_groups = GK_COUNTING_INFER_GROUPS;
    return object == Py_None || (PyArg_Parse(object, "L", num_groups) &&
                                 gk_expect(*num_groups >= 0, "a number of groups"));
}

static bool import_keys(gk_call *call, PyObject *object, int axis, gk_array *keys) {
    if (!gk_operand_input(call, "keys", object, keys))
        return false;
    gk_kind kind = keys->dtype.kind;
    return gk_expect(kind == GK_INT || kind == GK_UINT || kind == GK_BOOL, "integer keys") &&
           gk_expect(axis < keys->ndim, "an axis of the keys");
}

static bool import_weights(gk_call *call, PyObject *object, const gk_array *keys,
                           gk_array *weights) {
    return gk_operand_input(call, "weights", object, weights) &&
           gk_expect(weights->dtype.kind != GK_COMPLEX && gk_same_shape(weights, keys),
                     "a real weight for each key");
}

static PyObject *sort(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *keys_object, *out;
    int axis, descending;
    gk_array keys, model, sorted;
    if (!PyArg_ParseTuple(args, "O&OO&pO", gk_call_from_dispatch, &call, &keys_object, parse_axis,
                          &axis, &descending, &out) ||
        !import_keys(&call, keys_object, axis, &keys))
        return NULL;
    call.context.never_waits = gk_counting_can_defer_sort(&keys);
    gk_counting_sorted_model(&keys, axis, &model);
    PyObject *result = gk_operand_output(&call, out, &model, &sorted);
    return gk_result_if(
        result && GK_RUN(&call, gk_counting_sort(&call.context, &keys, axis, descending, &sorted)),
        result);
}

static PyObject *argsort(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *keys_object;
    int axis, descending;
    gk_array keys;
    if (!PyArg_ParseTuple(args, "O&OO&p", gk_call_from_dispatch, &call, &keys_object, parse_axis,
                          &axis, &descending) ||
        !import_keys(&call, keys_object, axis, &keys))
        return NULL;
    call.context.never_waits = gk_counting_can_defer_sort(&keys);
    return GK_RUN_FOR_RESULTS(&call, gk_counting_argsort(&call.context, &keys, axis, descending));
}

static PyObject *bincount(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *keys_object, *weights_object;
    long long minlength;
    int axis;
    gk_array keys, given_weights;
    if (!PyArg_ParseTuple(args, "O&OOLi", gk_call_from_dispatch, &call, &keys_object,
                          &weights_object, &minlength, &axis) ||
        !import_keys(&call, keys_object, axis, &keys) ||
        !gk_expect(axis >= 0 && minlength >= 0, "an axis and a length"))
        return NULL;
    gk_array *weights = weights_object == Py_None ? NULL : &given_weights;
    if (weights && !import_weights(&call, weights_object, &keys, weights))
        return NULL;
    return GK_RUN_FOR_RESULTS(&call,
                              gk_counting_bincount(&call.context, &keys, weights, minlength, axis));
}

/* Unsigned integers of `size` bytes, shaped as `like` is on all axes but the last. */
static bool import_histogram(gk_call *call, PyObject *object, int size, const gk_array *like,
                             gk_array *histogram) {
    if (!gk_operand_input(call, "a histogram", object, histogram))
        return false;
    bool matches = histogram->dtype.kind == GK_UINT && histogram->dtype.size == size &&
                   histogram->ndim > 0 && histogram->ndim == like->ndim;
    for (int axis = 0; matches && axis < like->ndim - 1; axis++)
        matches = histogram->shape[axis] == like->shape[axis];
    return gk_expect(matches, "a histogram with a row for each row of keys");
}

static PyObject *max_exponents(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *keys_object, *weights_object;
    gk_array keys, weights;
    if (!PyArg_ParseTuple(args, "O&OO", gk_call_from_dispatch, &call, &keys_object,
                          &weights_object) ||
        !import_keys(&call, keys_object, 0, &keys) ||
        !import_weights(&call, weights_object, &keys, &weights))
        return NULL;
    return GK_RUN_FOR_RESULTS(&call, gk_counting_max_exponents(&call.context, &keys, &weights));
}

static PyObject *accumulate(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *keys_object, *weights_object, *exponents_object;
    gk_array keys, weights, exponents;
    if (!PyArg_ParseTuple(args, "O&OOO", gk_call_from_dispatch, &call, &keys_object,
                          &weights_object, &exponents_object) ||
        !import_keys(&call, keys_object, 0, &keys) ||
        !import_weights(&call, weights_object, &keys, &weights) ||
        !import_histogram(&call, exponents_object, sizeof(uint32_t), &keys, &exponents))
        return NULL;
    return GK_RUN_FOR_RESULTS(&call,
                              gk_counting_accumulate(&call.context, &keys, &weights, &exponents));
}

static PyObject *round_sums(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *exponents_object, *accumulators_object;
    gk_array exponents, accumulators;
    if (!PyArg_ParseTuple(args, "O&OO", gk_call_from_dispatch, &call, &exponents_object,
                          &accumulators_object) ||
        !import_histogram(&call, exponents_object, sizeof(uint32_t), &exponents, &exponents) ||
        !import_histogram(&call, accumulators_object, sizeof(uint64_t), &exponents,
                          &accumulators) ||
        !gk_expect(gk_array_size(&accumulators) == 2 * gk_array_size(&exponents),
                   "an accumulator for each exponent"))
        return NULL;
    return GK_RUN_FOR_RESULTS(&call,
                              gk_counting_round_sums(&call.context, &exponents, &accumulators));
}

static PyObject *group(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *keys_object;
    long long num_groups;
    gk_array keys;
    if (!PyArg_ParseTuple(args, "O&OO&", gk_call_from_dispatch, &call, &keys_object,
                          parse_num_groups, &num_groups) ||
        !import_keys(&call, keys_object, 0, &keys) || !gk_expect(keys.ndim == 1, "1-D keys"))
        return NULL;
    call.context.never_waits = gk_counting_can_defer_group(&keys, num_groups);
    return GK_RUN_FOR_RESULTS(&call, gk_counting_group(&call.context, &keys, num_groups));
}

static PyObject *unique(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *keys_object;
    int inverse;
    gk_array keys;
    if (!PyArg_ParseTuple(args, "O&Op", gk_call_from_dispatch, &call, &keys_object, &inverse) ||
        !import_keys(&call, keys_object, GK_COUNTING_FLATTEN, &keys))
        return NULL;
    return GK_RUN_FOR_RESULTS(&call, gk_counting_unique(&call.context, &keys, inverse));
}

PyMethodDef gk_counting_functions[] = {
    {"sort", sort, METH_VARARGS, NULL},
    {"argsort", argsort, METH_VARARGS, NULL},
    {"bincount", bincount, METH_VARARGS, NULL},
    {"max_exponents", max_exponents, METH_VARARGS, NULL},
    {"accumulate", accumulate, METH_VARARGS, NULL},
    {"round_sums", round_sums, METH_VARARGS, NULL},
    {"group", group, METH_VARARGS, NULL},
    {"unique", unique, METH_VARARGS, NULL},
    {0},
};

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

static bool import_real(gk_call *call, const char *name, PyObject *object, gk_array *array) {
    return gk_operand_input(call, name, object, array) &&
           gk_expect(array->dtype.kind != GK_COMPLEX, "a real dtype");
}

static bool import_keys(gk_call *call, PyObject *object, int axis, gk_array *keys) {
    return import_real(call, "keys", object, keys) &&
           gk_expect(axis < keys->ndim, "an axis of the keys");
}

static bool import_integer_keys(gk_call *call, PyObject *object, int axis, gk_array *keys) {
    return import_keys(call, object, axis, keys) &&
           gk_expect(!gk_is_float(keys->dtype), "integer keys");
}

static bool import_group_keys(gk_call *call, PyObject *object, gk_array *keys) {
    return import_integer_keys(call, object, 0, keys) && gk_expect(keys->ndim == 1, "1-D keys");
}

/* ---- Sorting and counting ---- */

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
        !import_integer_keys(&call, keys_object, axis, &keys) ||
        !gk_expect(axis >= 0 && minlength >= 0, "an axis and a length"))
        return NULL;
    gk_array *weights = weights_object == Py_None ? NULL : &given_weights;
    if (weights && !(import_real(&call, "weights", weights_object, weights) &&
                     gk_expect(gk_same_shape(weights, &keys), "a weight for each key")))
        return NULL;
    return GK_RUN_FOR_RESULTS(&call,
                              gk_counting_bincount(&call.context, &keys, weights, minlength, axis));
}

static PyObject *group(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *keys_object;
    long long num_groups;
    gk_array keys;
    if (!PyArg_ParseTuple(args, "O&OO&", gk_call_from_dispatch, &call, &keys_object,
                          parse_num_groups, &num_groups) ||
        !import_group_keys(&call, keys_object, &keys))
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

/* ---- Histograms ---- */

static bool import_axis(gk_call *call, PyObject *axis, gk_array *edges, gk_array *cuts,
                        bool *has_cuts) {
    PyObject *edges_object, *cuts_object;
    if (!gk_parse_record(axis, "OO", GK_KEYS("edges", "cuts"), &edges_object, &cuts_object) ||
        !import_real(call, "bins", edges_object, edges) ||
        !gk_expect(edges->ndim == 1 && edges->shape[0] > 1, "edges"))
        return false;
    *has_cuts = cuts_object != Py_None;
    return !*has_cuts || (import_real(call, "bins", cuts_object, cuts) &&
                          gk_expect(gk_same_shape(cuts, edges), "a cut for each edge"));
}

static bool import_sample(gk_call *call, PyObject *arrays, PyObject *axes, gk_array *cuts,
                          gk_counting_sample *sample) {
    Py_ssize_t array_count = PyTuple_Size(arrays), axis_count = PyTuple_Size(axes);
    if (!gk_expect(axis_count > 0 && axis_count <= GK_COUNTING_MAX_AXES &&
                       (array_count == axis_count || array_count == 1),
                   "coordinates for each axis"))
        return false;
    sample->array_count = (int)array_count;
    sample->axis_count = (int)axis_count;
    for (int i = 0; i < array_count; i++)
        if (!import_real(call, "the sample", PyTuple_GetItem(arrays, i), &sample->arrays[i]) ||
            !gk_expect(gk_array_size(&sample->arrays[i]) == gk_array_size(&sample->arrays[0]),
                       "as many coordinates on each axis"))
            return false;
    double bins = 1;
    for (int i = 0; i < axis_count; i++) {
        bool has_cuts;
        if (!import_axis(call, PyTuple_GetItem(axes, i), &sample->edges[i], &cuts[i], &has_cuts))
            return false;
        sample->cuts[i] = has_cuts ? &cuts[i] : NULL;
        bins *= (double)(sample->edges[i].shape[0] - 1);
    }
    return gk_expect(bins <= INT32_MAX, "fewer bins");
}

static PyObject *histogram(PyObject *Py_UNUSED(module), PyObject *args) {
    static const char *const FORMS[] = {[GK_COUNTING_TOTALS] = "totals",
                                        [GK_COUNTING_DENSITY] = "density",
                                        [GK_COUNTING_PARTIAL_SUMS] = "partial_sums"};
    gk_call call;
    PyObject *arrays, *axes, *weights_object;
    gk_dtype dtype;
    const char *form_name;
    gk_counting_sample sample;
    gk_array cuts[GK_COUNTING_MAX_AXES], weights;
    if (!PyArg_ParseTuple(args, "O&O!O!OO&s", gk_call_from_dispatch, &call, &PyTuple_Type, &arrays,
                          &PyTuple_Type, &axes, &weights_object, gk_dtype_from_name, &dtype,
                          &form_name) ||
        !import_sample(&call, arrays, axes, cuts, &sample))
        return NULL;
    int form = GK_ENUM_FROM_NAME(form_name, FORMS);
    sample.weights = weights_object == Py_None ? NULL : &weights;
    if (form < 0 || (sample.weights && !import_real(&call, "weights", weights_object, &weights)))
        return NULL;
    int64_t coordinates = gk_array_size(&sample.arrays[0]) * sample.array_count;
    if (!gk_expect(sample.weights ? gk_array_size(&weights) * sample.axis_count == coordinates
                                  : dtype.size == 8 && form != GK_COUNTING_PARTIAL_SUMS,
                   "a weight for each point, or counts of 8 bytes"))
        return NULL;
    call.context.never_waits = form != GK_COUNTING_PARTIAL_SUMS;
    return GK_RUN_FOR_RESULTS(&call, gk_counting_histogramdd(&call.context, &sample, dtype, form));
}

static PyObject *number_of(gk_dtype dtype, uint64_t element) {
    return gk_is_float(dtype)     ? PyFloat_FromDouble(gk_to_double(dtype, element))
           : dtype.kind == GK_INT ? PyLong_FromLongLong(gk_to_signed(dtype.size, element))
                                  : PyLong_FromUnsignedLongLong(element);
}

static PyObject *extremes(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *object;
    gk_array array;
    uint64_t least = 0, greatest = 0;
    if (!PyArg_ParseTuple(args, "O&O", gk_call_from_dispatch, &call, &object) ||
        !import_real(&call, "the sample", object, &array) ||
        !gk_expect(gk_array_size(&array) > 0, "an element") ||
        !GK_RUN(&call, gk_counting_extremes(&call.context, &array, &least, &greatest)))
        return NULL;
    return Py_BuildValue("NN", number_of(array.dtype, least), number_of(array.dtype, greatest));
}

/* ---- Statistics ---- */

/* An O& converter to the dtype and the fill of a gk_counting_output. */
static int parse_output(PyObject *record, void *address) {
    gk_counting_output *output = address;
    PyObject *fill;
    *output = (gk_counting_output){0};
    if (!gk_parse_record(record, "O&O", GK_KEYS("dtype", "fill"), gk_dtype_from_name,
                         &output->dtype, &fill))
        return false;
    output->fill = gk_is_float(output->dtype)
                       ? gk_from_double(output->dtype, PyFloat_AsDouble(fill))
                       : PyLong_AsUnsignedLongLongMask(fill);
    return !PyErr_Occurred();
}

static bool import_groups(gk_call *call, PyObject *keys_object, PyObject *values_object,
                          gk_array *keys, gk_array *values) {
    return import_group_keys(call, keys_object, keys) &&
           import_real(call, "values", values_object, values) &&
           gk_expect(values->ndim > 0 && values->shape[0] == keys->shape[0], "values for each key");
}

static PyObject *aggregate(PyObject *Py_UNUSED(module), PyObject *args) {
    static const char *const STATISTICS[] = {
        [GK_COUNTING_SUM] = "sum",      [GK_COUNTING_MEAN] = "mean",
        [GK_COUNTING_VAR] = "var",      [GK_COUNTING_MIN] = "min",
        [GK_COUNTING_MAX] = "max",      [GK_COUNTING_ARGMIN] = "argmin",
        [GK_COUNTING_ARGMAX] = "argmax"};
    gk_call call;
    PyObject *keys_object, *values_object;
    const char *name;
    long long num_groups;
    gk_counting_output output;
    gk_array keys, values;
    if (!PyArg_ParseTuple(args, "O&OOsO&O&", gk_call_from_dispatch, &call, &keys_object,
                          &values_object, &name, parse_num_groups, &num_groups, parse_output,
                          &output) ||
        !import_groups(&call, keys_object, values_object, &keys, &values))
        return NULL;
    int statistic = GK_ENUM_FROM_NAME(name, STATISTICS);
    if (statistic < 0)
        return NULL;
    call.context.never_waits = num_groups != GK_COUNTING_INFER_GROUPS;
    return GK_RUN_FOR_RESULTS(
        &call, gk_counting_aggregate(&call.context, &keys, &values, statistic, num_groups, output));
}

static PyObject *partial_sums(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *keys_object, *values_object, *means_object;
    long long num_groups;
    gk_array keys, values, given_means;
    if (!PyArg_ParseTuple(args, "O&OOO&O", gk_call_from_dispatch, &call, &keys_object,
                          &values_object, parse_num_groups, &num_groups, &means_object) ||
        !import_groups(&call, keys_object, values_object, &keys, &values))
        return NULL;
    gk_array *means = means_object == Py_None ? NULL : &given_means;
    if (means && !(import_real(&call, "means", means_object, means) &&
                   gk_expect(means->dtype.size == sizeof(double), "float64 means")))
        return NULL;
    return GK_RUN_FOR_RESULTS(
        &call, gk_counting_partial_aggregate(&call.context, &keys, &values, num_groups, means));
}

static PyObject *round_sums(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *sums_object, *counts_object;
    int first_range, divides;
    gk_dtype summed;
    gk_counting_output output;
    gk_array sums, given_counts;
    if (!PyArg_ParseTuple(args, "O&OiO&OpO&", gk_call_from_dispatch, &call, &sums_object,
                          &first_range, gk_dtype_from_name, &summed, &counts_object, &divides,
                          parse_output, &output) ||
        !import_real(&call, "accumulators", sums_object, &sums) ||
        !gk_expect(sums.dtype.size == 8 && sums.ndim == 3 && sums.shape[1] > 0 &&
                       sums.shape[2] == 2,
                   "accumulators"))
        return NULL;
    output.divides = divides;
    gk_array *counts = counts_object == Py_None ? NULL : &given_counts;
    if (counts &&
        !(import_real(&call, "counts", counts_object, counts) &&
          gk_expect(counts->dtype.size == 8 && counts->ndim == 1 &&
                        (counts->shape[0] ? sums.shape[0] % counts->shape[0] : sums.shape[0]) == 0,
                    "a count for each group")))
        return NULL;
    return GK_RUN_FOR_RESULTS(
        &call, gk_counting_round_sums(&call.context, &sums, first_range, summed, counts, output));
}

static PyObject *quantile(PyObject *Py_UNUSED(module), PyObject *args) {
    static const char *const RULES[] = {[GK_COUNTING_TAKE_LOWER] = "take_lower",
                                        [GK_COUNTING_LERP] = "lerp",
                                        [GK_COUNTING_AVERAGE] = "average"};
    gk_call call;
    PyObject *rows_object, *levels_object, *shape;
    long long row_length;
    const char *name;
    gk_dtype dtype;
    gk_array rows, levels, model, quantiles;
    if (!PyArg_ParseTuple(args, "O&OLOsOO&", gk_call_from_dispatch, &call, &rows_object,
                          &row_length, &levels_object, &name, &shape, gk_dtype_from_name, &dtype) ||
        !import_real(&call, "a", rows_object, &rows) ||
        !import_real(&call, "levels", levels_object, &levels) ||
        !gk_expect(levels.gpu == GK_NO_GPU && levels.ndim == 2 &&
                       (levels.shape[0] == 0 || gk_is_clean(&levels)) &&
                       levels.shape[1] * levels.dtype.size == sizeof(gk_counting_level),
                   "levels") ||
        !gk_import_shape(shape, dtype, &model))
        return NULL;
    int rule = GK_ENUM_FROM_NAME(name, RULES);
    if (rule < 0 ||
        !gk_expect(row_length > 0 && gk_array_fits(&model) &&
                       gk_array_size(&model) == gk_array_size(&rows) / row_length * levels.shape[0],
                   "a quantile for each level and row"))
        return NULL;
    PyObject *result = gk_result_new(&call, &model, &quantiles);
    return gk_result_if(result &&
                            GK_RUN(&call, gk_counting_quantile(&call.context, &rows, row_length,
                                                               &levels, rule, &quantiles)),
                        result);
}

PyMethodDef gk_counting_functions[] = {
    {"sort", sort, METH_VARARGS, NULL},
    {"argsort", argsort, METH_VARARGS, NULL},
    {"bincount", bincount, METH_VARARGS, NULL},
    {"group", group, METH_VARARGS, NULL},
    {"unique", unique, METH_VARARGS, NULL},
    {"histogram", histogram, METH_VARARGS, NULL},
    {"extremes", extremes, METH_VARARGS, NULL},
    {"aggregate", aggregate, METH_VARARGS, NULL},
    {"partial_sums", partial_sums, METH_VARARGS, NULL},
    {"round_sums", round_sums, METH_VARARGS, NULL},
    {"quantile", quantile, METH_VARARGS, NULL},
    {0},
};

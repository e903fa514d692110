/* Records and enums cross between Python and C by name, so that neither side copies an order. */
#include "python/python.h"

/* The record's values, in the order of `keys`. PyArg_ParseTupleAndKeywords would make a string for
 * each key, which is much of the time of a small call. */
static PyObject *values_in_order(PyObject *record, const char *const *keys, size_t count) {
    if (!gk_expect(PyDict_Check(record) && (size_t)PyDict_Size(record) == count,
                   "a dict with each of its keys"))
        return NULL;
    PyObject *values = PyTuple_New((Py_ssize_t)count), *key, *value;
    int index = 0;
    for (Py_ssize_t position = 0; values && PyDict_Next(record, &position, &key, &value); index++) {
        const char *name = PyUnicode_AsUTF8AndSize(key, NULL);
        if (!name || (size_t)index == count ||
            strcmp(name, keys[index]) != 0) /* Mostly in order. */
            index = name ? gk_enum_from_name(name, keys, count) : -1;
        if (index < 0 || PyTuple_SetItem(values, index, Py_NewRef(value)) < 0)
            Py_CLEAR(values);
    }
    return values;
}

bool gk_parse_record(PyObject *record, const char *format, const char *const *keys, size_t count,
                     ...) {
    PyObject *values = values_in_order(record, keys, count);
    va_list targets;
    va_start(targets, count);
    bool parsed = values && PyArg_VaParse(values, format, targets);
    va_end(targets);
    Py_XDECREF(values);
    return parsed;
}

int gk_enum_from_name(const char *name, const char *const *names, size_t count) {
    for (size_t value = 0; value < count; value++)
        if (names[value] && strcmp(names[value], name) == 0)
            return (int)value;
    PyErr_Format(PyExc_ValueError, "unknown name %s", name);
    return -1;
}

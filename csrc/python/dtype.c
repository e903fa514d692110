/* Dtypes between NumPy and the core. NumPy has no bfloat16 unless ml_dtypes has added it. */
#include "python/python.h"

static const struct {
    gk_dtype dtype;
    char letter;
    int number;
    const char *name;
} dtypes[] = {
    {{GK_INT, 1}, 'i', NPY_INT8, "int8"},
    {{GK_INT, 2}, 'i', NPY_INT16, "int16"},
    {{GK_INT, 4}, 'i', NPY_INT32, "int32"},
    {{GK_INT, 8}, 'i', NPY_INT64, "int64"},
    {{GK_UINT, 1}, 'u', NPY_UINT8, "uint8"},
    {{GK_UINT, 2}, 'u', NPY_UINT16, "uint16"},
    {{GK_UINT, 4}, 'u', NPY_UINT32, "uint32"},
    {{GK_UINT, 8}, 'u', NPY_UINT64, "uint64"},
    {{GK_FLOAT, 2}, 'f', NPY_FLOAT16, "float16"},
    {{GK_FLOAT, 4}, 'f', NPY_FLOAT32, "float32"},
    {{GK_FLOAT, 8}, 'f', NPY_FLOAT64, "float64"},
    {{GK_COMPLEX, 8}, 'c', NPY_COMPLEX64, "complex64"},
    {{GK_COMPLEX, 16}, 'c', NPY_COMPLEX128, "complex128"},
    {{GK_BOOL, 1}, 'b', NPY_BOOL, "bool"},
    {{GK_BFLOAT, 2}, '\0', NPY_NOTYPE, "bfloat16"},
};

enum { DTYPE_COUNT = sizeof dtypes / sizeof *dtypes };

static int index_of(gk_dtype dtype) {
    for (int at = 0; at < DTYPE_COUNT; at++)
        if (dtypes[at].dtype.kind == dtype.kind && dtypes[at].dtype.size == dtype.size)
            return at;
    return -1;
}

const char *gk_dtype_name(gk_dtype dtype) {
    int at = index_of(dtype);
    return at < 0 ? NULL : dtypes[at].name;
}

int gk_dtype_from_name(PyObject *name, void *dtype) {
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    for (int at = 0; text && at < DTYPE_COUNT; at++) {
        if (strcmp(text, dtypes[at].name) == 0) {
            *(gk_dtype *)dtype = dtypes[at].dtype;
            return true;
        }
    }
    return text && gk_expect(false, "the name of a dtype");
}

static bool is_bfloat16(PyArray_Descr *descr) {
    PyObject *name = PyType_GetName(descr->typeobj);
    bool matches = name && PyUnicode_CompareWithASCIIString(name, "bfloat16") == 0;
    Py_XDECREF(name);
    return matches;
}

bool gk_dtype_from_numpy(const char *name, PyArray_Descr *descr, gk_dtype *dtype) {
    bool added = PyTypeNum_ISUSERDEF(descr->type_num);
    for (int at = 0; at < DTYPE_COUNT; at++) {
        *dtype = dtypes[at].dtype;
        if (dtype->size == PyDataType_ELSIZE(descr) &&
            (added ? dtype->kind == GK_BFLOAT && is_bfloat16(descr)
                   : descr->kind == dtypes[at].letter))
            return true;
    }
    PyErr_Format(PyExc_TypeError,
                 "%s has dtype %.120S, but gpukit takes only bool, integers, and real or "
                 "complex floats of up to 64 bits",
                 name, descr);
    return false;
}

PyArray_Descr *gk_dtype_to_numpy(gk_dtype dtype) {
    if (dtype.kind != GK_BFLOAT)
        return PyArray_DescrFromType(dtypes[index_of(dtype)].number);
    PyObject *name = PyUnicode_FromString("bfloat16");
    PyArray_Descr *descr = NULL;
    if (name && !PyArray_DescrConverter(name, &descr))
        PyErr_SetString(PyExc_TypeError, "NumPy has no bfloat16: convert the array to float32 "
                                         "first, or import ml_dtypes");
    Py_XDECREF(name);
    return descr;
}

/* The arguments that the random job's wrappers share. gpukit/_core/random.pyi has their types. */
#ifndef GK_PYTHON_RANDOM_ARGUMENTS_H
#define GK_PYTHON_RANDOM_ARGUMENTS_H

#include "python/python.h"

#include "core/random/random.h"

#define GK_REPLAYS_REPEAT "its replays would repeat the same random numbers"

typedef struct gk_typed_sampler {
    gk_random_sampler sampler;
    PyArray_Descr *descr; /* Borrowed. */
    gk_dtype dtype;
} gk_typed_sampler;

/* From a _Distribution. -1, with an exception, for anything else. */
int gk_distribution_named(PyObject *name);

/* An O& converter from a _Sampler. */
int gk_import_sampler(PyObject *tuple, void *address);

/* An O& converter from a _Stream, whose increment is odd, to a gk_pcg64_stream. */
int gk_import_stream(PyObject *bytes, void *address);
PyObject *gk_export_stream(gk_pcg64_stream stream);

typedef struct gk_imported_law {
    gk_random_request request;
    gk_array arrays[2];
    PyArray_Descr *descr; /* Borrowed. */
} gk_imported_law;

bool gk_import_law(gk_call *call, PyObject *tuple, gk_imported_law *law);

/* gk_operand_output, which refuses a shape that is too big as NumPy does. */
PyObject *gk_random_output(gk_call *call, PyObject *out, const gk_array *model, gk_array *values);

#endif

/* What the Poisson job's wrappers share. gpukit/_core/poisson.pyi describes the records. */
#ifndef GK_PYTHON_POISSON_ARGUMENTS_H
#define GK_PYTHON_POISSON_ARGUMENTS_H

#include "python/python.h"

#include "core/poisson/poisson.h"

/* A converter for "O&". */
int gk_poisson_to_grid(PyObject *record, void *address);

/* A float, or an array of `points` elements for each of `systems`, or for them all. */
bool gk_poisson_import_input(gk_call *call, PyObject *object, int64_t points, int64_t systems,
                             gk_poisson_input *input);
/* rhs or u, whose leading axes give the number of systems. */
bool gk_poisson_import_batch(gk_call *call, PyObject *object, const gk_poisson_grid *grid,
                             gk_poisson_input *input, int64_t *systems);
/* Raises an error if the array does not end with it. */
bool gk_poisson_has_grid_shape(const gk_array *array, const gk_poisson_grid *grid);
/* From a tuple with the low and then the high side of each axis. */
bool gk_poisson_import_boundary(gk_call *call, PyObject *sides, const gk_poisson_grid *grid,
                                int64_t systems, gk_poisson_boundary_input *boundary);
bool gk_poisson_import_properties(gk_call *call, PyObject *record, const gk_poisson_grid *grid,
                                  gk_poisson_properties *properties);

bool gk_poisson_is_narrow_float(gk_dtype dtype);
/* Both are shaped like `model`. The second is float32 for narrow floats, and otherwise float64. */
PyObject *gk_poisson_new_float64(gk_call *call, gk_array model, gk_array *result);
PyObject *gk_poisson_new_result(gk_call *call, gk_array model, gk_array *result);

#endif

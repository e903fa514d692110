/* The arguments that the wrappers of both Monte Carlo engines take. */
#ifndef GK_PYTHON_MONTE_CARLO_ARGUMENTS_H
#define GK_PYTHON_MONTE_CARLO_ARGUMENTS_H

#include "python/python.h"

#include "core/array.h"
#include "core/ising/monte_carlo/monte_carlo.h"

gk_array gk_mc_vector_of(gk_dtype dtype, int64_t length);
bool gk_mc_import_array(gk_call *call, PyObject *object, gk_dtype dtype, int64_t size,
                        gk_array *array);
/* A clean array on the call's back end. `pointer` is the address of a pointer to its data. */
bool gk_mc_import_resident(gk_call *call, PyObject *object, gk_dtype dtype, int64_t size,
                           void *pointer);

/* From a Batch, which does not give the sites. */
bool gk_mc_import_batch(PyObject *record, gk_mc_batch *batch, gk_philox_key *key,
                        gk_mc_algorithm *algorithm);
/* From a Run. */
bool gk_mc_import_run(gk_call *call, PyObject *record, const gk_mc_batch *batch,
                      gk_array *temperatures, gk_mc_schedule *schedule);

PyObject *gk_mc_moments_fields(PyObject *module, PyObject *none);

#endif

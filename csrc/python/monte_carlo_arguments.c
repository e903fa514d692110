#include "python/monte_carlo_arguments.h"

static const char *const ALGORITHM_NAMES[] = {
    [GK_MC_HEAT_BATH] = "heat_bath",
    [GK_MC_METROPOLIS] = "metropolis",
    [GK_MC_SWENDSEN_WANG] = "swendsen_wang",
};

gk_array gk_mc_vector_of(gk_dtype dtype, int64_t length) {
    return (gk_array){.dtype = dtype, .ndim = 1, .shape = {length}};
}

bool gk_mc_import_array(gk_call *call, PyObject *object, gk_dtype dtype, int64_t size,
                        gk_array *array) {
    return gk_operand_input(call, "an argument", object, array) &&
           gk_expect(array->dtype.kind == dtype.kind && array->dtype.size == dtype.size &&
                         gk_array_size(array) == size,
                     "an array that suits the lattices");
}

bool gk_mc_import_resident(gk_call *call, PyObject *object, gk_dtype dtype, int64_t size,
                           void *pointer) {
    gk_array array;
    if (!gk_mc_import_array(call, object, dtype, size, &array))
        return false;
    memcpy(pointer, (const void *)&array.data, sizeof array.data);
    return gk_expect(size == 0 ||
                         (gk_is_clean(&array) && gk_home_of(&array) == call->context.backend),
                     "an array on the back end");
}

bool gk_mc_import_batch(PyObject *record, gk_mc_batch *batch, gk_philox_key *key,
                        gk_mc_algorithm *algorithm) {
    unsigned long long seed;
    const char *name;
    if (!gk_parse_record(
            record, "lllKs",
            GK_KEYS("lattices", "first_lattice", "sample_lattices", "seed", "algorithm"),
            &batch->lattices, &batch->first_lattice, &batch->sample_lattices, &seed, &name))
        return false;
    int found = GK_ENUM_FROM_NAME(name, ALGORITHM_NAMES);
    if (found < 0)
        return false;
    *algorithm = (gk_mc_algorithm)found;
    gk_philox_seed(key, seed);
    return gk_expect(batch->lattices > 0 && batch->sample_lattices > 0, "some lattices");
}

/* ---- A run ---- */

/* An array that the core writes in place, so that it keeps what a failed call had got to. */
static void *import_target(gk_call *call, PyObject *object, gk_dtype dtype, int64_t size) {
    gk_array array;
    bool suits = gk_mc_import_array(call, object, dtype, size, &array) &&
                 gk_expect(array.gpu == GK_NO_GPU && (size == 0 || gk_is_clean(&array)),
                           "a contiguous NumPy array");
    return suits ? array.data : NULL;
}

/* From a SeriesBuffers. The schedule's sweeps are set already. */
static bool import_series(gk_call *call, PyObject *record, int64_t lattices,
                          gk_mc_schedule *schedule) {
    PyObject *energy, *magnetization, *rows_done;
    if (!gk_parse_record(record, "OOO", GK_KEYS("energy", "magnetization", "rows_done"), &energy,
                         &magnetization, &rows_done))
        return false;
    int64_t size = lattices * gk_mc_count_measurements(*schedule->sweeps_done, schedule->last_sweep,
                                                       schedule->measure_every);
    schedule->energy = import_target(call, energy, GK_FLOAT64, size);
    schedule->magnetization =
        schedule->energy ? import_target(call, magnetization, GK_FLOAT64, size) : NULL;
    schedule->rows_done =
        schedule->magnetization ? import_target(call, rows_done, GK_INT64, 1) : NULL;
    return schedule->rows_done;
}

static bool import_moments(PyArrayObject *array, int64_t lattices, gk_mc_schedule *schedule) {
    schedule->moments = PyArray_DATA(array);
    return gk_expect(PyArray_ISCARRAY(array) && PyArray_ITEMSIZE(array) == sizeof(gk_mc_moments) &&
                         PyArray_SIZE(array) == lattices,
                     "an array of moments that suits the lattices");
}

bool gk_mc_import_run(gk_call *call, PyObject *record, const gk_mc_batch *batch,
                      gk_array *temperatures, gk_mc_schedule *schedule) {
    PyObject *temperature, *sweeps_done, *measurements;
    gk_mc_replicas *replicas = &schedule->replicas;
    int64_t last = batch->lattices - 1;
    *schedule = (gk_mc_schedule){0};
    if (!gk_parse_record(
            record, "OOlllllllO",
            GK_KEYS("temperatures", "sweeps_done", "last_sweep", "measure_every", "cluster_every",
                    "exchange_every", "order_every", "replicas", "ladder", "measurements"),
            &temperature, &sweeps_done, &schedule->last_sweep, &schedule->measure_every,
            &schedule->cluster_every, &schedule->exchange_every, &schedule->order_every,
            &replicas->count, &replicas->ladder, &measurements) ||
        !gk_expect(replicas->count > 0 && replicas->ladder > 0 &&
                       batch->lattices % replicas->ladder == 0,
                   "whole ladders") ||
        !gk_expect(!schedule->order_every ||
                       gk_mc_partner(*replicas, batch->first_lattice, last) == last,
                   "whole pairs of replicas") ||
        !gk_mc_import_array(call, temperature, GK_FLOAT64, batch->lattices, temperatures))
        return false;
    schedule->sweeps_done = import_target(call, sweeps_done, GK_INT64, 1);
    if (!schedule->sweeps_done)
        return false;
    return PyArray_Check(measurements)
               ? import_moments((PyArrayObject *)measurements, batch->lattices, schedule)
               : import_series(call, measurements, batch->lattices, schedule);
}

PyObject *gk_mc_moments_fields(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
#define FORMAT(name) "s"
#define NAME(name) , #name
    return Py_BuildValue("(" GK_MC_MOMENTS(FORMAT) ")" GK_MC_MOMENTS(NAME));
#undef FORMAT
#undef NAME
}

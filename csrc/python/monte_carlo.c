/* The wrappers of the multi-spin engine. gpukit/_core/monte_carlo.pyi has the signatures. */
#include "python/monte_carlo_arguments.h"

static const gk_dtype WORD = {GK_UINT, 4};

/* ---- Arguments ---- */

static bool import_system(gk_call *call, PyObject *record, gk_mc_system *system) {
    PyObject *batch, *shape, *signs;
    int64_t lengths[3];
    *system = (gk_mc_system){0};
    if (!gk_parse_record(record, "OOddO", GK_KEYS("batch", "shape", "coupling", "field", "signs"),
                         &batch, &shape, &system->coupling, &system->field, &signs) ||
        !gk_mc_import_batch(batch, &system->batch, &system->key, &system->algorithm))
        return false;
    int dimensions = PyArray_IntpFromSequence(shape, lengths, 3);
    bool is_valid = dimensions == 2 || dimensions == 3;
    for (int axis = 0; is_valid && axis < dimensions; axis++)
        is_valid = lengths[axis] > 0 && lengths[axis] % 2 == 0;
    if (!gk_expect(is_valid, "lattices with two or three even lengths"))
        return false;
    gk_mc_layout earlier_lattices =
        gk_mc_make_layout(system->batch.first_lattice, dimensions, lengths);
    system->first_word = (uint64_t)gk_mc_total_words(&earlier_lattices);
    system->first_packed_word = (uint64_t)gk_mc_total_packed_words(&earlier_lattices);
    system->layout = gk_mc_make_layout(system->batch.lattices, dimensions, lengths);
    system->batch.sites = gk_mc_lattice_sites(&system->layout);
    int64_t sign_words =
        gk_mc_sample_count(&system->batch) * 2 * dimensions * 2 * system->layout.colour_words;
    return signs == Py_None || gk_mc_import_resident(call, signs, WORD, sign_words, &system->signs);
}

static bool import_state(gk_call *call, PyObject *object, gk_mc_system *system) {
    return gk_mc_import_resident(call, object, WORD, gk_mc_total_words(&system->layout),
                                 &system->spins);
}

/* ---- Functions ---- */

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_mc_system system;
    PyObject *record, *initial;
    if (!PyArg_ParseTuple(args, "O&OO", gk_call_from_dispatch, &call, &record, &initial) ||
        !import_system(&call, record, &system))
        return NULL;
    gk_mc_pass_kind kind = initial == Py_None      ? GK_MC_START_RANDOM
                           : PyLong_Check(initial) ? GK_MC_START_PATTERN
                                                   : GK_MC_START_PACKED;
    uint32_t pattern =
        kind == GK_MC_START_PATTERN ? (uint32_t)PyLong_AsUnsignedLongMask(initial) : 0;
    gk_array packed, words, model = gk_mc_vector_of(WORD, gk_mc_total_words(&system.layout));
    if (kind == GK_MC_START_PACKED &&
        !gk_mc_import_array(&call, initial, WORD, gk_mc_total_packed_words(&system.layout),
                            &packed))
        return NULL;
    PyObject *state = gk_operand_output(&call, Py_None, &model, &words);
    return gk_result_if(
        state && import_state(&call, state, &system) &&
            GK_RUN(&call, gk_mc_start(&call.context, &system, kind, pattern, &packed)),
        state);
}

static PyObject *read_state(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_mc_system system;
    PyObject *record, *state;
    int packed;
    if (!PyArg_ParseTuple(args, "O&OOp", gk_call_from_dispatch, &call, &record, &state, &packed) ||
        !import_system(&call, record, &system) || !import_state(&call, state, &system))
        return NULL;
    const gk_mc_layout *layout = &system.layout;
    gk_array out;
    gk_array model = packed ? gk_mc_vector_of(WORD, gk_mc_total_packed_words(layout))
                            : gk_mc_vector_of((gk_dtype){GK_INT, 1},
                                              layout->lattices * gk_mc_lattice_sites(layout));
    PyObject *result = gk_operand_host(&call, &model, &out);
    return gk_result_if(
        result &&
            GK_RUN(&call, packed ? gk_mc_read_packed(&call.context, &system, &out)
                                 : gk_mc_read_spins(&call.context, &system, (int8_t *)out.data)),
        result);
}

static PyObject *simulate(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_mc_system system;
    gk_mc_schedule schedule;
    PyObject *record, *state, *run;
    gk_array temperatures;
    if (!PyArg_ParseTuple(args, "O&OOO", gk_call_from_dispatch, &call, &record, &state, &run) ||
        !import_system(&call, record, &system) || !import_state(&call, state, &system) ||
        !gk_mc_import_run(&call, run, &system.batch, &temperatures, &schedule) ||
        !gk_expect(!system.signs ||
                       (system.algorithm != GK_MC_SWENDSEN_WANG && !schedule.cluster_every),
                   "no clusters beside signs") ||
        !GK_RUN(&call, gk_mc_simulate_multispin(&call.context, &system, &temperatures, &schedule)))
        return NULL;
    Py_RETURN_NONE;
}

PyMethodDef gk_mc_functions[] = {
    {"moments_fields", gk_mc_moments_fields, METH_NOARGS, NULL},
    {"start", start, METH_VARARGS, NULL},
    {"read", read_state, METH_VARARGS, NULL},
    {"simulate", simulate, METH_VARARGS, NULL},
    {0},
};

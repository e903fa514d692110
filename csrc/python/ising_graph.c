/* The wrappers of the general engine. gpukit/_core/ising_graph.pyi has the signatures. */
#include "python/monte_carlo_arguments.h"

#include "core/ising/monte_carlo/graph/search.h"

static const gk_dtype INT32 = {GK_INT, 4}, INT8 = {GK_INT, 1}, BYTE = {GK_UINT, 1};

/* ---- Arguments ---- */

/* The package has made every index in it, and checked it. */
static bool import_graph(gk_call *call, PyObject *record, int64_t samples, gk_mc_graph *graph) {
    PyObject *colours, *starts, *edges, *fields, *all_up, *units, *places, *parities, *matrix;
    *graph = (gk_mc_graph){0};
    if (!gk_parse_record(record, "iiiiidOOOOOOOOO",
                         GK_KEYS("sites", "edge_count", "colour_count", "largest_class",
                                 "serial_edges", "constant", "colours", "edge_starts", "edges",
                                 "fields", "all_up_fields", "units", "places", "parities",
                                 "matrix"),
                         &graph->sites, &graph->edge_count, &graph->colour_count,
                         &graph->largest_class, &graph->serial_edges, &graph->constant, &colours,
                         &starts, &edges, &fields, &all_up, &units, &places, &parities, &matrix))
        return false;
    int64_t sites = graph->sites, padded = gk_mc_padded_sites(graph);
    return gk_mc_import_resident(call, colours, INT32, 2 * (int64_t)graph->colour_count,
                                 &graph->colours) &&
           gk_mc_import_resident(call, starts, INT32, sites + 1, &graph->edge_starts) &&
           gk_mc_import_resident(call, edges, INT32, 2 * samples * graph->edge_count,
                                 &graph->edges) &&
           gk_mc_import_resident(call, fields, INT32, samples * sites, &graph->fields) &&
           gk_mc_import_resident(call, all_up, INT32, samples * sites, &graph->all_up_fields) &&
           gk_mc_import_resident(call, units, GK_FLOAT64, samples, &graph->units) &&
           gk_mc_import_resident(call, places, INT32, sites, &graph->places) &&
           gk_mc_import_resident(call, parities, BYTE, padded, &graph->parities) &&
           (matrix == Py_None ||
            gk_mc_import_resident(call, matrix, INT32, samples * sites * padded, &graph->matrix));
}

static bool import_system(gk_call *call, PyObject *record, gk_mc_graph_system *system) {
    PyObject *batch, *graph;
    *system = (gk_mc_graph_system){0};
    if (!gk_parse_record(record, "OO", GK_KEYS("batch", "graph"), &batch, &graph) ||
        !gk_mc_import_batch(batch, &system->batch, &system->key, &system->algorithm) ||
        !import_graph(call, graph, gk_mc_sample_count(&system->batch), &system->graph))
        return false;
    system->batch.sites = system->graph.sites;
    system->groups = gk_mc_group_count(&system->batch);
    return true;
}

static gk_array state_model(const gk_mc_graph_system *system) {
    return gk_mc_vector_of(BYTE, system->groups * gk_mc_padded_sites(&system->graph));
}

static bool import_state(gk_call *call, PyObject *object, gk_mc_graph_system *system) {
    return gk_mc_import_resident(call, object, BYTE, state_model(system).shape[0], &system->spins);
}

static PyObject *new_state(gk_call *call, gk_mc_graph_system *system) {
    gk_array model = state_model(system), bytes;
    PyObject *state = gk_operand_output(call, Py_None, &model, &bytes);
    return gk_result_if(state && import_state(call, state, system), state);
}

/* ---- The engine ---- */

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_mc_graph_system system;
    PyObject *record, *initial;
    gk_array spins;
    if (!PyArg_ParseTuple(args, "O&OO", gk_call_from_dispatch, &call, &record, &initial) ||
        !import_system(&call, record, &system))
        return NULL;
    bool is_given = initial != Py_None;
    if (is_given && !gk_mc_import_array(&call, initial, INT8,
                                        system.batch.lattices * system.batch.sites, &spins))
        return NULL;
    PyObject *state = new_state(&call, &system);
    return gk_result_if(
        state && GK_RUN(&call, gk_mc_start_graph(&call.context, &system, is_given ? &spins : NULL)),
        state);
}

static PyObject *read_state(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_mc_graph_system system;
    PyObject *record, *state;
    if (!PyArg_ParseTuple(args, "O&OO", gk_call_from_dispatch, &call, &record, &state) ||
        !import_system(&call, record, &system) || !import_state(&call, state, &system))
        return NULL;
    gk_array model = gk_mc_vector_of(INT8, system.batch.lattices * system.batch.sites), spins;
    PyObject *result = gk_operand_output(&call, Py_None, &model, &spins);
    return gk_result_if(result && GK_RUN(&call, gk_mc_read_graph(&call.context, &system, &spins)),
                        result);
}

static PyObject *simulate(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_mc_graph_system system;
    gk_mc_schedule schedule;
    PyObject *record, *state, *run;
    gk_array temperatures;
    if (!PyArg_ParseTuple(args, "O&OOO", gk_call_from_dispatch, &call, &record, &state, &run) ||
        !import_system(&call, record, &system) || !import_state(&call, state, &system) ||
        !gk_mc_import_run(&call, run, &system.batch, &temperatures, &schedule) ||
        !GK_RUN(&call, gk_mc_simulate_graph(&call.context, &system, &temperatures, &schedule)))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *anneal(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_mc_graph_system system;
    PyObject *record;
    PyArrayObject *schedule;
    gk_array temperatures;
    if (!PyArg_ParseTuple(args, "O&OO!", gk_call_from_dispatch, &call, &record, &PyArray_Type,
                          &schedule) ||
        !import_system(&call, record, &system) ||
        !gk_mc_import_array(&call, (PyObject *)schedule, GK_FLOAT64, PyArray_SIZE(schedule),
                            &temperatures))
        return NULL;
    PyObject *state = new_state(&call, &system);
    return gk_result_if(state && GK_RUN(&call, gk_mc_anneal(&call.context, &system, &temperatures)),
                        state);
}

/* ---- The model ---- */

static bool import_terms(gk_call *call, PyObject *record, gk_mc_terms *terms) {
    PyObject *ends, *couplings, *fields;
    return gk_parse_record(
               record, "llldOOO",
               GK_KEYS("samples", "sites", "bonds", "constant", "ends", "couplings", "fields"),
               &terms->samples, &terms->sites, &terms->bonds, &terms->constant, &ends, &couplings,
               &fields) &&
           gk_mc_import_resident(call, ends, INT32, 2 * terms->bonds, &terms->ends) &&
           gk_mc_import_resident(call, couplings, GK_FLOAT64, terms->samples * terms->bonds,
                                 &terms->couplings) &&
           gk_mc_import_resident(call, fields, GK_FLOAT64, terms->samples * terms->sites,
                                 &terms->fields);
}

static PyObject *energy(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_mc_terms terms;
    PyObject *record, *object;
    int64_t lattices;
    gk_array spins, energies;
    if (!PyArg_ParseTuple(args, "O&OOl", gk_call_from_dispatch, &call, &record, &object,
                          &lattices) ||
        !import_terms(&call, record, &terms) ||
        !gk_expect(lattices > 0 && lattices % terms.samples == 0,
                   "as many lattices of each sample") ||
        !gk_mc_import_array(&call, object, INT8, lattices * terms.sites, &spins))
        return NULL;
    gk_array model = gk_mc_vector_of(GK_FLOAT64, lattices);
    PyObject *result = gk_operand_host(&call, &model, &energies);
    return gk_result_if(
        result && GK_RUN(&call, gk_mc_total_energy(&call.context, &terms, &spins, &energies)),
        result);
}

static PyObject *colour(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    int32_t sites, *edge_starts, *neighbours, *order;
    PyObject *starts_object, *neighbours_object, *order_object;
    gk_call_init(&call, GK_NO_GPU);
    if (!PyArg_ParseTuple(args, "iOOO", &sites, &starts_object, &neighbours_object,
                          &order_object) ||
        !gk_mc_import_resident(&call, starts_object, INT32, (int64_t)sites + 1, &edge_starts) ||
        !gk_mc_import_resident(&call, neighbours_object, INT32, edge_starts[sites], &neighbours) ||
        !gk_mc_import_resident(&call, order_object, INT32, sites, &order))
        return NULL;
    gk_array model = gk_mc_vector_of(INT32, sites), colours;
    PyObject *result = gk_operand_host(&call, &model, &colours);
    return gk_result_if(
        result && GK_RUN(&call, gk_mc_colour_greedily(&call.context, sites, edge_starts, neighbours,
                                                      order, (int32_t *)colours.data)),
        result);
}

static PyObject *satisfy(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_mc_graph graph;
    PyObject *record;
    int64_t samples;
    int with_fields;
    bool is_frustrated;
    gk_call_init(&call, GK_NO_GPU);
    if (!PyArg_ParseTuple(args, "Olp", &record, &samples, &with_fields) ||
        !import_graph(&call, record, samples, &graph))
        return NULL;
    gk_array model = gk_mc_vector_of(INT8, samples * graph.sites), spins;
    PyObject *result = gk_operand_host(&call, &model, &spins);
    if (!result || !GK_RUN(&call, gk_mc_satisfy(&call.context, &graph, samples, with_fields,
                                                (int8_t *)spins.data, &is_frustrated)))
        return gk_result_if(false, result);
    if (!is_frustrated)
        return result;
    Py_DECREF(result);
    Py_RETURN_NONE;
}

PyMethodDef gk_ising_graph_functions[] = {
    {"start", start, METH_VARARGS, NULL},       {"read", read_state, METH_VARARGS, NULL},
    {"simulate", simulate, METH_VARARGS, NULL}, {"anneal", anneal, METH_VARARGS, NULL},
    {"energy", energy, METH_VARARGS, NULL},     {"colour", colour, METH_VARARGS, NULL},
    {"satisfy", satisfy, METH_VARARGS, NULL},   {0},
};

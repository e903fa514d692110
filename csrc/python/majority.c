/* The majority rule's wrappers. gpukit/_core/majority.pyi has the signatures. */
#include "python/python.h"

#include "core/array.h"
#include "core/ising/majority/majority.h"

static const char RULE_CAPSULE[] = "gpukit.majority.rule";

static void destroy_rule(PyObject *capsule) {
    gk_majority_rule *rule = PyCapsule_GetPointer(capsule, RULE_CAPSULE);
    GK_WITHOUT_GIL(gk_majority_rule_destroy(rule));
    free(rule);
}

static PyObject *make_rule(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *sequence;
    long long threshold;
    int64_t weights[GK_MAJORITY_SITES];
    if (!PyArg_ParseTuple(args, "OL", &sequence, &threshold))
        return NULL;
    if (PyArray_IntpFromSequence(sequence, weights, GK_MAJORITY_SITES) != GK_MAJORITY_SITES)
        return PyErr_Format(PyExc_ValueError, "expected %d whole weights", GK_MAJORITY_SITES);
    gk_majority_rule *rule = malloc(sizeof *rule);
    if (!rule)
        return PyErr_NoMemory();
    gk_majority_rule_init(rule, weights, threshold);
    PyObject *capsule = PyCapsule_New(rule, RULE_CAPSULE, destroy_rule);
    if (!capsule)
        free(rule);
    return capsule;
}

static int to_rule(PyObject *capsule, void *rule) {
    *(gk_majority_rule **)rule = PyCapsule_GetPointer(capsule, RULE_CAPSULE);
    return *(gk_majority_rule **)rule != NULL;
}

static PyObject *describe_rule(PyObject *Py_UNUSED(module), PyObject *capsule) {
    gk_majority_rule *rule;
    if (!to_rule(capsule, &rule))
        return NULL;
    const gk_majority_vote *vote = gk_majority_best_vote(rule);
    return Py_BuildValue("{s:N,s:i}", "weights", gk_tuple_of(vote->weights, GK_MAJORITY_SITES),
                         "gate_count", vote->circuit.gate_count);
}

static bool import_spins(gk_call *call, PyObject *object, gk_array *spins) {
    if (!gk_operand_input(call, "spins", object, spins))
        return false;
    gk_kind kind = spins->dtype.kind;
    return gk_expect(spins->ndim >= 2 && (kind == GK_INT || kind == GK_FLOAT || kind == GK_BFLOAT),
                     "lattices of a signed or float dtype");
}

static PyObject *evolve(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_majority_rule *rule;
    PyObject *input, *out;
    long long steps;
    gk_array spins, evolved;
    if (!PyArg_ParseTuple(args, "O&O&OLO", gk_call_from_dispatch, &call, to_rule, &rule, &input,
                          &steps, &out) ||
        !import_spins(&call, input, &spins))
        return NULL;
    call.context.never_waits = gk_majority_never_waits(steps);
    PyObject *result = gk_operand_output(&call, out, &spins, &evolved);
    return gk_result_if(
        result && GK_RUN(&call, gk_majority_evolve(&call.context, rule, &spins, steps, &evolved)),
        result);
}

static PyObject *settle(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_majority_rule *rule;
    PyObject *input;
    long long max_steps;
    gk_array spins, settled, steps, periods;
    if (!PyArg_ParseTuple(args, "O&O&OL", gk_call_from_dispatch, &call, to_rule, &rule, &input,
                          &max_steps) ||
        !import_spins(&call, input, &spins))
        return NULL;
    gk_array batch = spins;
    batch.ndim -= 2;
    batch.dtype = GK_INT64;

    PyObject *spins_object = gk_operand_output(&call, Py_None, &spins, &settled);
    PyObject *steps_object = spins_object ? gk_operand_host(&call, &batch, &steps) : NULL;
    PyObject *periods_object = steps_object ? gk_operand_host(&call, &batch, &periods) : NULL;
    PyObject *result = Py_BuildValue("{s:N,s:N,s:N}", "spins", spins_object, "steps", steps_object,
                                     "period", periods_object);
    return gk_result_if(
        periods_object && result &&
            GK_RUN(&call, gk_majority_settle(&call.context, rule, &spins, max_steps, &settled,
                                             (int64_t *)steps.data, (int64_t *)periods.data)),
        result);
}

PyMethodDef gk_majority_functions[] = {
    {"make_rule", make_rule, METH_VARARGS, NULL},
    {"describe_rule", describe_rule, METH_O, NULL},
    {"evolve", evolve, METH_VARARGS, NULL},
    {"settle", settle, METH_VARARGS, NULL},
    {0},
};

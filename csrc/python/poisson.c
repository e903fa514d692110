/* The wrappers of Poisson solves. gpukit/_core/poisson.pyi has the signatures. */
#include "python/poisson_arguments.h"

#include "core/array.h"

static const char *const METHOD_NAMES[] = {
    [GK_POISSON_DIRECT] = "direct",       [GK_POISSON_MULTIGRID] = "multigrid",
    [GK_POISSON_JACOBI] = "jacobi",       [GK_POISSON_GAUSS_SEIDEL] = "gauss_seidel",
    [GK_POISSON_RED_BLACK] = "red_black", [GK_POISSON_BLOCK_JACOBI] = "block_jacobi",
};

static int to_statistics(PyObject *record, void *address) {
    gk_poisson_statistics *statistics = address;
    int has_closed_faces = false;
    bool parsed = gk_parse_record(
        record, "dllp",
        GK_KEYS("mean_coefficient", "insulators", "fixed_points", "has_closed_faces"),
        &statistics->mean_coefficient, &statistics->insulators, &statistics->fixed_points,
        &has_closed_faces);
    statistics->has_closed_faces = has_closed_faces;
    return parsed;
}

static int to_limits(PyObject *record, void *address) {
    gk_poisson_limits *limits = address;
    return gk_parse_record(record, "ddl", GK_KEYS("rtol", "atol", "maxiter"), &limits->rtol,
                           &limits->atol, &limits->maxiter);
}

/* ---- Set-up ---- */

static PyObject *copy_property(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *object;
    gk_poisson_input given;
    if (!PyArg_ParseTuple(args, "O&O", gk_call_from_dispatch, &call, &object) ||
        !gk_operand_input(&call, "an array", object, &given.array) ||
        !gk_poisson_import_input(&call, object, gk_array_size(&given.array), 1, &given))
        return NULL;
    gk_array copy;
    double least, largest;
    PyObject *result = gk_poisson_new_float64(&call, given.array, &copy);
    if (!result ||
        !GK_RUN(&call, gk_poisson_copy_property(&call.context, &given, &copy, &least, &largest)))
        return gk_result_if(false, result);
    return Py_BuildValue("{s:N,s:d,s:d}", "values", result, "least", least, "largest", largest);
}

static PyObject *make_resistivity(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_poisson_grid grid;
    PyObject *record, *coefficient_object, *fixed_object;
    gk_poisson_properties properties;
    gk_poisson_input coefficient, fixed;
    if (!PyArg_ParseTuple(args, "O&O&OOO", gk_call_from_dispatch, &call, gk_poisson_to_grid, &grid,
                          &record, &coefficient_object, &fixed_object) ||
        !gk_poisson_import_properties(&call, record, &grid, &properties) ||
        !gk_poisson_import_input(&call, coefficient_object, grid.box.points, 1, &coefficient) ||
        !gk_poisson_import_input(&call, fixed_object, grid.box.points, 1, &fixed))
        return NULL;
    gk_array model = {.dtype = GK_FLOAT64, .ndim = 1, .shape = {grid.box.points}}, resistivity;
    gk_poisson_statistics found;
    PyObject *result = gk_operand_output(&call, Py_None, &model, &resistivity);
    if (!result ||
        !GK_RUN(&call, gk_poisson_make_resistivity(&call.context, &grid, &properties, &coefficient,
                                                   &fixed, &resistivity, &found)))
        return gk_result_if(false, result);
    return Py_BuildValue("{s:N,s:d,s:l,s:l}", "values", result, "mean_coefficient",
                         found.mean_coefficient, "insulators", found.insulators, "fixed_points",
                         found.fixed_points);
}

static const char SOLVER[] = "gpukit.poisson.solver";

/* A solver, and what it was made for, which each solve must match. */
typedef struct {
    gk_poisson_solver *solver;
    gk_poisson_grid grid;
    const gk_backend *backend;
} solver_handle;

static void destroy_solver(PyObject *capsule) {
    solver_handle *handle = PyCapsule_GetPointer(capsule, SOLVER);
    GK_WITHOUT_GIL(gk_poisson_destroy(handle->solver));
    free(handle);
}

static PyObject *make_solver(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_poisson_problem problem = {0};
    const char *method_name;
    PyObject *record;
    gk_poisson_properties properties;
    if (!PyArg_ParseTuple(args, "O&O&sdOO&", gk_call_from_dispatch, &call, gk_poisson_to_grid,
                          &problem.grid, &method_name, &problem.omega, &record, to_statistics,
                          &problem.statistics) ||
        !gk_poisson_import_properties(&call, record, &problem.grid, &properties))
        return NULL;
    int method = GK_ENUM_FROM_NAME(method_name, METHOD_NAMES);
    if (method < 0)
        return NULL;
    problem.method = (gk_poisson_method)method;
    call.context.must_complete = true; /* So that solves on any stream find it ready. */

    solver_handle *handle = malloc(sizeof *handle);
    if (!handle)
        return PyErr_NoMemory();
    *handle = (solver_handle){.grid = problem.grid, .backend = call.context.backend};
    PyObject *capsule = PyCapsule_New(handle, SOLVER, destroy_solver);
    if (!capsule) {
        free(handle);
        return NULL;
    }
    return gk_result_if(
        GK_RUN(&call, gk_poisson_create(&call.context, &problem, &properties, &handle->solver)),
        capsule);
}

/* ---- Reports ---- */

static PyObject *history_of(const gk_poisson_report *report) {
    npy_intp length = report->iterations + 1;
    PyObject *history = PyArray_ZEROS(1, &length, NPY_DOUBLE, 0);
    if (history && report->history)
        memcpy(PyArray_DATA((PyArrayObject *)history), report->history,
               (size_t)length * sizeof(double));
    return history;
}

static PyObject *trouble_of(const gk_poisson_report *report) {
    if (!report->is_new || (report->converged && report->imbalance == 0))
        Py_RETURN_NONE;
    return Py_BuildValue("{s:d,s:N,s:N,s:l}", "imbalance", report->imbalance, "weights_by_volume",
                         PyBool_FromLong(report->weights_by_volume), "has_bad_input",
                         PyBool_FromLong(report->has_bad_input), "maxiter", report->maxiter);
}

static PyObject *record_of(const gk_poisson_report *report) {
    return Py_BuildValue("{s:N,s:N,s:N,s:N}", "converged", PyBool_FromLong(report->converged),
                         "history", history_of(report), "may_change",
                         PyBool_FromLong(report->may_change), "trouble", trouble_of(report));
}

static PyObject *read_late_report(gk_poisson_late_report *late) {
    gk_call call;
    gk_call_init(&call, gk_poisson_gpu_to_await(late));
    if (call.context.gpu != GK_NO_GPU &&
        !GK_RUN_UNORDERED(&call, gk_poisson_await_report(&call.context, late)))
        return NULL;
    gk_poisson_report report;
    gk_status status = gk_poisson_read_report(&call.context, late, &report);
    PyObject *record = status == GK_OK ? record_of(&report) : gk_raise(&call.context, status);
    free(report.history);
    return record;
}

static const char LATE_REPORT[] = "gpukit.poisson.late_report";

static void release_report(PyObject *capsule) {
    gk_poisson_release_report(PyCapsule_GetPointer(capsule, LATE_REPORT));
}

static PyObject *read_capsule(PyObject *capsule, PyObject *Py_UNUSED(none)) {
    return read_late_report(PyCapsule_GetPointer(capsule, LATE_REPORT));
}

/* Takes over `late`, even if it fails. Gives a function that reads it. */
static PyObject *reader_of(gk_poisson_late_report *late) {
    static PyMethodDef reader = {"read_report", read_capsule, METH_NOARGS, NULL};
    PyObject *capsule = PyCapsule_New(late, LATE_REPORT, release_report);
    if (!capsule) {
        gk_poisson_release_report(late);
        return NULL;
    }
    PyObject *function = PyCFunction_New(&reader, capsule);
    Py_DECREF(capsule);
    return function;
}

/* Takes over `report->late`. */
static PyObject *record_or_reader_of(const gk_poisson_report *report) {
    if (!report->late)
        return record_of(report);
    if (gk_poisson_gpu_to_await(report->late) != GK_NO_GPU)
        return reader_of(report->late);
    PyObject *record = read_late_report(report->late);
    gk_poisson_release_report(report->late);
    return record;
}

static PyObject *take_unread_report(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    gk_poisson_late_report *late = gk_poisson_take_unread_report();
    return late ? reader_of(late) : Py_NewRef(Py_None);
}

/* ---- Solving ---- */

static bool import_solve_inputs(gk_call *call, PyObject *record, const gk_poisson_grid *grid,
                                gk_poisson_solve_inputs *inputs) {
    PyObject *properties, *rhs, *fixed_values, *guess, *estimate, *sides;
    int64_t points = grid->box.points, systems;
    int is_adjoint = false;
    bool imported =
        gk_parse_record(record, "OOOOOOp",
                        GK_KEYS("properties", "rhs", "fixed_values", "guess", "estimate", "sides",
                                "is_adjoint"),
                        &properties, &rhs, &fixed_values, &guess, &estimate, &sides, &is_adjoint) &&
        gk_poisson_import_batch(call, rhs, grid, &inputs->rhs, &systems) &&
        gk_poisson_import_boundary(call, sides, grid, systems, &inputs->boundary) &&
        gk_poisson_import_properties(call, properties, grid, &inputs->properties) &&
        gk_poisson_import_input(call, fixed_values, points, systems, &inputs->fixed_values) &&
        gk_poisson_import_input(call, guess, points, systems, &inputs->guess) &&
        gk_poisson_import_input(call, estimate, points, systems, &inputs->estimate);
    inputs->is_adjoint = is_adjoint;
    const gk_array *values = &inputs->estimate.array;
    return imported &&
           gk_expect(!inputs->estimate.is_array || (gk_same_shape(values, &inputs->rhs.array) &&
                                                    values->dtype.size == sizeof(double)),
                     "a float64 estimate of u");
}

static PyObject *solve(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *capsule, *record;
    gk_poisson_limits limits;
    if (!PyArg_ParseTuple(args, "O&OOO&", gk_call_from_dispatch, &call, &capsule, &record,
                          to_limits, &limits))
        return NULL;
    const solver_handle *handle = PyCapsule_GetPointer(capsule, SOLVER);
    gk_poisson_solve_inputs inputs;
    if (!handle || !gk_expect(handle->backend == call.context.backend, "the solver's back end") ||
        !import_solve_inputs(&call, record, &handle->grid, &inputs))
        return NULL;
    call.context.never_waits = gk_poisson_never_waits(&call.context, handle->solver);
    gk_array u, float64_u, low_u;
    PyObject *result = gk_poisson_new_result(&call, inputs.rhs.array, &u);
    if (!result)
        return NULL;
    /* A solution may use these on any stream, which only gpukit's own memory keeps in order. */
    call.allocate = NULL;
    bool is_narrow = gk_poisson_is_narrow_float(u.dtype);
    bool may_have_remainder = gk_poisson_may_have_remainder(handle->solver);
    PyObject *unrounded =
        is_narrow ? gk_poisson_new_float64(&call, u, &float64_u) : Py_NewRef(Py_None);
    PyObject *remainder = unrounded && may_have_remainder ? gk_poisson_new_float64(&call, u, &low_u)
                                                          : Py_NewRef(Py_None);
    gk_poisson_outputs outputs = {.u = is_narrow ? &float64_u : &u,
                                  .narrowed = is_narrow ? &u : NULL,
                                  .remainder = may_have_remainder ? &low_u : NULL};
    gk_poisson_report report = {0};
    if (unrounded && remainder &&
        GK_RUN(&call, gk_poisson_solve(&call.context, handle->solver, &inputs, &limits, &outputs,
                                       &report))) {
        result = Py_BuildValue("{s:N,s:O,s:O,s:N}", "u", result, "unrounded", unrounded,
                               "remainder", report.has_remainder ? remainder : Py_None, "report",
                               record_or_reader_of(&report));
    } else {
        gk_poisson_release_report(report.late);
        result = gk_result_if(false, result);
    }
    Py_XDECREF(unrounded);
    Py_XDECREF(remainder);
    free(report.history);
    return result;
}

PyMethodDef gk_poisson_functions[] = {
    {"copy_property", copy_property, METH_VARARGS, NULL},
    {"make_resistivity", make_resistivity, METH_VARARGS, NULL},
    {"make_solver", make_solver, METH_VARARGS, NULL},
    {"solve", solve, METH_VARARGS, NULL},
    {"take_unread_report", take_unread_report, METH_NOARGS, NULL},
    {0},
};

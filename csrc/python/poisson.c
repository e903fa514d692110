/* The Poisson job's wrappers. gpukit/_core/poisson.pyi has the signatures. */
#include "python/python.h"

#include "core/array.h"
#include "core/poisson/poisson.h"

/* ---- Arguments ---- */

static const char *const CONDITION_NAMES[] = {
    [GK_POISSON_DIRICHLET] = "Dirichlet",
    [GK_POISSON_NEUMANN] = "Neumann",
    [GK_POISSON_PERIODIC] = "periodic",
};

static const char *const METHOD_NAMES[] = {
    [GK_POISSON_DIRECT] = "direct",       [GK_POISSON_MULTIGRID] = "multigrid",
    [GK_POISSON_JACOBI] = "jacobi",       [GK_POISSON_GAUSS_SEIDEL] = "gauss_seidel",
    [GK_POISSON_RED_BLACK] = "red_black", [GK_POISSON_BLOCK_JACOBI] = "block_jacobi",
};

static bool parse_axis(PyObject *record, int axis, gk_poisson_grid *grid) {
    const char *names[2];
    if (!gk_parse_record(record, "ldss", GK_KEYS("length", "spacing", "low", "high"),
                         &grid->box.shape[axis], &grid->spacing[axis], &names[GK_LOW],
                         &names[GK_HIGH]))
        return false;
    for (int end = GK_LOW; end <= GK_HIGH; end++) {
        int condition = GK_ENUM_FROM_NAME(names[end], CONDITION_NAMES);
        if (condition < 0)
            return false;
        grid->sides[axis][end].condition = (gk_poisson_condition)condition;
    }
    return true;
}

static int to_grid(PyObject *record, void *address) {
    gk_poisson_grid *grid = address;
    PyObject *axes;
    int cell_centred;
    if (!gk_parse_record(record, "O!pdd", GK_KEYS("axes", "cell_centred", "coefficient", "shift"),
                         &PyTuple_Type, &axes, &cell_centred, &grid->coefficient, &grid->shift) ||
        !gk_expect(PyTuple_Size(axes) == 2 || PyTuple_Size(axes) == 3, "2 or 3 axes"))
        return 0;
    grid->first_axis = GK_AXES - (int)PyTuple_Size(axes);
    for (int axis = grid->first_axis; axis < GK_AXES; axis++)
        if (!parse_axis(PyTuple_GetItem(axes, axis - grid->first_axis), axis, grid))
            return 0;
    gk_poisson_complete_grid(grid, cell_centred);
    return 1;
}

static int to_statistics(PyObject *record, void *address) {
    gk_poisson_statistics *statistics = address;
    return gk_parse_record(record, "dll", GK_KEYS("mean_coefficient", "insulators", "fixed_points"),
                           &statistics->mean_coefficient, &statistics->insulators,
                           &statistics->fixed_points);
}

static int to_limits(PyObject *record, void *address) {
    gk_poisson_limits *limits = address;
    return gk_parse_record(record, "ddl", GK_KEYS("rtol", "atol", "maxiter"), &limits->rtol,
                           &limits->atol, &limits->maxiter);
}

static bool is_real(gk_dtype dtype) { return dtype.kind != GK_COMPLEX && dtype.size <= 8; }

/* A float, or an array of `points` elements for each of `systems`, or for them all. */
static bool import_input(gk_call *call, PyObject *object, int64_t points, int64_t systems,
                         gk_poisson_input *input) {
    input->is_array = !PyFloat_Check(object);
    input->constant = input->is_array ? 0 : PyFloat_AsDouble(object);
    if (!input->is_array)
        return true;
    if (!gk_operand_input(call, "an array", object, &input->array))
        return false;
    int64_t size = gk_array_size(&input->array);
    return gk_expect(is_real(input->array.dtype) && (size == points || size == points * systems),
                     "a real array that fits the grid");
}

/* rhs or u, whose leading axes give the number of systems. */
static bool import_batch(gk_call *call, PyObject *object, const gk_poisson_grid *grid,
                         gk_poisson_input *input, int64_t *systems) {
    if (!gk_operand_input(call, "rhs", object, &input->array))
        return false;
    *systems = 1;
    for (int axis = 0; axis < input->array.ndim - (GK_AXES - grid->first_axis); axis++)
        *systems *= input->array.shape[axis];
    return import_input(call, object, grid->box.points * *systems, 1, input);
}

/* From a tuple with the low and then the high side of each axis. */
static bool import_boundary(gk_call *call, PyObject *sides, const gk_poisson_grid *grid,
                            int64_t systems, gk_poisson_boundary_input *boundary) {
    const int64_t *shape = grid->box.shape;
    for (int axis = grid->first_axis; axis < GK_AXES; axis++) {
        int64_t points = shape[(axis + 1) % GK_AXES] * shape[(axis + 2) % GK_AXES];
        for (int end = GK_LOW; end <= GK_HIGH; end++) {
            PyObject *side = PyTuple_GetItem(sides, 2 * (axis - grid->first_axis) + end);
            if (!side || !import_input(call, side, points, systems, &boundary->sides[axis][end]))
                return false;
        }
    }
    return true;
}

static bool is_narrow_float(gk_dtype dtype) {
    return (dtype.kind == GK_FLOAT || dtype.kind == GK_BFLOAT) && dtype.size < 8;
}

static PyObject *new_float64(gk_call *call, gk_array model, gk_array *result) {
    model.dtype = GK_FLOAT64;
    return gk_result_new(call, &model, result);
}

/* Shaped like `model`: float32 for narrow floats, and otherwise float64. */
static PyObject *new_result(gk_call *call, gk_array model, gk_array *result) {
    model.dtype = is_narrow_float(model.dtype) ? (gk_dtype){GK_FLOAT, 4} : GK_FLOAT64;
    return gk_result_new(call, &model, result);
}

/* ---- Set-up ---- */

static PyObject *make_resistivity(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_poisson_grid grid;
    PyObject *coefficient_object, *fixed_object;
    gk_poisson_input coefficient, fixed;
    if (!PyArg_ParseTuple(args, "O&O&OO", gk_call_from_dispatch, &call, to_grid, &grid,
                          &coefficient_object, &fixed_object) ||
        !import_input(&call, coefficient_object, grid.box.points, 1, &coefficient) ||
        !import_input(&call, fixed_object, grid.box.points, 1, &fixed))
        return NULL;
    gk_array model = {.dtype = GK_FLOAT64, .ndim = 1, .shape = {grid.box.points}}, resistivity;
    gk_poisson_statistics found;
    PyObject *result = gk_operand_output(&call, Py_None, &model, &resistivity);
    if (!result || !GK_RUN(&call, gk_poisson_make_resistivity(&call.context, &grid, &coefficient,
                                                              &fixed, &resistivity, &found)))
        return gk_result_if(false, result);
    return Py_BuildValue("{s:N,s:{s:d,s:l,s:l}}", "values", result, "statistics",
                         "mean_coefficient", found.mean_coefficient, "insulators", found.insulators,
                         "fixed_points", found.fixed_points);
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
    PyObject *resistivity_object;
    gk_poisson_input resistivity;
    if (!PyArg_ParseTuple(args, "O&O&sdOO&", gk_call_from_dispatch, &call, to_grid, &problem.grid,
                          &method_name, &problem.omega, &resistivity_object, to_statistics,
                          &problem.statistics) ||
        !import_input(&call, resistivity_object, problem.grid.box.points, 1, &resistivity))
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
        GK_RUN(&call, gk_poisson_create(&call.context, &problem, &resistivity, &handle->solver)),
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
    PyObject *resistivity, *rhs, *fixed_values, *guess, *sides;
    int64_t points = grid->box.points, systems;
    return gk_parse_record(record, "OOOOO",
                           GK_KEYS("resistivity", "rhs", "fixed_values", "guess", "sides"),
                           &resistivity, &rhs, &fixed_values, &guess, &sides) &&
           import_batch(call, rhs, grid, &inputs->rhs, &systems) &&
           import_boundary(call, sides, grid, systems, &inputs->boundary) &&
           import_input(call, resistivity, points, 1, &inputs->resistivity) &&
           import_input(call, fixed_values, points, systems, &inputs->fixed_values) &&
           import_input(call, guess, points, systems, &inputs->guess);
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
    PyObject *result = new_result(&call, inputs.rhs.array, &u);
    if (!result)
        return NULL;
    /* A solution may use these on any stream, which only gpukit's own memory keeps in order. */
    call.allocate = NULL;
    bool is_narrow = is_narrow_float(u.dtype);
    bool may_have_remainder = gk_poisson_may_have_remainder(handle->solver);
    PyObject *unrounded = is_narrow ? new_float64(&call, u, &float64_u) : Py_NewRef(Py_None);
    PyObject *remainder =
        unrounded && may_have_remainder ? new_float64(&call, u, &low_u) : Py_NewRef(Py_None);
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

/* ---- What is derived from a solution ---- */

static const char *const END_NAMES[] = {[GK_LOW] = "low", [GK_HIGH] = "high"};

static bool has_grid_shape(const gk_array *array, const gk_poisson_grid *grid) {
    bool fits = array->ndim >= GK_AXES - grid->first_axis;
    for (int axis = grid->first_axis; fits && axis < GK_AXES; axis++)
        fits = array->shape[array->ndim - GK_AXES + axis] == grid->box.shape[axis];
    return gk_expect(fits, "an array that ends with the grid's shape");
}

/* A float, or an array that is shaped as u is. */
static bool import_beside_u(gk_call *call, PyObject *object, const gk_poisson_grid *grid,
                            int64_t systems, gk_poisson_input *input) {
    return import_input(call, object, grid->box.points, systems, input) &&
           (!input->is_array || has_grid_shape(&input->array, grid));
}

static bool import_solution(gk_call *call, PyObject *record, gk_poisson_grid *grid,
                            gk_poisson_solution_input *solution) {
    PyObject *resistivity, *u, *unrounded, *remainder;
    return gk_parse_record(record, "O&OOOO",
                           GK_KEYS("grid", "resistivity", "u", "unrounded", "remainder"), to_grid,
                           grid, &resistivity, &u, &unrounded, &remainder) &&
           import_batch(call, u, grid, &solution->u, &solution->systems) &&
           has_grid_shape(&solution->u.array, grid) &&
           import_beside_u(call, unrounded, grid, solution->systems, &solution->unrounded) &&
           import_beside_u(call, remainder, grid, solution->systems, &solution->remainder) &&
           import_input(call, resistivity, grid->box.points, 1, &solution->resistivity);
}

/* From a number among the spatial axes, to the grid's own. */
static bool to_grid_axis(const gk_poisson_grid *grid, int *axis) {
    if (!gk_expect(*axis >= 0 && *axis < GK_AXES - grid->first_axis, "a spatial axis"))
        return false;
    *axis += grid->first_axis;
    return true;
}

/* A float64 for each system, on the host. */
static PyObject *new_sums(gk_call *call, const gk_poisson_grid *grid, gk_array u, gk_array *sums) {
    u.ndim -= GK_AXES - grid->first_axis;
    u.dtype = GK_FLOAT64;
    return gk_operand_host(call, &u, sums);
}

static PyObject *gradient(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *record;
    int axis;
    gk_poisson_grid grid;
    gk_poisson_solution_input solution;
    if (!PyArg_ParseTuple(args, "O&Oi", gk_call_from_dispatch, &call, &record, &axis) ||
        !import_solution(&call, record, &grid, &solution) || !to_grid_axis(&grid, &axis))
        return NULL;
    call.context.never_waits = true;
    gk_array derivative;
    PyObject *result = new_result(&call, solution.u.array, &derivative);
    return gk_result_if(result && GK_RUN(&call, gk_poisson_gradient(&call.context, &grid, &solution,
                                                                    axis, &derivative)),
                        result);
}

static PyObject *face_fluxes(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *record, *sides;
    int axis;
    gk_poisson_grid grid;
    gk_poisson_solution_input solution;
    gk_poisson_boundary_input boundary;
    if (!PyArg_ParseTuple(args, "O&OOi", gk_call_from_dispatch, &call, &record, &sides, &axis) ||
        !import_solution(&call, record, &grid, &solution) || !to_grid_axis(&grid, &axis) ||
        !import_boundary(&call, sides, &grid, solution.systems, &boundary))
        return NULL;
    call.context.never_waits = true;
    gk_array model = solution.u.array, fluxes;
    model.shape[model.ndim - GK_AXES + axis]++;
    PyObject *result = new_float64(&call, model, &fluxes);
    return gk_result_if(result &&
                            GK_RUN(&call, gk_poisson_face_fluxes(&call.context, &grid, &solution,
                                                                 &boundary, axis, &fluxes)),
                        result);
}

static PyObject *flux(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *record, *sides, *mask;
    gk_poisson_grid grid;
    gk_poisson_solution_input solution;
    gk_poisson_boundary_input boundary;
    gk_poisson_input region;
    if (!PyArg_ParseTuple(args, "O&OOO", gk_call_from_dispatch, &call, &record, &sides, &mask) ||
        !import_solution(&call, record, &grid, &solution) ||
        !import_boundary(&call, sides, &grid, solution.systems, &boundary) ||
        !import_input(&call, mask, grid.box.points, 1, &region))
        return NULL;
    gk_array fluxes;
    PyObject *result = new_sums(&call, &grid, solution.u.array, &fluxes);
    return gk_result_if(
        result && GK_RUN(&call, gk_poisson_flux(&call.context, &grid, &solution, &boundary, &region,
                                                (double *)fluxes.data)),
        result);
}

static PyObject *side_flux(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *record, *sides;
    int axis;
    const char *end_name;
    gk_poisson_grid grid;
    gk_poisson_solution_input solution;
    gk_poisson_boundary_input boundary;
    if (!PyArg_ParseTuple(args, "O&OOis", gk_call_from_dispatch, &call, &record, &sides, &axis,
                          &end_name) ||
        !import_solution(&call, record, &grid, &solution) || !to_grid_axis(&grid, &axis) ||
        !import_boundary(&call, sides, &grid, solution.systems, &boundary))
        return NULL;
    int end = GK_ENUM_FROM_NAME(end_name, END_NAMES);
    if (end < 0)
        return NULL;
    gk_array fluxes;
    PyObject *result = new_sums(&call, &grid, solution.u.array, &fluxes);
    return gk_result_if(
        result && GK_RUN(&call, gk_poisson_side_flux(&call.context, &grid, &solution, &boundary,
                                                     axis, end, (double *)fluxes.data)),
        result);
}

PyMethodDef gk_poisson_functions[] = {
    {"make_resistivity", make_resistivity, METH_VARARGS, NULL},
    {"make_solver", make_solver, METH_VARARGS, NULL},
    {"solve", solve, METH_VARARGS, NULL},
    {"take_unread_report", take_unread_report, METH_NOARGS, NULL},
    {"gradient", gradient, METH_VARARGS, NULL},
    {"face_fluxes", face_fluxes, METH_VARARGS, NULL},
    {"flux", flux, METH_VARARGS, NULL},
    {"side_flux", side_flux, METH_VARARGS, NULL},
    {0},
};

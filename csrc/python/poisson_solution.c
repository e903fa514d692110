/* The wrappers of what is derived from a Poisson solution. gpukit/_core/poisson_solution.pyi has
 * the signatures. */
#include "python/poisson_arguments.h"

#include "core/array.h"

static const char *const END_NAMES[] = {[GK_LOW] = "low", [GK_HIGH] = "high"};

/* A float, or an array that is shaped as u is. */
static bool import_beside_u(gk_call *call, PyObject *object, const gk_poisson_grid *grid,
                            int64_t systems, gk_poisson_input *input) {
    return gk_poisson_import_input(call, object, grid->box.points, systems, input) &&
           (!input->is_array || gk_poisson_has_grid_shape(&input->array, grid));
}

static bool import_solution(gk_call *call, PyObject *record, gk_poisson_grid *grid,
                            gk_poisson_solution_input *solution) {
    PyObject *properties, *u, *unrounded, *remainder;
    return gk_parse_record(record, "O&OOOO",
                           GK_KEYS("grid", "properties", "u", "unrounded", "remainder"),
                           gk_poisson_to_grid, grid, &properties, &u, &unrounded, &remainder) &&
           gk_poisson_import_batch(call, u, grid, &solution->u, &solution->systems) &&
           gk_poisson_has_grid_shape(&solution->u.array, grid) &&
           import_beside_u(call, unrounded, grid, solution->systems, &solution->unrounded) &&
           import_beside_u(call, remainder, grid, solution->systems, &solution->remainder) &&
           gk_poisson_import_properties(call, properties, grid, &solution->properties);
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
    PyObject *result = gk_poisson_new_result(&call, solution.u.array, &derivative);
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
        !gk_poisson_import_boundary(&call, sides, &grid, solution.systems, &boundary))
        return NULL;
    call.context.never_waits = true;
    gk_array model = solution.u.array, fluxes;
    model.shape[model.ndim - GK_AXES + axis]++;
    PyObject *result = gk_poisson_new_float64(&call, model, &fluxes);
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
        !gk_poisson_import_boundary(&call, sides, &grid, solution.systems, &boundary) ||
        !gk_poisson_import_input(&call, mask, grid.box.points, 1, &region))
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
        !gk_poisson_import_boundary(&call, sides, &grid, solution.systems, &boundary))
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

/* ---- Derivatives of a loss ---- */

static const char *const PARAMETER_NAMES[] = {
    [GK_POISSON_OF_RHS] = "rhs",
    [GK_POISSON_OF_SHIFT] = "shift",
    [GK_POISSON_OF_FIXED_VALUES] = "fixed_values",
    [GK_POISSON_OF_COEFFICIENT] = "coefficient",
    [GK_POISSON_OF_FACES] = "faces",
    [GK_POISSON_OF_SIDE_VALUE] = "side_value",
    [GK_POISSON_OF_TRANSFER] = "transfer",
};

static bool import_adjoint(gk_call *call, PyObject *record, gk_poisson_grid *grid,
                           gk_poisson_adjoint_input *input) {
    PyObject *properties, *u, *g, *z, *sides;
    return gk_parse_record(record, "O&OOOOO", GK_KEYS("grid", "properties", "u", "g", "z", "sides"),
                           gk_poisson_to_grid, grid, &properties, &u, &g, &z, &sides) &&
           gk_poisson_import_properties(call, properties, grid, &input->properties) &&
           gk_poisson_import_batch(call, z, grid, &input->z, &input->systems) &&
           import_beside_u(call, u, grid, input->systems, &input->u) &&
           import_beside_u(call, g, grid, input->systems, &input->g) &&
           gk_poisson_import_boundary(call, sides, grid, input->systems, &input->boundary);
}

static bool parse_parameter(PyObject *record, const gk_poisson_grid *grid,
                            gk_poisson_parameter *parameter) {
    const char *kind_name, *end_name;
    if (!gk_parse_record(record, "sis", GK_KEYS("kind", "axis", "side"), &kind_name,
                         &parameter->axis, &end_name))
        return false;
    int kind = GK_ENUM_FROM_NAME(kind_name, PARAMETER_NAMES);
    parameter->kind = (gk_poisson_parameter_kind)kind;
    parameter->end = kind < 0 ? -1 : GK_ENUM_FROM_NAME(end_name, END_NAMES);
    bool takes_all_axes = kind == GK_POISSON_OF_COEFFICIENT && parameter->axis == GK_POISSON_ANY;
    return parameter->end >= 0 && (takes_all_axes || to_grid_axis(grid, &parameter->axis));
}

static PyObject *derivative(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *record, *wanted, *like;
    gk_poisson_grid grid;
    gk_poisson_adjoint_input input;
    gk_poisson_parameter parameter;
    gk_array model, values;
    if (!PyArg_ParseTuple(args, "O&OOO", gk_call_from_dispatch, &call, &record, &wanted, &like) ||
        !import_adjoint(&call, record, &grid, &input) ||
        !parse_parameter(wanted, &grid, &parameter) ||
        !gk_operand_input(&call, "the parameter", like, &model))
        return NULL;
    int64_t size = gk_poisson_parameter_size(&grid, parameter), given = gk_array_size(&model);
    if (!gk_expect(given == size || (parameter.kind != GK_POISSON_OF_FACES &&
                                     (model.ndim == 0 || given == size * input.systems)),
                   "an array that fits the parameter"))
        return NULL;
    call.context.never_waits = true;
    PyObject *result = gk_poisson_new_result(&call, model, &values);
    return gk_result_if(result && GK_RUN(&call, gk_poisson_derivative(&call.context, &grid, &input,
                                                                      parameter, &values)),
                        result);
}

PyMethodDef gk_poisson_solution_functions[] = {
    {"gradient", gradient, METH_VARARGS, NULL},
    {"face_fluxes", face_fluxes, METH_VARARGS, NULL},
    {"flux", flux, METH_VARARGS, NULL},
    {"side_flux", side_flux, METH_VARARGS, NULL},
    {"derivative", derivative, METH_VARARGS, NULL},
    {0},
};

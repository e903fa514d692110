#include "python/poisson_arguments.h"

#include "core/array.h"

static const char *const CONDITION_NAMES[] = {
    [GK_POISSON_DIRICHLET] = "Dirichlet",
    [GK_POISSON_NEUMANN] = "Neumann",
    [GK_POISSON_PERIODIC] = "periodic",
    [GK_POISSON_ROBIN] = "Robin",
};

static bool parse_axis(PyObject *record, int axis, gk_poisson_grid *grid) {
    const char *names[2];
    gk_poisson_side *sides = grid->sides[axis];
    if (!gk_parse_record(
            record, "lddd(ss)(dd)",
            GK_KEYS("length", "spacing", "least_width", "coefficient", "conditions", "transfers"),
            &grid->box.shape[axis], &grid->spacing[axis], &grid->least_width[axis],
            &grid->coefficient[axis], &names[GK_LOW], &names[GK_HIGH], &sides[GK_LOW].transfer,
            &sides[GK_HIGH].transfer))
        return false;
    for (int end = GK_LOW; end <= GK_HIGH; end++) {
        int condition = GK_ENUM_FROM_NAME(names[end], CONDITION_NAMES);
        if (condition < 0)
            return false;
        sides[end].condition = (gk_poisson_condition)condition;
    }
    return true;
}

int gk_poisson_to_grid(PyObject *record, void *address) {
    gk_poisson_grid *grid = address;
    PyObject *axes;
    int cell_centred, is_general, on_faces;
    *grid = (gk_poisson_grid){0};
    if (!gk_parse_record(record, "O!pppdd",
                         GK_KEYS("axes", "cell_centred", "is_general", "coefficients_on_faces",
                                 "shift", "largest_shift"),
                         &PyTuple_Type, &axes, &cell_centred, &is_general, &on_faces, &grid->shift,
                         &grid->largest_shift) ||
        !gk_expect(PyTuple_Size(axes) == 2 || PyTuple_Size(axes) == 3, "2 or 3 axes"))
        return 0;
    grid->is_general = is_general;
    grid->coefficients_on_faces = on_faces;
    grid->first_axis = GK_AXES - (int)PyTuple_Size(axes);
    for (int axis = grid->first_axis; axis < GK_AXES; axis++)
        if (!parse_axis(PyTuple_GetItem(axes, axis - grid->first_axis), axis, grid))
            return 0;
    gk_poisson_complete_grid(grid, cell_centred);
    return 1;
}

static bool is_real(gk_dtype dtype) { return dtype.kind != GK_COMPLEX && dtype.size <= 8; }

bool gk_poisson_import_input(gk_call *call, PyObject *object, int64_t points, int64_t systems,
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

bool gk_poisson_import_batch(gk_call *call, PyObject *object, const gk_poisson_grid *grid,
                             gk_poisson_input *input, int64_t *systems) {
    if (!gk_operand_input(call, "rhs", object, &input->array))
        return false;
    *systems = 1;
    for (int axis = 0; axis < input->array.ndim - (GK_AXES - grid->first_axis); axis++)
        *systems *= input->array.shape[axis];
    return gk_poisson_import_input(call, object, grid->box.points * *systems, 1, input);
}

bool gk_poisson_has_grid_shape(const gk_array *array, const gk_poisson_grid *grid) {
    bool fits = array->ndim >= GK_AXES - grid->first_axis;
    for (int axis = grid->first_axis; fits && axis < GK_AXES; axis++)
        fits = array->shape[array->ndim - GK_AXES + axis] == grid->box.shape[axis];
    return gk_expect(fits, "an array that ends with the grid's shape");
}

bool gk_poisson_import_boundary(gk_call *call, PyObject *sides, const gk_poisson_grid *grid,
                                int64_t systems, gk_poisson_boundary_input *boundary) {
    for (int axis = grid->first_axis; axis < GK_AXES; axis++) {
        int64_t points = gk_side_box(&grid->box, axis).points;
        for (int end = GK_LOW; end <= GK_HIGH; end++) {
            PyObject *side = PyTuple_GetItem(sides, 2 * (axis - grid->first_axis) + end);
            if (!side ||
                !gk_poisson_import_input(call, side, points, systems, &boundary->sides[axis][end]))
                return false;
        }
    }
    return true;
}

static bool import_property(gk_call *call, PyObject *object, int64_t size,
                            gk_poisson_input *input) {
    return object && gk_poisson_import_input(call, object, size, 1, input) &&
           gk_expect(!input->is_array || (input->array.dtype.kind == GK_FLOAT &&
                                          input->array.dtype.size == sizeof(double)),
                     "float64 properties");
}

static bool import_axis_properties(gk_call *call, PyObject *record, const gk_poisson_grid *grid,
                                   int axis, gk_poisson_properties *properties) {
    PyObject *widths, *coefficients, *low, *high;
    gk_poisson_input *transfers = properties->transfers.sides[axis];
    int64_t side = gk_side_box(&grid->box, axis).points;
    return record &&
           gk_parse_record(record, "OO(OO)", GK_KEYS("widths", "coefficients", "transfers"),
                           &widths, &coefficients, &low, &high) &&
           import_property(call, widths, grid->box.shape[axis], &properties->widths[axis]) &&
           gk_expect(properties->widths[axis].is_array, "widths for each axis") &&
           import_property(call, coefficients,
                           grid->box.points + (grid->coefficients_on_faces ? side : 0),
                           &properties->coefficients[axis]) &&
           import_property(call, low, side, &transfers[GK_LOW]) &&
           import_property(call, high, side, &transfers[GK_HIGH]);
}

bool gk_poisson_import_properties(gk_call *call, PyObject *record, const gk_poisson_grid *grid,
                                  gk_poisson_properties *properties) {
    PyObject *resistivity, *shifts, *axes;
    if (!gk_parse_record(record, "OOO", GK_KEYS("resistivity", "shifts", "axes"), &resistivity,
                         &shifts, &axes) ||
        !import_property(call, resistivity, grid->box.points, &properties->resistivity))
        return false;
    if (!grid->is_general)
        return true;
    for (int axis = grid->first_axis; axis < GK_AXES; axis++)
        if (!import_axis_properties(call, PyTuple_GetItem(axes, axis - grid->first_axis), grid,
                                    axis, properties))
            return false;
    return import_property(call, shifts, grid->box.points, &properties->shifts);
}

bool gk_poisson_is_narrow_float(gk_dtype dtype) {
    return (dtype.kind == GK_FLOAT || dtype.kind == GK_BFLOAT) && dtype.size < 8;
}

PyObject *gk_poisson_new_float64(gk_call *call, gk_array model, gk_array *result) {
    model.dtype = GK_FLOAT64;
    return gk_result_new(call, &model, result);
}

PyObject *gk_poisson_new_result(gk_call *call, gk_array model, gk_array *result) {
    model.dtype = gk_poisson_is_narrow_float(model.dtype) ? (gk_dtype){GK_FLOAT, 4} : GK_FLOAT64;
    return gk_result_new(call, &model, result);
}

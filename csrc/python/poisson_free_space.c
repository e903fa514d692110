/* The wrappers of convolution in free space. gpukit/_core/free_space.pyi has the signatures. */
#include "python/poisson_arguments.h"

#include "core/poisson/direct/fft_plan.h"
#include "core/poisson/free_space/convolution.h"
#include "core/poisson/free_space/kernels.h"

static const char CONVOLUTION[] = "gpukit.poisson.convolution";

/* A convolution, and what it was made for, which each call must match. */
typedef struct {
    gk_poisson_convolution *convolution;
    gk_poisson_grid grid;
    const gk_backend *backend;
} convolution_handle;

static void destroy_convolution(PyObject *capsule) {
    convolution_handle *handle = PyCapsule_GetPointer(capsule, CONVOLUTION);
    GK_WITHOUT_GIL(gk_poisson_destroy_convolution(handle->convolution));
    free(handle);
}

static bool import_factors(gk_call *call, PyObject *tuple, const gk_poisson_grid *grid,
                           gk_array factors[GK_AXES]) {
    for (int axis = GK_AXES - 1; axis >= grid->first_axis; axis--) {
        PyObject *item = PyTuple_GetItem(tuple, axis - grid->first_axis);
        const gk_array *array = &factors[axis];
        if (!item || !gk_operand_input(call, "factors", item, &factors[axis]) ||
            !gk_expect(array->ndim == 2 && array->dtype.kind == GK_FLOAT &&
                           array->dtype.size == sizeof(double) &&
                           array->shape[0] == factors[GK_AXES - 1].shape[0] &&
                           array->shape[0] % GK_POISSON_FILTER_TERMS == 0 &&
                           array->shape[1] > gk_max(grid->box.shape[axis], 2) &&
                           array->shape[1] <= GK_FFT_MAX_LENGTH / 2,
                       "factors that fit the grid"))
            return false;
    }
    return gk_expect(grid->box.points > 0, "a grid with points");
}

static PyObject *make_convolution(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_poisson_grid grid;
    PyObject *tuple;
    gk_array factors[GK_AXES];
    if (!PyArg_ParseTuple(args, "O&O&O", gk_call_from_dispatch, &call, gk_poisson_to_grid, &grid,
                          &tuple) ||
        !import_factors(&call, tuple, &grid, factors))
        return NULL;
    call.context.must_complete = true; /* So that calls on any stream find it ready. */

    convolution_handle *handle = malloc(sizeof *handle);
    if (!handle)
        return PyErr_NoMemory();
    *handle = (convolution_handle){.grid = grid, .backend = call.context.backend};
    PyObject *capsule = PyCapsule_New(handle, CONVOLUTION, destroy_convolution);
    if (!capsule) {
        free(handle);
        return NULL;
    }
    return gk_result_if(GK_RUN(&call, gk_poisson_create_convolution(&call.context, &grid, factors,
                                                                    &handle->convolution)),
                        capsule);
}

static PyObject *convolve(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    PyObject *capsule, *rhs_object;
    if (!PyArg_ParseTuple(args, "O&OO", gk_call_from_dispatch, &call, &capsule, &rhs_object))
        return NULL;
    const convolution_handle *handle = PyCapsule_GetPointer(capsule, CONVOLUTION);
    gk_poisson_input rhs;
    int64_t systems;
    if (!handle || !gk_expect(handle->backend == call.context.backend, "its own back end") ||
        !gk_poisson_import_batch(&call, rhs_object, &handle->grid, &rhs, &systems) ||
        !gk_poisson_has_grid_shape(&rhs.array, &handle->grid))
        return NULL;
    call.context.never_waits = true;
    gk_array model = rhs.array, potential;
    for (int axis = handle->grid.first_axis; axis < GK_AXES; axis++)
        model.shape[model.ndim - GK_AXES + axis] += 2;
    PyObject *result = gk_poisson_new_float64(&call, model, &potential);
    return gk_result_if(
        result && GK_RUN(&call,
                         gk_poisson_convolve(&call.context, handle->convolution, &rhs, &potential)),
        result);
}

PyMethodDef gk_poisson_free_space_functions[] = {
    {"make_convolution", make_convolution, METH_VARARGS, NULL},
    {"convolve", convolve, METH_VARARGS, NULL},
    {0},
};

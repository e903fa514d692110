/* The modular job's wrappers. gpukit/_core/modular.pyi has the signatures. */
#include "python/python.h"

#include "core/array.h"
#include "core/modular/matrix.h"
#include "core/modular/modular.h"

/* An O& converter from a modulus. It wraps 2**64 to 0, as a ring holds it. */
static int import_ring(PyObject *modulus, void *address) {
    *(gk_mod_ring *)address = gk_mod_make_ring(PyLong_AsUnsignedLongLongMask(modulus));
    return !PyErr_Occurred();
}

static bool import_entries(gk_call *call, const char *name, PyObject *object, gk_array *array) {
    return gk_operand_input(call, name, object, array) &&
           gk_expect(array->dtype.kind != GK_COMPLEX && array->dtype.size <= 8, "real entries");
}

static PyObject *matmul(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_call call;
    gk_mod_ring ring;
    unsigned long long alpha, beta;
    PyObject *a_object, *b_object, *c_object, *shape, *out;
    PyArray_Descr *descr;
    gk_array a, b, c, model, target;
    if (!PyArg_ParseTuple(args, "O&O&KOOKOO!OO", gk_call_from_dispatch, &call, import_ring, &ring,
                          &alpha, &a_object, &b_object, &beta, &c_object, &PyArrayDescr_Type,
                          &descr, &shape, &out))
        return NULL;
    gk_array *addend = c_object == Py_None ? NULL : &c;
    if (!import_entries(&call, "a", a_object, &a) || !import_entries(&call, "b", b_object, &b) ||
        (addend && !import_entries(&call, "c", c_object, addend)) ||
        !gk_import_model(shape, descr, &model))
        return NULL;
    /* The host checks that floats are whole. */
    call.context.never_waits = !gk_mod_is_float(a.dtype) && !gk_mod_is_float(b.dtype) &&
                               !(addend && gk_mod_is_float(c.dtype));
    PyObject *result = gk_operand_output(&call, out, &model, &target);
    return gk_result_if(result && GK_RUN(&call, gk_modular_matmul(&call.context, &ring, alpha, &a,
                                                                  &b, beta, addend, &target)),
                        result);
}

/* ---- Functions of one matrix, whose arguments all start with (dispatch, problem) ---- */

typedef struct {
    gk_call call;
    gk_modular_problem problem;
    gk_dtype result_dtype;
} matrix_call;

static bool import_problem(PyObject *dispatch, PyObject *record, matrix_call *self) {
    PyObject *a;
    PyArray_Descr *descr;
    int is_prime = 0;
    bool imported =
        gk_call_from_dispatch(dispatch, &self->call) &&
        gk_parse_record(record, "OO&pO!", GK_KEYS("a", "modulus", "is_prime", "result_dtype"), &a,
                        import_ring, &self->problem.ring, &is_prime, &PyArrayDescr_Type, &descr) &&
        import_entries(&self->call, "a", a, &self->problem.a) &&
        gk_expect(self->problem.a.ndim == 2, "a matrix") &&
        gk_dtype_from_numpy("the result", descr, &self->result_dtype);
    self->problem.is_prime = is_prime;
    return imported;
}

/* A result with the shape of `model`. */
static PyObject *new_result(matrix_call *self, gk_array model, gk_array *array) {
    model.dtype = self->result_dtype;
    return gk_operand_output(&self->call, Py_None, &model, array);
}

static PyObject *result_or_none(bool succeeded, bool exists, PyObject *result) {
    result = gk_result_if(succeeded && exists, result);
    return succeeded && !exists ? Py_NewRef(Py_None) : result;
}

static PyObject *rank_and_det(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *dispatch, *record;
    matrix_call self;
    int64_t rank;
    uint64_t determinant;
    if (!PyArg_ParseTuple(args, "OO", &dispatch, &record) ||
        !import_problem(dispatch, record, &self) ||
        !GK_RUN(&self.call,
                gk_modular_rank_and_det(&self.call.context, &self.problem, &rank, &determinant)))
        return NULL;
    return Py_BuildValue("{s:L,s:K}", "rank", (long long)rank, "det",
                         (unsigned long long)determinant);
}

static PyObject *power(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *dispatch, *record;
    matrix_call self;
    gk_modular_exponent exponent;
    Py_ssize_t bytes;
    int is_negative;
    if (!PyArg_ParseTuple(args, "OOy#p", &dispatch, &record, &exponent.magnitude, &bytes,
                          &is_negative) ||
        !import_problem(dispatch, record, &self))
        return NULL;
    exponent.is_negative = is_negative;
    exponent.bit_length =
        bytes ? 8 * (bytes - 1) + gk_bit_length(exponent.magnitude[bytes - 1]) : 0;
    self.call.context.never_waits = !is_negative && !gk_mod_is_float(self.problem.a.dtype);
    gk_array target;
    bool exists = false;
    PyObject *result = new_result(&self, self.problem.a, &target);
    bool succeeded =
        result && GK_RUN(&self.call, gk_modular_power(&self.call.context, &self.problem, exponent,
                                                      &target, &exists));
    return result_or_none(succeeded, exists, result);
}

static PyObject *solve(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *dispatch, *record, *b_object;
    matrix_call self;
    gk_array b, target;
    if (!PyArg_ParseTuple(args, "OOO", &dispatch, &record, &b_object) ||
        !import_problem(dispatch, record, &self) || !import_entries(&self.call, "b", b_object, &b))
        return NULL;
    gk_array model = b;
    model.shape[0] = self.problem.a.shape[1];
    bool exists = false;
    PyObject *result = new_result(&self, model, &target);
    bool succeeded =
        result && GK_RUN(&self.call,
                         gk_modular_solve(&self.call.context, &self.problem, &b, &target, &exists));
    return result_or_none(succeeded, exists, result);
}

/* An entry point that makes its own results, since their shapes depend on the rank. */
typedef gk_status (*result_maker)(gk_context *, const gk_modular_problem *, gk_dtype);

static PyObject *run_for_results(PyObject *args, result_maker function) {
    PyObject *dispatch, *record;
    matrix_call self;
    if (!PyArg_ParseTuple(args, "OO", &dispatch, &record) ||
        !import_problem(dispatch, record, &self))
        return NULL;
    return GK_RUN_FOR_RESULTS(&self.call,
                              function(&self.call.context, &self.problem, self.result_dtype));
}

static PyObject *rref(PyObject *Py_UNUSED(module), PyObject *args) {
    return run_for_results(args, gk_modular_rref);
}

static PyObject *null_space(PyObject *Py_UNUSED(module), PyObject *args) {
    return run_for_results(args, gk_modular_null_space);
}

PyMethodDef gk_modular_functions[] = {
    {"matmul", matmul, METH_VARARGS, NULL},
    {"rank_and_det", rank_and_det, METH_VARARGS, NULL},
    {"power", power, METH_VARARGS, NULL},
    {"solve", solve, METH_VARARGS, NULL},
    {"rref", rref, METH_VARARGS, NULL},
    {"null_space", null_space, METH_VARARGS, NULL},
    {0},
};

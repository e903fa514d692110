/* gpukit._core: the runtime's functions, and a submodule for each job. */
#define GK_IMPORTS_NUMPY
#include "python/python.h"

static bool add_job(PyObject *module, const char *qualified_name, PyMethodDef *functions) {
    PyObject *job = PyModule_New(qualified_name);
    bool added = job && PyModule_AddFunctions(job, functions) == 0 &&
                 PyModule_AddObjectRef(module, strrchr(qualified_name, '.') + 1, job) == 0;
    Py_XDECREF(job);
    return added;
}

static bool add_jobs(PyObject *module) {
    return add_job(module, "gpukit._core.majority", gk_majority_functions) &&
           add_job(module, "gpukit._core.monte_carlo", gk_mc_functions) &&
           add_job(module, "gpukit._core.ising_graph", gk_ising_graph_functions) &&
           add_job(module, "gpukit._core.counting", gk_counting_functions) &&
           add_job(module, "gpukit._core.random", gk_random_functions) &&
           add_job(module, "gpukit._core.modular", gk_modular_functions) &&
           add_job(module, "gpukit._core.poisson", gk_poisson_functions) &&
           add_job(module, "gpukit._core.poisson_solution", gk_poisson_solution_functions) &&
           add_job(module, "gpukit._core.free_space", gk_poisson_free_space_functions);
}

static bool add_types(PyObject *module) {
    gk_device_array_type = (PyTypeObject *)PyType_FromSpec(&gk_device_array_spec);
    if (!gk_device_array_type || PyModule_AddType(module, gk_device_array_type) < 0)
        return false;
    gk_backend_error = PyErr_NewExceptionWithDoc(
        "gpukit.BackendError", "A back end cannot do the work. The message gives cause and cure.",
        PyExc_RuntimeError, NULL);
    return PyModule_AddObjectRef(module, "BackendError", gk_backend_error) == 0;
}

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "gpukit._core", .m_size = -1};
    if (PyArray_ImportNumPyAPI() < 0)
        return NULL;
    gk_wait_for_threads_at_exit();
    PyObject *module = PyModule_Create(&definition);
    return gk_result_if(module && add_types(module) && gk_add_runtime(module) &&
                            PyModule_AddFunctions(module, gk_operand_functions) == 0 &&
                            PyModule_AddFunctions(module, gk_view_functions) == 0 &&
                            PyModule_AddFunctions(module, gk_lock_functions) == 0 &&
                            add_jobs(module),
                        module);
}

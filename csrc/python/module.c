/* gpukit._core. */
#define GK_IMPORTS_NUMPY
#include "python/python.h"

static PyMethodDef *const topics[] = {
    gk_runtime_functions,  gk_operand_functions, gk_ising_functions,   gk_thermal_functions,
    gk_counting_functions, gk_random_functions,  gk_modular_functions, gk_poisson_functions};

static bool fill_module(PyObject *module) {
    for (size_t at = 0; at < sizeof topics / sizeof topics[0]; at++)
        if (PyModule_AddFunctions(module, topics[at]) < 0)
            return false;
    gk_device_array_type = (PyTypeObject *)PyType_FromSpec(&gk_device_array_spec);
    if (!gk_device_array_type || PyModule_AddType(module, gk_device_array_type) < 0)
        return false;
    gk_backend_error = PyErr_NewExceptionWithDoc(
        "gpukit.BackendError", "A back end cannot do the work. The message gives cause and cure.",
        PyExc_RuntimeError, NULL);
    return PyModule_AddObjectRef(module, "BackendError", gk_backend_error) == 0 &&
           PyModule_AddIntConstant(module, "CUDA_VERSION", gk_gpu.version) == 0 &&
           PyModule_AddIntConstant(module, "MAX_THREADS", GK_MAX_THREADS) == 0;
}

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "gpukit._core", .m_size = -1};
    if (PyArray_ImportNumPyAPI() < 0)
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    return gk_result_if(module && fill_module(module), module);
}

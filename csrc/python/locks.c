/* The locks of objects that keep state between calls, as gpukit/_locks.py describes. */
#include "python/python.h"

/* A lock that this thread holds or waits for. It may be NumPy's, and so cannot say. */
typedef struct entered_lock {
    struct entered_lock *next;
    PyObject *lock;
} entered_lock;

static _Thread_local entered_lock *entered;

static bool check_not_entered(PyObject *lock, PyObject *busy) {
    for (const entered_lock *each = entered; each; each = each->next) {
        if (each->lock == lock) {
            PyErr_Format(PyExc_RuntimeError,
                         "a signal handler cannot use %S: use it after that call returns", busy);
            return false;
        }
    }
    return true;
}

static PyObject *refuse_reentry(PyObject *Py_UNUSED(module), PyObject *const *args,
                                Py_ssize_t count) {
    if (!gk_expect(count == 2, "two arguments") || !check_not_entered(args[0], args[1]))
        return NULL;
    Py_RETURN_NONE;
}

/* Calls the method `name` of the lock. `interned` keeps that name as a string. */
static bool call_method(PyObject *lock, const char *name, PyObject **interned) {
    if (!*interned)
        *interned = PyUnicode_InternFromString(name);
    if (!*interned)
        return false;
    PyObject *returned = PyObject_CallMethodObjArgs(lock, *interned, NULL);
    Py_XDECREF(returned);
    return returned != NULL;
}

static PyObject *call_locked(PyObject *lock, gk_locked_work work, void *job) {
    static PyObject *acquire, *release;
    if (!call_method(lock, "acquire", &acquire))
        return NULL;
    PyObject *result = work(job), *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    bool is_released = call_method(lock, "release", &release);
    if (type)
        PyErr_Restore(type, error, traceback);
    return gk_result_if(is_released, result);
}

/* The entry is on the heap and need not be the latest, since a greenlet may switch stacks. */
PyObject *gk_with_lock(PyObject *lock, PyObject *busy, gk_locked_work work, void *job) {
    if (busy != Py_None && !check_not_entered(lock, busy))
        return NULL;
    entered_lock *entry = PyMem_Malloc(sizeof *entry), **link = &entered;
    if (!entry)
        return PyErr_NoMemory();
    *entry = (entered_lock){.next = entered, .lock = lock};
    entered = entry;
    PyObject *result = call_locked(lock, work, job);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    PyMem_Free(entry);
    return result;
}

/* `args` are those of with_lock. */
static PyObject *call_work(void *args) {
    PyObject *arguments = PyTuple_GetSlice(args, 3, PyTuple_Size(args));
    PyObject *result = arguments ? PyObject_CallObject(PyTuple_GetItem(args, 1), arguments) : NULL;
    Py_XDECREF(arguments);
    return result;
}

static PyObject *with_lock(PyObject *Py_UNUSED(module), PyObject *args) {
    if (!gk_expect(PyTuple_Size(args) >= 3, "a lock, work and a description"))
        return NULL;
    return gk_with_lock(PyTuple_GetItem(args, 0), PyTuple_GetItem(args, 2), call_work, args);
}

PyMethodDef gk_lock_functions[] = {
    {"refuse_reentry", (PyCFunction)(void (*)(void))refuse_reentry, METH_FASTCALL, NULL},
    {"with_lock", with_lock, METH_VARARGS, NULL},
    {0},
};

#include "client/python/native/native.h"

static PyObject *resolve_ranks(PyObject *module, PyObject *arguments) {
    (void)module;
    int32_t rank, world;
    rc_error error;
    if (!PyArg_ParseTuple(arguments, "ii", &rank, &world))
        return NULL;
    return rc_resolve_ranks(&rank, &world, &error) == RC_OK ? Py_BuildValue("ii", rank, world)
                                                            : rc_py_raise(error.message);
}

static PyMethodDef functions[] = {
    {"capsule", rc_py_capsule, METH_VARARGS, NULL},
    {"open_backend", rc_py_open_backend, METH_VARARGS, NULL},
    {"resample", rc_py_resample, METH_VARARGS, NULL},
    {"resolve_ranks", resolve_ranks, METH_VARARGS, NULL},
    {"run_op", (PyCFunction)(void (*)(void))rc_py_run_op, METH_VARARGS | METH_KEYWORDS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "robocached._native",
                                 .m_methods = functions};

__attribute__((visibility("default"))) PyObject *PyInit__native(void);

PyObject *PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    PyObject *client = module ? rc_py_client_type() : NULL;
    if (!client || PyModule_AddObjectRef(module, "Client", client) < 0 ||
        PyModule_AddStringConstant(module, "version", rc_version()) < 0)
        Py_CLEAR(module);
    Py_XDECREF(client);
    return module;
}

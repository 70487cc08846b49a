#include "client/python/native/native.h"

/* Text from a user's file need not be UTF-8. */
PyObject *rc_py_raise(const char *message) {
    if (PyErr_Occurred())
        return NULL;
    PyObject *errors = PyImport_ImportModule("robocached._errors");
    PyObject *type = errors ? PyObject_GetAttrString(errors, "Error") : NULL;
    PyObject *text =
        type ? PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "backslashreplace")
             : NULL;
    if (text)
        PyErr_SetObject(type, text);
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(errors);
    return NULL;
}

int rc_py_address(PyObject *number, void *address) {
    *(void **)address = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

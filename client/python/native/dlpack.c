/* Wraps memory in a DLPack capsule that keeps its Python owner alive. */
#include "client/python/native/native.h"

#include "proto/wire.h"

#include <stdlib.h>

static const char unconsumed[] = "dltensor";

typedef struct exported {
    DLManagedTensor managed;
    int64_t shape[RC_MAX_RANK + 1];
} exported;

/* A consumer may call this on any thread, and after Python has ended. */
static void release(DLManagedTensor *managed) {
    if (Py_IsInitialized()) {
        PyGILState_STATE gil = PyGILState_Ensure();
        Py_DecRef(managed->manager_ctx);
        PyGILState_Release(gil);
    }
    free(managed);
}

/* A consumer renames the capsule when it takes over. */
static void release_if_unconsumed(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, unconsumed))
        release(PyCapsule_GetPointer(capsule, unconsumed));
}

PyObject *rc_py_capsule(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *owner, *shape;
    DLTensor tensor = {.dtype.lanes = 1};
    int device_type;
    if (!PyArg_ParseTuple(arguments, "OO&(ii)bbO!", &owner, rc_py_address, &tensor.data,
                          &device_type, &tensor.device.device_id, &tensor.dtype.code,
                          &tensor.dtype.bits, &PyTuple_Type, &shape))
        return NULL;
    if (PyTuple_Size(shape) > RC_MAX_RANK + 1)
        return rc_py_raise("the tensor has too many axes");
    exported *made = calloc(1, sizeof *made);
    if (!made)
        return PyErr_NoMemory();
    tensor.device.device_type = (DLDeviceType)device_type;
    tensor.ndim = (int)PyTuple_Size(shape);
    tensor.shape = made->shape;
    for (int axis = 0; axis < tensor.ndim; axis++)
        made->shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
    made->managed = (DLManagedTensor){tensor, owner, release};
    PyObject *capsule =
        PyErr_Occurred() ? NULL : PyCapsule_New(made, unconsumed, release_if_unconsumed);
    if (capsule)
        Py_IncRef(owner);
    else
        free(made);
    return capsule;
}

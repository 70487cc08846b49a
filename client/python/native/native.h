/* robocached._native: the C client and the kernels for the package's own use. It deals in plain
 * addresses, so it knows no framework. _native.pyi gives each function's meaning. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "client/c/robocached.h"
#include "kernels/pool.h"

/* Raises robocached.Error, unless a callback has already raised something. Returns NULL. */
PyObject *rc_py_raise(const char *message);

/* An "O&" converter from int to void *. */
int rc_py_address(PyObject *number, void *address);

/* rc_batch_copy, which may change `addresses`. Large tensors in host memory are copied by a pool,
 * which is opened when the first comes. */
bool rc_py_copy_batch(const rc_loader *loader, const rc_batch *batch, void **addresses,
                      void *stream, rc_pool **pool, rc_error *error);

PyObject *rc_py_client_type(void);
PyObject *rc_py_capsule(PyObject *module, PyObject *arguments);
PyObject *rc_py_open_backend(PyObject *module, PyObject *arguments);
PyObject *rc_py_resample(PyObject *module, PyObject *arguments);
PyObject *rc_py_run_op(PyObject *module, PyObject *arguments, PyObject *keywords);

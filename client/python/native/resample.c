/* The dense kernel, in the caller's process. */
#include "client/python/native/native.h"

#include "kernels/backend.h"

static const char capsule_name[] = "robocached.backend";

/* A back end lasts as long as the process: a captured CUDA graph may run its kernels at any time.
 */
PyObject *rc_py_open_backend(PyObject *module, PyObject *arguments) {
    (void)module;
    int device;
    if (!PyArg_ParseTuple(arguments, "i", &device))
        return NULL;
    rc_backend *backend = NULL;
    rc_pool *pool = NULL;
    rc_error error;
    PyThreadState *thread = PyEval_SaveThread();
    bool ok = device == RC_HOST
                  ? rc_pool_open(0, &pool, &error) && rc_backend_open_cpu(pool, &backend, &error)
                  : rc_backend_open_cuda(device, &backend, &error);
    if (!ok && pool)
        rc_pool_close(pool);
    PyEval_RestoreThread(thread);
    return ok ? PyCapsule_New(backend, capsule_name, NULL) : rc_py_raise(error.message);
}

static rc_dtype dtype_named(const char *name) {
    rc_dtype dtype = 0;
    while (dtype < RC_DTYPE_COUNT && strcmp(rc_dtype_name(dtype), name) != 0)
        dtype++;
    return dtype;
}

PyObject *rc_py_resample(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule;
    void *stream;
    const char *kernel_name, *dtype, *time_dtype;
    rc_resample job;
    if (!PyArg_ParseTuple(arguments, "OO&s(O&O&O&O&)(llll)ss", &capsule, rc_py_address, &stream,
                          &kernel_name, rc_py_address, &job.data, rc_py_address, &job.stamps,
                          rc_py_address, &job.targets, rc_py_address, &job.out, &job.batch,
                          &job.sources, &job.target_count, &job.width, &dtype, &time_dtype))
        return NULL;
    job.dtype = dtype_named(dtype);
    job.time_dtype = dtype_named(time_dtype);
    rc_backend *backend = PyCapsule_GetPointer(capsule, capsule_name);
    rc_kernel kernel;
    if (!backend || !rc_kernel_parse(kernel_name, &kernel))
        return rc_py_raise("there is no such kernel");
    rc_error error;
    PyThreadState *thread = PyEval_SaveThread();
    bool ok = backend->ops->resample(backend, stream, &job, kernel, &error);
    PyEval_RestoreThread(thread);
    if (!ok)
        return rc_py_raise(error.message);
    Py_RETURN_NONE;
}

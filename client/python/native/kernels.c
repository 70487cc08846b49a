/* The kernels, in the caller's process. */
#include "client/python/native/native.h"

#include "kernels/ops/table.h"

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

static int parse_operand(PyObject *tuple, void *result) {
    rc_operand *operand = result;
    return PyArg_ParseTuple(tuple, "O&l|ll", rc_py_address, &operand->data, &operand->row_stride,
                            &operand->head_stride, &operand->item_stride);
}

PyObject *rc_py_run_op(PyObject *module, PyObject *arguments, PyObject *keywords) {
    (void)module;
    static char *names[] = {"",
                            "",
                            "",
                            "",
                            "",
                            "",
                            "",
                            "",
                            "depth",
                            "other",
                            "other_rows",
                            "weight",
                            "bias",
                            "number",
                            "activation",
                            "items",
                            "heads",
                            "key_count",
                            "keys",
                            "values",
                            "is_pad",
                            "scratch",
                            "scratch_bytes",
                            NULL};
    PyObject *capsule;
    void *stream;
    const char *op, *dtype, *activation = "none";
    rc_op_job job = {0};
    if (!PyArg_ParseTupleAndKeywords(
            arguments, keywords, "OO&ssllO&O&|$lO&lO&O&fslllO&O&O&O&k", names, &capsule,
            rc_py_address, &stream, &op, &dtype, &job.rows, &job.width, parse_operand, &job.x,
            parse_operand, &job.out, &job.depth, parse_operand, &job.other, &job.other_rows,
            rc_py_address, &job.weight, rc_py_address, &job.bias, &job.number, &activation,
            &job.items, &job.heads, &job.key_count, parse_operand, &job.keys, parse_operand,
            &job.values, rc_py_address, &job.is_pad, rc_py_address, &job.library_scratch,
            &job.library_scratch_bytes))
        return NULL;
    job.op = rc_op_named(op);
    job.dtype = dtype_named(dtype);
    job.activation = rc_activation_named(activation);
    rc_backend *backend = PyCapsule_GetPointer(capsule, capsule_name);
    if (!backend)
        return NULL;
    rc_error error;
    PyThreadState *thread = PyEval_SaveThread();
    bool ok = backend->ops->run_op(backend, stream, &job, &error);
    PyEval_RestoreThread(thread);
    return ok ? Py_NewRef(Py_None) : rc_py_raise(error.message);
}

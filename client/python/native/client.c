/* An rc_loader as a Python object. Waits release the GIL and let signal handlers run, so other code
 * can reach the object while it is `busy`: that code may save its state or close it, and no more.
 */
#include "client/python/native/native.h"

#include "client/c/bindings.h"

typedef struct client {
    PyObject ob_base;
    rc_loader *loader;
    rc_pool *copiers;
    PyObject *progress; /* borrowed, while opening or measuring */
    bool busy, closing;
    /* Copies, for the state of a loader that is busy or closed. */
    rc_cursor cursor; /* as of the end of the last call */
    rc_order_key order_key;
    long long ticket; /* of the last `next` that was started */
    rc_cursor before; /* where that one found the loader */
} client;

static void shut(client *self) {
    rc_loader *loader = self->loader;
    rc_pool *copiers = self->copiers;
    self->loader = NULL;
    self->copiers = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    rc_close(loader);
    rc_pool_close(copiers);
    PyEval_RestoreThread(thread);
}

/* A forked child takes the loader over. It has none of the threads that were using it. */
static bool is_idle(client *self) {
    rc_error error;
    if (self->loader && rc_is_inherited(self->loader)) {
        if (!rc_adopt(self->loader, &error)) {
            rc_py_raise(error.message);
            return false;
        }
        rc_cursor_set(self->loader, self->cursor);
        self->busy = false;
        self->progress = NULL;
    }
    if (self->loader && !self->busy)
        return true;
    rc_py_raise(self->loader && !self->closing ? "the loader is in use by another thread"
                                               : "the loader is closed");
    return false;
}

static bool on_wait(void *context, uint64_t done, uint64_t total) {
    client *self = context;
    PyGILState_STATE gil = PyGILState_Ensure();
    if (PyErr_CheckSignals() == 0 && self->progress && total > 0)
        Py_DecRef(PyObject_CallFunction(self->progress, "KK", (unsigned long long)done,
                                        (unsigned long long)total));
    bool go_on = !PyErr_Occurred() && !self->closing;
    PyGILState_Release(gil);
    return go_on;
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"spec_path",  "spec_text",  "batch_size", "shuffle",    "drop_last",
                            "seed",       "rank",       "world",      "device",     "timeout_ms",
                            "endpoint",   "daemon",     "key",        "server_key", "augment",
                            "stats_path", "stats_text", "progress",   NULL};
    rc_options options = RC_OPTIONS_INIT;
    Py_ssize_t length;
    int shuffle, drop_last;
    unsigned long long seed;
    PyObject *progress;
    if (!PyArg_ParseTupleAndKeywords(
            arguments, keywords, "z#z#ippKiiiiz#z#z#z#iz#z#O", names, &options.spec_path, &length,
            &options.spec_text, &length, &options.batch_size, &shuffle, &drop_last, &seed,
            &options.rank, &options.world, &options.device, &options.timeout_ms, &options.endpoint,
            &length, &options.daemon, &length, &options.key, &length, &options.server_key, &length,
            &options.augment, &options.stats_path, &length, &options.stats_text, &length,
            &progress))
        return NULL;
    client *self = (client *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    options.shuffle = shuffle;
    options.drop_last = drop_last;
    options.seed = (int64_t)seed;
    options.on_wait = on_wait;
    options.context = self;
    self->progress = progress == Py_None ? NULL : progress;

    rc_error error;
    PyThreadState *thread = PyEval_SaveThread();
    rc_status status = rc_open(&options, &self->loader, &error);
    PyEval_RestoreThread(thread);
    self->progress = NULL;
    if (status != RC_OK) {
        Py_DecRef((PyObject *)self);
        return rc_py_raise(error.message);
    }
    self->order_key = rc_order_key_get(self->loader);
    self->cursor = rc_cursor_get(self->loader);
    return (PyObject *)self;
}

static void destroy(PyObject *object) {
    PyObject *type = (PyObject *)Py_TYPE(object);
    shut((client *)object);
    PyObject_Free(object);
    Py_DecRef(type);
}

static PyObject *close_client(PyObject *object, PyObject *unused) {
    (void)unused;
    client *self = (client *)object;
    self->closing = true;
    if (!self->busy)
        shut(self);
    Py_RETURN_NONE;
}

static PyObject *list_of(const rc_loader *loader, size_t count,
                         PyObject *(*item)(const rc_loader *loader, size_t index)) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *value = item(loader, i);
        if (!value || PyList_SetItem(list, (Py_ssize_t)i, value) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *tensor_at(const rc_loader *loader, size_t index) {
    const DLTensor *form = rc_tensor_form(loader, index);
    PyObject *shape = PyTuple_New(form->ndim - 1);
    for (int axis = 1; shape && axis < form->ndim; axis++) {
        PyObject *length = PyLong_FromLongLong(form->shape[axis]);
        if (!length || PyTuple_SetItem(shape, axis - 1, length) < 0)
            Py_CLEAR(shape);
    }
    return Py_BuildValue("siiN", rc_tensor_name(loader, index), form->dtype.code, form->dtype.bits,
                         shape);
}

static PyObject *episode_at(const rc_loader *loader, size_t index) {
    const rc_episode_info *episode = rc_episode_at(loader, index);
    return Py_BuildValue("iyyiiy", episode->dataset, episode->file, episode->name, episode->length,
                         episode->samples, episode->task);
}

static PyObject *warning_at(const rc_loader *loader, size_t index) {
    return PyBytes_FromString(rc_warning_at(loader, index));
}

static PyObject *describe(PyObject *object, PyObject *unused) {
    (void)unused;
    client *self = (client *)object;
    if (!is_idle(self))
        return NULL;
    const rc_loader *loader = self->loader;
    return Py_BuildValue("LLNNN", (long long)rc_num_samples(loader),
                         (long long)rc_num_batches(loader),
                         list_of(loader, rc_num_tensors(loader), tensor_at),
                         list_of(loader, rc_num_episodes(loader), episode_at),
                         list_of(loader, rc_num_warnings(loader), warning_at));
}

static bool read_destinations(PyObject *answer, size_t count, void **addresses, void **stream) {
    PyObject *list;
    bool ok =
        answer && PyArg_ParseTuple(answer, "O!O&", &PyList_Type, &list, rc_py_address, stream);
    for (size_t i = 0; ok && i < count; i++) {
        PyObject *address = PyList_GetItem(list, (Py_ssize_t)i);
        ok = address && rc_py_address(address, &addresses[i]);
    }
    return ok;
}

/* Copies the batch to where `allocate` says, and releases it. */
static bool hand_over(client *self, rc_batch *batch, PyObject *allocate, rc_error *error) {
    size_t count = rc_num_tensors(self->loader);
    void **addresses = PyMem_Calloc(count, sizeof *addresses), *stream = NULL;
    PyObject *answer =
        addresses ? PyObject_CallFunction(allocate, "i", rc_batch_size(batch)) : PyErr_NoMemory();
    bool ok = addresses && read_destinations(answer, count, addresses, &stream);
    Py_DecRef(answer);
    PyThreadState *thread = PyEval_SaveThread();
    ok = ok && rc_py_copy_batch(self->loader, batch, addresses, stream, &self->copiers, error);
    ok = rc_release(batch, stream, ok ? error : NULL) == RC_OK && ok;
    PyEval_RestoreThread(thread);
    PyMem_Free(addresses);
    return ok;
}

static void end_wait(client *self) {
    self->busy = false;
    if (self->closing)
        shut(self);
}

static PyObject *fail_wait(rc_status status, const rc_error *error) {
    return rc_py_raise(status == RC_INTERRUPTED ? "the loader is closed" : error->message);
}

/* With `frames` it gets those, and otherwise the next batch. The loader is idle. */
static PyObject *read_batch(client *self, const rc_frame *frames, size_t count,
                            PyObject *allocate) {
    self->busy = true;
    rc_batch *batch = NULL;
    rc_error error = {0};
    PyThreadState *thread = PyEval_SaveThread();
    rc_status status = frames ? rc_get(self->loader, frames, count, &batch, &error)
                              : rc_next(self->loader, RC_FOREVER, &batch, &error);
    PyEval_RestoreThread(thread);
    bool ok =
        status == RC_OK ? hand_over(self, batch, allocate, &error) : status == RC_END_OF_EPOCH;
    self->cursor = rc_cursor_get(self->loader);
    end_wait(self);
    return ok ? PyBool_FromLong(status == RC_OK) : fail_wait(status, &error);
}

static PyObject *next(PyObject *object, PyObject *arguments) {
    client *self = (client *)object;
    PyObject *allocate;
    long long ticket;
    if (!PyArg_ParseTuple(arguments, "OL", &allocate, &ticket) || !is_idle(self))
        return NULL;
    self->ticket = ticket;
    self->before = self->cursor;
    return read_batch(self, NULL, 0, allocate);
}

/* It works after a close too, since the state can still be saved then. */
static PyObject *undo(PyObject *object, PyObject *arguments) {
    client *self = (client *)object;
    long long ticket;
    if (!PyArg_ParseTuple(arguments, "L", &ticket))
        return NULL;
    if (ticket != self->ticket || self->busy)
        Py_RETURN_FALSE;
    if (self->loader)
        rc_cursor_set(self->loader, self->before);
    self->cursor = self->before;
    Py_RETURN_TRUE;
}

static PyObject *check(PyObject *object, PyObject *unused) {
    (void)unused;
    return is_idle((client *)object) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *get(PyObject *object, PyObject *arguments) {
    void *frames;
    Py_ssize_t count;
    PyObject *allocate;
    if (!PyArg_ParseTuple(arguments, "O&nO", rc_py_address, &frames, &count, &allocate) ||
        !is_idle((client *)object))
        return NULL;
    return read_batch((client *)object, frames, (size_t)count, allocate);
}

static PyObject *stats(PyObject *object, PyObject *progress) {
    client *self = (client *)object;
    if (!is_idle(self))
        return NULL;
    self->busy = true;
    self->progress = progress == Py_None ? NULL : progress;
    const char *json;
    rc_error error;
    PyThreadState *thread = PyEval_SaveThread();
    rc_status status = rc_stats(self->loader, &json, &error);
    PyEval_RestoreThread(thread);
    self->progress = NULL;
    PyObject *text = status == RC_OK ? PyUnicode_FromString(json) : NULL;
    end_wait(self);
    return status == RC_OK ? text : fail_wait(status, &error);
}

static PyObject *save(PyObject *object, PyObject *unused) {
    (void)unused;
    const client *self = (client *)object;
    char state[RC_STATE_SIZE];
    rc_state_print(self->cursor, self->order_key, state);
    return PyUnicode_FromString(state);
}

static PyObject *moved(client *self, rc_status status, const rc_error *error) {
    if (status != RC_OK)
        return rc_py_raise(error->message);
    self->cursor = rc_cursor_get(self->loader);
    Py_RETURN_NONE;
}

static PyObject *load(PyObject *object, PyObject *arguments) {
    client *self = (client *)object;
    const char *state;
    rc_error error;
    if (!PyArg_ParseTuple(arguments, "y", &state) || !is_idle(self))
        return NULL;
    return moved(self, rc_load_state(self->loader, state, &error), &error);
}

static PyObject *set_epoch(PyObject *object, PyObject *arguments) {
    client *self = (client *)object;
    long long epoch;
    rc_error error;
    if (!PyArg_ParseTuple(arguments, "L", &epoch) || !is_idle(self))
        return NULL;
    return moved(self, rc_set_epoch(self->loader, epoch, &error), &error);
}

PyObject *rc_py_client_type(void) {
    static PyMethodDef methods[] = {
        {"check", check, METH_NOARGS, NULL},
        {"close", close_client, METH_NOARGS, NULL},
        {"describe", describe, METH_NOARGS, NULL},
        {"get", get, METH_VARARGS, NULL},
        {"load", load, METH_VARARGS, NULL},
        {"next", next, METH_VARARGS, NULL},
        {"save", save, METH_NOARGS, NULL},
        {"set_epoch", set_epoch, METH_VARARGS, NULL},
        {"stats", stats, METH_O, NULL},
        {"undo", undo, METH_VARARGS, NULL},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_new, (void *)create},
        {Py_tp_dealloc, (void *)destroy},
        {Py_tp_methods, methods},
        {0},
    };
    static PyType_Spec spec = {"robocached._native.Client", sizeof(client), 0, Py_TPFLAGS_DEFAULT,
                               slots};
    return PyType_FromSpec(&spec);
}

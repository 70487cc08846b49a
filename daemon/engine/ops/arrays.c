#include "daemon/engine/ops/arrays.h"

#include "kernels/convert.h"

#include <stdlib.h>

int64_t rc_op_array_elements(const rc_op_link *link, rc_op_array which) {
    const rc_view *view = link->arrays[which];
    if (!view || which != RC_ARRAY_OTHER)
        return view ? view->row.elements : 0;
    int64_t covered = 1, elements = link->width_in;
    for (int back = 1; back <= view->row.rank && back <= link->rank; back++) {
        covered *= link->shape[link->rank - back];
        if (view->row.shape[view->row.rank - back] > 1 && covered > elements)
            elements = covered;
    }
    return elements;
}

/* Which of the stored elements becomes element `i` on the device. */
static int64_t stored_element(const rc_op_link *link, rc_op_array which, int64_t i) {
    if (which != RC_ARRAY_OTHER)
        return i;
    const rc_row_type *row = &link->arrays[which]->row;
    int64_t element = 0, stride = 1;
    for (int back = 1; back <= row->rank && back <= link->rank; back++) {
        int64_t length = row->shape[row->rank - back];
        element += i % length * stride;
        stride *= length;
        i /= link->shape[link->rank - back];
    }
    return element;
}

/* A number that is not finite would spoil every sample, so it is refused. */
static bool convert(const rc_op_link *link, rc_op_array which, const void *stored, rc_dtype dtype,
                    void *converted, rc_error *error) {
    const rc_view *view = link->arrays[which];
    for (int64_t i = 0, count = rc_op_array_elements(link, which); i < count; i++) {
        int64_t element = stored_element(link, which, i);
        double value = rc_load_double(stored, view->row.dtype, element);
        rc_store_double(converted, dtype, i, value);
        if (!isfinite(rc_load_float(converted, dtype, i)))
            return rc_array_fail(
                &view->array, error, "holds %g in row %ld, which is no finite %s", value,
                (long)(view->row.rank ? element / (view->row.elements / view->row.shape[0]) : 0),
                rc_dtype_name(dtype));
    }
    return true;
}

bool rc_op_array_upload(rc_engine *engine, const rc_op_link *link, rc_op_array which,
                        rc_dtype dtype, void *to, rc_error *error) {
    const rc_view *view = link->arrays[which];
    if (!view)
        return true;
    rc_backend *device = engine->device.backend;
    size_t bytes = (size_t)rc_op_array_elements(link, which) * rc_dtype_size(dtype);
    void *stored = malloc(rc_row_bytes(&view->row)), *converted = calloc(bytes + 1, 1);
    rc_queue *queue = NULL;
    bool ok = ((stored && converted) || rc_fail_memory(error)) &&
              rc_view_read(engine->store, view, (rc_rows){.count = 1}, stored, error) &&
              convert(link, which, stored, dtype, converted, error) &&
              device->ops->queue_open(device, &queue, error) &&
              device->ops->copy(queue, to, converted, bytes, error) &&
              device->ops->wait(queue, NULL, error);
    if (queue)
        device->ops->queue_close(queue);
    free(stored);
    free(converted);
    return ok;
}

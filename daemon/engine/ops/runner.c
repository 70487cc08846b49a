#include "daemon/engine/ops/runner.h"

#include "daemon/engine/ops/arrays.h"

#include <stdlib.h>

enum { ALIGNMENT = 256 };

static size_t aligned_bytes(int64_t elements, rc_dtype dtype) {
    return ((size_t)elements * rc_dtype_size(dtype) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* Takes the link's arrays from `*free_memory`. */
static bool prepare(rc_engine *engine, const rc_op_link *link, rc_dtype dtype, char **free_memory,
                    rc_op_job *job, rc_error *error) {
    void *arrays[RC_ARRAY_COUNT] = {0};
    for (rc_op_array i = 0; i < RC_ARRAY_COUNT; i++) {
        arrays[i] = link->arrays[i] ? *free_memory : NULL;
        if (!rc_op_array_upload(engine, link, i, dtype, arrays[i], error))
            return false;
        *free_memory += aligned_bytes(rc_op_array_elements(link, i), dtype);
    }
    *job = (rc_op_job){.op = link->spec->op,
                       .dtype = dtype,
                       .rows = link->rows,
                       .width = link->width_out,
                       .x.row_stride = link->width_in,
                       .out.row_stride = link->width_out,
                       .other = {.data = arrays[RC_ARRAY_OTHER], .row_stride = link->width_in},
                       .other_rows = rc_op_array_elements(link, RC_ARRAY_OTHER) / link->width_in,
                       .weight = arrays[RC_ARRAY_WEIGHT],
                       .bias = arrays[RC_ARRAY_BIAS],
                       .number = link->spec->number,
                       .activation = link->spec->activation,
                       .heads = link->spec->heads};
    return true;
}

/* The ops write the two scratch buffers in turn, and the last one writes the slot, unless that is
 * also what it reads. */
static bool writes_scratch(const rc_op_chain *chain, int32_t link) {
    return link == 0 || link < chain->count - 1;
}

typedef struct needs {
    size_t links, array_bytes, scratch_bytes[2];
} needs;

static needs measure(const rc_op_runner *runner, uint32_t batch_size) {
    needs total = {0};
    for (const rc_op_chain *chain = runner->chains; chain < runner->chains + runner->chain_count;
         chain++) {
        for (int32_t i = 0; i < chain->count; i++, total.links++) {
            const rc_op_link *link = &chain->links[i];
            for (rc_op_array which = 0; which < RC_ARRAY_COUNT; which++)
                total.array_bytes += aligned_bytes(rc_op_array_elements(link, which), chain->dtype);
            size_t result = aligned_bytes(batch_size * link->rows * link->width_out, chain->dtype);
            if (writes_scratch(chain, i) && result > total.scratch_bytes[i % 2])
                total.scratch_bytes[i % 2] = result;
        }
    }
    return total;
}

bool rc_op_runner_open(rc_op_runner *runner, rc_engine *engine, const rc_op_chain *chains,
                       int32_t chain_count, uint32_t batch_size, rc_error *error) {
    *runner = (rc_op_runner){.chains = chains, .chain_count = chain_count};
    needs total = measure(runner, batch_size);
    if (total.links == 0)
        return true;
    if (!(runner->jobs = calloc(total.links, sizeof *runner->jobs)))
        return rc_fail_memory(error);
    if (!rc_buffer_open(&runner->memory, engine->device, RC_BUFFER_PRIVATE,
                        total.array_bytes + total.scratch_bytes[0] + total.scratch_bytes[1],
                        error)) {
        rc_error_prefix(error, "the weights and results of the ops");
        return false;
    }
    runner->scratch[0] = (char *)runner->memory.memory.base + total.array_bytes;
    runner->scratch[1] = runner->scratch[0] + total.scratch_bytes[0];
    return true;
}

bool rc_op_runner_load(rc_op_runner *runner, rc_engine *engine, rc_error *error) {
    char *free_memory = runner->memory.memory.base;
    rc_op_job *job = runner->jobs;
    for (const rc_op_chain *chain = runner->chains; chain < runner->chains + runner->chain_count;
         chain++)
        for (int32_t i = 0; i < chain->count; i++)
            if (!prepare(engine, &chain->links[i], chain->dtype, &free_memory, job++, error))
                return false;
    return true;
}

void rc_op_runner_close(rc_op_runner *runner) {
    rc_buffer_close(&runner->memory);
    free(runner->jobs);
    *runner = (rc_op_runner){0};
}

static bool queue_chain(const rc_op_runner *runner, const rc_op_chain *chain, const rc_op_job *jobs,
                        rc_queue *queue, char *slot, uint32_t samples, rc_error *error) {
    rc_backend *device = runner->memory.tier.backend;
    char *tensor = slot + chain->offset, *latest = tensor;
    size_t bytes = 0;
    for (int32_t i = 0; i < chain->count; i++) {
        const rc_op *op = chain->links[i].op;
        rc_op_job job = jobs[i];
        job.rows *= samples;
        bytes = job.rows * job.width * rc_dtype_size(job.dtype);
        job.x.data = latest;
        job.out.data = latest = writes_scratch(chain, i) ? runner->scratch[i % 2] : tensor;
        if (op->attends)
            job.is_pad = (const uint8_t *)slot + chain->mask_offset;
        if (op->arrange)
            op->arrange(&job, samples);
        if (!device->ops->run_op(device, device->ops->queue_stream(queue), &job, error))
            return false;
    }
    return latest == tensor || device->ops->copy(queue, tensor, latest, bytes, error);
}

bool rc_op_runner_queue(const rc_op_runner *runner, rc_queue *queue, char *slot, uint32_t samples,
                        rc_error *error) {
    for (int32_t i = 0, first_job = 0; i < runner->chain_count; i++) {
        const rc_op_chain *chain = &runner->chains[i];
        if (chain->count > 0 &&
            !queue_chain(runner, chain, runner->jobs + first_job, queue, slot, samples, error))
            return false;
        first_job += chain->count;
    }
    return true;
}

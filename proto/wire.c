/* Each message is described once, by a walk over its fields that serves both directions. */
#include "proto/wire.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "wire and tensors are little-endian");

static const char signature[4] = {'R', 'C', 'H', 'D'};

typedef struct cursor {
    bool decoding;
    const uint8_t *in;
    uint8_t *out; /* NULL when only measuring */
    size_t at, size;
    bool failed;
} cursor;

static void require(cursor *c, bool condition) {
    c->failed |= !condition;
}

static const uint8_t *take(cursor *c, size_t size) {
    require(c, size <= c->size - c->at);
    if (c->failed)
        return NULL;
    c->at += size;
    return c->in + c->at - size;
}

static void put(cursor *c, const void *from, size_t size) {
    if (c->out && from)
        memcpy(c->out + c->at, from, size);
    c->at += size;
}

static void fixed(cursor *c, void *field, size_t size) {
    if (!c->decoding) {
        put(c, field, size);
        return;
    }
    const uint8_t *from = take(c, size);
    if (from)
        memcpy(field, from, size);
}

#define FIELD(c, field) fixed(c, &(field), sizeof(field))

static void bytes(cursor *c, rc_bytes *field) {
    FIELD(c, field->size);
    if (c->decoding)
        field->data = take(c, field->size);
    else
        put(c, field->data, field->size);
}

static void text(cursor *c, const char **field) {
    if (!c->decoding) {
        const char *value = *field ? *field : "";
        uint32_t size = (uint32_t)strlen(value) + 1;
        put(c, &size, sizeof size);
        put(c, value, size);
        return;
    }
    rc_bytes span = {0};
    bytes(c, &span);
    require(c, span.data && span.size > 0 && strnlen(span.data, span.size) == span.size - 1);
    *field = span.data;
}

/* Walks a list's count and returns its items, which decoding allocates. */
static void *list(cursor *c, uint32_t *count, void *items, size_t item_size) {
    FIELD(c, *count);
    if (!c->decoding)
        return items;
    /* No item is shorter than four bytes, which bounds what a false count can allocate. */
    require(c, *count <= (c->size - c->at) / 4);
    items = c->failed ? NULL : calloc((size_t)*count + 1, item_size);
    require(c, items != NULL);
    if (c->failed)
        *count = 0;
    return items;
}

/* Whether the fields that came after 0.1 follow. They start with a mark and the sender's release.
 */
static bool walk_release(cursor *c, const char **release) {
    char mark[sizeof signature];
    memcpy(mark, signature, sizeof mark);
    bool follows = c->decoding ? !c->failed && c->size - c->at >= sizeof mark &&
                                     memcmp(c->in + c->at, mark, sizeof mark) == 0
                               : *release != NULL;
    if (follows) {
        FIELD(c, mark);
        text(c, release);
    }
    return follows;
}

static void walk_open(cursor *c, rc_wire_open *open) {
    FIELD(c, open->batch_size);
    FIELD(c, open->rank);
    FIELD(c, open->world);
    FIELD(c, open->shuffle);
    FIELD(c, open->drop_last);
    FIELD(c, open->delivery);
    require(c, open->delivery <= RC_DELIVER_GPU_SLOTS);
    FIELD(c, open->slots);
    FIELD(c, open->token);
    FIELD(c, open->gpu_uuid);
    text(c, &open->spec_name);
    text(c, &open->base_dir);
    bytes(c, &open->spec);
    if (!walk_release(c, &open->release))
        return;
    FIELD(c, open->augment);
    require(c, open->augment <= RC_AUGMENT_OFF);
    bytes(c, &open->stats);
    text(c, &open->home);
    FIELD(c, open->view.mounts);
    FIELD(c, open->view.prefixes);
    bytes(c, &open->listing);
}

static void walk_seek(cursor *c, rc_wire_seek *seek) {
    FIELD(c, seek->run);
    FIELD(c, seek->seed);
    FIELD(c, seek->epoch);
    FIELD(c, seek->position);
}

static void walk_get(cursor *c, rc_wire_get *get) {
    FIELD(c, get->run);
    get->anchors = list(c, &get->anchor_count, get->anchors, sizeof *get->anchors);
    for (uint32_t i = 0; i < get->anchor_count; i++) {
        FIELD(c, get->anchors[i].episode_index);
        FIELD(c, get->anchors[i].frame_index);
    }
}

static void walk_loan(cursor *c, rc_wire_loan *loan) {
    FIELD(c, loan->slot);
    FIELD(c, loan->generation);
}

static void walk_credit(cursor *c, rc_wire_credit *credit) {
    credit->loans = list(c, &credit->loan_count, credit->loans, sizeof *credit->loans);
    for (uint32_t i = 0; i < credit->loan_count; i++)
        walk_loan(c, &credit->loans[i]);
    FIELD(c, credit->waited_ns);
}

static void walk_tensor(cursor *c, rc_wire_tensor *tensor) {
    text(c, &tensor->name);
    FIELD(c, tensor->offset);
    FIELD(c, tensor->dtype);
    FIELD(c, tensor->rank);
    require(c, tensor->dtype < RC_DTYPE_COUNT && tensor->rank <= RC_MAX_RANK);
    for (int axis = 0; !c->failed && axis < tensor->rank; axis++)
        FIELD(c, tensor->shape[axis]);
}

static void walk_episode(cursor *c, rc_wire_episode *episode) {
    FIELD(c, episode->dataset);
    FIELD(c, episode->length);
    FIELD(c, episode->samples);
    text(c, &episode->file);
    text(c, &episode->name);
    text(c, &episode->task);
}

static void walk_inputs(cursor *c, uint32_t *count, rc_wire_fingerprint **inputs) {
    *inputs = list(c, count, *inputs, sizeof **inputs);
    for (uint32_t i = 0; i < *count; i++) {
        text(c, &(*inputs)[i].name);
        FIELD(c, (*inputs)[i].hash);
    }
}

static void walk_opened(cursor *c, rc_wire_opened *opened) {
    FIELD(c, opened->samples);
    FIELD(c, opened->fingerprint);
    FIELD(c, opened->slots);
    FIELD(c, opened->slot_bytes);
    FIELD(c, opened->ring_bytes);
    opened->tensors = list(c, &opened->tensor_count, opened->tensors, sizeof *opened->tensors);
    for (uint32_t i = 0; i < opened->tensor_count; i++)
        walk_tensor(c, &opened->tensors[i]);
    opened->episodes = list(c, &opened->episode_count, opened->episodes, sizeof *opened->episodes);
    for (uint32_t i = 0; i < opened->episode_count; i++)
        walk_episode(c, &opened->episodes[i]);
    opened->warnings = list(c, &opened->warning_count, opened->warnings, sizeof *opened->warnings);
    for (uint32_t i = 0; i < opened->warning_count; i++)
        text(c, &opened->warnings[i]);
    walk_inputs(c, &opened->input_count, &opened->inputs);
    FIELD(c, opened->on_demand);
    if (!walk_release(c, &opened->release))
        return;
    FIELD(c, opened->weights);
    bytes(c, &opened->listing);
    walk_inputs(c, &opened->path_count, &opened->paths);
}

static void walk_batch(cursor *c, rc_wire_batch *batch) {
    FIELD(c, batch->run);
    walk_loan(c, &batch->loan);
    FIELD(c, batch->count);
    FIELD(c, batch->epoch);
    FIELD(c, batch->position);
}

static void walk_error(cursor *c, rc_wire_error *error) {
    FIELD(c, error->run);
    FIELD(c, error->status);
    require(c, error->status >= RC_ERROR_USAGE);
    text(c, &error->message);
}

static void walk_body(cursor *c, rc_message *message) {
    switch (message->type) {
    case RC_MESSAGE_OPEN:
        walk_open(c, &message->open);
        return;
    case RC_MESSAGE_SEEK:
        walk_seek(c, &message->seek);
        return;
    case RC_MESSAGE_GET:
        walk_get(c, &message->get);
        return;
    case RC_MESSAGE_CREDIT:
        walk_credit(c, &message->credit);
        return;
    case RC_MESSAGE_CLOSE:
    case RC_MESSAGE_STATUS:
        return;
    case RC_MESSAGE_MEASURE:
        FIELD(c, message->measure.run);
        return;
    case RC_MESSAGE_OPENED:
        walk_opened(c, &message->opened);
        return;
    case RC_MESSAGE_BATCH:
        walk_batch(c, &message->batch);
        return;
    case RC_MESSAGE_ALIVE:
        FIELD(c, message->alive.done);
        FIELD(c, message->alive.total);
        text(c, &message->alive.stuck_on);
        return;
    case RC_MESSAGE_ERROR:
        walk_error(c, &message->error);
        return;
    case RC_MESSAGE_STATS:
        FIELD(c, message->stats.run);
        text(c, &message->stats.json);
        return;
    case RC_MESSAGE_REPORT:
        text(c, &message->report.json);
        return;
    }
    c->failed = true;
}

size_t rc_message_encode(const rc_message *message, void *out) {
    cursor c = {.out = out};
    rc_message copy = *message;
    uint16_t version = RC_WIRE_VERSION, type = (uint16_t)message->type;
    put(&c, signature, sizeof signature);
    FIELD(&c, version);
    FIELD(&c, type);
    walk_body(&c, &copy);
    return c.at; // NOLINT(clang-analyzer-unix.Malloc): only decoding allocates
}

bool rc_message_decode(const void *bytes, size_t size, rc_message *message, rc_error *error) {
    memset(message, 0, sizeof *message);
    if (size < 8 || memcmp(bytes, signature, sizeof signature) != 0)
        return rc_fail(error, RC_ERROR_PROTOCOL, "this is not a robocached message");
    cursor c = {.decoding = true, .in = bytes, .at = sizeof signature, .size = size};
    uint16_t version = 0, type = 0;
    FIELD(&c, version);
    FIELD(&c, type);
    if (version != RC_WIRE_VERSION)
        return rc_fail(error, RC_ERROR_PROTOCOL,
                       "protocol version %d was sent to a peer that speaks version %d; use the "
                       "same release of robocached on both sides",
                       version, RC_WIRE_VERSION);
    message->type = (rc_message_type)type;
    walk_body(&c, message);
    if (!c.failed)
        return true;
    rc_message_release(message);
    return rc_fail(error, RC_ERROR_PROTOCOL, "a message of type %d is unknown or malformed", type);
}

void rc_message_release(rc_message *message) {
    if (message->type == RC_MESSAGE_GET) {
        free(message->get.anchors);
    } else if (message->type == RC_MESSAGE_CREDIT) {
        free(message->credit.loans);
    } else if (message->type == RC_MESSAGE_OPENED) {
        free(message->opened.tensors);
        free(message->opened.episodes);
        free(message->opened.warnings);
        free(message->opened.inputs);
        free(message->opened.paths);
    }
    memset(message, 0, sizeof *message);
}

uint64_t rc_tensor_sample_bytes(const rc_wire_tensor *tensor) {
    uint64_t size = rc_dtype_size((rc_dtype)tensor->dtype);
    for (int axis = 0; axis < tensor->rank; axis++)
        if (__builtin_mul_overflow(size, tensor->shape[axis], &size))
            return UINT64_MAX;
    return size;
}

/* The messages of docs/protocol.md and their codec. No sockets here. */
#pragma once

#include "proto/dtype.h"
#include "proto/error.h"
#include "proto/fs_view.h"

#include <stdint.h>

enum {
    RC_WIRE_VERSION = 1,
    RC_REPORT_VERSION = 1,
    RC_MAX_RANK = 10, /* axes of one sample of a tensor */
    RC_MAX_SLOTS = 1024,
    RC_MAX_BATCH_SIZE = 1 << 20,
    RC_MAX_WORLD = 1 << 20,
    RC_MAX_SPEC_BYTES = 16 << 20,
    RC_MAX_REQUEST_BYTES = 17 << 20
};

/* Small enough that epoch * samples cannot overflow. */
#define RC_MAX_EPOCH ((uint64_t)1 << 24)
#define RC_MAX_SAMPLES ((uint64_t)1 << 39)

typedef enum rc_message_type {
    /* client to daemon */
    RC_MESSAGE_OPEN = 1,
    RC_MESSAGE_SEEK = 2,
    RC_MESSAGE_GET = 3,
    RC_MESSAGE_CREDIT = 4,
    RC_MESSAGE_CLOSE = 5,
    RC_MESSAGE_MEASURE = 6,
    RC_MESSAGE_STATUS = 7,
    /* daemon to client */
    RC_MESSAGE_OPENED = 65,
    RC_MESSAGE_BATCH = 66,
    RC_MESSAGE_ALIVE = 67,
    RC_MESSAGE_ERROR = 68,
    RC_MESSAGE_STATS = 69,
    RC_MESSAGE_REPORT = 70
} rc_message_type;

typedef enum rc_delivery {
    RC_DELIVER_PAYLOADS = 0,
    RC_DELIVER_HOST_SLOTS = 1,
    RC_DELIVER_GPU_SLOTS = 2
} rc_delivery;

typedef enum rc_augment { RC_AUGMENT_DEFAULT, RC_AUGMENT_ON, RC_AUGMENT_OFF } rc_augment;

typedef struct rc_bytes {
    const void *data;
    uint32_t size;
} rc_bytes;

typedef struct rc_wire_open {
    uint32_t batch_size, rank, world;
    uint8_t shuffle, drop_last;
    uint8_t delivery; /* rc_delivery */
    uint32_t slots;   /* the credit granted at first; 0 leaves it to the daemon */
    uint64_t token;   /* of the client's lifeline; 0 without one */
    uint8_t gpu_uuid[16];
    const char *spec_name;
    const char *base_dir;
    rc_bytes spec;
    const char *release; /* NULL from 0.1, which sends nothing from here on */
    uint8_t augment;     /* rc_augment */
    rc_bytes stats;      /* a statistics file's text, or empty */
    const char *home;    /* with a token: where "~/" leads; empty without HOME */
    rc_fs_view view;     /* with a token */
    rc_bytes listing;    /* the first OPENED's, or empty */
} rc_wire_open;

typedef struct rc_wire_seek {
    uint32_t run;
    uint64_t seed, epoch, position;
} rc_wire_seek;

typedef struct rc_wire_anchor {
    uint64_t episode_index, frame_index;
} rc_wire_anchor;

typedef struct rc_wire_get {
    uint32_t run;
    uint32_t anchor_count;
    rc_wire_anchor *anchors;
} rc_wire_get;

typedef struct rc_wire_measure {
    uint32_t run;
} rc_wire_measure;

typedef struct rc_wire_loan {
    uint32_t slot, generation;
} rc_wire_loan;

typedef struct rc_wire_credit {
    uint32_t loan_count;
    rc_wire_loan *loans;
    uint64_t waited_ns; /* for batches, in all, since OPENED */
} rc_wire_credit;

typedef struct rc_wire_tensor {
    const char *name;
    uint64_t offset; /* in the slot */
    uint8_t dtype;   /* rc_dtype */
    uint8_t rank;
    uint64_t shape[RC_MAX_RANK]; /* of one sample */
} rc_wire_tensor;

typedef struct rc_wire_episode {
    uint32_t dataset, length, samples;
    const char *file, *name;
    const char *task; /* NULL travels as empty text */
} rc_wire_episode;

/* A file, or anything else that decides the batches' bytes and may differ on another daemon. */
typedef struct rc_wire_fingerprint {
    const char *name;
    uint64_t hash;
} rc_wire_fingerprint;

typedef struct rc_wire_opened {
    uint64_t samples;
    uint64_t fingerprint; /* of the episodes' names and lengths */
    uint32_t slots;
    uint64_t slot_bytes;
    uint64_t ring_bytes; /* the size to map */
    uint32_t tensor_count, episode_count, warning_count, input_count;
    rc_wire_tensor *tensors;
    rc_wire_episode *episodes;
    const char **warnings;
    rc_wire_fingerprint *inputs;
    uint8_t on_demand;   /* the daemon exits when idle, so a loader may start its successor */
    const char *release; /* NULL from 0.1, which sends nothing from here on */
    uint64_t weights;    /* a hash of each entry's draws in an epoch; 0 without weights */
    rc_bytes listing;    /* tells a successor which files `data` has matched */
    uint32_t path_count;
    rc_wire_fingerprint *paths; /* for the client to compare with its own rc_fs_view_hash_path */
} rc_wire_opened;

typedef struct rc_wire_batch {
    uint32_t run;
    rc_wire_loan loan;
    uint32_t count;
    uint64_t epoch, position;
} rc_wire_batch;

typedef struct rc_wire_alive {
    uint64_t done, total; /* of the indexing or the statistics; both 0 outside them */
    const char *stuck_on; /* the file that holds this client up; NULL travels as empty text */
} rc_wire_alive;

typedef struct rc_wire_error {
    uint32_t run;    /* the run that has stopped, or 0 when the connection is over */
    uint32_t status; /* rc_status */
    const char *message;
} rc_wire_error;

typedef struct rc_wire_stats {
    uint32_t run;
    const char *json;
} rc_wire_stats;

typedef struct rc_wire_report {
    const char *json;
} rc_wire_report;

typedef struct rc_message {
    rc_message_type type;
    union {
        rc_wire_open open;
        rc_wire_seek seek;
        rc_wire_get get;
        rc_wire_credit credit;
        rc_wire_measure measure;
        rc_wire_opened opened;
        rc_wire_batch batch;
        rc_wire_alive alive;
        rc_wire_error error;
        rc_wire_stats stats;
        rc_wire_report report;
    };
} rc_message;

/* Returns the encoded size, and writes it to `out` unless that is NULL. */
size_t rc_message_encode(const rc_message *message, void *out);

/* Text in the result points into `bytes`. After success, call rc_message_release for its lists. */
bool rc_message_decode(const void *bytes, size_t size, rc_message *message, rc_error *error);
void rc_message_release(rc_message *message);

/* The bytes of one sample, or UINT64_MAX if that overflows. */
uint64_t rc_tensor_sample_bytes(const rc_wire_tensor *tensor);

/* robocached: batches of robot trajectories, served by a daemon beside the GPU.
 *
 * A call that returns rc_status fills `*error` (which may be NULL) unless it returns RC_OK or
 * RC_END_OF_EPOCH, and leaves its other results untouched. The library prints nothing and never
 * exits. A loader and its batches are for one thread at a time; different loaders are independent.
 * Pointers that a loader hands out stay valid until rc_close.
 *
 * If the daemon dies, the call that waits for it connects to its successor and goes on with the
 * same bytes. Borrowed batches stay valid. After any failure the call may be made again.
 *
 * A program that was built with this header runs with every later librobocached.so.0. */
#ifndef ROBOCACHED_H
#define ROBOCACHED_H

#include <dlpack/dlpack.h>
#include <robocached/status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct rc_loader rc_loader;
typedef struct rc_batch rc_batch;

enum {
    RC_HOST = -1,              /* rc_options.device */
    RC_FROM_ENVIRONMENT = -1,  /* rc_options.rank and world */
    RC_UNLESS_VALIDATION = -1, /* rc_options.augment */
    RC_FOREVER = -1,           /* a timeout */
    RC_DL_BOOL = 6,            /* DLPack's kDLBool, which its headers before 0.8 lack */
    RC_STATE_SIZE = 256        /* holds a saved state of any release */
};

typedef enum rc_transport {
    RC_TRANSPORT_AUTO,  /* mapped slots on ipc, frames on tcp */
    RC_TRANSPORT_FRAMES /* the bytes travel through the socket */
} rc_transport;

/* Called about ten times a second while the library waits. `done` and `total` count the files and
 * episodes being indexed, or the rows being measured, and are 0 at other times. Returning false
 * ends the wait with RC_INTERRUPTED. It must not call the library for the same loader. */
typedef bool rc_wait_callback(void *context, uint64_t done, uint64_t total);

/* Start from RC_OPTIONS_INIT. Its strings need last only until rc_open returns. */
typedef struct rc_options {
    size_t size;           /* of this struct, so that later versions can add to it */
    const char *spec_path; /* the spec's file, or: */
    const char *spec_text; /* YAML or JSON */
    const char *base_dir;  /* where the text's relative paths start; by default "." */
    int32_t batch_size;
    bool shuffle;
    bool drop_last;
    int64_t seed;
    int32_t rank, world;  /* by default torchrun's or Slurm's, else 0 and 1 */
    int32_t device;       /* a CUDA ordinal, or RC_HOST */
    int32_t timeout_ms;   /* of the daemon's silence or absence, after which a call fails */
    const char *endpoint; /* NULL uses the user's daemon for `device`, and starts it if need be */
    const char *daemon;   /* the program to start; by default $RC_DAEMON, else `robocached` */
    rc_transport transport;
    int32_t slots; /* batches that can be held or under way; 0 leaves it to the daemon */
    rc_wait_callback *on_wait;
    void *context; /* for on_wait */
    /* For a daemon with keys: this client's .key file and the daemon's .pub file. On tcp they are
     * by default $RC_KEY and $RC_SERVER_KEY. */
    const char *key, *server_key;
    int32_t augment; /* true, false or RC_UNLESS_VALIDATION: whether the random stages run */
    /* A statistics file, or its text as rc_stats gives it, in place of any that the spec names. */
    const char *stats_path, *stats_text;
    /* Later releases add fields here, and never leave padding after the last. */
} rc_options;

#define RC_OPTIONS_INIT                                                                            \
    {                                                                                              \
        sizeof(rc_options), NULL, NULL, NULL, 0, true, false, 0, RC_FROM_ENVIRONMENT,              \
            RC_FROM_ENVIRONMENT, RC_HOST, 60000, NULL, NULL, RC_TRANSPORT_AUTO, 0, NULL, NULL,     \
            NULL, NULL, RC_UNLESS_VALIDATION, NULL, NULL                                           \
    }

const char *rc_version(void);

/* Replaces RC_FROM_ENVIRONMENT in either with what rc_open would use. */
rc_status rc_resolve_ranks(int32_t *rank, int32_t *world, rc_error *error);

/* Returns once the daemon has indexed and checked the data. */
rc_status rc_open(const rc_options *options, rc_loader **loader, rc_error *error);

/* Ends every batch, held or not, after the GPU work that reads it. Accepts NULL. In a forked child
 * this is the only call that works on the parent's loader, and it leaves the parent undisturbed. */
void rc_close(rc_loader *loader);

/* Borrows the next batch, without a copy. After an epoch's last batch it returns RC_END_OF_EPOCH
 * once. Asking while every slot is held is RC_ERROR_USAGE. A call that fails consumes nothing. */
rc_status rc_next(rc_loader *loader, int32_t timeout_ms, rc_batch **batch, rc_error *error);

typedef struct rc_frame {
    int64_t episode_index, frame_index;
} rc_frame;

/* Borrows a batch of 1 to batch_size chosen samples. The loader's place in its epoch stays. */
rc_status rc_get(rc_loader *loader, const rc_frame *frames, size_t count, rc_batch **batch,
                 rc_error *error);

/* A GPU batch is complete when it is handed out, so any stream may read it at once. Its slot is
 * reused only when the work now in `stream` (a cudaStream_t; NULL is the default stream) has ended.
 * A host batch ignores `stream`. Do not use the batch afterwards, even if the call fails. */
rc_status rc_release(rc_batch *batch, void *stream, rc_error *error);

int32_t rc_batch_size(const rc_batch *batch);

/* Dense and row-major, and valid until rc_release. NULL if there is no such tensor. */
const DLTensor *rc_batch_tensor(const rc_batch *batch, const char *name);

/* Copies each tensor to destinations[its index], unless that is NULL. They are on the batch's own
 * device. On a GPU the copies are queued in `stream`, and nothing waits. */
rc_status rc_batch_copy(const rc_batch *batch, void *const *destinations, void *stream,
                        rc_error *error);

/* The tensors of every batch. A form has a full batch's shape and no data. */
size_t rc_num_tensors(const rc_loader *loader);
const char *rc_tensor_name(const rc_loader *loader, size_t index);
const DLTensor *rc_tensor_form(const rc_loader *loader, size_t index);

int64_t rc_num_samples(const rc_loader *loader); /* in an epoch, over all ranks */
int64_t rc_num_batches(const rc_loader *loader); /* in a whole epoch, for each rank */
int32_t rc_num_slots(const rc_loader *loader);
int32_t rc_rank(const rc_loader *loader);
int32_t rc_world(const rc_loader *loader);

/* Later releases may add fields at its end, so reach each one through rc_episode_at. */
typedef struct rc_episode_info {
    int32_t dataset; /* its entry in the spec's `data` */
    int32_t length;  /* its anchors */
    int32_t samples; /* those that skip_first and skip_last leave */
    const char *file, *name;
    const char *task; /* NULL if the file states none */
} rc_episode_info;

/* Indexed by a batch's episode_index. Here and below, an index out of range gives NULL. */
size_t rc_num_episodes(const rc_loader *loader);
const rc_episode_info *rc_episode_at(const rc_loader *loader, size_t index);

/* What indexing skipped or doubted. Show these to the user. */
size_t rc_num_warnings(const rc_loader *loader);
const char *rc_warning_at(const rc_loader *loader, size_t index);

/* The text of a statistics file for every numeric output. The first call may wait while the daemon
 * measures those that are not normalised. The loader's place in its epoch stays. */
rc_status rc_stats(rc_loader *loader, const char **json, rc_error *error);

int64_t rc_epoch(const rc_loader *loader);
int64_t rc_position(const rc_loader *loader); /* consumed in this epoch, by all ranks together */

/* Goes to the start of an epoch. Straight after rc_load_state, naming the loaded epoch keeps the
 * loaded position, so a loop that sets every epoch resumes as it should. */
rc_status rc_set_epoch(rc_loader *loader, int64_t epoch, rc_error *error);

/* One line of JSON, the same on every rank. It counts the batches that rc_next has returned. */
void rc_save_state(const rc_loader *loader, char state[RC_STATE_SIZE]);

/* Takes the state's seed too. Rank count and batch size may differ from those that saved it; the
 * episodes, `shuffle` and the weights may not. */
rc_status rc_load_state(rc_loader *loader, const char *state, rc_error *error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif

/* The loader's place in the order: setting, saving and restoring it. */
#include "client/c/connection.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

enum { STATE_VERSION = 2, HASH_SIZE = 17, LONGEST_STATE = 4096 };

int64_t rc_epoch(const rc_loader *loader) {
    return (int64_t)loader->cursor.epoch;
}

int64_t rc_position(const rc_loader *loader) {
    return (int64_t)loader->cursor.position;
}

rc_cursor rc_cursor_get(const rc_loader *loader) {
    return loader->cursor;
}

/* Going to where the loader already is keeps the batches that are under way. */
void rc_cursor_set(rc_loader *loader, rc_cursor cursor) {
    const rc_cursor *now = &loader->cursor;
    loader->in_order &=
        cursor.seed == now->seed && cursor.epoch == now->epoch && cursor.position == now->position;
    loader->cursor = cursor;
}

rc_status rc_set_epoch(rc_loader *loader, int64_t epoch, rc_error *error) {
    if ((uint64_t)epoch > RC_MAX_EPOCH) {
        rc_error_set(error, RC_ERROR_USAGE, "the epoch must be from 0 to %" PRIu64 ", not %" PRId64,
                     RC_MAX_EPOCH, epoch);
        return RC_ERROR_USAGE;
    }
    if (!loader->cursor.just_loaded || epoch != rc_epoch(loader))
        rc_cursor_set(loader, (rc_cursor){.seed = loader->cursor.seed, .epoch = (uint64_t)epoch});
    return RC_OK;
}

rc_order_key rc_order_key_get(const rc_loader *loader) {
    const rc_wire_opened *description = loader->description;
    return (rc_order_key){description->fingerprint, description->weights, loader->request.shuffle,
                          .knows_weights = description->release != NULL};
}

static const char *print_hash(uint64_t hash, char text[HASH_SIZE]) {
    snprintf(text, HASH_SIZE, "%016" PRIx64, hash);
    return text;
}

/* It holds no null, which some checkpoint formats cannot store. Weights that are unknown are "". */
void rc_state_print(rc_cursor cursor, rc_order_key key, char state[RC_STATE_SIZE]) {
    char episodes[HASH_SIZE], weights[HASH_SIZE];
    snprintf(state, RC_STATE_SIZE,
             "{\"version\":%d,\"seed\":%" PRId64 ",\"epoch\":%" PRIu64 ",\"position\":%" PRIu64
             ",\"episodes\":\"%s\",\"shuffle\":%s,\"weights\":\"%s\"}",
             STATE_VERSION, (int64_t)cursor.seed, cursor.epoch, cursor.position,
             print_hash(key.episodes, episodes), key.shuffle ? "true" : "false",
             key.knows_weights ? print_hash(key.weights, weights) : "");
}

void rc_save_state(const rc_loader *loader, char state[RC_STATE_SIZE]) {
    rc_state_print(loader->cursor, rc_order_key_get(loader), state);
}

/* What version 2 has added. */
static bool check_order(rc_order_key key, json_t *state, rc_error *error) {
    int shuffle;
    const char *weights;
    char own[HASH_SIZE];
    json_error_t fault;
    if (json_unpack_ex(state, &fault, 0, "{s:b, s:s}", "shuffle", &shuffle, "weights", &weights))
        return rc_fail(error, RC_ERROR_STATE, "this is not a saved state: %s", fault.text);
    const char *change =
        shuffle != key.shuffle ? shuffle ? "with shuffle on" : "with shuffle off"
        : key.knows_weights && *weights && strcmp(weights, print_hash(key.weights, own)) != 0
            ? "under other weights"
            : NULL;
    return !change || rc_fail(error, RC_ERROR_STATE,
                              "the state was saved %s, so its position means other samples here; "
                              "open the loader as it was then, or start an epoch with set_epoch",
                              change);
}

static bool read_cursor(const rc_loader *loader, json_t *state, rc_cursor *cursor,
                        rc_error *error) {
    json_int_t version = json_integer_value(json_object_get(state, "version"));
    if (version > STATE_VERSION)
        return rc_fail(
            error, RC_ERROR_STATE,
            "the saved state has version %lld, and this robocached reads up to version %d", version,
            STATE_VERSION);
    json_int_t seed, epoch, position;
    const char *episodes;
    json_error_t fault;
    if (json_unpack_ex(state, &fault, 0, "{s:I, s:I, s:I, s:I, s:s}", "version", &version, "seed",
                       &seed, "epoch", &epoch, "position", &position, "episodes", &episodes) != 0)
        return rc_fail(error, RC_ERROR_STATE, "this is not a saved state: %s", fault.text);
    rc_order_key key = rc_order_key_get(loader);
    char own[HASH_SIZE];
    if (strcmp(episodes, print_hash(key.episodes, own)) != 0)
        return rc_fail(error, RC_ERROR_STATE,
                       "the saved state belongs to other data: its episodes' names or lengths "
                       "differ from this loader's");
    *cursor = (rc_cursor){(uint64_t)seed, (uint64_t)epoch, (uint64_t)position, .just_loaded = true};
    if (version < 1 || cursor->epoch > RC_MAX_EPOCH || cursor->position > loader->stride.samples)
        return rc_fail(error, RC_ERROR_STATE,
                       "the saved state's version, epoch or position is out of range");
    return version == 1 || check_order(key, state, error);
}

rc_status rc_load_state(rc_loader *loader, const char *state, rc_error *error) {
    rc_error cause;
    json_error_t fault;
    rc_cursor cursor;
    if (strnlen(state, LONGEST_STATE + 1) > LONGEST_STATE) {
        rc_error_set(error, RC_ERROR_STATE, "this is not a saved state: it is over %d bytes long",
                     LONGEST_STATE);
        return RC_ERROR_STATE;
    }
    json_t *root = json_loads(state, JSON_REJECT_DUPLICATES, &fault);
    bool ok = root ? read_cursor(loader, root, &cursor, &cause)
                   : rc_fail(&cause, RC_ERROR_STATE, "the saved state is not JSON: %s", fault.text);
    json_decref(root);
    if (ok)
        rc_cursor_set(loader, cursor);
    return rc_to_status(ok, &cause, error);
}

/* The loader's place in the order: setting, saving and restoring it. */
#include "client/c/loader.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

enum { STATE_VERSION = 1, FINGERPRINT_SIZE = 17, LONGEST_STATE = 4096 };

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

uint64_t rc_fingerprint(const rc_loader *loader) {
    return loader->description->fingerprint;
}

static void print_fingerprint(uint64_t fingerprint, char text[FINGERPRINT_SIZE]) {
    snprintf(text, FINGERPRINT_SIZE, "%016" PRIx64, fingerprint);
}

void rc_state_print(rc_cursor cursor, uint64_t fingerprint, char state[RC_STATE_SIZE]) {
    char episodes[FINGERPRINT_SIZE];
    print_fingerprint(fingerprint, episodes);
    snprintf(state, RC_STATE_SIZE,
             "{\"version\":%d,\"seed\":%" PRId64 ",\"epoch\":%" PRIu64 ",\"position\":%" PRIu64
             ",\"episodes\":\"%s\"}",
             STATE_VERSION, (int64_t)cursor.seed, cursor.epoch, cursor.position, episodes);
}

void rc_save_state(const rc_loader *loader, char state[RC_STATE_SIZE]) {
    rc_state_print(loader->cursor, rc_fingerprint(loader), state);
}

static bool read_cursor(const rc_loader *loader, json_t *state, rc_cursor *cursor,
                        rc_error *error) {
    json_int_t version = json_integer_value(json_object_get(state, "version"));
    if (version > STATE_VERSION)
        return rc_fail(error, RC_ERROR_STATE,
                       "the saved state has version %lld, and this robocached reads version %d",
                       version, STATE_VERSION);
    json_int_t seed, epoch, position;
    const char *episodes;
    json_error_t fault;
    if (json_unpack_ex(state, &fault, 0, "{s:I, s:I, s:I, s:I, s:s}", "version", &version, "seed",
                       &seed, "epoch", &epoch, "position", &position, "episodes", &episodes) != 0)
        return rc_fail(error, RC_ERROR_STATE, "this is not a saved state: %s", fault.text);
    char fingerprint[FINGERPRINT_SIZE];
    print_fingerprint(rc_fingerprint(loader), fingerprint);
    if (strcmp(episodes, fingerprint) != 0)
        return rc_fail(error, RC_ERROR_STATE,
                       "the saved state belongs to other data: its episodes' names or lengths "
                       "differ from this loader's");
    *cursor = (rc_cursor){(uint64_t)seed, (uint64_t)epoch, (uint64_t)position, .just_loaded = true};
    return (version == STATE_VERSION && cursor->epoch <= RC_MAX_EPOCH &&
            cursor->position <= loader->stride.samples) ||
           rc_fail(error, RC_ERROR_STATE,
                   "the saved state's version, epoch or position is out of range");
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

/* The loader's place in the order: setting, saving and restoring it. */
#include "client/c/loader.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

enum { STATE_VERSION = 1, FINGERPRINT_SIZE = 17, LONGEST_STATE = 4096 };

int64_t rc_epoch(const rc_loader *loader) {
    return (int64_t)loader->place.epoch;
}

int64_t rc_position(const rc_loader *loader) {
    return (int64_t)loader->place.position;
}

/* Going to where the loader already is keeps the batches that are under way. */
static void go_to(rc_loader *loader, rc_place place) {
    loader->in_order &= memcmp(&place, &loader->place, sizeof place) == 0;
    loader->place = place;
}

rc_status rc_set_epoch(rc_loader *loader, int64_t epoch, rc_error *error) {
    if ((uint64_t)epoch > RC_MAX_EPOCH) {
        rc_error_set(error, RC_ERROR_USAGE, "the epoch must be from 0 to %" PRIu64 ", not %" PRId64,
                     RC_MAX_EPOCH, epoch);
        return RC_ERROR_USAGE;
    }
    loader->just_loaded &= epoch == rc_epoch(loader);
    if (!loader->just_loaded)
        go_to(loader, (rc_place){loader->place.seed, (uint64_t)epoch, 0});
    return RC_OK;
}

static void print_fingerprint(const rc_loader *loader, char text[FINGERPRINT_SIZE]) {
    snprintf(text, FINGERPRINT_SIZE, "%016" PRIx64, loader->description->fingerprint);
}

void rc_save_state(const rc_loader *loader, char state[RC_STATE_SIZE]) {
    char fingerprint[FINGERPRINT_SIZE];
    print_fingerprint(loader, fingerprint);
    snprintf(state, RC_STATE_SIZE,
             "{\"version\":%d,\"seed\":%" PRId64 ",\"epoch\":%" PRId64 ",\"position\":%" PRId64
             ",\"episodes\":\"%s\"}",
             STATE_VERSION, (int64_t)loader->place.seed, rc_epoch(loader), rc_position(loader),
             fingerprint);
}

static bool read_place(const rc_loader *loader, json_t *state, rc_place *place, rc_error *error) {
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
    print_fingerprint(loader, fingerprint);
    if (strcmp(episodes, fingerprint) != 0)
        return rc_fail(error, RC_ERROR_STATE,
                       "the saved state belongs to other data: its episodes' names or lengths "
                       "differ from this loader's");
    *place = (rc_place){(uint64_t)seed, (uint64_t)epoch, (uint64_t)position};
    return (version == STATE_VERSION && place->epoch <= RC_MAX_EPOCH &&
            place->position <= loader->stride.samples) ||
           rc_fail(error, RC_ERROR_STATE,
                   "the saved state's version, epoch or position is out of range");
}

rc_status rc_load_state(rc_loader *loader, const char *state, rc_error *error) {
    rc_error cause;
    json_error_t fault;
    rc_place place;
    if (strnlen(state, LONGEST_STATE + 1) > LONGEST_STATE) {
        rc_error_set(error, RC_ERROR_STATE, "this is not a saved state: it is over %d bytes long",
                     LONGEST_STATE);
        return RC_ERROR_STATE;
    }
    json_t *root = json_loads(state, JSON_REJECT_DUPLICATES, &fault);
    bool ok = root ? read_place(loader, root, &place, &cause)
                   : rc_fail(&cause, RC_ERROR_STATE, "the saved state is not JSON: %s", fault.text);
    json_decref(root);
    if (ok) {
        go_to(loader, place);
        loader->just_loaded = true;
    }
    return rc_report(ok, &cause, error);
}

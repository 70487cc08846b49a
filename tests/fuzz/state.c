/* A saved state. One that is refused moves nothing. One that loads lies inside the order, and is
 * saved as a text that loads to the same place. */
#include "client/c/connection.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static const rc_wire_opened description = {
    .samples = 1000, .fingerprint = 0x0123456789abcdef, .release = "0.2.0", .weights = 0xfeed};
static const rc_cursor start = {.seed = 1, .epoch = 2, .position = 3};

static bool is_same(rc_cursor a, rc_cursor b) {
    return a.seed == b.seed && a.epoch == b.epoch && a.position == b.position &&
           a.just_loaded == b.just_loaded;
}

static rc_loader new_loader(void) {
    return (rc_loader){
        .description = &description, .stride.samples = description.samples, .cursor = start};
}

bool fuzz_one(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size), saved[RC_STATE_SIZE];
    HOLD(text);
    rc_loader loader = new_loader(), other = new_loader();
    rc_error error = {0};
    rc_status status = rc_load_state(&loader, text, &error);
    free(text);
    if (status != RC_OK) {
        HOLD(status == RC_ERROR_STATE && error.message[0]);
        HOLD(is_same(loader.cursor, start));
        return false;
    }
    HOLD(loader.cursor.epoch <= RC_MAX_EPOCH && loader.cursor.position <= description.samples);
    rc_save_state(&loader, saved);
    HOLD(rc_load_state(&other, saved, &error) == RC_OK);
    HOLD(is_same(other.cursor, loader.cursor));
    return true;
}

#include "daemon/resample/partners.h"

#include "daemon/base/naming.h"

#include <stdlib.h>
#include <sys/param.h>

enum { CHEAP_ROW_BYTES = 2048, BLOCK_BYTES = 1 << 20, PROBED_ROWS = 3 };

bool rc_row_hashes_are_cheap(const rc_array *array) {
    return rc_row_bytes(&array->row) <= CHEAP_ROW_BYTES;
}

static uint64_t hash_of(uint64_t episode, uint64_t first, const void *bytes, size_t size) {
    rc_identity identity = {episode, first};
    rc_identity_add(&identity, bytes, size);
    return identity.low;
}

/* Each row but the last is early, and the one after it late. */
static void add_block(rc_row_hashes *hashes, uint64_t episode, int32_t first, const char *rows,
                      int32_t count, size_t row_bytes) {
    size_t bytes = (size_t)(count - 1) * row_bytes;
    hashes->early += hash_of(episode, (uint64_t)first, rows, bytes);
    hashes->late += hash_of(episode, (uint64_t)first, rows + row_bytes, bytes);
    hashes->early_varies |= memcmp(rows, rows + row_bytes, bytes - row_bytes) != 0;
    hashes->late_varies |= memcmp(rows + row_bytes, rows + 2 * row_bytes, bytes - row_bytes) != 0;
}

bool rc_row_hashes_add(rc_row_hashes *hashes, rc_store *store, const rc_output_track *track,
                       uint64_t episode, rc_error *error) {
    const rc_array *array = &track->stream.view.array;
    size_t row_bytes = rc_row_bytes(&array->row);
    int32_t first = 0, end = track->common_rows;
    if (!rc_row_hashes_are_cheap(array) && end > PROBED_ROWS) {
        first = (end - PROBED_ROWS) / 2;
        end = first + PROBED_ROWS;
    }
    int32_t block = (int32_t)MIN((size_t)(end - first), BLOCK_BYTES / row_bytes + PROBED_ROWS);
    char *rows = malloc(block * row_bytes);
    bool ok = rows || rc_fail_memory(error);
    for (; ok && first < end - 1; first += MIN(block, end - first) - 1) {
        int32_t count = MIN(block, end - first);
        if ((ok = rc_array_read(store, array, (rc_rows){NULL, first, count}, rows, error)))
            add_block(hashes, episode, first, rows, count, row_bytes);
    }
    free(rows);
    return ok;
}

void rc_row_hashes_merge(rc_row_hashes *total, const rc_row_hashes *more) {
    total->early += more->early;
    total->late += more->late;
    total->early_varies |= more->early_varies;
    total->late_varies |= more->late_varies;
}

static bool is_ahead(const rc_row_hashes *a, const rc_row_hashes *b) {
    return a->early_varies && b->late_varies && a->early == b->late;
}

/* The values show that two streams are a row apart, but only names tell which is the present. An
 * action that is seen again a row later is the last action. */
static bool looks_back(const char *behind, const char *ahead) {
    static const char commands[] = "action actions ctrl control command commands cmd";
    return !rc_name_has(ahead, "next") &&
           (rc_name_has(behind, "prev previous last past old lag lagged delayed history tm") ||
            (rc_name_has(behind, commands) && rc_name_has(ahead, commands)) ||
            rc_name_has(ahead, "reward rewards"));
}

int rc_shift_between(const char *name, const rc_row_hashes *hashes, const char *partner,
                     const rc_row_hashes *partner_hashes) {
    bool ahead = is_ahead(hashes, partner_hashes), behind = is_ahead(partner_hashes, hashes);
    return ahead == behind ? 0 : ahead ? !looks_back(partner, name) : -looks_back(name, partner);
}

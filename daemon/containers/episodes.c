#include "daemon/containers/episodes.h"

#include "daemon/containers/layouts/conventions.h"

#include <math.h>

bool rc_rates_differ(double given, double stated) {
    return given > 0 && stated > 0 && fabs(given / stated - 1) > 1e-6;
}

const char *rc_marks_path(const rc_location *location, const char *object, rc_arena *arena) {
    size_t length = strlen(object), suffix = strlen(location->suffix);
    return rc_arena_format(arena, "%.*s" RC_MASK_SUFFIX "%s",
                           (int)(length > suffix ? length - suffix : length), object,
                           location->suffix);
}

bool rc_location_narrow(const rc_location *location, rc_array *array, rc_error *error) {
    if (!location->divider || array->whole)
        return true;
    if (array->rows != location->all_rows || array->values)
        return rc_array_fail(array, error,
                             "has %d rows, but %s divides %d into episodes; if it should not, say "
                             "where they are with `layout`",
                             array->rows, location->divider, location->all_rows);
    array->first_row = location->first_row;
    array->rows = location->rows;
    return true;
}

static size_t count_companions(const rc_contents *contents, int32_t rows) {
    size_t count = 0;
    for (size_t i = 0; i < contents->count; i++) {
        int32_t own = contents->entries[i].array.rows;
        count += own == rows || own - 1 == rows;
    }
    return count;
}

const rc_entry *rc_contents_principal(const rc_contents *contents) {
    const rc_entry *best = NULL;
    uint64_t best_score = 0;
    for (const rc_entry *e = contents->entries; e < contents->entries + contents->count; e++) {
        int32_t rows = e->array.rows;
        if (rows == 0)
            continue;
        if (rc_names_actions(e->name) && !strchr(e->name, '/'))
            return e;
        bool acts =
            rc_names_actions(e->name) || (strncmp(e->name, "actions/", strlen("actions/")) == 0 &&
                                          count_companions(contents, rows) > 1);
        bool numbers = e->array.holds == RC_HOLDS_NUMBERS || e->array.holds == RC_HOLDS_TABLE;
        /* From the weightiest bit down. */
        uint64_t score = (uint64_t)numbers << 63 | (uint64_t)acts << 62 |
                         (uint64_t)(rows >= RC_TELLING_ROWS) << 61 | (uint64_t)(rows > 1) << 60 |
                         (uint64_t)count_companions(contents, rows) << 32 | (uint64_t)rows;
        if (score > best_score)
            best = e, best_score = score;
    }
    return best;
}

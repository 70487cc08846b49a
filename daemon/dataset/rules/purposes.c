/* What a stream is for. Only names can tell an action from an observation. */
#include "daemon/dataset/rules/rules.h"

#include "daemon/base/naming.h"
#include "daemon/base/text.h"
#include "daemon/containers/layouts/conventions.h"

#include <stdio.h>

/* Among the first `length` bytes. */
static bool has_word_within(const char *path, size_t length, const char *words) {
    char start[256];
    snprintf(start, sizeof start, "%.*s", (int)length, path);
    return rc_name_has(start, words);
}

rc_purpose rc_stream_purpose(const rc_stream_spec *spec, const rc_row_type *row) {
    const char *path = spec->source.path;
    size_t top = strcspn(path, "/"), groups = (size_t)(rc_last_part(path) - path);
    rc_role role = rc_role_of(path);
    if (has_word_within(path, top, "info infos"))
        return RC_PURPOSE_ASIDE;
    if (rc_stream_accrues(spec, row))
        return RC_PURPOSE_REWARD;
    if (role != RC_ROLE_NONE || has_word_within(path, top, "next"))
        return RC_PURPOSE_ASIDE;
    if (rc_image_kind_of(spec, row))
        return RC_PURPOSE_FRAMES;
    if (has_word_within(path, top, "obs observation observations"))
        return RC_PURPOSE_OBSERVATION;
    if (!rc_name_has(path, "action actions command commands cmd"))
        return rc_name_has(path, "next info infos reward rewards") ? RC_PURPOSE_ASIDE
                                                                   : RC_PURPOSE_UNKNOWN;
    /* DROID keeps the state that it acted on in `action/robot_state`. */
    return has_word_within(path, groups, "state states") ? RC_PURPOSE_ASIDE : RC_PURPOSE_ACTION;
}

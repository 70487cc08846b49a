#include "daemon/spec/parser/parse.h"

#include "daemon/spec/parser/document.h"
#include "daemon/spec/parser/items.h"
#include "daemon/spec/parser/outputs.h"
#include "proto/environment.h"

static rc_anchor_spec read_anchors(rc_reader *reader, rc_value map, rc_stream_uses *uses) {
    rc_read_map(reader, map, RC_WORDS("stream", "hz", "skip_first", "skip_last", "complete"));
    rc_anchor_spec anchors = {.line = map.line};
    anchors.stream = rc_read_stream_use(reader, rc_read_key(reader, map, "stream"), uses);
    anchors.hz = rc_read_rate(reader, rc_read_key(reader, map, "hz"));
    anchors.skip_first =
        (int32_t)rc_read_integer(reader, rc_read_key(reader, map, "skip_first"), 0, INT32_MAX, 0);
    anchors.skip_last =
        (int32_t)rc_read_integer(reader, rc_read_key(reader, map, "skip_last"), 0, INT32_MAX, 0);
    if (anchors.stream >= 0 && anchors.hz > 0)
        rc_reader_fail(reader, map, "anchors takes 'stream' or 'hz', not both");
    return anchors;
}

static rc_holdout_spec read_holdout(rc_reader *reader, rc_value map) {
    rc_holdout_spec holdout = {.line = map.line};
    if (!map.node)
        return holdout;
    rc_read_map(reader, map, RC_WORDS("fraction", "part", "seed"));
    rc_value fraction = rc_read_required(reader, map, "fraction");
    holdout.fraction = rc_read_number(reader, fraction, 0, 1, 0);
    if (holdout.fraction == 0 || holdout.fraction == 1)
        rc_reader_fail(reader, fraction, "fraction must lie between 0 and 1");
    holdout.validation =
        rc_read_choice(reader, rc_read_required(reader, map, "part"), RC_WORDS("train", "val"), 0);
    holdout.seed = (uint64_t)rc_read_integer(reader, rc_read_key(reader, map, "seed"), INT64_MIN,
                                             INT64_MAX, 0);
    return holdout;
}

static void read_root(rc_reader *reader, rc_value root, bool needs_outputs) {
    /* First, since a later version's keys would be unknown here. */
    rc_value version = rc_read_key(reader, root, "version");
    if (rc_read_integer(reader, version, 1, INT32_MAX, 1) != 1)
        rc_reader_fail(reader, version, "this robocached reads specs of version 1");
    rc_read_map(reader, root,
                RC_WORDS("version", "data", "holdout", "layout", "hz", "time", "bad_episodes",
                         "accept", "stats", "streams", "anchors", "outputs", "$schema"));
    rc_read_text(reader, rc_read_key(reader, root, "$schema")); /* it is for editors */

    rc_spec *spec = reader->spec;
    rc_stream_uses uses = {0};
    rc_value anchors = rc_read_key(reader, root, "anchors");
    if (needs_outputs || rc_read_key(reader, root, "outputs").node)
        rc_read_outputs(reader, rc_read_required(reader, root, "outputs"),
                        rc_read_key(reader, anchors, "complete"), &uses);
    spec->anchors = read_anchors(reader, anchors, &uses);
    spec->stream_count = uses.count;
    rc_read_items(reader, root, &uses);
    spec->holdout = read_holdout(reader, rc_read_key(reader, root, "holdout"));
    spec->stats = rc_read_text(reader, rc_read_key(reader, root, "stats"));
    spec->skip_bad_episodes = rc_read_choice(reader, rc_read_key(reader, root, "bad_episodes"),
                                             RC_WORDS("error", "skip"), 0);
    rc_doubts accept = rc_read_doubts(reader, rc_read_key(reader, root, "accept"));
    if (!reader->failed)
        rc_spec_accept(spec, accept);
}

static bool parse(const void *text, size_t size, const char *name, const char *base_dir,
                  bool needs_outputs, rc_spec *spec, rc_error *error) {
    *spec = (rc_spec){0};
    rc_reader reader = {.spec = spec, .error = error, .line = 1};
    spec->name = rc_reader_join(&reader, name, "");
    spec->home = rc_getenv("HOME", NULL);
    spec->base_dir = rc_reader_join(&reader, base_dir, "");
    rc_value root;
    if (!reader.failed && rc_reader_open(&reader, size ? text : "", size, &root)) {
        read_root(&reader, root, needs_outputs);
        rc_reader_close(&reader);
    }
    if (reader.failed)
        rc_spec_free(spec);
    return !reader.failed;
}

bool rc_spec_parse(const void *text, size_t size, const char *name, const char *base_dir,
                   rc_spec *spec, rc_error *error) {
    return parse(text, size, name, base_dir, true, spec, error);
}

bool rc_spec_parse_data(const void *text, size_t size, const char *name, const char *base_dir,
                        rc_spec *spec, rc_error *error) {
    return parse(text, size, name, base_dir, false, spec, error);
}

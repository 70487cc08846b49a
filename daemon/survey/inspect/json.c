/* The form is in docs/commands.md. */
#include "daemon/survey/inspect/inspect.h"

#include <math.h>
#include <string.h>

enum { VERSION = 1 };

static json_t *number_or_null(double number, bool known) {
    return known ? json_real(number) : json_null();
}

static json_t *integer_or_null(int64_t number, bool known) {
    return known ? json_integer(number) : json_null();
}

static json_t *layout_json(rc_builder *builder, const rc_layout_spec *layout) {
    const char *name = rc_layout_name(layout->kind);
    if (layout->kind == RC_LAYOUT_DETECT)
        return json_null();
    if (rc_layouts[layout->kind].most_paths <= 1)
        return layout->paths[0]
                   ? json_pack("{so}", name, rc_builder_json(builder, layout->paths[0]))
                   : json_string(name);
    json_t *paths = json_array();
    for (int i = 0; i < RC_MAX_LAYOUT_PATHS && layout->paths[i]; i++)
        rc_builder_append(builder, paths, rc_builder_json(builder, layout->paths[i]));
    return json_pack("{so}", name, paths);
}

static json_t *collection_json(rc_builder *builder, const rc_collection *c) {
    json_t *files = json_array(), *splits = json_object();
    for (size_t i = 0; i < c->files.count; i++)
        rc_builder_append(builder, files, rc_builder_json(builder, c->files.names[i]));
    for (const rc_split *split = c->splits; split < c->splits + c->split_count; split++)
        builder->failed |= json_object_set_new(splits, rc_builder_shown(builder, split->name),
                                               json_integer(split->episodes)) != 0;
    return json_pack("{so so sI sI so so}", "layout", layout_json(builder, &c->layout), "files",
                     files, "episodes", (json_int_t)c->episode_count, "rows", (json_int_t)c->rows,
                     "hz", number_or_null(c->most_hz, c->most_hz > 0 && c->least_hz == c->most_hz),
                     "splits", splits);
}

static json_t *clock_json(rc_builder *builder, const rc_profile *clock) {
    if (clock->kind != RC_STREAM_CLOCK)
        return json_null();
    rc_unit_hint unit = rc_clock_unit(clock);
    double hz = rc_clock_hz(clock);
    return json_pack("{so so so sb so}", "column", integer_or_null(0, clock->clock.is_first_column),
                     "nanos", rc_builder_json(builder, clock->clock.nanos), "unit",
                     rc_builder_json(builder, unit.per_second ? unit.name : NULL), "unit_is_stated",
                     unit.is_stated, "hz", number_or_null(hz, hz > 0 && isfinite(hz)));
}

static json_t *traits_json(rc_builder *builder, rc_traits traits) {
    static const char *const certainties[] = {
        [RC_CERTAIN] = "recognised", [RC_DOUBTFUL] = "doubtful", [RC_ADVISED] = "advised"};
    json_t *list = json_array();
    for (const rc_trait *t = traits.list; t && t < traits.list + traits.count; t++)
        rc_builder_append(builder, list,
                          json_pack("{si si ss? ss}", "start", t->start, "stop", t->stop, "kind",
                                    t->kind ? rc_kind_names[t->kind] : NULL, "certainty",
                                    certainties[t->certainty]));
    return list;
}

static const char *image_name(rc_image_kind image) {
    return image == RC_IMAGE_POINTS ? "points" : image ? rc_image_kind_names[image] : NULL;
}

static json_t *stream_json(rc_builder *builder, const rc_profile *stream, int collection) {
    static const char *const kinds[] = {
        [RC_STREAM_NUMBERS] = "numbers", [RC_STREAM_TABLE] = "table", [RC_STREAM_IMAGE] = "image",
        [RC_STREAM_CLOCK] = "clock",     [RC_STREAM_NANOS] = "nanos", [RC_STREAM_OTHER] = "other"};
    bool is_table = stream->kind == RC_STREAM_TABLE, is_other = stream->kind == RC_STREAM_OTHER;
    json_t *shape = json_array(), *fields = is_table ? json_array() : json_null();
    for (int axis = 0; !is_table && axis < stream->row.rank; axis++)
        rc_builder_append(builder, shape, json_integer(stream->row.shape[axis]));
    rc_names names = is_table ? rc_profile_fields(builder, stream) : (rc_names){0};
    for (size_t i = 0; i < names.count; i++)
        rc_builder_append(builder, fields, rc_builder_json(builder, names.names[i]));
    return json_pack(
        "{si so ss so so so sI sI sb so so ss? so}", "collection", collection, "path",
        rc_builder_json(builder, stream->path), "kind",
        stream->codec ? stream->codec->id : kinds[stream->kind], "dtype",
        rc_builder_json(builder, is_table || is_other ? NULL : rc_dtype_name(stream->row.dtype)),
        "shape", shape, "fields", fields, "episodes", (json_int_t)stream->episodes, "rows",
        (json_int_t)stream->rows, "over_time", !stream->fixed, "clock", clock_json(builder, stream),
        "refusal", rc_builder_json(builder, stream->refusal), "image", image_name(stream->image),
        "kinds", traits_json(builder, stream->traits));
}

static void add_warnings(rc_builder *builder, json_t *list, rc_warnings warnings, int collection) {
    for (rc_warning_kind kind = 0; kind < RC_WARNING_KINDS; kind++) {
        const rc_warning_text *words = &rc_warning_texts[kind];
        for (const rc_warning *w = warnings.list; w < warnings.list + warnings.count; w++) {
            if (w->kind != kind)
                continue;
            const char *text = rc_builder_join(builder, w->stream ? w->stream : "", ": ", w->text);
            rc_builder_append(
                builder, list,
                json_pack(
                    "{so ss so so ss so so so so}", "collection",
                    integer_or_null(collection, collection >= 0), "kind", words->id, "stream",
                    rc_builder_json(builder, w->stream), "message",
                    rc_builder_json(builder, rc_builder_join(builder, words->title, ": ", text)),
                    "advice", words->advice, "episodes",
                    integer_or_null(w->episodes, w->episodes > 0), "file",
                    rc_builder_json(builder, w->where.file), "dataset",
                    rc_builder_json(builder, w->where.dataset), "row",
                    integer_or_null(w->where.row, w->where.row >= 0)));
        }
    }
}

static json_t *episodes_json(rc_builder *builder, const rc_catalog *catalog) {
    json_t *list = json_array();
    for (const rc_listed_episode *e = catalog->episodes; e; e = e->next)
        rc_builder_append(builder, list,
                          json_pack("{si so so si so}", "dataset", e->dataset, "file",
                                    rc_builder_json(builder, e->file), "name",
                                    rc_builder_json(builder, e->name), "length", e->length, "task",
                                    rc_builder_json(builder, e->task)));
    return list;
}

bool rc_inspect_print_json(const rc_catalog *catalog, FILE *out, rc_error *error) {
    rc_builder builder = {0};
    json_t *collections = json_array(), *streams = json_array(), *warnings = json_array();
    add_warnings(&builder, warnings, catalog->faults, -1);
    int index = 0;
    for (const rc_collection *c = catalog->collections; c; c = c->next, index++) {
        rc_builder_append(&builder, collections, collection_json(&builder, c));
        for (size_t i = 0; i < c->stream_count; i++)
            rc_builder_append(&builder, streams, stream_json(&builder, &c->streams[i], index));
        add_warnings(&builder, warnings, c->warnings, index);
    }
    json_t *root =
        json_pack("{si so so so so}", "version", VERSION, "collections", collections, "episodes",
                  episodes_json(&builder, catalog), "streams", streams, "warnings", warnings);
    builder.failed |= !root;
    /* In ASCII, so that no name can speak to a terminal. */
    if (!builder.failed &&
        json_dumpf(root, out, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9)) == 0)
        fputc('\n', out);
    json_decref(root);
    rc_arena_free(&builder.arena);
    return rc_builder_check(&builder, error);
}

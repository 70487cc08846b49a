/* What makes a file's layout doubtful, beyond what its reader has seen. */
#include "daemon/base/string_builder.h"
#include "daemon/containers/layouts/readers.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

/* Looking through a file costs as much as opening it many times over. So of files that are alike,
 * only the first are looked through, and then any that is much larger. */
enum { FILES_LOOKED_THROUGH = 8 };

bool rc_doubt_between(const rc_tree *tree, const rc_layout_spec *one, const rc_layout_spec *other,
                      rc_locations *places, rc_error *error, const char *format, ...) {
    char why[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    rc_builder builder = {0};
    places->doubt =
        rc_arena_format(tree->arena, "%s. Say which is right: `layout: %s`, or `layout: %s`", why,
                        rc_layout_text(&builder, one), rc_layout_text(&builder, other));
    rc_arena_free(&builder.arena);
    return (places->doubt && !builder.failed) || rc_fail_memory(error);
}

/* A flag that stays set to its episode's end, as after a success, starts none. */
static int32_t find_missed_start(rc_locations places, rc_locations other, bool are_flags) {
    const rc_location *own = places.list, *last = own + places.count - 1;
    for (const rc_location *o = other.list; o < other.list + other.count; o++) {
        while (own < last && own->first_row < o->first_row)
            own++;
        if (o->all_rows == last->all_rows && own->first_row != o->first_row &&
            !(are_flags && o->rows == 1))
            return o->first_row;
    }
    return 0;
}

bool rc_doubt_rival(const rc_tree *tree, const rc_layout_spec *layout, const rc_layout_spec *rival,
                    rc_locations its, rc_locations *places, rc_error *error) {
    int32_t row = find_missed_start(*places, its, rival->kind == RC_LAYOUT_FLAGS);
    rc_layout_spec mended = *rival;
    /* Flags count together. */
    for (int from = 0, to = 0; layout->kind == RC_LAYOUT_FLAGS && rival->kind == layout->kind &&
                               to < RC_MAX_LAYOUT_PATHS && layout->paths[from];
         to++)
        mended.paths[to] = mended.paths[to] ? mended.paths[to] : layout->paths[from++];
    return row == 0 ||
           rc_doubt_between(tree, &mended, layout, places, error,
                            "%s marks the episodes, though by %s%s one more starts at row %d",
                            places->list->divider, rc_marker_path(rival->paths[0]),
                            rival->paths[1] ? " or another flag" : "", row);
}

/* Files that differ may lack their marker, or have a flag that means something else. The first
 * sets the rule. */
static bool compare_with_first(const rc_tree *tree, const rc_layout_spec *layout,
                               rc_layout_memory *memory, rc_locations *places, rc_error *error) {
    const rc_detection *found = &places->detection;
    bool is_divided = places->list->divider && places->count > 1;
    uint64_t stream = XXH3_64bits(found->stream, strlen(found->stream));
    if (!is_divided && (layout->kind != RC_LAYOUT_FILE || found->is_marked))
        return true;
    rc_builder builder = {0};
    const char *text = rc_layout_text(&builder, layout);
    if (!*memory->first.file) {
        snprintf(memory->first.file, sizeof memory->first.file, "%s", tree->file->path);
        snprintf(memory->first.layout, sizeof memory->first.layout, "%s", text);
        memory->first.stream = stream;
        memory->first.is_divided = is_divided;
    }
    bool differs = memory->first.stream == stream && memory->first.is_divided != is_divided;
    if (differs)
        places->doubt = rc_arena_format(
            tree->arena,
            "it would be %s, but %s is %s. Say which is right, or give each kind of file its own "
            "entry of `data`: `layout: %s`, or `layout: %s`",
            is_divided ? "divided into episodes" : "one episode", memory->first.file,
            is_divided ? "one" : "divided into several", memory->first.layout, text);
    rc_arena_free(&builder.arena);
    return (!builder.failed && (!differs || places->doubt)) || rc_fail_memory(error);
}

static struct rc_file_kind *find_kind(rc_layout_memory *memory, uint64_t names) {
    for (size_t i = 0; i < memory->kind_count; i++)
        if (memory->kinds[i].names == names)
            return &memory->kinds[i];
    /* The last stands for all that find no room. */
    if (memory->kind_count < RC_REMEMBERED)
        memory->kinds[memory->kind_count++].names = names;
    return &memory->kinds[memory->kind_count - 1];
}

/* A PATH that is wrong is reported when its episode is opened. */
static bool add_stream(const rc_tree *tree, const rc_location *place, const char *path,
                       rc_contents *streams, rc_error *error) {
    rc_address address;
    rc_entry entry = {.name = path};
    if (!rc_location_find(tree, place, path, &address, error) ||
        !rc_array_open(tree, address.object, NULL, false, &entry.array, error))
        return error->status == RC_ERROR_DATA;
    if (address.attribute)
        return true;
    streams->entries = rc_arena_grow(tree->arena, streams->entries, streams->count, sizeof entry);
    if (!streams->entries)
        return rc_fail_memory(error);
    streams->entries[streams->count++] = entry;
    return true;
}

static bool has_rows_of_earlier(const rc_contents *streams, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (streams->entries[i].array.rows == streams->entries[index].array.rows)
            return true;
    return false;
}

typedef struct inquiry {
    const rc_tree *tree;
    const rc_layout_spec *layout;
    const rc_stream_spec *streams;
    size_t count;
    rc_layout_memory *memory;
    rc_locations *places;
} inquiry;

static bool open_streams(const inquiry *q, const rc_tree *view, const rc_contents *contents,
                         rc_contents *streams, rc_error *error) {
    const rc_entry *principal = q->count ? NULL : rc_contents_principal(contents);
    const char *guess = q->places->detection.stream ? q->places->detection.stream
                        : principal                 ? principal->name
                                                    : NULL;
    bool ok = q->count || !guess || add_stream(view, q->places->list, guess, streams, error);
    for (size_t i = 0; ok && i < q->count; i++)
        ok = !rc_source_has_clock(&q->streams[i].source) ||
             add_stream(view, q->places->list, q->streams[i].source.path, streams, error);
    return ok;
}

static bool look_through(const inquiry *q, rc_error *error) {
    rc_arena scratch = {0};
    rc_tree view = {q->tree->store, q->tree->file, &scratch};
    rc_locations *places = q->places;
    rc_contents streams = {0}, contents = {0};
    bool ok = (rc_contents_sample(&view, places->list, &contents, error) ||
               error->status == RC_ERROR_DATA) &&
              open_streams(q, &view, &contents, &streams, error);
    if (ok && streams.count > 0 && !places->list->divider)
        ok = rc_time_axis_check(q->tree, q->count ? &streams : &contents, &contents, places, error);
    /* Of all markers, only flags can lack some of the ends. */
    bool seeks = places->detection.at_root &&
                 (q->layout->kind == RC_LAYOUT_FILE || q->layout->kind == RC_LAYOUT_FLAGS);
    for (size_t i = 0; ok && seeks && !places->doubt && i < streams.count; i++)
        ok = has_rows_of_earlier(&streams, i) ||
             rc_suspects_find(q->tree, q->layout, &streams.entries[i].array, &contents, q->memory,
                              places, error);
    rc_arena_free(&scratch);
    return ok;
}

bool rc_locations_seek_doubt(const rc_tree *tree, const rc_layout_spec *layout,
                             const rc_stream_spec *streams, size_t count, rc_layout_memory *memory,
                             rc_locations *places, rc_error *error) {
    bool is_accepted = false;
    const char *stream = places->detection.stream;
    for (size_t i = 0; i < count; i++) {
        is_accepted |= rc_doubts_have(streams[i].accept, RC_DOUBT_DOUBTFUL_LAYOUT);
        if (!stream && rc_source_has_clock(&streams[i].source))
            stream = streams[i].source.path;
    }
    places->doubt = is_accepted ? NULL : places->doubt;
    if (is_accepted || places->doubt)
        return true;
    struct rc_file_kind *kind = find_kind(memory, places->detection.names);
    uint64_t size = tree->file->version.size;
    bool looks = kind->files < FILES_LOOKED_THROUGH || size > 2 * kind->largest;
    if ((!looks && stream && !places->list->divider &&
         !rc_time_axis_glance(tree, places->list, stream, &looks, error)) ||
        (looks && !look_through(&(inquiry){tree, layout, streams, count, memory, places}, error)))
        return false;
    if (looks && !places->doubt) {
        kind->files++;
        kind->largest = size > kind->largest ? size : kind->largest;
    }
    return places->doubt || !places->detection.stream || !places->detection.at_root ||
           compare_with_first(tree, layout, memory, places, error);
}

bool rc_locations_refuse_doubt(const rc_tree *tree, rc_locations places, rc_error *error) {
    return !places.doubt || rc_doubt_fail(RC_DOUBT_DOUBTFUL_LAYOUT, NULL, error, "%s: %s",
                                          tree->file->path, places.doubt);
}

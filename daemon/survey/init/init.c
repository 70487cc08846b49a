/* In the spec, a comment that starts with a capital is prose. The user may enable any other. */
#include "daemon/survey/init/init.h"

#include "daemon/dataset/index/build.h"
#include "daemon/dataset/index/padding.h"
#include "daemon/dataset/index/recognition.h"
#include "daemon/engine/schema/precision.h"
#include "daemon/spec/parser/parse.h"
#include "daemon/survey/init/streams.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_NAMED_FILES = 20, MOST_NAMES = 5 };

typedef struct starter_writer {
    rc_choice *choice;
    rc_names *remarks;
    const rc_catalog *catalog;
    const rc_collection *collection;
    const rc_preset *preset;
    rc_doubts accept;
    rc_builder *builder;
    FILE *out;
} starter_writer;

/* Relative paths would start at the spec's file, whose folder is not known here. Links stay. */
static const char *absolute_path(rc_builder *builder, const char *path) {
    if (path[0] == '/' || strncmp(path, "~/", 2) == 0)
        return path;
    while (path[0] == '.' && (!path[1] || path[1] == '/'))
        path += 1 + strspn(path + 1, "/");
    char *folder = getcwd(NULL, 0);
    builder->failed |= !folder;
    path = rc_builder_join(builder, folder ? folder : "", "/", path);
    free(folder);
    return path;
}

static int64_t count_other_files(const starter_writer *w) {
    int64_t count = 0;
    for (const rc_collection *c = w->catalog->collections; c; c = c->next)
        for (size_t i = 0; c != w->collection && i < c->files.count; i++)
            count += !rc_names_contain(w->collection->files, c->files.names[i]);
    return count;
}

static void write_splits(const starter_writer *w, const char *path) {
    const rc_collection *c = w->collection;
    rc_names names = {0};
    const char *first = c->split_count ? c->splits->name : NULL;
    for (size_t i = 0; i < c->split_count; i++) {
        rc_builder_add(w->builder, &names, c->splits[i].name);
        first = strcmp(c->splits[i].name, "train") == 0 ? c->splits[i].name : first;
    }
    if (first && path)
        rc_builder_line(w->builder, w->out,
                        "# data: [{path: %s, split: %s}]  # instead; the splits are %s",
                        rc_builder_yaml(w->builder, path), rc_builder_yaml(w->builder, first),
                        rc_builder_list(w->builder, names, MOST_NAMES));
    else if (c->episode_count > 1)
        fputs("# holdout: {fraction: 0.1, part: train}\n", w->out);
}

/* A loader believes a stated layout, so one that is in doubt is only offered. A container that
 * lists its own episodes has none. */
static void write_layout(const starter_writer *w) {
    const rc_warnings *warnings = &w->collection->warnings;
    bool is_doubted = false;
    for (const rc_warning *own = warnings->list; own < warnings->list + warnings->count; own++) {
        if (own->kind != RC_WARN_DOUBTFUL_LAYOUT)
            continue;
        rc_builder_line(w->builder, w->out, "# Check this layout. In %s, %s.", own->where.file,
                        own->text);
        is_doubted = !rc_doubts_have(w->accept, RC_DOUBT_DOUBTFUL_LAYOUT);
    }
    if (w->collection->layout.kind != RC_LAYOUT_DETECT)
        rc_builder_line(w->builder, w->out, "%slayout: %s", is_doubted ? "# " : "",
                        rc_layout_text(w->builder, &w->collection->layout));
}

static void write_accepted(const starter_writer *w) {
    rc_names names = {0};
    for (rc_doubt doubt = 0; rc_doubt_names[doubt]; doubt++)
        if (rc_doubts_have(w->accept, doubt))
            rc_builder_add(w->builder, &names, rc_doubt_names[doubt]);
    if (names.count)
        fprintf(w->out, "accept: [%s]\n", rc_builder_list(w->builder, names, SIZE_MAX));
}

static bool write_data(const starter_writer *w, const char *path, rc_error *error) {
    rc_builder *builder = w->builder;
    const rc_collection *c = w->collection;
    int64_t others = count_other_files(w);
    bool by_name = others > 0 && c->files.count <= MOST_NAMED_FILES;
    rc_names paths = by_name ? c->files : (rc_names){&path, 1};
    if (paths.count > 1)
        fputs("data:\n", w->out);
    for (size_t i = 0; i < paths.count; i++) {
        if (!rc_is_utf8(paths.names[i]))
            return rc_fail(error, RC_ERROR_DATA,
                           "a spec is UTF-8, and the path %s is not; rename it", paths.names[i]);
        rc_builder_line(builder, w->out, paths.count == 1 ? "data: %s" : "  - %s",
                        rc_builder_yaml(builder, paths.names[i]));
    }
    write_splits(w, paths.count == 1 ? paths.names[0] : NULL);
    write_layout(w);
    write_accepted(w);
    if (others)
        rc_builder_addf(w->builder, w->remarks,
                        "the spec leaves out %s with another layout or other streams",
                        rc_builder_count(builder, others, "file"));
    for (const rc_collection *other = w->catalog->collections; other; other = other->next)
        if (other != c && other->layout.paths[0] &&
            rc_names_contain(c->files, other->files.names[0]))
            rc_builder_addf(w->builder, w->remarks,
                            "the spec leaves out %s, which needs `layout: %s`", other->principal,
                            rc_layout_text(builder, &other->layout));
    bool has_bad =
        w->catalog->faults.count > w->catalog->empty_episodes || w->choice->bad_episodes > 0;
    if (has_bad || (others && !by_name))
        fputs("bad_episodes: skip  # `robocached check` names what this leaves out\n", w->out);
    if (has_bad)
        rc_builder_add(w->builder, w->remarks,
                       "some files or episodes are bad, so the spec says `bad_episodes: skip`");
    return true;
}

static const char *complete_key(const starter_writer *w) {
    const rc_choice *choice = w->choice;
    rc_names names = {0};
    for (const rc_candidate *each = choice->candidates; each < choice->end; each++)
        if (each->hides_padding)
            rc_builder_add(w->builder, &names, rc_builder_yaml(w->builder, each->name));
    if (names.count == 0 || rc_doubts_have(w->accept, RC_DOUBT_HIDDEN_PADDING))
        return "";
    rc_builder_addf(w->builder, w->remarks,
                    "the spec leaves out the anchors at which %s would be padding; to keep "
                    "them, replace `complete` with `mask: true` on those outputs",
                    rc_builder_list(w->builder, names, MOST_NAMES));
    return rc_builder_format(w->builder, "complete: [%s]",
                             rc_builder_list(w->builder, names, SIZE_MAX));
}

static void write_anchors(const starter_writer *w) {
    rc_builder *builder = w->builder;
    const rc_choice *choice = w->choice;
    const rc_preset *preset = w->preset;
    const char *stream = rc_builder_format(builder, "stream: %s",
                                           rc_builder_yaml(builder, choice->anchor->stream->path));
    bool needs_clock = false;
    for (const rc_candidate *each = choice->candidates; each < choice->end; each++)
        needs_clock |= each->use == RC_USE_NEEDS_CLOCK;
    const char *keys = choice->several_clocks || needs_clock ? stream : "";
    /* Less one for a last row of NaN. */
    bool fits = preset->skip_first + preset->skip_last < choice->anchor->stream->most_rows - 1;
    if (fits && preset->skip_first)
        keys = rc_builder_join(builder, keys, ", ",
                               rc_builder_format(builder, "skip_first: %d", preset->skip_first));
    if (fits && preset->skip_last)
        keys = rc_builder_join(builder, keys, ", ",
                               rc_builder_format(builder, "skip_last: %d", preset->skip_last));
    if (!fits && preset->skip_last)
        rc_builder_addf(w->builder, w->remarks,
                        "no episode is long enough for skip_last: %d, as %s has it, so the "
                        "spec pads instead",
                        preset->skip_last, preset->name);
    keys = rc_builder_join(builder, keys, ", ", complete_key(w));
    if (*keys)
        rc_builder_line(builder, w->out, "anchors: {%s}", keys);
    if (!preset->name && (choice->timed || w->collection->least_hz > 0))
        fprintf(w->out, "# anchors: {hz: RATE}  # %sto resample\n", *keys ? "instead, " : "");
}

static void write_output(const starter_writer *w, const rc_candidate *candidate, int name_width) {
    rc_builder *builder = w->builder;
    const rc_profile *stream = candidate->stream;
    const char *keys =
        rc_builder_join(builder, rc_builder_yaml(builder, stream->path), ", ",
                        candidate->looks_ahead ? w->preset->action : w->preset->observation);
    if (candidate->blurs && (stream->mixed_types || rc_dtype_is_float(stream->row.dtype)))
        keys = rc_builder_join(builder, keys, ", ", "dtype: float64");
    else if (stream->mixed_types)
        keys = rc_builder_join(builder, keys, ", ", "dtype: float32");
    rc_builder_line(builder, w->out, "  %s%-*s {from: %s}",
                    candidate->use == RC_USE_TAKEN ? "" : "# ", name_width,
                    rc_builder_format(builder, "%s:", rc_builder_yaml(builder, candidate->name)),
                    keys);
}

/* Returns their paths. */
static rc_names write_outputs_of(const starter_writer *w, rc_candidate_use use,
                                 const char *heading) {
    const rc_choice *choice = w->choice;
    rc_names paths = {0};
    size_t width = 0, unlisted = 0;
    for (const rc_candidate *each = choice->candidates; each < choice->end; each++)
        if (each->use == use && each->is_listed && strlen(each->name) >= width)
            width = strlen(each->name) + 1;
    for (const rc_candidate *each = choice->candidates; each < choice->end; each++) {
        if (each->use != use)
            continue;
        if (paths.count == 0)
            fputs(heading, w->out);
        rc_builder_add(w->builder, &paths, each->stream->path);
        if (each->is_listed)
            write_output(w, each, (int)width);
        unlisted += !each->is_listed;
    }
    if (unlisted)
        fprintf(w->out, "  # And %zu more, which `robocached inspect --all` lists.\n", unlisted);
    return paths;
}

static void write_outputs(const starter_writer *w) {
    rc_builder *builder = w->builder;
    const rc_choice *choice = w->choice;
    fputc('\n', w->out);
    for (const char *line = w->preset->notes; *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        fprintf(w->out, "# %.*s\n", length, line);
        line += length;
    }
    write_anchors(w);
    write_outputs_of(w, RC_USE_TAKEN, "outputs:\n");
    if (w->preset->name && !choice->has_actions) {
        fprintf(w->out, "  # action: {from: PATH, %s}\n", w->preset->action);
        rc_builder_add(w->builder, w->remarks,
                       "no stream is named like actions; give their PATH in the output `action`");
    }
    write_outputs_of(w, RC_USE_SPARE, "  # Also there:\n");
    rc_names waiting = write_outputs_of(
        w, RC_USE_NEEDS_CLOCK,
        choice->timed
            ? "  # These need their entries under `streams`:\n"
            : "  # These need their entries under `streams`, and `hz` or `time` above:\n");
    if (waiting.count)
        rc_builder_addf(w->builder, w->remarks,
                        "the spec leaves out %s until you enable the `time` with its "
                        "`unit`, or the `hz`, that it offers under `streams`",
                        rc_builder_list(builder, waiting, MOST_NAMES));
    if (choice->anchor->stream->columns && !choice->anchor->stream->changes)
        rc_builder_addf(w->builder, w->remarks, "warning: %s never changes within an episode",
                        choice->anchor->stream->path);
    if (choice->unusable.count)
        rc_builder_line(builder, w->out, "  # Not usable as they are: %s.",
                        rc_builder_list(builder, choice->unusable, MOST_NAMES));
}

static bool is_left_out(const starter_writer *w, const rc_warning *warning) {
    for (size_t i = 0; warning->stream && i < w->choice->unusable.count; i++)
        if (strcmp(w->choice->unusable.names[i], warning->stream) == 0)
            return warning->kind != RC_WARN_UNREADABLE;
    return false;
}

/* One example of each kind, but none of the streams that the spec lists as not usable. */
static void remark_on_warnings(const starter_writer *w) {
    rc_builder *builder = w->builder;
    const rc_warnings *warnings = &w->collection->warnings;
    size_t before = w->remarks->count;
    for (rc_warning_kind kind = 0; kind < RC_WARN_DOUBTFUL_ROTATION; kind++) {
        const rc_warning *own = warnings->list, *end = own ? own + warnings->count : NULL;
        while (own < end && (own->kind != kind || is_left_out(w, own)))
            own++;
        if (own == end)
            continue;
        const char *at = rc_builder_join(builder, own->where.file ? own->where.file : "", ": ",
                                         own->where.dataset ? own->where.dataset
                                         : own->stream      ? own->stream
                                                            : "");
        if (own->where.row >= 0)
            at = rc_builder_format(builder, "%s, row %d", at, own->where.row);
        rc_builder_addf(w->builder, w->remarks, "warning: %s: %s: %s", at,
                        rc_warning_texts[kind].title, own->text);
    }
    if (w->remarks->count > before)
        rc_builder_add(w->builder, w->remarks,
                       "`robocached inspect` lists all warnings, with what to do about them");
}

static bool write_spec(starter_writer *w, const char *path, rc_error *error) {
    const rc_collection *c = w->collection;
    fprintf(w->out, "# For %s, %s in all. Next: robocached check SPEC\n",
            rc_builder_count(w->builder, c->episode_count, "episode"),
            rc_builder_count(w->builder, c->rows, "row"));
    if (!write_data(w, absolute_path(w->builder, path), error))
        return false;
    rc_choice_write_clock(w->choice, w->out);
    rc_choice_write_streams(w->choice, w->out);
    write_outputs(w);
    remark_on_warnings(w);
    return true;
}

static bool write_text(starter_writer *w, const char *path, rc_starter *starter, rc_error *error) {
    free(starter->text);
    starter->text = NULL;
    starter->remarks = (rc_names){0};
    if (!(w->out = open_memstream(&starter->text, &starter->size)))
        return rc_fail_memory(error);
    bool ok = write_spec(w, path, error);
    w->builder->failed |= fclose(w->out) != 0;
    return ok && rc_builder_check(w->builder, error);
}

static void count_fault(void *context, int32_t item, const rc_file *file,
                        const rc_location *location, const rc_error *fault) {
    (void)item, (void)file, (void)location, (void)fault;
    ++*(int64_t *)context;
}

static bool note_output(rc_store *store, const rc_spec *spec, rc_index *index,
                        const rc_output_spec *output, rc_candidate *candidate, rc_error *error) {
    int32_t stream = output->from[0];
    rc_blurs blurs = {0};
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        candidate->hides_padding = candidate->hides_padding || rc_output_hides_padding(output, e);
        candidate->aliases |=
            rc_stream_aliases(&spec->items[e->item].streams[stream], candidate->stream->traits,
                              rc_episode_sampling(spec, e, stream).rows_per_tick);
        if ((e == index->episodes || e->item != e[-1].item) &&
            !rc_find_blurs(store, index, e, stream, &index->arena, &blurs, error))
            return false;
    }
    candidate->blurs = blurs.count > 0;
    return true;
}

/* Only an index can tell where the anchors fall among each stream's rows. A spec that does not work
 * tells nothing, so only a want of resources fails. */
static bool refine(rc_store *store, rc_spec *spec, rc_choice *choice, rc_progress *progress,
                   rc_error *error) {
    rc_index index;
    int64_t faults = 0;
    /* A short stream is a fault of single episodes. The other doubts are about the spec. */
    rc_spec_accept(spec, ~rc_doubt_bit(RC_DOUBT_SHORT_STREAM));
    progress->listener = &(rc_index_listener){count_fault, &faults};
    bool ok = rc_index_build(store, spec, progress, &index, NULL, error);
    progress->listener = NULL;
    if (!ok)
        return error->status != RC_ERROR_RESOURCE;
    const rc_output_spec *output = spec->outputs;
    for (rc_candidate *each = choice->candidates; ok && each < choice->end; each++)
        if (each->use == RC_USE_TAKEN)
            ok = note_output(store, spec, &index, output++, each, error);
    if (faults > choice->bad_episodes && rc_are_few(choice->collection, faults))
        choice->bad_episodes = faults;
    rc_index_free(&index);
    return ok;
}

/* Indexes the files by the text, and refines `choice` if there is one. */
static bool dry_run(const rc_starter *starter, rc_choice *choice, rc_progress *progress,
                    rc_error *error) {
    rc_spec spec;
    rc_store *store = NULL;
    rc_index index;
    if (!rc_spec_parse(starter->text, starter->size, "the spec", "/", &spec, error))
        return false;
    bool ok = rc_store_open(&store, error) &&
              (choice ? refine(store, &spec, choice, progress, error)
                      : rc_index_build(store, &spec, progress, &index, NULL, error));
    if (ok && !choice)
        rc_index_free(&index);
    rc_store_close(store);
    rc_spec_free(&spec);
    return ok;
}

bool rc_starter_write(const rc_catalog *catalog, const char *path, const rc_preset *preset,
                      rc_doubts accept, rc_progress *progress, rc_starter *starter,
                      rc_error *error) {
    *starter = (rc_starter){0};
    const rc_collection *largest = catalog->collections;
    for (const rc_collection *c = largest; c; c = c->next)
        largest = c->rows > largest->rows ? c : largest;
    if (!largest)
        return rc_fail(error, RC_ERROR_DATA, "%s%s", catalog->faults.list->text,
                       rc_catalog_has_fault(catalog) ? "" : ", so the data holds no episodes");
    rc_builder *builder = &starter->builder;
    rc_choice choice;
    starter_writer w = {&choice,
                        &starter->remarks,
                        catalog,
                        largest,
                        .preset = rc_preset_for(preset, largest),
                        .accept = accept,
                        .builder = builder};
    return rc_choose(builder, largest, preset, &choice, error) &&
           write_text(&w, path, starter, error) && dry_run(starter, &choice, progress, error) &&
           write_text(&w, path, starter, error);
}

bool rc_starter_try(const rc_starter *starter, rc_progress *progress, rc_error *error) {
    return dry_run(starter, NULL, progress, error);
}

void rc_starter_free(rc_starter *starter) {
    free(starter->text);
    rc_arena_free(&starter->builder.arena);
}

#include "daemon/resample/file.h"

#include "daemon/base/naming.h"
#include "daemon/base/text.h"
#include "daemon/containers/hdf5/writing/copy.h"
#include "daemon/containers/hdf5/writing/sink.h"
#include "daemon/containers/layouts/conventions.h"
#include "daemon/files/digest.h"
#include "daemon/resample/group.h"
#include "daemon/resample/passthrough.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

typedef struct file_writer {
    rc_source_file source;
    rc_output_file out;
    rc_names groups, containers; /* of episodes, and those above them; both sorted */
    rc_names others;             /* the groups around the episodes, those above them too */
    rc_contents outside;

    struct timespec written;
    bool is_empty; /* the file has no rows, and so no `locations` */
} file_writer;

static bool list_groups(file_writer *w, rc_error *error) {
    rc_arena *arena = w->source.tree.arena;
    const char *before = "";
    for (size_t i = 0; i < w->source.locations.count; i++) {
        const char *group = w->source.locations.list[i].group;
        if (!rc_names_add(&w->groups, group, arena, error))
            return false;
        for (const char *slash = strchr(group, '/'); slash; slash = strchr(slash + 1, '/'))
            if (strncmp(group, before, (size_t)(slash - group) + 1) != 0 &&
                !rc_names_add(&w->containers,
                              rc_arena_format(arena, "%.*s", (int)(slash - group), group), arena,
                              error))
                return false;
        before = group;
    }
    rc_names_sort(w->groups);
    rc_names_sort(w->containers);
    return true;
}

static bool visit_outside(void *context, const char *path, rc_node_kind kind,
                          rc_treatment *treatment, rc_error *error) {
    file_writer *w = context;
    bool is_episode = rc_names_contain(w->groups, path);
    *treatment = is_episode                              ? RC_TREAT_DONE
                 : rc_names_contain(w->containers, path) ? RC_TREAT_FOLLOW
                                                         : RC_TREAT_AS_IS;
    rc_arena *arena = w->source.tree.arena;
    if (kind != RC_NODE_GROUP || w->is_empty)
        return true;
    if (is_episode)
        return rc_output_file_add_group(&w->out, path, error);
    return (*treatment == RC_TREAT_AS_IS && rc_tree_is_behind_soft_link(&w->source.tree, path)) ||
           rc_names_add(&w->others, rc_arena_format(arena, "%s", path), arena, error);
}

/* What a soft link leads to is seen to where it lies. */
static bool list_outside(file_writer *w, rc_error *error) {
    rc_source_file *source = &w->source;
    rc_contents all;
    if (!rc_contents_list(&source->tree, &RC_WHOLE_FILE, w->groups, &all, error))
        return false;
    w->outside.entries = all.entries;
    for (size_t i = 0; i < all.count; i++) {
        const char *name = all.entries[i].name;
        bool is_split = strncmp(name, RC_SPLITS_GROUP "/", sizeof RC_SPLITS_GROUP) == 0;
        if (!is_split && !rc_tree_is_behind_soft_link(&source->tree, name))
            w->outside.entries[w->outside.count++] = all.entries[i];
    }
    for (const rc_entry *e = w->outside.entries; e < w->outside.entries + w->outside.count; e++)
        if (!rc_source_note_input(source, &e->array, error) ||
            (!rc_job_copies(source->job, e->name) &&
             !rc_refuse_hidden_stream(&source->tree, &w->outside, e, NULL, 0, error)))
            return false;
    return true;
}

static bool write_contents(file_writer *w, rc_error *error) {

    if (w->is_empty) {
        rc_job_note(w->source.job, RC_SUMMARY_EMPTY_FILE, w->source.tree.file->path, 0);
        return rc_output_file_copy(&w->out, "", visit_outside, w, error);
    }
    bool has_groups = *w->source.locations.list->group;
    return (!has_groups || (list_groups(w, error) && list_outside(w, error) &&
                            rc_output_file_copy(&w->out, "", visit_outside, w, error))) &&
           rc_groups_write(&w->source, &w->out, error);
}

static bool rewrite_split(file_writer *w, const char *path, rc_names skipped, rc_error *error) {
    const rc_tree *tree = &w->source.tree;
    rc_names members;
    rc_array array;
    if (!rc_tree_strings(tree, path, &members, error) ||
        !rc_array_open(tree, path, NULL, false, &array, error))
        return error->status == RC_ERROR_DATA; /* no split, then */
    int32_t *kept = rc_arena_array(tree->arena, members.count, sizeof *kept), count = 0;
    if (!kept)
        return rc_fail_memory(error);
    for (size_t row = 0; row < members.count; row++)
        if (!rc_names_contain(skipped, members.names[row]))
            kept[count++] = (int32_t)row;
    if ((size_t)count == members.count || (size_t)array.rows != members.count)
        return true;
    rc_sink sink = {0};
    bool ok = rc_output_file_remove(&w->out, path, error) &&
              rc_sink_open(&sink, &w->out, &array, 0, count, SIZE_MAX, tree->arena, error);
    void *rows = ok ? rc_arena_array(tree->arena, (size_t)count, sink.row_bytes) : NULL;
    ok = ok && (rows || rc_fail_memory(error));
    if (ok && count > 0) {
        ok = rc_sink_read_source(&sink, &array, (rc_rows){kept, 0, count}, rows, error) &&
             rc_sink_write(&sink, 0, count, rows, error);
        rc_sink_release(&sink, rows, count);
    }
    return rc_sink_close(&sink, ok, error);
}

static bool drop_from_splits(file_writer *w, rc_names *skipped, rc_error *error) {
    const rc_source_file *source = &w->source;
    for (size_t i = 0; i < source->locations.count; i++)
        if (source->lengths[i].after == 0 &&
            !rc_names_add(skipped, source->locations.list[i].name, source->tree.arena, error))
            return false;
    if (skipped->count == source->locations.count)
        return rc_fail(error, RC_ERROR_DATA, "%s: no episode is left", source->tree.file->path);
    rc_names_sort(*skipped);
    rc_names paths = {0};
    bool ok = skipped->count == 0 ||
              rc_tree_match(&source->tree, RC_SPLITS_GROUP, "*", rc_star_match, &paths, error);
    for (size_t i = 0; ok && i < paths.count; i++)
        ok = rewrite_split(w, paths.names[i], *skipped, error);
    return ok;
}

static void set_time(int fd, struct timespec modified) {
    /* If this fails, the file only counts as changed since. */
    futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, modified});
}

/* As finely as the file's disk can hold it. */
static struct timespec time_now(int fd) {
    struct timespec now;
    struct stat status;
    clock_gettime(CLOCK_REALTIME, &now);
    set_time(fd, now);
    return fstat(fd, &status) == 0 ? status.st_mtim : now;
}

/* By which a holdout knows the source after it has changed: the first episode's actions, or else a
 * measurement. Clocks and counters are the same in many recordings. */
static bool digest_array(const rc_source_file *source, rc_outcome *outcome, rc_error *error) {
    rc_contents all = source->contents ? *source->contents : (rc_contents){0};
    if (!source->contents &&
        !rc_contents_list(&source->tree, source->locations.list, (rc_names){0}, &all, error))
        return error->status == RC_ERROR_DATA;
    const rc_entry *principal = rc_contents_principal(&all);
    for (size_t i = 0; principal && !outcome->array_digest && i < 2 * all.count; i++) {
        const rc_entry *e = &all.entries[i < all.count ? i : i - all.count];
        bool is_wanted = i < all.count
                             ? rc_names_actions(e->name)
                             : rc_dtype_is_float(e->array.row.dtype) && e->array.row.elements > 1 &&
                                   !rc_name_is_clock(e->name) &&
                                   e->array.rows >= principal->array.rows;
        outcome->array = e->array.object;
        if (is_wanted &&
            !rc_input_digest(&source->tree, outcome->array, &outcome->array_digest, error))
            return false;
    }
    return true;
}

static bool write_metadata(file_writer *w, const rc_file_pair *pair, rc_error *error) {
    const rc_source_file *source = &w->source;
    rc_short_text digest;
    rc_outcome outcome = {.has_links = source->has_links,
                          .digest = digest.text,
                          .recognised = source->recognised,
                          .totals = rc_source_totals(source, ""),
                          .plan = rc_source_plan_hash(source)};
    bool ok =
        rc_file_digest(source->tree.file, &digest, error) &&
        (w->is_empty ||
         (digest_array(source, &outcome, error) && drop_from_splits(w, &outcome.skipped, error) &&
          rc_update_attributes(source->job, &w->out, "", outcome.totals, error)));
    for (size_t i = 0; ok && i < w->others.count; i++) {
        const char *group = w->others.names[i];
        ok = rc_update_attributes(
            source->job, &w->out, group,
            rc_source_totals(source, rc_names_contain(w->containers, group) ? group : ""), error);
    }
    for (size_t i = 0; ok && i < w->outside.count; i++)
        ok = rc_update_copied_dataset(source, &w->out, &w->outside.entries[i], 0,
                                      source->locations.count, error);
    if (!ok || !rc_tree_attribute(&source->tree, "", RC_RECORD_ATTRIBUTE, &outcome.earlier, error))
        return false;
    outcome.written = w->written = time_now(w->out.output->fd);
    const char *record = rc_record_text(source->job, (rc_record_source){pair->name, pair->version},
                                        &outcome, source->tree.arena);
    return record ? rc_output_file_set_text(&w->out, "", RC_RECORD_ATTRIBUTE, record, error)
                  : rc_fail_memory(error);
}

static bool write_file(file_writer *w, const rc_file_pair *pair, rc_error *error) {
    rc_job *job = w->source.job;
    rc_atomic_file output;
    const rc_file *old;
    if (!rc_make_parents(pair->output, error) ||
        !rc_atomic_file_begin(&output, pair->output, error))
        return false;
    if (rc_file_stat(pair->output, w->source.tree.arena, &old, NULL))
        w->source.overwritten = old->version;
    if (!rc_output_file_open(&w->out, w->source.tree.store, w->source.tree.file, &output, error) ||
        !rc_output_file_close(&w->out, write_contents(w, error) && write_metadata(w, pair, error),
                              error)) {
        rc_atomic_file_abandon(&output);
        return false;
    }
    set_time(output.fd, w->written);
    if (!rc_atomic_file_finish(&output, job->force || pair->earlier.is_ours, error))
        return false;
    rc_totals totals = rc_source_totals(&w->source, "");
    job->files++;
    job->episodes += (uint64_t)totals.episodes;
    job->rows_before += (uint64_t)totals.before;
    job->rows_after += (uint64_t)totals.after;
    return true;
}

static bool open_source(rc_job *job, const rc_file_pair *pair, const rc_item_scan *scan,
                        rc_arena *arena, file_writer *w, rc_error *error) {
    w->source = (rc_source_file){job, .tree = {job->store, NULL, arena}};
    if (!rc_file_stat(pair->source, arena, &w->source.tree.file, error))
        return false;
    w->is_empty = rc_contents_are_empty(&w->source.tree, &RC_WHOLE_FILE);
    if (!w->is_empty && !rc_source_open(job, pair, &scan->lengths, arena, &w->source, error))
        return false;
    w->source.scanned = &scan->values;

    return (w->source.recognised = json_object()) || rc_fail_memory(error);
}

bool rc_resample_file(rc_job *job, const rc_file_pair *pair, const rc_item_scan *scan,
                      rc_error *error) {
    rc_arena arena = {0};
    file_writer w = {0};
    bool ok = open_source(job, pair, scan, &arena, &w, error) && write_file(&w, pair, error);
    json_decref(w.source.recognised);
    rc_arena_free(&arena);
    return ok;
}

bool rc_resample_file_hash(rc_job *job, const rc_file_pair *pair, const rc_item_scan *scan,
                           uint64_t *plan, rc_error *error) {
    rc_arena arena = {0};
    file_writer w = {0};
    bool ok = open_source(job, pair, scan, &arena, &w, error) &&
              (w.is_empty || rc_groups_write(&w.source, NULL, error));
    *plan = ok ? rc_source_plan_hash(&w.source) : 0;
    json_decref(w.source.recognised);
    rc_arena_free(&arena);
    return ok;
}

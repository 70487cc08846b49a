/* Writes one file: what lies around its episodes, then those, then what is said of them all. */
#include "daemon/resample/unit.h"

#include "daemon/base/text.h"
#include "daemon/containers/layouts/conventions.h"
#include "daemon/files/digest.h"
#include "daemon/resample/passthrough.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

typedef struct writing {
    rc_source_file source;
    rc_output_file replica;
    rc_names groups, containers; /* of episodes, and those above them; both sorted */
    rc_names others;             /* the groups around the episodes, those above them too */
    rc_contents outside;
    rc_recognised recognised;
    struct timespec written;
    bool is_empty; /* the file has no rows, and so no `places` */
} writing;

static bool list_groups(writing *w, rc_error *error) {
    rc_arena *arena = w->source.tree.arena;
    const char *before = "";
    for (size_t i = 0; i < w->source.places.count; i++) {
        const char *group = w->source.places.list[i].group;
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
    writing *w = context;
    bool is_episode = rc_names_contain(w->groups, path);
    *treatment = is_episode                              ? RC_TREAT_DONE
                 : rc_names_contain(w->containers, path) ? RC_TREAT_FOLLOW
                                                         : RC_TREAT_AS_IS;
    rc_arena *arena = w->source.tree.arena;
    if (kind != RC_NODE_GROUP)
        return true;
    if (is_episode)
        return rc_output_file_add_group(&w->replica, path, error);
    return (*treatment == RC_TREAT_AS_IS && rc_tree_is_behind_soft_link(&w->source.tree, path)) ||
           rc_names_add(&w->others, rc_arena_format(arena, "%s", path), arena, error);
}

/* What a soft link leads to is seen to where it lies. */
static bool list_outside(writing *w, rc_error *error) {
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
        if (!rc_source_takes(source, &e->array, error) ||
            (!rc_run_copies(source->run, e->name) &&
             !rc_passthrough_check(&source->tree, &w->outside, e, NULL, 0, error)))
            return false;
    return true;
}

static bool write_episode(void *context, int64_t index, rc_error *error) {
    writing *w = context;
    return rc_unit_write(&w->source, (size_t)index, 1, &w->replica, error);
}

static bool visit_as_is(void *context, const char *path, rc_node_kind kind, rc_treatment *treatment,
                        rc_error *error) {
    (void)context, (void)path, (void)kind, (void)error;
    *treatment = RC_TREAT_AS_IS;
    return true;
}

static bool write_units(writing *w, rc_error *error) {
    const rc_locations *places = &w->source.places;
    if (w->is_empty) {
        rc_remarks_add(&w->source.run->remarks, RC_REMARK_EMPTY_FILE, w->source.tree.file->path, 0);
        return rc_output_file_copy(&w->replica, "", visit_as_is, NULL, error);
    }
    if (!*places->list->group)
        return rc_unit_write(&w->source, 0, places->count, &w->replica, error);
    return list_groups(w, error) && list_outside(w, error) &&
           rc_output_file_copy(&w->replica, "", visit_outside, w, error) &&
           rc_pool_try(w->source.run->conversion->engine->pool, (int32_t)places->count,
                       write_episode, w, NULL, error);
}

static bool rewrite_split(writing *w, const char *path, rc_names skipped, rc_error *error) {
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
    bool ok = rc_output_file_remove(&w->replica, path, error) &&
              rc_sink_open(&sink, &w->replica, &array, 0, count, SIZE_MAX, tree->arena, error);
    void *rows = ok ? rc_arena_array(tree->arena, (size_t)count, sink.row_bytes) : NULL;
    ok = ok && (rows || rc_fail_memory(error));
    if (ok && count > 0) {
        ok = rc_sink_read_source(&sink, &array, (rc_rows){kept, 0, count}, rows, error) &&
             rc_sink_write(&sink, 0, count, rows, error);
        rc_sink_release(&sink, rows, count);
    }
    return rc_sink_close(&sink, ok, error);
}

static bool drop_from_splits(writing *w, rc_names *skipped, rc_error *error) {
    const rc_source_file *source = &w->source;
    for (size_t i = 0; i < source->places.count; i++)
        if (source->lengths[i].after == 0 &&
            !rc_names_add(skipped, source->places.list[i].name, source->tree.arena, error))
            return false;
    if (skipped->count == source->places.count)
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

static bool sum_up(writing *w, const rc_target_file *target, rc_error *error) {
    const rc_source_file *source = &w->source;
    rc_short_text digest;
    rc_outcome outcome = {.has_links = source->has_links,
                          .digest = digest.text,
                          .recognised = w->recognised.streams,
                          .totals = rc_source_totals(source, ""),
                          .plan = rc_source_plan(source)};
    bool ok = rc_file_digest(source->tree.file, &digest, error) &&
              (w->is_empty || (drop_from_splits(w, &outcome.skipped, error) &&
                               rc_restate(source->run, &w->replica, "", outcome.totals, error)));
    for (size_t i = 0; ok && i < w->others.count; i++) {
        const char *group = w->others.names[i];
        ok = rc_restate(
            source->run, &w->replica, group,
            rc_source_totals(source, rc_names_contain(w->containers, group) ? group : ""), error);
    }
    for (size_t i = 0; ok && i < w->outside.count; i++)
        ok = rc_source_copied(source, &w->replica, &w->outside.entries[i], 0, source->places.count,
                              error);
    if (!ok || !rc_tree_attribute(&source->tree, "", RC_RECORD_ATTRIBUTE, &outcome.earlier, error))
        return false;
    outcome.written = w->written = time_now(w->replica.output->fd);
    const char *record = rc_record_text(source->run, target, &outcome, source->tree.arena);
    return record ? rc_output_file_set_text(&w->replica, "", RC_RECORD_ATTRIBUTE, record, error)
                  : rc_fail_memory(error);
}

static bool write_file(writing *w, const rc_target_file *target, rc_error *error) {
    rc_conversion *conversion = w->source.run->conversion;
    rc_atomic_file output;
    const rc_file *old;
    if (!rc_make_parents(target->output, error) ||
        !rc_atomic_file_begin(&output, target->output, error))
        return false;
    if (rc_file_stat(target->output, w->source.tree.arena, &old, NULL))
        w->source.overwritten = old->version;
    if (!rc_output_file_open(&w->replica, w->source.tree.store, w->source.tree.file, &output,
                             error) ||
        !rc_output_file_close(&w->replica, write_units(w, error) && sum_up(w, target, error),
                              error)) {
        rc_atomic_file_abandon(&output);
        return false;
    }
    set_time(output.fd, w->written);
    if (!rc_atomic_file_finish(&output, conversion->force || target->earlier.is_ours, error))
        return false;
    rc_totals totals = rc_source_totals(&w->source, "");
    conversion->files++;
    conversion->episodes += (uint64_t)totals.episodes;
    conversion->rows_before += (uint64_t)totals.before;
    conversion->rows_after += (uint64_t)totals.after;
    return true;
}

static bool open_writing(rc_run *run, const rc_target_file *target, const rc_entry_facts *entry,
                         rc_arena *arena, writing *w, rc_error *error) {
    w->source = (rc_source_file){run, .tree = {run->store, NULL, arena}};
    if (!rc_file_stat(target->source, arena, &w->source.tree.file, error))
        return false;
    w->is_empty = rc_place_is_empty(&w->source.tree, &RC_WHOLE_FILE);
    if (!w->is_empty && !rc_source_open(run, target, &entry->lengths, arena, &w->source, error))
        return false;
    w->source.findings = &entry->findings;
    w->source.recognised = &w->recognised;
    return (w->recognised.streams = json_object()) || rc_fail_memory(error);
}

bool rc_target_write(rc_run *run, const rc_target_file *target, const rc_entry_facts *entry,
                     rc_error *error) {
    rc_arena arena = {0};
    writing w = {0};
    bool ok = open_writing(run, target, entry, &arena, &w, error) && write_file(&w, target, error);
    json_decref(w.recognised.streams);
    rc_arena_free(&arena);
    return ok;
}

static bool plan_episode(void *context, int64_t index, rc_error *error) {
    return rc_unit_plan(context, (size_t)index, 1, error);
}

bool rc_target_plan(rc_run *run, const rc_target_file *target, const rc_entry_facts *entry,
                    uint64_t *plan, rc_error *error) {
    rc_arena arena = {0};
    writing w = {0};
    const rc_locations *places = &w.source.places;
    bool ok = open_writing(run, target, entry, &arena, &w, error);
    w.source.is_trial = true;
    if (ok && !w.is_empty)
        ok = (*places->list->group
                  ? rc_pool_try(run->conversion->engine->pool, (int32_t)places->count, plan_episode,
                                &w.source, NULL, error)
                  : rc_unit_plan(&w.source, 0, places->count, error));
    *plan = ok ? rc_source_plan(&w.source) : 0;
    json_decref(w.recognised.streams);
    rc_arena_free(&arena);
    return ok;
}

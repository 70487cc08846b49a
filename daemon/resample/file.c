/* Writes one file: what lies around its episodes, then those, then what is said of them all. */
#include "daemon/resample/unit.h"

#include "daemon/base/fault.h"
#include "daemon/base/text.h"
#include "daemon/dataset/stated.h"

#include <stdlib.h>
#include <string.h>

static const char splits[] = "mask";

typedef struct writing {
    rc_source_file source;
    rc_replica replica;
    rc_names groups, containers; /* of episodes, and those above them; both sorted */
    rc_first_fault fault;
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
    const writing *w = context;
    bool is_episode = rc_names_contain(w->groups, path);
    *treatment = is_episode                              ? RC_TREAT_DONE
                 : rc_names_contain(w->containers, path) ? RC_TREAT_FOLLOW
                                                         : RC_TREAT_AS_IS;
    return !is_episode || kind != RC_NODE_GROUP || rc_replica_add_group(&w->replica, path, error);
}

static void write_episodes(void *context, int64_t begin, int64_t end) {
    writing *w = context;
    rc_error error;
    for (int64_t i = begin; i < end && !w->fault.failed; i++)
        if (!rc_unit_write(&w->source, (size_t)i, 1, &w->replica, &error))
            rc_first_fault_set(&w->fault, &error);
}

static bool write_units(writing *w, rc_error *error) {
    const rc_places *places = &w->source.places;
    if (!*places->list->group)
        return rc_unit_write(&w->source, 0, places->count, &w->replica, error);
    if (!list_groups(w, error) || !rc_replica_copy(&w->replica, "", visit_outside, w, error))
        return false;
    w->fault.error = error;
    rc_pool_run(w->source.run->asked->engine->pool, (int64_t)places->count, 1, write_episodes, w);
    return !w->fault.failed;
}

/* Of the episodes below `group`. */
static rc_totals totals_of(const rc_source_file *source, const char *group) {
    rc_totals totals = {0};
    size_t length = strlen(group);
    for (size_t i = 0; i < source->places.count; i++) {
        const char *own = source->places.list[i].group;
        if (length > 0 && (strncmp(own, group, length) != 0 || own[length] != '/'))
            continue;
        if (source->lengths[i].after > 0)
            rc_totals_add(&totals, source->lengths[i]);
        else
            totals.left_out++;
    }
    return totals;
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
    bool ok = rc_replica_remove(&w->replica, path, error) &&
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
              rc_tree_match(&source->tree, splits, "*", rc_star_match, &paths, error);
    for (size_t i = 0; ok && i < paths.count; i++)
        ok = rewrite_split(w, paths.names[i], *skipped, error);
    return ok;
}

static bool sum_up(writing *w, const rc_target_file *target, rc_error *error) {
    const rc_source_file *source = &w->source;
    rc_names skipped = {0};
    const char *earlier;
    bool ok = drop_from_splits(w, &skipped, error) &&
              rc_restate(source->run, &w->replica, "", totals_of(source, ""), error);
    for (size_t i = 0; ok && i < w->containers.count; i++)
        ok = rc_restate(source->run, &w->replica, w->containers.names[i],
                        totals_of(source, w->containers.names[i]), error);
    if (!ok || !rc_tree_attribute(&source->tree, "", RC_RECORD_ATTRIBUTE, &earlier, error))
        return false;
    const char *record = rc_record_text(source->run, target, skipped, earlier, source->tree.arena);
    return record ? rc_replica_set_text(&w->replica, "", RC_RECORD_ATTRIBUTE, record, error)
                  : rc_fail_memory(error);
}

static bool write_file(writing *w, const rc_target_file *target, rc_error *error) {
    rc_conversion *asked = w->source.run->asked;
    rc_output_file output;
    if (!rc_make_parents(target->output, error) || !rc_output_begin(&output, target->output, error))
        return false;
    if (!rc_replica_open(&w->replica, w->source.tree.store, w->source.tree.file, &output, error) ||
        !rc_replica_close(&w->replica, write_units(w, error) && sum_up(w, target, error), error)) {
        rc_output_abandon(&output);
        return false;
    }
    if (!rc_output_finish(&output, asked->force, error))
        return false;
    rc_totals totals = totals_of(&w->source, "");
    asked->files++;
    asked->episodes += (uint64_t)totals.episodes;
    asked->rows_before += (uint64_t)totals.before;
    asked->rows_after += (uint64_t)totals.after;
    return true;
}

bool rc_target_write(rc_run *run, const rc_target_file *target, const rc_census *census,
                     rc_error *error) {
    rc_arena arena = {0};
    writing w = {0};
    const rc_file *old;
    bool ok = rc_source_open(run, target, census, &arena, &w.source, error);
    if (ok && rc_file_stat(target->output, &arena, &old, NULL))
        w.source.overwritten = old->version;
    ok = ok && write_file(&w, target, error);
    rc_arena_free(&arena);
    return ok;
}

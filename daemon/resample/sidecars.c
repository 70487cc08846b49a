#include "daemon/resample/sidecars.h"

#include "daemon/base/atomic_file.h"
#include "daemon/base/text.h"
#include "daemon/containers/layouts/contents.h"
#include "daemon/spec/parser/parse.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST = 256 << 20, LARGEST_SPEC = 1 << 20 };

typedef struct sidecar {
    rc_job *job;
    rc_arena arena;
    const char *source;
    const char *any_data; /* a new file, for the old rate where it speaks of no one file */
    bool is_updated, may_replace;
} sidecar;

/* Anything else, such as a video, may have rows that would no longer match. */
static bool is_text(const char *path) {
    return rc_has_ending(path, (const char *const[]){".json", ".xml", ".yaml", ".yml", ".toml",
                                                     ".txt", ".md", NULL});
}

static bool read_whole(const char *path, rc_arena *arena, char **bytes, size_t *size,
                       rc_error *error) {
    const rc_file *file;
    if (!rc_file_stat(path, arena, &file, error))
        return false;
    *size = file->version.size;
    if (*size > LARGEST)
        return rc_fail(error, RC_ERROR_DATA,
                       "%s is over %s; move it away, or name only the HDF5 files", path,
                       rc_size_text(LARGEST).text);
    if (!(*bytes = rc_arena_array(arena, *size + 1, 1)))
        return rc_fail_memory(error);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return rc_file_fail(path, error);
    const char *fault = rc_file_read(path, fd, *bytes, *size, 0);
    close(fd);
    return !fault || rc_fail(error, RC_ERROR_DATA, "%s: %s", path, fault);
}

static const char *with_ending(rc_arena *arena, const char *path, const char *ending) {
    return rc_arena_format(arena, "%.*s%s", (int)(rc_path_ending(path) - path), path, ending);
}

/* Of an episode in a new file, or -1 where it has been left out. */
static json_int_t steps_of(const rc_tree *tree, const char *group) {
    rc_arena scratch = {0};
    rc_contents contents;
    rc_error ignored;
    const rc_entry *principal =
        group && rc_contents_list(&(rc_tree){tree->store, tree->file, &scratch},
                                  &(rc_location){.group = group, .suffix = ""}, (rc_names){0},
                                  &contents, &ignored)
            ? rc_contents_principal(&contents)
            : NULL;
    json_int_t steps = principal ? principal->array.rows : -1;
    rc_arena_free(&scratch);
    return steps;
}

/* ManiSkill lists each episode's steps. */
static bool update_episodes(const rc_tree *tree, json_t *root) {
    rc_names groups;
    rc_error ignored;
    bool is_maniskill =
        rc_tree_match(tree, "", "traj_*", rc_star_match, &groups, &ignored) && groups.count;
    json_t *episodes = is_maniskill ? json_object_get(root, "episodes") : NULL;
    bool changed = false;
    for (size_t i = json_array_size(episodes); i-- > 0;) {
        json_t *episode = json_array_get(episodes, i), *id = json_object_get(episode, "episode_id");
        json_t *steps = json_object_get(episode, "elapsed_steps");
        if (!json_is_integer(id) || !json_is_integer(steps))
            continue;
        json_int_t now = steps_of(tree, rc_arena_format(tree->arena, "traj_%" JSON_INTEGER_FORMAT,
                                                        json_integer_value(id)));
        changed |= now != json_integer_value(steps);
        if (now < 0)
            json_array_remove(episodes, i);
        else
            json_integer_set(steps, now);
    }
    return changed;
}

/* Minari gives the totals. */
static bool update_totals(const rc_tree *tree, json_t *root) {
    json_t *steps = json_object_get(root, "total_steps"),
           *episodes = json_object_get(root, "total_episodes");
    rc_names groups;
    rc_error ignored;
    if (!json_is_integer(steps) ||
        !rc_tree_match(tree, "", "episode_*", rc_star_match, &groups, &ignored) || !groups.count)
        return false;
    json_int_t total = 0, old = json_integer_value(steps);
    for (size_t i = 0; i < groups.count; i++)
        total += steps_of(tree, groups.names[i]);
    json_integer_set(steps, total);
    json_integer_set(episodes, (json_int_t)groups.count);
    return total != old;
}

/* Rates at any depth, and lengths at the top. It recurses no deeper than the parser did.
 * NOLINTNEXTLINE(misc-no-recursion) */
static bool update_numbers(json_t *node, rc_totals totals, double hz, bool has_lengths) {
    bool changed = false;
    const char *key;
    json_t *value;
    for (size_t i = 0; i < json_array_size(node); i++)
        changed |= update_numbers(json_array_get(node, i), totals, hz, false);
    json_object_foreach(node, key, value) {
        rc_quantity kind = json_is_number(value) ? rc_quantity_of(key) : RC_QUANTITY_NONE;
        bool counts = kind == RC_QUANTITY_LENGTH || kind == RC_QUANTITY_EPISODES;
        double old = json_number_value(value);
        double now =
            kind && (has_lengths || !counts) ? rc_totals_convert(kind, old, totals, hz) : NAN;
        changed |= update_numbers(value, totals, hz, false);
        if (!isnan(now) && now != old)
            changed |= json_object_set_new(node, key,
                                           json_is_integer(value) && now == floor(now)
                                               ? json_integer((json_int_t)now)
                                               : json_real(now)) == 0;
    }
    return changed;
}

static bool update_json(sidecar *s, const char *data, char **bytes, size_t *size, rc_error *error) {
    rc_tree tree = {s->job->store, NULL, &s->arena};
    json_error_t fault;
    bool has_data = data && rc_file_stat(data, &s->arena, &tree.file, NULL);
    if (strcmp(rc_path_ending(s->source), ".json") != 0 || (!has_data && !s->any_data))
        return true;
    json_t *root = json_loadb(*bytes, *size, 0, &fault);
    if (!root && has_data)
        s->job->say("warning: %s is not JSON (%s), so any lengths in its copy are the old ones",
                    s->source, fault.text);
    bool changed = update_numbers(root, rc_record_totals(s->job, has_data ? data : s->any_data),
                                  s->job->hz, has_data);
    changed |= has_data && update_episodes(&tree, root);
    changed |= has_data && update_totals(&tree, root);
    s->is_updated = changed;
    char *dumped = changed ? json_dumps(root, JSON_INDENT(2)) : NULL;
    json_decref(root);
    if (changed && (*bytes = dumped ? rc_arena_format(&s->arena, "%s\n", dumped) : NULL))
        *size = strlen(*bytes);
    free(dumped);
    return *bytes || rc_fail_memory(error);
}

/* Its rates and latencies are those of the old files. */
static bool is_spec(const char *bytes, size_t size) {
    rc_spec spec;
    rc_error ignored;
    bool parses = size <= LARGEST_SPEC && rc_spec_parse_data(bytes, size, "", "", &spec, &ignored);
    if (parses)
        rc_spec_free(&spec);
    return parses;
}

static bool holds(sidecar *s, const char *path, const char *bytes, size_t size) {
    char *old;
    size_t old_size;
    return read_whole(path, &s->arena, &old, &old_size, NULL) && old_size == size &&
           memcmp(old, bytes, size) == 0;
}

static bool put(sidecar *s, const char *output, const char *bytes, size_t size, rc_error *error) {
    bool exists = access(output, F_OK) == 0;
    if (rc_is_same_file(s->source, output) || rc_is_same_file(s->job->spec_path, output))
        return rc_fail_overwriting_input(output, error);
    if (exists && holds(s, output, bytes, size))
        return true;
    if (!rc_refuse_link(output, error))
        return false;
    if (exists && !s->job->force && !s->may_replace)
        return rc_fail(error, RC_ERROR_DATA, "%s exists; --force overwrites it", output);
    return rc_make_parents(output, error) && rc_output_write(output, bytes, size, exists, error);
}

bool rc_sidecar_copy(rc_job *job, const rc_file_pair *pair, rc_error *error) {
    sidecar s = {.job = job, .source = pair->source, .may_replace = pair->earlier.is_ours};
    char *bytes;
    size_t size;
    bool ok = read_whole(s.source, &s.arena, &bytes, &size, error) &&
              put(&s, pair->output, bytes, size, error);
    rc_arena_free(&s.arena);
    return ok;
}

/* `data` is the new HDF5 file that it may speak of. */
static bool copy(rc_job *job, const char *source, const char *output, const char *data,
                 const char *any_data, rc_error *error) {
    sidecar s = {.job = job, .source = source, .any_data = any_data};
    char *bytes;
    size_t size;
    const char *name = rc_last_part(source);
    bool ok = read_whole(source, &s.arena, &bytes, &size, error);
    if (ok && is_spec(bytes, size)) {
        rc_job_note(job, RC_SUMMARY_UNREAD, name, 1);
    } else if (ok) {
        ok = update_json(&s, data, &bytes, &size, error) && put(&s, output, bytes, size, error);
        if (ok && !s.is_updated)
            rc_job_note(job, RC_SUMMARY_TEXT, name, 0);
    }
    rc_arena_free(&s.arena);
    return ok;
}

static const char *data_beside(rc_arena *arena, const char *output) {
    const char *name = rc_last_part(output);
    if (strcmp(name, "metadata.json") == 0)
        return rc_arena_format(arena, "%.*smain_data.hdf5", (int)(name - output), output);
    const char *data =
        strcmp(rc_path_ending(name), ".json") == 0 ? with_ending(arena, output, ".h5") : NULL;
    return data && access(data, F_OK) != 0 ? with_ending(arena, output, ".hdf5") : data;
}

static bool copy_json_beside(rc_job *job, const rc_file_pair *pair, rc_arena *arena,
                             rc_error *error) {
    const char *source = with_ending(arena, pair->source, ".json"),
               *output = with_ending(arena, pair->output, ".json");
    if (!source || !output)
        return rc_fail_memory(error);
    return !pair->is_done || access(source, F_OK) != 0 || rc_is_same_file(job->spec_path, source) ||
           copy(job, source, output, pair->output, NULL, error);
}

static const char *metadata_beside(rc_arena *arena, const char *path) {
    return rc_arena_format(arena, "%.*smetadata.json", (int)(rc_last_part(path) - path), path);
}

/* It is ours if it is what we would make of the finished file. */
static void withdraw(sidecar *s, const char *output, const char *data) {
    char *bytes;
    size_t size;
    rc_error ignored;
    if (s->source && output && access(output, F_OK) == 0 && !rc_is_same_file(s->source, output) &&
        read_whole(s->source, &s->arena, &bytes, &size, NULL) &&
        update_json(s, data, &bytes, &size, &ignored) && holds(s, output, bytes, size))
        unlink(output);
}

void rc_sidecars_withdraw(rc_job *job, const rc_file_pair *pair) {
    sidecar s = {.job = job};
    s.source = with_ending(&s.arena, pair->source, ".json");
    withdraw(&s, with_ending(&s.arena, pair->output, ".json"), pair->output);
    const char *metadata = metadata_beside(&s.arena, pair->output);
    s.source = metadata_beside(&s.arena, pair->source);
    if (metadata && rc_same_text(data_beside(&s.arena, metadata), pair->output))
        withdraw(&s, metadata, pair->output);
    rc_arena_free(&s.arena);
}

static bool copy_folder(rc_job *job, const rc_file_pairs *pairs, const char *folder,
                        rc_arena *arena, rc_error *error) {
    rc_names others;
    const char *output = job->output;
    const char *any_data = NULL;
    for (const rc_file_pair *pair = pairs->list; !any_data && pair < pairs->list + pairs->count;
         pair++)
        if (pair->is_done && !pair->is_copied && strncmp(pair->source, folder, strlen(folder)) == 0)
            any_data = pair->output;
    bool ok = rc_files_other(folder, arena, &others, error);
    for (size_t i = 0; ok && i < others.count; i++) {
        const char *name = others.names[i] + strlen(pairs->source_folder);
        const char *to =
            rc_arena_format(arena, "%s%s%s", output, *rc_last_part(output) ? "/" : "", name);
        if (is_text(name))
            ok = to ? copy(job, others.names[i], to, data_beside(arena, to), any_data, error)
                    : rc_fail_memory(error);
        else
            rc_job_note(job, RC_SUMMARY_UNREAD, name, 0);
    }
    return ok;
}

bool rc_sidecars_copy(rc_job *job, const rc_file_pairs *pairs, rc_error *error) {
    rc_arena arena = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < pairs->folders.count; i++)
        ok = copy_folder(job, pairs, pairs->folders.names[i], &arena, error);
    for (size_t i = 0; ok && pairs->folders.count == 0 && i < pairs->count; i++)
        ok = copy_json_beside(job, &pairs->list[i], &arena, error);
    rc_arena_free(&arena);
    return ok;
}

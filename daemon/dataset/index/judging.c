#include "daemon/dataset/index/judging.h"

#include "daemon/base/log.h"
#include "daemon/base/packer.h"
#include "daemon/dataset/index/key.h"
#include "daemon/files/saved.h"

#include <stdlib.h>

/* Raise it with any change to these bytes, or to how values are judged. */
enum { FORMAT_VERSION = 1 };

enum { WAVE_TASKS = 256, WAVE_COLUMNS = 1 << 16 };

/* One stream of one episode. */
typedef struct task {
    int32_t stream;
    rc_view view;
    rc_rows rows;
    const char *label;
    rc_evidence *evidence;
    rc_status status;
} task;

typedef struct judging {
    rc_indexer *indexer;
    const bool *wanted;
    rc_traits *traits;
    rc_arena scratch;
    bool has_faults; /* which a batch will name, if it needs those rows */
    /* Of the item in hand. */
    int32_t item;
    const rc_episode *example, *next;
    rc_evidence **totals;
    task *tasks;
    int32_t task_count;
    int64_t task_columns;
} judging;

static void read_tasks(void *context, int64_t begin, int64_t end) {
    judging *j = context;
    for (task *t = j->tasks + begin; t < j->tasks + end; t++) {
        rc_error error = {.status = RC_ERROR_RESOURCE};
        t->evidence = rc_evidence_open(&t->view.row);
        bool ok = t->evidence && rc_evidence_read(t->evidence, j->indexer->store, &t->view, t->rows,
                                                  t->label, &error);
        t->status = ok ? RC_OK : error.status;
    }
}

/* Merged in order, so that no count of threads changes a verdict or its example. */
static bool run_wave(judging *j, rc_error *error) {
    rc_store_run(j->indexer->store, j->task_count, 1, read_tasks, j);
    bool ok = true;
    for (task *t = j->tasks; t < j->tasks + j->task_count; t++) {
        if (t->status == RC_OK)
            rc_evidence_merge(j->totals[t->stream], t->evidence);
        j->has_faults |= t->status != RC_OK;
        ok &= t->status != RC_ERROR_RESOURCE;
        rc_evidence_close(t->evidence);
    }
    j->task_count = 0;
    j->task_columns = 0;
    return (ok || rc_fail_memory(error)) && rc_indexer_goes_on(j->indexer, error);
}

static bool add_task(judging *j, int32_t stream, const rc_view *view, rc_rows rows,
                     rc_error *error) {
    const char *label =
        rc_arena_format(&j->scratch, "%s: %s", view->array.file->path, view->array.path);
    if (!label)
        return rc_fail_memory(error);
    j->tasks[j->task_count++] = (task){stream, *view, rows, .label = label};
    j->task_columns += rc_row_last_axis(&view->row);
    return (j->task_count < WAVE_TASKS && j->task_columns < WAVE_COLUMNS) || run_wave(j, error);
}

static bool is_wanted(const judging *j, int32_t stream) {
    return j->wanted[j->item * j->indexer->spec->stream_count + stream];
}

static bool has_next(const judging *j) {
    const rc_index *index = j->indexer->index;
    return j->next < index->episodes + index->episode_count && j->next->item == j->item;
}

static bool add_next(judging *j, rc_error *error) {
    const rc_stream *streams = j->next++->streams;
    for (int32_t i = 0; i < j->indexer->spec->stream_count; i++) {
        rc_rows rows = {streams[i].timeline.file_rows, 0, streams[i].timeline.clock.count};
        if (is_wanted(j, i) && !add_task(j, i, &streams[i].view, rows, error))
            return false;
    }
    return true;
}

/* What is wrong with an episode that the spec leaves out is not its concern. */
static bool add_unchosen(judging *j, const rc_input *input, const rc_location *location,
                         rc_error *error) {
    const rc_stream_spec *specs = j->indexer->spec->items[j->item].streams;
    for (int32_t i = 0; i < j->indexer->spec->stream_count; i++) {
        rc_view view;
        if (!is_wanted(j, i) || specs[i].sort)
            continue;
        if (!rc_view_open(input, location, &specs[i].source, &view, error)) {
            if (error->status != RC_ERROR_DATA)
                return false;
        } else if (rc_row_same_shape(&view.row, &j->example->streams[i].view.row) &&
                   !add_task(j, i, &view, (rc_rows){NULL, 0, view.array.rows}, error)) {
            return false;
        }
    }
    return true;
}

static bool is_next(const judging *j, const rc_file *file, const rc_location *location) {
    return has_next(j) && j->next->file == file &&
           j->next->location.first_row == location->first_row &&
           strcmp(j->next->location.group, location->group) == 0 &&
           strcmp(j->next->location.suffix, location->suffix) == 0;
}

static bool add_file(judging *j, const rc_file *file, rc_error *error) {
    const rc_spec *spec = j->indexer->spec;
    rc_input input = {j->indexer->store, file, &j->scratch};
    rc_episode_query query = {&spec->items[j->item], .stream_count = spec->stream_count};
    rc_episode_list found;
    if (!rc_container_of(file)->episodes(&input, query, &found, error)) {
        if (error->status == RC_ERROR_RESOURCE)
            return false;
        found.count = 0;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < found.count; i++)
        ok = is_next(j, file, &found.locations[i])
                 ? add_next(j, error)
                 : add_unchosen(j, &input, &found.locations[i], error);
    while (ok && has_next(j) && j->next->file == file)
        ok = add_next(j, error);
    rc_source_close(file);
    return ok;
}

static bool read_item(judging *j, rc_error *error) {
    const rc_spec *spec = j->indexer->spec;
    const rc_item_spec *item = &spec->items[j->item];
    const rc_item_files *files = &j->indexer->items[j->item];
    bool ok = true, chooses = item->split || item->select || spec->holdout.fraction > 0;
    for (size_t i = 0; ok && chooses && i < files->found.paths.count; i++)
        ok = add_file(j, &j->indexer->index->listed.list[files->first + i], error);
    while (ok && has_next(j))
        ok = add_next(j, error);
    return ok && run_wave(j, error);
}

static bool judge_item(judging *j, rc_error *error) {
    const rc_spec *spec = j->indexer->spec;
    int32_t count = spec->stream_count;
    bool ok = true, any = false;
    j->item = (j->example = j->next)->item;
    for (int32_t i = 0; i < count; i++) {
        j->totals[i] = is_wanted(j, i) ? rc_evidence_open(&j->example->streams[i].view.row) : NULL;
        ok = ok && (j->totals[i] || !is_wanted(j, i) || rc_fail_memory(error));
        any |= is_wanted(j, i);
    }
    while (!any && has_next(j))
        j->next++;
    ok = ok && (!any || read_item(j, error));
    for (int32_t i = 0; i < count; i++) {
        ok = ok && (!j->totals[i] ||
                    rc_evidence_judge(j->totals[i], spec->items[j->item].streams[i].kinds,
                                      &j->scratch, &j->traits[j->item * count + i], error));
        rc_evidence_close(j->totals[i]);
    }
    return ok;
}

static void pack_traits(rc_packer *p, rc_traits *traits) {
    size_t count = (size_t)RC_PACK(p, traits->count, 0, RC_MAX_COLUMNS);
    rc_trait *list = rc_pack_room(p, (rc_trait *)traits->list, count, sizeof *list, 1);
    traits->list = list;
    for (size_t i = 0; !p->failed && i < count; i++) {
        RC_PACK(p, list[i].start, 0, RC_MAX_COLUMNS - 1);
        RC_PACK(p, list[i].stop, list[i].start + 1, RC_MAX_COLUMNS);
        RC_PACK(p, list[i].kind, 0, RC_KIND_ROT6D);
        RC_PACK(p, list[i].certainty, 0, RC_ADVISED);
        RC_PACK(p, list[i].row, -1, INT32_MAX);
        list[i].label = rc_pack_text(p, list[i].label);
        rc_pack_require(p, list[i].label || list[i].certainty == RC_CERTAIN);
    }
    rc_pack_bytes(p, &traits->cycles_per_row, sizeof traits->cycles_per_row);
}

static bool pack(rc_packer *p, const judging *j) {
    const rc_spec *spec = j->indexer->spec;
    for (int32_t i = 0; i < spec->item_count * spec->stream_count; i++)
        if (j->wanted[i])
            pack_traits(p, &j->traits[i]);
    return !p->failed;
}

static bool take_entry(void *context, const uint8_t *bytes, size_t size) {
    const judging *j = context;
    rc_packer packer = {.arena = &j->indexer->index->arena, .in = bytes, .size = size};
    return pack(&packer, j) && packer.at == size;
}

static void add_files(rc_identity *key, rc_files files) {
    for (size_t i = 0; i < files.count; i++) {
        uint64_t version = rc_file_hash(&files.list[i], 0);
        rc_identity_add(key, &version, sizeof version);
        rc_identity_add(key, files.list[i].path, strlen(files.list[i].path));
    }
}

static rc_identity key_of(const judging *j) {
    const rc_spec *spec = j->indexer->spec;
    rc_identity key = rc_index_key(spec);
    rc_identity_add(&key, &(int){FORMAT_VERSION}, sizeof(int));
    rc_identity_add(&key, j->wanted, (size_t)spec->item_count * spec->stream_count);
    for (int32_t i = 0; i < spec->item_count * spec->stream_count; i++) {
        rc_kinds_spec kinds =
            spec->items[i / spec->stream_count].streams[i % spec->stream_count].kinds;
        for (const rc_kind_spec *k = kinds.entries; k && k < kinds.entries + kinds.count; k++) {
            int64_t range[] = {k->columns.start, k->columns.stop, k->columns.is_index,
                               k->columns.to_end};
            rc_identity_add(&key, range, sizeof range);
        }
    }
    add_files(&key, j->indexer->index->listed);
    add_files(&key, j->indexer->index->linked);
    return key;
}

/* The traits reach the index's arena by way of their bytes, as saved ones do. */
static bool judge_and_save(judging *j, const rc_saved *saved, rc_error *error) {
    const rc_index *index = j->indexer->index;
    double start = rc_seconds();
    j->totals = rc_arena_array(&j->scratch, (size_t)index->stream_count, sizeof(rc_evidence *));
    j->tasks = rc_arena_array(&j->scratch, WAVE_TASKS, sizeof *j->tasks);
    bool ok = (j->totals && j->tasks) || rc_fail_memory(error);
    for (j->next = index->episodes; ok && j->next < index->episodes + index->episode_count;)
        ok = judge_item(j, error);
    rc_packer packer = {0};
    ok =
        ok && ((pack(&packer, j) && take_entry(j, packer.out, packer.at)) || rc_fail_memory(error));
    if (ok && !j->has_faults)
        rc_saved_put(saved, packer.out, packer.at);
    if (ok)
        rc_log("%s: judged the streams' values in %.2f s", j->indexer->spec->name,
               rc_seconds() - start);
    free(packer.out);
    return ok;
}

bool rc_judge_streams(rc_indexer *indexer, const bool *wanted, rc_traits *traits, rc_error *error) {
    judging j = {indexer, wanted, .traits = traits};
    rc_saved saved = {"traits", key_of(&j), take_entry, .context = &j};
    bool ok = rc_saved_open(&saved, &indexer->progress->cancelled, error) &&
              (saved.found || judge_and_save(&j, &saved, error));
    rc_saved_close(&saved);
    rc_arena_free(&j.scratch);
    return ok;
}

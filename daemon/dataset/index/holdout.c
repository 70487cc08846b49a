#include "daemon/dataset/index/holdout.h"

#include "daemon/files/digest.h"
#include "daemon/sampler/holdout.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

/* A file that is hardly more than HDF5's own headers may equal another by chance. */
enum { LEAST_COPY_BYTES = 4096 };

/* The recording behind a file: the file itself, or the first source that its record names. */
typedef struct recording {
    bool is_resampled;
    const char *name;
    uint64_t bytes;
    int64_t modified_ns;
    const char *digest;             /* NULL until it is needed, and in a record of version 1 */
    const struct recording *unlike; /* one whose bytes were found to differ */
    /* One of its arrays and the digest of that, which outlast a change to the rest; or NULL. */
    const char *array, *array_digest;
} recording;

typedef struct entry {
    const rc_found *found;
    recording *recording;
} entry;

typedef struct search {
    rc_indexer *indexer;
    rc_arena scratch;
    bool has_warned;
    rc_error *error;
} search;

static bool take_source(search *s, const json_t *record, recording *own) {
    while (json_is_object(json_object_get(record, "earlier")))
        record = json_object_get(record, "earlier");
    const char *name, *digest = NULL;
    json_int_t bytes, modified_ns;
    if (json_unpack(json_object_get(record, "source"), "{s:s, s:I, s:I, s?s}", "name", &name,
                    "bytes", &bytes, "modified_ns", &modified_ns, "digest", &digest) != 0)
        return true;
    *own = (recording){true, rc_arena_format(&s->scratch, "%s", rc_last_part(name)),
                       (uint64_t)bytes, modified_ns,
                       .digest = digest ? rc_arena_format(&s->scratch, "%s", digest) : NULL};
    if (!own->name || (digest && !own->digest))
        return rc_fail_memory(s->error);
    return json_unpack(json_object_get(record, "source_array"), "{s:s, s:s}", "path", &name,
                       "digest", &digest) != 0 ||
           ((own->array = rc_arena_format(&s->scratch, "%s", name)) &&
            (own->array_digest = rc_arena_format(&s->scratch, "%s", digest))) ||
           rc_fail_memory(s->error);
}

static bool find_recording(search *s, const rc_found *found, recording **own) {
    const rc_file *file = found->file;
    if (!(*own = rc_arena_array(&s->scratch, 1, sizeof **own)))
        return rc_fail_memory(s->error);
    **own = (recording){.name = rc_last_part(file->path),
                        .bytes = file->version.size,
                        .modified_ns = file->version.modified_ns};
    if (!found->location.inherited || !found->location.inherited->is_resampled)
        return true;
    rc_arena arena = {0};
    const char *text = NULL;
    bool ok = rc_input_attribute(&(rc_input){s->indexer->store, file, &arena}, &RC_WHOLE_FILE,
                                 RC_RECORD_ATTRIBUTE, &text, s->error);
    json_t *record = ok && text ? json_loads(text, 0, NULL) : NULL;
    ok = ok && take_source(s, record, *own);
    json_decref(record);
    rc_arena_free(&arena);
    return ok;
}

static int compare_locations(const entry *x, const entry *y) {
    const rc_location *p = &x->found->location, *q = &y->found->location;
    int order = strcmp(p->group, q->group);
    return order ? order : strcmp(p->name ? p->name : "", q->name ? q->name : "");
}

/* Episodes that compare equal by either of these two may be the same one. */
static int compare_sizes(const void *a, const void *b) {
    const entry *x = a, *y = b;
    if (x->recording->bytes != y->recording->bytes)
        return x->recording->bytes < y->recording->bytes ? -1 : 1;
    return compare_locations(x, y);
}

static int compare_names(const void *a, const void *b) {
    const entry *x = a, *y = b;
    int order = strcmp(x->recording->name, y->recording->name);
    return order ? order : compare_locations(x, y);
}

static int compare_arrays(const void *a, const void *b) {
    const char *p = ((const entry *)a)->recording->array_digest,
               *q = ((const entry *)b)->recording->array_digest;
    return strcmp(p ? p : "", q ? q : "");
}

/* Those without a digest come first, and a file that is listed twice meets itself. */
static int compare_digests(const void *a, const void *b) {
    const entry *x = a, *y = b;
    const char *p = x->recording->digest, *q = y->recording->digest;
    const rc_file_version *v = &x->found->file->version, *w = &y->found->file->version;
    int order = strcmp(p ? p : "", q ? q : "");
    return order ? order : memcmp(v, w, sizeof *v);
}

/* In the order of `data`. */
static bool fail_twice(const search *s, const entry *a, const entry *b) {
    const rc_spec *spec = s->indexer->spec;
    const rc_found *first = a->found < b->found ? a->found : b->found;
    const rc_found *second = a->found < b->found ? b->found : a->found;
    if (memcmp(&first->file->version, &second->file->version, sizeof first->file->version) == 0)
        return rc_spec_fail(spec, spec->holdout.line, s->error,
                            "holdout needs each episode once, but data lists %s in %s twice",
                            second->name, second->file->path);
    return rc_spec_fail(spec, spec->holdout.line, s->error,
                        "holdout needs each episode once, but %s and %s both hold %s, since %s; "
                        "leave one of them out of data",
                        first->file->path, second->file->path, first->name,
                        a->recording->is_resampled && b->recording->is_resampled
                            ? "they are resampled copies of one file"
                        : a->recording->is_resampled || b->recording->is_resampled
                            ? "one is a resampled copy of the other"
                            : "one is a copy of the other");
}

/* Size and name alone prove nothing: recorders write many an episode_0.hdf5 of one size. */
static bool compare_dates(search *s, const entry *old, const entry *other) {
    bool same_name = strcmp(old->recording->name, other->recording->name) == 0;
    bool same_date = old->recording->modified_ns == other->recording->modified_ns;
    if (same_name && same_date)
        return fail_twice(s, old, other);
    if (s->has_warned || !(same_name || same_date))
        return true;
    s->has_warned = true;
    return rc_warn(s->indexer->diagnostics, s->error,
                   "%s may be a resampled copy of the recording in %s, which holdout would "
                   "put on both sides; its record is too old to tell, so resample it again",
                   old->found->file->path, other->found->file->path);
}

static bool compare_bytes(search *s, const entry *a, const entry *b) {
    const rc_file *x = a->found->file, *y = b->found->file;
    bool equal = a->recording->is_resampled || b->recording->is_resampled ||
                 memcmp(&x->version, &y->version, sizeof x->version) == 0;
    if (!equal && x->version.size >= LEAST_COPY_BYTES && a->recording->unlike != b->recording &&
        !rc_files_are_equal(x, y, &equal, s->error))
        return false;
    a->recording->unlike = b->recording;
    return !equal || fail_twice(s, a, b);
}

static bool need_digest(search *s, const entry *own) {
    rc_short_text digest;
    if (own->recording->is_resampled || own->recording->digest)
        return true;
    if (!rc_indexer_goes_on(s->indexer, s->error))
        return false;
    return rc_file_digest(own->found->file, &digest, s->error) &&
           ((own->recording->digest = rc_arena_format(&s->scratch, "%s", digest.text)) ||
            rc_fail_memory(s->error));
}

/* For episodes at one location in recordings of one size. */
static bool check_candidates(search *s, entry *first, entry *end) {
    for (const entry *own = first; own < end; own++)
        if (!need_digest(s, own))
            return false;
    qsort(first, (size_t)(end - first), sizeof *first, compare_digests);
    bool ok = true;
    for (const entry *own = first; ok && own + 1 < end; own++) {
        for (const entry *other = own + 1; ok && !own->recording->digest && other < end; other++)
            ok = compare_dates(s, own, other);
        if (own->recording->digest &&
            rc_same_text(own->recording->digest, own[1].recording->digest))
            ok = compare_bytes(s, own, own + 1);
    }
    return ok;
}

static bool need_array_digest(search *s, const entry *own, const char *array) {
    recording *r = own->recording;
    if (r->is_resampled || rc_same_text(r->array, array))
        return true;
    if (!rc_indexer_goes_on(s->indexer, s->error))
        return false;
    r->array = array;
    return rc_input_digest(&(rc_input){s->indexer->store, own->found->file, &s->scratch}, array,
                           &r->array_digest, s->error);
}

/* For episodes at one location in recordings of one name, which may be one file before and after a
 * change such as a new split. */
static bool check_namesakes(search *s, entry *first, entry *end) {
    const char *array = NULL;
    const entry *old = NULL, *source = NULL;
    for (const entry *own = first; own < end; own++) {
        if (!own->recording->is_resampled)
            source = own;
        else if (!own->recording->digest)
            old = own;
        else if (!array)
            array = own->recording->array;
    }
    if (old && source && !compare_dates(s, old, source))
        return false;
    if (!array)
        return true;
    for (const entry *own = first; own < end; own++)
        if (!need_array_digest(s, own, array))
            return false;
    qsort(first, (size_t)(end - first), sizeof *first, compare_arrays);
    for (const entry *own = first; own + 1 < end; own++)
        if (own->recording->array_digest && compare_arrays(own, own + 1) == 0 &&
            (own->recording->is_resampled || own[1].recording->is_resampled))
            return fail_twice(s, own, own + 1);
    return true;
}

static bool check_runs(search *s, entry *entries, size_t count,
                       int (*compare)(const void *, const void *),
                       bool (*check)(search *, entry *, entry *)) {
    qsort(entries, count, sizeof *entries, compare);
    for (entry *first = entries, *end = first; first < entries + count; first = end) {
        while (end < entries + count && compare(first, end) == 0)
            end++;
        if (end - first > 1 && !check(s, first, end))
            return false;
    }
    return true;
}

static bool check_all(search *s, const rc_found_list *list) {
    entry *entries = rc_arena_array(&s->scratch, list->count, sizeof *entries);
    if (!entries)
        return rc_fail_memory(s->error);
    recording *own = NULL;
    bool has_copy = false;
    for (size_t i = 0; i < list->count; i++) {
        const rc_found *found = &list->episodes[i];
        if ((i == 0 || found->file != found[-1].file) && !find_recording(s, found, &own))
            return false;
        entries[i] = (entry){found, own};
        has_copy |= own->is_resampled;
    }
    return check_runs(s, entries, list->count, compare_sizes, check_candidates) &&
           (!has_copy || check_runs(s, entries, list->count, compare_names, check_namesakes));
}

/* Before any episode is opened, so that specs with different outputs still split alike. */
bool rc_apply_holdout(rc_indexer *indexer, rc_found_list *list, rc_error *error) {
    const rc_holdout_spec *holdout = &indexer->spec->holdout;
    size_t count = list->count;
    if (count < 2)
        return rc_spec_fail(indexer->spec, holdout->line, error,
                            "holdout needs at least 2 episodes, and there are %zu", count);
    rc_holdout_entry *entries = rc_arena_array(&indexer->index->arena, count, sizeof *entries);
    bool *validation = rc_arena_array(&indexer->index->arena, count, sizeof *validation);
    if (!entries || !validation)
        return rc_fail_memory(error);
    search s = {.indexer = indexer, .error = error};
    bool are_distinct = check_all(&s, list);
    rc_arena_free(&s.scratch);
    if (!are_distinct)
        return false;
    for (size_t i = 0; i < count; i++)
        entries[i] = (rc_holdout_entry){list->episodes[i].item, (int32_t)i,
                                        .identity = list->episodes[i].identity};
    rc_holdout_mark(entries, (int32_t)count, holdout->fraction, holdout->seed);
    for (size_t i = 0; i < count; i++)
        validation[entries[i].index] = entries[i].validation;
    list->count = 0;
    for (size_t i = 0; i < count; i++)
        if (validation[i] == holdout->validation)
            list->episodes[list->count++] = list->episodes[i];
    indexer->progress->total -= count - list->count;
    return true;
}

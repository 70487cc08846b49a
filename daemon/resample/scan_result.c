#include "daemon/resample/scan_result.h"

#include "daemon/base/naming.h"

#include <stdlib.h>
#include <sys/param.h>

enum { CHEAP_ROW_BYTES = 2048, BLOCK_BYTES = 1 << 20, PROBED_ROWS = 3 };

/* The same for floats of any width, so that the same rows of each are hashed together. */
static size_t nominal_bytes(const rc_row_type *row) {
    return rc_dtype_is_float(row->dtype) ? (size_t)row->elements * sizeof(float)
                                         : rc_row_bytes(row);
}

bool rc_row_hashes_are_cheap(const rc_array *array) {
    return nominal_bytes(&array->row) <= CHEAP_ROW_BYTES;
}

static uint64_t hash_of(uint64_t episode, uint64_t first, const void *bytes, size_t size) {
    rc_identity identity = {episode, first};
    rc_identity_add(&identity, bytes, size);
    return identity.low;
}

/* Each row but the last is early, and the one after it late. */
static void add_block(rc_row_hashes *hashes, uint64_t episode, int32_t first, const char *rows,
                      int32_t count, size_t row_bytes) {
    size_t bytes = (size_t)(count - 1) * row_bytes;
    hashes->early += hash_of(episode, (uint64_t)first, rows, bytes);
    hashes->late += hash_of(episode, (uint64_t)first, rows + row_bytes, bytes);
    hashes->early_varies |= memcmp(rows, rows + row_bytes, bytes - row_bytes) != 0;
    hashes->late_varies |= memcmp(rows + row_bytes, rows + 2 * row_bytes, bytes - row_bytes) != 0;
}

bool rc_row_hashes_add(rc_row_hashes *hashes, rc_store *store, const rc_output_track *track,
                       rc_dtype dtype, uint64_t episode, rc_error *error) {
    const rc_array *array = &track->stream.view.array;
    size_t width = (size_t)array->row.elements;
    int32_t first = 0, end = track->common_rows;
    if (!rc_row_hashes_are_cheap(array) && end > PROBED_ROWS) {
        first = (end - PROBED_ROWS) / 2;
        end = first + PROBED_ROWS;
    }
    int32_t block =
        (int32_t)MIN((size_t)(end - first), BLOCK_BYTES / nominal_bytes(&array->row) + PROBED_ROWS);
    char *rows = malloc(block * rc_row_bytes(&array->row));
    bool ok = rows || rc_fail_memory(error);
    for (; ok && first < end - 1; first += MIN(block, end - first) - 1) {
        int32_t count = MIN(block, end - first);
        ok = rc_array_read(store, array, (rc_rows){NULL, first, count}, rows, error);
        for (size_t i = 0; ok && dtype != array->row.dtype && i < count * width; i++)
            rc_element_set(rows, dtype, i, rc_element_at(rows, array->row.dtype, i));
        if (ok)
            add_block(hashes, episode, first, rows, count, width * rc_dtype_size(dtype));
    }
    free(rows);
    return ok;
}

static void merge_hashes(rc_row_hashes *total, const rc_row_hashes *more) {
    total->early += more->early;
    total->late += more->late;
    total->early_varies |= more->early_varies;
    total->late_varies |= more->late_varies;
}

void rc_scan_result_free(rc_scan_result *scanned) {
    for (rc_dataset_scan *d = scanned->list; d && d < scanned->list + scanned->count; d++)
        for (size_t i = 0; i < d->track_count; i++) {
            rc_evidence_close(d->tracks[i].evidence);
            rc_counter_free(&d->tracks[i].counter);
        }
    rc_arena_free(&scanned->arena);
    *scanned = (rc_scan_result){0};
}

const rc_dataset_scan *rc_scan_result_find(const rc_scan_result *scanned, const char *name) {
    for (size_t i = 0; scanned && i < scanned->count; i++)
        if (strcmp(scanned->list[i].name, name) == 0)
            return &scanned->list[i];
    return NULL;
}

const rc_track_scan *rc_dataset_scan_track(const rc_dataset_scan *scan, int32_t number,
                                           const rc_row_type *row) {
    for (size_t i = 0; scan && i < scan->track_count; i++)
        if (scan->tracks[i].number == number && rc_row_same_shape(&scan->tracks[i].row, row))
            return &scan->tracks[i];
    return NULL;
}

rc_dataset_scan *rc_scan_result_add(rc_scan_result *scanned, const char *name) {
    const rc_dataset_scan *found = rc_scan_result_find(scanned, name);
    if (found)
        return &scanned->list[found - scanned->list];
    rc_dataset_scan own = {.name = rc_arena_format(&scanned->arena, "%s", name)};
    rc_dataset_scan *list =
        rc_arena_grow(&scanned->arena, scanned->list, scanned->count, sizeof own);
    if (!own.name || !list)
        return NULL;
    scanned->list = list;
    list[scanned->count] = own;
    return &list[scanned->count++];
}

rc_track_scan *rc_scan_result_add_track(rc_scan_result *scanned, rc_dataset_scan *scan,
                                        int32_t number, const rc_row_type *row) {
    const rc_track_scan *found = rc_dataset_scan_track(scan, number, row);
    if (found)
        return &scan->tracks[found - scan->tracks];
    rc_track_scan *tracks =
        rc_arena_grow(&scanned->arena, scan->tracks, scan->track_count, sizeof *tracks);
    if (!tracks)
        return NULL;
    scan->tracks = tracks;
    tracks[scan->track_count] = (rc_track_scan){number, *row, .sampling.rows_per_tick = 1};
    return &tracks[scan->track_count++];
}

static bool merge_track(rc_track_scan *total, const rc_track_scan *more) {
    total->declared = more->declared;
    rc_sampling_add(&total->sampling, more->sampling);
    total->is_flag |= more->is_flag;
    total->has_unread |= more->has_unread;
    if (more->evidence) {
        if (!total->evidence && !(total->evidence = rc_evidence_open(&total->row)))
            return false;
        rc_evidence_merge(total->evidence, more->evidence);
    }
    return rc_counter_merge(&total->counter, &more->counter);
}

bool rc_scan_result_merge(rc_scan_result *total, const rc_scan_result *more, rc_error *error) {
    for (const rc_dataset_scan *d = more->list; d && d < more->list + more->count; d++) {
        rc_dataset_scan *own = rc_scan_result_add(total, d->name);
        if (!own)
            return rc_fail_memory(error);
        own->has_padding |= d->has_padding;
        own->dtype = MAX(own->dtype, d->dtype);
        for (rc_dtype dtype = 0; dtype < RC_DTYPE_COUNT; dtype++)
            merge_hashes(&own->hashes[dtype], &d->hashes[dtype]);
        for (size_t i = 0; i < d->track_count; i++) {
            rc_track_scan *track =
                rc_scan_result_add_track(total, own, d->tracks[i].number, &d->tracks[i].row);
            if (!track || !merge_track(track, &d->tracks[i]))
                return rc_fail_memory(error);
        }
    }
    return true;
}

bool rc_scan_result_lacks_evidence(const rc_scan_result *scanned) {
    for (const rc_dataset_scan *d = scanned->list; d && d < scanned->list + scanned->count; d++)
        for (size_t i = 0; i < d->track_count; i++)
            if (d->tracks[i].has_unread && d->tracks[i].evidence)
                return true;
    return false;
}

/* Evidence knows only the episode, so that an episode's streams can share one text. */
static bool name_examples(const char *name, rc_traits traits, rc_arena *arena, rc_error *error) {
    for (rc_trait *t = (rc_trait *)traits.list; t && t < traits.list + traits.count; t++)
        if (t->label && !(t->label = rc_arena_format(arena, "%s%s", t->label, name)))
            return rc_fail_memory(error);
    return true;
}

static bool is_counter(const rc_dataset_scan *scan) {
    return scan->tracks && scan->tracks[scan->track_count - 1].counter.counts;
}

static bool is_ahead(const rc_row_hashes *a, const rc_row_hashes *b) {
    return a->early_varies && b->late_varies && a->early == b->late;
}

/* The values show that two streams are a row apart, but only names tell which is the present. An
 * action that is seen again a row later is the last action. */
static bool looks_back(const char *behind, const char *ahead) {
    static const char commands[] = "action actions ctrl control command commands cmd";
    return !rc_name_has(ahead, "next") &&
           (rc_name_has(behind, "prev previous last past old lag lagged delayed history tm") ||
            (rc_name_has(behind, commands) && rc_name_has(ahead, commands)) ||
            rc_name_has(ahead, "reward rewards"));
}

/* 1 or -1 if the stream repeats `other` at that distance, and otherwise 0. */
static int shift_between(const rc_dataset_scan *own, const rc_dataset_scan *other) {
    rc_dtype dtype = MIN(own->dtype, other->dtype);
    bool ahead = is_ahead(&own->hashes[dtype], &other->hashes[dtype]),
         behind = is_ahead(&other->hashes[dtype], &own->hashes[dtype]);
    return ahead == behind ? 0
           : ahead         ? !looks_back(other->name, own->name)
                           : -looks_back(own->name, other->name);
}

static void find_partner(const rc_scan_result *scanned, rc_dataset_scan *own) {
    for (const rc_dataset_scan *other = scanned->list;
         !own->partner && other < scanned->list + scanned->count; other++) {
        if (is_counter(own) || is_counter(other))
            continue;
        own->shift = shift_between(own, other);
        own->partner = own->shift ? other->name : NULL;
    }
}

/* Isaac Lab records a step's states after it, and its observations before it. Only some states have
 * a twin that shows this, but they must stay of one instant. */
static void move_states_together(rc_scan_result *scanned) {
    static const char states[] = "states/", observations[] = "obs/";
    rc_dataset_scan *end = scanned->list + scanned->count;
    bool are_ahead = false;
    for (const rc_dataset_scan *d = scanned->list; d < end; d++)
        are_ahead |= d->shift > 0 && strncmp(d->name, states, strlen(states)) == 0 &&
                     strncmp(d->partner, observations, strlen(observations)) == 0;
    for (rc_dataset_scan *d = scanned->list; are_ahead && d < end; d++)
        if (!d->partner && strncmp(d->name, states, strlen(states)) == 0)
            d->shift = 1;
}

bool rc_scan_result_decide(rc_scan_result *scanned, rc_error *error) {
    if (!scanned->list)
        return true;
    for (rc_dataset_scan *d = scanned->list; d < scanned->list + scanned->count; d++) {
        for (rc_track_scan *track = d->tracks; track && track < d->tracks + d->track_count;
             track++) {
            if (track->evidence && !(rc_evidence_judge(track->evidence, track->declared,
                                                       &scanned->arena, &track->traits, error) &&
                                     name_examples(d->name, track->traits, &scanned->arena, error)))
                return false;
            rc_evidence_close(track->evidence);
            track->evidence = NULL;
            rc_counter_decide(&track->counter);
        }
    }
    for (size_t i = 0; i < scanned->count; i++)
        find_partner(scanned, &scanned->list[i]);
    move_states_together(scanned);
    return true;
}

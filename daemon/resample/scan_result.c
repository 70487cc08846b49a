#include "daemon/resample/scan_result.h"

#include <stdlib.h>

void rc_scan_result_free(rc_scan_result *scanned) {
    for (rc_dataset_scan *f = scanned->list; f && f < scanned->list + scanned->count; f++)
        for (size_t i = 0; i < f->part_count; i++) {
            rc_evidence_close(f->parts[i].evidence);
            rc_counter_free(&f->parts[i].counter);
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
    for (size_t i = 0; scan && i < scan->part_count; i++)
        if (scan->parts[i].number == number && rc_row_same_shape(&scan->parts[i].row, row))
            return &scan->parts[i];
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
        return &scan->parts[found - scan->parts];
    rc_track_scan *parts =
        rc_arena_grow(&scanned->arena, scan->parts, scan->part_count, sizeof *parts);
    if (!parts)
        return NULL;
    scan->parts = parts;
    parts[scan->part_count] = (rc_track_scan){number, *row, .sampling.rows_per_tick = 1};
    return &parts[scan->part_count++];
}

static bool merge_part(rc_track_scan *total, const rc_track_scan *more) {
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
    for (const rc_dataset_scan *f = more->list; f && f < more->list + more->count; f++) {
        rc_dataset_scan *own = rc_scan_result_add(total, f->name);
        if (!own)
            return rc_fail_memory(error);
        own->has_padding |= f->has_padding;
        rc_row_hashes_merge(&own->hashes, &f->hashes);
        for (size_t i = 0; i < f->part_count; i++) {
            rc_track_scan *part =
                rc_scan_result_add_track(total, own, f->parts[i].number, &f->parts[i].row);
            if (!part || !merge_part(part, &f->parts[i]))
                return rc_fail_memory(error);
        }
    }
    return true;
}

bool rc_scan_result_lacks_evidence(const rc_scan_result *scanned) {
    for (const rc_dataset_scan *f = scanned->list; f && f < scanned->list + scanned->count; f++)
        for (size_t i = 0; i < f->part_count; i++)
            if (f->parts[i].has_unread && f->parts[i].evidence)
                return true;
    return false;
}

/* Evidence knows only the episode, so that an episode's streams can share one text. */
static bool name_examples(const char *name, rc_traits traits, rc_arena *arena, rc_error *error) {
    for (rc_trait *t = (rc_trait *)traits.list; t && t < traits.list + traits.count; t++)
        if (t->place && !(t->place = rc_arena_format(arena, "%s%s", t->place, name)))
            return rc_fail_memory(error);
    return true;
}

static bool is_counter(const rc_dataset_scan *scan) {
    return scan->parts && scan->parts[scan->part_count - 1].counter.counts;
}

static void find_partner(const rc_scan_result *scanned, rc_dataset_scan *own) {
    for (const rc_dataset_scan *other = scanned->list;
         !own->partner && other < scanned->list + scanned->count; other++) {
        if (is_counter(own) || is_counter(other))
            continue;
        own->shift = rc_shift_between(own->name, &own->hashes, other->name, &other->hashes);
        own->partner = own->shift ? other->name : NULL;
    }
}

/* Isaac Lab records a step's states after it, and its observations before it. Only some states have
 * a twin that shows this, but they must stay of one instant. */
static void move_states_together(rc_scan_result *scanned) {
    static const char states[] = "states/", observations[] = "obs/";
    rc_dataset_scan *end = scanned->list + scanned->count;
    bool are_ahead = false;
    for (const rc_dataset_scan *f = scanned->list; f < end; f++)
        are_ahead |= f->shift > 0 && strncmp(f->name, states, strlen(states)) == 0 &&
                     strncmp(f->partner, observations, strlen(observations)) == 0;
    for (rc_dataset_scan *f = scanned->list; are_ahead && f < end; f++)
        if (!f->partner && strncmp(f->name, states, strlen(states)) == 0)
            f->shift = 1;
}

bool rc_scan_result_decide(rc_scan_result *scanned, rc_error *error) {
    if (!scanned->list)
        return true;
    for (rc_dataset_scan *f = scanned->list; f < scanned->list + scanned->count; f++) {
        for (rc_track_scan *part = f->parts; part && part < f->parts + f->part_count; part++) {
            if (part->evidence && !(rc_evidence_judge(part->evidence, part->declared,
                                                      &scanned->arena, &part->traits, error) &&
                                    name_examples(f->name, part->traits, &scanned->arena, error)))
                return false;
            rc_evidence_close(part->evidence);
            part->evidence = NULL;
            rc_counter_decide(&part->counter);
        }
    }
    for (size_t i = 0; i < scanned->count; i++)
        find_partner(scanned, &scanned->list[i]);
    move_states_together(scanned);
    return true;
}

#include "daemon/resample/findings.h"

#include <stdlib.h>

void rc_findings_free(rc_findings *findings) {
    for (rc_finding *f = findings->list; f && f < findings->list + findings->count; f++)
        for (size_t i = 0; i < f->part_count; i++) {
            rc_evidence_close(f->parts[i].evidence);
            rc_counter_free(&f->parts[i].counter);
        }
    rc_arena_free(&findings->arena);
    *findings = (rc_findings){0};
}

const rc_finding *rc_findings_find(const rc_findings *findings, const char *name) {
    for (size_t i = 0; findings && i < findings->count; i++)
        if (strcmp(findings->list[i].name, name) == 0)
            return &findings->list[i];
    return NULL;
}

const rc_part_finding *rc_finding_part(const rc_finding *finding, int32_t number,
                                       const rc_row_type *row) {
    for (size_t i = 0; finding && i < finding->part_count; i++)
        if (finding->parts[i].number == number && rc_row_same_shape(&finding->parts[i].row, row))
            return &finding->parts[i];
    return NULL;
}

rc_finding *rc_findings_take(rc_findings *findings, const char *name) {
    const rc_finding *found = rc_findings_find(findings, name);
    if (found)
        return &findings->list[found - findings->list];
    rc_finding own = {.name = rc_arena_format(&findings->arena, "%s", name)};
    rc_finding *list = rc_arena_grow(&findings->arena, findings->list, findings->count, sizeof own);
    if (!own.name || !list)
        return NULL;
    findings->list = list;
    list[findings->count] = own;
    return &list[findings->count++];
}

rc_part_finding *rc_findings_take_part(rc_findings *findings, rc_finding *finding, int32_t number,
                                       const rc_row_type *row) {
    const rc_part_finding *found = rc_finding_part(finding, number, row);
    if (found)
        return &finding->parts[found - finding->parts];
    rc_part_finding *parts =
        rc_arena_grow(&findings->arena, finding->parts, finding->part_count, sizeof *parts);
    if (!parts)
        return NULL;
    finding->parts = parts;
    parts[finding->part_count] = (rc_part_finding){number, *row, .sampling.rows_per_tick = 1};
    return &parts[finding->part_count++];
}

static bool merge_part(rc_part_finding *total, const rc_part_finding *more) {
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

bool rc_findings_merge(rc_findings *total, const rc_findings *more, rc_error *error) {
    for (const rc_finding *f = more->list; f && f < more->list + more->count; f++) {
        rc_finding *own = rc_findings_take(total, f->name);
        if (!own)
            return rc_fail_memory(error);
        own->has_padding |= f->has_padding;
        rc_trace_merge(&own->trace, &f->trace);
        for (size_t i = 0; i < f->part_count; i++) {
            rc_part_finding *part =
                rc_findings_take_part(total, own, f->parts[i].number, &f->parts[i].row);
            if (!part || !merge_part(part, &f->parts[i]))
                return rc_fail_memory(error);
        }
    }
    return true;
}

bool rc_findings_lack_evidence(const rc_findings *findings) {
    for (const rc_finding *f = findings->list; f && f < findings->list + findings->count; f++)
        for (size_t i = 0; i < f->part_count; i++)
            if (f->parts[i].has_unread && f->parts[i].evidence)
                return true;
    return false;
}

/* Evidence knows only the episode, so that an episode's streams can share one text. */
static bool name_places(const char *name, rc_traits traits, rc_arena *arena, rc_error *error) {
    for (rc_trait *t = (rc_trait *)traits.list; t && t < traits.list + traits.count; t++)
        if (t->place && !(t->place = rc_arena_format(arena, "%s%s", t->place, name)))
            return rc_fail_memory(error);
    return true;
}

static bool is_counter(const rc_finding *finding) {
    return finding->parts && finding->parts[finding->part_count - 1].counter.counts;
}

static void find_partner(const rc_findings *findings, rc_finding *own) {
    for (const rc_finding *other = findings->list;
         !own->partner && other < findings->list + findings->count; other++) {
        if (is_counter(own) || is_counter(other))
            continue;
        own->shift = rc_shift_between(own->name, &own->trace, other->name, &other->trace);
        own->partner = own->shift ? other->name : NULL;
    }
}

/* Isaac Lab records a step's states after it, and its observations before it. Only some states have
 * a twin that shows this, but they must stay of one instant. */
static void move_states_together(rc_findings *findings) {
    static const char states[] = "states/", observations[] = "obs/";
    rc_finding *end = findings->list + findings->count;
    bool are_ahead = false;
    for (const rc_finding *f = findings->list; f < end; f++)
        are_ahead |= f->shift > 0 && strncmp(f->name, states, strlen(states)) == 0 &&
                     strncmp(f->partner, observations, strlen(observations)) == 0;
    for (rc_finding *f = findings->list; are_ahead && f < end; f++)
        if (!f->partner && strncmp(f->name, states, strlen(states)) == 0)
            f->shift = 1;
}

bool rc_findings_judge(rc_findings *findings, rc_error *error) {
    if (!findings->list)
        return true;
    for (rc_finding *f = findings->list; f < findings->list + findings->count; f++) {
        for (rc_part_finding *part = f->parts; part && part < f->parts + f->part_count; part++) {
            if (part->evidence && !(rc_evidence_judge(part->evidence, part->declared,
                                                      &findings->arena, &part->traits, error) &&
                                    name_places(f->name, part->traits, &findings->arena, error)))
                return false;
            rc_evidence_close(part->evidence);
            part->evidence = NULL;
            rc_counter_judge(&part->counter);
        }
    }
    for (size_t i = 0; i < findings->count; i++)
        find_partner(findings, &findings->list[i]);
    move_states_together(findings);
    return true;
}

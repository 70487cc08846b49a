#include "daemon/resample/column_list.h"

#include "daemon/containers/layouts/conventions.h"
#include "daemon/resample/passthrough.h"

#include <stdlib.h>
#include <string.h>

typedef struct rc_surveyed_name {
    const char *name;
    int seen, fitted;
    int32_t rows, episode_rows; /* where it was first seen */
    bool has_rows;              /* more than one, in some episode */
    bool varies, episodes_vary;
} surveyed_name;

typedef struct naming {
    const rc_tree *tree;
    const rc_location *place;
    rc_column_list *roster;
} naming;

static surveyed_name *find_name(const rc_length_survey *survey, const char *name) {
    for (size_t i = 0; i < survey->count; i++)
        if (strcmp(survey->names[i].name, name) == 0)
            return &survey->names[i];
    return NULL;
}

bool rc_length_survey_add(rc_length_survey *survey, const rc_column_list *roster, rc_arena *arena,
                          rc_error *error) {
    survey->has_actions |= rc_column_list_has_actions(roster);
    for (const rc_member *m = roster->members; m < roster->members + roster->count; m++) {
        surveyed_name *own = find_name(survey, m->entry->name);
        if (!own) {
            const char *name = rc_arena_format(arena, "%s", m->entry->name);
            surveyed_name *names = rc_arena_grow(arena, survey->names, survey->count, sizeof *own);
            if (!name || !names)
                return rc_fail_memory(error);
            survey->names = names;
            own = &names[survey->count++];
            *own = (surveyed_name){name, .rows = m->entry->array.rows,
                                   .episode_rows = roster->principal->entry->array.rows};
        }
        own->varies |= m->entry->array.rows != own->rows;
        own->episodes_vary |= roster->principal->entry->array.rows != own->episode_rows;
        own->seen++;
        own->fitted += m->fits;
        own->has_rows |= m->entry->array.rows > 1;
    }
    return true;
}

bool rc_column_list_has_actions(const rc_column_list *roster) {
    for (size_t i = 0; i < roster->count; i++)
        if (strcasestr(roster->members[i].entry->name, "action"))
            return true;
    return false;
}

const rc_member *rc_column_list_find(const rc_column_list *roster, const char *name) {
    for (size_t i = 0; i < roster->count; i++)
        if (strcmp(roster->members[i].entry->name, name) == 0)
            return &roster->members[i];
    return NULL;
}

/* Gives NULL for an attribute. */
static bool find_member(const naming *r, const char *path, rc_member **member, const char **field,
                        rc_error *error) {
    rc_address address;
    if (!rc_location_find(r->tree, r->place, path, &address, error))
        return false;
    *member = NULL;
    *field = address.field;
    for (size_t i = 0; !address.attribute && i < r->roster->count; i++)
        if (strcmp(r->roster->members[i].entry->array.object, address.object) == 0)
            *member = &r->roster->members[i];
    return *member || address.attribute ||
           rc_fail(error, RC_ERROR_DATA,
                   "%s: %s is not where '%s' should lie; spell it as `inspect` does",
                   r->tree->file->path, address.object, path);
}

static bool add_clock(const naming *r, const rc_time_spec *time, const rc_stream_spec *timed,
                      rc_error *error) {
    const char *paths[] = {time->path, time->nanos}, *field;
    for (int i = 0; i < 2 && paths[i]; i++) {
        rc_member *member;
        if (!find_member(r, paths[i], &member, &field, error))
            return false;
        if (!member)
            return rc_fail(error, RC_ERROR_DATA,
                           "%s: the stamps %s are an attribute, which cannot be resampled",
                           r->tree->file->path, paths[i]);
        member->is_named = true;
        member->time = member->time ? member->time : time;
        if (!member->timed && member->time == time)
            member->timed = timed;
        if (!timed && i == 0)
            r->roster->principal = member;
    }
    return true;
}

static bool add_stream(const naming *r, const rc_item_spec *item, const rc_stream_spec *spec,
                       bool is_described, rc_error *error) {
    rc_column_list *roster = r->roster;
    rc_member *member;
    const char *field;
    if (!find_member(r, spec->source.path, &member, &field, error))
        return false;
    if (member && member->is_marks)
        return true;
    if (!member || spec->source.constant != RC_CONSTANT_DEFAULT) {
        if (member)
            member->is_constant |= spec->source.constant == RC_CONSTANT_WHOLE;
        return true;
    }
    member->is_named = true;
    if (!roster->principal && !spec->clock.time && spec->clock.hz == item->clock.hz)
        roster->principal = member;
    if (!is_described)
        return true;
    member->is_described = true;
    roster->descriptions[roster->description_count++] = (rc_description){spec, member, field};
    return !spec->clock.time || add_clock(r, spec->clock.time, spec, error);
}

static bool add_named(const naming *r, const rc_spec *spec, const rc_item_spec *item,
                      rc_error *error) {
    bool ok = !item->clock.time || add_clock(r, item->clock.time, NULL, error);
    for (size_t i = 0; ok && i < item->described_count; i++)
        ok = add_stream(r, item, &item->described[i], true, error);
    for (int32_t i = 0; ok && i < spec->stream_count; i++)
        ok = add_stream(r, item, &item->streams[i], false, error);
    return ok;
}

/* As `resample` writes them. They follow their dataset, be that a stream or not. */
static void find_marks(rc_column_list *roster) {
    for (rc_member *m = roster->members; m < roster->members + roster->count; m++) {
        const rc_array *own = &m->entry->array;
        const char *name = m->entry->name;
        size_t length = strlen(name) - strlen(RC_MASK_SUFFIX);
        if (own->fault || own->row.dtype != RC_BOOL || own->row.rank != 0 ||
            strlen(name) <= strlen(RC_MASK_SUFFIX) || strcmp(name + length, RC_MASK_SUFFIX) != 0)
            continue;
        for (rc_member *other = roster->members; other < roster->members + roster->count; other++)
            if (strlen(other->entry->name) == length &&
                strncmp(other->entry->name, name, length) == 0 && !other->is_marks &&
                other->entry->array.rows == own->rows) {
                other->marks = m;
                m->is_marks = true;
            }
    }
}

/* The actions give the length that files state, so they lead wherever they are about as long. */
static bool choose_principal(rc_arena *arena, rc_column_list *roster, rc_error *error) {
    rc_contents eligible = {.entries = rc_arena_array(arena, roster->count, sizeof(rc_entry))};
    if (!eligible.entries)
        return rc_fail_memory(error);
    for (const rc_member *m = roster->members; m < roster->members + roster->count; m++)
        if (!m->is_constant && !m->is_marks)
            eligible.entries[eligible.count++] = *m->entry;
    const rc_entry *likely = rc_contents_principal(&eligible);
    if (likely &&
        (!roster->principal || abs(roster->principal->entry->array.rows - likely->array.rows) <= 1))
        roster->principal = rc_column_list_find(roster, likely->name);
    return true;
}

static bool is_stream(const rc_member *member, const surveyed_name *own) {
    if (member->is_marks)
        return false;
    if (member->is_named || member->is_constant || member->entry->array.is_single)
        return member->is_named;
    if (rc_role_of(member->entry->name) == RC_ROLE_ACROSS && member->entry->array.row.rank == 1)
        return false;
    if (own && own->varies && own->fitted > 0 && member->entry->array.rows >= RC_TELLING_ROWS)
        return true;
    /* A tie goes to the stream, which is then an error where it does not fit. */
    return !own            ? member->fits
           : own->has_rows ? 2 * own->fitted >= own->seen
                           : own->fitted == own->seen;
}

bool rc_column_list_read(const rc_tree *tree, const rc_run *run, const rc_item_spec *item,
                         const rc_layout_spec *layout, const rc_location *place,
                         const rc_contents *contents, const rc_length_survey *survey,
                         rc_column_list *roster, rc_error *error) {
    *roster = (rc_column_list){
        .contents = *contents,
        .members = rc_arena_array(tree->arena, contents->count, sizeof(rc_member)),
        .count = contents->count,
        .descriptions = rc_arena_array(tree->arena, item->described_count, sizeof(rc_description))};
    if (!roster->members || !roster->descriptions)
        return rc_fail_memory(error);
    bool lists = rc_layout_lists_episodes(layout->kind);
    for (size_t i = 0; i < contents->count; i++) {
        const rc_entry *entry = &contents->entries[i];
        roster->members[i] =
            (rc_member){.entry = entry,
                        .is_constant = rc_run_copies(run, entry->name) ||
                                       (lists && strcmp(entry->name, layout->paths[0]) == 0)};
    }
    find_marks(roster);
    if (!add_named(&(naming){tree, place, roster}, run->conversion->spec, item, error))
        return false;
    if (!choose_principal(tree->arena, roster, error))
        return false;
    if (!roster->principal)
        return rc_fail(error, RC_ERROR_DATA, "%s: %s has no dataset with rows", tree->file->path,
                       place->name ? place->name : "the file");
    int32_t rows = place->divider ? place->all_rows : roster->principal->entry->array.rows;
    for (rc_member *m = roster->members; m < roster->members + roster->count; m++) {
        int32_t own = m->entry->array.rows;
        m->fits = own > 0 && (place->divider ? own == rows : abs(own - rows) <= 1);
        const surveyed_name *counted = find_name(survey, m->entry->name);
        m->is_stream = is_stream(m, counted);
        m->varies = counted && counted->varies;
        m->stays = counted && counted->episodes_vary && !counted->varies;
    }
    return true;
}

#include "daemon/survey/catalog/inspection.h"

#include "daemon/base/naming.h"
#include "daemon/base/text.h"
#include "daemon/containers/layouts/conventions.h"
#include "daemon/dataset/rules/rules.h"

#include <string.h>

/* Of larger rows, as of images, only a few are read. */
enum { MOST_READ_ELEMENTS = 4096, MOST_READ_COLUMNS = 1024 };

typedef struct opener {
    rc_builder *builder;
    const rc_tree *tree;
    const rc_contents *contents;
    rc_inspections *inspections;
    rc_error *error;
} opener;

static const rc_source_spec everything = {0};

static bool add(const opener *o, const rc_inspection *inspection) {
    rc_inspection *list =
        rc_builder_grow(o->builder, o->inspections->list, o->inspections->count, sizeof *list);
    if (!list)
        return rc_fail_memory(o->error);
    o->inspections->list = list;
    list += o->inspections->count++;
    *list = *inspection;
    list->profile.rows = inspection->view.array.rows;
    rc_sighting_note(&list->profile.present, rc_inspection_spot(list, -1), 1, 0);
    return true;
}

static const char *pattern_of(const opener *o, const char *name) {
    const char *pattern = rc_name_without_serials(o->builder, name);
    size_t matches = 0;
    for (size_t i = 0; pattern && i < o->contents->count; i++)
        matches += rc_star_match(pattern, o->contents->entries[i].name);
    return matches == 1 ? pattern : name;
}

static bool could_be_stamps(const rc_row_type *row) {
    return row->elements == 1 && (rc_dtype_is_float(row->dtype) || rc_dtype_size(row->dtype) >= 4);
}

static bool add_field_clock(const opener *o, rc_inspection *table, const rc_field *field) {
    const rc_profile *owner = &table->profile;
    rc_inspection clock = {
        .profile = {.path = rc_builder_join(o->builder, owner->path, "/", field->name),
                    .pattern = rc_builder_join(o->builder, owner->pattern, "/", field->name),
                    .kind = RC_STREAM_CLOCK,
                    .row = field->row,
                    .clock.owner = owner->pattern},
        .view.array = table->view.array,
    };
    return rc_view_choose(o->tree, field->name, &everything, &clock.view, o->error) &&
           add(o, &clock);
}

static bool open_table(const opener *o, rc_inspection *table) {
    rc_profile *profile = &table->profile;
    rc_fields fields;
    if (!rc_array_fields(o->tree, &table->view.array, &fields, o->error))
        return false;
    int64_t width = 0;
    for (size_t i = 0; i < fields.count; i++)
        width += fields.list[i].row.elements;
    if (width == 0 || width > MOST_READ_ELEMENTS || table->view.array.row.rank > 1) {
        profile->refusal = width ? "is a table of several axes or very many numbers; name a field"
                                 : "is a table with no numeric field";
        return add(o, table);
    }
    rc_view_cell *cells = rc_builder_array(o->builder, (size_t)width, sizeof *cells);
    profile->columns = rc_builder_array(o->builder, (size_t)width, sizeof *profile->columns);
    if (!cells || !profile->columns)
        return rc_fail_memory(o->error);
    table->cells = cells;
    profile->kind = RC_STREAM_TABLE;
    profile->row = (rc_row_type){RC_FLOAT64, 1, {width}, width};
    for (const rc_field *field = fields.list; field < fields.list + fields.count; field++) {
        rc_dtype dtype = field->row.dtype;
        bool is_clock = could_be_stamps(&field->row) && rc_name_is_clock(field->name);
        for (int32_t i = 0; i < field->row.elements; i++) {
            *cells++ = (rc_view_cell){field->offset + i * (int32_t)rc_dtype_size(dtype), dtype};
            profile->columns[profile->column_count++] =
                (rc_column_profile){field->name, rc_dtype_is_float(dtype), .is_clock = is_clock};
        }
        if (is_clock && !profile->outside && !add_field_clock(o, table, field))
            return false;
    }
    return add(o, table);
}

/* MuJoCo's flattened state, which robosuite and its relatives store, starts with the time. */
static bool add_first_column(const opener *o, const rc_inspection *states) {
    static const rc_column_range first = {.is_index = true};
    static const rc_source_spec source = {.columns = {&first, 1, 0}};
    const rc_profile *owner = &states->profile;
    if (strcmp(owner->path, "states") != 0 || owner->row.rank != 1 || owner->outside ||
        owner->row.dtype != RC_FLOAT64)
        return true;
    rc_inspection clock = {
        .profile = {.path = owner->path,
                    .pattern = owner->pattern,
                    .kind = RC_STREAM_CLOCK,
                    .row = {RC_FLOAT64, .elements = 1},
                    .clock = {.owner = owner->pattern, .is_first_column = true}},
        .view.array = states->view.array,
    };
    return rc_view_choose(o->tree, NULL, &source, &clock.view, o->error) && add(o, &clock);
}

static bool open_numbers(const opener *o, rc_inspection *inspection) {
    rc_profile *profile = &inspection->profile;
    const rc_row_type *row = &inspection->view.row;
    rc_stream_spec plain = rc_plain_stream(profile->path, 0);
    profile->row = *row;
    profile->codec = inspection->view.codec;
    profile->image = rc_image_kind_of(&plain, row);
    bool is_clock = could_be_stamps(row) && rc_name_is_clock(profile->path) && !profile->outside;
    profile->kind = profile->codec         ? RC_STREAM_ENCODED
                    : rc_row_is_image(row) ? RC_STREAM_IMAGE
                    : is_clock             ? RC_STREAM_CLOCK
                                           : RC_STREAM_NUMBERS;
    if (profile->kind != RC_STREAM_NUMBERS || row->elements > MOST_READ_ELEMENTS ||
        rc_row_last_axis(row) > MOST_READ_COLUMNS)
        return add(o, inspection);
    profile->column_count = (int32_t)rc_row_last_axis(row);
    profile->columns =
        rc_builder_array(o->builder, (size_t)profile->column_count, sizeof *profile->columns);
    if (!profile->columns)
        return rc_fail_memory(o->error);
    for (int32_t i = 0; i < profile->column_count; i++)
        profile->columns[i].is_float = rc_dtype_is_float(row->dtype);
    return add(o, inspection) && add_first_column(o, inspection);
}

/* What follows the file and the dataset in a message about that array. */
static const char *reason_in(const rc_array *array, const char *message) {
    size_t place = strlen(array->file->path) + strlen(array->path) + 2 * strlen(": ");
    return strlen(message) > place ? message + place : message;
}

static void note_unreadable(rc_inspection *inspection, const char *reason) {
    rc_inspection_note(inspection, RC_SYMPTOM_UNREADABLE, -1, 1, 0);
    inspection->profile.sightings[RC_SYMPTOM_UNREADABLE].detail = reason;
}

static bool open_entry(const opener *o, const rc_location *place, const rc_entry *entry) {
    rc_inspection inspection = {
        .profile = {entry->name, pattern_of(o, entry->name), .kind = RC_STREAM_OTHER},
        .view.array = entry->array,
    };
    rc_array *array = &inspection.view.array;
    inspection.profile.outside = !rc_location_narrow(place, array, NULL);
    if (inspection.profile.outside && place->first_row > 0)
        return true;
    if ((inspection.is_across = rc_role_of(entry->name) == RC_ROLE_ACROSS)) {
        inspection.profile.refusal = "has time as its second axis";
        return add(o, &inspection);
    }
    if (!array->fault && array->holds == RC_HOLDS_TABLE)
        return open_table(o, &inspection);
    rc_error refusal;
    if (rc_view_choose(o->tree, NULL, &everything, &inspection.view, &refusal))
        return open_numbers(o, &inspection);
    if (refusal.status != RC_ERROR_DATA)
        return rc_fail(o->error, refusal.status, "%s", refusal.message);
    inspection.profile.refusal = rc_builder_copy(o->builder, reason_in(array, refusal.message));
    /* Text and empty rows are no fault, but numbers under an unknown filter are, and so are frames
     * that no codec reads. */
    bool are_lost = array->holds == RC_HOLDS_NUMBERS && (array->is_unreadable || !array->fault);
    if (array->rows > 0 && (are_lost || strncmp(inspection.profile.refusal, "row ", 4) == 0))
        note_unreadable(&inspection, inspection.profile.refusal);
    return add(o, &inspection);
}

static bool is_integer_clock(const rc_inspection *inspection) {
    return inspection->profile.kind == RC_STREAM_CLOCK &&
           !rc_dtype_is_float(inspection->profile.row.dtype);
}

static void pair_halves(rc_inspections inspections) {
    rc_inspection *end = inspections.list + inspections.count;
    for (rc_inspection *whole = inspections.list; whole < end; whole++) {
        for (rc_inspection *part = inspections.list; is_integer_clock(whole) && part < end;
             part++) {
            if (!is_integer_clock(part) || part->profile.rows != whole->profile.rows ||
                !rc_name_halves(whole->profile.path, part->profile.path))
                continue;
            part->profile.kind = RC_STREAM_NANOS;
            whole->nanos = part->view;
            whole->profile.clock.nanos = part->profile.pattern;
        }
    }
}

bool rc_inspections_open(rc_builder *builder, const rc_tree *tree, const rc_location *place,
                         const rc_contents *contents, rc_inspections *inspections,
                         rc_error *error) {
    *inspections = (rc_inspections){0};
    opener o = {builder, tree, contents, inspections, error};
    for (size_t i = 0; i < contents->count; i++)
        if (!open_entry(&o, place, &contents->entries[i]))
            return false;
    pair_halves(*inspections);
    return true;
}

bool rc_inspection_run(rc_store *store, rc_inspection *inspection, rc_error *error) {
    rc_profile *profile = &inspection->profile;
    bool has_frames = profile->kind == RC_STREAM_NUMBERS || profile->image;
    bool ok = true;
    if (profile->kind == RC_STREAM_CLOCK)
        ok = rc_inspect_stamps(store, inspection, error);
    else if (profile->columns)
        ok = rc_inspect_values(store, inspection, error);
    else if (has_frames && inspection->wants_frames)
        ok = rc_inspect_frames(store, inspection, error);
    if (!ok && error->status != RC_ERROR_DATA)
        return false;
    if (!ok)
        note_unreadable(inspection,
                        rc_builder_copy(&inspection->builder,
                                        reason_in(&inspection->view.array, error->message)));
    return rc_builder_check(&inspection->builder, error);
}

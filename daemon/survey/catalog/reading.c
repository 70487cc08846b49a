#include "daemon/survey/catalog/reading.h"

#include "daemon/base/text.h"
#include "daemon/dataset/conventions.h"
#include "daemon/survey/catalog/naming.h"

#include <string.h>

/* Larger rows are depth maps, point clouds and the like, and are treated as frames. */
enum { MOST_READ_ELEMENTS = 4096, MOST_READ_COLUMNS = 1024 };

typedef struct opener {
    rc_pen *pen;
    const rc_tree *tree;
    const rc_contents *contents;
    rc_readings *readings;
    rc_error *error;
} opener;

static const rc_source_spec everything = {0};

static bool add(const opener *o, const rc_reading *reading) {
    rc_reading *list = rc_pen_grow(o->pen, o->readings->list, o->readings->count, sizeof *list);
    if (!list)
        return rc_fail_memory(o->error);
    o->readings->list = list;
    list += o->readings->count++;
    *list = *reading;
    list->profile.rows = reading->view.array.rows;
    rc_sighting_note(&list->profile.present, rc_reading_spot(list, -1), 1, 0);
    return true;
}

static const char *pattern_of(const opener *o, const char *name) {
    const char *pattern = rc_name_without_serials(o->pen, name);
    size_t matches = 0;
    for (size_t i = 0; pattern && i < o->contents->count; i++)
        matches += rc_star_match(pattern, o->contents->entries[i].name);
    return matches == 1 ? pattern : name;
}

static bool could_be_stamps(const rc_row_type *row) {
    return row->elements == 1 && (rc_dtype_is_float(row->dtype) || rc_dtype_size(row->dtype) >= 4);
}

static bool add_field_clock(const opener *o, rc_reading *table, const rc_field *field) {
    const rc_profile *owner = &table->profile;
    rc_reading clock = {
        .profile = {.path = rc_pen_join(o->pen, owner->path, "/", field->name),
                    .pattern = rc_pen_join(o->pen, owner->pattern, "/", field->name),
                    .matter = RC_MATTER_CLOCK,
                    .row = field->row,
                    .clock.owner = owner->pattern},
        .view.array = table->view.array,
    };
    return rc_view_choose(o->tree, field->name, &everything, &clock.view, o->error) &&
           add(o, &clock);
}

static bool open_table(const opener *o, rc_reading *table) {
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
    rc_view_cell *cells = rc_pen_array(o->pen, (size_t)width, sizeof *cells);
    profile->columns = rc_pen_array(o->pen, (size_t)width, sizeof *profile->columns);
    if (!cells || !profile->columns)
        return rc_fail_memory(o->error);
    table->cells = cells;
    profile->matter = RC_MATTER_TABLE;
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
static bool add_first_column(const opener *o, const rc_reading *states) {
    static const rc_column_range first = {.is_index = true};
    static const rc_source_spec source = {.columns = {&first, 1, 0}};
    const rc_profile *owner = &states->profile;
    if (strcmp(owner->path, "states") != 0 || owner->row.rank != 1 || owner->outside ||
        owner->row.dtype != RC_FLOAT64)
        return true;
    rc_reading clock = {
        .profile = {.path = owner->path,
                    .pattern = owner->pattern,
                    .matter = RC_MATTER_CLOCK,
                    .row = {RC_FLOAT64, .elements = 1},
                    .clock = {.owner = owner->pattern, .is_first_column = true}},
        .view.array = states->view.array,
    };
    return rc_view_choose(o->tree, NULL, &source, &clock.view, o->error) && add(o, &clock);
}

static bool open_numbers(const opener *o, rc_reading *reading) {
    rc_profile *profile = &reading->profile;
    const rc_row_type *row = &reading->view.row;
    profile->row = *row;
    bool is_clock = could_be_stamps(row) && rc_name_is_clock(profile->path) && !profile->outside;
    profile->matter = reading->view.is_jpeg  ? RC_MATTER_JPEG
                      : rc_row_is_image(row) ? RC_MATTER_IMAGE
                      : is_clock             ? RC_MATTER_CLOCK
                                             : RC_MATTER_NUMBERS;
    if (profile->matter != RC_MATTER_NUMBERS || row->elements > MOST_READ_ELEMENTS ||
        rc_row_last_axis(row) > MOST_READ_COLUMNS)
        return add(o, reading);
    profile->column_count = (int32_t)rc_row_last_axis(row);
    profile->columns =
        rc_pen_array(o->pen, (size_t)profile->column_count, sizeof *profile->columns);
    if (!profile->columns)
        return rc_fail_memory(o->error);
    for (int32_t i = 0; i < profile->column_count; i++)
        profile->columns[i].is_float = rc_dtype_is_float(row->dtype);
    return add(o, reading) && add_first_column(o, reading);
}

/* What follows the file and the dataset in a message about that array. */
static const char *reason_in(const rc_array *array, const char *message) {
    size_t place = strlen(array->file->path) + strlen(array->path) + 2 * strlen(": ");
    return strlen(message) > place ? message + place : message;
}

static void note_unreadable(rc_reading *reading, const char *reason) {
    rc_reading_note(reading, RC_SYMPTOM_UNREADABLE, -1, 1, 0);
    reading->profile.sightings[RC_SYMPTOM_UNREADABLE].detail = reason;
}

static bool open_entry(const opener *o, const rc_place *place, const rc_entry *entry) {
    rc_reading reading = {
        .profile = {entry->name, pattern_of(o, entry->name), .matter = RC_MATTER_OTHER},
        .view.array = entry->array,
    };
    rc_array *array = &reading.view.array;
    reading.profile.outside = !rc_place_narrow(place, array, NULL);
    if (reading.profile.outside && place->first_row > 0)
        return true;
    size_t partner;
    if ((reading.is_across = rc_role_of(entry->name, &partner) == RC_ROLE_ACROSS)) {
        reading.profile.refusal = "has time as its second axis";
        return add(o, &reading);
    }
    if (!array->fault && array->holds == RC_HOLDS_TABLE)
        return open_table(o, &reading);
    rc_error refusal;
    if (rc_view_choose(o->tree, NULL, &everything, &reading.view, &refusal))
        return open_numbers(o, &reading);
    if (refusal.status != RC_ERROR_DATA)
        return rc_fail(o->error, refusal.status, "%s", refusal.message);
    reading.profile.refusal = rc_pen_copy(o->pen, reason_in(array, refusal.message));
    /* Text is no fault, but numbers under an unknown filter are, and so are frames that are no
     * JPEGs. */
    if (array->rows > 0 &&
        (array->holds == RC_HOLDS_NUMBERS || strncmp(reading.profile.refusal, "row ", 4) == 0))
        note_unreadable(&reading, reading.profile.refusal);
    return add(o, &reading);
}

static bool is_integer_clock(const rc_reading *reading) {
    return reading->profile.matter == RC_MATTER_CLOCK &&
           !rc_dtype_is_float(reading->profile.row.dtype);
}

static void pair_halves(rc_readings readings) {
    rc_reading *end = readings.list + readings.count;
    for (rc_reading *whole = readings.list; whole < end; whole++) {
        for (rc_reading *part = readings.list; is_integer_clock(whole) && part < end; part++) {
            if (!is_integer_clock(part) || part->profile.rows != whole->profile.rows ||
                !rc_name_halves(whole->profile.path, part->profile.path))
                continue;
            part->profile.matter = RC_MATTER_NANOS;
            whole->nanos = part->view;
            whole->profile.clock.nanos = part->profile.pattern;
        }
    }
}

bool rc_readings_open(rc_pen *pen, const rc_tree *tree, const rc_place *place,
                      const rc_contents *contents, rc_readings *readings, rc_error *error) {
    *readings = (rc_readings){0};
    opener o = {pen, tree, contents, readings, error};
    for (size_t i = 0; i < contents->count; i++)
        if (!open_entry(&o, place, &contents->entries[i]))
            return false;
    pair_halves(*readings);
    return true;
}

bool rc_reading_run(rc_store *store, rc_reading *reading, rc_error *error) {
    rc_profile *profile = &reading->profile;
    bool has_frames = profile->matter == RC_MATTER_NUMBERS || rc_profile_is_image(profile);
    bool ok = true;
    if (profile->matter == RC_MATTER_CLOCK)
        ok = rc_read_pace(store, reading, error);
    else if (profile->columns)
        ok = rc_read_values(store, reading, error);
    else if (has_frames && reading->wants_frames)
        ok = rc_compare_frames(store, reading, error);
    if (!ok && error->status != RC_ERROR_DATA)
        return false;
    if (!ok)
        note_unreadable(
            reading, rc_pen_copy(&reading->pen, reason_in(&reading->view.array, error->message)));
    return rc_pen_check(&reading->pen, error);
}

#include "daemon/survey/catalog/episode.h"

#include "daemon/base/naming.h"
#include "daemon/base/text.h"
#include "daemon/containers/layouts/conventions.h"
#include "daemon/dataset/rules/rules.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* Of larger rows, as of images, only a few are read. */
enum { MOST_READ_ELEMENTS = 4096, MOST_READ_COLUMNS = 1024 };

typedef struct scan_opener {
    rc_builder *builder;
    const rc_input *input;
    const rc_contents *contents;
    rc_scans *scans;
    rc_error *error;
} scan_opener;

static const rc_source_spec everything = {0};

static bool add(const scan_opener *o, const rc_scan *scan) {
    rc_scan *list = rc_builder_grow(o->builder, o->scans->list, o->scans->count, sizeof *list);
    if (!list)
        return rc_fail_memory(o->error);
    o->scans->list = list;
    list += o->scans->count++;
    *list = *scan;
    list->profile.rows = scan->view.array.rows;
    rc_finding_note(&list->profile.present, rc_scan_position(list, -1), 1, 0);
    return true;
}

static const char *pattern_of(const scan_opener *o, const char *name) {
    const char *pattern = rc_name_without_serials(o->builder, name);
    size_t matches = 0;
    for (size_t i = 0; pattern && i < o->contents->count; i++)
        matches += rc_star_match(pattern, o->contents->entries[i].name);
    return matches == 1 ? pattern : name;
}

static bool could_be_stamps(const rc_row_type *row) {
    return row->elements == 1 && (rc_dtype_is_float(row->dtype) || rc_dtype_size(row->dtype) >= 4);
}

static bool add_field_clock(const scan_opener *o, rc_scan *table, const rc_field *field) {
    const rc_profile *owner = &table->profile;
    rc_scan clock = {
        .profile = {.path = rc_builder_join(o->builder, owner->path, "/", field->name),
                    .pattern = rc_builder_join(o->builder, owner->pattern, "/", field->name),
                    .kind = RC_STREAM_CLOCK,
                    .row = field->row,
                    .clock.owner = owner->pattern},
        .view.array = table->view.array,
    };
    return rc_view_choose(o->input, field->name, &everything, &clock.view, o->error) &&
           add(o, &clock);
}

static bool open_table(const scan_opener *o, rc_scan *table) {
    rc_profile *profile = &table->profile;
    rc_fields fields;
    if (!rc_container_of(o->input->file)->fields(o->input, &table->view.array, &fields, o->error))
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
static bool add_first_column(const scan_opener *o, const rc_scan *states) {
    static const rc_column_range first = {.is_index = true};
    static const rc_source_spec source = {.columns = {&first, 1, 0}};
    const rc_profile *owner = &states->profile;
    if (strcmp(owner->path, "states") != 0 || owner->row.rank != 1 || owner->outside ||
        owner->row.dtype != RC_FLOAT64)
        return true;
    rc_scan clock = {
        .profile = {.path = owner->path,
                    .pattern = owner->pattern,
                    .kind = RC_STREAM_CLOCK,
                    .row = {RC_FLOAT64, .elements = 1},
                    .clock = {.owner = owner->pattern, .is_first_column = true}},
        .view.array = states->view.array,
    };
    return rc_view_choose(o->input, NULL, &source, &clock.view, o->error) && add(o, &clock);
}

static bool open_numbers(const scan_opener *o, rc_scan *scan) {
    rc_profile *profile = &scan->profile;
    const rc_row_type *row = &scan->view.row;
    rc_stream_spec plain = rc_plain_stream(profile->path, 0);
    profile->row = *row;
    profile->codec = scan->view.codec;
    profile->image = rc_view_image_kind(&plain, &scan->view);
    bool is_clock = could_be_stamps(row) && rc_name_is_clock(profile->path) && !profile->outside;
    profile->kind = profile->codec         ? RC_STREAM_ENCODED
                    : rc_row_is_image(row) ? RC_STREAM_IMAGE
                    : is_clock             ? RC_STREAM_CLOCK
                                           : RC_STREAM_NUMBERS;
    if (profile->kind != RC_STREAM_NUMBERS || row->elements > MOST_READ_ELEMENTS ||
        rc_row_last_axis(row) > MOST_READ_COLUMNS)
        return add(o, scan);
    profile->column_count = (int32_t)rc_row_last_axis(row);
    profile->columns =
        rc_builder_array(o->builder, (size_t)profile->column_count, sizeof *profile->columns);
    if (!profile->columns)
        return rc_fail_memory(o->error);
    for (int32_t i = 0; i < profile->column_count; i++)
        profile->columns[i].is_float = rc_dtype_is_float(row->dtype);
    return add(o, scan) && add_first_column(o, scan);
}

static bool open_entry(const scan_opener *o, const rc_location *location, const rc_entry *entry) {
    rc_scan scan = {
        .profile = {entry->name, pattern_of(o, entry->name), .kind = RC_STREAM_OTHER,
                    .has_own_stamps = entry->array.time != NULL},
        .view.array = entry->array,
    };
    rc_array *array = &scan.view.array;
    scan.profile.outside = !rc_location_narrow(location, array, NULL);
    if (scan.profile.outside && location->first_row > 0)
        return true;
    if ((scan.is_transposed = rc_role_of(entry->name) == RC_ROLE_ACROSS)) {
        scan.profile.refusal = "has time as its second axis";
        return add(o, &scan);
    }
    if (!array->fault && array->holds == RC_HOLDS_TABLE)
        return open_table(o, &scan);
    rc_error refusal;
    if (rc_view_choose(o->input, NULL, &everything, &scan.view, &refusal))
        return open_numbers(o, &scan);
    if (refusal.status != RC_ERROR_DATA)
        return rc_fail(o->error, refusal.status, "%s", refusal.message);
    scan.profile.refusal = rc_builder_copy(o->builder, rc_scan_reason(&scan, refusal.message));
    /* Text and empty rows are no fault, but numbers under an unknown filter are, and so are frames
     * that no codec reads. */
    bool are_lost = array->holds == RC_HOLDS_NUMBERS && (array->is_unreadable || !array->fault);
    if (array->rows > 0 && (are_lost || strncmp(scan.profile.refusal, "row ", 4) == 0))
        rc_scan_note_fault(&scan, RC_WARN_UNREADABLE, scan.profile.refusal);
    return add(o, &scan);
}

static bool is_integer_clock(const rc_scan *scan) {
    return scan->profile.kind == RC_STREAM_CLOCK && !rc_dtype_is_float(scan->profile.row.dtype);
}

static void pair_halves(rc_scans scans) {
    rc_scan *end = scans.list + scans.count;
    for (rc_scan *whole = scans.list; whole < end; whole++) {
        for (rc_scan *part = scans.list; is_integer_clock(whole) && part < end; part++) {
            if (!is_integer_clock(part) || part->profile.rows != whole->profile.rows ||
                !rc_name_halves(whole->profile.path, part->profile.path))
                continue;
            part->profile.kind = RC_STREAM_NANOS;
            whole->nanos = part->view;
            whole->profile.clock.nanos = part->profile.pattern;
        }
    }
}

bool rc_scans_open(rc_builder *builder, const rc_input *input, const rc_location *location,
                   const rc_contents *contents, rc_scans *scans, rc_error *error) {
    *scans = (rc_scans){0};
    scan_opener o = {builder, input, contents, scans, error};
    for (size_t i = 0; i < contents->count; i++)
        if (!open_entry(&o, location, &contents->entries[i]))
            return false;
    pair_halves(*scans);
    return true;
}

static bool is_stamps(const rc_scan *scan) {
    rc_stream_kind kind = scan->profile.kind;
    return kind == RC_STREAM_CLOCK || kind == RC_STREAM_NANOS;
}

/* For a stream a clock, and for a clock a stream. */
static bool has_partner(rc_scans scans, const rc_scan *scan) {
    for (const rc_scan *other = scans.list; other < scans.list + scans.count; other++)
        if (is_stamps(other) != is_stamps(scan) && !other->profile.clock.is_first_column &&
            other->profile.rows == scan->profile.rows)
            return true;
    return false;
}

void rc_scans_compare_lengths(rc_builder *builder, rc_scans scans, int64_t episode, int32_t length,
                              const char *principal) {
    for (rc_scan *scan = scans.list; scan < scans.list + scans.count; scan++) {
        rc_profile *profile = &scan->profile;
        int64_t offset = profile->rows - length;
        profile->lengths = XXH3_64bits_withSeed(&profile->rows, sizeof profile->rows, episode);
        if (profile->outside || scan->view.array.is_single || scan->is_transposed)
            continue;
        profile->clocked = profile->has_own_stamps || has_partner(scans, scan);
        bool near = llabs(offset) <= 1;
        if (near)
            rc_finding_note(&profile->offsets[offset + 1], rc_scan_position(scan, -1), 1, 0);
        if (profile->clocked || offset == 0 || (near && !is_stamps(scan)))
            continue;
        rc_scan_note_fault(scan, RC_WARN_LENGTH,
                           rc_builder_format(builder, "%s where %s has %s",
                                             rc_builder_count(builder, profile->rows, "row"),
                                             principal, rc_builder_number(builder, length)));
    }
}

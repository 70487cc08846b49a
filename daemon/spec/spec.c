#include "daemon/spec/spec.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const rc_interp_names[] = {"linear", "previous", "nearest", "mean", NULL};
const char *const rc_image_kind_names[] = {"", "hwc", "chw", "grey", "depth", NULL};
const char *const rc_constant_names[] = {"", "whole", "first", "last", NULL};
const char *const rc_time_unit_names[] = {"s", "ms", "us", "ns", NULL};
const int64_t rc_time_units_per_second[] = {1, 1000, 1000000, 1000000000};

const char *rc_time_unit_name(int64_t per_second) {
    size_t unit = 0;
    while (rc_time_unit_names[unit] && rc_time_units_per_second[unit] != per_second)
        unit++;
    return rc_time_unit_names[unit];
}

void rc_spec_error(const rc_spec *spec, int line, rc_error *error, const char *format, ...) {
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    rc_error_set(error, RC_ERROR_SPEC, "%s, line %d: %s", spec->name, line, message);
}

rc_stream_spec rc_plain_stream(const char *name, int line) {
    return (rc_stream_spec){
        .name = name, .source.path = name, .tolerance = -1, .interp = -1, .line = line};
}

bool rc_source_has_clock(const rc_source_spec *source) {
    return source->constant == RC_CONSTANT_DEFAULT && source->path && !strchr(source->path, '@');
}

int rc_selection_compare(const void *a, const void *b) {
    const rc_selection *x = a, *y = b;
    if (x->name && y->name)
        return strcmp(x->name, y->name);
    return x->name ? 1 : y->name ? -1 : (x->number > y->number) - (x->number < y->number);
}

const rc_selection *rc_selection_find(const rc_item_spec *item, rc_selection wanted) {
    return bsearch(&wanted, item->select, item->select_count, sizeof wanted, rc_selection_compare);
}

void rc_spec_accept(rc_spec *spec, rc_doubts doubts) {
    spec->accept |= doubts;
    for (const rc_item_spec *item = spec->items; item < spec->items + spec->item_count; item++) {
        for (int32_t i = 0; i < spec->stream_count; i++)
            ((rc_stream_spec *)item->streams)[i].accept |= doubts;
        for (size_t i = 0; i < item->described_count; i++)
            ((rc_stream_spec *)item->described)[i].accept |= doubts;
    }
}

void rc_spec_free(rc_spec *spec) {
    rc_arena_free(&spec->arena);
    *spec = (rc_spec){0};
}

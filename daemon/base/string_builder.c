#include "daemon/base/string_builder.h"

#include "daemon/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { WIDEST_ALIGNED_CELL = 60, MOST_COLUMNS = 12 };

bool rc_builder_check(const rc_builder *builder, rc_error *error) {
    return !builder->failed || rc_fail_memory(error);
}

void *rc_builder_array(rc_builder *builder, size_t count, size_t item_size) {
    void *items = rc_arena_array(&builder->arena, count, item_size);
    builder->failed |= !items;
    return items;
}

void *rc_builder_grow(rc_builder *builder, void *items, size_t count, size_t item_size) {
    items = rc_arena_grow(&builder->arena, items, count, item_size);
    builder->failed |= !items;
    return items;
}

__attribute__((format(printf, 2, 0))) static const char *
format_list(rc_builder *builder, const char *format, va_list arguments) {
    char *made;
    int length = vasprintf(&made, format, arguments);
    if (length < 0) {
        builder->failed = true;
        return "";
    }
    char *text = rc_builder_array(builder, (size_t)length + 1, 1);
    if (text)
        memcpy(text, made, (size_t)length + 1);
    free(made);
    return text ? text : "";
}

const char *rc_builder_format(rc_builder *builder, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = format_list(builder, format, arguments);
    va_end(arguments);
    return text;
}

const char *rc_builder_copy(rc_builder *builder, const char *text) {
    return text ? rc_builder_format(builder, "%s", text) : NULL;
}

const char *rc_builder_join(rc_builder *builder, const char *list, const char *separator,
                            const char *item) {
    return rc_builder_format(builder, "%s%s%s", list, *list && *item ? separator : "", item);
}

const char *rc_builder_list(rc_builder *builder, rc_names items, size_t most) {
    size_t shown = items.count <= most ? items.count : most - 1;
    const char *text = "";
    for (size_t i = 0; i < shown; i++)
        text = rc_builder_join(builder, text, ", ", items.names[i]);
    return shown < items.count
               ? rc_builder_format(builder, "%s and %zu more", text, items.count - shown)
               : text;
}

void rc_builder_add(rc_builder *builder, rc_names *list, const char *item) {
    builder->failed |= !rc_names_add(list, item, &builder->arena, NULL);
}

void rc_builder_addf(rc_builder *builder, rc_names *list, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    rc_builder_add(builder, list, format_list(builder, format, arguments));
    va_end(arguments);
}

const char *rc_builder_number(rc_builder *builder, int64_t number) {
    char digits[24], grouped[32], *end = grouped;
    int length = snprintf(digits, sizeof digits, "%" PRId64, number);
    for (int i = 0; i < length; i++) {
        if (i > (number < 0) && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return rc_builder_format(builder, "%.*s", (int)(end - grouped), grouped);
}

const char *rc_builder_count(rc_builder *builder, int64_t count, const char *noun) {
    return rc_builder_format(builder, "%s %s%s", rc_builder_number(builder, count), noun,
                             count == 1 ? "" : "s");
}

bool rc_is_utf8(const char *text) {
    uint32_t code;
    for (int length; *text; text += length)
        if (!(length = rc_utf8_decode(text, &code)))
            return false;
    return true;
}

typedef enum escaping { FOR_JSON, FOR_YAML } escaping;

static const char *escape(rc_builder *builder, const char *text, escaping how) {
    char *escaped = rc_builder_array(builder, strlen(text) + 1, sizeof "\\u0000"), *end = escaped;
    for (int length; escaped && *text; text += length ? length : 1) {
        uint32_t code;
        length = rc_utf8_decode(text, &code);
        if (how == FOR_YAML && length && rc_is_control(code)) {
            end += sprintf(end, "\\u%04x", code);
        } else if (!length) {
            end += sprintf(end, "\\x%02x", (uint8_t)*text);
        } else {
            if (how == FOR_YAML && (code == '"' || code == '\\'))
                *end++ = '\\';
            end = mempcpy(end, text, (size_t)length);
        }
    }
    return escaped ? escaped : "";
}

/* YAML 1.1 counts too, since Python reads that. */
static bool is_plain(const char *text) {
    static const char *const words[] = {"null", "true", "false", "yes", "no", "on", "off"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strcasecmp(text, words[i]) == 0)
            return false;
    for (const char *c = text; *c; c++)
        if (!isalpha((unsigned char)*c) && !strchr("_/", *c) &&
            (c == text || !strchr("0123456789.-", *c)))
            return false;
    return *text;
}

const char *rc_builder_yaml(rc_builder *builder, const char *text) {
    return is_plain(text) ? text
                          : rc_builder_format(builder, "\"%s\"", escape(builder, text, FOR_YAML));
}

const char *rc_builder_shown(rc_builder *builder, const char *text) {
    size_t size = (strlen(text) + 1) * sizeof "\\x00";
    char *shown = rc_builder_array(builder, size, 1);
    if (shown)
        rc_escape_controls(text, shown, size);
    return shown ? shown : "";
}

void rc_builder_line(rc_builder *builder, FILE *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(out, "%s\n", rc_builder_shown(builder, format_list(builder, format, arguments)));
    va_end(arguments);
}

static int width_of(const char *shown) {
    int width = 0;
    for (; *shown; shown++)
        width += (*shown & 0xc0) != 0x80;
    return width;
}

void rc_builder_table(rc_builder *builder, FILE *out, rc_names cells, size_t columns) {
    int widths[MOST_COLUMNS] = {0};
    for (size_t i = 0; i < cells.count; i++) {
        int width = width_of(cells.names[i] = rc_builder_shown(builder, cells.names[i]));
        if (width > widths[i % columns] && width <= WIDEST_ALIGNED_CELL)
            widths[i % columns] = width;
    }
    for (size_t i = 0, owed = 0; i < cells.count; i++) {
        const char *cell = cells.names[i];
        int spare = widths[i % columns] - width_of(cell);
        if (*cell) {
            fprintf(out, "%*s%s", (int)owed + 2, "", cell);
            owed = 0;
        }
        owed += (size_t)(spare > 0 ? spare : 0) + (*cell ? 0 : 2);
        if ((i + 1) % columns == 0) {
            fputc('\n', out);
            owed = 0;
        }
    }
}

json_t *rc_builder_json(rc_builder *builder, const char *text) {
    return !text ? json_null()
                 : json_string(rc_is_utf8(text) ? text : escape(builder, text, FOR_JSON));
}

void rc_builder_append(rc_builder *builder, json_t *array, json_t *value) {
    builder->failed |= json_array_append_new(array, value) != 0;
}

bool rc_flush_stdout(rc_error *error) {
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           rc_fail(error, RC_ERROR_RESOURCE, "cannot write the result: %s", strerror(errno));
}

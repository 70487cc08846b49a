#include "daemon/base/pen.h"

#include "daemon/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { WIDEST_ALIGNED_CELL = 60, MOST_COLUMNS = 12 };

bool rc_pen_check(const rc_pen *pen, rc_error *error) {
    return !pen->dry || rc_fail_memory(error);
}

void *rc_pen_array(rc_pen *pen, size_t count, size_t item_size) {
    void *items = rc_arena_array(&pen->arena, count, item_size);
    pen->dry |= !items;
    return items;
}

void *rc_pen_grow(rc_pen *pen, void *items, size_t count, size_t item_size) {
    items = rc_arena_grow(&pen->arena, items, count, item_size);
    pen->dry |= !items;
    return items;
}

__attribute__((format(printf, 2, 0))) static const char *
format_list(rc_pen *pen, const char *format, va_list arguments) {
    char *made;
    int length = vasprintf(&made, format, arguments);
    if (length < 0) {
        pen->dry = true;
        return "";
    }
    char *text = rc_pen_array(pen, (size_t)length + 1, 1);
    if (text)
        memcpy(text, made, (size_t)length + 1);
    free(made);
    return text ? text : "";
}

const char *rc_pen_format(rc_pen *pen, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = format_list(pen, format, arguments);
    va_end(arguments);
    return text;
}

const char *rc_pen_copy(rc_pen *pen, const char *text) {
    return text ? rc_pen_format(pen, "%s", text) : NULL;
}

const char *rc_pen_join(rc_pen *pen, const char *list, const char *separator, const char *item) {
    return rc_pen_format(pen, "%s%s%s", list, *list && *item ? separator : "", item);
}

const char *rc_pen_list(rc_pen *pen, rc_names items, size_t most) {
    size_t shown = items.count <= most ? items.count : most - 1;
    const char *text = "";
    for (size_t i = 0; i < shown; i++)
        text = rc_pen_join(pen, text, ", ", items.names[i]);
    return shown < items.count ? rc_pen_format(pen, "%s and %zu more", text, items.count - shown)
                               : text;
}

void rc_pen_add(rc_pen *pen, rc_names *list, const char *item) {
    pen->dry |= !rc_names_add(list, item, &pen->arena, NULL);
}

const char *rc_pen_number(rc_pen *pen, int64_t number) {
    char digits[24], grouped[32], *end = grouped;
    int length = snprintf(digits, sizeof digits, "%" PRId64, number);
    for (int i = 0; i < length; i++) {
        if (i > (number < 0) && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return rc_pen_format(pen, "%.*s", (int)(end - grouped), grouped);
}

const char *rc_pen_count(rc_pen *pen, int64_t count, const char *noun) {
    return rc_pen_format(pen, "%s %s%s", rc_pen_number(pen, count), noun, count == 1 ? "" : "s");
}

bool rc_is_utf8(const char *text) {
    uint32_t code;
    for (int length; *text; text += length)
        if (!(length = rc_utf8_decode(text, &code)))
            return false;
    return true;
}

typedef enum escaping { FOR_JSON, FOR_YAML } escaping;

static const char *escape(rc_pen *pen, const char *text, escaping how) {
    char *escaped = rc_pen_array(pen, strlen(text) + 1, sizeof "\\u0000"), *end = escaped;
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

const char *rc_pen_yaml(rc_pen *pen, const char *text) {
    return is_plain(text) ? text : rc_pen_format(pen, "\"%s\"", escape(pen, text, FOR_YAML));
}

const char *rc_pen_shown(rc_pen *pen, const char *text) {
    size_t size = (strlen(text) + 1) * sizeof "\\x00";
    char *shown = rc_pen_array(pen, size, 1);
    if (shown)
        rc_escape_controls(text, shown, size);
    return shown ? shown : "";
}

void rc_pen_line(rc_pen *pen, FILE *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(out, "%s\n", rc_pen_shown(pen, format_list(pen, format, arguments)));
    va_end(arguments);
}

static int width_of(const char *shown) {
    int width = 0;
    for (; *shown; shown++)
        width += (*shown & 0xc0) != 0x80;
    return width;
}

void rc_pen_table(rc_pen *pen, FILE *out, rc_names cells, size_t columns) {
    int widths[MOST_COLUMNS] = {0};
    for (size_t i = 0; i < cells.count; i++) {
        int width = width_of(cells.names[i] = rc_pen_shown(pen, cells.names[i]));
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

json_t *rc_pen_json(rc_pen *pen, const char *text) {
    return !text ? json_null() : json_string(rc_is_utf8(text) ? text : escape(pen, text, FOR_JSON));
}

void rc_pen_append(rc_pen *pen, json_t *array, json_t *value) {
    pen->dry |= json_array_append_new(array, value) != 0;
}

bool rc_flush_stdout(rc_error *error) {
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           rc_fail(error, RC_ERROR_RESOURCE, "cannot write the result: %s", strerror(errno));
}

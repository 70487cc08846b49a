/* Text for people, made from names that may hold any bytes. */
#ifndef RC_BASE_PEN_H
#define RC_BASE_PEN_H

#include "daemon/base/names.h"

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* Starts out zeroed. Without memory it runs dry and gives empty texts, so callers write straight
 * through and ask rc_pen_check once. */
typedef struct rc_pen {
    rc_arena arena;
    bool dry;
} rc_pen;

bool rc_pen_check(const rc_pen *pen, rc_error *error);

/* These give NULL when the pen runs dry. The second is as rc_arena_grow. */
void *rc_pen_array(rc_pen *pen, size_t count, size_t item_size);
void *rc_pen_grow(rc_pen *pen, void *items, size_t count, size_t item_size);

const char *rc_pen_copy(rc_pen *pen, const char *text); /* NULL stays NULL */
const char *rc_pen_format(rc_pen *pen, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* `list`, which may be empty, then `item`. */
const char *rc_pen_join(rc_pen *pen, const char *list, const char *separator, const char *item);
const char *rc_pen_list(rc_pen *pen, rc_names items, size_t most); /* "a, b and 7 more" */
void rc_pen_add(rc_pen *pen, rc_names *list, const char *item);

const char *rc_pen_number(rc_pen *pen, int64_t number);                 /* "12,345" */
const char *rc_pen_count(rc_pen *pen, int64_t count, const char *noun); /* "1 row", "2 rows" */

/* As YAML reads it back, in flow or block style. Only UTF-8 can be read back. */
const char *rc_pen_yaml(rc_pen *pen, const char *text);
bool rc_is_utf8(const char *text);

/* As rc_escape_controls writes it. */
const char *rc_pen_shown(rc_pen *pen, const char *text);

/* Writes one line, shown so. */
void rc_pen_line(rc_pen *pen, FILE *out, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Rows of `columns` cells each, indented and aligned. */
void rc_pen_table(rc_pen *pen, FILE *out, rc_names cells, size_t columns);

/* With \xNN for each byte that is no UTF-8. NULL gives null. */
json_t *rc_pen_json(rc_pen *pen, const char *text);

/* Takes `value`, which may be NULL for want of memory. */
void rc_pen_append(rc_pen *pen, json_t *array, json_t *value);

/* Fails if anything that was written to stdout has been lost. */
bool rc_flush_stdout(rc_error *error);

#endif

/* Text for people, made from names that may hold any bytes. */
#pragma once

#include "daemon/base/names.h"

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* Starts out zeroed. Without memory it runs dry and gives empty texts, so callers write straight
 * through and ask rc_builder_check once. */
typedef struct rc_builder {
    rc_arena arena;
    bool failed;
} rc_builder;

bool rc_builder_check(const rc_builder *builder, rc_error *error);

/* These give NULL when the builder runs dry. The second is as rc_arena_grow. */
void *rc_builder_array(rc_builder *builder, size_t count, size_t item_size);
void *rc_builder_grow(rc_builder *builder, void *items, size_t count, size_t item_size);

const char *rc_builder_copy(rc_builder *builder, const char *text); /* NULL stays NULL */
const char *rc_builder_format(rc_builder *builder, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* `list`, which may be empty, then `item`. */
const char *rc_builder_join(rc_builder *builder, const char *list, const char *separator,
                            const char *item);
const char *rc_builder_list(rc_builder *builder, rc_names items,
                            size_t most); /* "a, b and 7 more" */
void rc_builder_add(rc_builder *builder, rc_names *list, const char *item);
void rc_builder_addf(rc_builder *builder, rc_names *list, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

const char *rc_builder_number(rc_builder *builder, int64_t number); /* "12,345" */
const char *rc_builder_count(rc_builder *builder, int64_t count,
                             const char *noun); /* "1 row", "2 rows" */

/* As YAML reads it back, in flow or block style. Only UTF-8 can be read back. */
const char *rc_builder_yaml(rc_builder *builder, const char *text);
bool rc_is_utf8(const char *text);

/* As rc_escape_controls writes it. */
const char *rc_builder_shown(rc_builder *builder, const char *text);

/* Writes one line, shown so. */
void rc_builder_line(rc_builder *builder, FILE *out, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Rows of `columns` cells each, indented and aligned. */
void rc_builder_table(rc_builder *builder, FILE *out, rc_names cells, size_t columns);

/* With \xNN for each byte that is no UTF-8. NULL gives null. */
json_t *rc_builder_json(rc_builder *builder, const char *text);

/* Takes `value`, which may be NULL for want of memory. */
void rc_builder_append(rc_builder *builder, json_t *array, json_t *value);

/* Fails if anything that was written to stdout has been lost. */
bool rc_flush_stdout(rc_error *error);

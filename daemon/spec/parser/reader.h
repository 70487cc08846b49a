/* Typed reading of a YAML document. The first fault sticks: later calls do nothing and return their
 * fallbacks, so callers read straight through and check once. */
#pragma once

#include "daemon/spec/spec.h"

#include <yaml.h>

typedef struct rc_reader {
    yaml_document_t document;
    rc_spec *spec;
    rc_error *error;
    bool failed;
    int line; /* of the entry of `data` or the output in hand */
} rc_reader;

typedef struct rc_value {
    const yaml_node_t *node; /* NULL when absent or null */
    const char *key;
    int line;
    bool blank; /* nothing is written there, not even `null` */
} rc_value;

static inline rc_value rc_value_at(yaml_mark_t mark) {
    return (rc_value){.line = (int)mark.line + 1};
}

/* Lists of words end in NULL. */
#define RC_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Its place, or -1. `word` may be NULL. */
int rc_find_word(const char *const *words, const char *word);

typedef struct rc_listed_words {
    char text[256];
} rc_listed_words;

/* "a, b or c", where `last` is " or ". */
rc_listed_words rc_words_text(const char *const *words, const char *last);

void rc_reader_fail(rc_reader *reader, rc_value at, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* In the spec's arena; NULL after any fault. */
void *rc_reader_array(rc_reader *reader, size_t count, size_t item_size);
const char *rc_reader_join(rc_reader *reader, const char *head, const char *tail);

/* `at` is the node whose line it gets: its key's, or itself. */
rc_value rc_value_of(const yaml_node_t *node, const char *key, const yaml_node_t *at);

bool rc_value_is_map(rc_value value);
bool rc_value_is_list(rc_value value);
bool rc_value_is_integer(rc_value value); /* and not in quotes */

/* Checks that `map` is absent or a mapping with no repeated key, and returns its size. Unless
 * `keys` is NULL it may hold only those. */
size_t rc_read_map(rc_reader *reader, rc_value map, const char *const *keys);
rc_value rc_read_entry(rc_reader *reader, rc_value map, size_t index);
rc_value rc_read_key(rc_reader *reader, rc_value map, const char *key);
rc_value rc_read_required(rc_reader *reader, rc_value map, const char *key);

/* The first of `keys` that `map` gives a value, or NULL. */
const char *rc_first_key(rc_reader *reader, rc_value map, const char *const *keys);

/* A value that is no list counts as a list of itself. An empty list is a fault. */
size_t rc_read_list(rc_reader *reader, rc_value list);
size_t rc_read_list_up_to(rc_reader *reader, rc_value list, int most);
rc_value rc_read_item(rc_reader *reader, rc_value list, size_t index);

const char *rc_read_text(rc_reader *reader, rc_value value); /* NULL when absent */
bool rc_read_bool(rc_reader *reader, rc_value value, bool fallback);
int rc_read_choice(rc_reader *reader, rc_value value, const char *const *words, int fallback);
int64_t rc_read_integer(rc_reader *reader, rc_value value, int64_t least, int64_t most,
                        int64_t fallback);
double rc_read_number(rc_reader *reader, rc_value value, double least, double most,
                      double fallback);

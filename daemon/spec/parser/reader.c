#include "daemon/spec/parser/reader.h"

#include "daemon/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <strings.h>
#include <xxhash.h>

void rc_reader_fail(rc_reader *reader, rc_value at, const char *format, ...) {
    if (reader->failed)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    rc_spec_error(reader->spec, at.line, reader->error, "%s", message);
    reader->failed = true;
}

static const char *scalar_of(const yaml_node_t *node) {
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static const char *plain_scalar_of(const yaml_node_t *node) {
    const char *text = scalar_of(node);
    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? text : NULL;
}

rc_value rc_value_of(const yaml_node_t *node, const char *key, const yaml_node_t *at) {
    const char *text = plain_scalar_of(node);
    bool null = text && (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);
    return (rc_value){null ? NULL : node, key, rc_value_at(at->start_mark).line, text && !*text};
}

void *rc_reader_array(rc_reader *reader, size_t count, size_t item_size) {
    if (reader->spec->arena.bytes + count * item_size > RC_MAX_PARSED_SPEC_BYTES)
        rc_reader_fail(reader, (rc_value){.line = reader->line}, "the spec expands to more than %s",
                       rc_size_text(RC_MAX_PARSED_SPEC_BYTES).text);
    if (reader->failed)
        return NULL;
    void *items = rc_arena_array(&reader->spec->arena, count, item_size);
    if (!items)
        reader->failed = !rc_fail_memory(reader->error);
    return items;
}

const char *rc_reader_join(rc_reader *reader, const char *head, const char *tail) {
    size_t size = strlen(head) + strlen(tail) + 1;
    char *text = rc_reader_array(reader, size, 1);
    if (text)
        snprintf(text, size, "%s%s", head, tail);
    return text;
}

bool rc_value_is_map(rc_value value) {
    return value.node && value.node->type == YAML_MAPPING_NODE;
}

bool rc_value_is_list(rc_value value) {
    return value.node && value.node->type == YAML_SEQUENCE_NODE;
}

bool rc_value_is_integer(rc_value value) {
    const char *text = plain_scalar_of(value.node);
    if (!text)
        return false;
    text += *text == '-' || *text == '+';
    return *text && !text[strspn(text, "0123456789")];
}

__attribute__((format(printf, 3, 4))) static void fail_expected(rc_reader *reader, rc_value value,
                                                                const char *format, ...) {
    char expected[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(expected, sizeof expected, format, arguments);
    va_end(arguments);
    const char *text = scalar_of(value.node);
    if (text)
        rc_reader_fail(reader, value, "%s must be %s, not '%.100s'", value.key, expected, text);
    else
        rc_reader_fail(reader, value, "%s must be %s, not a %s", value.key, expected,
                       rc_value_is_list(value) ? "list" : "mapping");
}

static size_t word_count(const char *const *words) {
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

int rc_find_word(const char *const *words, const char *word) {
    for (int i = 0; word && words[i]; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    return -1;
}

rc_listed_words rc_words_text(const char *const *words, const char *last) {
    rc_listed_words list = {""};
    for (size_t i = 0; words[i]; i++) {
        size_t at = strlen(list.text);
        const char *separator = i == 0 ? "" : words[i + 1] ? ", " : last;
        snprintf(list.text + at, sizeof list.text - at, "%s%s", separator, words[i]);
    }
    return list;
}

static size_t map_size(rc_value map) {
    if (!rc_value_is_map(map))
        return 0;
    return (size_t)(map.node->data.mapping.pairs.top - map.node->data.mapping.pairs.start);
}

rc_value rc_read_entry(rc_reader *reader, rc_value map, size_t index) {
    const yaml_node_pair_t *pair = &map.node->data.mapping.pairs.start[index];
    const yaml_node_t *key = yaml_document_get_node(&reader->document, pair->key);
    const char *name = scalar_of(key);
    return rc_value_of(yaml_document_get_node(&reader->document, pair->value), name ? name : "",
                       key);
}

static void fail_unknown(rc_reader *reader, rc_value map, rc_value entry, const char *const *keys) {
    const char *nearest = rc_nearest_word(entry.key, keys, word_count(keys));
    if (nearest)
        rc_reader_fail(reader, entry, "unknown key '%.100s' in %s; did you mean '%s'? It takes %s",
                       entry.key, map.key, nearest, rc_words_text(keys, " and ").text);
    else
        rc_reader_fail(reader, entry, "unknown key '%.100s' in %s. It takes %s", entry.key, map.key,
                       rc_words_text(keys, " and ").text);
}

size_t rc_read_map(rc_reader *reader, rc_value map, const char *const *keys) {
    if (map.node && !rc_value_is_map(map))
        fail_expected(reader, map, "a mapping of keys to values");
    size_t size = map_size(map);
    if (size > RC_MAX_KEYS)
        rc_reader_fail(reader, map, "%s has more than %d keys", map.key, RC_MAX_KEYS);
    uint64_t hashes[RC_MAX_KEYS];
    for (size_t i = 0; i < size && !reader->failed; i++) {
        rc_value entry = rc_read_entry(reader, map, i);
        if (!*entry.key)
            rc_reader_fail(reader, entry, "a key in %s is not a name", map.key);
        else if (keys && rc_find_word(keys, entry.key) < 0)
            fail_unknown(reader, map, entry, keys);
        else if (keys && entry.blank)
            rc_reader_fail(reader, entry, "'%s' has no value", entry.key);
        hashes[i] = XXH3_64bits(entry.key, strlen(entry.key));
        for (size_t j = 0; j < i; j++)
            if (hashes[j] == hashes[i] && strcmp(rc_read_entry(reader, map, j).key, entry.key) == 0)
                rc_reader_fail(reader, entry, "the key '%.100s' is repeated from line %d",
                               entry.key, rc_read_entry(reader, map, j).line);
    }
    return reader->failed ? 0 : size;
}

rc_value rc_read_key(rc_reader *reader, rc_value map, const char *key) {
    for (size_t i = 0; i < map_size(map) && !reader->failed; i++) {
        rc_value entry = rc_read_entry(reader, map, i);
        if (strcmp(entry.key, key) == 0)
            return entry;
    }
    return (rc_value){.key = key, .line = map.line};
}

rc_value rc_read_required(rc_reader *reader, rc_value map, const char *key) {
    rc_value value = rc_read_key(reader, map, key);
    if (!value.node)
        rc_reader_fail(reader, value, "%s needs '%s'", map.key, key);
    return value;
}

const char *rc_first_key(rc_reader *reader, rc_value map, const char *const *keys) {
    while (*keys && !rc_read_key(reader, map, *keys).node)
        keys++;
    return *keys;
}

size_t rc_read_list(rc_reader *reader, rc_value list) {
    size_t size = list.node != NULL;
    if (rc_value_is_list(list)) {
        size = (size_t)(list.node->data.sequence.items.top - list.node->data.sequence.items.start);
        if (size == 0)
            rc_reader_fail(reader, list, "%s is an empty list", list.key);
    }
    return reader->failed ? 0 : size;
}

size_t rc_read_list_up_to(rc_reader *reader, rc_value list, int most) {
    size_t size = rc_read_list(reader, list);
    if (size > (size_t)most)
        rc_reader_fail(reader, list, "%s takes at most %d", list.key, most);
    return reader->failed ? 0 : size;
}

rc_value rc_read_item(rc_reader *reader, rc_value list, size_t index) {
    if (!rc_value_is_list(list))
        return list;
    const yaml_node_t *node =
        yaml_document_get_node(&reader->document, list.node->data.sequence.items.start[index]);
    rc_value item = rc_value_of(node, list.key, node);
    if (!item.node)
        rc_reader_fail(reader, item, "%s has an empty entry", list.key);
    return item;
}

const char *rc_read_text(rc_reader *reader, rc_value value) {
    if (!value.node)
        return NULL;
    const char *text = scalar_of(value.node);
    if (text && *text)
        return rc_reader_join(reader, text, "");
    fail_expected(reader, value, "a name");
    return NULL;
}

bool rc_read_bool(rc_reader *reader, rc_value value, bool fallback) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    const char *text = scalar_of(value.node);
    for (int i = 0; text && i < 6; i++)
        if (strcasecmp(text, words[i]) == 0)
            return i % 2;
    if (value.node)
        fail_expected(reader, value, "true or false");
    return fallback;
}

int rc_read_choice(rc_reader *reader, rc_value value, const char *const *words, int fallback) {
    int choice = rc_find_word(words, scalar_of(value.node));
    if (choice >= 0 || !value.node)
        return choice >= 0 ? choice : fallback;
    fail_expected(reader, value, "%s", rc_words_text(words, " or ").text);
    return fallback;
}

int64_t rc_read_integer(rc_reader *reader, rc_value value, int64_t least, int64_t most,
                        int64_t fallback) {
    if (!value.node)
        return fallback;
    const char *text = scalar_of(value.node);
    char *rest = NULL;
    errno = 0;
    int64_t number = text ? strtoll(text, &rest, 10) : 0;
    /* Some programs write every number as a float. */
    if (text && *rest == '.')
        rest += rest == text ? 0 : 1 + strspn(rest + 1, "0");
    if (text && rest != text && !*rest && !errno && number >= least && number <= most)
        return number;
    fail_expected(reader, value, "a whole number from %" PRId64 " to %" PRId64, least, most);
    return fallback;
}

double rc_read_number(rc_reader *reader, rc_value value, double least, double most,
                      double fallback) {
    if (!value.node)
        return fallback;
    const char *text = scalar_of(value.node);
    char *rest = NULL;
    double number = text ? strtod(text, &rest) : 0;
    if (text && rest != text && !*rest && number >= least && number <= most)
        return number;
    fail_expected(reader, value, "a number from %g to %g", least, most);
    return fallback;
}

#include "daemon/spec/parser/merges.h"

#include <stdlib.h>

typedef struct merged_pair {
    yaml_node_pair_t pair;
    const yaml_node_t *source;
} merged_pair;

typedef struct merged_map {
    merged_pair list[RC_MAX_KEYS];
    size_t count;
} merged_map;

static yaml_node_t *node_of(rc_reader *reader, int number) {
    return yaml_document_get_node(&reader->document, number);
}

static const char *name_of(rc_reader *reader, const yaml_node_pair_t *pair) {
    const yaml_node_t *key = node_of(reader, pair->key);
    return key->type == YAML_SCALAR_NODE ? (const char *)key->data.scalar.value : "";
}

static bool is_merge(rc_reader *reader, const yaml_node_pair_t *pair) {
    return strcmp(name_of(reader, pair), "<<") == 0 &&
           node_of(reader, pair->key)->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
}

/* A key that one mapping repeats stays twice, and is refused when it is read. */
static void take_pairs(rc_reader *reader, const yaml_node_t *source, rc_value at, merged_map *all) {
    const yaml_node_pair_t *pair = source->data.mapping.pairs.start;
    for (size_t earlier = all->count; pair < source->data.mapping.pairs.top; pair++) {
        if (is_merge(reader, pair))
            continue;
        const char *name = name_of(reader, pair);
        size_t i = 0;
        while (i < earlier && strcmp(name_of(reader, &all->list[i].pair), name) != 0)
            i++;
        if (i == earlier || all->list[i].source == source)
            i = all->count;
        if (i == RC_MAX_KEYS) {
            rc_reader_fail(reader, at, "with '<<', a mapping has more than %d keys", RC_MAX_KEYS);
            return;
        }
        all->list[i] = (merged_pair){*pair, source};
        all->count += i == all->count;
    }
}

/* NOLINTBEGIN(misc-no-recursion): no alias lies inside what it stands for, and they are few */
static void flatten(rc_reader *reader, yaml_node_t *map);

static void take_source(rc_reader *reader, yaml_node_t *source, rc_value at, merged_map *all) {
    if (source->type != YAML_MAPPING_NODE)
        rc_reader_fail(reader, at, "'<<' takes a mapping or a list of them, as in `<<: *name`");
    else
        flatten(reader, source);
    if (reader->failed)
        return;
    for (size_t i = 0; i < all->count; i++)
        all->list[i].source = NULL; /* it may be merged twice */
    take_pairs(reader, source, at, all);
}

static void take_merge(rc_reader *reader, const yaml_node_pair_t *pair, merged_map *all) {
    rc_value at = rc_value_at(node_of(reader, pair->key)->start_mark);
    yaml_node_t *value = node_of(reader, pair->value);
    if (value->type != YAML_SEQUENCE_NODE) {
        take_source(reader, value, at, all);
        return;
    }
    for (const int *item = value->data.sequence.items.top; item > value->data.sequence.items.start;)
        take_source(reader, node_of(reader, *--item), at, all);
}

static void flatten(rc_reader *reader, yaml_node_t *map) {
    merged_map *all = NULL;
    for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start;
         pair < map->data.mapping.pairs.top && !reader->failed; pair++) {
        if (!is_merge(reader, pair))
            continue;
        if (all || (all = calloc(1, sizeof *all)))
            take_merge(reader, pair, all);
        else
            reader->failed = !rc_fail_memory(reader->error);
    }
    if (!all)
        return;
    take_pairs(reader, map, rc_value_at(map->start_mark), all);
    int number = (int)(map - reader->document.nodes.start) + 1;
    map->data.mapping.pairs.top = map->data.mapping.pairs.start;
    for (const merged_pair *m = all->list; m < all->list + all->count && !reader->failed; m++)
        if (!yaml_document_append_mapping_pair(&reader->document, number, m->pair.key,
                                               m->pair.value))
            reader->failed = !rc_fail_memory(reader->error);
    free(all);
}
/* NOLINTEND(misc-no-recursion) */

bool rc_reader_merge(rc_reader *reader) {
    for (yaml_node_t *node = reader->document.nodes.start; node < reader->document.nodes.top;
         node++)
        if (node->type == YAML_MAPPING_NODE)
            flatten(reader, node);
    return !reader->failed;
}

/* libFuzzer's entry points. Jansson and libyaml are not instrumented, and few changes to a text's
 * bytes get past them, so an input that is JSON is also changed value by value. */
#include "tests/fuzz/fuzz.h"

#include <jansson.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_one(data, size);
    return 0;
}

/* A place in an object, by `key`, or in a list. */
typedef struct place {
    json_t *holder;
    const char *key;
    size_t index;
} place;

static size_t draw(unsigned *seed, size_t count) {
    return (size_t)rand_r(seed) % count;
}

static size_t size_of(const json_t *value) {
    return json_object_size(value) + json_array_size(value);
}

static json_t *value_at(place at) {
    return at.key ? json_object_get(at.holder, at.key) : json_array_get(at.holder, at.index);
}

static place draw_place(json_t *root, unsigned *seed) {
    for (place at = {root, NULL, 0};; at.holder = value_at(at)) {
        at.index = draw(seed, size_of(at.holder));
        void *entry = json_object_iter(at.holder);
        for (size_t i = 0; entry && i < at.index; i++)
            entry = json_object_iter_next(at.holder, entry);
        at.key = json_object_iter_key(entry);
        if (size_of(value_at(at)) == 0 || draw(seed, 5) == 0)
            return at;
    }
}

static json_t *draw_value(json_t *root, unsigned *seed) {
    static const char *const edges[] = {
        "null",   "true",    "[]",       "{}",         "\"\"",        "0.5",
        "5e-324", "1.7e308", "-1.7e308", "2147483647", "-2147483648", "9223372036854775807"};
    size_t way = draw(seed, 5);
    if (way == 0)
        return json_loads(edges[draw(seed, sizeof edges / sizeof *edges)], JSON_DECODE_ANY, NULL);
    if (way == 1)
        return json_integer((json_int_t)draw(seed, 12) - 2);
    if (way == 2)
        return json_integer(((json_int_t)1 << draw(seed, 40)) + (json_int_t)draw(seed, 3) - 1);
    return json_deep_copy(value_at(draw_place(root, seed)));
}

static void change(json_t *root, unsigned *seed) {
    place at = draw_place(root, seed), other = draw_place(root, seed);
    size_t way = draw(seed, 6);
    if (way == 0 && at.key) {
        json_object_del(at.holder, at.key);
    } else if (way == 0) {
        json_array_remove(at.holder, at.index);
    } else if (way == 1 && at.key && other.key) {
        json_object_set_new(at.holder, other.key, json_deep_copy(value_at(other)));
    } else if (way == 1 && !at.key) {
        json_array_append_new(at.holder, json_deep_copy(value_at(at)));
    } else {
        json_t *value = way == 2 ? json_pack("[O]", value_at(at)) : draw_value(root, seed);
        if (at.key)
            json_object_set_new(at.holder, at.key, value);
        else
            json_array_set_new(at.holder, at.index, value);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    json_t *root = draw(&seed, 2) ? json_loadb((const char *)data, size, 0, NULL) : NULL;
    size_t changed = 0;
    if (size_of(root) > 0) {
        change(root, &seed);
        changed = json_dumpb(root, (char *)data, room, JSON_COMPACT);
    }
    json_decref(root);
    return changed > 0 && changed <= room ? changed : LLVMFuzzerMutate(data, size, room);
}

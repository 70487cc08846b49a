#include "daemon/spec/parser/parse.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>
#include <uchar.h>

#define START "data: d\noutputs:\n  a: {from: x}\n"

static bool parse(const char *text, rc_spec *spec, rc_error *error) {
    return rc_spec_parse(text, strlen(text), "s.yaml", "/", spec, error);
}

Test(spec, items_inherit_what_they_do_not_override) {
    rc_spec spec;
    rc_error error;
    cr_assert(
        parse("data: [one, {path: two, hz: 5, streams: {pose: {path: /p}}, select: ['3', 3, 3]}]\n"
              "time: {path: t, unit: us, column: -1}\n"
              "streams: {pose: {path: arm/pose, hz: 1e2, columns: [0, '3:'], max_gap: .5}}\n"
              "anchors: {stream: cam, skip_last: 2}\n"
              "outputs:\n"
              "  a: {from: [pose, /grip], steps: {start: 4, count: 3, stride: -2}}\n"
              "  b: {from: grip, mask: true, dtype: bfloat16, pad: zero, steps: null}\n",
              &spec, &error),
        "%s", error.message);
    cr_assert(spec.stream_count == 3 && spec.anchors.stream == 2 && spec.anchors.skip_last == 2);
    const rc_stream_spec *one = spec.items[0].streams, *two = spec.items[1].streams;
    cr_assert_str_eq(one[0].source.path, "arm/pose");
    cr_assert(one[0].clock.hz == 100 && one[0].max_gap == 0.5 &&
              one[0].source.columns.ranges[1].to_end);
    cr_assert(one[1].clock.time->per_second == 1000000 && one[1].max_gap == 0);
    cr_assert_str_eq(two[0].source.path, "p");
    cr_assert(two[0].clock.hz == 5 && two[1].clock.hz == 5 && !two[1].clock.time);
    cr_assert(spec.items[1].select[0].number == 3 && spec.items[1].select[1].name);
    cr_assert(spec.items[1].select_count == 2 &&
              !rc_selection_find(&spec.items[1], (rc_selection){.number = 4}));

    const rc_output_spec *a = &spec.outputs[0], *b = &spec.outputs[1];
    cr_assert_arr_eq(a->steps, ((int32_t[]){4, 2, 0}), 3 * sizeof(int32_t));
    cr_assert_str_eq(a->mask_name, "a_is_pad");
    cr_assert(a->from_list && a->from[1] == b->from[0] && a->dtype < 0);
    cr_assert(!b->has_steps && b->mask_name && b->pad_zero && b->dtype == RC_BFLOAT16);
    rc_spec_free(&spec);
}

Test(spec, reads_json_and_what_windows_saves) {
    static const char *const texts[] = {
        "{\"data\":\"d\",\n\t\"outputs\":{\"a\":{\"from\":\"x\"}}}",
        "\xef\xbb\xbf"
        "data: d\r\noutputs:\r\n  a:\r\n    from: x\r\n",
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        rc_spec spec;
        rc_error error;
        cr_assert(parse(texts[i], &spec, &error), "%s", error.message);
        cr_assert_str_eq(spec.items[0].streams[0].source.path, "x");
        rc_spec_free(&spec);
    }
}

Test(spec, keeps_names_that_only_look_odd) {
    rc_spec spec;
    rc_error error;
    cr_assert(parse("# \u201cpasted\u201d\u00a0\ndata: ~/caf\u00e9 10\u202fAM \u2013 l\u2019arm\n"
                    "streams: {x: {path: \"\u00a0/y\", tolerance: 1e-4}}\n"
                    "outputs: {a: {from: /x, steps: [-1.0, 2]}}",
                    &spec, &error),
              "%s", error.message);
    cr_assert_str_eq(spec.items[0].path, "~/caf\u00e9 10\u202fAM \u2013 l\u2019arm");
    cr_assert_str_eq(spec.items[0].streams[0].source.path, "\u00a0/y");
    cr_assert(spec.items[0].streams[0].tolerance == 1e-4 && spec.outputs[0].steps[0] == -1);
    rc_spec_free(&spec);
}

/* Each code is a unit of `width` bytes. */
static bool parse_wide(const char16_t *codes, size_t width, bool big_endian, rc_spec *spec,
                       rc_error *error) {
    uint8_t bytes[1024] = {0};
    size_t size = 0;
    for (; *codes; codes++, size += width) {
        bytes[size + (big_endian ? width - 1 : 0)] = (uint8_t)*codes;
        bytes[size + (big_endian ? width - 2 : 1)] = (uint8_t)(*codes >> 8);
    }
    return rc_spec_parse(bytes, size, "s.yaml", "/", spec, error);
}

Test(spec, reads_utf16_in_either_order) {
    static const struct {
        const char16_t *codes;
        size_t width;
        const char *message;
    } faults[] = {
        {u"\ufeff# \u010a\r\n" START "hz: 5\u00a0", 2, "line 5: there is a no-break"},
        {u"\ufeff# \u010a\r\n" START "hz: \x01", 2, "line 5: control characters"},
        {u"" START, 2, "line 1: control characters are not allowed; save the spec as UTF-8"},
        {u"\ufeff" START, 4, "line 1: control characters"},
    };
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        rc_spec spec;
        rc_error error;
        cr_assert(parse_wide(u"\ufeffdata: caf\u00e9 \U0001F916\r\noutputs:\r\n  a: {from: x}\r\n",
                             2, big_endian, &spec, &error),
                  "%s", error.message);
        cr_assert_str_eq(spec.items[0].path, "caf\u00e9 \U0001F916");
        rc_spec_free(&spec);
        for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
            cr_assert_not(parse_wide(faults[i].codes, faults[i].width, big_endian, &spec, &error));
            cr_expect(strstr(error.message, faults[i].message), "'%s' lacks '%s'", error.message,
                      faults[i].message);
        }
    }
}

Test(spec, a_fault_names_its_line) {
    static const struct {
        const char *text, *message;
    } cases[] = {
        {"", "line 1: the spec is empty"},
        {"# only a remark\n", "line 1: the spec is empty"},
        {"data: d", "line 1: the spec needs 'outputs'"},
        {"```yaml\n" START "```\n", "line 1: this is not valid YAML"},
        {START "```\n", "line 4: this is not valid YAML"},
        {"{\n  // why\n  \"data\": \"d\"}", "line 2: a comment starts with #"},
        {START "  // b: {from: x}", "line 4: a comment starts with #"},
        {START "  \u201cb\u201d: {from: x}", "line 4: there is a curly quote"},
        {"{\\rtf1\\ansi data: d\\par}x", "line 1: this is not valid YAML"},
        {START "hz:\u00a05\nversion: 1", "that starts on line 4"},
        {START "hz: 5\u00a0", "line 4: there is a no-break or typographic space (U+00A0)"},
        {START "  \u00a0b: {from: x}", "line 4: there is a no-break or typographic space (U+00A0)"},
        {START "\u3000b: {from: x}", "line 4: there is a no-break or typographic space (U+3000)"},
        {START "  b: {from: x\u200by}", "line 4: there is an invisible character (U+200B)"},
        {START "  b: {from: \u201cx\u201d}", "line 4: there is a curly quote"},
        {START "  b: {from: x, steps: [\u22121]}", "line 4: steps must be a whole number"},
        {START "hz\uff1a5\nversion: 1", "that starts on line 4"},
        {"# \u00a0\ndata: '\u00a0'\noutputs: {a", "line 4: this is not valid YAML"},
        {START "  b: {from: &b x}\n  c: {<<: *b}", "line 5: '<<' takes a mapping or a list of"},
        {START "  b: &b {from: x}\n  c: {'<<': *b}", "line 5: unknown key '<<' in c. It takes"},
        {START "  b: &b {from: x}\n  c: {<<: *b, from: y, from: z}",
         "line 5: the key 'from' is rep"},
        {START "  b: {<<: {from: y, from: z}}", "line 4: the key 'from' is repeated"},
        {START "  b: &b {<<: *b}", "line 4: the alias *b lies inside what it stands for"},
        {START "  b: {from: x, resize: [224, 200]}",
         "line 4: resize must be a mapping; write `resize: {size: [224, 200]}`"},
        {START "  b: {from: x, crop: 76}",
         "line 4: crop must be a mapping; write `crop: {size: [76, 76]}`"},
        {START "  b: {from: x, crop: random}",
         "line 4: crop must be a mapping; write `crop: {size: [HEIGHT, WIDTH]}`"},
        {START "whence: 1", "line 4: unknown key 'whence' in the spec. It takes"},
        {START "  b: {from: x, steps: [.0]}", "line 4: steps must be a whole number"},
        {"[1]", "line 1: the spec must be a mapping"},
        {"outputs: {a: {from: x}}", "line 1: the spec needs 'data'"},
        {START "anchor: {hz: 1}",
         "line 4: unknown key 'anchor' in the spec; did you mean 'anchors'"},
        {START "hz: 1\nhz: 2", "line 5: the key 'hz' is repeated from line 4"},
        {START "version: 2\nnew_key: 1", "line 4: this robocached reads specs of version 1"},
        {START "time:\n", "line 4: 'time' has no value"},
        {START "hz: 0", "line 4: hz must be a number from"},
        {START "hz: nan", "line 4: hz must be a number from"},
        {START "hz: 10Hz", "not '10Hz'"},
        {START "hz: 1\ntime: t", "line 4: 'hz' and 'time' both"},
        {START "time: {path: t, unit: sec}", "line 4: unit must be s, ms, us or ns, not 'sec'"},
        {START "time: {unit: s}", "line 4: time needs 'path'"},
        {START "anchors: {hz: 1, stream: x}", "line 4: anchors takes 'stream' or 'hz', not both"},
        {START "layout: groups", "line 4: layout must be suffix, file, or a mapping"},
        {START "layout: {ends: null}", "line 4: layout needs 'ends'"},
        {START "holdout: {fraction: 1, part: val}", "line 4: fraction must lie between 0 and 1"},
        {START "holdout: {fraction: 0.1}", "line 4: holdout needs 'part'"},
        {START "streams: {x: {columns: '1-3'}}", "line 4: columns must be an index, a slice"},
        {START "streams: {x: {}, /x: {}}", "line 4: the stream 'x' is described twice"},
        {START "  b: {from: x, steps: 16}", "line 4: steps must be a list of offsets"},
        {START "  b: {from: x, steps: []}", "line 4: steps is an empty list"},
        {START "  b: {from: x, steps: [0.5]}", "line 4: steps must be a whole number"},
        {START "  b: {from: x, steps: {count: 0}}", "line 4: count must be a whole number from 1"},
        {START "  b: {from: x, steps: {count: 9, stride: 0}}", "line 4: stride must not be 0"},
        {START "  b: {from: x, steps: {count: 9, stride: 999999999}}", "line 4: a step may be at"},
        {START "  b: {from: [x, ~]}", "line 4: from has an empty entry"},
        {START "  b: {from: x, mask: maybe}", "line 4: mask must be true or false"},
        {START "  b: x", "line 4: b must be a mapping"},
        {START "  b:", "line 4: b needs 'from'"},
        {START "  timestamp: {from: x}", "line 4: every batch holds 'timestamp'"},
        {START "  b_is_pad: {from: x}\n  b: {from: x, steps: [0]}",
         "line 4: 'b_is_pad' is the mask"},
        {START "\tb: {from: x}", "line 4: YAML does not allow a tab here"},
        {START "  b: {from: x\n", "line 5: this is not valid YAML"},
        {START "  b: {from: caf\xe9}\n",
         "line 4: invalid trailing UTF-8 octet; save the spec as UTF-8"},
        {START "---\n" START, "line 4: a spec is one YAML document"},
        {START "hz: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "line 4: nested over 32 deep"},
        {"outputs: {a: {from: x}}\ndata: &loop [*loop]", "line 2: the alias *loop lies inside"},
        {"outputs: {a: {from: x}}\ndata: [[d]]", "line 2: data must be a name, not a list"},
        {START "\"hz\\0ertz\": 5", "line 4: there is a null character after 'hz'"},
        {"%YAML 1.1\n%TAG !a! b\n---\n" START, "line 2: a spec takes no %TAG"},
        {"outputs: {a: {from: x}}\ndata:\n- {path: a, weight: 1}\n- b", "line 4: give a weight to"},
        {"outputs: {a: {from: x}}\ndata: [{path: a, weight: 0}]", "line 2: every weight is 0"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        rc_spec spec;
        rc_error error = {0};
        cr_assert_not(parse(cases[i].text, &spec, &error), "%s", cases[i].text);
        cr_expect_eq(error.status, RC_ERROR_SPEC);
        cr_expect(strstr(error.message, "s.yaml, line") && strstr(error.message, cases[i].message),
                  "'%s' lacks '%s'", error.message, cases[i].message);
    }
}

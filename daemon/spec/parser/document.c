#include "daemon/spec/parser/document.h"

#include "daemon/base/text.h"
#include "daemon/spec/parser/extent.h"
#include "daemon/spec/parser/merges.h"

#include <utf8proc.h>

/* For a fault in the encoding, libyaml gives only the offset. */
static int line_at_fault(const yaml_parser_t *parser, const char *text) {
    size_t width = parser->encoding == YAML_UTF8_ENCODING ? 1 : 2;
    const char *newline = parser->encoding == YAML_UTF16BE_ENCODING ? "\0\n" : "\n";
    int line = 1;
    for (size_t at = 0; at + width <= parser->problem_offset; at += width)
        line += memcmp(text + at, newline, width) == 0;
    return line;
}

static void fail_syntax(rc_reader *reader, const yaml_parser_t *parser, const char *text) {
    rc_value at = rc_value_at(parser->problem_mark);
    const char *problem = parser->problem;
    if (parser->error == YAML_READER_ERROR) {
        at.line = line_at_fault(parser, text);
        rc_reader_fail(reader, at, "%s; save the spec as UTF-8", problem);
        return;
    }
    bool tab = parser->buffer.pointer && *parser->buffer.pointer == '\t';
    if (tab)
        rc_reader_fail(reader, at, "YAML does not allow a tab here; indent with spaces");
    else if (parser->context)
        rc_reader_fail(reader, at, "this is not valid YAML: %s (%s that starts on line %d)",
                       problem, parser->context, rc_value_at(parser->context_mark).line);
    else
        rc_reader_fail(reader, at, "this is not valid YAML: %s", problem);
}

/* libyaml takes quadratic time over %TAG lines before it gives any event, and copies their text
 * into each value. What else is wrong is left to the next pass. */
static void check_tokens(rc_reader *reader, yaml_parser_t *parser) {
    yaml_token_t token;
    for (int depth = 0; depth >= 0 && depth <= RC_MAX_SPEC_DEPTH && !reader->failed &&
                        yaml_parser_scan(parser, &token) && token.type != YAML_STREAM_END_TOKEN;
         yaml_token_delete(&token)) {
        yaml_token_type_t type = token.type;
        depth += type == YAML_FLOW_SEQUENCE_START_TOKEN || type == YAML_FLOW_MAPPING_START_TOKEN;
        depth -= type == YAML_FLOW_SEQUENCE_END_TOKEN || type == YAML_FLOW_MAPPING_END_TOKEN;
        if (type == YAML_TAG_DIRECTIVE_TOKEN)
            rc_reader_fail(reader, rc_value_at(token.start_mark), "a spec takes no %%TAG");
    }
    parser->error = YAML_NO_ERROR;
}

/* NULL if the character is at home there. `before` is 0 at the start. */
static const char *name_stray(uint32_t before, uint32_t code, bool is_last) {
    utf8proc_category_t category = utf8proc_category((utf8proc_int32_t)code);
    bool is_joiner = code == 0x200c || code == 0x200d; /* which some scripts need */
    bool at_edge = is_last || !before || before == ':' || before == '-' || before == ' ';
    if (category == UTF8PROC_CATEGORY_CF && !is_joiner)
        return "an invisible character";
    if (category == UTF8PROC_CATEGORY_ZS && code != ' ' && at_edge)
        return "a no-break or typographic space";
    return !before && code >= 0x2010 && code <= 0x201e ? "a curly quote or typographic dash" : NULL;
}

/* YAML takes pasted indentation, quotes and comments for part of a name. */
static void check_unquoted(rc_reader *reader, rc_value at, const char *text) {
    if (strncmp(text, "// ", 3) == 0 || strncmp(text, "/* ", 3) == 0)
        rc_reader_fail(reader, at, "a comment starts with #, in JSON too");
    uint32_t before = 0, code;
    for (int length; *text && (length = rc_utf8_decode(text, &code)); before = code) {
        text += length;
        const char *stray = name_stray(before, code, !*text);
        if (stray)
            rc_reader_fail(reader, at,
                           "there is %s (U+%04X); remove it, or put it in quotes if it is meant",
                           stray, code);
    }
}

static void check_scalar(rc_reader *reader, const yaml_event_t *event) {
    const char *text = (const char *)event->data.scalar.value;
    rc_value at = rc_value_at(event->start_mark);
    if (strlen(text) != event->data.scalar.length)
        rc_reader_fail(reader, at, "there is a null character after '%.100s'; delete it", text);
    if (event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
        check_unquoted(reader, at, text);
}

/* Loading would ignore a second document. */
static void check_events(rc_reader *reader, yaml_parser_t *parser) {
    rc_extent extent = {0};
    yaml_event_t event;
    for (int documents = 0; !reader->failed && yaml_parser_parse(parser, &event) &&
                            event.type != YAML_STREAM_END_EVENT;
         yaml_event_delete(&event)) {
        documents += event.type == YAML_DOCUMENT_START_EVENT;
        if (documents > 1)
            rc_reader_fail(reader, rc_value_at(event.start_mark), "a spec is one YAML document");
        if (event.type == YAML_SCALAR_EVENT)
            check_scalar(reader, &event);
        rc_extent_add(&extent, reader, &event);
    }
}

static void load(rc_reader *reader, yaml_parser_t *parser) {
    yaml_parser_load(parser, &reader->document);
}

static bool run_pass(rc_reader *reader, const void *text, size_t size,
                     void (*pass)(rc_reader *, yaml_parser_t *)) {
    yaml_parser_t parser;
    bool started = yaml_parser_initialize(&parser);
    if (started) {
        yaml_parser_set_input_string(&parser, text, size);
        pass(reader, &parser);
    }
    if (!started || parser.error == YAML_MEMORY_ERROR)
        reader->failed = !rc_fail_memory(reader->error);
    else if (parser.error != YAML_NO_ERROR)
        fail_syntax(reader, &parser, text);
    yaml_parser_delete(&parser);
    return !reader->failed;
}

bool rc_reader_open(rc_reader *reader, const void *text, size_t size, rc_value *root) {
    if ((memchr(text, '%', size) && !run_pass(reader, text, size, check_tokens)) ||
        !run_pass(reader, text, size, check_events) || !run_pass(reader, text, size, load))
        return false;
    bool merged = rc_reader_merge(reader);
    const yaml_node_t *node = yaml_document_get_root_node(&reader->document);
    *root = node ? rc_value_of(node, "the spec", node) : (rc_value){.line = 1};
    if (merged && root->node)
        return true;
    rc_reader_fail(reader, *root, "the spec is empty; `robocached init PATH` writes one");
    rc_reader_close(reader);
    return false;
}

void rc_reader_close(rc_reader *reader) {
    yaml_document_delete(&reader->document);
}

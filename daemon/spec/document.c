/* Text to a YAML document, or to advice on what is wrong with it. */
#include "daemon/spec/extent.h"
#include "daemon/spec/strays.h"

static void fail_syntax(rc_reader *reader, const yaml_parser_t *parser, const char *text,
                        size_t size) {
    rc_value at = rc_value_at(parser->problem_mark);
    const char *problem = parser->problem;
    if (parser->error == YAML_READER_ERROR) {
        at.line = rc_joined_row_at(text, size, parser->problem_offset);
        bool is_wide = size >= 4 && (!text[0] || (!text[3] && (!text[1] || !text[2])));
        rc_reader_fail(reader, at, "%s; save the spec as UTF-8",
                       is_wide ? "this is UTF-32, or UTF-16 with no byte-order mark" : problem);
        return;
    }
    rc_stray stray;
    if (rc_stray_in_text(text, size, at.line, &stray)) {
        rc_reader_fail(reader, (rc_value){.line = stray.line}, "%s", stray.advice);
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

static void check_scalar(rc_reader *reader, const yaml_event_t *event) {
    const char *text = (const char *)event->data.scalar.value;
    rc_value at = rc_value_at(event->start_mark);
    rc_stray stray;
    if (strlen(text) != event->data.scalar.length)
        rc_reader_fail(reader, at, "there is a null character after '%.100s'; delete it", text);
    if (event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && rc_stray_in_value(text, &stray))
        rc_reader_fail(reader, at, "%s", stray.advice);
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
        fail_syntax(reader, &parser, text, size);
    yaml_parser_delete(&parser);
    return !reader->failed;
}

bool rc_reader_load(rc_reader *reader, const void *text, size_t size) {
    return (!memchr(text, '%', size) || run_pass(reader, text, size, check_tokens)) &&
           run_pass(reader, text, size, check_events) && run_pass(reader, text, size, load);
}

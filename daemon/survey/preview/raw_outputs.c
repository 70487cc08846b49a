#include "daemon/survey/preview/raw_outputs.h"

#include "daemon/spec/parser/document.h"

rc_short_text rc_raw_output_name(int32_t output, int32_t part) {
    rc_short_text name;
    snprintf(name.text, sizeof name.text, "(raw %d of output %d)", part, output);
    return name;
}

/* Nodes go by their numbers, since adding one moves them all. 0 stands for none. */
static int number_of(const rc_reader *reader, rc_value value) {
    return value.node ? (int)(value.node - reader->document.nodes.start) + 1 : 0;
}

static int add_text(yaml_document_t *document, const char *text) {
    return yaml_document_add_scalar(document, NULL, (yaml_char_t *)text, -1,
                                    YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

static int add_plain(yaml_document_t *document, const char *text) {
    return yaml_document_add_scalar(document, NULL, (yaml_char_t *)text, -1,
                                    YAML_PLAIN_SCALAR_STYLE);
}

static bool add_pair(yaml_document_t *document, int map, const char *key, int value) {
    int name = value ? add_text(document, key) : 0;
    return name && yaml_document_append_mapping_pair(document, map, name, value);
}

static bool add_raw_output(rc_reader *reader, int outputs, int32_t output, int32_t part) {
    static const char *const window[] = {"steps", "hz", "pad"};
    yaml_document_t *document = &reader->document;
    const rc_spec *spec = reader->spec;
    const char *stream = spec->items->streams[spec->outputs[output].from[part]].name;
    int added = yaml_document_add_mapping(document, NULL, YAML_FLOW_MAPPING_STYLE);
    bool ok = added && add_pair(document, added, "from", add_text(document, stream)) &&
              add_pair(document, added, "dtype", add_text(document, "float64")) &&
              add_pair(document, added, "mask", add_plain(document, "false"));
    for (size_t i = 0; ok && i < sizeof window / sizeof *window; i++) {
        rc_value map = {.node = yaml_document_get_node(document, outputs)};
        rc_value own = rc_read_key(reader, rc_read_entry(reader, map, (size_t)output), window[i]);
        ok = !own.node || add_pair(document, added, window[i], number_of(reader, own));
    }
    return ok && add_pair(document, outputs, rc_raw_output_name(output, part).text, added);
}

static bool emit(yaml_document_t *document, char **text, size_t *size) {
    yaml_emitter_t emitter;
    FILE *out = open_memstream(text, size);
    bool ok = out && yaml_emitter_initialize(&emitter);
    if (ok) {
        yaml_emitter_set_output_file(&emitter, out);
        ok = yaml_emitter_dump(&emitter, document) && yaml_emitter_close(&emitter);
        yaml_emitter_delete(&emitter);
    }
    return out && fclose(out) == 0 && ok;
}

bool rc_raw_outputs_add(rc_spec *spec, rc_bytes text, const rc_episode *example, char **extended,
                        size_t *size, rc_error *error) {
    rc_reader reader = {.spec = spec, .error = error};
    rc_value root;
    *extended = NULL;
    if (!rc_reader_open(&reader, text.data, text.size, &root))
        return false;
    int outputs = number_of(&reader, rc_read_key(&reader, root, "outputs"));
    int32_t room = RC_MAX_OUTPUTS - spec->output_count;
    bool ok = true;
    for (int32_t o = 0; o < spec->output_count; o++)
        for (int32_t part = 0; ok && part < spec->outputs[o].from_count; part++)
            if (!rc_image_has_pixels(example->streams[spec->outputs[o].from[part]].image) &&
                room-- > 0)
                ok = add_raw_output(&reader, outputs, o, part);
    ok = ok && emit(&reader.document, extended, size);
    rc_reader_close(&reader);
    return ok || rc_fail_memory(error);
}

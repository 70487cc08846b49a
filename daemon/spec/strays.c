#include "daemon/spec/strays.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* Where in a value it is surely a slip. */
typedef enum reach { AT_START, AT_EDGES, ANYWHERE } reach;

static const struct character {
    uint32_t first, last;
    reach reach;
    const char *name, *cure;
} characters[] = {
    {0x00a0, 0x00a0, AT_EDGES, "a no-break space", "type a plain space"},
    {0x202f, 0x202f, AT_EDGES, "a no-break space", "type a plain space"},
    {0x2000, 0x200a, AT_EDGES, "a typographic space", "type a plain space"},
    {0x3000, 0x3000, AT_EDGES, "a full-width space", "type a plain space"},
    {0x00ad, 0x00ad, ANYWHERE, "an invisible character", "delete it"},
    {0x200b, 0x200b, ANYWHERE, "an invisible character", "delete it"},
    {0x200e, 0x200f, ANYWHERE, "an invisible character", "delete it"},
    {0x2060, 0x2060, ANYWHERE, "an invisible character", "delete it"},
    {0xfeff, 0xfeff, ANYWHERE, "a second byte-order mark", "delete it"},
    {0x2018, 0x201e, AT_START, "a curly quote", "type a straight one"},
    {0x2010, 0x2015, AT_START, "a typographic dash", "type -"},
    {0x2212, 0x2212, AT_START, "a typographic minus", "type -"},
    {0xff0c, 0xff0c, AT_START, "a full-width comma", "type a plain one"},
    {0xff1a, 0xff1a, AT_START, "a full-width colon", "type a plain one"},
};

static const struct {
    const char *start, *advice;
} openings[] = {
    {"```", "this is a Markdown fence; delete the lines with ```"},
    {"~~~", "this is a Markdown fence; delete the lines with ~~~"},
    {"// ", "a comment starts with #, in JSON too"},
    {"/* ", "a comment starts with #, in JSON too"},
    {"{\\rtf", "this is rich text; save the spec as plain text"},
};

typedef struct cursor {
    const uint8_t *at, *end;
    int high_byte; /* of UTF-16's two; negative for UTF-8 */
} cursor;

static cursor start_of(const void *text, size_t size) {
    const uint8_t *bytes = text;
    if (size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
        return (cursor){bytes + 2, bytes + size - size % 2, bytes[0] == 0xff};
    bool marked = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0;
    return (cursor){bytes + (marked ? 3 : 0), bytes + size, -1};
}

/* Exact for the characters above; 0 at the end. */
static uint32_t next(cursor *c) {
    if (c->at >= c->end)
        return 0;
    if (c->high_byte >= 0) {
        c->at += 2;
        return (uint32_t)c->at[c->high_byte - 2] << 8 | c->at[-1 - c->high_byte];
    }
    uint32_t code = *c->at++;
    int more = code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : code >= 0xc0;
    for (code &= more ? 0x3fU >> more : 0xff; more > 0 && c->at < c->end && *c->at >> 6 == 2;
         more--)
        code = code << 6 | (*c->at++ & 0x3fU);
    return code;
}

static bool find_opening(cursor line, rc_stray *stray) {
    for (size_t i = 0; i < sizeof openings / sizeof *openings; i++) {
        cursor own = line;
        const char *rest = openings[i].start;
        while (*rest && next(&own) == (uint8_t)*rest)
            rest++;
        if (!*rest)
            return snprintf(stray->advice, sizeof stray->advice, "%s", openings[i].advice) > 0;
    }
    return false;
}

static bool find_character(uint32_t code, reach least, rc_stray *stray) {
    const struct character *end = characters + sizeof characters / sizeof *characters;
    for (const struct character *c = characters; c < end; c++)
        if (code >= c->first && code <= c->last && c->reach >= least)
            return snprintf(stray->advice, sizeof stray->advice,
                            "there is %s (U+%04X); %s, or put it in quotes if it is meant", c->name,
                            code, c->cure) > 0;
    return false;
}

bool rc_stray_in_text(const void *text, size_t size, int last_line, rc_stray *stray) {
    cursor c = start_of(text, size);
    uint32_t closer = 0, before = '\n';
    for (stray->line = 1; c.at < c.end && stray->line <= last_line;) {
        bool starts_word = before && before < 0x80 && strchr("\n\t [{,:", (int)before);
        if (!closer && starts_word && find_opening(c, stray))
            return true;
        uint32_t code = before = next(&c);
        if (code == '\n')
            stray->line++;
        if (closer)
            closer = code == closer || code == '\n' ? 0 : closer;
        else if (starts_word && (code == '"' || code == '\'' || code == '#'))
            closer = code == '#' ? '\n' : code;
        else if (find_character(code, starts_word || code > 0xff00 ? AT_START : AT_EDGES, stray))
            return true;
    }
    return false;
}

bool rc_stray_in_value(const char *value, rc_stray *stray) {
    cursor c = {(const uint8_t *)value, (const uint8_t *)value + strlen(value), -1};
    if (find_opening(c, stray))
        return true;
    for (uint32_t before = 0, code; (code = next(&c)); before = code) {
        bool at_edge = c.at == c.end || before == ':' || before == '-' || before == ' ';
        if (find_character(code, !before ? AT_START : at_edge ? AT_EDGES : ANYWHERE, stray))
            return true;
    }
    return false;
}

int rc_joined_row_at(const void *text, size_t size, size_t offset) {
    cursor c = start_of(text, offset < size ? offset : size);
    int line = 1;
    while (c.at < c.end)
        line += next(&c) == '\n';
    return line;
}

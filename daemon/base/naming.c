#include "daemon/base/naming.h"

#include "daemon/base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { SHORTEST_SERIAL = 5 };

static const struct {
    const char *words;
    int64_t per_second;
} units[] = {
    {"s sec secs seconds", 1},
    {"ms msec msecs millis milliseconds", 1000},
    {"us usec usecs micros microseconds", 1000000},
    {"ns nsec nsecs nanos nanosec nanosecs nanoseconds", 1000000000},
};

/* Moves `text` to its next word, and returns that word's length, or 0 at the end. */
static size_t next_word(const char **text) {
    while (**text && !isalpha((unsigned char)**text))
        ++*text;
    const unsigned char *word = (const unsigned char *)*text;
    size_t length = *word != '\0';
    while (isalpha(word[length]) && !(islower(word[length - 1]) && isupper(word[length])))
        length++;
    return length;
}

static bool is_among(const char *word, size_t length, const char *words) {
    for (size_t own; (own = next_word(&words)); words += own)
        if (own == length && strncasecmp(word, words, length) == 0)
            return true;
    return false;
}

static const char *find_word(const char *text, const char *words) {
    for (size_t length; (length = next_word(&text)); text += length)
        if (is_among(text, length, words))
            return text;
    return NULL;
}

bool rc_name_has(const char *text, const char *words) {
    return find_word(text, words) != NULL;
}

bool rc_name_ends_in(const char *text, const char *words) {
    bool ends = false;
    for (size_t length; (length = next_word(&text)); text += length)
        ends = is_among(text, length, words);
    return ends;
}

int64_t rc_name_unit(const char *path) {
    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        if (rc_name_has(rc_last_part(path), units[i].words))
            return units[i].per_second;
    return 0;
}

bool rc_name_is_clock(const char *path) {
    static const char clock_words[] = "time times stamp stamps timestamp timestamps ts utime";
    const char *name = rc_last_part(path);
    if (rc_name_has(name, "dt delta diff duration latency delay offset left remaining limit to") &&
        !rc_name_has(name, "stamp stamps timestamp timestamps"))
        return false;
    for (const char *group = path; group < name; group += strcspn(group, "/") + 1)
        if (is_among(group, strcspn(group, "/"), clock_words))
            return true;
    bool is_t = name[0] == 't' && (!name[1] || (name[1] == '_' && rc_name_unit(name)));
    return is_t || (rc_name_has(name, clock_words) && !rc_name_has(name, "step steps out outs"));
}

bool rc_name_halves(const char *seconds, const char *nanos) {
    const char *whole = find_word(rc_last_part(seconds), units[0].words);
    const char *part = find_word(rc_last_part(nanos), units[3].words);
    if (!whole || !part || whole - seconds != part - nanos ||
        strncmp(seconds, nanos, (size_t)(whole - seconds)) != 0)
        return false;
    size_t whole_length = next_word(&whole), part_length = next_word(&part);
    /* `t_ns` beside `t_s` is more likely the same clock again. */
    return whole_length > 1 && strcmp(whole + whole_length, part + part_length) == 0;
}

const char *rc_name_without_serials(rc_builder *builder, const char *path) {
    const char *pattern = NULL, *rest = path;
    for (const char *c = path; *c;) {
        size_t digits = strspn(c, "0123456789");
        if (digits >= SHORTEST_SERIAL) {
            pattern = rc_builder_format(builder, "%s%.*s*", pattern ? pattern : "", (int)(c - rest),
                                        rest);
            rest = c + digits;
        }
        c += digits ? digits : 1;
    }
    return pattern ? rc_builder_format(builder, "%s%s", pattern, rest) : NULL;
}

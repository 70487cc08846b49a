#include "daemon/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <utf8proc.h>

static const char digits[] = "0123456789";

/* A folder's contents come before its longer-named siblings, as in a tree. */
static int weight_of(char c) {
    return c == '\0' ? 0 : c == '/' ? 1 : (unsigned char)c + 1;
}

int rc_natural_compare(const char *a, const char *b) {
    /* Paths share long starts. A number must be compared whole. */
    size_t same = 0;
    while (a[same] && a[same] == b[same])
        same++;
    while (same > 0 && isdigit((unsigned char)a[same - 1]))
        same--;
    const char *x = a + same, *y = b + same;
    while (*x || *y) {
        if (!isdigit((unsigned char)*x) || !isdigit((unsigned char)*y)) {
            if (*x != *y)
                return weight_of(*x) - weight_of(*y);
            x++, y++;
            continue;
        }
        x += strspn(x, "0");
        y += strspn(y, "0");
        size_t x_length = strspn(x, digits), y_length = strspn(y, digits);
        if (x_length != y_length)
            return x_length < y_length ? -1 : 1;
        int order = strncmp(x, y, x_length);
        if (order != 0)
            return order;
        x += x_length, y += y_length;
    }
    return strcmp(a, b); /* they differ at most in leading zeros */
}

bool rc_same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *rc_last_part(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *rc_path_ending(const char *path) {
    const char *dot = strrchr(rc_last_part(path), '.');
    return dot ? dot : path + strlen(path);
}

bool rc_has_ending(const char *path, const char *const *endings) {
    while (*endings && strcasecmp(rc_path_ending(path), *endings) != 0)
        endings++;
    return *endings != NULL;
}

bool rc_star_match(const char *pattern, const char *name) {
    const char *after_star = NULL, *retry = NULL;
    while (*name) {
        if (*pattern == '*')
            after_star = ++pattern, retry = name;
        else if (*pattern == *name)
            pattern++, name++;
        else if (after_star)
            pattern = after_star, name = ++retry;
        else
            return false;
    }
    return !pattern[strspn(pattern, "*")];
}

int rc_utf8_decode(const char *text, uint32_t *code) {
    utf8proc_ssize_t length = utf8proc_iterate(
        (const uint8_t *)text, (utf8proc_ssize_t)strnlen(text, 4), (utf8proc_int32_t *)code);
    return length < 0 ? 0 : (int)length;
}

bool rc_is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xfeff || code == 0xfffe || code == 0xffff;
}

void rc_escape_controls(const char *text, char *escaped, size_t size) {
    size_t at = 0;
    while (*text && at + sizeof "\\x00" <= size) {
        uint32_t code;
        size_t length = (size_t)rc_utf8_decode(text, &code);
        if (!length || rc_is_control(code)) {
            at += (size_t)snprintf(escaped + at, size - at, "\\x%02x", (uint8_t)*text++);
        } else {
            memcpy(escaped + at, text, length);
            at += length;
            text += length;
        }
    }
    escaped[at] = '\0';
}

enum { COMPARED_BYTES = 96 };

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Edits are insertions, deletions, replacements and swaps of neighbours. Case is ignored. */
static size_t edit_distance(const char *a, const char *b) {
    size_t a_length = strnlen(a, COMPARED_BYTES), b_length = strnlen(b, COMPARED_BYTES);
    uint8_t cost[COMPARED_BYTES + 1][COMPARED_BYTES + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            size_t best = i + j;
            if (i && j) {
                bool differs = strncasecmp(&a[i - 1], &b[j - 1], 1) != 0;
                best = smaller(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = smaller(best, cost[i - 1][j - 1] + (size_t)differs);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = smaller(best, cost[i - 2][j - 2] + (size_t)1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_length][b_length];
}

/* A third of the letters may be wrong, or one of two. */
static bool is_misspelling(const char *word, const char *candidate) {
    size_t a = strnlen(word, COMPARED_BYTES), b = strnlen(candidate, COMPARED_BYTES);
    size_t longer = a > b ? a : b;
    return edit_distance(word, candidate) <= (longer + 1) / 3;
}

const char *rc_nearest_word(const char *word, const char *const *candidates, size_t count) {
    const char *nearest = NULL;
    size_t least = SIZE_MAX, length = strlen(word);
    for (size_t i = 0; i < count; i++) {
        const char *other = candidates[i];
        /* One word inside the other is a near miss at any length: `qpos`, `observations/qpos`. */
        bool inside =
            (length > 2 && strlen(other) > 2 && (strstr(other, word) || strstr(word, other))) ||
            (length == 2 && strncmp(other, word, length) == 0);
        /* The groups that two paths share do not make them alike. */
        if (!inside && !is_misspelling(rc_last_part(word), rc_last_part(other)))
            continue;
        size_t distance = edit_distance(word, other) * COMPARED_BYTES;
        if (inside)
            distance = smaller(distance, COMPARED_BYTES + distance / COMPARED_BYTES);
        if (distance < least) {
            least = distance;
            nearest = other;
        }
    }
    return nearest;
}

rc_long_text rc_choices_text(const char *const *choices, size_t count) {
    enum { ROOM_FOR_THE_REST = 40 };
    rc_long_text list = {""};
    for (size_t i = 0, at = 0; i < count; i++) {
        size_t room = sizeof list.text - at;
        if (strlen(choices[i]) + ROOM_FOR_THE_REST > room) {
            snprintf(list.text + at, room, i ? " and %zu more" : "%zu of them", count - i);
            break;
        }
        const char *separator = i == 0 ? "" : i + 1 < count ? ", " : " and ";
        at += (size_t)snprintf(list.text + at, room, "%s%s", separator, choices[i]);
    }
    return list;
}

rc_short_text rc_size_text(uint64_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    int unit = 0;
    for (; amount >= 1024 && unit < 4; unit++)
        amount /= 1024;
    rc_short_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit ? 1 : 0, amount, units[unit]);
    return result;
}

static rc_short_text shortest_text(double number, bool is_float) {
    rc_short_text result;
    for (int precision = is_float ? 6 : 15; precision <= (is_float ? 9 : 17); precision++) {
        snprintf(result.text, sizeof result.text, "%.*g", precision, number);
        if ((is_float ? strtof(result.text, NULL) : strtod(result.text, NULL)) == number)
            break;
    }
    return result;
}

rc_short_text rc_number_text(double number) {
    return shortest_text(number, false);
}

rc_short_text rc_float_text(float number) {
    return shortest_text(number, true);
}

rc_short_text rc_columns_text(int64_t start, int64_t stop) {
    rc_short_text result;
    snprintf(result.text, sizeof result.text, stop - start == 1 ? "%ld" : "%ld:%ld", start, stop);
    return result;
}

rc_short_text rc_shape_text(const int64_t *shape, int rank) {
    rc_short_text result = {"["};
    for (int axis = 0; axis <= rank; axis++) {
        size_t at = strlen(result.text), room = sizeof result.text - at;
        if (axis < rank)
            snprintf(result.text + at, room, "%s%" PRId64, axis ? ", " : "", shape[axis]);
        else
            snprintf(result.text + at, room, "]");
    }
    return result;
}

bool rc_size_parse(const char *text, uint64_t *bytes) {
    static const char prefixes[] = "KMGT";
    char *rest;
    double amount = strtod(text, &rest);
    if (rest == text || strspn(text, "0123456789.") != (size_t)(rest - text))
        return false;
    rest += strspn(rest, " ");
    const char *prefix = *rest ? strchr(prefixes, toupper((unsigned char)*rest)) : NULL;
    if (prefix) {
        amount *= (double)((uint64_t)1 << (10 * (prefix - prefixes + 1)));
        rest += 1 + (rest[1] == 'i');
    }
    if ((*rest && strcasecmp(rest, "B") != 0) || amount >= 0x1p62)
        return false;
    *bytes = (uint64_t)amount;
    return true;
}

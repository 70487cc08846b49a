/* Ordering, matching and printing of names and sizes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As strcmp, but runs of digits compare as numbers: demo_2 comes before demo_10. */
int rc_natural_compare(const char *a, const char *b);

/* Either may be NULL. */
bool rc_same_text(const char *a, const char *b);

/* What follows the last slash. */
const char *rc_last_part(const char *path);

/* From the last dot of the last part, as ".json"; without one, the empty text at the path's end. */
const char *rc_path_ending(const char *path);

/* In any letter case. `endings` ends in NULL. */
bool rc_has_ending(const char *path, const char *const *endings);

/* Only `*` is special, since names hold brackets and question marks. */
bool rc_star_match(const char *pattern, const char *name);

/* Returns the first character's length in bytes, or 0 if it is no UTF-8. */
int rc_utf8_decode(const char *text, uint32_t *code);

/* Whether it could move the cursor, end the line or turn it. */
bool rc_is_control(uint32_t code);

/* Writes \xNN for each byte of those, and for each that is no UTF-8, so that a user's text cannot
 * forge or hide a line. */
void rc_escape_controls(const char *text, char *escaped, size_t size);

/* The candidate that takes the fewest edits to become `word`. NULL if none is like it. */
const char *rc_nearest_word(const char *word, const char *const *candidates, size_t count);

typedef struct rc_long_text {
    char text[256];
} rc_long_text;

/* "a, b and c", or "a, b and 7 more": what to show where no word is near. */
rc_long_text rc_choices_text(const char *const *choices, size_t count);

typedef struct rc_short_text {
    char text[128];
} rc_short_text;

rc_short_text rc_size_text(uint64_t bytes);  /* "1.5 GiB" */
rc_short_text rc_number_text(double number); /* the shortest that reads back alike */
rc_short_text rc_float_text(float number);
rc_short_text rc_shape_text(const int64_t *shape, int rank); /* "[84, 84, 3]" */
rc_short_text rc_columns_text(int64_t start, int64_t stop);  /* "3:7" or "6" */

/* "4096", "512M", "1.5GiB", "2 GB". K, M, G and T are powers of 1024 however they are spelled. */
bool rc_size_parse(const char *text, uint64_t *bytes);

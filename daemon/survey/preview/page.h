/* The one file that a preview is. */
#pragma once

#include "proto/error.h"

#include <jansson.h>

/* The build makes this from the files in page/. The data goes where it says {{data}}. */
extern const char rc_page_text[];

/* Whether an existing file may well be an earlier page. */
bool rc_file_is_page(const char *path);

bool rc_page_write(const char *path, const json_t *data, rc_error *error);

/* From text to a YAML document within the limits, or to an error with the line. */
#pragma once

#include "daemon/spec/parser/reader.h"

bool rc_reader_open(rc_reader *reader, const void *text, size_t size, rc_value *root);
void rc_reader_close(rc_reader *reader);

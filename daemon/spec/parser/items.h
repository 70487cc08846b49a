/* The entries of `data`, each with the layout and streams that it inherits or overrides. */
#ifndef RC_SPEC_PARSER_ITEMS_H
#define RC_SPEC_PARSER_ITEMS_H

#include "daemon/spec/parser/streams.h"

void rc_read_items(rc_reader *reader, rc_value root, const rc_stream_uses *uses);

#endif

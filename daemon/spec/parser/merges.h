/* YAML's merge key. A mapping's own keys win over merged ones, and of a list of mappings the
 * earlier one wins. The keys come in PyYAML's order, since that of outputs matters. */
#pragma once

#include "daemon/spec/parser/reader.h"

/* Replaces each `<<` of the document by the keys that it stands for. */
bool rc_reader_merge(rc_reader *reader);

/* The files that the entries of `data` name. */
#pragma once

#include "daemon/dataset/index/indexer.h"

/* As rc_file_read_version, for all at once. */
void rc_files_read_versions(const rc_store *store, rc_files files);

/* Sets `items` and the index's `listed`. */
bool rc_list_files(rc_indexer *indexer, rc_error *error);
bool rc_warn_of_repeated_file(const rc_indexer *indexer, const rc_item_files *item,
                              rc_error *error);

/* For a spec's `listing`: with it, a later index passes over the files that have been added. */
bool rc_index_listing(const rc_index *index, const rc_spec *spec, rc_arena *arena,
                      rc_bytes *listing, rc_error *error);

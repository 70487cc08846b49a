/* The streams of one episode: what each array seems to be, and whether their lengths fit. */
#pragma once

#include "daemon/containers/container.h"
#include "daemon/survey/catalog/scan.h"

typedef struct rc_scans {
    rc_scan *list;
    size_t count;
} rc_scans;

/* Datasets that lie beside flat arrays come with the first episode alone. */
bool rc_scans_open(rc_builder *builder, const rc_input *input, const rc_location *location,
                   const rc_contents *contents, rc_scans *scans, rc_error *error);

/* Holds each one's length against the episode's, and against the clocks'. */
void rc_scans_compare_lengths(rc_builder *builder, rc_scans scans, int64_t episode, int32_t length,
                              const char *principal);

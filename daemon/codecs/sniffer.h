/* Finds the codec of a column from a few of its rows, and refuses pictures that no codec reads. */
#pragma once

#include "daemon/codecs/codec.h"

/* Starts out zeroed. */
typedef struct rc_sniffer {
    const rc_codec *codec; /* once a row has shown it */
    rc_row_type row;       /* of its frames */
    int filled;            /* the rows seen that were not empty */
    int codestreams;       /* those that start as a bare JPEG XL does */
    bool is_padded;        /* set it beforehand where rows are no numbers */
} rc_sniffer;

/* Both fail with a message that lacks its subject, as "is a GIF; ...". That of the second is "each
 * row"; call it after the last row, if there is no codec. */
bool rc_sniffer_add(rc_sniffer *self, rc_packet row, rc_error *error);
bool rc_sniffer_finish(const rc_sniffer *self, rc_error *error);

/* Reads one stream of one episode into its profile. It runs on any thread. */
#pragma once

#include "daemon/dataset/streams/view.h"
#include "daemon/survey/catalog/profile.h"

typedef struct rc_scan {
    rc_profile profile;
    rc_view view;
    rc_view nanos;             /* zeroed for a clock in one part */
    const rc_view_cell *cells; /* of a table, for each column */
    const char *episode;       /* its listed name */
    bool is_transposed;        /* time is its second axis */
    bool wants_frames;         /* to compare three of them */
    bool discarded;            /* a first column that has turned out to be no clock */
    rc_builder builder;        /* its own, for what it writes while it runs */
} rc_scan;

/* Fails only for want of resources: a fault in the data becomes a finding. */
bool rc_scan_run(rc_store *store, rc_scan *scan, rc_error *error);

/* A negative row stands for the whole dataset. */
rc_position rc_scan_position(const rc_scan *scan, int32_t row);

/* Notes what cannot be read or does not fit, of the whole dataset. */
void rc_scan_note_fault(rc_scan *scan, rc_warning_kind kind, const char *detail);

/* What follows the file and the dataset in a message about the scan's array. */
const char *rc_scan_reason(const rc_scan *scan, const char *message);

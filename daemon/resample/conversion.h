/* Writes a dataset again with all its streams on one clock. See docs/resample.md.
 *
 * From the whole to the part:
 *   targets.c    the files to read and to write
 *   scan.c       one pass over their values, into findings.c, counters.c and partners.c
 *   file.c       one file: what lies around its episodes, and the record of how it was made
 *   unit.c       one group of it, with its episodes, first planned and then filled
 *   roster.c     which datasets of an episode are streams
 *   drafts.c     by which rule each column of a stream is resampled; verdicts.c adds the findings
 *   ticks.c      the new clock, and which streams are flags (flags.c)
 *   plan.c       the rows of each new dataset
 *   course.c     the old rows behind one tick
 *   fill.c       the new datasets, cut into blocks for the threads
 *   block.c      one block's rows, with sums.c for increments and means; blender.c runs the kernel
 * What is no stream is copied, and brought up to date by leftovers.c, restate.c and sidecars.c. */
#ifndef RC_RESAMPLE_CONVERSION_H
#define RC_RESAMPLE_CONVERSION_H

#include "daemon/dataset/index/index.h"
#include "daemon/engine/engine.h"

typedef struct rc_conversion {
    rc_engine *engine;
    const rc_spec *spec;
    const char *spec_path; /* or NULL */
    const char *settings;  /* the spec's text or the flags, for the record */
    double hz;
    const char *output;
    rc_names copies; /* patterns of the PATHs and files that are no streams */
    bool force;
    rc_progress *progress; /* counts the sources' bytes */
    void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2)));
    /* The results, after a failure too. */
    atomic_ullong files, earlier_files, episodes, rows_before, rows_after;
} rc_conversion;

bool rc_conversion_run(rc_conversion *conversion, rc_error *error);

#endif

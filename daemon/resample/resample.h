/* Writes a dataset again with all its streams on one clock. See docs/resample.md.
 *
 * A run lists its files, scans their values, and then plans and writes each file. Here "dataset" is
 * HDF5's word for one array. Each source below uses only those that follow it.
 *
 *   resample.c       those steps
 *   sidecars.c       the JSON and text files beside the data
 *   file.c           one new file: what lies around its episodes
 *   group.c          one group of it: its episodes are planned, and then written
 *   passthrough.c    what is copied, with its lengths and rates brought up to date
 * Rows:
 *   writer.c         makes and writes the new rows, in blocks, on all threads
 *   sums.c           the rows of increments and means
 * Decisions:
 *   plan.c           which tracks give which rows of each new dataset
 *   recognised.c     reports what was recognised in them
 *   scan.c           the pass over the values, before anything is written
 *   timed_episode.c  one episode's streams on the new clock
 *   column_rules.c   by which rule each column of a stream is resampled
 * Input:
 *   source.c         one source file and its episodes
 *   dataset_list.c   which of an episode's datasets are streams
 *   scan_result.c    what the values have shown; counters.c finds streams that number rows
 *   file_pairs.c     the files to read and to write
 *   record.c         the attribute that says how a file was made
 * Shared:
 *   interpolator.c   runs the loader's kernel
 *   track.c          the old rows behind one tick of the new clock
 *   totals.c         lengths and rates, before and after
 *   job.c            the options, the memory budget and the final summary */
#pragma once

#include "daemon/resample/job.h"

bool rc_resample_run(rc_job *job, rc_error *error);

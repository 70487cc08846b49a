/* A unit: a group of the file and the episodes in it, planned and then written. An episode with a
 * group of its own is one; all episodes of any other layout are one together. */
#ifndef RC_RESAMPLE_UNIT_H
#define RC_RESAMPLE_UNIT_H

#include "daemon/containers/layouts/layout.h"
#include "daemon/resample/recognised.h"
#include "daemon/resample/restate.h"

/* What all the files of one entry of `data` show. Starts out zeroed. */
typedef struct rc_entry_facts {
    rc_length_survey lengths; /* of its files of one episode */
    rc_findings findings;
    rc_arena texts; /* that evidence and doubts point to; the run's lock guards it */
} rc_entry_facts;

/* One source file, and what its units share. */
typedef struct rc_source_file {
    rc_run *run;
    const rc_item_spec *item;
    rc_tree tree;
    rc_layout_spec layout;
    rc_locations places;
    const rc_length_survey *survey;
    rc_inheritance above;        /* of its first episode; each unit works on a copy */
    rc_contents *contents;       /* for each place, where they come from one listing; or NULL */
    rc_lengths *lengths;         /* for each place; zeroed where it is left out */
    rc_file_version overwritten; /* what --force will replace; otherwise zeroed */
    atomic_bool has_links;       /* to other files, whose data it takes */
    int32_t number;              /* among the files to write */
    const rc_findings *findings; /* NULL while they are gathered */
    rc_recognised *recognised;   /* the same */
    bool is_trial;               /* it is only planned, so nothing is said of skipping */
} rc_source_file;

/* source.c: finds the file's episodes. `survey` is that of the item's files of one episode. */
bool rc_source_open(rc_run *run, const rc_target_file *target, const rc_length_survey *survey,
                    rc_arena *arena, rc_source_file *source, rc_error *error);

/* Completes the `doubt` of its places, or drops it if that is accepted. */
bool rc_source_seek_doubt(rc_source_file *source, rc_layout_memory *memory, rc_error *error);

/* Reads one place's roster, and drafts its courses. */
bool rc_source_draft(const rc_source_file *source, size_t place, rc_arena *arena,
                     rc_column_list *roster, rc_planning *planning, rc_error *error);

/* Once its episodes are planned: a hash of all that was decided about them. */
uint64_t rc_source_plan(const rc_source_file *source);

/* Of a few of its episodes, spread over it. */
bool rc_source_survey(const rc_source_file *source, rc_length_survey *survey, rc_arena *arena,
                      rc_error *error);

/* Notes a dataset that goes into the new file. Fails if that is about to replace its holder. */
bool rc_source_takes(rc_source_file *source, const rc_array *array, rc_error *error);

/* Of the episodes below `group`, as far as they have been planned. */
rc_totals rc_source_totals(const rc_source_file *source, const char *group);

/* What a copied dataset says of `count` episodes from `first` on is brought up to date. */
bool rc_source_copied(const rc_source_file *source, const rc_output_file *replica,
                      const rc_entry *entry, size_t first, size_t count, rc_error *error);

/* unit.c: writes `count` places from `first` on. The replica has their group. */
bool rc_unit_write(rc_source_file *source, size_t first, size_t count,
                   const rc_output_file *replica, rc_error *error);

/* Only plans them. */
bool rc_unit_plan(rc_source_file *source, size_t first, size_t count, rc_error *error);

/* scan.c: gathers and judges the entry's findings, once it has its `lengths`, and gives its targets
 * their `doubt`. */
bool rc_scan_entry(rc_run *run, const rc_target_files *targets, int32_t item, rc_entry_facts *entry,
                   rc_error *error);

/* Its share of the progress. */
static inline uint64_t rc_scan_weight(const rc_target_file *target) {
    return target->is_copied ? 0 : target->version.size / 8;
}

/* file.c */
bool rc_target_write(rc_run *run, const rc_target_file *target, const rc_entry_facts *entry,
                     rc_error *error);

/* The hash that its record would get. */
bool rc_target_plan(rc_run *run, const rc_target_file *target, const rc_entry_facts *entry,
                    uint64_t *plan, rc_error *error);

#endif

/* Which of an episode's datasets are streams, and what the spec says of each. */
#pragma once

#include "daemon/containers/layouts/contents.h"
#include "daemon/resample/job.h"

typedef struct rc_input_dataset {
    const rc_entry *entry;
    const rc_time_spec *time;    /* the clock whose stamps it holds; or NULL */
    const rc_stream_spec *timed; /* a described stream on that clock; or NULL */
    bool is_described, declares_interp;
    bool is_named;      /* by the spec, as a stream or a clock */
    bool is_constant;   /* by the spec or by --copy, or it lists the episodes */
    bool stays, varies; /* its length, while the episodes' differ; or whatever they do */
    bool fits;          /* it has the episode's length, to within a row */
    bool is_stream;
    bool is_mask; /* it says which rows of another are padding, and is no stream */
    const struct rc_input_dataset *mask; /* that says so of this one; or NULL */
    /* How a stream is resampled, which column_rules.c decides. */
    int32_t first_track, end_track;
    const struct rc_input_dataset *partner; /* whose rows it repeats; or NULL */
    int shift;                              /* its row i belongs at the time of row i + shift */
    const struct rc_input_dataset *model;   /* whose descriptions and scanned values apply */
} rc_input_dataset;

/* A stream that the spec describes. */
typedef struct rc_description {
    const rc_stream_spec *spec;
    const rc_input_dataset *dataset;
    const char *field;
} rc_description;

typedef struct rc_dataset_list {
    rc_contents contents;
    rc_input_dataset *list; /* in the order of the contents */
    size_t count;
    rc_description *descriptions;
    size_t description_count;
    const rc_input_dataset *principal; /* whose length is the episode's */
    bool has_actions;                  /* in the name of any dataset or group */
} rc_dataset_list;

/* How often each name has had its episode's length, in a few episodes. Starts out zeroed. */
typedef struct rc_length_survey {
    struct rc_surveyed_name *names;
    size_t count;
    bool has_actions; /* in some file of the item */
} rc_length_survey;

/* One episode cannot tell a stream from a constant that happens to be as long; `survey` can. */
bool rc_dataset_list_read(const rc_tree *tree, const rc_job *job, const rc_item_spec *item,
                          const rc_layout_spec *layout, const rc_location *location,
                          const rc_contents *contents, const rc_length_survey *survey,
                          rc_dataset_list *datasets, rc_error *error);

bool rc_length_survey_add(rc_length_survey *survey, const rc_dataset_list *datasets,
                          rc_arena *arena, rc_error *error);

/* Whether both hold numbers, in rows of one shape, and of one type but for a float's width. */
bool rc_datasets_are_alike(const rc_input_dataset *dataset, const rc_input_dataset *partner);

/* By its PATH; or NULL. */
const rc_input_dataset *rc_dataset_list_find(const rc_dataset_list *datasets, const char *name);

/* For a dataset that is to be copied. Fails if all signs say that it is a stream after all, which
 * would stay at the old rate. `dataset` is NULL outside episodes; otherwise its episode has `rows`.
 */
bool rc_refuse_hidden_stream(const rc_tree *tree, const rc_contents *contents,
                             const rc_entry *entry, const rc_input_dataset *dataset, int32_t rows,
                             rc_error *error);

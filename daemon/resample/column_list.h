/* Which of an episode's datasets are streams, and what the spec says of each. */
#ifndef RC_RESAMPLE_COLUMN_LIST_H
#define RC_RESAMPLE_COLUMN_LIST_H

#include "daemon/containers/layouts/contents.h"
#include "daemon/resample/run.h"

typedef struct rc_member {
    const rc_entry *entry;
    const rc_time_spec *time;    /* the clock whose stamps it holds; or NULL */
    const rc_stream_spec *timed; /* a described stream on that clock; or NULL */
    bool is_described;
    bool is_named;      /* by the spec, as a stream or a clock */
    bool is_constant;   /* by the spec or by --copy, or it lists the episodes */
    bool stays, varies; /* its length, while the episodes' differ; or whatever they do */
    bool fits;          /* it has the episode's length, to within a row */
    bool is_stream;
    bool is_marks;                 /* it says which rows of another are padding, and is no stream */
    const struct rc_member *marks; /* that say so of this one; or NULL */
} rc_member;

/* A stream that the spec describes. */
typedef struct rc_description {
    const rc_stream_spec *spec;
    const rc_member *member;
    const char *field;
} rc_description;

typedef struct rc_column_list {
    rc_contents contents;
    rc_member *members; /* in the order of the contents */
    size_t count;
    rc_description *descriptions;
    size_t description_count;
    const rc_member *principal; /* whose length is the episode's */
} rc_column_list;

/* How often each name has had its episode's length, in a few episodes. Starts out zeroed. */
typedef struct rc_length_survey {
    struct rc_surveyed_name *names;
    size_t count;
    bool has_actions; /* in some file of the item */
} rc_length_survey;

/* One episode cannot tell a stream from a constant that happens to be as long; `survey` can. */
bool rc_column_list_read(const rc_tree *tree, const rc_run *run, const rc_item_spec *item,
                         const rc_layout_spec *layout, const rc_location *place,
                         const rc_contents *contents, const rc_length_survey *survey,
                         rc_column_list *roster, rc_error *error);

bool rc_length_survey_add(rc_length_survey *survey, const rc_column_list *roster, rc_arena *arena,
                          rc_error *error);

/* In the name of any dataset or group. */
bool rc_column_list_has_actions(const rc_column_list *roster);

/* By its PATH; or NULL. */
const rc_member *rc_column_list_find(const rc_column_list *roster, const char *name);

#endif

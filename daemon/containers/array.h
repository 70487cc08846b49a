/* An array of any container, as rows along its first axis. */
#pragma once

#include "daemon/containers/row.h"
#include "daemon/files/file.h"

typedef enum rc_holding {
    RC_HOLDS_NUMBERS,
    RC_HOLDS_TABLE,   /* its rows are read as uint8, with a last axis of one record's bytes */
    RC_HOLDS_STRINGS, /* of a fixed size, read in the same way */
    RC_HOLDS_RAGGED,  /* byte strings of any length; see a container's read_packets */
    RC_HOLDS_OTHER
} rc_holding;

typedef struct rc_array {
    const struct rc_container *container;
    void *locator;          /* how to find its rows, which only the container understands */
    const rc_file *file;    /* its source */
    const rc_file *backing; /* holds its bytes: `file`, or one in the access log */
    const char *path;       /* for messages: with its field or attribute */
    const char *object;     /* the same without those */
    const char *fault;      /* why its rows cannot be read, as in "has no rows"; or NULL */
    const void *values;     /* all its rows, where they are in memory already; or NULL */
    /* Its own stamps, for a stream that is given no clock; or NULL. The saved index omits it. */
    const struct rc_time_spec *time;
    rc_row_type row;
    rc_holding holds;
    int32_t first_row, rows; /* those in use, of an array that several episodes share */
    int32_t read_bytes;      /* the size of a read that suits it */
    bool is_chunked;         /* a fault in reading names the chunk, and so all the rows it spoils */
    bool is_unreadable;      /* its `fault` is in its storage, not in what it holds */
    bool has_text_rows;      /* one string each */
    bool is_single;          /* it has no axis */
    bool has_no_rows;        /* its first axis has length 0 */
    bool whole;              /* all of it is one row */
    bool busy;               /* it will be read often enough to repay a list of its chunks */
} rc_array;

typedef struct rc_array_request {
    const rc_array *array;
    rc_rows rows;
    void *out;
} rc_array_request;

/* An RC_ERROR_DATA whose message starts with the file and the path. */
void rc_array_error(const rc_array *array, rc_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define rc_array_fail(...) (rc_array_error(__VA_ARGS__), false)

/* The same for rows. `first` counts from the dataset's start. */
void rc_rows_error(const rc_array *array, int64_t first, int64_t count, const char *reason,
                   rc_error *error);
#define rc_rows_fail(...) (rc_rows_error(__VA_ARGS__), false)

/* Fails if the array's files are not what they were, which explains any other failure. */
bool rc_array_check(const rc_array *array, int fd, rc_error *error);

/* A numeric member of a table. */
typedef struct rc_field {
    const char *name;
    int32_t offset; /* in a record */
    rc_row_type row;
} rc_field;

typedef struct rc_fields {
    rc_field *list;
    size_t count;
} rc_fields;

/* Fails, saying what the table has instead, if there is no such field or `name` is NULL. */
bool rc_fields_find(const rc_array *table, rc_fields fields, const char *name, rc_arena *scratch,
                    const rc_field **field, rc_error *error);

/* Byte strings, one after another. Starts out zeroed. */
typedef struct rc_blobs {
    uint8_t *bytes;
    size_t *offsets; /* where each starts, and then where the last ends */
} rc_blobs;

void rc_blobs_free(rc_blobs *blobs);

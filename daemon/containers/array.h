/* An array in a file, as rows along its first axis. */
#ifndef RC_CONTAINERS_ARRAY_H
#define RC_CONTAINERS_ARRAY_H

#include "daemon/base/identity.h"
#include "daemon/containers/row.h"
#include "daemon/files/file.h"

/* Listing a dataset's chunks takes HDF5 quadratic time: 5 ms at this many. */
enum { RC_MOST_LISTED_CHUNKS = 1024 };

typedef enum rc_holding {
    RC_HOLDS_NUMBERS,
    RC_HOLDS_TABLE,   /* its rows are read as uint8, with a last axis of one record's bytes */
    RC_HOLDS_STRINGS, /* of a fixed size, read in the same way */
    RC_HOLDS_RAGGED,  /* byte strings of any length; see rc_array_read_ragged */
    RC_HOLDS_OTHER
} rc_holding;

typedef struct rc_array {
    const rc_file *file;
    const rc_file *holder; /* of the bytes: `file`, unless an external link leads elsewhere */
    uint64_t address;      /* of the dataset in a `holder` that is not `file` */
    const char *path;      /* for messages: with its field or attribute */
    const char *object;    /* the dataset, or what bears the attribute */
    const char *fault;     /* why its rows cannot be read, as in "has no rows"; or NULL */
    bool is_unreadable;    /* the fault is in its storage, not in what it holds */
    bool has_text_rows;    /* one string each, for rc_tree_strings */
    rc_holding holds;
    rc_row_type row;
    int32_t first_row, rows; /* those in use, of a dataset that several episodes share */
    bool is_single;          /* it has no axis */
    bool has_no_rows;        /* its first axis has length 0 */
    bool whole;              /* all of it is one row */
    bool busy;               /* it will be read often enough to repay a list of its chunks */
    /* At most one is set. Without any, HDF5 reads the rows. */
    int64_t offset; /* in `holder`, where the rows lie there as in memory; otherwise -1 */
    const struct rc_chunking *chunking;
    const void *values; /* of an attribute */
    uint64_t sources;   /* of a virtual dataset: a hash of their versions, which is never 0 */
} rc_array;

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

/* Of the dataset, in these versions of its files. */
rc_identity rc_array_identity(const rc_array *array);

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

/* Byte strings, one after another. Starts out zeroed. */
typedef struct rc_blobs {
    uint8_t *bytes;
    size_t *offsets; /* where each starts, and then where the last ends */
} rc_blobs;

void rc_blobs_free(rc_blobs *blobs);

#endif

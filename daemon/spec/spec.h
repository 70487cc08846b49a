/* A spec, parsed and checked as far as that is possible without its files. See docs/spec.md.
 * Each part keeps its line, for the faults that only the files reveal. */
#pragma once

#include "daemon/base/arena.h"
#include "daemon/base/limits.h"
#include "daemon/spec/doubts.h"
#include "daemon/spec/layouts.h"
#include "daemon/spec/outputs.h"
#include "kernels/plan.h"
#include "proto/dtype.h"
#include "proto/error.h"
#include "proto/wire.h"

#include <stdint.h>

typedef struct rc_time_spec {
    const char *path;
    const char *nanos; /* or NULL */
    rc_columns column;
    int64_t per_second; /* 0 where no unit is given */
    int line;
} rc_time_spec;

/* As a spec writes them, and then NULL. */
extern const char *const rc_time_unit_names[];
extern const char *const rc_interp_names[];     /* by rc_interp */
extern const char *const rc_image_kind_names[]; /* by rc_image_kind; the first is empty */
extern const char *const rc_constant_names[];   /* by rc_constant; the first is empty */

extern const int64_t rc_time_units_per_second[]; /* in the order of their names */

/* NULL if no unit has this many to a second. */
const char *rc_time_unit_name(int64_t per_second);

/* At most one of the two is set. */
typedef struct rc_clock_spec {
    const rc_time_spec *time;
    double hz;
} rc_clock_spec;

typedef enum rc_constant {
    RC_CONSTANT_DEFAULT, /* `whole` for an attribute; otherwise it has a clock */
    RC_CONSTANT_WHOLE,
    RC_CONSTANT_FIRST,
    RC_CONSTANT_LAST,
    RC_CONSTANT_NEVER /* for stamps, which may be an attribute too */
} rc_constant;

/* Which numbers of a file make a stream's rows. */
typedef struct rc_source_spec {
    const char *path;
    const char *const *fields;
    size_t field_count;
    rc_columns columns;
    rc_constant constant;
} rc_source_spec;

/* As far as the spec alone can tell: a name may hold '@' without being an attribute's. */
bool rc_source_has_clock(const rc_source_spec *source);

/* What a row is, if it is a whole view of the world and so is never blended by default. */
typedef enum rc_image_kind {
    RC_IMAGE_NONE,
    RC_IMAGE_HWC,   /* channels on the last axis */
    RC_IMAGE_CHW,   /* on the third from last */
    RC_IMAGE_GREY,  /* one channel, with or without an axis for it */
    RC_IMAGE_DEPTH, /* the same */
    RC_IMAGE_POINTS /* a point cloud, or another large array that has columns and no channels */
} rc_image_kind;

typedef struct rc_stream_spec {
    const char *name;
    rc_source_spec source;
    rc_clock_spec clock; /* its own, else its item's, else the spec's */
    double latency;
    double max_gap;   /* 0 for the default; infinite for `unlimited` */
    double tolerance; /* negative for the default */
    int interp;       /* rc_interp; negative for the default */
    rc_kinds_spec kinds;
    bool sort;
    bool bgr;
    bool latched;
    bool has_image_stages;  /* in some output */
    rc_image_kind image;    /* as declared */
    int32_t image_shape[3]; /* of raw pixels in flat rows; otherwise zeros */
    rc_doubts accept;       /* its own and the spec's */
    int line;
    const char *clock_key; /* the first that is written of those that a constant cannot take */
} rc_stream_spec;

/* The refusal of a `clock_key`, from the stream's name and that key. */
#define RC_CONSTANT_TAKES_NO "'%.100s' is a constant, so it takes no '%s'"

/* A PATH as it stands, with no clock yet. */
rc_stream_spec rc_plain_stream(const char *name, int line);

typedef struct rc_selection {
    const char *name; /* NULL selects by number */
    int64_t number;
    int line;
} rc_selection;

/* One entry of `data`. */
typedef struct rc_item_spec {
    const char *path;
    const char *split;          /* or NULL */
    const rc_selection *select; /* sorted, each once; or NULL */
    size_t select_count;
    double weight;     /* negative without weights */
    const char *stats; /* its own statistics file, as written; or NULL */
    rc_layout_spec layout;
    const rc_stream_spec *streams;   /* the streams in use, as this item defines them */
    const rc_stream_spec *described; /* all that `streams` describes for it, in use or not */
    size_t described_count;
    rc_clock_spec clock; /* of any other stream */
    int line, hz_line;
} rc_item_spec;

/* For qsort: the order of an item's `select`. */
int rc_selection_compare(const void *a, const void *b);

/* For an item with a `select`: its entry with this name or number, or NULL. */
const rc_selection *rc_selection_find(const rc_item_spec *item, rc_selection wanted);

typedef struct rc_anchor_spec {
    int32_t stream; /* negative without one */
    double hz;      /* 0 without one */
    int32_t skip_first, skip_last;
    int line;
} rc_anchor_spec;

typedef struct rc_holdout_spec {
    double fraction; /* 0 without a holdout */
    bool validation;
    uint64_t seed;
    int line;
} rc_holdout_spec;

typedef struct rc_spec {
    const char *name;     /* what messages call it */
    const char *base_dir; /* where relative paths start */
    const char *home;     /* where "~/" leads, or NULL; the parser gives this process's */
    const rc_item_spec *items;
    int32_t item_count;
    const rc_output_spec *outputs;
    int32_t output_count;
    int32_t stream_count; /* in use: named by an output or by the anchors */
    rc_anchor_spec anchors;
    rc_holdout_spec holdout;
    const char *stats; /* the statistics file, as written; or NULL */
    bool skip_bad_episodes;
    rc_doubts accept;
    /* What the loader's arguments say over the spec. The parser leaves them zeroed. */
    rc_augment augment;
    const char *stats_text; /* a statistics file's, in place of all that the spec names */
    size_t stats_size;
    rc_bytes
        listing; /* unless it is empty, `data` matches only these files; see rc_index_listing */
    const rc_stream_spec *unused; /* the first description under `streams` that nothing uses */
    rc_arena arena;
} rc_spec;

void rc_spec_free(rc_spec *spec);

/* As if the spec's own `accept` had these too. */
void rc_spec_accept(rc_spec *spec, rc_doubts doubts);

/* An RC_ERROR_SPEC whose message starts with the spec's name and the line. */
void rc_spec_error(const rc_spec *spec, int line, rc_error *error, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
#define rc_spec_fail(...) (rc_spec_error(__VA_ARGS__), false)

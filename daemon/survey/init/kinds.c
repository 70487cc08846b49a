/* What a stream is: what the rules have recognised is written, and what they doubt is offered. */
#include "daemon/survey/init/draft.h"

#include "daemon/survey/catalog/hints.h"

#include <math.h>

/* A usual rate of a policy, and the least of a sensor that would be thinned to it. */
static const double usual_anchors = 20, fast_sensor = 95;

/* Columns count among those that the stream keeps. */
static int32_t kept_before(const rc_profile *stream, int32_t column) {
    int32_t kept = column;
    for (int32_t i = 0; stream->kind == RC_STREAM_TABLE && i < column; i++)
        kept -= !rc_column_is_signal(&stream->columns[i]);
    return kept;
}

static int32_t kept_columns(const rc_profile *stream) {
    return kept_before(stream, (int32_t)rc_row_last_axis(&stream->row));
}

static const char *with_kind(rc_builder *builder, const char *kinds, int32_t start, int32_t stop,
                             rc_kind kind) {
    return rc_builder_join(builder, kinds, ", ",
                           rc_builder_format(builder, "\"%s\": %s",
                                             rc_range_text(builder, start, stop),
                                             rc_kind_names[kind]));
}

/* Single columns of one kind make one range. */
static bool is_continued(const rc_trait *t) {
    return t->stop == t->start + 1 && t[1].start == t->stop && t[1].kind == t->kind &&
           t[1].certainty == t->certainty;
}

/* With `between`, the columns that have no trait get that kind. */
static const char *kinds_text(const rc_spec_draft *d, const rc_profile *stream, bool with_doubtful,
                              rc_kind between) {
    const char *text = "";
    rc_kind order = d->choice->collection->quaternion;
    int32_t done = 0;
    for (size_t i = 0; i < stream->traits.count; i++) {
        const rc_trait *t = &stream->traits.list[i];
        if (t->certainty == RC_DOUBTFUL && !(with_doubtful && t->kind))
            continue;
        int32_t start = kept_before(stream, t->start);
        if (between && start > done)
            text = with_kind(d->builder, text, done, start, between);
        done = start + rc_kind_columns(t->kind);
        for (; i + 1 < stream->traits.count && is_continued(&stream->traits.list[i]); i++)
            done++;
        text = with_kind(d->builder, text, start, done,
                         t->kind == RC_KIND_QUAT && order ? order : t->kind);
    }
    return between && done < kept_columns(stream)
               ? with_kind(d->builder, text, done, kept_columns(stream), between)
               : text;
}

static void offer_kinds(const rc_spec_draft *d, const char *kinds, bool replaces, rc_names *lines) {
    rc_builder_add(
        d->builder, lines,
        rc_builder_format(d->builder, "# kinds: {%s}%s", kinds, replaces ? "  # instead" : ""));
}

/* Returns whether it has set `interp`. */
static bool add_traits(const rc_spec_draft *d, const rc_profile *stream, bool is_change,
                       rc_names *lines) {
    rc_builder *builder = d->builder;
    const char *kinds = kinds_text(d, stream, false, RC_KIND_PLAIN), *doubtful = "";
    bool has_quaternion = false, has_no_kind = false;
    for (size_t i = 0; i < stream->traits.count; i++) {
        const rc_trait *t = &stream->traits.list[i];
        has_quaternion |= t->kind == RC_KIND_QUAT && t->certainty == RC_CERTAIN;
        has_no_kind |= !t->kind;
        if (t->certainty == RC_DOUBTFUL && t->kind)
            doubtful = rc_builder_join(builder, doubtful, ", ",
                                       rc_range_text(builder, kept_before(stream, t->start),
                                                     kept_before(stream, t->stop)));
    }
    if (*kinds)
        rc_builder_add(builder, lines,
                       rc_builder_format(builder, "kinds: {%s}%s", kinds,
                                         has_quaternion && !d->choice->collection->quaternion
                                             ? "  # quat_xyzw or quat_wxyz, if you know the order"
                                             : ""));
    if (*doubtful) {
        rc_builder_add(
            builder, lines,
            rc_builder_format(
                builder,
                "# Columns %s may hold a rotation. To blend rows, correct and enable this:",
                doubtful));
        offer_kinds(d, kinds_text(d, stream, true, RC_KIND_PLAIN), *kinds, lines);
    }
    if (is_change) {
        rc_builder_add(builder, lines,
                       "# Each row is a change. For another rate, say which columns add up:");
        offer_kinds(d, kinds_text(d, stream, false, RC_KIND_INCREMENT), *kinds, lines);
    }
    if (has_no_kind)
        rc_builder_add(builder, lines,
                       "interp: nearest  # blending would spoil its poses of 3 by 4");
    return has_no_kind;
}

static void add_mean(const rc_spec_draft *d, const rc_candidate *candidate, rc_names *lines) {
    const rc_profile *stream = candidate->stream;
    rc_stream_spec plain = rc_plain_stream(stream->path, 0);
    double hz = d->choice->timed && candidate->standing == RC_STANDING_TAKEN
                    ? rc_clock_hz(candidate->clock)
                    : d->choice->collection->least_hz;
    if (candidate->aliases)
        rc_builder_add(d->builder, lines, "interp: mean  # it changes too quickly for the anchors");
    else if (hz >= fast_sensor && rc_stream_aliases(&plain, stream->traits, hz / usual_anchors))
        rc_builder_add(d->builder, lines,
                       "# interp: mean  # at a lower rate, where it would alias");
}

void rc_draft_kinds(const rc_spec_draft *d, const rc_candidate *candidate, rc_names *lines) {
    rc_builder *builder = d->builder;
    const rc_profile *stream = candidate->stream;
    rc_stream_spec plain = rc_plain_stream(stream->path, 0);
    if (stream->image == RC_IMAGE_POINTS) {
        rc_builder_add(builder, lines, "interp: nearest  # its rows are points or frames");
    } else if (stream->image) {
        if (stream->kind == RC_STREAM_NUMBERS)
            rc_builder_add(
                builder, lines,
                rc_builder_format(builder, "image: %s", rc_image_kind_names[stream->image]));
    } else if (candidate->purpose == RC_PURPOSE_REWARD) {
        /* Beyond the episode an increment is 0, where a preset's loader repeats the last row. */
        if (!d->choice->has_preset)
            rc_builder_add(builder, lines,
                           rc_builder_format(builder, "kinds: {%s}",
                                             kinds_text(d, stream, false, RC_KIND_INCREMENT)));
    } else {
        /* Any `interp` would pass for the answer to what a change per step should become. */
        bool is_change = rc_stream_seems_change(&plain, d->choice->collection->has_delta_actions);
        if (!add_traits(d, stream, is_change, lines) && !is_change)
            add_mean(d, candidate, lines);
    }
}

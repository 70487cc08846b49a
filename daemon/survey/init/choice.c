#include "daemon/survey/init/choice.h"

#include "daemon/base/naming.h"
#include "daemon/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OFFERED = 12 };

/* Each purpose has its own room, so that many observations cannot push the actions out. */
static const int most_taken[RC_PURPOSE_ASIDE + 1] = {[RC_PURPOSE_FRAMES] = 12,
                                                     [RC_PURPOSE_OBSERVATION] = 24,
                                                     [RC_PURPOSE_ACTION] = 12,
                                                     [RC_PURPOSE_REWARD] = 1,
                                                     [RC_PURPOSE_ASIDE] = 1};

enum { CONSTANT = -2, BOOKKEEPING = -1 };

/* White noise has a quarter of a cycle a row, and motion far less. */
static const double smooth_cycles = 0.15;

/* About the recording, not about the scene. */
static const char bookkeeping_words[] = "confidence confidences intrinsic intrinsics extrinsic "
                                        "extrinsics calibration covariance latency prev";

/* Those in which a loader would refuse the stream. */
static int64_t bad_episodes(const rc_profile *stream) {
    static const rc_warning_kind refused[] = {RC_WARN_MISSING, RC_WARN_SHAPE, RC_WARN_ALL_NAN};
    int64_t count = 0;
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++)
        count += stream->findings[refused[i]].episodes;
    return count;
}

bool rc_are_few(const rc_collection *collection, int64_t episodes) {
    return 10 * episodes <= collection->episode_count ||
           (episodes == 1 && collection->episode_count > 2);
}

bool rc_clock_is_sound(const rc_profile *clock) {
    for (rc_warning_kind kind = 0; kind < RC_WARN_REPEATED_STAMPS; kind++)
        if (clock->findings[kind].episodes)
            return false;
    return clock->findings[RC_WARN_REPEATED_STAMPS].size <= 0.1 &&
           !clock->findings[RC_WARN_TRAILING_NAN].episodes && clock->clock.steps > 0;
}

static bool is_usable(const rc_collection *collection, const rc_profile *stream) {
    bool has_columns = stream->kind != RC_STREAM_TABLE;
    for (int32_t i = 0; i < stream->column_count; i++)
        has_columns |= rc_column_is_signal(&stream->columns[i]);
    bool is_principal = strcmp(stream->path, collection->principal) == 0;
    int64_t bad = bad_episodes(stream);
    return has_columns && rc_is_utf8(stream->path) &&
           (is_principal
                ? bad < collection->episode_count
                : rc_are_few(collection, bad) && !stream->findings[RC_WARN_UNREADABLE].episodes);
}

/* Higher for a clock in the stream's own table, and then in the innermost group around it. */
static size_t nearness(const rc_profile *stream, const rc_profile *clock) {
    if (clock->clock.owner && strcmp(clock->clock.owner, stream->pattern) == 0)
        return SIZE_MAX;
    size_t folder = (size_t)(rc_last_part(clock->path) - clock->path);
    return !clock->clock.owner && strncmp(stream->path, clock->path, folder) == 0 ? 1 + folder : 0;
}

static bool is_ready(const rc_profile *clock) {
    return clock && rc_clock_is_sound(clock) && rc_clock_unit(clock).is_stated &&
           !clock->clock.is_first_column && rc_is_utf8(clock->path);
}

/* NULL where several are equally near, unless they are fields of its own table. */
static const rc_profile *nearest_clock(const rc_collection *c, const rc_profile *stream) {
    const rc_profile *best = NULL;
    bool tied = false;
    for (const rc_profile *clock = c->streams; clock < c->streams + c->stream_count; clock++) {
        if (clock->kind != RC_STREAM_CLOCK || clock->lengths != stream->lengths)
            continue;
        size_t own = nearness(stream, clock), other = best ? nearness(stream, best) : 0;
        bool is_finer =
            own == SIZE_MAX && is_ready(clock) && (clock->clock.nanos || !is_ready(best));
        if (!best || own > other || is_finer) {
            best = clock;
            tied = false;
        } else {
            tied |= own == other && own != SIZE_MAX;
        }
    }
    return tied ? NULL : best;
}

/* Higher is better. Below 0 it is no signal, such as a calibration that every row repeats. Values
 * and shapes weigh more than names, which tell apart streams that look alike. */
static int rank_of(const rc_profile *stream) {
    if (stream->image)
        return stream->kind != RC_STREAM_NUMBERS;
    if (stream->columns && !stream->changes)
        return CONSTANT;
    if (rc_name_has(stream->path, bookkeeping_words))
        return BOOKKEEPING;
    bool turns = false, switches = false;
    for (size_t i = 0; i < stream->traits.count; i++)
        *(stream->traits.list[i].certainty == RC_ADVISED ? &switches : &turns) = true;
    const char *name = rc_last_part(stream->path);
    bool is_smooth =
        rc_dtype_is_float(stream->row.dtype) && stream->traits.cycles_per_row < smooth_cycles;
    /* A gripper is often one number, and no policy works without it. */
    bool grips =
        rc_name_has(stream->path, "gripper grippers") || (switches && stream->row.elements == 1);
    return 8 * turns + 8 * grips + 3 * (stream->row.elements > 1) + 3 * is_smooth +
           2 * rc_name_has(name, "hand wrist eef ee tcp effector") + rc_name_has(name, "tip");
}

static rc_purpose purpose_of(const rc_profile *stream) {
    rc_stream_spec plain = rc_plain_stream(stream->path, 0);
    rc_purpose purpose = rc_stream_purpose(&plain, &stream->row);
    return stream->row.dtype == RC_BOOL && purpose != RC_PURPOSE_FRAMES ? RC_PURPOSE_ASIDE
                                                                        : purpose;
}

/* Without anything called an observation, the floats that have no other purpose stand in. */
static void find_observations(const rc_choice *choice) {
    for (const rc_candidate *each = choice->candidates; each < choice->end; each++)
        if (each->purpose == RC_PURPOSE_OBSERVATION && each->rank >= 0)
            return;
    for (rc_candidate *each = choice->candidates; each < choice->end; each++)
        if (each->purpose == RC_PURPOSE_UNKNOWN && rc_dtype_is_float(each->stream->row.dtype))
            each->purpose = RC_PURPOSE_OBSERVATION;
}

static bool is_name_free(const rc_choice *choice, const char *name) {
    for (const rc_candidate *other = choice->candidates; other < choice->end; other++)
        if (other->name && strcmp(other->name, name) == 0)
            return false;
    return !rc_star_match("*" RC_MASK_SUFFIX, name) && !rc_is_batch_index_name(name);
}

static const char *without_dull_groups(const char *path) {
    static const char *const dull[] = {"obs/", "observation/", "observations/", "data/", "images/"};
    for (size_t i = 0; i < sizeof dull / sizeof *dull; i++)
        path += strncmp(path, dull[i], strlen(dull[i])) == 0 ? strlen(dull[i]) : 0;
    return path;
}

/* `observations/images/cam-top` gives `cam_top`, but `obs/actions` leaves `actions` its name. */
static const char *output_name(const rc_choice *choice, const char *whole) {
    const char *path = without_dull_groups(whole);
    for (const rc_candidate *other = choice->candidates; other < choice->end; other++)
        path = strcmp(other->stream->path, path) == 0 ? whole : path;
    char *word = rc_builder_array(choice->builder, strlen(path) + 1, 1), *end = word;
    if (!word)
        return "";
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        if (isalnum(*at) || *at >= 0x80)
            *end++ = (char)*at;
        else if (end > word && end[-1] != '_')
            *end++ = '_';
    if (end > word && end[-1] == '_')
        end[-1] = '\0';
    const char *stem = *word ? word : "stream", *name = stem;
    for (int number = 2; !is_name_free(choice, name) && !choice->builder->failed; number++)
        name = rc_builder_format(choice->builder, "%s_%d", stem, number);
    return name;
}

/* The collection's streams are in natural order, which settles ties. */
static int compare_candidates(const void *a, const void *b) {
    const rc_candidate *x = a, *y = b;
    return x->purpose != y->purpose ? (int)x->purpose - (int)y->purpose
           : x->rank != y->rank     ? y->rank - x->rank
                                    : (int)(x->stream - y->stream);
}

/* In how many episodes it is not `shortest` or one more rows longer than the episode. */
static int64_t misfits(const rc_profile *stream, int shortest) {
    return stream->episodes - stream->offsets[shortest + 1].episodes -
           stream->offsets[shortest + 2].episodes;
}

static const rc_candidate *find_anchor(const rc_choice *choice) {
    const rc_candidate *best = NULL;
    int best_rank = -1;
    for (const rc_candidate *each = choice->candidates; each < choice->end; each++) {
        const rc_profile *stream = each->stream;
        int rank = 16 * (each->purpose == RC_PURPOSE_ACTION) +
                   8 * (each->purpose <= RC_PURPOSE_ACTION && each->rank >= 0) +
                   4 * (each->purpose < RC_PURPOSE_ACTION) +
                   2 * (stream->offsets[1].episodes == stream->episodes) +
                   (strcmp(stream->path, choice->collection->principal) == 0);
        if (rank > best_rank)
            best = each, best_rank = rank;
    }
    return best;
}

/* The episodes in which its rows cannot be counted along with the anchor stream's. */
static int64_t out_of_step(const rc_choice *choice, const rc_profile *stream, int shortest) {
    const rc_profile *anchor = choice->anchor->stream;
    if (stream->lengths == anchor->lengths || stream->has_own_stamps)
        return 0;
    return misfits(stream, shortest) + misfits(anchor, shortest);
}

static bool is_wanted(const rc_choice *choice, const rc_candidate *candidate) {
    return candidate == choice->anchor ||
           (candidate->purpose <= RC_PURPOSE_ACTION && candidate->rank >= 0);
}

/* A preset takes what its loader does. */
static bool is_wanted_outcome(const rc_candidate *candidate, const rc_preset *preset) {
    const char *path = candidate->stream->path;
    return preset->name
               ? preset->outcomes && (strcmp(path, "rewards") == 0 || strcmp(path, "dones") == 0)
               : candidate->purpose == RC_PURPOSE_REWARD && candidate->rank >= 0;
}

/* Clocks are named only if their units are stated, and if that costs no stream. */
static bool should_time(const rc_choice *choice, bool by_rows, int shortest) {
    bool gains = !by_rows;
    for (const rc_candidate *each = choice->candidates; each < choice->end; each++) {
        if (!is_wanted(choice, each))
            continue;
        bool in_step = rc_are_few(choice->collection, out_of_step(choice, each->stream, shortest));
        if (in_step && !is_ready(each->clock))
            return false;
        gains |= !in_step && is_ready(each->clock);
    }
    return gains;
}

/* Streams may have T and T+1 rows, or T-1 and T, whichever suits more of them. */
static int shortest_offset(const rc_choice *choice) {
    int64_t balance = 0;
    for (const rc_candidate *each = choice->candidates; each < choice->end; each++)
        balance += each->stream->offsets[2].episodes - each->stream->offsets[0].episodes;
    return balance < 0 ? -1 : 0;
}

static void settle(rc_choice *choice, const rc_preset *preset) {
    int shortest = shortest_offset(choice), counts[RC_USE_NEEDS_CLOCK + 1] = {0};
    choice->timed = should_time(choice, preset->name, shortest);
    int taken[RC_PURPOSE_ASIDE + 1] = {0};
    for (rc_candidate *each = choice->candidates; each < choice->end; each++) {
        int64_t misfit = choice->timed ? 0 : out_of_step(choice, each->stream, shortest);
        bool fits = choice->timed ? is_ready(each->clock) : rc_are_few(choice->collection, misfit);
        bool is_outcome = is_wanted_outcome(each, preset);
        bool wanted = each == choice->anchor || ((is_wanted(choice, each) || is_outcome) &&
                                                 taken[each->purpose] < most_taken[each->purpose]);
        each->looks_ahead = each->purpose == RC_PURPOSE_ACTION || is_outcome;
        each->use = !fits ? RC_USE_NEEDS_CLOCK : wanted ? RC_USE_TAKEN : RC_USE_SPARE;
        each->is_listed = counts[each->use]++ < MOST_OFFERED || each->use == RC_USE_TAKEN;
        if (each->use != RC_USE_TAKEN)
            continue;
        taken[each->purpose]++;
        int64_t bad = bad_episodes(each->stream) + misfit;
        choice->bad_episodes = bad > choice->bad_episodes ? bad : choice->bad_episodes;
        choice->several_clocks |=
            choice->timed ? each->clock != choice->anchor->clock : each->stream->has_own_stamps;
        choice->has_actions |= each->purpose == RC_PURPOSE_ACTION;
    }
}

bool rc_choose(rc_builder *builder, const rc_collection *collection, const rc_preset *preset,
               rc_choice *choice, rc_error *error) {
    *choice = (rc_choice){builder, collection, .has_preset = preset->name != NULL};
    if (!(choice->end = choice->candidates =
              rc_builder_array(builder, collection->stream_count, sizeof(rc_candidate))))
        return rc_fail_memory(error);
    const rc_profile *refused = NULL;
    for (size_t i = 0; i < collection->stream_count; i++) {
        const rc_profile *stream = &collection->streams[i];
        if (stream->fixed || stream->kind == RC_STREAM_CLOCK || stream->kind == RC_STREAM_NANOS)
            continue;
        if (stream->refusal && !refused)
            refused = stream;
        if (!stream->refusal && is_usable(collection, stream))
            *choice->end++ = (rc_candidate){stream, nearest_clock(collection, stream),
                                            .purpose = purpose_of(stream), .rank = rank_of(stream)};
        else
            rc_builder_add(builder, &choice->unusable, stream->path);
    }
    find_observations(choice);
    qsort(choice->candidates, (size_t)(choice->end - choice->candidates), sizeof(rc_candidate),
          compare_candidates);
    if (!(choice->anchor = find_anchor(choice)))
        return rc_fail(
            error, RC_ERROR_DATA,
            "%s has no stream of numbers or images that a spec could use%s; see "
            "`robocached inspect --all`",
            collection->files.names[0],
            refused ? rc_builder_format(builder, " (%s %s)", refused->path, refused->refusal) : "");
    for (rc_candidate *each = choice->candidates; each < choice->end; each++)
        each->name = output_name(choice, each->stream->path);
    settle(choice, preset);
    return rc_builder_check(builder, error);
}

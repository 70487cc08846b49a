#include "daemon/resample/counters.h"

#include "daemon/base/naming.h"
#include "daemon/base/text.h"

#include <stdlib.h>
#include <sys/param.h>

enum { FIRST_BLOCK = 4, BLOCK_ROWS = 512, TELLING_ROWS = 3 };

#define INDEX_WORDS "index indices indexes idx"

typedef struct rc_counted {
    rc_episode_number episode;
    int64_t start; /* the old one until it is decided */
    int32_t before, after;
} counted;

void rc_counter_free(rc_counter *counter) {
    free(counter->episodes);
    counter->episodes = NULL;
    counter->count = counter->room = 0;
}

bool rc_names_counter(const char *path) {
    const char *name = rc_last_part(path);
    return !rc_name_has(name, "episode ep traj trajectory task source original orig video") &&
           rc_name_has(name, INDEX_WORDS " frame frames step steps timestep timesteps "
                                         "tick ticks counter sample iteration iter seq t i k");
}

static bool may_count(const rc_output_track *track, bool is_named) {
    const rc_row_type *row = &track->stream.view.row;
    const rc_array *array = &track->stream.view.array;
    return track->spec.interp < 0 && !track->spec.kinds.count && !array->fault &&
           row->elements == 1 && row->dtype != RC_BOOL &&
           !(track->stamps && strcmp(track->stamps->source.array.path, array->path) == 0) &&
           (!rc_dtype_is_float(row->dtype) ||
            (is_named && !rc_name_is_clock(track->spec.source.path)));
}

/* Whether its rows are whole numbers that rise by one. */
static bool read_numbers(rc_store *store, const rc_view *view, int32_t first_block, int64_t *start,
                         bool *rises, rc_error *error) {
    rc_view part = *view;
    long double values[BLOCK_ROWS];
    int32_t rows = view->array.rows;
    *rises = true;
    for (int32_t done = 0; *rises && done < rows; done += part.array.rows) {
        part.array.first_row = view->array.first_row + done;
        part.array.rows = MIN(rows - done, done ? BLOCK_ROWS : first_block);
        if (!rc_view_read_column(store, &part, values, error))
            return false;
        if (done == 0)
            *start = fabsl(values[0]) < 0x1p62L ? (int64_t)values[0] : 0;
        for (int32_t i = 0; i < part.array.rows; i++)
            *rises &= values[i] == *start + done + i;
    }
    return true;
}

bool rc_counter_merge(rc_counter *total, const rc_counter *more) {
    total->is_refuted |= more->is_refuted;
    if (total->is_refuted)
        rc_counter_free(total);
    if (total->is_refuted || !more->has_episodes)
        return true;
    total->is_named |= more->is_named;
    total->is_index |= more->is_index;
    total->long_episodes += more->long_episodes;
    total->least = total->has_episodes ? MIN(total->least, more->least) : more->least;
    total->most = total->has_episodes ? MAX(total->most, more->most) : more->most;
    total->has_episodes = true;
    if (total->count + more->count > total->room) {
        size_t room = total->count + MAX(more->count, total->count / 2);
        counted *episodes = realloc(total->episodes, room * sizeof *episodes);
        if (!episodes)
            return false;
        total->episodes = episodes;
        total->room = room;
    }
    for (size_t i = 0; i < more->count; i++)
        total->episodes[total->count++] = more->episodes[i];
    return true;
}

bool rc_counter_add(rc_counter *counter, rc_store *store, const rc_output_track *track,
                    rc_episode_number episode, bool is_marker, rc_error *error) {
    if (counter->is_refuted)
        return true;
    const rc_view *view = &track->stream.view;
    bool is_named = is_marker || rc_names_counter(track->spec.source.path), rises;
    counted own = {episode, .before = view->array.rows, .after = track->length};
    counter->is_refuted = !may_count(track, is_named);
    if (counter->is_refuted)
        return true;
    if (!read_numbers(store, view, counter->has_episodes ? BLOCK_ROWS : FIRST_BLOCK, &own.start,
                      &rises, error))
        return false;
    rc_counter one = {
        .is_refuted = !rises,
        .is_named = is_named,
        .is_index = is_marker ||
                    (is_named && rc_name_has(rc_last_part(track->spec.source.path), INDEX_WORDS)),
        .long_episodes = own.before >= TELLING_ROWS,
        .least = own.start,
        .most = own.start,
        .has_episodes = true,
        .episodes = &own,
        .count = is_named};
    return rc_counter_merge(counter, &one) || rc_fail_memory(error);
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_episode(const void *a, const void *b) {
    rc_episode_number x = ((const counted *)a)->episode, y = ((const counted *)b)->episode;
    return x.file != y.file ? COMPARE(x.file, y.file) : COMPARE(x.index, y.index);
}

static int by_start(const void *a, const void *b) {
    const counted *x = a, *y = b;
    return COMPARE(x->start, y->start);
}

/* If no number occurs twice it runs on through these episodes, and so must the new ones. */
static bool renumber(counted *first, counted *end) {
    bool changes = false;
    qsort(first, (size_t)(end - first), sizeof *first, by_start);
    for (const counted *c = first; c < end; c++) {
        if (c > first && c->start < c[-1].start + c[-1].before)
            return false;
        changes |= c->before != c->after;
    }
    for (counted *c = first + 1; changes && c < end; c++)
        c->start = c[-1].start + c[-1].after;
    return true;
}

static bool follows(rc_episode_number a, rc_episode_number b) {
    return a.file == b.file ? a.index + 1 == b.index : a.file + 1 == b.file && b.index == 0;
}

/* Each episode starts at `least`, or where the one before it has ended, unless that is bad. */
static bool is_unbroken(const rc_counter *counter) {
    if (counter->least == counter->most)
        return counter->least == 0 || counter->least == 1;
    for (size_t i = 1; i < counter->count; i++) {
        const counted *c = &counter->episodes[i];
        if (c->start != counter->least && c->start != c[-1].start + c[-1].before &&
            follows(c[-1].episode, c->episode))
            return false;
    }
    return counter->count > 0;
}

/* A rising run could as well be labels, or a camera's own frame numbers. So the less its name says,
 * the more its values must. */
void rc_counter_decide(rc_counter *counter) {
    bool restarts = counter->least == counter->most;
    counter->counts = !counter->is_refuted && counter->long_episodes > !counter->is_named &&
                      (counter->is_index || is_unbroken(counter));
    if (!counter->counts || restarts) {
        rc_counter_free(counter);
        return;
    }
    counted *all = counter->episodes, *end = all + counter->count;
    if (!renumber(all, end)) {
        qsort(all, counter->count, sizeof *all, by_episode);
        for (counted *first = all, *next = all; first < end; first = next) {
            while (next < end && next->episode.file == first->episode.file)
                next++;
            renumber(first, next);
        }
    }
    qsort(all, counter->count, sizeof *all, by_episode);
}

int64_t rc_counter_start(const rc_counter *counter, rc_episode_number episode) {
    const counted *own = counter->count ? bsearch(&(counted){.episode = episode}, counter->episodes,
                                                  counter->count, sizeof *own, by_episode)
                                        : NULL;
    return own ? own->start : counter->least;
}

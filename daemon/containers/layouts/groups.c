#include "daemon/containers/layouts/groups.h"

#include "daemon/base/text.h"
#include "daemon/containers/layouts/conventions.h"
#include "daemon/containers/layouts/episodes.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static rc_location location_of(const char *group) {
    return (rc_location){.group = group, .suffix = "", .name = rc_last_part(group)};
}

static bool glob_match(const char *pattern, const char *name) {
    return fnmatch(pattern, name, 0) == 0;
}

/* A dangling link counts, so that its episode is reported and not passed over. */
static bool keep_groups(const rc_tree *tree, rc_names paths, rc_names *groups, bool *has_dataset,
                        rc_error *error) {
    for (size_t i = 0; i < paths.count; i++) {
        rc_node_kind kind;
        if (!rc_tree_kind(tree, paths.names[i], &kind, error) ||
            (kind <= RC_NODE_GROUP && !rc_names_add(groups, paths.names[i], tree->arena, error)))
            return false;
        *has_dataset |= kind == RC_NODE_DATASET;
    }
    return true;
}

static bool add_matching(const rc_tree *tree, const char *parent, const char *pattern,
                         rc_names *groups, bool *has_dataset, rc_error *error) {
    rc_names paths;
    return rc_tree_match(tree, parent, pattern, glob_match, &paths, error) &&
           keep_groups(tree, paths, groups, has_dataset, error);
}

/* From the first part with a wildcard on, so that ok/run_0 and failed/run_0 keep apart. */
static const char *name_under(const char *pattern, const char *group) {
    const char *name = rc_last_part(group), *c = pattern;
    while (*c && !strchr("*?[", *c))
        c += *c == '\\' && c[1] ? 2 : 1;
    for (; *c; c++) {
        if (*c != '/' || c[1] == '/' || !c[1] || name == group)
            continue;
        do
            name--;
        while (name > group && name[-1] != '/');
    }
    return name;
}

static bool list(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                 rc_locations *episodes, rc_error *error) {
    (void)stream;
    rc_names groups = {0};
    bool has_dataset = false;
    if (!add_matching(tree, "", layout->paths[0], &groups, &has_dataset, error))
        return false;
    for (size_t i = 0; i < groups.count; i++) {
        rc_location episode = location_of(groups.names[i]);
        episode.name = *episode.group ? name_under(layout->paths[0], episode.group) : NULL;
        if (!rc_locations_add(episodes, episode, tree->arena, error))
            return false;
    }
    return episodes->count > 0 ||
           rc_fail(error, RC_ERROR_DATA, "%s holds no episodes: no group matches '%s'",
                   tree->file->path, layout->paths[0]);
}

/* Of the number at `at`: digits, or a whole word of four or more hexadecimal ones, as in a UUID. */
static size_t number_length(const char *name, const char *at) {
    size_t hex = strspn(at, "0123456789abcdef");
    bool is_word = hex >= 4 && (at == name || !isalnum((unsigned char)at[-1])) &&
                   !isalnum((unsigned char)at[hex]);
    return is_word ? hex : strspn(at, "0123456789");
}

static bool is_numbered(const char *group) {
    return strpbrk(rc_last_part(group), "0123456789") != NULL;
}

static bool same_series(const char *a, const char *b) {
    const char *x = rc_last_part(a), *y = rc_last_part(b), *x_name = x, *y_name = y;
    if (x - a != y - b || strncmp(a, b, (size_t)(x - a)) != 0 || !is_numbered(a) || !is_numbered(b))
        return false;
    while (*x || *y) {
        size_t x_number = number_length(x_name, x), y_number = number_length(y_name, y);
        if (x_number && y_number)
            x += x_number, y += y_number;
        else if (*x++ != *y++)
            return false;
    }
    return true;
}

/* A pattern for the series. NULL without memory. */
static const char *pattern_of(rc_arena *arena, const char *group) {
    char *pattern = rc_arena_array(arena, 8 * strlen(group) + 1, 1), *end = pattern;
    const char *name = rc_last_part(group);
    for (const char *c = group; pattern && *c;) {
        size_t number = c >= name ? number_length(name, c) : 0;
        if (number)
            end = stpcpy(end, c == name && strspn(c, "0123456789") == strlen(c) ? "[0-9]*" : "*");
        else if (strchr("*?[\\", *c))
            *end++ = '\\';
        if (!number)
            *end++ = *c;
        c += number ? number : 1;
    }
    return pattern;
}

/* Episodes lie at the root, or in a group there that is not itself one of a series. `inner` is the
 * pattern for the latter. */
static bool list_candidates(const rc_tree *tree, const char *inner, rc_names *candidates,
                            bool *has_dataset, rc_error *error) {
    *candidates = (rc_names){0};
    *has_dataset = false;
    if (!add_matching(tree, "", "*", candidates, has_dataset, error))
        return false;
    for (size_t i = 0, at_root = candidates->count; i < at_root; i++)
        if (!is_numbered(candidates->names[i]) &&
            !add_matching(tree, candidates->names[i], inner, candidates, has_dataset, error))
            return false;
    return true;
}

static bool holds(const rc_tree *tree, const char *group, const char *stream, bool *found,
                  rc_error *error) {
    rc_location episode = location_of(group);
    return rc_location_holds(tree, &episode, stream, found, error);
}

/* The first numbered group that holds the stream. Failing that, one that is surely an episode, so
 * that a misspelt stream is reported in an episode. */
static bool find_leader(const rc_tree *tree, rc_names candidates, bool has_dataset, bool at_root,
                        const char *stream, const char **leader, rc_error *error) {
    *leader = NULL;
    bool found = false;
    for (size_t i = 0; i < candidates.count && !found; i++) {
        const char *group = candidates.names[i];
        if (!is_numbered(group))
            continue;
        if (!holds(tree, group, stream, &found, error))
            return false;
        bool sure = !has_dataset || rc_series_kind_of(rc_last_part(group)) == RC_SERIES_EPISODES;
        if (found || (!*leader && !at_root && sure))
            *leader = group;
    }
    return true;
}

static bool fail_ambiguous(const rc_tree *tree, const char *one, const char *other,
                           const char *pattern, rc_error *error) {
    return rc_fail(error, RC_ERROR_DATA,
                   "%s: both %s and %s look like episodes; say which are, as in layout: file or "
                   "layout: {groups: \"%s\"}",
                   tree->file->path, one, other, pattern);
}

/* Groups with names of their own may as well be the parts of one episode: `left` and `right`. */
static bool refuse_unnumbered(const rc_tree *tree, rc_names candidates, const char *stream,
                              rc_error *error) {
    for (size_t i = 0; i < candidates.count; i++) {
        const char *group = candidates.names[i];
        bool found;
        if (!holds(tree, group, stream, &found, error))
            return false;
        if (found)
            return rc_fail(error, RC_ERROR_DATA,
                           "%s has '%s' only inside groups such as %s; name it '%s/%s', or if "
                           "those are episodes, write layout: {groups: \"%.*s*\"}",
                           tree->file->path, stream, group, group, stream,
                           (int)(rc_last_part(group) - group), group);
    }
    return true;
}

/* The stream that was not found may lie behind one. */
static bool refuse_dead_links(const rc_tree *tree, rc_names candidates, const char *stream,
                              rc_error *error) {
    const char *dead = rc_tree_of(tree)->is_blocked(tree, stream, error) ? stream : NULL;
    for (size_t i = 0; i < candidates.count && !dead; i++)
        if (rc_last_part(candidates.names[i]) == candidates.names[i] &&
            rc_tree_of(tree)->is_blocked(tree, candidates.names[i], error))
            dead = candidates.names[i];
    if (dead)
        rc_error_prefix(error, "%s: %s: cannot be opened", tree->file->path, dead);
    return !dead;
}

/* Whether a group that is no episode may hide some: as a dead link, or deeper than is searched. */
static bool find_doubt(const rc_tree *tree, const char *group, const char *pattern,
                       const char *stream, rc_locations *episodes, rc_error *error) {
    rc_node_kind kind;
    rc_names inside;
    bool found = false;
    if (!rc_tree_kind(tree, group, &kind, error) ||
        !rc_tree_match(tree, group, rc_last_part(pattern), glob_match, &inside, error) ||
        (inside.count && !holds(tree, inside.names[0], stream, &found, error)))
        return false;
    if (kind != RC_NODE_MISSING && !found)
        return true;
    episodes->doubt =
        rc_arena_format(tree->arena,
                        "the episodes are taken to be %s, without %s%s. Say where they are, as in "
                        "`layout: {groups: \"%s\"}`; each further pattern takes an entry of `data`",
                        pattern, found ? inside.names[0] : group,
                        found ? "" : ", a link that leads nowhere", pattern);
    return episodes->doubt || rc_fail_memory(error);
}

static bool is_parent(const char *group, const char *child) {
    return strncmp(child, group, strlen(group)) == 0 && child[strlen(group)] == '/';
}

static bool detect(const rc_tree *tree, rc_detection *clue, rc_layout_spec *layout,
                   rc_locations *episodes, rc_error *error) {
    rc_names candidates;
    bool has_dataset, found = false, at_root = clue->at_root;
    const char *stream = clue->stream, *leader;
    if (!list_candidates(tree, at_root ? "*[0-9]*" : "*", &candidates, &has_dataset, error) ||
        !find_leader(tree, candidates, has_dataset, at_root, stream, &leader, error))
        return false;
    if (!leader && !at_root && !refuse_dead_links(tree, candidates, stream, error))
        return false;
    if (!leader && !at_root && !has_dataset && candidates.count <= 1)
        return rc_fail(error, RC_ERROR_DATA, "%s holds no episodes; leave it out",
                       tree->file->path);
    if (!leader)
        return at_root || refuse_unnumbered(tree, candidates, stream, error);
    *layout = (rc_layout_spec){RC_LAYOUT_GROUPS, {pattern_of(tree->arena, leader)}};
    if (!layout->paths[0])
        return rc_fail_memory(error);
    if (at_root)
        return fail_ambiguous(tree, "the root", leader, layout->paths[0], error);
    for (size_t i = 0; i < candidates.count; i++) {
        const char *group = candidates.names[i];
        bool ok = same_series(leader, group)
                      ? rc_locations_add(episodes, location_of(group), tree->arena, error)
                      : holds(tree, group, stream, &found, error) &&
                            (episodes->doubt || is_parent(group, leader) ||
                             find_doubt(tree, group, layout->paths[0], stream, episodes, error));
        if (!ok)
            return false;
        if (found)
            return fail_ambiguous(tree, leader, group, layout->paths[0], error);
    }
    return true;
}

const rc_layout_reader rc_groups_reader = {.list = list, .detect = detect};

/* For "task_1/demo_2/actions" it is "task_*" and a slash, to which the caller adds a star. */
static const char *parent_pattern(rc_arena *arena, const char *path) {
    char *pattern = rc_arena_array(arena, strlen(path) + 1, 1), *end = pattern;
    int depth = -1;
    for (const char *c = path; *c; c++)
        depth += *c == '/';
    for (const char *c = path; pattern && depth > 0; depth -= *c++ == '/') {
        if (*c < '0' || *c > '9')
            *end++ = *c;
        else if (end == pattern || end[-1] != '*')
            *end++ = '*';
    }
    return pattern ? pattern : "";
}

/* Groups side by side whose actions differ in length are episodes, whatever they are called. */
bool rc_refuse_hidden_episodes(const rc_tree *tree, const rc_contents *contents, rc_error *error) {
    const rc_array *first = NULL;
    for (const rc_entry *e = contents->entries; e < contents->entries + contents->count; e++) {
        if (!rc_names_actions(e->name) || !strchr(e->name, '/') || e->array.rows < 2)
            continue;
        if (first && abs(first->rows - e->array.rows) > 1)
            return rc_fail(error, RC_ERROR_DATA,
                           "%s: %s and %s look like two episodes; say which groups are, in a spec, "
                           "with a pattern such as layout: {groups: \"%s*\"}",
                           tree->file->path, first->path, e->array.path,
                           parent_pattern(tree->arena, first->path));
        first = first ? first : &e->array;
    }
    return true;
}

/* Numbered groups of an unknown name are parts of one episode if streams lie beside them. */
static bool stands_alone(const rc_tree *tree, rc_names candidates, const char *leader, int32_t rows,
                         bool *alone, rc_error *error) {
    rc_names series = {0};
    for (size_t i = 0; i < candidates.count; i++)
        if (same_series(leader, candidates.names[i]) &&
            !rc_names_add(&series, candidates.names[i], tree->arena, error))
            return false;
    rc_names_sort(series);
    rc_contents beside;
    if (!rc_contents_list(tree, &RC_WHOLE_FILE, series, &beside, error))
        return false;
    *alone = true;
    for (const rc_entry *e = beside.entries; e < beside.entries + beside.count; e++) {
        int32_t own = e->array.rows;
        bool is_short = own < 2 || (series.count > 1 && own < rows / 2 && own < RC_TELLING_ROWS);
        bool is_summary = (size_t)own == series.count && !rc_names_actions(e->name) && own != rows;
        *alone &= e->array.holds > RC_HOLDS_TABLE || is_short || is_summary;
    }
    return true;
}

bool rc_groups_guess(const rc_tree *tree, const char **stream, rc_error *error) {
    rc_names candidates;
    bool has_dataset;
    *stream = NULL;
    if (!list_candidates(tree, "*", &candidates, &has_dataset, error))
        return false;
    const char *refused = "";
    /* Twice: those that are named as episodes come first. */
    for (size_t i = 0; i < 2 * candidates.count && !*stream; i++) {
        rc_location episode = location_of(candidates.names[i % candidates.count]);
        rc_series_kind kind = rc_series_kind_of(episode.name);
        rc_node_kind node;
        rc_contents contents = {0};
        if (!is_numbered(episode.group) ||
            kind != (i < candidates.count ? RC_SERIES_EPISODES : RC_SERIES_UNKNOWN) ||
            same_series(refused, episode.group))
            continue;
        if (!rc_tree_kind(tree, episode.group, &node, error) ||
            (node == RC_NODE_GROUP &&
             !rc_contents_list(tree, &episode, (rc_names){0}, &contents, error)))
            return false;
        const rc_entry *principal = rc_contents_principal(&contents);
        bool alone = true;
        if (principal && kind == RC_SERIES_UNKNOWN &&
            !stands_alone(tree, candidates, episode.group, principal->array.rows, &alone, error))
            return false;
        if (principal && alone && !rc_refuse_hidden_episodes(tree, &contents, error))
            return false;
        if (principal && alone)
            *stream = principal->name;
        else if (principal)
            refused = episode.group;
    }
    return true;
}

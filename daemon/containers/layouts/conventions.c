#include "daemon/containers/layouts/conventions.h"

#include "daemon/base/naming.h"
#include "daemon/base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

const rc_marker rc_markers[] = {
    {RC_LAYOUT_ENDS, "episode_ends"},
    {RC_LAYOUT_ENDS, "meta/episode_ends"},
    {RC_LAYOUT_IDS, "episode_index"},
    {RC_LAYOUT_IDS, "episode_id"},
    {RC_LAYOUT_IDS, "episode_ids"},
    {RC_LAYOUT_IDS, "episode_idx"},
    {RC_LAYOUT_IDS, "episode"},
    {RC_LAYOUT_IDS, "traj_id"},
    {RC_LAYOUT_IDS, "traj_ids"},
    {RC_LAYOUT_IDS, "trajectory_id"},
    {RC_LAYOUT_IDS, "traj_index"},
    {RC_LAYOUT_IDS, "traj_idx"},
    {RC_LAYOUT_IDS, "ep_id"},
    {RC_LAYOUT_IDS, "ep_idx"},
    {RC_LAYOUT_IDS, "ep_index"},
    {RC_LAYOUT_STARTS, "is_first"},
    {RC_LAYOUT_STARTS, "episode_starts"},
    {RC_LAYOUT_FLAGS, "terminals"},
    {RC_LAYOUT_FLAGS, "timeouts"},
    {RC_LAYOUT_FLAGS, "terminations"},
    {RC_LAYOUT_FLAGS, "truncations"},
    {RC_LAYOUT_FLAGS, "terminated"},
    {RC_LAYOUT_FLAGS, "truncated"},
    {RC_LAYOUT_FLAGS, "dones"},
    {RC_LAYOUT_FLAGS, "done"},
    {RC_LAYOUT_FLAGS, "terminal"},
    {RC_LAYOUT_FLAGS, "timeout"},
    {RC_LAYOUT_FLAGS, "termination"},
    {RC_LAYOUT_FLAGS, "truncation"},
    {RC_LAYOUT_FLAGS, "is_last"},
    {RC_LAYOUT_FLAGS, "is_terminal"},
    {RC_LAYOUT_FLAGS, "is_done"},
    {RC_LAYOUT_FLAGS, "next.done"},
    {RC_LAYOUT_FLAGS, "dones_float"},
    {RC_LAYOUT_FLAGS, "~not_dones"},
    {RC_LAYOUT_FLAGS, "~not_done"},
    {RC_LAYOUT_FLAGS, "~non_terminals"},
    {RC_LAYOUT_FLAGS, "~non_terminal"},
    {RC_LAYOUT_LENGTHS, "episode_lengths"},
    {RC_LAYOUT_LENGTHS, "traj_lengths"},
    {RC_LAYOUT_LENGTHS, "episode_length"},
    {RC_LAYOUT_LENGTHS, "episode_len"},
    {RC_LAYOUT_LENGTHS, "ep_len"},
    {RC_LAYOUT_LENGTHS, "ep_lens"},
    {RC_LAYOUT_LENGTHS, "ep_lengths"},
    {RC_LAYOUT_OFFSETS, "episode_offsets"},
    {RC_LAYOUT_OFFSETS, "episode_offset"},
    {RC_LAYOUT_OFFSETS, "ep_offsets"},
    {RC_LAYOUT_OFFSETS, "ep_offset"},
    {RC_LAYOUT_RESTARTS, "frame_index"},
    {RC_LAYOUT_RESTARTS, "frame_idx"},
    {RC_LAYOUT_RESTARTS, "step_index"},
    {RC_LAYOUT_RESTARTS, "step_idx"},
    {RC_LAYOUT_RESTARTS, "episode_step"},
    {RC_LAYOUT_RESTARTS, "timestep"},
    {RC_LAYOUT_RESTARTS, "timesteps"},
    {RC_LAYOUT_IDS, "track_id"},
    {RC_LAYOUT_IDS, "obj_id"},
    {0},
};

/* The last two are TorchRL's. */
const char *const rc_marker_groups[] = {"meta", "metadata", "next", "collector", NULL};

/* The first row that has one of a name's words counts. Those marked so may be its group's too. */
static const struct {
    rc_hint hint;
    bool in_group;
    const char *words;
} hints[] = {
    {RC_HINT_PART, false,
     "reward rewards return returns success phase stage subtask sub skill gait cycle contact "
     "contacts gripper grasp button trigger sync key keyframe keyframes waypoint waypoints goal"},
    {RC_HINT_ENDS, false,
     "done dones notdone terminal terminals nonterminal terminate terminated termination "
     "terminations truncated truncation truncations timeout timeouts eos eoe"},
    {RC_HINT_EPISODES, false,
     "episode episodes ep eps traj trajs trajectory trajectories demo demos rollout rollouts trial "
     "trials run runs attempt clip session"},
    {RC_HINT_PART, true, "cam camera image rgb video valid dropped seq"},
    {RC_HINT_WEAK, false,
     "first last start starts begin end ends new reset resets boundary boundaries mask masks cont "
     "continue continues discount discounts alive offset offsets len lens length lengths "
     "step steps timestep timesteps frame t tick time times timestamp timestamps clock elapsed"},
    {RC_HINT_WEAK, true, "episode episodes"},
};

/* Beside the flags among the markers. */
static const struct {
    const char *name;
    rc_role role;
} roles[] = {
    {"success", RC_ROLE_LAST},      {"is_success", RC_ROLE_LAST},
    {"next.success", RC_ROLE_LAST}, {"fail", RC_ROLE_LAST},
    {"solved", RC_ROLE_LAST},       {"compress_len", RC_ROLE_ACROSS}, /* Mobile ALOHA */
};

static const char *const has_next[] = {"obs", "observation", "observations", "state", "states"};

static const struct {
    const char *word;
    rc_series_kind kind;
} series[] = {
    {"demo", RC_SERIES_EPISODES},       {"episode", RC_SERIES_EPISODES},
    {"ep", RC_SERIES_EPISODES},         {"traj", RC_SERIES_EPISODES},
    {"trajectory", RC_SERIES_EPISODES}, {"trial", RC_SERIES_EPISODES},
    {"rollout", RC_SERIES_EPISODES},    {"run", RC_SERIES_EPISODES},
    {"cam", RC_SERIES_PARTS},           {"camera", RC_SERIES_PARTS},
    {"sensor", RC_SERIES_PARTS},        {"imu", RC_SERIES_PARTS},
    {"arm", RC_SERIES_PARTS},           {"robot", RC_SERIES_PARTS},
    {"joint", RC_SERIES_PARTS},         {"finger", RC_SERIES_PARTS},
};

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const char *past_separators(const char *name) {
    while (*name == '_' || *name == '-' || *name == '.' || *name == ' ' || *name == ',')
        name++;
    return name;
}

bool rc_same_name(const char *a, const char *b) {
    for (;; a++, b++) {
        a = past_separators(a), b = past_separators(b);
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b;
    }
}

bool rc_is_one_of(const char *name, const char *const *names) {
    while (*names && !rc_same_name(name, *names))
        names++;
    return *names != NULL;
}

rc_hint rc_hint_of(const char *path) {
    for (size_t i = 0; i < COUNT(hints); i++)
        if (rc_name_has(hints[i].in_group ? path : rc_last_part(path), hints[i].words))
            return hints[i].hint;
    return RC_HINT_NONE;
}

#define NEXT "next"

static bool is_separator(char c) {
    return c && strchr("_-./", c);
}

/* From `from` on; NULL if it is not there. */
static const char *find_next(const char *name, const char *from) {
    const char *at = strcasestr(from, NEXT);
    while (at && ((at > name && isalpha((unsigned char)at[-1]) && !isupper((unsigned char)*at)) ||
                  islower((unsigned char)at[strlen(NEXT)])))
        at = strcasestr(at + 1, NEXT);
    return at;
}

bool rc_names_next_of(const char *name, const char *partner) {
    for (const char *at = name; (at = find_next(name, at)); at++) {
        const char *rest = at + strlen(NEXT);
        size_t head = (size_t)(at - name);
        if (head > 0 && is_separator(at[-1]) && (!*rest || (*rest == '/' && at[-1] != '/')))
            head--;
        else
            rest += is_separator(*rest);
        if (strncmp(name, partner, head) == 0 && strcasecmp(rest, partner + head) == 0)
            return true;
    }
    return false;
}

static bool names_next_state(const char *name) {
    for (const char *at = name; (at = find_next(name, at)); at++) {
        const char *rest = at + strlen(NEXT) + is_separator(at[strlen(NEXT)]);
        size_t length = strcspn(rest, "/.");
        for (size_t i = 0; i < COUNT(has_next); i++)
            if (length == strlen(has_next[i]) && strncasecmp(rest, has_next[i], length) == 0)
                return true;
    }
    return false;
}

rc_role rc_role_of(const char *path) {
    const char *name = rc_last_part(path);
    if (names_next_state(path))
        return RC_ROLE_NEXT;
    for (size_t i = 0; i < COUNT(roles); i++)
        if (strcmp(name, roles[i].name) == 0)
            return roles[i].role;
    for (const rc_marker *marker = rc_markers; marker->kind; marker++)
        if (rc_same_name(name, rc_marker_path(marker->name)))
            return rc_layouts[marker->kind].marks == RC_MARKS_LAST_ROW    ? RC_ROLE_LAST
                   : rc_layouts[marker->kind].marks == RC_MARKS_FIRST_ROW ? RC_ROLE_FIRST
                                                                          : RC_ROLE_NONE;
    return RC_ROLE_NONE;
}

bool rc_names_actions(const char *path) {
    return strcmp(rc_last_part(path), "actions") == 0 || strcmp(rc_last_part(path), "action") == 0;
}

bool rc_names_tracks(const char *path) {
    return strcmp(rc_last_part(path), "track_id") == 0 || strcmp(rc_last_part(path), "obj_id") == 0;
}

rc_series_kind rc_series_kind_of(const char *name) {
    size_t length = 0;
    while (isalpha((unsigned char)name[length]))
        length++;
    for (size_t i = 0; i < COUNT(series); i++)
        if (length == strlen(series[i].word) && strncasecmp(name, series[i].word, length) == 0)
            return series[i].kind;
    return RC_SERIES_UNKNOWN;
}

const char *rc_number_suffix(const char *name) {
    const char *suffix = strrchr(name, '_');
    return suffix && suffix != name && suffix[1] && !suffix[1 + strspn(suffix + 1, "0123456789")]
               ? suffix
               : NULL;
}

#include "daemon/containers/layouts/metadata.h"

#include "daemon/base/limits.h"
#include "daemon/base/text.h"
#include "daemon/containers/layouts/conventions.h"
#include "daemon/containers/layouts/environment.h"
#include "daemon/files/access_log.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef enum fact {
    UNREAD, /* too vague to be believed, as `dt`, which may be the step of the physics */
    RECORD,
    RATE,
    SURE_RATE,
    ENVIRONMENT,
    SAMPLES,
    TASK,
    ACTION_MODE,
    QUATERNION_ORDER
} fact;

/* Names match as rc_same_name has it. With a `key` the attribute is JSON. Later rows win. */
static const struct attribute {
    fact fact;
    rc_quantity quantity;
    const char *const *names;
    const char *key;
} attributes[] = {
#define NAMES(...) .names = ((const char *const[]){__VA_ARGS__, NULL})
    {RECORD, RC_QUANTITY_NONE, NAMES(RC_RECORD_ATTRIBUTE), .key = "hz"},
    {RATE, RC_QUANTITY_RATE,
     NAMES("fps", "frame_rate", "frames_per_second", "control_hz", "control_freq",
           "control_frequency", "control_rate", "ctrl_freq", "rate_hz", "freq_hz", "frequency_hz",
           "record_hz", "recording_hz", "record_fps")},
    {SURE_RATE, RC_QUANTITY_RATE, NAMES("hz")},
    {ENVIRONMENT, RC_QUANTITY_NONE, NAMES("env_info", "env_args")},
    {UNREAD, RC_QUANTITY_RATE,
     NAMES("frequency", "freq", "rate", "sample_rate", "sampling_rate", "sample_rate_hz",
           "sampling_freq", "sampling_frequency", "fs")},
    {UNREAD, RC_QUANTITY_PERIOD,
     NAMES("dt", "control_dt", "ctrl_dt", "step_dt", "timestep", "control_timestep", "period")},
    {SAMPLES, RC_QUANTITY_LENGTH, NAMES("num_samples")}, /* robomimic and its relatives */
    {UNREAD, RC_QUANTITY_LENGTH,
     NAMES("total", "total_steps", "total_samples", "total_frames", "length", "n_rows", "num_rows",
           "episode_len", "episode_length", "ep_len", "ep_length", "traj_len", "traj_length",
           "trajectory_length", "num_steps", "n_steps", "num_timesteps", "n_timesteps", "timesteps",
           "steps", "step_count", "num_frames", "n_frames", "frame_count", "n_samples")},
    {UNREAD, RC_QUANTITY_EPISODES,
     NAMES("num_demos", "n_demos", "num_episodes", "n_episodes", "total_episodes")},
    {TASK, RC_QUANTITY_NONE, NAMES("task")},
    {TASK, RC_QUANTITY_NONE, NAMES("language_instruction")},
    {TASK, RC_QUANTITY_NONE, NAMES("current_task")},                                /* DROID */
    {TASK, RC_QUANTITY_NONE, NAMES("problem_info"), .key = "language_instruction"}, /* LIBERO */
    {TASK, RC_QUANTITY_NONE, NAMES("ep_meta"), .key = "lang"},                      /* RoboCasa */
    {ACTION_MODE, RC_QUANTITY_NONE,
     NAMES("control_mode", "action_mode", "action_space", "action_type")},
    {QUATERNION_ORDER, RC_QUANTITY_NONE,
     NAMES("quaternion_order", "quaternion_format", "quaternion_convention", "quat_order",
           "quat_format", "quat_convention")},
};

enum { ATTRIBUTE_COUNT = sizeof attributes / sizeof *attributes };

static const struct attribute *find_attribute(const char *name) {
    for (const struct attribute *a = attributes; a < attributes + ATTRIBUTE_COUNT; a++)
        if (rc_is_one_of(name, a->names))
            return a;
    return NULL;
}

rc_quantity rc_quantity_of(const char *name) {
    const struct attribute *attribute = find_attribute(name);
    return attribute ? attribute->quantity : RC_QUANTITY_NONE;
}

bool rc_states_rate(const char *name) {
    const struct attribute *attribute = find_attribute(name);
    return attribute && (attribute->fact == RATE || attribute->fact == SURE_RATE);
}

/* Replaces `text` with what its JSON has under `key`, or with NULL. */
static bool look_inside(rc_arena *scratch, const char *key, const char **text) {
    json_t *root;
    if (!rc_python_json_parse(*text, &root))
        return false;
    json_t *value = json_object_get(root, key);
    bool found = json_is_string(value) || json_is_number(value);
    *text = !found                  ? NULL
            : json_is_string(value) ? rc_arena_format(scratch, "%s", json_string_value(value))
                                    : rc_arena_format(scratch, "%.17g", json_number_value(value));
    json_decref(root);
    return !found || *text;
}

static double within_range(double number) {
    return number >= RC_MIN_HZ && number <= RC_MAX_HZ ? number : 0;
}

/* 0 unless it is a number in a rate's range. */
static double positive_number(const char *text) {
    char *rest = NULL;
    double number = text ? strtod(text, &rest) : 0;
    return rest && !*rest ? within_range(number) : 0;
}

typedef struct metadata_reader {
    rc_tree tree; /* with a scratch arena */
    rc_arena *keep;
    rc_metadata *metadata;
    bool has_rate; /* from an attribute of this group */
} metadata_reader;

/* One that cannot be read, such as "30 Hz", still hides those above it, which may be wrong here.
 * A resampled file's record has the true rate, whatever else it has kept. */
static void take_rate(metadata_reader *r, double hz) {
    if (!r->metadata->is_resampled)
        r->metadata->hz = hz;
    r->has_rate = true;
}

/* Isaac Lab went from wxyz to xyzw with version 1. Other recorders have such an attribute too. */
static bool read_environment(metadata_reader *r, const char *text, rc_error *error) {
    json_t *root;
    if (!rc_python_json_parse(text, &root))
        return rc_fail_memory(error);
    double hz = rc_environment_hz(root);
    if (!isnan(hz))
        take_rate(r, within_range(hz));
    r->metadata->has_delta_actions |= rc_environment_has_delta_actions(root);
    bool is_isaac_lab = rc_environment_is_isaac_lab(root);
    json_decref(root);
    const char *version = NULL;
    if (is_isaac_lab && !rc_tree_attribute(&r->tree, "", "format_version", &version, error))
        return false;
    if (positive_number(version) == 1)
        r->metadata->quaternion = RC_KIND_QUAT_XYZW;
    return true;
}

static bool take(metadata_reader *r, fact what, const char *text, rc_error *error) {
    rc_metadata *metadata = r->metadata;
    double number = positive_number(text);
    switch (what) {
    case RECORD:
        metadata->is_resampled |= number > 0;
        metadata->hz = number > 0 ? number : metadata->hz;
        return true;
    case RATE: /* Of a camera's `fps` and another `control_hz`, either may be the rows' rate. */
        take_rate(r, r->has_rate && (metadata->hz == 0 || rc_rates_differ(number, metadata->hz))
                         ? 0
                         : number);
        return true;
    case SURE_RATE:
        take_rate(r, number);
        return true;
    case ENVIRONMENT:
        return !text || read_environment(r, text, error);
    case SAMPLES:
        metadata->samples = number;
        return true;
    case TASK:
        return !text || !*text || (metadata->task = rc_arena_format(r->keep, "%s", text)) ||
               rc_fail_memory(error);
    case ACTION_MODE:
        metadata->has_delta_actions |= text && strcasestr(text, "delta");
        return true;
    case QUATERNION_ORDER:
        if (text && (rc_same_name(text, "xyzw") || rc_same_name(text, "wxyz")))
            metadata->quaternion =
                rc_same_name(text, "xyzw") ? RC_KIND_QUAT_XYZW : RC_KIND_QUAT_WXYZ;
        return true;
    case UNREAD:
        break;
    }
    return true;
}

static bool read_attribute(metadata_reader *r, const char *group, const char *name,
                           const struct attribute *attribute, rc_error *error) {
    const char *text;
    if (!rc_tree_attribute(&r->tree, group, name, &text, error))
        return false;
    if (text && attribute->key && !look_inside(r->tree.arena, attribute->key, &text))
        return rc_fail_memory(error);
    return take(r, attribute->fact, text, error);
}

bool rc_metadata_read(const rc_tree *tree, const char *group, rc_metadata *metadata,
                      rc_error *error) {
    rc_arena scratch = {0};
    metadata_reader r = {{tree->store, tree->file, &scratch}, tree->arena, metadata, false};
    rc_names present;
    bool ok = rc_tree_list_attributes(&r.tree, group, &present, error);
    for (const struct attribute *a = attributes; a < attributes + ATTRIBUTE_COUNT; a++)
        for (size_t i = 0; ok && a->fact != UNREAD && i < present.count; i++)
            ok = !rc_is_one_of(present.names[i], a->names) ||
                 read_attribute(&r, group, present.names[i], a, error);
    rc_arena_free(&scratch);
    return ok;
}

static bool read_text(const rc_file *file, char **text, rc_error *error) {
    int fd;
    if (!(*text = calloc(file->version.size + 1, 1)))
        return rc_fail_memory(error);
    if (!rc_file_open(file, &fd, error))
        return false;
    const char *fault = rc_file_read(file->path, fd, *text, file->version.size, 0);
    close(fd);
    return !fault || rc_fail(error, RC_ERROR_DATA, "%s: %s", file->path, fault);
}

/* ManiSkill's files have no attributes, but a JSON file of the same stem. */
static bool read_sidecar(const rc_tree *tree, rc_metadata *metadata, rc_error *error) {
    const char *path = tree->file->path;
    rc_file sidecar = {.path = rc_arena_format(tree->arena, "%.*s.json",
                                               (int)(rc_path_ending(path) - path), path)};
    if (!sidecar.path)
        return rc_fail_memory(error);
    bool exists = rc_file_read_version(&sidecar, error);
    rc_access_log_add(&sidecar, exists);
    if (!exists)
        return error->status == RC_ERROR_DATA;
    char *text;
    json_t *root = NULL;
    bool ok = read_text(&sidecar, &text, error) &&
              (rc_python_json_parse(text, &root) || rc_fail_memory(error));
    metadata->has_delta_actions |= rc_environment_has_delta_actions(root);
    json_decref(root);
    free(text);
    return ok;
}

bool rc_metadata_above(const rc_tree *tree, const char *group, rc_inheritance *above,
                       rc_error *error) {
    size_t length = (size_t)(rc_last_part(group) - group);
    if (above->parent && strlen(above->parent) == length &&
        strncmp(above->parent, group, length) == 0)
        return true;
    *above = (rc_inheritance){.parent = rc_arena_format(tree->arena, "%.*s", (int)length, group)};
    if (!above->parent)
        return rc_fail_memory(error);
    for (size_t end = 0; end <= length; end++) {
        if (end > 0 && group[end] != '/')
            continue;
        const char *ancestor = rc_arena_format(tree->arena, "%.*s", (int)end, group);
        if (!(ancestor ? rc_metadata_read(tree, ancestor, &above->metadata, error)
                       : rc_fail_memory(error)))
            return false;
    }
    return strncmp(group, "traj_", strlen("traj_")) != 0 ||
           read_sidecar(tree, &above->metadata, error);
}

bool rc_metadata_of_episode(const rc_tree *tree, const char *group, rc_inheritance *above,
                            rc_metadata *metadata, rc_error *error) {
    if (!rc_metadata_above(tree, group, above, error))
        return false;
    *metadata = above->metadata;
    metadata->samples = 0;
    return !*group || rc_metadata_read(tree, group, metadata, error);
}

bool rc_metadata_restate(const rc_tree *tree, const char *path, const char *name, double hz,
                         bool *changes, const char **text, rc_error *error) {
    const struct attribute *attribute = find_attribute(name);
    bool is_json = attribute && attribute->fact == ENVIRONMENT;
    rc_metadata metadata = {0};
    *text = NULL;
    if (attribute && (is_json || rc_states_rate(name)) &&
        !read_attribute(&(metadata_reader){*tree, tree->arena, &metadata, false}, path, name,
                        attribute, error))
        return false;
    *changes = metadata.hz != 0 && metadata.hz != hz;
    return !*changes || !is_json ||
           (rc_tree_attribute(tree, path, name, text, error) &&
            ((*text = rc_environment_restate(tree->arena, *text, hz)) || rc_fail_memory(error)));
}

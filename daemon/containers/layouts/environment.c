#include "daemon/containers/layouts/environment.h"

#include "daemon/base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In place, and outside strings. */
static void blank_python_constants(char *text) {
    bool quoted = false;
    for (char *c = text; *c; c++) {
        if (quoted && *c == '\\' && c[1])
            c++;
        else if (*c == '"')
            quoted = !quoted;
        else if (!quoted && strncmp(c, "NaN", 3) == 0)
            *(char *)memset(c, ' ', 3) = '0';
        else if (!quoted && strncmp(c, "Infinity", 8) == 0)
            *(char *)memset(c, ' ', 8) = '0';
    }
}

bool rc_python_json_parse(const char *text, json_t **root) {
    char *copy = strdup(text);
    *root = NULL;
    if (!copy)
        return false;
    blank_python_constants(copy);
    *root = json_loads(copy, JSON_DECODE_INT_AS_REAL, NULL);
    free(copy);
    return true;
}

static double number_of(const json_t *value) {
    char *rest = NULL;
    double number =
        json_is_string(value) ? strtod(json_string_value(value), &rest) : json_number_value(value);
    return (rest && *rest) || isnan(number) ? 0 : number;
}

static const json_t *control_freq(const json_t *root) {
    const json_t *arguments = json_object_get(root, "env_kwargs");
    const json_t *value = json_object_get(arguments ? arguments : root, "control_freq");
    return json_is_null(value) ? NULL : value;
}

static double simulation(const json_t *root, const char *key) {
    return number_of(json_object_get(json_object_get(root, "sim_args"), key));
}

/* So that a `dt` of 1/60 and a `decimation` of 2 give just 30. */
static double without_rounding_error(double number) {
    char text[32];
    snprintf(text, sizeof text, "%.14g", number);
    return strtod(text, NULL);
}

double rc_environment_hz(const json_t *root) {
    double period = simulation(root, "dt") * simulation(root, "decimation");
    return control_freq(root) ? number_of(control_freq(root))
           : period > 0       ? without_rounding_error(1 / period)
                              : NAN;
}

static bool has_text(const json_t *object, const char *key, const char *part) {
    const char *text = json_string_value(json_object_get(object, key));
    return text && strstr(text, part);
}

/* robosuite 1.5 reads `input_type`, and earlier releases `control_delta`. Without either its arms'
 * controllers take deltas. `is_alone` is false for the parts of a composite, where a torso that the
 * robot lacks may keep that default. */
static bool takes_deltas(const json_t *controller, bool is_alone) {
    const json_t *delta = json_object_get(controller, "control_delta");
    if (json_object_get(controller, "input_type"))
        return has_text(controller, "input_type", "delta");
    return delta ? json_is_true(delta)
                 : has_text(controller, "type", "OSC_POS") ||
                       has_text(controller, "type", "IK_POSE") ||
                       (is_alone && has_text(controller, "type", "JOINT_POSITION"));
}

/* NOLINTNEXTLINE(misc-no-recursion): jansson limits the depth */
static bool has_delta_controller(json_t *value, bool is_alone) {
    const char *key;
    size_t index;
    json_t *inner;
    json_array_foreach(value, index, inner) {
        if (has_delta_controller(inner, is_alone))
            return true;
    }
    json_object_foreach(value, key, inner) {
        if (has_delta_controller(inner, strcmp(key, "controller_configs") == 0))
            return true;
    }
    return takes_deltas(value, is_alone);
}

/* ManiSkill names each episode's controller, as in pd_ee_delta_pose. */
static bool has_delta_episode(const json_t *episodes) {
    for (size_t i = 0; i < json_array_size(episodes); i++)
        if (has_text(json_array_get(episodes, i), "control_mode", "delta"))
            return true;
    return false;
}

/* Isaac Lab records no controller, but names its relative ones, as in Isaac-Lift-Franka-IK-Rel-v0.
 */
bool rc_environment_has_delta_actions(const json_t *root) {
    return has_text(root, "env_name", "-Rel-") ||
           has_delta_episode(json_object_get(root, "episodes")) ||
           has_text(json_object_get(json_object_get(root, "env_info"), "env_kwargs"),
                    "control_mode", "delta") ||
           has_delta_controller((json_t *)root, false);
}

/* It gives itself robomimic's type for Gym environments, and none of their arguments. */
bool rc_environment_is_isaac_lab(const json_t *root) {
    return json_object_get(root, "sim_args") || has_text(root, "env_name", "Isaac-") ||
           (number_of(json_object_get(root, "type")) == 2 && !json_object_get(root, "env_kwargs"));
}

/* Of the numbers under this key at any depth, it changes the one that gives the rate. */
static const char *replace_number(rc_arena *arena, const char *text, const char *key, double number,
                                  double hz) {
    for (const char *at = text; (at = strstr(at, key));) {
        at += strlen(key);
        at += strspn(at, " \t\r\n:\"");
        const char *changed =
            rc_arena_format(arena, "%.*s%s%s", (int)(at - text), text, rc_number_text(number).text,
                            at + strspn(at, "0123456789.eE+-"));
        json_t *root;
        if (!changed || !rc_python_json_parse(changed, &root))
            return NULL;
        double stated = rc_environment_hz(root);
        json_decref(root);
        if (fabs(stated / hz - 1) < 1e-12)
            return changed;
    }
    return text;
}

/* The physics keeps its step, unless no whole number of those makes the new period. */
const char *rc_environment_restate(rc_arena *arena, const char *text, double hz) {
    json_t *root;
    if (!rc_python_json_parse(text, &root))
        return NULL;
    bool has_freq = control_freq(root) != NULL;
    double steps = without_rounding_error(1 / (hz * simulation(root, "dt"))),
           dt = 1 / (hz * simulation(root, "decimation"));
    json_decref(root);
    return has_freq                ? replace_number(arena, text, "\"control_freq\"", hz, hz)
           : steps == round(steps) ? replace_number(arena, text, "\"decimation\"", steps, hz)
                                   : replace_number(arena, text, "\"dt\"", dt, hz);
}

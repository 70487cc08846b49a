#include "daemon/statistics/statistics.h"

#include "daemon/base/text.h"
#include "daemon/spec/validation.h"
#include "daemon/statistics/cache.h"
#include "daemon/statistics/record.h"
#include "daemon/statistics/scales.h"
#include "daemon/statistics/stats_file.h"
#include "daemon/statistics/training.h"

#include <stdlib.h>
#include <string.h>

/* The statistics of one output for one item. Items that are measured together share `numbers`. */
typedef struct answer {
    rc_findings findings;
    const char *file; /* NULL if they were measured */
    bool shared;      /* with an earlier answer */
} answer;

struct rc_statistics {
    rc_transform_plans *plans;
    const rc_spec *spec;
    rc_statistics_tools tools;
    bool use_files;
    rc_stats_file *files; /* each item's own, and last the spec's */
    answer **answers;     /* for each output NULL, or an array over the items */
    rc_training training;
    char *text;
    rc_arena arena;
};

/* Each once, however many items name it. */
static bool open_files(rc_statistics *s, rc_error *error) {
    const rc_spec *spec = s->spec;
    if (spec->stats_text)
        return rc_stats_file_of_argument((rc_spec_context){spec, &s->arena, error},
                                         &s->files[spec->item_count]);
    rc_stats_amount amount = {0};
    json_t *positions = json_object();
    bool ok = true;
    for (int32_t i = 0; ok && i <= spec->item_count; i++) {
        const char *name = i < spec->item_count ? spec->items[i].stats : spec->stats;
        const json_t *earlier = json_object_get(positions, name);
        if (earlier) {
            s->files[i] = s->files[json_integer_value(earlier)];
            json_incref(s->files[i].root);
        } else if (name) {
            ok = rc_stats_file_open((rc_spec_context){spec, &s->arena, error}, name, &amount,
                                    &s->files[i]) &&
                 (json_object_set_new_nocheck(positions, name, json_integer(i)) == 0 ||
                  rc_fail_memory(error));
        }
    }
    json_decref(positions);
    return ok;
}

bool rc_statistics_open(rc_transform_plans *plans, rc_statistics_tools tools, bool use_files,
                        rc_statistics **opened, rc_error *error) {
    const rc_spec *spec = plans->spec;
    rc_statistics *s = calloc(1, sizeof *s);
    if (!s)
        return rc_fail_memory(error);
    *s = (rc_statistics){.plans = plans, .spec = spec, .tools = tools, .use_files = use_files};
    s->training = (rc_training){plans, .keeps_own_files = use_files};
    s->files = rc_arena_array(&s->arena, (size_t)spec->item_count + 1, sizeof *s->files);
    s->answers = rc_arena_array(&s->arena, (size_t)spec->output_count, sizeof(answer *));
    bool ok =
        ((s->files && s->answers) || rc_fail_memory(error)) && (!use_files || open_files(s, error));
    if (ok)
        *opened = s;
    else
        rc_statistics_close(s);
    return ok;
}

void rc_statistics_close(rc_statistics *s) {
    if (!s)
        return;
    for (int32_t i = 0; s->files && i <= s->spec->item_count; i++)
        json_decref(s->files[i].root);
    for (int32_t output = 0; s->answers && output < s->spec->output_count; output++)
        for (int32_t item = 0; s->answers[output] && item < s->spec->item_count; item++)
            json_decref(s->answers[output][item].findings.numbers);
    free(s->text);
    rc_training_free(&s->training);
    rc_arena_free(&s->arena);
    free(s);
}

static rc_channels channels_of(const rc_transform_plan *plan) {
    return rc_output_channels(plan->output, plan->example);
}

/* Items are measured together unless their shapes or their own statistics files set them apart. */
static bool belong_together(const rc_spec *spec, const rc_transform_plan *a,
                            const rc_transform_plan *b) {
    if (!a->example || !b->example || a->program.columns != b->program.columns)
        return false;
    rc_channels x = channels_of(a), y = channels_of(b);
    return x.count == y.count && x.plane_lines == y.plane_lines &&
           rc_same_text(spec->items[a->example->item].stats, spec->items[b->example->item].stats);
}

static bool measure(rc_statistics *s, int32_t output, int32_t item, rc_error *error) {
    const rc_spec *spec = s->spec;
    const rc_transform_plan *plans = s->plans->outputs[output], *plan = &plans[item];
    answer *answers = s->answers[output];
    for (int32_t other = 0; other < item; other++) {
        if (!answers[other].file && belong_together(spec, plan, &plans[other])) {
            answers[item] = (answer){answers[other].findings, NULL, true};
            json_incref(answers[item].findings.numbers);
            return true;
        }
    }
    rc_transform_plans *training;
    if (!rc_training_plans(&s->training, s->tools, &training, error) ||
        !rc_transform_plans_need(training, output, error))
        return false;
    const rc_transform_plan **members =
        rc_arena_array(&s->arena, (size_t)spec->item_count, sizeof(const rc_transform_plan *));
    if (!members)
        return rc_fail_memory(error);
    bool any = false;
    for (int32_t other = 0; other < spec->item_count; other++) {
        const rc_transform_plan *candidate = &training->outputs[output][other];
        members[other] =
            belong_together(spec, plan, candidate) && !rc_training_repeats(&s->training, other)
                ? candidate
                : NULL;
        any |= members[other] != NULL;
    }
    if (!any)
        return rc_spec_fail(spec, spec->items[item].line, error,
                            "the train part has no episode to give the statistics of %s; give it "
                            "a statistics file as `stats`",
                            plan->title);
    rc_statistics_pass pass = {plan->output->name,
                               training->index,
                               members,
                               plan->program.columns,
                               channels_of(plan),
                               plan->example->streams[plan->output->from[0]].image !=
                                   RC_IMAGE_NONE};
    return rc_statistics_cache_get(s->tools, spec, &pass, &s->arena, &answers[item].findings,
                                   error);
}

/* Its root is NULL where there is none. */
static const rc_stats_file *file_of(const rc_statistics *s, int32_t item) {
    return &s->files[s->files[item].root ? item : s->spec->item_count];
}

/* An output that is not normalised takes nothing from a file, so there the file may lack it. */
static bool answer_item(rc_statistics *s, int32_t output, int32_t item, rc_error *error) {
    const rc_transform_plan *plan = &s->plans->outputs[output][item];
    answer *own = &s->answers[output][item];
    const rc_stats_file *file = file_of(s, item);
    if (!plan->example || own->findings.numbers)
        return true;
    if (!plan->scales && rc_output_has_pixels(plan->output, plan->example))
        return (own->findings.numbers = json_object()) || rc_fail_memory(error);
    if (!file->root)
        return measure(s, output, item, error);
    if (rc_stats_file_numbers((rc_spec_context){s->spec, &s->arena, error}, file, plan,
                              &own->findings)) {
        own->file = file->path;
        return true;
    }
    return !plan->scales && error->status == RC_ERROR_SPEC && measure(s, output, item, error);
}

static bool answer_output(rc_statistics *s, int32_t output, rc_error *error) {
    if (!s->answers[output])
        s->answers[output] = rc_arena_array(&s->arena, (size_t)s->spec->item_count, sizeof(answer));
    if (!s->answers[output])
        return rc_fail_memory(error);
    bool ok = rc_transform_plans_need(s->plans, output, error);
    for (int32_t item = 0; ok && item < s->spec->item_count; item++)
        ok = answer_item(s, output, item, error);
    return ok;
}

/* Nothing leads from such episodes to those of the other loader, so each would measure its own. */
static bool warn_of_choice(const rc_statistics *s, const answer *answers,
                           rc_diagnostics *diagnostics, bool *warned, rc_error *error) {
    const rc_spec *spec = s->spec;
    bool is_validation = rc_spec_is_validation(spec);
    for (int32_t i = 0; !*warned && s->use_files && i < spec->item_count; i++) {
        const rc_item_spec *item = &spec->items[i];
        bool other_split = item->split && !is_validation && !rc_split_is_training(item->split);
        *warned = (item->select || other_split) && spec->holdout.fraction == 0 &&
                  answers[i].findings.numbers && !answers[i].file;
        if (*warned)
            return rc_warn(diagnostics, error,
                           "the statistics come from the episodes of %s that `%s%s` chooses, "
                           "so a loader of its other episodes would be normalised differently; "
                           "give both the training run's as `stats`",
                           item->path, other_split ? "split: " : "select",
                           other_split ? item->split : "");
    }
    return true;
}

static bool warn_of_weight(const rc_spec *spec, const answer *answers, rc_diagnostics *diagnostics,
                           bool *warned, rc_error *error) {
    for (int32_t i = 0; !*warned && i < spec->item_count; i++) {
        const json_t *numbers = spec->items[i].weight == 0 ? answers[i].findings.numbers : NULL;
        for (int32_t other = 0; numbers && other < spec->item_count; other++)
            *warned |= spec->items[other].weight > 0 && answers[other].findings.numbers == numbers;
        if (*warned)
            return rc_warn(diagnostics, error,
                           "%s has weight 0 and is never drawn, but it enters the statistics "
                           "of the other items; remove it from `data` to leave it out",
                           spec->items[i].path);
    }
    return true;
}

/* Frames have nothing in a statistics file, unless a Normalizer has a stage to run on them. */
static bool has_entry(const rc_statistics *s, int32_t output) {
    const rc_output_spec *own = &s->spec->outputs[output];
    bool has_stages = rc_stages_computing(&own->stages) || own->stages.pad_to;
    for (int32_t item = 0; !has_stages && item < s->spec->item_count; item++)
        if (s->plans->examples[item] && rc_output_has_pixels(own, s->plans->examples[item]))
            return false;
    return rc_transform_plans_is_numeric(s->plans, output);
}

/* A file serves any normalize here, but on the robot it stands for the one that it records. */
static bool warn_of_files(rc_statistics *s, int32_t output, rc_diagnostics *diagnostics,
                          rc_error *error) {
    bool is_numeric = rc_transform_plans_is_numeric(s->plans, output);
    for (int32_t item = 0; is_numeric && item < s->spec->item_count; item++) {
        const rc_stats_file *file = file_of(s, item);
        if (!file->root || !s->plans->examples[item])
            continue;
        /* What has no plan has no statistics, and may still be served. */
        if (!rc_transform_plans_need(s->plans, output, error))
            return error->status == RC_ERROR_SPEC;
        if (!rc_stats_file_warn((rc_spec_context){s->spec, &s->arena, error}, file,
                                &s->plans->outputs[output][item], diagnostics))
            return false;
    }
    return true;
}

bool rc_statistics_scale(rc_statistics *s, rc_diagnostics *diagnostics, rc_error *error) {
    bool warned_of_choice = false, warned_of_weight = !s->plans->index->weights;
    for (int32_t output = 0; output < s->spec->output_count; output++) {
        if (s->spec->outputs[output].stages.normalize_count == 0)
            continue;
        if (!answer_output(s, output, error) ||
            !warn_of_choice(s, s->answers[output], diagnostics, &warned_of_choice, error) ||
            !warn_of_weight(s->spec, s->answers[output], diagnostics, &warned_of_weight, error))
            return false;
        for (int32_t item = 0; item < s->spec->item_count; item++) {
            const answer *own = &s->answers[output][item];
            if (own->findings.numbers &&
                !rc_scales_fill(&s->plans->outputs[output][item], own->findings, own->file,
                                own->shared ? NULL : diagnostics, error))
                return false;
        }
    }
    for (int32_t output = 0; output < s->spec->output_count; output++)
        if (!warn_of_files(s, output, diagnostics, error))
            return false;
    return true;
}

/* Null for an item without episodes. */
static json_t *item_entry(const rc_statistics *s, int32_t output, int32_t item) {
    const rc_transform_plan *plan = &s->plans->outputs[output][item];
    rc_findings findings = s->answers[output][item].findings;
    if (!findings.numbers)
        return json_null();
    json_t *entry = json_copy(findings.numbers);
    json_object_del(entry, RC_FIRST_NAN);
    if (json_object_update_new(entry, rc_record_output(s->spec, plan)) == 0 &&
        (!findings.by_channel ||
         json_object_set_new(entry, "image",
                             json_string(rc_image_kind_names[channels_of(plan).image])) == 0))
        return entry;
    json_decref(entry);
    return NULL;
}

/* The first item's entry; and where the items differ or one has none, all of them under `datasets`.
 */
static json_t *output_entry(const rc_statistics *s, int32_t output) {
    json_t *datasets = json_array(), *first = NULL;
    int failures = 0;
    bool differ = false;
    for (int32_t item = 0; item < s->spec->item_count; item++) {
        failures |= json_array_append_new(datasets, item_entry(s, output, item));
        json_t *entry = json_array_get(datasets, (size_t)item);
        differ |= !json_is_object(entry);
        if (!json_is_object(entry))
            continue;
        first = first ? first : json_copy(entry);
        differ |= !json_equal(first, entry);
        failures |= json_object_set_new(entry, "data", json_string(s->spec->items[item].path));
    }
    failures |= differ ? json_object_set(first, "datasets", datasets) : 0;
    json_decref(datasets);
    if (!failures)
        return first;
    json_decref(first);
    return NULL;
}

static bool write_text(rc_statistics *s, rc_error *error) {
    json_t *root = json_pack("{s:i, s:i, s:{}}", "version", RC_STATS_VERSION, "dataset_count",
                             s->spec->item_count, "outputs");
    bool ok = true;
    for (int32_t output = 0; ok && output < s->spec->output_count; output++)
        ok = !has_entry(s, output) ||
             (answer_output(s, output, error) &&
              (json_object_set_new(json_object_get(root, "outputs"), s->spec->outputs[output].name,
                                   output_entry(s, output)) == 0 ||
               rc_fail_memory(error)));
    s->text = ok ? json_dumps(root, JSON_INDENT(1)) : NULL;
    json_decref(root);
    return ok && (s->text || rc_fail_memory(error));
}

bool rc_statistics_text(rc_statistics *s, const char **text, rc_error *error) {
    bool ok = s->text || write_text(s, error);
    *text = s->text;
    return ok;
}

#include "daemon/statistics/stats_file.h"

#include "daemon/base/file_calls.h"
#include "daemon/base/text.h"
#include "daemon/files/root.h"
#include "daemon/statistics/accumulator.h"
#include "daemon/statistics/record.h"
#include "daemon/statistics/record_match.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A file, or without an `fd` a text. */
typedef struct source {
    int fd;
    const char *text, *end;
    int fault; /* an errno */
    rc_stats_amount *amount;
} source;

static bool is_too_much(const rc_stats_amount *amount) {
    return amount->bytes > RC_MAX_STATISTICS_BYTES || amount->values > RC_MAX_STATISTICS_VALUES;
}

static ssize_t take_text(source *from, void *buffer, size_t room) {
    size_t left = (size_t)(from->end - from->text), size = left < room ? left : room;
    memcpy(buffer, from->text, size);
    from->text += size;
    return (ssize_t)size;
}

/* Jansson takes up to a hundred times a text's size. Each value follows one of these marks. */
static size_t read_more(void *buffer, size_t room, void *context) {
    source *from = context;
    ssize_t size = from->text ? take_text(from, buffer, room)
                              : TEMP_FAILURE_RETRY(read(from->fd, buffer, room));
    from->fault = size < 0 ? errno : 0;
    for (const char *c = buffer; c - (const char *)buffer < size; c++) {
        from->amount->bytes++;
        from->amount->values += *c == ',' || *c == '[' || *c == '{';
    }
    return size < 0 || is_too_much(from->amount) ? 0 : (size_t)size;
}

/* Some editors start a file with one. */
static void skip_byte_order_mark(int fd) {
    static const char mark[] = "\xef\xbb\xbf";
    char start[sizeof mark] = "";
    if (pread(fd, start, strlen(mark), 0) > 0 && strcmp(start, mark) == 0)
        lseek(fd, (off_t)strlen(mark), SEEK_SET);
}

static bool parse(source from, rc_stats_file *file, rc_error *error) {
    json_error_t fault;
    file->root = json_load_callback(read_more, &from, JSON_REJECT_DUPLICATES, &fault);
    if (from.fault)
        return rc_fail(error, RC_ERROR_SPEC, "%s: %s", file->path, strerror(from.fault));
    if (is_too_much(from.amount))
        return rc_fail(error, RC_ERROR_SPEC,
                       "%s: a spec's statistics files may hold at most %s and %d values in all",
                       file->path, rc_size_text(RC_MAX_STATISTICS_BYTES).text,
                       RC_MAX_STATISTICS_VALUES);
    if (!file->root && !fault.text[0])
        return rc_fail_memory(error);
    if (file->root)
        return true;
    /* Python's json writes these. */
    bool is_no_number = strstr(fault.text, "'NaN'") || strstr(fault.text, "'Infinity'");
    return rc_fail(error, RC_ERROR_SPEC, "%s, line %d: this is not valid JSON: %s%s", file->path,
                   fault.line, fault.text,
                   is_no_number ? "; write null where a column has no number" : "");
}

static bool parse_file(int fd, rc_stats_file *file, rc_stats_amount *amount, rc_error *error) {
    RC_FILE_CALL(file->path);
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return rc_fail(error, RC_ERROR_SPEC, "%s is not a file", file->path);
    skip_byte_order_mark(fd);
    return parse((source){fd, .amount = amount}, file, error);
}

static bool load(rc_stats_file *file, rc_stats_amount *amount, rc_error *error) {
    int fd = rc_root_open(file->path);
    if (fd < 0) {
        const char *advice = "; `robocached stats SPEC --measure -o FILE` writes statistics";
        bool missing = errno == ENOENT;
        rc_file_error(file->path, error);
        return rc_fail(error, error->status == RC_ERROR_DATA ? RC_ERROR_SPEC : error->status,
                       "%s%s", error->message, missing ? advice : "");
    }
    bool ok = parse_file(fd, file, amount, error);
    close(fd);
    return ok;
}

static bool check_top(rc_spec_context context, const rc_stats_file *file) {
    json_t *version = json_object_get(file->root, "version");
    if (version && !json_is_number(version))
        return rc_fail(context.error, RC_ERROR_SPEC,
                       "%s: its version must be a number, without quotes", file->path);
    if (version && json_number_value(version) != RC_STATS_VERSION)
        return rc_fail(context.error, RC_ERROR_SPEC,
                       "%s is of another version; this robocached reads statistics of version %d",
                       file->path, RC_STATS_VERSION);
    return json_is_object(json_object_get(file->root, "outputs")) ||
           rc_fail(context.error, RC_ERROR_SPEC,
                   "%s: statistics need 'outputs', as in {\"version\": %d, \"outputs\": "
                   "{\"action\": {\"mean\": [...], \"std\": [...]}}}",
                   file->path, RC_STATS_VERSION);
}

bool rc_stats_file_open(rc_spec_context context, const char *name, rc_stats_amount *amount,
                        rc_stats_file *file) {
    *file = (rc_stats_file){
        rc_path_resolve(context.spec->base_dir, context.spec->home, name, context.arena), NULL};
    if (!file->path)
        return rc_fail_memory(context.error);
    return load(file, amount, context.error) && check_top(context, file);
}

bool rc_stats_file_of_argument(rc_spec_context context, rc_stats_file *file) {
    const char *text = context.spec->stats_text;
    source from = {-1, text, text + context.spec->stats_size, .amount = &(rc_stats_amount){0}};
    *file = (rc_stats_file){"the loader's `stats`", NULL};
    return parse(from, file, context.error) && check_top(context, file);
}

static bool same_numbers(const json_t *a, const json_t *b) {
    for (int i = 0; i < RC_MEASURE_COUNT; i++) {
        const json_t *x = json_object_get(a, rc_measure_names[i]);
        const json_t *y = json_object_get(b, rc_measure_names[i]);
        if ((x || y) && !json_equal(x, y))
            return false;
    }
    return true;
}

static bool is_of_item(const json_t *entry, const char *path) {
    const char *data = json_string_value(json_object_get(entry, "data"));
    return data && strcmp(data, path) == 0;
}

/* Of a mixture's entries with our stages: the one at the item's place, if it has the item's path;
 * else those of its path; else all of them. They must agree. With no such entry the first stays,
 * for the caller to refuse. */
static bool choose_dataset(rc_spec_context context, const rc_stats_file *file,
                           const rc_transform_plan *plan, json_t *ours, json_t **entry) {
    enum { ANY, BY_PATH, BY_PLACE };
    const char *path = context.spec->items[plan->example->item].path;
    json_t *datasets = json_object_get(*entry, "datasets"), *chosen = NULL;
    bool same_count = json_array_size(datasets) == (size_t)context.spec->item_count;
    for (int way = same_count ? BY_PLACE : BY_PATH; way >= ANY && !chosen; way--) {
        for (size_t i = 0; i < json_array_size(datasets); i++) {
            json_t *other = json_array_get(datasets, i);
            if (!json_is_object(other) || (way >= BY_PATH && !is_of_item(other, path)) ||
                (way == BY_PLACE && i != (size_t)plan->example->item) ||
                rc_record_difference(context.spec, plan, json_object_get(other, "stages"), ours))
                continue;
            if (chosen && !same_numbers(chosen, other))
                return rc_fail(context.error, RC_ERROR_SPEC,
                               "%s has different statistics of '%s' for several datasets, and "
                               "which are those of %s is not clear; keep one",
                               file->path, plan->output->name, path);
            chosen = other;
        }
    }
    *entry = chosen ? chosen : *entry;
    return true;
}

static bool check_stages(rc_spec_context context, const rc_stats_file *file,
                         const rc_transform_plan *plan, json_t *stages, json_t *ours) {
    if (stages && !json_is_object(stages))
        return rc_fail(context.error, RC_ERROR_SPEC, "%s: the stages of '%s' must be an object",
                       file->path, plan->output->name);
    const char *key = rc_record_difference(context.spec, plan, stages, ours);
    if (!key)
        return true;
    char *theirs = json_dumps(json_object_get(stages, key), JSON_ENCODE_ANY);
    char *own = json_dumps(json_object_get(ours, key), JSON_ENCODE_ANY);
    rc_spec_error(context.spec, plan->output->line, context.error,
                  "the statistics of %s in %s were made after other stages: there '%.50s' is "
                  "%.500s, but here it is %.500s; make new ones with `robocached stats SPEC "
                  "--measure -o FILE`",
                  plan->title, file->path, key, theirs ? theirs : "absent", own ? own : "absent");
    free(theirs);
    free(own);
    return false;
}

/* One number may stand alone. */
static size_t list_length(const json_t *given) {
    return json_is_array(given) ? json_array_size(given) : 1;
}

/* A declared matrix that no stage changes also takes the numbers that it has undeclared: one for
 * each column of its rows. */
static bool suits_matrix_rows(const rc_transform_plan *plan, size_t count) {
    return plan->tensor_row.rank > plan->row.rank && !plan->output->stages.relative_count &&
           count == (size_t)rc_row_last_axis(&plan->tensor_row);
}

/* Other loaders' lists may run on over the zeros of pad_to. */
static bool suits_columns(const rc_transform_plan *plan, size_t count) {
    size_t columns = (size_t)plan->program.columns;
    return count == columns || suits_matrix_rows(plan, count) ||
           (count > columns && count == (size_t)plan->output->stages.pad_to);
}

/* A frame's lists may also be by column, as robocached 0.1 wrote them. */
static bool is_by_channel(const rc_transform_plan *plan, const json_t *entry) {
    bool by_column = false;
    for (int i = 0; i < RC_MEASURE_COUNT; i++) {
        const json_t *given = json_object_get(entry, rc_measure_names[i]);
        by_column |= json_is_array(given) && suits_columns(plan, json_array_size(given));
    }
    return rc_output_channels(plan->output, plan->example).image &&
           (json_is_string(json_object_get(entry, "image")) || !by_column);
}

static size_t wanted_length(const rc_transform_plan *plan, bool by_channel) {
    return (size_t)(by_channel ? rc_output_channels(plan->output, plan->example).count
                               : plan->program.columns);
}

static bool copy_measure(rc_spec_context context, const rc_stats_file *file,
                         const rc_transform_plan *plan, const char *name, const json_t *given,
                         rc_findings findings) {
    json_t *list = json_object_get(findings.numbers, name);
    size_t count = list_length(given), wanted = wanted_length(plan, findings.by_channel);
    if (findings.by_channel ? count != wanted : !suits_columns(plan, count))
        return rc_fail(context.error, RC_ERROR_SPEC,
                       "%s: the %s of '%s' has %zu numbers, but %s has %zu %s%s when it is "
                       "normalised",
                       file->path, name, plan->output->name, count, plan->title, wanted,
                       findings.by_channel ? "channel" : "column", wanted == 1 ? "" : "s");
    for (size_t i = 0; i < wanted; i++) {
        const json_t *value = json_is_array(given) ? json_array_get(given, i % count) : given;
        if (!json_is_number(value) && !json_is_null(value))
            return rc_fail(context.error, RC_ERROR_SPEC,
                           "%s: the %s of '%s' must be a flat list of numbers", file->path, name,
                           plan->output->name);
        if (json_array_append_new(list, json_is_null(value) ? json_null()
                                                            : json_real(json_number_value(value))))
            return rc_fail_memory(context.error);
    }
    return true;
}

static bool copy_numbers(rc_spec_context context, const rc_stats_file *file,
                         const rc_transform_plan *plan, const json_t *entry,
                         rc_findings *findings) {
    json_t *numbers = findings->numbers;
    findings->by_channel = is_by_channel(plan, entry);
    for (int i = 0; i < RC_MEASURE_COUNT; i++) {
        const char *name = rc_measure_names[i];
        const json_t *given = json_object_get(entry, name);
        if (!given || json_is_null(given))
            continue;
        if (json_object_set_new(numbers, name, json_array()) != 0)
            return rc_fail_memory(context.error);
        if (!copy_measure(context, file, plan, name, given, *findings))
            return false;
    }
    json_t *count = json_object_get(entry, "count");
    return json_array_size(count) != wanted_length(plan, findings->by_channel) ||
           json_object_set(numbers, "count", count) == 0 || rc_fail_memory(context.error);
}

static json_t *find_entry(const rc_stats_file *file, const rc_transform_plan *plan) {
    return json_object_get(json_object_get(file->root, "outputs"), plan->output->name);
}

bool rc_stats_file_numbers(rc_spec_context context, const rc_stats_file *file,
                           const rc_transform_plan *plan, rc_findings *findings) {
    json_t *entry = find_entry(file, plan);
    if (!json_is_object(entry))
        return rc_spec_fail(context.spec, plan->output->line, context.error,
                            "%s has no statistics under outputs.%s", file->path,
                            plan->output->name);
    json_t *ours = rc_record_stages(context.spec, plan);
    rc_findings copy = {.numbers = json_object()};
    bool ok = ((ours && copy.numbers) || rc_fail_memory(context.error)) &&
              choose_dataset(context, file, plan, ours, &entry) &&
              check_stages(context, file, plan, json_object_get(entry, "stages"), ours) &&
              copy_numbers(context, file, plan, entry, &copy);
    json_decref(ours);
    if (ok)
        *findings = copy;
    else
        json_decref(copy.numbers);
    return ok;
}

/* For such a file: `ours` as if the matrix were undeclared, where its rows are normalised alike. */
static void fold_normalize(const rc_transform_plan *plan, const json_t *entry, json_t *ours) {
    size_t side = json_array_size(json_object_get(entry, "count")), i;
    bool alike = plan->normalize && suits_matrix_rows(plan, side);
    for (size_t column = 0; alike && column < (size_t)plan->program.columns; column++)
        alike = plan->normalize[column] == plan->normalize[column % side];
    json_t *rule;
    json_array_foreach(alike ? json_object_get(ours, "normalize") : NULL, i, rule) {
        json_t *columns = json_object_get(rule, "columns");
        for (size_t kept = json_array_size(columns) / side; json_array_size(columns) > kept;)
            json_array_remove(columns, kept);
    }
}

bool rc_stats_file_warn(rc_spec_context context, const rc_stats_file *file,
                        const rc_transform_plan *plan, rc_diagnostics *diagnostics) {
    json_t *entry = find_entry(file, plan);
    if (!json_is_object(entry))
        return true;
    json_t *ours = rc_record_output(context.spec, plan);
    if (!ours)
        return rc_fail_memory(context.error);
    /* Where the choice is not clear the first entry stays, and the numbers are refused or unused.
     */
    (void)choose_dataset(context, file, plan, json_object_get(ours, "stages"), &entry);
    fold_normalize(plan, entry, ours);
    const char *key = rc_record_normalizer_difference(context.spec, plan, entry, ours);
    json_decref(ours);
    /* A Normalizer spreads a lone number over all axes, but takes a list to be along the last. */
    if (!key && plan->scales && is_by_channel(plan, entry) && !json_object_get(entry, "image") &&
        (wanted_length(plan, true) > 1 || json_object_get(entry, "shape")))
        key = "image";
    return !key || rc_warn(diagnostics, context.error,
                           "%s does not record the '%.50s' that %s has in this spec. The batches "
                           "follow the spec, so this file does not suit a Normalizer; "
                           "loader.stats() or `robocached stats` gives one that does",
                           file->path, key, plan->title);
}

/* Statistics for a mixture of two robots, as a file and as a saved entry behind its checksum. A
 * file's refusal names it. Otherwise every column gets a finite scale, and what we then write gives
 * the same scales when it is read. */
#include "daemon/statistics/statistics.h"
#include "daemon/spec/parser/parse.h"
#include "daemon/statistics/cache.h"
#include "daemon/statistics/scales.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/imagined.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_SCALES = 64 };

static const char spec_text[] =
    "data: [a, {path: b, streams: {p: {path: p2, kinds: {'3:7': quat_wxyz}}}}]\n"
    "streams: {p: {kinds: {'3:7': quat_xyzw}}}\n"
    "outputs:\n"
    "  grip: {from: g, normalize: mean_std, pad_to: 2}\n"
    "  move: {from: p, steps: [0, 1], hz: 5, relative: {to: p, mode: se3, columns: '0:7'},\n"
    "         rotation: rotvec,\n"
    "         normalize: [{mode: min_max, columns: 0}, {mode: quantile, columns: 6}]}\n";

typedef struct reading {
    rc_scale scales[MOST_SCALES];
    char *text; /* as we write it */
} reading;

static rc_spec spec;

static void imagine(rc_index *index, rc_transform_plans *plans) {
    rc_error error;
    HOLD(spec.name || rc_spec_parse(spec_text, strlen(spec_text), "s.yaml", "/", &spec, &error));
    *index = imagine_index(&spec);
    HOLD(rc_transform_plans_open(&spec, index, &index->arena, plans, &error));
}

/* Returns the end of what it has written. */
static rc_scale *take_scales(const rc_transform_plan *plan, rc_scale *scales) {
    for (int32_t column = 0; column < plan->program.columns; column++, scales++) {
        *scales = plan->scales[column];
        HOLD(isfinite(scales->centre) && isfinite(scales->factor) && scales->factor > 0);
    }
    return scales;
}

static bool read_saved(const uint8_t *data, size_t size) {
    enum { MOVE = 1, COLUMNS = 7 };
    rc_findings findings = {.numbers = rc_statistics_cache_decode(data, size, COLUMNS)};
    if (!findings.numbers)
        return false;
    rc_index index;
    rc_transform_plans plans;
    rc_error error;
    imagine(&index, &plans);
    HOLD(plans.outputs[MOVE]->program.columns == COLUMNS);
    if (rc_scales_fill(plans.outputs[MOVE], findings, NULL,
                       &(rc_diagnostics){.arena = &index.arena}, &error))
        take_scales(plans.outputs[MOVE], (rc_scale[COLUMNS]){{0}});
    else
        HOLD(error.status == RC_ERROR_DATA && strstr(error.message, "'move'"));
    json_decref(findings.numbers);
    rc_index_free(&index);
    return true;
}

static bool read_file(const void *data, size_t size, reading *result) {
    rc_error error = {0};
    int fd = memfd_create("statistics", 0);
    HOLD(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    rc_index index;
    rc_transform_plans plans;
    imagine(&index, &plans);
    spec.stats = rc_arena_format(&index.arena, "/proc/self/fd/%d", fd);
    rc_statistics *statistics = NULL;
    bool accepted =
        rc_statistics_open(&plans, (rc_statistics_tools){0}, true, &statistics, &error) &&
        rc_statistics_scale(statistics, &(rc_diagnostics){.arena = &index.arena}, &error);
    if (accepted) {
        const char *text;
        rc_scale *next = result->scales;
        for (int32_t output = 0; output < spec.output_count; output++)
            for (int32_t item = 0; item < spec.item_count; item++)
                next = take_scales(&plans.outputs[output][item], next);
        HOLD(rc_statistics_text(statistics, &text, &error) && (result->text = strdup(text)));
    } else {
        HOLD(error.status == RC_ERROR_SPEC && strstr(error.message, spec.stats));
    }
    rc_statistics_close(statistics);
    rc_index_free(&index);
    close(fd);
    return accepted;
}

bool fuzz_one(const uint8_t *data, size_t size) {
    reading first = {0}, second = {0};
    if (!read_file(data, size, &first))
        return read_saved(data, size);
    HOLD(read_file(first.text, strlen(first.text), &second));
    for (const rc_scale *a = first.scales, *b = second.scales; a < first.scales + MOST_SCALES;
         a++, b++)
        HOLD(a->centre == b->centre && a->factor == b->factor && a->bound == b->bound);
    HOLD(strcmp(first.text, second.text) == 0);
    free(first.text);
    free(second.text);
    return true;
}

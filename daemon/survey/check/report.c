#include "daemon/survey/check/report.h"

#include "daemon/base/text.h"

#include <ctype.h>
#include <string.h>
#include <xxhash.h>

enum { MOST_PICKS = 1 << 20, MOST_OF_A_KIND = 20, MOST_KINDS = 64 };

static void print_samples(rc_check *check, FILE *out) {
    rc_builder *builder = &check->builder;
    const rc_index *index = &check->index;
    const rc_episode *end = index->episodes + index->episode_count;
    int64_t files = 0, idle = 0;
    for (const rc_episode *e = index->episodes; e < end; e++) {
        files += e == index->episodes || e[-1].file != e->file;
        idle += e->samples == 0;
    }
    rc_builder_line(builder, out, "%s: %s from %s in %s%s", check->spec.name,
                    rc_builder_count(builder, (int64_t)index->samples, "sample"),
                    rc_builder_count(builder, index->episode_count, "episode"),
                    rc_builder_count(builder, files, "file"),
                    idle ? rc_builder_format(builder, "; %s too short to give any",
                                             rc_builder_count(builder, idle, "episode"))
                         : "");
    double weights = 0;
    for (int32_t item = 0; index->weights && item < check->spec.item_count; item++)
        weights += index->weights[item];
    rc_names cells = {0};
    const rc_episode *e = index->episodes;
    for (int32_t item = 0; check->spec.item_count > 1 && item < check->spec.item_count; item++) {
        int64_t samples = 0;
        for (; e < end && e->item == item; e++)
            samples += e->samples;
        double share = index->weights ? index->weights[item] / weights
                                      : (double)samples / (double)index->samples;
        rc_builder_add(builder, &cells, check->spec.items[item].path);
        rc_builder_add(builder, &cells, rc_builder_count(builder, samples, "sample"));
        rc_builder_addf(builder, &cells, "%.3g%% of the draws", 100 * share);
    }
    rc_builder_table(builder, out, cells, 3);
}

static bool is_padding(const rc_episode *episode, const rc_output_spec *output, int32_t anchor,
                       int32_t step) {
    for (int32_t part = 0; part < rc_output_part_count(output); part++) {
        /* A base is read at the anchor. */
        rc_target target = part < output->from_count
                               ? rc_step_target(episode, output, anchor, step)
                               : rc_target_of(&episode->anchors.clock, anchor, 0, 0);
        if (rc_pick_is_padding(
                rc_stream_pick_at(&episode->streams[rc_output_stream(output, part)], target)))
            return true;
    }
    return false;
}

/* Over all samples, or of very many over an even choice. */
static const char *padding_text(rc_check *check, const rc_output_spec *output) {
    const rc_index *index = &check->index;
    uint64_t most = MOST_PICKS / (uint64_t)output->step_count, padded = 0, first = 0;
    uint64_t count = index->samples < most ? index->samples : most;
    const rc_episode *episode = index->episodes;
    for (uint64_t i = 0; i < count; i++) {
        /* Anywhere in its stretch, so as not to fall in step with episodes of one length. */
        uint64_t from = i * index->samples / count, to = (i + 1) * index->samples / count;
        uint64_t sample = from + XXH3_64bits(&i, sizeof i) % (to - from);
        for (; sample >= first + (uint64_t)episode->samples; episode++)
            first += (uint64_t)episode->samples;
        for (int32_t step = 0; step < output->step_count; step++)
            padded +=
                is_padding(episode, output,
                           rc_episode_sample_anchor(episode, (int32_t)(sample - first)), step);
    }
    return padded == 0
               ? ""
               : rc_builder_format(
                     &check->builder, "%s%.3g%% padding", count < index->samples ? "about " : "",
                     100 * (double)padded / (double)(count * (uint64_t)output->step_count));
}

/* Returns the bytes of a sample. */
static uint64_t print_tensors(rc_check *check, int batch_size, FILE *out) {
    rc_builder *builder = &check->builder;
    const rc_wire_opened *description = check->run.description;
    rc_names cells = {0};
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < description->tensor_count; i++) {
        const rc_wire_tensor *tensor = &description->tensors[i];
        int64_t shape[RC_MAX_RANK + 1] = {batch_size};
        memcpy(shape + 1, tensor->shape, sizeof tensor->shape);
        const char *padding = "";
        for (int32_t o = 0; o < check->spec.output_count; o++)
            if (strcmp(check->spec.outputs[o].name, tensor->name) == 0)
                padding = padding_text(check, &check->spec.outputs[o]);
        rc_builder_add(builder, &cells, tensor->name);
        rc_builder_add(builder, &cells, rc_dtype_name(tensor->dtype));
        rc_builder_add(builder, &cells,
                       rc_builder_copy(builder, rc_shape_text(shape, tensor->rank + 1).text));
        rc_builder_add(builder, &cells, padding);
        bytes += rc_tensor_sample_bytes(tensor);
    }
    fprintf(out, "\nA batch of %d\n", batch_size);
    rc_builder_table(builder, out, cells, 4);
    return bytes;
}

static const char *rate_text(rc_check *check, int32_t stream) {
    const rc_index *index = &check->index;
    double seconds = 0, steps = 0;
    bool has_stamps = false;
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        const rc_timeline *timeline = &e->streams[stream].timeline;
        if (!e->in_seconds)
            return "no rate";
        seconds += rc_timeline_end(timeline) - rc_timeline_start(timeline);
        steps += timeline->clock.count - 1;
        has_stamps |= timeline->clock.stamps != NULL;
    }
    return steps == 0 ? ""
                      : rc_builder_format(&check->builder, "%.4g Hz%s", steps / seconds,
                                          has_stamps ? " on average" : "");
}

/* Adds the bytes that the caches keep of them: as rows, or as the back end's packets. */
static void print_streams(rc_check *check, FILE *out, uint64_t *rows, uint64_t *packets) {
    rc_builder *builder = &check->builder;
    rc_names cells = {0};
    for (int32_t i = 0; i < check->spec.stream_count; i++) {
        const rc_stream *example = &check->index.episodes->streams[i];
        const rc_stream_totals *read = &check->streams[i];
        const rc_codec *codec = example->view.codec;
        if (rc_codec_uses_backend(codec))
            *packets += read->bytes;
        else
            *rows += codec ? (uint64_t)read->rows * rc_row_bytes(&example->view.row) : read->bytes;
        *rows += example->timeline.clock.stamps ? (uint64_t)read->rows * sizeof(double) : 0;
        rc_builder_add(builder, &cells, check->spec.items->streams[i].name);
        rc_builder_add(builder, &cells, rc_builder_count(builder, read->rows, "row"));
        rc_builder_addf(builder, &cells, "%s%s%s", rc_size_text(read->bytes).text,
                        codec ? " of " : "", codec ? codec->name : "");
        rc_builder_add(builder, &cells,
                       rc_builder_join(builder, rc_stream_interp_name(example), ", ",
                                       check->spec.items->streams[i].latched ? "latched" : ""));
        rc_builder_add(builder, &cells, example->is_constant ? "" : rate_text(check, i));
    }
    fputs("\nStreams\n", out);
    rc_builder_table(builder, out, cells, 5);
}

void rc_check_print_summary(rc_check *check, int batch_size, FILE *out) {
    if (check->index.episode_count == 0)
        return;
    print_samples(check, out);
    uint64_t sample = check->run.feed ? print_tensors(check, batch_size, out) : 0;
    uint64_t rows = 0, packets = 0;
    print_streams(check, out, &rows, &packets);
    rc_names recognised = check->diagnostics.recognised;
    fputs(recognised.count ? "\nRecognised\n" : "", out);
    rc_builder_table(&check->builder, out, recognised, 1);
    fputs("\nMemory\n", out);
    if (sample)
        fprintf(out, "  a batch   %s\n", rc_size_text(sample * (uint64_t)batch_size).text);
    fprintf(out, "  all rows  %s in the device's cache", rc_size_text(rows).text);
    if (packets)
        fprintf(out, ", and %s of JPEGs in the host's", rc_size_text(packets).text);
    fputs("\n\n", out);
}

/* Faults are of a kind if they differ only in their numbers, and in their file, which comes first.
 */
static uint64_t kind_of(const char *fault) {
    const char *reason = strstr(fault, ": ");
    uint64_t hash = 0;
    for (const char *c = reason ? reason : rc_last_part(fault); *c; c++)
        if (!isdigit((unsigned char)*c))
            hash = XXH3_64bits_withSeed(c, 1, hash);
    return hash;
}

static void print_faults(rc_builder *builder, const char *label, rc_names faults, bool all,
                         FILE *out) {
    struct {
        uint64_t hash;
        size_t count;
    } kinds[MOST_KINDS] = {0};
    int64_t hidden = 0;
    for (size_t i = 0; i < faults.count; i++) {
        uint64_t hash = kind_of(faults.names[i]);
        int at = 0;
        while (at < MOST_KINDS - 1 && kinds[at].count && kinds[at].hash != hash)
            at++;
        kinds[at].hash = hash;
        if (kinds[at].count++ < MOST_OF_A_KIND || all)
            rc_builder_line(builder, out, "%s: %s", label, faults.names[i]);
        else
            hidden++;
    }
    if (hidden)
        fprintf(out, "%s: and %s more like those, which --all lists\n", label,
                rc_builder_number(builder, hidden));
}

static size_t print_values(rc_check *check, int32_t stream, const rc_finding *found,
                           const char *what, FILE *out) {
    rc_builder *builder = &check->builder;
    if (found->times)
        rc_builder_line(
            builder, out,
            "warning: %s: %s: row %d holds %s, which reaches the batch (%s of '%s' in all)",
            found->where.file, found->where.dataset, found->where.row, what,
            rc_builder_count(builder, found->times, "row"),
            check->spec.items->streams[stream].name);
    return found->times > 0;
}

size_t rc_check_print_findings(rc_check *check, bool all, FILE *out) {
    const rc_wire_opened *description = check->run.description;
    rc_names all_warnings = description
                                ? (rc_names){description->warnings, description->warning_count}
                                : check->diagnostics.warnings;
    rc_names warnings = {0};
    for (size_t i = 0; i < all_warnings.count; i++)
        if (strncmp(all_warnings.names[i], RC_NOTE, strlen(RC_NOTE)) == 0)
            rc_builder_line(&check->builder, out, "%s", all_warnings.names[i]);
        else
            rc_builder_add(&check->builder, &warnings, all_warnings.names[i]);
    size_t count = warnings.count + check->diagnostics.advice.count + check->rows.warnings.count +
                   check->skipped.count;
    print_faults(&check->builder, "warning", warnings, all, out);
    print_faults(&check->builder, "warning", check->diagnostics.advice, all, out);
    print_faults(&check->builder, "warning", check->rows.warnings, all, out);
    for (int32_t i = 0; check->streams && i < check->spec.stream_count; i++) {
        count += print_values(check, i, &check->streams[i].nans, "NaN", out);
        count += print_values(check, i, &check->streams[i].infinities, "infinity", out);
    }
    print_faults(&check->builder, "skipped", check->skipped, all, out);
    print_faults(&check->builder, "fault", check->rows.faults, all, out);
    return count;
}

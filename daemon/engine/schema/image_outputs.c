#include "daemon/engine/schema/image_outputs.h"

#include "daemon/base/text.h"
#include "daemon/spec/validation.h"

#include <string.h>
#include <xxhash.h>

static const char image_definition[] =
    "uint8 rows of [height, width, 1, 3 or 4], JPEGs or 8-bit PNGs";

/* The output that is being added. */
typedef struct image_output_builder {
    rc_image_outputs *all;
    const rc_transform_plans *plans;
    const rc_output_spec *spec;
    rc_image_output *output;
    int32_t first_variant;
    const rc_stream *first_stream;
    rc_error *error;
} image_output_builder;

static rc_short_text shape_text(rc_frame_shape shape) {
    return rc_shape_text((int64_t[]){shape.height, shape.width, shape.channels}, 3);
}

static bool fail_no_image(const rc_spec *spec, int line, const char *key, const rc_stream *stream,
                          rc_error *error) {
    const rc_row_type *row = &stream->view.row;
    return rc_spec_fail(spec, line, error,
                        "%s is for images (%s), but %s: %s has %s rows of shape %s%s", key,
                        image_definition, stream->view.array.file->path, stream->view.array.path,
                        rc_dtype_name(row->dtype), rc_shape_text(row->shape, row->rank).text,
                        strcmp(key, "normalize") == 0 ? RC_NORMALIZE_NUMBERS_HINT : "");
}

bool rc_image_outputs_check_streams(const rc_transform_plans *plans, rc_error *error) {
    const rc_spec *spec = plans->spec;
    const rc_index *index = plans->index;
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        const rc_stream_spec *described = spec->items[e->item].streams;
        for (int32_t s = 0; s < spec->stream_count; s++)
            if (described[s].bgr && !rc_row_is_image(&e->streams[s].view.row))
                return fail_no_image(spec, described[s].line, "channels", &e->streams[s], error);
    }
    return true;
}

bool rc_image_outputs_take(const rc_transform_plans *plans, const rc_output_spec *spec) {
    const rc_index *index = plans->index;
    bool take = rc_image_spec_acts(&spec->image);
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        for (const int32_t *s = spec->from; s < spec->from + spec->from_count; s++) {
            const rc_view *view = &e->streams[*s].view;
            /* Taking an image's key on numbers leads to its refusal. */
            take |= (view->codec && rc_row_is_image(&view->row)) ||
                    plans->spec->items[e->item].streams[*s].bgr ||
                    (spec->image.key && !rc_row_is_image(&view->row));
        }
    }
    return take;
}

/* Every episode is looked at, since types may differ between them. */
static bool check_episodes(const image_output_builder *work) {
    const rc_spec *spec = work->plans->spec;
    const rc_index *index = work->plans->index;
    const rc_output_spec *output = work->spec;
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        for (const int32_t *s = output->from; s < output->from + output->from_count; s++) {
            const rc_stream *stream = &e->streams[*s];
            if (!rc_row_is_image(&stream->view.row))
                return fail_no_image(spec, output->line,
                                     output->image.key ? output->image.key : "a stack of cameras",
                                     stream, work->error);
            if (stream->interp == RC_INTERP_LINEAR)
                return rc_spec_fail(
                    spec, output->line, work->error,
                    "'%s' cannot blend the frames of %s; its interp must be nearest "
                    "or previous",
                    output->name, stream->view.array.path);
        }
    }
    return true;
}

/* What the stages ask of a frame and it lacks, or NULL. */
static const char *find_mismatch(const rc_image_spec *image, rc_frame_shape source) {
    const rc_image_stages *stages = &image->stages;
    int64_t width = stages->crop.width ? stages->crop.width : source.width;
    if (stages->crop.height > source.height || width > source.width)
        return "its crop is larger than the frame";
    if (stages->resize.width && width * source.channels > RC_MAX_RESIZE_ROW_BYTES)
        return "they are too wide to resize";
    if (stages->jitter && source.channels == 4)
        return "jitter needs 1 or 3 channels";
    if (image->channels && image->channels != source.channels)
        return "its normalize is for another number of channels";
    return NULL;
}

static bool add_variant(image_output_builder *work, const rc_stream *stream) {
    rc_image_outputs *all = work->all;
    rc_image_output *output = work->output;
    const rc_image_spec *image = &output->image;
    const rc_array *array = &stream->view.array;
    rc_frame_shape source = rc_frame_type_of(&stream->view.row).shape;
    const char *fault = find_mismatch(image, source);
    if (fault)
        return rc_spec_fail(work->plans->spec, work->spec->line, work->error,
                            "'%s' cannot take the frames of %s: %s, of shape %s: %s",
                            work->spec->name, array->file->path, array->path,
                            shape_text(source).text, fault);

    rc_image_recipe recipe = rc_image_recipe_of(&image->stages, source, output->dtype);
    rc_frame_shape shape = {recipe.rows.length, recipe.columns.length, source.channels};
    if (!work->first_stream) {
        work->first_stream = stream;
        output->shape = shape;
    } else if (memcmp(&shape, &output->shape, sizeof shape) != 0) {
        const rc_array *first = &work->first_stream->view.array;
        return rc_spec_fail(
            work->plans->spec, work->spec->line, work->error,
            "'%s' cannot join frames of %s from %s: %s and frames of %s from %s: %s%s",
            work->spec->name, shape_text(output->shape).text, first->file->path, first->path,
            shape_text(shape).text, array->file->path, array->path,
            shape.channels == output->shape.channels ? "; resize gives them one size" : "");
    }
    rc_arena *arena = work->plans->arena;
    char *tables = rc_arena_array(arena, recipe.table_bytes, 1);
    all->variants =
        rc_arena_grow(arena, all->variants, (size_t)all->variant_count, sizeof(rc_image_variant));
    if (!tables || !all->variants)
        return rc_fail_memory(work->error);
    rc_image_write_tables(&image->stages, &recipe, output->dtype, tables);
    all->variants[all->variant_count++] = (rc_image_variant){recipe, tables};
    return true;
}

/* Streams of one shape share a variant, and so a launch. */
static bool find_variant(image_output_builder *work, const rc_stream *stream, int32_t *found) {
    const rc_image_outputs *all = work->all;
    rc_frame_shape source = rc_frame_type_of(&stream->view.row).shape;
    for (*found = work->first_variant; *found < all->variant_count; ++*found)
        if (memcmp(&all->variants[*found].recipe.source, &source, sizeof source) == 0)
            return true;
    return add_variant(work, stream);
}

static bool choose_dtype(const image_output_builder *work) {
    const rc_output_spec *spec = work->spec;
    bool normalize = spec->image.stages.normalize;
    work->output->dtype = spec->dtype >= 0 ? (rc_dtype)spec->dtype
                          : normalize      ? RC_FLOAT32
                                           : RC_UINT8;
    return !normalize || work->output->dtype != RC_UINT8 ||
           rc_spec_fail(work->plans->spec, spec->line, work->error,
                        "'%s' is normalised, so it cannot be uint8; give it a float dtype",
                        spec->name);
}

bool rc_image_outputs_add(rc_image_outputs *all, const rc_transform_plans *plans,
                          const rc_output_spec *spec, rc_image_output **added, rc_error *error) {
    size_t items = (size_t)plans->spec->item_count, streams = (size_t)spec->from_count;
    int32_t *variants = rc_arena_array(plans->arena, items * streams, sizeof *variants);
    all->outputs =
        rc_arena_grow(plans->arena, all->outputs, (size_t)all->output_count, sizeof **added);
    if (!variants || !all->outputs)
        return rc_fail_memory(error);
    *added = &all->outputs[all->output_count++];
    **added = (rc_image_output){.spec = spec,
                                .image = rc_applied_image_stages(plans->spec, spec),
                                .variants = variants,
                                .name_key = XXH3_64bits(spec->name, strlen(spec->name))};
    image_output_builder work = {all, plans, spec, *added, all->variant_count, NULL, error};
    if (!check_episodes(&work) || !choose_dtype(&work))
        return false;
    for (size_t item = 0; item < items; item++)
        for (size_t i = 0; plans->examples[item] && i < streams; i++)
            if (!find_variant(&work, &plans->examples[item]->streams[spec->from[i]],
                              &variants[item * streams + i]))
                return false;
    return true;
}

#include "daemon/engine/schema/image_outputs.h"

#include "daemon/base/text.h"
#include "daemon/spec/validation.h"

#include <string.h>
#include <xxhash.h>

static const char image_definition[] = "uint8 rows of [height, width, 1, 3 or 4], or JPEGs";

/* The output that is being added. */
typedef struct adding {
    rc_image_outputs *cameras;
    const rc_transform_plans *designs;
    const rc_output_spec *spec;
    rc_image_output *output;
    int32_t first_camera;
    const rc_stream *first_stream;
    rc_error *error;
} adding;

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

bool rc_image_outputs_check_streams(const rc_transform_plans *designs, rc_error *error) {
    const rc_spec *spec = designs->spec;
    const rc_index *index = designs->index;
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        const rc_stream_spec *described = spec->items[e->item].streams;
        for (int32_t s = 0; s < spec->stream_count; s++)
            if (described[s].bgr && !rc_row_is_image(&e->streams[s].view.row))
                return fail_no_image(spec, described[s].line, "channels", &e->streams[s], error);
    }
    return true;
}

bool rc_image_outputs_take(const rc_transform_plans *designs, const rc_output_spec *spec) {
    const rc_index *index = designs->index;
    bool take = rc_image_spec_acts(&spec->image);
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        for (const int32_t *s = spec->from; s < spec->from + spec->from_count; s++) {
            const rc_view *view = &e->streams[*s].view;
            /* Taking an image's key on numbers leads to its refusal. */
            take |= view->codec || designs->spec->items[e->item].streams[*s].bgr ||
                    (spec->image.key && !rc_row_is_image(&view->row));
        }
    }
    return take;
}

/* Every episode is looked at, since types may differ between them. */
static bool check_episodes(const adding *work) {
    const rc_spec *spec = work->designs->spec;
    const rc_index *index = work->designs->index;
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
static const char *misfit(const rc_image_spec *image, rc_frame_shape source) {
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

static bool add_camera(adding *work, const rc_stream *stream) {
    rc_image_outputs *all = work->cameras;
    rc_image_output *output = work->output;
    const rc_image_spec *image = &output->image;
    const rc_array *array = &stream->view.array;
    rc_frame_shape source = rc_stream_frame_shape(stream);
    const char *fault = misfit(image, source);
    if (fault)
        return rc_spec_fail(work->designs->spec, work->spec->line, work->error,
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
            work->designs->spec, work->spec->line, work->error,
            "'%s' cannot join frames of %s from %s: %s and frames of %s from %s: %s%s",
            work->spec->name, shape_text(output->shape).text, first->file->path, first->path,
            shape_text(shape).text, array->file->path, array->path,
            shape.channels == output->shape.channels ? "; resize gives them one size" : "");
    }
    rc_arena *arena = work->designs->arena;
    char *tables = rc_arena_array(arena, recipe.table_bytes, 1);
    all->cameras = rc_arena_grow(arena, all->cameras, (size_t)all->camera_count, sizeof(rc_camera));
    if (!tables || !all->cameras)
        return rc_fail_memory(work->error);
    rc_image_write_tables(&image->stages, &recipe, output->dtype, tables);
    all->cameras[all->camera_count++] = (rc_camera){recipe, tables};
    return true;
}

/* Streams of one shape share a camera, and so a launch. */
static bool find_camera(adding *work, const rc_stream *stream, int32_t *found) {
    const rc_image_outputs *all = work->cameras;
    rc_frame_shape source = rc_stream_frame_shape(stream);
    for (*found = work->first_camera; *found < all->camera_count; ++*found)
        if (memcmp(&all->cameras[*found].recipe.source, &source, sizeof source) == 0)
            return true;
    return add_camera(work, stream);
}

static bool choose_dtype(const adding *work) {
    const rc_output_spec *spec = work->spec;
    bool normalize = spec->image.stages.normalize;
    work->output->dtype = spec->dtype >= 0 ? (rc_dtype)spec->dtype
                          : normalize      ? RC_FLOAT32
                                           : RC_UINT8;
    return !normalize || work->output->dtype != RC_UINT8 ||
           rc_spec_fail(work->designs->spec, spec->line, work->error,
                        "'%s' is normalised, so it cannot be uint8; give it a float dtype",
                        spec->name);
}

bool rc_image_outputs_add(rc_image_outputs *all, const rc_transform_plans *designs,
                          const rc_output_spec *spec, rc_image_output **added, rc_error *error) {
    size_t items = (size_t)designs->spec->item_count, streams = (size_t)spec->from_count;
    int32_t *cameras = rc_arena_array(designs->arena, items * streams, sizeof *cameras);
    all->outputs =
        rc_arena_grow(designs->arena, all->outputs, (size_t)all->output_count, sizeof **added);
    if (!cameras || !all->outputs)
        return rc_fail_memory(error);
    *added = &all->outputs[all->output_count++];
    **added = (rc_image_output){.spec = spec,
                                .image = rc_applied_image_stages(designs->spec, spec),
                                .cameras = cameras,
                                .name_key = XXH3_64bits(spec->name, strlen(spec->name))};
    adding work = {all, designs, spec, *added, all->camera_count, NULL, error};
    if (!check_episodes(&work) || !choose_dtype(&work))
        return false;
    for (size_t item = 0; item < items; item++)
        for (size_t i = 0; designs->examples[item] && i < streams; i++)
            if (!find_camera(&work, &designs->examples[item]->streams[spec->from[i]],
                             &cameras[item * streams + i]))
                return false;
    return true;
}

/* Which rows are frames: pictures of any type, depth, masks and point clouds. */
#include "daemon/dataset/rules/rules.h"

#include "daemon/base/naming.h"
#include "daemon/base/text.h"

#include <sys/param.h>

/* Poses, keypoints and Jacobians are smaller. A matrix of tokens is longer than any picture. */
enum { MOST_CHANNELS = 4, LEAST_SIDE = 16, MOST_ASPECT = 4, FEWEST_POINTS = 64 };

static const char picture_words[] =
    "depth depths disparity image images img imgs rgb rgba rgbd bgr "
    "pixels grey gray mask masks seg segmentation segmentations";
static const char cloud_words[] = "cloud clouds pointcloud pointclouds pcd pcl";
static const char signal_words[] = "action actions joint joints qpos qvel";

static bool is_plane(const int64_t *sides, bool is_named) {
    int64_t shorter = MIN(sides[0], sides[1]), longer = MAX(sides[0], sides[1]);
    return (is_named && shorter > MOST_CHANNELS) ||
           ((is_named || shorter >= LEAST_SIDE) && longer <= MOST_ASPECT * shorter);
}

static bool is_cloud(const char *path, const rc_row_type *row) {
    const int64_t *end = row->shape + row->rank;
    int64_t shorter = MIN(end[-2], end[-1]), longer = MAX(end[-2], end[-1]);
    return (end[-2] >= FEWEST_POINTS && end[-1] >= 2) ||
           (longer >= FEWEST_POINTS && shorter == 3) ||
           (row->rank > 2 && row->elements >= (int64_t)FEWEST_POINTS * LEAST_SIDE &&
            shorter > MOST_CHANNELS) ||
           rc_name_ends_in(path, cloud_words) ||
           (longer > MOST_CHANNELS && rc_name_has(path, cloud_words));
}

static rc_image_kind kind_by_shape(const char *path, const rc_row_type *row) {
    const int64_t *end = row->shape + row->rank;
    bool is_depth = strcasestr(path, "depth") != NULL;
    /* `depth_camera/extrinsics` is a matrix. */
    bool is_named =
        rc_name_ends_in(path, picture_words) || (is_depth && MAX(end[-2], end[-1]) > MOST_CHANNELS);
    /* A chunk of actions has the shape of a frame or a cloud. */
    if (!is_named && rc_name_has(path, signal_words) && !rc_name_has(path, cloud_words) &&
        !rc_name_has(path, picture_words))
        return RC_IMAGE_NONE;
    rc_image_kind single = is_depth ? RC_IMAGE_DEPTH : RC_IMAGE_GREY;
    if (row->rank > 2 && end[-1] <= MOST_CHANNELS && is_plane(end - 3, is_named))
        return end[-1] == 1 ? single : RC_IMAGE_HWC;
    if (is_plane(end - 2, is_named))
        return row->rank == 2 ? single : end[-3] <= MOST_CHANNELS ? RC_IMAGE_CHW : RC_IMAGE_POINTS;
    return is_cloud(path, row) ? RC_IMAGE_POINTS : RC_IMAGE_NONE;
}

/* Flattened, it has no channels to tell, but it still may not be blended. */
static bool is_flat_frame(const char *path, const rc_row_type *row) {
    return row->elements >= FEWEST_POINTS && rc_dtype_is_float(row->dtype) &&
           (rc_name_ends_in(path, picture_words) || rc_name_ends_in(path, cloud_words) ||
            rc_name_ends_in(path, "points"));
}

static bool declares_blending(rc_kinds_spec kinds) {
    for (size_t i = 0; i < kinds.count; i++)
        if (kinds.entries[i].kind != RC_KIND_DISCRETE && !kinds.entries[i].is_recognised)
            return true;
    return false;
}

rc_image_kind rc_image_kind_of(const rc_stream_spec *spec, const rc_row_type *row) {
    /* Under image stages rc_view_as_declared has put the channels last. */
    if (rc_row_is_image(row) && (!spec->image || spec->has_image_stages))
        return RC_IMAGE_HWC;
    if (spec->image || spec->source.constant == RC_CONSTANT_WHOLE || declares_blending(spec->kinds))
        return spec->image;
    if (row->rank < 2)
        return is_flat_frame(spec->source.path, row) ? RC_IMAGE_POINTS : RC_IMAGE_NONE;
    return kind_by_shape(spec->source.path, row);
}

rc_image_kind rc_view_image_kind(const rc_stream_spec *spec, const rc_view *view) {
    rc_image_kind kind = rc_image_kind_of(spec, &view->row);
    if (!view->codec || spec->image || rc_image_has_pixels(kind))
        return kind;
    return view->row.shape[2] == 1 ? RC_IMAGE_GREY : RC_IMAGE_HWC;
}

rc_interp rc_stream_interp(const rc_stream_spec *spec, const rc_view *view) {
    return spec->interp >= 0                    ? (rc_interp)spec->interp
           : rc_view_image_kind(spec, view)     ? RC_INTERP_NEAREST
           : rc_dtype_is_float(view->row.dtype) ? RC_INTERP_LINEAR
                                                : RC_INTERP_PREVIOUS;
}

static bool take_shape(const rc_stream_spec *spec, rc_view *view, rc_error *error) {
    const int32_t *sides = spec->image_shape;
    rc_row_type shaped = {view->row.dtype,
                          3,
                          {sides[0], sides[1], sides[2]},
                          (int64_t)sides[0] * sides[1] * sides[2]};
    if (view->codec)
        return rc_array_fail(&view->array, error, "holds %ss, which need no `image`",
                             view->codec->name);
    if (shaped.elements != view->row.elements)
        return rc_array_fail(
            &view->array, error, "has rows of %ld numbers, but an image of %s has %ld",
            view->row.elements, rc_shape_text(shaped.shape, 3).text, shaped.elements);
    view->row = shaped;
    return true;
}

static bool check_axes(const rc_stream_spec *spec, const rc_view *view, rc_error *error) {
    const rc_row_type *row = &view->row;
    bool is_single = spec->image == RC_IMAGE_GREY || spec->image == RC_IMAGE_DEPTH;
    bool fits = is_single
                    ? row->rank == 2 || (row->rank == 3 && MIN(row->shape[0], row->shape[2]) == 1)
                    : row->rank >= 3 && !(view->codec && spec->image == RC_IMAGE_CHW);
    return fits || rc_array_fail(&view->array, error,
                                 "has rows of %s, which is no `image: %s`; for pixels in flat rows "
                                 "write image: {shape: [height, width, channels]}",
                                 rc_shape_text(row->shape, row->rank).text,
                                 rc_image_kind_names[spec->image]);
}

/* The image stages take uint8 with the channels last. */
static void put_channels_last(const rc_stream_spec *spec, rc_view *view) {
    rc_row_type *row = &view->row;
    rc_image_kind image = spec->image ? spec->image : rc_image_kind_of(spec, row);
    if (!rc_image_has_pixels(image) || image == RC_IMAGE_HWC || row->rank > 3 ||
        (image != RC_IMAGE_CHW && row->rank == 3 && row->shape[2] == 1))
        return;
    const int64_t *sides = row->shape + row->rank - 2;
    rc_row_type turned = {
        RC_UINT8, 3, {sides[0], sides[1], row->rank == 3 ? row->shape[0] : 1}, row->elements};
    if (!rc_row_is_image(&turned))
        return;
    view->is_planar = turned.shape[2] > 1;
    *row = turned;
}

bool rc_view_as_declared(const rc_stream_spec *spec, rc_view *view, rc_error *error) {
    if (spec->image_shape[0] ? !take_shape(spec, view, error)
                             : spec->image && !check_axes(spec, view, error))
        return false;
    if (spec->has_image_stages && view->row.dtype == RC_UINT8)
        put_channels_last(spec, view);
    return rc_view_check_pixels(view, error);
}

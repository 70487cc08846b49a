#include "daemon/dataset/index/codec.h"

#include "daemon/base/packer.h"
#include "daemon/files/access_log.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Raise it with any change to these bytes, or to what indexing makes of a file. */
enum { FORMAT_VERSION = 2 };

/* Bounds on the memory that a few bytes can ask for. */
enum { LEAST_STREAM_BYTES = 32, LEAST_EPISODE_BYTES = 32 };

_Static_assert(sizeof(rc_episode) == 176 && sizeof(rc_stream) == 400,
               "a new field must be packed here");

static void pack_real(rc_packer *p, double *value, double least, double most) {
    rc_pack_bytes(p, value, sizeof *value);
    rc_pack_require(p, *value >= least && *value <= most);
}

static void pack_name(rc_packer *p, const char **name) {
    rc_pack_require(p, (*name = rc_pack_text(p, *name)) != NULL);
}

static void pack_files(rc_packer *p, rc_files *files) {
    RC_PACK(p, files->count, 0, INT32_MAX);
    files->list =
        rc_pack_room(p, files->list, files->count, sizeof(rc_file), sizeof(rc_file_version));
    for (size_t i = 0; !p->failed && i < files->count; i++) {
        pack_name(p, &files->list[i].path);
        rc_pack_bytes(p, &files->list[i].version, sizeof(rc_file_version));
    }
}

/* `file` is NULL when reading, and after a failure so is the result. */
static const rc_file *pack_member(rc_packer *p, rc_files files, const rc_file *file) {
    int64_t number = rc_pack_number(p, file ? file - files.list : -1, 0, (int64_t)files.count - 1);
    return p->failed ? NULL : &files.list[number];
}

static void pack_row(rc_packer *p, rc_row_type *row) {
    rc_row_type made = {.dtype = RC_PACK(p, row->dtype, 0, RC_DTYPE_COUNT - 1), .elements = 1};
    RC_PACK(p, row->rank, 0, RC_MAX_ROW_RANK);
    for (int axis = 0; axis < row->rank; axis++)
        rc_pack_require(p, !rc_row_add_axis(&made, RC_PACK(p, row->shape[axis], 1, INT32_MAX)));
    *row = made;
}

static void pack_array(rc_packer *p, const rc_index *index, const rc_file *file, rc_array *array) {
    if (rc_pack_number(p, array->backing != array->file, 0, 1)) {
        const rc_file *known =
            array->backing ? rc_access_log_find(index->linked, array->backing) : NULL;
        known = pack_member(p, index->linked, known);
        array->backing = p->arena ? known : array->backing;
    } else {
        array->backing = file;
    }
    array->file = file;
    array->container = rc_container_of(file);
    pack_name(p, &array->object);
    if (rc_pack_number(p, array->path != array->object, 0, 1))
        pack_name(p, &array->path);
    else
        array->path = array->object;
    RC_PACK(p, array->holds, 0, RC_HOLDS_RAGGED);
    pack_row(p, &array->row);
    RC_PACK(p, array->first_row, 0, INT32_MAX - 1);
    RC_PACK(p, array->rows, 1, INT32_MAX - array->first_row);
    RC_PACK(p, array->is_single, 0, 1);
    RC_PACK(p, array->whole, 0, 1);
    RC_PACK(p, array->busy, 0, 1);
    RC_PACK(p, array->is_chunked, 0, 1);
    RC_PACK(p, array->read_bytes, 0, INT32_MAX);
    array->values = rc_pack_array(p, array->values, (size_t)array->rows, rc_row_bytes(&array->row));
    if (rc_pack_require(p, (!array->whole || (array->rows == 1 && array->first_row == 0)) &&
                               (array->holds != RC_HOLDS_RAGGED || array->container->read_packets)))
        array->container->pack(p, array);
}

static bool has_sound_cells(const rc_view *view) {
    const rc_row_type *stored = &view->array.row;
    int64_t width = rc_row_last_axis(stored), line = width * (int64_t)rc_dtype_size(stored->dtype);
    for (const rc_view_cell *c = view->cells; c < view->cells + view->cell_count; c++)
        if (c->dtype < 0 || c->dtype >= RC_DTYPE_COUNT || c->offset < 0 ||
            c->offset + (int64_t)rc_dtype_size(c->dtype) > line)
            return false;
    return view->cell_count > 0 &&
           view->row.elements == stored->elements / width * view->cell_count;
}

static bool is_sound_view(const rc_view *view) {
    const rc_array *array = &view->array;
    if (view->is_planar && !rc_row_is_image(&view->row))
        return false;
    if (view->codec)
        return view->row.rank == 3 && !view->cells;
    if (array->holds != RC_HOLDS_NUMBERS && array->holds != RC_HOLDS_TABLE)
        return false;
    return view->cells
               ? has_sound_cells(view)
               : view->row.dtype == array->row.dtype && view->row.elements == array->row.elements;
}

static void pack_view(rc_packer *p, const rc_index *index, const rc_file *file, rc_view *view) {
    pack_array(p, index, file, &view->array);
    RC_PACK(p, view->cell_count, 0, INT32_MAX);
    view->cells = rc_pack_array(p, view->cells, (size_t)view->cell_count, sizeof *view->cells);
    view->codec = rc_codecs[rc_pack_number(p, rc_codec_number(view->codec), 0, rc_codec_count - 1)];
    RC_PACK(p, view->is_planar, 0, 1);
    pack_row(p, &view->row);
    rc_pack_require(p, !p->failed && is_sound_view(view));
}

static bool same_timeline(const rc_timeline *a, const rc_timeline *b) {
    return a->clock.stamps == b->clock.stamps && a->clock.start == b->clock.start &&
           a->clock.rate == b->clock.rate && a->clock.count == b->clock.count &&
           a->file_rows == b->file_rows;
}

/* It may be that of one of the first `earlier` streams, and then stays shared. */
static void pack_timeline(rc_packer *p, const rc_stream *streams, int32_t earlier, rc_timeline *t) {
    int32_t twin = p->arena ? -1 : earlier - 1;
    while (twin >= 0 && !same_timeline(&streams[twin].timeline, t))
        twin--;
    if (RC_PACK(p, twin, -1, earlier - 1) >= 0) {
        *t = streams[twin].timeline;
        return;
    }
    size_t count = (size_t)RC_PACK(p, t->clock.count, 1, INT32_MAX);
    const double *stamps = t->clock.stamps =
        rc_pack_array(p, t->clock.stamps, count, sizeof *stamps);
    t->file_rows = rc_pack_array(p, t->file_rows, count, sizeof *t->file_rows);
    pack_real(p, &t->clock.start, -DBL_MAX, DBL_MAX);
    pack_real(p, &t->clock.rate, stamps ? 0 : DBL_MIN, DBL_MAX);
    for (size_t i = 0; stamps && i < count; i++)
        rc_pack_require(p, isfinite(stamps[i]) && (i == 0 || stamps[i] > stamps[i - 1]));
}

static void pack_stream(rc_packer *p, const rc_index *index, rc_episode *episode, int32_t number) {
    rc_stream *stream = &episode->streams[number];
    const rc_timeline *timeline = &stream->timeline;
    pack_view(p, index, episode->file, &stream->view);
    pack_timeline(p, episode->streams, number, &stream->timeline);
    RC_PACK(p, stream->interp, 0, RC_INTERP_MEAN);
    pack_real(p, &stream->precision, 0, DBL_MAX);
    pack_real(p, &stream->tolerance, 0, INFINITY);
    pack_real(p, &stream->max_gap, 0, INFINITY);
    pack_real(p, &stream->step, 0, INFINITY);
    pack_real(p, &stream->held, 0, INFINITY);
    RC_PACK(p, stream->image, 0, RC_IMAGE_POINTS);
    RC_PACK(p, stream->has_gaps, 0, 1);
    RC_PACK(p, stream->is_constant, 0, 1);
    stream->is_padded = rc_pack_array(p, stream->is_padded, (size_t)timeline->clock.count, 1);
    int32_t rows = stream->view.array.rows;
    rc_pack_require(p, timeline->clock.count <= rows);
    for (int32_t i = 0; !p->failed && timeline->file_rows && i < timeline->clock.count; i++)
        rc_pack_require(p, timeline->file_rows[i] >= 0 && timeline->file_rows[i] < rows);
}

static void pack_location(rc_packer *p, rc_location *location) {
    pack_name(p, &location->group);
    pack_name(p, &location->suffix);
    location->name = rc_pack_text(p, location->name);
    location->divider = rc_pack_text(p, location->divider);
    RC_PACK(p, location->first_row, 0, INT32_MAX);
    RC_PACK(p, location->rows, 0, INT32_MAX);
    RC_PACK(p, location->all_rows, 0, INT32_MAX);
}

static void pack_episode(rc_packer *p, const rc_index *index, int32_t least_item, rc_episode *e) {
    int32_t count = index->stream_count;
    RC_PACK(p, e->item, least_item, INT32_MAX);
    e->file = pack_member(p, index->listed, e->file);
    pack_location(p, &e->location);
    pack_name(p, &e->name);
    e->task = rc_pack_text(p, e->task);
    e->streams = rc_pack_room(p, e->streams, (size_t)count, sizeof(rc_stream), LEAST_STREAM_BYTES);
    for (int32_t i = 0; !p->failed && i < count; i++)
        pack_stream(p, index, e, i);
    if (p->failed)
        return;
    RC_PACK(p, e->in_seconds, 0, 1);
    RC_PACK(p, e->has_delta_actions, 0, 1);
    pack_timeline(p, e->streams, count, &e->anchors);
    RC_PACK(p, e->anchor_stream, -1, count - 1);
    RC_PACK(p, e->first_anchor, 0, INT32_MAX);
    int32_t left = e->anchors.clock.count - e->first_anchor;
    RC_PACK(p, e->samples, 0, left > 0 ? left : 0);
    rc_pack_require(p, e->anchor_stream < 0 ||
                           same_timeline(&e->anchors, &e->streams[e->anchor_stream].timeline));
}

/* As indexing leaves it: within an item, a stream's rows have one shape. */
static bool fits_item(const rc_episode *first, const rc_episode *second, int32_t stream_count) {
    for (int32_t i = 0; first->item == second->item && i < stream_count; i++)
        if (!rc_row_same_shape(&first->streams[i].view.row, &second->streams[i].view.row))
            return false;
    return true;
}

static void pack_index(rc_packer *p, rc_index *index, rc_names *warnings) {
    rc_pack_require(p, rc_pack_number(p, FORMAT_VERSION, 0, INT32_MAX) == FORMAT_VERSION);
    pack_files(p, &index->listed);
    pack_files(p, &index->linked);
    pack_files(p, &index->missed);
    RC_PACK(p, index->stream_count, 1, RC_MAX_STREAMS);
    size_t count = (size_t)RC_PACK(p, index->episode_count, 1, RC_MAX_EPISODES);
    rc_episode *all = rc_pack_room(p, index->episodes, count, sizeof *all, LEAST_EPISODE_BYTES);
    index->episodes = all;
    for (size_t i = 0; !p->failed && i < count; i++) {
        pack_episode(p, index, i ? all[i - 1].item : 0, &all[i]);
        rc_pack_require(p, !p->failed &&
                               (i == 0 || fits_item(&all[i - 1], &all[i], index->stream_count)));
    }
    int64_t said = rc_pack_number(p, (int64_t)warnings->count, 0, INT32_MAX);
    for (int64_t i = 0; !p->failed && i < said; i++) {
        const char *text = rc_pack_text(p, p->arena ? NULL : warnings->names[i]);
        rc_pack_require(p, !p->arena || rc_names_add(warnings, text, p->arena, NULL));
    }
}

/* Writing stores each value back as it was. */
bool rc_index_encode(rc_index *index, rc_names warnings, uint8_t **bytes, size_t *size) {
    rc_packer packer = {0};
    pack_index(&packer, index, &warnings);
    *bytes = packer.out;
    *size = packer.at;
    return !packer.failed;
}

bool rc_index_decode(const uint8_t *bytes, size_t size, rc_index *index, rc_names *warnings) {
    *warnings = (rc_names){0};
    *index = (rc_index){0};
    rc_packer packer = {.arena = &index->arena, .in = bytes, .size = size};
    pack_index(&packer, index, warnings);
    if (rc_pack_require(&packer, packer.at == size))
        return true;
    rc_index_free(index);
    return false;
}

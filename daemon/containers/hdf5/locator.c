#include "daemon/containers/hdf5/locator.h"

#include "daemon/base/limits.h"

_Static_assert(sizeof(rc_locator) == 32 && sizeof(rc_chunking) == 448,
               "a new field must be packed here");

rc_identity rc_array_identity(const rc_array *array) {
    const char *texts[] = {array->file->path, array->backing->path, array->object};
    uint64_t versions[] = {rc_file_hash(array->file, 0), rc_file_hash(array->backing, 0),
                           rc_locator_of(array)->address};
    rc_identity identity = {0};
    rc_identity_add(&identity, versions, sizeof versions);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        rc_identity_add(&identity, texts[i], strlen(texts[i]));
    return identity;
}

void rc_locator_identify(const rc_array *array, rc_identity *identity) {
    uint64_t numbers[] = {rc_locator_of(array)->address, rc_locator_of(array)->sources};
    rc_identity_add(identity, numbers, sizeof numbers);
}

static void pack_pipeline(rc_packer *p, rc_pipeline *pipeline) {
    RC_PACK(p, pipeline->count, 0, RC_MAX_FILTERS);
    for (rc_filter *f = pipeline->filters; f < pipeline->filters + pipeline->count; f++) {
        rc_pack_require(p, rc_filter_exists(RC_PACK(p, f->id, 0, UINT16_MAX)));
        RC_PACK(p, f->value_count, 0, RC_MAX_FILTER_VALUES);
        for (unsigned i = 0; i < f->value_count; i++)
            RC_PACK(p, f->values[i], 0, UINT32_MAX);
    }
}

static void pack_chunking(rc_packer *p, rc_array *array) {
    rc_chunking *c =
        rc_pack_room(p, (rc_chunking *)rc_locator_of(array)->chunking, 1, sizeof *c, 1);
    rc_locator_of(array)->chunking = c;
    if (!c)
        return;
    uint64_t extent[RC_MAX_ROW_RANK + 1] = {0}, chunk[RC_MAX_ROW_RANK + 1] = {0};
    uint64_t row_bytes = RC_PACK(p, c->element, 1, INT32_MAX);
    RC_PACK(p, c->rank, 1, RC_MAX_ROW_RANK + 1);
    for (int axis = 0; axis < c->rank && !p->failed; axis++) {
        extent[axis] = (uint64_t)RC_PACK(p, c->extent[axis], 1, INT32_MAX);
        chunk[axis] = (uint64_t)RC_PACK(p, c->chunk[axis], 1, INT32_MAX);
        row_bytes *= axis ? extent[axis] : 1;
        rc_pack_require(p, row_bytes <= INT32_MAX);
    }
    pack_pipeline(p, &c->pipeline);
    RC_PACK(p, c->listable, 0, 1);
    if (rc_pack_require(p, !array->whole && row_bytes == rc_row_bytes(&array->row) &&
                               array->first_row + array->rows <= c->extent[0]))
        rc_pack_require(p, rc_chunking_shape(c, c->rank, extent, chunk) &&
                               c->bytes <= RC_MAX_CHUNK_BYTES &&
                               (!c->listable || c->slabs * c->columns <= RC_MOST_LISTED_CHUNKS));
    if (p->arena && !p->failed)
        c->identity = rc_array_identity(array);
}

void rc_locator_pack(rc_packer *p, rc_array *array) {
    rc_locator *own = array->locator = rc_pack_room(p, array->locator, 1, sizeof *own, 1);
    if (!own)
        return;
    RC_PACK(p, own->address, 0, array->backing == array->file ? 0 : INT64_MAX);
    RC_PACK(p, own->offset, -1, INT64_MAX / 2);
    if (rc_pack_number(p, own->chunking != NULL, 0, 1))
        pack_chunking(p, array);
    if (rc_pack_number(p, own->sources != 0, 0, 1))
        rc_pack_bytes(p, &own->sources, sizeof own->sources);
    rc_pack_require(p,
                    (own->offset >= 0) + !!own->chunking + !!array->values + !!own->sources <= 1);
}

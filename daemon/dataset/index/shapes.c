/* A stream's rows have one shape in all episodes of an entry of `data`. Whether different entries
 * fit one batch is for the outputs to say. */
#include "daemon/dataset/index/indexer.h"

#include "daemon/base/text.h"

/* A stream with the shape that most of these episodes have, if one has a majority (Boyer and
 * Moore). */
static const rc_view *usual_view(const rc_episode *episodes, int32_t count, int32_t stream) {
    const rc_view *usual = &episodes[0].streams[stream].view;
    for (int32_t i = 1, lead = 1; i < count; i++) {
        const rc_view *own = &episodes[i].streams[stream].view;
        if (lead == 0)
            usual = own;
        lead += rc_row_same_shape(&usual->row, &own->row) ? 1 : -1;
    }
    return usual;
}

typedef struct shape_check {
    const rc_index *index;
    int32_t stream;
    const rc_episode *item_end;
    const rc_view *usual;
} shape_check;

static bool has_usual_shape(void *context, rc_episode *episode, rc_error *error) {
    shape_check *c = context;
    if (episode == c->item_end) {
        while (c->item_end < c->index->episodes + c->index->episode_count &&
               c->item_end->item == episode->item)
            c->item_end++;
        c->usual = usual_view(episode, (int32_t)(c->item_end - episode), c->stream);
    }
    const rc_view *own = &episode->streams[c->stream].view, *usual = c->usual;
    return rc_row_same_shape(&usual->row, &own->row) ||
           rc_fail(error, RC_ERROR_DATA, "%s: %s has rows of shape %s, but %s: %s has %s",
                   own->array.file->path, own->array.path,
                   rc_shape_text(own->row.shape, own->row.rank).text, usual->array.file->path,
                   usual->array.path, rc_shape_text(usual->row.shape, usual->row.rank).text);
}

bool rc_keep_usual_shape(rc_indexer *indexer, int32_t stream, rc_error *error) {
    shape_check check = {indexer->index, stream, indexer->index->episodes, NULL};
    return rc_indexer_sift(indexer, has_usual_shape, &check, error);
}

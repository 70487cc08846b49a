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

bool rc_keep_usual_shape(rc_indexer *indexer, int32_t stream, rc_error *error) {
    rc_index *index = indexer->index;
    rc_episode *episodes = index->episodes;
    const rc_view *usual = NULL;
    int32_t count = index->episode_count;
    index->episode_count = 0;
    for (int32_t i = 0, item_end = 0; i < count; i++) {
        if (i == item_end) {
            while (item_end < count && episodes[item_end].item == episodes[i].item)
                item_end++;
            usual = usual_view(episodes + i, item_end - i, stream);
        }
        const rc_view *own = &episodes[i].streams[stream].view;
        if (rc_row_same_shape(&usual->row, &own->row)) {
            episodes[index->episode_count++] = episodes[i];
            continue;
        }
        rc_error_set(error, RC_ERROR_DATA, "%s: %s has rows of shape %s, but %s: %s has %s",
                     own->array.file->path, own->array.path,
                     rc_shape_text(own->row.shape, own->row.rank).text, usual->array.file->path,
                     usual->array.path, rc_shape_text(usual->row.shape, usual->row.rank).text);
        rc_found odd = {episodes[i].item, episodes[i].file, episodes[i].place,
                        .name = episodes[i].name};
        if (!rc_indexer_skip(indexer, &odd, error))
            return false;
    }
    return true;
}

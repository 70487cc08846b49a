#include "daemon/dataset/index/index.h"

void rc_index_free(rc_index *index) {
    rc_arena_free(&index->arena);
    *index = (rc_index){0};
}

int32_t rc_episode_frame(const rc_episode *episode, int32_t anchor) {
    return rc_timeline_row(&episode->anchors, anchor);
}

int32_t rc_episode_anchor(const rc_episode *episode, uint64_t frame) {
    int32_t count = episode->anchors.clock.count;
    if (!episode->anchors.file_rows)
        return frame < (uint64_t)count ? (int32_t)frame : -1;
    for (int32_t anchor = 0; anchor < count; anchor++)
        if ((uint64_t)episode->anchors.file_rows[anchor] == frame)
            return anchor;
    return -1;
}

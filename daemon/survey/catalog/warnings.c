#include "daemon/survey/catalog/warnings.h"

const rc_warning_text rc_warning_texts[] = {
    [RC_WARN_BAD_FILE] = {"bad_file", "files that cannot be read",
                          "`bad_episodes: skip` leaves them out"},
    [RC_WARN_BAD_EPISODE] = {"bad_episode", "episodes that cannot be read",
                             "`bad_episodes: skip` leaves them out"},
    [RC_WARN_UNREADABLE] = {"unreadable", "rows that cannot be read",
                            "`robocached check` lists them all"},
    [RC_WARN_EMPTY_EPISODE] = {"empty_episode", "episodes with no rows", "they give no sample"},
    [RC_WARN_DOUBTFUL_LAYOUT] = {"doubtful_layout", "a layout that is in doubt",
                                 "if it is wrong, say where the episodes are with `layout`"},
    [RC_WARN_DANGLING] = {"dangling_link", "links that lead nowhere",
                          "the file that they name may have been left behind"},
    [RC_WARN_MISSING] = {"missing", "streams that some episodes lack",
                         "`bad_episodes: skip` leaves those episodes out"},
    [RC_WARN_SHAPE] = {"shape_mismatch", "shapes that differ between episodes",
                       "`bad_episodes: skip` keeps the usual one"},
    [RC_WARN_LENGTH] = {"length_mismatch", "lengths that do not match",
                        "a stream at another rate needs its own `hz` or `time`"},
    [RC_WARN_SPLIT] = {"split", "faulty splits", "`holdout` makes a split of its own"},
    [RC_WARN_NAN_STAMPS] = {"nan_stamps", "stamps that are NaN or infinite",
                            "such a clock is refused"},
    [RC_WARN_ZERO_STAMPS] = {"zero_stamps", "stamps of 0 among epoch times",
                             "those were never set, so give `hz` instead"},
    [RC_WARN_COARSE_STAMPS] = {"coarse_stamps", "stamps too coarse for their type",
                               "if the rows are evenly spaced, give `hz` instead"},
    [RC_WARN_BACKWARD_STAMPS] = {"backward_stamps", "stamps that run backwards",
                                 "if the rows are only out of order, give `unsorted: sort`"},
    [RC_WARN_REPEATED_STAMPS] = {"repeated_stamps", "repeated stamps",
                                 "of equal stamps only the last row counts"},
    [RC_WARN_GAP] = {"gap", "gaps",
                     "those over `max_gap` are padding, and shorter ones are interpolated"},
    [RC_WARN_NAN] = {"nan", "NaN", "it reaches the batch, unless `columns` leaves it out"},
    [RC_WARN_INFINITY] = {"infinity", "infinity",
                          "it reaches the batch, unless `columns` leaves it out"},
    [RC_WARN_ALL_NAN] = {"all_nan", "streams that are all NaN", "such a stream is refused"},
    [RC_WARN_TRAILING_NAN] = {"trailing_nan", "trailing rows of NaN",
                              "they lie outside their stream, which ends that much earlier"},
    [RC_WARN_SHORT] = {"short_episode", "very short episodes", "their windows are mostly padding"},
    [RC_WARN_FROZEN] = {"frozen", "frames that do not change", "the camera may have been off"},
    [RC_WARN_DOUBTFUL_ROTATION] =
        {"undeclared_rotation", "columns that may be a rotation",
         "values between their rows are refused until `kinds` says what they are"},
    [RC_WARN_JUMP] = {"angle_jump", "angles that wrap",
                      "between rows they take the shorter arc, unless `kinds` says `plain`"},
    [RC_WARN_QUATERNION] =
        {"quaternion", "quaternions",
         "they are slerped, but `relative` and `rotation` need their order in `kinds`"},
    [RC_WARN_CONSTANT] = {"constant", "constant columns",
                          "they tell a model nothing, and `normalize` makes them 0"},
};

void rc_finding_note(rc_finding *finding, rc_position where, int64_t times, double size) {
    if (!finding->episodes || size > finding->size) {
        finding->where = where;
        finding->size = size;
    }
    finding->episodes = 1;
    finding->times += times;
}

void rc_finding_add(rc_builder *builder, rc_finding *total, rc_finding more) {
    if (more.times && (!total->times || more.size > total->size)) {
        total->where = (rc_position){rc_builder_copy(builder, more.where.file),
                                     rc_builder_copy(builder, more.where.dataset), more.where.row};
        total->size = more.size;
        total->detail = rc_builder_copy(builder, more.detail);
    }
    total->episodes += more.episodes;
    total->times += more.times;
}

void rc_warnings_add(rc_builder *builder, rc_warnings *warnings, rc_warning warning) {
    rc_warning *list = rc_builder_grow(builder, warnings->list, warnings->count, sizeof warning);
    if (list) {
        warnings->list = list;
        list[warnings->count++] = warning;
    }
}

#include "daemon/survey/catalog/symptoms.h"

const rc_symptom_words rc_symptoms[] = {
    [RC_SYMPTOM_BAD_FILE] = {"bad_file", "files that cannot be read",
                             "`bad_episodes: skip` leaves them out"},
    [RC_SYMPTOM_BAD_EPISODE] = {"bad_episode", "episodes that cannot be read",
                                "`bad_episodes: skip` leaves them out"},
    [RC_SYMPTOM_UNREADABLE] = {"unreadable", "rows that cannot be read",
                               "`robocached check` lists them all"},
    [RC_SYMPTOM_EMPTY_EPISODE] = {"empty_episode", "episodes with no rows", "they give no sample"},
    [RC_SYMPTOM_DOUBTFUL_LAYOUT] = {"doubtful_layout", "a layout that is in doubt",
                                    "if it is wrong, say where the episodes are with `layout`"},
    [RC_SYMPTOM_DANGLING] = {"dangling_link", "links that lead nowhere",
                             "the file that they name may have been left behind"},
    [RC_SYMPTOM_MISSING] = {"missing", "streams that some episodes lack",
                            "`bad_episodes: skip` leaves those episodes out"},
    [RC_SYMPTOM_SHAPE] = {"shape_mismatch", "shapes that differ between episodes",
                          "`bad_episodes: skip` keeps the usual one"},
    [RC_SYMPTOM_LENGTH] = {"length_mismatch", "lengths that do not match",
                           "a stream at another rate needs its own `hz` or `time`"},
    [RC_SYMPTOM_SPLIT] = {"split", "faulty splits", "`holdout` makes a split of its own"},
    [RC_SYMPTOM_NAN_STAMPS] = {"nan_stamps", "stamps that are NaN or infinite",
                               "such a clock is refused"},
    [RC_SYMPTOM_ZERO_STAMPS] = {"zero_stamps", "stamps of 0 among epoch times",
                                "those were never set, so give `hz` instead"},
    [RC_SYMPTOM_COARSE_STAMPS] = {"coarse_stamps", "stamps too coarse for their type",
                                  "if the rows are evenly spaced, give `hz` instead"},
    [RC_SYMPTOM_BACKWARD_STAMPS] = {"backward_stamps", "stamps that run backwards",
                                    "if the rows are only out of order, give `unsorted: sort`"},
    [RC_SYMPTOM_REPEATED_STAMPS] = {"repeated_stamps", "repeated stamps",
                                    "of equal stamps only the last row counts"},
    [RC_SYMPTOM_GAP] = {"gap", "gaps",
                        "those over `max_gap` are padding, and shorter ones are interpolated"},
    [RC_SYMPTOM_NAN] = {"nan", "NaN", "it reaches the batch, unless `columns` leaves it out"},
    [RC_SYMPTOM_INFINITY] = {"infinity", "infinity",
                             "it reaches the batch, unless `columns` leaves it out"},
    [RC_SYMPTOM_ALL_NAN] = {"all_nan", "streams that are all NaN", "such a stream is refused"},
    [RC_SYMPTOM_TRAILING_NAN] = {"trailing_nan", "trailing rows of NaN",
                                 "they lie outside their stream, which ends that much earlier"},
    [RC_SYMPTOM_SHORT] = {"short_episode", "very short episodes",
                          "their windows are mostly padding"},
    [RC_SYMPTOM_FROZEN] = {"frozen", "frames that do not change", "the camera may have been off"},
    [RC_SYMPTOM_DOUBTFUL_ROTATION] =
        {"undeclared_rotation", "columns that may be a rotation",
         "values between their rows are refused until `kinds` says what they are"},
    [RC_SYMPTOM_JUMP] = {"angle_jump", "angles that wrap",
                         "between rows they take the shorter arc, unless `kinds` says `plain`"},
    [RC_SYMPTOM_QUATERNION] =
        {"quaternion", "quaternions",
         "they are slerped, but `relative` and `rotation` need their order in `kinds`"},
    [RC_SYMPTOM_CONSTANT] = {"constant", "constant columns",
                             "they tell a model nothing, and `normalize` makes them 0"},
};

void rc_sighting_note(rc_sighting *sighting, rc_spot spot, int64_t times, double size) {
    if (!sighting->episodes || size > sighting->size) {
        sighting->spot = spot;
        sighting->size = size;
    }
    sighting->episodes = 1;
    sighting->times += times;
}

void rc_sighting_add(rc_builder *builder, rc_sighting *total, const rc_sighting *more) {
    if (more->episodes && (!total->episodes || more->size > total->size)) {
        total->spot = (rc_spot){rc_builder_copy(builder, more->spot.file),
                                rc_builder_copy(builder, more->spot.dataset), more->spot.row};
        total->size = more->size;
        total->detail = rc_builder_copy(builder, more->detail);
    }
    total->episodes += more->episodes;
    total->times += more->times;
}

void rc_warnings_add(rc_builder *builder, rc_warnings *warnings, rc_warning warning) {
    rc_warning *list = rc_builder_grow(builder, warnings->list, warnings->count, sizeof warning);
    if (list) {
        warnings->list = list;
        list[warnings->count++] = warning;
    }
}

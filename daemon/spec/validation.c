#include "daemon/spec/validation.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static const char *const validation_words[] = {"val", "valid", "validation", "test", NULL};
static const char *const training_words[] = {"train", NULL};

/* Where the name ends in one of these as a word of its own, or NULL. */
static const char *find_last_word(const char *name, const char *const *words) {
    for (; name && *words; words++) {
        if (strlen(name) < strlen(*words))
            continue;
        const char *word = name + strlen(name) - strlen(*words);
        unsigned char before = word > name ? (unsigned char)word[-1] : '_';
        if (strcasecmp(word, *words) == 0 &&
            (!isalpha(before) || (islower(before) && isupper((unsigned char)*word))))
            return word;
    }
    return NULL;
}

bool rc_split_is_validation(const char *split) {
    return find_last_word(split, validation_words) != NULL;
}

bool rc_split_is_training(const char *split) {
    return find_last_word(split, training_words) != NULL;
}

bool rc_spec_is_validation(const rc_spec *spec) {
    bool any = false, all = true;
    for (const rc_item_spec *item = spec->items; item < spec->items + spec->item_count; item++) {
        any |= item->split != NULL;
        all &= !item->split || rc_split_is_validation(item->split);
    }
    return spec->holdout.validation || (any && all);
}

rc_image_spec rc_applied_image_stages(const rc_spec *spec, const rc_output_spec *output) {
    rc_image_spec image = output->image;
    if (spec->augment == RC_AUGMENT_OFF ||
        (spec->augment == RC_AUGMENT_DEFAULT && rc_spec_is_validation(spec)))
        image.random_crop = image.crop_per_frame = image.stages.jitter = image.stages.contrast =
            false;
    return image;
}

const char *rc_matching_train_split(const char *split, rc_arena *arena) {
    const char *word = find_last_word(split, validation_words);
    return rc_arena_format(arena, "%.*s%s", (int)(word - split), split,
                           islower((unsigned char)word[0])   ? "train"
                           : islower((unsigned char)word[1]) ? "Train"
                                                             : "TRAIN");
}
